"""Bounds the counters of loops, and narrows the 64-bit phis that turn out to be small.

What is learnt goes into the phi's `range` and `align`, where it outlasts changes to the loop's shape.
"""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.bits import signed
from llvm2amd.ir.builder import i32
from llvm2amd.ir.core import NSW, NUW, Block, Value
from llvm2amd.ir.details import Known
from llvm2amd.ir.op import Op
from llvm2amd.ir.types import I1, I32, I64
from llvm2amd.passes.analysis.known_bits import INT32_MAX, Facts, trailing_zeros, unknown
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules, constant_operand

RULES: Rules = Rules()

_MOST_RING_STEPS = 8
_COUNTING_DOWN = {ops.SGT: ops.SLT, ops.SGE: ops.SLE, ops.NE: ops.NE}  # the same tests on the negated counter


def step_of(phi: Value, following: Value) -> Value | None:
    """The s of `following = phi + s`."""
    if following.op in (ops.ADD_I32, ops.ADD_I64) and phi in following.args:
        return following.args[1] if following.args[0] is phi else following.args[0]
    return None


def _is_settled(value: Value, b: Rewriter) -> bool:
    """Is it computed before the loop, so that its facts cannot depend on the phi?"""
    return value.op in (ops.CONST, ops.PARAM) or b.home.get(value, b.block) is not b.block


def continue_test(
    header: Block, latch: Block, counters: tuple[Value, Value]
) -> tuple[Op, Value, Value] | None:
    """(predicate, counter, bound), which holds whenever the back edge is taken."""
    if latch.term.op is not ops.BRANCH:
        return None
    test, taken = latch.term.args[0], latch.succs[0] is header
    if test.op not in ops.INT_COMPARES:
        return None
    op = test.op if taken else test.op.inverse
    x, y = test.args
    if x in counters:
        return op.kind, x, y
    return (op.swapped.kind, y, x) if y in counters else None


def _upper_bound(
    predicate: Op, start: Facts, step: int, bound: Facts, after_step: bool, reaches: bool
) -> int | None:
    """The most that a counter which counts up can be on the back edge."""
    (start_low, start_high, _), (bound_low, bound_high, _) = start, bound
    ahead = 0 if after_step else step
    if predicate in (ops.SLT, ops.SLE) or (
        predicate in (ops.ULT, ops.ULE) and bound_low >= 0 and start_low >= 0
    ):
        last_passing = bound_high - 1 if predicate in (ops.SLT, ops.ULT) else bound_high
        return last_passing + ahead
    if predicate is not ops.NE:
        return None
    first = start_high + step - ahead
    are_constants = start_low == start_high and bound_low == bound_high
    lands = step == 1 or (are_constants and (bound_low - first) % step == 0)
    return bound_high - step + ahead if reaches or (lands and first <= bound_low) else None


def _negated(facts: Facts) -> Facts:
    low, high, _ = facts
    return -high, -low, 0


def _counter_range(phi: Value, back: int, step: int, b: Rewriter) -> tuple[int, int] | None:
    following, latch = phi.args[back], b.block.preds[back]
    test = continue_test(b.block, latch, (phi, following))
    if test is None:
        return None
    predicate, counter, limit = test
    if not _is_settled(b.current(limit), b):
        return None
    start, bound = b.known.of(phi.args[1 - back]), b.known.of(b.current(limit))
    non_negative = all(low >= 0 for low, _, _ in (start, bound))
    monotonic = following.flags & NSW or (following.flags & NUW and step > 0 and non_negative)
    # Where the test is the only way out, passing the bound would end in an overflow.
    reaches = bool(monotonic) and b.block is latch
    if step < 0:
        if predicate not in _COUNTING_DOWN:
            return None
        predicate, start, bound = _COUNTING_DOWN[predicate], _negated(start), _negated(bound)
    last = _upper_bound(predicate, start, abs(step), bound, counter is following, reaches)
    if last is None:
        return None
    low, start_high, _ = start
    high = max(start_high, last)
    least, greatest, _ = unknown(phi.type.bits)
    if step < 0:  # everything has been negated, so that the counter counts up
        greatest = -least
    if high + abs(step) > greatest and not following.flags & NSW:
        return None
    high = min(high, greatest)
    return (low, high) if step > 0 else (-high, -low)


