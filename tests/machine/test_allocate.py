"""Register allocation, spilling, and the checker that watches them."""

import itertools
import random

import pytest

import llvm2amd
from llvm2amd.ir.machine import AGPR, COPY, LANE, STACK, VGPR, VReg
from llvm2amd.passes.allocate.accumulators import move_accumulators
from llvm2amd.passes.allocate.allocator import allocate
from llvm2amd.passes.allocate.assign import RegisterFile, in_order_of_time
from llvm2amd.passes.allocate.checker import check_allocation
from llvm2amd.passes.allocate.coalesce import Group
from llvm2amd.passes.allocate.ranges import intersection, occupy, overlaps
from llvm2amd.passes.allocate.timeline import Timeline
from tests.machine.stage import load, load_into, run, store

START = "%v0 = copy 0x0\n"
TIED = {"ties": ((0, 2),)}


def allocated(text, *before, target="gfx950", **options):
    function = run(text, *before, allocate, target=target, **options)
    check_allocation(function, llvm2amd.target(target))
    return function


def moves(function, depth=0):
    copies = [i for b in function.blocks if b.depth >= depth for i in b.insts if i.op is COPY and i.reads]
    return [i for i in copies if (i.reads[0].bank, i.reads[0].index) != (i.writes[0].bank, i.writes[0].index)]


def points(ranges):
    return {
        point for start, end in zip(ranges[::2], ranges[1::2], strict=True) for point in range(start, end)
    }


def random_ranges(rng):
    return sorted(rng.sample(range(30), 2 * rng.randrange(4)))


def test_a_timeline_knows_what_is_busy_as_registers_come_and_go():
    rng = random.Random(1)
    for _ in range(100):
        busy = {unit: random_ranges(rng) for unit in range(4)}
        timeline = Timeline(busy)
        for _ in range(10):
            unit, new = rng.randrange(4), random_ranges(rng)
            timeline.flip(unit, busy[unit])
            timeline.flip(unit, new)
            busy[unit], asked = new, sorted(rng.sample(range(32), 2))
            assert timeline.busy(*asked) == sum(
                1 << each for each in busy if points(busy[each]) & points(asked)
            )


@pytest.mark.parametrize(("rival", "placed"), [(3, 3), (10, 10), (11, 10)])
def test_an_assignment_stops_once_it_cannot_beat_its_rival(rival, placed):
    groups = [Group({VReg(VGPR): 0}, [[start, 99]], 1) for start in range(10)]
    file = RegisterFile((1 << 16) - 1, {}, rival)
    assert file.assign(groups, in_order_of_time) == []
    assert (sum(group.first >= 0 for group in groups), file.beaten) == (placed, rival <= 10)


def test_range_lists_behave_like_sets():
    rng = random.Random(1)
    for _ in range(500):
        a, b = random_ranges(rng), random_ranges(rng)
        common, union = points(a) & points(b), points(a) | points(b)
        assert overlaps(a, b) == bool(common)
        assert points([edge for pair in intersection(a, b) for edge in pair]) == common
        occupy(a, b)
        assert points(a) == union and a == sorted(a)


def test_a_tuple_is_built_in_place_and_aligned():
    lines = [f"%v{n} = v_add_nc_u32 %v0, {n}" for n in (1, 2, 3, 4)]
    function = allocated(START + "\n".join([*lines, store("%v1", "%v2", "%v3", "%v4"), store("%v0")]))
    assert moves(function) == [] and function.used[VGPR] == 5


@pytest.mark.parametrize("order", [*itertools.permutations(range(4)), (0, 0, 1, 1), (3, 3, 3, 3)], ids=str)
def test_a_tuple_may_be_read_in_any_order(order):
    registers = ["%v1", "%v2", "%v3", "%v4"]
    function = allocated(f"{START}{load_into(*registers)}\n{store(*(registers[at] for at in order))}")
    assert bool(moves(function)) == (order != (0, 1, 2, 3))


def loop(body, carried):
    """`carried` pairs each phi with its next value."""
    return "\n".join(
        [
            "b0 0 -> b1 | b1",
            START,
            *(f"%v{100 + n} = copy {n} ; ; pinned" for n in range(len(carried))),
            "b1 1 -> b1 b2 | b1 b2",
            *(f"{phi} = copy %v{100 + n} ; ; pinned" for n, (phi, _) in enumerate(carried)),
            *body,
            *(f"%v{100 + n} = copy {new} ; ; pinned" for n, (_, new) in enumerate(carried)),
            "tail s_cbranch_scc1 .b1 ; ; effect",
            "b2 0 ->",
            *(store(new) for _, new in carried),
        ]
    )


def test_a_sum_that_is_used_after_its_loop_needs_no_copy():
    assert moves(allocated(loop(["%v2 = v_add_nc_u32 %v1, %v0"], [("%v1", "%v2")]))) == []


