"""Identities of integer arithmetic, bitwise operations and shifts. Constants are on the right."""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.bits import signed
from llvm2amd.ir.builder import i32
from llvm2amd.ir.core import DISJOINT, INBOUNDS, NSW, NUW, Value, const
from llvm2amd.ir.details import Known
from llvm2amd.ir.types import F32
from llvm2amd.passes.analysis.known_bits import MASK32, unsigned_range
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules, constant_operand

RULES: Rules = Rules()

SHIFTS = (ops.SHL_I32, ops.LSHR_I32, ops.ASHR_I32, ops.SHL_I64, ops.LSHR_I64, ops.ASHR_I64)


@RULES.on(ops.ADD_I32, ops.ADD_I64)
def add_constant(value: Value, b: Rewriter) -> Value | None:
    x, c = value.args
    if c.op is not ops.CONST:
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


@RULES.on(ops.SUB_I32, ops.SUB_I64)
def subtract(value: Value, b: Rewriter) -> Value | None:
    x, y = value.args
    if x is y:
        return const(value.type, 0)
    if (mask := constant_operand(y, ops.AND_I32)) and y.args[0] is x:  # a remainder, once its sign is known
        return b.make(ops.AND_I32, x, i32(~mask))
    if y.op is not ops.CONST:
        return None
    negated = const(value.type, -y.imm)
    return b.make(value.op.sibling(ops.ADD), x, negated, flags=0 if negated is y else value.flags & NSW)


@RULES.on(ops.MUL_I32, ops.MUL_I64)
def multiply_by_constant(value: Value, b: Rewriter) -> Value | None:
    x, c = value.args
    if c.op is not ops.CONST:
        return None
    if c.imm == 0:
        return c
    if signed(c.imm, value.type.bits) == -1:
        return b.make(value.op.sibling(ops.SUB), const(value.type, 0), x, flags=value.flags & NSW)
    if c.imm.bit_count() != 1:
        return None
    amount = c.imm.bit_length() - 1
    flags = value.flags & (NUW if amount == value.type.bits - 1 else NUW | NSW)
    return b.make(value.op.sibling(ops.SHL), x, i32(amount), flags=flags)


@RULES.on(ops.UMULH_I32, ops.LSHR_I32, ops.ASHR_I32, ops.UBFE_I32, ops.AND_I32)
def known_result(value: Value, b: Rewriter) -> Value | None:
    low, high, _ = b.known.of(value)
    return i32(low) if low == high else None


@RULES.on(ops.AND_I32)
def bit_of_shifted_ones(value: Value, b: Rewriter) -> Value | None:
    """This is how a program asks whether a lane is in a ballot."""
    shifted, mask = value.args
    if shifted.op is ops.EXTRACT and not shifted.imm:
        shifted = shifted.args[0]
    ones = mask is i32(1) and shifted.op.kind is ops.LSHR and shifted.args[0] is const(shifted.type, -1)
    return mask if ones else None


@RULES.on(ops.AND_I32)
def redundant_mask(value: Value, b: Rewriter) -> Value | None:
    x, c = value.args
    if x is c or (c.op is ops.CONST and not b.known.ones(x) & ~c.imm):
        return x
    inner = constant_operand(x, ops.AND_I32)
    if inner is not None and c.op is ops.CONST:
        return b.make(ops.AND_I32, x.args[0], i32(inner & c.imm))
    return None


@RULES.on(ops.OR_I32, ops.XOR_I32)
def combine_bits(value: Value, b: Rewriter) -> Value | None:
    x, c = value.args
    is_or = value.op is ops.OR_I32
    if x is c:
        return x if is_or else i32(0)
    if c.op is not ops.CONST:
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


@RULES.on(ops.OR_I32)
def join_masks(value: Value, b: Rewriter) -> Value | None:
    """Two narrow loads that have been merged leave this, where the program puts them together again."""
    x, y = value.args
    one, other = constant_operand(x, ops.AND_I32), constant_operand(y, ops.AND_I32)
    if one and other and x.args[0] is y.args[0]:
        return b.make(ops.AND_I32, x.args[0], i32(one | other))
    return None


@RULES.on(*SHIFTS)
def shift_by_constant(value: Value, b: Rewriter) -> Value | None:
    x, c = value.args
    if x.op is ops.CONST and x.imm == 0:
        return x
    if c.op is not ops.CONST:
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
    return b.make(value.op, x.args[0], i32(width - 1)) if value.op.signed else const(value.type, 0)


@RULES.on(ops.ASHR_I32, ops.ASHR_I64)
def shift_of_non_negative(value: Value, b: Rewriter) -> Value | None:
    return b.make(value.op.sibling(ops.LSHR), *value.args) if b.known.non_negative(value.args[0]) else None


@RULES.on(ops.ABS_I32)
def size_of_non_negative(value: Value, b: Rewriter) -> Value | None:
    return value.args[0] if b.known.non_negative(value.args[0]) else None


@RULES.on(ops.ASHR_I32)
def sign_of_quotient(value: Value, b: Rewriter) -> Value | None:
    """It is that of `x ^ y`, to which an operand that is not negative adds nothing."""
    both, amount = value.args
    if both.op is ops.XOR_I32 and amount is i32(31) and both.uses <= 1:
        for x, y in (both.args, both.args[::-1]):
            if b.known.non_negative(x):
                return b.make(ops.ASHR_I32, y, amount)
    return None


