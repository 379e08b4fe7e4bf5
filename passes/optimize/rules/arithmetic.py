"""Identities of integer arithmetic, bitwise operations and shifts. Constants are on the right."""

from __future__ import annotations

from llvm2amd.ir.core import DISJOINT, INBOUNDS, NSW, NUW, Value, const, signed
from llvm2amd.passes.analysis.known_bits import MASK32, unsigned_range
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules, constant_operand, i32

RULES = Rules()

SHIFTS = ("shl.i32", "lshr.i32", "ashr.i32", "shl.i64", "lshr.i64", "ashr.i64")


def sibling(value: Value, name: str) -> str:
    """Another operation at the width of this one."""
    return name + value.op[-4:]


@RULES.on("add.i32", "add.i64")
def add_constant(value: Value, b: Rewriter) -> Value | None:
    x, c = value.args
    if c.op != "const":
        return None
    if c.imm == 0:
        return x
    inner = constant_operand(x, value.op)
    if inner is None:
        return None
    width = value.type.bits
    total = const(value.type, inner + c.imm)
    exact = signed(inner, width) + signed(c.imm, width) == signed(total.imm, width)
    flags = value.flags & x.flags & (NUW | INBOUNDS | (NSW if exact else 0))
    return b.make(value.op, x.args[0], total, flags=flags)


@RULES.on("sub.i32", "sub.i64")
def subtract(value: Value, b: Rewriter) -> Value | None:
    x, y = value.args
    if x is y:
        return const(value.type, 0)
    if y.op != "const":
        return None
    negated = const(value.type, -y.imm)
    return b.make(sibling(value, "add"), x, negated, flags=0 if negated is y else value.flags & NSW)


@RULES.on("mul.i32", "mul.i64")
def multiply_by_constant(value: Value, b: Rewriter) -> Value | None:
    x, c = value.args
    if c.op != "const":
        return None
    if c.imm == 0:
        return c
    if signed(c.imm, value.type.bits) == -1:
        return b.make(sibling(value, "sub"), const(value.type, 0), x, flags=value.flags & NSW)
    if c.imm.bit_count() != 1:
        return None
    amount = c.imm.bit_length() - 1
    flags = value.flags & (NUW if amount == value.type.bits - 1 else NUW | NSW)
    return b.make(sibling(value, "shl"), x, i32(amount), flags=flags)


@RULES.on("umulh.i32", "lshr.i32", "ashr.i32", "ubfe.i32", "and.i32")
def known_result(value: Value, b: Rewriter) -> Value | None:
    low, high, _ = b.known.of(value)
    return i32(low) if low == high else None


@RULES.on("and.i32")
def redundant_mask(value: Value, b: Rewriter) -> Value | None:
    x, c = value.args
    if x is c or (c.op == "const" and not b.known.ones(x) & ~c.imm):
        return x
    inner = constant_operand(x, "and.i32")
    if inner is not None and c.op == "const":
        return b.make("and.i32", x.args[0], i32(inner & c.imm))
    return None


@RULES.on("or.i32", "xor.i32")
def combine_bits(value: Value, b: Rewriter) -> Value | None:
    x, c = value.args
    is_or = value.op == "or.i32"
    if x is c:
        return x if is_or else i32(0)
    if c.op != "const":
        return None
    if c.imm == 0:
        return x
    if is_or and c.imm == MASK32:
        return c
    inner = constant_operand(x, value.op)
    if inner is None:
        return None
    merged = i32(inner | c.imm if is_or else inner ^ c.imm)
    return b.make(value.op, x.args[0], merged, flags=value.flags & x.flags & DISJOINT)


@RULES.on(*SHIFTS)
def shift_by_constant(value: Value, b: Rewriter) -> Value | None:
    x, c = value.args
    if x.op == "const" and x.imm == 0:
        return x
    if c.op != "const":
        return None
    width = value.type.bits
    if c.imm % width == 0:
        return x
    if c.imm >= width:
        return b.make(value.op, x, i32(c.imm % width))
    inner = constant_operand(x, value.op)
    if inner is None:
        return None
    total = inner % width + c.imm
    if total < width:
        return b.make(value.op, x.args[0], i32(total), flags=value.flags & x.flags)
    return b.make(value.op, x.args[0], i32(width - 1)) if value.op[0] == "a" else const(value.type, 0)


