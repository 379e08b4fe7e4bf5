"""Writes the wide accesses that stand for several narrow ones, and puts them into their blocks."""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.bits import lowest_bit
from llvm2amd.ir.builder import Builder, i32
from llvm2amd.ir.core import Block, Function, Value, access_of
from llvm2amd.ir.details import SecondOffset
from llvm2amd.ir.types import I32, VOID, dwords
from llvm2amd.location import NOWHERE

Placed = list[tuple[Value, int]]  # accesses, each with its byte position in the wide value


class Splicer:
    """Collects edits; `apply` makes them all in one walk."""

    def __init__(self) -> None:
        self._order: dict[Value, int] = {}
        self._instead: dict[Value, list[Value]] = {}
        self._replaced: dict[Value, Value] = {}
        self._out = Builder(Block(""), NOWHERE)
        self._dwords: dict[tuple[Value, int], Value] = {}
        self.needs_tidying = False  # has it moved a base, or packed or unpacked anything below a dword?

    def note_order(self, accesses: list[Value]) -> None:
        self._order.update((value, position) for position, value in enumerate(accesses))

    def merge(self, parts: list[Value], start: int, size: int, after: Value | None = None) -> None:
        """One access of `size` bytes at offset `start`. A load may be put `after` another value."""
        self._merge([(part, part.imm - start) for part in parts], start, size, after=after)

    def drop(self, load: Value, earlier: Value) -> None:
        """Let an earlier load of the same bytes stand for this one."""
        self._instead[load], self._replaced[load] = [], earlier
        earlier.uses += load.uses

    def merge_two(self, first: list[Value], second: list[Value], size: int, shift: int) -> None:
        """One two-address LDS access, whose base is `shift` bytes beyond that of the parts."""
        placed = [(part, part.imm - first[0].imm) for part in first]
        placed += [(part, part.imm - second[0].imm + size) for part in second]
        self._merge(placed, first[0].imm, 2 * size, shift, SecondOffset(second[0].imm - shift))

    def _merge(
        self,
        placed: Placed,
        start: int,
        size: int,
        shift: int = 0,
        second: SecondOffset | None = None,
        after: Value | None = None,
    ) -> None:
        model, lead = placed[0]
        self._out = Builder(Block(""), model.origin)
        self._dwords.clear()
        base, index = model.args[:2]
        if shift:
            base = self._out.make(ops.ADD_I32, base, i32(shift))
            self.needs_tidying = True
        if model.op is ops.LOAD:
            wide = self._out.emit(ops.LOAD, dwords(size // 4), [base, index], start - shift)
            wide.divergent = model.divergent
            for part, position in placed:
                count = max(access_of(part).size // 4, 1)
                self._replace(part, [self._dword(wide, position // 4 + at) for at in range(count)], position)
        else:
            wide = self._out.emit(ops.STORE, VOID, [base, index, self._data(placed, size)], start - shift)
        align = 4 if lead else access_of(model).align  # only whole dwords start before their first part
        parts = [part for part, _ in placed]
        access = access_of(model).piece(-lead, size, align).covering([access_of(part) for part in parts])
        if access.signed or second:
            access = access._replace(signed=False, base=0 if second else access.base)
        wide.access = access
        wide.detail, wide.flags = second, model.flags
        self._instead.update((part, []) for part in parts)
        if after:
            self._instead.setdefault(after, [after]).extend(self._out.block.insts)
        else:
            self._instead[(min if model.op is ops.LOAD else max)(parts, key=self._order.__getitem__)] = (
                self._out.block.insts
            )

    def recut(self, parts: list[Value], start: int, end: int) -> None:
        """Make overlapping loads, which together cover a span, out of loads of its dwords."""
        cells: dict[int, Value] = {}
        for part in sorted(parts, key=self._order.__getitem__):
            self._out = Builder(Block(""), part.origin)
            access, position = access_of(part), part.imm - start
            for number in range(position // 4, (position + access.size + 3) // 4):
                if number not in cells:
                    offset = start + 4 * number
                    align = lowest_bit(offset - part.imm, access.align)
                    cell = cells[number] = self._out.emit(ops.LOAD, I32, part.args, offset)
                    cell.access = access.anywhere()._replace(
                        size=min(end - offset, 4), align=align, signed=False
                    )
            words = [self._word_at(cells, position + at) for at in range(0, access.size - 3, 4)]
            self._replace(part, words or [cells[position // 4]], position)
            self._instead[part] = self._out.block.insts

    def _dword(self, whole: Value, index: int) -> Value:
        """Narrow parts that lie in one dword share it."""
        if (whole, index) not in self._dwords:
            self._dwords[whole, index] = self._out.extract(whole, index)
        return self._dwords[whole, index]

    def _word_at(self, cells: dict[int, Value], position: int) -> Value:
        low = cells[position // 4]
        if position % 4 == 0:
            return low
        return self._out.make(ops.PACK_I16, self._field(low, 16, 16, False), cells[position // 4 + 1])

    def _replace(self, part: Value, words: list[Value], position: int) -> None:
        """Stand in for a load, given the dwords that it lies in."""
        access = access_of(part)
        if access.size < 4:
            piece = self._field(words[0], position % 4 * 8, access.size * 8, access.signed)
        else:
            piece = words[0] if len(words) == 1 else self._out.emit(ops.COLLECT, part.type, words)
        piece.uses = part.uses
        if piece.op is not ops.LOAD:
            piece.known = part.known
        self._replaced[part] = piece

    def _field(self, word: Value, offset: int, width: int, signed: bool) -> Value:
        self.needs_tidying = True
        if offset + width == 32:
            return self._out.emit(ops.ASHR_I32 if signed else ops.LSHR_I32, I32, [word, i32(offset)])
        if offset or signed:
            return self._out.emit(
                ops.SBFE_I32 if signed else ops.UBFE_I32, I32, [word, i32(offset), i32(width)]
            )
        return self._out.make(ops.AND_I32, word, i32((1 << width) - 1))

    def _data(self, placed: Placed, size: int) -> Value:
        bytes_, halves, words = {}, {}, {}
        for part, position in placed:
            own, data = access_of(part).size, part.args[2]
            if own == 1:
                bytes_[position] = data
            elif own == 2:
                halves[position] = data
            else:
                words.update({position + 4 * index: self._dword(data, index) for index in range(own // 4)})
        for position in (each for each in bytes_ if each % 2 == 0):
            low = self._out.make(ops.AND_I32, bytes_[position], i32((1 << 8) - 1))
            high = self._out.make(ops.SHL_I32, bytes_[position + 1], i32(8))
            halves[position] = self._out.make(ops.OR_I32, high, low)
        for position in (each for each in halves if each % 4 == 0):
            words[position] = self._out.make(ops.PACK_I16, halves[position], halves[position + 2])
        self.needs_tidying |= bool(halves)
        ordered = [words[position] for position in range(0, size, 4)]
        return ordered[0] if size == 4 else self._out.emit(ops.COLLECT, dwords(size // 4), ordered)

    def apply(self, function: Function) -> bool:
        instead, replaced = self._instead, self._replaced
        if not instead:
            return False
        self._instead, self._replaced = {}, {}
        for block in function.blocks:
            if not instead.keys().isdisjoint(block.insts):
                block.insts = [each for value in block.insts for each in instead.get(value, (value,))]
        if any(piece.op is ops.COLLECT for piece in replaced.values()):
            for value in [
                value for block in function.blocks for value in block.insts if value.op is ops.EXTRACT
            ]:
                piece = replaced.get(value.args[0])
                if piece and piece.op is ops.COLLECT:
                    replaced[value] = piece.args[value.imm]
                    piece.args[value.imm].uses += value.uses - 1
        function.substitute(replaced)
        return True
