"""Move matrix accumulators to AGPRs when the VGPRs would overflow, or on gfx908 always.

Needs machine IR. An accumulator is a chain of matrix results, the C operands that they become, and
the phi variables in between. Chains that the vector unit touches least go first, until the rest fits
or the AGPRs are full.
Every other instruction reaches a moved register through a copy:

    %v1 = v_mfma ...;  v_mul_f32 %v1, ...    becomes    %a1 = v_mfma ...;  %v2 = copy %a1;  v_mul_f32 %v2, ...
"""

from __future__ import annotations

from collections import Counter, defaultdict

from llvm2amd.ir.machine import (
    AGPR,
    COPY,
    GLUED,
    UNDEF,
    VGPR,
    WHOLE_WAVE,
    MachineFunction,
    MachineInst,
    Source,
    Tuple,
    VReg,
    copy,
    copy_for,
)
from llvm2amd.isa.constants import is_inline
from llvm2amd.passes.analysis.budget import LOOP_WEIGHT, budget
from llvm2amd.passes.analysis.liveness import liveness, pressure
from llvm2amd.passes.manager import Context

_ADDEND = 2
_MARGIN = 16  # registers left for tuples that do not pack

Copies = dict[VReg, VReg]


class _Chains:
    def __init__(self, function: MachineFunction) -> None:
        self.parent: dict[VReg, VReg] = {}
        insts = list(function.instructions())
        computed = {
            v for inst in insts if not inst.op.matrix and inst.op not in (COPY, UNDEF) for v in inst.writes
        }
        self.results = [inst.writes for inst in insts if inst.op.matrix]
        for inst in insts:
            if inst.op.matrix or inst.op is COPY:
                linked = inst.writes + (_addend(inst) if inst.op.matrix else inst.reads)
                linked = tuple(v for v in linked if v.bank == VGPR and v.fixed < 0 and v not in computed)
                for v in linked:
                    self.parent[self.find(v)] = self.find(linked[0])

    def find(self, v: VReg) -> VReg:
        while (above := self.parent.setdefault(v, v)) is not v:
            self.parent[v] = v = self.parent[above]
        return v

    def accumulators(self) -> list[VReg]:
        roots = {self.find(regs[0]) for regs in self.results}
        return [v for v in list(self.parent) if self.find(v) in roots]


def _addend(inst: MachineInst) -> Tuple:
    source = inst.srcs[inst.ties[0][1] if inst.ties else _ADDEND]
    return source if type(source) is tuple else ()


def _takes_agprs(inst: MachineInst, position: int) -> bool:
    op = inst.op
    if op is COPY or op.matrix:
        return op is COPY or position >= len(op.srcs) or "a" in op.srcs[position].accepts
    # Two data operands would have to share a bank.
    lone_store = op.stores and not op.loads and not op.has_two_addresses
    return lone_store and "a" in op.srcs[position].accepts


def move_accumulators(function: MachineFunction, context: Context) -> bool:
    limits = context.analysis(budget, function)
    excess = [peaks[VGPR] - limits.vgprs for peaks in context.analysis(pressure, function)]
    forced = context.target.has_agpr_file
    if not forced and (max(excess) <= 0 or not limits.agprs):
        return False
    if not any(inst.op.matrix for inst in function.instructions()):
        return False
    chains = _Chains(function)
    for v in chains.accumulators() if forced else _worth_moving(function, context, chains, excess):
        v.bank = AGPR
    for block in function.blocks:
        shared: Copies | None = {} if forced else None
        out: list[MachineInst] = []
        for inst in block.insts:
            *copies, reader = _legalize(inst, shared)
            for each in copies if out and out[-1].flags & GLUED else ():
                each.flags |= GLUED  # or scheduling would part the chain
            out += [*copies, reader]
        block.insts = out
    return True


def _worth_moving(
    function: MachineFunction, context: Context, chains: _Chains, excess: list[int]
) -> list[VReg]:
    limits, chosen = context.analysis(budget, function), []
    members: dict[VReg, list[VReg]] = defaultdict(list)
    for v in list(chains.parent):
        members[chains.find(v)].append(v)
    cost: Counter[VReg] = Counter()
    for block in function.blocks:
        for inst in block.insts:
            if inst.op is not COPY and not inst.op.matrix:
                for v in inst.reads:
                    cost[chains.find(v)] += LOOP_WEIGHT**block.depth
    widths = {chains.find(regs[0]): len(regs) for regs in chains.results}
    live, spans = context.analysis(liveness, function), defaultdict[VReg, set[int]](set)
    chained = live.numbering.subset(chains.parent)
    for block in function.blocks:
        read = [v for inst in block.insts for v in inst.reads if v in chains.parent]
        for v in read + live.among(block, chained):
            spans[chains.find(v)].add(block.index)
    moved = [0] * len(function.blocks)
    for root in sorted(widths, key=cost.__getitem__):
        width, span = widths[root], spans[root]
        wanted = cost[root] <= width or any(moved[index] < excess[index] + _MARGIN for index in span)
        if wanted and all(moved[index] + width <= limits.agprs for index in span):
            for index in span:
                moved[index] += width
            chosen += members[root]
    return chosen


def _legalize(inst: MachineInst, shared: Copies | None) -> list[MachineInst]:
    """With VGPRs to spare, the readers in a block have `shared` copies."""
    before: list[MachineInst] = []
    srcs: list[Source] = list(inst.srcs)

    def into(bank: int, v: VReg | int) -> VReg:
        if isinstance(v, VReg) and v.bank == bank:
            return v
        if shared is not None and isinstance(v, VReg) and bank == VGPR and not v.linear:
            if v not in shared:
                shared[v] = VReg(VGPR)
                before.append(copy(shared[v], v, inst.origin))
            return shared[v]
        new = VReg(bank)
        if isinstance(v, VReg) and inst.op is not COPY:
            before.append(copy_for(inst, new, v))
        else:
            before.append(copy(new, v, inst.origin, inst.flags))
        new.linear = bool(before[-1].flags & WHOLE_WAVE)
        return new

    for position, regs in enumerate(inst.srcs):
        if type(regs) is int and inst.op is COPY and inst.writes[0].bank == AGPR:
            srcs[position] = regs if is_inline("b32", regs) else (into(VGPR, regs),)
        elif type(regs) is tuple and inst.op.matrix and regs is _addend(inst):
            srcs[position] = tuple(into(inst.writes[0].bank, v) for v in regs)
        elif type(regs) is tuple:
            moved = sum(v.bank == AGPR for v in regs)
            if moved and (moved < len(regs) or not _takes_agprs(inst, position)):
                srcs[position] = tuple(into(VGPR, v) for v in regs)
    return [*before, inst.with_operands(inst.defs, srcs)] if srcs != inst.srcs else [inst]
