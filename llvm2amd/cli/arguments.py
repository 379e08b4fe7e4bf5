"""The flags of every command that compiles, spelt as llc and clang users type them."""

from __future__ import annotations

import os
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import fields
from pathlib import Path

from llvm2amd.api import import_generator
from llvm2amd.cli import UsageError
from llvm2amd.errors import CompileError
from llvm2amd.llvm.limits import MAX_INPUT_BYTES
from llvm2amd.llvm.messages import Source
from llvm2amd.llvm.source import read_library, read_source
from llvm2amd.llvm.target_choice import FALLBACK_PROCESSOR, choose_target, default_processor
from llvm2amd.options import CODE_OBJECT_VERSIONS, OPT_LEVELS, RUNTIMES, Options
from llvm2amd.target.processors import PROCESSORS, TRIPLE, Target, find_target

STANDARD_STREAM = "-"

_TRIPLES = (TRIPLE, f"{TRIPLE}-", "amdgcn--amdhsa", "amdgcn-amdhsa", "amdgcn")
_NATIVE = "native"
_LEVELS = {**{str(level): level for level in OPT_LEVELS}, "g": 1, "s": 2, "z": 2}
_DEBUG_FLAGS = ("-g2", "-g3", "-ggdb", "-gdwarf-4", "-gdwarf-5")
_FEATURE_FLAGS = {
    "-mwavefrontsize64": "+wavefrontsize64",
    "-mno-wavefrontsize64": "+wavefrontsize32",
    "-mcumode": "+cumode",
    "-mno-cumode": "-cumode",
}
_MATH_FLAGS = {
    ("--fast-math", "-ffast-math"): "let library functions, sin, cos and pow trade accuracy for speed",
    ("--finite-only", "-ffinite-math-only"): "let library functions assume no infinity or NaN",
    ("--flush-denormals", "-fgpu-flush-denormals-to-zero"): "flush f32 denormals to zero",
    ("--approximate-sqrt",): "let the library's f32 sqrt be up to 3 ULP off",
}


def add_compile_arguments(parser: ArgumentParser) -> None:
    """Each flag's `dest` is the name of the option of `llvm2amd.compile` that it sets."""
    add = parser.add_argument_group("target").add_argument
    add("-mcpu", "--target", "--mcpu", "--offload-arch", dest="targets", action="append", default=[],
        metavar="GPU", help="such as gfx950, gfx942:xnack-, mi300x or native")  # fmt: skip
    add(
        "-mattr",
        "--mattr",
        action="append",
        default=[],
        metavar="FEATURES",
        help="such as +wavefrontsize64,+cumode",
    )
    for flag, feature in _FEATURE_FLAGS.items():
        add(flag, dest="mattr", action="append_const", const=feature, help=f"as -mattr={feature}")
    add("-mtriple", "--mtriple", "-march", "-target", choices=_TRIPLES, help=SUPPRESS)
    add("-x", choices=("ir",), help=SUPPRESS)
    add("--code-object-version", "-mcode-object-version", type=int, choices=CODE_OBJECT_VERSIONS,
        help="default: the module's flag, else 5")  # fmt: skip
    add("--runtime", choices=RUNTIMES, default=Options.runtime, help="whose printf to use (default: hip)")

    add = parser.add_argument_group("optimisation").add_argument
    add("-O", dest="opt_level", type=_level, choices=OPT_LEVELS, default=Options.opt_level, help="default: 3")
    add("--no-optimize-ir", dest="optimize_ir", action="store_false", help="skip LLVM's middle end")
    for flags, text in _MATH_FLAGS.items():
        add(*flags, action="store_true", help=text)

    add = parser.add_argument_group("source lines").add_argument
    add("-g0", dest="line_tables", action="store_false", help="write no DWARF line tables")
    add("-g", "-g1", "-gline-tables-only", dest="line_tables", action="store_true", default=True,
        help="write them if the IR has debug information (the default)")  # fmt: skip
    add(*_DEBUG_FLAGS, dest="line_tables", action="store_true", default=True, help=SUPPRESS)

    add = parser.add_argument_group("the launch to compile for").add_argument
    add(
        "--dynamic-lds",
        type=int,
        default=Options.dynamic_lds,
        metavar="BYTES",
        help="LDS beyond the kernel's own",
    )
    add("--workgroup-size", type=int, metavar="N", help="its work-items in a workgroup; more are refused")

    add = parser.add_argument_group("linking").add_argument
    add("--link", action="append", default=[], type=Path, metavar="FILE", help="link in this IR or bitcode")
    add("--rocm-path", metavar="FOLDER", help="where the device libraries are")
    add("-nogpulib", dest="device_libraries", action="store_false", help="leave calls to them undefined")

    add = parser.add_argument_group("looking inside").add_argument
    add("--print-after", action="extend", default=[], type=lambda names: names.split(","), metavar="PASS",
        help="print the code after this pass")  # fmt: skip
    add("--time-passes", action="store_true", help="print the time that each pass takes")
    add("--verify-each", action="store_true", help="check the code after every pass")
    add("--reproducer", metavar="FILE", help="on an internal error, save the IR that causes it")


