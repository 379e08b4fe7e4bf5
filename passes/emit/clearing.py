"""Clears accumulators sixteen at a time, by multiplying zeros on the matrix unit.

That takes half as long as the moves for AGPRs, and as long for VGPRs, so those are left alone where other
waves would miss the matrix unit. A matrix instruction reads every lane, so all lanes must be active.

    v0 = 0;  v1 = 0; ... v17 = 0      becomes      v0 = 0;  v1 = 0;  v_mfma v[2:17], v[0:1], v[0:1], 0
"""

from __future__ import annotations

from itertools import groupby

from llvm2amd.ir.machine import AGPR, COPY, VGPR, WHOLE_WAVE, MachineBlock, MachineFunction, MachineInst, VReg
from llvm2amd.passes.manager import Context

_OPCODE = "v_mfma_i32_32x32x16_i8"
_RESULT = 16
_FILLERS = 4


def with_wide_clears(block: MachineBlock, function: MachineFunction, context: Context) -> list[MachineInst]:
    """The block's instructions, which must have their registers."""
    module = context.module
    if not module.multiplies_matrices or _OPCODE not in context.isa or context.options.opt_level < 2:
        return block.insts
    if block.waiting or not module.functions[function.name].full_waves:
        return block.insts
    banks = (VGPR, AGPR) if context.target.has("double_rate_matrix") else (AGPR,)
    insts: list[MachineInst] = []
    for clears, run in groupby(block.insts, lambda inst: _clears(inst) and inst.writes[0].bank in banks):
        members = list(run)
        insts += _widened(members, context) if clears else members
    return insts


def _clears(inst: MachineInst) -> bool:
    return inst.op is COPY and inst.srcs[0] == 0 and not inst.flags & WHOLE_WAVE


def _widened(run: list[MachineInst], context: Context) -> list[MachineInst]:
    moves = {inst.writes[0].index: inst for inst in run}
    zeros = _take(moves, 2)
    if zeros is None or len(moves) < _RESULT:
        return run
    factor = _registers(zeros)
    products = []
    while covered := _take(moves, _RESULT):
        product = MachineInst(context.isa[_OPCODE], [_registers(covered)], [factor, factor, 0])
        product.origin = covered[0].origin
        products.append(product)
    rest = list(moves.values())  # Some fill the time that the zeros take to arrive.
    return [*zeros, *rest[:_FILLERS], *products, *rest[_FILLERS:]] if products else run


def _take(moves: dict[int, MachineInst], count: int) -> list[MachineInst] | None:
    """Remove the first moves that fill an aligned tuple."""
    for first in sorted(moves):
        indices = range(first, first + count)
        banks = {moves[index].writes[0].bank if index in moves else None for index in indices}
        if first % 2 == 0 and len(banks) == 1:
            return [moves.pop(index) for index in indices]
    return None


def _registers(moves: list[MachineInst]) -> tuple[VReg, ...]:
    return tuple([inst.writes[0] for inst in moves])
