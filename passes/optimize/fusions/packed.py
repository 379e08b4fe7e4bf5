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
