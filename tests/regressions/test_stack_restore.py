"""The lanes of a wave share one stack pointer."""

import pytest

from tests.machine.one_wave import TARGETS, X, Y, assembly, check

TURNS = """br label %turn
  turn:
    %i = phi i32 [0, %body], [%next, %latch]
    %before = phi i32 [0, %body], [%where, %latch]
    %saved = call ptr addrspace(5) @llvm.stacksave()
    %array = alloca i32, i32 %n, addrspace(5)
    %odd = trunc i32 %x to i1
    br i1 %odd, label %use, label %latch
  use:
    store volatile i32 %x, ptr addrspace(5) %array
    br label %latch
  latch:
    %where = ptrtoint ptr addrspace(5) %array to i32
    call void @llvm.stackrestore(ptr addrspace(5) %saved)
    %next = add i32 %i, 1
    %last = add i32 %third, 2
    %more = icmp ult i32 %next, %last
    br i1 %more, label %turn, label %done
  done:
    %r = sub i32 %where, %before"""


@pytest.mark.parametrize("target", TARGETS)
def test_a_loop_reuses_its_array_while_other_lanes_wait(target):
    check(TURNS, target, 0, partial=True)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("arms", ["label %free, label %keep", "label %keep, label %free"])
def test_an_array_outlives_the_lanes_that_have_freed_theirs(target, arms):
    body = f"""%saved = call ptr addrspace(5) @llvm.stacksave()
        %array = alloca i32, i32 %n, addrspace(5)
        store volatile i32 %x, ptr addrspace(5) %array
        %odd = trunc i32 %y to i1
        br i1 %odd, {arms}
      free:
        call void @llvm.stackrestore(ptr addrspace(5) %saved)
        br label %join
      keep:
        %other = alloca i32, i32 %n, addrspace(5)
        store volatile i32 0, ptr addrspace(5) %other
        %kept = load volatile i32, ptr addrspace(5) %array
        br label %join
      join:
        %r = phi i32 [%x, %free], [%kept, %keep]"""
    check(body, target, X)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("predicate", ["eq", "ne"])
def test_lanes_that_saved_different_pointers_all_keep_their_arrays(target, predicate):
    arms = "".join(
        f"""{arm}:
        %{arm}.array = alloca i32, i32 %n, addrspace(5)
        store volatile i32 %x, ptr addrspace(5) %{arm}.array
        %{arm}.saved = call ptr addrspace(5) @llvm.stacksave()
        br label %join
        """
        for arm in "ab"
    )
    body = f"""%which = icmp {predicate} i32 %third, 0
        br i1 %which, label %a, label %b
      {arms}
      join:
        %array = phi ptr addrspace(5) [%a.array, %a], [%b.array, %b]
        %saved = phi ptr addrspace(5) [%a.saved, %a], [%b.saved, %b]
        call void @llvm.stackrestore(ptr addrspace(5) %saved)
        %other = alloca i32, i32 %n, addrspace(5)
        store volatile i32 0, ptr addrspace(5) %other
        %r = load volatile i32, ptr addrspace(5) %array"""
    check(body, target, X)


def test_a_kernel_without_a_stack_has_no_stack_pointer_to_restore():
    body = """%saved = call ptr addrspace(5) @llvm.stacksave()
        call void asm sideeffect "", ""()
        call void @llvm.stackrestore(ptr addrspace(5) %saved)
        %r = add i32 %y, 0"""
    check(body, "gfx942", Y)
    assert not any("s32" in line for line in assembly(body, "gfx942"))
