"""Division, square root and remainder of floats: correctly rounded unless the IR allows less."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from llvm2amd.ir import ops
from llvm2amd.ir.core import AFN, ARCP, CONTRACT, Value
from llvm2amd.ir.details import Accuracy, IntrinsicCall
from llvm2amd.ir.intrinsics import table as intrinsics
from llvm2amd.ir.types import F16, F32, F64, I32, I64
from llvm2amd.passes.lower.builder import Lowerer
from llvm2amd.passes.lower.formats import Floats, float_rule, narrow, widen

_ZERO_OR_POSITIVE_INFINITY = 0x260  # classes of v_cmp_class
_SMALLEST_NORMAL = 2.0**-126
# How many bits of a quotient one round of a remainder can take with the hardware's reciprocal.
_REMAINDER_STEP = 18
_SHORTFALL = 1 - 2.0**-19  # makes an estimate of a reciprocal too small, as the hardware's is within 2**-23


def _allowed_error(inst: Value) -> float:
    return inst.detail.ulps if isinstance(inst.detail, Accuracy | IntrinsicCall) else 0.0


@float_rule(ops.FDIV)
def _divide(f: Floats, inst: Value, x: Value, y: Value) -> Value:
    unit = f.number(x) in (1.0, -1.0)
    if f.type is F64:
        return _approximate_double(f.strict(), x, y) if f.flags & AFN else _exact_scaled(f.strict(), x, y)
    if f.flags & AFN or (f.type is F16 and (unit or f.flags & ARCP)):
        return _times(f, x, _reciprocal(f, y))
    if f.type is F16:
        return _exact_half(f.strict(), x, y)
    flushes, error = f.denormal_mode == "flush", _allowed_error(inst)
    if error >= 1 and (unit or f.flags & ARCP):
        return _times(f, x, _reciprocal(f, y) if flushes else _scaled_reciprocal(f.strict(), y))
    if error >= 2.5:
        return (_approximate_flushed if flushes else _approximate_scaled)(f.strict(), x, y)
    if f.denormal_mode == "ieee" and f.b.target.has("fast_f64") and not f.b.context.module.sets_mode:
        f.b.owes_quotients = True
        return f.b.emit(ops.FDIV, I32, [x, y])
    return _EXACT_FLOAT[f.denormal_mode](f.strict(), x, y)


def expand_quotients(b: Lowerer) -> None:
    """Where doubles are fast, the best exact division of floats depends on how many share the divisor."""
    replaced: dict[Value, Value] = {}
    for block in b.function.blocks:
        sharing = Counter([value.args[1] for value in block.insts if value.op is ops.FDIV])
        reciprocals: dict[Value, tuple[Value, Value]] = {}
        b.block, values, block.insts = block, block.insts, []
        for value in values:
            if value.op is not ops.FDIV:
                block.insts.append(value)
                continue
            b.origin, f, (x, y) = value.origin, Floats(b, F32), value.args
            if f.number(x) == 1:
                replaced[value] = _exact_reciprocal(f, y)
            elif sharing[y] > 1 or y.op is ops.CONST:
                reciprocals[y] = reciprocals.get(y) or _split_reciprocal(f, y)
                replaced[value] = _times_split(f, x, *reciprocals[y])
            else:
                replaced[value] = _exact_scaled(f, x, y)
    b.function.substitute(replaced)


def _to_double(f: Floats, x: Value) -> Value:
    return f.b.valu("v_cvt_f64_f32", I64, x)


def _exact_reciprocal(f: Floats, y: Value) -> Value:
    """A step of third order takes the hardware's 23 bits past a double's. No reciprocal is a tie."""
    wide, bottom = Floats(f.b, F64), _to_double(f, y)
    estimate = wide.valu("rcp", bottom)
    error = wide.fma(wide.neg(bottom), estimate, 1.0)
    reciprocal = wide.fma(wide.fma(error, error, error), estimate, estimate)
    return f.valu("div_fixup", f.b.valu("v_cvt_f32_f64", I32, reciprocal), y, 1.0)


def _split_reciprocal(f: Floats, y: Value) -> tuple[Value, Value]:
    """Two doubles that add up to 1 / y within 2**-56. They have one sign, so no infinities cancel."""
    wide, number = Floats(f.b, F64), f.number(y)
    if number and math.isfinite(number):
        first = _SHORTFALL / number
        return wide.value(first), wide.value(float(1 / Fraction(number) - Fraction(first)))
    bottom = _to_double(f, y)
    high = wide.mul(wide.valu("rcp", bottom), _SHORTFALL)
    # For a divisor of zero or infinity the error is a NaN, which the minimum passes over.
    error = wide.op(ops.FMIN, wide.fma(wide.neg(bottom), high, 1.0), 0.5)
    return high, wide.mul(high, wide.fma(error, error, error))


def _times_split(f: Floats, x: Value, high: Value, low: Value) -> Value:
    """A quotient of floats is a tie, which the double then is exactly, or at least 2**-50 away from one."""
    wide, top = Floats(f.b, F64), _to_double(f, x)
    return f.b.valu("v_cvt_f32_f64", I32, wide.fma(top, high, wide.mul(top, low)))


def _times(f: Floats, x: Value, reciprocal: Value) -> Value:
    number = f.number(x)
    return reciprocal if number == 1 else f.neg(reciprocal) if number == -1 else f.mul(x, reciprocal)


def _reciprocal(f: Floats, y: Value) -> Value:
    if y.op is ops.vector_opcode(f"v_sqrt_{f.suffix}") and f.flags & y.flags & (AFN | CONTRACT):
        return f.valu("rsq", y.args[0])
    return f.valu("rcp", y)


def _scaled_reciprocal(f: Floats, y: Value) -> Value:
    """The hardware's reciprocal neither takes nor gives a denormal, so give it only the mantissa."""
    mantissa, exponent = f.frexp(y)
    return f.ldexp(f.valu("rcp", mantissa), f.b.sub(0, exponent))


