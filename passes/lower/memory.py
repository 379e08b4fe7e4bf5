"""Loads and stores cut to the sizes that the hardware has, and atomics."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from llvm2amd.ir.core import NO_ATTRIBUTES, Attributes, Value
from llvm2amd.ir.memory import Access
from llvm2amd.ir.types import (
    CONSTANT,
    CONSTANT32,
    FAT_BUFFER,
    FLAT,
    GLOBAL,
    I32,
    LDS,
    PRIVATE,
    RESOURCE,
    VOID,
    Type,
    dwords,
    integer,
    pointer,
    vector,
)
from llvm2amd.passes.generic.builder import alignment_at
from llvm2amd.passes.generic.hardware_atomics import hardware_atomic
from llvm2amd.passes.lower import packing, words
from llvm2amd.passes.lower.builder import ZERO, Builder, container, word, word_count
from llvm2amd.passes.lower.pointers import require_plain_pointer, split_fat_pointer, widen_constant_pointer
from llvm2amd.passes.lower.rules import whole_rule

_SPACES = frozenset({FLAT, GLOBAL, LDS, CONSTANT, PRIVATE})
VOLATILE_BIT = 1 << 31  # of a buffer intrinsic's last argument
# Each size of access, with the alignment that it needs in LDS. Elsewhere any will do.
_LDS_ALIGNMENT = {16: 8, 12: 16, 8: 4, 4: 1, 2: 1, 1: 1}


def _address(b: Builder, inst: Value) -> tuple[Value, Access]:
    address, access = inst.args[0], inst.access
    assert access is not None
    if access.space in _SPACES or (access.space == FAT_BUFFER and not access.ordering):
        return b.scalar(address), access
    if access.space == CONSTANT32:
        return widen_constant_pointer(b, b.scalar(address)), access._replace(space=CONSTANT)
    require_plain_pointer(b, address.type)
    raise b.unsupported(f"memory in address space {access.space} is not supported")


@lru_cache(maxsize=1024)
def _chunks(access: Access, total: int, start: int) -> Sequence[tuple[int, Access, Type]]:
    """The offset, access and low type of each piece of the `total` bytes that lie `start` bytes in."""
    chunks = []
    offset, end = start, start + total
    while offset < end:
        align = alignment_at(access.align, offset)
        size = next(
            size
            for size, needed in _LDS_ALIGNMENT.items()
            if size <= end - offset and (align >= needed or access.space != LDS)
        )
        chunks.append((offset, access._replace(size=size, align=align), dwords(word_count(8 * size))))
        offset += size
    return chunks


def _access(b: Builder, op: str, type: Type, args: list[Value], offset: int, access: Access) -> Value:
    if access.space == FAT_BUFFER:
        return _buffer_access(b, op, type, args, offset, access)
    value = Value(op, type, args, offset, 0, b.origin, "", NO_ATTRIBUTES, access)
    b.block.insts.append(value)
    return value


def _buffer_access(b: Builder, op: str, type: Type, args: list[Value], offset: int, access: Access) -> Value:
    """A load or store through a fat pointer is the buffer intrinsic of the same size."""
    address, _, *data = args
    resource, start = split_fat_pointer(b, address)
    policy = word(VOLATILE_BIT if access.volatile else 0)
    value = b.emit("intrinsic", type, [*data, resource, b.add(start, offset), ZERO, policy])
    moved = integer(8 * access.size) if access.size <= 4 else vector(I32, access.size // 4)
    value.name = f"amdgcn.raw.ptr.buffer.{op}"
    value.attrs = {"types": (*([VOID] if data else []), moved, pointer(RESOURCE), I32, I32, I32)}
    return value


def known_facts(inst: Value) -> Attributes:
    """What the attributes of a generic value say that still holds of its low form."""
    if not inst.attrs or inst.type.fields or inst.type.bits not in (32, 64):
        return NO_ATTRIBUTES
    facts = {"align": inst.attrs["align"]} if "align" in inst.attrs else {}
    low, end = inst.attrs.get("range", (0, 0))
    return facts | {"range": (low, end)} if 0 <= low < end else facts


def _load_member(b: Builder, base: Value, access: Access, type: Type, start: int) -> list[Value]:
    loads = [
        _access(b, "load", low, [base, ZERO], offset, chunk)
        for offset, chunk, low in _chunks(access, (type.bits + 7) // 8, start)
    ]
    if len(loads) == 1 and not type.fields and type.bits > 1:
        return loads
    pieces = [piece for load in loads for piece in b.split(load)]
    if (type.bits + 7) // 8 % 4 == 3:
        pieces[-2:] = [packing.pack_halves(b, *pieces[-2:])]
    return packing.from_dwords(b, pieces, type)


@whole_rule("load")
def _load(b: Builder, inst: Value) -> list[Value]:
    base, access = _address(b, inst)
    leaves: list[Value] = []
    for member, offset in packing.members(inst.type):
        leaves += _load_member(b, base, access, member, offset)
    if (facts := known_facts(inst)) and leaves[0].op == "load":
        leaves[0].attrs = facts
    return leaves


def _store_member(
    b: Builder, base: Value, access: Access, type: Type, start: int, leaves: Sequence[Value]
) -> None:
    pieces = packing.pack(b, leaves, type.element.bits)
    if type.bits % 8:
        pieces[-1] = words.extend(b, pieces[-1], type.bits % 32, False)
    for offset, chunk, low in _chunks(access, (type.bits + 7) // 8, start):
        first, byte = divmod(offset - start, 4)
        data = b.lshr(pieces[first], 8 * byte) if byte else b.collect(pieces[first : first + low.bits // 32])
        if data.op != "undef" or not access.simple:
            _access(b, "store", VOID, [base, ZERO, data], offset, chunk)


@whole_rule("store")
def _store(b: Builder, inst: Value) -> list[Value]:
    base, access = _address(b, inst)
    stored = inst.args[1]
    for member, offset, leaves in packing.split_members(stored.type, b.leaves[stored]):
        _store_member(b, base, access, member, offset, leaves)
    return []


def _atomic(b: Builder, inst: Value, operands: list[Value]) -> Value:
    base, access = _address(b, inst)
    type = inst.args[1].type
    name = hardware_atomic(inst, b.context)
    if name is None:
        raise b.unsupported(f"{b.target.name} has no atomic {inst.name or inst.op} of {type} in this memory")
    value = _access(b, "atomic", container(type), [base, ZERO, *operands], 0, access)
    value.name = name
    return value


@whole_rule("atomicrmw")
def _read_modify_write(b: Builder, inst: Value) -> list[Value]:
    old = _atomic(b, inst, [packing.to_container(b, inst.args[1])])
    return packing.from_container(b, old, inst.type)


@whole_rule("cmpxchg")
def _compare_exchange(b: Builder, inst: Value) -> list[Value]:
    expected, new = b.scalar(inst.args[1]), b.scalar(inst.args[2])
    old = _atomic(b, inst, [new, expected])
    return [old, words.compare(b, "eq", old, expected)]


@whole_rule("llvm.prefetch")
def _prefetch(b: Builder, inst: Value) -> list[Value]:
    """Only a hint, which may always be dropped."""
    return []


@whole_rule("fence")
def _fence(b: Builder, inst: Value) -> list[Value]:
    fence = b.emit("fence", VOID, [])
    fence.access, fence.attrs = inst.access, inst.attrs
    return []
