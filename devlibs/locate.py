"""Finding AMD's device libraries on this machine. Nothing is opened or imported here."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from glob import escape, glob
from typing import NamedTuple

from llvm2amd.errors import CompileError

# Those that clang reads. Each names installations or folders of bitcode.
ENVIRONMENT_VARIABLES = ("ROCM_PATH", "HIP_DEVICE_LIB_PATH", "DEVICE_LIB_PATH", "HIP_PATH")
SYSTEM_ROOTS = ("/opt/rocm", "/opt/rocm-*", "/usr", "/usr/local")
INSTALL_COMMAND = 'pip install "llvm2amd[devlibs]"'

_MARKER = "ocml.bc"
_LAYOUTS = (
    "",
    "amdgcn/bitcode",
    "lib/amdgcn/bitcode",
    "lib/llvm/amdgcn/bitcode",
    "lib/llvm/lib/clang/*/lib/amdgcn/bitcode",
    "lib/llvm-*/lib/clang/*/amdgcn/bitcode",
    "lib/*-linux-gnu/amdgcn/bitcode",
    "lib*/clang/*/amdgcn/bitcode",
    "lib64/amdgcn/bitcode",
    "lib64/rocm/llvm/lib/clang/*/amdgcn/bitcode",
)
PYTHON_PACKAGES = {"_rocm_sdk_core": "", "_rocm_sdk_devel": "", "triton": "backends/amd/lib"}


class DeviceLibraries(NamedTuple):
    folder: str
    found_by: str


def find_device_libraries(rocm_path: str | os.PathLike[str] | None = None) -> DeviceLibraries:
    """The first folder that holds ocml.bc. Failing that, an error that says where we looked."""
    if rocm_path is not None:
        if folder := _bitcode_under(os.fspath(rocm_path)):
            return DeviceLibraries(folder, "rocm_path")
        raise CompileError(
            f"there is no {_MARKER} under {os.fspath(rocm_path)}, which was given as the ROCm path"
        )
    tried = []
    for root, found_by in _roots():
        if folder := _bitcode_under(root):
            return DeviceLibraries(folder, found_by)
        tried.append(f"\n  {root} ({found_by})")
    raise CompileError(
        f"{_MARKER} was not found under:{''.join(tried)}\n"
        f"  or the Python packages {', '.join(PYTHON_PACKAGES)}\n"
        f"Set ROCM_PATH to a ROCm installation, or run: {INSTALL_COMMAND}"
    )


def _roots() -> Iterator[tuple[str, str]]:
    for variable in (*ENVIRONMENT_VARIABLES, "CONDA_PREFIX"):
        for root in filter(None, os.environ.get(variable, "").split(os.pathsep)):
            yield root, variable
    if os.path.isdir(os.path.join(sys.prefix, "conda-meta")):
        yield sys.prefix, "this Python's conda environment"
    for package, inside in PYTHON_PACKAGES.items():
        for entry in sys.path:
            if os.path.isdir(folder := os.path.join(entry, package, inside)):
                yield folder, f"the Python package {package}"
    for pattern in SYSTEM_ROOTS:
        for root in sorted(glob(pattern), key=_version, reverse=True) or [pattern]:
            yield root, "a system folder"


def _version(path: str) -> tuple[list[int], str]:
    return [int(digits) for digits in re.findall("[0-9]+", path)], path


def _bitcode_under(root: str) -> str | None:
    for layout in _LAYOUTS:
        if matches := glob(os.path.join(escape(root), layout, _MARKER)):
            return os.path.abspath(os.path.dirname(max(matches, key=_version)))
    return None
