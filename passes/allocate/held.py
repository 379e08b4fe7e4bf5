"""Spill the vector registers whose inactive lanes are read.

A cross-lane instruction can read inactive lanes, but an ordinary spill stores only the active ones. So
`spill.py` leaves such held registers alone. Each either keeps its register throughout, or lives in a slot and
is reloaded, in all lanes, for each instruction that reads it:

    %a = ...;  if (...) { v_readlane %a }
    becomes    %b = ...;  slot = copy %b;  if (...) { %c = copy slot (whole wave);  v_readlane %c }
"""

from __future__ import annotations

from collections.abc import Container

from llvm2amd.ir.machine import (
    GLUED,
    STACK,
    UNDEF,
    WHOLE_WAVE,
    MachineFunction,
    MachineInst,
    VReg,
    copy,
)
from llvm2amd.passes.analysis.liveness import Liveness

_REASON = "its inactive lanes are read, and it found no register to stay in"


def spill_held(function: MachineFunction, bank: int, limit: int, outcasts: Container[VReg]) -> int:
    """Spill held registers, and return how many stay in registers at the peak.

    Only the `outcasts` are spilled, unless the others would take half of `limit`; then all are.
    """
    held = {v for inst in function.instructions() for v in inst.writes if v.bank == bank and v.linear}
    if not held:
        return 0
    live = Liveness(function)
    staying = {v for v in held if v not in outcasts}
    crossing = live.numbering.subset(staying)
    taken = max(len(edge.among(crossing)) for edge in live.linear.out)
    if 2 * taken >= limit:
        staying, taken = set(), 0
    slots = {v: _stand_in(v, STACK) for v in held - staying}
    if not slots:
        return taken
    for block in function.blocks:
        out: list[MachineInst] = []
        for inst in block.insts:
            _rewrite(inst, slots, out)
        block.insts = out
    return taken


def _stand_in(v: VReg, bank: int) -> VReg:
    new = VReg(bank)
    new.original, new.linear = v.original or v, True
    return new


def _rewrite(inst: MachineInst, slots: dict[VReg, VReg], out: list[MachineInst]) -> None:
    if inst.op is UNDEF:
        out.append(inst.renamed(slots, slots))
        return
    names = {v: _stand_in(v, v.bank) for v in inst.reads + inst.writes if v in slots}
    # If the previous instruction must stay next to this one, the reloads join that chain.
    glued = out[-1].flags & GLUED if out else 0
    reloads = (v for v in names if v in inst.reads)
    out += [copy(names[v], slots[v], flags=WHOLE_WAVE | glued, reason=f"reload: {_REASON}") for v in reloads]
    out.append(inst.renamed(names, names))
    # A store takes only the lanes that are valid, so the slot keeps those that have left a loop.
    for v in (v for v in names if v in inst.writes):
        flags = WHOLE_WAVE if v in inst.reads else inst.flags & WHOLE_WAVE
        out.append(copy(slots[v], names[v], flags=flags, reason=f"spill: {_REASON}"))