@RULES.on(ops.LSHR_I32, ops.ASHR_I32)
def shift_left_then_right(value: Value, b: Rewriter) -> Value | None:
    shifted, c = value.args
    left = constant_operand(shifted, ops.SHL_I32)
    # A shift by 31 stays, as the mark of a sign extension.
    if left is None or c.op is not ops.CONST or not 0 < left <= c.imm < 31:
        return None
    field = ops.UBFE_I32 if value.op is ops.LSHR_I32 else ops.SBFE_I32
    return b.make(field, shifted.args[0], i32(c.imm - left), i32(32 - c.imm))


@RULES.on(ops.LSHR_I32)
def shift_partly_back(value: Value, b: Rewriter) -> Value | None:
    shifted, c = value.args
    left = constant_operand(shifted, ops.SHL_I32)
    if left and c.op is ops.CONST and c.imm < left < 32 and b.known.fits_unsigned(shifted.args[0], 32 - left):
        return b.make(ops.SHL_I32, shifted.args[0], i32(left - c.imm))
    return None


@RULES.on(ops.LSHR_I32)
def shift_of_offset(value: Value, b: Rewriter) -> Value | None:
    """With the constant outside, neighbours share the shift and an address can absorb the constant."""
    total, c = value.args
    added = constant_operand(total, ops.ADD_I32)
    if not added or c.op is not ops.CONST or added % (1 << c.imm) or not total.flags & NUW:
        return None
    return b.make(ops.ADD_I32, b.make(ops.LSHR_I32, total.args[0], c), i32(added >> c.imm), flags=NUW | NSW)


@RULES.on(ops.SHL_I32)
def shift_right_then_left(value: Value, b: Rewriter) -> Value | None:
    shifted, c = value.args
    if c.op is ops.CONST and constant_operand(shifted, ops.LSHR_I32) == c.imm:
        return b.make(ops.AND_I32, shifted.args[0], i32(MASK32 << c.imm))
    return None


@RULES.on(ops.UBFE_I32)
def unsigned_field(value: Value, b: Rewriter) -> Value | None:
    x, offset, width = value.args
    if offset.imm == 0:
        return b.make(ops.AND_I32, x, i32((1 << width.imm) - 1))
    return None if b.known.ones(x) >> (offset.imm + width.imm) else b.make(ops.LSHR_I32, x, offset)


@RULES.on(ops.SBFE_I32)
def signed_field(value: Value, b: Rewriter) -> Value | None:
    x, offset, width = value.args
    end = offset.imm + width.imm
    if width.imm and (end >= 32 or b.known.fits_signed(x, end)):
        return b.make(ops.ASHR_I32, x, offset)
    return None


@RULES.on(ops.UBFE_I32, ops.SBFE_I32)
def field_of_shift(value: Value, b: Rewriter) -> Value | None:
    x, offset, width = value.args
    amount = constant_operand(x, ops.LSHR_I32) or constant_operand(x, ops.ASHR_I32)
    if amount and amount + offset.imm + width.imm <= 32:
        return b.make(value.op, x.args[0], i32(amount + offset.imm), width)
    return None


@RULES.on(ops.SMIN_I32, ops.SMAX_I32, ops.UMIN_I32, ops.UMAX_I32)
def decided_extreme(value: Value, b: Rewriter) -> Value | None:
    x, y = value.args
    x_facts, y_facts = b.known.of(x), b.known.of(y)
    x_low, x_high = x_facts[:2] if value.op.signed else unsigned_range(x_facts, 32)
    y_low, y_high = y_facts[:2] if value.op.signed else unsigned_range(y_facts, 32)
    wants_least = value.op.kind in (ops.SMIN, ops.UMIN)
    if x is y or x_high <= y_low:
        return x if wants_least else y
    if y_high <= x_low:
        return y if wants_least else x
    return None


@RULES.on(ops.V_MBCNT_LO)
def lane_of_narrow_wave(value: Value, b: Rewriter) -> Value | None:
    """Known bits allow for a wave64, whose upper half has 32 lanes below it."""
    if b.context.target.wave_size == 32 and value.args[1] is i32(0):
        value.known = Known((0, 32))
    return None


@RULES.on(*ops.FNEG.forms.values())
def double_negation(value: Value, b: Rewriter) -> Value | None:
    return value.args[0].args[0] if value.args[0].op is value.op else None


_NAN = i32(0x7FC00000)


@RULES.on(ops.FADD_V2F32, ops.FMUL_V2F32, ops.FMA_V2F32)
def one_lane(value: Value, b: Rewriter) -> Value | None:
    """LLVM adds up a vector with shuffles that leave one element undefined, which may as well be a NaN."""
    for idle in (1, 0):
        pairs = (arg.args for arg in value.args if arg.op is ops.COLLECT)
        if any(pair[idle].op is ops.UNDEF or pair[idle] is _NAN for pair in pairs):
            elements = [b.extract(arg, 1 - idle) for arg in value.args]
            result = b.make(value.op.on(F32), *elements, flags=value.flags)
            return b.pair(result, _NAN) if idle else b.pair(_NAN, result)
    return None
