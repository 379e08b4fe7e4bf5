"""Finds the instructions that read a DPP result so soon that they must not be half of a pair.

On gfx1150 such a pair was measured to read the register too early: 16 wait states after the DPP
instruction were too few, and 26 were enough (ROCm/aotriton issue 183). The report blames any
instruction that crosses lanes, so the permutes count too.
"""

from __future__ import annotations

from llvm2amd.ir.physical import Code
from llvm2amd.isa.instruction import Instruction, Opcode
from llvm2amd.isa.registers import vgpr
from llvm2amd.passes.physical.effects import VECTORS, Effects, opcodes_in
from llvm2amd.passes.physical.flow import rewrite_forward

# 26 wait states, if every instruction in between is paired and the reader then moves up as far as it can.
_FRESH_FOR = 80
_PASSED = vgpr(0, 32).mask  # arguments and results, which the other function may have just made

Fresh = dict[int, int]  # a mask of registers, and for how many more instructions they are fresh


def _join(a: Fresh, b: Fresh) -> Fresh:
    return {mask: max(a.get(mask, 0), b.get(mask, 0)) for mask in a | b}


def _crosses_lanes(op: Opcode) -> bool:
    return op.is_dpp or op.is_permlane


def readers_of_fresh_dpp(code: Code, effects: Effects) -> set[Instruction]:
    readers: set[Instruction] = set()
    if code.kernel and not any(_crosses_lanes(op) or op.is_call for op in opcodes_in(code)):
        return readers

    def walk(insts: list[Instruction], fresh: Fresh) -> tuple[list[Instruction], Fresh]:
        for inst in insts:
            crosses = _crosses_lanes(inst.op)
            if not (fresh or crosses or inst.op.is_call):
                continue
            reads, writes = effects[inst]
            if any(reads & mask for mask in fresh):
                readers.add(inst)
            older, fresh = fresh, {}
            for mask, left in older.items():
                if left > 1 and (kept := mask & ~writes):
                    fresh[kept] = max(fresh.get(kept, 0), left - 1)
            if inst.op.is_call:
                fresh[_PASSED] = _FRESH_FOR
            elif crosses:
                fresh[writes & VECTORS] = _FRESH_FOR
        return insts, fresh

    rewrite_forward(code, {} if code.kernel else {_PASSED: _FRESH_FOR}, walk, _join)
    return readers
