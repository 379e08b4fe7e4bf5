"""Selection of barriers, traps, hints and the other scalar intrinsics."""

from __future__ import annotations

from llvm2amd.errors import UnsupportedError
from llvm2amd.ir import ops
from llvm2amd.ir.core import Value
from llvm2amd.ir.intrinsics import table as intrinsics
from llvm2amd.ir.intrinsics.row import Hint, Scalar, lowering_as
from llvm2amd.ir.machine import EFFECT, GLUED, MARKER, PINNED, SCHED_BARRIER, SCHED_GROUP
from llvm2amd.ir.types import LDS
from llvm2amd.isa.fields import hwreg
from llvm2amd.isa.registers import M0, sgpr, ttmp
from llvm2amd.passes.banks.pieces import Pieces
from llvm2amd.passes.select.inputs import read_input
from llvm2amd.passes.select.selector import Input, Selector, selects

_WORKGROUP_BARRIER = 0xFFFF  # -1, as a 16-bit field
_TRAP, _DEBUG_TRAP = 2, 3
_TRAP_QUEUE = sgpr(0, 2)
_MODE, _FLOAT_MODE_BITS = 1, 0x7F3FF  # rounding, denormals, clamping, IEEE and the enabled exceptions
_WAVE_ID_FIELD = 25 | (5 << 16)  # of ttmp8


def set_m0(sel: Selector, source: Input) -> None:
    """Set M0 for the very next instruction, whose other operands must already be in place."""
    if isinstance(source, Value) and source.op is ops.ADD_I32 and not source.vector and source.uses == 1:
        sel.emit("s_add_i32", source.args, flags=GLUED, defs=[M0])
    else:
        sel.emit("s_mov_b32", (source,), flags=GLUED, defs=[M0])


def _one_wave(sel: Selector) -> bool:
    return sel.context.options.opt_level > 0 and sel.function.max_workgroup_size <= sel.target.wave_size


@selects(intrinsics.WAVE_BARRIER)
def _wave_barrier(sel: Selector, value: Value) -> None:
    sel.raw(MARKER, [], [], flags=EFFECT)


@selects(intrinsics.S_BARRIER)
def _barrier(sel: Selector, value: Value) -> None:
    if _one_wave(sel):
        _wave_barrier(sel, value)
    elif sel.target.has("split_barriers"):
        sel.emit("s_barrier_signal", (0xFFFFFFFF,), flags=EFFECT)
        sel.emit("s_barrier_wait", (_WORKGROUP_BARRIER,), flags=EFFECT)
    else:
        sel.emit("s_barrier", (), flags=EFFECT)


@selects(intrinsics.SIGNAL_IS_FIRST)
def _signal_is_first(sel: Selector, value: Value) -> Pieces:
    sel.emit("s_cmp_eq_u32", (0, 0), flags=GLUED)  # with one wave the signal leaves SCC alone
    sel.emit("s_barrier_signal_isfirst", (value.args[0].imm,), flags=GLUED | EFFECT)
    return sel.compute(sel.wave("s_cselect"), -1, 0, flags=EFFECT)


@selects(intrinsics.SCHED_BARRIER)
def _sched_barrier(sel: Selector, value: Value) -> None:
    mask = value.args[0].imm
    sel.raw(SCHED_BARRIER, [], [], {"mask": mask}, EFFECT if mask else EFFECT | PINNED)


@selects(intrinsics.SCHED_GROUP_BARRIER)
def _sched_group(sel: Selector, value: Value) -> None:
    """Groups are ordered only within their pipeline, so one order for all of them serves."""
    mask, size, _pipeline = value.args
    sel.raw(SCHED_GROUP, [], [], {"mask": mask.imm, "size": size.imm}, EFFECT)


@selects(Hint)
def _hint(sel: Selector, value: Value) -> None:
    return None


