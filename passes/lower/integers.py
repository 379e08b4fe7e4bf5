"""Integer operations and intrinsics of every width, apart from division."""

from __future__ import annotations

from collections.abc import Callable

from llvm2amd.ir.core import DISJOINT, NNEG, NSW, NUW, Value, const
from llvm2amd.ir.types import I1, I8, I16, I32, dwords
from llvm2amd.passes.lower import words
from llvm2amd.passes.lower.bounds import signed_bits
from llvm2amd.passes.lower.builder import TRUE, ZERO, Builder, word_count
from llvm2amd.passes.lower.division import divide_by_constant
from llvm2amd.passes.lower.rules import ElementRule, element_rule, pair_rule, rule_key, two_result_rule

_I32_OPS = {op: f"{op}.i32" for op in ("add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr")}
_REVERSE_BYTES, _SWAP_BYTES_OF_HALVES = 0x00010203, 0x02030001  # selectors of v_perm_b32

# With the clamp bit, these saturate.
_SATURATING = {
    32: {"uadd": "v_add_nc_u32", "usub": "v_sub_nc_u32", "sadd": "v_add_nc_i32", "ssub": "v_sub_nc_i32"},
    16: {"uadd": "v_pk_add_u16", "usub": "v_pk_sub_u16", "sadd": "v_pk_add_i16", "ssub": "v_pk_sub_i16"},
}
_PACKED = {
    "add": "v_pk_add_u16",
    "sub": "v_pk_sub_u16",
    "mul": "v_pk_mul_lo_u16",
    "llvm.smin": "v_pk_min_i16",
    "llvm.smax": "v_pk_max_i16",
    "llvm.umin": "v_pk_min_u16",
    "llvm.umax": "v_pk_max_u16",
}
_PACKED_SHIFTS = {"shl": "v_pk_lshlrev_b16", "lshr": "v_pk_lshrrev_b16", "ashr": "v_pk_ashrrev_i16"}


def integer_rule(keys: str) -> Callable[[ElementRule], ElementRule]:
    """Register `rule(builder, instruction, bits, *operands)`, which need not know that i1 is special."""

    def register(rule: ElementRule) -> ElementRule:
        @element_rule(keys)
        def lower(b: Builder, inst: Value, *operands: Value) -> Value:
            bits = inst.type.element.bits
            if bits > 1:
                return rule(b, inst, bits, *operands)
            return words.low_bit(b, rule(b, inst, 1, *[b.select(x, 1, 0) for x in operands]))

        return rule

    return register


def _flags(inst: Value, bits: int) -> int:
    """What LLVM promises about the bits of a type says nothing of a larger container."""
    return inst.flags if bits in (32, 64) else 0


def _limits(bits: int, signed: bool) -> tuple[int, int]:
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)


@element_rule("and or xor")
def _logic(b: Builder, inst: Value, x: Value, y: Value) -> Value:
    flags = _flags(inst, inst.type.element.bits)
    if x.type is I32:
        return b.binary(_I32_OPS[inst.op], x, y, flags)
    if flags & DISJOINT:
        return words.arithmetic(b, "add", x, y, NUW | NSW)  # which an address can absorb
    if x.type is not I1:
        return words.logic(b, inst.op, x, y, flags)
    if inst.op == "xor" and y is TRUE:
        return b.emit("not.i1", I1, [x])
    return b.emit(f"{inst.op}.i1", I1, [x, y])


@element_rule("add sub mul")
def _arithmetic(b: Builder, inst: Value, x: Value, y: Value) -> Value:
    if x.type is I1:
        return b.op("and.i1" if inst.op == "mul" else "xor.i1", x, y)
    bits = inst.type.element.bits
    if bits < 32 and y.op == "const":
        y = words.extend(b, y, bits, True)  # -1 is an inline constant, and 255 is not
    return words.arithmetic(b, inst.op, x, y, _flags(inst, bits))


@integer_rule("shl lshr ashr")
def _shift(b: Builder, inst: Value, bits: int, x: Value, amount: Value) -> Value:
    if inst.op != "shl":
        x = words.extend(b, x, bits, inst.op == "ashr")
    return words.shift(b, inst.op, x, _shift_amount(b, amount, bits), _flags(inst, bits))


def _shift_amount(b: Builder, amount: Value, bits: int) -> Value:
    # The hardware reads five bits of it, so only a still narrower type has any to clear.
    return words.extend(b, amount, bits, False) if bits < 5 else b.extract(amount, 0)


def _extend_both(b: Builder, x: Value, y: Value, bits: int, signed: bool) -> tuple[Value, Value]:
    return words.extend(b, x, bits, signed), words.extend(b, y, bits, signed)


@element_rule("icmp")
def _compare(b: Builder, inst: Value, x: Value, y: Value) -> Value:
    predicate, bits = inst.name, inst.args[0].type.element.bits
    if bits == 1 and predicate in ("eq", "ne"):
        differ = b.op("xor.i1", x, y)
        return differ if predicate == "ne" else b.op("not.i1", differ)
    if bits % 32:
        # Extending the sign of both keeps their unsigned order too.
        signed = predicate[0] == "s" or (bits > 1 and x.op != "const" and signed_bits(x) <= bits)
        x, y = _extend_both(b, x, y, bits, signed)
    return words.compare(b, predicate, x, y)


