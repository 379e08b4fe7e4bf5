"""Gather virtual registers into groups, each of which gets consecutive physical registers.

A tuple that an instruction writes is a group. A tuple that it reads must be a slice of one; where
it is not, it is copied into a new group. Then copies are removed by merging the groups at their two
ends, innermost loops first, as long as no two live values would share a place.
"""

from __future__ import annotations

from collections import defaultdict

from llvm2amd.ir.machine import (
    COPY,
    GLUED,
    SGPR,
    STACK,
    TWO_PASSES,
    UNDEF,
    VGPR,
    WIDEST_SPILL,
    MachineInst,
    Source,
    Tuple,
    VReg,
    copy_for,
)
from llvm2amd.passes.allocate.ranges import GATHER, WRITE, LiveRanges, Numbered, Ranges, intersection, occupy


class Group:
    """`places[i]` is when its i-th register is busy. `members` gives each register's place."""

    __slots__ = ("align", "bank", "first", "hints", "listed", "members", "places", "within")

    def __init__(self, members: dict[VReg, int], places: list[Ranges], align: int) -> None:
        self.bank = next(v.bank for v in members)
        self.members = members
        self.places = places
        self.align = align
        self.within = -1  # a mask of the registers that its instructions can name
        self.hints: list[tuple[VReg, VReg]] = []  # a member, and a register it would like to share
        self.listed = False  # among those that are to be placed
        self.first = -1  # once assigned

    def settle(self, first: int) -> None:
        self.first = first
        for v, place in self.members.items():
            v.index = first + place if first >= 0 else -1


def _reads_only_singles(inst: MachineInst) -> bool:
    return not any(type(regs) is tuple and len(regs) > 1 for regs in inst.srcs)


