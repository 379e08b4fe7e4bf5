"""`DeviceArray`. It keeps its elements on the host, so on a GPU each launch copies them there and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, SupportsIndex

import numba
import numpy as np
from numba.core import types
from numpy.typing import ArrayLike, DTypeLike

Shape = int | Sequence[int]
Order = Literal["C", "F"]
_Index = SupportsIndex | slice | tuple[SupportsIndex | slice, ...]


class DeviceArray:
    """A strided view of an allocation. Only this class knows where an allocation is kept.

    It is a numpy array, which `llvm2amd.launch` makes visible to the device.
    """

    def __init__(self, allocation: np.ndarray, view: np.ndarray | None = None) -> None:
        """Take over `allocation`, which is contiguous, without copying it."""
        self._allocation = allocation if allocation.flags.c_contiguous else allocation.T
        self._view = allocation if view is None else view
        self.shape, self.strides, self.dtype = self._view.shape, self._view.strides, self._view.dtype
        self.ndim, self.size, self.nbytes = self._view.ndim, self._view.size, self._view.nbytes

    def address(self) -> tuple[object, int]:
        """What `llvm2amd.launch` takes as a pointer to the allocation, and the bytes from there to here."""
        return self._allocation, self._view.ctypes.data - self._allocation.ctypes.data

    @property
    def _numba_type_(self) -> types.Array:
        return numba.typeof(self._view)

    def is_c_contiguous(self) -> bool:
        return self._view.flags.c_contiguous

    def is_f_contiguous(self) -> bool:
        return self._view.flags.f_contiguous

    def copy_to_host(self, ary: np.ndarray | None = None, stream: object = 0) -> np.ndarray:
        if ary is None:
            return self._view.copy(order="A")
        self._check_matches(ary)
        ary[...] = self._view
        return ary

    def copy_to_device(self, ary: np.ndarray | DeviceArray, stream: object = 0) -> None:
        self._check_matches(ary)
        self._view[...] = np.asarray(ary)

    def _check_matches(self, other: np.ndarray | DeviceArray) -> None:
        if other.dtype != self.dtype:
            raise TypeError(f"cannot copy between arrays of {self.dtype} and {other.dtype}")
        if other.shape != self.shape:
            raise ValueError(f"cannot copy between arrays of shapes {self.shape} and {other.shape}")

    def _share(self, view: np.ndarray) -> DeviceArray:
        if view.size and not np.may_share_memory(view, self._allocation):
            raise ValueError("this would copy the device array; only views of it can be taken")
        return DeviceArray(self._allocation, view)

    def __getitem__(self, index: _Index) -> DeviceArray | np.generic:
        item = self._view[index]
        return self._share(item) if isinstance(item, np.ndarray) else item.copy()

    def __setitem__(self, index: _Index, value: ArrayLike) -> None:
        self._view[index] = value

    def reshape(self, *shape: Shape, order: Order = "C") -> DeviceArray:
        return self._share(self._view.reshape(np.ravel(np.array(shape)).tolist(), order=order))

    def ravel(self, order: Order = "C") -> DeviceArray:
        return self.reshape(-1, order=order)

    def view(self, dtype: DTypeLike) -> DeviceArray:
        return self._share(self._view.view(dtype))

    def transpose(self, axes: Sequence[int] | None = None) -> DeviceArray:
        return self._share(self._view.transpose(axes))

    T = property(transpose)

    def __len__(self) -> int:
        return len(self._view)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("a device array cannot be read on the host without a copy")
        return np.asarray(self.copy_to_host(), dtype)

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype})"


def device_array(
    shape: Shape, dtype: DTypeLike = np.float64, *, order: Order = "C", stream: object = 0
) -> DeviceArray:
    """A new array, not initialised."""
    return DeviceArray(np.empty(shape, dtype, order))


def device_array_like(ary: np.ndarray | DeviceArray, stream: object = 0) -> DeviceArray:
    steps = [abs(stride) for stride, size in zip(ary.strides, ary.shape, strict=True) if size > 1]
    is_fortran = len(steps) > 1 and steps[0] < steps[-1]
    return device_array(ary.shape, ary.dtype, order="F" if is_fortran else "C")


def to_device(
    obj: ArrayLike, stream: object = 0, copy: bool = True, to: DeviceArray | None = None
) -> DeviceArray:
    """A device array like `obj`, or `to`, with the contents of `obj` unless `copy` is false."""
    if isinstance(obj, DeviceArray) and to is None:
        return obj
    source = np.asarray(obj)
    result = device_array_like(source) if to is None else to
    if copy:
        result.copy_to_device(source)
    return result
