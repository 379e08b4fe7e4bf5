"""Moves pure values out of the loops that do not change them, and down to the blocks that use them.

Needs normalised control flow and uniformity. Neither pass moves a value into a loop.

    loop:  %s = mul.i32 %n, %m;  ...      ->      %s = mul.i32 %n, %m;  loop:  ...
"""

from __future__ import annotations

from llvm2amd.ir.core import Block, Function, Value
from llvm2amd.ir.low_ops import is_pure
from llvm2amd.passes.analysis.dominators import common_ancestor, dominators
from llvm2amd.passes.analysis.loops import Loop, LoopNest, loops
from llvm2amd.passes.manager import Context
from llvm2amd.passes.optimize.costs import registers

# How many more vector and scalar registers hoisting may keep busy throughout a loop.
_HOISTED_VECTOR_REGISTERS = 24
_HOISTED_SCALAR_REGISTERS = 32


def hoist_invariants(function: Function, context: Context) -> bool:
    nest = context.analysis(loops, function)
    own_blocks: dict[Loop | None, list[Block]] = {}
    for block, loop in zip(function.blocks, nest.innermost, strict=True):
        own_blocks.setdefault(loop, []).append(block)
    home = {value: block for loop in nest.all for block in own_blocks[loop] for value in block.values()}
    for loop in reversed(nest.all):
        _hoist_from(loop, own_blocks[loop], home)
    return bool(nest.all)


def _hoist_from(loop: Loop, blocks: list[Block], home: dict[Value, Block]) -> None:
    first, last, preheader = loop.header.index, loop.latch.index, loop.preheader
    room = [_HOISTED_SCALAR_REGISTERS, _HOISTED_VECTOR_REGISTERS]  # by `Value.divergent`
    for block in blocks:
        kept = []
        for value in block.insts:
            for arg in value.args:
                if arg in home and first <= home[arg].index <= last:
                    kept.append(value)
                    break
            else:
                if is_pure(value.op) and _make_room(value, room):
                    preheader.insts.append(value)
                    home[value] = preheader
                else:
                    kept.append(value)
        block.insts = kept


def _make_room(value: Value, room: list[int]) -> bool:
    """Charge for the result, less the operands that nothing else in the loop needs."""
    if value.op in ("extract", "flag"):
        return True
    freed = sum(arg.type.bits >> 5 for arg in value.args if arg.uses == 1 and arg.op != "const")
    growth = max(value.type.bits >> 5, 1) - freed
    if growth > room[value.divergent]:
        return False
    room[value.divergent] -= max(growth, 0)
    return True


def sink_values(function: Function, context: Context) -> bool:
    blocks = function.blocks
    if len(blocks) == 1:
        return False
    parent, nest = context.analysis(dominators, function).parent, context.analysis(loops, function)
    needed_in: dict[Value, int] = {}  # the deepest block that dominates every use seen so far

    def note_use(value: Value, index: int) -> None:
        seen = needed_in.setdefault(value, index)
        if seen != index and value.op != "const":
            needed_in[value] = common_ancestor(parent, seen, index)

    for block in reversed(blocks):  # deepest first, so that no path up the tree is walked twice
        for phi in block.phis:
            for pred, arg in zip(block.preds, phi.args, strict=True):
                note_use(arg, pred.index)
    arrivals: list[list[Value]] = [[] for _ in blocks]  # each block's new values, last first
    for block in reversed(blocks):
        here = block.index
        for value in (block.term, *reversed(block.insts)):
            index = needed_in.get(value, here)
            if index != here:
                index = _destination(value, here, index, parent, nest)
            arrivals[index].append(value)
            for arg in value.args:
                if needed_in.get(arg) != index:
                    note_use(arg, index)
    for block, values in zip(blocks, arrivals, strict=True):
        block.insts = values[:0:-1]
    return True


def _destination(value: Value, here: int, index: int, parent: list[int], nest: LoopNest) -> int:
    if not is_pure(value.op) or value.op in ("input", "flag"):
        return here
    while nest.innermost[index] is not nest.innermost[here]:
        index = parent[index]
    # Its operands must live for as long as it would have.
    grows = sum(map(registers, set(value.args))) > registers(value)
    return here if grows and (index != here + 1 or value.op == "extract") else index
