"""What no intrinsic's ordinary call shows: overflow modes, EXEC, faults, and the 8-bit dot products."""

import numpy as np
import pytest

from llvm2amd import LaunchError
from tests.emulator.snippets import run
from tests.matrix.calls import DTYPES, encoded

SATURATE = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1;"


@pytest.mark.parametrize(
    ("target", "format", "plain", "saturated"),
    [
        ("gfx942", "fp8", 0x8080, 0xFF7F),
        ("gfx942", "bf8", 0x8080, 0xFF7F),
        ("gfx950", "fp8", 0xFF7F, 0xFE7E),
        ("gfx1201", "bf8", 0xFC7C, 0xFB7B),
    ],
)
def test_overflow_follows_the_mode(target, format, plain, saturated):
    for prefix, expected in (("", plain), (SATURATE, saturated)):
        (v1, *_), _ = run(f"{prefix} v_cvt_pk_{format}_f32 v1, v2, v3", target, 0xABCD0000, 1e6, -np.inf)
        assert set(v1) == {0xABCD0000 | expected}


def test_a_conversion_leaves_inactive_lanes_alone():
    (v1, *_), _ = run("s_mov_b64 exec, 1; v_cvt_pk_fp8_f32 v1, v2, v2", "gfx950", 7, 1.0)
    assert v1.tolist() == [0x3838] + [7] * 63


def test_a_product_ignores_exec():
    body = "s_mov_b64 exec, 1; v_mfma_f32_4x4x1_16b_f32 v[8:11], v2, v3, 1.0; s_mov_b64 exec, -1"
    (v1, *_), _ = run(f"{body}; v_mov_b32 v1, v8", "gfx942", 0, 2.0, 3.0)
    assert set(v1.view(np.float32)) == {7.0}


@pytest.mark.parametrize(("target", "kept"), [("gfx90a", False), ("gfx942", True)])
def test_only_gfx90a_flushes_denormal_halves(target, kept):
    body = "v_mov_b32 v8, v4; v_mov_b32 v9, v4; v_mfma_f32_4x4x4f16 v[12:15], v[2:3], v[8:9], 0"
    (v1, *_), _ = run(f"{body}; v_mov_b32 v1, v12", target, 0, 1, 0, 0x3C003C00)
    assert set(v1.view(np.float32)) == {2.0**-24 * kept}


@pytest.mark.parametrize(("clamp", "expected"), [("", 2**31 + 15), ("clamp", 2**31 - 1)])
def test_an_integer_product_wraps_unless_clamped(clamp, expected):
    fill = "".join(f"v_mov_b32 v{number}, v3;" for number in range(8, 16))
    body = f"{fill} v_wmma_i32_16x16x16_iu4 v[8:15], v2, v2, v[8:15] {clamp}; v_mov_b32 v1, v8"
    (v1, *_), _ = run(body, "gfx1201", 0, 0x11111111, 2**31 - 1)
    assert set(v1) == {expected}


@pytest.mark.parametrize("a", ["fp8", "bf8"])
@pytest.mark.parametrize("b", ["fp8", "bf8"])
def test_dot_products_of_bytes(a, b):
    rng = np.random.default_rng(0)
    x, y = (rng.uniform(-4, 4, (32, 4)).astype(DTYPES[name]).astype(float) for name in (a, b))
    words = [encoded(values, name).view(np.uint32)[:, 0] for values, name in ((x, a), (y, b))]
    (v1, *_), _ = run(f"v_dot4_f32_{a}_{b} v1, v2, v3, v4 neg_lo:[0,0,1]", "gfx1201", 0, *words, 0.5)
    np.testing.assert_array_equal(v1.view(np.float32), ((x * y).sum(axis=1) - 0.5).astype(np.float32))


@pytest.mark.parametrize(
    ("target", "body", "message"),
    [
        ("gfx942", "v_mfma_f32_16x16x4_f32 v[8:11], v1, v2, 0 cbsz:1", "cbsz:1 abid:0 is undefined"),
        ("gfx942", "v_mfma_f32_4x4x1_16b_f32 v[8:11], v1, v2, 0 cbsz:1 abid:2", "undefined"),
        ("gfx1201", "v_wmma_f32_16x16x16_f16 v[8:15], v[8:11], v[0:3], 0", "overlaps matrix A or B"),
        ("gfx950", "s_mov_b64 exec, 1; ds_read_b64_tr_b16 v[8:9], v7", "needs every lane"),
    ],
)
def test_undefined_uses_fault(target, body, message):
    with pytest.raises(LaunchError, match=message):
        run(body, target)
