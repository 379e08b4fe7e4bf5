"""Runs a few lines of IR on one wave, and gives what each lane computed.

The lines see %id, the dwords %x and %y (from X and Y), the argument %n, and the buffers %in and %out.
They define the i32 %r.
"""

import numpy as np

import llvm2amd
from llvm2amd.target.processors import find_target
from tests.support.reference import llvm_build

TARGETS = ("gfx942", "gfx1201")
IDLE = 0xDEAD  # what a lane gives that did not run the lines
N = 5

DATA = np.random.default_rng(1).integers(0, 2**32, 1024, np.uint32)
X, Y = DATA[:64], DATA[64:128]

_KERNEL = """
{head}
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) {{
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %x.at = getelementptr i32, ptr addrspace(1) %in, i32 %id
  %y.at = getelementptr i32, ptr addrspace(1) %x.at, i32 64
  %x = load i32, ptr addrspace(1) %x.at
  %y = load i32, ptr addrspace(1) %y.at
  %third = urem i32 %id, 3
  %some = icmp ne i32 %third, 0
  br i1 {condition}, label %body, label %end
body:
  {body}
  %r.at = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %r, ptr addrspace(1) %r.at
  br label %end
end:
  ret void
}}
"""


def lanes(target):
    return np.arange(find_target(target).wave_size)


def active(target, partial):
    """With `partial`, every third lane skips the lines, lane 0 among them."""
    return (lanes(target) % 3 != 0) | (not partial)


def kernel(body, head="", partial=False):
    return _KERNEL.format(body=body, head=head, condition="%some" if partial else "true")


def launch(code, target):
    """The results, and the buffer %in afterwards."""
    out, data = np.full(len(lanes(target)), IDLE, np.uint32), DATA.copy()
    llvm2amd.launch(code, "k", 1, len(out), [out, data, N], max_instructions=100_000)
    return out, data


def builds(ir, target):
    for opt_level in (0, 3):
        code = llvm2amd.compile(ir, target, opt_level=opt_level, verify_each=True)
        assert llvm2amd.verify(code) == []
        yield code


def check(body, target, expected, head="", partial=False, memory=DATA):
    """`expected` is one value, or one for each of at least as many lanes as the wave has."""
    expected = np.asarray(expected).astype(np.uint32)
    expected = expected[lanes(target)] if expected.ndim else expected
    for code in builds(kernel(body, head, partial), target):
        out, data = launch(code, target)
        np.testing.assert_array_equal(out, np.where(active(target, partial), expected, IDLE))
        np.testing.assert_array_equal(data, memory)


def check_against_llvm(body, target, head="", partial=False):
    results, memory = launch(llvm_build(kernel(body, head, partial), target), target)
    check(body, target, results, head, partial, memory)


def assembly(body, target, head=""):
    """The instructions of the optimised build."""
    text = llvm2amd.compile(kernel(body, head), target).asm
    return [line.strip() for line in text.splitlines() if line.startswith("\t") and line[1] != "."]
