"""What is known of each integer in low IR: a signed range, and the bits that are zero.

Facts are found on demand and remembered. They rest on flags and on `Value.known`, so they say
nothing of a poison value, and must be forgotten when a flag is dropped. Where the bits of a poison
value could harm another value, `trusting=False` gives the facts that hold whatever was promised.
"""

from __future__ import annotations

from collections.abc import Callable

from llvm2amd.ir import ops
from llvm2amd.ir.bits import lowest_set_bit, signed
from llvm2amd.ir.core import NSW, Function, Value
from llvm2amd.ir.details import Known, SecondOffset
from llvm2amd.ir.op import Op
from llvm2amd.ir.types import I64
from llvm2amd.passes.registry import registrar

# (least, greatest, mask of the bits that are zero). A plain tuple, because thousands are made.
Facts = tuple[int, int, int]

MASK32 = (1 << 32) - 1
INT32_MIN, INT32_MAX = -(1 << 31), (1 << 31) - 1
_MAX_DEPTH = 24
_WIDEST_WAVE = 64


def unknown(width: int) -> Facts:
    return -(1 << (width - 1)), (1 << (width - 1)) - 1, 0


def trailing_zeros(zeros: int) -> int:
    """How many of the lowest bits a mask of zero bits covers."""
    return lowest_set_bit(~zeros)


def unsigned_range(facts: Facts, width: int) -> tuple[int, int]:
    low, high, zeros = facts
    if low >= 0:
        return low, high
    return (low + (1 << width), high + (1 << width)) if high < 0 else (0, ~zeros & ((1 << width) - 1))


def extension(value: Value) -> tuple[str, Value] | None:
    """("zext", x) or ("sext", x), if the i64 value is that extension of x."""
    if value.op is not ops.COLLECT or value.type is not I64:
        return None
    low, high = value.args
    if high.op is ops.CONST:
        return ("zext", low) if high.imm == 0 else None
    if high.op is ops.ASHR_I32 and high.args[0] is low and high.args[1].op is ops.CONST:
        return ("sext", low) if high.args[1].imm == 31 else None
    return None


def _settle(low: int, high: int, zeros: int, width: int) -> Facts:
    """Make the facts consistent.

    A range that wraps becomes the full range. Then the zero bits narrow the range, and the range adds zero
    bits.
    """
    sign = 1 << (width - 1)
    mask = sign + sign - 1
    zeros &= mask
    if low < -sign or high >= sign or low > high:
        low, high = -sign, sign - 1
    if zeros & sign:
        if low < 0:
            low = 0
        if high < low or high > (mask ^ zeros):
            high = max(low, mask ^ zeros)
    if low >= 0:
        zeros |= (mask >> high.bit_length()) << high.bit_length()
    return low, high, zeros


class KnownBits:
    def __init__(self, function: Function, trusting: bool = True) -> None:
        self.trusting = trusting
        self._facts: dict[Value, Facts] = {}
        self._depth = 0
        self.same_as: dict[Value, Value] = {}  # what each special instruction has replaced
        # These can depend on themselves through a loop, so only their `known` is used, not their arguments.
        self._loop_phis = {
            phi
            for block in function.blocks
            if block.phis and any(pred.index >= block.index for pred in block.preds)
            for phi in block.phis
        }

    def of(self, value: Value) -> Facts:
        """The facts of an i32 or i64."""
        facts = self._facts.get(value)
        if facts is not None:
            return facts
        width = value.type.bits
        source = self.same_as.get(value, value)
        transfer = _TRANSFERS.get(source.op)
        if transfer is None or value in self._loop_phis:
            facts = unknown(width)
        elif self._depth > _MAX_DEPTH and value.args:
            return unknown(width)
        else:
            self._depth += 1
            low, high, zeros = transfer(source, self)
            facts = _settle(low, high, zeros, width)
            self._depth -= 1
        if value.known and self.trusting:
            facts = _with_promises(value.known, facts, width)
        self._facts[value] = facts
        return facts

    def add_loop_phi(self, phi: Value) -> None:
        self._loop_phis.add(phi)

    def forget(self, value: Value) -> None:
        """Drop whatever was concluded from this value."""
        if value in self._facts:
            self._facts.clear()

    def ones(self, value: Value) -> int:
        """The bits that may be set."""
        _, _, zeros = self.of(value)
        return zeros ^ ((1 << value.type.bits) - 1)

    def non_negative(self, value: Value) -> bool:
        least, _, _ = self.of(value)
        return least >= 0

    def fits_unsigned(self, value: Value, bits: int) -> bool:
        low, high, _ = self.of(value)
        return low >= 0 and (high >> bits) == 0

    def fits_signed(self, value: Value, bits: int) -> bool:
        low, high, _ = self.of(value)
        return -(1 << (bits - 1)) <= low and high < (1 << (bits - 1))