def _approximate_scaled(f: Floats, x: Value, y: Value) -> Value:
    (top, top_exponent), (bottom, bottom_exponent) = f.frexp(x), f.frexp(y)
    return f.ldexp(f.mul(top, f.valu("rcp", bottom)), f.b.sub(top_exponent, bottom_exponent))


@float_rule(intrinsics.FDIV_FAST)
def _fast_division(f: Floats, inst: Value, x: Value, y: Value) -> Value:
    return _approximate_flushed(f.strict(), x, y)


def _approximate_flushed(f: Floats, x: Value, y: Value) -> Value:
    """Scale a huge divisor down, or its reciprocal would be flushed."""
    scale = f.select(f.compare(ops.FOGT, f.abs(y), 2.0**96), 2.0**-32, 1.0)
    return f.mul(f.mul(x, f.valu("rcp", f.mul(y, scale))), scale)


def _improve(f: Floats, x: Value, y: Value, reciprocal: Value, quotient: Value) -> Value:
    return f.fma(f.fma(f.neg(y), quotient, x), reciprocal, quotient)


def _approximate_double(f: Floats, x: Value, y: Value) -> Value:
    reciprocal = f.refine_reciprocal(y, f.valu("rcp", y))
    # The last step squares the error once more, so the reciprocal needs only half the bits.
    return _improve(f, x, y, reciprocal, _times(f, x, reciprocal))


def _exact_scaled(f: Floats, x: Value, y: Value) -> Value:
    """The sequence that the hardware's three helpers are made for. It needs denormals."""
    bottom, top = f.valu("div_scale", y, y, x), f.valu("div_scale", x, y, x)
    rescale = f.b.flag(top)
    reciprocal = f.refine_reciprocal(bottom, f.valu("rcp", bottom))
    if f.type is F64:
        reciprocal = f.refine_reciprocal(bottom, reciprocal)
    quotient = f.mul(top, reciprocal)
    if f.type is F32:
        quotient = _improve(f, top, bottom, reciprocal, quotient)
    residue = f.fma(f.neg(bottom), quotient, top)
    return f.valu("div_fixup", f.valu("div_fmas", residue, reciprocal, quotient, rescale), y, x)


def _exact_flushed(f: Floats, x: Value, y: Value) -> Value:
    """Divide the mantissas, whose residues are never denormal. This saves changing the mode."""
    (top, top_exponent), (bottom, bottom_exponent) = f.frexp(x), f.frexp(y)
    reciprocal = f.refine_reciprocal(bottom, f.valu("rcp", bottom))
    quotient = f.mul(top, reciprocal)
    for _ in range(2):
        quotient = _improve(f, top, bottom, reciprocal, quotient)
    return f.valu("div_fixup", f.ldexp(quotient, f.b.sub(top_exponent, bottom_exponent)), y, x)


def _exact_in_any_mode(f: Floats, x: Value, y: Value) -> Value:
    """A double has more than twice the bits, so rounding its quotient again does no harm."""
    return f.b.valu("v_cvt_f32_f64", I32, _exact_scaled(Floats(f.b, F64), _to_double(f, x), _to_double(f, y)))


