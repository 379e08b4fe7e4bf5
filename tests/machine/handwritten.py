"""Kernels written by hand, checked as the random ones are and with the same names (%id, %row, %a, ...)."""

from itertools import pairwise

import pytest

from tests.random_programs.program import PARAMETERS, Function, Program, Statement
from tests.random_programs.trial import WAVE64, Trial

ARRAY = "%array = alloca [12 x i32], align 8, addrspace(5)"
TIGHT = {"max_vgprs": 10, "max_sgprs": 16}
on_both_wave_sizes = pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
with_any_budget = pytest.mark.parametrize("budget", [{}, TIGHT], ids=["roomy", "tight"])


def function(name, header, body):
    """The body starts in a block called entry."""
    return Function(name, header, ARRAY, body=[Statement(["br label %entry", "entry:", body])])


def handwritten(body, target, callees=(), **options):
    """`target` may end in /64 for wave64. The last wave is not full."""
    kernel = function("kernel", f"define amdgpu_kernel void @kernel({PARAMETERS})", body)
    processor, wide, _ = target.partition("/64")
    options = {"optimize_ir": False, "verify_each": True, "features": WAVE64 if wide else ""} | options
    return Trial(0, Program([kernel, *callees], 2, 70, False, True), processor, options)


def check(body, target, callees=(), levels=(0, 3), **options):
    for level in levels:
        each = handwritten(body, target, callees, opt_level=level, **options)
        assert each.problem() is None, each


def hold(count, stem="x", base="%mine"):
    """Load values that `fold` will want later. They are uniform if the base is %in."""
    return "".join(
        f"%{stem}{n}.at = getelementptr i32, ptr addrspace(1) {base}, i32 {n}\n"
        f"%{stem}{n} = load i32, ptr addrspace(1) %{stem}{n}.at\n"
        for n in range(count)
    )


def fold(count, result, start, stem="x"):
    """Hash those values, each step needing the one before."""
    steps = [start, *(f"{result}.{n}" for n in range(1, count)), result]
    return "".join(
        f"{new}.m = mul i32 {old}, 33\n{new} = xor i32 {new}.m, %{stem}{n}\n"
        for n, (old, new) in enumerate(pairwise(steps))
    )
