"""Keeps stack objects in registers, when their addresses go nowhere but into loads and stores.

An object accessed only at constant offsets is cut into scalars: `store 1, %x; load %x` is just 1,
with phis where paths meet. A small one with variable indices becomes a vector, and `load (gep %a, %i)`
an extractelement.
"""

from __future__ import annotations

from functools import partial
from math import gcd
from typing import NamedTuple

from llvm2amd.ir import ops
from llvm2amd.ir.bits import signed
from llvm2amd.ir.core import Function, Value, access_of, const, undef
from llvm2amd.ir.details import Known, Scales
from llvm2amd.ir.sweep import sweep
from llvm2amd.ir.types import I32, Type, integer, vector
from llvm2amd.passes.generic.builder import Builder, leaves, rewrite
from llvm2amd.passes.generic.frame import allocated_bytes
from llvm2amd.passes.generic.index import find
from llvm2amd.passes.generic.ssa import Variables
from llvm2amd.passes.manager import Context

# An access at a variable index costs a compare and a select for each element.
_MOST_ELEMENTS = 16
_WIDEST_CELL = 4
_MOST_ROUNDS = 8  # a round frees the objects whose addresses were kept in those that it promoted


class _Place(NamedTuple):
    """An address: `offset`, plus each index times its scale, into an alloca."""

    alloca: Value
    offset: int = 0
    terms: tuple[tuple[Value, int], ...] = ()


class _Slice(NamedTuple):
    """The scalar or vector that an access, or one member of it, moves."""

    place: _Place
    type: Type
    align: int


def run(function: Function, context: Context) -> bool:
    rounds = 0
    while rounds < _MOST_ROUNDS and _promote(function, context):
        rounds += 1
        context.invalidate()
    return rounds > 0


def _promote(function: Function, context: Context) -> bool:
    allocas = [value for value in find(function, context, ops.ALLOCA) if value.args[0].op is ops.CONST]
    if not allocas:
        return False
    places, accesses = _trace(function, allocas)
    variables = Variables()
    homes: dict[Value, _Scalars | _Vector] = {}
    for alloca, users in accesses.items():
        slices = [each for user in users for each in _slices(user, places[user.args[0]])]
        if home := _find_home(alloca, slices, variables):
            homes[alloca] = home
    if not homes:
        return False
    promoted = [user for alloca in homes for user in accesses[alloca]]
    rewrite(function, promoted, partial(_expand, places, homes))
    variables.resolve(function)
    sweep(function)
    return True


def _expand(
    places: dict[Value, _Place], homes: dict[Value, _Scalars | _Vector], builder: Builder, access: Value
) -> Value | None:
    place = places[access.args[0]]
    home, whole = homes[place.alloca], undef(access.type)
    for each, (_, _, path) in zip(_slices(access, place), leaves(_data_type(access)), strict=True):
        if access.op is ops.LOAD:
            whole = builder.with_member(whole, path, home.read(builder, each))
        else:
            home.write(builder, each, builder.member(access.args[1], path, each.type))
    return whole if access.op is ops.LOAD else None


def _trace(function: Function, allocas: list[Value]) -> tuple[dict[Value, _Place], dict[Value, list[Value]]]:
    """Where each derived pointer points, and the accesses to each alloca whose address does not escape."""
    places = {alloca: _Place(alloca) for alloca in allocas}
    accesses: dict[Value, list[Value]] = {alloca: [] for alloca in allocas}
    others: list[Value] = []
    for block in function.blocks:
        for value in block.values():
            place = places.get(value.args[0]) if value.args else None
            if place and value.op in (ops.GEP, ops.ADDRSPACECAST) and value.type.kind == "ptr":
                scales = value.detail_of(Scales) if value.op is ops.GEP else ()
                terms = tuple(zip(value.args[1:], scales, strict=True))
                places[value] = _Place(place.alloca, place.offset + value.imm, place.terms + terms)
            elif place and value.op in (ops.LOAD, ops.STORE) and not access_of(value).volatile:
                accesses[place.alloca].append(value)
                others += value.args[1:]
            else:
                others += value.args
    for escaped in filter(places.__contains__, others):
        accesses.pop(places[escaped].alloca, None)
    return places, accesses


def _data_type(access: Value) -> Type:
    return access.type if access.op is ops.LOAD else access.args[1].type


def _slices(access: Value, place: _Place) -> list[_Slice]:
    """Indices that have become constants, as they do when a variable is promoted, join the offset."""
    start = place.offset + sum(
        signed(i.imm, i.type.bits) * scale for i, scale in place.terms if i.op is ops.CONST
    )
    terms, align = tuple(term for term in place.terms if term[0].op is not ops.CONST), access_of(access).align
    return [
        _Slice(_Place(place.alloca, start + offset, terms), type, gcd(align, offset))
        for type, offset, _ in leaves(_data_type(access))
    ]


def _bytes(type: Type) -> int:
    return (type.bits + 7) // 8


