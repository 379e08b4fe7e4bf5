"""Intrinsics that are other spellings of instructions."""

import numpy as np
import pytest

from tests.machine.one_wave import DATA, TARGETS, X, Y, check, lanes

each_target = pytest.mark.parametrize("target", TARGETS)


@each_target
@pytest.mark.parametrize("type", ["float", "double"])
def test_half_conversions(target, type):
    body = f"""%small = and i32 %x, 32767
      %wide = uitofp i32 %small to {type}
      %bits = call i16 @llvm.convert.to.fp16({type} %wide)
      %back = call {type} @llvm.convert.from.fp16(i16 %bits)
      %r = fptoui {type} %back to i32"""
    check(body, target, (X & 32767).astype(np.float16))


@each_target
def test_clamped_subtraction(target):
    head = "declare i32 @llvm.amdgcn.global.atomic.csub.p1(ptr addrspace(1), i32)"
    body = "%r = call i32 @llvm.amdgcn.global.atomic.csub.p1(ptr addrspace(1) %x.at, i32 %y)"
    memory, on = DATA.copy(), lanes(target)
    memory[on] = np.where(X > Y, X - Y, 0)[on]
    check(body, target, X, head, memory=memory)


@each_target
def test_step_vector(target):
    body = """%steps = call <8 x i32> @llvm.stepvector.v8i32()
      %index = and i32 %x, 7
      %r = extractelement <8 x i32> %steps, i32 %index"""
    check(body, target, X & 7)
