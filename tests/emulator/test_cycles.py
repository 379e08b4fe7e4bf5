"""The cycle model, one effect at a time. The figures are those of docs/emulator.md."""

import pytest

from tests.emulator.snippets import run

LOAD_1, LOAD_2 = (f"global_load_dword v{n}, v7, s[4:5]" for n in (8, 9))
WAIT = "s_waitcnt vmcnt(0)"
SETTLE = "s_nop 15"


@pytest.mark.parametrize(
    ("target", "body", "cycles"),
    [
        ("gfx942", "v_mov_b32 v8, 0; v_mov_b32 v9, v8", 8),
        ("gfx942", "v_exp_f32 v8, v1", 16),
        ("gfx942", "s_nop 4", 20),
        ("gfx942", "s_branch 1f; 1:", 32),
        ("gfx942", f"{LOAD_1}; {WAIT}", 324),
        ("gfx942", f"{LOAD_1}; {LOAD_2}; {WAIT}", 328),
        ("gfx942", f"{LOAD_1}; {WAIT}; {LOAD_2}; {WAIT}", 648),
        ("gfx942", f"{LOAD_1}; s_nop 15; {WAIT}", 324),
        (
            "gfx942",
            "v_mfma_f32_16x16x4_f32 v[8:11], v1, v1, 0; v_mfma_f32_16x16x4_f32 v[12:15], v1, v1, 0",
            36,
        ),
        ("gfx1100", "v_mov_b32 v8, 0; v_mov_b32 v9, 0", 2),
        ("gfx1100", "v_mov_b32 v8, 0; s_delay_alu instid0(VALU_DEP_1); v_mov_b32 v9, v8", 6),
        ("gfx1100", "v_dual_mov_b32 v8, 0 :: v_dual_mov_b32 v9, 0", 1),
        ("gfx1100", "v_exp_f32 v8, v1; v_exp_f32 v9, v1", 5),
        ("gfx1100", "v_exp_f32 v8, v1; s_waitcnt_depctr 0xfff", 10),
    ],
)
def test_cycles(target, body, cycles):
    def total(middle):
        return run(f"{SETTLE}; {middle}; {SETTLE}", target)[1].cycles

    assert total(body) - total("") == cycles


def test_a_barrier_holds_each_wave_until_the_slowest_arrives():
    slow_first_wave = "v_cmp_gt_u32 vcc, 64, v0; s_cbranch_vccz 1f; s_nop 15; s_nop 15; 1:"
    apart, together = (
        run(f"{slow_first_wave}; {last}", "gfx942", waves=2)[1] for last in ("s_nop 0", "s_barrier")
    )
    assert together.cycles - apart.cycles == 2 * 64 - 28
