"""The wait counters: which instructions they count, and what is outstanding on each.

A counter's outstanding instructions are a queue of masks, oldest first. A mask holds the registers
that may not be used until the instruction has finished, and above them the marks defined here.
"""

from __future__ import annotations

from functools import cache
from itertools import zip_longest
from typing import TYPE_CHECKING, NamedTuple

from llvm2amd.ir.memory import Access
from llvm2amd.isa.instruction import Opcode
from llvm2amd.isa.registers import REGISTER_END

if TYPE_CHECKING:
    from llvm2amd.target.processors import Target

REGISTERS = (1 << REGISTER_END) - 1
OUTSTANDING = 1 << REGISTER_END  # on every entry but an asynchronous copy's
UNORDERED = OUTSTANDING << 1  # may finish before older entries, so only a count of zero says anything
NOT_A_LOAD = OUTSTANDING << 2  # on the address counter
STORES_LDS = OUTSTANDING << 3
_ROOT_SLOTS = 16
_ROOTS = (1 << _ROOT_SLOTS) - 1
WRITES_LDS_SHIFT = REGISTER_END + 4  # a load direct to LDS, with one bit for each object
READS_GLOBAL_SHIFT = WRITES_LDS_SHIFT + _ROOT_SLOTS  # a scalar load of memory that may change
WRITES_LDS, READS_GLOBAL = _ROOTS << WRITES_LDS_SHIFT, _ROOTS << READS_GLOBAL_SHIFT

# An asynchronous copy has one bit of GROUPS, which says how many `asyncmark`s have followed it.
# The last bit stands for that many or more.
_DEEPEST_GROUP = 32
UNMARKED = 1 << READS_GLOBAL_SHIFT + _ROOT_SLOTS
_OLDEST_GROUP = UNMARKED << _DEEPEST_GROUP
GROUPS = 2 * _OLDEST_GROUP - UNMARKED

# gfx1250 has counters for copies alone. Its loads to LDS finish in order, and so do its stores from LDS,
# but either may pass the other. So they have a queue each, although both count on `asynccnt`.
ASYNC_LOADS, ASYNC_STORES, TENSORS = COPY_QUEUES = "async", "async stores", "tensor"

# gfx1250 may replay a memory instruction until its addresses are translated, so its sources stay
# in use. Scalar ones are translated in any order, and have a queue of their own here.
ADDRESSES, SCALAR_ADDRESSES = "x", "scalar x"

# What a fence's modifiers stand for: a role among `Counters`' fields, and the marks to wait for.
FENCED = {
    "loads": (("loads", OUTSTANDING),),
    "stores": (("stores", OUTSTANDING),),
    "lds": (("lds", OUTSTANDING),),
    "scalar": (("scalar", OUTSTANDING),),
    "scalar_reads": (("scalar", READS_GLOBAL),),
    "loads_to_lds": (("loads", WRITES_LDS),),
    "unordered": (("lds", UNORDERED),),
    "addresses": ((ADDRESSES, OUTSTANDING), (SCALAR_ADDRESSES, OUTSTANDING)),
}


def object_bits(access: Access | None, shift: int) -> int:
    """The marks for the memory that an access may touch. Sharing a bit only makes a wait stricter."""
    if access and access.root:
        return 1 << (shift + access.root % _ROOT_SLOTS)
    return _ROOTS << shift


def groups_before(last: int) -> int:
    """The bits of the copies that have been marked, apart from those in the `last` groups."""
    return GROUPS & -(UNMARKED << min(last + 1, _DEEPEST_GROUP))


@cache
def counter_names(target: Target) -> dict[str, str]:
    """The counter, as `Target.counter_limits` names it, that plays each role."""
    if target.has("split_counters"):
        names = {"loads": "load", "stores": "store", "lds": "ds", "scalar": "km"}
    else:
        names = {"loads": "vm", "stores": "vs" if target.has("store_counter") else "vm"}
        names |= {"lds": "lgkm", "scalar": "lgkm"}
    return names | {ADDRESSES: ADDRESSES, SCALAR_ADDRESSES: SCALAR_ADDRESSES}


class Event(NamedTuple):
    """An instruction's entry on one counter."""

    counter: str
    marks: int = OUTSTANDING
    # Whether it raises the counter. If in doubt, say no: that makes waits stricter, and never too weak.
    counted: bool = True


