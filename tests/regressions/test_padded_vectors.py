"""A vector's elements lie side by side in memory, even those that alone would be padded."""

import pytest

from tests.machine.one_wave import DATA, check


@pytest.mark.parametrize("bits", [24, 48, 96])
def test_an_element_at_a_variable_index_survives_the_middle_end(bits):
    body = f"""%i = and i32 %id, 1
      %v = load <2 x i{bits}>, ptr addrspace(1) %in
      %e = extractelement <2 x i{bits}> %v, i32 %i
      %low = trunc i{bits} %e to i16
      %r = zext i16 %low to i32"""
    whole = int.from_bytes(DATA.tobytes()[:32], "little")
    check(body, "gfx942", [whole >> bits * (lane % 2) & 0xFFFF for lane in range(64)])
