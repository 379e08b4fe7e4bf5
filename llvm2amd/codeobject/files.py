"""Writing output files."""

from __future__ import annotations

import os
import re
from pathlib import Path

_STREAM = re.compile(r"/dev/std(out|err)|/(dev|proc/self)/fd/\d+")


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace a file in one step, so that a failure never leaves half of one."""
    path = Path(path)
    # A device or a pipe must stay what it is, and so must the file to which a stream is redirected.
    if (path.exists() and not path.is_file()) or _STREAM.fullmatch(os.path.abspath(path)):
        with path.open("ab") as stream:
            stream.write(data)
        return
    final = Path(os.path.realpath(path))
    partial = final.with_name(f".llvm2amd-{os.urandom(8).hex()}")
    try:
        partial.write_bytes(data)
        partial.replace(final)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if partial.exists():
            partial.unlink()
