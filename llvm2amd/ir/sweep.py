"""Removing dead code, from generic and from low IR."""

from __future__ import annotations

from llvm2amd.ir.core import Function, Value


def sweep(function: Function) -> None:
    """Drop the values that nothing with an effect depends on, cycles of phis included.

    Afterwards `Value.uses` is exact on every removable instruction.
    """
    live: list[Value] = []
    for block in function.blocks:
        for phi in block.phis:
            phi.uses = 0
        for value in block.insts:
            if value.op.pure or value.is_removable():
                value.uses = 0
            else:
                value.uses = 1
                live.append(value)
        live.append(block.term)
    for value in live:
        for arg in value.args:
            if not arg.uses:
                live.append(arg)
            arg.uses += 1
    for block in function.blocks:
        for values in (block.phis, block.insts):
            if not all(value.uses for value in values):
                values[:] = [value for value in values if value.uses]
