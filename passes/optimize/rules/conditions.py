"""Compares, logic on i1, selects and phis."""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.builder import existing_choice, i32, inherit_marks
from llvm2amd.ir.core import Block, Value, const
from llvm2amd.ir.types import I1
from llvm2amd.passes.analysis.known_bits import unsigned_range
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules

RULES: Rules = Rules()

_EASILY_PACKED = (ops.CONST, ops.V_CVT_F16_F32, ops.V_CVT_PK_BF16_F32)


@RULES.on(*ops.INT_COMPARES)
def constant_on_the_right(value: Value, b: Rewriter) -> Value | None:
    x, y = value.args
    return b.make(value.op.swapped, y, x) if x.op is ops.CONST else None


@RULES.on(*ops.INT_COMPARES)
def decided_compare(value: Value, b: Rewriter) -> Value | None:
    x, y = value.args
    fold, width = value.op.fold, x.type.bits
    assert fold
    if x is y:
        return const(I1, fold(0, 0))
    x_facts, y_facts = b.known.of(x), b.known.of(y)
    unsigned = not value.op.signed and value.op.kind not in (ops.EQ, ops.NE)
    x_low, x_high = unsigned_range(x_facts, width) if unsigned else x_facts[:2]
    y_low, y_high = unsigned_range(y_facts, width) if unsigned else y_facts[:2]
    # Try each of less, equal and greater that the ranges allow, on small numbers.
    possible = (x_low < y_high, x_low <= y_high and y_low <= x_high, x_high > y_low)
    answers = {fold(sample, 1) for sample in range(3) if possible[sample]}
    return const(I1, answers.pop()) if len(answers) == 1 else None


@RULES.on(*ops.I32_COMPARES)
def compare_of_choice(value: Value, b: Rewriter) -> Value | None:
    choice, c = value.args
    if (
        choice.op is not ops.SELECT
        or c.op is not ops.CONST
        or any(arm.op is not ops.CONST for arm in choice.args[1:])
    ):
        return None
    condition, if_true, if_false = choice.args
    return b.select(condition, b.make(value.op, if_true, c), b.make(value.op, if_false, c))


@RULES.on(ops.EQ_I32, ops.NE_I32)
def opposite_at_hand(value: Value, b: Rewriter) -> Value | None:
    """A select or a branch takes a negation for nothing."""
    opposite = b.existing(value.op.inverse, *value.args)
    if opposite is None or opposite.flags:
        return None
    negation = Value(ops.NOT_I1, I1, [opposite], origin=value.origin)
    inherit_marks(negation)
    opposite.uses += 1
    return b.place(negation)  # not `make`, whose rule would turn it back


@RULES.on(ops.NOT_I1)
def invert(value: Value, b: Rewriter) -> Value | None:
    x = value.args[0]
    if x.op is ops.NOT_I1:
        return x.args[0]
    return b.make(x.op.inverse, *x.args, flags=x.flags) if x.op.is_compare and x.uses <= 1 else None


@RULES.on(ops.AND_I1, ops.OR_I1)
def absorb(value: Value, b: Rewriter) -> Value | None:
    x, y = value.args
    if y.op is ops.CONST:
        return x if y.imm == value.op.identity else y
    return x if x is y else None


@RULES.on(ops.AND_I1, ops.OR_I1)
def merge_zero_tests(value: Value, b: Rewriter) -> Value | None:
    """`x != 0 | y != 0` is `(x | y) != 0`, and `and` goes likewise for values of one bit."""
    x, y = value.args
    if x.op is not y.op or x.op not in (ops.EQ_I32, ops.NE_I32) or x.uses > 1 or y.uses > 1:
        return None
    if x.args[1] is not i32(0) or y.args[1] is not i32(0):
        return None
    operands = x.args[0], y.args[0]
    any_set = (x.op is ops.NE_I32) == (value.op is ops.OR_I1)
    if not any_set and (b.known.ones(operands[0]) | b.known.ones(operands[1])).bit_count() > 1:
        return None
    return b.make(x.op, b.make(ops.OR_I32 if any_set else ops.AND_I32, *operands), i32(0))


@RULES.on(ops.XOR_I1)
def toggle(value: Value, b: Rewriter) -> Value | None:
    x, y = value.args
    if y.op is ops.CONST:
        return b.make(ops.NOT_I1, x) if y.imm else x
    return None


@RULES.on(ops.SELECT)
def decided_select(value: Value, b: Rewriter) -> Value | None:
    condition, if_true, if_false = value.args
    if decided := existing_choice(condition, if_true, if_false):
        return decided
    return b.select(condition.args[0], if_false, if_true) if condition.op is ops.NOT_I1 else None


@RULES.on(ops.SELECT)
def select_as_logic(value: Value, b: Rewriter) -> Value | None:
    if value.type is not I1:
        return None
    condition, if_true, if_false = value.args
    if if_true.op is ops.CONST:
        if if_true.imm:
            return b.make(ops.OR_I1, condition, if_false)
        return b.make(ops.AND_I1, b.make(ops.NOT_I1, condition), if_false)
    if if_false.op is ops.CONST:
        if if_false.imm:
            return b.make(ops.OR_I1, b.make(ops.NOT_I1, condition), if_true)
        return b.make(ops.AND_I1, condition, if_true)
    return None


@RULES.on(ops.PHI)
def single_valued_phi(value: Value, b: Rewriter) -> Value | None:
    sources = {arg for arg in value.args if arg is not value}
    return sources.pop() if len(sources) == 1 else None


@RULES.on(ops.PHI)
def repeated_phi(value: Value, b: Rewriter) -> Value | None:
    """LLVM keeps one for each type that it has seen the same bits in."""
    return b.number((b.block, value.known, *value.args), value) if _is_join(b.block) else None


def _is_join(block: Block) -> bool:
    return all(pred.index < block.index for pred in block.preds)


@RULES.on(ops.PACK_I16)
def pack_before_join(value: Value, b: Rewriter) -> Value | None:
    """Constants pack for nothing, and a conversion can put its result in either half."""
    low, high = value.args
    if not all(half.op is ops.PHI and half.uses == 1 for half in value.args):
        return None
    join = b.home[low]
    if join is not b.home[high] or not _is_join(join):
        return None
    arms = list(zip(join.preds, low.args, high.args, strict=True))
    if not all(x.op is y.op and x.op in _EASILY_PACKED for _, x, y in arms):
        return None
    phi = Value(ops.PHI, value.type, [], origin=value.origin)
    phi.divergent = low.divergent or high.divergent
    for pred, x, y in arms:
        with b.at_end_of(pred):
            phi.args.append(b.make(ops.PACK_I16, x, y))
    with b.at_end_of(join):
        return b.append(phi)


@RULES.on(ops.FREEZE)
def freeze_of_defined(value: Value, b: Rewriter) -> Value | None:
    """Drop a freeze of a value that has no flag or range which could make it poison."""
    x = value.args[0]
    if x.op is ops.LOAD or (x.op is ops.INPUT and x.name == "preload"):
        return None if x.known else x
    return x if x.op in (ops.CONST, ops.INPUT, ops.PARAM, ops.FREEZE) else None
