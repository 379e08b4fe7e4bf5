"""The cycle model: what each instruction costs a wave that has its SIMD to itself.

It is a model, not a measurement. docs/emulator.md describes it. Latencies are the opcode tables',
which come from llvm-mca; the widths of the data paths come from AMD's manuals.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from llvm2amd.isa.instruction import Instruction, Opcode
from llvm2amd.isa.registers import AGPR0, REGISTER_END, SGPR_COUNT, VCC, VGPR0
from llvm2amd.isa.tables import load_isa
from llvm2amd.target.processors import Target

TRANSCENDENTAL_PIPE, MATRIX_PIPE = REGISTER_END, REGISTER_END + 1
MEMORY_UNITS = ("smem", "lds", "vmem", "flat")

_BYTES_PER_CYCLE = {"smem": 16, "lds": 128, "vmem": 64, "flat": 64}
_TRANSCENDENTAL_CYCLES = 4  # it takes a quarter of a wave at a time
_DATA_WIDTH = re.compile(r"_[buif](\d+)(_|$)")
_FREE = ("s_delay_alu", "s_clause")  # hints, which spend no issue slot


class Cost(NamedTuple):
    issue: int  # cycles until the wave can issue again
    latency: int  # cycles until the results can be used
    pipe: int | None = None  # a unit that works on while the wave issues other instructions
    pipe_cycles: int = 0


def slot(target: Target) -> int:
    """Cycles per issue. gfx9 visits a wave every fourth cycle, and llvm-mca counts those visits."""
    return 4 if target.generation == 9 else 1


def cost(target: Target, inst: Instruction) -> Cost:
    op, unit = inst.op, slot(target)
    if op.unit == "valu":
        return _vector_cost(target, op)
    if op.name in _FREE:
        return Cost(0, 0)
    if op.name == "s_nop" and isinstance(inst.srcs[0], int):
        return Cost(unit * (inst.srcs[0] % 16 + 1), 0)
    # A memory result is never used before a wait, and the wait accounts for its latency.
    return Cost(unit, unit * op.latency if op.unit == "salu" else 0)


def _vector_cost(target: Target, op: Opcode) -> Cost:
    unit = slot(target)
    halves = 1 if target.generation == 9 else target.wave_size // 32  # RDNA issues a wave64 twice
    if op.matrix:
        busy = unit * max(op.passes, 1)
        beside_valu = target.has("mfma") or op.xdl
        return Cost(unit if beside_valu else busy, max(unit * op.latency, busy), MATRIX_PIPE, busy)
    latency = unit * op.latency + halves - 1
    if op.trans and target.generation > 9:
        return Cost(halves, latency, TRANSCENDENTAL_PIPE, _TRANSCENDENTAL_CYCLES * halves)
    extra_passes = max(op.latency - load_isa(target.isa)["v_mov_b32"].latency, 0)
    return Cost(unit * halves * (1 + extra_passes), latency)


def taken_branch(target: Target) -> int:
    """The cycles lost in fetching from a new address."""
    return slot(target) * (load_isa(target.isa)["s_branch"].latency - 1)


def memory_cost(target: Target, inst: Instruction) -> tuple[int, int]:
    """The latency of a memory instruction, and the cycles for which it occupies its data path."""
    op = inst.op
    width = _DATA_WIDTH.search(op.name)
    size = max(int(width[1]) // 8, 4) * (1 + ("_2addr_" in op.name)) if width else 4
    lanes = target.wave_size if op.unit in ("lds", "vmem", "flat") else 1
    return slot(target) * op.latency, -(-size * lanes // _BYTES_PER_CYCLE.get(op.unit, size))


def drained_registers(immediate: int) -> list[slice]:
    """The registers whose results an s_wait_alu waits for."""
    scalars, vcc = slice(0, SGPR_COUNT), slice(VCC.index, VCC.index + 2)
    fields = ((0xF000, slice(VGPR0, AGPR0)), (0x0E00, scalars), (0x0002, vcc), (0x0001, slice(0, vcc.stop)))
    return [registers for mask, registers in fields if not immediate & mask]
