"""The `llvm.amdgcn.*` intrinsics that compute within a lane: each is a vector ALU opcode, or a few."""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.builder import Operand
from llvm2amd.ir.core import Value, const
from llvm2amd.ir.intrinsics import table as intrinsics
from llvm2amd.ir.intrinsics.row import Valu, lowering_as
from llvm2amd.ir.op import Op
from llvm2amd.ir.types import I1, I32, I64
from llvm2amd.passes.banks.choice import can_select
from llvm2amd.passes.lower import packing, words
from llvm2amd.passes.lower.builder import TRUE, ZERO, Lowerer, container
from llvm2amd.passes.lower.formats import Floats
from llvm2amd.passes.lower.integers import saturate
from llvm2amd.passes.lower.rules import element_rule, two_result_rule, whole_rule

# gfx11 has these opcodes in place of the signed ones. Their neg_lo bits say which operands are signed.
_MIXED_SIGN_DOTS: dict[Op, str] = {intrinsics.SUDOT4: "v_dot4_i32_iu8", intrinsics.SUDOT8: "v_dot8_i32_iu4"}
# The opcode, the bits of each factor, and for a signed one the intrinsic whose opcode can stand in.
_INTEGER_DOTS: dict[Op, tuple[str, int, Op | None]] = {
    intrinsics.SDOT4: ("v_dot4_i32_i8", 8, intrinsics.SUDOT4),
    intrinsics.SDOT8: ("v_dot8_i32_i4", 4, intrinsics.SUDOT8),
    intrinsics.UDOT4: ("v_dot4_u32_u8", 8, None),
    intrinsics.UDOT8: ("v_dot8_u32_u4", 4, None),
}
# The operation for a constant field, and the opcode for any other.
_BIT_FIELDS: dict[Op, tuple[Op, str]] = {
    intrinsics.UBFE: (ops.UBFE_I32, "v_bfe_u32"),
    intrinsics.SBFE: (ops.SBFE_I32, "v_bfe_i32"),
}
# The opcodes for the low and the high dword.
_MULTIPLIES: dict[Op, tuple[str, str]] = {
    intrinsics.MUL_I24: ("v_mul_i32_i24", "v_mul_hi_i32_i24"),
    intrinsics.MUL_U24: ("v_mul_u32_u24", "v_mul_hi_u32_u24"),
}
# LLVM's numbers for the predicates.
_PREDICATES: dict[Op, dict[int, Op]] = {
    intrinsics.WAVE_FCMP: {
        **dict(enumerate([ops.FOEQ, ops.FOGT, ops.FOGE, ops.FOLT, ops.FOLE, ops.FONE, ops.FORD], 1)),
        **dict(enumerate([ops.FUNO, ops.FUEQ, ops.FUGT, ops.FUGE, ops.FULT, ops.FULE, ops.FUNE], 8)),
    },
    intrinsics.WAVE_ICMP: dict(
        enumerate(
            [ops.EQ, ops.NE, ops.UGT, ops.UGE, ops.ULT, ops.ULE, ops.SGT, ops.SGE, ops.SLT, ops.SLE], 32
        )
    ),
}
_ALWAYS = 15


def _emit(b: Lowerer, inst: Value, opcode: str, *operands: Operand, **mods: int) -> list[Value]:
    if not can_select(opcode, b.isa):
        raise b.unsupported(f"{inst.op} needs the instruction {opcode}, which {b.target.name} lacks")
    mods = {name: value for name, value in mods.items() if value}
    result = b.valu(opcode, container(inst.type), *operands, flags=inst.flags, **mods)
    return packing.from_container(b, result, inst.type)


def _operands(b: Lowerer, inst: Value) -> list[Value]:
    return [packing.to_container(b, arg) for arg in inst.args]


@whole_rule(Valu)
def _one_opcode(b: Lowerer, inst: Value) -> list[Value]:
    row, operands, first = lowering_as(inst.op, Valu), _operands(b, inst), inst.args[0].type
    clamp = operands.pop().imm if row.clamp else 0
    return _emit(b, inst, row.opcode.format(ops.SUFFIXES.get(first, first.text)), *operands, clamp=clamp)


