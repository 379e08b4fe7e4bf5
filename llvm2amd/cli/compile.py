"""`llvm2amd in.ll`, and the flags that list what the compiler has."""

from __future__ import annotations

import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from pathlib import Path

from llvm2amd import __version__, api
from llvm2amd.cli import UsageError
from llvm2amd.cli.arguments import (
    STANDARD_STREAM,
    add_compile_arguments,
    options_from,
    read_input,
    target_from,
)
from llvm2amd.cli.listings import LISTINGS
from llvm2amd.codeobject.files import write_atomically
from llvm2amd.llvm.prepare import prepare

_SUFFIXES = {"obj": ".hsaco", "asm": ".s", "llvm": ".linked.ll"}


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("input", nargs="?", metavar="FILE", help="LLVM IR or bitcode; - is standard input")
    add(
        "-o",
        dest="output",
        metavar="FILE",
        help="default: the input's name with .hsaco; - is standard output",
    )
    add("-S", dest="filetype", action="store_const", const="asm", default="obj", help="write assembly (.s)")
    add(
        "-emit-llvm",
        "--emit-llvm",
        action="store_true",
        help="write the linked and optimised IR (.linked.ll)",
    )
    add("-filetype", "--filetype", choices=("obj", "asm"), default=SUPPRESS, help=SUPPRESS)
    add("-c", action="store_true", help=SUPPRESS)
    add("--version", action="version", version=f"llvm2amd {__version__}")
    for flag, listing in LISTINGS.items():
        add(flag, dest="listing", action="store_const", const=listing, help=listing.__doc__)
    add_compile_arguments(parser)


def run(arguments: Namespace) -> int:
    if arguments.listing:
        arguments.listing(arguments)
        return 0
    if arguments.input is None:
        raise UsageError("name a file to compile, or - for standard input")
    kind = "llvm" if arguments.emit_llvm else arguments.filetype
    source = read_input(arguments.input)
    output = _output_path(arguments, kind)
    target, options = target_from(arguments, source), options_from(arguments)
    if kind == "llvm":
        data = prepare(source, target, options).encode()
    else:
        code = api.compile_source(source, target, options)
        if not code.kernels:
            print(f"llvm2amd: note: {source.name} defines no amdgpu_kernel function", file=sys.stderr)
        data = code.asm.encode() if kind == "asm" else bytes(code)
    if output is None:
        sys.stdout.buffer.write(data)
    else:
        write_atomically(output, data)
    return 0


def _output_path(arguments: Namespace, kind: str) -> Path | None:
    """Where the result goes. None is standard output."""
    if (arguments.output or arguments.input) == STANDARD_STREAM:
        if kind == "obj" and sys.stdout.isatty():
            raise UsageError("a code object is not for a terminal; use -o FILE, or -S for assembly")
        output = None
    else:
        output = Path(arguments.output or Path(arguments.input).with_suffix(_SUFFIXES[kind]))
    inputs = [path for path in (Path(arguments.input), *arguments.link) if path.is_file()]
    for path in map(Path, filter(None, (output, arguments.reproducer))):
        if path.exists() and any(map(path.samefile, inputs)):
            raise UsageError(f"{path} is an input, and would be overwritten; choose another name with -o")
    return output
