"""Fused multiply-adds, clamps, and conversions that can pick their operand out of a dword."""

from __future__ import annotations

import struct

from llvm2amd.ir.core import CONTRACT, Value
from llvm2amd.ir.low_ops import FLOATS, PACKED_FLOATS
from llvm2amd.passes.optimize.folding import INVERSE
from llvm2amd.passes.optimize.fusions.operands import both_ways, fused, half_of, same_loop
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules, constant_operand, i32

RULES = Rules()

_ONE = i32(int.from_bytes(struct.pack("<f", 1.0), "little"))
_MINUS_ZERO = i32(1 << 31)
_LEAST_NORMAL = 2.0**-126
_EXTREMES = {"ogt.f32": "fmax.f32", "olt.f32": "fmin.f32"}
_EXCHANGED = {"ogt.f32": "olt.f32", "olt.f32": "ogt.f32"}
_BYTE = (1 << 8) - 1


@RULES.on(*(f"fadd.{suffix}" for suffix in FLOATS | PACKED_FLOATS))
def contract(value: Value, b: Rewriter) -> Value | None:
    if not value.flags & CONTRACT:
        return None
    suffix = value.op[len("fadd") :]
    fmul, fneg = "fmul" + suffix, "fneg" + suffix
    choices = both_ways(value)
    # Prefer the product that nothing else needs.
    for term, addend in choices if choices[0][0].uses <= choices[1][0].uses else reversed(choices):
        product = b.before_fusion(term.args[0] if term.op == fneg else term)
        if product.op == fmul and product.flags & CONTRACT and same_loop(term, b) and same_loop(product, b):
            x, y = product.args
            return b.make(
                "fma" + suffix, b.make(fneg, x) if term.op == fneg else x, y, addend, flags=value.flags
            )
    return None


def _is_widened_half(value: Value) -> bool:
    return value.op == "v_cvt_f32_f16" and not value.attrs


def _mixed(value: Value, operands: tuple[Value, ...], b: Rewriter) -> Value | None:
    """v_fma_mix_f32, which reads each operand as a float or as either half of a dword."""
    args, mods = [], {"op_sel": 0, "op_sel_hi": 0, "neg": 0}
    for position, operand in enumerate(operands):
        negated = operand.op == "fneg.f32"
        source = b.before_fusion(operand.args[0] if negated else operand)
        if _is_widened_half(source) and source.args[0].op != "const":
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


@RULES.on("fma.f32", "fmul.f32", "fadd.f32")
def mixed_precision(value: Value, b: Rewriter) -> Value | None:
    halves = [source for source in map(b.before_fusion, value.args) if _is_widened_half(source)]
    if not any(same_loop(half, b) for half in halves):
        return None
    x, y = value.args[:2]
    if value.op == "fma.f32":
        return _mixed(value, tuple(value.args), b)
    return _mixed(value, (x, y, _MINUS_ZERO) if value.op == "fmul.f32" else (x, _ONE, y), b)


@RULES.on("v_cvt_f32_f16")
def widen_high_half(value: Value, b: Rewriter) -> Value | None:
    return _mixed(value, (value, _ONE, _MINUS_ZERO), b) if half_of(value.args[0])[1] else None


@RULES.on("v_cvt_f32_u32", "v_cvt_f32_i32")
def convert_byte(value: Value, b: Rewriter) -> Value | None:
    field = value.args[0]
    if constant_operand(field, "and.i32") == _BYTE:
        offset = 0
    elif (field.op == "ubfe.i32" and field.args[2] is i32(8)) or constant_operand(field, "lshr.i32") == 24:
        offset = field.args[1].imm
    else:
        return None
    return (
        None
        if offset % 8 or value.attrs
        else fused(f"v_cvt_f32_ubyte{offset // 8}", value, field.args[:1], b)
    )


@RULES.on("select")
def limit_by_constant(value: Value, b: Rewriter) -> Value | None:
    """`x > c ? x : c` gives c for a NaN, as the maximum does if the NaN is quiet."""
    test, x, limit = value.args
    op = test.op
    if x.op == "const":
        op, x, limit = INVERSE.get(op, ""), limit, x
    if op not in _EXTREMES or limit.op != "const" or not _is_quiet(x, b):
        return None
    if test.args == [limit, x]:
        op = _EXCHANGED[op]
    elif test.args != [x, limit]:
        return None
    # Of two zeros, the maximum is the positive one and the minimum the negative.
    unsafe_zero = _MINUS_ZERO if op == "ogt.f32" else i32(0)
    magnitude = abs(_number(limit))
    normal = magnitude == 0 or magnitude >= _LEAST_NORMAL
    return b.make(_EXTREMES[op], x, limit) if normal and limit is not unsafe_zero else None


def _rectified(value: Value, b: Rewriter) -> Value | None:
    """The x of `x > 0 ? x : 0` on halves."""
    value = b.before_fusion(value)
    if value.op != "select" or value.args[0].op != "ogt.f16":
        return None
    test, x, zero = value.args
    return x if zero is i32(0) and test.args == [x, zero] else None


@RULES.on("pack.i16")
def rectify_both_halves(value: Value, b: Rewriter) -> Value | None:
    low, high = (_rectified(arg, b) for arg in value.args)
    if low is None or high is None or half_of(b.before_fusion(high)) != (low, 1):
        return None
    quiet = b.before_fusion(low).op in ("fadd.v2f16", "fmul.v2f16", "fma.v2f16")
    return fused("v_pk_max_f16", value, [low, i32(0)], b) if quiet else None


def _is_quiet(value: Value, b: Rewriter) -> bool:
    """Arithmetic never gives a signalling NaN."""
    source = b.before_fusion(value.args[0] if value.op == "extract" else value)
    return source.op.startswith(("fadd", "fmul", "fma.")) and source.op.endswith("f32")


def _number(constant: Value) -> float:
    return float(struct.unpack("<f", constant.imm.to_bytes(4, "little"))[0])


@RULES.on("fmin.f32")
def clamp_float(value: Value, b: Rewriter) -> Value | None:
    """Both forms turn a NaN into the lower limit."""
    raised, high = value.args
    if high.op != "const" or constant_operand(raised, "fmax.f32") is None:
        return None
    return (
        fused("v_med3_f32", value, [*raised.args, high], b)
        if _number(raised.args[1]) < _number(high)
        else None
    )
