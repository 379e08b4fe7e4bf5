"""Turns 64-bit bounds checks of a uniform start plus each lane's small index into 32-bit ones.

Needs uniformity. What is left of the bound is worked out once, on the scalar unit. Leaves no dead code.

    slt.i64 (%start + zext %i), %n              %left = %n - %start, limited to 0 ... 2**31 - 1
    slt.i64 (%start + zext %j), %n ...    ->    slt.i32 %i, %left;  slt.i32 %j, %left ...
"""

from __future__ import annotations

from collections import Counter

from llvm2amd.ir import ops
from llvm2amd.ir.builder import i32
from llvm2amd.ir.core import Function, Value
from llvm2amd.ir.sweep import sweep
from llvm2amd.ir.types import I64
from llvm2amd.passes.analysis.known_bits import INT32_MAX, KnownBits, extension
from llvm2amd.passes.analysis.loops import loops
from llvm2amd.passes.manager import Context
from llvm2amd.passes.optimize.fusions.operands import both_ways
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules

_BELOW = ops.SLT.on(I64)
_FEWEST_CHECKS = 4
_SAFE_BITS = 62  # no sum or difference of two such numbers overflows


def _parts(test: Value, known: KnownBits) -> tuple[Value, Value] | None:
    """The start and the index."""
    total, bound = test.args
    if total.op is not ops.ADD_I64 or bound.divergent or not known.fits_signed(bound, _SAFE_BITS):
        return None
    for start, offset in both_ways(total):
        extended = extension(offset)
        if extended and not start.divergent and known.fits_signed(start, _SAFE_BITS):
            return (start, extended[1]) if known.fits_unsigned(extended[1], 30) else None
    return None


def _left(start: Value, bound: Value, b: Rewriter) -> Value:
    low, high = b.split(b.make(ops.SUB_I64, bound, start))
    beyond = b.select(b.make(ops.SLT_I32, high, 0), 0, INT32_MAX)
    return b.select(b.make(ops.EQ_I32, high, 0), b.make(ops.UMIN_I32, low, i32(INT32_MAX)), beyond)


def narrow_bounds(function: Function, context: Context) -> bool:
    tests = [value for block in function.blocks for value in block.insts if value.op is _BELOW]
    if len(tests) < _FEWEST_CHECKS:
        return False
    known = KnownBits(function)
    parts = {test: found for test in tests if test.divergent and (found := _parts(test, known))}
    checks = Counter([(start, test.args[1]) for test, (start, _) in parts.items()])
    parts = {test: each for test, each in parts.items() if checks[each[0], test.args[1]] >= _FEWEST_CHECKS}
    if not parts:
        return False

    def against_what_is_left(test: Value, b: Rewriter) -> Value | None:
        if test not in parts:
            return None
        start, index = map(b.current, parts[test])
        return b.make(ops.SLT_I32, index, _left(start, test.args[1], b))

    rules = Rules({_BELOW: [against_what_is_left]})
    Rewriter(function, context, rules, context.analysis(loops, function)).run(only=rules)
    sweep(function)
    return True
