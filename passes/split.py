"""Generating one module in shares, which different processes can do, and joining the results.

A function's code depends on the module passes and on its callees, and on nothing else. So each share
runs the module passes, works out the same division, and compiles its own functions with all that they
call. The joined program has the bytes of one that was generated whole.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from llvm2amd.codeobject.program import Program
from llvm2amd.ir.core import Function, Module
from llvm2amd.options import Options
from llvm2amd.passes.analysis.callgraph import compile_order, reachable
from llvm2amd.passes.pipeline import run_passes
from llvm2amd.passes.program import build_program, pools_last
from llvm2amd.target.processors import Target


class Share(NamedTuple):
    program: Program  # with only some of the functions, and their pools of constants
    order: list[str]  # of all the module's functions


def generate_share(text: str, target: Target, options: Options, number: int, count: int) -> Share:
    context = run_passes(text, target, options, functions=lambda module: divide(module, count)[number])
    return Share(build_program(context), list(context.module.functions))


def join(shares: Sequence[Share]) -> Program:
    compiled = {function.name: function for share in shares for function in share.program.functions}
    variables = {variable.name: variable for share in shares for variable in share.program.variables}
    program, order = shares[0]
    functions = [compiled[name] for name in order]
    return replace(program, functions=functions, variables=pools_last(variables.values()))


def divide(module: Module, count: int) -> list[list[Function]]:
    """`count` lists of about equal cost, each in compiling order and with all its callees.

    Cost is the number of instructions. Call trees are placed from the largest down, each in the share where
    the new total plus the work added is least. A callee adds no work to a share that already has it, so
    functions with the same callees tend to end up together.
    """
    order = compile_order(module)
    cost = {each: sum(len(block.values()) for block in each.blocks) for each in order}
    shares: list[set[Function]] = [set() for _ in range(count)]
    totals = [0] * count
    for tree in sorted(_call_trees(order, module), key=lambda tree: -sum(cost[each] for each in tree)):
        added = [sum(cost[each] for each in tree if each not in share) for share in shares]
        best = min(range(count), key=lambda number: totals[number] + 2 * added[number])
        shares[best].update(tree)
        totals[best] += added[best]
    return [[each for each in order if each in share] for share in shares]


def _call_trees(order: list[Function], module: Module) -> list[list[Function]]:
    """Each function that no other tree holds, with all that its calls may lead to."""
    trees, covered = [], set[Function]()
    for function in reversed(order):
        if function not in covered:
            trees.append(reachable(function, module))
            covered.update(trees[-1])
    return trees
