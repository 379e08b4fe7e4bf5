"""Faults to plant in the compiler, to show that the random programs can fail."""

from llvm2amd.ir.machine import copy
from llvm2amd.passes.allocate.attempt import Attempt
from llvm2amd.passes.allocate.coalesce import Coalescer
from llvm2amd.passes.allocate.spill import Spiller
from llvm2amd.passes.analysis.routes import Routes
from llvm2amd.passes.emit.frame import Frame
from llvm2amd.passes.optimize import uniformity
from llvm2amd.passes.physical import waits
from llvm2amd.passes.physical.counters import Scoreboard
from llvm2amd.passes.select import booleans, control


def _nothing(*args):
    return None


def _phis_follow_operands(original, block, found, escapes):
    awaited, found.awaited = found.awaited, set()
    changed = original(block, found, escapes)
    found.awaited = awaited
    return changed


def _no_second_visit(original, routes, block):
    before = list(routes.waiting)
    if original(routes, block):
        routes.waiting[: block.index] = before[: block.index]
    return False


def _overwrite_mask(original, sel, variable, mask):
    sel.out += [copy(new, old) for new, old in zip(variable, mask, strict=True)]


# The name of a fault: where it goes, and a replacement that is given the original and its arguments.
FAULTS = {
    "uniformity: no control dependence": (uniformity, "_mark_phis", _phis_follow_operands),
    "uniformity: no temporal divergence": (uniformity._Escapes, "note", _nothing),
    "masks: lanes that left a loop are forgotten": (Routes, "visit", _no_second_visit),
    "masks: an i1 phi loses the other lanes' bits": (control, "merge_lanes", _overwrite_mask),
    "masks: inactive bits are taken to be clear": (booleans, "is_clean", lambda *_: True),
    "masks: blocks run with no lane active": (control.ControlFlow, "_may_be_empty", _nothing),
    "allocation: copies are merged despite interference": (Coalescer, "_hold_the_same", lambda *_: True),
    "allocation: calls destroy nothing": (Attempt, "_reserve_clobbers", _nothing),
    "spilling: registers are not restored on a back edge": (Spiller, "_close_loop", _nothing),
    "spilling: two slots coincide": (Frame, "slot_offset", lambda real, frame, slot: real(frame, slot or 1)),
    "waits: counts are one too high": (Scoreboard, "count_for", lambda real, *args: real(*args) + 1),
    "waits: loads are forgotten between blocks": (
        waits._Walker,
        "walk",
        lambda real, walker, insts, state: real(walker, insts, {}),
    ),
}


def plant(name, monkeypatch):
    owner, attribute, replacement = FAULTS[name]
    original = getattr(owner, attribute)
    monkeypatch.setattr(owner, attribute, lambda *args: replacement(original, *args))
