"""Where registers would spill, compute cheap values again in the blocks that read them.

Needs machine IR. LLVM's optimiser hoists every address out of a loop, though most are one addition away
from a few others. This takes constants, and values whose operands are live anyway or serve several.

    %a = v_add %base, 64;  loop: ds_load %a      becomes      loop: %b = v_add %base, 64;  ds_load %b
"""

from __future__ import annotations

from collections import Counter

from llvm2amd.ir.machine import (
    AGPR,
    COPY,
    GLUED,
    SGPR,
    VGPR,
    MachineBlock,
    MachineFunction,
    MachineInst,
    VReg,
)
from llvm2amd.passes.analysis.budget import LOOP_WEIGHT, budget, spending_limit
from llvm2amd.passes.analysis.liveness import liveness, pressure
from llvm2amd.passes.convention import reserved_registers
from llvm2amd.passes.manager import Context

_SHARERS = 3  # so many values pay for keeping an operand live in their place


def _recipes(function: MachineFunction) -> dict[VReg, tuple[MachineBlock, MachineInst]]:
    """The values that one instruction makes, and would make the same wherever they are live."""
    definitions = Counter([v for inst in function.instructions() for v in inst.writes])
    in_tails = {v for block in function.blocks for inst in block.tail for v in inst.reads}
    found = {}
    for block in function.blocks:
        glued = False
        for inst in block.insts:
            constant = inst.op is COPY and not inst.reads
            cheap = constant or (inst.op.is_cheap_integer and inst.op.form in ("", "e64"))
            plain = cheap and not (inst.flags or glued)
            glued = bool(inst.flags & GLUED)
            if not plain or len(inst.writes) != 1 or inst.writes[0] in in_tails:
                continue
            # A later trip may overwrite an SGPR while the lanes that have left still need the old result.
            lasts = not block.depth or all(v.bank == VGPR for v in inst.reads)
            virtual = all(type(source) in (tuple, int) for source in inst.srcs)
            if lasts and virtual and all(_is_plain(v, definitions) for v in inst.reads + inst.writes):
                found[inst.writes[0]] = block, inst
    return found


def _is_plain(v: VReg, definitions: Counter[VReg]) -> bool:
    return definitions[v] == 1 and v.fixed < 0 and v.linear == (v.bank == SGPR)


def _choose(
    function: MachineFunction, context: Context, excess: dict[int, list[int]]
) -> dict[VReg, MachineInst]:
    """Those that are read least often go first, for each block that is over its limit."""
    live, recipes = context.analysis(liveness, function), _recipes(function)
    cost: Counter[VReg] = Counter()
    for block in function.blocks:
        for v in {v for inst in block.insts for v in inst.reads if v in recipes}:
            cost[v] += LOOP_WEIGHT**block.depth
    rank = {v: rank for rank, v in enumerate(sorted(recipes, key=cost.__getitem__))}
    chosen: dict[VReg, MachineInst] = {}
    kept: set[VReg] = set()  # their operands
    for bank, over in excess.items():
        candidates = live.numbering.subset([v for v in recipes if v.bank == bank])  # that leave a block
        taken = live.numbering.subset([])
        for block in sorted(function.blocks, key=lambda block: -over[block.index]):
            if over[block.index] <= 0:
                break
            need = over[block.index] - len(live.among(block, taken))
            if need <= 0:
                continue
            passing = sorted(live.among(block, candidates), key=rank.__getitem__)
            sharers = Counter([source for v in passing for source in recipes[v][1].reads])
            for v in passing:
                inst = recipes[v][1]
                if need <= 0 or v in chosen or v in kept or not chosen.keys().isdisjoint(inst.reads):
                    continue
                new = [
                    source for source in inst.reads if not live.is_out(block, source) and source not in kept
                ]
                if all(sharers[source] >= _SHARERS for source in new):
                    chosen[v] = inst
                    taken = taken.changed([], [v])
                    kept.update(inst.reads)
                    need -= 1 - sum(source.bank == bank for source in new)
    return chosen


def _rewrite(block: MachineBlock, chosen: dict[VReg, MachineInst]) -> None:
    out: list[MachineInst] = []
    names: dict[VReg, VReg] = {}
    chain = 0  # where the instructions start that are glued to the present one; a scalar one may change SCC
    for inst in block.insts:
        if inst.writes and inst.writes[0] in chosen:
            continue
        for v in inst.reads:
            if v in chosen and v not in names:
                names[v] = VReg(v.bank)
                out.insert(chain, chosen[v].renamed({}, names))
                chain += 1
        out.append(inst.renamed(names, {}) if names else inst)
        if not inst.flags & GLUED:
            chain = len(out)
    block.insts[:] = out


def remake_values(function: MachineFunction, context: Context) -> bool:
    limits, peaks = context.analysis(budget, function), context.analysis(pressure, function)
    reserved = reserved_registers(function, context.target, limits.spare) & ((1 << limits.sgprs) - 1)
    room = {SGPR: limits.sgprs - reserved.bit_count(), VGPR: limits.vgprs}
    spare = {SGPR: 0, VGPR: limits.agprs - max(each[AGPR] for each in peaks)}  # which hold a value as cheaply
    full = [bank for bank in room if max(each[bank] for each in peaks) > room[bank] + spare[bank]]
    excess = {bank: [each[bank] - spending_limit(room[bank]) for each in peaks] for bank in full}
    chosen = _choose(function, context, excess) if excess else {}
    for block in function.blocks if chosen else ():
        _rewrite(block, chosen)
    return bool(chosen)
