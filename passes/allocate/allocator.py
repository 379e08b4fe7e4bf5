"""Assign registers, taking back some of the schedule or spilling if that is the only way.

Needs machine IR. Leaves `VReg.index` set on every register, tuples consecutive and aligned, ties
met, and `MachineFunction.used` filled in. Copies that could not be coalesced stay as copies.

To try another order of the instructions, it leaves a `ScheduleRequest` and yields. The manager then
goes back to the pass `reschedule`.

Tuples may not fit even when the pressure is under the limit. `split.py` then moves values from one gap to
the next. Should that fail too, which takes a very small budget, the value is spilled between all its uses
and the limit is lowered. This always ends: at a limit of zero, a value lives only from a reload to its use.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from math import inf

from llvm2amd.errors import UnsupportedError
from llvm2amd.ir.machine import AGPR, SGPR, VGPR, MachineFunction, ScheduleRequest, VReg
from llvm2amd.passes.allocate import go_between
from llvm2amd.passes.allocate.attempt import FIRST, Attempt
from llvm2amd.passes.allocate.held import spill_held
from llvm2amd.passes.allocate.spill import Spiller
from llvm2amd.passes.allocate.stated import blame_attribute, check_fixed_registers
from llvm2amd.passes.allocate.two_passes import mark_two_passes
from llvm2amd.passes.allocate.variables import merge_variables
from llvm2amd.passes.analysis.budget import budget, spending_limit
from llvm2amd.passes.analysis.liveness import Liveness, liveness, pressure
from llvm2amd.passes.convention import reserved_registers
from llvm2amd.passes.manager import Context
from llvm2amd.target.occupancy import ceil_div

# Of the instructions that run, the part that splitting may add: at once, and to keep a wave. The latter is
# divided by the waves, since one more of many hides little.
_FEW_COPIES, _COPIES_FOR_A_WAVE = 0.01, 0.12
_RELOAD_SHARE = 16  # the part of the VGPRs that is left for starting reloads early, when many are spilled


def allocate(function: MachineFunction, context: Context) -> Iterator[None]:
    if context.target.has("wave64_scalar_overwrite_bug"):
        mark_two_passes(function)
    allocator = _Allocator(function, context)
    attempt = (yield from allocator.without_spills()) or (yield from allocator.with_spills())
    target = context.target
    if target.has("vopd") and not target.has("vopd3") and context.options.opt_level:
        # A function that uses more registers has more to save around calls, either itself or in its callers.
        used = attempt.used[VGPR]
        attempt.favour_pairs(
            allocator.limits.vgprs_free_up_to(used) if function.kernel else used, context.isa
        )
    attempt.commit()
    if allocator.go_between:
        go_between.settle(function, allocator.allowed[VGPR] | allocator.go_between)


class _Allocator:
    def __init__(self, function: MachineFunction, context: Context) -> None:
        self.function, self.context = function, context
        self.limits = limits = context.analysis(budget, function)
        self.peaks = [max(column) for column in zip(*context.analysis(pressure, function), strict=True)]
        sizes = {SGPR: limits.sgprs, VGPR: limits.vgprs, AGPR: limits.agprs}
        reserved = reserved_registers(function, context.target, limits.spare)
        self.stated = context.module.functions[function.name].register_limits
        check_fixed_registers(function, self.stated, limits.spare)
        self.allowed = {bank: (((1 << size) - 1) << FIRST[bank]) & ~reserved for bank, size in sizes.items()}
        self.go_between = go_between.reserve(function, context.target, self.allowed[VGPR])
        self.allowed[VGPR] &= ~self.go_between
        self.room = {bank: mask.bit_count() for bank, mask in self.allowed.items()}

    def _attempt(
        self,
        live: Liveness,
        enough: int,
        squeeze: bool = False,
        spilled: bool = False,
        affordable: float = inf,
    ) -> Attempt:
        target, peak = self.context.target, self.peaks[VGPR]
        return Attempt(self.function, target, live, self.allowed, enough, peak, squeeze, spilled, affordable)

    def _reschedule(self, vgprs: int, spilled: bool = False) -> Iterator[None]:
        self.function.request = ScheduleRequest(vgprs, spilled)
        yield

    def without_spills(self) -> Generator[None, None, Attempt | None]:
        if any(self.peaks[bank] > room for bank, room in self.room.items()):
            return None
        function, peak = self.function, self.peaks[VGPR]
        live = self.context.analysis(liveness, function)
        enough = function.vgpr_goal or self.limits.vgprs_free_up_to(peak)
        worth = _COPIES_FOR_A_WAVE / self.limits.waves(enough)
        if function.unscheduled and spending_limit(enough) <= peak and enough < self.limits.vgprs:
            # No schedule is leaner than this one, so only splitting can keep the wave.
            tight = self._attempt(live, enough, squeeze=True, affordable=worth)
            if tight.fits_in(enough):
                return tight
        first = self._attempt(live, enough)
        if (first.fits_in(enough) and first.share_of_copies() <= _FEW_COPIES) or not function.unscheduled:
            return None if first.misfits else first
        # Aligned tuples leave gaps, which here cost a wave, or many copies. A lower limit on pressure hides
        # less latency, but leaves room to move values out of the way.
        excess = first.used[VGPR] - enough if first.used[VGPR] > enough else enough // 8
        tried = [first]
        for limit in dict.fromkeys((max(spending_limit(enough) - excess, peak), peak)):
            if limit >= spending_limit(enough):
                break
            yield from self._reschedule(limit)
            tried.append(leaner := self._attempt(live, enough, squeeze=True))
            if leaner.fits_in(enough) and leaner.share_of_copies() <= worth:
                return min((each for each in tried if each.fits_in(enough)), key=Attempt.share_of_copies)
        if enough == self.limits.vgprs or first.misfits:
            placed = [each for each in tried if not each.misfits]
            return min(placed, key=Attempt.share_of_copies, default=None)
        # The lower occupancy cannot be avoided. It allows more registers, so let the scheduler use them.
        enough = self.limits.vgprs_free_up_to(first.used[VGPR])
        yield from self._reschedule(enough - (first.used[VGPR] - peak))
        richer = self._attempt(live, enough, affordable=_FEW_COPIES)
        return richer if richer.fits_in(enough) else first

    def with_spills(self) -> Generator[None, None, Attempt]:
        function = self.function
        for block, insts in zip(function.blocks, function.unscheduled, strict=False):
            block.insts = insts
        original = merge_variables(function)
        ceilings = {bank: room for bank, room in self.room.items() if self.peaks[bank] > room}
        outcasts: set[VReg] = set()
        failures = dict.fromkeys(self.room, 0)
        while True:
            for block, (insts, tail) in zip(function.blocks, original, strict=True):
                block.insts, block.tail = insts, tail
            # The scheduler goes on asking for the pressure, as it was before any spill.
            self.context.invalidate((budget, pressure))
            yield from self._spill(ceilings, outcasts)
            live = self.context.analysis(liveness, function)
            attempt = self._attempt(live, self.limits.vgprs, spilled=True)
            if not attempt.misfits:
                return attempt
            bank = attempt.misfits[0].bank
            ceiling = ceilings.setdefault(bank, min(self.peaks[bank], self.room[bank]))
            if ceiling == 0:
                problem = f"one instruction needs more than the {self.room[bank]} registers allowed"
                raise UnsupportedError(problem + blame_attribute(self.stated, bank))
            culprits = {v.original or v for group in attempt.misfits for v in group.members} - outcasts
            outcasts |= culprits
            failures[bank] += 1
            if not culprits or failures[bank] > 1:
                ceilings[bank] = max(ceiling - max(1 << failures[bank], min(len(attempt.misfits), 16)), 0)

    def _spill(self, ceilings: dict[int, int], outcasts: set[VReg]) -> Iterator[None]:
        function, vgprs = self.function, ceilings.get(VGPR, self.limits.vgprs)
        # A few spills need no room to be reloaded in, and making it would only add to them.
        excess = max(self.peaks[VGPR] - vgprs - vgprs // 8, 0)
        headroom = 0 if self.limits.agprs else min(vgprs // _RELOAD_SHARE, excess // 8)
        holders = 0  # the VGPRs that spilled SGPRs take, by estimate
        for bank in sorted(ceilings):
            limit = ceilings[bank] - (headroom + holders if bank == VGPR else 0)
            if bank != SGPR:
                limit -= spill_held(function, bank, limit, outcasts)
            spare_agprs = 0 if function.calls else self.limits.agprs - self.peaks[AGPR]
            in_scratch = bank != SGPR and self.peaks[bank] - limit > spare_agprs
            wide = in_scratch and self.context.target.has("architected_flat_scratch")
            spiller = Spiller(function, bank, limit, self.allowed[bank], outcasts, wide)
            spiller.run()
            if bank == SGPR:
                lanes = min(len(spiller.slots), self.peaks[SGPR] - limit)
                holders = ceil_div(lanes, self.context.target.wave_size)
        if function.unscheduled:
            limit = (
                vgprs - holders
                if VGPR in ceilings
                else spending_limit(self.limits.vgprs_free_up_to(self.peaks[VGPR]))
            )
            yield from self._reschedule(limit, spilled=True)
