"""What was spilled, where to, and why.

Needs machine IR with its registers assigned. Leaves, in each instruction's `origin`, its point in the
register pressure and, in the `reason` of a spill or a reload, the value that it moves.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from llvm2amd.explain.holders import Content, Holders
from llvm2amd.explain.listing import Listing
from llvm2amd.explain.notes import Note, count, in_loops
from llvm2amd.explain.pressure import KINDS, SCALAR, SLOTS, VECTOR, Banks, Pressure
from llvm2amd.ir.machine import AGPR, LANE, MachineInst, VReg
from llvm2amd.location import AtPoint
from llvm2amd.passes.analysis.budget import budget
from llvm2amd.passes.convention import reserved_registers
from llvm2amd.passes.manager import Context
from llvm2amd.target.occupancy import min_waves, vgpr_budget


@dataclass
class _Spilled:
    """The registers of one value that were spilled."""

    slots: dict[VReg, None] = field(default_factory=dict)
    stores: int = 0
    reloads: int = 0
    depth: int = 0  # of the deepest store or reload


_Value = tuple[Content, _Spilled]


def _together(group: list[_Value]) -> _Spilled:
    parts = [spilled for _, spilled in group]
    slots = {slot: None for each in parts for slot in each.slots}
    stores, reloads = sum(each.stores for each in parts), sum(each.reloads for each in parts)
    return _Spilled(slots, stores, reloads, max(each.depth for each in parts))


def _slot_of(inst: MachineInst) -> VReg | None:
    return next((v for v in (*inst.writes, *inst.reads) if v.bank in SLOTS), None)


class Spills:
    def __init__(self, pressure: Pressure, context: Context, listing: Listing) -> None:
        self.pressure, self.context, self.listing = pressure, context, listing
        self.function = function = pressure.function
        self.budget = context.analysis(budget, function)
        reserved = reserved_registers(function, context.target, self.budget.spare)
        self.room = {
            SCALAR: ((1 << self.budget.sgprs) - 1 & ~reserved).bit_count(),
            VECTOR: self.budget.vgprs + function.used[AGPR],
        }
        self.demand = {banks: [point.demand(banks) for point in pressure.points] for banks in KINDS}
        self.calls = [number for number, point in enumerate(pressure.points) if point.inst.clobbers]
        self.values: dict[tuple[Content, Banks], _Spilled] = defaultdict(_Spilled)
        self._label_instructions(Holders(function, context))

    def _label_instructions(self, holders: Holders) -> None:
        first: dict[VReg, Content] = {}  # a loop variable's slot keeps one name
        for number, (inst, line, depth, _) in enumerate(self.pressure.points):
            holders.step(inst)
            reason = ""
            if (slot := _slot_of(inst)) and inst.reads:
                content = first.setdefault(slot, holders[slot])
                spilled = self.values[content, SCALAR if slot.bank == LANE else VECTOR]
                stores = slot in inst.writes
                spilled.slots[slot] = None
                spilled.stores += stores
                spilled.reloads += not stores
                spilled.depth = max(spilled.depth, depth)
                reason = f"{'spill' if stores else 'reload'} of {content.mention(self.listing)}"
                line = content.line
            inst.origin, inst.reason = AtPoint(line, number), reason

    def section(self) -> Note:
        """Call this once the function has its code."""
        notes = []
        for banks, kind in KINDS.items():
            values = [(content, each) for (content, own), each in self.values.items() if own == banks]
            if values:
                text = f"{count(len(values), f'{kind} value')} spilled. {self._limit(banks)}"
                notes.append(Note(text, self._by_line(sorted(values, key=lambda value: value[0]), banks)))
        if saved := len(self.function.saved_sgprs):
            notes.append(Note(f"The prologue saves {count(saved, 'SGPR')} that the caller expects back."))
        return Note("Spills" if notes else "Spills: none", notes)

    def _by_line(self, values: list[_Value], banks: Banks) -> list[Note]:
        """Those in the deepest loops come first, and then those with the most stores and reloads."""

        def rank(group: list[_Value]) -> tuple[int, int]:
            total = _together(group)
            return total.depth, total.stores + total.reloads

        def describe(group: list[_Value]) -> str:
            return self._describe(_together(group), banks)

        def alone(value: _Value) -> Note:
            return Note(f"{value[0].mention(self.listing)}: {describe([value])}", line=value[0].line)

        charged = ((self.listing.charge(value[0].line), value) for value in values)
        return self.listing.sources.sums(charged, describe, rank, alone)

    def _describe(self, spilled: _Spilled, banks: Banks) -> str:
        homes = " and ".join(dict.fromkeys(map(self._home, spilled.slots)))
        traffic = f"{count(spilled.stores, 'store')} and {count(spilled.reloads, 'reload')}"
        return (
            f"{count(len(spilled.slots), 'register')} to {homes}, "
            f"{traffic}{in_loops(spilled.depth)}, because {self._why(spilled, banks)}"
        )

    def _home(self, slot: VReg) -> str:
        spare_agprs = self.context.code[self.function.name].agprs - self.function.used[AGPR]
        return "VGPR lanes" if slot.bank == LANE else "AGPRs" if slot.index < spare_agprs else "scratch"

    def _why(self, spilled: _Spilled, banks: Banks) -> str:
        demand, points = self.demand[banks], self.pressure.points
        spans = sorted({span for slot in spilled.slots for span in self.pressure.spans[slot]}, key=_start)
        most, worst = 0, 0
        for span in filter(None, spans):
            if (here := max(demand[span.start : span.stop])) > most:
                most, worst = here, demand.index(here, span.start)
        if most > self.room[banks]:
            return f"{most} are live {self._place(points[worst].line)}"
        for call in self.calls:
            if any(call in span for span in spans):
                return f"the call or inline assembly {self._place(points[call].line)} overwrites registers"
        return f"the {most} that are live {self._place(points[worst].line)} leave too little room for tuples"

    def _place(self, line: int) -> str:
        return f"at {self.listing.name(line)}" if line else "along with it"

    def _limit(self, banks: Banks) -> str:
        if banks == SCALAR:
            return f"{count(self.room[SCALAR], 'SGPR')} can be allocated."
        target, function = self.context.target, self.context.module.functions[self.function.name]
        total, waves = self.budget.vgprs + self.budget.agprs, min_waves(target, function.max_workgroup_size)
        limit = f"The limit is {count(self.budget.vgprs, 'VGPR')}"
        limit += f" and {count(self.budget.agprs, 'AGPR')}" if self.budget.agprs else ""
        if self.budget.vgprs == function.register_limits.vgprs:
            return f'{limit}, as "amdgpu-num-vgpr" asks.'
        if total == vgpr_budget(target, 1):
            return f"{limit}, all that a wave can have."
        if total == vgpr_budget(target, waves):
            return (
                f"{limit}, because a workgroup of {function.max_workgroup_size} puts {waves} waves "
                'on a SIMD. A smaller "amdgpu-flat-work-group-size" raises it.'
            )
        asked = function.attributes.waves_per_simd
        return f'{limit}, to fit the waves that "amdgpu-waves-per-eu" asks for.' if asked else f"{limit}."


def _start(span: range) -> tuple[int, int]:
    return span.start, span.stop
