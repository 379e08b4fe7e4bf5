"""Run kernels written for `numba.cuda` on AMD GPUs.

    import llvm2amd.frontends.numba as cuda

    @cuda.jit
    def double(a):
        a[cuda.grid(1)] *= 2

    double[blocks, threads](array)

numba types the Python and lowers it to LLVM IR, for a target that this package registers. docs/numba.md
describes the names below.
"""

from llvm2amd.frontends.numba import atomic
from llvm2amd.frontends.numba.arrays import DeviceArray, device_array, device_array_like, to_device
from llvm2amd.frontends.numba.barriers import (
    syncthreads,
    syncthreads_and,
    syncthreads_count,
    syncthreads_or,
    syncwarp,
    threadfence,
    threadfence_block,
    threadfence_system,
)
from llvm2amd.frontends.numba.dispatcher import jit
from llvm2amd.frontends.numba.host import (
    default_stream,
    is_available,
    managed_array,
    mapped_array,
    mapped_array_like,
    pinned_array,
    pinned_array_like,
    stream,
    synchronize,
)
from llvm2amd.frontends.numba.kernel import set_target
from llvm2amd.frontends.numba.memory import const, local, shared
from llvm2amd.frontends.numba.numeric import brev, cbrt, clz, ffs, fma, popc, selp
from llvm2amd.frontends.numba.reduction import reduce
from llvm2amd.frontends.numba.threads import blockDim, blockIdx, grid, gridDim, gridsize, threadIdx
from llvm2amd.frontends.numba.warps import (
    activemask,
    all_sync,
    any_sync,
    ballot_sync,
    eq_sync,
    laneid,
    lanemask_lt,
    match_all_sync,
    match_any_sync,
    shfl_down_sync,
    shfl_sync,
    shfl_up_sync,
    shfl_xor_sync,
    warpsize,
)

__all__ = [
    "DeviceArray",
    "activemask",
    "all_sync",
    "any_sync",
    "atomic",
    "ballot_sync",
    "blockDim",
    "blockIdx",
    "brev",
    "cbrt",
    "clz",
    "const",
    "default_stream",
    "device_array",
    "device_array_like",
    "eq_sync",
    "ffs",
    "fma",
    "grid",
    "gridDim",
    "gridsize",
    "is_available",
    "jit",
    "laneid",
    "lanemask_lt",
    "local",
    "managed_array",
    "mapped_array",
    "mapped_array_like",
    "match_all_sync",
    "match_any_sync",
    "pinned_array",
    "pinned_array_like",
    "popc",
    "reduce",
    "selp",
    "set_target",
    "shared",
    "shfl_down_sync",
    "shfl_sync",
    "shfl_up_sync",
    "shfl_xor_sync",
    "stream",
    "synchronize",
    "syncthreads",
    "syncthreads_and",
    "syncthreads_count",
    "syncthreads_or",
    "syncwarp",
    "threadIdx",
    "threadfence",
    "threadfence_block",
    "threadfence_system",
    "to_device",
    "warpsize",
]
