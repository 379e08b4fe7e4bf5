"""Cheaper multiplications for small operands, and 64-bit multiply-adds."""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.bits import signed
from llvm2amd.ir.builder import i32
from llvm2amd.ir.core import Value, const, undef
from llvm2amd.ir.types import I32, I64
from llvm2amd.passes.analysis.known_bits import extension
from llvm2amd.passes.optimize.fusions.operands import absorbs, both_ways, encodable, fused, same_loop
from llvm2amd.passes.optimize.linear import is_disjoint
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules, constant_operand

RULES: Rules = Rules()

_ZERO = const(I64, 0)
_MADS = {"zext": (ops.UMAD_I64, "v_mad_u64_u32"), "sext": (ops.SMAD_I64, "v_mad_i64_i32")}
_MAX_ADDRESS_SHIFT = 4  # of v_lshl_add_u64


@RULES.on(ops.MUL_I32)
def multiply_24(value: Value, b: Rewriter) -> Value | None:
    if not value.vector:
        return None
    if all(b.known.fits_unsigned(arg, 24) for arg in value.args):
        return b.make(ops.UMUL24_I32, *value.args)
    return (
        b.make(ops.SMUL24_I32, *value.args)
        if all(b.known.fits_signed(arg, 24) for arg in value.args)
        else None
    )


@RULES.on(ops.MUL_I32)
def multiply_by_adding(value: Value, b: Rewriter) -> Value | None:
    x, c = value.args
    if c.op is not ops.CONST or c.imm < 3 or (c.imm - 1).bit_count() != 1 or not _is_slow("v_mul_lo_u32", b):
        return None
    return fused("v_lshl_add_u32", value, [x, i32(c.imm.bit_length() - 1), x], b)


def _is_slow(opcode: str, b: Rewriter) -> bool:
    return b.context.isa[opcode].latency > b.context.isa["v_mov_b32"].latency


@RULES.on(ops.ADD_I32)
def multiply_add_low(value: Value, b: Rewriter) -> Value | None:
    """Without a 32-bit multiply-add, the low half of the 64-bit one will do."""
    if "v_mad_u32" in b.context.isa:
        return None
    for product, addend in both_ways(value):
        # A part of a tuple would have to be copied to a pair of its own.
        wanted = (
            product.op is ops.MUL_I32
            and value.vector
            and absorbs(product, b)
            and addend.op is not ops.EXTRACT
        )
        if wanted and encodable("v_mad_u64_u32", [*product.args, addend], b):
            wide = (
                const(I64, signed(addend.imm, 32)) if addend.op is ops.CONST else b.pair(addend, undef(I32))
            )
            return b.extract(b.make(ops.UMAD_I64, *product.args, wide), 0)
    return None


def _multiple(value: Value) -> tuple[Value, int]:
    if amount := constant_operand(value, ops.SHL_I32):
        return value.args[0], 1 << (amount % 32)
    factor = constant_operand(value, ops.MUL_I32)
    return (value.args[0], factor) if factor else (value, 1)


@RULES.on(ops.ADD_I32, ops.OR_I32, ops.SHL_I32)
def scalar_multiple(value: Value, b: Rewriter) -> Value | None:
    """The scalar unit multiplies as fast as it shifts. A padded row of LDS is at `(i << 13) + (i << 7)`."""
    if value.vector:
        return None
    x, factor = _multiple(value.args[0])
    if value.op is ops.SHL_I32:
        scaled = factor.bit_count() > 1 and value.args[1].op is ops.CONST and same_loop(value.args[0], b)
        return b.make(ops.MUL_I32, x, i32(factor * _multiple(value)[1])) if scaled else None
    y, other = _multiple(value.args[1])
    if x is not y or not (value.op is ops.ADD_I32 or is_disjoint(value, b.known)):
        return None
    return b.make(ops.MUL_I32, x, i32(factor + other))


@RULES.on(ops.ADD_I32)
def add_if_negative(value: Value, b: Rewriter) -> Value | None:
    """`x + (sign & constant)`, with which a signed division by a power of two starts."""
    for masked, x in both_ways(value):
        mask = constant_operand(masked, ops.AND_I32)
        if mask and mask < (1 << 23) and constant_operand(masked.args[0], ops.ASHR_I32) == 31:
            return (
                fused("v_mad_i32_i24", value, [masked.args[0], i32(-mask), x], b)
                if absorbs(masked, b)
                else None
            )
    return None


