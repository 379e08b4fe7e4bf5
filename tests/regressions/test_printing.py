"""Each stage can be printed, whatever the encodings that later passes will choose."""

import pytest

import llvm2amd
from tests.machine.one_wave import kernel


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx1201"])
def test_a_move_of_a_literal_is_printed_before_it_is_shortened(target, capsys):
    body = "store volatile i32 305419896, ptr addrspace(1) %x.at\n%r = add i32 %y, 0"
    llvm2amd.compile(kernel(body), target, print_after=["emit"])
    assert any("v_mov_b32" in line and "0x12345678" in line for line in capsys.readouterr().err.splitlines())