def _with_promises(known: Known, facts: Facts, width: int) -> Facts:
    low, high, zeros = facts
    if promised := known.range:
        mask = (1 << width) - 1
        first, last = signed(promised[0] & mask, width), signed((promised[1] - 1) & mask, width)
        if first <= last:
            low, high = max(low, first), min(high, last)
    return _settle(low, high, zeros | (known.align - 1), width)


Transfer = Callable[[Value, KnownBits], Facts]
_TRANSFERS: dict[Op, Transfer] = {}


def _transfer(*keys: Op) -> Callable[[Transfer], Transfer]:
    return registrar(_TRANSFERS, keys)


def _arithmetic(value: Value, known: KnownBits, low: int, high: int, zeros: int) -> Facts:
    if value.flags & NSW and known.trusting:
        least, greatest, _ = unknown(value.type.bits)
        return max(low, least), min(high, greatest), zeros
    return low, high, zeros


def _only_zeros(value: Value, zeros: int) -> Facts:
    low, high, _ = unknown(value.type.bits)
    return low, high, zeros


def _constant_shift(value: Value) -> int | None:
    amount = value.args[1]
    return amount.imm % value.type.bits if amount.op is ops.CONST else None


@_transfer(ops.CONST)
def _constant(value: Value, known: KnownBits) -> Facts:
    number = signed(value.imm, value.type.bits)
    return number, number, ~value.imm


@_transfer(ops.ADD_I32, ops.ADD_I64)
def _add(value: Value, known: KnownBits) -> Facts:
    a_low, a_high, a_zeros = known.of(value.args[0])
    b_low, b_high, b_zeros = known.of(value.args[1])
    # A bit of the sum is zero where it is zero in both, and the largest sum carries nothing into it.
    carries = (~a_zeros + ~b_zeros) ^ a_zeros ^ b_zeros
    return _arithmetic(value, known, a_low + b_low, a_high + b_high, a_zeros & b_zeros & ~carries)


@_transfer(ops.SUB_I32, ops.SUB_I64)
def _subtract(value: Value, known: KnownBits) -> Facts:
    a_low, a_high, a_zeros = known.of(value.args[0])
    b_low, b_high, b_zeros = known.of(value.args[1])
    zeros = (1 << trailing_zeros(a_zeros & b_zeros)) - 1
    return _arithmetic(value, known, a_low - b_high, a_high - b_low, zeros)


@_transfer(ops.MUL_I32, ops.MUL_I64, ops.UMUL24_I32, ops.SMUL24_I32)
def _multiply(value: Value, known: KnownBits) -> Facts:
    a_low, a_high, a_zeros = known.of(value.args[0])
    b_low, b_high, b_zeros = known.of(value.args[1])
    corners = a_low * b_low, a_low * b_high, a_high * b_low, a_high * b_high
    zeros = (1 << (trailing_zeros(a_zeros) + trailing_zeros(b_zeros))) - 1
    return _arithmetic(value, known, min(corners), max(corners), zeros)


@_transfer(ops.UMULH_I32)
def _multiply_high(value: Value, known: KnownBits) -> Facts:
    (a_low, a_high), (b_low, b_high) = (unsigned_range(known.of(arg), 32) for arg in value.args)
    return (a_low * b_low) >> 32, (a_high * b_high) >> 32, 0


@_transfer(ops.AND_I32)
def _and(value: Value, known: KnownBits) -> Facts:
    a_low, a_high, a_zeros = known.of(value.args[0])
    b_low, b_high, b_zeros = known.of(value.args[1])
    if a_low < 0 and b_low < 0:
        return INT32_MIN, INT32_MAX, a_zeros | b_zeros
    return 0, min(a_high if a_low >= 0 else INT32_MAX, b_high if b_low >= 0 else INT32_MAX), a_zeros | b_zeros


@_transfer(ops.OR_I32, ops.XOR_I32)
def _or(value: Value, known: KnownBits) -> Facts:
    a_low, a_high, a_zeros = known.of(value.args[0])
    b_low, b_high, b_zeros = known.of(value.args[1])
    if a_low < 0 or b_low < 0:
        return INT32_MIN, INT32_MAX, a_zeros & b_zeros
    return (
        max(a_low, b_low) if value.op is ops.OR_I32 else 0,
        min(a_high + b_high, INT32_MAX),
        a_zeros & b_zeros,
    )


@_transfer(ops.SHL_I32, ops.SHL_I64)
def _shift_left(value: Value, known: KnownBits) -> Facts:
    low, high, zeros = known.of(value.args[0])
    amount = _constant_shift(value)
    if amount is None:
        return _only_zeros(value, (1 << trailing_zeros(zeros)) - 1)
    return _arithmetic(value, known, low << amount, high << amount, ~(~zeros << amount))


