"""Drops the masks, extensions and packing that only affect bits which their user ignores.

Nothing is changed in place, so the flags and facts of every other user stay true.
"""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.bits import low_mask
from llvm2amd.ir.builder import i32
from llvm2amd.ir.core import Value
from llvm2amd.ir.types import F16
from llvm2amd.passes.analysis.known_bits import MASK32
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules, constant_operand
from llvm2amd.passes.optimize.rules.arithmetic import SHIFTS

RULES: Rules = Rules()

LOW_HALF = (1 << 16) - 1
_MAX_DEPTH = 4
_BITWISE = (ops.AND_I32, ops.OR_I32, ops.XOR_I32)
_CARRYING = (ops.ADD_I32, ops.SUB_I32, ops.MUL_I32)
_WORTH_A_LOOK = frozenset(
    {*_BITWISE, *_CARRYING, ops.SHL_I32, ops.LSHR_I32, ops.UBFE_I32, ops.SBFE_I32, ops.PACK_I16, ops.SELECT}
)


def cheapest(value: Value, bits: int, b: Rewriter, depth: int = 0) -> Value:
    """A value that agrees with this one in the given bits, and takes no more work."""
    if value.op not in _WORTH_A_LOOK or depth > _MAX_DEPTH:
        return value
    source = _bypass(value, bits, b)
    if source is not None:
        return cheapest(source, bits, b, depth + 1)
    if value.uses > 1:
        return value
    args = [
        cheapest(arg, needed, b, depth + 1) if needed else arg
        for arg, needed in zip(value.args, _operand_bits(value, bits), strict=False)
    ]
    return b.emit(value.op, value.type, args) if args and args != value.args else value


def _bypass(value: Value, bits: int, b: Rewriter) -> Value | None:
    """An operand, or a simple function of one, that already has the right bits."""
    op, x, y = value.op, value.args[0], value.args[1]
    if op is ops.AND_I32:
        return x if y.op is ops.CONST and not (bits & ~y.imm and bits & ~y.imm & b.known.ones(x)) else None
    if op in (ops.OR_I32, ops.XOR_I32):
        return x if not b.known.ones(y) & bits else y if not b.known.ones(x) & bits else None
    if op is ops.PACK_I16:
        return x if bits <= LOW_HALF else None
    if (
        op in (ops.UBFE_I32, ops.SBFE_I32)
        and not bits >> value.args[2].imm
        and y.imm + value.args[2].imm <= 32
    ):
        return b.make(ops.LSHR_I32, x, y) if y.imm == 0 or value.uses <= 1 else None
    if op is ops.LSHR_I32 and x.op is ops.PACK_I16 and y is i32(16) and bits <= LOW_HALF:
        return x.args[1]
    return None


def _operand_bits(value: Value, bits: int) -> tuple[int, ...]:
    """Which bits of each operand the given bits depend on; 0 for an operand to leave alone."""
    if value.op in _BITWISE:
        return bits, bits
    if value.op in _CARRYING:
        return ((1 << bits.bit_length()) - 1,) * 2
    if value.op is ops.SELECT:
        return 0, bits, bits
    if amount := constant_operand(value, ops.SHL_I32):
        return bits >> (amount % 32), 0
    if amount := constant_operand(value, ops.LSHR_I32):
        return (bits << (amount % 32)) & MASK32, 0
    return ()


def _with_operand(value: Value, position: int, bits: int, b: Rewriter) -> Value | None:
    operand = cheapest(value.args[position], bits, b)
    if operand is value.args[position]:
        return None
    return b.make(value.op, *value.args[:position], operand, *value.args[position + 1 :])


@RULES.on(ops.AND_I32)
def masked_operand(value: Value, b: Rewriter) -> Value | None:
    x, mask = value.args
    if mask.op is not ops.CONST:
        return None
    if mask.imm <= LOW_HALF and x.op is ops.PACK_I16:
        return b.make(ops.AND_I32, x.args[0], mask)
    return _with_operand(value, 0, mask.imm, b)


@RULES.on(ops.SHL_I32, ops.LSHR_I32)
def shifted_operand(value: Value, b: Rewriter) -> Value | None:
    # The flags of a short left shift are worth more to addressing than a mask is.
    scales_index = value.flags and 0 < (constant_operand(value, ops.SHL_I32) or 0) < 16
    bits = () if scales_index else _operand_bits(value, MASK32)
    return _with_operand(value, 0, bits[0], b) if bits else None


@RULES.on(*SHIFTS)
def shift_amount(value: Value, b: Rewriter) -> Value | None:
    return _with_operand(value, 1, value.type.bits - 1, b)


@RULES.on(ops.UBFE_I32, ops.SBFE_I32)
def field_operand(value: Value, b: Rewriter) -> Value | None:
    _, offset, width = value.args
    bits = low_mask(width.imm) << offset.imm
    return _with_operand(value, 0, bits, b) if bits <= MASK32 else None


@RULES.on(ops.PACK_I16, *(op for op in ops.BY_NAME.values() if op.format is F16))
def half_operands(value: Value, b: Rewriter) -> Value | None:
    args = [cheapest(arg, LOW_HALF, b) for arg in value.args]
    return b.make(value.op, *args, flags=value.flags) if args != value.args else None


@RULES.on(ops.PACK_I16)
def repack(value: Value, b: Rewriter) -> Value | None:
    low, high = value.args
    if high.op is ops.UNDEF or (constant_operand(high, ops.LSHR_I32) == 16 and high.args[0] is low):
        return low
    if high is i32(0):
        # Frozen, since a poison half that lost its mask would spill into the other.
        return b.make(ops.AND_I32, b.emit(ops.FREEZE, low.type, [low]), i32(LOW_HALF))
    return b.make(ops.SHL_I32, high, i32(16)) if low.op is ops.UNDEF or low is i32(0) else None


@RULES.on(ops.STORE)
def narrow_store(value: Value, b: Rewriter) -> Value | None:
    if value.access is None or value.access.size >= 4:
        return None
    data = cheapest(value.args[2], (1 << (8 * value.access.size)) - 1, b)
    if data is value.args[2]:
        return None
    value.args = [*value.args[:2], data]
    return b.place(value)
