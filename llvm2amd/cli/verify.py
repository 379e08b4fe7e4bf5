"""`llvm2amd verify FILE`: print what is wrong with a code object, and exit with 1 if anything is."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from llvm2amd.cli import EXIT_BAD_INPUT
from llvm2amd.cli.binaries import add_code_object, read_binary
from llvm2amd.verifier.check import verify


def configure(parser: ArgumentParser) -> None:
    add_code_object(parser)


def run(arguments: Namespace) -> int:
    findings = verify(read_binary(arguments.file))
    for finding in findings:
        print(finding)
    print(f"{len(findings) or 'no'} finding{'s' * (len(findings) != 1)}")
    return EXIT_BAD_INPUT if findings else 0
