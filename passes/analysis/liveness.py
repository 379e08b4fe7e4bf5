"""Which virtual registers are live at the edges of each machine block, and how many at the peak."""

from __future__ import annotations

from typing import TYPE_CHECKING

from llvm2amd.ir.machine import BANKS, COPY, EARLY, PINNED, MachineBlock, MachineFunction, VReg
from llvm2amd.location import NOWHERE
from llvm2amd.passes.analysis.work import MAX_LIVE_ACROSS_BLOCKS, too_many_live_values

if TYPE_CHECKING:
    from llvm2amd.passes.manager import Context


_NONE: set[VReg] = set()
_PASSING_THROUGH = 8  # live registers for each instruction, beyond which copying their set is the slower way


class Live:
    """By `MachineBlock.index`. Most blocks change little, so they share sets: never change one."""

    def __init__(self, into: list[set[VReg]]) -> None:
        self.into = into
        self.out: list[set[VReg]] = [_NONE] * len(into)


class Liveness:
    """The linear registers on the linear CFG, and the others on the logical one."""

    def __init__(self, function: MachineFunction) -> None:
        blocks = function.blocks
        linear: list[set[VReg]] = []  # what each block reads before it writes it
        logical: list[set[VReg]] = []
        defined: list[set[VReg]] = []
        for block in blocks:
            reads: set[VReg] = set()
            writes: set[VReg] = set()
            if len(blocks) > 1:
                for inst in reversed(block.insts + block.tail):
                    inst.step_back(reads)
                    for v in inst.writes:
                        writes.add(v)
            linear.append({v for v in reads if v.linear} or _NONE)
            logical.append({v for v in reads if not v.linear} or _NONE)
            defined.append(writes or _NONE)
        self.logical = _solve(blocks, [block.logical_succs for block in blocks], logical, defined, None)
        self.linear = _solve(
            blocks, [block.succs for block in blocks], linear, defined, _first_defined(linear, defined)
        )

    def out(self, block: MachineBlock) -> set[VReg]:
        """It may be shared, as in `Live`."""
        return _union(self.linear.out[block.index], self.logical.out[block.index])


def _union(a: set[VReg], b: set[VReg]) -> set[VReg]:
    """One of the two itself, if it has all."""
    larger, smaller = (a, b) if len(a) >= len(b) else (b, a)
    return larger if a is b or not smaller or smaller <= larger else larger | smaller


def _union_of(sets: list[set[VReg]]) -> set[VReg]:
    if len(sets) > 2:
        return set().union(*sets)
    return _union(sets[0], sets[-1]) if sets else _NONE


def _without(live: set[VReg], lost: list[VReg]) -> set[VReg]:
    return live.difference(lost) if lost else live


def _first_defined(exposed: list[set[VReg]], defined: list[set[VReg]]) -> list[set[VReg]]:
    """For each block, the exposed registers that no earlier one defines; then those that none defines."""
    wanted: set[VReg] = set().union(*exposed)
    first = []
    for writes in defined:
        first.append(writes & wanted or _NONE)
        wanted -= first[-1]
    return [*first, wanted]


def _solve(
    blocks: list[MachineBlock],
    succs: list[list[MachineBlock]],
    exposed: list[set[VReg]],
    defined: list[set[VReg]],
    first: list[set[VReg]] | None,
) -> Live:
    live = Live(exposed.copy())
    headers = [succ.index for index, targets in enumerate(succs) for succ in targets if succ.index <= index]
    sizes = None
    while sizes != (sizes := [len(live.into[header]) for header in headers]):
        later: set[VReg] = set()  # the registers that are first defined after the block
        total = 0
        for index in reversed(range(len(succs))):
            out = _union_of([live.into[succ.index] for succ in succs[index]])
            if first is not None:
                later |= first[index + 1]
            if len(succs[index]) > 1 and not later.isdisjoint(out):
                # The wave skips a block when no lane is active, so a path can miss a definition. No lane
                # reaches the uses on that path either, so a register is never live ahead of its first
                # definition.
                out = out - later
            if len(out) != len(live.out[index]):
                lost = [v for v in defined[index] if v in out and v not in exposed[index]]
                live.out[index] = out
                live.into[index] = _union(_without(out, lost), exposed[index])
            total += len(out)
            if total > MAX_LIVE_ACROSS_BLOCKS:
                raise too_many_live_values(next((inst.origin for inst in blocks[index].insts), NOWHERE))
    return live


def liveness(function: MachineFunction, context: Context) -> Liveness:
    return Liveness(function)


def _by_bank(registers: set[VReg]) -> list[int]:
    count = [0] * len(BANKS)
    for v in registers:
        count[v.bank] += 1
    return count


def block_peaks(block: MachineBlock, live_out: set[VReg]) -> list[int]:
    """The most registers of each bank that the block needs at once, if its phi copies are coalesced."""
    return _peaks(block, [live_out], _by_bank(live_out))


def _peaks(block: MachineBlock, live_out: list[set[VReg]], count: list[int]) -> list[int]:
    """`live_out` comes in parts, and `count` is how many they hold, by bank."""
    insts = block.insts + block.tail
    live: set[VReg] = set()
    for part in live_out:
        if len(part) > _PASSING_THROUGH * len(insts):  # Only those that the block names can matter.
            live |= {v for inst in insts for v in inst.reads + inst.writes if v in part}
        else:
            live |= part
    for position in reversed(range(len(block.insts))):
        inst = insts[position]
        if not inst.flags & PINNED:
            break
        if (
            inst.op is COPY
            and inst.reads
            and inst.writes[0] in live
            and inst.writes[0].bank == inst.reads[0].bank
        ):
            live.remove(inst.writes[0])
            count[inst.reads[0].bank] -= inst.reads[0] in live
            live.add(inst.reads[0])
            del insts[position]
    peaks = count.copy()
    for inst in reversed(insts):
        early = inst.flags & EARLY and not inst.ties
        for v in inst.reads if early else inst.writes:
            if v not in live:
                live.add(v)
                count[v.bank] += 1
        for v in inst.writes:
            if count[v.bank] > peaks[v.bank]:
                peaks[v.bank] = count[v.bank]
            if v in live:
                live.remove(v)
                count[v.bank] -= 1
        for v in inst.reads:
            if v not in live:
                live.add(v)
                count[v.bank] += 1
    return [max(peaks[bank], count[bank]) for bank in range(len(count))]


def pressure(function: MachineFunction, context: Context) -> list[list[int]]:
    """`block_peaks` of each block."""
    live = context.analysis(liveness, function)
    counts: dict[int, list[int]] = {}  # by the identity of a set, which many blocks may share
    found = []
    for block in function.blocks:
        parts = [live.linear.out[block.index], live.logical.out[block.index]]
        a, b = [counts.get(id(part)) or counts.setdefault(id(part), _by_bank(part)) for part in parts]
        found.append(_peaks(block, parts, [a[bank] + b[bank] for bank in range(len(a))]))
    return found
