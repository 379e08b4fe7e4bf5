"""Immediate dominators, by iterating over blocks in order until nothing changes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from llvm2amd.ir.core import Block, Function

if TYPE_CHECKING:
    from llvm2amd.passes.manager import Context


class Dominators:
    """Indexed by `Block.index`. The entry is its own immediate dominator."""

    def __init__(self, blocks: list[Block]) -> None:
        self.parent = _immediate_dominators(blocks)
        # Number the tree so that each subtree is a range. Parents come before their children.
        self._size = [1] * len(blocks)
        for index in range(len(blocks) - 1, 0, -1):
            self._size[self.parent[index]] += self._size[index]
        self._first = [0] * len(blocks)
        free = [1] * len(blocks)
        for index in range(1, len(blocks)):
            parent = self.parent[index]
            self._first[index] = free[parent]
            free[parent] += self._size[index]
            free[index] = self._first[index] + 1

    def dominates(self, a: Block, b: Block) -> bool:
        return 0 <= self._first[b.index] - self._first[a.index] < self._size[a.index]

    def common(self, a: int, b: int) -> int:
        """The deepest block that dominates both. The climb starts at the earlier, which is nearer to it."""
        found, place = min(a, b), self._first[max(a, b)]
        while not 0 <= place - self._first[found] < self._size[found]:
            found = self.parent[found]
        return found


def _common_ancestor(parent: list[int], nodes: list[int]) -> int:
    """In a tree whose nodes are numbered higher than their parents."""
    found = nodes[0]
    climbed: set[int] = set()  # so that a join of many early exits climbs the tree only once
    for node in nodes:
        while node != found and node not in climbed:
            if node > found:
                climbed.add(node)
                node = parent[node]
            else:
                climbed.add(found)
                found = parent[found]
    return found


def _immediate_dominators(blocks: list[Block]) -> list[int]:
    parent = [0] + [-1] * (len(blocks) - 1)
    changed = True
    while changed:
        changed = False
        for block in blocks[1:]:
            known = [pred.index for pred in block.preds if parent[pred.index] >= 0]
            found = known[0] if len(known) == 1 else _common_ancestor(parent, known)
            if parent[block.index] != found:
                parent[block.index], changed = found, True
    return parent


def dominators(function: Function, context: Context) -> Dominators:
    return Dominators(function.blocks)
