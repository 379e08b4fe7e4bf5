"""A matrix product on the matrix cores of an MI300, built with llvmlite and run on the emulator.

D = A @ B, with A and B in f16 and D in f32. Each workgroup is one wave, which owns a 16 x 16 tile of D
and walks along K, one `v_mfma_f32_16x16x16_f16` for each 16 columns of A.

The 64 lanes form four groups of 16. In one step, lane `i` of group `g` holds

    A[i, 4g : 4g + 4]        B[4g : 4g + 4, i]        D[4g : 4g + 4, i]

B is stored transposed, so that a lane's four values of it are adjacent, like those of A.
"""

import numpy as np
from llvmlite import ir

import llvm2amd

TILE, WAVE, PER_LANE = 16, 64, 4
GLOBAL = 1  # the address space of device memory

i32, f16, f32 = ir.IntType(32), ir.HalfType(), ir.FloatType()
Fragment, Accumulator = ir.VectorType(f16, PER_LANE), ir.VectorType(f32, PER_LANE)


def intrinsic(builder, name, result, *args):
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(ir.Function(builder.module, signature, f"llvm.amdgcn.{name}"), args)


def element(builder, matrix, type, row, column, columns):
    """The address of matrix[row, column], in row-major order."""
    index = builder.add(builder.mul(row, i32(columns)), column)
    return builder.gep(matrix, [index], inbounds=True, source_etype=type)


def build_gemm(n, k):
    """The kernel `gemm(a, b_transposed, d)`. Its grid is the tiles of D; n and k are multiples of 16."""
    module = ir.Module("gemm")
    pointer = ir.PointerType(addrspace=GLOBAL)
    kernel = ir.Function(module, ir.FunctionType(ir.VoidType(), [pointer] * 3), "gemm")
    kernel.calling_convention = "amdgpu_kernel"
    a, b_transposed, d = kernel.args
    entry, loop, done = (kernel.append_basic_block(name) for name in ("entry", "loop", "done"))

    builder = ir.IRBuilder(entry)
    lane = intrinsic(builder, "workitem.id.x", i32)
    top = builder.mul(intrinsic(builder, "workgroup.id.y", i32), i32(TILE))
    left = builder.mul(intrinsic(builder, "workgroup.id.x", i32), i32(TILE))
    within_group = builder.urem(lane, i32(TILE))
    first_of_four = builder.mul(builder.udiv(lane, i32(TILE)), i32(PER_LANE))
    row, column = builder.add(top, within_group), builder.add(left, within_group)
    builder.branch(loop)

    builder.position_at_end(loop)
    step, partial = builder.phi(i32), builder.phi(Accumulator)
    depth = builder.add(step, first_of_four)
    a_part = builder.load(element(builder, a, f16, row, depth, k), typ=Fragment, align=8)
    b_part = builder.load(element(builder, b_transposed, f16, column, depth, k), typ=Fragment, align=8)
    no_broadcast = [i32(0)] * 3  # cbsz, abid and blgp
    total = intrinsic(builder, "mfma.f32.16x16x16f16", Accumulator, a_part, b_part, partial, *no_broadcast)
    next_step = builder.add(step, i32(TILE))
    step.add_incoming(i32(0), entry)
    step.add_incoming(next_step, loop)
    partial.add_incoming(Accumulator(None), entry)
    partial.add_incoming(total, loop)
    builder.cbranch(builder.icmp_unsigned("<", next_step, i32(k)), loop, done)

    builder.position_at_end(done)
    first_row = builder.add(top, first_of_four)
    for item in range(PER_LANE):
        address = element(builder, d, f32, builder.add(first_row, i32(item)), column, n)
        builder.store(builder.extract_element(total, i32(item)), address)
    builder.ret_void()
    return module


def main():
    m, n, k = 32, 48, 1024
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal(shape).astype(np.float16) for shape in ((m, k), (k, n)))
    d = np.zeros((m, n), np.float32)

    code = llvm2amd.compile(str(build_gemm(n, k)), "gfx942")
    grid, block = (n // TILE, m // TILE, 1), (WAVE, 1, 1)
    llvm2amd.launch(code, "gemm", grid, block, [a, np.ascontiguousarray(b.T), d], device="emulator")

    np.testing.assert_allclose(d, a.astype(np.float64) @ b.astype(np.float64), atol=1e-3)
    print(f"The {m} x {n} x {k} product matches numpy's. The kernel uses {code.kernels['gemm'].vgprs} VGPRs.")


if __name__ == "__main__":
    main()
