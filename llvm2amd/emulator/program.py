"""A loaded code object, whose instructions become closures as waves first reach them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from operator import or_

import numpy as np

import llvm2amd.emulator.semantics  # noqa: F401  (registers the opcodes)
from llvm2amd.codeobject.reader import Image, Kernel
from llvm2amd.emulator import counters, timing
from llvm2amd.emulator.counters import Access, Stream
from llvm2amd.emulator.fault import Fault
from llvm2amd.emulator.memory import AddressSpace
from llvm2amd.emulator.operands import GFX9_FLAT_SCRATCH
from llvm2amd.emulator.site import Action, Machine, Site, build
from llvm2amd.emulator.wave import Mode, Wave
from llvm2amd.isa.decoder import decode
from llvm2amd.isa.encoding import encoding_of
from llvm2amd.isa.errors import DecodingError
from llvm2amd.isa.instruction import Instruction, Operand
from llvm2amd.isa.printer import format_instruction
from llvm2amd.isa.registers import (
    AGPR0,
    EXEC,
    EXEC_LO,
    NULL,
    REGISTER_END,
    SGPR_COUNT,
    VCC,
    VCC_LO,
    VGPR0,
    Reg,
    reg,
)
from llvm2amd.isa.tables import load_isa

_UNCOUNTED = re.compile(r"s_wait(cnt)?(_.*)?|s_delay_alu|s_clause")
# The hardware lets every address be translated before it executes one of these.
_DRAINS_XCNT = re.compile(
    r"s_(c?branch|[gs]etreg|sendmsg|barrier_(wait|signal)|set_vgpr_msb|setpc|swappc|call|add_pc).*"
)
_UNCOUNTED_MEMORY = re.compile(r".*prefetch.*|buffer_gl[01]_inv|ds_nop")
_WRITE_BACKS = ("global_wb", "global_wbinv")
# Which of a mode's VGPR offsets applies to the operand in each field of an encoding.
_OFFSET_OF_FIELD = {
    "src0": 0,
    "addr": 0,
    "vaddr": 0,
    "src1": 1,
    "data0": 1,
    "vdata": 1,
    "src2": 2,
    "data1": 2,
    "vdst": 3,
}


class Step:
    """One instruction, ready to run, and how often it has."""

    __slots__ = (
        "access", "conflicts", "count", "counted", "inputs", "issue", "latency", "name", "next_pc", "outputs",
        "pipe", "pipe_cycles", "reads", "run", "writes",
    )  # fmt: skip

    def __init__(self, program: Program, inst: Instruction, mode: Mode, next_pc: int) -> None:
        op, machine = inst.op, program.machine
        reads, writes = _registers(inst, machine)
        self.name = op.name
        self.next_pc = next_pc
        self.count = 0
        self.counted = int(not _UNCOUNTED.fullmatch(op.name))
        self.reads, self.writes = _mask(reads), _mask(writes)
        self.conflicts = self.reads | self.writes | self.writes << REGISTER_END
        self.access = _access(program, inst, self.reads, self.writes)
        self.issue, self.latency, self.pipe, self.pipe_cycles = timing.cost(machine.target, inst)
        self.inputs = (*_units(reads), *([self.pipe] if self.pipe else []))
        self.outputs = _units(writes)
        site = Site(inst, machine, mode, next_pc)
        site.ignore("lit", "lit64")  # how a constant was encoded
        self.run = build(site)
        if machine.target.has("xcnt") and _DRAINS_XCNT.fullmatch(op.name):
            self.run = _after_translation(self.run)


def _after_translation(action: Action) -> Action:
    def run(wave: Wave) -> bool | None:
        wave.counters.wait_translated(0)
        return action(wave)

    return run


def _mask(registers: Iterable[Reg]) -> int:
    return reduce(or_, (register.mask for register in registers), 0)


def _units(registers: Iterable[Reg]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(unit for register in registers for unit in register.units))


def _registers(inst: Instruction, machine: Machine) -> tuple[list[Reg], list[Reg]]:
    """All that an instruction reads, and all that it writes."""
    op = inst.op
    narrowed = {VCC: VCC_LO, EXEC: EXEC_LO} if machine.wave_size == 32 and op.unit != "salu" else {}
    implicit = [*op.reads, *([EXEC] if op.unit in ("valu", "lds", "vmem", "flat") else [])]
    reads = [operand for operand in inst.srcs if isinstance(operand, Reg)]
    if op.unit not in timing.MEMORY_UNITS:
        owners = op.halves or (op,) * len(inst.defs)
        reads += [target for target, owner in zip(inst.defs, owners, strict=True) if owner.tied]
    reads += [narrowed.get(register, register) for register in implicit]
    writes = [*inst.defs, *(narrowed.get(register, register) for register in op.writes)]
    if "_async_to_lds_" in op.name:  # the destination field holds the address in LDS
        reads, writes = reads + writes, []
    for register in reads + writes:
        _check_allocated(register, machine)
    return [r for r in reads if r.index != NULL.index], [r for r in writes if r.index != NULL.index]


def _check_allocated(register: Reg, machine: Machine) -> None:
    numbered = GFX9_FLAT_SCRATCH if machine.target.generation == 9 else SGPR_COUNT
    if register.index >= AGPR0:
        first, limit, kind = AGPR0, machine.agprs, "AGPRs"
    elif register.vector:
        first, limit, kind = VGPR0, machine.vgprs, "VGPRs"
    elif register.index < numbered:
        first, limit, kind = 0, machine.sgprs, "SGPRs"
    else:
        return
    if register.index + register.size > first + limit:
        raise Fault(f"{register} is beyond the {limit} {kind} that the kernel descriptor asks for")


def _streams(inst: Instruction, generation: int) -> tuple[Stream, ...]:
    op = inst.op
    if _UNCOUNTED_MEMORY.fullmatch(op.name):
        return ()
    if op.unit == "smem" or op.name.startswith("s_sendmsg"):
        return (counters.SCALAR,)
    if op.unit == "lds":
        return (counters.LDS,)
    if op.unit not in ("vmem", "flat"):
        return ()
    if "_async_" in op.name:
        return (counters.ASYNC_STORES if "_store_" in op.name else counters.ASYNC_LOADS,)
    if generation == 9:
        return (counters.FLAT_MEMORY, counters.FLAT_LDS) if op.unit == "flat" else (counters.LOADS,)
    stores = (op.stores and not inst.defs and "_load_" not in op.name) or op.name in _WRITE_BACKS
    memory = counters.STORES if stores else counters.LOADS
    return (memory, counters.LDS) if op.unit == "flat" else (memory,)


def _access(program: Program, inst: Instruction, reads: int, writes: int) -> Access | None:
    target, op = program.machine.target, inst.op
    streams = _streams(inst, target.generation)
    if not streams:
        return None
    limit = 15 if op.unit == "lds" and target.generation == 9 else 63
    replayed = reads if target.has("xcnt") and op.unit != "lds" and (op.loads or op.stores) else 0
    overtakes = target.generation >= 12 and op.unit != "lds"
    latency, transfer = timing.memory_cost(target, inst)
    return Access(
        streams, limit, writes, replayed, overtakes, latency, transfer, partial(program.describe, inst)
    )


def _shift_registers(inst: Instruction, mode: Mode) -> Instruction:
    """Apply gfx1250's register banks, or gfx9's index."""
    if not any(mode.offsets) or (mode.indexing and inst.op.unit != "valu"):
        return inst

    def shifted(operand: Operand, place: str) -> Operand:
        side, _, field = place.rpartition(".")
        op = inst.op.halves[side == "y"] if side else inst.op
        index = _OFFSET_OF_FIELD.get(field)
        if index is None or not isinstance(operand, Reg) or not VGPR0 <= operand.index < AGPR0:
            return operand
        if field == "vdata" and op.format == "buffer":
            index = 3
        elif field == "src1" and op.name.startswith("v_fmamk"):
            index = 2
        return reg(operand.index + mode.offsets[index], operand.size, operand.high)

    encoding = encoding_of(inst.op)
    defs = [shifted(operand, place.name) for operand, place in zip(inst.defs, encoding.defs, strict=False)]
    srcs = [shifted(operand, place.name) for operand, place in zip(inst.srcs, encoding.srcs, strict=True)]
    return Instruction(inst.op, [each for each in defs if isinstance(each, Reg)], srcs, inst.mods)


class Steps(dict[int, Step]):
    """The instructions by address, in one mode."""

    def __init__(self, program: Program, mode: Mode) -> None:
        super().__init__()
        self._program = program
        self._mode = mode

    def __missing__(self, pc: int) -> Step:
        inst, size = self._program.decode(pc)
        self[pc] = Step(self._program, _shift_registers(inst, self._mode), self._mode, pc + size)
        return self[pc]


def _machine(kernel: Kernel) -> Machine:
    target, descriptor = kernel.target, kernel.descriptor
    total = descriptor.allocated_vgprs(target)
    vgprs = min(descriptor.accum_offset, total) if target.has("agprs") else total
    sgprs = min(descriptor.allocated_sgprs(target), target.max_sgprs)
    return Machine(target, target.wave_size, sgprs, vgprs, total - vgprs)


class Program:
    """A code object in memory, set up for one of its kernels."""

    def __init__(self, image: Image, kernel: Kernel, memory: AddressSpace) -> None:
        self.kernel = kernel
        self.machine = _machine(kernel)
        self.memory = memory
        self.interrupt: Callable[[], None] = lambda: None  # the host's handler
        self._image = image
        self._isa = load_isa(kernel.target.isa)
        self._steps: dict[Mode, Steps] = {}
        writable = min(
            (segment.address for segment in image.segments if segment.writable), default=image.size
        )
        region = memory.map("the code object", np.zeros(image.size, np.uint8), writable)
        self.base = region.base
        self._bytes = image.load(self.base)
        region.data[:] = np.frombuffer(self._bytes, np.uint8)

    def steps(self, mode: Mode) -> Steps:
        if mode not in self._steps:
            self._steps[mode] = Steps(self, mode)
        return self._steps[mode]

    def decode(self, pc: int) -> tuple[Instruction, int]:
        offset = pc - self.base
        code = (segment for segment in self._image.segments if segment.executable)
        if pc % 4 or not any(0 <= offset - segment.address < segment.size for segment in code):
            raise Fault(f"the wave jumped to {pc:#x}, which is not code")
        try:
            return decode(self._isa, self._bytes, offset, self.machine.wave_size)
        except DecodingError as error:
            raise Fault(str(error)) from error

    def describe(self, inst: Instruction) -> str:
        return format_instruction(self._isa, inst)

    def place(self, pc: int) -> str:
        """An address as a function, an offset and the instruction there, as far as they exist."""
        offset = pc - self.base
        functions = (symbol for symbol in self._image.symbols.values() if symbol.function)
        within = (f"{f.name}+{offset - f.address:#x}" for f in functions if 0 <= offset - f.address < f.size)
        where = next(within, f"{offset:#x}")
        try:
            return f"`{self.describe(self.decode(pc)[0])}` at {where}"
        except Fault:
            return f"at {where}"

    def _executed(self) -> Iterator[Step]:
        return (step for steps in self._steps.values() for step in steps.values())

    def instructions_executed(self) -> int:
        return sum(step.count * step.counted for step in self._executed())

    def opcodes_executed(self) -> Counter[str]:
        """A VOPD pair counts as its two halves."""
        counts: Counter[str] = Counter()
        for step in self._executed():
            for name in step.name.split("::"):
                counts[name] += step.count
        return counts
