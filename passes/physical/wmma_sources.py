"""Keeps short-lived VALU results out of the registers that a running WMMA is still reading.

The allocator sees a WMMA's factors as free at once, but on gfx1250 a write of them must wait for
several VALU instructions. The registers up to the end of the allocation granule cost nothing.

Needs: single instructions, not pairs.
Leaves: the same values in other registers; `code.vgprs` covers them.

    v_wmma v[0:7], v[8:15], ...; v_add_nc_u32 v8, ...; ds_load_b128 v[8:11], v8
    =>   v_wmma ...; v_add_nc_u32 v30, ...; ds_load_b128 v[8:11], v30
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from llvm2amd.ir.physical import Code
from llvm2amd.isa.instruction import Instruction
from llvm2amd.isa.registers import EXEC, Reg, vgpr
from llvm2amd.passes.physical.effects import VECTORS, Effects, mask_of, opcodes_in, register_effects
from llvm2amd.passes.physical.flow import successors
from llvm2amd.passes.physical.matrix_hazards import coexecution_slots
from llvm2amd.passes.physical.shrink import HALF_TYPES

if TYPE_CHECKING:
    from llvm2amd.passes.manager import Context
    from llvm2amd.target.processors import Target

_LONGEST_LIFE = 96  # instructions searched for the end of a value

Running = list[tuple[int, int]]  # the sources of each WMMA, and the VALU instructions until it has read them


def _after(inst: Instruction, running: Running, effects: Effects, target: Target) -> Running:
    if inst.op.unit != "valu":
        return running
    running = [(sources, left - 1) for sources, left in running if left > 1]
    if inst.op.xdl:
        reads, writes = effects[inst]
        running.append((reads & ~writes & VECTORS, coexecution_slots(inst, target)))
    return running


def _writes_whole_registers(inst: Instruction) -> bool:
    op = inst.op
    keeps_some = op.tied or op.form not in ("", "e32", "e64") or op.is_exchange or op.indexes_registers
    return not keeps_some and all(slot.type not in HALF_TYPES for slot in op.defs)


def _crosses_lanes(inst: Instruction) -> bool:
    """Such an instruction may see inactive lanes, which hold other values in another register."""
    op = inst.op
    return op.matrix or op.is_dpp or op.may_cross_lanes


def _readers(insts: list[Instruction], start: int, effects: Effects) -> list[int] | None:
    """Where the result of `insts[start]` is read, or None unless those reads are all known and plain."""
    value = insts[start].defs[0]
    readers = []
    for position in range(start + 1, min(len(insts), start + _LONGEST_LIFE)):
        inst = insts[position]
        reads, writes = effects[inst]
        if reads & value.mask:
            named = [each for each in inst.srcs if mask_of(each) & value.mask]
            if not named or any(each is not value for each in named) or _crosses_lanes(inst):
                return None
            readers.append(position)
        if writes & value.mask:
            whole = (writes & value.mask) == value.mask and _writes_whole_registers(inst)
            return readers if whole else None
        if inst.op.ends_program:
            return readers
        if writes & EXEC.mask or inst.op.unit == "branch":
            break
    return None


def _rename(insts: list[Instruction], start: int, readers: list[int], spare: Reg) -> None:
    inst = insts[start]
    old = inst.defs[0]
    insts[start] = Instruction(
        inst.op, [spare, *inst.defs[1:]], inst.srcs, inst.mods, inst.origin, inst.reason
    )
    for position in readers:
        inst = insts[position]
        srcs = [spare if each is old else each for each in inst.srcs]
        insts[position] = Instruction(
            inst.op, inst.defs, srcs, inst.mods, inst.origin, inst.reason, inst.access, inst.hint
        )


def _clear_block(
    insts: list[Instruction], running: Running, spares: range, effects: Effects, target: Target
) -> int:
    """Returns the number after the highest spare register taken, or 0."""
    busy_until = dict.fromkeys(spares, 0)
    end = 0
    for position, inst in enumerate(insts):
        in_the_way = (
            inst.op.unit == "valu" and inst.defs and any(inst.defs[0].mask & mask for mask, _ in running)
        )
        if in_the_way and not inst.op.matrix and _writes_whole_registers(inst):
            size = inst.defs[0].size
            now = position + 1 if size == 1 else position  # a narrow result may replace its own source
            fits = (n for n in spares if n % min(size, 2) == 0 and n + size <= spares.stop)
            free = next((n for n in fits if all(busy_until[n + i] <= now for i in range(size))), None)
            if free is not None and (readers := _readers(insts, position, effects)):
                _rename(insts, position, readers, vgpr(free, size))
                busy_until |= dict.fromkeys(range(free, free + size), readers[-1] + 1)
                end = max(end, free + size)
        running = _after(inst, running, effects, target)
    return end


def avoid_wmma_sources(code: Code, context: Context) -> None:
    target = context.target
    if not (code.kernel and target.has("wmma_coexecution_hazard") and any(op.xdl for op in opcodes_in(code))):
        return
    effects = context.analysis(register_effects, code)
    limit = min(code.vgprs + -code.vgprs % target.vgpr_granule, code.vgpr_limit)
    spares = range(code.vgprs, limit)
    arriving: list[Running] = [[] for _ in code.blocks]
    for block, following in zip(code.blocks, successors(code), strict=True):
        running: Running = []
        for inst in block.insts:
            running = _after(inst, running, effects, target)
        for index in following:
            arriving[index] += running
    for block, running in zip(code.blocks, arriving, strict=True):
        code.vgprs = max(code.vgprs, _clear_block(block.insts, running, spares, effects, target))
