"""Folds constants, applies the rules in `rules/`, and merges equal values.

Needs low IR, before its control flow is normalised. Leaves no dead code, and the ranges of loop
counters in their `known`.

    %w = collect %tid, 0                %s = shl.i32 %tid, 2
    %s = shl.i64 %w, 2          ->      %o = collect %s, 0
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from llvm2amd.ir import ops
from llvm2amd.ir.core import Function
from llvm2amd.ir.sweep import sweep
from llvm2amd.passes.optimize.rewriter import Rewriter
from llvm2amd.passes.optimize.rules import (
    arithmetic,
    conditions,
    demanded,
    exponentials,
    induction,
    nans,
    shuffles,
    wide,
)

if TYPE_CHECKING:
    from llvm2amd.passes.manager import Context

RULES = arithmetic.RULES + conditions.RULES + demanded.RULES + wide.RULES + induction.RULES + nans.RULES
RULES += exponentials.RULES + shuffles.RULES


def simplify(function: Function, context: Context) -> None:
    sweep(function)
    Rewriter(function, context, RULES).run()
    sweep(function)
    _extend_in_loads(function)


def _extend_in_loads(function: Function) -> None:
    """A narrow load extends the sign itself, if that is its only use. This needs exact use counts."""
    replaced = {}
    for value in [value for block in function.blocks for value in block.insts if value.op is ops.SBFE_I32]:
        load, offset, width = value.args
        access = load.access if load.op is ops.LOAD and load.uses == 1 and not load.known else None
        if access and access.simple and offset.imm == 0 and width.imm == 8 * access.size:
            load.access = access._replace(signed=True)
            replaced[value] = load
    if replaced:
        function.substitute(replaced)
        sweep(function)
