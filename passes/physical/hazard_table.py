"""The pairs of instructions that software must keep apart, and by how much.

Where AMD's manual and llc-22 differ, a row has the stricter of the two and names it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from llvm2amd.isa.instruction import Instruction, Opcode
from llvm2amd.isa.registers import EXEC, M0, REGISTER_END, VCC, Reg, reg
from llvm2amd.passes.physical.effects import SCALARS, VECTOR_MEMORY_UNITS, VECTORS, mask_of

ANYTHING = 1 << REGISTER_END  # for a hazard between two instructions that need share no register
IMPLIED = ANYTHING | EXEC.mask | VCC.mask  # what a second instruction may fear without naming it
_ZERO_FLAGS = {reg(251).mask: VCC.mask, reg(252).mask: EXEC.mask}  # src_vccz and src_execz
_SDWA_WHOLE_DWORD = 6
_OP_SEL_DESTINATION, _OP_SEL_BYTE = 0b1000, 0b1100

Picks = Callable[[Instruction, int, int], int]  # from an instruction, what it reads and what it writes
Applies = Callable[[Opcode], bool]


@dataclass(frozen=True, eq=False)
class Role:
    """One side of a hazard: the opcodes that can play it, and the registers at stake."""

    text: str
    applies: Applies
    registers: Picks


@dataclass(frozen=True, eq=False)
class Hazard:
    """`distance` instructions must lie between the two; `exact`, if given, may ask for fewer.

    It may go by their opcodes, registers and modifiers, but not by the value of a constant.
    """

    feature: str
    first: Role
    second: Role
    distance: int
    source: str
    exact: Callable[[Instruction, Instruction], int] | None = None


def is_valu(op: Opcode) -> bool:
    return op.unit == "valu"


def is_plain_valu(op: Opcode) -> bool:
    return op.unit == "valu" and not op.matrix


def is_dot(op: Opcode) -> bool:
    return op.is_dot


def is_memory(op: Opcode) -> bool:
    return op.unit in VECTOR_MEMORY_UNITS or op.unit == "lds"


def _has_scalar_result(op: Opcode) -> bool:
    return is_valu(op) and (bool(op.writes) or any("v" not in slot.accepts for slot in op.defs))


def reads(mask: int, implied: int = 0) -> Picks:
    return lambda inst, read, written: (read & mask) | implied


def writes(mask: int) -> Picks:
    return lambda inst, read, written: written & mask


def uses(mask: int) -> Picks:
    return lambda inst, read, written: (read | written) & mask


def always(mask: int) -> Picks:
    return lambda inst, read, written: mask


def sources(*indices: int) -> Picks:
    return lambda inst, read, written: sum({mask_of(inst.srcs[index]) for index in indices})


def _wide_data(inst: Instruction, read: int, written: int) -> int:
    return sum(each.mask for each in inst.srcs if isinstance(each, Reg) and each.vector and each.size > 2)


def _wide_store_data(inst: Instruction, read: int, written: int) -> int:
    if inst.op.format == "buffer" and isinstance(inst.srcs[-1], Reg):
        return 0  # a scalar offset gives the hardware more time
    return _wide_data(inst, read, written)


def _may_shift_result(op: Opcode) -> bool:
    return is_plain_valu(op) and not op.modifiers.isdisjoint(("dst_sel", "op_sel", "byte_sel"))


def _shifted_result(inst: Instruction, read: int, written: int) -> int:
    op, mods = inst.op, inst.mods
    if op.is_sdwa:
        shifted = mods.get("dst_sel", _SDWA_WHOLE_DWORD) != _SDWA_WHOLE_DWORD
    elif op.writes_part_of_result:
        shifted = True
    elif op.format == "vop3p":  # llc-22 takes the first bit of op_sel_hi for a selection of the result
        shifted = bool(mods.get("op_sel_hi", not op.is_mixed) & 1)
    else:
        selector = _OP_SEL_BYTE if op.rounds_stochastically else _OP_SEL_DESTINATION
        shifted = bool(mods.get("op_sel", 0) & selector or mods.get("byte_sel"))
    return written & VECTORS if shifted else 0


def _constant_sources(inst: Instruction, read: int, written: int) -> int:
    """Its scalar sources, where reading VCCZ or EXECZ counts as reading the register behind it."""
    read &= SCALARS
    if read >> (EXEC.index + EXEC.size):
        read |= sum(register for flag, register in _ZERO_FLAGS.items() if read & flag)
    return read


def _zero_flag_distance(first: Instruction, second: Instruction) -> int:
    return 5 if any(mask_of(source) in _ZERO_FLAGS for source in second.srcs) else 0


def _dot_distance(first: Instruction, second: Instruction) -> int:
    """Only the accumulator of the same operation is forwarded."""
    factors = (
        mask_of(second.srcs[0]) | mask_of(second.srcs[1]) if first.op.name == second.op.name else VECTORS
    )
    return 3 if factors & first.defs[0].mask else 0


def _accesses_hardware_register(op: Opcode) -> bool:
    return op.gets_hardware_register or op.sets_hardware_register


VALU_WRITES_SGPR = Role("VALU write", _has_scalar_result, writes(SCALARS))
VALU_WRITES_VGPR = Role("VALU write", is_plain_valu, writes(VECTORS))
LOAD_WRITES_VGPR = Role("load", is_memory, writes(VECTORS))
SALU_WRITES_M0 = Role("SALU write", lambda op: op.unit == "salu", writes(M0.mask))
SETREG = Role("s_setreg", lambda op: op.sets_hardware_register, always(ANYTHING))
WIDE_STORE = Role("wide store", lambda op: op.stores and op.unit in VECTOR_MEMORY_UNITS, _wide_store_data)
WIDE_BUFFER_STORE = Role("wide store", lambda op: op.stores and op.format == "buffer", _wide_data)
CHANGES_STATE = Role("change of state", lambda op: op.sets_priority_or_halt, always(ANYTHING))
TRANS_WRITES = Role("transcendental result", lambda op: op.trans, writes(SCALARS | VECTORS))
TRANS_READS = Role("transcendental source", lambda op: op.trans, reads(VECTORS))
SHIFTED_RESULT = Role("partial result", _may_shift_result, _shifted_result)
DOT_WRITES = Role("dot product", is_dot, writes(VECTORS))

VALU_WRITES = Role("VALU write", is_valu, writes(VECTORS))
VALU_USES = Role("VALU use", is_valu, uses(VECTORS))
VALU_READS = Role("VALU read", is_valu, reads(SCALARS | VECTORS))
VALU_READS_SGPR = Role("VALU read", is_valu, _constant_sources)
NON_TRANS_READS = Role("VALU read", lambda op: is_valu(op) and not op.trans, reads(VECTORS))
VECTOR_USES = Role("use", lambda op: is_valu(op) or is_memory(op), uses(VECTORS))
VMEM_READS_SGPR = Role("memory access", lambda op: op.unit in VECTOR_MEMORY_UNITS, reads(SCALARS, EXEC.mask))
DPP_READS = Role("DPP read", lambda op: op.is_dpp, uses(VECTORS))
DPP = Role("DPP", lambda op: op.is_dpp, always(EXEC.mask))
DIV_FMAS = Role("v_div_fmas", lambda op: op.is_div_fmas, always(VCC.mask))
LANE_SELECT = Role("lane select", lambda op: op.selects_lane, sources(1))
LANE_READS = Role("lane read", lambda op: op.reads_one_lane, reads(VECTORS))
LANE_ACCESS = Role("lane access", lambda op: op.selects_lane or op.reads_one_lane, always(EXEC.mask))
PERMLANE_READS = Role("v_permlane", lambda op: op.is_permlane, reads(VECTORS))
PERMLANE = Role("v_permlane", lambda op: op.is_permlane, always(EXEC.mask))
READS_M0 = Role("use", lambda op: M0 in op.reads, always(M0.mask))
GETREG = Role("s_getreg", lambda op: op.gets_hardware_register, always(ANYTHING))
MULTICYCLE_WRITES = Role("write", lambda op: op.trans or op.xdl, writes(VECTORS))
HARDWARE_REGISTER = Role("hardware register access", _accesses_hardware_register, always(ANYTHING))

_CDNA = "CDNA ISA 4.5"
_CDNA3 = "CDNA3 ISA 4.5"

# Every instruction in between is a wait state, and s_nop supplies the rest.
WAIT_STATES = (
    Hazard("manual_wait_states", SETREG, HARDWARE_REGISTER, 2, _CDNA),
    Hazard("manual_wait_states", SALU_WRITES_M0, READS_M0, 1, _CDNA),
    Hazard("manual_wait_states", VALU_WRITES_SGPR, VMEM_READS_SGPR, 5, _CDNA),
    Hazard("manual_wait_states", VALU_WRITES_SGPR, LANE_SELECT, 4, _CDNA),
    Hazard("manual_wait_states", VALU_WRITES_SGPR, DIV_FMAS, 4, _CDNA),
    Hazard("manual_wait_states", VALU_WRITES_SGPR, DPP, 5, _CDNA),
    Hazard("manual_wait_states", VALU_WRITES_SGPR, VALU_READS_SGPR, 5, _CDNA, _zero_flag_distance),
    Hazard("manual_wait_states", VALU_WRITES_VGPR, DPP_READS, 2, _CDNA),
    Hazard("manual_wait_states", LOAD_WRITES_VGPR, DPP_READS, 2, "llc-22"),
    Hazard("manual_wait_states", WIDE_STORE, VALU_WRITES, 1, _CDNA),
    Hazard("manual_wait_states", WIDE_STORE, LOAD_WRITES_VGPR, 1, _CDNA),
    Hazard("dot_forwarding_hazard", DOT_WRITES, VECTOR_USES, 3, "CDNA3 ISA 7.5", _dot_distance),
    Hazard("valu_coexecution_hazard", WIDE_STORE, VALU_WRITES, 2, _CDNA3),
    Hazard("valu_coexecution_hazard", VALU_WRITES_SGPR, VALU_READS_SGPR, 2, f"{_CDNA3}; llc-22 for carries"),
    Hazard("valu_coexecution_hazard", VALU_WRITES_SGPR, LANE_ACCESS, 4, _CDNA3),
    Hazard("valu_coexecution_hazard", VALU_WRITES_VGPR, LANE_READS, 1, _CDNA3),
    Hazard("valu_coexecution_hazard", VALU_WRITES_VGPR, PERMLANE_READS, 2, "CDNA4 ISA 4.5"),
    Hazard("valu_coexecution_hazard", VALU_WRITES_SGPR, PERMLANE, 4, "CDNA4 ISA 4.5"),
    Hazard("trans_forwarding_hazard", TRANS_WRITES, NON_TRANS_READS, 1, _CDNA3),
    Hazard("dst_sel_forwarding_hazard", SHIFTED_RESULT, VALU_USES, 1, _CDNA3),
    Hazard("store_soffset_bug", WIDE_BUFFER_STORE, VALU_WRITES, 1, "LLVM pull request 197267"),
    Hazard("state_getreg_hazard", CHANGES_STATE, GETREG, 1, "RDNA4 ISA 5.7.2"),
)

# Only VALU instructions in between count, and v_nop supplies the rest.
VALU_SLOTS = (
    Hazard("trans_coexecution_hazard", TRANS_WRITES, VALU_READS, 1, "CDNA5 ISA 5.7.2"),
    Hazard("trans_coexecution_hazard", TRANS_READS, VALU_WRITES, 1, "CDNA5 ISA 5.7.2"),
    Hazard(
        "multicycle_overlap_bug", TRANS_WRITES, MULTICYCLE_WRITES, 1, "ROCm/rocm-libraries pull request 9998"
    ),
)

# The same, but v_nop does not count: it is dropped before it reaches the VALU.
VALU_WORK = (Hazard("vcmpx_permlane_hazard", VALU_WRITES_SGPR, PERMLANE, 1, "RDNA2 ISA, V_PERMLANE; llc-22"),)
