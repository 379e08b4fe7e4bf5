"""Which virtual registers are live at the edges of each machine block, and how many at the peak."""

from __future__ import annotations

from typing import TYPE_CHECKING

from llvm2amd.ir.machine import BANKS, COPY, EARLY, PINNED, MachineBlock, MachineFunction, VReg
from llvm2amd.location import NOWHERE
from llvm2amd.passes.analysis.live_set import LiveSet, bank_of, page_number
from llvm2amd.passes.analysis.work import MAX_LIVE_ACROSS_BLOCKS, too_many_live_values

if TYPE_CHECKING:
    from llvm2amd.passes.manager import Context


_PASSING_THROUGH = 8  # live registers for each instruction, beyond which copying their set is the slower way


class Live:
    """By `MachineBlock.index`."""

    def __init__(self, into: list[LiveSet], out: list[LiveSet]) -> None:
        self.into, self.out = into, out


class Liveness:
    """The linear registers on the linear CFG, and the others on the logical one. All, or `only` some."""

    def __init__(self, function: MachineFunction, only: set[VReg] | None = None) -> None:
        blocks = function.blocks
        solver = _Solver(blocks, only)
        self.page_of = solver.page_of
        self.logical = solver.solve([block.logical_succs for block in blocks], solver.logical, False)
        self.linear = solver.solve([block.succs for block in blocks], solver.linear, True)

    def out(self, block: MachineBlock) -> set[VReg]:
        found = self.logical.out[block.index].members()
        for page in self.linear.out[block.index].pages.values():
            found.update(page)
        return found

    def named_out(self, block: MachineBlock) -> set[VReg]:
        """`out`, which may lack those that the block does not name."""
        size = self.linear.out[block.index].size + self.logical.out[block.index].size
        if size <= _PASSING_THROUGH * (len(block.insts) + len(block.tail)):
            return self.out(block)
        return {
            v for inst in block.insts + block.tail for v in inst.reads + inst.writes if self.is_out(block, v)
        }

    def among(self, block: MachineBlock, wanted: set[VReg]) -> list[VReg]:
        """Those that are in `out`."""
        return self.linear.out[block.index].among(wanted) + self.logical.out[block.index].among(wanted)

    def is_out(self, block: MachineBlock, v: VReg) -> bool:
        return v in (self.linear if v.linear else self.logical).out[block.index]

    def count_out(self, block: MachineBlock) -> list[int]:
        """How many of `out` are in each bank."""
        count = [0] * len(BANKS)
        for live in (self.linear, self.logical):
            for number, page in live.out[block.index].pages.items():
                count[bank_of(number)] = count[bank_of(number)] + len(page)
        return count

    def peaks(self, block: MachineBlock) -> list[int]:
        """As `block_peaks`."""
        return _peaks(block, self.named_out(block), self.count_out(block))


class _Effect:
    """What a block does to the registers of one CFG that live beyond a block."""

    __slots__ = ("exposed", "killed")

    def __init__(self) -> None:
        self.exposed: list[VReg] = []  # read before they are written
        self.killed: list[VReg] = []  # the others that are written


_NO_EFFECT = _Effect()


class _Solver:
    def __init__(self, blocks: list[MachineBlock], only: set[VReg] | None) -> None:
        self.blocks = blocks
        self.linear, self.logical = [_NO_EFFECT] * len(blocks), [_NO_EFFECT] * len(blocks)
        self.page_of: dict[VReg, int] = {}
        self.counts = [0] * len(BANKS)
        self.born: dict[VReg, int] = {}  # the first block that defines each linear one, or one past the last
        self.youngest: dict[int, int] = {}  # the latest of those in each page
        if len(blocks) > 1:
            self._survey(only)

    def _survey(self, only: set[VReg] | None) -> None:
        crossing: set[VReg] = set()
        found: list[tuple[set[VReg], list[VReg]]] = []
        for index, block in enumerate(self.blocks):
            reads: set[VReg] = set()
            writes: list[VReg] = []
            for inst in reversed(block.insts + block.tail):
                inst.step_back(reads)
                for v in inst.writes:
                    writes.append(v)
            for v in reads:
                if only is None or v in only:
                    crossing.add(v)
                    self._effect(v, index).exposed.append(v)
            found.append((reads, writes))
        for index, (reads, writes) in enumerate(found):
            for v in writes:
                if v in crossing:
                    self._number(v, index)
                    if v not in reads:
                        self._effect(v, index).killed.append(v)
        for v in crossing.difference(self.page_of):
            self._number(v, len(found))

    def _effect(self, v: VReg, index: int) -> _Effect:
        effects = self.linear if v.linear else self.logical
        if effects[index] is _NO_EFFECT:
            effects[index] = _Effect()
        return effects[index]

    def _number(self, v: VReg, born: int) -> None:
        """Those that are defined together share a page, since they tend to die together too."""
        if v not in self.page_of:
            page = self.page_of[v] = page_number(v.bank, self.counts[v.bank])
            self.counts[v.bank] = self.counts[v.bank] + 1
            if v.linear:
                self.born[v] = self.youngest[page] = born

    def solve(self, succs: list[list[MachineBlock]], effects: list[_Effect], linear: bool) -> Live:
        nothing = LiveSet(self.page_of, {}, 0)
        into, out = [nothing] * len(succs), [nothing] * len(succs)
        headers = [
            succ.index for index, targets in enumerate(succs) for succ in targets if succ.index <= index
        ]
        sizes = None
        while sizes != (sizes := [into[header].size for header in headers]):
            total = 0
            for index in range(len(succs) - 1, -1, -1):
                live = nothing
                for succ in succs[index]:
                    live = live.union(into[succ.index]) if live.size else into[succ.index]
                if linear and len(succs[index]) > 1:
                    live = self._defined_by(index, live)
                if live.size != out[index].size or into[index] is nothing:
                    out[index], into[index] = (
                        live,
                        live.changed(effects[index].killed, effects[index].exposed),
                    )
                total += live.size
                if total > MAX_LIVE_ACROSS_BLOCKS:
                    raise too_many_live_values(
                        next((inst.origin for inst in self.blocks[index].insts), NOWHERE)
                    )
        return Live(into, out)

    def _defined_by(self, index: int, live: LiveSet) -> LiveSet:
        """The wave skips a block when no lane is active, so a path can miss a definition. No lane reaches the
        uses on that path either, so a register is never live ahead of its first definition.
        """
        young = [page for number, page in live.pages.items() if self.youngest[number] > index]
        return live.changed([v for page in young for v in page if self.born[v] > index], [])


def liveness(function: MachineFunction, context: Context) -> Liveness:
    return Liveness(function)


def by_bank(registers: set[VReg]) -> list[int]:
    count = [0] * len(BANKS)
    for v in registers:
        count[v.bank] += 1
    return count


def block_peaks(block: MachineBlock, live_out: set[VReg]) -> list[int]:
    """The most registers of each bank that the block needs at once, if its phi copies are coalesced."""
    return _peaks(block, set(live_out), by_bank(live_out))


def _peaks(block: MachineBlock, live: set[VReg], count: list[int]) -> list[int]:
    """Uses up `live`, which needs only those that the block names. `count` has all, by bank."""
    insts = block.insts + block.tail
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
    return [live.peaks(block) for block in function.blocks]
