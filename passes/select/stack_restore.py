"""Whether a `stackrestore` may move the stack pointer, which all the lanes of a wave share."""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.core import Block, Value
from llvm2amd.ir.intrinsics import table as intrinsics
from llvm2amd.passes.analysis.routes import routes
from llvm2amd.passes.select.selector import Selector


def may_restore(sel: Selector, restore: Value) -> bool:
    """Not allowed if a lane that waits elsewhere may still use memory allocated since the save."""
    if not sel.lanes_wait:
        return True
    save, here = restore.args[0], sel.code.block
    paths = sel.context.analysis(routes, sel.function)
    placed = [(block, value) for block in sel.function.blocks for value in block.insts]
    home = next((block for block, value in placed if value is save), None)
    if (
        save.op is not intrinsics.STACKSAVE
        or not home
        or paths.nest.innermost[home.index] is not sel.code.loop
    ):
        return False
    # Within one turn of a loop, the wave goes through the blocks in order.
    between = placed[placed.index((home, save)) : placed.index((here, restore))]
    holding = [
        block for block, value in between if value.op is ops.STACK_ALLOC and _keeps(block, value, save)
    ]
    for block in holding:
        for succ in block.succs:
            if succ.index in paths.waiting[here.index]:
                return False
            if succ not in holding and not any(_restores(value, save) for value in succ.insts):
                holding.append(succ)
    return True


def _restores(value: Value, save: Value) -> bool:
    return value.op is intrinsics.STACKRESTORE and value.args[0] is save


def _keeps(block: Block, allocation: Value, save: Value) -> bool:
    return not any(_restores(value, save) for value in block.insts[block.insts.index(allocation) :])
