"""Vector instructions that matrix loops can do without: each is gone, and the answer is the same."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import llvm2amd
from tests.machine.one_wave import DATA, N, X, Y, assembly, check, check_against_llvm, kernel, launch

FLOATS = """%i = ashr i32 %x, 9
  %j = ashr i32 %y, 14
  %f = sitofp i32 %i to float
  %g = sitofp i32 %j to float
"""
F, G = ((each.view(np.int32) >> shift).astype(np.float32) for each, shift in ((X, 9), (Y, 14)))


def count(body, target, start):
    return sum(line.startswith(start) for line in assembly(body, target))


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_a_half_is_converted_into_its_place(target):
    body = f"""{FLOATS} %low = fptrunc float %f to half
      %high = fptrunc float %g to half
      %one = insertelement <2 x half> poison, half %low, i32 0
      %both = insertelement <2 x half> %one, half %high, i32 1
      %r = bitcast <2 x half> %both to i32"""
    with np.errstate(over="ignore"):
        check(body, target, np.stack([F, G], 1).astype(np.float16).view(np.uint32).ravel())
    assert count(body, target, ("v_cvt_f16_f32", "v_fma_mix", "v_pack", "v_perm")) == 2


def test_rounding_to_bf16_and_back_takes_no_shift():
    body = f"""{FLOATS} %narrow = fptrunc float %f to bfloat
      %wide = fpext bfloat %narrow to float
      %r = bitcast float %wide to i32"""
    check(body, "gfx950", F.astype(bfloat16).astype(np.float32).view(np.uint32))
    assert not any(", 16, " in line for line in assembly(body, "gfx950"))


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_chosen_high_halves_are_packed_without_shifts(target):
    lines = [
        f"""%c{v} = icmp ult i32 %{other}, 1000000000
        %s{v} = lshr i32 %{v}, 16
        %t{v} = trunc i32 %s{v} to i16
        %h{v} = select i1 %c{v}, i16 32767, i16 %t{v}"""
        for v, other in ("xy", "yx")
    ]
    body = f"""{lines[0]}\n{lines[1]}
      %one = insertelement <2 x i16> poison, i16 %hx, i32 0
      %both = insertelement <2 x i16> %one, i16 %hy, i32 1
      %r = bitcast <2 x i16> %both to i32"""
    check(body, target, np.where(Y < 10**9, 32767, X >> 16) | (np.where(X < 10**9, 32767, Y >> 16) << 16))
    assert not count(body, target, "v_lshrrev_b32")


def looped(trip):
    """%n trips, in which %k counts up in steps of 8, and `trip` makes %v."""
    return f"""%first = and i32 %x, 255
      br label %loop
    loop:
      %i = phi i32 [0, %body], [%i1, %loop]
      %k = phi i32 [%first, %body], [%k1, %loop]
      %sum = phi i32 [0, %body], [%r, %loop]
      {trip}
      %twice = mul i32 %sum, 3
      %r = xor i32 %twice, %v
      %k1 = add i32 %k, 8
      %i1 = add i32 %i, 1
      %more = icmp ult i32 %i1, %n
      br i1 %more, label %loop, label %after
    after:"""


def test_a_counter_that_is_only_shifted_counts_in_bytes():
    body = looped("""%bytes = shl i32 %k, 2
      %b = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(
        ptr addrspace(1) %in, i16 0, i64 4096, i32 159744)
      %v = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %b, i32 %bytes, i32 0, i32 0)""")
    expected = np.zeros(64, np.uint32)
    for trip in range(N):
        expected = (expected * 3) ^ DATA[(X & 255) + 8 * trip]
    check(body, "gfx942", expected)
    assert any(line.startswith("v_add_u32") and ", 32, " in line for line in assembly(body, "gfx942"))


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("leaves", ["%n", "%third"], ids=["together", "one by one"])
def test_a_ballot_leaves_only_a_loop_that_keeps_its_lanes(leaves, partial):
    body = looped("""%odd = trunc i32 %y to i1
      %lanes = call i64 @llvm.amdgcn.ballot.i64(i1 %odd)
      %low = trunc i64 %lanes to i32
      %v = add i32 %low, %k""").replace("%i1, %n", f"%i1, {leaves}")
    check_against_llvm(body, "gfx942", partial=partial)


@pytest.mark.parametrize("step", [8, 9])
def test_counters_that_start_and_step_alike_are_one(step):
    body = looped(f"""%j = phi i32 [%first, %body], [%j1, %loop]
      %v = mul i32 %j, %k
      %j1 = add i32 {step}, %j""")
    expected = np.zeros(64, np.uint32)
    for trip in range(N):
        expected = (expected * 3) ^ ((X & 255) + 8 * trip) * ((X & 255) + step * trip)
    code = llvm2amd.compile(kernel(body), "gfx942", optimize_ir=False, verify_each=True)
    assert (launch(code, "gfx942")[0] == expected).all()
    assert code.asm.count("v_add_u32") == (1 if step == 8 else 2)