def _level(text: str) -> int | str:
    """argparse refuses what is left as text."""
    return _LEVELS.get(text, text)


def read_input(name: str) -> Source:
    if name == STANDARD_STREAM:
        return read_source(sys.stdin.buffer.read(MAX_INPUT_BYTES + 1), "<stdin>", import_generator)
    return read_source(Path(name), meanwhile=import_generator)


def refuse_overwriting(outputs: Iterable[Path | None], inputs: Iterable[str], arguments: Namespace) -> None:
    """No output, nor the reproducer, may be an input or a linked file."""
    read = {_identity(path) for path in map(Path, (*inputs, *arguments.link)) if path.is_file()}
    for path in map(Path, filter(None, (*outputs, arguments.reproducer))):
        if path.exists() and _identity(path) in read:
            raise UsageError(f"{path} is an input, and would be overwritten; choose another name with -o")


def refuse_sharing(outputs: Iterable[str | Path | None], clash: str) -> None:
    """No two outputs may be one file. In the error, `clash` stands between their number and that file."""
    for place, uses in Counter(os.path.realpath(path) for path in outputs if path).items():
        if uses > 1:
            raise UsageError(f"{uses} {clash} {place}")


def named_targets(arguments: Namespace) -> list[str]:
    """The ids of the targets on the command line, each once. clang's `--target` names only the triple."""
    names = [name for group in arguments.targets for name in group.split(",") if name not in _TRIPLES]
    names = [each for name in names for each in (_installed() if name == _NATIVE else [name])]
    try:
        return list(dict.fromkeys(find_target(name, _features(arguments)).id for name in names))
    except CompileError as error:
        raise UsageError(str(error)) from None


def _installed() -> list[str]:
    from llvm2amd.target.host import installed_processors

    if found := [name for name in installed_processors() if name in PROCESSORS]:
        return found
    raise UsageError(f"{_NATIVE} needs a supported GPU in this machine; name one, as in -mcpu=gfx950")


def announce_fallback() -> None:
    print(
        f"llvm2amd: note: compiling for {FALLBACK_PROCESSOR}; choose another GPU with -mcpu", file=sys.stderr
    )


def target_from(
    arguments: Namespace,
    source: Source,
    name: str | None = None,
    announce: Callable[[], None] = announce_fallback,
) -> Target:
    """The target with this name, or else the one that the flags, the IR or the machine give."""
    names = [name] if name else named_targets(arguments)
    if len(names) > 1:
        raise UsageError(f"choose one target, not {' and '.join(names)}")
    linked = [read_library(path) for path in arguments.link]
    target = choose_target(source, names[0] if names else None, _features(arguments), linked)
    if not names and not default_processor(source):
        announce()
    return target


def options_from(arguments: Namespace) -> Options:
    given = vars(arguments)
    return Options(**{field.name: given[field.name] for field in fields(Options) if field.name in given})


def _features(arguments: Namespace) -> str:
    return ",".join(arguments.mattr)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
