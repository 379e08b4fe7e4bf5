"""Which files `llvm2amd compile` writes for its inputs and targets."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

from llvm2amd.cli import UsageError
from llvm2amd.cli.arguments import STANDARD_STREAM, named_targets, refuse_overwriting, refuse_sharing
from llvm2amd.codeobject.files import write_atomically

_SUFFIXES = {"shared": ".hsaco", "obj": ".o", "asm": ".s", "llvm": ".linked.ll", "bitcode": ".linked.bc"}
_TEXT_KINDS = ("asm", "llvm")


class Output(NamedTuple):
    input: str
    targets: list[str | None]  # None leaves the choice to the IR and the machine
    bundle: bool
    path: Path | None  # None is standard output

    def write(self, data: bytes) -> None:
        if self.path is None:
            sys.stdout.buffer.write(data)
        else:
            write_atomically(self.path, data)


def plan_outputs(arguments: Namespace, kind: str) -> list[Output]:
    """Raises `UsageError`, before anything is compiled, if one file would replace another."""
    targets: list[str | None] = [*named_targets(arguments)] or [None]
    if arguments.bundle and kind != "shared":
        raise UsageError("--bundle holds linked code objects, so it does not go with -c, -S or -emit-llvm")
    bundle = kind == "shared" and (len(targets) > 1 if arguments.bundle is None else arguments.bundle)
    groups = [targets] if bundle else [[target] for target in targets]
    several = len(arguments.inputs) * len(groups) > 1
    outputs = []
    for name in arguments.inputs:
        for group in groups:
            label = f".{group[0]}".replace(":", "_") if len(groups) > 1 else ""
            path = _path(name, label + _SUFFIXES[kind], arguments.output, several)
            if path is None and kind not in _TEXT_KINDS and sys.stdout.isatty():
                raise UsageError("a binary file is not for a terminal; use -o FILE, or -S for assembly")
            outputs.append(Output(name, group, bundle, path))
    paths = [output.path for output in outputs if output.path]
    refuse_overwriting(paths, arguments.inputs, arguments)
    refuse_sharing(paths, "inputs would be compiled to")
    return outputs


def _path(name: str, suffix: str, chosen: str | None, several: bool) -> Path | None:
    if several and name == STANDARD_STREAM:
        raise UsageError("standard input can give only one output")
    default = Path(name).parent / (Path(name).stem + suffix)
    if chosen and chosen != STANDARD_STREAM and Path(chosen).is_dir():
        if name == STANDARD_STREAM:
            raise UsageError(f"standard input has no name, so -o must name a file, not the folder {chosen}")
        return Path(chosen, default.name)
    if chosen and chosen.endswith(("/", os.sep)):
        raise UsageError(f"-o names the folder {chosen}, which does not exist")
    if chosen and several:
        raise UsageError(f"there are several outputs, so -o must name a folder that exists, not {chosen}")
    return None if (chosen or name) == STANDARD_STREAM else Path(chosen or default)
