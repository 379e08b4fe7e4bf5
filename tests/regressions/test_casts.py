"""A cast between two segments gives poison, which is harmless where it is not used."""

import pytest

import llvm2amd
from tests.machine.one_wave import TARGETS, X, check


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("space", [1, 42])
def test_a_cast_from_lds_to_another_segment_on_a_path_not_taken(target, space):
    body = f"""%local = inttoptr i32 %y to ptr addrspace(3)
      %cast = addrspacecast ptr addrspace(3) %local to ptr addrspace({space})
      %bits = ptrtoint ptr addrspace({space}) %cast to i64
      %invalid = inttoptr i64 %bits to ptr addrspace(1)
      %never = icmp eq i32 %n, 0
      %chosen = select i1 %never, ptr addrspace(1) %invalid, ptr addrspace(1) %x.at
      %r = load i32, ptr addrspace(1) %chosen"""
    check(body, target, X)


def test_the_high_bits_of_a_short_address_must_be_a_number():
    text = """define i32 @f(ptr addrspace(6) %p) "amdgpu-32bit-address-high-bits"="top" {
        %r = load i32, ptr addrspace(6) %p
        ret i32 %r }"""
    with pytest.raises(llvm2amd.CompileError, match="must be a number, not 'top'"):
        llvm2amd.compile(text, "gfx942")
