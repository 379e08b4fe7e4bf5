"""Tuples, and 64-bit arithmetic that can be done in 32 bits."""

from __future__ import annotations

from llvm2amd.ir.core import INBOUNDS, Value, const, undef
from llvm2amd.ir.types import I32, I64
from llvm2amd.passes.analysis.known_bits import extension
from llvm2amd.passes.optimize.folding import MIRRORED
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules, i32

RULES = Rules()

_ARITHMETIC = ("add.i64", "sub.i64", "mul.i64")


def _narrow_op(value: Value) -> str:
    return value.op.replace("i64", "i32")


def _low_half(value: Value, b: Rewriter) -> Value | None:
    """The low half of an operation, where the low halves of its operands decide it."""
    x, y = value.args
    if value.op in _ARITHMETIC:
        return b.make(_narrow_op(value), b.extract(x, 0), b.extract(y, 0))
    if value.op == "shl.i64" and b.known.fits_unsigned(y, 5):
        return b.make("shl.i32", b.extract(x, 0), y)
    return None


@RULES.on("extract")
def extract_of_parts(value: Value, b: Rewriter) -> Value | None:
    whole = value.args[0]
    if whole.op == "collect":
        return whole.args[value.imm]
    if whole.op == "const":
        return i32(whole.imm >> 32 * value.imm)
    return undef(I32) if whole.op == "undef" else None


@RULES.on("extract")
def truncate(value: Value, b: Rewriter) -> Value | None:
    whole = value.args[0]
    if value.imm == 0 and whole.uses <= 1 and whole.op in (*_ARITHMETIC, "shl.i64"):
        return _low_half(whole, b)
    return None


@RULES.on("extract")
def known_half(value: Value, b: Rewriter) -> Value | None:
    if value.args[0].type is not I64 or value.imm == 0:
        return None
    low, high, _ = b.known.of(value)
    return i32(low) if low == high else None


@RULES.on("collect")
def collect_of_whole(value: Value, b: Rewriter) -> Value | None:
    first = value.args[0]
    if first.op == "extract":
        whole = first.args[0]
        if whole.type is value.type and all(
            part.op == "extract" and part.imm == index and part.args[0] is whole
            for index, part in enumerate(value.args)
        ):
            return whole
    elif first.op == "const" and value.type is I64 and value.args[1].op == "const":
        return const(I64, first.imm | value.args[1].imm << 32)
    elif first.op == "undef" and all(part is first for part in value.args):
        return undef(value.type)
    return None


@RULES.on(*_ARITHMETIC, "shl.i64")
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


@RULES.on("shl.i64", "lshr.i64", "ashr.i64")
def shift_across_halves(value: Value, b: Rewriter) -> Value | None:
    x, c = value.args
    if c.op != "const" or c.imm < 32:
        return None
    moved = b.make(_narrow_op(value), b.extract(x, int(value.op != "shl.i64")), i32(c.imm - 32))
    if value.op == "shl.i64":
        return b.pair(i32(0), moved)
    return b.zext(moved) if value.op == "lshr.i64" else b.sext(moved)


@RULES.on("lshr.i64", "ashr.i64")
def shift_of_small(value: Value, b: Rewriter) -> Value | None:
    x, amount = value.args
    if not b.known.fits_unsigned(amount, 5):
        return None
    if b.known.fits_unsigned(x, 32):
        return b.zext(b.make("lshr.i32", b.extract(x, 0), amount))
    if value.op == "ashr.i64" and _is_sign_extended(x, b):
        return b.sext(b.make("ashr.i32", b.extract(x, 0), amount))
    return None


@RULES.on("lshr.i64", "ashr.i64")
def shift_of_high_half(value: Value, b: Rewriter) -> Value | None:
    """LLVM writes `sext(trunc x) << k` as `(x << 32) >> (32 - k)`."""
    x, c = value.args
    if x.op != "collect" or x.args[0] is not i32(0) or c.op != "const" or c.imm > 32:
        return None
    extend = b.zext if value.op == "lshr.i64" else b.sext
    return b.make("shl.i64", extend(x.args[1]), i32(32 - c.imm))


def _is_sign_extended(value: Value, b: Rewriter) -> bool:
    extended = extension(value)
    return bool(extended and extended[0] == "sext") or b.known.fits_signed(value, 32)


@RULES.on(*(op for op in MIRRORED if op.endswith("i64")))
def compare_of_small(value: Value, b: Rewriter) -> Value | None:
    x, y = value.args
    op = _narrow_op(value)
    if b.known.fits_unsigned(x, 32) and b.known.fits_unsigned(y, 32):
        op = "u" + op[1:] if op[0] == "s" else op
    elif not (_is_sign_extended(x, b) and _is_sign_extended(y, b)):
        return None
    return b.make(op, b.extract(x, 0), b.extract(y, 0))


@RULES.on("slt.i64", "sge.i64", "sgt.i64", "sle.i64", "ult.i64", "uge.i64", "ugt.i64", "ule.i64")
def compare_of_high_half(value: Value, b: Rewriter) -> Value | None:
    """`x < c` ignores the low half if that of c is zero, and `x > c` if it is all ones."""
    x, c = value.args
    boundary = c.imm + (value.op[1:3] in ("gt", "le"))
    if c.op != "const" or boundary % (1 << 32):
        return None
    return b.make(_narrow_op(value), b.extract(x, 1), i32(c.imm >> 32))
