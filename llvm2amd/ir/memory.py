"""What a load, store, atomic or fence promises and demands. It stays with the operation to the end."""

from __future__ import annotations

from typing import NamedTuple

from llvm2amd.ir.types import CONSTANT, CONSTANT32, FLAT, LDS, PRIVATE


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

    @property
    def simple(self) -> bool:
        """May it be merged, split, reordered or dropped?"""
        return not (self.ordering or self.volatile)


def may_overlap(a: Access, b: Access) -> bool:
    if (a.invariant and not a.overwritten) or (b.invariant and not b.overwritten):
        return False
    if a.root and b.root and a.root != b.root:
        return False
    if a.space in (CONSTANT, CONSTANT32) or b.space in (CONSTANT, CONSTANT32):
        return False
    if a.space == b.space or FLAT in (a.space, b.space):
        return True
    return a.space not in (LDS, PRIVATE) and b.space not in (LDS, PRIVATE)
