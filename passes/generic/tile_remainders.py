"""Skips the remainders that wrap a tile's indices round the edge of a matrix, where none does wrap.

Needs generic IR. Only the last tile of a row can, so one test usually saves them all.

    %a = srem (or disjoint %start, %i), %n              if %a and %b are not both in [0, %n):
    %b = srem (or disjoint %start, %j), %n      ->          the remainders
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial, reduce

from llvm2amd.ir import cfg, ops
from llvm2amd.ir.core import DISJOINT, Block, Function, Value, const
from llvm2amd.ir.intrinsics import table as intrinsics
from llvm2amd.ir.types import I32
from llvm2amd.passes.generic.builder import Builder, rewrite
from llvm2amd.passes.generic.index import find
from llvm2amd.passes.manager import Context

_SMALLEST_TILE_BITS = 4


def run(function: Function, context: Context) -> bool:
    if len(find(function, context, ops.SREM, ops.UREM)) < 2:
        return False
    rows = {
        member: row for block in function.blocks for row in _rows(block) if len(row) > 1 for member in row
    }
    results: dict[Value, Value] = {}

    def expand(b: Builder, remainder: Value) -> Value:
        if remainder not in results:
            results.update(zip(rows[remainder], _unless_in_range(b, rows[remainder]), strict=True))
        return results[remainder]

    return rewrite(function, rows, expand)


def _tile_start(remainder: Value) -> Value | None:
    if remainder.op not in (ops.SREM, ops.UREM) or remainder.type is not I32:
        return None
    index, size = remainder.args
    if index.op is not ops.OR or not index.flags & DISJOINT or size.op is ops.CONST:
        return None
    shifts = (arg for arg in index.args if arg.op is ops.SHL and arg.args[1].op is ops.CONST)
    return next((shift for shift in shifts if shift.args[1].imm >= _SMALLEST_TILE_BITS), None)


def _rows(block: Block) -> Iterator[list[Value]]:
    """Remainders that follow each other directly, so that all their operands are ready at the first."""
    row: list[Value] = []
    for value in block.insts:
        start = _tile_start(value)
        if row and not (
            start is _tile_start(row[0]) and value.op is row[0].op and value.args[1] is row[0].args[1]
        ):
            yield row
            row = []
        if start:
            row.append(value)
    yield row


def _unless_in_range(b: Builder, row: list[Value]) -> list[Value]:
    indices, size = [each.args[0] for each in row], row[0].args[1]
    end = b.intrinsic(intrinsics.SMAX, I32, size, const(I32, 0)) if row[0].op.signed else size
    wraps = b.compare(ops.UGE, reduce(partial(b.intrinsic, intrinsics.UMAX, I32), indices), end)
    before, slow, join = b.block, Block(f"{b.block.name}.wraps"), Block(f"{b.block.name}.wrapped")
    cfg.branch(before, wraps, slow, join)
    cfg.jump(slow, join)
    b.block = slow
    remainders = [b.binary(row[0].op, index, size) for index in indices]
    b.block = join
    join.phis = [
        Value(ops.PHI, I32, list(pair), origin=b.origin) for pair in zip(indices, remainders, strict=True)
    ]
    return join.phis
