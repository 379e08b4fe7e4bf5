"""Drop the branch that skips a short block when no lane is active.

Needs machine IR. Vector arithmetic and plain stores do nothing under an empty EXEC, and scalar arithmetic
only makes values that no lane will use, so running a few of them costs less than testing first.

    s_cbranch_execz join;  v_mov_b32 ...;  join:      becomes      v_mov_b32 ...;  join:
"""

from __future__ import annotations

from itertools import pairwise

from llvm2amd.ir.machine import COPY, EFFECT, SGPR, UNDEF, WHOLE_WAVE, MachineFunction, MachineInst
from llvm2amd.passes.manager import Context

_SHORT = 6


def _is_harmless(inst: MachineInst) -> bool:
    if inst.op is COPY or inst.op is UNDEF:
        return True
    if inst.op.stores and not inst.op.loads and inst.op.unit in ("lds", "vmem", "flat"):
        return inst.access is not None and inst.access.simple and not inst.flags & WHOLE_WAVE
    if inst.flags & (EFFECT | WHOLE_WAVE):
        return False
    reads_a_lane = inst.op.unit == "valu" and inst.writes[0].bank == SGPR and inst.op.defs[0].type != "mask"
    return inst.op.unit in ("valu", "salu") and not reads_a_lane


def remove_skips(function: MachineFunction, context: Context) -> bool:
    changed = False
    for entry, body in pairwise(function.blocks):
        if entry.logical or len(entry.succs) != 2 or body.succs != entry.succs[:1]:
            continue
        keeps_exec = not any(inst.flags & EFFECT for inst in body.tail[:-1])
        # A lane mask is the only scalar that the block hands on, and those are merged under EXEC.
        short = sum(inst.op is not COPY for inst in body.insts) <= _SHORT
        if keeps_exec and short and all(map(_is_harmless, body.insts)):
            del entry.tail[-2], entry.succs[0]
            changed = True
    return changed
