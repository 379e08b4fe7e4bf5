"""`compile`, in which LLVM prepares the IR and our passes generate the code, and `bundle`."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

from llvm2amd.collector import rare_collections
from llvm2amd.errors import CompileError, InternalError
from llvm2amd.explain import Explainer
from llvm2amd.head_start import HeadStart
from llvm2amd.llvm.messages import Source
from llvm2amd.llvm.prepare import linked_sources, prepare
from llvm2amd.llvm.source import read_guessing, read_source
from llvm2amd.llvm.target_choice import choose_target
from llvm2amd.options import Options
from llvm2amd.target.processors import Target

if TYPE_CHECKING:
    from llvm2amd.codeobject.result import CodeObject
    from llvm2amd.ir.core import Module


def compile(
    ir: object, target: str | Target | None = None, *, features: str = "", **options: Any
) -> CodeObject:
    """Compile LLVM IR to an AMDGPU code object, or raise `CompileError`.

    `ir` is IR text as str or bytes, bitcode, a Path, an `llvmlite.ir.Module` or a `ModuleRef`.
    `target` is a name such as "gfx950"; without one, it is the IR's "target-cpu", else this machine's GPU,
    else gfx950. `features` is a string such as "+wavefrontsize64,+cumode".

    Options, with their defaults:
        opt_level=3, optimize_ir=True, runtime="hip", code_object_version=None, line_tables=True,
        relocatable=False, dynamic_lds=0, workgroup_size=None, device_libraries=True,
        rocm_path=None, fast_math=False, finite_only=False, flush_denormals=False, approximate_sqrt=False,
        link=[], transform=None, passes=[],
        print_after=[], time_passes=False, verify_each=False, reproducer=None
    """
    settled = Options.from_keywords(options)
    head_start = HeadStart(lambda source: choose_target(source, target, features), settled)
    source = read_guessing(ir, import_generator, head_start.guess, head_start.read)
    if results := head_start.results(source):
        text, chosen, module = results
        return compile_prepared(text, chosen, settled, module)
    return compile_source(*_settle(source, target, features, settled))


def settle(
    ir: object, target: str | Target | None, features: str, keywords: Mapping[str, Any]
) -> tuple[Source, Target, Options]:
    """The arguments of `compile`, with every module read and the target chosen."""
    options = Options.from_keywords(keywords)
    return _settle(read_source(ir, meanwhile=import_generator), target, features, options)


def _settle(
    source: Source, target: str | Target | None, features: str, options: Options
) -> tuple[Source, Target, Options]:
    linked = linked_sources(options)
    chosen = choose_target(source, target, features, linked)
    return source, chosen, replace(options, link=linked) if linked else options


def bundle(codes: Iterable[object]) -> bytes:
    """A clang offload bundle of `CodeObject`s for different targets, which HIP and `launch` choose from."""
    from llvm2amd.codeobject.bundle import write_bundle
    from llvm2amd.codeobject.result import CodeObject

    entries = {}
    for code in codes if isinstance(codes, Iterable) else ():
        if not isinstance(code, CodeObject):
            raise CompileError(f"a bundle is made of CodeObjects, not of {code!r:.100}")
        if code.relocatable:
            raise CompileError("a bundle holds code that can be loaded, not relocatable objects")
        if code.target.id in entries:
            raise CompileError(f"a bundle can hold only one code object for {code.target}")
        entries[code.target.id] = bytes(code)
    if not entries:
        raise CompileError("a bundle needs a list of at least one CodeObject")
    return write_bundle(entries)


@rare_collections
def compile_source(source: Source, target: Target, options: Options) -> CodeObject:
    """`compile`, once its arguments are settled."""
    return compile_prepared(prepare(source, target, options), target, options)


@rare_collections
def compile_prepared(text: str, target: Target, options: Options, module: Module | None = None) -> CodeObject:
    """The half of `compile_source` that follows LLVM's. `module` is the text, if it has been read."""
    try:
        return _generate(text, target, options, module)
    except InternalError as error:
        raise InternalError(f"{error}\n{_offer_reproducer(text, target, options)}") from error


@cache
def import_generator() -> None:
    """This takes longer than most compiles, so the first compile does it while LLVM is busy."""
    import llvm2amd.codeobject.result
    import llvm2amd.passes.pipeline  # noqa: F401


def _generate(text: str, target: Target, options: Options, module: Module | None) -> CodeObject:
    from llvm2amd.codeobject.result import CodeObject
    from llvm2amd.passes.pipeline import generate

    try:
        return CodeObject(generate(module or text, target, options), Explainer(text, target, options))
    except CompileError:
        raise
    except Exception as error:  # The pass manager names a pass that fails; this is everything around them.
        raise InternalError(f"internal error in llvm2amd: {error!r}") from error


def _offer_reproducer(text: str, target: Target, options: Options) -> str:
    """If asked to, write the prepared IR, which needs no library. Returns what to tell the user."""
    from llvm2amd import __version__
    from llvm2amd.codeobject.files import write_atomically

    if options.reproducer is None:
        return "To save a file to report it with, use reproducer=PATH or --reproducer."
    path = os.fspath(options.reproducer)
    flags = [
        f"-mcpu={target.id}",
        f"-mattr={target.llvm_features}",
        f"-O{options.opt_level}",
        "--no-optimize-ir",
        *["-c"] * options.relocatable,
    ]
    launch = {"--dynamic-lds": options.dynamic_lds, "--workgroup-size": options.workgroup_size}
    flags += [f"{flag}={value}" for flag, value in launch.items() if value]
    header = f"; llvm2amd {__version__} fails on this file:\n;   llvm2amd {shlex.join(flags)} FILE\n"
    try:
        write_atomically(path, (header + text).encode())
    except OSError as error:
        return f"Could not write {path}: {error.strerror}"
    return f"Please report it with {path}."
