"""How far off the next use of a value is, counted from the start of a block.

Distances are taken along the order of the blocks, and round the back edge of a loop. That is exact without
branches, and near enough with them. Nothing is kept for a value that only passes through a block.
"""

from __future__ import annotations

from bisect import bisect_left

from llvm2amd.ir.machine import MachineBlock, VReg
from llvm2amd.passes.analysis.liveness import Live

LOOP_EXIT = 1 << 20  # added to the distance of a use after the loop
NEVER = 1 << 60
Distances = dict[VReg, int]
Operands = tuple[list[VReg], list[VReg]]  # what an instruction reads and writes


class _Loop:
    def __init__(self, header: MachineBlock, latch: MachineBlock, start: int, outer: _Loop | None) -> None:
        self.header, self.latch, self.outer = header, latch, outer
        self.start = self.end = start


class NextUses:
    """`operands` has the blocks in their order, and `preds` the edges that `live` follows."""

    def __init__(
        self,
        operands: dict[MachineBlock, list[Operands]],
        preds: dict[MachineBlock, list[MachineBlock]],
        live: Live,
    ) -> None:
        self.live = live
        self.uses: dict[VReg, list[int]] = {}  # in each block, the first that reads the value from before
        self.places: dict[MachineBlock, tuple[int, int, _Loop | None]] = {}  # start, end and innermost loop
        loop: _Loop | None = None
        position = 0
        for block, insts in operands.items():
            if preds[block] and preds[block][-1].index >= block.index:
                loop = _Loop(block, preds[block][-1], position, loop)
            self._note_uses(insts, position)
            self.places[block] = position, position + len(insts), loop
            position += len(insts)
            while loop and loop.latch.index <= block.index:
                loop.end, loop = position, loop.outer
                position += LOOP_EXIT

    def _note_uses(self, insts: list[Operands], start: int) -> None:
        seen: set[VReg] = set()
        for position, (reads, writes) in enumerate(insts, start):
            for v in reads:
                if v not in seen:
                    self.uses.setdefault(v, []).append(position)
            seen.update(reads, writes)


class Upcoming:
    """The position of each value's next use, as a walk goes through one block."""

    def __init__(self, next_uses: NextUses, block: MachineBlock) -> None:
        self.uses, self.live = next_uses.uses, next_uses.live
        self.live_out = next_uses.live.out[block.index]
        self.start, self.end, self.loop = next_uses.places[block]
        self.known: Distances = {}  # at least of those that the block names

    def of(self, v: VReg) -> int:
        """`NEVER` exactly if it is dead."""
        position = self.known.get(v, -1)
        if position < 0:
            position = self.known[v] = self._beyond(v) if v in self.live_out else NEVER
        return position

    def of_live(self, v: VReg) -> int:
        """As `of`, and faster. A live value that the block does not name passes through it."""
        position = self.known.get(v, -1)
        if position < 0:
            position = self._beyond(v)
            if self.loop:  # where it takes longer to find
                self.known[v] = position
        return position

    def _beyond(self, v: VReg) -> int:
        """The first use after the block, of a value that is live there."""
        uses, loop = self.uses[v], self.loop
        at = 0 if uses[0] >= self.end else bisect_left(uses, self.end)
        following = uses[at] if at < len(uses) else NEVER // 2
        while loop and following >= loop.end:
            first = bisect_left(uses, loop.start)
            if first < at and v in self.live.into[loop.header.index]:
                return loop.end - self.start + uses[first] - loop.start
            loop = loop.outer
        return following - self.start

    def look_ahead(self, operands: list[Operands]) -> list[Distances]:
        """Go back to the block's start. Gives what each instruction changes in `known` on the way forward."""
        steps: list[Distances] = []
        for position in reversed(range(len(operands))):
            reads, writes = operands[position]
            steps.append({v: self.of(v) for v in reads + writes})
            for v in writes:
                self.known[v] = NEVER
            for v in reads:
                self.known[v] = position
        return steps[::-1]
