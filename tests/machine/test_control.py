"""EXEC masks, lane-mask phis and what lives across them, against the host."""

import pytest

import llvm2amd
from tests.machine.handwritten import check, fold, handwritten, hold, on_both_wave_sizes, with_any_budget


def counted_loop(bound):
    return f"""
        %bound = and i32 {bound}, 7
        br label %loop
      loop:
        %i = phi i32 [0, %entry], [%next, %loop]
        %next = add i32 %i, 1
        %odd = trunc i32 %i to i1
        %more = icmp ult i32 %i, %bound
        br i1 %more, label %loop, label %done
      done:
        %result = select i1 %odd, i32 %next, i32 %b
        store i32 %result, ptr addrspace(1) %row
        ret void"""


@on_both_wave_sizes
def test_each_lane_keeps_the_uniform_values_of_its_last_iteration(target):
    check(counted_loop("%id"), target)


@on_both_wave_sizes
@pytest.mark.parametrize(("bound", "masked"), [("%a", False), ("%id", True)])
def test_only_a_divergent_branch_touches_exec(target, bound, masked):
    ir = handwritten(counted_loop(bound), target).program.text()
    assert ("s_cbranch_exec" in llvm2amd.compile(ir, target, optimize_ir=False).asm) == masked


@on_both_wave_sizes
@with_any_budget
@pytest.mark.parametrize("chooser", ["%a", "%id"])
def test_a_cycle_with_two_entries(target, chooser, budget):
    body = f"""
        %side = trunc i32 {chooser} to i1
        br i1 %side, label %left, label %right
      left:
        %x = phi i32 [{chooser}, %entry], [%y.next, %right]
        %x.next = mul i32 %x, 3
        br label %right
      right:
        %y = phi i32 [%b, %entry], [%x.next, %left]
        %y.next = add i32 %y, 7
        %more = icmp ult i32 %y, 500
        br i1 %more, label %left, label %done
      done:
        store i32 %y, ptr addrspace(1) %row
        ret void"""
    check(body, target, **budget)


@on_both_wave_sizes
def test_a_uniform_exit_does_not_strand_the_lanes_that_left_earlier(target):
    body = """
        br label %loop
      loop:
        %i = phi i32 [0, %entry], [%next, %latch]
        %last = icmp eq i32 %i, 3
        br i1 %last, label %late, label %latch
      latch:
        %next = add i32 %i, 1
        %turn = icmp eq i32 %i, %id
        br i1 %turn, label %early, label %loop
      early:
        store i32 %next, ptr addrspace(1) %row
        br label %late
      late:
        %second = getelementptr i32, ptr addrspace(1) %row, i32 1
        store i32 %i, ptr addrspace(1) %second
        ret void"""
    check(body, target)


@pytest.mark.parametrize("target", ["gfx942", "gfx1200/64"])
def test_a_lane_mask_that_is_undefined_on_one_path_can_be_spilled(target):
    """The wave may pass the first predecessor of the join without any lane going there."""
    body = f"""
        {hold(14, "u", "%in")}
        %odd = trunc i32 %id to i1
        %low = icmp ult i32 %id, 29
        br i1 %low, label %one, label %other
      one:
        %p = icmp eq i32 %a, 0
        br i1 %p, label %join, label %two
      two:
        %q = trunc i32 %b to i1
        br i1 %q, label %other, label %join
      other:
        {fold(14, "%hash", "%a", "u")}
        %r = icmp ult i32 %hash, %id
        br label %join
      join:
        %merged = phi i1 [%odd, %one], [%low, %two], [%r, %other]
        %number = zext i1 %merged to i32
        store i32 %number, ptr addrspace(1) %row
        ret void"""
    check(body, target, max_sgprs=16)


