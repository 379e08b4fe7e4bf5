"""Ends a loop by comparing an address that advances anyway, so that its counter can go.

Needs exact use counts, and the phis that `addresses` makes.

    %i = phi 0, %i + 1;  %p = phi %a, %p + 64           %p = phi %a, %p + 64
    branch %i + 1 != 9                          ->      branch %p + 64 != %a + 576
"""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.bits import signed
from llvm2amd.ir.builder import i32
from llvm2amd.ir.core import Function, Value
from llvm2amd.ir.op import Op
from llvm2amd.ir.types import I1, I32
from llvm2amd.passes.analysis.known_bits import INT32_MAX, INT32_MIN
from llvm2amd.passes.analysis.loops import Loop, loops
from llvm2amd.passes.manager import Context
from llvm2amd.passes.optimize.rewriter import Rewriter, constant_operand
from llvm2amd.passes.optimize.rules.induction import continue_test
from llvm2amd.passes.optimize.simplify import RULES


def drop_counters(function: Function, context: Context) -> bool:
    candidates = [loop for loop in context.analysis(loops, function).all if len(loop.header.phis) > 1]
    if not candidates:
        return False
    builder = Rewriter(function, context, RULES)
    return sum(_drop_counter(loop, function, builder) for loop in candidates) > 0


def _step(phi: Value) -> int:
    """Zero, unless the phi is uniform and grows by a constant."""
    if phi.type is I1:
        return 0
    following = phi.args[1]
    step = constant_operand(following, ops.ADD.on(phi.type))
    return signed(step, phi.type.bits) if step and following.args[0] is phi and not phi.divergent else 0


def _drop_counter(loop: Loop, function: Function, b: Rewriter) -> bool:
    stepping = [phi for phi in loop.header.phis if _step(phi)]
    if len(stepping) < 2:
        return False
    idle = [phi for phi in stepping if phi.uses + phi.args[1].uses == 3]  # each other, and one compare
    for counter in idle:
        test = continue_test(loop.header, loop.latch, (counter, counter.args[1]))
        if test is None or loop.latch.term.args[0].uses > 1 or _is_inside(test[2], loop, function):
            continue
        predicate, tested, bound = test
        other = next(phi for phi in stepping if phi is not counter)
        with b.at_end_of(loop.preheader):
            distance = _distance(counter, predicate, bound, _step(other), b)
            end = distance and b.make(ops.ADD_I32, b.extract(other.args[0], 0), distance)
        if end:
            with b.at_end_of(loop.latch):
                now = other if tested is counter else other.args[1]
                now.uses += 1
                op = ops.NE_I32 if loop.latch.succs[0] is loop.header else ops.EQ_I32
                # No rule may decide this test: the other phi may be poison where the counter was not.
                loop.latch.term.args = [b.place(Value(op, I1, [b.extract(now, 0), end], origin=now.origin))]
            return True
    return False


def _is_inside(value: Value, loop: Loop, function: Function) -> bool:
    blocks = function.blocks[loop.header.index : loop.latch.index + 1]
    return value.op is not ops.CONST and any(value in block.insts or value in block.phis for block in blocks)


def _distance(counter: Value, predicate: Op, bound: Value, stride: int, b: Rewriter) -> Value | None:
    """How far the other phi has come when the test first fails, if it cannot wrap on the way."""
    start, step = counter.args[0], _step(counter)
    low, high, _ = b.known.of(counter)
    if (((high - low) // abs(step) + 2) * abs(stride)) >> 32:
        return None
    if start.op is bound.op is ops.CONST and predicate in (ops.NE, ops.SLT, ops.ULT):
        span = signed(bound.imm, bound.type.bits) - signed(start.imm, start.type.bits)
        lands = span % step == 0 if predicate is ops.NE else step > 0 and low >= 0
        return i32(-(-span // step) * stride) if lands and span * step > 0 else None
    # The bound must be within reach too, or the low dwords could match early.
    (least, greatest, _), ratio = b.known.of(bound), stride // step
    if predicate is not ops.NE or stride % step or bound.divergent:
        return None
    if ((max(high, greatest) - min(low, least) + abs(step)) * abs(ratio)) >> 32:
        return None
    return b.make(ops.MUL_I32, b.make(ops.SUB_I32, b.extract(bound, 0), b.extract(start, 0)), i32(ratio))


def advance_exit_tests(function: Function, context: Context) -> bool:
    """`i < 24`, beside `i + 8`, becomes `i + 8 < 32`. The step can then overwrite the counter."""
    found = [
        (loop, phi)
        for loop in context.analysis(loops, function).all
        for phi in loop.header.phis
        if phi.type is I32 and _step(phi) and _is_exit_test_of(phi, loop)
    ]
    if not found:
        return False
    b = Rewriter(function, context, RULES)
    for loop, phi in found:
        test, step = loop.latch.term.args[0], _step(phi)
        bound = test.args[1]
        if _is_inside(bound, loop, function) or not _keeps_order(test, step, b):
            continue
        with b.at_end_of(loop.preheader):
            bound = b.make(ops.ADD_I32, bound, i32(step))
        phi.args[1].flags = 0  # the last trip's sum may overflow, which did no harm while nothing read it
        with b.at_end_of(loop.latch):
            later = Value(test.op, I1, [phi.args[1], bound], origin=test.origin)
            later.divergent, later.uses = test.divergent, 1
            loop.latch.term.args = [b.append(later)]
        phi.args[1].uses += 1
    return True


def _is_exit_test_of(phi: Value, loop: Loop) -> bool:
    term = loop.latch.term
    return term.op is ops.BRANCH and term.args[0].op in ops.I32_COMPARES and term.args[0].args[0] is phi


def _keeps_order(test: Value, step: int, b: Rewriter) -> bool:
    """Is the answer the same with the step added to both sides?"""
    if test.op.kind in (ops.EQ, ops.NE):
        return True
    least = INT32_MIN if test.op.signed else 0
    ranges = [b.known.of(arg)[:2] for arg in test.args]
    return all(least <= min(low, low + step) and high + step <= INT32_MAX for low, high in ranges)
