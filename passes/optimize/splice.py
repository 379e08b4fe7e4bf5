"""Writes the wide accesses that stand for several narrow ones, and puts them into their blocks."""

from __future__ import annotations

from llvm2amd.ir.core import NO_ATTRIBUTES, Attributes, Function, Value
from llvm2amd.ir.memory import Access
from llvm2amd.ir.types import I32, VOID, dwords
from llvm2amd.passes.optimize.emitter import Emitter
from llvm2amd.passes.optimize.rewriter import i32

Placed = list[tuple[Value, int]]  # accesses, each with its byte position in the wide value


def access_of(value: Value) -> Access:
    assert value.access is not None
    return value.access


def lowest_bit(number: int, limit: int) -> int:
    """The largest power of two, up to the limit, that divides the number."""
    number |= limit
    return number & -number


class Splicer:
    """Collects edits; `apply` makes them all in one walk."""

    def __init__(self) -> None:
        self._order: dict[Value, int] = {}
        self._instead: dict[Value, list[Value]] = {}
        self._replaced: dict[Value, Value] = {}
        self._out = Emitter([], "")
        self.has_fields = False  # has it packed or unpacked anything narrower than a dword?

    def note_order(self, accesses: list[Value]) -> None:
        self._order.update((value, position) for position, value in enumerate(accesses))

    def merge(self, parts: list[Value], start: int, size: int, after: Value | None = None) -> None:
        """One access of `size` bytes at offset `start`. A load may be put `after` another value."""
        self._merge([(part, part.imm - start) for part in parts], start, size, after=after)

    def merge_two(self, first: list[Value], second: list[Value], size: int, shift: int) -> None:
        """One two-address LDS access, whose base is `shift` bytes beyond that of the parts."""
        placed = [(part, part.imm - first[0].imm) for part in first]
        placed += [(part, part.imm - second[0].imm + size) for part in second]
        self._merge(placed, first[0].imm, 2 * size, shift, {"second": second[0].imm - shift})

    def _merge(
        self,
        placed: Placed,
        start: int,
        size: int,
        shift: int = 0,
        attrs: Attributes = NO_ATTRIBUTES,
        after: Value | None = None,
    ) -> None:
        model, lead = placed[0]
        self._out = Emitter([], model.origin)
        base, index = model.args[:2]
        if shift:
            base = self._out.op("add.i32", base, i32(shift))
        if model.op == "load":
            wide = self._out.emit("load", dwords(size // 4), [base, index], start - shift)
            wide.divergent = model.divergent
            for part, position in placed:
                count = max(access_of(part).size // 4, 1)
                self._replace(
                    part, [self._out.dword(wide, position // 4 + at) for at in range(count)], position
                )
        else:
            wide = self._out.emit("store", VOID, [base, index, self._data(placed, size)], start - shift)
        align = 4 if lead else access_of(model).align  # only whole dwords start before their first part
        wide.access, wide.attrs = access_of(model)._replace(size=size, align=align, signed=False), attrs
        wide.flags = model.flags
        parts = [part for part, _ in placed]
        self._instead.update((part, []) for part in parts)
        if after:
            self._instead.setdefault(after, [after]).extend(self._out.values)
        else:
            self._instead[(min if model.op == "load" else max)(parts, key=self._order.__getitem__)] = (
                self._out.values
            )

    def recut(self, parts: list[Value], start: int, end: int) -> None:
        """Make overlapping loads, which together cover a span, out of loads of its dwords."""
        cells: dict[int, Value] = {}
        for part in sorted(parts, key=self._order.__getitem__):
            self._out = Emitter([], part.origin)
            access, position = access_of(part), part.imm - start
            for number in range(position // 4, (position + access.size + 3) // 4):
                if number not in cells:
                    offset = start + 4 * number
                    align = lowest_bit(offset - part.imm, access.align)
                    cell = cells[number] = self._out.emit("load", I32, part.args, offset)
                    cell.access = access._replace(size=min(end - offset, 4), align=align, signed=False)
            words = [self._word_at(cells, position + at) for at in range(0, access.size - 3, 4)]
            self._replace(part, words or [cells[position // 4]], position)
            self._instead[part] = self._out.values

    def _word_at(self, cells: dict[int, Value], position: int) -> Value:
        low = cells[position // 4]
        if position % 4 == 0:
            return low
        return self._out.op("pack.i16", self._field(low, 16, 16, False), cells[position // 4 + 1])

    def _replace(self, part: Value, words: list[Value], position: int) -> None:
        """Stand in for a load, given the dwords that it lies in."""
        access = access_of(part)
        if access.size < 4:
            piece = self._field(words[0], position % 4 * 8, access.size * 8, access.signed)
        else:
            piece = words[0] if len(words) == 1 else self._out.emit("collect", part.type, words)
        piece.uses = part.uses
        if piece.op != "load":
            piece.attrs = part.attrs
        self._replaced[part] = piece

    def _field(self, word: Value, offset: int, width: int, signed: bool) -> Value:
        self.has_fields = True
        if offset + width == 32:
            return self._out.emit("ashr.i32" if signed else "lshr.i32", I32, [word, i32(offset)])
        if offset or signed:
            return self._out.emit("sbfe.i32" if signed else "ubfe.i32", I32, [word, i32(offset), i32(width)])
        return self._out.op("and.i32", word, i32((1 << width) - 1))

    def _data(self, placed: Placed, size: int) -> Value:
        bytes_, halves, words = {}, {}, {}
        for part, position in placed:
            own, data = access_of(part).size, part.args[2]
            if own == 1:
                bytes_[position] = data
            elif own == 2:
                halves[position] = data
            else:
                words.update(
                    {position + 4 * index: self._out.dword(data, index) for index in range(own // 4)}
                )
        for position in (each for each in bytes_ if each % 2 == 0):
            low = self._out.op("and.i32", bytes_[position], i32((1 << 8) - 1))
            high = self._out.op("shl.i32", bytes_[position + 1], i32(8))
            halves[position] = self._out.op("or.i32", high, low)
        for position in (each for each in halves if each % 4 == 0):
            words[position] = self._out.op("pack.i16", halves[position], halves[position + 2])
        self.has_fields |= bool(halves)
        ordered = [words[position] for position in range(0, size, 4)]
        return ordered[0] if size == 4 else self._out.emit("collect", dwords(size // 4), ordered)

    def apply(self, function: Function) -> bool:
        instead, replaced = self._instead, self._replaced
        if not instead:
            return False
        self._instead, self._replaced = {}, {}
        for block in function.blocks:
            if not instead.keys().isdisjoint(block.insts):
                block.insts = [each for value in block.insts for each in instead.get(value, (value,))]
        if any(piece.op == "collect" for piece in replaced.values()):
            for value in [
                value for block in function.blocks for value in block.insts if value.op == "extract"
            ]:
                piece = replaced.get(value.args[0])
                if piece and piece.op == "collect":
                    replaced[value] = piece.args[value.imm]
                    piece.args[value.imm].uses += value.uses - 1
        function.substitute(replaced)
        return True
