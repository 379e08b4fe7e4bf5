"""Integer work on the bits of a float that treats NaNs apart, as rounding to bf16 by hand does."""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.core import Value
from llvm2amd.ir.types import F32, I32
from llvm2amd.passes.analysis.known_bits import MASK32
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules

RULES: Rules = Rules()

_QUIET = 0x7FC00000  # the bits that every quiet NaN has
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


@RULES.on(ops.SELECT)
def replace_nan_first(value: Value, b: Rewriter) -> Value | None:
    """`isnan(x) ? c : f(x)` is `f(min(k, x, k))`, given a NaN k for which f gives c.

    A minimum passes over a NaN. Of two NaNs the manuals have it take the second before gfx12, and the first
    from then on, so k stands on both sides. The outer minimum also replaces a signalling x.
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
        if nan & _QUIET == _QUIET and _evaluate(other, x, nan) == constant.imm:
            return _rebuilt(other, x, b.valu("v_min3_f32", I32, nan, x, nan), b)
    return None
