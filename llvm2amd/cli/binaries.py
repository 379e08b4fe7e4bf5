"""The argument of the commands that take a code object."""

from __future__ import annotations

import sys
from argparse import ArgumentParser
from contextlib import nullcontext

from llvm2amd.errors import CodeObjectError

MAX_FILE_BYTES = 1 << 29


def add_code_object(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a code object or offload bundle; - for standard input")


def read_binary(name: str) -> bytes:
    with nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise CodeObjectError(f"{name} is larger than {MAX_FILE_BYTES} bytes")
    return data
