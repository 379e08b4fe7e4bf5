"""One try at giving every virtual register a place. Nothing changes until it is committed."""

from __future__ import annotations

from collections import defaultdict
from math import inf

from llvm2amd.errors import UnsupportedError
from llvm2amd.ir.machine import (
    AGPR,
    ASM,
    BANKS,
    COPY,
    LANE,
    PICK,
    PUT,
    SGPR,
    STACK,
    VGPR,
    MachineFunction,
    MachineInst,
    VReg,
)
from llvm2amd.isa.registers import AGPR0, REGISTER_END, SGPR_COUNT, VCC, VGPR0
from llvm2amd.isa.tables import Isa
from llvm2amd.passes.allocate.assign import NO_RIVAL, ORDERS, RegisterFile, in_order_of_time, start
from llvm2amd.passes.allocate.coalesce import Coalescer, Group
from llvm2amd.passes.allocate.parity import wish_for_pairs
from llvm2amd.passes.allocate.ranges import READ, STEP, WRITE, LiveRanges, Numbered, Ranges, occupy
from llvm2amd.passes.allocate.split import Splitter
from llvm2amd.passes.allocate.wide_spills import join_slots
from llvm2amd.passes.analysis.liveness import Liveness
from llvm2amd.passes.convention import saved_sgprs, units
from llvm2amd.target.occupancy import ceil_div
from llvm2amd.target.processors import Target

FIRST = {SGPR: 0, LANE: 0, VGPR: VGPR0, AGPR: AGPR0, STACK: 0}
_END = {SGPR: SGPR_COUNT, VGPR: AGPR0, AGPR: REGISTER_END}
_SHORT_MASK = 12 * STEP  # a lane mask that lives no longer than this may as well be in VCC
_SPARE = 8  # registers that may be spent on keeping clear of lingering readers
_FOR_PAIRS = 4  # registers that may be spent on getting the parities that dual issue wants
_NEAR_MISS = 6  # another order of placing seldom saves more than this part of the registers
_LOW_VGPRS = (1 << (VGPR0 + 256)) - 1


def _vanishes(inst: MachineInst) -> bool:
    return inst.op is COPY and bool(inst.reads) and inst.reads[0].index == inst.writes[0].index


