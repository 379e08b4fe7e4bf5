"""Where registers would spill, use values up before the branches that they would wait through.

Needs machine IR. A vector instruction that frees as many registers as it takes moves up to the
earliest block that has its operands and runs with the same lanes. That keeps a tile loaded from LDS
from staying live across a row of guarded loads:

    %a = ds_load;  if (...) { load };  %d = v_wmma %a, ...    becomes    %a = ds_load;  %d = v_wmma %a, ...;  if ...
"""

from __future__ import annotations

from collections import Counter

from llvm2amd.ir.machine import EFFECT, GLUED, PINNED, VGPR, MachineBlock, MachineFunction, MachineInst, VReg
from llvm2amd.isa.registers import Reg
from llvm2amd.passes.analysis.liveness import pressure
from llvm2amd.passes.machine.budget import budget
from llvm2amd.passes.manager import Context


def _is_movable(inst: MachineInst, reads: Counter[VReg], writes: Counter[VReg]) -> bool:
    if inst.op.unit != "valu" or inst.flags & (EFFECT | GLUED | PINNED) or inst.op.reads:
        return False
    if any(type(each) is Reg for each in inst.srcs) or any(writes[v] > 1 for v in inst.reads + inst.writes):
        return False
    freed = sum(v.bank == VGPR and reads[v] == 1 for v in inst.reads)
    return all(v.bank == VGPR for v in inst.writes) and freed >= len(inst.writes)


def _insert_before_exit(block: MachineBlock, moved: list[MachineInst]) -> None:
    end = len(block.insts)
    while end and block.insts[end - 1].flags & PINNED and not block.insts[end - 1].flags & EFFECT:
        if not {*block.insts[end - 1].writes}.isdisjoint(v for inst in moved for v in inst.reads):
            break
        end -= 1
    block.insts[end:end] = moved


def consume_early(function: MachineFunction, context: Context) -> bool:
    peaks = context.analysis(pressure, function)
    if max(each[VGPR] for each in peaks) <= context.analysis(budget, function).vgprs:
        return False
    # Nothing may cross a change of the float mode, or a request to keep the order.
    if any(
        inst.flags & PINNED and inst.flags & EFFECT for block in function.blocks[1:] for inst in block.insts
    ):
        return False
    reads = Counter(v for inst in function.instructions() for v in inst.reads)
    writes = Counter(v for inst in function.instructions() for v in inst.writes)
    home: dict[VReg, int] = {}
    arrivals: dict[MachineBlock, list[MachineInst]] = {}
    for block in function.blocks:
        kept = []
        for inst in block.insts:
            place = block
            if block.same_lanes and _is_movable(inst, reads, writes):
                earliest = max((home.get(v, block.index) for v in inst.reads), default=block.index)
                while place.same_lanes and place.same_lanes[0].index >= earliest:
                    place = place.same_lanes[0]
            (kept if place is block else arrivals.setdefault(place, [])).append(inst)
            home.update(dict.fromkeys(inst.writes, place.index))
        block.insts = kept
    for block, moved in arrivals.items():
        _insert_before_exit(block, moved)
    return bool(arrivals)
