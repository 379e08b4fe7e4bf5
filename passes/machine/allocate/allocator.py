"""Assign registers, spilling if that is the only way.

Needs machine IR. Leaves `VReg.index` set on every register, tuples consecutive and aligned, ties
met, and `MachineFunction.used` filled in. Copies that could not be coalesced stay as copies.

Live ranges are never split, so pressure under the limit does not prove that the tuples fit. When
they do not, the function is spilled afresh to a lower limit. That ends: at a limit of zero every
value lives only from a reload to its use.
"""

from __future__ import annotations

from collections import defaultdict

from llvm2amd.ir.core import UnsupportedError
from llvm2amd.ir.machine import (
    AGPR,
    ASM,
    BANKS,
    LANE,
    SGPR,
    STACK,
    VGPR,
    MachineFunction,
    MachineInst,
    VReg,
)
from llvm2amd.isa.registers import AGPR0, VCC, VGPR0
from llvm2amd.passes.analysis.liveness import Liveness, liveness, pressure
from llvm2amd.passes.machine.allocate.assign import ORDERS, RegisterFile, start
from llvm2amd.passes.machine.allocate.coalesce import Coalescer, Group
from llvm2amd.passes.machine.allocate.ranges import READ, STEP, WRITE, LiveRanges, Ranges, numbered, occupy
from llvm2amd.passes.machine.allocate.spill import Spiller
from llvm2amd.passes.machine.allocate.variables import merge_variables
from llvm2amd.passes.machine.budget import Budget, budget
from llvm2amd.passes.machine.convention import reserved_registers, saved_sgprs, units
from llvm2amd.passes.machine.schedule.latency import schedule_within
from llvm2amd.passes.manager import Context
from llvm2amd.target.occupancy import ceil_div

FIRST = {SGPR: 0, LANE: 0, VGPR: VGPR0, AGPR: AGPR0, STACK: 0}
_SHORT_MASK = 12 * STEP  # a lane mask that lives no longer than this may as well be in VCC
_RELOAD_SHARE = 16
_LOW_VGPRS = (1 << VGPR0 + 256) - 1
_ACCUMULATING = frozenset({"v_fma_f32", "v_fma_f16", "v_fma_f64"})  # shorter with the addend in place

Program = list[tuple[int, MachineInst, int]]


def allocate(function: MachineFunction, context: Context) -> None:
    limits = context.analysis(budget, function)
    peaks = [max(column) for column in zip(*context.analysis(pressure, function), strict=True)]
    sizes = {SGPR: limits.sgprs, VGPR: limits.vgprs, AGPR: limits.agprs}
    reserved = reserved_registers(function, context.target)
    allowed = {bank: ((1 << size) - 1 << FIRST[bank]) & ~reserved for bank, size in sizes.items()}
    ceilings = {bank: allowed[bank].bit_count() for bank in sizes if peaks[bank] > allowed[bank].bit_count()}
    failures = dict.fromkeys(sizes, 0)
    original = None
    while True:
        if ceilings:
            original = original or merge_variables(function)
            for block, (insts, tail) in zip(function.blocks, original, strict=True):
                block.insts, block.tail = insts, tail
            _spill(function, context, ceilings, allowed, not limits.agprs)
        live = Liveness(function) if ceilings else context.analysis(liveness, function)
        bank = _Attempt(function, context, live, limits, peaks).run(allowed)
        if bank < 0:
            return
        if ceilings.get(bank) == 0:
            raise UnsupportedError(
                f"one instruction needs more than the {sizes[bank]} registers of its budget"
            )
        ceiling = ceilings.get(bank, min(peaks[bank], allowed[bank].bit_count()))
        ceilings[bank] = max(ceiling - (2 << failures[bank]), 0)
        failures[bank] += 1


def _spill(
    function: MachineFunction,
    context: Context,
    ceilings: dict[int, int],
    allowed: dict[int, int],
    to_memory: bool,
) -> None:
    # A reload from memory takes long, so some registers are left for starting it early.
    hurry = to_memory and context.options.opt_level > 0 and not function.calls
    headroom = ceilings.get(VGPR, 0) // _RELOAD_SHARE if hurry else 0
    for bank in sorted(ceilings):
        Spiller(function, bank, ceilings[bank] - (headroom if bank == VGPR else 0), allowed[bank]).run()
    if headroom:
        schedule_within(function, Liveness(function), ceilings[VGPR], [0] * len(function.blocks))