@whole_rule(*_INTEGER_DOTS)
def _integer_dot(b: Lowerer, inst: Value) -> list[Value]:
    x, y, total, clamp = _operands(b, inst)
    opcode, bits, mixed = _INTEGER_DOTS[inst.op]
    if opcode in b.isa:
        return _emit(b, inst, opcode, x, y, total, clamp=clamp.imm)
    if mixed and _MIXED_SIGN_DOTS[mixed] in b.isa:
        return _emit(b, inst, _MIXED_SIGN_DOTS[mixed], x, y, total, neg_lo=0b11, clamp=clamp.imm)
    # The products and their sum fit a dword, so only the last addition can saturate.
    field, multiply = (ops.SBFE_I32, ops.SMUL24_I32) if mixed else (ops.UBFE_I32, ops.UMUL24_I32)
    result = ZERO if clamp.imm else total
    for offset in range(0, 32, bits):
        result = b.add(b.make(multiply, *(b.make(field, each, offset, bits) for each in (x, y))), result)
    adding = intrinsics.SADD_SAT if mixed else intrinsics.UADD_SAT
    return [saturate(b, adding, 32, result, total) if clamp.imm else result]


@whole_rule(*_MIXED_SIGN_DOTS)
def _mixed_sign_dot(b: Lowerer, inst: Value) -> list[Value]:
    x_signed, x, y_signed, y, total, clamp = _operands(b, inst)
    signs = x_signed.imm | (y_signed.imm << 1)
    return _emit(b, inst, _MIXED_SIGN_DOTS[inst.op], x, y, total, neg_lo=signs, clamp=clamp.imm)


@whole_rule(intrinsics.BITOP3)
def _bitop3(b: Lowerer, inst: Value) -> list[Value]:
    *operands, table = _operands(b, inst)
    if table.imm > 0xFF or inst.type.bits > 32:
        raise b.unsupported(f"{inst.op} takes at most 32 bits and a table of 8")
    return _emit(b, inst, "v_bitop3_b32", *operands, bitop3=table.imm)


@element_rule(*_BIT_FIELDS)
def _bit_field(b: Lowerer, inst: Value, x: Value, offset: Value, width: Value) -> Value:
    if x.type is not I32:
        raise b.unsupported(f"{inst.op} takes only i32")
    op, opcode = _BIT_FIELDS[inst.op]
    if offset.op is ops.CONST and width.op is ops.CONST and 0 < width.imm < 32 - offset.imm:
        return b.make(op, x, offset, width)
    return b.valu(opcode, I32, x, offset, width)


@element_rule(*_MULTIPLIES)
def _multiply24(b: Lowerer, inst: Value, x: Value, y: Value) -> Value:
    opcodes = _MULTIPLIES[inst.op][: inst.type.bits // 32]
    return b.collect([b.valu(opcode, I32, x, y) for opcode in opcodes])


@element_rule(intrinsics.FREXP_EXP)
def _exponent(b: Lowerer, inst: Value, x: Value) -> Value:
    return words.resize(b, Floats(b, inst.args[0].type).frexp(x)[1], 32, inst.type.bits, True)


@element_rule(intrinsics.RSQ_CLAMP)
def _finite_rsq(b: Lowerer, inst: Value, x: Value) -> Value:
    f = Floats(b, inst.type)
    largest = const(f.container, f.value(float("inf")).imm - 1)
    return f.op(ops.FMAX, f.op(ops.FMIN, f.valu("rsq", x), largest), f.neg(largest))


@two_result_rule(intrinsics.DIV_SCALE)
def _division_scale(b: Lowerer, inst: Value, top: Value, bottom: Value, of_top: Value) -> tuple[Value, Value]:
    scaled = Floats(b, inst.args[0].type).valu("div_scale", top if of_top is TRUE else bottom, bottom, top)
    return scaled, b.flag(scaled)


@whole_rule(*_PREDICATES)
def _wave_compare(b: Lowerer, inst: Value) -> list[Value]:
    """As a ballot of a plain compare, which others may share."""
    x, y, code = _operands(b, inst)
    type, predicate = inst.args[0].type, _PREDICATES[inst.op].get(code.imm)
    if type.fields or inst.type not in (I32, I64):
        raise b.unsupported(f"{inst.op} is not supported from {type} to {inst.type}")
    if predicate is None:  # never, always, or a number for which LLVM leaves the result undefined
        test = const(I1, inst.op is intrinsics.WAVE_FCMP and code.imm == _ALWAYS)
    elif type.kind == "float":
        test = Floats(b, type).compare(predicate, x, y)
    else:
        test = words.compare(
            b, predicate, *(words.extend(b, each, type.bits, predicate.signed) for each in (x, y))
        )
    return [b.intrinsic(intrinsics.BALLOT, inst.type, test)]
