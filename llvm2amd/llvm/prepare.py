"""From the user's input to verified, linked and optimised IR, as LLVM prints it."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING

from llvm2amd.devlibs.controls import Controls, isa_version
from llvm2amd.errors import CompileError
from llvm2amd.llvm.layouts import common_layout
from llvm2amd.llvm.messages import Job, LocateLibraries, Machine, Refusal, Source
from llvm2amd.llvm.pool import ask
from llvm2amd.llvm.reach import only_reached
from llvm2amd.llvm.source import read_library, read_source
from llvm2amd.llvm.stated import (
    DEFAULT_VERSION,
    has_padded_elements,
    has_unpaired_accumulators,
    is_optimized,
    moves_narrow_data,
    negates_fp128,
    stated_processors,
    stated_version,
    with_version,
)
from llvm2amd.options import CODE_OBJECT_VERSIONS, Options
from llvm2amd.target.processors import PROCESSORS, TRIPLE, Target

if TYPE_CHECKING:
    from llvm2amd.ir.layout import Layout

_RELOCATABLE_VERSION = 6  # llc's default, and ld.lld links only objects of one version
_GENERIC_TARGET_VERSION = 6  # the first that can name a generic processor


def prepare(ir: object, target: Target, options: Options) -> str:
    """The text that the code generator reads.

    It has our triple, the module's alignments in our data layout, allocas in address space 5, the code object
    version as a module flag, no printf, and every device library function that it calls as an internal
    definition.
    """
    sources = only_reached((read_source(ir), *linked_sources(options)), options.relocatable)
    if text := text_if_finished(sources[0], target, options):
        return text
    layout = common_layout(sources)
    version = _code_object_version(sources, target, options)
    job = Job(
        sources,
        Machine(PROCESSORS[target.name].stand_in or target.name, target.llvm_features),
        _controls(target, options, version),
        options.runtime,
        0 if any(_trips_optimizer(each, layout) for each in sources) else _level(options),
        len(sources) == 1 and _is_optimized_for(sources[0], target),
        # LLVM's vectoriser is slow, and pays only for narrow types or where floats have no other way to pair.
        _pairs_floats(target) or any(map(moves_narrow_data, sources)),
        layout,
        options.relocatable,
    )
    if options.transform is not None:
        source = _transformed(_run(job._replace(opt_level=0), options), options.transform)
        layout = source.layout or layout
        level = 0 if _trips_optimizer(source, layout) else job.opt_level
        job = job._replace(sources=(source,), opt_level=level, already_optimized=False, layout=layout)
    return _run(job, options)


def text_if_finished(source: Source, target: Target, options: Options) -> str | None:
    """As `prepare`, if that leaves nothing for LLVM to do."""
    if not source.finished or options.link or options.flush_denormals or options.transform is not None:
        return None
    if _level(options) and not _is_optimized_for(source, target):
        return None
    header = f'target triple = "{TRIPLE}"\ntarget datalayout = "{common_layout([source])}"\n'
    return with_version(header + source.text, _code_object_version((source,), target, options))


def _level(options: Options) -> int:
    return options.opt_level if options.optimize_ir else 0


def _pairs_floats(target: Target) -> bool:
    return target.has("packed_f32") and not target.has("vopd")


def _is_optimized_for(source: Source, target: Target) -> bool:
    if not source.finished and not is_optimized(source):
        return False
    made_for_it = target.name in stated_processors(source)
    return made_for_it or not (_pairs_floats(target) and has_unpaired_accumulators(source))


def _trips_optimizer(source: Source, layout: Layout) -> bool:
    """LLVM 22 puts a padded element of variable index at the wrong address, and aborts on `fneg fp128`."""
    return has_padded_elements(source, layout) or negates_fp128(source)


def linked_sources(options: Options) -> list[Source]:
    """`options.link`, parsed."""
    return [read_library(extra, f"<link[{index}]>") for index, extra in enumerate(options.link)]


def _controls(target: Target, options: Options, version: int) -> Controls:
    return Controls(
        isa_version=isa_version(target.name),
        wave_size=target.wave_size,
        code_object_version=version,
        fast_math=options.fast_math,
        finite_only=options.finite_only,
        flush_denormals=options.flush_denormals,
        approximate_sqrt=options.approximate_sqrt,
        libraries=options.device_libraries,
    )


def _code_object_version(sources: tuple[Source, ...], target: Target, options: Options) -> int:
    stated = [stated_version(source) for source in sources]
    default = _RELOCATABLE_VERSION if options.relocatable else DEFAULT_VERSION
    version = options.code_object_version or stated[0] or default
    if version not in CODE_OBJECT_VERSIONS:
        raise CompileError(f"{sources[0].name}: code object version {version} is not one of 4, 5 and 6")
    if target.has("generic") and version < _GENERIC_TARGET_VERSION:
        if options.code_object_version:
            raise CompileError(f"{target.name} needs code object version {_GENERIC_TARGET_VERSION}")
        version = _GENERIC_TARGET_VERSION
    for source, written_for in zip(sources, stated, strict=True):
        # Version 5 moved every hidden argument, and the offsets are by now plain numbers in the IR.
        if (
            written_for
            and (written_for < 5) != (version < 5)
            and "@llvm.amdgcn.implicitarg.ptr(" in source.code
        ):
            raise CompileError(
                f"{source.name} reads hidden arguments as code object version {written_for} lays them out, "
                f"so it cannot become version {version}; "
                "generate the IR for that version (clang: -mcode-object-version)"
            )
    return version


def _run(job: Job, options: Options) -> str:
    return ask(job, str, job.sources[0].name, listen=lambda question: _locate_libraries(question, options))


def _locate_libraries(question: object, options: Options) -> str | Refusal:
    from llvm2amd.devlibs.locate import find_device_libraries

    assert isinstance(question, LocateLibraries)
    try:
        return find_device_libraries(options.rocm_path).folder
    except CompileError as error:
        return Refusal(f"{question.function} needs AMD's device libraries: {error}")


def _transformed(text: str, transform: Callable[..., object]) -> Source:
    """Hand the module to the user's hook. The text is verified, so parsing it in this process is safe."""
    from llvmlite import binding

    context = binding.create_context()
    module = binding.parse_assembly(text, context)
    # In a cycle of garbage, as a traceback makes, Python may free the context first, and LLVM then crashes.
    weakref.finalize(module, lambda kept_alive: None, context)
    result = transform(module)
    try:
        return read_source(module if result is None else result, "<transformed>")
    except CompileError as error:
        raise CompileError(f"transform must return None or IR: {error}") from None
