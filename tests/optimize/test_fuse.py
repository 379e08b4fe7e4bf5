"""Which instructions are picked, and where values are moved."""

import pytest

from tests.optimize.support import find, kernel, ops

HALF = "%s: i32 = lshr.i32 %x, i32 16; %h: i32 = v_cvt_f32_f16 %s;"


@pytest.mark.parametrize(
    ("target", "body", "left"),
    [
        ("gfx942", "%a: i32 = fmul.f32 contract %x, %y; %r: i32 = fadd.f32 contract %n, %a", ["fma.f32"]),
        ("gfx942", "%a: i32 = fmul.f32 %x, %y; %r: i32 = fadd.f32 contract %n, %a", ["fmul.f32", "fadd.f32"]),
        ("gfx942", "%a: i32 = mul.i32 %tid, i32 36; %r: i32 = add.i32 %a, %n", ["v_mad_u32_u24"]),
        ("gfx942", "%r: i32 = mul.i32 %tid, %n", ["mul.i32"]),
        ("gfx942", "%a: i32 = add.i32 %n, %m; %r: i32 = add.i32 %a, i32 1", ["add.i32"] * 2),
        ("gfx942", "%a: i32 = add.i32 %x, %n; %r: i32 = add.i32 %a, %m", ["add.i32"] * 2),
        ("gfx1100", "%a: i32 = add.i32 %x, %n; %r: i32 = add.i32 %a, %m", ["v_add3_u32"]),
        ("gfx942", "%a: i32 = and.i32 %x, i32 4096; %r: i32 = or.i32 %a, %y", ["and.i32", "or.i32"]),
        ("gfx1100", "%a: i32 = and.i32 %x, i32 4096; %r: i32 = or.i32 %a, %y", ["v_and_or_b32"]),
        ("gfx950", "%a: i32 = and.i32 %x, %n; %r: i32 = xor.i32 %a, %y", ["v_bitop3_b32"]),
        ("gfx942", "%a: i32 = xor.i32 %x, %y; %b: i32 = and.i32 %a, %n; %r: i32 = xor.i32 %b, %y",
         ["v_bfi_b32"]),
        ("gfx942", "%a: i32 = smax.i32 %x, i32 -4; %r: i32 = smin.i32 %a, i32 9", ["v_med3_i32"]),
        ("gfx942", "%a: i32 = fmax.f32 %x, i32 0; %r: i32 = fmin.f32 %a, i32 0x3f800000", ["v_med3_f32"]),
        ("gfx942", "%a: i32 = lshr.i32 %x, i32 8; %b: i32 = and.i32 %a, i32 255; %r: i32 = v_cvt_f32_u32 %b",
         ["v_cvt_f32_ubyte1"]),
        ("gfx942", HALF + "%r: i32 = fma.f32 %y, %h, %n", ["v_fma_mix_f32"]),
    ],
)  # fmt: skip
def test_what_is_picked(target, body, left):
    function = kernel(f"{body}; out %r", target=target)
    assert [op for op in ops(function.blocks[0]) if op not in ("input", "store")] == left


def test_a_mixed_product_adds_minus_zero():
    (mix,) = find(kernel(HALF + "%r: i32 = fmul.f32 %y, %h; out %r"), "v_fma_mix_f32")
    assert mix.attrs["mods"] == {"op_sel": 0b010, "op_sel_hi": 0b010, "neg": 0b100}
    assert mix.args[2].imm == 0


def test_a_packed_operation_picks_its_own_halves():
    function = kernel(
        "%s: i32 = lshr.i32 %x, i32 16; %b: i32 = pack.i16 %s, %s; %r: i32 = fmul.v2f16 %b, %y; out %r"
    )
    (product,) = find(function, "v_pk_mul_f16")
    assert (product.attrs["mods"]["op_sel"], product.attrs["mods"]["op_sel_hi"]) == (0b01, 0b11)
    assert not find(function, "pack.i16")


def test_invariant_work_leaves_the_loop_but_loads_stay():
    function = kernel(
        "jump -> loop; loop:; %a: i32 = mul.i32 %x, %y; %v: i32 = load %p, i32 0 | @g4; out %a;"
        "%c: i1 = eq.i32 %v, %m; branch %c -> loop, done; done:"
    )
    assert "mul.i32" in ops(function.blocks[0])
    assert ops(function.blocks[1]) == ["load", "store", "eq.i32"]


def test_work_sinks_to_the_branch_that_needs_it():
    function = kernel(
        "%a: i32 = mul.i32 %x, %n; %c: i1 = eq.i32 %y, %m; branch %c -> then, done;"
        "then:; out %a; jump -> done; done:"
    )
    assert "mul.i32" in ops(function.blocks[1])


@pytest.mark.parametrize(("target", "scaled"), [("gfx1250", True), ("gfx1201", False)])
def test_only_some_processors_scale_an_index(target, scaled):
    function = kernel("%o: i32 = shl.i32 %tid, i32 2; %v: i32 = load %p, %o | @g4; out %v", target=target)
    assert ("scaled" in find(function, "load")[0].attrs) == scaled


def test_a_packed_sum_of_widened_halves_becomes_two_mixed_ones():
    function = kernel(
        HALF + "%l: i32 = v_cvt_f32_f16 %x; %a: i64 = collect %l, %h; %b: i64 = load %p, %y | @g8;"
        "%r: i64 = fadd.v2f32 %a, %b; store %p, %y, %r | @g8"
    )
    assert [op for op in ops(function.blocks[0]) if op.startswith(("v_", "f"))] == ["v_fma_mix_f32"] * 2
