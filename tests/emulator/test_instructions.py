"""Modifiers and instructions that arithmetic IR does not lead LLVM to. Answers are from the manuals."""

import numpy as np
import pytest

from llvm2amd.emulator.memory import POISON
from tests.emulator.snippets import run

L64, L32 = np.arange(64), np.arange(32)
OLD = 99
W = "s_waitcnt vmcnt(0) lgkmcnt(0)"
WAVE64 = {"features": "+wavefrontsize64"}
EVEN_LANES = "s_mov_b32 exec_lo, 0x55555555"


def f32(value):
    return np.float32(value).view(np.uint32)


def f16(low, high=0):
    return int(np.array([low, high], np.float16).view(np.uint32)[0])


def dpp(control, expected, target="gfx942"):
    return target, f"v_mov_b32_dpp v1, v0 {control}", [OLD], expected


def scalar(body, expected, target="gfx1100"):
    return target, f"{body}; v_mov_b32 v1, s8", [], expected


def scc(body, expected):
    return scalar(f"{body}; s_cselect_b32 s8, 1, 0", expected)


def resource(records, flags, stride=0):
    words = ("s4", "s5", records, flags)
    return (
        "; ".join(f"s_mov_b32 s{8 + i}, {word}" for i, word in enumerate(words))
        + f"; s_or_b32 s9, s9, {stride << 16}"
    )


def on_lds(instruction, old, first, second, expected, target="gfx1100"):
    return (
        target,
        f"ds_write_b32 v7, v1; {instruction}; ds_read_b32 v1, v7; {W}",
        [old, first, second],
        expected,
    )


def in_memory(operation, old, data, expected, target="gfx1100"):
    wait = "s_wait_loadcnt 0" if target == "gfx1201" else W
    return (
        target,
        f"global_atomic_{operation}, s[4:5]; global_load_dword v1, v7, s[4:5]; {wait}",
        [old, *data],
        expected,
    )


