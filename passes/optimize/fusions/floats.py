"""Fused multiply-adds, clamps, and conversions that can pick their operand out of a dword."""

from __future__ import annotations

import struct

from llvm2amd.ir import ops
from llvm2amd.ir.builder import i32
from llvm2amd.ir.core import CONTRACT, Value
from llvm2amd.ir.types import F16, F32
from llvm2amd.passes.optimize.fusions.operands import absorbs, both_ways, fused, half_of, same_loop
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules, constant_operand

RULES: Rules = Rules()

_ONE = i32(int.from_bytes(struct.pack("<f", 1.0), "little"))
_MINUS_ZERO = i32(1 << 31)
_LEAST_NORMAL = 2.0**-126
_EXTREMES = {ops.FOGT.on(F32): ops.FMAX_F32, ops.FOLT.on(F32): ops.FMIN_F32}
_MANY_USERS = 4
_BYTE = (1 << 8) - 1


@RULES.on(*ops.FADD.forms.values())
def contract(value: Value, b: Rewriter) -> Value | None:
    if value.op is ops.FADD_F32 and b.context.target.has("slow_fma_f32"):
        return _unfused_multiply_add(value, b)
    if not value.flags & CONTRACT:
        return None
    fmul, fneg, fma = map(value.op.sibling, (ops.FMUL, ops.FNEG, ops.FMA))
    # Prefer the product that nothing else needs.
    for term, addend in sorted(both_ways(value), key=lambda choice: choice[0].uses):
        product = b.before_fusion(term.args[0] if term.op is fneg else term)
        if product.op is fmul and product.flags & CONTRACT and same_loop(term, b) and same_loop(product, b):
            x, y = product.args
            return b.make(fma, b.make(fneg, x) if term.op is fneg else x, y, addend, flags=value.flags)
    return None


def _unfused_multiply_add(value: Value, b: Rewriter) -> Value | None:
    """v_mad_f32 rounds twice, as the two operations do, but it always flushes denormals."""
    if b.function.denormal_modes(F32) != ("flush", "flush"):
        return None
    for term, addend in both_ways(value):
        product = term.args[0] if term.op is ops.FNEG_F32 else term
        if product.op is ops.FMUL_F32 and absorbs(term, b) and absorbs(product, b):
            x, y = product.args
            x = x if term is product else b.make(ops.FNEG_F32, x)
            return fused("v_mad_f32", value, [x, y, addend], b)
    return None


def _is_widened_half(value: Value) -> bool:
    return value.op is ops.V_CVT_F32_F16 and not value.detail


def _mixed(value: Value, operands: tuple[Value, ...], b: Rewriter) -> Value | None:
    """v_fma_mix_f32, which reads each operand as a float or as either half of a dword."""
    args, mods = [], {"op_sel": 0, "op_sel_hi": 0, "neg": 0}
    for position, operand in enumerate(operands):
        negated = operand.op is ops.FNEG_F32
        source = b.before_fusion(operand.args[0] if negated else operand)
        if _is_widened_half(source) and source.args[0].op is not ops.CONST:
            operand, high = half_of(source.args[0])
            mods["op_sel"] |= high << position
            mods["op_sel_hi"] |= 1 << position
        elif operand is _MINUS_ZERO:
            operand, negated = i32(0), True
        elif negated:
            operand = operand.args[0]
        mods["neg"] |= negated << position
        args.append(operand)
    return fused("v_fma_mix_f32", value, args, b, mods) if mods["op_sel_hi"] else None


@RULES.on(ops.FMA_F32, ops.FMUL_F32, ops.FADD_F32)
def mixed_precision(value: Value, b: Rewriter) -> Value | None:
    halves = [source for source in map(b.before_fusion, value.args) if _is_widened_half(source)]
    if not any(same_loop(half, b) for half in halves):
        return None
    # Where two plain instructions can issue as one, converting once is cheaper for a half with many users.
    if b.context.target.has("vopd") and all(half.uses >= _MANY_USERS for half in halves):
        return None
    x, y = value.args[:2]
    if value.op is ops.FMA_F32:
        return _mixed(value, tuple(value.args), b)
    return _mixed(value, (x, y, _MINUS_ZERO) if value.op is ops.FMUL_F32 else (x, _ONE, y), b)


