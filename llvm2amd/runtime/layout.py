"""Where the elements of a strided array are. The host cannot read them, so numpy cannot make the views."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike

from llvm2amd.emulator.numbers import Array

Shape = int | Sequence[int]
Order = Literal["C", "F"]

_NO_BYTES = np.dtype([])  # An array of these takes no memory, and lets numpy check a shape.


class WouldCopyError(ValueError):
    def __init__(self) -> None:
        super().__init__("this would copy the device array; only views of it can be taken")


class Layout(NamedTuple):
    address: int  # of the first element
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, array: Array) -> Layout:
        return cls(array.ctypes.data, array.shape, array.strides, array.dtype)

    @classmethod
    def new(
        cls,
        shape: Shape,
        dtype: DTypeLike,
        strides: Shape | None = None,
        order: Order = "C",
        address: int = 0,
    ) -> Layout:
        """From what a user gives. Without `strides` it has no gaps."""
        element = np.dtype(dtype)
        if element.hasobject:
            raise TypeError("a device array cannot hold Python objects")
        if order not in ("C", "F"):
            raise ValueError(f'order must be "C" or "F", not {order!r}')
        lengths = np.empty(shape, _NO_BYTES).shape + element.shape
        if strides is None:
            return cls(address, lengths, _dense_strides(lengths, element.base.itemsize, order), element.base)
        steps = tuple(np.atleast_1d(strides).tolist())
        if len(steps) != len(lengths):
            raise ValueError(f"the shape {lengths} needs {len(lengths)} strides, not {len(steps)}")
        return cls(address, lengths, tuple(map(operator.index, steps)), element.base)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def bounds(self) -> tuple[int, int]:
        """The address of the lowest byte, and the one after the highest."""
        if not self.size:
            return self.address, self.address
        reaches = [stride * (length - 1) for length, stride in zip(self.shape, self.strides, strict=True)]
        low, high = sum(each for each in reaches if each < 0), sum(each for each in reaches if each > 0)
        return self.address + low, self.address + high + self.dtype.itemsize

    def is_dense(self, order: Order) -> bool:
        axes = zip(
            self.shape, self.strides, _dense_strides(self.shape, self.dtype.itemsize, order), strict=True
        )
        return not self.size or all(length == 1 or stride == dense for length, stride, dense in axes)

    def select(self, key: object) -> Layout:
        """As numpy's basic indexing, or by the name of a field."""
        if isinstance(key, str):
            return self._field(key)
        address, axes, kept = self.address, iter(zip(self.shape, self.strides, strict=True)), []
        for item in _without_ellipsis(key if isinstance(key, tuple) else (key,), len(self.shape)):
            length, stride = (1, 0) if item is None else next(axes)
            if item is None or isinstance(item, slice):
                taken = range(length)[item or slice(None)]
                address += taken.start * stride if taken else 0
                kept.append((len(taken), stride * taken.step))
            elif -length <= (position := operator.index(item)) < length:
                address += position % length * stride
            else:
                raise IndexError(f"index {position} is out of bounds for an axis of size {length}")
        return Layout(address, tuple(each[0] for each in kept), tuple(each[1] for each in kept), self.dtype)

    def _field(self, name: str) -> Layout:
        if self.dtype.fields is None or name not in self.dtype.fields:
            raise ValueError(f"no field of name {name}")
        dtype, offset = self.dtype.fields[name][:2]
        inner = Layout.new((), dtype)
        return Layout(
            self.address + offset, self.shape + inner.shape, self.strides + inner.strides, inner.dtype
        )

    def transpose(self, axes: Sequence[int] | None = None) -> Layout:
        rank = len(self.shape)
        order = range(rank)[::-1] if axes is None else normalize_axis_tuple(axes, rank)
        if len(order) != rank:
            raise ValueError(f"the axes {axes} do not match an array of {rank} dimensions")
        shape, strides = (tuple(each[axis] for axis in order) for each in (self.shape, self.strides))
        return self._replace(shape=shape, strides=strides)

    def squeeze(self, axis: int | Sequence[int] | None = None) -> Layout:
        return self.reshape(np.empty(self.shape, _NO_BYTES).squeeze(axis).shape)  # type: ignore[arg-type]

    def reshape(self, shape: Shape, order: Order = "C") -> Layout:
        dense = Layout.new(np.empty(self.shape, _NO_BYTES).reshape(shape).shape, self.dtype, None, order)
        if self.is_dense(order):
            return dense._replace(address=self.address)
        if order == "F":
            return self.transpose().reshape(dense.shape[::-1]).transpose()
        # From the last axis on, each new one must lie within a run of evenly spaced elements.
        runs, strides = self._runs(), []
        left, step = 1, self.dtype.itemsize
        for length in reversed(dense.shape):
            if left == 1 and runs:
                left, step = runs.pop()
            if left % length:
                raise WouldCopyError
            strides.append(step)
            left, step = left // length, step * length
        return self._replace(shape=dense.shape, strides=tuple(reversed(strides)))

    def _runs(self) -> list[tuple[int, int]]:
        """The lengths and strides of the axes, with neighbours merged where one continues the other."""
        runs: list[tuple[int, int]] = []
        for length, stride in zip(self.shape, self.strides, strict=True):
            if runs and runs[-1][1] == length * stride:
                runs[-1] = (runs[-1][0] * length, stride)
            elif length > 1:
                runs.append((length, stride))
        return runs

    def view(self, dtype: DTypeLike) -> Layout:
        if np.dtype(dtype).shape:
            raise ValueError("an array cannot be viewed as a dtype that has a shape; reshape it afterwards")
        new, old = Layout.new((), dtype).dtype, self.dtype
        if new.itemsize == old.itemsize:
            return self._replace(dtype=new)
        if not self.shape or (self.shape[-1] > 1 and self.strides[-1] != old.itemsize):
            raise ValueError("to change to a dtype of a different size, the last axis must be contiguous")
        length, rest = divmod(self.shape[-1] * old.itemsize, new.itemsize)
        if rest:
            raise ValueError(f"the size of {new} must be a divisor of the bytes in the last axis")
        return Layout(self.address, (*self.shape[:-1], length), (*self.strides[:-1], new.itemsize), new)

    def broadcast(self, shape: tuple[int, ...]) -> Layout:
        np.broadcast_to(np.empty(self.shape, _NO_BYTES), shape)  # raises if it cannot be done
        own = (stride * (length != 1) for length, stride in zip(self.shape, self.strides, strict=True))
        return self._replace(shape=shape, strides=(*[0] * (len(shape) - len(self.shape)), *own))

    def host_view(self, owner: object, writable: bool) -> Array:
        """A numpy array at these addresses, which keeps `owner` alive. Only the host's memory can be read."""
        raw = self._replace(dtype=np.dtype(f"V{self.dtype.itemsize}"))
        return np.asarray(Described(raw, owner, writable)).view(self.dtype)


