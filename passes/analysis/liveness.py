"""Which virtual registers are live at the edges of each machine block, and how many at the peak."""

from __future__ import annotations

from bisect import bisect_right
from typing import TYPE_CHECKING

from llvm2amd.ir.machine import BANKS, COPY, EARLY, PINNED, MachineBlock, MachineFunction, VReg
from llvm2amd.location import NOWHERE
from llvm2amd.passes.analysis.live_set import LiveSet, Numbering, bank_of
from llvm2amd.passes.analysis.work import MAX_LIVE_ACROSS_BLOCKS, too_many_live_values

if TYPE_CHECKING:
    from llvm2amd.passes.manager import Context


_PASSING_THROUGH = 2  # live registers for each instruction, beyond which listing them all is the slower way


class Live:
    """By `MachineBlock.index`."""

    def __init__(self, into: list[LiveSet], out: list[LiveSet]) -> None:
        self.into, self.out = into, out


class Liveness:
    """The linear registers on the linear CFG, and the others on the logical one. All, or `only` some."""

    def __init__(self, function: MachineFunction, only: set[VReg] | None = None) -> None:
        blocks = function.blocks
        solver = _Solver(blocks, only)
        self.numbering = solver.numbering
        self.logical = solver.solve([block.logical_succs for block in blocks], False)
        self.linear = solver.solve([block.succs for block in blocks], True)

    def out(self, block: MachineBlock) -> set[VReg]:
        return set(self.logical.out[block.index].members() + self.linear.out[block.index].members())

    def named_out(self, block: MachineBlock) -> set[VReg]:
        """`out`, which may lack those that the block does not name."""
        size = self.linear.out[block.index].size + self.logical.out[block.index].size
        if size <= _PASSING_THROUGH * (len(block.insts) + len(block.tail)):
            return self.out(block)
        return {
            v for inst in block.insts + block.tail for v in inst.reads + inst.writes if self.is_out(block, v)
        }

    def among(self, block: MachineBlock, wanted: LiveSet) -> list[VReg]:
        """Those that are in `out`."""
        return self.linear.out[block.index].among(wanted) + self.logical.out[block.index].among(wanted)

    def is_out(self, block: MachineBlock, v: VReg) -> bool:
        return v in (self.linear if v.linear else self.logical).out[block.index]

    def count_out(self, block: MachineBlock) -> list[int]:
        """How many of `out` are in each bank."""
        count = [0] * len(BANKS)
        for live in (self.linear, self.logical):
            for page, mask in live.out[block.index].masks.items():
                count[bank_of(page)] = count[bank_of(page)] + mask.bit_count()
        return count

    def peaks(self, block: MachineBlock) -> list[int]:
        """As `block_peaks`."""
        return _peaks(block, self.named_out(block), self.count_out(block))


class _Lists:
    """A list of registers for each block. They are stored end to end, which is far less to allocate."""

    __slots__ = ("ends", "registers")

    def __init__(self) -> None:
        self.registers: list[VReg] = []
        self.ends = [0]

    def close_block(self) -> None:
        self.ends.append(len(self.registers))

    def of(self, index: int) -> list[VReg]:
        return self.registers[self.ends[index] : self.ends[index + 1]]


class _Solver:
    def __init__(self, blocks: list[MachineBlock], only: set[VReg] | None) -> None:
        self.blocks = blocks
        self.numbering = Numbering()  # of those that live beyond a block, in the order of their definitions
        self.exposed = _Lists()  # read before they are written
        self.written = _Lists()  # of those that have a number
        self.births: dict[int, list[int]] = {}  # by page: the first block that defines each, or one too far
        if len(blocks) > 1:
            self._survey(only)

    def _survey(self, only: set[VReg] | None) -> None:
        written = _Lists()
        seen: set[VReg] = set()
        for block in self.blocks:
            for inst in block.insts + block.tail:
                for v in inst.reads:
                    if v not in seen and (only is None or v in only):
                        seen.add(v)
                        self.exposed.registers.append(v)
                for v in inst.writes:
                    seen.add(v)
                    written.registers.append(v)
            self.exposed.close_block()
            written.close_block()
            seen.clear()
        crossing = set(self.exposed.registers)
        for index in range(len(self.blocks)):
            for v in written.of(index):
                if v in crossing:
                    self._number(v, index)
                    self.written.registers.append(v)
            self.written.close_block()
        for v in crossing.difference(self.numbering.places):
            self._number(v, len(self.blocks))

    def _number(self, v: VReg, born: int) -> None:
        if v not in self.numbering.places:
            self.births.setdefault(self.numbering.add(v), []).append(born)

    def solve(self, succs: list[list[MachineBlock]], linear: bool) -> Live:
        nothing = LiveSet(self.numbering, {}, 0)
        into, out = [nothing] * len(succs), [nothing] * len(succs)
        if not self.numbering.places:
            return Live(into, out)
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
                    out[index], into[index] = live, self._before(index, live, linear)
                total += live.size
                if total > MAX_LIVE_ACROSS_BLOCKS:
                    raise too_many_live_values(
                        next((inst.origin for inst in self.blocks[index].insts), NOWHERE)
                    )
        return Live(into, out)

    def _before(self, index: int, live: LiveSet, linear: bool) -> LiveSet:
        gained = [v for v in self.exposed.of(index) if v.linear == linear]
        return live.changed([v for v in self.written.of(index) if v.linear == linear], gained)

    def _defined_by(self, index: int, live: LiveSet) -> LiveSet:
        """The wave skips a block when no lane is active, so a path can miss a definition. No lane reaches the
        uses on that path either, so a register is never live ahead of its first definition.
        """
        young: list[VReg] = []
        for page, mask in live.masks.items():
            births = self.births[page]
            if births[mask.bit_length() - 1] > index:
                young += self.numbering.registers(page, mask & (-1 << bisect_right(births, index)))
        return live.changed(young, [])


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
