"""Integer division and remainder, which the hardware lacks at every width."""

from __future__ import annotations

from collections.abc import Sequence

from llvm2amd.ir import ops
from llvm2amd.ir.bits import lowest_set_bit, signed
from llvm2amd.ir.builder import word
from llvm2amd.ir.core import EXACT, Value, const
from llvm2amd.ir.details import Known
from llvm2amd.ir.types import F32, F64, I1, I32, I64, dwords
from llvm2amd.passes.lower import words
from llvm2amd.passes.lower.bounds import signed_bits, unsigned_bits
from llvm2amd.passes.lower.builder import FALSE, ZERO, Lowerer, word_count
from llvm2amd.passes.lower.conversions import float_to_unsigned
from llvm2amd.passes.lower.formats import Floats
from llvm2amd.passes.lower.rules import element_rule

# A float quotient is within 2 ulp. Raised by 3 ulp it is never too small, and it stays below the
# next integer as long as 5 ulp of the numerator are less than one.
_FLOAT_BIAS = 1 + 3 * 2.0**-23
_FLOAT_NUMERATOR_BITS = 20

Division = tuple[Value, Value]  # quotient and remainder; the optimiser drops the unused one


@element_rule(ops.UDIV, ops.UREM, ops.SDIV, ops.SREM)
def _divide(b: Lowerer, inst: Value, *operands: Value) -> Value:
    x, y = operands
    wants_quotient, is_signed = inst.op in (ops.UDIV, ops.SDIV), inst.op.signed
    if x.type is I1:
        return x if wants_quotient else FALSE
    bits = inst.type.element.bits
    x, y = words.extend(b, x, bits, is_signed), words.extend(b, y, bits, is_signed)
    if is_signed and max(unsigned_bits(x), unsigned_bits(y)) < x.type.bits:
        is_signed = False
    divisor = words.constant_of(y)
    if not divisor:
        key = (inst.op.signed, bits, *operands)
        if key not in b.expansions:
            b.expansions[key] = _by_variable(b, x, y, is_signed)
        return b.expansions[key][0 if wants_quotient else 1]
    if is_signed:
        divisor = signed(divisor, x.type.bits)
    if not wants_quotient:
        return _remainder_by_constant(b, x, abs(divisor), is_signed)
    if inst.flags & EXACT:
        return _exact(b, x, divisor, is_signed)
    return (_signed_by_constant if is_signed else divide_by_constant)(b, x, divisor)


def _by_variable(b: Lowerer, x: Value, y: Value, is_signed: bool) -> Sequence[Value]:
    """Most 64-bit operands turn out to fit a dword, which is worth a branch."""
    divide, size = (_signed, signed_bits) if is_signed else (_unsigned, unsigned_bits)
    short = size(x) <= 32 and (not is_signed or size(y) <= 32)
    if x.type is not I64 or short or (x.op is ops.CONST and x.imm >> 32):
        return divide(b, x, y)
    (x_low, x_high), (y_low, y_high) = b.split(x), b.split(y)
    return b.choose(
        words.compare(b, ops.EQ, b.or_(x_high, y_high), 0),
        lambda: _unsigned(b, b.collect([x_low, ZERO]), b.collect([y_low, ZERO])),
        lambda: divide(b, x, y),
    )


def _with_remainder(b: Lowerer, x: Value, y: Value, quotient: Value) -> Division:
    return quotient, words.sub(b, x, words.mul(b, quotient, y))


def _exact(b: Lowerer, x: Value, divisor: int, is_signed: bool) -> Value:
    """An odd divisor has an inverse modulo a power of two."""
    zeros = lowest_set_bit(divisor)
    shifted = words.shift(b, ops.ASHR if is_signed else ops.LSHR, x, zeros)
    return words.mul(b, shifted, pow(divisor >> zeros, -1, 1 << x.type.bits))


