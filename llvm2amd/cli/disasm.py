"""`llvm2amd disasm FILE`: print the kernels and instructions of a code object, or of each in a bundle."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from llvm2amd.cli.binaries import add_code_object, read_binary
from llvm2amd.codeobject.bundle import code_objects
from llvm2amd.codeobject.reader import read_code_object
from llvm2amd.verifier.listing import listing


def configure(parser: ArgumentParser) -> None:
    add_code_object(parser)


def run(arguments: Namespace) -> int:
    images = [read_code_object(data) for data in code_objects(read_binary(arguments.file))]
    print("\n\n".join("\n".join(listing(image)) for image in images))
    return 0
