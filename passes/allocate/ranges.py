"""Live ranges over numbered program points.

Each instruction has four points: copies that gather its tuples, its reads, its writes, and one
for a result that nobody uses. A range list is flat and sorted: [start, end, start, end, ...], with
each end excluded.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from typing import cast

from llvm2amd.ir.machine import (
    ASM,
    COPY,
    EARLY,
    LANE,
    STACK,
    TWO_PASSES,
    VGPR,
    WHOLE_WAVE,
    MachineBlock,
    MachineFunction,
    MachineInst,
    Tuple,
    VReg,
)
from llvm2amd.passes.allocate.two_passes import scalar_data
from llvm2amd.passes.analysis.live_set import LiveSet, bank_of
from llvm2amd.passes.analysis.liveness import Liveness

GATHER = 0
READ = 1
WRITE = 2
STEP = 4
Ranges = list[int]
_SIBLINGS = 3


def points_up_to(ranges: Ranges, point: int) -> int:
    """How many starts and ends are at or before the point. Most questions are about the last range."""
    if not ranges or ranges[-1] <= point:
        return len(ranges)
    return len(ranges) - 1 if ranges[-2] <= point else bisect_right(ranges, point)


def overlaps(occupied: Ranges, ranges: Ranges) -> bool:
    for at in range(0, len(ranges), 2):
        position = points_up_to(occupied, ranges[at])
        if position & 1 or (position < len(occupied) and occupied[position] < ranges[at + 1]):
            return True
    return False


def intersection(occupied: Ranges, ranges: Ranges) -> list[tuple[int, int]]:
    found = []
    for at in range(0, len(ranges), 2):
        start, end = ranges[at], ranges[at + 1]
        position = points_up_to(occupied, start) & -2
        while position < len(occupied) and occupied[position] < end:
            found.append((max(start, occupied[position]), min(end, occupied[position + 1])))
            position += 2
    return found


def occupy(occupied: Ranges, ranges: Ranges) -> None:
    for at in range(0, len(ranges), 2):
        start, end = ranges[at], ranges[at + 1]
        if not occupied or occupied[-1] < start:
            occupied.append(start)
            occupied.append(end)
        elif occupied[-1] == start:
            occupied[-1] = end
        else:
            low, high = bisect_left(occupied, start), bisect_right(occupied, end)
            occupied[low:high] = ranges[at + (low & 1) : at + 2 - (high & 1)]


def vacate(occupied: Ranges, ranges: Ranges) -> None:
    for at in range(0, len(ranges), 2):
        low, high = bisect_left(occupied, ranges[at]), bisect_right(occupied, ranges[at + 1])
        occupied[low:high] = ranges[at + 1 - (low & 1) : at + 1 + (high & 1)]


def _is_slot(bank: int) -> bool:
    return bank in (LANE, STACK)


class LiveRanges:
    """Built in one backward walk, so `of` is filled from the last definition to the first.

    A spill slot has no hole in a block that merely does not need it. There can be thousands of both.
    """

    def __init__(self, function: MachineFunction, live: Liveness) -> None:
        self.of: dict[VReg, Ranges] = defaultdict(list)
        # From this point, until that one, two registers hold the same value and so may coincide.
        self.equal: dict[int, list[tuple[VReg, VReg, int]]] = defaultdict(list)
        self.untied: set[MachineInst] = set()  # whose wish for a tie cannot be met
        self.awaited: set[VReg] = set()  # held by waiting lanes while an instruction writes all lanes
        self._open: dict[VReg, int] = {}  # the end of each range whose start is still to come
        self._open_slots = nothing = live.numbering.subset([])  # those that are known to be open
        point = STEP * sum(len(block.insts) + len(block.tail) + 1 for block in function.blocks)
        linear = logical = nothing  # those that are open
        for block in reversed(function.blocks):
            self._enter(linear, live.linear.out[block.index], point)
            linear = live.linear.into[block.index]
            if block.logical:  # Another block names no such register, so it needs no hole.
                self._enter(logical, live.logical.out[block.index], point)
                logical = live.logical.into[block.index]
            point = self._walk(block, point, live)
        for v, end in self._open.items():
            self.of[v] += (end, 0)
        for ranges in self.of.values():
            ranges.reverse()

    def _enter(self, later: LiveSet, live_out: LiveSet, point: int) -> None:
        """Cross from the start of one block to the end of the one before it."""
        if later is live_out:
            return
        numbering = live_out.numbering
        for page, mask in later.masks.items():
            kept = live_out.masks.get(page, 0)
            if mask != kept and not _is_slot(bank_of(page)):
                for v in numbering.registers(page, mask & ~kept):
                    self.of[v] += (self._open.pop(v), point)
        for page, mask in live_out.masks.items():
            slots = _is_slot(bank_of(page))
            known = (self._open_slots if slots else later).masks.get(page, 0)
            if mask != known and (new := numbering.registers(page, mask & ~known)):
                for v in new:
                    self._open.setdefault(v, point)
                if slots:
                    self._open_slots = self._open_slots.changed([], new)

    def _walk(self, block: MachineBlock, point: int, live: Liveness) -> int:
        opened, ranges, block_end = self._open, self.of, point
        later_copies: dict[VReg, list[tuple[VReg, int, int]]] = {}
        for inst in reversed(block.insts + block.tail):
            point -= STEP
            written = start = point + WRITE
            if inst.op is COPY and inst.reads and inst.writes[0] in opened:
                self._note_equal(inst.writes[0], inst.reads[0], written, block_end, later_copies)
            elif later_copies:
                later_copies.clear()
            if inst.flags & (EARLY | WHOLE_WAVE):
                start = self._special(inst, block, point, live)
            for v in inst.writes:
                end = opened.pop(v, written + 1)
                if _is_slot(v.bank) and v in self._open_slots:
                    self._open_slots = self._open_slots.changed([v], [])
                if v in ranges:
                    ranges[v] += (end, start)
                else:  # nearly always, and `defaultdict` is slow to add one
                    ranges[v] = [end, start]
            if inst.op is ASM:
                for position, _ in inst.ties:
                    for v in cast(Tuple, inst.defs[position]):
                        ranges[v][-1] = written
            if inst.flags & TWO_PASSES:
                for v in scalar_data(inst):
                    opened.setdefault(v, written + 1)
            for v in inst.reads:
                if v not in opened:
                    opened[v] = written
        return point - STEP  # an empty block still takes room, for what lives through it

    def _note_equal(
        self, new: VReg, old: VReg, point: int, block_end: int, later: dict[VReg, list[tuple[VReg, int, int]]]
    ) -> None:
        """A copy equals its source, and the other copies of that source in the same run."""
        until = min(self._open[new], block_end)
        if old in self._open:
            self.equal[point].append((new, old, min(until, self._open[old])))
        if old in later:
            for sibling, start, end in later[old][-_SIBLINGS:]:
                if start < until:
                    self.equal[start].append((sibling, new, min(until, end)))
            later[old].append((new, point, until))
        else:
            later[old] = [(new, point, until)]
        later.pop(new, None)

    def _special(self, inst: MachineInst, block: MachineBlock, point: int, live: Liveness) -> int:
        """Handle whole-wave and early-writing instructions, and return the point at which the results appear.

        A whole-wave instruction writes inactive lanes too. So its result must not share a register with a
        value that lanes waiting at another block still need.
        """
        if inst.flags & WHOLE_WAVE and block.waiting:
            held: set[VReg] = set()
            for other in block.waiting:
                held.update(live.logical.into[other.index].members())
                held.update(v for v in live.linear.into[other.index].members() if v.bank >= VGPR)
            self.awaited |= held
            for v in held.difference(self._open, inst.writes):
                if v in inst.reads:
                    self._open[v] = point + WRITE + 1
                else:  # the copies that gather its operands may write all lanes too
                    self.of[v] += (point + WRITE + 1, point + (WRITE if inst.op is COPY else GATHER))
        if not inst.flags & EARLY:
            return point + WRITE
        if inst.op is ASM:  # its ties are demands, and only its other results are early
            return point + READ
        for _, position in inst.ties:
            source = inst.srcs[position]
            if type(source) is tuple and self._open.keys().isdisjoint(source):
                # The result takes the tied source's place, which no other source may then share.
                self._open.update(
                    (v, point + WRITE + 1) for v in inst.reads if v not in source and v not in self._open
                )
                return point + WRITE
        self.untied.add(inst)
        return point + READ


class Numbered:
    """All the instructions in order. It works out the first point and the loop depth of those asked about."""

    def __init__(self, function: MachineFunction) -> None:
        self.insts: list[MachineInst] = []
        self.blocks: list[int] = []  # the index of each one's block
        self.depths = [block.depth for block in function.blocks]
        for index, block in enumerate(function.blocks):
            self.insts += block.insts
            self.insts += block.tail
            self.blocks += [index] * (len(block.insts) + len(block.tail))

    def point(self, at: int) -> int:
        return STEP * (at + 1 + self.blocks[at])

    def depth(self, at: int) -> int:
        return self.depths[self.blocks[at]]
