"""Tuples, and 64-bit arithmetic that can be done in 32 bits."""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.builder import existing_dword, existing_tuple, i32
from llvm2amd.ir.core import INBOUNDS, Value
from llvm2amd.ir.types import I32, I64
from llvm2amd.passes.analysis.known_bits import MASK32, extension
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules

RULES: Rules = Rules()

_ARITHMETIC = (ops.ADD_I64, ops.SUB_I64, ops.MUL_I64)


def _low_half(value: Value, b: Rewriter) -> Value | None:
    """The low half of an operation, where the low halves of its operands decide it."""
    x, y = value.args
    if value.op in _ARITHMETIC:
        return b.make(value.op.on(I32), b.extract(x, 0), b.extract(y, 0))
    if value.op is ops.SHL_I64 and b.known.fits_unsigned(y, 5):
        return b.make(ops.SHL_I32, b.extract(x, 0), y)
    return None


@RULES.on(ops.EXTRACT)
def extract_of_parts(value: Value, b: Rewriter) -> Value | None:
    return existing_dword(value.args[0], value.imm)


@RULES.on(ops.EXTRACT)
def truncate(value: Value, b: Rewriter) -> Value | None:
    whole = value.args[0]
    if value.imm == 0 and whole.uses <= 1 and (whole.op in _ARITHMETIC or whole.op is ops.SHL_I64):
        return _low_half(whole, b)
    return None


@RULES.on(ops.EXTRACT)
def known_half(value: Value, b: Rewriter) -> Value | None:
    if value.args[0].type is not I64 or value.imm == 0:
        return None
    low, high, _ = b.known.of(value)
    return i32(low) if low == high else None


@RULES.on(ops.COLLECT)
def collect_of_whole(value: Value, b: Rewriter) -> Value | None:
    return existing_tuple(value.args)


@RULES.on(ops.ADD_I64)
def join_halves(value: Value, b: Rewriter) -> Value | None:
    """A low half plus a high half is the two side by side."""
    for low, high in (value.args, value.args[::-1]):
        if b.known.fits_unsigned(low, 32) and not b.known.ones(high) & MASK32:
            return b.pair(b.extract(low, 0), b.extract(high, 1))
    return None


@RULES.on(*_ARITHMETIC, ops.SHL_I64)
def small_result(value: Value, b: Rewriter) -> Value | None:
    if value.flags & INBOUNDS:  # a pointer
        return None
    if b.known.fits_unsigned(value, 32):
        low = _low_half(value, b)
        return low and b.zext(low)
    if b.known.fits_signed(value, 32):
        low = _low_half(value, b)
        return low and b.sext(low)
    return None


@RULES.on(ops.SHL_I64, ops.LSHR_I64, ops.ASHR_I64)
def shift_across_halves(value: Value, b: Rewriter) -> Value | None:
    x, c = value.args
    if c.op is not ops.CONST or c.imm < 32:
        return None
    moved = b.make(value.op.on(I32), b.extract(x, int(value.op is not ops.SHL_I64)), i32(c.imm - 32))
    if value.op is ops.SHL_I64:
        return b.pair(i32(0), moved)
    return b.zext(moved) if value.op is ops.LSHR_I64 else b.sext(moved)


@RULES.on(ops.LSHR_I64, ops.ASHR_I64)
def shift_of_small(value: Value, b: Rewriter) -> Value | None:
    x, amount = value.args
    if not b.known.fits_unsigned(amount, 5):
        return None
    if b.known.fits_unsigned(x, 32):
        return b.zext(b.make(ops.LSHR_I32, b.extract(x, 0), amount))
    if value.op is ops.ASHR_I64 and _is_sign_extended(x, b):
        return b.sext(b.make(ops.ASHR_I32, b.extract(x, 0), amount))
    return None


@RULES.on(ops.LSHR_I64, ops.ASHR_I64)
def shift_of_high_half(value: Value, b: Rewriter) -> Value | None:
    """LLVM writes `sext(trunc x) << k` as `(x << 32) >> (32 - k)`."""
    x, c = value.args
    if x.op is not ops.COLLECT or x.args[0] is not i32(0) or c.op is not ops.CONST or c.imm > 32:
        return None
    extend = b.zext if value.op is ops.LSHR_I64 else b.sext
    return b.make(ops.SHL_I64, extend(x.args[1]), i32(32 - c.imm))


def _is_sign_extended(value: Value, b: Rewriter) -> bool:
    extended = extension(value)
    return bool(extended and extended[0] == "sext") or b.known.fits_signed(value, 32)


@RULES.on(*ops.I64_COMPARES)
def compare_of_small(value: Value, b: Rewriter) -> Value | None:
    x, y = value.args
    op = value.op.on(I32)
    if b.known.fits_unsigned(x, 32) and b.known.fits_unsigned(y, 32):
        op = op.unsigned
    elif not (_is_sign_extended(x, b) and _is_sign_extended(y, b)):
        return None
    return b.make(op, b.extract(x, 0), b.extract(y, 0))


@RULES.on(*(op for op in ops.I64_COMPARES if op.kind not in (ops.EQ, ops.NE)))
def compare_of_high_half(value: Value, b: Rewriter) -> Value | None:
    """`x < c` ignores the low half if that of c is zero, and `x > c` if it is all ones."""
    x, c = value.args
    boundary = c.imm + 1 if value.op.kind.unsigned in (ops.UGT, ops.ULE) else c.imm
    if c.op is not ops.CONST or boundary % (1 << 32):
        return None
    return b.make(value.op.on(I32), b.extract(x, 1), i32(c.imm >> 32))