def _magic(divisor: int, bits: int, shift: int) -> tuple[int, int]:
    """(m, s) with the least s from `shift` up for which n * m >> s is n // divisor for all n < 2**bits."""
    while ((-(1 << shift) % divisor) << bits) > (1 << shift):  # the rounding error, times the largest n
        shift += 1
    return -(-(1 << shift) // divisor), shift


def divide_by_constant(b: Lowerer, x: Value, divisor: int) -> Value:
    """An unsigned quotient, by multiplying with the reciprocal."""
    width, bits = x.type.bits, unsigned_bits(x)
    largest = (1 << bits) - 1
    if divisor.bit_count() == 1:
        return words.shift(b, ops.LSHR, x, lowest_set_bit(divisor))
    if divisor > largest // 2:
        return words.extend(b, words.compare(b, ops.UGE, x, divisor), 1, False, x.type)
    if word_count(bits) < width // 32:
        return words.extend(
            b, divide_by_constant(b, words.truncate(b, x, bits), divisor), bits, False, x.type
        )
    factor, shift = _magic(divisor, bits, 0)
    if max(factor, largest) < (1 << 24) and factor * largest < (1 << 32):
        return b.lshr(b.make(ops.UMUL24_I32, x, factor), shift)
    factor, shift = _magic(divisor, bits, width)
    if factor >> width and (zeros := lowest_set_bit(divisor)):
        x = words.shift(b, ops.LSHR, x, zeros)
        factor, shift = _magic(divisor >> zeros, bits - zeros, width)
    high = words.multiply_high(b, x, factor, False)
    if factor >> width:
        # The factor's top bit adds x itself. Take the mean of the two, which cannot overflow.
        high = words.add(b, words.shift(b, ops.LSHR, words.sub(b, x, high), 1), high)
        shift -= 1
    return words.shift(b, ops.LSHR, high, shift - width)


def _towards_zero(b: Lowerer, x: Value, power: int) -> Value:
    """Raise a negative x so that dropping the bits below a power of two rounds towards zero."""
    if power == 2 and x.type is I32:
        return b.add(x, b.lshr(x, 31))
    return words.add(b, x, words.logic(b, ops.AND, words.sign_mask(b, x), power - 1))


def _remainder_by_constant(b: Lowerer, x: Value, size: int, is_signed: bool) -> Value:
    if size == 1 or (size.bit_count() == 1 and not is_signed):
        return words.logic(b, ops.AND, x, size - 1)
    if size.bit_count() == 1:
        return words.sub(b, x, words.logic(b, ops.AND, _towards_zero(b, x, size), -size))
    quotient = (_signed_by_constant if is_signed else divide_by_constant)(b, x, size)
    remainder = words.sub(b, x, words.mul(b, quotient, size))
    if not is_signed and remainder is not x and remainder.op.kind is ops.SUB:
        remainder.known = Known((0, size))  # which known bits could not work out
    return remainder


def _signed_by_constant(b: Lowerer, x: Value, divisor: int) -> Value:
    width, bits, size = x.type.bits, signed_bits(x), abs(divisor)
    if size == 1:
        quotient = x
    elif width > 32 >= bits and size < (1 << 31):
        quotient = words.extend(b, _signed_by_constant(b, b.extract(x, 0), size), 32, True, x.type)
    elif size.bit_count() == 1:
        quotient = words.shift(b, ops.ASHR, _towards_zero(b, x, size), lowest_set_bit(size))
    else:
        factor, shift = _magic(size, bits - 1, width)
        high = words.multiply_high(b, x, factor, True)
        if factor >> (width - 1):  # it was read as negative
            high = words.add(b, high, x)
        floor, sign = words.shift(b, ops.ASHR, high, shift - width), words.sign_mask(b, x)
        return words.sub(b, sign, floor) if divisor < 0 else words.sub(b, floor, sign)
    return words.negate(b, quotient) if divisor < 0 else quotient


def _signed(b: Lowerer, x: Value, y: Value) -> Division:
    if x.type is I32 and signed_bits(x) <= _FLOAT_NUMERATOR_BITS + 1:
        return _by_float(b, x, y, "i32")
    if x.type is not I32 and max(signed_bits(x), signed_bits(y)) <= 32:
        sizes = [b.make(ops.ABS_I32, b.extract(value, 0)) for value in (x, y)]
        quotient, remainder = (words.extend(b, part, 32, False, x.type) for part in _unsigned(b, *sizes))
    else:
        quotient, remainder = _unsigned(b, words.absolute(b, x), words.absolute(b, y))
    top = x.type.bits // 32 - 1
    differ = b.collect([b.ashr(b.xor(b.extract(x, top), b.extract(y, top)), 31)] * (top + 1))
    return words.apply_sign(b, quotient, differ), words.apply_sign(b, remainder, words.sign_mask(b, x))


def _unsigned(b: Lowerer, x: Value, y: Value) -> Division:
    count = word_count(max(unsigned_bits(x), unsigned_bits(y), 1))
    if dwords(count) is not x.type:
        narrow = _unsigned(b, words.truncate(b, x, 32 * count), words.truncate(b, y, 32 * count))
        quotient, remainder = (words.extend(b, part, 32 * count, False, x.type) for part in narrow)
        return quotient, remainder
    if x.type is I64 and unsigned_bits(x) <= 32:
        return _by_wider(b, x, y)
    if x.type is I32:
        return (
            _by_float(b, x, y, "u32") if unsigned_bits(x) <= _FLOAT_NUMERATOR_BITS else _unsigned32(b, x, y)
        )
    return _unsigned64(b, x, y) if x.type is I64 else _bit_by_bit(b, x, y)


def _by_wider(b: Lowerer, x: Value, y: Value) -> Division:
    """Divide 32 bits by 64. If the high dword of the divisor is not zero, the quotient is."""
    low, high = b.split(y)
    fits, numerator = words.compare(b, ops.EQ, high, 0), b.extract(x, 0)
    quotient, remainder = _unsigned(b, numerator, low)
    return b.collect([b.select(fits, quotient, 0), ZERO]), b.collect(
        [b.select(fits, remainder, numerator), ZERO]
    )


def _by_float(b: Lowerer, x: Value, y: Value, kind: str) -> Division:
    f = Floats(b, F32)
    numerator, denominator = (b.valu(f"v_cvt_f32_{kind}", I32, value) for value in (x, y))
    estimate = f.mul(numerator, f.mul(f.valu("rcp_iflag", denominator), _FLOAT_BIAS))
    return _with_remainder(b, x, y, b.valu(f"v_cvt_{kind}_f32", I32, estimate))


def _correct(b: Lowerer, quotient: Value, remainder: Value, y: Value) -> Division:
    """Step an i32 quotient up if it is one too small."""
    short = words.compare(b, ops.UGE, remainder, y)
    quotient, less = b.add(quotient, b.select(short, 1, 0)), words.sub(b, remainder, y)
    if remainder.type is I32:  # taking away too much wraps round to something larger
        return quotient, b.make(ops.UMIN_I32, remainder, less)
    return quotient, b.select(short, less, remainder)


def _unsigned32(b: Lowerer, x: Value, y: Value) -> Division:
    """Estimate 2**32 / y from below, and refine it by one Newton step.

    That leaves it short by less than two. The quotient is then short by at most two, or one if x <= 2**31.
    """
    f = Floats(b, F32)
    reciprocal = f.valu("rcp_iflag", b.valu("v_cvt_f32_u32", I32, y))
    inverse = b.valu("v_cvt_u32_f32", I32, f.mul(reciprocal, 2.0**32 - 512))
    negated = b.sub(0, y)
    inverse = b.add(inverse, b.make(ops.UMULH_I32, inverse, b.mul(negated, inverse)))
    quotient = b.make(ops.UMULH_I32, x, inverse)
    once = _correct(b, quotient, b.add(x, b.mul(quotient, negated)), y)
    return once if x.op is ops.ABS_I32 or unsigned_bits(x) < 32 else _correct(b, *once, y)


def _approximate(f: Floats, x: Value) -> Value:
    low, high = (f.b.valu(f"v_cvt_{f.suffix}_u32", f.container, piece) for piece in f.b.split(x))
    return f.fma(high, 2.0**32, low)


def _unsigned64(b: Lowerer, x: Value, y: Value) -> Division:
    """Rounds with a float reciprocal, made a little too small so that none takes away too much.

    Each finds `gained` more bits of the quotient, and the last leaves it at most one short.
    """
    f, gained = (Floats(b, F64), 39) if b.target.has("fast_f64") else (Floats(b, F32), 19)
    denominator, almost_one = _approximate(f, y), 1 - 2.0 ** -(gained + 1)
    estimate = f.valu("rcp", denominator)
    if f.type is F64:
        reciprocal = f.refine_reciprocal(denominator, estimate, almost_one)
    else:
        reciprocal = f.mul(estimate, almost_one)
    long_parts, short_parts, remainder = const(I64, 0), ZERO, x
    for bits_left in range(unsigned_bits(x), 0, -gained):
        estimate = f.mul(_approximate(f, remainder), reciprocal)
        part = float_to_unsigned(f, estimate, I64 if bits_left >= 32 else I32)
        if part.type is I64:
            long_parts = words.add(b, part, long_parts)
        else:
            short_parts = b.add(part, short_parts)
        _, remainder = _with_remainder(b, remainder, y, words.extend(b, part, part.type.bits, False, I64))
    short_parts, remainder = _correct(b, short_parts, remainder, y)
    return words.add(b, b.collect([short_parts, ZERO]), long_parts), remainder


def _bit_by_bit(b: Lowerer, x: Value, y: Value) -> Division:
    """Long division. The numerator's bits leave at the top as the quotient's come in below."""
    width = x.type.bits

    def step(left: Value, bits: Value, remainder: Value) -> tuple[Value, Sequence[Value]]:
        # The remainder is at most the bits consumed so far, so doubling it loses nothing.
        pieces = b.split(words.shift(b, ops.SHL, b.collect(b.split(bits) + b.split(remainder)), 1))
        remainder = b.collect(pieces[width // 32 :])
        fits = words.compare(b, ops.UGE, remainder, y)
        bits = b.collect([b.or_(pieces[0], b.select(fits, 1, 0)), *pieces[1 : width // 32]])
        left = b.sub(left, 1)
        return b.make(ops.NE_I32, left, 0), (
            left,
            bits,
            b.select(fits, words.sub(b, remainder, y), remainder),
        )

    skipped = b.make(ops.UMIN_I32, words.count_zeros(b, ops.CLZ_I32, x), width - 1)
    start = (b.sub(word(width), skipped), words.shift(b, ops.SHL, x, skipped), b.constant(x.type, 0))
    _, quotient, remainder = b.repeat(start, step)
    return quotient, remainder
