"""Keeps one of a loop's counters that start alike and step alike, as Triton has one for each tensor.

Needs normalised control flow.

    %i = phi %a, %i + 64;  %j = phi %a, %j + 64;  load %j      ->      %i = phi %a, %i + 64;  load %i
"""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.core import Function, Value
from llvm2amd.ir.sweep import sweep
from llvm2amd.passes.analysis.loops import loops
from llvm2amd.passes.manager import Context

_SUMS = (ops.ADD_I32, ops.ADD_I64)


def merge_counters(function: Function, context: Context) -> bool:
    replaced: dict[Value, Value] = {}
    for loop in context.analysis(loops, function).all:
        firsts: dict[tuple[Value, Value], Value] = {}
        for phi in loop.header.phis:
            start, following = phi.args
            if following.op not in _SUMS or phi not in following.args:
                continue
            first = firsts.setdefault((start, following.args[following.args[0] is phi]), phi)
            if first is not phi:
                # A promise that only one makes may be broken while nothing reads that one.
                first.args[1].flags &= following.flags
                first.known = first.known if first.known == phi.known else None
                first.args[1].known = None
                replaced[phi] = first
    if replaced:
        function.substitute(replaced)
        sweep(function)
    return bool(replaced)