_EXACT_FLOAT = {"ieee": _exact_scaled, "flush": _exact_flushed, "dynamic": _exact_in_any_mode}


def _exact_half(f: Floats, x: Value, y: Value) -> Value:
    """One improvement brings a float quotient nearer than any quotient of halves comes to a tie."""
    b, wide = f.b, Floats(f.b, F32)
    top, bottom = widen(b, x, F16), widen(b, y, F16)
    reciprocal = wide.valu("rcp", bottom)
    quotient = _improve(wide, top, bottom, reciprocal, wide.mul(top, reciprocal))
    return f.valu("div_fixup", narrow(b, quotient, F16), y, x)


@float_rule(intrinsics.SQRT)
def _sqrt(f: Floats, inst: Value, x: Value) -> Value:
    if f.type is F64:
        return _double_sqrt(f.strict(), x)
    approximate = _allowed_error(inst) >= 1
    if f.type is F16 or f.flags & AFN or (approximate and f.denormal_mode == "flush"):
        return f.valu("sqrt", x)
    f = f.strict()
    if approximate:
        small = f.compare(ops.FOLT, x, _SMALLEST_NORMAL)
        return f.ldexp(f.valu("sqrt", f.ldexp(x, f.b.select(small, 32, 0))), f.b.select(small, -16, 0))
    return _exact_sqrt(f, x)


def _exact_sqrt(f: Floats, x: Value) -> Value:
    """The hardware is within one ulp: see whether a neighbour is nearer.

    Scaling keeps the residues normal. For zero, infinity and NaN neither comparison holds.
    """
    b = f.b
    small = f.compare(ops.FOLT, x, 2.0**-64)
    x = f.ldexp(x, b.select(small, 64, 0))
    root = f.valu("sqrt", x)
    below, above = b.add(root, -1), b.add(root, 1)
    too_large = f.compare(ops.FOLE, f.fma(f.neg(below), root, x), 0.0)
    too_small = f.compare(ops.FOGT, f.fma(f.neg(above), root, x), 0.0)
    return f.ldexp(b.select(too_small, above, b.select(too_large, below, root)), b.select(small, -32, 0))


def _double_sqrt(f: Floats, x: Value) -> Value:
    """Goldschmidt's iteration on the root and half its reciprocal, then two corrections by the residue."""
    b = f.b
    small = f.compare(ops.FOLT, x, 2.0**-767)
    x = f.ldexp(x, b.select(small, 256, 0))
    estimate = f.valu("rsq", x)
    root, half_reciprocal = f.mul(x, estimate), f.mul(estimate, 0.5)
    error = f.fma(f.neg(half_reciprocal), root, 0.5)
    root, half_reciprocal = f.fma(root, error, root), f.fma(half_reciprocal, error, half_reciprocal)
    for _ in range(2):
        root = _improve(f, x, root, half_reciprocal, root)
    return b.select(f.is_class(x, _ZERO_OR_POSITIVE_INFINITY), x, f.ldexp(root, b.select(small, -128, 0)))


@float_rule(ops.FREM, half_as_float=True, exact=True)
def _remainder(f: Floats, inst: Value, x: Value, y: Value) -> Value:
    """Long division of the mantissas, exact at each step. Infinity, NaN and a zero divisor give NaN."""
    b, f = f.b, f.strict()
    size, divisor_size = f.abs(x), f.abs(y)
    (mantissa, exponent), (divisor, divisor_exponent) = f.frexp(size), f.frexp(divisor_size)
    reciprocal = f.valu("rcp", divisor)

    def step(left: Value, rest: Value) -> tuple[Value, Sequence[Value]]:
        taken = b.make(ops.SMIN_I32, left, _REMAINDER_STEP)
        rest = f.ldexp(rest, taken)
        rest = f.fma(f.neg(f.valu("rndne", f.mul(rest, reciprocal))), divisor, rest)
        rest = f.select(f.compare(ops.FOLT, rest, 0.0), f.add(rest, divisor), rest)
        left = b.sub(left, taken)
        return b.make(ops.NE_I32, left, 0), (left, rest)

    _, rest = b.repeat((b.sub(exponent, divisor_exponent), mantissa), step)
    return f.select(
        f.compare(ops.FOLT, size, divisor_size), x, f.copysign(f.ldexp(rest, divisor_exponent), x)
    )
