"""Which way a wave goes through normalised control flow when its lanes disagree.

The wave always runs the earliest block at which any lane is waiting (partial linearisation, after
Moll and Hack, 2018). Each block goes by its `Block.index`.
"""

from __future__ import annotations

from llvm2amd.ir.core import Block, Function
from llvm2amd.passes.analysis.loops import Loop, LoopNest, loops
from llvm2amd.passes.manager import Context

Blocks = tuple[int, ...]  # the earliest first


def _joined(a: Blocks, b: Blocks) -> Blocks:
    if a == b or not a or not b:
        return a or b
    return tuple(sorted({*a, *b}))


def diverges(block: Block) -> bool:
    return len(block.succs) > 1 and block.term.args[0].divergent


class Routes:
    """Grows as `visit` learns of more divergent branches; nothing is ever taken back."""

    def __init__(self, function: Function, nest: LoopNest) -> None:
        self.nest = nest
        self.waiting: list[Blocks] = [()] * len(
            function.blocks
        )  # where other lanes may wait while a block runs
        self.awaited: set[int] = (
            set()
        )  # blocks at which lanes ever wait, so that several edges arrive together
        self.divergent_loops: set[Loop] = set()  # loops that lanes leave in different iterations

    def visit(self, block: Block) -> bool:
        """Record where the wave can go from this block, and which blocks then have lanes waiting.

        Returns True at a latch whose loop must be visited again.
        """
        waiting = self.waiting[block.index]
        later = [succ for succ in block.succs if succ.index > block.index]
        divergent = diverges(block)
        self._go(waiting)  # with no lane active, the block is skipped
        if divergent:
            waiting = _joined(waiting, tuple(sorted([succ.index for succ in later])))
            self._go(waiting)
        for succ in later:
            if not divergent:
                self._go(_joined(waiting, (succ.index,)))
            loop = self.nest.innermost[block.index]
            while loop and not loop.contains(succ):
                if divergent or (waiting and waiting[0] <= loop.latch.index):
                    self.divergent_loops.add(loop)
                loop = loop.parent
        if len(later) == len(block.succs):
            return False
        # Lanes that left in this iteration wait through the next.
        return self._wait_during(min(succ.index for succ in block.succs), waiting)

    def in_divergent_loop(self, block: Block) -> bool:
        loop = self.nest.innermost[block.index]
        while loop and loop not in self.divergent_loops:
            loop = loop.parent
        return loop is not None

    def _go(self, blocks: Blocks) -> None:
        if len(blocks) > 1:
            self._wait_during(blocks[0], blocks[1:])

    def _wait_during(self, running: int, others: Blocks) -> bool:
        """Returns whether that is news."""
        before = self.waiting[running]
        after = self.waiting[running] = _joined(before, others)
        grew = len(after) > len(before)
        if grew:
            self.awaited.update(others)
        return grew


def routes(function: Function, context: Context) -> Routes:
    """The analysis, from the divergence that the values are marked with."""
    found = Routes(function, context.analysis(loops, function))
    index = 0
    while index < len(function.blocks):
        block = function.blocks[index]
        loop = found.nest.innermost[index]
        again = found.visit(block)
        index = loop.header.index if again and loop else index + 1
    return found