@RULES.on(ops.V_CVT_F32_F16)
def widen_high_half(value: Value, b: Rewriter) -> Value | None:
    return _mixed(value, (value, _ONE, _MINUS_ZERO), b) if half_of(value.args[0])[1] else None


@RULES.on(ops.V_CVT_F32_U32, ops.V_CVT_F32_I32)
def convert_byte(value: Value, b: Rewriter) -> Value | None:
    field = value.args[0]
    if constant_operand(field, ops.AND_I32) == _BYTE:
        offset = 0
    elif (field.op is ops.UBFE_I32 and field.args[2] is i32(8)) or constant_operand(
        field, ops.LSHR_I32
    ) == 24:
        offset = field.args[1].imm
    else:
        return None
    return (
        None
        if offset % 8 or value.detail
        else fused(f"v_cvt_f32_ubyte{offset // 8}", value, field.args[:1], b)
    )


@RULES.on(ops.SELECT)
def limit_by_constant(value: Value, b: Rewriter) -> Value | None:
    """`x > c ? x : c` gives c for a NaN, as the maximum does if the NaN is quiet."""
    test, x, limit = value.args
    op = test.op
    if x.op is ops.CONST:
        op, x, limit = op.inverse, limit, x
    if op not in _EXTREMES or limit.op is not ops.CONST or not _is_quiet(x, b):
        return None
    if test.args == [limit, x]:
        op = op.swapped
    elif test.args != [x, limit]:
        return None
    # Of two zeros, the maximum is the positive one and the minimum the negative.
    unsafe_zero = _MINUS_ZERO if op is ops.FOGT.on(F32) else i32(0)
    magnitude = abs(_number(limit))
    normal = magnitude == 0 or magnitude >= _LEAST_NORMAL
    return b.make(_EXTREMES[op], x, limit) if normal and limit is not unsafe_zero else None


def _rectified(value: Value, b: Rewriter) -> Value | None:
    """The x of `x > 0 ? x : 0` on halves."""
    value = b.before_fusion(value)
    if value.op is not ops.SELECT or value.args[0].op is not ops.FOGT.on(F16):
        return None
    test, x, zero = value.args
    return x if zero is i32(0) and test.args == [x, zero] else None


@RULES.on(ops.PACK_I16)
def rectify_both_halves(value: Value, b: Rewriter) -> Value | None:
    low, high = (_rectified(arg, b) for arg in value.args)
    if low is None or high is None or half_of(b.before_fusion(high)) != (low, 1):
        return None
    quiet = b.before_fusion(low).op in (ops.FADD_V2F16, ops.FMUL_V2F16, ops.FMA_V2F16)
    return fused("v_pk_max_f16", value, [low, i32(0)], b) if quiet else None


def _is_quiet(value: Value, b: Rewriter) -> bool:
    """Is it known not to be a signalling NaN? Arithmetic never gives one."""
    source = b.before_fusion(value.args[0] if value.op is ops.EXTRACT else value)
    return source.op.kind in (ops.FADD, ops.FMUL, ops.FMA) and source.op.format in (F32, ops.V2F32)


@RULES.on(ops.vector_opcode("v_max_f32"))
def already_canonical(value: Value, b: Rewriter) -> Value | None:
    """Arithmetic has flushed a denormal too, if the mode says so."""
    x, y = value.args
    return x if x is y and x.vector and not value.detail and _is_quiet(x, b) else None


def _number(constant: Value) -> float:
    return float(struct.unpack("<f", constant.imm.to_bytes(4, "little"))[0])


@RULES.on(ops.FMIN_F32)
def clamp_float(value: Value, b: Rewriter) -> Value | None:
    """Both forms turn a NaN into the lower limit."""
    raised, high = value.args
    if high.op is not ops.CONST or constant_operand(raised, ops.FMAX_F32) is None:
        return None
    return (
        fused("v_med3_f32", value, [*raised.args, high], b)
        if _number(raised.args[1]) < _number(high)
        else None
    )
