"""A Triton softmax, compiled by llvm2amd and run on the emulator.

python examples/triton_softmax.py
"""

import numpy as np
import triton
import triton.language as tl

from llvm2amd.frontends.triton import emulate, tensor


@triton.jit
def softmax(source, out, row_stride, columns, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * row_stride + column
    row = tl.load(source + at, mask=column < columns, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, powers / tl.sum(powers, 0), mask=column < columns)


def main():
    emulate("gfx950")  # With an AMD GPU, call install() instead, and pass torch's tensors.
    x = tensor(np.random.default_rng(0).normal(size=(3, 200)).astype("f4"))
    out = np.zeros_like(x)
    compiled = softmax[(len(x),)](x, out, x.stride(0), x.shape[1], BLOCK=256, enable_fp_fusion=True)
    np.testing.assert_allclose(out, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)
    print(f"{len(compiled.asm['hsaco'])} bytes of code object; the softmax matches numpy")


if __name__ == "__main__":
    main()
