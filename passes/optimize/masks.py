"""Turns a row of bounds checks on neighbouring elements into compares of one difference with constants.

Needs uniformity and exact use counts. The difference saturates, so no check changes its answer. This saves an
addition for each check, and often a register that held the sum throughout a loop.

    slt (%i + 1), %n                    %d = %n - %i, saturating
    slt (%i + 2), %n ...        ->      slt 1, %d;  slt 2, %d ...
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from functools import reduce
from typing import NamedTuple

from llvm2amd.ir import ops
from llvm2amd.ir.bits import signed
from llvm2amd.ir.builder import i32
from llvm2amd.ir.core import DISJOINT, Block, Function, Value
from llvm2amd.ir.sweep import sweep
from llvm2amd.ir.types import I32
from llvm2amd.passes.analysis.known_bits import KnownBits
from llvm2amd.passes.analysis.loops import loops
from llvm2amd.passes.manager import Context
from llvm2amd.passes.optimize.linear import operand_extension
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules

_SIGNED = (ops.SLT_I32, ops.SLE_I32, ops.SGT_I32, ops.SGE_I32)
_UNSIGNED = (ops.ULT_I32, ops.ULE_I32, ops.UGT_I32, ops.UGE_I32)
_ORDERS = dict(zip(_SIGNED + _UNSIGNED, _SIGNED * 2, strict=True))  # each with its signed form
_INLINE = range(-16, 65)
_LEAST_SAVED = 3  # additions, since the row needs two of its own
_MAX_DEPTH = 3


class Side(NamedTuple):
    """An operand as the `or` of some values, plus a constant and perhaps one more value, without wrapping."""

    parts: tuple[Value, ...]
    constant: int
    added: Value | None = None

    def without_constant(self, b: Rewriter) -> Value:
        joined = reduce(lambda x, y: b.make(ops.OR_I32, x, y), map(b.current, self.parts))
        return b.make(ops.ADD_I32, b.current(self.added), joined) if self.added else joined


def _disjoint_parts(value: Value, depth: int = 0) -> Side:
    if value.op is ops.CONST and value.imm < (1 << 31):
        return Side((), value.imm)
    if value.op is ops.OR_I32 and value.flags & DISJOINT and depth < _MAX_DEPTH:
        x, y = (_disjoint_parts(arg, depth + 1) for arg in value.args)
        if x.constant or y.constant:
            return Side(x.parts + y.parts, x.constant + y.constant)
    return Side((value,), 0)


def _side(value: Value, known: KnownBits) -> Side:
    if value.op is not ops.ADD_I32 or not operand_extension(value, ops.ADD, "sext", known):
        return _disjoint_parts(value)
    x, y = value.args
    if y.op is ops.CONST:
        return Side((x,), signed(y.imm, 32))
    for added, counted in ((x, y), (y, x)):
        if counted.divergent and not added.divergent and known.non_negative(counted):
            return _disjoint_parts(counted)._replace(added=added)
    return Side((value,), 0)


def _rows(block: Block, known: KnownBits) -> dict[Value, tuple[Side, Side]]:
    """The compares that are worth rewriting."""
    rows: dict[Hashable, dict[Value, tuple[Side, Side]]] = {}
    for test in [value for value in block.insts if value.op in _ORDERS and value.divergent]:
        if test.op in _UNSIGNED and not all(map(known.non_negative, test.args)):
            continue
        left, right = (_side(arg, known) for arg in test.args)
        if left.parts and right.parts and left.constant - right.constant in _INLINE:
            rows.setdefault((left.parts, left.added, right.parts, right.added), {})[test] = left, right
    chosen: dict[Value, tuple[Side, Side]] = {}
    if not rows:
        return chosen
    compared = Counter([arg for row in rows.values() for test in row for arg in test.args])
    for row in rows.values():
        operands = (pair for test, sides in row.items() for pair in zip(test.args, sides, strict=True))
        saved = {
            arg for arg, side in operands if side.constant and arg.divergent and arg.uses == compared[arg]
        }
        if len(saved) >= _LEAST_SAVED:
            chosen |= row
    return chosen


def share_bounds(function: Function, context: Context) -> bool:
    if "v_sub_nc_i32" not in context.isa:
        return False
    known = KnownBits(function)
    tests = {test: sides for block in function.blocks for test, sides in _rows(block, known).items()}
    if not tests:
        return False

    def against_difference(test: Value, b: Rewriter) -> Value | None:
        if test not in tests:
            return None
        left, right = tests[test]
        x, y = left.without_constant(b), right.without_constant(b)
        difference = b.valu("v_sub_nc_i32", I32, y, x, clamp=1)
        return b.make(_ORDERS[test.op], i32(left.constant - right.constant), difference)

    rules = Rules({op: [against_difference] for op in _ORDERS})
    Rewriter(function, context, rules, context.analysis(loops, function)).run(only=_ORDERS)
    sweep(function)
    return True
