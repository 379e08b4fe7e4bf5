"""Writing output files."""

from __future__ import annotations

import os
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace a file in one step, so that a failure never leaves half of one."""
    path = Path(path)
    if path.exists() and not path.is_file():  # such as /dev/null or a pipe, which must stay what it is
        path.write_bytes(data)
        return
    final = path.resolve()
    partial = final.with_name(f".llvm2amd-{os.urandom(8).hex()}")
    try:
        partial.write_bytes(data)
        partial.replace(final)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if partial.exists():
            partial.unlink()
