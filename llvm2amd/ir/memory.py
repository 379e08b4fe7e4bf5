"""What a load, store, atomic or fence promises and demands. It stays with the operation to the end."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from llvm2amd.ir.types import CONSTANT, CONSTANT32, FLAT, LDS, PRIVATE

# In the cache policy of a load to LDS. LLVM has no use for the bit; llvm/dialect.py sets it.
ASYNCHRONOUS = 1 << 29
_SMALLEST_SPACE = 1 << 32  # bytes, after which an address may wrap round


class Access(NamedTuple):
    space: int
    size: int = 0  # bytes; 0 for a fence, or where the extent is unknown
    align: int = 1  # of the whole address
    ordering: str = ""  # unordered, monotonic, acquire, release, acq_rel or seq_cst
    scope: str = ""  # LLVM's syncscope; the empty string is the system
    volatile: bool = False
    nontemporal: bool = False
    invariant: bool = False  # nothing writes the memory before or while this reads it
    signed: bool = False  # low IR: a load of 1 or 2 bytes extends the sign, not zero
    root: int = 0  # accesses with different roots, both non-zero, never overlap
    overwritten: bool = False  # an invariant load whose memory a later store may change
    apart: bool = False  # a read of LDS that no load straight to LDS overlaps
    asynchronous: bool = False  # a load straight to LDS, which only a wait for a later mark waits for
    # The address is `offset` bytes from a pointer of the function, which `base` numbers. 0 is unknown.
    base: int = 0
    offset: int = 0
    # LLVM's !alias.scope and !noalias, with one bit for each scope that the function names. An access
    # promises not to overlap another whose scopes are all among its noalias. See `declares_scopes` too.
    scopes: int = 0
    noalias: int = 0

    @property
    def simple(self) -> bool:
        """May it be merged, split, reordered or dropped?"""
        return not (self.ordering or self.volatile)

    def piece(self, distance: int, size: int, align: int) -> Access:
        """The access to `size` bytes that start that far from this one."""
        if not distance and size == self.size and align == self.align:
            return self
        return self._replace(size=size, align=align, offset=self.offset + distance if self.base else 0)

    def covering(self, parts: Sequence[Access]) -> Access:
        """This one with only the promises that hold for each of the accesses that it stands for."""
        scopes, noalias = 0, self.noalias
        for part in parts:
            scopes, noalias = scopes | part.scopes, noalias & part.noalias
        if not all(part.scopes for part in parts):
            scopes = 0
        same = scopes == self.scopes and noalias == self.noalias
        return self if same else self._replace(scopes=scopes, noalias=noalias)

    def anywhere(self) -> Access:
        """The same kind of access, with nothing known of its place."""
        return Access(*self[:_BASE])  # type: ignore[arg-type]


_BASE = Access._fields.index("base")  # from here on, the fields are about the place


def disjoint_in_block(a: Access, b: Access) -> bool:
    """Do their offsets from one base, or their alias scopes, keep two accesses apart?

    Ask only of accesses in one block, on one pass through it. On another trip round a loop the base may
    be another pointer, and a scope that is declared in the loop promises nothing.
    """
    if (a.scopes and not a.scopes & ~b.noalias) or (b.scopes and not b.scopes & ~a.noalias):
        return True
    if not (a.base and a.base == b.base and a.size and b.size):
        return False
    return a.size <= (b.offset - a.offset) % _SMALLEST_SPACE <= _SMALLEST_SPACE - b.size


def may_overlap(a: Access, b: Access) -> bool:
    """Might accesses of these two kinds overlap, wherever in the function they are?"""
    if (a.invariant and not a.overwritten) or (b.invariant and not b.overwritten):
        return False
    if a.root and b.root and a.root != b.root:
        return False
    if a.space in (CONSTANT, CONSTANT32) or b.space in (CONSTANT, CONSTANT32):
        return False
    if a.space == b.space or FLAT in (a.space, b.space):
        return True
    return a.space not in (LDS, PRIVATE) and b.space not in (LDS, PRIVATE)
