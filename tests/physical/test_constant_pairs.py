"""A pair of constants is copied only from SGPRs that still hold it, and only past what does not read it."""

import pytest

from tests.physical.support import check

FIRST = "s_mov_b32 s2, 1000 | s_mov_b32 s3, 2000"


def test_two_moves_become_one():
    given = f"{FIRST} | s_mov_b32 s7, 2000 | v_mov_b32 v0, s2 | s_mov_b32 s6, 1000"
    check("constant-pairs", "gfx942", given, f"{FIRST} | v_mov_b32 v0, s2 | s_mov_b64 s[6:7], s[2:3]")


@pytest.mark.parametrize(
    "between",
    [
        "v_mov_b32 v0, s6",
        "s_add_u32 s3, s0, s1",
        "s_mov_b32 s2, 7",
        "s_mov_b32 s6, s0",
        "s_movrels_b32 s0, s4",
    ],
)
def test_what_keeps_both_moves(between):
    text = f"{FIRST} | s_mov_b32 s6, 1000 | {between} | s_mov_b32 s7, 2000"
    check("constant-pairs", "gfx942", text, text)