@element_rule("trunc zext sext ptrtoint inttoptr")
def _resize(b: Builder, inst: Value, x: Value) -> Value:
    bits, new_bits = inst.args[0].type.element.bits, inst.type.element.bits
    if inst.flags & NNEG and bits < 32 and x.type is I32 and signed_bits(x) <= bits:
        bits = min(32, new_bits)
    return words.resize(b, x, bits, new_bits, inst.op == "sext")


@integer_rule("llvm.smin llvm.smax llvm.umin llvm.umax")
def _extreme(b: Builder, inst: Value, bits: int, x: Value, y: Value) -> Value:
    return words.extreme(b, inst.name, *_extend_both(b, x, y, bits, inst.name[0] == "s"))


@integer_rule("llvm.abs")
def _abs(b: Builder, inst: Value, bits: int, x: Value, _minimum_is_poison: Value) -> Value:
    return words.absolute(b, words.extend(b, x, bits, True))


@element_rule("llvm.scmp llvm.ucmp")
def _three_way(b: Builder, inst: Value, x: Value, y: Value) -> Value:
    sign = inst.name[0]
    x, y = _extend_both(b, x, y, inst.args[0].type.element.bits, sign == "s")
    above = b.select(words.compare(b, f"{sign}gt", x, y), 1, 0)
    order = b.select(words.compare(b, f"{sign}lt", x, y), -1, above)
    return words.resize(b, order, 32, inst.type.element.bits, True)


@integer_rule("llvm.ctpop")
def _popcount(b: Builder, inst: Value, bits: int, x: Value) -> Value:
    count = ZERO
    for piece in b.split(words.extend(b, x, bits, False)):
        count = b.add(b.op("popcount.i32", piece), count)
    return words.extend(b, count, 32, False, x.type)


@integer_rule("llvm.ctlz llvm.cttz")
def _count_zeros(b: Builder, inst: Value, bits: int, x: Value, zero_is_poison: Value) -> Value:
    if inst.name == "ctlz":
        count = words.count_zeros(b, "clz", words.shift(b, "shl", x, x.type.bits - bits))
    else:
        count = words.count_zeros(b, "ctz", x)
    if zero_is_poison is not TRUE:
        count = b.op("umin.i32", count, bits)
    return words.extend(b, count, 32, False, x.type)


@integer_rule("llvm.bitreverse llvm.bswap")
def _reverse(b: Builder, inst: Value, bits: int, x: Value) -> Value:
    if inst.name == "bitreverse":
        pieces = [b.op("reverse.i32", piece) for piece in b.split(x)]
    elif bits == 16:
        return b.valu("v_perm_b32", I32, 0, x, _SWAP_BYTES_OF_HALVES)
    else:
        pieces = [b.valu("v_perm_b32", I32, 0, piece, _REVERSE_BYTES) for piece in b.split(x)]
    return words.shift(b, "lshr", b.collect(pieces[::-1]), x.type.bits - bits)


@pair_rule("llvm.bswap", I16)
def _packed_byte_swap(b: Builder, inst: Value, x: Value) -> Value:
    return _reverse(b, inst, 16, x)


def _modulo_width(b: Builder, amount: Value, bits: int) -> Value:
    if (number := words.constant_of(amount)) is not None:
        return const(I32, number % (1 << bits) % bits)
    if bits & bits - 1 == 0:
        return b.and_(b.extract(amount, 0), bits - 1)
    amount = words.extend(b, amount, bits, False)
    return b.extract(words.sub(b, amount, words.mul(b, divide_by_constant(b, amount, bits), bits)), 0)


