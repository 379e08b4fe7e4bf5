"""Place a group for which no register is free throughout, by moving it from one gap to the next.

Needs the other groups of its width or more placed. Leaves a group for each register that it visits, and
the copies between them. Where no register is free at all, the value waits in a spill slot.

    %a = ...;  (v3 is wanted);  use %a      becomes      v3 = ...;  v7 = copy v3;  (v3 is used);  use v7

No code goes on an edge. The ends of blocks that edges join make a bundle, and the group is in one place all
over a bundle. Blocks then join their two bundles into one, deepest loops first, while some register is
free all through. Only the blocks that are left over get copies, each as late as it can be.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from llvm2amd.ir.machine import (
    GLUED,
    LANE,
    SGPR,
    STACK,
    UNDEF,
    MachineBlock,
    MachineFunction,
    MachineInst,
    VReg,
    copy,
)
from llvm2amd.isa.registers import REGISTER_END
from llvm2amd.passes.allocate.assign import RegisterFile
from llvm2amd.passes.allocate.coalesce import Coalescer, Group
from llvm2amd.passes.allocate.ranges import STEP, Ranges, intersection, occupy, overlaps
from llvm2amd.passes.allocate.timeline import Timeline
from llvm2amd.passes.analysis.budget import LOOP_WEIGHT
from llvm2amd.passes.analysis.liveness import Liveness
from llvm2amd.passes.convention import units

# A home is the first register of the group, or this for the spill slot. A set of homes is a mask.
_SLOT = REGISTER_END
_REGISTERS = (1 << _SLOT) - 1
_STRIDES = (64, 8, 1)  # how many instructions are tried at once, in looking for the end of a gap
_EVICTIONS = 2  # how long a chain of groups may push each other out
_REASON = "no one register is free for as long as the value lives"


def _clipped(ranges: Ranges, start: int, end: int) -> Ranges:
    return [point for pair in intersection(ranges, [start, end]) for point in pair]


class _Stretch(NamedTuple):
    """Points of one block, over which the group stays in one of the homes that `choice` numbers."""

    block: MachineBlock
    start: int
    end: int
    choice: int


class _Choices:
    """Sets of homes. Two that are joined must pick the same home."""

    def __init__(self) -> None:
        self.parents: list[int] = []
        self.masks: list[int] = []

    def add(self, homes: int) -> int:
        self.parents.append(len(self.masks))
        self.masks.append(homes)
        return self.parents[-1]

    def _root(self, choice: int) -> int:
        parents = self.parents
        while parents[choice] != choice:
            parents[choice] = parents[parents[choice]]
            choice = parents[choice]
        return choice

    def homes(self, choice: int) -> int:
        return self.masks[self._root(choice)]

    def join(self, a: int, b: int, within: int = -1) -> bool:
        """Join them, unless that would leave no home."""
        a, b = self._root(a), self._root(b)
        common = self.masks[a] & self.masks[b] & within
        if common:
            self.parents[b], self.masks[a] = a, common
        return bool(common)

    def pick(self, choice: int) -> int:
        homes = self.homes(choice)
        return (homes & -homes).bit_length() - 1


class Splitter:
    """`cost` counts the vector copies that it has made, those in loops several times.

    It fails once they add more than the share `affordable` to the instructions that run.
    """

    def __init__(
        self,
        function: MachineFunction,
        live: Liveness,
        coalescer: Coalescer,
        may_spill: bool,
        affordable: float,
    ) -> None:
        self.blocks, self.live, self.coalescer, self.may_spill = function.blocks, live, coalescer, may_spill
        self.code: list[list[MachineInst]] = []  # Most attempts need no rescue, which fills these in.
        self.starts: list[int] = []
        self.pieces: dict[Group, list[Group]] = {}
        self.cost, self.affordable = 0, affordable
        self.work = 1  # the instructions that run, counted as `cost` is
        self.uses_scratch = False  # If not, one value in a slot would make each wave set up a stack.
        self.failed = False  # Only an attempt that may spill is asked for all its misfits.
        self.taken = Timeline({})
        self.touches: dict[Group, list[int]] = {}
        self.loops: list[Ranges] = []
        self._gaps: dict[tuple[MachineBlock, bool], list[int]] = {}

    def rescue(self, misfits: list[Group], file: RegisterFile) -> list[Group]:
        """Split these groups into `file`, and return those for which even that fails."""
        if not self.loops:
            self.code = [block.insts + block.tail for block in self.blocks]
            self.starts = [0, *accumulate(STEP * (len(insts) + 1) for insts in self.code)]
            self.touches, self.loops = self._find_touches(), self._find_loops()
            self.work += sum([len(block.insts) * LOOP_WEIGHT**block.depth for block in self.blocks])
        self.taken = Timeline(file.busy)
        left: list[Group] = []
        for group in misfits:
            left += [group] if self.failed else self._place(group, file, _EVICTIONS)
            if not left and self.share_of_copies() > self.affordable:
                left.append(group)
            self.failed |= bool(left) and not self.may_spill
        return left

    def share_of_copies(self) -> float:
        return self.cost / self.work

    def _can_move(self, group: Group) -> bool:
        """A copy moves only the active lanes, so a value that waiting lanes hold must stay where it is."""
        held = group.bank != SGPR and any(v.linear for v in group.members)
        return not held and self.coalescer.ranges.awaited.isdisjoint(group.members)

    def _place(self, group: Group, file: RegisterFile, evictions: int) -> list[Group]:
        """Where an instruction has no room for the group, others make way and are split in turn."""
        if not self._can_move(group):
            return [group]
        evicted: list[Group] = []
        while not (stretches := (route := _Route(self, group, file.firsts(group))).plan()):
            blockers = self._blockers(route, file) if evictions else []
            if not blockers:
                return [group, *evicted]
            for blocker in blockers:
                self.mark(blocker)
                file.release(blocker)
            evicted += blockers
        move = _Move(self, group, route.choices)
        move.rewrite(stretches)
        self.pieces[group] = move.settle(stretches, file)
        return [left for blocker in evicted for left in self._place(blocker, file, evictions - 1)]

    def _blockers(self, route: _Route, file: RegisterFile) -> list[Group]:
        """The groups in the way at one home, where the route is stuck. Those that idle longest are chosen."""
        if not route.stuck:
            return []
        start, end = route.stuck
        wanted = [(at, _clipped(place, start, end)) for at, place in enumerate(route.group.places)]
        best: tuple[int, list[Group]] = (STEP, [])
        for first in units(route.firsts):
            found: dict[Group, None] = {}
            for at, ranges in wanted:
                unit = first + at
                if overlaps(file.reserved.get(unit, []), ranges):
                    break
                tenants = file.tenants[unit] if ranges else ()
                found |= {each: None for each in tenants if overlaps(each.places[unit - each.first], ranges)}
            else:
                idle = min([self._idle_time(each, start, end) for each in found], default=0)
                if idle > best[0] and all(map(self._can_move, found)):
                    best = idle, list(found)
        return best[1]

    def _idle_time(self, group: Group, start: int, end: int) -> int:
        """How far from these points the group is used. A piece has no uses of its own, and gets 0."""
        return min([max(start - point, point - end + 1) for point in self.touches.get(group, ())], default=0)

    def mark(self, group: Group) -> None:
        """Have `taken` follow a group that is entering or leaving its registers."""
        for unit, ranges in enumerate(group.places, group.first):
            self.taken.flip(unit, ranges)

    def inst_at(self, block: MachineBlock, point: int) -> MachineInst:
        return self.code[block.index][(point - self.starts[block.index]) // STEP - 1]

    def gaps(self, block: MachineBlock, scalar: bool) -> list[int]:
        """The points of the instructions before which a copy may go."""
        if (block, scalar) not in self._gaps:
            points = self._gaps[block, scalar] = []
            glued = False
            for position, inst in enumerate(self.code[block.index]):
                if not glued:
                    points.append(self.starts[block.index] + STEP * (position + 1))
                if position >= len(block.insts) and (not scalar or inst.op.unit == "branch"):
                    break
                glued = bool(inst.flags & GLUED)
        return self._gaps[block, scalar]

    def _find_touches(self) -> dict[Group, list[int]]:
        """The points at which each group is read or written."""
        found: dict[Group, list[int]] = defaultdict(list)
        groups, rewritten = self.coalescer.groups, self.coalescer.rewritten
        for start, insts in zip(self.starts, self.code, strict=False):
            for position, original in enumerate(insts, 1):
                parts = rewritten.get(original) or (original,)
                for group in {groups[v] for inst in parts for v in inst.reads + inst.writes if v in groups}:
                    found[group].append(start + STEP * position)
        return found

    def _find_loops(self) -> list[Ranges]:
        """For each block, the first and last point of its innermost loop."""
        nest, found = [[0, self.starts[-1]]], []
        for block, start in zip(self.blocks, self.starts, strict=False):
            while len(nest) > block.depth + 1:
                nest.pop()[1] = start
            nest += [[start, self.starts[-1]] for _ in range(len(nest), block.depth + 1)]
            found.append(nest[-1])
        return found


class _Route:
    """Finds where one group can be at each point. `firsts` are the registers that it may start at."""

    def __init__(self, splitter: Splitter, group: Group, firsts: int) -> None:
        self.splitter, self.group, self.firsts = splitter, group, firsts
        self.scalar = group.bank == SGPR
        self.touches = splitter.touches[group]
        self.choices = _Choices()
        self.stuck: Ranges = []  # points at which it has no home at all

    def _is_idle(self, start: int, end: int) -> bool:
        return bisect_left(self.touches, start) == bisect_left(self.touches, end - 1)

    def _free(self, start: int, end: int) -> int:
        """The homes that are free over these points. One more is included where a copy may read the home."""
        taken, blocked = self.splitter.taken, 0
        for offset, place in enumerate(self.group.places):
            for low, high in intersection(place, [start, end]):
                blocked |= taken.busy(low, high) >> offset
        slot = self.splitter.may_spill and self._is_idle(start, end)
        return (self.firsts & ~blocked) | (slot << _SLOT)

    def _choice(self, start: int, end: int) -> int:
        homes = self._free(start, end)
        if not homes:
            self.stuck = [start, end]
        return self.choices.add(homes)

    def _blocks(self) -> list[MachineBlock]:
        starts, numbers = self.splitter.starts, set[int]()
        for place in self.group.places:
            for start, end in zip(place[::2], place[1::2], strict=True):
                numbers.update(range(bisect_right(starts, start) - 1, bisect_left(starts, end)))
        blocks = (self.splitter.blocks[number] for number in sorted(numbers))
        return [block for block in blocks if self.scalar or block.logical]

    def plan(self) -> list[_Stretch]:
        """In program order. There are none if the group fits nowhere at some instruction."""
        splitter, choices, starts = self.splitter, self.choices, self.splitter.starts
        ends = self._bundles(self._blocks())
        stretches: list[_Stretch] = []
        for block in sorted(ends, key=lambda block: -block.depth):
            entry, exit = ends[block]
            start, end = starts[block.index : block.index + 2]
            # Waiting in a slot costs more than a copy or two, unless it is for a whole loop.
            worthwhile = block.depth and self._is_idle(*splitter.loops[block.index])
            worthwhile = worthwhile and (self.scalar or splitter.uses_scratch)
            if choices.join(entry, exit, self._free(start, end) & (-1 if worthwhile else _REGISTERS)):
                stretches.append(_Stretch(block, start, end, entry))
            elif not splitter.gaps(block, self.scalar):
                stretches.append(_Stretch(block, start, end, entry))  # `_bundles` has joined its ends
            else:
                stretches += self._cut(block, entry, exit)
        return [] if self.stuck else sorted(stretches, key=lambda stretch: stretch.start)

    def _bundles(self, blocks: list[MachineBlock]) -> dict[MachineBlock, tuple[int, int]]:
        """The choices at the entry and exit of each block, joined along the edges."""
        splitter, choices, ends = self.splitter, self.choices, {}
        for block in blocks:
            start, end = splitter.starts[block.index : block.index + 2]
            if gaps := splitter.gaps(block, self.scalar):
                ends[block] = self._choice(start, gaps[0] + 1), self._choice(gaps[-1], end)
            else:
                ends[block] = (only := self._choice(start, end)), only
        into = (splitter.live.linear if self.scalar else splitter.live.logical).into
        for block in blocks:
            for succ in block.succs if self.scalar else block.logical_succs:
                crosses = any(v in into[succ.index] for v in self.group.members)
                if crosses and not choices.join(ends[block][1], ends[succ][0]):
                    point = splitter.starts[succ.index]
                    self.stuck = self.stuck or [point, point + 1]
                    return {}
        return ends

    def _cut(self, block: MachineBlock, entry: int, exit: int) -> Iterator[_Stretch]:
        """Stay in each home for as long as it is free."""
        choices, gaps = self.choices, self.splitter.gaps(block, self.scalar)
        since, end = self.splitter.starts[block.index : block.index + 2]
        choice, at, last = entry, 0, len(gaps) - 1
        while True:
            homes = choices.homes(choice) & _REGISTERS or choices.homes(choice)
            for stride in _STRIDES:
                while at + stride <= last and (left := homes & self._free(gaps[at], gaps[at + stride] + 1)):
                    homes, at = left, at + stride
            choices.join(choice, choice, homes)
            if at == last:
                break
            yield _Stretch(block, since, gaps[at], choice)
            since, at = gaps[at], at + 1
            choice = self._choice(since, gaps[at] + 1)
        if not choices.join(choice, exit):
            yield _Stretch(block, since, gaps[last], choice)
            since = gaps[last]
        yield _Stretch(block, since, end, exit)


class _Move:
    """Carries a route out. Each member of the group gets a name for each home."""

    def __init__(self, splitter: Splitter, group: Group, choices: _Choices) -> None:
        self.splitter, self.group, self.choices = splitter, group, choices
        self.names: dict[int, dict[VReg, VReg]] = defaultdict(dict)  # by home and member

    def _name(self, v: VReg, home: int) -> VReg:
        if v not in self.names[home]:
            slot = LANE if v.bank == SGPR else STACK
            name = self.names[home][v] = VReg(slot if home == _SLOT else v.bank)
            name.original = v.original or v
        return self.names[home][v]

    def rewrite(self, stretches: list[_Stretch]) -> None:
        """Go backwards, so as to know which members are live where the home changes."""
        splitter, members = self.splitter, self.group.members
        rewritten, touches = splitter.coalescer.rewritten, splitter.touches[self.group]
        out = (splitter.live.linear if self.group.bank == SGPR else splitter.live.logical).out
        live: set[VReg] = set()
        written: set[VReg] = set()
        moved: dict[VReg, MachineInst] = {}  # each name that a copy reads, with where the first does
        for stretch, previous in pairwise([*reversed(stretches), stretches[-1]]):
            block, start, end, choice = stretch
            home = self.choices.pick(choice)
            if end == splitter.starts[block.index + 1]:
                live = {v for v in members if v in out[block.index]}
            for point in reversed(touches[bisect_left(touches, start) : bisect_left(touches, end)]):
                original = splitter.inst_at(block, point)
                parts = rewritten.get(original) or [original]
                for inst in reversed(parts):
                    live.difference_update(inst.writes)
                    live.update(v for v in inst.reads if v in members)
                used = (v for inst in parts for v in inst.reads + inst.writes if v in members)
                names = {v: self._name(v, home) for v in used}
                rewritten[original] = [inst.renamed(names, names) for inst in parts]
                written.update(v for inst in rewritten[original] for v in inst.writes)
            if start != splitter.starts[block.index] and (old := self.choices.pick(previous.choice)) != home:
                original = splitter.inst_at(block, start)
                copies = self._copies([v for v in members if v in live], old, home, block.depth)
                rewritten[original] = copies + (rewritten.get(original) or [original])
                written.update(inst.writes[0] for inst in copies)
                moved.update((inst.reads[0], original) for inst in copies)
        for v, original in moved.items():
            if v not in written:  # A lane mask is live before any lane has set it.
                rewritten[original].insert(0, MachineInst(UNDEF, [(v,)], []))

    def _copies(self, live: list[VReg], old: int, new: int, depth: int) -> list[MachineInst]:
        """The two homes may overlap, so a tuple that moves up starts with its last register."""
        places, copies = self.group.members, []
        moved: dict[int, VReg] = {}  # members that share a place hold one value, which moves once
        for v in sorted(live, key=places.__getitem__, reverse=old < new < _SLOT):
            source = moved.get(places[v]) or self._name(v, old)
            moved.setdefault(places[v], self._name(v, new))
            copies.append(copy(self._name(v, new), source, reason=_REASON))
        if self.group.bank != SGPR:
            self.splitter.cost += len(moved) * LOOP_WEIGHT**depth
        return copies

    def settle(self, stretches: list[_Stretch], file: RegisterFile) -> list[Group]:
        """Take the registers, and give the new groups. The slots among them have no place yet."""
        splitter, group = self.splitter, self.group
        busy: dict[int, list[Ranges]] = {home: [[] for _ in group.places] for home in self.names}
        for block, start, end, choice in stretches:
            last = min(end + 1, splitter.starts[block.index + 1])
            for ranges, place in zip(busy.get(self.choices.pick(choice), ()), group.places, strict=False):
                occupy(ranges, _clipped(place, start, last))
        pieces = []
        for home, names in self.names.items():
            members = {name: group.members[v] for v, name in names.items()}
            if home == _SLOT:
                for offset in dict.fromkeys(members.values()):
                    sharing = {name: 0 for name in members if members[name] == offset}
                    pieces.append(Group(sharing, [busy[home][offset]], 1))
                continue
            pieces.append(Group(members, busy[home], group.align))
            file.take(pieces[-1], home)
            splitter.mark(pieces[-1])
        return pieces
