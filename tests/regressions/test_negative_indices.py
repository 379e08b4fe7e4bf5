"""The hardware picks a flat or scratch access's memory before it adds the instruction's offset."""

import numpy as np
import pytest

import llvm2amd
from tests.machine.one_wave import TARGETS, X, kernel, lanes, launch

READ = """@lds = addrspace(3) global [64 x i32] poison
define i32 @read({pointer} %p, i32 %i) noinline {{
  %slot = alloca i32, addrspace(5)
  store i32 1, ptr addrspace(5) %slot
  %one = load i32, ptr addrspace(5) %slot
  %at = getelementptr inbounds [4 x i32], {pointer} %p, i32 {row}, i32 %i
  %r = load i32, {pointer} %at
  ret i32 %r
}}"""
OBJECTS = {
    "ptr": "%p = getelementptr i32, ptr addrspacecast (ptr addrspace(3) @lds to ptr), i32 %id",
    "ptr addrspace(5)": "%p = alloca [8 x i32], addrspace(5)",
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("pointer", OBJECTS)
@pytest.mark.parametrize("row", ["1", "%one"])
def test_a_negative_index_after_a_constant_one(target, pointer, row):
    body = f"""{OBJECTS[pointer]}
        store i32 %x, {pointer} %p
        %r = call i32 @read({pointer} %p, i32 -4)"""
    code = llvm2amd.compile(kernel(body, READ.format(pointer=pointer, row=row)), target, optimize_ir=False)
    np.testing.assert_array_equal(launch(code, target)[0], X[lanes(target)])
