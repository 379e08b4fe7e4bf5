"""Remove machine instructions whose results nobody reads.

Needs machine IR. Selection emits each value where it is defined, and users that fold it into a
modifier, an address or SCC leave it unread:

    %n = v_xor_b32 0x80000000, %y;  %v = v_mul_f32 %x, -%y      becomes      %v = v_mul_f32 %x, -%y
"""

from __future__ import annotations

from itertools import count

from llvm2amd.ir.machine import EFFECT, GLUED, MachineFunction, MachineInst, VReg
from llvm2amd.passes.manager import Context


def remove_dead_instructions(function: MachineFunction, context: Context) -> None:
    needed: set[VReg] = set()
    parts = [part for block in function.blocks for part in (block.insts, block.tail)]
    # Only a variable of a loop is read ahead of a definition, so two rounds nearly always do.
    for rounds in count(1):
        dropped: set[VReg] = set()
        kept = [_sweep(part, needed, dropped) for part in reversed(parts)]
        if needed.isdisjoint(dropped):
            break
        if rounds > 1:
            _need_sources(parts, needed)
    in_order = reversed(kept)
    for block in function.blocks:
        block.insts, block.tail = next(in_order), next(in_order)


def _need_sources(parts: list[list[MachineInst]], needed: set[VReg]) -> None:
    """Add all that the needed registers are made from. A sweep would follow only one back edge."""
    writers: dict[VReg, list[MachineInst]] = {}
    for part in parts:
        for inst in part:
            for v in inst.writes:
                writers.setdefault(v, []).append(inst)
    work = list(needed)
    while work:
        for inst in writers.get(work.pop(), ()):
            work += [v for v in inst.reads if v not in needed]
            needed.update(inst.reads)


def _sweep(insts: list[MachineInst], needed: set[VReg], dropped: set[VReg]) -> list[MachineInst]:
    kept = []
    follower_kept = False
    for inst in reversed(insts):
        flags = inst.flags
        if flags & GLUED and follower_kept:
            kept.append(inst)
        elif flags & EFFECT or any(v in needed for v in inst.writes):
            if flags & GLUED:
                inst = inst.with_operands(inst.defs, inst.srcs)
                inst.flags &= ~GLUED
            kept.append(inst)
        else:
            dropped.update(inst.writes)
            follower_kept = False
            continue
        for v in inst.reads:
            needed.add(v)
        follower_kept = True
    kept.reverse()
    return kept
