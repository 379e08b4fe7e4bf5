"""Spread LDS reads, copies, scalar and vector work through a block's matrix instructions.

Needs machine IR in an order whose pressure is acceptable, and leaves it within the limit given. Work on
registers crosses barriers and waits. In a loop, what the last trip left in flight counts too.

Each instruction has a height: the time from its issue to the end of the block, along dependences and along
the queue for its own unit. Of the instructions that the units could take next, the one goes that delays
the end least. So the busiest unit does not wait for the others, which fill its gaps at their own rate.

    read; read; copy; mfma; mfma; mfma      becomes      mfma; read; mfma; copy; read; mfma
"""

from __future__ import annotations

from bisect import insort

from llvm2amd.ir.machine import MachineBlock, MachineInst, VReg
from llvm2amd.passes.schedule.clock import Clock, awaits_memory
from llvm2amd.passes.schedule.demands import FREE, LDS, MATRIX, MEMORY, UNITS, VECTOR, Demand, Demands
from llvm2amd.passes.schedule.graph import Node, build_graph, regions
from llvm2amd.passes.schedule.headroom import Headroom

_CHOICES = 12  # how many ready instructions of each unit are looked at
_SPARE = 8  # VGPRs that an instruction leaves to others, unless it is its unit's most urgent
_MISJUDGED = 1.03  # a loop that takes this much longer after itself than was planned is planned again


def _demand(node: Node, demands: Demands) -> Demand:
    demand = demands.of(node.last)
    if len(node.insts) == 1:
        return demand
    return demand._replace(issue=sum(demands.of(inst).issue for inst in node.insts))


def _heights(order: list[Node], demands: list[Demand], queued: set[int]) -> list[int]:
    """By number, if the instructions for each of the `queued` units keep this order."""
    height = [0] * len(order)
    following = [0] * len(UNITS)  # the height of each unit's next instruction
    for node in reversed(order):
        demand = demands[node.number]
        unit = demand.unit
        tallest = demand.issue
        for succ in node.succs:
            tallest = max(tallest, demand.issue + height[succ.number])
        for user in node.users:
            forwarded = unit == MATRIX and demands[user.number].unit == MATRIX
            tallest = max(tallest, height[user.number] + (demand.cycles if forwarded else demand.latency))
        if unit == LDS:
            waits = [height[succ.number] for succ in node.succs if awaits_memory(succ.last)]
            tallest = max(tallest, demand.latency + max(waits, default=0))
        elif unit == MEMORY:
            tallest = max(tallest, demand.latency)  # the next trip may wait for it at once
        if unit in queued:
            tallest = max(tallest, following[unit] + demand.cycles)
            if demand.vector and VECTOR in queued:
                following[VECTOR] = tallest = max(tallest, following[VECTOR] + demand.vector)
            following[unit] = tallest
        height[node.number] = tallest
    return height


class _Region:
    """What does not change from one plan to the next."""

    def __init__(self, insts: list[MachineInst], live_after: set[VReg], demands: Demands) -> None:
        self.nodes = nodes = build_graph(insts)
        self.live_after = set(live_after)
        self.demands = [_demand(node, demands) for node in nodes]
        # The matrix instructions queue in their present order, which then says what the others' should be.
        need = _heights(nodes, self.demands, {MATRIX})
        by_need = sorted(nodes, key=lambda node: -need[node.number])
        self.heights = _heights(by_need, self.demands, set(UNITS) - {FREE})


class _Choice:
    __slots__ = ("demand", "height", "node", "start")

    def __init__(self, start: int, height: int, demand: Demand, node: Node) -> None:
        self.start, self.height, self.demand, self.node = start, height, demand, node


def _end_after(first: _Choice, choices: list[_Choice]) -> int:
    """The soonest that the block can end, if `first` goes next."""
    end, taken = first.start + first.height, first.demand
    for other in choices:
        if other is not first:
            delay = taken.issue
            if other.demand.unit == taken.unit:
                delay = max(delay, taken.cycles)
            if other.demand.vector:
                delay = max(delay, taken.vector)
            end = max(end, max(other.start, first.start + delay) + other.height)
    return end


