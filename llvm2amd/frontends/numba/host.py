"""Streams and their kin. Every launch and copy has finished when it returns, so none has to wait."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext

import numpy as np
from numpy.typing import DTypeLike

from llvm2amd.frontends.numba.arrays import DeviceArray, Order, Shape


class Stream:
    def synchronize(self) -> None:
        """Return once the stream's work is done, which is at once."""

    def auto_synchronize(self) -> AbstractContextManager[Stream]:
        return nullcontext(self)


stream = default_stream = Stream


def synchronize() -> None:
    """Return once all work is done, which is at once."""


def is_available() -> bool:
    """Kernels can always run, on the emulator if not on a GPU."""
    return True


def pinned_array(shape: Shape, dtype: DTypeLike = np.float64, *, order: Order = "C") -> np.ndarray:
    """An ordinary array. A launch updates it in place, and no copy runs in the background."""
    return np.empty(shape, dtype, order)


def pinned_array_like(ary: np.ndarray | DeviceArray) -> np.ndarray:
    return np.empty_like(ary)


def mapped_array(
    shape: Shape, dtype: DTypeLike = np.float64, *, order: Order = "C", stream: object = 0
) -> np.ndarray:
    return pinned_array(shape, dtype, order=order)


def mapped_array_like(ary: np.ndarray | DeviceArray, stream: object = 0) -> np.ndarray:
    return pinned_array_like(ary)


managed_array = mapped_array
