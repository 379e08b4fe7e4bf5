"""Turn allocated machine IR into real instructions.

Needs every virtual register assigned. Leaves a `Code` in the context, with copies, spills, calls and
inline assembly written out and the stack frame set up.

    v:%a = copy s:%b;  lane:%s = copy s:%b      becomes      v_mov_b32 v1, s4;  v_writelane_b32 v9, s4, 0
"""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

from llvm2amd.ir.machine import (
    AGPR,
    ASM,
    CALL,
    COPY,
    LANE,
    MARKER,
    PICK,
    PUT,
    RETURN,
    SCHED_BARRIER,
    SCHED_GROUP,
    SGPR,
    STACK,
    START,
    UNDEF,
    VGPR,
    WHOLE_WAVE,
    MachineFunction,
    MachineInst,
    Source,
    VReg,
    spill_runs,
)
from llvm2amd.ir.physical import Code, CodeBlock
from llvm2amd.isa.instruction import Hint, Instruction, Label, Opcode, Operand
from llvm2amd.isa.registers import AGPR0, M0, VGPR0, Reg, reg
from llvm2amd.passes.convention import RETURN_ADDRESS
from llvm2amd.passes.emit.clearing import with_wide_clears
from llvm2amd.passes.emit.frame import Frame
from llvm2amd.passes.manager import Context


def physical(operand: Source) -> Operand:
    return reg(operand[0].index, len(operand)) if type(operand) is tuple else cast(Operand, operand)


def _bank(operand: Operand) -> int:
    if not isinstance(operand, Reg) or operand.index < VGPR0:
        return SGPR
    return AGPR if operand.index >= AGPR0 else VGPR


# By the banks of destination and source. A constant counts as scalar.
_MOVES = {
    (SGPR, SGPR): "s_mov_b32",
    (SGPR, VGPR): "v_readfirstlane_b32",
    (VGPR, SGPR): "v_mov_b32",
    (VGPR, VGPR): "v_mov_b32",
    (VGPR, AGPR): "v_accvgpr_read_b32",
    (AGPR, SGPR): "v_accvgpr_write_b32",
    (AGPR, VGPR): "v_accvgpr_write_b32",
    (AGPR, AGPR): "v_accvgpr_mov_b32",
}


_INDEXED_OPERAND = {PICK: 0b0001, PUT: 0b1000}  # s_set_gpr_idx_on's bits for source 0 and the destination


def _move(frame: Frame, destination: Reg, source: Operand) -> None:
    if destination is not source:
        through = frame.go_between
        if through and _bank(destination) == AGPR and isinstance(source, Reg) and _bank(source) != VGPR:
            _move(frame, through, source)
            source = through
        move = frame.add(_MOVES[_bank(destination), _bank(source)], [destination], [source])
        if isinstance(source, int) and not frame.target.has("vop3_literal"):  # only the short form takes one
            move.op = frame.context.isa.form(move.op.name, "e32") or move.op


def _copy(frame: Frame, inst: MachineInst) -> None:
    before = len(frame.out)
    _copy_active_lanes(frame, inst)
    if inst.flags & WHOLE_WAVE and len(frame.out) > before:
        with frame.inactive_lanes():
            _copy_active_lanes(frame, inst)


def _copy_active_lanes(frame: Frame, inst: MachineInst) -> None:
    destination = inst.writes[0]
    source = inst.reads[0] if inst.reads else None
    if source and (source.bank, source.index) == (destination.bank, destination.index):
        return
    if destination.bank == LANE:
        frame.write_lane(destination.index, cast(Reg, physical(inst.srcs[0])))
    elif source and source.bank == LANE:
        frame.read_lane(reg(destination.index), source.index)
    elif destination.bank == STACK:
        value = cast(Reg, physical(inst.srcs[0]))
        if spare := frame.spare_agpr(destination.index):
            _move(frame, spare, value)
        else:
            frame.transfer("store", value, frame.slot_offset(destination.index))
    elif source and source.bank == STACK:
        if spare := frame.spare_agpr(source.index):
            _move(frame, reg(destination.index), spare)
        else:
            frame.transfer("load", reg(destination.index), frame.slot_offset(source.index))
    else:
        _move(frame, reg(destination.index), physical(inst.srcs[0]))


def _slot_and_register(inst: MachineInst) -> tuple[VReg, VReg]:
    destination, source = inst.writes[0], inst.reads[0]
    return (destination, source) if destination.bank == STACK else (source, destination)


