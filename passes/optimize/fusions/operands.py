"""When folding one operation into another pays."""

from __future__ import annotations

from collections.abc import Sequence

from llvm2amd.ir import ops
from llvm2amd.ir.builder import i32
from llvm2amd.ir.core import Value
from llvm2amd.isa.instruction import NO_MODIFIERS, Modifiers
from llvm2amd.passes.banks.operands import foresee_moves
from llvm2amd.passes.optimize.rewriter import Rewriter


def both_ways(value: Value) -> tuple[tuple[Value, Value], tuple[Value, Value]]:
    x, y = value.args
    return (x, y), (y, x)


def operand_orders(value: Value) -> Sequence[tuple[Value, Value]]:
    """The orders in which a fused instruction may take the two operands."""
    return both_ways(value)[:1] if value.op.kind in (ops.SUB, ops.SHL) else both_ways(value)


def same_loop(inner: Value, b: Rewriter) -> bool:
    """Is `inner` in the current loop? Folding in a value from outside would undo its hoisting."""
    home = b.home.get(inner, b.block)
    return home is b.block or (
        b.nest is not None and b.nest.innermost[home.index] is b.nest.innermost[b.block.index]
    )


def absorbs(inner: Value, b: Rewriter) -> bool:
    """Would folding `inner` into its user leave it unused?"""
    return inner.uses <= 1 and same_loop(inner, b)


def encodable(name: str, args: Sequence[Value], b: Rewriter) -> bool:
    """Does the target have the opcode, and does it take these operands with no move?"""
    isa = b.context.isa
    if name not in isa:
        return False
    moved = foresee_moves(isa[name], args, b.context.target)
    if moved is None or len(moved) > 2:
        return False
    if len(moved) == 2:  # which pays only if they come again
        again = all((b.block, each) in b.literals for each in moved)
        b.literals.update((b.block, each) for each in moved)
        return again and all(each.op is ops.CONST for each in moved)
    return not moved or _is_shared(moved[0], b)


def _is_shared(literal: Value, b: Rewriter) -> bool:
    """A constant is loaded once per block, or ahead of the loop, so its later uses are free."""
    shared = (b.block, literal) in b.literals or bool(b.nest and b.nest.innermost[b.block.index])
    b.literals.add((b.block, literal))
    return shared


def fused(
    name: str, value: Value, args: Sequence[Value], b: Rewriter, mods: Modifiers = NO_MODIFIERS
) -> Value | None:
    """The vector instruction to use for a value on the vector unit, if it needs no moves."""
    if not value.vector or not encodable(name, args, b):
        return None
    return b.valu(name, value.type, *args, **mods)


def half_of(value: Value) -> tuple[Value, int]:
    """The dword that holds a 16-bit value, and in which half."""
    if value.op in (ops.LSHR_I32, ops.ASHR_I32) and value.args[1] is i32(16):
        return value.args[0], 1
    return value, 0