class Described:
    """What numpy makes an array from, and then keeps as its `base`."""

    def __init__(self, layout: Layout, owner: object, writable: bool) -> None:
        self.owner = owner
        self.__array_interface__ = {
            "version": 3,
            "data": (layout.address, not writable),
            "shape": layout.shape,
            "strides": layout.strides,
            "typestr": layout.dtype.str,
        }


def order_like(shape: Sequence[int], strides: Sequence[int]) -> Order:
    """The order that is nearer to that of an array, which may have gaps."""
    steps = [abs(stride) for stride, length in zip(strides, shape, strict=True) if length > 1 and stride]
    return "F" if len(steps) > 1 and steps[0] < steps[-1] else "C"


def _dense_strides(shape: tuple[int, ...], itemsize: int, order: Order) -> tuple[int, ...]:
    if order == "F":
        return _dense_strides(shape[::-1], itemsize, "C")[::-1]
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _without_ellipsis(items: tuple[Any, ...], rank: int) -> list[Any]:
    """An index with one item for each axis, and any Nones."""
    for item in items:
        is_number = hasattr(item, "__index__") and not isinstance(item, bool) and not getattr(item, "ndim", 0)
        if not (is_number or item is None or item is ... or isinstance(item, slice)):
            raise WouldCopyError if np.ndim(item) or np.asarray(item).dtype == bool else IndexError(_VALID)
    ellipses = [position for position, item in enumerate(items) if item is ...]
    missing = rank - sum(item is not None and item is not ... for item in items)
    if missing < 0 or len(ellipses) > 1:
        raise IndexError(f"too many indices for an array of {rank} dimensions")
    at = ellipses[0] if ellipses else len(items)
    return [*items[:at], *[slice(None)] * missing, *items[at + 1 :]]


_VALID = "only integers, slices, None and ... are indices of a device array"