def _wide_spills(frame: Frame, insts: list[MachineInst]) -> dict[MachineInst, int]:
    """The dwords that a spill or reload moves for its whole run: 0 where an earlier one has done its work."""
    widths: dict[MachineInst, int] = {}
    # Scratch that is reached through a buffer resource takes one dword at a time.
    if frame.function.used[STACK] <= frame.agpr_slots or not frame.target.has("architected_flat_scratch"):
        return widths
    alignment = 2 if frame.target.has("aligned_vgprs") else 1
    for run in spill_runs(insts):
        for first, inst in enumerate(run):
            slot, register = _slot_and_register(inst)
            if inst in widths or register.index % alignment or frame.spare_agpr(slot.index):
                continue
            widths[inst] = 1
            for later in run[first + 1 :]:
                if _slot_and_register(later)[0].index != slot.index + widths[inst]:
                    break
                widths[inst] += 1
                widths[later] = 0
    return widths


def _spill(frame: Frame, inst: MachineInst, width: int) -> None:
    slot, register = _slot_and_register(inst)
    if width:
        operation = "store" if slot in inst.writes else "load"
        frame.transfer(operation, reg(register.index, width), frame.slot_offset(slot.index))


def _indexed(frame: Frame, inst: MachineInst) -> None:
    """The move names the tuple's first register, and the hardware adds the index."""
    result, source = reg(inst.writes[0].index), reg(inst.reads[-1 if inst.op is PUT else 0].index)
    index = physical(inst.srcs[1])
    if frame.context.target.has("movrel"):
        frame.add("s_mov_b32", [M0], [index])
        frame.add("v_movreld_b32" if inst.op is PUT else "v_movrels_b32", [result], [source])
        return
    frame.add("s_set_gpr_idx_on", [], [index, _INDEXED_OPERAND[inst.op]])
    move = frame.add("v_mov_b32", [result], [source])
    move.hint = Hint.INDEXED
    frame.add("s_set_gpr_idx_off", [], [])


def _call(frame: Frame, inst: MachineInst) -> None:
    frame.add("s_swappc_b64", [RETURN_ADDRESS], [physical(inst.srcs[0])])


def _return(frame: Frame, inst: MachineInst) -> None:
    frame.epilogue()
    frame.add("s_setpc_b64", [], [RETURN_ADDRESS])


def _assembly(frame: Frame, inst: MachineInst) -> None:
    from llvm2amd.passes.emit.assembly_text import instantiate

    operands = [physical(each) for each in (*inst.defs, *inst.srcs)]
    blocks = frame.code.blocks
    for item in instantiate(inst.assembly, operands, f"asm{len(blocks)}:", inst.origin, frame.context):
        if isinstance(item, Label):
            frame.out = []
            blocks.append(CodeBlock(item.name, frame.out, blocks[-1].loop_depth))
        else:
            frame.check_assembly(inst, item)
            frame.out.append(item)


_PSEUDO: dict[Opcode, Callable[[Frame, MachineInst], None]] = {
    COPY: _copy,
    PICK: _indexed,
    PUT: _indexed,
    CALL: _call,
    RETURN: _return,
    ASM: _assembly,
    START: lambda frame, _: frame.prologue(),
    UNDEF: lambda *_: None,
    MARKER: lambda *_: None,
    SCHED_BARRIER: lambda *_: None,
    SCHED_GROUP: lambda *_: None,
}


def emit(function: MachineFunction, context: Context) -> None:
    code = context.code[function.name] = Code(function.name, function.kernel)
    frame = Frame(function, code, context)
    for block in function.blocks:
        frame.out = []
        code.blocks.append(CodeBlock(block.name, frame.out, block.depth))
        widths = _wide_spills(frame, block.insts)
        for inst in with_wide_clears(block, function, context) + block.tail:
            op = inst.op
            if op in _PSEUDO:
                frame.origin, frame.reason = inst.origin, inst.reason
                if inst in widths:
                    _spill(frame, inst, widths[inst])
                else:
                    _PSEUDO[op](frame, inst)
                continue
            defs = [
                reg(each[0].index, len(each)) if type(each) is tuple else cast(Reg, each)
                for each in inst.defs
            ]
            srcs = [physical(each) for each in inst.srcs[: len(op.srcs)]]
            frame.out.append(
                Instruction(op, defs, srcs, inst.mods, inst.origin, inst.reason, inst.access, inst.hint)
            )
