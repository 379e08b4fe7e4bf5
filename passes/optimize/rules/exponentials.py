"""Exponentials whose denormal results cannot matter, as in a sigmoid's `1 + exp(x)`."""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.builder import i32
from llvm2amd.ir.core import Value
from llvm2amd.ir.types import F32
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules

RULES: Rules = Rules()

_EXP = ops.vector_opcode("v_exp_f32")
_MINUS_126, _THIRTY_TWO, _TWO_TO_MINUS_32, _ONE = map(i32, (0xC2FC0000, 0x42000000, 0x2F800000, 0x3F800000))
_MAGNITUDE = 0x7FFFFFFF
_LEAST_ABSORBING = 0x0E000000  # 2**-99, to which a denormal adds less than half an ulp


def _exponent(value: Value) -> Value | None:
    """The x of `exp2(x)`, as `lower/elementary.py` writes it to allow for a denormal result."""
    if value.op is not ops.FMUL_F32 or value.uses > 1 or value.args[0].op is not _EXP:
        return None
    power, scale = value.args
    if power.detail or power.args[0].op is not ops.FADD_F32:
        return None
    x, offset = power.args[0].args
    if scale.op is not ops.SELECT or offset.op is not ops.SELECT:
        return None
    small = scale.args[0]
    scaled = scale.args[1:] == [_TWO_TO_MINUS_32, _ONE] and offset.args == [small, _THIRTY_TWO, i32(0)]
    return x if scaled and small.op is ops.FOLT.on(F32) and small.args == [x, _MINUS_126] else None


def _flushed(term: Value, constant: Value, b: Rewriter) -> Value:
    x = _exponent(term)
    absorbs = constant.imm & _MAGNITUDE >= _LEAST_ABSORBING
    return b.emit(_EXP, x.type, [x]) if x and absorbs else term


@RULES.on(ops.FADD_F32, ops.FADD_V2F32)
def absorbed_denormal(value: Value, b: Rewriter) -> Value | None:
    total, constant = value.args if value.args[1].op is ops.CONST else value.args[::-1]
    if constant.op is not ops.CONST or b.context.module.sets_mode:  # Rounding up, nothing is absorbed.
        return None
    if value.op is ops.FADD_V2F32 and total.op is not ops.COLLECT:
        return None
    terms = b.split(total)
    flushed = [_flushed(term, part, b) for term, part in zip(terms, b.split(constant), strict=True)]
    return b.make(value.op, b.collect(flushed), constant, flags=value.flags) if flushed != terms else None