@selects(*intrinsics.ABORTS)
def _trap(sel: Selector, value: Value) -> None:
    if sel.target.has("trap_takes_queue"):  # in place of the scratch resource, as the wave never goes on
        sel.emit("s_mov_b64", (read_input(sel, "queue_ptr"),), flags=GLUED, defs=[_TRAP_QUEUE])
    sel.emit("s_trap", (_TRAP,), flags=EFFECT | PINNED)


@selects(intrinsics.DEBUGTRAP)
def _debug_trap(sel: Selector, value: Value) -> None:
    sel.emit("s_trap", (_DEBUG_TRAP,), flags=EFFECT | PINNED)


@selects(Scalar)
def _one_instruction(sel: Selector, value: Value) -> Pieces:
    row, args = lowering_as(value.op, Scalar), value.args
    op = sel.opcode(row.opcode.format(value.type.bits))
    if row.m0:
        *args, payload = args
        set_m0(sel, payload)
    inputs = [
        arg.imm & 0xFFFF if slot.type == "imm" else arg for arg, slot in zip(args, op.srcs, strict=False)
    ]
    # Work on registers may cross a wait, unless that is for a load which inline assembly hides from us.
    pinned = row.pinned or (op.is_wait and sel.has_assembly)
    flags = (0 if value.op.removable else EFFECT) | (PINNED if pinned else 0)
    return sel.emit(op, inputs, flags=flags).writes


@selects(intrinsics.GET_FPMODE)
def _float_mode(sel: Selector, value: Value) -> Pieces:
    mode = sel.compute("s_getreg_b32", hwreg(_MODE, 0, _FLOAT_MODE_BITS.bit_length()), flags=EFFECT)
    widened: Pieces = (*sel.compute("s_and_b32", mode, _FLOAT_MODE_BITS), 0)
    return widened[: sel.size(value.type)]


@selects(intrinsics.READSTEADYCOUNTER, intrinsics.S_MEMREALTIME)
def _real_time(sel: Selector, value: Value) -> Pieces:
    if "s_memrealtime" in sel.isa:
        return sel.compute("s_memrealtime", flags=EFFECT | PINNED)
    return sel.compute(
        "s_sendmsg_rtn_b64", sel.isa.symbols("sendmsg")["MSG_RTN_GET_REALTIME"], flags=EFFECT | PINNED
    )


@selects(intrinsics.READCYCLECOUNTER, intrinsics.S_MEMTIME)
def _cycles(sel: Selector, value: Value) -> Pieces:
    for name in ("s_memtime", "s_get_shader_cycles_u64"):
        if name in sel.isa:
            return sel.compute(name, flags=EFFECT | PINNED)
    registers = sel.isa.symbols("hwreg")
    if "HW_REG_SHADER_CYCLES" in registers:
        return (
            *sel.compute("s_getreg_b32", hwreg(registers["HW_REG_SHADER_CYCLES"], 0, 20), flags=EFFECT),
            0,
        )
    before, low, high = (
        sel.compute("s_getreg_b32", hwreg(registers[f"HW_REG_SHADER_CYCLES_{half}"]), flags=EFFECT)
        for half in ("HI", "LO", "HI")
    )
    # If the low half wrapped meanwhile, it is about zero.
    sel.emit("s_cmp_eq_u32", (before, high), flags=GLUED)
    return sel.compute("s_cselect_b32", low, 0) + high


@selects(intrinsics.WAVE_ID)
def _wave_id(sel: Selector, value: Value) -> Pieces:
    return sel.compute("s_bfe_u32", ttmp(8), _WAVE_ID_FIELD)


@selects(intrinsics.DS_APPEND, intrinsics.DS_CONSUME)
def _counter(sel: Selector, value: Value) -> Pieces:
    if value.types[1].space != LDS:
        raise UnsupportedError(f"{value.op} is supported on LDS only", value.origin)
    set_m0(sel, value.args[0])
    return sel.compute("ds_append" if value.op is intrinsics.DS_APPEND else "ds_consume", flags=EFFECT)
