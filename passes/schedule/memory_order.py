"""Which earlier instructions one that touches memory, or has another effect, must follow."""

from __future__ import annotations

from functools import lru_cache

from llvm2amd.ir.machine import MachineInst
from llvm2amd.ir.memory import Access, may_overlap
from llvm2amd.ir.physical import ASYNC_MARK
from llvm2amd.ir.types import GLOBAL

_COPY_SOURCE = Access(GLOBAL)


@lru_cache(maxsize=256)
def _kind(space: int, root: int, apart: bool, asynchronous: bool) -> Access:
    return Access(space, root=root, apart=apart, asynchronous=asynchronous)


def _conflict(a: Access, b: Access) -> bool:
    return may_overlap(a, b) and not (a.apart and b.asynchronous) and not (b.apart and a.asynchronous)


class MemoryOrder:
    """One chain for each kind of memory, so that no two accesses are ever compared. Nodes are numbers."""

    def __init__(self) -> None:
        self.barrier: list[int] = []
        self.copies: list[int] = []  # the last asynchronous copy, or mark between their groups
        self.stores: dict[Access, int] = {}
        self.loads: dict[Access, list[int]] = {}

    def add(self, node: int, inst: MachineInst) -> list[int]:
        access = inst.access
        if inst.op is ASYNC_MARK:
            return self.barrier + self._next_copy(node)
        if access is None or not access.simple or not (inst.op.loads or inst.op.stores):
            return self._everything(node)
        kind = _kind(access.space, access.root, access.apart, access.asynchronous)
        if access.asynchronous:
            return self._next_copy(node) + self._load(node, _COPY_SOURCE) + self._store(node, kind)
        # A program may count on the place of any other load to LDS, in a wait of its own.
        if inst.op.writes_lds:
            return self._everything(node)
        if access.invariant and not access.overwritten:
            return []
        if inst.op.stores:
            return self.barrier + self._store(node, kind)
        if access.invariant:  # nothing has written it yet, so only what comes later has to keep its place
            self.loads.setdefault(kind, []).append(node)
            return []
        return self._load(node, kind)

    def _everything(self, node: int) -> list[int]:
        loads = [load for each in self.loads.values() for load in each]
        preds = [*self.barrier, *self.copies, *self.stores.values(), *loads]
        self.barrier, self.copies, self.stores, self.loads = [node], [], {}, {}
        return preds

    def _next_copy(self, node: int) -> list[int]:
        preds, self.copies = self.copies, [node]
        return preds

    def _load(self, node: int, kind: Access) -> list[int]:
        self.loads.setdefault(kind, []).append(node)
        return self.barrier + [store for other, store in self.stores.items() if _conflict(kind, other)]

    def _store(self, node: int, kind: Access) -> list[int]:
        preds = [store for other, store in self.stores.items() if _conflict(kind, other)]
        preds += [load for other, loads in self.loads.items() if _conflict(kind, other) for load in loads]
        self.stores[kind] = node
        self.loads.pop(kind, None)
        return preds
