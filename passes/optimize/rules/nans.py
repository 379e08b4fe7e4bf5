"""Integer work on the bits of a float that treats NaNs apart, as rounding to bf16 by hand does."""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.builder import i32
from llvm2amd.ir.core import Value
from llvm2amd.ir.types import F32, I32
from llvm2amd.passes.analysis.known_bits import MASK32
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules, constant_operand

RULES: Rules = Rules()

_QUIET = 0x7FC00000  # the bits that every quiet NaN has
_LOW_HALF = 0xFFFF
_MAX_DEPTH = 5
_IEEE = ("ieee", "ieee")


def _evaluate(value: Value, x: Value, bits: int, depth: int = 0) -> int | None:
    """What the value is when `x` has these bits, if it depends on nothing else and nothing else needs it."""
    if value is x:
        return bits
    if value.op is ops.CONST:
        return value.imm
    if not value.op.fold or value.op.format is not I32 or value.uses > 1 or depth == _MAX_DEPTH:
        return None
    operands = []
    for arg in value.args:
        operand = _evaluate(arg, x, bits, depth + 1)
        if operand is None:
            return None
        operands.append(operand)
    return value.op.fold(*operands) & MASK32


def _rebuilt(value: Value, old: Value, new: Value, b: Rewriter) -> Value:
    if value is old or value.op is ops.CONST:
        return new if value is old else value
    return b.make(value.op, *[_rebuilt(arg, old, new, b) for arg in value.args])


def _terms(value: Value, x: Value) -> list[Value]:
    is_sum = value.op is ops.ADD_I32 and value is not x
    return [term for arg in value.args for term in _terms(arg, x)] if is_sum else [value]


def _is_bit_16(value: Value, x: Value) -> bool:
    if constant_operand(value, ops.AND_I32) == 1:
        return value.args[0].op is ops.LSHR_I32 and value.args[0].args == [x, i32(16)]
    return value.op is ops.UBFE_I32 and value.args == [x, i32(16), i32(1)]


def _rounds_to_bf16(value: Value, x: Value) -> bool:
    """Is it the high half of `x + 0x7fff + bit 16 of x`, shifted down or in its place?"""
    masks = constant_operand(value, ops.AND_I32) == MASK32 - _LOW_HALF
    if not masks and constant_operand(value, ops.LSHR_I32) != 16:
        return False
    terms = _terms(value.args[0], x)
    return len(terms) == 3 and x in terms and i32(0x7FFF) in terms and any(_is_bit_16(t, x) for t in terms)


@RULES.on(ops.SELECT)
def replace_nan_first(value: Value, b: Rewriter) -> Value | None:
    """`isnan(x) ? c : f(x)` is `f(min(k, x, k))`, given a NaN k for which f gives c.

    A minimum passes over a NaN. Of two NaNs the manuals have it take the second before gfx12, and the first
    from then on, so k stands on both sides. The outer minimum also replaces a signalling x.
    Where f is a rounding that the hardware has, the minimum comes after it, whichever NaN that gives.
    """
    test, constant, other = value.args
    if test.op is not ops.FUNO.on(F32) or constant.op is not ops.CONST or value.type is not I32:
        return None
    x, second = test.args
    if test.uses > 1 or not (second is x or (second.op is ops.CONST and second.imm == 0)):
        return None
    # The minimum must not flush. A called function runs in its kernel's mode, whatever it states itself.
    if not b.function.kernel or b.context.module.sets_mode or b.function.denormal_modes(F32) != _IEEE:
        return None
    for nan in (constant.imm, (constant.imm << 16) & MASK32):
        if nan & _QUIET != _QUIET or _evaluate(other, x, nan) != constant.imm:
            continue
        if ops.V_CVT_PK_BF16_F32.name in b.context.isa and _rounds_to_bf16(other, x) and not nan & _LOW_HALF:
            rounded = b.valu(ops.V_CVT_PK_BF16_F32.name, I32, i32(0), x)
            high = b.valu("v_min3_f32", I32, nan, rounded, nan)
            return b.make(ops.LSHR_I32, high, i32(16)) if other.op is ops.LSHR_I32 else high
        return _rebuilt(other, x, b.valu("v_min3_f32", I32, nan, x, nan), b)
    return None
