"""Masks and shifts all the bytes of a dword at once, where each then becomes a float.

Needs uniformity and exact use counts. The conversion can pick its byte, or with SDWA its half, for nothing.
This is how quantised weights are read. Leaves no dead code.

    %a = cvt (%w >> 4) & 15                     %n = (%w >> 4) & 0x0f0f0f0f
    %b = cvt (%w >> 12) & 15 ...        ->      %a = cvt byte 0 of %n;  %b = cvt byte 1 of %n ...
"""

from __future__ import annotations

import struct
from typing import NamedTuple

from llvm2amd.ir import ops
from llvm2amd.ir.bits import low_mask, lowest_set_bit, signed
from llvm2amd.ir.core import Block, Function, Value
from llvm2amd.ir.sweep import sweep
from llvm2amd.ir.types import I32
from llvm2amd.passes.analysis.known_bits import MASK32
from llvm2amd.passes.analysis.loops import loops
from llvm2amd.passes.manager import Context
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules

_CONVERSIONS = (ops.V_CVT_F32_U32, ops.V_CVT_F32_I32)
_MAX_DEPTH = 6
_MOST_FIELDS = 3
_EXACT_FLOATS = 1 << 23

Field = tuple[Value, int, int]  # (dword >> shift) & mask, where a negative shift is to the left


class _Element(NamedTuple):
    """A number that is one lane of the `or` of some fields, plus a constant."""

    fields: tuple[Field, ...]  # as they are for lane 0
    width: int  # of a lane
    lane: int
    bias: int
    work: frozenset[Value]  # what computes it now


class _Reader:
    """Takes an expression apart into fields that have no bit in common."""

    def __init__(self) -> None:
        self.fields: list[Field] = []
        self.work: set[Value] = set()
        self.bias = 0

    def read(self, value: Value, shift: int, mask: int, depth: int) -> None:
        """Add the fields of `(value >> shift) & mask`."""
        mask &= _shifted(MASK32, shift)
        if not mask:
            return
        op, args = value.op, value.args
        opens = depth < _MAX_DEPTH and len(args) > 1
        amount = args[1].imm if opens and args[1].op is ops.CONST else -1
        if op is ops.CONST:
            self.bias |= _shifted(value.imm, shift) & mask
            return
        if op is ops.AND_I32 and amount >= 0:
            self.read(args[0], shift, mask & _shifted(amount, shift), depth + 1)
        elif op in (ops.LSHR_I32, ops.SHL_I32) and 0 <= amount < 32:
            self.read(args[0], shift + (amount if op is ops.LSHR_I32 else -amount), mask, depth + 1)
        elif op is ops.UBFE_I32 and 0 <= amount < 32:
            self.read(args[0], shift + amount, mask & _shifted(low_mask(args[2].imm), shift), depth + 1)
        elif op is ops.OR_I32 and opens:
            self.read(args[0], shift, mask, depth + 1)
            self.read(args[1], shift, mask, depth + 1)
        else:
            self.fields.append((value, shift, mask))
            return
        self.work.add(value)

    def read_sum(self, value: Value, depth: int) -> bool:
        """False if two of its parts may have a bit in common, so that their `or` is not their sum."""
        if value.op is ops.ADD_I32 and depth < _MAX_DEPTH:
            self.work.add(value)
            return self.read_sum(value.args[0], depth + 1) and self.read_sum(value.args[1], depth + 1)
        earlier, bias, self.bias = len(self.fields), self.bias, 0
        self.read(value, 0, MASK32, depth)
        own = _bits(self.fields[earlier:])
        apart = not own & (self.bias | _bits(self.fields[:earlier]))
        self.bias = (self.bias + bias) & MASK32
        return apart


def _shifted(bits: int, shift: int) -> int:
    return bits >> shift if shift >= 0 else (bits << -shift) & MASK32


def _bits(fields: list[Field]) -> int:
    bits = 0
    for _, _, mask in fields:
        bits |= mask
    return bits


def _element(conversion: Value, widest: int) -> _Element | None:
    reader = _Reader()
    if not reader.read_sum(conversion.args[0], 0) or not 0 < len(reader.fields) <= _MOST_FIELDS:
        return None
    bias = signed(reader.bias, 32) if conversion.op is ops.V_CVT_F32_I32 else reader.bias
    width = 8 if _bits(reader.fields) < (1 << 8) else 16
    if _bits(reader.fields) >> widest or abs(bias) >= _EXACT_FLOATS:
        return None
    _, shift, mask = reader.fields[0]
    lane = (shift + lowest_set_bit(mask)) // width
    fields = tuple([(dword, shift - lane * width, mask) for dword, shift, mask in reader.fields])
    if any(abs(shift) >= 32 for _, shift, _ in fields):
        return None
    return _Element(fields, width, lane, bias, frozenset(reader.work))


def _pays(elements: list[_Element]) -> bool:
    """Shifts that other elements share are not counted, as they may have to stay."""
    fields = elements[0].fields
    saved = sum(each.uses == 1 for element in elements for each in element.work)
    spent = sum(2 if shift else 1 for _, shift, _ in fields) + sum(bool(each.bias) for each in elements)
    return len({element.lane for element in elements}) > 1 and saved >= spent


def _chosen(block: Block, widest: int) -> dict[Value, _Element]:
    alike: dict[tuple[tuple[Field, ...], int], dict[Value, _Element]] = {}
    for value in block.insts:
        converts = value.op in _CONVERSIONS and value.divergent and not value.detail
        if converts and (element := _element(value, widest)):
            alike.setdefault((element.fields, element.width), {})[value] = element
    return {value: each for row in alike.values() if _pays(list(row.values())) for value, each in row.items()}


def _convert(element: _Element, b: Rewriter) -> Value:
    every_lane = MASK32 // low_mask(element.width)
    whole: Value | None = None
    for dword, shift, mask in element.fields:
        part = b.current(dword)
        if shift:
            part = b.make(ops.LSHR_I32 if shift > 0 else ops.SHL_I32, part, abs(shift))
        if mask * every_lane != MASK32:
            part = b.make(ops.AND_I32, part, mask * every_lane)
        whole = part if whole is None else b.make(ops.OR_I32, part, whole)
    assert whole
    if element.width == 8:
        number = b.valu(f"v_cvt_f32_ubyte{element.lane}", I32, whole)
    else:
        half = b.make(ops.LSHR_I32, whole, 16) if element.lane else b.make(ops.AND_I32, whole, low_mask(16))
        number = b.valu("v_cvt_f32_u32", I32, half)
    bias = int.from_bytes(struct.pack("<f", element.bias), "little")
    return b.make(ops.FADD_F32, number, bias) if bias else number


def unpack_bytewise(function: Function, context: Context) -> bool:
    if context.module.sets_mode:  # Rounding down, a number and a bias that cancel would give -0.
        return False
    widest = 16 if context.target.has("sdwa") else 8
    elements = {value: each for block in function.blocks for value, each in _chosen(block, widest).items()}
    if not elements:
        return False

    def from_lane(conversion: Value, b: Rewriter) -> Value | None:
        return _convert(elements[conversion], b) if conversion in elements else None

    rules = Rules({op: [from_lane] for op in _CONVERSIONS})
    Rewriter(function, context, rules, context.analysis(loops, function)).run(only=_CONVERSIONS)
    sweep(function)
    return True
