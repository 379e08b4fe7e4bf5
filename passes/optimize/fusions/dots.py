"""Sums of four products of bytes, and the same instruction as a way to pick and scale one byte."""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.bits import low_mask, lowest_set_bit
from llvm2amd.ir.builder import i32
from llvm2amd.ir.core import Value
from llvm2amd.ir.types import I32
from llvm2amd.isa.instruction import NO_MODIFIERS
from llvm2amd.passes.optimize.fusions.operands import absorbs, both_ways, fused
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules, constant_operand

RULES: Rules = Rules()

# The opcodes to try for signed and for unsigned bytes, with their modifiers.
_OPCODES = {
    True: (("v_dot4_i32_i8", NO_MODIFIERS), ("v_dot4_i32_iu8", {"neg_lo": 0b11})),
    False: (("v_dot4_u32_u8", NO_MODIFIERS),),
}
_DOTS = frozenset(ops.vector_opcode(opcode) for choices in _OPCODES.values() for opcode, _ in choices)
_UNSIGNED_DOT = ops.vector_opcode("v_dot4_u32_u8")
_EVERY_BYTE = 0x01010101
_PRODUCTS = (ops.UMUL24_I32, ops.SMUL24_I32)
_FIRST_SOURCE = 4  # where v_perm_b32's selectors for its first source begin

Byte = tuple[Value, int]  # a dword and a position in it


def _byte(value: Value) -> Byte:
    """Where the lowest byte of a value comes from."""
    if value.op in (ops.UBFE_I32, ops.SBFE_I32) and value.args[1].imm % 8 == 0 and value.args[2].imm >= 8:
        return value.args[0], value.args[1].imm // 8
    if constant_operand(value, ops.ASHR_I32) == 24 or constant_operand(value, ops.LSHR_I32) == 24:
        return value.args[0], 3
    return (value.args[0], 0) if constant_operand(value, ops.AND_I32) == (1 << 8) - 1 else (value, 0)


def _last_four_products(value: Value, b: Rewriter) -> tuple[list[Value], Value] | None:
    """The products at the end of a chain of additions, and the sum of what comes before them."""
    products: list[Value] = []
    rest = value
    while len(products) < 4:
        if rest.op in _DOTS or (products and not absorbs(rest, b)):
            return None
        if rest.op in _PRODUCTS:
            return ([*products, rest], i32(0)) if len(products) == 3 else None
        total = b.before_fusion(rest)
        choices = both_ways(total) if total.op is ops.ADD_I32 else ()
        step = next((each for each in choices if each[0].op in _PRODUCTS and absorbs(each[0], b)), None)
        if step is None:
            return None
        products.append(step[0])
        rest = step[1]
    return products, rest


def _gather(parts: list[Byte], b: Rewriter) -> Value:
    if parts == [(parts[0][0], position) for position in range(4)]:
        return parts[0][0]
    halves = [
        b.valu("v_perm_b32", I32, high, low, low_at | ((high_at + _FIRST_SOURCE) << 8))
        for (low, low_at), (high, high_at) in (parts[:2], parts[2:])
    ]
    return b.make(ops.PACK_I16, *halves)


@RULES.on(ops.ADD_I32)
def dot_product(value: Value, b: Rewriter) -> Value | None:
    """It pays if the bytes on one side already make up a dword."""
    x, y = value.args
    found = _last_four_products(value, b) if x.op in _PRODUCTS or y.op in _PRODUCTS else None
    if found is None:
        return None
    products, rest = found
    factors = [factor for product in products for factor in product.args]
    signed = not all(b.known.fits_unsigned(factor, 8) for factor in factors)
    if signed and not all(b.known.fits_signed(factor, 8) for factor in factors):
        return None
    pairs = [(_byte(x), _byte(y)) for product in products for x, y in both_ways(product)]
    for (word, _), _ in pairs[:2]:
        # Take one pair from each product, so that every product counts exactly once.
        partners = {}
        for at in range(0, len(pairs), 2):
            for (source, position), partner in pairs[at : at + 2]:
                if source is word:
                    partners[position] = partner
                    break
        if len(partners) < 4:
            continue
        for opcode, mods in _OPCODES[signed]:
            if opcode in b.context.isa:
                other = _gather([partners[position] for position in range(4)], b)
                return b.valu(opcode, I32, word, other, rest, **mods)
    return None


def _field(value: Value) -> tuple[Value, int, int]:
    """The dword, the offset and the mask of `(dword >> offset) & mask`."""
    if value.op is ops.UBFE_I32:
        return value.args[0], value.args[1].imm, low_mask(value.args[2].imm)
    if offset := constant_operand(value, ops.LSHR_I32):
        return value.args[0], offset, low_mask(32 - offset % 32)
    return (
        (value.args[0], 0, mask)
        if (mask := constant_operand(value, ops.AND_I32))
        else (value, 0, low_mask(32))
    )


def _scaled_field(value: Value, word: Value, offset: int, mask: int, shift: int, b: Rewriter) -> Value | None:
    """`(word >> offset & mask) << shift`, the offset of a table's entry. SDWA does this too."""
    if offset not in (0, 8, 16, 24) or mask >> 8 or not 0 < shift < 8 or not (word.vector and value.vector):
        return None
    if b.context.target.has("sdwa") or _UNSIGNED_DOT.name not in b.context.isa:
        return None
    if mask != low_mask(8):  # One mask serves all four bytes.
        word = b.make(ops.AND_I32, word, mask * _EVERY_BYTE)
    return fused(_UNSIGNED_DOT.name, value, [word, i32(1 << (offset + shift)), i32(0)], b)


@RULES.on(ops.SHL_I32)
def scale_byte(value: Value, b: Rewriter) -> Value | None:
    field, amount = value.args
    if amount.op is not ops.CONST or not absorbs(field, b):
        return None
    word, offset, mask = _field(field)
    return _scaled_field(value, word, offset, mask, amount.imm, b)


@RULES.on(ops.AND_I32)
def scale_byte_in_place(value: Value, b: Rewriter) -> Value | None:
    """LLVM writes the same as `(word >> (offset - shift)) & (mask << shift)`."""
    shifted, mask = value.args
    right, left = constant_operand(shifted, ops.LSHR_I32), constant_operand(shifted, ops.SHL_I32)
    if not (right or left) or mask.op is not ops.CONST or not mask.imm or not absorbs(shifted, b):
        return None
    shift = lowest_set_bit(mask.imm)
    return _scaled_field(
        value, shifted.args[0], shift + (right or 0) - (left or 0), mask.imm >> shift, shift, b
    )


@RULES.on(ops.ADD_I32)
def add_to_dot(value: Value, b: Rewriter) -> Value | None:
    for dot, addend in both_ways(value):
        if dot.op is _UNSIGNED_DOT and dot.args[2] is i32(0) and not dot.detail and absorbs(dot, b):
            return fused(dot.op.name, value, [*dot.args[:2], addend], b)
    return None
