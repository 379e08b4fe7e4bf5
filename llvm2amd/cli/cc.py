"""`llvm2amd cc clang++ -c kernel.hip`: a compiler launcher, as ccache is."""

from __future__ import annotations

import os
import signal
import sys
from argparse import REMAINDER, ArgumentParser, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn

from llvm2amd.cli import UsageError
from llvm2amd.launcher.plan import make_plan, may_compile_for_gpu
from llvm2amd.launcher.replay import Replay, concerns_us


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("command", nargs=REMAINDER, metavar="COMPILER ARG ...", help="the command to run")


def run(arguments: Namespace) -> int:
    command: list[str] = arguments.command
    if not command or not command[0]:
        raise UsageError("name a compiler and its arguments, as in: llvm2amd cc clang++ -c kernel.hip")
    if may_compile_for_gpu(command):
        if not os.path.basename(command[0]).startswith("hipcc"):  # clang has another name for hipcc's flag
            command = ["--cuda-device-only" if word == "--genco" else word for word in command]
        with TemporaryDirectory(prefix="llvm2amd-") as scratch:
            plan = make_plan(command, Path(scratch))
            if concerns_us(plan):
                print(plan.messages, end="", file=sys.stderr, flush=True)
                return Replay(plan, Path(scratch), "-v" in command, _wants_colour(command)).run()
    _pass_through(command)


def _wants_colour(command: list[str]) -> bool:
    """The compiler made its plan with no terminal to look at."""
    chosen = "NO_COLOR" in os.environ or any(word.startswith("-f") and "color" in word for word in command)
    return sys.stderr.isatty() and os.environ.get("TERM", "dumb") != "dumb" and not chosen


def _pass_through(command: list[str]) -> NoReturn:
    for name in ("SIGPIPE", "SIGXFSZ"):  # Python ignores these, and the program would inherit that.
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        raise OSError(error.errno, error.strerror, command[0]) from None
