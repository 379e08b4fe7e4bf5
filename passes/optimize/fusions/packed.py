"""Lets packed instructions pick the halves of their operands, in place of shuffling them first."""

from __future__ import annotations

import math

from llvm2amd.ir import ops
from llvm2amd.ir.builder import i32
from llvm2amd.ir.core import Value, const, undef
from llvm2amd.ir.intrinsics import table as intrinsics
from llvm2amd.ir.op import Op
from llvm2amd.ir.types import F32, I32, I64
from llvm2amd.isa.constants import is_inline
from llvm2amd.passes.optimize.fusions.operands import absorbs, both_ways, fused, half_of, same_loop
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules

RULES: Rules = Rules()

_OPCODES: dict[Op, str] = {
    kind.on(format): f"v_pk_{stem}_{ops.SUFFIXES[format.element]}"
    for kind, stem in ((ops.FADD, "add"), (ops.FMUL, "mul"), (ops.FMA, "fma"))
    for format in ops.PACKED_FLOATS
}
_OTHER_PACKED: list[Op] = [
    ops.vector_opcode(f"v_pk_{name}")
    for name in (
        *("add_u16", "sub_u16", "mul_lo_u16", "mad_u16", "lshlrev_b16", "lshrrev_b16", "ashrrev_i16"),
        *(f"{extreme}_{kind}16" for extreme in ("min", "max") for kind in "uif"),
    )
]
# A part of a tuple cannot move, and the others would be free in an operation on one float.
_COST_A_MOVE = (ops.EXTRACT, ops.V_CVT_F32_F16, intrinsics.UPDATE_DPP, intrinsics.MOV_DPP)
_GIVES_QUIET_HALF = (ops.FADD_F16, ops.FMUL_F16, ops.FMA_F16, ops.V_CVT_F16_F32)

# A register or pair of registers, and the half of it that gives the low and the high element.
Choice = tuple[Value, int, int]


