"""Between one value per element and the dwords that hold them side by side.

Taking a dword apart leaves shifts that `pack` sees through, so elements that only move cost nothing.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from functools import lru_cache

from llvm2amd.ir import ops
from llvm2amd.ir.bits import low_mask
from llvm2amd.ir.core import Value, const
from llvm2amd.ir.types import I1, I32, Type
from llvm2amd.passes.lower import words
from llvm2amd.passes.lower.bounds import shift_of
from llvm2amd.passes.lower.builder import UNDEF, ZERO, Lowerer, container, leaf_types, word_count

SCALAR_KINDS = ("int", "float", "ptr")
_HALF = const(I32, 16)
_PERM_ZERO = 12  # the selector with which v_perm_b32 gives a zero byte


def _in_place(fields: Sequence[Value], bits: int) -> Value | None:
    """The dword that already has these fields in this order, or the constant that they make."""
    whole, number = UNDEF, 0
    for index, field in enumerate(fields):
        if field is UNDEF:
            continue
        if field.op is ops.CONST:
            source, number = ZERO, number | ((field.imm & low_mask(bits)) << (index * bits))
        else:
            source, offset = shift_of(field) if index else (field, 0)
            if offset != index * bits:
                return None
        if whole is not UNDEF and whole is not source:
            return None
        whole = source
    return const(I32, number) if whole is ZERO else whole


def starts_packed(leaves: Sequence[Value], bits: int) -> bool:
    """Does the first dword of a vector take no instruction to pack?"""
    return _in_place(leaves[: 32 // bits], bits) is not None


def pack_halves(b: Lowerer, low: Value, high: Value) -> Value:
    if high.op is ops.LSHR_I32 and high.args[0] is low and high.args[1] is _HALF:
        return low
    if whole := _in_place((low, high), 16):
        return whole
    if low is UNDEF:
        return b.shl(high, 16)
    paired = ops.PAIRED_CONVERSIONS.get(low.op)
    if paired and high.op is low.op and paired.name in b.isa:
        return b.valu(paired.name, I32, low.args[0], high.args[0])
    return b.emit(ops.PACK_I16, I32, [low, high])


def _pack_bytes(b: Lowerer, fields: Sequence[Value]) -> Value:
    if whole := _in_place(fields, 8):
        return whole
    sources: list[Value] = []
    selector = 0
    for index, field in enumerate(fields):
        choice = _PERM_ZERO
        if field is not UNDEF and field is not ZERO:
            source, offset = shift_of(field)
            if offset % 8:
                source, offset = field, 0
            if source not in sources:
                sources.append(source)
            choice = 4 * sources.index(source) + offset // 8
        selector |= choice << (8 * index)
    if len(sources) > 2:
        return pack_halves(b, _pack_bytes(b, fields[:2]), _pack_bytes(b, fields[2:]))
    return b.valu("v_perm_b32", I32, sources[-1], sources[0], selector)


def _pack_odd(b: Lowerer, leaves: Sequence[Value], bits: int) -> list[Value]:
    packed = [ZERO] * (word_count(bits * len(leaves)) + 1)
    for index, leaf in enumerate(leaves):
        start, offset = divmod(index * bits, 32)
        if leaf.type is I1:
            packed[start] = b.or_(packed[start], b.select(leaf, 1 << offset, 0))
            continue
        # A poison element must keep its mask, or it would spill into its neighbour.
        frozen = b.collect(
            [each if each.op is ops.CONST else b.emit(ops.FREEZE, I32, [each]) for each in b.split(leaf)]
        )
        for position, piece in enumerate(b.split(words.extend(b, frozen, bits, False)), start):
            packed[position] = b.or_(packed[position], b.shl(piece, offset))
            if offset and 32 * (position + 1) < (index + 1) * bits:
                packed[position + 1] = b.lshr(piece, 32 - offset)
    return packed[:-1]


def pack(b: Lowerer, leaves: Sequence[Value], bits: int) -> list[Value]:
    """The dwords that hold elements of `bits` bits with no gaps. Spare bits at the end are undefined."""
    if bits == 32:
        return list(leaves)
    if bits % 32 == 0 or (len(leaves) == 1 and bits > 1):
        return [piece for leaf in leaves for piece in b.split(leaf)]
    if bits == 16:
        pairs = zip(leaves[::2], [*leaves[1::2], UNDEF], strict=False)
        return [pack_halves(b, low, high) for low, high in pairs]
    if bits == 8:
        return [_pack_bytes(b, leaves[start : start + 4]) for start in range(0, len(leaves), 4)]
    return _pack_odd(b, leaves, bits)


def _field(b: Lowerer, pieces: Sequence[Value], position: int, bits: int) -> Value:
    """An i32 that starts with at most 32 bits from that position."""
    index, offset = divmod(position, 32)
    piece = pieces[index]
    if offset + bits > 32:
        return b.funnel(pieces[index + 1], piece, offset)
    if piece.op is ops.CONST:
        return const(I32, (piece.imm >> offset) % (1 << bits))
    if piece.op is ops.PACK_I16 and offset % 16 + bits <= 16:
        piece, offset = piece.args[offset // 16], offset % 16
    if not offset or piece is UNDEF:
        return piece
    return b.emit(ops.LSHR_I32, I32, [piece, const(I32, offset)])


def unpack(b: Lowerer, pieces: Sequence[Value], bits: int, count: int) -> list[Value]:
    """The inverse of `pack`."""
    if bits == 32:
        return list(pieces[:count])
    starts = range(0, bits * count, bits)
    if bits == 1:
        return [words.compare(b, ops.NE, b.and_(pieces[at // 32], 1 << (at % 32)), 0) for at in starts]
    if bits < 32:
        return [_field(b, pieces, start, bits) for start in starts]
    return [
        b.collect([_field(b, pieces, start + done, min(bits - done, 32)) for done in range(0, bits, 32)])
        for start in starts
    ]


def to_dwords(b: Lowerer, value: Value) -> list[Value]:
    """A generic scalar or vector, packed."""
    return pack(b, b.leaves[value], value.type.element.bits)


def from_dwords(b: Lowerer, pieces: Sequence[Value], type: Type) -> list[Value]:
    return unpack(b, pieces, type.element.bits, type.count or 1)


def to_container(b: Lowerer, value: Value) -> Value:
    """A generic scalar or vector as one low value."""
    return b.collect(to_dwords(b, value)) if value.type.fields else b.scalar(value)


def from_container(b: Lowerer, low: Value, type: Type) -> list[Value]:
    return from_dwords(b, b.split(low), type) if type.fields else [low]


@lru_cache(maxsize=256)
def members(type: Type) -> tuple[tuple[Type, int], ...]:
    """The scalars and vectors that make up a type, each with its offset in memory."""
    if type.kind == "struct":
        parts = zip(type.fields, type.offsets, strict=True)
    elif type.kind == "array":
        parts = zip([type.element] * type.count, itertools.count(0, type.stride))
    else:
        return () if type.kind == "void" else ((type, 0),)
    return tuple((member, start + offset) for part, start in parts for member, offset in members(part))


def split_members(type: Type, leaves: Sequence[Value]) -> Iterator[tuple[Type, int, Sequence[Value]]]:
    """`members`, each with its share of the leaves."""
    start = 0
    for member, offset in members(type):
        end = start + (member.count or 1)
        yield member, offset, leaves[start:end]
        start = end


def _stays_packed(type: Type) -> bool:
    return type.element.bits in (8, 16) or type.element.bits > 64


def _is_one_register(type: Type) -> bool:
    return type.bits <= 64 and type.kind in SCALAR_KINDS


@lru_cache(maxsize=256)
def register_types(type: Type) -> Sequence[Type]:
    """The i1, i32 and i64 values that carry a type through a phi or a select."""
    types = []
    for member, _ in members(type):
        if _stays_packed(member):
            types += [I32] * word_count(member.bits)
        else:
            types += [container(leaf) for leaf in leaf_types(member)]
    return types


def to_registers(b: Lowerer, value: Value) -> list[Value]:
    if _is_one_register(value.type):
        return b.leaves[value]
    registers: list[Value] = []
    for member, _, leaves in split_members(value.type, b.leaves[value]):
        registers += pack(b, leaves, member.element.bits) if _stays_packed(member) else leaves
    return registers


def from_registers(b: Lowerer, registers: Sequence[Value], type: Type) -> list[Value]:
    if _is_one_register(type):
        return list(registers)
    leaves: list[Value] = []
    start = 0
    for member, _ in members(type):
        packed = _stays_packed(member)
        end = start + (word_count(member.bits) if packed else member.count or 1)
        leaves += from_dwords(b, registers[start:end], member) if packed else registers[start:end]
        start = end
    return leaves
