"""What the generic passes make must still be right once it is machine code. LLVM's build is the reference."""

import numpy as np
import pytest

import llvm2amd
from tests.support.reference import llvm_build

LANES = 64


def kernel(body, rest="", params=""):
    """Each lane has 64 bytes of its own at %p, and its first dword in %x."""
    return f"""{rest}
    define amdgpu_kernel void @k(ptr addrspace(1) {params} %buffer, i16 {params} %small, i32 {params} %n) {{
    entry:
      %id = call i32 @llvm.amdgcn.workitem.id.x()
      %p = getelementptr [64 x i8], ptr addrspace(1) %buffer, i32 %id
      %x = load i32, ptr addrspace(1) %p
      %few = and i32 %x, 7
      {body}
      ret void
    }}"""


KERNELS = {
    "memmove": kernel("""
      %from = getelementptr i8, ptr addrspace(1) %p, i32 %few
      %to = getelementptr i8, ptr addrspace(1) %p, i32 3
      %length = urem i32 %x, 50
      call void @llvm.memmove(ptr addrspace(1) %to, ptr addrspace(1) %from, i32 %length, i1 false)"""),
    "narrow atomics": kernel("""
      %byte = getelementptr i8, ptr addrspace(1) %buffer, i32 %few
      %counter = getelementptr i8, ptr addrspace(1) %byte, i32 8
      %flags = getelementptr i8, ptr addrspace(1) %byte, i32 16
      %v = trunc i32 %x to i8
      atomicrmw add ptr addrspace(1) %counter, i8 %v monotonic
      atomicrmw xor ptr addrspace(1) %flags, i8 %v monotonic"""),
    "atomic on a flat pointer to the stack": kernel("""
      %a = alloca i64, addrspace(5)
      store i64 5, ptr addrspace(5) %a
      %odd = trunc i32 %x to i1
      %stack = addrspacecast ptr addrspace(5) %a to ptr
      %global = addrspacecast ptr addrspace(1) %p to ptr
      %either = select i1 %odd, ptr %stack, ptr %global
      atomicrmw add ptr %either, i64 9 monotonic
      %r = load i64, ptr addrspace(5) %a
      %second = getelementptr i64, ptr addrspace(1) %p, i32 1
      store i64 %r, ptr addrspace(1) %second"""),
    "padded struct copied on the stack": kernel("""
      %a = alloca { i8, i32 }, addrspace(5)
      %b = alloca { i8, i32 }, addrspace(5)
      %v = trunc i32 %x to i8
      store i8 %v, ptr addrspace(5) %a
      call void @llvm.memcpy(ptr addrspace(5) align 4 %b, ptr addrspace(5) align 4 %a, i32 8, i1 false)
      %r = load i8, ptr addrspace(5) %b
      %second = getelementptr i8, ptr addrspace(1) %p, i32 9
      store i8 %r, ptr addrspace(1) %second"""),
    "indexed array": kernel("""
      %a = alloca [8 x i16], addrspace(5)
      call void @llvm.memcpy(ptr addrspace(5) align 2 %a, ptr addrspace(1) %p, i32 16, i1 false)
      %e = getelementptr i16, ptr addrspace(5) %a, i32 %few
      store i16 %small, ptr addrspace(5) %e
      call void @llvm.memcpy(ptr addrspace(1) %p, ptr addrspace(5) align 2 %a, i32 16, i1 false)"""),
    "scalar load, then a store to it": kernel("""
      %last = getelementptr i32, ptr addrspace(1) %buffer, i32 15
      %old = load i32, ptr addrspace(1) %last
      %wave = call i32 @llvm.amdgcn.readfirstlane(i32 %n)
      call void @llvm.amdgcn.s.barrier()
      store i32 %wave, ptr addrspace(1) %last
      store i32 %old, ptr addrspace(1) %p"""),
    "preload": kernel(
        "%wide = sext i16 %small to i32 %r = add i32 %wide, %n store i32 %r, ptr addrspace(1) %p",
        params="inreg",
    ),
    "byval": kernel(
        """%a = alloca [4 x i32], addrspace(5)
        call void @llvm.memcpy(ptr addrspace(5) %a, ptr addrspace(1) %p, i32 16, i1 false)
        %first = call i32 @bump(ptr addrspace(5) byval([4 x i32]) %a)
        %second = call i32 @bump(ptr addrspace(5) byval([4 x i32]) %a)
        %r = mul i32 %first, %second
        store i32 %r, ptr addrspace(1) %p""",
        """define internal i32 @bump(ptr addrspace(5) byval([4 x i32]) %s) noinline {
          %old = load i32, ptr addrspace(5) %s
          %new = add i32 %old, 1
          store volatile i32 %new, ptr addrspace(5) %s
          ret i32 %new
        }""",
    ),
    "dynamic LDS in a callee of two kernels": kernel(
        """%own = getelementptr i32, ptr addrspace(3) @fixed, i32 %id
        store i32 %x, ptr addrspace(3) %own
        %y = call i32 @through(i32 %id)
        %z = load volatile i32, ptr addrspace(3) %own
        %r = add i32 %y, %z
        store i32 %r, ptr addrspace(1) %p""",
        """@fixed = internal addrspace(3) global [64 x i32] poison
        @rest = external addrspace(3) global [0 x i32]
        define internal i32 @through(i32 %id) noinline {
          %slot = getelementptr i32, ptr addrspace(3) @rest, i32 %id
          store volatile i32 %id, ptr addrspace(3) %slot
          %r = load volatile i32, ptr addrspace(3) %slot
          ret i32 %r
        }
        define amdgpu_kernel void @other() { call i32 @through(i32 0) ret void }""",
    ),
}


def result(code):
    buffer = np.random.default_rng(1).integers(0, 256, LANES * 64, dtype=np.uint8)
    llvm2amd.launch(code, "k", (1,), (LANES,), [buffer, np.int16(-7), np.int32(1000)], dynamic_lds=256)
    return buffer


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
@pytest.mark.parametrize("text", KERNELS.values(), ids=KERNELS)
def test_the_answer_is_that_of_llvm(text, target):
    ours = llvm2amd.compile(text, target, optimize_ir=False)
    np.testing.assert_array_equal(result(ours), result(llvm_build(text, target)))
