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


def successors(code: Code) -> list[list[int]]:
    """The indices of the blocks that may run after each block, which has at most one branch."""
    position = {block.label: index for index, block in enumerate(code.blocks)}
    result = []
    for index, block in enumerate(code.blocks):
        following = [index + 1] if index + 1 < len(code.blocks) else []
        if block.insts:
            last = block.insts[-1]
            if last.op.never_falls_through:
                following = []
            if (target := branch_target(last)) is not None:
                following.append(position[target])
        result.append(following)
    return result


def rewrite_forward(
    code: Code,
    entry: State,
    walk: Callable[[list[Instruction], State], tuple[list[Instruction], State]],
    join: Callable[[State, State], State],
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
    following = successors(code)
    repeats = _in_loops(following)
    states = {0: entry}
    rewritten = {}
    queue, queued = [0], {0}
    while queue:
        index = heappop(queue)
        queued.remove(index)
        insts = blocks[index].insts
        if repeats[index]:
            rewritten[index], state = walk(insts, states[index])
        else:
            insts[:], state = walk(insts, states.pop(index))
        for successor in following[index]:
            if successor not in states:
                states[successor] = state
            elif state != (old := states[successor]) and (joined := join(old, state)) != old:
                states[successor] = joined
            else:
                continue
            if successor not in queued:
                queued.add(successor)
                heappush(queue, successor)
    for index, insts in rewritten.items():
        blocks[index].insts[:] = insts


def _in_loops(following: list[list[int]]) -> list[bool]:
    """Whether each block lies between the two ends of a backward branch. The others are walked only once."""
    found = [False] * len(following)
    earliest = len(following)
    for index in range(len(following) - 1, -1, -1):
        for successor in following[index]:
            earliest = min(earliest, successor)
        found[index] = earliest <= index
    return found
