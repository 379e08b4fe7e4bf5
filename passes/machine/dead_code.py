"""Remove machine instructions whose results nobody reads.

Needs machine IR. Selection emits each value where it is defined, and users that fold it into a
modifier, an address or SCC leave it unread:

    %n = v_xor_b32 0x80000000, %y;  %v = v_mul_f32 %x, -%y      becomes      %v = v_mul_f32 %x, -%y
"""

from __future__ import annotations

from llvm2amd.ir.machine import EFFECT, GLUED, MachineFunction, MachineInst, VReg
from llvm2amd.passes.manager import Context


def remove_dead_instructions(function: MachineFunction, context: Context) -> None:
    needed: set[VReg] = set()
    doubtful = [part for block in reversed(function.blocks) for part in (block.tail, block.insts) if part]
    # Only a variable of a loop is read ahead of a definition, so one round mostly does.
    while True:
        dropped: list[MachineInst] = []
        changed = [(part, kept) for part in doubtful if (kept := _sweep(part, needed, dropped)) is not part]
        if not any(v in needed for inst in dropped for v in inst.writes):
            break
        _need_sources(dropped, needed)
        doubtful = [part for part, _ in changed]
    for part, kept in changed:
        part[:] = kept


def _need_sources(insts: list[MachineInst], needed: set[VReg]) -> None:
    """Add all that the needed registers are made from. A sweep would follow only one back edge."""
    writers: dict[VReg, list[MachineInst]] = {}
    for inst in insts:
        for v in inst.writes:
            writers.setdefault(v, []).append(inst)
    work = [v for v in writers if v in needed]
    while work:
        for inst in writers.get(work.pop(), ()):
            work += [v for v in inst.reads if v not in needed]
            needed.update(inst.reads)


def _sweep(insts: list[MachineInst], needed: set[VReg], dropped: list[MachineInst]) -> list[MachineInst]:
    """What is to be kept: the same list, if that is all of it."""
    kept = []
    follower_kept = changed = False
    for inst in reversed(insts):
        flags = inst.flags
        if flags & GLUED and follower_kept:
            kept.append(inst)
        elif flags & EFFECT or any(v in needed for v in inst.writes):
            if flags & GLUED:
                inst, changed = inst.with_operands(inst.defs, inst.srcs), True
                inst.flags &= ~GLUED
            kept.append(inst)
        else:
            dropped.append(inst)
            follower_kept, changed = False, True
            continue
        for v in inst.reads:
            needed.add(v)
        follower_kept = True
    return kept[::-1] if changed else insts
