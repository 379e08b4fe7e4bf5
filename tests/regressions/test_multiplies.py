"""A constant half of a 64-bit factor reaches the rule that turns x * (2**n + 1) into a shift and an add."""

import numpy as np
import pytest

from tests.machine.one_wave import X, Y, check


@pytest.mark.parametrize("low", [0, 1, 2, 3, 17])
def test_a_factor_whose_low_half_is_constant(low):
    body = f"""%x64 = zext i32 %x to i64
      %high = shl i64 %x64, 32
      %a = or i64 %high, {low}
      %b = load i64, ptr addrspace(1) %y.at, align 4
      %product = mul i64 %a, %b
      store i64 %product, ptr addrspace(3) @sink
      %top = lshr i64 %product, 32
      %r = trunc i64 %top to i32"""
    b = Y[1:].astype(np.uint64) << 32 | Y[:-1]
    expected = (X[:-1].astype(np.uint64) << 32 | low) * b >> 32
    check(body, "gfx1201", expected, head="@sink = addrspace(3) global i64 poison")
