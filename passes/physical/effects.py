"""The registers that each instruction reads and writes, as masks with one bit per register."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from llvm2amd.isa.instruction import Hint, Instruction, Opcode, Operand
from llvm2amd.isa.registers import EXEC, NULL, REGISTER_END, VGPR0, Reg, reg

if TYPE_CHECKING:
    from llvm2amd.ir.physical import Code
    from llvm2amd.passes.manager import Context

SCALARS = (1 << VGPR0) - 1
VECTORS = ((1 << REGISTER_END) - 1) & ~SCALARS
VECTOR_UNITS = frozenset({"valu", "vmem", "flat", "lds"})
VECTOR_MEMORY_UNITS = frozenset({"vmem", "flat"})

_SDWA_PRESERVE = 2


def mask_of(operand: Operand) -> int:
    return operand.mask if isinstance(operand, Reg) else 0


_Implicit = tuple[int, int, tuple[int, ...]]
_IMPLICIT: dict[Opcode, _Implicit] = {}


def _implicit(op: Opcode) -> _Implicit:
    """What an opcode reads and writes beyond its operands, and which of its results it also reads."""
    reads = writes = 0
    for part in op.halves or (op,):
        for register in part.reads:
            reads |= register.mask
        for register in part.writes:
            writes |= register.mask
    if op.indexes_registers:
        reachable = SCALARS if op.indexes_sgprs else VECTORS
        return reads | reachable, writes | reachable, ()
    if op.swaps_results:
        return reads, writes, (0, 1)
    if op.result_is_address:
        return reads, writes, (0,)
    if (op.is_dpp or op.is_sdwa) and op.defs and "v" in op.defs[0].accepts:
        return reads, writes, (0,)  # some lanes or bytes may keep their old value
    return reads, writes, tuple(index for index, part in enumerate(op.halves or (op,)) if part.tied)


class Effects:
    """Maps an instruction to (reads, writes). A vector instruction's use of EXEC is left out.

    Each entry is computed on first use, so a pass that changes which registers an instruction
    names must make a new instruction.
    """

    def __init__(self) -> None:
        self.known: dict[Instruction, tuple[int, int]] = {}

    def __getitem__(self, inst: Instruction) -> tuple[int, int]:
        if inst not in self.known:
            self.known[inst] = self._find(inst)
        return self.known[inst]

    def _find(self, inst: Instruction) -> tuple[int, int]:
        reads, writes, tied = _IMPLICIT.get(inst.op) or _IMPLICIT.setdefault(inst.op, _implicit(inst.op))
        for source in inst.srcs:
            if type(source) is Reg:
                reads |= source.mask
        defs = inst.defs
        if defs:
            for result in defs:
                if result is not NULL:
                    writes |= result.mask
            if tied and inst.mods.get("dst_unused", _SDWA_PRESERVE) == _SDWA_PRESERVE:
                for index in tied:
                    reads |= defs[index].mask
                if inst.op.result_is_address:
                    writes = 0
        if inst.hint is Hint.INDEXED:
            reads, writes = reads | VECTORS, writes | VECTORS
        return reads, writes

    def reads(self, inst: Instruction) -> int:
        reads, _ = self[inst]
        return reads

    def writes(self, inst: Instruction) -> int:
        _, writes = self[inst]
        return writes

    def ordering(self, inst: Instruction) -> tuple[int, int]:
        """The masks that decide whether two instructions may change places: EXEC is included."""
        reads, writes = self[inst]
        return (reads | EXEC.mask if inst.op.unit in VECTOR_UNITS else reads), writes


def register_effects(code: Code, context: Context) -> Effects:
    """The analysis that the passes of this stage share."""
    return Effects()


def opcodes_in(code: Code) -> set[Opcode]:
    return {inst.op for block in code.blocks for inst in block.insts}


def first_register(mask: int) -> str:
    """The name of the lowest register in a mask, for the reason that an inserted instruction carries."""
    return _register_name((mask & -mask).bit_length() - 1)


@cache
def _register_name(index: int) -> str:
    return repr(reg(index))
