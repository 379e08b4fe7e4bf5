"""The loop nest of a function whose control flow has been normalised."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from llvm2amd.ir.core import Block, Function

if TYPE_CHECKING:
    from llvm2amd.passes.manager import Context


@dataclass(eq=False, slots=True)
class Loop:
    """The blocks from `header` to `latch`. The header's predecessors are the preheader, then the latch."""

    header: Block
    latch: Block
    parent: Loop | None
    depth: int

    @property
    def preheader(self) -> Block:
        return self.header.preds[0]

    def contains(self, block: Block) -> bool:
        return self.header.index <= block.index <= self.latch.index


class LoopNest:
    def __init__(self) -> None:
        self.all: list[Loop] = []  # by header, so outer loops come first
        self.innermost: list[Loop | None] = []  # by `Block.index`


def loops(function: Function, context: Context) -> LoopNest:
    nest = LoopNest()
    current: Loop | None = None
    for block in function.blocks:
        while current and not current.contains(block):
            current = current.parent
        if block.preds and block.preds[-1].index >= block.index:
            current = Loop(block, block.preds[-1], current, current.depth + 1 if current else 1)
            nest.all.append(current)
        nest.innermost.append(current)
    return nest
