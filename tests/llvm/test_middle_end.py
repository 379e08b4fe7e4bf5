"""The worker leaves a pass out of LLVM's pipeline for a module that cannot need it."""

import llvm2amd
from llvm2amd.llvm.prepare import prepare
from llvm2amd.options import Options

KERNEL = """define amdgpu_kernel void @k(ptr addrspace(1) %p, ptr addrspace(4) %q) {{
  %m = load i32, ptr addrspace(4) %q
  %v = call i32 @llvm.amdgcn.{}
  store i32 %v, ptr addrspace(1) %p
  ret void
}}"""


def test_a_lane_read_of_a_uniform_value_is_folded_whatever_was_compiled_before():
    plain, reading = KERNEL.format("workitem.id.x()"), KERNEL.format("readlane.i32(i32 %m, i32 3)")
    texts = [prepare(each, llvm2amd.target("gfx942"), Options()) for each in (plain, reading) * 2]
    assert "store i32 %m" in texts[1]
    assert texts[:2] == texts[2:]
