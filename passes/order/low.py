"""The passes on low IR, in running order."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from operator import attrgetter

from llvm2amd.ir.core import Function
from llvm2amd.passes.analysis.dominators import dominators
from llvm2amd.passes.analysis.loops import loops
from llvm2amd.passes.analysis.routes import routes
from llvm2amd.passes.banks.choice import select_banks
from llvm2amd.passes.manager import Context, Pass
from llvm2amd.passes.optimize.addresses import optimize_addresses
from llvm2amd.passes.optimize.arguments import load_arguments
from llvm2amd.passes.optimize.branches import decide_branches, simplify_branches
from llvm2amd.passes.optimize.buffer_offsets import share_buffer_offsets
from llvm2amd.passes.optimize.bytewise import unpack_bytewise
from llvm2amd.passes.optimize.carries import chain_carries
from llvm2amd.passes.optimize.constant_pool import pool_constants
from llvm2amd.passes.optimize.counters import advance_exit_tests, drop_counters
from llvm2amd.passes.optimize.dead_code import remove_dead_code
from llvm2amd.passes.optimize.diamonds import merge_diamonds
from llvm2amd.passes.optimize.equal_counters import merge_counters
from llvm2amd.passes.optimize.full_waves import use_full_waves
from llvm2amd.passes.optimize.fuse import fuse
from llvm2amd.passes.optimize.half_stores import pair_half_stores
from llvm2amd.passes.optimize.indexing import expand_indexing
from llvm2amd.passes.optimize.joins import merge_joins
from llvm2amd.passes.optimize.masks import share_bounds
from llvm2amd.passes.optimize.merge import merge_accesses
from llvm2amd.passes.optimize.motion import hoist_invariants, sink_values
from llvm2amd.passes.optimize.normalize import normalize_cfg
from llvm2amd.passes.optimize.pairing import pair_floats
from llvm2amd.passes.optimize.release_lanes import release_lanes
from llvm2amd.passes.optimize.scaled_counters import scale_counters
from llvm2amd.passes.optimize.simplify import simplify
from llvm2amd.passes.optimize.strides import step_by_strides
from llvm2amd.passes.optimize.transposing import transpose_pairs
from llvm2amd.passes.optimize.uniformity import mark_divergence
from llvm2amd.passes.optimize.wave_atomics import combine_atomics, has_atomics_to_combine
from llvm2amd.passes.optimize.wide_bounds import narrow_bounds
from llvm2amd.passes.optimize.wrapping import guard_wrapping
from llvm2amd.passes.select.driver import select_instructions
from llvm2amd.passes.select.lane_loops import write_lane_loops

_CFG = (dominators, loops)


def _optional(
    name: str,
    run: Callable[[Function, Context], bool | None],
    after: Mapping[str, str],
    min_level: int = 1,
    summary: str = "",
) -> Pass:
    """A pass that leaves the control flow alone."""
    return Pass(name, run, "low", after=after, preserves=_CFG, min_level=min_level, summary=summary)


PASSES = (
    Pass("diamonds", merge_diamonds, "low", min_level=2),
    Pass(
        "simplify",
        simplify,
        "low",
        after={"diamonds": "it brings equal values together"},
        needs=(dominators,),
        preserves=_CFG,
        min_level=1,
    ),
    Pass(
        "decide-branches",
        decide_branches,
        "low",
        after={"simplify": "it decides conditions"},
        min_level=1,
        summary="Turns the branches whose condition is known into jumps.",
    ),
    Pass(
        "simplify-branches",
        simplify_branches,
        "low",
        after={"decide-branches": "it leaves chains of blocks"},
        min_level=1,
        summary="Removes repeated branches, turns tiny ones into selects, and joins chains of blocks.",
    ),
    Pass(
        "simplify-again",
        simplify,
        "low",
        after={"decide-branches": "phis have lost operands", "simplify-branches": "it joins the blocks"},
        only_after="decide-branches",
        preserves=_CFG,
        min_level=1,
        summary="Simplifies again, if a branch was decided.",
    ),
    Pass("joins", merge_joins, "low", after={"simplify-again": "more joins are empty by then"}, min_level=1),
    Pass(
        "wrapping",
        guard_wrapping,
        "low",
        after={"simplify-again": "its loads should share a block, and its own branch should stay"},
        min_level=2,
    ),
    Pass(
        "normalize-for-atomics",
        normalize_cfg,
        "low",
        after={"wrapping": "it adds blocks", "joins": "it changes edges"},
        when=has_atomics_to_combine,
        min_level=2,
        summary="Normalises control flow early, if there are atomics that one lane might do for all.",
    ),
    Pass(
        "uniformity-for-atomics",
        mark_divergence,
        "low",
        after={"normalize-for-atomics": "it needs reducible loops in order"},
        only_after="normalize-for-atomics",
        preserves=_CFG,
        min_level=2,
        summary="Marks divergent values, to show which of those atomics are uniform.",
    ),
    Pass(
        "wave-atomics",
        combine_atomics,
        "low",
        after={"uniformity-for-atomics": "the address and the operand must be uniform"},
        only_after="uniformity-for-atomics",
        min_level=2,
    ),
    Pass("normalize-cfg", normalize_cfg, "low", new_form="normalised control flow"),
    Pass(
        "uniformity-for-holds",
        mark_divergence,
        "low",
        after={"normalize-cfg": "it needs reducible loops in order"},
        when=attrgetter("holds_lanes"),
        preserves=_CFG,
        summary="Marks divergent values, if inactive lanes are read.",
    ),
    Pass(
        "release-lanes",
        release_lanes,
        "low",
        after={"uniformity-for-holds": "it needs to know where lanes wait"},
        only_after="uniformity-for-holds",
        preserves=_CFG,
    ),
    Pass(
        "uniformity",
        mark_divergence,
        "low",
        after={"release-lanes": "a hold hides that its operand is uniform"},
        preserves=_CFG,
        min_level=1,
    ),
    replace(
        _optional("full-waves", use_full_waves, {"uniformity": "it asks where lanes wait"}, min_level=2),
        when=attrgetter("full_waves"),
    ),
    _optional("equal-counters", merge_counters, {"release-lanes": "a hold names its own phi"}, min_level=2),
    _optional("indexing", expand_indexing, {"uniformity": "only a uniform index can choose a register"}),
    _optional("addresses", optimize_addresses, {"uniformity": "a base is uniform and an index is not"}),
    _optional("counters", drop_counters, {"addresses": "it needs the new phis"}, min_level=2),
    _optional("scale-counters", scale_counters, {"addresses": "it leaves fewer uses of them"}, min_level=2),
    _optional(
        "exit-tests",
        advance_exit_tests,
        {"counters": "it writes tests", "scale-counters": "it changes steps"},
        min_level=2,
        summary="Tests a loop's counter after its step, so that the old value needs no register.",
    ),
    _optional("wide-bounds", narrow_bounds, {"addresses": "it frees other uses of the sums"}, min_level=2),
    _optional("masks", share_bounds, {"wide-bounds": "it leaves rows of 32-bit checks"}, min_level=2),
    _optional("arguments", load_arguments, {"addresses": "it reads the offsets"}),
    _optional("merge", merge_accesses, {"addresses": "neighbours must share their base"}),
    _optional("bytewise", unpack_bytewise, {"merge": "it joins the bytes into dwords"}, min_level=2),
    _optional(
        "strides",
        step_by_strides,
        {"masks": "it reads flags, which are dropped here", "merge": "it reads the alignment of products"},
        min_level=2,
    ),
    _optional(
        "carries",
        chain_carries,
        {"counters": "it cannot see into a carry chain", "strides": "nor can that"},
        min_level=2,
    ),
    _optional(
        "buffer-offsets",
        share_buffer_offsets,
        {"carries": "it reads flags, which are dropped here", "strides": "it leaves sums"},
        min_level=2,
    ),
    _optional("transpose", transpose_pairs, {"merge": "it makes the tuples"}, min_level=2),
    _optional(
        "hoist",
        hoist_invariants,
        {
            "merge": "it may move a base inside a loop",
            "strides": "a loop seldom changes its strides",
            "transpose": "it leaves pairs of invariant values",
        },
        min_level=2,
        summary="Moves pure values out of the loops that do not change them.",
    ),
    Pass(
        "banks-for-fusion",
        select_banks,
        "low",
        preserves=_CFG,
        min_level=1,
        new_form="values that have banks",
        summary="Gives each value a first bank, since uniform work on the vector unit can be fused too.",
    ),
    _optional(
        "fuse",
        fuse,
        {
            "banks-for-fusion": "only vector instructions are fused",
            "hoist": "it must not fold invariant work into a loop",
        },
    ),
    Pass("dead-code", remove_dead_code, "low", after={"fuse": "it leaves the parts behind"}, preserves=_CFG),
    _optional("pair", pair_floats, {"dead-code": "dead products must not be paired"}, min_level=2),
    _optional("half-stores", pair_half_stores, {"dead-code": "it counts uses"}, min_level=2),
    _optional(
        "sink",
        sink_values,
        {"dead-code": "a dead use would hold a value back"},
        min_level=2,
        summary="Moves pure values down into the branches that use them.",
    ),
    _optional("constant-pool", pool_constants, {"sink": "it serves each block where it stands"}, min_level=2),
    Pass(
        "final-uniformity",
        mark_divergence,
        "low",
        preserves=_CFG,
        new_form="exact marks of divergence",
        summary="Marks divergent values afresh, now that the optimiser has finished.",
    ),
    Pass(
        "lane-loops",
        write_lane_loops,
        "low",
        after={"dead-code": "nothing may take the first lane's value for the lane's own"},
    ),
    Pass(
        "normalize-lane-loops",
        normalize_cfg,
        "low",
        after={"lane-loops": "it adds loops"},
        only_after="lane-loops",
        summary="Normalises control flow again, if loops over lanes were added.",
    ),
    Pass(
        "uniformity-of-lane-loops",
        mark_divergence,
        "low",
        after={"normalize-lane-loops": "it needs reducible loops in order"},
        only_after="normalize-lane-loops",
        preserves=_CFG,
        summary="Marks divergent values again, if loops over lanes were added.",
    ),
    Pass(
        "banks",
        select_banks,
        "low",
        after={"uniformity-of-lane-loops": "only a uniform value can be scalar"},
        preserves=_CFG,
    ),
    Pass(
        "select",
        select_instructions,
        "low",
        after={"banks": "the bank picks the opcode"},
        needs=(routes,),
        new_form="machine IR",
    ),
)
