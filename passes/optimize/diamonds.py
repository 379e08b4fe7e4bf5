"""Makes one `if`-`else` of two that follow each other and test the same, if the second only computes.

Needs low IR before its control flow is normalised. `simplify` then shares what both compute, as the sine
and the cosine of one angle do in reducing it.

    if %c: a else: b;  m;  if %c: x else: y      ->      if %c: a; x else: b; y;  m
"""

from __future__ import annotations

from llvm2amd.ir import cfg, ops
from llvm2amd.ir.core import Block, Function, Value
from llvm2amd.ir.types import VOID
from llvm2amd.passes.manager import Context


def merge_diamonds(function: Function, context: Context) -> bool:
    changed = False
    for block in function.blocks:
        while (first := _join_of(block)) and first.term.args == block.term.args and _can_rise(first):
            _merge(block, first)
            changed = True
    if changed:
        cfg.sort_blocks(function)
    return changed


def _join_of(block: Block) -> Block | None:
    """If it branches to two plain arms, which alone lead to one block."""
    if block.term.op is not ops.BRANCH:
        return None
    one, other = block.succs
    plain = all(len(arm.preds) == len(arm.succs) == 1 and not arm.phis for arm in block.succs)
    return one.succs[0] if plain and one.succs == other.succs and len(one.succs[0].preds) == 2 else None


def _can_rise(middle: Block) -> bool:
    last = _join_of(middle)
    if last is None or last.index <= middle.index:
        return False
    own = {*middle.phis, *middle.insts}
    moved = [value for arm in middle.succs for value in arm.insts]
    return all(value.op.pure for value in moved) and all(
        own.isdisjoint(value.args) for value in moved + last.phis
    )


def _merge(block: Block, middle: Block) -> None:
    last = middle.succs[0].succs[0]
    follower = dict(zip(block.succs, middle.succs, strict=True))
    for phi in last.phis:
        phi.args = [phi.args[last.preds.index(follower[arm])] for arm in middle.preds]
    for arm, later in follower.items():
        arm.insts += later.insts
        later.succs = []
    middle.phis += last.phis
    middle.insts += last.insts
    cfg.move_exit(last, middle)
    last.succs, last.term = [], Value(ops.UNREACHABLE, VOID, [])
