"""A tiled matrix product written for numba.cuda. Only the import differs.

python examples/numba_matmul.py
"""

import numpy as np
from numba import float32

import llvm2amd.frontends.numba as cuda

TILE = 16


@cuda.jit
def matmul(a, b, c):
    """c = a @ b, for sizes that are multiples of TILE."""
    left = cuda.shared.array((TILE, TILE), float32)
    right = cuda.shared.array((TILE, TILE), float32)
    column, row = cuda.grid(2)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    total = float32(0)
    for start in range(0, a.shape[1], TILE):
        left[y, x] = a[row, start + x]
        right[y, x] = b[start + y, column]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    c[row, column] = total


def main():
    rng = np.random.default_rng(0)
    a, b = rng.random((TILE, 2 * TILE), "f4"), rng.random((2 * TILE, 2 * TILE), "f4")
    c = cuda.device_array((TILE, 2 * TILE), "f4")
    matmul[(2, 1), (TILE, TILE)](cuda.to_device(a), cuda.to_device(b), c)
    np.testing.assert_allclose(c.copy_to_host(), a @ b, rtol=1e-5)

    (code,) = matmul.inspect_code().values()
    (info,) = code.kernels.values()
    print(f"{code.target.name}: {info.vgprs} VGPRs, {info.lds_bytes} bytes of LDS; the product matches numpy")


if __name__ == "__main__":
    main()