def test_phis_that_swap_keep_both_values():
    assert len(moves(allocated(loop([], [("%v1", "%v2"), ("%v2", "%v1")])), depth=1)) >= 3


def accumulators(count):
    tuples = [
        [[f"%v{base + 16 * n + at}" for at in range(16)] for n in range(count)] for base in (1000, 2000)
    ]
    body = [
        f"{' '.join(new)} = v_mfma_f32_32x32x2_f32 %v0, %v0, {' '.join(old)} ; ; early ; {TIED}"
        for old, new in zip(*tuples, strict=True)
    ]
    return loop(body, list(zip(*map(itertools.chain.from_iterable, tuples), strict=True)))


@pytest.mark.parametrize(("count", "agprs"), [(4, False), (20, True)])
def test_accumulators_stay_in_place_and_overflow_into_agprs(count, agprs):
    function = allocated(accumulators(count), move_accumulators)
    assert moves(function, depth=1) == [] and function.used[STACK] == 0
    assert bool(function.used[AGPR]) == agprs


def test_both_arms_of_a_divergent_branch_share_registers():
    text = f"""b0 0 -> b1 | b1 b2
        {START}%v1 = copy 0x1
        b1 0 -> b2 | b3
        %v2 = copy 0x2
        {store("%v2")}
        b2 0 -> b3 | b3
        {store("%v1")}
        b3 0 ->
        {store("%v0")}"""
    assert allocated(text).used[VGPR] == 2


def crowd(count, make):
    return START + "\n".join(
        [*(make(n) for n in range(1, count)), *(store(f"%v{n}") for n in range(1, count))]
    )


def test_only_the_excess_is_spilled():
    function = allocated(crowd(21, lambda n: load_into(f"%v{n}")), max_vgprs=16, target="gfx1201")
    assert function.used[VGPR] <= 16 and 4 <= function.used[STACK] <= 6


def test_a_constant_is_made_again_rather_than_stored():
    function = allocated(crowd(40, lambda n: f"%v{n} = copy {1000 + n}"), max_vgprs=8)
    assert function.used[VGPR] <= 8 and function.used[STACK] == 0


def test_scalars_spill_to_the_lanes_of_one_vgpr():
    made = [f"%s{n} = s_add_i32 $0:1, {n}" for n in range(30)]
    function = allocated(
        "\n".join([*made, *(f"s_cmp_eq_u32 %s{n}, 0x0 ; ; effect" for n in range(30))]), max_sgprs=10
    )
    assert function.used[LANE] == 20 and len(function.holders) == 1


def test_a_value_that_a_loop_does_not_use_is_spilled_outside_it():
    text = loop(
        [*(load_into(f"%v{n}") for n in range(10, 16)), *(store(f"%v{n}") for n in range(10, 16))], []
    )
    text = text.replace("b1 1", "\n".join([*(load_into(f"%v{n}") for n in range(20, 26)), "b1 1"]))
    function = allocated("\n".join([text, *(store(f"%v{n}") for n in range(20, 26))]), max_vgprs=8)
    assert function.used[STACK] and moves(function, depth=1) == []


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (f"%v1@256 = copy 0x1\n%v2@256 = copy 0x2\n{store('%v1')}", "overwritten"),
        (f"%v1@256 = copy 0x1\n%v2@258 = copy 0x2\n{store('%v1', '%v2')}", "not consecutive"),
        (f"%v1@257 = copy 0x1\n%v2@258 = copy 0x2\n{store('%v1', '%v2')}", "misaligned"),
        ("%v1@256 = copy 0x1\n%v2@256 = v_not_b32 %v1 ; ; early", "too early"),
        ("%v1@256 = copy 0x1\n%v2@257 = v_not_b32 %v1 ; ; ; {'ties': ((0, 0),)}", "tied"),
        ("%s1@4 = copy 0x1\ncall ; ; ; {'clobbers': 16}\ns_cmp_eq_u32 %s1, 0x0", "overwritten"),
        # A scalar does not survive the other arm, as a vector would.
        (
            "b0 0 -> b1 | b1 b2\n%s1@4 = copy 0x1\n"
            "b1 0 -> b2\n%s2@4 = copy 0x2\nb2 0 ->\ns_cmp_eq_u32 %s1, 0x0",
            "overwritten",
        ),
        (
            f"b0 0 -> b1 | b1\n%v1@256 = copy 0x1\nb1 1 -> b1 | b1\n{store('%v1')}\n%v2@256 = copy 0x2",
            "overwritten",
        ),
    ],
)
def test_the_checker_finds(text, fault):
    function, context = load(text)
    with pytest.raises(llvm2amd.InternalError, match=fault):
        check_allocation(function, context.target)