class _Plan:
    def __init__(self, region: _Region, headroom: Headroom, clock: Clock) -> None:
        self.nodes, self.demands, self.heights = region.nodes, region.demands, region.heights
        self.headroom, self.clock = headroom, clock
        self.blockers = [len(node.preds) for node in self.nodes]
        self.operands = [0] * len(self.nodes)  # when each ready node's arrive
        self.ready: list[list[tuple[int, int]]] = [[] for _ in UNITS]  # minus the height, and the number
        for node in self.nodes:
            if not node.preds:
                self._release(node)

    def _release(self, node: Node) -> None:
        number, demand = node.number, self.demands[node.number]
        for inst in node.insts:
            self.operands[number] = max(self.operands[number], self.clock.operands(inst, demand))
        insort(self.ready[demand.unit], (-self.heights[number], number))

    def run(self) -> list[MachineInst]:
        order: list[MachineInst] = []
        for _ in self.nodes:
            choice = self._choose()
            node = choice.node
            self.ready[choice.demand.unit].remove((-choice.height, node.number))
            self.headroom.place(node)
            self.clock.run(node.insts)
            order += node.insts
            for succ in node.succs:
                self.blockers[succ.number] -= 1
                if not self.blockers[succ.number]:
                    self._release(succ)
        return order

    def _choose(self) -> _Choice:
        choices = [choice for ready in self.ready if ready for choice in self._choices(ready)]
        head = self.headroom.head  # it always fits, and makes room for the rest
        if all(choice.node.number != head for choice in choices):
            choices.append(self._choice(head))
        best, soonest = choices[0], _end_after(choices[0], choices)
        for choice in choices[1:]:
            end = _end_after(choice, choices)
            if end < soonest or (
                end == soonest and (choice.start, best.height) < (best.start, choice.height)
            ):
                best, soonest = choice, end
        return best

    def _choice(self, number: int) -> _Choice:
        demand = self.demands[number]
        start = max(self.clock.earliest(demand), self.operands[number])
        return _Choice(start, self.heights[number], demand, self.nodes[number])

    def _choices(self, ready: list[tuple[int, int]]) -> list[_Choice]:
        """One unit's most urgent instruction, and any that could start sooner."""
        choices: list[_Choice] = []
        for rank, (_, number) in enumerate(ready[:_CHOICES]):
            choice = self._choice(number)
            sooner = not choices or choice.start < choices[-1].start
            if sooner and self.headroom.fits(number, _SPARE if rank else 0):
                choices.append(choice)
                if choice.start <= self.clock.earliest(choice.demand):
                    break
        return choices


def interleave(
    block: MachineBlock, live_out: set[VReg], demands: Demands, limit: int, scalar_room: int
) -> tuple[int, int]:
    """Reorder the block. Gives the cycles that it takes, and those of its busiest unit."""
    insts, clock = block.insts, Clock(demands)
    parts = [(a, b, _Region(insts[a:b], live, demands)) for a, b, live in regions(block, live_out)]
    if block not in block.succs:
        return _plan_block(block, insts, parts, clock, limit, scalar_room), max(clock.work)
    clock.run(insts)  # a first guess at what a trip leaves in flight
    busiest = max(clock.work)
    cycles = _plan_block(block, insts, parts, clock, limit, scalar_room)
    begin = clock.now
    clock.run(block.insts)
    if clock.now - begin > cycles * _MISJUDGED:
        cycles = _plan_block(block, insts, parts, clock, limit, scalar_room)
    return cycles, busiest


def _plan_block(
    block: MachineBlock,
    insts: list[MachineInst],
    parts: list[tuple[int, int, _Region]],
    clock: Clock,
    limit: int,
    scalar_room: int,
) -> int:
    """Fill the block with `insts`, each of whose regions is reordered. Gives the cycles that it takes."""
    block.insts, begin = [], clock.now
    for start, end, region in reversed(parts):
        block.insts += clock.run(insts[len(block.insts) : start])
        headroom = Headroom(region.nodes, region.live_after, limit, scalar_room, clock.demands.target)
        block.insts += _Plan(region, headroom, clock).run()
        assert len(block.insts) == end
    block.insts += clock.run(insts[len(block.insts) :])
    return clock.now - begin