class Coalescer:
    def __init__(self, ranges: LiveRanges, aligned_vectors: bool) -> None:
        self.ranges = ranges
        self.aligned_vectors = aligned_vectors
        self.groups: dict[VReg, Group] = {}
        self.rewritten: dict[MachineInst, list[MachineInst]] = {}  # with the copies that it needs first
        self._copies: dict[int, list[VReg]] = defaultdict(list)  # by loop depth, the two ends of each in turn
        self._undefined: set[VReg] = set()  # such as the half of a packed operand that is not read

    def run(self, program: Numbered) -> None:
        glued_copies = False
        for inst in program.insts:
            if inst.op is UNDEF:
                self._undefined.update(inst.writes)
            elif inst.op is COPY and inst.flags & GLUED:
                glued_copies = True
            if len(inst.writes) > 1:
                for regs in inst.defs:
                    if type(regs) is tuple and len(regs) > 1 and not self._is_slice(regs):
                        self._form(regs)
        for inst in program.insts if self._undefined else ():
            if inst.op is not UNDEF and any(v in self._undefined for v in inst.writes):
                self._undefined.difference_update(inst.writes)
        for at, inst in enumerate(program.insts):
            if inst.op is COPY:
                if inst.reads:
                    self._note_copy(program.depth(at), inst.writes[0], inst.reads[0])
            elif len(inst.reads) > 1 or inst.ties:
                self._constrain(inst, program.point(at), program.depth(at))
        if glued_copies:
            self._join_reloads(program)
        for depth in sorted(self._copies, reverse=True):
            ends = self._copies[depth]
            for at in range(0, len(ends), 2):
                if not self.merge(ends[at], ends[at + 1]):
                    self.hint(ends[at], ends[at + 1])

    def _note_copy(self, depth: int, new: VReg, old: VReg) -> None:
        if new.bank == old.bank:
            ends = self._copies[depth]
            ends.append(new)
            ends.append(old)

    def _join_reloads(self, program: Numbered) -> None:
        """Reloads that are glued together get consecutive registers, so that one access can do them all."""
        run: list[VReg] = []
        for inst in program.insts:
            reloads = inst.op is COPY and inst.reads and inst.reads[0].bank == STACK
            if reloads:
                run += inst.writes
            if run and not (reloads and inst.flags & GLUED and len(run) < WIDEST_SPILL):
                alike = len({v for v in run if v.bank == run[0].bank and v.fixed < 0}) == len(run)
                if len(run) > 1 and alike and self.groups.keys().isdisjoint(run):
                    self._form(tuple(run))
                run = []

    def group(self, v: VReg) -> Group:
        return self.groups.get(v) or self._form((v,))

    def hint(self, a: VReg, b: VReg) -> None:
        for own, other in ((a, b), (b, a)):
            if own.fixed < 0:
                self.group(own).hints.append((own, other))

    def _alignment(self, regs: Tuple) -> int:
        if len(regs) == 1:
            return 1
        if regs[0].bank == SGPR:
            return 2 if len(regs) == 2 else 4
        return 2 if self.aligned_vectors and regs[0].bank >= VGPR else 1

    def _form(self, regs: Tuple) -> Group:
        members = {v: place for place, v in enumerate(regs)}
        group = Group(members, [self.ranges.of[v] for v in regs], self._alignment(regs))
        for v in regs:
            self.groups[v] = group
        return group

    def _is_slice(self, regs: Tuple) -> bool:
        if regs[0].fixed >= 0:
            return all(v.fixed == index for index, v in enumerate(regs, regs[0].fixed))
        group = self.groups.get(regs[0])
        if group is None:
            return False
        first = group.members[regs[0]]
        in_place = all(group.members.get(v, -1) == first + offset for offset, v in enumerate(regs))
        return in_place and not first % self._alignment(regs)

    def _constrain(self, inst: MachineInst, point: int, depth: int) -> None:
        if not inst.ties and _reads_only_singles(inst):
            return
        tied = {} if not inst.ties or inst in self.ranges.untied else {s: inst.defs[d] for d, s in inst.ties}
        srcs: list[Source] = inst.srcs
        gathers: list[MachineInst] = []
        gathered: dict[Tuple, Tuple] = {}
        for position, regs in enumerate(inst.srcs):
            if type(regs) is not tuple or (len(regs) == 1 and position not in tied):
                continue
            result = tied.get(position)
            if type(result) is tuple:
                if self._is_slice(regs) and self.merge(result[0], regs[0]):
                    continue
            elif self._is_slice(regs):
                continue
            elif self.groups.keys().isdisjoint(regs) and len({v for v in regs if v.fixed < 0}) == len(regs):
                self._form(regs)
                continue
            if result is None and regs in gathered:  # a second copy would overload the constant bus
                fresh = gathered[regs]
            else:
                read_twice = result is None and regs[0].bank == SGPR and bool(inst.flags & TWO_PASSES)
                end = point + WRITE + 1 if read_twice else point + WRITE
                span = [point + GATHER, end]
                fresh = self._gather(regs, result if type(result) is tuple else None, span, depth)
                gathers += [self._fill(inst, new, old) for new, old in zip(fresh, regs, strict=True)]
                if result is None:
                    gathered[regs] = fresh
            srcs = [*srcs[:position], fresh, *srcs[position + 1 :]]
        if gathers:
            self.rewritten[inst] = [*gathers, inst.with_operands(inst.defs, srcs)]

    def _fill(self, reader: MachineInst, new: VReg, old: VReg) -> MachineInst:
        return MachineInst(UNDEF, [(new,)], []) if old in self._undefined else copy_for(reader, new, old)

    def _gather(self, regs: Tuple, result: Tuple | None, span: Ranges, depth: int) -> Tuple:
        """New registers that hold `regs` for one instruction, in the places of its tied result."""
        fresh = tuple(VReg(v.bank, -1 if result is None else result[at].fixed) for at, v in enumerate(regs))
        for new, old in zip(fresh, regs, strict=True):
            self.ranges.of[new] = span.copy()
            self.ranges.equal[span[0]].append((new, old, span[1]))
            self._note_copy(depth, new, old)
        self._form(fresh)
        if result is not None and result[0].fixed < 0 and not self.merge(result[0], fresh[0]):
            raise AssertionError("a tied result is live before its instruction")
        return fresh

    def merge(self, a: VReg, b: VReg) -> bool:
        """Put two registers in one place, if the larger of their groups can take in the smaller."""
        if a.fixed >= 0 or b.fixed >= 0:
            return False
        if a is not b and b not in self.groups:
            return self._adopt(a, b)
        if a not in self.groups and (len(self.groups[b].places) > 1 or len(self.groups[b].members) > 1):
            return self._adopt(b, a)
        outer, inner = self.group(a), self.group(b)
        shift = outer.members[a] - inner.members[b]
        if outer is inner:
            return shift == 0
        if (len(outer.places), len(outer.members)) < (len(inner.places), len(inner.members)):
            outer, inner, shift = inner, outer, -shift
        if not 0 <= shift <= len(outer.places) - len(inner.places) or shift % inner.align:
            return False
        pairs = [(outer.places[shift + at], added) for at, added in enumerate(inner.places)]
        if not all(self._may_share(kept, added) for kept, added in pairs):
            return False
        for kept, added in pairs:
            occupy(kept, added)
        for v, place in inner.members.items():
            outer.members[v] = place + shift
            self.groups[v] = outer
            self.ranges.of[v] = outer.places[place + shift]
        outer.hints += inner.hints
        return True

    def _adopt(self, host: VReg, v: VReg) -> bool:
        """`merge`, of a register that has no group yet. Most copies end so."""
        group = self.group(host)
        place = group.members[host]
        kept, added = group.places[place], self.ranges.of[v]
        if not self._may_share(kept, added):
            self._form((v,))
            return False
        occupy(kept, added)
        group.members[v], self.groups[v], self.ranges.of[v] = place, group, kept
        return True

    def _may_share(self, one: Ranges, other: Ranges) -> bool:
        return all(self._hold_the_same(one, other, start, end) for start, end in intersection(one, other))

    def _hold_the_same(self, one: Ranges, other: Ranges, start: int, end: int) -> bool:
        place = self.ranges.of
        while start < end:
            reached = start
            for a, b, until in self.ranges.equal.get(start, ()):
                if (place[a] is one and place[b] is other) or (place[a] is other and place[b] is one):
                    reached = max(reached, until)
            if reached == start:
                return False
            start = reached
        return True
