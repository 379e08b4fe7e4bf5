"""When instructions would issue, if a wave ran them in the order in which the clock is told of them."""

from __future__ import annotations

from llvm2amd.ir import types
from llvm2amd.ir.machine import COPY, MachineInst, VReg
from llvm2amd.ir.physical import ASYNC_MARK, ASYNC_WAIT, FENCE
from llvm2amd.passes.schedule.demands import FREE, LDS, MATRIX, MEMORY, UNITS, VECTOR, Demand, Demands

_ADDEND = 2


class _Result:
    __slots__ = ("arrives", "forwarded", "unit")

    def __init__(self, arrives: int, unit: int, forwarded: int) -> None:
        self.arrives, self.unit = arrives, unit
        self.forwarded = forwarded  # when the matrix unit could add to it


def awaits_memory(inst: MachineInst) -> bool:
    return inst.op is FENCE or inst.op is ASYNC_WAIT or inst.op.is_wait


class Clock:
    def __init__(self, demands: Demands) -> None:
        self.demands = demands
        self.now = 0
        self.free = [0] * len(UNITS)  # when each unit can take another instruction
        self.work = [0] * len(UNITS)  # the cycles that each has been given
        self.drained = [0] * len(UNITS)  # when all that it has been given is done
        self.results: dict[VReg, _Result] = {}
        self.copied = 0  # when the asynchronous copies so far are done
        self.marks: list[int] = []  # the same, as it was at each mark

    def operands(self, inst: MachineInst, demand: Demand) -> int:
        """When all that the instruction waits for has arrived."""
        if demand.unit == FREE:
            return self._awaited(inst) if awaits_memory(inst) else 0
        time, results = 0, self.results
        addend = inst.srcs[_ADDEND] if demand.unit == MATRIX else None
        for regs in inst.srcs:
            for v in regs if type(regs) is tuple else ():
                if result := results.get(v):
                    arrives = result.arrives
                    if demand.unit == MATRIX and result.unit == VECTOR:
                        arrives += self.demands.before_matrix
                    elif regs is addend and result.unit == MATRIX:
                        arrives = result.forwarded
                    if arrives > time:
                        time = arrives
        return time

    def _awaited(self, inst: MachineInst) -> int:
        if inst.op is ASYNC_WAIT:
            groups = inst.mods["groups"]
            return self.marks[-1 - groups] if groups < len(self.marks) else 0
        # Waves that share a compute unit's cache need not wait for it, and a loop's fences are among those.
        local = inst.access is not None and (inst.access.space == types.LDS or self.demands.shares_cache)
        return max(self.drained[LDS], 0 if local else self.drained[MEMORY])

    def earliest(self, demand: Demand) -> int:
        """When the wave and the units could take such an instruction."""
        time = max(self.now, self.free[demand.unit])
        return max(time, self.free[VECTOR]) if demand.vector else time

    def run(self, insts: list[MachineInst]) -> list[MachineInst]:
        """Issue them, and give them back."""
        for inst in insts:
            demand = self.demands.of(inst)
            if inst.op is not COPY or demand.unit != FREE:
                self._issue(inst, demand)
            elif result := self.results.get(inst.reads[0]):
                self.results[inst.writes[0]] = result
        return insts

    def _issue(self, inst: MachineInst, demand: Demand) -> None:
        unit, start = demand.unit, max(self.earliest(demand), self.operands(inst, demand))
        result = _Result(start + demand.latency, unit, start + demand.cycles)
        self.now, self.free[unit] = start + demand.issue, result.forwarded
        self.work[unit] += demand.cycles
        if demand.vector:
            self.free[VECTOR] = start + demand.vector
        if inst.op is ASYNC_MARK:
            self.marks.append(self.copied)
        elif inst.access and inst.access.asynchronous:
            self.copied = result.arrives
        else:
            self.drained[unit] = result.arrives
        for v in inst.writes:
            self.results[v] = result
