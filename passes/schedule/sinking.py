"""Where registers would spill, put off a load until after the branches that it would wait through.

Needs machine IR. A load moves down to the one block that reads it, if that block runs with the same
lanes and nothing in between may write its memory:

    %a = ds_load;  if (...) { ... };  use %a      becomes      if (...) { ... };  %a = ds_load;  use %a
"""

from __future__ import annotations

from collections import Counter

from llvm2amd.ir.machine import EFFECT, PINNED, VGPR, MachineBlock, MachineFunction, MachineInst, VReg
from llvm2amd.ir.memory import Access, may_overlap
from llvm2amd.ir.types import FLAT
from llvm2amd.passes.analysis.budget import budget
from llvm2amd.passes.analysis.liveness import pressure
from llvm2amd.passes.manager import Context

_EVERYTHING = Access(FLAT)


class _Sinker:
    """Walks backwards, so all readers and all later writes to memory have been seen."""

    def __init__(self, function: MachineFunction) -> None:
        self.definitions = Counter(v for inst in function.instructions() for v in inst.writes)
        self.readers: dict[VReg, set[MachineBlock]] = {}
        self.next_write: dict[Access, int] = {}  # the nearest later block that writes each kind of memory
        self.chain: dict[MachineBlock, MachineBlock] = {}  # the first block with the same lanes
        for block in function.blocks:
            self.chain[block] = self.chain[block.same_lanes[0]] if block.same_lanes else block

    def destination(self, inst: MachineInst, block: MachineBlock) -> MachineBlock:
        access = inst.access
        if inst.flags & EFFECT or not inst.op.loads or not isinstance(access, Access):
            return block
        if any(self.definitions[v] > 1 for v in inst.reads + inst.writes) or inst.writes[0].bank != VGPR:
            return block
        place, *others = set().union(*(self.readers.get(v, ()) for v in inst.writes)) or [block]
        if others or self.chain[place] is not self.chain[block]:
            return block
        blocked = any(
            index < place.index and may_overlap(access, kind) for kind, index in self.next_write.items()
        )
        return block if blocked else place

    def note(self, inst: MachineInst, block: MachineBlock) -> None:
        for v in inst.reads:
            self.readers.setdefault(v, set()).add(block)
        if inst.flags & EFFECT:
            access = inst.access if inst.access is not None and inst.op.stores else _EVERYTHING
            self.next_write[Access(access.space) if access.simple else _EVERYTHING] = block.index


def sink_loads(function: MachineFunction, context: Context) -> bool:
    peak = max(each[VGPR] for each in context.analysis(pressure, function))
    if peak <= context.analysis(budget, function).vgprs or len(function.blocks) == 1:
        return False
    sinker = _Sinker(function)
    arrivals: dict[MachineBlock, list[MachineInst]] = {}
    for block in reversed(function.blocks):
        kept: list[MachineInst] = []
        for inst in reversed(block.insts):
            place = sinker.destination(inst, block)
            (kept if place is block else arrivals.setdefault(place, [])).append(inst)
            sinker.note(inst, place)
        if len(kept) < len(block.insts):
            block.insts[:] = kept[::-1]
    for block, moved in arrivals.items():
        phis = next(
            (at for at, inst in enumerate(block.insts) if not _reads_phi(inst, sinker)), len(block.insts)
        )
        block.insts[phis:phis] = reversed(moved)
    return bool(arrivals)


def _reads_phi(inst: MachineInst, sinker: _Sinker) -> bool:
    return inst.flags == PINNED and bool(inst.reads) and sinker.definitions[inst.reads[0]] > 1
