"""Give each group of one bank its physical registers.

Fixed registers go first, then tuples from the widest down, so that single registers fill the gaps.
Each takes a hinted place if it can, and otherwise the lowest that is free throughout its ranges.
"""

from __future__ import annotations

from bisect import insort
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from heapq import heappop, heappush

from llvm2amd.isa.registers import REGISTER_END
from llvm2amd.passes.allocate.coalesce import Group
from llvm2amd.passes.allocate.parity import Parities
from llvm2amd.passes.allocate.ranges import STEP, Ranges, occupy, overlaps, points_up_to, vacate
from llvm2amd.passes.convention import units

_EVERY = {align: int(("1".rjust(align, "0") * (2048 // align)), 2) for align in (2, 4)} | {1: -1}
_COOLING = 6 * STEP
NO_RIVAL = 1 << 60


@lru_cache(maxsize=64)
def _units(allowed: int) -> list[int]:
    """Most functions are allowed the same registers."""
    return units(allowed)


def in_order_of_time(group: Group) -> int:
    return 0


# Groups with a lower key are placed earlier. Which order packs best depends on the function.
Order = Callable[[Group], int]
ORDERS: tuple[Order, ...] = (
    lambda group: -len(group.places),
    lambda group: -sum(sum(place[1::2]) - sum(place[::2]) for place in group.places).bit_length(),
    in_order_of_time,
)


Rescue = Callable[[list[Group], "RegisterFile"], list[Group]]


class RegisterFile:
    """Registers are numbered by `Reg.index`. `allowed` is a mask of those that may be handed out.

    `rival` is the `cost` of another assignment. This one is left unfinished once it is `beaten`.
    """

    def __init__(self, allowed: int, reserved: dict[int, Ranges], rival: int = NO_RIVAL) -> None:
        self.allowed, self.reserved, self.rival = allowed, reserved, rival
        self.shortfall = 0  # grows with each group that finds no place, and most with the wide ones
        self.units = units(allowed) if allowed >> REGISTER_END else _units(allowed)  # slots, or registers
        self.tenants: dict[int, list[Group]] = defaultdict(list)
        self.busy: dict[int, Ranges] = defaultdict(
            list, {unit: list(busy) for unit, busy in reserved.items()}
        )
        self.end = 0  # just past the highest allowed register that is in use
        # At these points an instruction goes on reading its sources, and overwriting one soon afterwards
        # costs a wait. So other registers below `spare_end` are preferred.
        self.lingering: set[int] = set()
        self.spare_end = 0
        self.parities: Parities | None = None  # likewise, a register of the parity wished for wins

    @property
    def cost(self) -> int:
        """Any misfit is worse than any number of registers."""
        return self.shortfall * (REGISTER_END + 1) + self.end

    @property
    def beaten(self) -> bool:
        return self.cost >= self.rival

    def fits(self, group: Group, first: int) -> bool:
        busy = self.busy
        for place in group.places:
            if overlaps(busy[first], place):
                return False
            first += 1
        return True

    def take(self, group: Group, first: int) -> None:
        for offset, place in enumerate(group.places):
            occupy(self.busy[first + offset], place)
            self.tenants[first + offset].append(group)
        group.settle(first)
        if self.parities:
            self.parities.decide(group, first)
        if first + len(group.places) > self.end and (self.allowed >> first) & 1:
            self.end = first + len(group.places)

    def release(self, group: Group) -> None:
        for unit, place in enumerate(group.places, group.first):
            vacate(self.busy[unit], place)
            self.tenants[unit].remove(group)
        group.settle(-1)

    def _permits(self, group: Group, first: int) -> bool:
        mask = (1 << len(group.places)) - 1
        return (
            first >= 0
            and not first % group.align
            and (((self.allowed & group.within) >> first) & mask) == mask
        )

    def firsts(self, group: Group) -> int:
        """A mask of the registers that the group may start at, if they are free."""
        usable, found = self.allowed & group.within, _EVERY[group.align]
        for offset in range(len(group.places)):
            found &= usable >> offset
        return found

    def take_hint(self, group: Group, fixed_only: bool = False) -> bool:
        for own, other in group.hints:
            first = other.index - group.members[own]
            # A hint must not make the function use more registers, unless that one is used anyway.
            usable = other.fixed >= 0 or (not fixed_only and 0 <= first <= self.end - len(group.places))
            if usable and other.index >= 0 and self._permits(group, first) and self.fits(group, first):
                self.take(group, first)
                return True
        return False

    def assign(self, groups: list[Group], order: Order, rescue: Rescue | None = None) -> list[Group]:
        """Place `groups`, which are sorted by `start`, and return those that do not fit.

        Those of each batch go to `rescue` first, before later batches take the gaps.
        """
        for group in groups:
            group.settle(-1)
        rest = [group for group in groups if not (group.hints and self.take_hint(group, fixed_only=True))]
        confined = [group for group in rest if group.within != -1]
        by_key: dict[int, list[Group]] = {}
        for group in rest:
            if group.within == -1:
                by_key.setdefault(order(group), []).append(group)
        batches = [confined, *[by_key[key] for key in sorted(by_key)]]
        misfits: list[Group] = []
        for batch in batches:
            if batch and not self.beaten and (left := self._sweep(batch)):
                misfits += rescue(left, self) if rescue else left
        return misfits

    def _sweep(self, groups: list[Group]) -> list[Group]:
        # Groups come in order of their starts, so a register found busy need not be tried again
        # until that range ends. Nor need one whose gap is known to end too soon.
        awake = self.units.copy()
        gap_ends = [0] * self.allowed.bit_length()
        asleep: list[int] = []  # a heap of the point when a register is free, times `span`, plus the register
        span, misfits = len(gap_ends), []
        for group in groups:
            if group.hints and self.take_hint(group):
                continue
            now, lead = start(group)
            while asleep and asleep[0] < (now + 1) * span:
                insort(awake, heappop(asleep) % span)
            size, until = len(group.places), group.places[lead][1]
            plain = size == 1 and group.within == -1
            found, at = -1, 0
            while at < len(awake):
                unit = awake[at]
                first = unit - lead
                at += 1
                if first % group.align or now < gap_ends[unit] < until:
                    continue
                if found >= 0 and first + size > max(self.end, self.spare_end):
                    break
                busy = self.busy[unit]
                position = points_up_to(busy, now)
                if position & 1:
                    heappush(asleep, busy[position] * span + unit)
                    at -= 1
                    del awake[at]
                elif position < len(busy) and busy[position] < until:
                    gap_ends[unit] = busy[position]
                elif first >= 0 and self.fits(group, first) and (plain or self._permits(group, first)):
                    freed = busy[position - 1] if position else 0
                    cool = freed not in self.lingering or now - freed > _COOLING
                    if cool and (not self.parities or self.parities.suits(group, first)):
                        found = first
                        break
                    found = first if found < 0 else found
            if found < 0:
                misfits.append(group)
                self.shortfall += size * size
            else:
                self.take(group, found)
            if self.beaten:
                break
        return misfits


def start(group: Group) -> tuple[int, int]:
    """The first point at which the group is live, and a place that is live there."""
    places, lead = group.places, 0
    for offset in range(1, len(places)):
        if places[offset][0] < places[lead][0]:
            lead = offset
    return places[lead][0], lead
