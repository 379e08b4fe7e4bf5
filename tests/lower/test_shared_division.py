"""Quotients of floats that go through doubles are correctly rounded, whatever the operands."""

import numpy as np
import pytest

import llvm2amd

COUNT = 1 << 15
EDGES = [0, 1, 2, 3, 0x7FFFFF, 0x800000, 0x800001, 0x3F7FFFFF, 0x3F800000, 0x3FFFFFFF, 0x40000000, 0x40C00000]
EDGES += [0x7E800000, 0x7F000000, 0x7F7FFFFF, 0x7F800000, 0x7FC00000]
CONSTANTS = (3.0, -6.0, 10.0, 0.0, np.inf, 2.0**-149, 3 * 2.0**126)


def operands():
    """Every pair of edges, ties between denormals, quotients close to a tie, and any bits."""
    rng = np.random.default_rng(3)
    x, y = rng.integers(0, 1 << 32, (2, COUNT), "u4")
    edges = np.array(EDGES + [each | 1 << 31 for each in EDGES], "u4")
    pairs = len(edges) ** 2
    x[:pairs], y[:pairs] = np.repeat(edges, len(edges)), np.tile(edges, len(edges))
    x, y = x.view("f4"), y.view("f4")
    ties, close = slice(2048, 8192), slice(8192, 16384)
    odd, halves = 2 * rng.integers(0, 1000, (2, 6144)) + 1
    x[ties], y[ties] = odd * halves * 2.0**-149, 2 * odd
    y[close] = rng.integers(1 << 23, 1 << 24, 8192)
    x[close] = y[close] * (rng.integers(1 << 23, 1 << 24, 8192) + 0.5)
    return x, y


def divide(quotients, target, x, y):
    lines = "\n".join(
        f"""%q{n} = fdiv float {text}
        %to{n} = getelementptr [{COUNT} x float], ptr addrspace(1) %out, i32 {n}, i32 %i
        store float %q{n}, ptr addrspace(1) %to{n}"""
        for n, text in enumerate(quotients)
    )
    ir = f"""define amdgpu_kernel void @k(
        ptr addrspace(1) %out, ptr addrspace(1) %xs, ptr addrspace(1) %ys) {{
      %lane = call i32 @llvm.amdgcn.workitem.id.x()
      %group = call i32 @llvm.amdgcn.workgroup.id.x()
      %first = shl i32 %group, 8
      %i = add i32 %first, %lane
      %x.at = getelementptr float, ptr addrspace(1) %xs, i32 %i
      %y.at = getelementptr float, ptr addrspace(1) %ys, i32 %i
      %x = load float, ptr addrspace(1) %x.at
      %y = load float, ptr addrspace(1) %y.at
      {lines}
      ret void
    }}"""
    out, code = np.zeros((len(quotients), COUNT), "f4"), llvm2amd.compile(ir, target, optimize_ir=False)
    llvm2amd.launch(code, "k", COUNT // 256, 256, [out, x, y], device="emulator")
    assert "v_div_scale" not in code.asm
    return out


def assert_same(got, x, y):
    with np.errstate(all="ignore"):
        want = np.float32(x) / np.float32(y)
    np.testing.assert_array_equal(*(np.where(np.isnan(each), 1, each.view("u4")) for each in (got, want)))
    np.testing.assert_array_equal(np.isnan(got), np.isnan(want))


@pytest.mark.parametrize("target", ["gfx90a", "gfx950"])
def test_a_shared_divisor(target):
    x, y = operands()
    for got, top in zip(divide(["%x, %y", "3.0, %y", "1.0, %y"], target, x, y), (x, 3, 1), strict=True):
        assert_same(got, top, y)


def test_constant_divisors():
    x, y = operands()
    texts = [f"%x, 0x{np.float64(each).view('u8'):016X}" for each in CONSTANTS]
    for got, constant in zip(divide(texts, "gfx942", x, y), CONSTANTS, strict=True):
        assert_same(got, x, constant)


def test_a_quotient_after_an_expansion_that_branches():
    ir = """define amdgpu_kernel void @k(ptr addrspace(1) %out, i64 %a, i64 %b) {
      %whole = udiv i64 %a, %b
      %x = uitofp i64 %whole to float
      %q = fdiv float %x, 3.0
      store float %q, ptr addrspace(1) %out
      ret void
    }"""
    out = np.zeros(1, "f4")
    llvm2amd.launch(llvm2amd.compile(ir, "gfx942"), "k", 1, 1, [out, 7 << 40, 1 << 40], device="emulator")
    assert_same(out, np.array([7]), 3)
