"""Reorder the blocks that need more VGPRs than full occupancy allows.

Needs machine IR. Whatever frees a register runs as soon as it can. When nothing does, one waiting
instruction is chosen and just what it needs is computed. Several ways of choosing are tried, and the
order with the lowest peak wins, the present one on a tie.

    a = load; b = load; c = load; use a; use b; use c    becomes    a = load; use a; b = load; use b; ...
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from heapq import heappop, heappush

from llvm2amd.ir.machine import SGPR, VGPR, MachineFunction, MachineInst, VReg
from llvm2amd.passes.analysis.budget import SLACK, budget, spending_limit
from llvm2amd.passes.analysis.liveness import liveness, pressure
from llvm2amd.passes.manager import Context
from llvm2amd.passes.schedule.graph import Node, Uses, build_graph, reorder_regions


def _consumers(nodes: list[Node], uses: Uses) -> list[Node]:
    """In the present order, those that join values or end a chain."""
    return [
        node
        for node in nodes
        if (node.reads and not node.users)
        or (len(uses.reads[node.number]) > uses.born[node.number] and not node.last.op.loads)
    ]


def _tallest(nodes: list[Node], uses: Uses) -> list[Node]:
    """The same, longest chain first, so that parallel chains advance together and share their operands."""
    height = [0] * len(nodes)
    for node in reversed(nodes):
        for user in node.users:
            height[node.number] = max(height[node.number], height[user.number] + 1)
    return sorted(_consumers(nodes, uses), key=lambda node: (-height[node.number], not node.writes))


Strategy = Callable[[list[Node], Uses], list[Node]]
_STRATEGIES: tuple[Strategy, ...] = (_tallest, _consumers)


class _Greedy:
    def __init__(self, nodes: list[Node], live_after: set[VReg]) -> None:
        self.nodes = nodes
        self.vectors, self.scalars = Uses(nodes, live_after), Uses(nodes, live_after, SGPR)
        self.blockers = [len(node.preds) for node in nodes]
        self.order: list[MachineInst] = []
        self.candidates = [node.number for node in nodes if not node.preds]

    def run(self, strategy: Strategy) -> list[MachineInst]:
        self._drain()
        for goal in (*strategy(self.nodes, self.vectors), *self.nodes):
            stack = [goal]
            while stack:
                node = stack.pop()
                if self.blockers[node.number] == 0:
                    self._place(node)
                    self._drain()
                elif self.blockers[node.number] > 0:
                    waiting = [self.nodes[pred] for pred in node.preds if self.blockers[pred] >= 0]
                    # Long chains first, so that the leaves beside them are not kept waiting in registers.
                    waiting.sort(key=lambda pred: (self.blockers[pred.number] > 0, -pred.number))
                    stack += (node, *waiting)
        return self.order

    def _place(self, node: Node) -> None:
        self.order += node.insts
        self.blockers[node.number] = -1
        self.scalars.consume(node.number)
        for succ in node.succs:
            self.blockers[succ.number] -= 1
            if not self.blockers[succ.number]:
                heappush(self.candidates, succ.number)
        for reader in self.vectors.consume(node.number):
            heappush(self.candidates, reader)

    def _drain(self) -> None:
        while self.candidates:
            node = self.nodes[heappop(self.candidates)]
            if self.blockers[node.number] == 0:
                growth = self.vectors.growth[node.number]
                if growth < 0 or (growth == 0 and self.scalars.growth[node.number] <= 0):
                    self._place(node)


def _reorder(
    strategy: Strategy, graphs: dict[MachineInst, list[Node]], insts: list[MachineInst], live_after: set[VReg]
) -> list[MachineInst]:
    """The strategies share `graphs`, which go by the first instruction of each region."""
    if insts[0] not in graphs:
        graphs[insts[0]] = build_graph(insts)
    return _Greedy(graphs[insts[0]], live_after).run(strategy)


def reduce_pressure(function: MachineFunction, context: Context) -> None:
    limits, peaks = context.analysis(budget, function), context.analysis(pressure, function)
    live = context.analysis(liveness, function)
    goal, most = spending_limit(limits.vgprs_free_up_to(0)), spending_limit(limits.vgprs)
    for block in sorted(function.blocks, key=lambda block: -peaks[block.index][VGPR]):
        if peaks[block.index][VGPR] <= goal:
            break  # and so are all the rest
        best = present = block.insts
        graphs: dict[MachineInst, list[Node]] = {}
        # No order needs less than what comes in.
        floor = live.logical.into[block.index].count(VGPR) + SLACK
        for strategy in _STRATEGIES:
            if peaks[block.index][VGPR] <= max(goal, floor):
                break
            block.insts = present
            block.insts = reorder_regions(block, live.named_out(block), partial(_reorder, strategy, graphs))
            found, known = live.peaks(block), peaks[block.index]
            if found[VGPR] < known[VGPR] and found[SGPR] <= max(known[SGPR], limits.sgprs - SLACK):
                best, peaks[block.index] = block.insts, found
        block.insts = best
        # Once one block costs a wave, the others may as well use the room that leaves.
        if goal < most:
            goal = max(goal, spending_limit(limits.vgprs_free_up_to(peaks[block.index][VGPR])))
