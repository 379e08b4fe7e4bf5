"""Start loads early and fill stalls, with the registers that cost no wave.

Needs machine IR in an order whose pressure is acceptable. Within the headroom, loads and their addresses go
as soon as they can, and anything else when the next instruction would have to wait. Blocks with matrix
instructions are left to `interleave.py`.

    a = load; use a; b = load; use b      becomes      a = load; b = load; use a; use b
"""

from __future__ import annotations

from bisect import insort
from typing import NamedTuple

from llvm2amd.ir.machine import (
    AGPR,
    COPY,
    GATHERS,
    SGPR,
    STACK,
    VGPR,
    MachineBlock,
    MachineFunction,
    MachineInst,
    VReg,
)
from llvm2amd.passes.analysis.budget import LOOP_WEIGHT, budget, spending_limit
from llvm2amd.passes.analysis.liveness import Liveness, by_bank, liveness, pressure
from llvm2amd.passes.manager import Context
from llvm2amd.passes.schedule.demands import demands_of
from llvm2amd.passes.schedule.graph import Node, build_graph, regions
from llvm2amd.passes.schedule.headroom import Headroom
from llvm2amd.passes.schedule.interleave import interleave
from llvm2amd.target.processors import Target

_MEMORY_UNITS = ("vmem", "flat", "lds", "smem")
_RELOAD_LATENCY = 320
_SCALAR_SLACK = 16
_WORTH_A_WAVE = 1.1
_FEW_VGPRS = 32
_WINDOW = 256  # VGPRs that an instruction can name. Reaching further takes other instructions.
_SHORT_STALL = 4  # one that is worth taking to start a load
_REACH = 400  # how far an instruction may jump
_CHOICES = 8  # how many ready instructions are looked at
_URGENT_CHOICES = 32  # more, so that those which wait for one load do not hide the next


def _fetches(inst: MachineInst) -> bool:
    return inst.op.unit in _MEMORY_UNITS or (
        inst.op is COPY and bool(inst.reads) and inst.reads[0].bank == STACK
    )


def _latency(inst: MachineInst) -> int:
    """In issue slots."""
    if inst.op is COPY and inst.reads and not inst.flags & GATHERS:
        return _RELOAD_LATENCY if _fetches(inst) else 0
    # Where a packed result has no latency, its reader still needs a wait state.
    return max(inst.op.latency, 2) if inst.op.format == "vop3p" else inst.op.latency


class _Region:
    def __init__(self, nodes: list[Node], headroom: Headroom, in_flight: dict[VReg, int]) -> None:
        self.nodes, self.headroom = nodes, headroom
        self.urgent = [False] * len(nodes)
        for node in reversed(nodes):
            if self.urgent[node.number] or (node.writes and _fetches(node.last)):
                self.urgent[node.number] = True
                for source in node.inputs:
                    self.urgent[source] = True
        self.blockers = [len(node.preds) for node in nodes]
        self.ready = [node.number for node in nodes if not node.preds]
        self.ready_urgent = [number for number in self.ready if self.urgent[number]]
        self.available = [0] * len(nodes)  # when each node's operands arrive
        for node in nodes if in_flight else ():
            self.available[node.number] = max([in_flight.get(v, 0) for v in node.reads], default=0)
        self.now = 0

    def run(self) -> list[MachineInst]:
        order: list[MachineInst] = []
        while self.ready:
            node = self.nodes[self._choose()]
            self._place(node)
            order += node.insts
        return order

    def _choose(self) -> int:
        best = head = self.ready[0]
        for deadline in (self.now, self.now + _SHORT_STALL) if self.ready_urgent else ():
            for number in self.ready_urgent[:_URGENT_CHOICES]:
                if self.available[number] <= deadline and (number == head or self._fits(number)):
                    return number
        soonest = self.available[head]
        for number in self.ready[1:_CHOICES]:
            if soonest <= self.now:
                break
            if self.available[number] < soonest and self._fits(number):
                best, soonest = number, self.available[number]
        return best

    def _fits(self, number: int) -> bool:
        return number - self.headroom.head <= _REACH and self.headroom.fits(number)

    def _place(self, node: Node) -> None:
        number = node.number
        self.headroom.place(node)
        self.ready.remove(number)
        if self.urgent[number]:
            self.ready_urgent.remove(number)
        self.now = max(self.now, self.available[number])
        done = self.now + _latency(node.last)
        for user in node.users:
            if done > self.available[user.number]:
                self.available[user.number] = done
        self.now += len(node.insts)
        for succ in node.succs:
            self.blockers[succ.number] -= 1
            if not self.blockers[succ.number]:
                insort(self.ready, succ.number)
                if self.urgent[succ.number]:
                    insort(self.ready_urgent, succ.number)


