"""Forward dataflow over a function's blocks, for passes that insert instructions as they go."""

from __future__ import annotations

from collections.abc import Callable
from heapq import heappop, heappush
from typing import TypeVar

from llvm2amd.ir.physical import Code
from llvm2amd.isa.instruction import Instruction, Label

State = TypeVar("State")


def branch_target(inst: Instruction) -> str | None:
    if inst.op.unit == "branch" and inst.srcs and isinstance(label := inst.srcs[-1], Label):
        return label.name
    return None


class Edges:
    """Where control may go from each block, which has at most one branch. -1 is nowhere."""

    def __init__(self, code: Code) -> None:
        count = len(code.blocks)
        self.falls_to = [*range(1, count), -1]
        self.branches_to = [-1] * count
        position: dict[str, int] = {}
        targets: list[str | None] = []
        for index, block in enumerate(code.blocks):
            position[block.label] = index
            targets.append(branch_target(block.insts[-1]) if block.insts else None)
            if block.insts and block.insts[-1].op.never_falls_through:
                self.falls_to[index] = -1
        for index, target in enumerate(targets):
            if target is not None:
                self.branches_to[index] = position[target]

    def in_loops(self) -> list[bool]:
        """Whether each block lies between the two ends of a backward branch."""
        found = [False] * len(self.branches_to)
        earliest = len(found)
        for index in range(len(found) - 1, -1, -1):
            if 0 <= self.branches_to[index] < earliest:
                earliest = self.branches_to[index]
            found[index] = earliest <= index
        return found


def successors(code: Code) -> list[list[int]]:
    """The indices of the blocks that may run after each block."""
    edges = Edges(code)
    pairs = zip(edges.falls_to, edges.branches_to, strict=False)
    return [[index for index in pair if index >= 0] for pair in pairs]


def rewrite_forward(
    code: Code,
    entry: State,
    walk: Callable[[list[Instruction], State], tuple[list[Instruction], State]],
    join: Callable[[State, State], State],
    edges: Edges | None = None,
) -> None:
    """Replace each block by what `walk` makes of it, given a state that covers every path to it.

    `walk` returns the new instructions and the state after them, and changes neither argument.
    States only ever grow by `join`, so the iteration ends. Taking the earliest block first settles
    a loop before anything after it is walked.
    """
    blocks = code.blocks
    if len(blocks) == 1 and not (blocks[0].insts and branch_target(blocks[0].insts[-1])):
        blocks[0].insts, _ = walk(blocks[0].insts, entry)
        return
    edges = edges or Edges(code)
    repeats = edges.in_loops()  # the others are walked only once
    states = {0: entry}
    rewritten = {}
    queue, queued = [0], [False] * len(blocks)
    while queue:
        index = heappop(queue)
        queued[index] = False
        insts = blocks[index].insts
        if repeats[index]:
            rewritten[index], state = walk(insts, states[index])
        else:
            insts[:], state = walk(insts, states.pop(index))
        for successor in (edges.falls_to[index], edges.branches_to[index]):
            if successor < 0:
                continue
            if successor not in states:
                states[successor] = state
            elif state != (old := states[successor]) and (joined := join(old, state)) != old:
                states[successor] = joined
            else:
                continue
            if not queued[successor]:
                queued[successor] = True
                heappush(queue, successor)
    for index, insts in rewritten.items():
        blocks[index].insts[:] = insts