@on_both_wave_sizes
def test_two_phis_may_take_one_scalar_into_one_register(target):
    body = """
        br label %loop
      loop:
        %x = phi i32 [0, %entry], [%y, %latch]
        %leaves = icmp ne i32 %id, 19
        br i1 %leaves, label %early, label %middle
      middle:
        %y = add i32 %x, 5
        %odd = trunc i32 %id to i1
        br i1 %odd, label %latch, label %join
      latch:
        %more = icmp ult i32 %y, 12
        br i1 %more, label %loop, label %late
      early:
        store volatile i32 1, ptr addrspace(1) %row
        br label %join
      late:
        %z = phi i32 [%y, %latch]
        store volatile i32 2, ptr addrspace(1) %row
        br label %join
      join:
        %result = phi i32 [%x, %early], [%y, %middle], [%z, %late]
        store i32 %result, ptr addrspace(1) %row
        ret void"""
    check(body, target)


def test_exec_waits_for_a_scratch_access_that_reads_no_register():
    body = """
        %odd = trunc i32 %id to i1
        %flat = addrspacecast ptr addrspace(5) %array to ptr
        %global = addrspacecast ptr addrspace(1) %row to ptr
        %either = select i1 %odd, ptr %flat, ptr %global
        %index = and i32 %id, 7
        %word = getelementptr i32, ptr %either, i32 %index
        store i32 %id, ptr %word
        %slot = getelementptr i32, ptr addrspace(5) %array, i32 3
        br i1 %odd, label %read, label %join
      read:
        %x = load i32, ptr addrspace(5) %slot
        br label %join
      join:
        %result = phi i32 [%x, %read], [%a, %entry]
        store i32 %result, ptr addrspace(1) %row
        ret void"""
    check(body, "gfx1250")


def test_a_misaligned_scalar_pair_that_is_read_twice_stays_within_the_constant_bus():
    body = """
        %second = getelementptr i32, ptr addrspace(1) %in, i32 1
        %x = load double, ptr addrspace(1) %in, align 4, !invariant.load !{}
        %y = load double, ptr addrspace(1) %second, align 4, !invariant.load !{}
        %p = fcmp ord double %x, %x
        %q = fcmp ord double %y, %y
        %both = and i1 %p, %q
        %result = zext i1 %both to i32
        store i32 %result, ptr addrspace(1) %row
        ret void"""
    check(body, "gfx942", levels=[3])


def test_a_spilled_lane_mask_that_a_loop_adds_to_keeps_its_slot():
    """The way into the loop does not pass the only predecessor that sets the whole mask."""
    body = f"""
        %skip = icmp eq i32 %a, 0
        br i1 %skip, label %done, label %loop
      loop:
        %i = phi i32 [0, %entry], [%next, %latch]
        %moving = getelementptr i32, ptr addrspace(1) %in, i32 %i
        {hold(20, "u", "%moving")} {fold(20, "%half", "%i", "u")} {fold(20, "%hash", "%half", "u")}
        %low = icmp ult i32 %id, 9
        br i1 %low, label %aside, label %test
      aside:
        br label %test
      test:
        %found = icmp eq i32 %i, %id
        br i1 %found, label %done, label %latch
      latch:
        %next = add i32 %i, 1
        %odd = trunc i32 %hash to i1
        %more = icmp ult i32 %i, 3
        br i1 %more, label %loop, label %done
      done:
        %flag = phi i1 [false, %entry], [true, %test], [%odd, %latch]
        %number = zext i1 %flag to i32
        store i32 %number, ptr addrspace(1) %row
        ret void"""
    check(body, "gfx1201", max_sgprs=20)


@on_both_wave_sizes
@pytest.mark.parametrize("chooser", ["%a", "%id"])
@pytest.mark.parametrize("ending", ["unreachable", "br label %never", "call void @llvm.trap()\nunreachable"])
def test_a_block_that_never_returns_harms_nobody_who_avoids_it(target, chooser, ending):
    body = f"""
        %lost = icmp eq i32 {chooser}, 1000
        br i1 %lost, label %never, label %done
      never:
        store volatile i32 1, ptr addrspace(1) %out
        {ending}
      done:
        store i32 %id, ptr addrspace(1) %row
        ret void"""
    check(body, target, levels=[3])
