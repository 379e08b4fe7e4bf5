"""Rules, value numbering, dead code and branches, one case at a time."""

import pytest

from llvm2amd.passes.analysis.known_bits import KnownBits
from tests.optimize.support import find, kernel, ops


def work(function):
    return [op for block in function.blocks for op in ops(block) if op not in ("input", "store")]


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("%a: i32 = add.i32 i32 2, i32 3; %r: i32 = mul.i32 %x, %a", ["mul.i32"]),
        ("%a: i32 = add.i32 %x, i32 3; %r: i32 = sub.i32 %a, i32 3", []),
        ("%r: i32 = mul.i32 i32 8, %x", ["shl.i32"]),
        ("%r: i32 = and.i32 %tid, i32 1023", []),
        ("%r: i32 = and.i32 %tid, i32 127", ["and.i32"]),
        ("%a: i32 = add.i32 %x, %y; %b: i32 = add.i32 %y, %x; %r: i32 = sub.i32 %a, %b", []),
        ("%a: i32 = and.i32 %x, i32 255; %b: i32 = add.i32 %a, %y; %r: i32 = and.i32 %b, i32 15",
         ["add.i32", "and.i32"]),
        ("%a: i32 = and.i32 %y, i32 31; %r: i32 = shl.i32 %x, %a", ["shl.i32"]),
        ("%h: i32 = lshr.i32 %x, i32 16; %r: i32 = pack.i16 %x, %h", []),
        ("%a: i32 = fneg.f32 %x; %r: i32 = fneg.f32 %a", []),
        ("%c: i1 = ult.i32 %tid, i32 256; %r: i32 = select %c, %x, %y", []),
        ("%w: i64 = collect %x, %y; %s: i64 = mul.i64 %w, %w; %r: i32 = extract %s", ["mul.i32"]),
        ("%w: i64 = collect %tid, i32 0; %s: i64 = shl.i64 %w, i32 8; %r: i32 = extract %s | imm=1", []),
        ("%a: i32 = load %p, i32 0 | @g1; %r: i32 = sbfe.i32 %a, i32 0, i32 8", ["load"]),
        ("%a: i32 = load %p, i32 0 | @i4; %b: i32 = load %p, i32 0 | @i4; %r: i32 = xor.i32 %a, %b", []),
        ("%a: i32 = load %p, i32 0 | @g4; out %x; %b: i32 = load %p, i32 0 | @g4; %r: i32 = xor.i32 %a, %b",
         ["load", "load", "xor.i32"]),
    ],
)  # fmt: skip
def test_what_is_left(body, left):
    assert work(kernel(f"{body}; out %r", last="simplify-branches")) == left


def test_a_negated_float_compare_is_true_for_nan():
    function = kernel("%c: i1 = olt.f32 %x, %y; %d: i1 = not.i1 %c; %e: i1 = eq.i32 %n, %m;"
                      "%f: i1 = xor.i1 %d, %e; %r: i32 = select %f, %x, %y; out %r",
                      last="simplify")  # fmt: skip
    assert work(function)[0] == "uge.f32"


def test_merging_two_values_keeps_only_the_flags_they_share():
    body = "%a: i32 = add.i32 nsw nuw %x, %y; out %a; %b: i32 = add.i32 %x, %y; out %b"
    (add,) = find(kernel(body, last="simplify"), "add.i32")
    assert add.flags == 0


@pytest.mark.parametrize(("operand", "masks"), [("%a", 0), ("%f", 1)])
def test_flags_are_not_trusted_through_a_freeze(operand, masks):
    function = kernel(
        "%h: i32 = lshr.i32 %x, i32 1; %a: i32 = add.i32 nsw %h, %tid; %f: i32 = freeze %a;"
        f"%r: i32 = and.i32 {operand}, i32 0x7fffffff; out %r"
    )
    assert len(find(function, "and.i32")) == masks
    assert not find(function, "freeze")


def counting_loop(type, test):
    return (
        f"jump -> loop; loop:; %i: {type} = phi [{type} 0, entry], [%next, loop];"
        f"%next: {type} = add.{type} %i, {type} 4; %c: i1 = {test};"
        f"store %p, i32 0, %i | @g{int(type[1:]) // 8}; branch %c -> loop, done; done:"
    )


@pytest.mark.parametrize(
    ("test", "greatest"),
    [("ne.i32 %next, i32 64", 60), ("ult.i32 %next, %tid", 254), ("ne.i32 %next, i32 63", 2**31 - 1)],
)
def test_the_range_of_a_counter(test, greatest):
    function = kernel(counting_loop("i32", test), last="simplify")
    known = KnownBits(function)
    (phi,) = find(function, "phi")
    assert known.of(phi)[1] == greatest
    assert known.ones(phi) & 3 == 0


def test_a_counter_that_counts_down_may_start_at_the_least_number():
    function = kernel(
        "jump -> loop; loop:; %i: i32 = phi [%n, entry], [%next, loop]; %next: i32 = add.i32 nsw %i, i32 -3;"
        "out %i; %c: i1 = sgt.i32 %i, %m; branch %c -> loop, done; done:",
        last="simplify",
    )
    assert KnownBits(function).of(find(function, "phi")[0])[0] == -(2**31)


def test_a_small_wide_counter_becomes_narrow():
    function = kernel(counting_loop("i64", "ne.i64 %next, i64 64"), last="simplify")
    assert sorted(work(function)) == ["add.i32", "collect", "ne.i32"]


def test_a_cycle_of_phis_that_nothing_uses_is_dead():
    function = kernel(
        "jump -> loop; loop:; %i: i32 = phi [i32 0, entry], [%next, loop]; %next: i32 = add.i32 %i, %x;"
        "%c: i1 = eq.i32 %n, %m; branch %c -> loop, done; done:"
    )
    assert not find(function, "phi") + find(function, "add.i32")


@pytest.mark.parametrize(
    ("test", "arm", "blocks"),
    [
        ("eq.i32 %x, %y", "add.i32 %x, i32 1", 1),
        ("eq.i32 %x, %y", "load %p, %x | @g4", 3),
        ("eq.i32 %tid, i32 999", "load %p, %x | @g4", 1),
    ],
)
def test_only_tiny_pure_or_decided_branches_go(test, arm, blocks):
    function = kernel(
        f"%c: i1 = {test}; branch %c -> then, join; then:; %a: i32 = {arm}; jump -> join;"
        "join:; %r: i32 = phi [%y, entry], [%a, then]; out %r"
    )
    assert len(function.blocks) == blocks
