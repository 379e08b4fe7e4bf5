"""Shapes that other back ends are reported to miscompile."""

import random

import pytest

import llvm2amd
from tests.machine.handwritten import (
    TIGHT,
    check,
    fold,
    handwritten,
    hold,
    on_both_wave_sizes,
    with_any_budget,
)

HELD = 14


def spills_round_a_branch(limit):
    return f"""
        {hold(HELD)} {hold(HELD, "u", "%in")}
        %few = icmp ult i32 %id, {limit}
        br i1 %few, label %then, label %else
      then:
        store i32 %id, ptr addrspace(1) %row
        {hold(HELD, "y")} {fold(HELD, "%inner", "%x0", "y")} {fold(HELD, "%left", "%inner", "u")}
        br label %join
      else:
        {fold(HELD, "%right", "%a")}
        br label %join
      join:
        %merged = phi i32 [%left, %then], [%right, %else]
        {fold(HELD, "%half", "%merged")} {fold(HELD, "%sum", "%half", "u")}
        store i32 %sum, ptr addrspace(1) %row
        ret void"""


@on_both_wave_sizes
@with_any_budget
@pytest.mark.parametrize("limit", [5, "%group"], ids=["some lanes", "no lane or one"])
def test_spills_next_to_a_change_of_exec(target, budget, limit):
    check(spills_round_a_branch(limit), target, **budget)


@on_both_wave_sizes
def test_the_tight_budget_does_force_spills(target):
    ir = handwritten(spills_round_a_branch(5), target).program.text()
    kernel = llvm2amd.compile(ir, target, optimize_ir=False, **TIGHT).kernels["kernel"]
    assert kernel.scratch_bytes > 0


@pytest.mark.parametrize(("count", "budget"), [(270, {}), (18, TIGHT)], ids=["roomy", "tight"])
def test_an_if_else_that_needs_agprs(count, budget):
    body = f"""
        {hold(count)}
        store i32 %a, ptr addrspace(1) %row
        %odd = trunc i32 %id to i1
        br i1 %odd, label %then, label %else
      then:
        {fold(count, "%left", "%b")}
        br label %join
      else:
        {fold(count // 2, "%right", "%id")}
        br label %join
      join:
        %merged = phi i32 [%left, %then], [%right, %else]
        {fold(count, "%sum", "%merged")}
        store i32 %sum, ptr addrspace(1) %row
        ret void"""
    each = handwritten(body, "gfx942", **budget)
    kernel = each.program.functions[0]
    kernel.header += ' "amdgpu-flat-work-group-size"="1,128"'
    assert each.problem() is None
    assert llvm2amd.compile(each.program.text(), "gfx942", **each.options).kernels["kernel"].agprs > 0


NESTED_LOOPS = [
    "done: ret void",
    f"""start:
        {hold(HELD)}
        %rows = and i32 %x1, 3
        %columns = and i32 %b, 3
        br label %outer""",
    """outer:
        %i = phi i32 [0, %start], [%i.next, %step]
        %total = phi i32 [1, %start], [%sum, %step]
        %more = icmp ule i32 %i, %rows
        br i1 %more, label %inner, label %finish""",
    f"""inner:
        %j = phi i32 [0, %outer], [%j.next, %inner]
        %partial = phi i32 [%total, %outer], [%sum, %inner]
        %moved = add i32 %partial, %j
        {fold(HELD, "%sum", "%moved")}
        %j.next = add i32 %j, 1
        %bound = add i32 %columns, %i
        %again = icmp ult i32 %j, %bound
        br i1 %again, label %inner, label %step""",
    """step:
        %i.next = add i32 %i, 1
        br label %outer""",
    """finish:
        %result = add i32 %total, %i
        store i32 %result, ptr addrspace(1) %row
        br label %done""",
]


@on_both_wave_sizes
@with_any_budget
@pytest.mark.parametrize("order", range(3))
def test_an_early_return_before_nested_loops(target, budget, order):
    blocks = random.Random(order).sample(NESTED_LOOPS, len(NESTED_LOOPS))
    test = "%skip = icmp uge i32 %id, 37\nbr i1 %skip, label %done, label %start"
    check("\n".join([test, *blocks]), target, levels=[3 * (order % 2)], **budget)


@on_both_wave_sizes
@with_any_budget
@pytest.mark.parametrize("guard", ["%a", "%id"])
def test_a_guarded_loop_with_a_carried_scalar_and_one_lane_stores(target, budget, guard):
    body = f"""
        {hold(HELD, "u", "%in")}
        %runs = icmp ugt i32 {guard}, 1
        br i1 %runs, label %loop, label %done
      loop:
        %i = phi i32 [0, %entry], [%next, %latch]
        %carried = phi i32 [%b, %entry], [%hash, %latch]
        {fold(HELD, "%hash", "%carried", "u")}
        %chosen = icmp eq i32 %id, %i
        br i1 %chosen, label %write, label %latch
      write:
        store i32 %carried, ptr addrspace(1) %row
        br label %latch
      latch:
        %next = add i32 %i, 11
        %more = icmp ult i32 %next, 70
        br i1 %more, label %loop, label %done
      done:
        %last = phi i32 [7, %entry], [%hash, %latch]
        %second = getelementptr i32, ptr addrspace(1) %row, i32 1
        store i32 %last, ptr addrspace(1) %second
        ret void"""
    check(body, target, **budget)
