"""A set of virtual registers that costs little to change, however many a function has.

Each register has a bit in a page, and a set has a mask for each page that it uses. Registers that are defined
together share a page. They tend to die together too, so a set has few.
"""

from __future__ import annotations

from collections.abc import Iterable

from llvm2amd.ir.machine import BANKS, VReg

_BIT_BITS, _BANK_BITS = 9, 3
_BIT, _BANK = (1 << _BIT_BITS) - 1, (1 << _BANK_BITS) - 1


def bank_of(page: int) -> int:
    """A page holds only one bank."""
    return page & _BANK


class Numbering:
    """The registers that a family of sets can hold."""

    __slots__ = ("_counts", "pages", "places")

    def __init__(self) -> None:
        self.places: dict[VReg, int] = {}  # the number of each one's page, and below that of its bit
        self.pages: dict[int, list[VReg]] = {}
        self._counts = [0] * len(BANKS)

    def add(self, v: VReg) -> int:
        """Gives the number of its page."""
        position = self._counts[v.bank]
        self._counts[v.bank] = position + 1
        page = ((position >> _BIT_BITS) << _BANK_BITS) | v.bank
        if not position & _BIT:
            self.pages[page] = []
        self.pages[page].append(v)
        self.places[v] = (page << _BIT_BITS) | (position & _BIT)
        return page

    def registers(self, page: int, mask: int) -> list[VReg]:
        members, found = self.pages[page], []
        while mask:
            bit = mask.bit_length() - 1
            found.append(members[bit])
            mask ^= 1 << bit
        return found

    def subset(self, registers: Iterable[VReg]) -> LiveSet:
        """The set of those that have a place."""
        return LiveSet(self, {}, 0).changed([], [v for v in registers if v in self.places])


class LiveSet:
    """It never changes, so the blocks that have the same registers live can share one."""

    __slots__ = ("masks", "numbering", "size")

    def __init__(self, numbering: Numbering, masks: dict[int, int], size: int) -> None:
        self.numbering, self.masks, self.size = numbering, masks, size

    def __contains__(self, v: VReg) -> bool:
        place = self.numbering.places.get(v, -1) if self.size else -1
        return place >= 0 and (self.masks.get(place >> _BIT_BITS, 0) >> (place & _BIT)) & 1 == 1

    def members(self) -> list[VReg]:
        found: list[VReg] = []
        for page, mask in self.masks.items():
            found += self.numbering.registers(page, mask)
        return found

    def among(self, wanted: LiveSet) -> list[VReg]:
        found: list[VReg] = []
        for page, mask in self.masks.items():
            if both := mask & wanted.masks.get(page, 0):
                found += self.numbering.registers(page, both)
        return found

    def count(self, bank: int) -> int:
        found = 0
        for page, mask in self.masks.items():
            if bank_of(page) == bank:
                found += mask.bit_count()
        return found

    def union(self, other: LiveSet) -> LiveSet:
        """One of the two itself, if it has all."""
        larger, smaller = (self, other) if self.size >= other.size else (other, self)
        masks, size = larger.masks, larger.size
        for page, mask in smaller.masks.items():
            own = masks.get(page, 0)
            if mask != own and (both := mask | own) != own:
                if size == larger.size:
                    masks = masks.copy()
                masks[page] = both
                size += (both ^ own).bit_count()
        return larger if size == larger.size else LiveSet(self.numbering, masks, size)

    def changed(self, lost: list[VReg], gained: list[VReg]) -> LiveSet:
        """Without the one list of registers, and with the other."""
        result = self
        for v in lost:
            result = self._put(result, v, False)
        for v in gained:
            result = self._put(result, v, True)
        return result

    def _put(self, draft: LiveSet, v: VReg, inside: bool) -> LiveSet:
        """Add a register to a draft, or take it out. The draft is this set itself until they differ."""
        place = self.numbering.places[v]
        page, bit = place >> _BIT_BITS, 1 << (place & _BIT)
        mask = draft.masks.get(page, 0)
        if (mask & bit != 0) == inside:
            return draft
        if draft is self:
            draft = LiveSet(self.numbering, self.masks.copy(), self.size)
        if mask == bit:
            del draft.masks[page]
        else:
            draft.masks[page] = mask ^ bit
        draft.size += 1 if inside else -1
        return draft
