"""Packed float idioms that LLVM's vectorisers leave, run on edge values."""

import numpy as np

import llvm2amd

EDGES = [0.0, -0.0, 1.5, -2.0, np.nan, np.inf, -np.inf, 6e-8]


def apply(body, element, dtype):
    """`body` turns the pair %x into the pair %r. Gives the assembly, the pairs and the results."""
    text = f"""define amdgpu_kernel void @k(ptr addrspace(1) %p) {{
      %id = call i32 @llvm.amdgcn.workitem.id.x()
      %at = getelementptr <2 x T>, ptr addrspace(1) %p, i32 %id
      %x = load <2 x T>, ptr addrspace(1) %at
      {body}
      store <2 x T> %r, ptr addrspace(1) %at
      ret void
    }}"""
    code = llvm2amd.compile(text.replace("T", element), "gfx950", optimize_ir=False)
    pairs = np.array([(a, b) for a in EDGES for b in EDGES], dtype)
    results = pairs.copy()
    llvm2amd.launch(code, "k", 1, len(pairs), [results], device="emulator")
    return code.asm, pairs, results


def test_relu_on_two_halves_is_one_maximum():
    body = """%y = fadd <2 x T> %x, %x
      %c = fcmp ogt <2 x T> %y, zeroinitializer
      %r = select <2 x i1> %c, <2 x T> %y, <2 x T> zeroinitializer"""
    assembly, pairs, results = apply(body, "half", np.float16)
    assert "v_pk_max_f16" in assembly
    assert results.tobytes() == np.where(pairs > 0, pairs + pairs, np.float16(0)).tobytes()


def test_a_sum_with_an_undefined_element_is_not_packed():
    body = """%s = shufflevector <2 x T> %x, <2 x T> poison, <2 x i32> <i32 1, i32 poison>
      %a = fadd <2 x T> %x, %s
      %b = fmul <2 x T> %a, %x
      %r = shufflevector <2 x T> %b, <2 x T> poison, <2 x i32> zeroinitializer"""
    assembly, pairs, results = apply(body, "float", np.float32)
    assert "v_pk_" not in assembly
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(results[:, 1], pairs.sum(axis=1) * pairs[:, 0])
