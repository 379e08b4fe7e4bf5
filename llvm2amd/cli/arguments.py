"""The flags of every command that compiles, spelt as llc and clang users type them."""

from __future__ import annotations

import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path

from llvm2amd.api import FALLBACK_PROCESSOR, choose_target, default_processor
from llvm2amd.cli import UsageError
from llvm2amd.errors import CompileError
from llvm2amd.llvm.limits import MAX_INPUT_BYTES
from llvm2amd.llvm.messages import Source
from llvm2amd.llvm.source import read_source
from llvm2amd.options import CODE_OBJECT_VERSIONS, OPT_LEVELS, RUNTIMES, Options
from llvm2amd.target.processors import TRIPLE, Target, find_target

STANDARD_STREAM = "-"

_TRIPLES = (TRIPLE, f"{TRIPLE}-", "amdgcn--amdhsa", "amdgcn")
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
        metavar="GPU", help="such as gfx950, gfx942:xnack- or mi300x")  # fmt: skip
    add(
        "-mattr",
        "--mattr",
        action="append",
        default=[],
        metavar="FEATURES",
        help="such as +wavefrontsize64,+cumode",
    )
    add("-mtriple", "--mtriple", "-march", choices=_TRIPLES, help=SUPPRESS)
    add("--code-object-version", "-mcode-object-version", type=int, choices=CODE_OBJECT_VERSIONS,
        help="default: the module's flag, else 5")  # fmt: skip
    add("--runtime", choices=RUNTIMES, default=Options.runtime, help="whose printf to use (default: hip)")

    add = parser.add_argument_group("optimisation").add_argument
    add("-O", dest="opt_level", type=int, choices=OPT_LEVELS, default=Options.opt_level, help="default: 3")
    add("--no-optimize-ir", dest="optimize_ir", action="store_false", help="skip LLVM's middle end")
    for flags, text in _MATH_FLAGS.items():
        add(*flags, action="store_true", help=text)

    add = parser.add_argument_group("linking").add_argument
    add("--link", action="append", default=[], type=Path, metavar="FILE", help="link in this IR or bitcode")
    add("--rocm-path", metavar="FOLDER", help="where the device libraries are")

    add = parser.add_argument_group("looking inside").add_argument
    add("--print-after", action="extend", default=[], type=lambda names: names.split(","), metavar="PASS",
        help="print the code after this pass")  # fmt: skip
    add("--time-passes", action="store_true", help="print the time that each pass takes")
    add("--verify-each", action="store_true", help="check the code after every pass")
    add("--reproducer", metavar="FILE", help="on an internal error, save the IR that causes it")


def read_input(name: str) -> Source:
    if name == STANDARD_STREAM:
        return read_source(sys.stdin.buffer.read(MAX_INPUT_BYTES + 1), "<stdin>")
    return read_source(Path(name))


def named_targets(arguments: Namespace) -> list[str]:
    """The processors on the command line. clang's `--target` names only the triple."""
    names = [name for name in arguments.targets if name not in _TRIPLES]
    try:
        for name in names:
            find_target(name, _features(arguments))
    except CompileError as error:
        raise UsageError(str(error)) from None
    return names


def target_from(arguments: Namespace, source: Source) -> Target:
    """The one target that the flags, the IR or the machine give."""
    names = named_targets(arguments)
    if len(set(names)) > 1:
        raise UsageError(f"choose one target, not {' and '.join(names)}")
    name = names[0] if names else default_processor(source)
    if name is None:
        name = FALLBACK_PROCESSOR
        print(f"llvm2amd: note: compiling for {name}; choose another GPU with -mcpu", file=sys.stderr)
    return choose_target(source, name, _features(arguments))


def options_from(arguments: Namespace) -> Options:
    given = vars(arguments)
    return Options(**{field.name: given[field.name] for field in fields(Options) if field.name in given})


def _features(arguments: Namespace) -> str:
    return ",".join(arguments.mattr)
