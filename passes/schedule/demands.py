"""What an instruction asks of a SIMD, as the scheduler sees it. Times are in cycles.

A wave is planned for as if it had its SIMD to itself while the other SIMDs ran the same code. More waves
stretch every unit's time alike, and only make the latencies easier to hide.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from llvm2amd.ir.machine import COPY, GATHERS, SGPR, STACK, MachineInst
from llvm2amd.isa.instruction import Opcode
from llvm2amd.target.processors import Target

# Each unit takes one instruction at a time. FREE is for barriers, waits and what emits nothing.
MATRIX = 0
VECTOR = 1
SCALAR = 2
LDS = 3
MEMORY = 4
FREE = 5
UNITS = range(6)

# From AMD's gfx950 tutorials, with four SIMDs sharing LDS and the memory path.
_LDS_LATENCY, _MEMORY_LATENCY, _SCALAR_MEMORY_LATENCY = 72, 340, 40
_MEMORY_BYTES = 16  # a cycle, for each SIMD
_LDS_WRITE_BYTES = 32
_MOST_CONFLICTS = 2  # the ways that are allowed for
_LDS_SHARE = 0.6  # of a block's time, that they may be taken to fill

_NARROW_FORMATS = 2  # of an f8f6f4 instruction: fp8 and bf8 come before it


class Demand(NamedTuple):
    unit: int
    cycles: int  # for which the unit is taken
    latency: int  # until others can use the result
    issue: int  # until the wave can go on
    vector: int = 0  # for which no other vector instruction can issue


NOTHING = Demand(FREE, 0, 0, 0)


class Demands:
    """With accesses to LDS taken to need `lds_quarters` quarters of their time without bank conflicts."""

    def __init__(self, target: Target, lds_quarters: int) -> None:
        self.target, self.lds_quarters = target, lds_quarters
        self.slot = 4 if target.has("mfma") else 1
        self.before_matrix = 2 * self.slot  # what a vector result takes longer to reach a matrix instruction
        self.shares_cache = target.has("cumode")
        self._known: dict[Opcode, Demand] = {}
        self._reload = self._memory(1)

    def of(self, inst: MachineInst) -> Demand:
        op = inst.op
        if op is COPY:
            return self._copy(inst)
        demand = self._known.get(op) or self._known.setdefault(op, self._describe(op))
        if op.has_format_fields and "cbsz" in op.modifiers and _has_bytes(inst):
            return demand._replace(cycles=2 * demand.cycles, latency=demand.latency + demand.cycles)
        return demand

    def _copy(self, inst: MachineInst) -> Demand:
        """Within a bank it nearly always vanishes."""
        bank, slot = inst.writes[0].bank, self.slot
        if inst.reads and inst.reads[0].bank == bank and not inst.flags & GATHERS:
            return NOTHING
        if inst.reads and inst.reads[0].bank == STACK:
            return self._reload
        return Demand(SCALAR, slot, slot, slot) if bank == SGPR else Demand(VECTOR, slot, slot, slot, slot)

    def _describe(self, op: Opcode) -> Demand:
        slot = self.slot
        if op.matrix:
            return self._matrix(op)
        if op.unit == "valu":
            return self._vector(op)
        if op.unit == "salu":
            return Demand(SCALAR, slot, op.latency * slot, slot)
        if op.unit == "smem":
            return Demand(SCALAR, slot, _SCALAR_MEMORY_LATENCY, slot)
        if op.unit == "lds":
            return self._lds(op)
        if op.unit in ("vmem", "flat"):
            return self._memory(_dwords(op))
        return NOTHING if op.unit == "pseudo" else Demand(FREE, 0, slot, slot)

    def _matrix(self, op: Opcode) -> Demand:
        target, slot = self.target, self.slot
        if target.has("mfma"):
            cycles = op.passes * slot
            shared = op.xdl or target.has("issue_under_any_mfma")
            alone = 2 * slot if target.has("late_issue_under_mfma") else slot
            return Demand(MATRIX, cycles, cycles + 5 * slot, slot, alone if shared else cycles)
        if op.xdl:
            return Demand(MATRIX, op.passes, op.passes, slot, op.passes // 2)
        cycles = _wmma_cycles(op, target)
        return Demand(MATRIX, cycles, cycles, slot, cycles)

    def _vector(self, op: Opcode) -> Demand:
        slot = self.slot
        if not self.target.has("mfma"):
            return Demand(VECTOR, slot, op.latency, slot, slot)
        cycles = slot * (1 if not op.trans else 2 if self.target.has("double_rate_transcendentals") else 4)
        # The reader of a packed or transcendental result needs a wait state.
        return Demand(VECTOR, cycles, cycles + slot * (op.trans or op.format == "vop3p"), slot, cycles)

    def _lds(self, op: Opcode) -> Demand:
        wide = self.target.has("wide_lds_reads") and not (op.stores and self.target.has("mfma"))
        size = 4 * self.target.wave_size * _dwords(op)
        cycles = size // (_LDS_WRITE_BYTES * (2 if wide else 1))
        return Demand(LDS, cycles * self.lds_quarters // 4, _LDS_LATENCY, self.slot)

    def _memory(self, dwords: int) -> Demand:
        rate = _MEMORY_BYTES * (1 if self.target.has("mfma") else 2)
        return Demand(MEMORY, 4 * self.target.wave_size * dwords // rate, _MEMORY_LATENCY, self.slot)


_demands = cache(Demands)


def demands_of(insts: list[MachineInst], target: Target) -> Demands:
    """Bank conflicts are not known here. So where LDS has time to spare, it is spread over that time."""
    plain, work = _demands(target, 4), [0] * len(UNITS)
    for inst in insts:
        demand = plain.of(inst)
        work[demand.unit] += demand.cycles
    quarters = int(4 * _LDS_SHARE * max(work)) // max(work[LDS], 1)
    return _demands(target, min(max(quarters, 4), 4 * _MOST_CONFLICTS))


def _dwords(op: Opcode) -> int:
    """That each lane moves."""
    return op.dwords_moved * (2 if op.has_two_addresses else 1)


def _has_bytes(inst: MachineInst) -> bool:
    return min(inst.mods.get("cbsz", 0), inst.mods.get("blgp", 0)) < _NARROW_FORMATS


def _wmma_cycles(op: Opcode, target: Target) -> int:
    """From AMD's matrix instruction calculator; llvm-mca gives RDNA's the latency of an addition."""
    if target.has("wmma_coexecution_hazard"):
        return op.passes
    if target.has("double_rate_wmma"):
        return 16 if op.factor_bits == 16 else 8
    return 16 if op.factor_bits == 4 else 32
