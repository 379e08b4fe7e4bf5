"""The passes of the physical stage, in running order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from llvm2amd.ir.physical import Code
from llvm2amd.passes.manager import Context, Pass
from llvm2amd.passes.physical.alu_waits import insert_alu_waits
from llvm2amd.passes.physical.branches import clean_branches
from llvm2amd.passes.physical.clauses import break_replayed_runs, form_clauses
from llvm2amd.passes.physical.constant_pairs import copy_constant_pairs
from llvm2amd.passes.physical.delays import insert_delays
from llvm2amd.passes.physical.dual_issue import pair_instructions
from llvm2amd.passes.physical.effects import register_effects
from llvm2amd.passes.physical.encode import encode_function
from llvm2amd.passes.physical.entry import start_kernel
from llvm2amd.passes.physical.hazards import separate_hazards, separate_permutes
from llvm2amd.passes.physical.m0 import lift_lds_limit, tidy_m0
from llvm2amd.passes.physical.mask_rotation import rotate_masks
from llvm2amd.passes.physical.memory_model import apply_memory_model
from llvm2amd.passes.physical.overtaking import prevent_overtaking
from llvm2amd.passes.physical.shrink import shrink
from llvm2amd.passes.physical.tidy import tidy
from llvm2amd.passes.physical.vgpr_windows import select_windows
from llvm2amd.passes.physical.waits import insert_waits
from llvm2amd.passes.physical.wmma_sources import avoid_wmma_sources
from llvm2amd.passes.physical.workarounds import apply_workarounds


def _pass(
    name: str,
    run: Callable[[Code, Context], bool | None],
    after: dict[str, str],
    min_level: int = 0,
    summary: str = "",
) -> Pass:
    return Pass(
        name,
        run,
        "physical",
        after=after,
        preserves=(register_effects,),
        min_level=min_level,
        summary=summary,
    )


PASSES: tuple[Pass, ...] = (
    Pass("tidy", tidy, "physical", min_level=1),
    _pass("constant-pairs", copy_constant_pairs, {"tidy": "it drops needless moves"}, min_level=2),
    _pass("branches", clean_branches, {"tidy": "that needs code fresh from emit"}),
    _pass("memory-model", apply_memory_model, {"constant-pairs": "that needs code with no waits"}),
    _pass("workarounds", apply_workarounds, {"memory-model": "it makes the cache operations"}),
    replace(
        _pass(
            "workaround-branches",
            clean_branches,
            {"workarounds": "some of them branch", "branches": "this is the second round"},
        ),
        only_after="workarounds",
        summary="Clean the branches again, if a workaround added some.",
    ),
    _pass(
        "lds-limit",
        lift_lds_limit,
        {"tidy": "that needs code fresh from emit"},
        summary="Set M0 for the LDS accesses, where it limits their addresses.",
    ),
    _pass("m0", tidy_m0, {"workarounds": "some of them write M0", "lds-limit": "so does this"}, min_level=1),
    _pass("rotate-masks", rotate_masks, {"tidy": "that needs code fresh from emit"}, min_level=1),
    _pass(
        "wmma-sources", avoid_wmma_sources, {"workaround-branches": "it looks across the edges"}, min_level=1
    ),
    _pass(
        "shrink",
        shrink,
        {
            "rotate-masks": "a short form has its mask in VCC",
            "wmma-sources": "the registers decide the form",
            "workarounds": "it replaces long forms",
            "m0": "it knows only the long form of a move",
        },
    ),
    _pass("dual-issue", pair_instructions, {"shrink": "a pair is made of short forms"}, min_level=1),
    _pass(
        "permute-hazards",
        separate_permutes,
        {"dual-issue": "pairing may take a separator away"},
        summary="Separate a lane permute from the compare before it that wrote EXEC.",
    ),
    _pass(
        "waits",
        insert_waits,
        {
            "branches": "removing a branch changes which loads are pending",
            "memory-model": "it says what a fence waits for",
            "workarounds": "some of them are fences",
            "permute-hazards": "its filler uses a register that may be pending",
        },
    ),
    _pass("hazards", separate_hazards, {"waits": "a wait counts as a wait state"}),
    _pass(
        "replay",
        break_replayed_runs,
        {"hazards": "filling a gap may join two runs of loads"},
        summary="Break the runs of loads that could not be replayed after a page fault.",
    ),
    _pass("alu-waits", insert_alu_waits, {"hazards": "it needs the final order"}),
    _pass("overtaking", prevent_overtaking, {"replay": "it needs the final order"}),
    _pass("vgpr-windows", select_windows, {"hazards": "nothing may move once the mode is chosen"}),
    _pass(
        "clauses",
        form_clauses,
        {
            "alu-waits": "a clause holds only loads",
            "overtaking": "a clause holds only loads",
            "vgpr-windows": "a clause holds only loads",
            "replay": "it breaks runs of loads",
        },
        min_level=1,
        summary="Mark runs of loads as clauses, which the hardware issues together.",
    ),
    _pass("delays", insert_delays, {"clauses": "a hint counts the instructions that it skips"}, min_level=1),
    _pass("entry", start_kernel, {"delays": "nothing may be put in or before the sequence"}),
    replace(
        _pass("encode", encode_function, {"entry": "offsets depend on every instruction"}), new_form="bytes"
    ),
)
