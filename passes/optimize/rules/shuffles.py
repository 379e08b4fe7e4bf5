"""Permutes through LDS whose lanes follow a fixed pattern, as those of `__shfl_xor` do."""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.builder import i32
from llvm2amd.ir.core import Value, const, undef
from llvm2amd.ir.intrinsics import table as intrinsics
from llvm2amd.ir.types import I1, I32
from llvm2amd.passes.analysis.known_bits import MASK32
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules

RULES: Rules = Rules()

_MAX_DEPTH = 8
_HALF_WAVE = 32
# DPP controls with which each lane reads the lane `own ^ key`.
_XOR_CONTROLS = {1: 0xB1, 2: 0x4E, 3: 0x1B, 7: 0x141, 8: 0x128, 15: 0x140}
_ROW_XMASK, _ROW = 0x160, 16
_SWIZZLE_KEEP_ALL, _SWIZZLE_XOR_SHIFT = 0x1F, 10
_EVERY_ROW = i32(15)


def _by_lane(value: Value, lanes: range, found: dict[Value, list[int]], depth: int = 0) -> list[int] | None:
    """What the value is in each lane, if it depends on nothing but the lane's number."""
    op = value.op
    if op is ops.CONST:
        return [value.imm] * len(lanes)
    counts = op in (ops.V_MBCNT_LO, ops.V_MBCNT_HI) and value.args[0] is i32(MASK32)
    if value in found or depth == _MAX_DEPTH or not (counts or op.fold or op is ops.SELECT):
        return found.get(value)
    columns = []
    for arg in value.args:
        column = _by_lane(arg, lanes, found, depth + 1)
        if column is None:
            return None
        columns.append(column)
    rows = zip(*columns, strict=True)
    if op.fold:
        results = [op.fold(*row) for row in rows]
    elif counts:
        first = _HALF_WAVE if op is ops.V_MBCNT_HI else 0
        results = [start + min(max(lane - first, 0), _HALF_WAVE) for lane, start in enumerate(columns[1])]
    else:
        results = [x if condition else y for condition, x, y in rows]
    found[value] = [result % (1 << value.type.bits) for result in results]
    return found[value]


@RULES.on(intrinsics.DS_BPERMUTE)
def butterfly(value: Value, b: Rewriter) -> Value | None:
    """All three instructions give zero for an inactive lane, and the other two need no address."""
    address, data = value.args
    lanes = range(b.context.target.wave_size)
    addresses = _by_lane(address, lanes, {})
    if addresses is None or value.type is not I32:
        return None
    key = addresses[0] // 4
    if not 0 < key < _HALF_WAVE or addresses != [4 * (lane ^ key) for lane in lanes]:
        return None
    in_row = key < _ROW and _ROW_XMASK + key in b.context.isa.dpp_controls
    control = _XOR_CONTROLS.get(key, _ROW_XMASK + key if in_row else 0)
    if control:
        operands = undef(I32), data, i32(control), _EVERY_ROW, _EVERY_ROW, const(I1, 1)
        moved = b.intrinsic(intrinsics.UPDATE_DPP, I32, *operands)
    else:
        moved = b.intrinsic(
            intrinsics.DS_SWIZZLE, I32, data, i32((key << _SWIZZLE_XOR_SHIFT) | _SWIZZLE_KEEP_ALL)
        )
    moved.divergent = value.divergent
    return moved
