"""Lets packed instructions pick the halves of their operands, in place of shuffling them first."""

from __future__ import annotations

from llvm2amd.ir.core import Value, undef
from llvm2amd.ir.types import I32, I64
from llvm2amd.passes.optimize.fusions.operands import fused, half_of
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules, i32

RULES = Rules()

_OPCODES = {
    f"{op}.v2{format}": f"v_pk_{name}_{format}"
    for op, name in (("fadd", "add"), ("fmul", "mul"), ("fma", "fma"))
    for format in ("f16", "f32")
}

# A register or pair of registers, and the half of it that gives the low and the high element.
Choice = tuple[Value, int, int]


def _choose_halves(operand: Value, b: Rewriter) -> Choice | None:
    if operand.op != "pack.i16":
        return None
    (low, low_half), (high, high_half) = map(half_of, operand.args)
    return (low, low_half, high_half) if low is high and low.op != "const" else None


def _choose_dwords(operand: Value, b: Rewriter) -> Choice | None:
    if operand.op != "collect":
        return None
    low, high = operand.args
    # Some processors read only the first register of a scalar pair.
    if low.op == high.op == "extract" and low.args[0] is high.args[0] and low.vector:
        whole, first = low.args[0], low.imm & ~1
        if (
            high.imm & ~1 == first
            and 32 * (first + 1) < whole.type.bits
            and (low.imm, high.imm) != (first, first + 1)
        ):
            pair = (
                whole if whole.type is I64 else b.pair(b.extract(whole, first), b.extract(whole, first + 1))
            )
            return pair, low.imm & 1, high.imm & 1
    return (b.pair(low, undef(I32)), 0, 0) if low is high and low.op != "const" else None


def _gathering(operand: Value, b: Rewriter) -> float:
    """This user's share of the instructions that bring an operand's two floats into a pair of registers."""
    if operand.op != "collect" or not operand.vector or _choose_dwords(operand, b):
        return 0
    parts = operand.args
    siblings = all(part.op == "extract" and part.args[0] is parts[0].args[0] for part in parts)
    if siblings and parts[0].imm % 2 == 0 and parts[1].imm == parts[0].imm + 1:
        return 0
    # A conversion from half would be free in a single operation, and a part of a tuple cannot move.
    costly = [part for part in parts if part.op == "extract" or b.before_fusion(part).op == "v_cvt_f32_f16"]
    return len(costly) / max(operand.uses, 1)


@RULES.on("fadd.v2f32", "fmul.v2f32", "fma.v2f32")
def unpack(value: Value, b: Rewriter) -> Value | None:
    if sum(_gathering(operand, b) for operand in value.args) <= 1:
        return None
    op = value.op.replace("v2f32", "f32")
    return b.pair(
        *(b.make(op, *(_element(arg, at, b) for arg in value.args), flags=value.flags) for at in (0, 1))
    )


def _element(pair: Value, index: int, b: Rewriter) -> Value:
    if pair.op == "fneg.v2f32":
        return b.make("fneg.f32", b.extract(pair.args[0], index))
    return b.extract(pair, index)


@RULES.on(*_OPCODES)
def select_halves(value: Value, b: Rewriter) -> Value | None:
    choose = _choose_dwords if value.type is I64 else _choose_halves
    negation = "fneg" + value.op[value.op.index(".") :]
    args, low_halves, high_halves, negated, chosen = [], 0, 0, 0, False
    for position, operand in enumerate(value.args):
        if operand.op == negation:
            operand, negated = operand.args[0], negated | 1 << position
        choice = choose(b.before_fusion(operand), b)
        source, low, high = choice or (operand, 0, 1)
        args.append(source)
        low_halves, high_halves = low_halves | low << position, high_halves | high << position
        chosen = chosen or choice is not None
    if not chosen or not value.vector:
        return None
    mods = {"op_sel": low_halves, "op_sel_hi": high_halves, "neg_lo": negated, "neg_hi": negated}
    return b.build(_OPCODES[value.op], value.type, args, attrs={"mods": mods})


@RULES.on("pack.i16")
def pack_across_dwords(value: Value, b: Rewriter) -> Value | None:
    """Unlike a byte permutation, this needs no selector."""
    low, from_high_half = half_of(value.args[0])
    high = value.args[1]
    if from_high_half and not half_of(high)[1]:
        return fused("v_alignbit_b32", value, [high, low, i32(16)], b)
    return None
