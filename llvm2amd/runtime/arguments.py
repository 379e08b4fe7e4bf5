"""Checks a launch's arguments against the kernel's metadata, and turns them into bytes."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable

import numpy as np

from llvm2amd.codeobject.reader import Kernel
from llvm2amd.emulator.numbers import Array
from llvm2amd.errors import LaunchError
from llvm2amd.target.abi import KernelArg

Upload = Callable[[str, Array], int]  # gives a named array a device address

_FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}


class _Mismatch(Exception):
    """What is wrong with one argument."""


def pack_arguments(
    kernel: Kernel, args: Iterable[object], upload: Upload, first_lds: int
) -> dict[KernelArg, bytes]:
    """The bytes of each explicit argument. A pointer to LDS is given as an offset from `first_lds`."""
    if isinstance(args, np.ndarray | str | bytes) or not isinstance(args, Iterable):
        raise LaunchError(f"args must be a list or tuple, not {type(args).__name__}")
    values, expected = list(args), [arg for arg in kernel.args if not arg.hidden]
    if len(values) != len(expected):
        raise LaunchError(f"kernel {kernel.name} takes {len(expected)} arguments, but got {len(values)}")
    packed = {}
    for index, (arg, value) in enumerate(zip(expected, values, strict=True)):
        label = f"argument {index}" + (f" ({arg.name})" if arg.name else "")
        try:
            packed[arg] = _pack(arg, value, label, upload, first_lds)
        except _Mismatch as mismatch:
            raise LaunchError(f"kernel {kernel.name}: {label} {mismatch}") from None
    return packed


def _pack(arg: KernelArg, value: object, label: str, upload: Upload, first_lds: int) -> bytes:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.hasobject:
        raise _Mismatch("holds Python objects, which a kernel cannot read")
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.isnative:
        raise _Mismatch("is not in this machine's byte order")
    if arg.value_kind == "by_value":
        return _by_value(arg, value)
    if isinstance(value, np.ndarray) and arg.value_kind == "global_buffer":
        return _integer(arg, upload(label, value))
    if isinstance(value, int | np.integer):
        return _integer(arg, int(value) + (first_lds if arg.value_kind == "dynamic_shared_pointer" else 0))
    wanted = "a numpy array or an address" if arg.value_kind == "global_buffer" else "an integer"
    raise _Mismatch(f"is a pointer, so it needs {wanted}, not {type(value).__name__}")


def _by_value(arg: KernelArg, value: object) -> bytes:
    if isinstance(value, np.ndarray | np.generic | bytes):
        data = value if isinstance(value, bytes) else value.tobytes()
        if len(data) != arg.size:
            raise _Mismatch(f"is a value of {arg.size} bytes, but got {type(value).__name__} of {len(data)}")
        return data
    if isinstance(value, int):
        return _integer(arg, value)
    if isinstance(value, float) and arg.size in _FLOAT_FORMATS:
        try:
            return struct.pack(_FLOAT_FORMATS[arg.size], value)
        except OverflowError:
            raise _Mismatch(f"has {arg.size} bytes, which cannot hold {value}") from None
    raise _Mismatch(f"is a value of {arg.size} bytes, which a {type(value).__name__} cannot give")


def _integer(arg: KernelArg, value: int) -> bytes:
    try:
        return value.to_bytes(arg.size, "little", signed=value < 0)
    except OverflowError:
        raise _Mismatch(f"has {arg.size} bytes, which cannot hold {value}") from None