@integer_rule("llvm.fshl llvm.fshr")
def _funnel_shift(b: Builder, inst: Value, bits: int, high: Value, low: Value, amount: Value) -> Value:
    left = inst.name == "fshl"
    if bits == 32:
        return words.funnel_left(b, high, low, amount) if left else b.funnel(high, low, amount)
    amount = _modulo_width(b, amount, bits)
    if amount is ZERO:
        return high if left else low
    if amount.op == "const" and bits % 32 == 0:
        skipped, offset = divmod(bits - amount.imm if left else amount.imm, 32)
        pieces = (b.split(low) + b.split(high))[skipped:]
        return b.collect([b.funnel(pieces[index + 1], pieces[index], offset) for index in range(bits // 32)])
    low = words.extend(b, low, bits, False)
    if amount.op == "const":
        up = amount.imm if left else bits - amount.imm
        return words.logic(b, "or", words.shift(b, "shl", high, up), words.shift(b, "lshr", low, bits - up))
    # The other side shifts in two steps, since the whole width is too far for one.
    rest = b.sub(bits - 1, amount)
    if left:
        high = words.shift(b, "shl", high, amount)
        low = words.shift(b, "lshr", words.shift(b, "lshr", low, 1), rest)
    else:
        high = words.shift(b, "shl", words.shift(b, "shl", high, 1), rest)
        low = words.shift(b, "lshr", low, amount)
    return words.logic(b, "or", high, low)


def _checked(b: Builder, name: str, bits: int, x: Value, y: Value) -> tuple[Value, Value]:
    """The result of an operation such as `sadd` or `umul`, and whether it overflowed."""
    signed, op = name[0] == "s", name[1:4]
    if bits % 32:
        roomy = dwords(word_count(2 * bits if op == "mul" else bits))
        x, y = (words.extend(b, operand, bits, signed, roomy) for operand in (x, y))
        exact = words.arithmetic(b, op, x, y)
        return words.truncate(b, exact, bits), words.compare(
            b, "ne", words.extend(b, exact, bits, signed), exact
        )
    result = words.arithmetic(b, op, x, y)
    if op == "mul":
        expected = words.sign_mask(b, result) if signed else 0
        return result, words.compare(b, "ne", words.multiply_high(b, x, y, signed), expected)
    if not signed:
        return result, words.compare(b, "ult", result, x) if op == "add" else words.compare(b, "ult", x, y)
    should_fall = words.is_negative(b, y) if op == "add" else words.compare(b, "sgt", y, 0)
    return result, b.op("xor.i1", words.compare(b, "slt", result, x), should_fall)


@two_result_rule(" ".join(f"llvm.{sign}{op}.with.overflow" for sign in "su" for op in ("add", "sub", "mul")))
def _with_overflow(b: Builder, inst: Value, x: Value, y: Value) -> tuple[Value, Value]:
    return _checked(b, inst.name, inst.args[0].type.element.bits, x, y)


def _saturated(b: Builder, x: Value, bits: int) -> Value:
    """The signed limit on the same side of zero as an extended x."""
    return words.logic(b, "xor", words.sign_mask(b, x), _limits(bits, True)[1])


@integer_rule("llvm.uadd.sat llvm.usub.sat llvm.sadd.sat llvm.ssub.sat")
def _saturating(b: Builder, inst: Value, bits: int, x: Value, y: Value) -> Value:
    name = inst.name.removesuffix(".sat")
    if bits in _SATURATING:
        return b.valu(_SATURATING[bits][name], I32, x, y, clamp=1)
    signed, op = name[0] == "s", name[1:]
    low, high = _limits(bits, signed)
    if bits < 31:
        exact = words.arithmetic(b, op, *_extend_both(b, x, y, bits, signed))
        if signed:
            return b.clamp(exact, low, high)
        return b.op("umin.i32", exact, high) if op == "add" else b.op("smax.i32", exact, low)
    result, overflow = _checked(b, name, bits, x, y)
    if signed:
        return b.select(overflow, _saturated(b, words.extend(b, x, bits, True), bits), result)
    return b.select(overflow, b.constant(x.type, high if op == "add" else low), result)


@integer_rule("llvm.ushl.sat llvm.sshl.sat")
def _saturating_shift(b: Builder, inst: Value, bits: int, x: Value, amount: Value) -> Value:
    signed = inst.name[0] == "s"
    x, amount = words.extend(b, x, bits, signed), _shift_amount(b, amount, bits)
    result = words.extend(b, words.shift(b, "shl", x, amount), bits, signed)
    restored = words.shift(b, "ashr" if signed else "lshr", result, amount)
    limit = _saturated(b, x, bits) if signed else b.constant(x.type, -1)
    return b.select(words.compare(b, "eq", restored, x), result, limit)


@pair_rule("and or xor", I8, I16)
def _packed_logic(b: Builder, inst: Value, x: Value, y: Value) -> Value:
    return b.binary(_I32_OPS[inst.op], x, y)


@pair_rule(" ".join(_PACKED), I16)
def _packed(b: Builder, inst: Value, x: Value, y: Value) -> Value:
    return b.valu(_PACKED[rule_key(inst)], I32, x, y)


@pair_rule(" ".join(_PACKED_SHIFTS), I16)
def _packed_shift(b: Builder, inst: Value, x: Value, amount: Value) -> Value:
    return b.valu(_PACKED_SHIFTS[inst.op], I32, amount, x)


@pair_rule("llvm.uadd.sat llvm.usub.sat llvm.sadd.sat llvm.ssub.sat", I16)
def _packed_saturating(b: Builder, inst: Value, x: Value, y: Value) -> Value:
    return _saturating(b, inst, 16, x, y)


@pair_rule("llvm.abs", I16)
def _packed_abs(b: Builder, inst: Value, x: Value, _minimum_is_poison: Value) -> Value:
    return b.valu("v_pk_max_i16", I32, x, b.valu("v_pk_sub_u16", I32, 0, x))


@pair_rule("shl lshr", I8)
def _packed_byte_shift(b: Builder, inst: Value, x: Value, amounts: Value) -> Value | None:
    """Shift the whole dword, then clear what crossed from one byte to the next."""
    amount, each_byte = amounts.imm % 8, 0x01010101
    if amounts.op != "const" or amounts.imm != amount * each_byte:
        return None
    kept = 0xFF << amount & 0xFF if inst.op == "shl" else 0xFF >> amount
    return b.and_(b.binary(_I32_OPS[inst.op], x, const(I32, amount)), kept * each_byte)
