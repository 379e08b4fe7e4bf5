"""Compares, logic on i1, selects and phis."""

from __future__ import annotations

from llvm2amd.ir.core import Value, const
from llvm2amd.ir.types import I1
from llvm2amd.passes.analysis.known_bits import unsigned_range
from llvm2amd.passes.optimize.folding import FOLDERS, INVERSE, MIRRORED
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules, i32

RULES = Rules()


@RULES.on(*MIRRORED)
def constant_on_the_right(value: Value, b: Rewriter) -> Value | None:
    x, y = value.args
    return b.make(MIRRORED[value.op], y, x) if x.op == "const" else None


@RULES.on(*MIRRORED)
def decided_compare(value: Value, b: Rewriter) -> Value | None:
    x, y = value.args
    fold, width = FOLDERS[value.op], x.type.bits
    if x is y:
        return const(I1, fold(0, 0))
    x_facts, y_facts = b.known.of(x), b.known.of(y)
    x_low, x_high = unsigned_range(x_facts, width) if value.op[0] == "u" else x_facts[:2]
    y_low, y_high = unsigned_range(y_facts, width) if value.op[0] == "u" else y_facts[:2]
    # Try each of less, equal and greater that the ranges allow, on small numbers.
    possible = (x_low < y_high, x_low <= y_high and y_low <= x_high, x_high > y_low)
    answers = {fold(sample, 1) for sample in range(3) if possible[sample]}
    return const(I1, answers.pop()) if len(answers) == 1 else None


@RULES.on(*(op for op in MIRRORED if op.endswith("i32")))
def compare_of_choice(value: Value, b: Rewriter) -> Value | None:
    choice, c = value.args
    if choice.op != "select" or c.op != "const" or any(arm.op != "const" for arm in choice.args[1:]):
        return None
    condition, if_true, if_false = choice.args
    return b.select(condition, b.make(value.op, if_true, c), b.make(value.op, if_false, c))


@RULES.on("not.i1")
def invert(value: Value, b: Rewriter) -> Value | None:
    x = value.args[0]
    if x.op == "not.i1":
        return x.args[0]
    return b.make(INVERSE[x.op], *x.args, flags=x.flags) if x.op in INVERSE and x.uses <= 1 else None


@RULES.on("and.i1", "or.i1")
def absorb(value: Value, b: Rewriter) -> Value | None:
    x, y = value.args
    if y.op == "const":
        return x if y.imm == (value.op == "and.i1") else y
    return x if x is y else None


@RULES.on("and.i1", "or.i1")
def merge_zero_tests(value: Value, b: Rewriter) -> Value | None:
    """`x != 0 | y != 0` is `(x | y) != 0`, and `and` goes likewise for values of one bit."""
    x, y = value.args
    if x.op != y.op or x.op not in ("eq.i32", "ne.i32") or x.uses > 1 or y.uses > 1:
        return None
    if x.args[1] is not i32(0) or y.args[1] is not i32(0):
        return None
    operands = x.args[0], y.args[0]
    any_set = (x.op == "ne.i32") == (value.op == "or.i1")
    if not any_set and (b.known.ones(operands[0]) | b.known.ones(operands[1])).bit_count() > 1:
        return None
    return b.make(x.op, b.make("or.i32" if any_set else "and.i32", *operands), i32(0))


@RULES.on("xor.i1")
def toggle(value: Value, b: Rewriter) -> Value | None:
    x, y = value.args
    if y.op == "const":
        return b.make("not.i1", x) if y.imm else x
    return None


@RULES.on("select")
def decided_select(value: Value, b: Rewriter) -> Value | None:
    condition, if_true, if_false = value.args
    if condition.op == "const":
        return if_true if condition.imm else if_false
    if if_true is if_false or if_false.op == "undef":
        return if_true
    if if_true.op == "undef":
        return if_false
    return b.select(condition.args[0], if_false, if_true) if condition.op == "not.i1" else None


@RULES.on("select")
def select_as_logic(value: Value, b: Rewriter) -> Value | None:
    if value.type is not I1:
        return None
    condition, if_true, if_false = value.args
    if if_true.op == "const":
        if if_true.imm:
            return b.make("or.i1", condition, if_false)
        return b.make("and.i1", b.make("not.i1", condition), if_false)
    if if_false.op == "const":
        if if_false.imm:
            return b.make("or.i1", b.make("not.i1", condition), if_true)
        return b.make("and.i1", condition, if_true)
    return None


@RULES.on("phi")
def single_valued_phi(value: Value, b: Rewriter) -> Value | None:
    sources = {arg for arg in value.args if arg is not value}
    return sources.pop() if len(sources) == 1 else None


@RULES.on("freeze")
def freeze_of_defined(value: Value, b: Rewriter) -> Value | None:
    """Nothing is ever concluded about these from a promise that the program could break."""
    x = value.args[0]
    if x.op == "load" or (x.op == "input" and x.name == "preload"):
        return None if x.attrs else x
    return x if x.op in ("const", "input", "param", "freeze") else None
