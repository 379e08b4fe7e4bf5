"""Counts in bytes where a loop uses a counter only shifted, as it does with the offset of a buffer access.

Needs normalised control flow and uniformity. Leaves one addition in each trip, and no shift.

    %i = phi %a, %i + 64;  load (%i << 1)      ->      %i = phi %a << 1, %i + 128;  load %i
"""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.core import Function, Value
from llvm2amd.ir.sweep import sweep
from llvm2amd.passes.analysis.loops import Loop, loops
from llvm2amd.passes.manager import Context
from llvm2amd.passes.optimize.rewriter import Rewriter, constant_operand
from llvm2amd.passes.optimize.rules.induction import step_of
from llvm2amd.passes.optimize.simplify import RULES


def scale_counters(function: Function, context: Context) -> bool:
    nest = context.analysis(loops, function)
    counters = {
        value: (loop, phi)
        for loop in nest.all
        for phi in loop.header.phis
        if phi.divergent and phi.args[1].op is ops.ADD_I32 and step_of(phi, phi.args[1])
        for value in (phi, phi.args[1])
    }
    if not counters:
        return False
    sweep(function)
    home = {value: block for block in function.blocks for value in block.values()}
    shifts: dict[tuple[Loop, Value], list[Value]] = {}
    for value in home:
        if constant_operand(value, ops.SHL_I32) and value.args[0] in counters:
            shifts.setdefault(counters[value.args[0]], []).append(value)
    builder = Rewriter(function, context, RULES)
    replaced: dict[Value, Value] = {}
    for (loop, phi), users in shifts.items():
        following, amount = phi.args[1], users[0].args[1]
        step = step_of(phi, following)
        steady = step and not (step in home and loop.contains(home[step]))
        alike = all(shift.args[1] is amount for shift in users)
        if step and steady and alike and phi.uses + following.uses == len(users) + 2:  # and each other
            with builder.at_end_of(loop.preheader):
                phi.args[0], step = (builder.make(ops.SHL_I32, x, amount) for x in (phi.args[0], step))
            following.args, following.flags = [phi, step], 0
            phi.known = following.known = None
            replaced.update((shift, shift.args[0]) for shift in users)
    for block in function.blocks if replaced else ():
        for value in (*block.values(), block.term):
            value.args = [replaced.get(arg, arg) for arg in value.args]
    sweep(function)
    return bool(replaced)
