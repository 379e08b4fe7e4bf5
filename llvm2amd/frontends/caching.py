"""The key under which another package may cache what we compile."""

from __future__ import annotations

import hashlib
import os
import uuid
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path

import llvm2amd


def cache_key(options: Mapping[str, object]) -> str:
    """Hex digits that change with llvm2amd's files, llvmlite's version and `compile`'s options.

    Functions, passes and files can change under one name, so options that hold any get a new key each time.
    """
    if options.get("rocm_path") or not all(isinstance(value, str | int | None) for value in options.values()):
        return uuid.uuid4().hex
    return hashlib.sha256(repr((_compiler_digest(), sorted(options.items()))).encode()).hexdigest()[:32]


@cache
def _compiler_digest() -> str:
    """The version number alone would miss an install from git."""
    digest = hashlib.sha256(version("llvmlite").encode())
    for folder, subfolders, names in os.walk(Path(llvm2amd.__file__).parent, followlinks=True):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        for name in sorted(names):
            digest.update(Path(folder, name).read_bytes())
    return digest.hexdigest()
