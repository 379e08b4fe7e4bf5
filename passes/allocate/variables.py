"""Before spilling, give a phi, its variable and its operands one name, so that they get one slot."""

from __future__ import annotations

from llvm2amd.ir.machine import COPY, MachineFunction, MachineInst, VReg
from llvm2amd.passes.allocate.coalesce import Coalescer, Group
from llvm2amd.passes.allocate.ranges import LiveRanges
from llvm2amd.passes.analysis.liveness import Liveness

Parts = tuple[list[MachineInst], list[MachineInst]]


def _bound_results(function: MachineFunction) -> dict[VReg, set[VReg]]:
    """Results whose place an instruction dictates, each with the operands that must not share its name."""
    bound: dict[VReg, set[VReg]] = {}
    for inst in function.instructions():
        if len(inst.writes) > 1 or inst.ties:
            bound |= {v: set() for v in inst.writes}
        for result, source in inst.ties:
            new, old = inst.defs[result], inst.srcs[source]
            if type(new) is tuple and type(old) is tuple:
                for v, own in zip(new, old, strict=True):
                    bound[v] = {each for each in inst.reads if each is not own or inst.reads.count(own) > 1}
    return bound


def _compatible(a: Group, b: Group, bound: dict[VReg, set[VReg]]) -> bool:
    members = a.members.keys() | b.members.keys()
    dictated = [v for v in members if v in bound]
    return not dictated or (len(dictated) == 1 and members.isdisjoint(bound[dictated[0]]))


def merge_variables(function: MachineFunction) -> list[Parts]:
    """Each block's instructions and tail under the new names. The function is left as it is."""
    related = [inst for inst in function.instructions() if inst.op is COPY or inst.ties]
    live = Liveness(function, only={v for inst in related for v in inst.reads + inst.writes})
    coalescer = Coalescer(LiveRanges(function, live), aligned_vectors=False)
    bound = _bound_results(function)
    deepest_first = sorted(function.blocks, key=lambda block: -block.depth)
    for inst in [inst for block in deepest_first for inst in block.insts + block.tail]:
        if inst.op is COPY and inst.reads:
            a, b = inst.writes[0], inst.reads[0]
            alike = (a.bank, a.linear) == (b.bank, b.linear)
            if alike and _compatible(coalescer.group(a), coalescer.group(b), bound):
                coalescer.merge(a, b)
    names = {v: next(iter(group.members)) for v, group in coalescer.groups.items()}
    return [(_renamed(block.insts, names), _renamed(block.tail, names)) for block in function.blocks]


def _renamed(insts: list[MachineInst], names: dict[VReg, VReg]) -> list[MachineInst]:
    renamed = (inst.renamed(names, names) for inst in insts)
    return [inst for inst in renamed if inst.op is not COPY or inst.reads != inst.writes]