class _Attempt:
    def __init__(
        self, function: MachineFunction, context: Context, live: Liveness, limits: Budget, peaks: list[int]
    ) -> None:
        self.function, self.target, self.limits, self.peaks = function, context.target, limits, peaks
        self.ranges = LiveRanges(function, live)
        self.coalescer = Coalescer(self.ranges, context.target.has("aligned_vgprs"))
        self.reserved: dict[int, Ranges] = defaultdict(list)
        self.groups: list[list[Group]] = [[] for _ in BANKS]
        self.fixed: set[int] = set()
        self.clobbers = 0
        self.masks: list[VReg] = []
        program = numbered(function)
        self.coalescer.run(program)
        self._collect(program)

    def _collect(self, program: Program) -> None:
        """List the groups in program order, with their hints, and mark the registers that are taken."""
        coalescer, seen = self.coalescer, set()
        for point, original, _ in program:
            for inst in coalescer.rewritten.get(original) or (original,):
                for v in inst.writes:
                    if v.fixed >= 0:
                        occupy(self.reserved[v.fixed], self.ranges.of[v])
                        self.fixed.add(v.fixed)
                    elif (group := coalescer.group(v)) not in seen:
                        seen.add(group)
                        self.groups[v.bank].append(group)
            if inst.op.unit == "valu" and inst.writes:
                addend = inst.srcs[2] if inst.op.name in _ACCUMULATING else None
                if type(addend) is tuple and addend[0].bank == VGPR:
                    coalescer.hint(inst.writes[0], addend[0])
                elif inst.op.defs[-1].type == "mask" and type(inst.defs[-1]) is tuple:
                    self.masks.append(inst.defs[-1][0])
            if inst.op.name.startswith("v_wmma_scale"):  # s_set_vgpr_msb does not reach the scales
                for regs in inst.srcs[3:5]:
                    if type(regs) is tuple and regs[0].bank == VGPR:
                        coalescer.group(regs[0]).within = _LOW_VGPRS
            if inst.clobbers:
                self.clobbers |= inst.clobbers
                # A call reads its operands first; inline assembly may not.
                first = point + (READ if inst.op is ASM else WRITE)
                for unit in units(inst.clobbers):
                    occupy(self.reserved[unit], [first, point + WRITE + 1])
                    if inst.op is ASM:
                        self.fixed.add(unit)
        for groups in self.groups:
            groups.sort(key=start)

    def run(self, allowed: dict[int, int]) -> int:
        """Returns the bank that did not fit, or -1."""
        used = self.function.used
        if not self._assign_scalars(allowed[SGPR]):
            return SGPR
        for bank in (LANE, STACK):
            slots = RegisterFile((1 << len(self.groups[bank])) - 1, {})
            slots.assign(self.groups[bank], ORDERS[0])
            used[bank] = slots.end
        # Spilled and saved SGPRs are held in the lanes of VGPRs that no call destroys.
        self.function.saved_sgprs = saved_sgprs(self.function, self._written_sgprs())
        count = ceil_div(used[LANE] + len(self.function.saved_sgprs), self.target.wave_size)
        safe = units(allowed[VGPR] & ~self.clobbers) if count else []
        safe = [unit for unit in safe if unit not in self.fixed]
        if len(safe) < count:
            raise UnsupportedError("no vector register is left to hold the scalar ones across calls")
        if not self._assign_vectors(VGPR, allowed[VGPR] & ~sum(1 << unit for unit in safe[-count:])):
            return VGPR
        taken = {v.index for v in self.coalescer.groups} if count else set()
        self.function.holders = [unit for unit in safe if unit not in taken][:count]
        self.fixed.update(self.function.holders)
        if not self._assign_vectors(AGPR, allowed[AGPR]):
            return AGPR
        for bank, size in ((SGPR, VCC.index), (VGPR, AGPR0 - VGPR0), (AGPR, self.target.max_agprs)):
            fixed = [unit - FIRST[bank] + 1 for unit in self.fixed if 0 <= unit - FIRST[bank] < size]
            used[bank] = max([used[bank], *fixed])
        rewritten = self.coalescer.rewritten
        for block in self.function.blocks if rewritten else ():
            block.insts = [each for inst in block.insts for each in rewritten.get(inst) or (inst,)]
            block.tail = [each for inst in block.tail for each in rewritten.get(inst) or (inst,)]
        return -1

    def _written_sgprs(self) -> int:
        if self.function.kernel:
            return 0
        indices = {v.index for group in self.groups[SGPR] for v in group.members}
        return self.clobbers | sum(1 << index for index in indices | self.fixed)

    def _assign_scalars(self, allowed: int) -> bool:
        file = RegisterFile(allowed, self.reserved)
        in_vcc = set()
        for v in self.masks:
            group = self.coalescer.groups.get(v)
            if group and group not in in_vcc and len(group.places) * 32 == self.target.wave_size:
                place = group.places[0]
                if place[-1] - place[0] <= _SHORT_MASK and v.fixed < 0 and file.fits(group, VCC.index):
                    file.take(group, VCC.index)
                    in_vcc.add(group)
        done = file.assign([group for group in self.groups[SGPR] if group not in in_vcc], ORDERS[0])
        self.function.used[SGPR] = file.end
        return done

    def _assign_vectors(self, bank: int, allowed: int) -> bool:
        """Try other orders only while the result costs a wave that the pressure does not."""
        groups, used = self.groups[bank], self.function.used
        enough = self.limits.free_up_to(self.peaks[bank]) if groups else 0
        best: list[tuple[VReg, int]] | None = None
        for order in ORDERS:
            file = RegisterFile(allowed, self.reserved)
            if file.assign(groups, order):
                used[bank] = max(file.end - FIRST[bank], 0)
                if used[bank] <= enough:
                    return True
                best = [(v, v.index) for group in groups for v in group.members]
                allowed &= (1 << file.end - 1) - 1
        for v, index in best or ():
            v.index = index
        return best is not None