def _find_home(alloca: Value, slices: list[_Slice], variables: Variables) -> _Scalars | _Vector | None:
    size = allocated_bytes(alloca)
    if not any(each.place.terms for each in slices):
        inside = all(0 <= each.place.offset <= size - _bytes(each.type) for each in slices)
        return _Scalars(slices, variables) if inside else None
    cell = gcd(size, *(_bytes(each.type) for each in slices), *(_granularity(each) for each in slices))
    cell = min(cell & -cell, 2 * _WIDEST_CELL)
    inside = all(each.place.terms or 0 <= each.place.offset <= size - _bytes(each.type) for each in slices)
    if not inside or not 1 < size // cell <= _MOST_ELEMENTS:
        return None
    return _Vector(vector(integer(cell * 8), size // cell), variables)


def _granularity(each: _Slice) -> int:
    """A number that divides the offset, whatever the indices are."""
    place = each.place
    by_arithmetic = gcd(place.offset, *(scale for _, scale in place.terms))
    by_alignment = min(each.align, (place.alloca.known or Known()).align)
    return by_arithmetic if by_arithmetic % by_alignment == 0 else by_alignment


def _to_cells(builder: Builder, value: Value, cell: Type) -> list[Value]:
    if value.type.bits % 8:
        bits = builder.reinterpret(value, integer(value.type.bits))
        value = builder.resize(bits, integer(_bytes(value.type) * 8))
    return builder.split(value, cell)


def _from_cells(builder: Builder, cells: list[Value], type: Type) -> Value:
    if type.bits % 8 == 0:
        return builder.join(cells, type)
    bits = builder.resize(builder.join(cells, integer(_bytes(type) * 8)), integer(type.bits))
    return builder.reinterpret(bits, type)


class _Scalars:
    """Slices that overlap share equal cells, a variable each. One always moved whole keeps its type."""

    def __init__(self, slices: list[_Slice], variables: Variables) -> None:
        self.variables = variables
        self.cells: dict[int, int] = {}  # the variable that starts at each offset
        for run in _overlapping(slices):
            start, first = run[0]
            end = max(offset + _bytes(type) for offset, type in run)
            if all(offset == start and type.bits == first.bits for offset, type in run):
                pointers = (type for _, type in run if type.kind == "ptr")  # keep their provenance
                self.cells[start] = variables.new(next(pointers, first))
                continue
            size = gcd(_WIDEST_CELL, *(offset - start for offset, _ in run), *(_bytes(t) for _, t in run))
            self.cells |= {offset: variables.new(integer(size * 8)) for offset in range(start, end, size)}

    def _covering(self, each: _Slice) -> tuple[list[int], Type]:
        start = each.place.offset
        cell = self.variables.types[self.cells[start]]
        return [self.cells[offset] for offset in range(start, start + _bytes(each.type), _bytes(cell))], cell

    def read(self, builder: Builder, each: _Slice) -> Value:
        covering, cell = self._covering(each)
        cells = [self.variables.read(builder, variable) for variable in covering]
        whole = cell.bits == each.type.bits
        return builder.reinterpret(cells[0], each.type) if whole else _from_cells(builder, cells, each.type)

    def write(self, builder: Builder, each: _Slice, value: Value) -> None:
        covering, cell = self._covering(each)
        whole = cell.bits == each.type.bits
        cells = [builder.reinterpret(value, cell)] if whole else _to_cells(builder, value, cell)
        for variable, part in zip(covering, cells, strict=True):
            self.variables.write(builder, variable, part)


def _overlapping(slices: list[_Slice]) -> list[list[tuple[int, Type]]]:
    """The distinct offsets and types, in runs that are joined by overlaps."""
    runs: list[list[tuple[int, Type]]] = []
    end = 0
    distinct = dict.fromkeys((each.place.offset, each.type) for each in slices)
    for offset, type in sorted(distinct, key=lambda pair: pair[0]):
        if offset >= end:
            runs.append([])
        runs[-1].append((offset, type))
        end = max(end, offset + _bytes(type))
    return runs


class _Vector:
    """The whole object is one variable, a vector of equal cells."""

    def __init__(self, type: Type, variables: Variables) -> None:
        self.variables = variables
        self.variable = variables.new(type)
        self.cell = type.element

    def _indices(self, builder: Builder, each: _Slice) -> list[Value]:
        place, size = each.place, self.cell.size
        count = _bytes(each.type) // size
        if not place.terms:
            return [const(I32, place.offset // size + step) for step in range(count)]
        unit = gcd(size, place.offset, *(scale for _, scale in place.terms))
        total = const(I32, place.offset // unit)
        for index, scale in place.terms:
            term = builder.resize(index, I32, ops.SEXT)
            term = builder.binary(ops.MUL, term, scale // unit) if scale != unit else term
            total = term if total is const(I32, 0) else builder.binary(ops.ADD, term, total)
        first = builder.binary(ops.LSHR, total, (size // unit).bit_length() - 1) if unit < size else total
        return [first, *(builder.binary(ops.ADD, first, step) for step in range(1, count))]

    def read(self, builder: Builder, each: _Slice) -> Value:
        whole = self.variables.read(builder, self.variable)
        cells = [builder.element(whole, index) for index in self._indices(builder, each)]
        return _from_cells(builder, cells, each.type)

    def write(self, builder: Builder, each: _Slice, value: Value) -> None:
        whole = self.variables.read(builder, self.variable)
        for index, cell in zip(
            self._indices(builder, each), _to_cells(builder, value, self.cell), strict=True
        ):
            whole = builder.with_element(whole, index, cell)
        self.variables.write(builder, self.variable, whole)
