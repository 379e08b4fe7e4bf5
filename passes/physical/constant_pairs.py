"""Copies a pair of constants from the SGPRs that already hold it, as buffer resources all end alike.

Needs code with no waits yet. The first of the two moves goes, if nothing reads it before the second.

    s_mov_b32 s6, 0x7ffffffe;  ...;  s_mov_b32 s7, 0x27000      becomes      ...;  s_mov_b64 s[6:7], s[2:3]
"""

from __future__ import annotations

from llvm2amd.ir.physical import Code
from llvm2amd.isa.instruction import Instruction
from llvm2amd.isa.registers import SGPR_COUNT, reg
from llvm2amd.isa.tables import Isa
from llvm2amd.passes.analysis.mobility import is_barrier
from llvm2amd.passes.manager import Context
from llvm2amd.passes.physical.effects import mask_of

_FEWEST_MOVES = 4


def copy_constant_pairs(code: Code, context: Context) -> None:
    for block in code.blocks:
        insts = block.insts
        if len(insts) >= _FEWEST_MOVES and sum(_sets_constant(inst) for inst in insts) >= _FEWEST_MOVES:
            block.insts = _with_copies(insts, context.isa)


def _sets_constant(inst: Instruction) -> bool:
    return inst.op.is_scalar_move and type(inst.srcs[0]) is int and inst.defs[0].index < SGPR_COUNT


def _holder(held: dict[int, Instruction], pair: int) -> int | None:
    """Another pair of SGPRs with the same constants."""
    for low, move in held.items():
        alike = low % 2 == 0 and low != pair and move.srcs == held[pair].srcs
        if alike and low + 1 in held and held[low + 1].srcs == held[pair + 1].srcs:
            return low
    return None


def _with_copies(insts: list[Instruction], isa: Isa) -> list[Instruction]:
    held: dict[int, Instruction] = {}  # the move whose constant each SGPR has
    holding = unread = 0  # masks: at least the SGPRs in `held`, and those that nothing has read since
    out = dict(enumerate(insts))
    positions: dict[int, int] = {}  # of the moves in `held`
    for position, inst in enumerate(insts):
        if holding and is_barrier(inst.op):
            held, holding = {}, 0
        for source in inst.srcs if unread else ():
            unread &= ~mask_of(source)
        for result in inst.defs:
            if result.mask & holding:
                held = {unit: move for unit, move in held.items() if not result.mask >> unit & 1}
                holding &= ~result.mask
        if _sets_constant(inst):
            unit = inst.defs[0].index
            held[unit], positions[unit] = inst, position
            holding |= 1 << unit
            partner, pair = unit ^ 1, unit & ~1
            if partner in held and unread >> partner & 1 and (low := _holder(held, pair)) is not None:
                del out[positions[partner]]
                out[position] = Instruction(
                    isa["s_mov_b64"], [reg(pair, 2)], [reg(low, 2)], origin=inst.origin
                )
                unread &= ~(3 << pair | 3 << low)
            else:
                unread |= 1 << unit
    return list(out.values())
