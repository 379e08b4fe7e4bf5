"""`cuda.reduce`."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from llvm2amd.frontends.numba.arrays import DeviceArray, device_array
from llvm2amd.frontends.numba.barriers import syncthreads
from llvm2amd.frontends.numba.dispatcher import DEFAULT_BLOCK, Dispatcher, Function, device_function, jit
from llvm2amd.frontends.numba.memory import shared_array
from llvm2amd.frontends.numba.threads import blockIdx, grid, gridsize, threadIdx

_MAX_BLOCKS = 1024


def _block_reducer(combine: Dispatcher) -> Dispatcher:
    @jit
    def reduce_blocks(values: np.ndarray, results: np.ndarray) -> None:
        partial = shared_array(DEFAULT_BLOCK, results.dtype)
        first, thread = grid(1), threadIdx.x
        if first < len(values):
            partial[thread] = values[first]
            for index in range(first + gridsize(1), len(values), gridsize(1)):
                partial[thread] = combine(partial[thread], values[index])
        step = DEFAULT_BLOCK // 2
        while step:
            syncthreads()
            if thread < step and first + step < len(values):
                partial[thread] = combine(partial[thread], partial[thread + step])
            step //= 2
        if thread == 0:
            results[blockIdx.x] = partial[0]

    return reduce_blocks


def reduce(function: Function) -> Callable[..., object]:
    """Make a function that folds a 1-D array by `function(a, b)`, which is associative and commutative."""
    kernel = _block_reducer(device_function(function))

    def run(
        arr: np.ndarray | DeviceArray,
        size: int | None = None,
        res: DeviceArray | None = None,
        init: object = 0,
        stream: object = 0,
    ) -> object:
        """Fold `init` and the first `size` elements. The result goes to `res[0]`, or is returned."""
        if arr.ndim != 1:
            raise TypeError(f"only an array of one dimension can be reduced, not one of {arr.ndim}")
        values = arr[:size]
        assert not isinstance(values, np.generic)
        blocks = min(-(-len(values) // DEFAULT_BLOCK), _MAX_BLOCKS)
        partial, total = device_array(blocks + 1, arr.dtype), device_array(1, arr.dtype)
        partial[blocks] = np.asarray(init)
        if blocks:
            kernel[blocks, DEFAULT_BLOCK](values, partial)
        kernel[1, DEFAULT_BLOCK](partial, total if res is None else res)
        return total[0] if res is None else None

    return run
