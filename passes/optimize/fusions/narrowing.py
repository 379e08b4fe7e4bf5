"""Lets a conversion to 16 bits put its result straight into the half of a dword where it is wanted."""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.builder import i32
from llvm2amd.ir.core import Value, undef
from llvm2amd.ir.types import I32
from llvm2amd.passes.manager import Context
from llvm2amd.passes.optimize.fusions.operands import absorbs, fused, same_loop
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules, constant_operand

RULES: Rules = Rules()

_HALF = 16
_ONE = i32(0x3F800000)
_NEGATE_ADDEND = 0b100


def paired_opcode(value: Value, context: Context) -> str | None:
    """If the value converts one float to 16 bits: the target's opcode for two at once."""
    paired = ops.PAIRED_CONVERSIONS.get(value.op)
    if paired is None or paired.name not in context.isa or value.detail:
        return None
    return paired.name if all(arg.op is ops.UNDEF for arg in value.args[1:]) else None


@RULES.on(ops.SELECT)
def choose_before_converting(value: Value, b: Rewriter) -> Value | None:
    """Zero converts to zero, and two conversions that come last can be one."""
    condition, *arms = value.args
    half = arms[arms[0] is i32(0)]
    if i32(0) not in arms or not paired_opcode(half, b.context) or not (absorbs(half, b) and half.vector):
        return None
    chosen = b.select(condition, *[half.args[0] if arm is half else arm for arm in arms])
    return b.emit(half.op, I32, [chosen, *half.args[1:]])


@RULES.on(ops.PACK_I16)
def convert_both(value: Value, b: Rewriter) -> Value | None:
    low, high = value.args
    name = paired_opcode(low, b.context)
    if name and name == paired_opcode(high, b.context) and same_loop(low, b) and same_loop(high, b):
        return fused(name, value, [low.args[0], high.args[0]], b)
    return None


@RULES.on(ops.PACK_I16)
def convert_into_high_half(value: Value, b: Rewriter) -> Value | None:
    """`x * 1 + -0` is exact, so it rounds as the conversion does, and it keeps the low half."""
    low, high = value.args
    if high.op is not ops.V_CVT_F16_F32 or high.detail or not (high.vector and low.vector):
        return None
    if not (absorbs(high, b) and absorbs(low, b)) or high.args[0].op in (ops.FNEG_F32, ops.FABS_F32):
        return None
    mods = {"neg": _NEGATE_ADDEND, "op_sel_hi": 0}
    return fused("v_fma_mixhi_f16", value, [high.args[0], _ONE, i32(0), low], b, mods)


@RULES.on(ops.SHL_I32)
def round_to_bf16_in_place(value: Value, b: Rewriter) -> Value | None:
    """Widening a bf16 is a shift, which a conversion into the high half spares."""
    narrow = value.args[0]
    if narrow.op is not ops.V_CVT_PK_BF16_F32 or narrow.detail or value.args[1] is not i32(_HALF):
        return None
    spared = narrow.args[1] is undef(I32) and absorbs(narrow, b)
    return fused(narrow.op.name, value, [i32(0), narrow.args[0]], b) if spared else None


def _choose_before_shifting(half: Value, b: Rewriter) -> Value:
    """`c ? k : x >> 16` as `(c ? k << 16 : x) >> 16`."""
    if half.op is not ops.SELECT or not half.vector or not absorbs(half, b):
        return half
    condition, *arms = half.args
    shifted = [arm for arm in arms if constant_operand(arm, ops.LSHR_I32) == _HALF and absorbs(arm, b)]
    if not shifted or not all(arm in shifted or arm.op is ops.CONST for arm in arms):
        return half
    wide = [arm.args[0] if arm in shifted else i32(arm.imm << _HALF) for arm in arms]
    return b.make(ops.LSHR_I32, b.select(condition, *wide), i32(_HALF))


@RULES.on(ops.PACK_I16)
def pack_chosen_halves(value: Value, b: Rewriter) -> Value | None:
    """Rounding to bf16 by hand ends in such a choice, for NaNs. Packing takes a high half for nothing."""
    halves = [_choose_before_shifting(half, b) for half in value.args]
    return b.make(ops.PACK_I16, *halves) if halves != value.args else None
