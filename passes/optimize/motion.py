"""Moves pure values out of the loops that do not change them, and down to the blocks that use them.

Needs normalised control flow and uniformity. Neither pass moves a value into a loop. Sinking spends
registers only where it lets a chain of guarded loads all start before any is waited for.

    loop:  %s = mul.i32 %n, %m;  ...      ->      %s = mul.i32 %n, %m;  loop:  ...
"""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.core import Block, Function, Value, access_of
from llvm2amd.ir.intrinsics import table as intrinsics
from llvm2amd.ir.types import LDS
from llvm2amd.passes.analysis.dominators import Dominators, dominators
from llvm2amd.passes.analysis.loops import Loop, LoopNest, loops
from llvm2amd.passes.analysis.routes import Routes, routes
from llvm2amd.passes.manager import Context
from llvm2amd.passes.optimize.costs import registers
from llvm2amd.target.occupancy import vgpr_budget

# How many more vector and scalar registers hoisting may keep busy throughout a loop.
_HOISTED_VECTOR_REGISTERS = 24
_HOISTED_SCALAR_REGISTERS = 32
# The SGPRs that values may hold throughout a loop. The rest are for lane masks and short-lived values.
_LASTING_SCALAR_REGISTERS = 72


def hoist_invariants(function: Function, context: Context) -> bool:
    nest = context.analysis(loops, function)
    own_blocks: dict[Loop | None, list[Block]] = {}
    for block, loop in zip(function.blocks, nest.innermost, strict=True):
        own_blocks.setdefault(loop, []).append(block)
    home = {value: block for loop in nest.all for block in own_blocks[loop] for value in block.values()}
    ways = context.analysis(routes, function) if any(v.op is intrinsics.BALLOT for v in home) else None
    for loop in reversed(nest.all):
        _hoist_from(loop, own_blocks[loop], home, ways)
    return bool(nest.all)


def _hoist_from(loop: Loop, blocks: list[Block], home: dict[Value, Block], ways: Routes | None) -> None:
    first, last, preheader = loop.header.index, loop.latch.index, loop.preheader
    free = max(_LASTING_SCALAR_REGISTERS - _lasting_scalars(loop, blocks, home), 0)
    room = {"scalar": min(_HOISTED_SCALAR_REGISTERS, free), "vector": _HOISTED_VECTOR_REGISTERS}
    for block in blocks:
        kept: list[Value] = []
        # A ballot depends on which lanes are active, and on nothing else but its operand.
        same_lanes = (
            ways is not None
            and loop not in ways.divergent_loops
            and ways.waiting[block.index] == ways.waiting[preheader.index]
        )
        for value in block.insts:
            for arg in value.args:
                if arg in home and first <= home[arg].index <= last:
                    kept.append(value)
                    break
            else:
                movable = value.op.pure or (same_lanes and value.op is intrinsics.BALLOT)
                if movable and _make_room(value, room):
                    preheader.insts.append(value)
                    home[value] = preheader
                else:
                    kept.append(value)
        block.insts = kept


def _lasting_scalars(loop: Loop, blocks: list[Block], home: dict[Value, Block]) -> int:
    """About how many SGPRs the loop's phis, and the values that it reads from outside, take already."""
    read = {arg for block in blocks for value in block.insts for arg in value.args if not arg.divergent}
    lasting = [value for value in read if value not in home or not loop.contains(home[value])]
    lasting += [phi for phi in loop.header.phis if not phi.divergent]
    return sum(
        max(value.type.bits // 32, 1)
        for value in lasting
        if value.op not in ops.UNPLACED and value.op.format not in ops.FLOATS
    )


def _make_room(value: Value, room: dict[str, int]) -> bool:
    """Count the registers that hoisting takes: the result's, less those of operands that it frees."""
    if value.op in (ops.EXTRACT, ops.FLAG):
        return True
    freed = sum(
        arg.type.bits // 32 for arg in value.args if arg.uses == 1 and arg.op not in (ops.CONST, ops.UNDEF)
    )
    growth = max(value.type.bits // 32, 1) - freed
    bank = "vector" if value.divergent else "scalar"
    if growth > room[bank]:
        return False
    room[bank] -= max(growth, 0)
    return True


def _note_use(needed_in: dict[Value, int], tree: Dominators, value: Value, index: int) -> None:
    seen = needed_in.setdefault(value, index)
    if seen != index and value.op is not ops.CONST:
        needed_in[value] = tree.common(seen, index)


def sink_values(function: Function, context: Context) -> bool:
    blocks = function.blocks
    if len(blocks) == 1:
        return False
    tree, nest = context.analysis(dominators, function), context.analysis(loops, function)
    needed_in: dict[Value, int] = {}  # the deepest block that dominates every use seen so far
    for block in reversed(blocks):  # deepest first, so that no path up the tree is walked twice
        for phi in block.phis:
            for pred, arg in zip(block.preds, phi.args, strict=True):
                _note_use(needed_in, tree, arg, pred.index)
    arrivals: dict[int, list[Value]] = {}  # each block's new values, last first
    places = _Places(blocks, tree.parent, nest, vgpr_budget(context.target, context.target.max_waves) // 2)
    for block in reversed(blocks):
        here = block.index
        for arg in block.term.args:
            _note_use(needed_in, tree, arg, here)
        kept: list[Value] = []
        for value in reversed(block.insts):
            index = needed_in.get(value, here)
            if index != here:
                index = places.choose(value, here, index)
            (kept if index == here else arrivals.setdefault(index, [])).append(value)
            for arg in value.args:
                if needed_in.get(arg) != index:
                    _note_use(needed_in, tree, arg, index)
        if len(kept) < len(block.insts):
            block.insts = kept[::-1]
    for index, values in arrivals.items():
        blocks[index].insts[:0] = values[::-1]
    return bool(arrivals)


class _Places:
    def __init__(self, blocks: list[Block], parent: list[int], nest: LoopNest, room: int) -> None:
        self.parent, self.innermost = parent, nest.innermost
        self.room = [room] * len(blocks)  # vector registers that sinking into each block may still add
        self.fetches = [0]  # how many of the blocks before each one load from far away
        self.waiting: set[Value] = set()  # values that need a load of their own block, or of an arm it joins
        for block in blocks:
            fresh = {value for value in block.insts if value.op is ops.LOAD and _is_far(value)}
            self.fetches.append(self.fetches[-1] + (1 if fresh else 0))
            fresh.update(phi for phi in block.phis if not self.waiting.isdisjoint(phi.args))
            if not fresh:
                continue
            for value in block.insts:
                if not fresh.isdisjoint(value.args):
                    fresh.add(value)
            self.waiting |= fresh

    def choose(self, value: Value, here: int, index: int) -> int:
        """The block for a value of block `here`, whose uses block `index` dominates."""
        if not value.op.pure or value.op in (ops.INPUT, ops.FLAG):
            return here
        while self.innermost[index] is not self.innermost[here]:
            index = self.parent[index]
        # Moving it down keeps its operands live instead of its result, which may take more registers.
        growth = sum(map(registers, set(value.args))) - registers(value)
        if growth <= 0:
            return index
        passes_loads = self.fetches[index + 1] > self.fetches[here + 1] and value in self.waiting
        if value.op is ops.EXTRACT or growth > self.room[index] or not (passes_loads or index == here + 1):
            return here
        self.room[index] -= growth
        return index


def _is_far(load: Value) -> bool:
    return load.divergent and access_of(load).space != LDS