def events(op: Opcode, unit: str, returns: bool, target: Target) -> tuple[Event, ...]:
    """Where an instruction is counted until it finishes. `returns` is whether it has a result."""
    names = counter_names(target)
    if unit == "smem" or op.counts_as_scalar_load:
        return (Event(names["scalar"], OUTSTANDING | UNORDERED),)
    if op.has_own_counter:
        return (Event(op.copy_queue, UNMARKED),) if op.copy_queue else ()
    lds_marks = OUTSTANDING | STORES_LDS if op.stores else OUTSTANDING
    if unit == "lds":
        return (Event(names["lds"], lds_marks, counted=not op.is_lds_nop),)
    if unit not in ("vmem", "flat"):
        return ()
    if not op.loads and not op.stores:
        if op.is_invalidate and target.has("cache_control_order_bug"):
            return (Event(names["loads"], counted=False),)
        # Elsewhere an invalidate is ordered with the loads after it, so nothing has to wait for one.
        return (Event(names["stores"], counted=False),) if op.writes_back else ()
    counter = names["loads" if returns or op.is_load else "stores"]
    if unit == "vmem":
        return (Event(counter),)
    marks = OUTSTANDING | UNORDERED if target.has("unordered_flat_counts") else OUTSTANDING
    return Event(counter, marks), Event(names["lds"], marks | lds_marks)


Snapshot = dict[str, tuple[int, ...]]


def _youngest_only(queue: list[int]) -> tuple[int, ...]:
    """Keep each bit in its youngest entry alone, and no empty entry at the old end, so that loops settle."""
    seen = 0
    kept = []
    for mask in reversed(queue):
        repeated = mask & seen
        kept.append(mask ^ repeated if repeated else mask)
        seen |= mask
    while kept and not kept[-1]:
        kept.pop()
    return tuple(reversed(kept))


def join(a: Snapshot, b: Snapshot) -> Snapshot:
    """What may be outstanding after either of two paths."""
    joined = a | b
    for counter, queue in a.items():
        if (other := joined[counter]) != queue:
            pairs = zip_longest(reversed(queue), reversed(other), fillvalue=0)
            joined[counter] = _youngest_only([x | y for x, y in pairs][::-1])
    return joined


class Scoreboard:
    """The queues at one point of a block, and for each the union of its masks."""

    def __init__(self, snapshot: Snapshot, limits: dict[str, int]) -> None:
        self.limits = limits
        self.queues: dict[str, list[int]] = {}
        self.unions: dict[str, int] = {}
        self.pending = 0  # the union over the counters of results
        self.in_use = 0  # the union over the counters of addresses
        self.untouched = dict(snapshot)
        for counter, queue in snapshot.items():
            self.queues[counter] = list(queue)
            self._refresh(counter)

    def snapshot(self) -> Snapshot:
        return {
            counter: self.untouched.get(counter) or _youngest_only(queue)
            for counter, queue in self.queues.items()
        }

    def add(self, counter: str, mask: int, counted: bool = True) -> None:
        self.untouched.pop(counter, None)
        queue = self.queues.get(counter)
        if queue is None:
            self.queues[counter], self.unions[counter] = [mask], mask
        else:
            self.unions[counter] |= mask
            if not counted:
                queue[-1] |= mask
            else:
                queue.append(mask)
                # A counter saturates, and waiting for its greatest value does not wait. So entries too old to
                # be named by a count are merged into the oldest that can be.
                if len(queue) > self.limits.get(counter, 1):
                    oldest = queue.pop(0)
                    queue[0] |= oldest
        if counter in (ADDRESSES, SCALAR_ADDRESSES):
            self.in_use |= mask
        else:
            self.pending |= mask

    def close_group(self) -> None:
        """Take note of an `asyncmark`: every outstanding copy has one more behind it."""
        for counter in [counter for counter, union in self.unions.items() if union & GROUPS]:
            self.queues[counter] = [
                mask & ~GROUPS | (mask & GROUPS) << 1 & GROUPS | mask & _OLDEST_GROUP
                for mask in self.queues[counter]
            ]
            self.untouched.pop(counter, None)
            self._refresh(counter)

    def count_for(self, counter: str, mask: int) -> int:
        """The greatest count that proves every entry with a bit of `mask` finished."""
        if self.unions[counter] & UNORDERED:
            return 0
        return next(age for age, entry in enumerate(reversed(self.queues[counter])) if entry & mask)

    def retire(self, counter: str, count: int) -> None:
        """Take note that a counter has fallen to `count`."""
        queue = self.queues.get(counter)
        if queue and len(queue) > count and not (count and self.unions[counter] & UNORDERED):
            del queue[: len(queue) - count]
            self.untouched.pop(counter, None)
            self._refresh(counter)

    def _refresh(self, counter: str) -> None:
        union = 0
        for mask in self.queues[counter]:
            union |= mask
        self.unions[counter] = union
        if not union:
            del self.queues[counter], self.unions[counter]
        self.pending = self.in_use = 0
        for name, union in self.unions.items():
            if name in (ADDRESSES, SCALAR_ADDRESSES):
                self.in_use |= union
            else:
                self.pending |= union
