"""A value that breaks its flags is poison, which is harmless until something depends on it."""

import numpy as np
import pytest

import llvm2amd
from tests.machine.one_wave import TARGETS, X, Y, kernel, launch

# By its flags %p is at most 100, but the sum wraps.
POISON = """%positive = and i32 %x, 2147483647
  %sum = add nsw i32 %positive, 2147483000
  %low = call i32 @llvm.smin.i32(i32 %sum, i32 2147483100)
  %p = sub nsw i32 %low, 2147483000"""


def run(body, target):
    """Without LLVM's middle end, which would remove the poison."""
    code = llvm2amd.compile(kernel(body), target, optimize_ir=False, verify_each=True)
    return launch(code, target)[0]


@pytest.mark.parametrize("target", TARGETS)
def test_an_index_that_only_its_flags_keep_in_range_is_clamped(target):
    body = """%v = load <8 x i32>, ptr addrspace(1) %x.at, align 4
      %big = mul i32 %n, 429496729
      %positive = and i32 %big, 2147483647
      %wrapped = add nsw i32 %positive, 5
      %index = lshr i32 %wrapped, 28
      %poison = insertelement <8 x i32> %v, i32 0, i32 %index
      %any = extractelement <8 x i32> %poison, i32 1
      %never = icmp eq i32 %n, 0
      %r = select i1 %never, i32 %any, i32 %y"""
    out = run(body, target)
    np.testing.assert_array_equal(out, Y[: len(out)])


@pytest.mark.parametrize("target", TARGETS)
def test_a_loop_ends_though_another_phi_overflows_after_its_last_use(target):
    start = 2**31 - 4 * 64
    body = f"""br label %loop
      loop:
        %i = phi i32 [0, %body], [%i.next, %loop]
        %j = phi i32 [{start}, %body], [%j.next, %loop]
        %hash = phi i32 [%x, %body], [%r, %loop]
        %product = mul i32 %hash, %y
        %r = xor i32 %product, %j
        %i.next = add i32 %i, 1
        %j.next = add nsw i32 %j, 64
        %more = icmp ne i32 %i.next, 4
        br i1 %more, label %loop, label %done
      done:"""
    expected = X
    for j in range(start, 2**31, 64):
        expected = expected * Y ^ j
    out = run(body, target)
    np.testing.assert_array_equal(out, expected[: len(out)])


@pytest.mark.parametrize("target", TARGETS)
def test_a_poison_byte_leaves_the_next_one_alone(target):
    body = """%positive = and i32 %x, 2147483647
      %wrapped = add nsw i32 %positive, 2147483000
      %limited = call i32 @llvm.smin.i32(i32 %wrapped, i32 2147483100)
      %small = sub nsw i32 %limited, 2147483000
      %poison = trunc i32 %small to i8
      %byte = trunc i32 %y to i8
      %half = trunc i32 %x to i16
      %first = getelementptr i32, ptr addrspace(1) %out, i32 %id
      %second = getelementptr i8, ptr addrspace(1) %first, i32 1
      %rest = getelementptr i8, ptr addrspace(1) %first, i32 2
      store i8 %poison, ptr addrspace(1) %first, align 4
      store i8 %byte, ptr addrspace(1) %second
      store i16 %half, ptr addrspace(1) %rest
      %stored = load volatile i8, ptr addrspace(1) %second
      %r = zext i8 %stored to i32"""
    out = run(body, target)
    np.testing.assert_array_equal(out, Y[: len(out)] & 0xFF)


@pytest.mark.parametrize("passing", ["", "inreg"])
def test_a_frozen_argument_promises_nothing(passing):
    ir = f"""define amdgpu_kernel void @k(
        ptr addrspace(1) {passing} %out, i32 {passing} range(i32 0, 8) %n) {{
      %any = freeze i32 %n
      %low = and i32 %any, 7
      store i32 %low, ptr addrspace(1) %out
      ret void
    }}"""
    out = np.full(1, 99, np.uint32)
    llvm2amd.launch(llvm2amd.compile(ir, "gfx942", optimize_ir=False), "k", 1, 1, [out, 100])
    assert out[0] < 8


@pytest.mark.parametrize(
    ("narrow", "type", "widen"),
    [
        ("trunc i32 %p to i8", "i8", "zext i8 %f to i32"),
        ("zext i32 %p to i96", "i96", "trunc i96 %f to i32"),
        ("bitcast i32 %p to float", "float", "bitcast float %f to i32"),
    ],
)
def test_a_frozen_value_of_any_type_keeps_its_mask(narrow, type, widen):
    body = f"""{POISON}
      %cast = {narrow}
      %f = freeze {type} %cast
      %wide = {widen}
      %r = and i32 %wide, 255"""
    assert run(body, "gfx942").max() <= 255


@pytest.mark.parametrize(("count", "bits"), [(4, 8), (2, 16), (3, 10)])
def test_a_poison_element_leaves_its_neighbours_alone(count, bits):
    body = f"""{POISON}
      %element = trunc i32 %p to i{bits}
      %v = insertelement <{count} x i{bits}> zeroinitializer, i{bits} %element, i32 0
      store <{count} x i{bits}> %v, ptr addrspace(1) %x.at
      %r = or i32 %y, 0"""
    _, stored = launch(llvm2amd.compile(kernel(body), "gfx942", optimize_ir=False), "gfx942")
    assert not (stored[:64] >> bits & (1 << (count - 1) * bits) - 1).any()
