"""Removes values that nothing with an effect depends on, cycles of phis included.

Needs low IR. Leaves `Value.uses` up to date on every removable value.

    %a = add.i32 %x, 1      ->      ret
    ret
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from llvm2amd.ir.core import Function, Value
from llvm2amd.ir.low_ops import SIGNATURES, is_removable

if TYPE_CHECKING:
    from llvm2amd.passes.manager import Context

_ALWAYS_REMOVABLE = frozenset({*SIGNATURES, "collect", "extract", "select", "freeze", "input"})


def sweep(function: Function) -> None:
    live: list[Value] = []
    for block in function.blocks:
        for phi in block.phis:
            phi.uses = 0
        for value in block.insts:
            if value.op in _ALWAYS_REMOVABLE or is_removable(value):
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
        block.insts = [value for value in block.insts if value.uses]
        if block.phis:
            block.phis = [phi for phi in block.phis if phi.uses]


def remove_dead_code(function: Function, context: Context) -> None:
    """Also erases `freeze`, which only the passes before this one have to respect."""
    function.substitute(
        {value: value.args[0] for block in function.blocks for value in block.insts if value.op == "freeze"}
    )
    sweep(function)
