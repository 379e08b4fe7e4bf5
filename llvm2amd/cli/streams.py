"""The standard streams of the command's own process."""

from __future__ import annotations

import errno
import io
import sys
from typing import NoReturn


class _Closed(io.RawIOBase):
    """Stands for a stream that the process started without. Only a command that uses it fails."""

    def __init__(self, name: str) -> None:
        self.name = name

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def readinto(self, buffer: object) -> NoReturn:
        raise OSError(errno.EBADF, "it is closed", self.name)

    write = readinto


def prepare_streams() -> None:
    sys.stdin = sys.stdin or io.TextIOWrapper(_Closed("standard input"))
    sys.stdout = sys.stdout or io.TextIOWrapper(_Closed("standard output"), write_through=True)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A kernel's name may be more than the locale can show.
        sys.stdout.reconfigure(errors="backslashreplace")
