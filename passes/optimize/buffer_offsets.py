"""Derives the offsets of buffer accesses that differ by constants from the least of them, in each block.

Needs uniformity. An offset may be masked, which is to choose between it and one that is out of range. The
difference goes into the instruction if the sum cannot wrap, and takes one addition otherwise.

    load (%m ? (%r + %c) << 2 : OUT)                    %o = %m ? (%r + %c) << 2 : OUT;  load %o
    load (%m ? (%r + (%c | 8)) << 2 : OUT)      ->      load %o, offset 32
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from llvm2amd.ir import ops
from llvm2amd.ir.bits import signed
from llvm2amd.ir.builder import i32
from llvm2amd.ir.core import DISJOINT, Block, Function, Value
from llvm2amd.ir.intrinsics import table as intrinsics
from llvm2amd.ir.intrinsics.row import Buffer, ToLds, lowering_as
from llvm2amd.ir.sweep import sweep
from llvm2amd.passes.analysis.known_bits import MASK32, KnownBits, unsigned_range
from llvm2amd.passes.analysis.loops import loops
from llvm2amd.passes.manager import Context
from llvm2amd.passes.optimize.linear import is_disjoint
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules

_SUMMING = frozenset({ops.ADD_I32, ops.OR_I32, ops.SHL_I32, ops.SELECT})
_MAX_STEPS = 24
_OUT_OF_RANGE = 1 << 31
_RAW_CHECK = 3 << 28  # in a resource's last dword, from gfx10 on: compare the offset alone with the size
_ADDS_LANE = 1 << 23


class _Offset(NamedTuple):
    """An access's offset, without its mask, as a sum of scaled values and a constant."""

    whole: Value
    terms: frozenset[tuple[Value, int]]
    constant: int
    inner: frozenset[Value]  # the operations that were taken apart


def share_buffer_offsets(function: Function, context: Context) -> bool:
    known = KnownBits(function)
    steps: dict[Value, tuple[_Offset, int]] = {}
    for block in function.blocks:
        for row in _rows(block, known):
            least = min(row.values(), key=lambda offset: offset.constant)
            steps.update(
                (access, (least, offset.constant - least.constant)) for access, offset in row.items()
            )
    if steps:
        _Sharer(function, context, steps).run(only=_SUMMING | {access.op for access in steps})
        sweep(function)
    return bool(steps)


def _position(access: Value) -> int | None:
    """Of the lane's offset among the arguments."""
    if access.op.key is Buffer:
        return len(access.args) - 3
    return len(access.args) - 4 if access.op.key is ToLds and lowering_as(access.op, ToLds).buffer else None


def _is_masked(offset: Value) -> bool:
    return offset.op is ops.SELECT and offset.args[2].op is ops.CONST


def _rows(block: Block, known: KnownBits) -> list[dict[Value, _Offset]]:
    rows: dict[Hashable, dict[Value, _Offset]] = {}
    for access in block.insts:
        if access.access and (position := _position(access)) is not None:
            given = access.args[position]
            offset = _as_sum(given.args[1] if _is_masked(given) else given, known)
            if offset.whole.divergent:
                rows.setdefault(offset.terms, {})[access] = offset
    return [row for row in rows.values() if len({offset.constant for offset in row.values()}) > 1]


def _as_sum(whole: Value, known: KnownBits) -> _Offset:
    terms: dict[Value, int] = {}
    inner: list[Value] = []
    constant, pending = 0, [(whole, 1)]
    while pending:
        value, scale = pending.pop()
        op, opens = value.op, len(inner) < _MAX_STEPS
        if op is ops.CONST:
            constant += value.imm * scale
        elif opens and op is ops.SHL_I32 and value.args[1].op is ops.CONST:
            inner.append(value)
            pending.append((value.args[0], scale << (value.args[1].imm % 32)))
        elif opens and (op is ops.ADD_I32 or (op is ops.OR_I32 and is_disjoint(value, known))):
            inner.append(value)
            pending += [(arg, scale) for arg in value.args]
        else:
            terms[value] = (terms.get(value, 0) + scale) & MASK32
    return _Offset(whole, frozenset(terms.items()), signed(constant & MASK32, 32), frozenset(inner))


class _Sharer(Rewriter):
    def __init__(self, function: Function, context: Context, steps: dict[Value, tuple[_Offset, int]]) -> None:
        super().__init__(function, context, Rules(), context.analysis(loops, function))
        self._steps = steps
        # The walk changes arguments, and the least offset may stand later than the first access of its row.
        self._operands = {value: value.args for least, _ in steps.values() for value in least.inner}
        self._anchors: dict[tuple[Value, Block], Value] = {}

    def visit(self, value: Value) -> Value:
        position = _position(value)
        if value not in self._steps or position is None:
            return self.place(value)
        least, step = self._steps[value]
        if (least.whole, self.block) not in self._anchors:
            self._anchors[least.whole, self.block] = self._without_promises(least.whole, least.inner)
        offset, given = self._anchors[least.whole, self.block], value.args[position]
        if self._fits_instruction(value, given, offset, step):
            value.imm += step
        elif step:
            offset = self.make(ops.ADD_I32, offset, i32(step))
        if _is_masked(given):
            offset = self.select(given.args[0], offset, given.args[2])
        value.args = [*value.args[:position], offset, *value.args[position + 1 :]]
        return self.append(value)

    def _without_promises(self, value: Value, inner: frozenset[Value]) -> Value:
        """An offset that breaks a promise is poison. That did no harm while it was masked and unshared."""
        if value not in inner:
            return self.current(value)
        x, y = (self._without_promises(arg, inner) for arg in self._operands[value])
        if value.op is ops.OR_I32 and not self.known.ones(x) & self.known.ones(y):
            return self.make(ops.OR_I32, x, y, flags=DISJOINT)
        return self.make(ops.SHL_I32 if value.op is ops.SHL_I32 else ops.ADD_I32, x, y)

    def _fits_instruction(self, access: Value, given: Value, anchor: Value, step: int) -> bool:
        """The hardware adds the instruction's offset without wrapping, and to an LDS address as well."""
        if access.op.key is not Buffer or access.imm + step > self.context.target.offset_range("buffer")[1]:
            return False
        if unsigned_range(self.known.of(anchor), 32)[1] + step > MASK32:
            return False
        return not _is_masked(given) or (given.args[2].imm == _OUT_OF_RANGE and self._ends_early(access))

    def _ends_early(self, access: Value) -> bool:
        """Is every offset from `_OUT_OF_RANGE` up beyond the end of the buffer?"""
        target = self.context.target
        is_raw = access.op in (intrinsics.BUFFER_LOAD, intrinsics.BUFFER_STORE)
        if not is_raw or access.args[-2] is not i32(0):
            return False
        resource = access.args[-4]
        if resource.op is not ops.COLLECT or target.has("wide_buffer_records"):
            return False
        _, address_and_stride, size, flags = resource.args
        if size.op is not ops.CONST or flags.op is not ops.CONST or size.imm > _OUT_OF_RANGE:
            return False
        checks = flags.imm & (_RAW_CHECK | _ADDS_LANE) == (
            _RAW_CHECK if target.has("buffer_check_select") else 0
        )
        return checks and self.known.fits_unsigned(address_and_stride, 16)