class Estimate(NamedTuple):
    """Issue slots, with those in a loop counted several times."""

    total: int
    stalled: int

    def among(self, waves: int) -> float:
        """What each of so many waves costs its SIMD: they overlap their stalls, and not their work."""
        return self.total - self.stalled + self.stalled / waves


def hide_latency(function: MachineFunction, context: Context) -> None:
    peaks = context.analysis(pressure, function)
    peak = max(each[VGPR] for each in peaks)
    # AGPRs that have a file of their own come with as many VGPRs.
    given = max(each[AGPR] for each in peaks) if context.target.has_agpr_file else 0
    limits = context.analysis(budget, function)
    function.unscheduled = [block.insts for block in function.blocks]
    function.vgpr_goal = goal = limits.vgprs_free_up_to(max(peak, given))
    if peak > limits.vgprs:
        return  # the allocator schedules, once it has spilled
    time = schedule(function, context, spending_limit(goal))
    # A function that is short of waves anyway gives up another if that more than pays for itself. It need
    # only break even if its launch adds an unknown amount of LDS, which may leave no room for that wave.
    takes_lds = "dynamic_lds" in context.module.functions[function.name].inputs
    margin = 1.0 if takes_lds and not context.options.dynamic_lds else _WORTH_A_WAVE
    while goal < limits.vgprs and time.stalled * 2 > time.total:
        if limits.waves(goal) >= limits.max_waves and goal >= _FEW_VGPRS:
            return  # it has all its waves, and not only by having very few registers
        more, present = limits.vgprs_free_up_to(goal + 1), [block.insts for block in function.blocks]
        if goal <= _WINDOW < more:
            return
        faster = schedule(function, context, spending_limit(more))
        if faster.among(limits.waves(more)) * margin > time.among(limits.waves(goal)):
            for block, insts in zip(function.blocks, present, strict=True):
                block.insts = insts
            return
        function.vgpr_goal, goal, time = more, more, faster


def schedule(function: MachineFunction, context: Context, limit: int) -> Estimate:
    """Schedule afresh, from the order that the function had before."""
    for block, insts in zip(function.blocks, function.unscheduled, strict=True):
        block.insts = insts
    live = context.analysis(liveness, function)
    return schedule_within(function, context.target, live, limit, scalar_rooms(function, context))


def scalar_rooms(function: MachineFunction, context: Context) -> list[int]:
    sgprs = context.analysis(budget, function).sgprs - _SCALAR_SLACK
    return [sgprs - each[SGPR] for each in context.analysis(pressure, function)]


def _track_loads(block: MachineBlock, in_flight: dict[VReg, int]) -> None:
    for inst in block.insts:
        for v in inst.reads if in_flight else ():
            in_flight.pop(v, None)
        if inst.op.unit in ("vmem", "flat"):
            in_flight.update(dict.fromkeys(inst.writes, inst.op.latency))


def _schedule_block(
    block: MachineBlock,
    live: Liveness,
    limit: int,
    room: int,
    in_flight: dict[VReg, int],
    target: Target,
) -> int:
    """Reorder each region that has a slow instruction. Gives the stalls that are left."""
    stalls, result, live_out = 0, list(block.insts), live.named_out(block)
    limit -= live.count_out(block)[VGPR] - by_bank(live_out)[VGPR]  # the others only pass through
    for start, end, after in regions(block, live_out):
        insts = block.insts[start:end]
        if any(_latency(inst) > 1 for inst in insts):
            nodes = build_graph(insts)
            region = _Region(nodes, Headroom(nodes, after, limit, room, target), in_flight)
            result[start:end] = region.run()
            stalls += region.now - len(insts)
    if result != block.insts:
        block.insts = result
    return stalls


def schedule_within(
    function: MachineFunction, target: Target, live: Liveness, limit: int, rooms: list[int]
) -> Estimate:
    """Use up to `limit` VGPRs, and in each block that many more SGPRs than now."""
    total = stalled = 0
    in_flight: dict[VReg, int] = {}  # what earlier blocks loaded and have not used, with its latency
    for block, room in zip(function.blocks, rooms, strict=True):
        weight = LOOP_WEIGHT**block.depth
        if any(inst.op.matrix for inst in block.insts):
            demands = demands_of(block.insts, target)
            cycles, busy = interleave(block, live.out(block), demands, limit, room)
            total += busy // demands.slot * weight
            stalled += (cycles - busy) // demands.slot * weight
        else:
            total += len(block.insts) * weight
            if len(block.insts) > 2:
                arriving = {} if block.depth else in_flight
                stalled += _schedule_block(block, live, limit, room, arriving, target) * weight
        if len(function.blocks) > 1:
            _track_loads(block, in_flight)
    return Estimate(total + stalled, stalled)