def _ring_range(phi: Value, start: Value, following: Value) -> tuple[int, int] | None:
    """Of `i + 1 < n ? i + 1 : 0`, which says whose turn it is among n buffers. It may take several steps."""
    sizes: list[int] = []
    while following is not phi:
        if following.op is not ops.SELECT or len(sizes) == _MOST_RING_STEPS:
            return None
        test, step, restart = following.args
        size = constant_operand(test, ops.SLT_I32)
        if (
            not size
            or test.args[0] is not step
            or restart is not i32(0)
            or constant_operand(step, ops.ADD_I32) != 1
        ):
            return None
        sizes.append(size)
        following = step.args[0]
    if start.op is not ops.CONST or not sizes or max(start.imm, *sizes) >= INT32_MAX:
        return None
    return 0, max(start.imm + 1, *sizes)


def _describe_counter(phi: Value, b: Rewriter) -> None:
    header = b.block
    back = int(header.preds[1].index >= header.index)
    following = phi.args[back]
    if not phi.known and (ring := _ring_range(phi, phi.args[1 - back], following)):
        phi.known = Known(ring)
        b.known.forget(phi)
    step = step_of(phi, following)
    if step is None or header.preds[1 - back].index >= header.index or not _is_settled(b.current(step), b):
        return
    width = phi.type.bits
    start_low, start_high, start_zeros = b.known.of(phi.args[1 - back])
    step_low, step_high, step_zeros = b.known.of(b.current(step))
    found = (
        _counter_range(phi, back, signed(step.imm, width), b) if step.op is ops.CONST and step.imm else None
    )
    least, greatest, _ = unknown(width)
    if found is None and following.flags & NSW:
        found = (start_low if step_low >= 0 else least, start_high if step_high <= 0 else greatest)
    low_zeros = min(trailing_zeros(start_zeros & step_zeros), width - 1)
    known = (phi.known or Known())._replace(align=1 << low_zeros)
    if found and found != (least, greatest):
        known = known._replace(range=(found[0] % (1 << width), (found[1] + 1) % (1 << width)))
    if known != Known():
        phi.known = known
        b.known.forget(phi)


def _narrow_phi(phi: Value, b: Rewriter) -> Value:
    block = b.block
    narrow = Value(ops.PHI, I32, [], origin=phi.origin)
    for pred, arg in zip(block.preds, phi.args, strict=True):
        if pred.index < block.index:
            with b.at_end_of(pred):
                narrow.args.append(b.extract(arg, 0))
        else:
            narrow.args.append(Value(ops.EXTRACT, I32, [arg], origin=phi.origin))
            b.defer(narrow.args[-1], pred)
            b.known.add_loop_phi(narrow)
    low, high, zeros = b.known.of(phi)
    narrow.known = Known(align=1 << min(trailing_zeros(zeros), 31))
    if high - low + 1 < (1 << 32):
        narrow.known = narrow.known._replace(range=(low % (1 << 32), (high + 1) % (1 << 32)))
    narrow.uses = phi.uses
    return b.place(narrow)


@RULES.on(ops.PHI)
def small_phi(value: Value, b: Rewriter) -> Value | None:
    block = b.block
    if value.type is I1:
        return None
    if len(block.preds) == 2 and max(pred.index for pred in block.preds) >= block.index:
        _describe_counter(value, b)
    if value.type is not I64:
        return None
    if b.known.fits_unsigned(value, 32):
        return b.zext(_narrow_phi(value, b))
    return b.sext(_narrow_phi(value, b)) if b.known.fits_signed(value, 32) else None


@RULES.on(ops.LSHR_I32)
def shift_of_counter(value: Value, b: Rewriter) -> Value | None:
    """`(x + i) >> k` is `(x >> k) + (i >> k)` if i has no bits to lose, and then grows by steps as i does."""
    total, amount = value.args
    if total.op is not ops.ADD_I32 or not total.flags & NUW or amount.op is not ops.CONST or total.uses > 1:
        return None
    for counter, start in (total.args, total.args[::-1]):
        aligned = counter.op is ops.PHI and (counter.known or Known()).align >> amount.imm
        if aligned and start in b.home and b.home[start].index < b.home[counter].index:
            with b.at_end_of(b.home[start]):
                first = b.make(ops.LSHR_I32, start, amount)
            return b.make(ops.ADD_I32, first, b.make(ops.LSHR_I32, counter, amount), flags=NUW | NSW)
    return None
