"""Every pass keeps what random programs store, and what known bits claims is true."""

import contextlib
import random

import pytest

from llvm2amd.ir.types import I32, I64
from llvm2amd.passes.analysis.known_bits import KnownBits
from llvm2amd.passes.optimize import fuse, simplify
from tests.optimize.evaluate import Lane, Undefined, s
from tests.optimize.programs import random_function, random_inputs
from tests.optimize.support import make_context, run_passes

SEEDS = 400
# Rules on floats and intrinsics, which the evaluator lacks. Each has a case in another file.
TESTED_ELSEWHERE = {
    *("buffer_offset", "clamp_float", "contract", "convert_byte", "double_negation", "limit_by_constant"),
    *("mixed_precision", "one_lane", "packed_multiply_add", "rectify_both_halves", "select_halves"),
    *("unpack", "widen_high_half", "already_canonical", "convert_into_high_half", "round_to_bf16_in_place"),
    *("replace_nan_first", "absorbed_denormal", "butterfly", "choose_before_converting", "convert_both"),
    *("lane_of_narrow_wave", "pack_before_join", "repeated_phi"),
}
TARGETS = ("gfx942", "gfx950", "gfx1100", "gfx1250")


def defined_runs(function, seed):
    rng, runs = random.Random(seed), []
    for _ in range(8):
        inputs = random_inputs(rng)
        with contextlib.suppress(Undefined):
            runs.append((inputs, Lane(inputs).run(function)))
    return runs[:4]


def check_facts(function, lane, seed):
    known = KnownBits(function)
    for value, bits in lane.values.items():
        if bits is not None and value.type in (I32, I64):
            low, high, zeros = known.of(value)
            assert low <= s(bits, value.type.bits) <= high and not bits & zeros, f"{value} of seed {seed}"


def check(seed):
    """Returns how many runs had an answer to compare."""
    function = random_function(seed)
    runs = defined_runs(function, seed)
    for name in run_passes(function, make_context(function, TARGETS[seed % len(TARGETS)])):
        for inputs, expected in runs if name in ("simplify", "addresses", "sink") else ():
            lane = Lane(inputs)
            assert lane.run(function) == expected, f"seed {seed} differs after {name}"
            if name == "simplify":
                check_facts(function, lane, seed)
    return len(runs)


@pytest.mark.parametrize("first", range(0, SEEDS, 100))
def test_passes_keep_the_stored_bytes(first):
    assert sum(map(check, range(first, first + 100))) > 100


@pytest.mark.exhaustive
def test_many_more_programs():
    assert sum(map(check, range(1000, 21000))) > 20000


def test_the_programs_reach_every_integer_rule(monkeypatch):
    fired, every = set(), set()

    def watched(rule):
        def watch(value, rewriter):
            result = rule(value, rewriter)
            fired.update([rule.__name__] if result else [])
            return result

        every.add(rule.__name__)
        return watch

    for rules in (simplify.RULES, fuse.RULES):
        for op in list(rules):
            monkeypatch.setitem(rules, op, [watched(rule) for rule in rules[op]])
    for seed in range(SEEDS):
        function = random_function(seed)
        list(run_passes(function, make_context(function, TARGETS[seed % len(TARGETS)])))
    assert every - fired == TESTED_ELSEWHERE