class Attempt:
    """One assignment of registers.

    `misfits` are the groups, all of one bank, that found no place. Up to `enough` VGPRs can be used without
    lowering occupancy. Groups are split where no register is left at all, and with `squeeze` to stay
    within `enough` too. If the function is `spilled`, a piece may also wait in a slot. The attempt is given
    up once `share_of_copies` is more than `affordable`.
    """

    def __init__(
        self,
        function: MachineFunction,
        target: Target,
        live: Liveness,
        allowed: dict[int, int],
        enough: int,
        peak: int,
        squeeze: bool = False,
        spilled: bool = False,
        affordable: float = inf,
    ) -> None:
        self.function, self.target, self.enough, self.allowed = function, target, enough, allowed
        self.code = [(block.insts, block.tail) for block in function.blocks]
        self.ranges = LiveRanges(function, live)
        self.coalescer = Coalescer(self.ranges, target.has("aligned_vgprs"))
        self.splitter = Splitter(function, live, self.coalescer, spilled, affordable)
        self.squeeze, self.spilled = squeeze, spilled
        self.reserved: dict[int, Ranges] = defaultdict(list)
        self.groups: list[list[Group]] = [[] for _ in BANKS]
        self.fixed: set[int] = set()
        self.clobbers = 0
        self.peak = peak
        self.lingering: set[int] = set()  # points at which an instruction goes on reading its sources
        self.masks: list[VReg] = []
        self.used = [0] * len(BANKS)
        self.holders: list[int] = []
        self.saved: list[int] = []
        program = Numbered(function)
        self.coalescer.run(program)
        self._collect(program)
        self.splitter.uses_scratch = bool(self.groups[STACK])
        self.misfits = (
            self._assign_scalars(allowed[SGPR])
            or self._assign_vgprs(allowed[VGPR])
            or self._assign_vectors(AGPR, allowed[AGPR])
        )
        if not self.misfits:
            self._assign_stack()
        self._count_fixed()

    def _count_fixed(self) -> None:
        for unit in self.fixed:
            for bank, end in _END.items():
                if FIRST[bank] <= unit < end:
                    self.used[bank] = max(self.used[bank], unit - FIRST[bank] + 1)

    def fits_in(self, vgprs: int) -> bool:
        return not self.misfits and self.used[VGPR] <= vgprs

    def share_of_copies(self) -> float:
        """What splitting has added to the instructions that run."""
        return self.splitter.share_of_copies()

    def favour_pairs(self, most: int, isa: Isa) -> None:
        """Assign the VGPRs again with dual issue in mind, if that takes no more than `most`."""
        if any(group.bank == VGPR for group in self.splitter.pieces):
            return  # the copies between pieces are in an order that suits their present places
        self._settle()
        groups = self.groups[VGPR]
        by_depth = sorted(zip(self.function.blocks, self.code, strict=True), key=lambda each: -each[0].depth)
        blocks = [[inst for inst in self._final(insts) if not _vanishes(inst)] for _, (insts, _) in by_depth]
        parities = wish_for_pairs(blocks, self.coalescer.groups, isa)
        if not parities:
            return
        firsts = [group.first for group in groups]
        file = RegisterFile(self.allowed[VGPR] & ~sum(1 << unit for unit in self.holders), self.reserved)
        file.parities = parities
        file.spare_end = VGPR0 + min(most, self.used[VGPR] + _FOR_PAIRS)
        if not file.assign(groups, ORDERS[0]) and file.end <= VGPR0 + most:
            self.used[VGPR] = max(file.end - VGPR0, 0)
            self._count_fixed()
            return
        for group, first in zip(groups, firsts, strict=True):
            group.first = first

    def _settle(self) -> None:
        """Set each virtual register's place again, since a later attempt may have changed it."""
        for groups in self.groups:
            for group in groups:
                group.settle(group.first)

    def _final(self, insts: list[MachineInst]) -> list[MachineInst]:
        rewritten = self.coalescer.rewritten
        return [each for inst in insts for each in rewritten.get(inst) or (inst,)] if rewritten else insts

    def commit(self) -> None:
        function = self.function
        function.used, function.holders, function.saved_sgprs = self.used, self.holders, self.saved
        function.unscheduled = []
        self._settle()
        for block, (insts, tail) in zip(function.blocks, self.code, strict=True):
            block.insts, block.tail = self._final(insts), self._final(tail)

    def _collect(self, program: Numbered) -> None:
        """List the groups in program order, with their hints, and mark the registers that are taken."""
        coalescer, rewritten = self.coalescer, self.coalescer.rewritten
        replays, overlaps = self.target.has("xnack"), self.target.has("wmma_coexecution_hazard")
        for at, inst in enumerate(program.insts):
            if rewritten and inst in rewritten:
                *gathers, inst = rewritten[inst]
                for gather in gathers:
                    self._list_results(gather)
            self._list_results(inst)
            if (replays and inst.op.unit in ("vmem", "flat")) or (inst.op.xdl and overlaps):
                self.lingering.add(program.point(at) + WRITE)
            if inst.op.unit == "valu" and inst.writes:
                self._note_preferences(inst)
            elif inst.clobbers:
                self._reserve_clobbers(inst, program.point(at))
            elif inst.op is PICK or inst.op is PUT:  # an index must not carry into s_set_vgpr_msb's bits
                coalescer.group(inst.reads[0]).within = _LOW_VGPRS
        for groups in self.groups:
            groups.sort(key=start)

    def _list_results(self, inst: MachineInst) -> None:
        for v in inst.writes:
            if v.fixed >= 0:
                occupy(self.reserved[v.fixed], self.ranges.of[v])
                self.fixed.add(v.fixed)
            elif not (group := self.coalescer.group(v)).listed:
                group.listed = True
                self.groups[v.bank].append(group)

    def _note_preferences(self, inst: MachineInst) -> None:
        addend = inst.srcs[2] if inst.op.fma_type else None  # shorter with the addend in place
        if type(addend) is tuple and addend[0].bank == VGPR:
            self.coalescer.hint(inst.writes[0], addend[0])
        elif inst.op.defs[-1].type == "mask" and type(inst.defs[-1]) is tuple:
            self.masks.append(inst.defs[-1][0])
        elif inst.op.matrix and inst.op.has_scales:  # s_set_vgpr_msb does not reach the scales
            for regs in inst.srcs[3:5]:
                if type(regs) is tuple and regs[0].bank == VGPR:
                    self.coalescer.group(regs[0]).within = _LOW_VGPRS

    def _reserve_clobbers(self, inst: MachineInst, point: int) -> None:
        self.clobbers |= inst.clobbers
        # A call reads its operands first; inline assembly may not.
        first = point + (READ if inst.op is ASM else WRITE)
        for unit in units(inst.clobbers):
            occupy(self.reserved[unit], [first, point + WRITE + 1])
            if inst.op is ASM:
                self.fixed.add(unit)

    def _assign_scalars(self, allowed: int) -> list[Group]:
        file = RegisterFile(allowed, self.reserved)
        in_vcc = set()
        for v in self.masks:
            group = self.coalescer.groups.get(v)
            if group and group not in in_vcc and len(group.places) * 32 == self.target.wave_size:
                place = group.places[0]
                if place[-1] - place[0] <= _SHORT_MASK and v.fixed < 0 and file.fits(group, VCC.index):
                    file.take(group, VCC.index)
                    in_vcc.add(group)
        rest = [group for group in self.groups[SGPR] if group not in in_vcc]
        misfits = self._assign_in_pieces(SGPR, rest, file)
        self._assign_slots(LANE)
        return misfits

    def _assign_in_pieces(self, bank: int, groups: list[Group], file: RegisterFile) -> list[Group]:
        misfits = file.assign(groups, ORDERS[0], self.splitter.rescue)
        self.used[bank] = max(file.end - FIRST[bank], 0)
        if not self.splitter.pieces:
            return misfits
        whole, self.groups[bank] = self.groups[bank], []
        for group in whole:
            for piece in self.splitter.pieces.get(group) or (group,):
                self.groups[piece.bank].append(piece)
        return misfits

    def _assign_slots(self, bank: int) -> None:
        if not self.groups[bank]:
            return
        groups = sorted(self.groups[bank], key=start)
        file = RegisterFile((1 << sum(len(group.places) for group in groups)) - 1, {})
        file.assign(groups, in_order_of_time)  # there are thousands, and so none is tried in vain
        self.used[bank] = file.end

    def _assign_stack(self) -> None:
        """The first slots are in the AGPRs that are left over. If more are needed, runs get wide accesses."""
        spare = 0 if self.clobbers else self.allowed[AGPR].bit_count() - self.used[AGPR]
        if spare > 0:
            self._assign_slots(STACK)
            if self.used[STACK] <= spare:
                return
        if self.groups[STACK]:
            blocks = [(block.depth, self._final(block.insts)) for block in self.function.blocks]
            self.groups[STACK] = join_slots(self.groups[STACK], blocks)
            self._assign_slots(STACK)

    def _assign_vgprs(self, allowed: int) -> list[Group]:
        """Spilled and saved SGPRs are held in the lanes of VGPRs that no call destroys."""
        if not self.function.kernel:
            written = self.fixed.union(v.index for group in self.groups[SGPR] for v in group.members)
            self.saved = saved_sgprs(self.function, self.clobbers | sum(1 << unit for unit in written))
        count = ceil_div(self.used[LANE] + len(self.saved), self.target.wave_size)
        if not count:
            return self._assign_vectors(VGPR, allowed)
        safe = [unit for unit in units(allowed & ~self.clobbers) if unit not in self.fixed]
        if len(safe) < count:
            raise UnsupportedError(
                f"its spilled SGPRs need {count} VGPRs to hold them. Of the {allowed.bit_count()} allowed, "
                f"{len(safe)} are free for that, and outlast any calls and inline assembly"
            )
        misfits = self._assign_vectors(VGPR, allowed & ~sum(1 << unit for unit in safe[-count:]))
        taken = {group.first + place for group in self.groups[VGPR] for place in range(len(group.places))}
        self.holders = [unit for unit in safe if unit not in taken][:count]
        self.fixed.update(self.holders)
        return misfits

    def _assign_vectors(self, bank: int, allowed: int) -> list[Group]:
        """Place one bank's groups, and return the misfits.

        Further orders of placing are tried only while the result just misses `enough`, and each only for as
        long as it may still do better.
        """
        groups = self.groups[bank]
        if not groups:
            return []
        if self.spilled and bank == VGPR and self.groups[STACK]:  # the file is full, whatever the order
            return self._assign_in_pieces(bank, groups, RegisterFile(allowed, self.reserved))
        plans = [(order, set[int]()) for order in ORDERS]
        if self.lingering and bank == VGPR:
            plans.insert(0, (ORDERS[0], self.lingering))
        squeeze = self.squeeze and bank == VGPR
        rival = NO_RIVAL
        firsts: list[int] = []  # of the best order so far, if it has placed every group
        for order, lingering in plans:
            file = RegisterFile(allowed, self.reserved, rival)
            file.lingering, file.spare_end = lingering, VGPR0 + min(self.enough - _SPARE, self.peak + _SPARE)
            misfits = file.assign(groups, order)
            if file.beaten:
                continue
            used = self.used[bank] = max(file.end - FIRST[bank], 0)
            if not misfits and (bank == AGPR or used <= self.enough):
                return []
            # Whatever misses `enough` is of no use to a squeeze.
            rival = VGPR0 + self.enough + 1 if squeeze else file.cost
            firsts = [] if misfits else [group.first for group in groups]
            if bank == VGPR and used + len(misfits) > self.enough + self.enough // _NEAR_MISS:
                break
        if squeeze:
            allowed &= (1 << (VGPR0 + self.enough)) - 1
        if squeeze or not firsts:
            return self._assign_in_pieces(bank, groups, RegisterFile(allowed, self.reserved))
        for group, first in zip(groups, firsts, strict=True):
            group.settle(first)
        return []
