"""A cast between two segments gives poison, which is harmless where it is not used."""

import pytest

from tests.machine.one_wave import TARGETS, X, check


@pytest.mark.parametrize("target", TARGETS)
def test_a_cast_from_lds_to_global_on_a_path_not_taken(target):
    body = """%local = inttoptr i32 %y to ptr addrspace(3)
      %invalid = addrspacecast ptr addrspace(3) %local to ptr addrspace(1)
      %never = icmp eq i32 %n, 0
      %chosen = select i1 %never, ptr addrspace(1) %invalid, ptr addrspace(1) %x.at
      %r = load i32, ptr addrspace(1) %chosen"""
    check(body, target, X)