@_transfer(ops.LSHR_I32, ops.LSHR_I64)
def _shift_right(value: Value, known: KnownBits) -> Facts:
    width = value.type.bits
    facts = known.of(value.args[0])
    low, high = unsigned_range(facts, width)
    amount = _constant_shift(value)
    if amount is None:
        return 0, high, 0
    _, _, zeros = facts
    above_width = -1 << width  # these zeros are shifted in
    return low >> amount, high >> amount, (zeros | above_width) >> amount


@_transfer(ops.ASHR_I32, ops.ASHR_I64)
def _shift_right_signed(value: Value, known: KnownBits) -> Facts:
    low, high, zeros = known.of(value.args[0])
    amount = _constant_shift(value)
    if amount is None:
        return min(low, 0), max(high, 0), 0
    return low >> amount, high >> amount, zeros >> amount


@_transfer(ops.SMIN_I32, ops.SMAX_I32)
def _signed_extreme(value: Value, known: KnownBits) -> Facts:
    pick = min if value.op is ops.SMIN_I32 else max
    (a_low, a_high, a_zeros), (b_low, b_high, b_zeros) = map(known.of, value.args)
    return pick(a_low, b_low), pick(a_high, b_high), a_zeros & b_zeros


@_transfer(ops.UMIN_I32, ops.UMAX_I32)
def _unsigned_extreme(value: Value, known: KnownBits) -> Facts:
    pick = min if value.op is ops.UMIN_I32 else max
    a, b = known.of(value.args[0]), known.of(value.args[1])
    (a_low, a_high), (b_low, b_high) = unsigned_range(a, 32), unsigned_range(b, 32)
    (_, _, a_zeros), (_, _, b_zeros) = a, b
    return pick(a_low, b_low), pick(a_high, b_high), a_zeros & b_zeros


@_transfer(ops.ABS_I32)
def _absolute(value: Value, known: KnownBits) -> Facts:
    low, high, _ = known.of(value.args[0])
    return 0, max(-low, high), 0


@_transfer(ops.POPCOUNT_I32)
def _population(value: Value, known: KnownBits) -> Facts:
    return 0, 32, 0


@_transfer(ops.CLZ_I32, ops.CTZ_I32)
def _bit_position(value: Value, known: KnownBits) -> Facts:
    return -1, 31, 0


@_transfer(ops.UBFE_I32)
def _field(value: Value, known: KnownBits) -> Facts:
    source, offset, width = value.args
    _, _, zeros = known.of(source)
    return 0, (1 << width.imm) - 1, zeros >> offset.imm


@_transfer(ops.SBFE_I32)
def _signed_field(value: Value, known: KnownBits) -> Facts:
    return unknown(max(value.args[2].imm, 1))


@_transfer(ops.SELECT, ops.PHI, ops.KEEP)
def _either(value: Value, known: KnownBits) -> Facts:
    lows, highs, all_zeros = zip(
        *map(known.of, value.args[1:] if value.op is ops.SELECT else value.args), strict=True
    )
    zeros = -1
    for each in all_zeros:
        zeros &= each
    return min(lows), max(highs), zeros


@_transfer(ops.COLLECT)
def _pair(value: Value, known: KnownBits) -> Facts:
    bottom = known.of(value.args[0])
    extended = extension(value)
    if extended and extended[0] == "sext":
        return bottom
    low, high = unsigned_range(bottom, 32)
    _, _, bottom_zeros = bottom
    top_low, top_high, top_zeros = known.of(value.args[1])
    return (top_low << 32) + low, (top_high << 32) + high, (top_zeros << 32) | bottom_zeros


@_transfer(ops.EXTRACT)
def _half(value: Value, known: KnownBits) -> Facts:
    if value.args[0].type is not I64:
        return unknown(32)
    low, high, zeros = known.of(value.args[0])
    shift = 32 * value.imm
    return low >> shift, high >> shift, zeros >> shift


@_transfer(ops.LOAD)
def _loaded(value: Value, known: KnownBits) -> Facts:
    access = value.access
    if access is None or access.size >= 4 or isinstance(value.detail, SecondOffset):
        return unknown(value.type.bits)
    return unknown(8 * access.size) if access.signed else (0, (1 << (8 * access.size)) - 1, 0)


@_transfer(ops.FRAME, ops.STACK_ALLOC)
def _stack_address(value: Value, known: KnownBits) -> Facts:
    return 0, INT32_MAX >> 1, 0


@_transfer(ops.V_MBCNT_LO, ops.V_MBCNT_HI)
def _lanes_below(value: Value, known: KnownBits) -> Facts:
    low, high, _ = known.of(value.args[1])
    # The upper half of a wave has 32 lanes below it in the low mask, and at most 31 in the high.
    most_added = _WIDEST_WAVE // 2 - 1 if value.op is ops.V_MBCNT_HI else _WIDEST_WAVE // 2
    return low, high + most_added, 0
