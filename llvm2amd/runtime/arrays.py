"""Arrays of other libraries, by DLPack or `__cuda_array_interface__`. Neither is copied."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from llvm2amd.emulator.numbers import Array

_DLPACK_CPU, _DLPACK_ROCM, _DLPACK_ROCM_HOST = 1, 10, 11


class DeviceArray(NamedTuple):
    """Memory that is already on a GPU."""

    address: int
    gpu: int | None  # its number, if the array says
    owner: object  # keeps the memory alive


class UnusableArrayError(Exception):
    """Completes a sentence that starts with the argument's name."""


class _Tensor(ctypes.Structure):
    """DLPack's DLTensor, which starts what a capsule points to."""

    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def as_array(value: object) -> Array | DeviceArray | None:
    """The memory behind `value`, or None if it is no array."""
    if isinstance(value, np.ndarray):
        return value
    try:
        if hasattr(value, "__dlpack__"):  # first, since only this protocol says where the memory is
            return _from_dlpack(value)
        interface = getattr(value, "__cuda_array_interface__", None)
        return None if interface is None else _from_interface(interface, value)
    except UnusableArrayError:
        raise
    except Exception as error:  # Each library refuses in its own way, as PyTorch does with gradients.
        raise UnusableArrayError(f"cannot be shared: {error!r}") from error


def _from_dlpack(value: Any) -> Array | DeviceArray:
    kind, number = value.__dlpack_device__()
    if kind == _DLPACK_CPU:
        return np.from_dlpack(value)
    if kind not in (_DLPACK_ROCM, _DLPACK_ROCM_HOST):
        raise UnusableArrayError(f"is on DLPack device type {int(kind)}, which is no AMD GPU")
    capsule = value.__dlpack__()  # Never marked as used, it releases the tensor when it is dropped.
    tensor = _Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    if tensor.strides:
        _require_c_order(tensor.shape[: tensor.ndim], tensor.strides[: tensor.ndim], 1)
    return DeviceArray(tensor.data + tensor.byte_offset, number if kind == _DLPACK_ROCM else None, capsule)


def _from_interface(interface: Mapping[str, Any], owner: object) -> DeviceArray:
    if interface.get("mask") is not None:
        raise UnusableArrayError("has a mask, which a kernel cannot see")
    if interface.get("strides") is not None:
        _require_c_order(interface["shape"], interface["strides"], np.dtype(interface["typestr"]).itemsize)
    return DeviceArray(int(interface["data"][0]), None, owner)


def _require_c_order(shape: Sequence[int], strides: Sequence[int], step: int) -> None:
    """A kernel sees every array in C order, and one that is on the GPU is not rearranged."""
    for length, stride in zip(reversed(shape), reversed(strides), strict=True):
        if length > 1 and stride != step and all(shape):
            raise UnusableArrayError("is on a GPU and not in C order; pass a contiguous copy, or its address")
        step *= length
