"""A function's final code, row by row, and why each wait and nop is in it."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cache
from typing import NamedTuple

from llvm2amd.explain.listing import Listing
from llvm2amd.explain.notes import NO_LINE, Note, count, in_loops
from llvm2amd.ir.physical import BETWEEN_REASONS, Code
from llvm2amd.ir.physical_text import format_code
from llvm2amd.isa.instruction import Instruction
from llvm2amd.isa.registers import REGISTER_END, reg
from llvm2amd.location import AtPoint, Location
from llvm2amd.passes.manager import Context
from llvm2amd.passes.physical.effects import register_effects
from llvm2amd.passes.physical.flow import successors

_LOADING = re.compile(r"(\S+) is being loaded")

# The passes keep their reasons short, since every compile writes them.
_IN_FULL = {
    "function entry": "the caller may have loads in flight",
    "return": "the caller expects every load to have finished",
    "call": "the callee may overwrite the address of an access that can still be replayed",
}
_ORDERING = re.compile(r"(?:acquire|release|acq_rel|seq_cst|monotonic|volatile|atomic) \w+")


class Row(NamedTuple):
    """A label has no instruction."""

    text: str
    inst: Instruction | None
    depth: int

    @property
    def origins(self) -> tuple[Location, ...]:
        return (self.inst.origin, self.inst.second_origin) if self.inst else ()

    @property
    def lines(self) -> list[int]:
        """Two, for a dual-issue pair."""
        return [origin.line for origin in self.origins if origin.line]

    @property
    def point(self) -> int | None:
        """In the register pressure. A pair has that of its second half."""
        return next((each.point for each in reversed(self.origins) if isinstance(each, AtPoint)), None)


@cache
def _register_masks() -> dict[str, int]:
    return {repr(reg(index)): 1 << index for index in range(REGISTER_END)}


def _is_wait(inst: Instruction) -> bool:
    return inst.op.is_wait


def _is_nop(inst: Instruction) -> bool:
    return inst.op.is_scalar_nop or inst.op.is_vector_nop


def _is_padding(inst: Instruction) -> bool:
    return _is_wait(inst) or _is_nop(inst) or inst.op.is_issue_hint or inst.op.sets_vgpr_window


class Assembly:
    def __init__(self, code: Code, context: Context, listing: Listing) -> None:
        self.listing, self.effects = listing, register_effects(code, context)
        self.rows: list[Row] = []
        spans, texts = [], format_code(code, context.isa)[::-1]
        for block in code.blocks:
            start = len(self.rows)
            for inst in block.insts:
                while not texts[-1].startswith("\t"):
                    self.rows.append(Row(texts.pop(), None, block.loop_depth))
                self.rows.append(Row(texts.pop().strip(), inst, block.loop_depth))
            spans.append(range(start, len(self.rows)))
        self.spans = spans
        self.block_of = [number for number, span in enumerate(spans) for _ in span]
        self.preds: dict[int, list[int]] = defaultdict(list)
        for number, following in enumerate(successors(code)):
            for succ in following:
                self.preds[succ].append(number)
        self.reasons = [self._reason(number) for number in range(len(self.rows))]

    def points(self) -> list[int]:
        """Each row's point in the register pressure. What a late pass has inserted takes the one before."""
        found = [0]
        for row in self.rows:
            found.append(found[-1] if row.point is None else row.point)
        return found[1:]

    def row_of_point(self, point: int) -> int:
        """A point without code, such as a copy that was not needed, takes the row of the one before."""
        own = {row.point: number for number, row in enumerate(self.rows)}
        return next((own[each] for each in range(point, -1, -1) if each in own), 0)

    def _reason(self, number: int) -> str:
        inst = self.rows[number].inst
        if inst is None:
            return ""
        if not (_is_wait(inst) or _is_nop(inst)):
            return inst.reason
        if not inst.reason and not inst.origin.line:
            return ""
        causes = (self._in_full(each, number, inst) for each in inst.reason.split(BETWEEN_REASONS))
        reason = BETWEEN_REASONS.join(causes)
        if not inst.reason:
            return reason
        held = (row for row in range(number, self.spans[self.block_of[number]].stop) if self._does_work(row))
        return reason if (row := next(held, None)) is None else f"{reason}; it holds up {self._describe(row)}"

    def _in_full(self, reason: str, number: int, inst: Instruction) -> str:
        if not reason:
            return f"the IR asks for it at {self.listing.name(inst.origin.line)}"
        if _ORDERING.fullmatch(reason):
            return f"the memory model orders the {reason}"
        if loading := _LOADING.fullmatch(reason):
            loads = dict.fromkeys(map(self._describe, self._writers(number, _register_masks()[loading[1]])))
            return f"{reason} by {' or '.join(loads)}" if loads else reason
        return _IN_FULL.get(reason, reason)

    def _does_work(self, number: int) -> bool:
        inst = self.rows[number].inst
        return inst is not None and not _is_padding(inst)

    def _describe(self, number: int) -> str:
        row = self.rows[number]
        reason = row.inst.reason if row.inst else ""
        purpose = reason or (self.listing.mention(row.lines[0]) if row.lines else "")
        return row.text.partition(" ")[0] + (f" for {purpose}" if purpose else "")

    def _writers(self, number: int, mask: int) -> list[int]:
        """The last instruction to write a register on each path to a row, if it is not an ALU's."""
        block, found, seen = self.block_of[number], [], set[int]()
        work = [(block, range(self.spans[block].start, number))]
        for block, span in work:
            for row in reversed(span):
                if (inst := self.rows[row].inst) and self.effects[inst][1] & mask:
                    found += [row] * (inst.op.unit not in ("valu", "branch"))
                    break
            else:
                work += [(pred, self.spans[pred]) for pred in self.preds[block] if pred not in seen]
                seen.update(self.preds[block])
        return sorted(found)

    def sections(self) -> list[Note]:
        insts = {number: row.inst for number, row in enumerate(self.rows) if row.inst}
        waits = [number for number, inst in insts.items() if _is_wait(inst)]
        nops = [number for number, inst in insts.items() if _is_nop(inst)]
        return [self._section("Waits", waits), self._section("Nops", nops)]

    def _section(self, title: str, numbers: list[int]) -> Note:
        """Those in loops cost most, so they come first."""
        looped = sum(bool(self.rows[number].depth) for number in numbers)
        ranked = sorted(numbers, key=lambda number: -self.rows[number].depth)
        notes = [
            Note(f"{self.rows[n].text}{in_loops(self.rows[n].depth)}: {self.reasons[n]}", (), NO_LINE, n)
            for n in ranked
        ]
        total = count(len(numbers), "instruction") if numbers else "none"
        return Note(f"{title}: {total}" + (f", {looped} in loops" if looped else ""), notes)
