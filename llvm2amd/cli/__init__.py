"""The `llvm2amd` command. It exits with 1 for bad input and 2 for bad usage.

A command is a module of this package with `configure(parser)` and `run(arguments) -> int`, and a row in
`COMMANDS`. Only the one that is asked for is imported.
"""

from __future__ import annotations

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple

from llvm2amd.cli.streams import prepare_streams
from llvm2amd.collector import rare_collections
from llvm2amd.errors import CompileError, LaunchError
from llvm2amd.llvm import pool

EXIT_BAD_INPUT = 1
EXIT_INTERRUPTED = 130


class Command(NamedTuple):
    operands: str
    summary: str
    compiles: bool = False  # If so, LLVM starts loading before anything else is imported.
    wraps: bool = False  # If so, its operands are another program's command line.


DEFAULT_COMMAND = "compile"
COMMANDS = {
    "compile": Command("FILE ...", "compile LLVM IR to an AMDGPU code object (the default)", compiles=True),
    "cc": Command("COMPILER ARG ...", "run clang or hipcc, with llvm2amd as the device back end", wraps=True),
    "explain": Command("FILE", "say what limits occupancy, and why code spills or waits", compiles=True),
    "run": Command("FILE [ARG ...]", "compile, and launch a kernel on arrays from .npy files"),
    "selftest": Command("", "run a few kernels on the GPU and the emulator, and compare them"),
    "verify": Command("FILE ...", "scan compiled GPU code for missing waits, hazards and errata"),
    "disasm": Command("FILE", "print the kernels and instructions of compiled GPU code"),
}


class UsageError(Exception):
    """The arguments do not fit together."""


@rare_collections
def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        atexit.register(gc.freeze)  # The process is ours, and need not search its objects on the way out.
        prepare_streams()
    words = list(sys.argv[1:] if argv is None else argv)
    named = words.pop(0) if words and words[0] in COMMANDS else None
    name = named or DEFAULT_COMMAND
    parser = _parser(named)
    try:
        if COMMANDS[name].compiles:
            pool.start_early()
        command = import_module(f"llvm2amd.cli.{name}")
        command.configure(parser)
        parse = parser.parse_args if COMMANDS[name].wraps else parser.parse_intermixed_args
        status: int = command.run(parse(words))
        if sys.stdout:  # A program that calls this may have none.
            sys.stdout.flush()
        return status
    except UsageError as error:
        parser.error(str(error))
    except BrokenPipeError:  # as from `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_BAD_INPUT
    except (OSError, CompileError, LaunchError) as error:
        print(f"llvm2amd: error: {describe_error(error)}", file=sys.stderr)
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED


def _parser(named: str | None) -> argparse.ArgumentParser:
    if named:
        operands, summary, *_ = COMMANDS[named]
        usage = f"%(prog)s [OPTION ...] {operands}".rstrip()
        return argparse.ArgumentParser(f"llvm2amd {named}", usage, summary, allow_abbrev=False)
    commands = "".join(f"\n  {name:10}{command.summary}" for name, command in COMMANDS.items())
    return argparse.ArgumentParser(
        "llvm2amd",
        usage="%(prog)s [COMMAND] [OPTION ...] FILE ...",
        description=f"commands, each with its own --help:{commands}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def describe_error(error: Exception) -> str:
    return (
        f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
    )