def _choose_constant(operand: Value, slot_type: str, b: Rewriter) -> Choice | None:
    high, low = divmod(operand.imm, 1 << (operand.type.bits // 2))
    if low != high or not low:
        return None
    if is_inline(slot_type, low):
        return const(operand.type, low), 0, 0
    return (b.pair(i32(low), undef(I32)), 0, 0) if operand.type is I64 else None


def _choose_halves(operand: Value) -> Choice | None:
    (low, low_half), (high, high_half) = map(half_of, operand.args)
    return (low, low_half, high_half) if low is high and low.op is not ops.CONST else None


def _in_a_pair(part: Value) -> bool:
    return part.op is ops.EXTRACT and part.vector and 32 * (part.imm | 1) < part.args[0].type.bits


def _in_one_pair(low: Value, high: Value, b: Rewriter) -> bool:
    """Are both within one aligned pair of a tuple? Some processors read only the first of two SGPRs."""
    if not (low.op is high.op is ops.EXTRACT and low.args[0] is high.args[0] and low.vector):
        return False
    if low.imm % 2 and b.context.target.has("packed_f32_high_select_bug"):
        return False
    return low.imm // 2 == high.imm // 2 and _in_a_pair(low)


def _pair_around(part: Value, b: Rewriter) -> Value:
    """The aligned pair of registers in which a part of a tuple lies."""
    whole = part.args[0]
    return b.pair(b.extract(whole, part.imm & ~1), b.extract(whole, part.imm | 1))


def _gather(low: Value, high: Value, b: Rewriter) -> Value | None:
    """Parts of two tuples cannot lie side by side. One instruction copies both, once for all users."""
    if "v_pk_mov_b32" not in b.context.isa or not all(_in_a_pair(part) for part in (low, high)):
        return None
    halves = (low.imm % 2) | ((high.imm % 2) << 1)
    return b.valu("v_pk_mov_b32", I64, _pair_around(low, b), _pair_around(high, b), op_sel=halves)


def _choose_dwords(operand: Value, b: Rewriter) -> Choice | None:
    low, high = operand.args
    if _in_one_pair(low, high, b):
        in_order = (low.imm % 2, high.imm % 2) == (0, 1)
        return None if in_order else (_pair_around(low, b), low.imm % 2, high.imm % 2)
    if low is high:
        # An odd part of a tuple cannot start a pair. Here it is copied once for all users.
        odd = _in_a_pair(low) and low.imm % 2 and same_loop(operand, b)
        return b.pair(b.valu("v_mov_b32", I32, low) if odd else low, undef(I32)), 0, 0
    gathered = _gather(low, high, b) if same_loop(operand, b) else None
    return (gathered, 0, 1) if gathered else None


def _choose(operand: Value, slot_type: str, b: Rewriter) -> Choice | None:
    if operand.op is ops.CONST:
        return _choose_constant(operand, slot_type, b)
    if operand.op is ops.COLLECT:
        return _choose_dwords(operand, b)
    original = b.before_fusion(operand)
    return _choose_halves(original) if original.op is ops.PACK_I16 else None


def _register_source(part: Value) -> Value:
    """The value whose register `part` will be in. For a phi, that is a loaded dword among its operands."""
    arms = part.args if part.op is ops.PHI else ()
    return next((arm for arm in arms if arm.op is ops.EXTRACT and arm.args[0].op is ops.LOAD), part)


def _gathering(operand: Value, b: Rewriter) -> float:
    """This user's share of the instructions that bring an operand's two floats into a pair of registers."""
    if operand.op is not ops.COLLECT:
        return 0
    low, high = map(_register_source, operand.args)
    if low is high or _in_one_pair(low, high, b):
        return 0
    if [low, high] != operand.args:
        return math.inf  # the copy would stand at the join, and wait for the load there
    kinds = [b.before_fusion(part).op for part in (low, high) if part.vector]
    return sum(kind in _COST_A_MOVE for kind in kinds) / max(operand.uses, 1)


def _element(pair: Value, index: int, b: Rewriter) -> Value:
    if pair.op is ops.FNEG_V2F32:
        return b.make(ops.FNEG_F32, b.extract(pair.args[0], index))
    return b.extract(pair, index)


@RULES.on(ops.FADD_V2F32, ops.FMUL_V2F32, ops.FMA_V2F32)
def unpack(value: Value, b: Rewriter) -> Value | None:
    if sum(_gathering(operand, b) for operand in value.args) <= 1:
        return None
    op = value.op.on(F32)
    halves = [b.make(op, *(_element(arg, at, b) for arg in value.args), flags=value.flags) for at in (0, 1)]
    return b.pair(*halves)


@RULES.on(ops.V_PK_ADD_U16)
def packed_multiply_add(value: Value, b: Rewriter) -> Value | None:
    if value.detail:
        return None
    for product, addend in both_ways(value):
        original = b.before_fusion(product)
        if original.op is ops.V_PK_MUL_LO_U16 and not original.detail and absorbs(product, b):
            return fused("v_pk_mad_u16", value, [*original.args, addend], b)
    return None


@RULES.on(*_OPCODES, *_OTHER_PACKED)
def select_halves(value: Value, b: Rewriter) -> Value | None:
    if value.detail or not value.vector:
        return None
    name = _OPCODES.get(value.op, value.op.name)
    negation = value.op.sibling(ops.FNEG) if value.op in _OPCODES else None
    args, low_halves, high_halves, negated, chosen = [], 0, 0, 0, False
    for position, (operand, slot) in enumerate(zip(value.args, b.context.isa[name].srcs, strict=True)):
        if operand.op is negation:
            operand, negated = operand.args[0], negated | (1 << position)
        choice = _choose(operand, slot.type, b)
        source, low, high = choice or (operand, 0, 1)
        args.append(source)
        low_halves, high_halves = low_halves | (low << position), high_halves | (high << position)
        chosen = chosen or choice is not None
    mods = {"op_sel": low_halves, "op_sel_hi": high_halves}
    if negated:
        mods |= {"neg_lo": negated, "neg_hi": negated}
    return b.valu(name, value.type, *args, **mods) if chosen else None


@RULES.on(ops.PACK_I16)
def pack_without_selector(value: Value, b: Rewriter) -> Value | None:
    """Pack two halves with an instruction that, unlike v_perm_b32, needs no constant to select the bytes."""
    if all(half.op in _GIVES_QUIET_HALF for half in value.args):
        return fused("v_pack_b32_f16", value, value.args, b)
    low, from_high_half = half_of(value.args[0])
    high = value.args[1]
    if from_high_half and not half_of(high)[1]:
        return fused("v_alignbit_b32", value, [high, low, i32(16)], b)
    return None