@RULES.on(ops.SUB_I32)
def subtract_multiple(value: Value, b: Rewriter) -> Value | None:
    """`x - y * constant`, which is how a remainder by a constant is computed."""
    x, product = value.args
    factor = constant_operand(product, ops.UMUL24_I32) or constant_operand(product, ops.SMUL24_I32)
    if factor and factor < (1 << 23) and absorbs(product, b) and b.known.fits_signed(product.args[0], 24):
        return fused("v_mad_i32_i24", value, [product.args[0], i32(-factor), x], b)
    return None


@RULES.on(ops.EXTRACT)
def low_half_of_sum(value: Value, b: Rewriter) -> Value | None:
    """Use counts are exact by now, so this sees what `simplify` could not."""
    whole = b.before_fusion(value.args[0])
    if value.imm == 0 and whole.op is ops.ADD_I64 and absorbs(value.args[0], b):
        return b.make(ops.ADD_I32, *(b.extract(arg, 0) for arg in whole.args))
    return None


@RULES.on(ops.MUL_I64)
def multiply_halves(value: Value, b: Rewriter) -> Value | None:
    return _product(value, _ZERO, b)


def _product(value: Value, addend: Value, b: Rewriter) -> Value | None:
    x, y = value.args
    unsigned = [b.known.fits_unsigned(arg, 32) for arg in value.args]
    best_whole = not value.vector and ("s_mul_u64" in b.context.isa or not any(unsigned))
    if best_whole and not _both_signed(value, b):
        return None
    x_low, y_low = b.extract(x, 0), b.extract(y, 0)
    if not all(unsigned) and _both_signed(value, b):
        return b.make(ops.SMAD_I64, x_low, y_low, addend)
    product = b.make(ops.UMAD_I64, x_low, y_low, addend)
    if all(unsigned):
        return product
    high = b.extract(product, 1)
    for whole, small, other in ((x, unsigned[0], y_low), (y, unsigned[1], x_low)):
        if not small:
            high = b.make(ops.ADD_I32, b.make(ops.MUL_I32, b.extract(whole, 1), other), high)
    return b.pair(b.extract(product, 0), high)


def _both_signed(value: Value, b: Rewriter) -> bool:
    return all(b.known.fits_signed(arg, 32) for arg in value.args)


@RULES.on(ops.ADD_I64)
def multiply_add(value: Value, b: Rewriter) -> Value | None:
    for product, addend in both_ways(value):
        original = b.before_fusion(product)
        if original.op not in (ops.MUL_I64, ops.UMAD_I64, ops.SMAD_I64) or not absorbs(product, b):
            continue
        if original.op is ops.MUL_I64 and product.vector:
            return _product(original, addend, b)
        if original.op is not ops.MUL_I64 and original.args[2] is _ZERO and product.vector == value.vector:
            return b.make(original.op, *original.args[:2], addend)
    return None


@RULES.on(ops.ADD_I64)
def add_high_half(value: Value, b: Rewriter) -> Value | None:
    """Nothing is carried out of a low half that is zero."""
    for whole, high in both_ways(value):
        if high.op is ops.COLLECT and high.args[0] is i32(0):
            return b.pair(b.extract(whole, 0), b.make(ops.ADD_I32, b.extract(whole, 1), high.args[1]))
    return None


@RULES.on(ops.ADD_I64)
def add_scaled_index(value: Value, b: Rewriter) -> Value | None:
    """One multiply-add stands for the extension, the shift and the addition."""
    slow = "v_lshl_add_u64" in b.context.isa and _is_slow("v_mad_u64_u32", b)
    for offset, base in both_ways(value):
        amount = constant_operand(offset, ops.SHL_I64) or 0
        if slow and amount <= _MAX_ADDRESS_SHIFT:
            continue
        extended = extension(offset.args[0] if amount else offset)
        if extended and offset.vector and amount < 31 and same_loop(offset, b):
            op, opcode = _MADS[extended[0]]
            index, inner = extended[1], constant_operand(extended[1], ops.SHL_I32) or 0
            if (
                not amount
                and 0 < inner <= _MAX_ADDRESS_SHIFT
                and b.known.fits_unsigned(index.args[0], 31 - inner)
            ):
                index, amount = index.args[0], inner
            args = index, i32(1 << amount), base
            if encodable(opcode, args, b):
                return b.make(op, *args)
    return None


@RULES.on(ops.ADD_I64)
def shift_add(value: Value, b: Rewriter) -> Value | None:
    for offset, base in both_ways(value):
        amount = constant_operand(offset, ops.SHL_I64)
        if amount and amount <= _MAX_ADDRESS_SHIFT and same_loop(offset, b):
            return fused("v_lshl_add_u64", value, [*offset.args, base], b)
    return None