# The target, the body, v1 to v4 before, v1 after, and optionally what else `run` takes.
ROWS = [
    dpp("quad_perm:[1,0,3,2]", L64 ^ 1),
    dpp("row_shl:1", np.where(L64 % 16 == 15, OLD, L64 + 1)),
    dpp("row_shr:2 bound_ctrl:1", np.where(L64 % 16 < 2, 0, L64 - 2)),
    dpp("row_ror:1", np.where(L64 % 16 == 0, L64 + 15, L64 - 1)),
    dpp("row_mirror row_mask:0x5", np.where(L64 & 16, OLD, L64 ^ 15)),
    dpp("row_half_mirror bank_mask:0x3", np.where(L64 & 8, OLD, L64 ^ 7)),
    dpp("wave_shr:1", np.where(L64 == 0, OLD, L64 - 1)),
    dpp("wave_rol:1", (L64 + 1) % 64),
    dpp("row_bcast:15 row_mask:0xa", np.repeat([OLD, 15, OLD, 47], 16)),
    dpp("row_bcast:31 row_mask:0xc", np.repeat([OLD, 31], 32)),
    dpp("row_share:3", np.repeat([3, 19], 16), "gfx1100"),
    dpp("row_xmask:5", L32 ^ 5, "gfx1100"),
    dpp("dpp8:[7,6,5,4,3,2,1,0]", L32 ^ 7, "gfx1100"),
    ("gfx1100", f"{EVEN_LANES}; v_mov_b32_dpp v1, v0 row_xmask:1", [OLD], OLD),
    (
        "gfx1100",
        f"{EVEN_LANES}; v_mov_b32_dpp v1, v0 row_xmask:1 fi:1",
        [OLD],
        np.where(L32 % 2, OLD, L32 + 1),
    ),
    ("gfx1100", "v_add3_u32_e64_dpp v1, v0, v2, 1 row_xmask:1", [0, 10], (L32 ^ 1) + 11),
    ("gfx942", "v_sub_f32_dpp v1, -v1, |v2| quad_perm:[0,0,0,0]", [L64 * 1.0, -1.0], f32(-(L64 & ~3) - 1)),
    ("gfx942", "v_add_u32_sdwa v1, sext(v2), v3 src0_sel:BYTE_1 src1_sel:WORD_1", [0, 0xFF00, 0x50000], 4),
    (
        "gfx942",
        "v_mov_b32_sdwa v1, v2 dst_sel:BYTE_2 dst_unused:UNUSED_PRESERVE",
        [0x11223344, 0xABCD],
        0x11CD3344,
    ),
    ("gfx942", "v_mov_b32_sdwa v1, v2 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT", [7, 0x80], 0xFFFF8000),
    ("gfx942", "v_mov_b32_sdwa v1, v2 dst_sel:WORD_1 dst_unused:UNUSED_PAD", [7, 0x12345], 0x23450000),
    ("gfx942", "v_add_u16 v1, v2, v2", [0x70007, 2], 4),
    ("gfx942", "v_mad_u16 v1, v2, v2, v2 op_sel:[1,0,0,0]", [0x70007, 0x30002], 0x70008),
    ("gfx1030", "v_add_nc_u16 v1, v2, v2", [0x70007, 2], 0x70004),
    ("gfx1100", "v_add_f16 v1.h, v2.h, v2.l", [7, f16(1, 2)], f16(0, 3) | 7),
    ("gfx1100", "v_swap_b16 v1.h, v2.l", [0x10002, 0x30004], 0x40002),
    ("gfx942", "v_swap_b32 v1, v2", [1, 2], 2),
    (
        "gfx942",
        "v_mul_f32_e64 v1, v2, v2 mul:4",
        [0, 3.0],
        f32(36),
        {"ieee_mode": 0, "float_denorm_mode_32": 0},
    ),
    ("gfx942", "v_mul_f32_e64 v1, v2, v2 mul:4", [0, 3.0], f32(9)),
    ("gfx942", "v_add_f32_e64 v1, v2, v2 clamp", [0, np.nan], 0),
    ("gfx942", "v_add_f32 v1, v2, v2", [0, 1], 2),
    ("gfx942", "v_add_f32 v1, v2, v2", [0, 0x400000], 0, {"float_denorm_mode_32": 2}),
    ("gfx1100", "s_denorm_mode 13; v_mul_f32 v1, -0.5, v2", [0, 0x800000], 0x80000000),
    ("gfx942", "v_rcp_f32 v1, v2", [0, 0x400000], f32(np.inf)),
    ("gfx942", "v_max_f32 v1, v2, v3", [0, 0x7F800001, 1.0], 0x7FC00001),
    ("gfx1201", "v_max_num_f32 v1, v2, v3", [0, 0x7F800001, 1.0], f32(1)),
    ("gfx1100", "s_round_mode 4; v_cvt_f16_f32 v1.l, v2", [0, 1.0001], f16(1) + 1),
    ("gfx942", "v_sin_f32 v1, v2", [0, 1.25], f32(1)),
    ("gfx942", "v_cos_f32 v1, v2", [0, 0.25], 0),
    (
        "gfx942",
        "v_pk_add_f16 v1, v2, v2 op_sel:[1,0] op_sel_hi:[0,0] neg_lo:[0,1]",
        [0, f16(1, 4)],
        f16(3, 2),
    ),
    ("gfx942", "v_dot2_f32_f16 v1, v2, v2, v3 neg_hi:[1,0,0]", [0, f16(2, 3), 0.5], f32(-4.5)),
    ("gfx942", "v_dot2c_i32_i16 v1, v2, v3", [100, 0xFFFF0002, 0x00030004], 105),
    ("gfx942", "v_dot4_u32_u8 v1, v2, v2, v2 clamp", [0, 0xFFFFFFFF], 0xFFFFFFFF),
    ("gfx1100", "v_dot2acc_f32_f16 v1, v2, v2", [1.0, f16(2, 3)], f32(14)),
    ("gfx1100", "v_dual_mov_b32 v1, v2 :: v_dual_mov_b32 v2, v1; v_sub_nc_u32 v1, v1, v2", [1, 5], 4),
    (
        "gfx1250",
        "v_dual_sub_f32 v8, v3, -v2 :: v_dual_fma_f32 v1, -v2, v3, v4; v_add_f32 v1, v1, v8",
        [0, 2.0, 3.0, 5.0],
        f32(4),
    ),
    (
        "gfx942",
        "v_mbcnt_lo_u32_b32 v1, -1, 0; v_mbcnt_hi_u32_b32 v1, 5, v1",
        [],
        np.minimum(L64, 32) + (L64 > 32) + (L64 > 34),
    ),
    ("gfx1100", "v_permlane16_b32 v1, v0, 0x76543210, 0x76543210", [], L32 & ~8),
    ("gfx1100", "v_permlanex16_b32 v1, v0, 0, 0", [], np.repeat([16, 0], 16)),
    ("gfx1201", "v_permlane16_var_b32 v1, v0, v2", [0, 15 - L32 % 16], L32 ^ 15),
    ("gfx1100", "v_permlane64_b32 v1, v0", [], L64 ^ 32, WAVE64),
    ("gfx950", "v_permlane32_swap_b32 v1, v2", [L64, L64 + 100], np.where(L64 < 32, L64, L64 + 68)),
    ("gfx1250", "v_permlane_up_b32 v1, v0, 2, 8", [], np.where(L32 % 8 < 2, L32, L32 - 2)),
    ("gfx942", "v_writelane_b32 v1, 7, 33", [OLD], np.where(L64 == 33, 7, OLD)),
    (
        "gfx942",
        "s_mov_b32 exec_lo, 8; v_readfirstlane_b32 s8, v0; s_mov_b64 exec, -1; v_mov_b32 v1, s8",
        [],
        3,
    ),
    ("gfx1100", "v_cmpx_gt_u32 5, v0; v_mov_b32 v1, 1", [OLD], np.where(L32 < 5, 1, OLD)),
    ("gfx942", "s_set_gpr_idx_on 2, gpr_idx(SRC0); v_mov_b32 v1, v2; s_set_gpr_idx_off", [1, 2, 3, 4], 4),
    ("gfx942", "s_set_gpr_idx_on 1, gpr_idx(DST); v_mov_b32 v0, v3; s_set_gpr_idx_off", [1, 2, 3, 4], 3),
    ("gfx1100", "s_mov_b32 m0, 1; v_movrelsd_b32 v0, v3", [1, 2, 3, 4], 4),
    (
        "gfx1250",
        "s_set_vgpr_msb 64; v_mov_b32 v2, 9; s_set_vgpr_msb 4; v_sub_nc_u32 v1, v2, v2; s_set_vgpr_msb 0",
        [0, 20],
        11,
        {"next_free_vgpr": 272},
    ),
    ("gfx942", f"ds_bpermute_b32 v1, v2, v0 offset:4; {W}", [0, 4 * L64], (L64 + 1) % 64),
    ("gfx1100", f"ds_bpermute_b32 v1, v2, v0; {W}", [0, 4 * 33], np.repeat([1, 33], 32), WAVE64),
    ("gfx942", f"ds_permute_b32 v1, v2, v0; {W}", [0, 8 * (L64 // 2)], np.where(L64 % 2, 0, L64 + 1)),
    ("gfx942", f"ds_swizzle_b32 v1, v0 offset:swizzle(SWAP,16); {W}", [], L64 ^ 16),
    ("gfx942", f"ds_swizzle_b32 v1, v0 offset:swizzle(QUAD_PERM,3,3,3,3); {W}", [], L64 | 3),
    ("gfx1100", f"ds_swizzle_b32 v1, v0 offset:swizzle(ROTATE,0,1); {W}", [], (L32 + 1) % 32),
    (
        "gfx1100",
        f"ds_swizzle_b32 v1, v0 offset:swizzle(FFT,0); {W}",
        [],
        [int(f"{n:05b}"[::-1], 2) for n in L32],
    ),
    ("gfx1100", f"ds_store_b32 v7, v2; ds_load_i8_d16_hi v1, v7; {W}", [7, 0x80], 0xFF800007),
    ("gfx942", f"ds_write_b32 v7, v2; ds_read_u16_d16 v1, v7; {W}", [0, 5], POISON & 0xFFFF0000 | 5),
    (
        "gfx1100",
        f"ds_store_2addr_stride64_b32 v7, v2, v3 offset1:2; ds_load_b32 v1, v7 offset:512; {W}",
        [0, 2, 3],
        3,
    ),
    ("gfx1100", f"ds_store_b32 v2, v2; ds_add_rtn_u32 v1, v2, v3; {W}", [0, 0, 2], 2 * L32),
    (
        "gfx1100",
        f"s_mov_b32 m0, 0; ds_store_b32 v2, v3; ds_append v4; ds_load_b32 v1, v2; {W}",
        [0, 0, 5],
        37,
    ),
    on_lds("ds_cmpstore_b32 v7, v2, v3", 5, 6, 5, 6),
    on_lds("ds_cmpst_b32 v7, v2, v3", 5, 5, 6, 6, "gfx942"),
    on_lds("ds_inc_u32 v7, v2", L32, 9, 0, np.where(L32 >= 9, 0, L32 + 1)),
    on_lds("ds_mskor_b32 v7, v2, v3", 0xFF, 0x0F, 0x100, 0x1F0),
    on_lds("ds_max_f32 v7, v2", np.nan, -2.0, 0, f32(-2)),
    in_memory("min_i32 v7, v2", 5, [-3], 2**32 - 3),
    in_memory("dec_u32 v7, v2", L32, [9], np.where((L32 == 0) | (L32 > 9), 9, L32 - 1)),
    in_memory("cmpswap_b32 v7, v[2:3]", L32, [OLD, 4], np.where(L32 == 4, OLD, L32)),
    in_memory("pk_add_f16 v7, v2", f16(1, 2), [f16(3, 4)], f16(4, 6), "gfx942"),
    in_memory("cond_sub_u32 v7, v2", L32, [9], np.where(L32 >= 9, L32 - 9, L32), "gfx1201"),
    ("gfx1250", "global_load_b32 v1, v0, s[4:5] scale_offset; s_wait_loadcnt 0", [1, 2, 3, 4], L32 % 4 + 1),
    (
        "gfx942",
        f"{resource(40, 0x20000)}; buffer_load_dword v1, v7, s[8:11], 0 offen offset:4; {W}",
        [1, 2],
        2 * (L64 < 3),
    ),
    (
        "gfx1100",
        f"{resource(24, 0x31004000)}; buffer_load_b96 v[8:10], v7, s[8:11], 0 offen; {W}; "
        "v_add_nc_u32 v1, v9, v10",
        [1, 2, 4],
        [6, 2] + [0] * 30,
    ),
    (
        "gfx1100",
        f"{resource(3, 0x11004000, 16)}; buffer_load_b32 v1, v0, s[8:11], 8 idxen; {W}",
        [1, 2, 4],
        4 * (L32 < 3),
    ),
    (
        "gfx942",
        f"{resource(16, 0x20000)}; buffer_atomic_add v2, v7, s[8:11], 0 offen sc0; "
        f"global_load_dword v1, v7, s[4:5]; {W}; v_add_u32 v1, v1, v2",
        [1, 2],
        [4] + [1] * 63,
    ),
    (
        "gfx950",
        f"s_mov_b32 m0, 0; s_nop 0; global_load_lds_dwordx4 v7, s[4:5]; {W}; "
        f"ds_read_b32 v1, v7 offset:12; {W}",
        [0, 0, 0, L64],
        L64,
    ),
    (
        "gfx942",
        f"{resource(32, 0x20000)}; s_mov_b32 m0, 0; buffer_load_dword v7, s[8:11], 0 offen lds; {W}; "
        f"v_lshlrev_b32 v1, 2, v0; ds_read_b32 v1, v1; {W}",
        [7],
        7 * (L64 < 2),
    ),
    (
        "gfx1250",
        "v_perm_pk16_b4_u4 v[8:9], v1, v4, v[2:3]; v_mov_b32 v1, v8",
        [0x01234567, 0x90, 0, 0x89ABCDEF],
        0xFFFFFF6F,
    ),
    (
        "gfx1100",
        f"{resource(8, 0)}; s_buffer_load_b64 s[8:9], s[8:11], 4; {W}; v_add_nc_u32 v1, s8, s9",
        [1, 2, 4],
        2,
    ),
    ("gfx942", "v_cvt_pkrtz_f16_f32 v1, v2, v3 clamp", [0, 7.0, 0.9999], 0x3BFF3C00),
    ("gfx1201", "v_cvt_pk_rtz_f16_f32 v1, v2, v3 clamp", [0, np.nan, -2.0], 0),
    scalar("s_getreg_b32 s8, hwreg(HW_REG_XCC_ID)", 0, "gfx942"),
    ("gfx942", "v_bfm_b32 v1, 36, 8", [], 0xF00),
    ("gfx942", "v_mad_i32_i16 v1, v2, v2, 1 op_sel:[1,0,0,0]", [0, 0xFFFE0003], 2**32 - 5),
    ("gfx942", "v_mad_i16 v1, v2, v2, v2 clamp", [0, 0x4000], 0x7FFF),
    ("gfx942", "v_fma_mixhi_f16 v1, v2, |v3|, v2 op_sel_hi:[1,0,1]", [7, f16(2), -3.0], f16(0, 8) | 7),
    ("gfx942", "v_med3_f16 v1, v2, v2, 1.0 op_sel:[1,0,0,1]", [7, f16(5, 3)], f16(0, 3) | 7),
    ("gfx1100", "v_pk_fmac_f16 v1, v2, v2", [f16(1, 2), f16(3, 4)], f16(10, 18)),
    ("gfx1100", "v_cvt_i32_i16 v1, v2.h", [0, 0xFFFE0000], 2**32 - 2),
    ("gfx1100", "v_cvt_floor_i32_f32 v1, v2", [0, -1.5], 2**32 - 2),
    ("gfx1100", "v_cvt_pk_norm_i16_f32 v1, v2, 0.5", [0, -3.0], 0x40008001),
    ("gfx1100", "v_sat_pk_u8_i16 v1.l, v2", [0, 0x0123FFFF], 0xFF00),
    ("gfx1100", "v_msad_u8 v1, v2, v3, 1", [0, 0x05050505, 0x00080001], 8),
    ("gfx950", "v_ashr_pk_i8_i32 v1, v2, v3, 1", [0x70000, -1000, 6], 0x70380),
    ("gfx1250", "v_add_max_i32 v1, v2, 5, 0", [0, 0x7FFFFFFE], 0x7FFFFFFF),
    ("gfx1250", "v_permlane_xor_b32 v1, v0, 3, 8", [], L32 ^ 3),
    ("gfx1201", "s_load_i8 s8, s[4:5], 1; s_wait_kmcnt 0; v_mov_b32 v1, s8", [0xFE00], 2**32 - 2),
    scalar("s_bfm_b64 s[8:9], 4, 30", 0xC0000000),
    scalar("s_bfe_u64 s[8:9], -16, 0x60002", 0x3C),
    scalar("s_pack_hl_b32_b16 s8, 0x10002, 3", 0x30001),
    scalar("s_mov_b32 s9, 0x30004; s_pack_lh_b32_b16 s8, 2, s9", 0x30002),
    scalar("s_mov_b32 s8, 1; s_cmp_eq_u32 0, 1; s_cmov_b32 s8, 2", 1),
    scalar("s_fmamk_f32 s8, 2.0, 0x41200000, 1.0", f32(21), "gfx1201"),
    scalar("s_wqm_b32 s8, 0x01000280", 0x0F000FF0),
    scalar("s_quadmask_b32 s8, 0x01000280", 0x46),
    scalar("s_bitreplicate_b64_b32 s[8:9], 5", 0x33),
    scalar("s_absdiff_i32 s8, 0x80000000, 1", 0x7FFFFFFF),
    scalar("s_cls_i32 s8, 0xffff3333", 16),
    scalar("s_mov_b32 s8, 1; s_bitset1_b32 s8, 36; s_mulk_i32 s8, -2", 2**32 - 34),
    scalar("s_mov_b32 s11, 7; s_mov_b32 m0, 2; s_movrels_b32 s8, s9", 7),
    scalar("s_and_not1_saveexec_b32 s9, 0xf0; s_or_saveexec_b32 s8, s9", 0),
    scalar("s_call_b64 s[10:11], 1f; s_branch 2f; 1: s_mov_b32 s8, 6; s_setpc_b64 s[10:11]; 2:", 6),
    scalar("s_denorm_mode 9; s_getreg_b32 s8, hwreg(HW_REG_MODE, 4, 4)", 9),
    scalar("s_mov_b32 s8, 4.0; v_s_rsq_f32 s8, s8", f32(0.5), "gfx1201"),
    scc("s_add_i32 s8, 0x7fffffff, 1", 1),
    scc("s_add_u32 s8, 0x7fffffff, 1", 0),
    scc("s_lshl2_add_u32 s8, 0x40000000, 0", 1),
    scc("s_lshl_b32 s8, 0x80000000, 1", 0),
    scc("s_mov_b32 s8, -1; s_cmpk_lt_u32 s8, 0xffff", 0),
    scc("s_mov_b32 s8, -2; s_cmpk_lt_i32 s8, 0xffff", 1),
]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row[0]}: {row[1][:70]}")
def test_instruction(row):
    target, body, inputs, expected, *options = row
    registers, _ = run(body, target, *inputs, **dict(*options))
    assert registers[0].tolist() == np.broadcast_to(expected, registers[0].shape).tolist()