@RULES.on("ashr.i32", "ashr.i64")
def shift_of_non_negative(value: Value, b: Rewriter) -> Value | None:
    return b.make(sibling(value, "lshr"), *value.args) if b.known.non_negative(value.args[0]) else None


@RULES.on("lshr.i32", "ashr.i32")
def shift_left_then_right(value: Value, b: Rewriter) -> Value | None:
    shifted, c = value.args
    left = constant_operand(shifted, "shl.i32")
    # A shift by 31 stays, as the mark of a sign extension.
    if left is None or c.op != "const" or not 0 < left <= c.imm < 31:
        return None
    field = "ubfe.i32" if value.op == "lshr.i32" else "sbfe.i32"
    return b.make(field, shifted.args[0], i32(c.imm - left), i32(32 - c.imm))


@RULES.on("lshr.i32")
def shift_of_offset(value: Value, b: Rewriter) -> Value | None:
    """With the constant outside, neighbours share the shift and an address can absorb the constant."""
    total, c = value.args
    added = constant_operand(total, "add.i32")
    if not added or c.op != "const" or added % (1 << c.imm) or not total.flags & NUW:
        return None
    return b.make("add.i32", b.make("lshr.i32", total.args[0], c), i32(added >> c.imm), flags=NUW | NSW)


@RULES.on("shl.i32")
def shift_right_then_left(value: Value, b: Rewriter) -> Value | None:
    shifted, c = value.args
    if c.op == "const" and constant_operand(shifted, "lshr.i32") == c.imm:
        return b.make("and.i32", shifted.args[0], i32(MASK32 << c.imm))
    return None


@RULES.on("ubfe.i32")
def unsigned_field(value: Value, b: Rewriter) -> Value | None:
    x, offset, width = value.args
    if offset.imm == 0:
        return b.make("and.i32", x, i32((1 << width.imm) - 1))
    return None if b.known.ones(x) >> offset.imm + width.imm else b.make("lshr.i32", x, offset)


@RULES.on("sbfe.i32")
def signed_field(value: Value, b: Rewriter) -> Value | None:
    x, offset, width = value.args
    end = offset.imm + width.imm
    if width.imm and (end >= 32 or b.known.fits_signed(x, end)):
        return b.make("ashr.i32", x, offset)
    return None


@RULES.on("ubfe.i32", "sbfe.i32")
def field_of_shift(value: Value, b: Rewriter) -> Value | None:
    x, offset, width = value.args
    amount = constant_operand(x, "lshr.i32") or constant_operand(x, "ashr.i32")
    if amount and amount + offset.imm + width.imm <= 32:
        return b.make(value.op, x.args[0], i32(amount + offset.imm), width)
    return None


@RULES.on("smin.i32", "smax.i32", "umin.i32", "umax.i32")
def decided_extreme(value: Value, b: Rewriter) -> Value | None:
    x, y = value.args
    x_facts, y_facts = b.known.of(x), b.known.of(y)
    x_low, x_high = x_facts[:2] if value.op[0] == "s" else unsigned_range(x_facts, 32)
    y_low, y_high = y_facts[:2] if value.op[0] == "s" else unsigned_range(y_facts, 32)
    wants_least = "min" in value.op
    if x is y or x_high <= y_low:
        return x if wants_least else y
    if y_high <= x_low:
        return y if wants_least else x
    return None


@RULES.on("fneg.f16", "fneg.f32", "fneg.f64", "fneg.v2f16", "fneg.v2f32")
def double_negation(value: Value, b: Rewriter) -> Value | None:
    return value.args[0].args[0] if value.args[0].op == value.op else None


_NAN = i32(0x7FC00000)


@RULES.on("fadd.v2f32", "fmul.v2f32", "fma.v2f32")
def one_lane(value: Value, b: Rewriter) -> Value | None:
    """LLVM adds up a vector with shuffles that leave one element undefined, which may as well be a NaN."""
    for idle in (1, 0):
        pairs = (arg.args for arg in value.args if arg.op == "collect")
        if any(pair[idle].op == "undef" or pair[idle] is _NAN for pair in pairs):
            elements = [b.extract(arg, 1 - idle) for arg in value.args]
            result = b.make(value.op.replace("v2f32", "f32"), *elements, flags=value.flags)
            return b.pair(result, _NAN) if idle else b.pair(_NAN, result)
    return None
