"""A set of virtual registers that costs little to change, however large it is.

Neighbouring blocks have nearly the same registers live. So a set is kept in pages, and one that is made from
another shares each page that stays the same. No page ever changes.
"""

from __future__ import annotations

from llvm2amd.ir.machine import VReg

_PAGE = 32  # registers
_BANK_BITS = 3
_BANK = (1 << _BANK_BITS) - 1
_NONE: set[VReg] = set()


def page_number(bank: int, position: int) -> int:
    """Of the register at this position among those of its bank. A page holds only one bank."""
    return ((position // _PAGE) << _BANK_BITS) | bank


def bank_of(page: int) -> int:
    return page & _BANK


class LiveSet:
    """`page_of` has the page number of each register that such a set can hold."""

    __slots__ = ("page_of", "pages", "size")

    def __init__(self, page_of: dict[VReg, int], pages: dict[int, set[VReg]], size: int) -> None:
        self.page_of, self.pages, self.size = page_of, pages, size

    def __contains__(self, v: VReg) -> bool:
        page = self.pages.get(self.page_of.get(v, -1)) if self.size else None
        return page is not None and v in page

    def members(self) -> set[VReg]:
        found: set[VReg] = set()
        for page in self.pages.values():
            found.update(page)
        return found

    def among(self, wanted: set[VReg]) -> list[VReg]:
        return [v for page in self.pages.values() for v in page & wanted]

    def count(self, bank: int) -> int:
        found = 0
        for number, page in self.pages.items():
            if bank_of(number) == bank:
                found += len(page)
        return found

    def union(self, other: LiveSet) -> LiveSet:
        """One of the two itself, if it has all."""
        larger, smaller = (self, other) if self.size >= other.size else (other, self)
        pages, size = larger.pages, larger.size
        for number, page in smaller.pages.items():
            own = larger.pages.get(number, _NONE)
            if page is not own and not page <= own:
                if size == larger.size:
                    pages = pages.copy()
                both = pages[number] = page if own <= page else own | page
                size += len(both) - len(own)
        return larger if size == larger.size else LiveSet(self.page_of, pages, size)

    def changed(self, lost: list[VReg], gained: list[VReg]) -> LiveSet:
        """Without the one list of registers, and with the other."""
        result = self
        for v in lost:
            if v in result:
                result = self._flip(result, v)
        for v in gained:
            if v not in result:
                result = self._flip(result, v)
        return result

    def _flip(self, draft: LiveSet, v: VReg) -> LiveSet:
        """Add a register to a draft that is made from this set, or take it out. What they share is copied."""
        if draft is self:
            draft = LiveSet(self.page_of, self.pages.copy(), self.size)
        number = self.page_of[v]
        page = draft.pages.get(number)
        if page is None or page is self.pages.get(number):
            page = draft.pages[number] = set(page or _NONE)
        if v in page:
            page.remove(v)
            draft.size -= 1
            if not page:
                del draft.pages[number]
        else:
            page.add(v)
            draft.size += 1
        return draft
