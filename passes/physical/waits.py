"""Waits for each memory result just before it is needed, with the greatest count that is safe.

Needs: the final order of the memory instructions, and fences that name what they wait for.
Leaves: no fence or mark. Waits that were already there are kept, merged with their neighbours.
A function waits for everything but stores on entry and before it returns, as LLVM's do.
An asynchronous copy is waited for only where the program waits for a mark that follows it.

    global_load_b32 v0 ...; global_load_b32 v1 ...; v_mov_b32 v2, v0   =>   ...; s_waitcnt vmcnt(1); v_mov_b32
"""

from __future__ import annotations

from functools import cache, reduce
from operator import or_
from typing import TYPE_CHECKING, NamedTuple, cast

from llvm2amd.ir.memory import Access, may_overlap
from llvm2amd.ir.physical import ASYNC_MARK, ASYNC_WAIT, BETWEEN_REASONS, FENCE, Code
from llvm2amd.ir.types import CONSTANT, GLOBAL, LDS
from llvm2amd.isa import fields
from llvm2amd.isa.instruction import Instruction, Opcode, Operand
from llvm2amd.isa.registers import EXEC, NULL
from llvm2amd.location import NOWHERE, Location
from llvm2amd.passes.physical import counters
from llvm2amd.passes.physical.counters import (
    ADDRESSES,
    ASYNC_LOADS,
    ASYNC_STORES,
    COPY_QUEUES,
    NOT_A_LOAD,
    OUTSTANDING,
    READS_GLOBAL_SHIFT,
    REGISTERS,
    SCALAR_ADDRESSES,
    UNMARKED,
    UNORDERED,
    WRITES_LDS_SHIFT,
    Event,
    Scoreboard,
    Snapshot,
    object_bits,
)
from llvm2amd.passes.physical.effects import (
    SCALARS,
    VECTOR_MEMORY_UNITS,
    Effects,
    first_register,
    register_effects,
)
from llvm2amd.passes.physical.flow import Edges, rewrite_forward

if TYPE_CHECKING:
    from llvm2amd.isa.tables import Isa
    from llvm2amd.passes.manager import Context
    from llvm2amd.target.processors import Target

_MARKED = {
    counters.WRITES_LDS: "a load to LDS",
    counters.READS_GLOBAL: "a scalar load of memory that is written here",
}
_LOWERS_COUNTS = "would otherwise lower the counts in the next loop"
_ANY_COUNT = 64
_ANY_STORE = Access(GLOBAL)


class _Facts(NamedTuple):
    """What an opcode means to the counters."""

    events: tuple[Event, ...]  # without a result
    returning_events: tuple[Event, ...]
    writes_lds: bool  # a load direct to LDS
    uses_lds: bool
    writes_global: bool
    in_order: bool  # may overwrite the result of an earlier load on its counter


@cache
def _facts_table(target: Target) -> dict[tuple[Opcode, str], _Facts]:
    """Filled as opcodes are met. A target is slow to hash, so it is looked up once for each function."""
    return {}


def _facts(op: Opcode, unit: str, target: Target) -> _Facts:
    direct = op.writes_lds
    return _Facts(
        counters.events(op, unit, False, target),
        counters.events(op, unit, True, target),
        writes_lds=direct,
        uses_lds=(unit in ("lds", "flat") and (op.loads or op.stores)),
        writes_global=unit in VECTOR_MEMORY_UNITS and op.stores and not direct and op.format != "scratch",
        in_order=unit == "vmem" and target.has("ordered_load_results"),
    )


def _unit(inst: Instruction) -> str:
    """As in llc-22, a flat instruction that stands in for a global one is counted as that would be."""
    unit = inst.op.unit
    return "vmem" if unit == "flat" and inst.access and inst.access.space in (GLOBAL, CONSTANT) else unit


def _may_change(access: Access | None) -> bool:
    return access is not None and may_overlap(access, _ANY_STORE)


class _Cause(NamedTuple):
    """Why a counter is waited for. A wait that the program wrote has an origin, and no reason."""

    reason: str
    origin: Location = NOWHERE


def wait_instructions(counts: dict[str, int], isa: Isa, causes: dict[str, _Cause]) -> list[Instruction]:
    """The fewest instructions that wait until each counter has fallen to its count."""
    result = []
    for op, srcs in _waits(isa, *counts.items()):
        waited = fields.waited_counters(isa, op.name, cast(int, srcs[-1]))
        own = [causes[counter] for counter in counts if f"{counter}cnt" in waited]
        origin = next((each.origin for each in own if each.origin is not NOWHERE), NOWHERE)
        reason = BETWEEN_REASONS.join(dict.fromkeys(each.reason for each in own))
        result.append(Instruction(op, [], list(srcs), origin=origin, reason=reason))
    return result


@cache
def _waits(isa: Isa, *wanted: tuple[str, int]) -> list[tuple[Opcode, list[Operand]]]:
    counts = {f"{counter}cnt": count for counter, count in wanted}
    result: list[tuple[Opcode, list[Operand]]] = []
    if "s_wait_loadcnt" in isa:
        for name, packing in (("loadcnt", fields.LOADCNT_DSCNT), ("storecnt", fields.STORECNT_DSCNT)):
            if name in counts and "dscnt" in counts:
                operand = packing.pack(**{part: counts.pop(part) for part in packing.parts})
                result.append((isa[f"s_wait_{name}_dscnt"], [operand]))
        return result + [(isa[f"s_wait_{name}"], [count]) for name, count in counts.items()]
    if "vscnt" in counts:
        result.append((isa["s_waitcnt_vscnt"], [NULL, counts.pop("vscnt")]))
    if counts:
        result.insert(0, (isa["s_waitcnt"], [fields.waitcnt(isa).pack(**counts)]))
    return result


class _Walker:
    """Walks one block at a time. `wanted` gathers the counts to wait for before the next instruction."""

    def __init__(self, code: Code, context: Context) -> None:
        self.isa, self.target = context.isa, context.target
        self.effects = context.analysis(register_effects, code)
        self.names = counters.counter_names(self.target)
        self.limits = dict(self.target.counter_limits)
        if ASYNC_LOADS in self.limits:
            self.limits[ASYNC_STORES] = self.limits[ASYNC_LOADS]
        self.replays = self.target.has("xcnt")
        self.facts = _facts_table(self.target)
        self.board = Scoreboard({}, self.limits)
        self.wanted: dict[str, int] = {}
        self.causes: dict[str, _Cause] = {}  # of the lowest count that is wanted of each
        self.back_edges: dict[Instruction, Snapshot] = {}  # by the fence that stands before the loop
        stores = self.names["stores"]
        self.after_call: Snapshot = {} if stores == self.names["loads"] else {stores: (OUTSTANDING,)}
        # Copies with a counter of their own stay in flight across a call and a return.
        queues = (ASYNC_LOADS, ASYNC_STORES) if ASYNC_LOADS in self.limits else ()
        self.after_call |= dict.fromkeys(queues, (UNMARKED,))

    def walk(self, insts: list[Instruction], state: Snapshot) -> tuple[list[Instruction], Snapshot]:
        board = self.board = Scoreboard(state, self.limits)
        effects, wanted, known = self.effects, self.wanted, self.facts
        result: list[Instruction] = []
        for inst in insts:
            unit = inst.op.unit
            if unit == "valu" or unit == "salu":
                if board.queues:
                    reads, writes = effects[inst]
                    if (reads | writes) & board.pending:
                        self.await_results(reads | writes)
                    if writes & board.in_use:
                        self.await_addresses(writes)
                if wanted:
                    result += self.flush()
                result.append(inst)
                if unit == "salu" and inst.op.counts_as_scalar_load:
                    self.issue(inst, _facts(inst.op, unit, self.target))
            elif (unit != "control" and unit != "pseudo") or not self.absorb(inst):
                key = inst.op, _unit(inst)
                facts = known.get(key) or known.setdefault(key, _facts(*key, self.target))
                if board.queues:
                    self.prepare(inst, facts)
                if wanted:
                    result += self.flush()
                result.append(inst)
                self.issue(inst, facts)
                board = self.board
        if wanted:
            result += self.flush()
        return result, board.snapshot()

    def want(self, counter: str, count: int, reason: str, origin: Location = NOWHERE) -> None:
        if count < self.wanted.get(counter, _ANY_COUNT):
            self.wanted[counter], self.causes[counter] = count, _Cause(reason, origin)

    def await_marks(self, counter: str, mask: int, reason: str) -> None:
        if self.board.unions.get(counter, 0) & mask:
            self.want(counter, self.board.count_for(counter, mask), reason)

    def await_results(self, mask: int) -> None:
        for counter, union in self.board.unions.items():
            if (found := union & mask) and counter not in (ADDRESSES, SCALAR_ADDRESSES):
                if found & REGISTERS:
                    reason = f"{first_register(found)} is being loaded"
                else:
                    reason = next(text for marks, text in _MARKED.items() if found & marks)
                self.want(counter, self.board.count_for(counter, mask), reason)

    def await_addresses(self, writes: int, queues: tuple[str, ...] = (ADDRESSES, SCALAR_ADDRESSES)) -> None:
        for counter in queues:
            if found := self.board.unions.get(counter, 0) & writes:
                self.await_marks(counter, found, f"a replayed access would read {first_register(found)}")

    def match_back_edge(self, carried: Snapshot) -> None:
        """Wait for each load that has fewer accesses behind it here than it has after a trip of the loop.

        A count in the loop must be safe in the first trip too, so such a load would lower it for all.
        """
        for counter in (self.names["loads"], self.names["lds"]):
            steady = carried.get(counter, ())
            for age, entry in enumerate(reversed(self.board.queues.get(counter, ()))):
                if early := entry & reduce(or_, steady[: -age - 1], 0) & REGISTERS:
                    self.await_marks(counter, early, f"{first_register(early)} {_LOWERS_COUNTS}")
                    break

    def absorb(self, inst: Instruction) -> bool:
        """Take note of a mark, a fence or an existing wait; False for any other instruction."""
        if inst.op is ASYNC_MARK:
            self.board.close_group()
            return True
        if inst.op is ASYNC_WAIT:
            last = inst.mods["groups"]
            for counter in self.board.queues:
                reason = f"wait.asyncmark({last}) needs the earlier groups of copies"
                self.await_marks(counter, counters.groups_before(last), reason)
            return True
        if inst.op is FENCE:
            for what in inst.mods:
                for role, marks in counters.FENCED[what]:
                    self.await_marks(self.names[role], marks, inst.reason)
            if inst.srcs and isinstance(registers := inst.srcs[0], int):  # from `_wait_before_loops`
                self.await_results(registers)
            if inst in self.back_edges:
                self.match_back_edge(self.back_edges[inst])
            return True
        if inst.op.unit != "control" or not inst.srcs or not isinstance(operand := inst.srcs[-1], int):
            return False
        if len(inst.srcs) > 1 and inst.srcs[0] is not NULL:
            return False  # the count is in a register
        counts = fields.waited_counters(self.isa, inst.op.name, operand)
        counts = {name.removesuffix("cnt"): count for name, count in counts.items()}
        if not counts or any(count > self.limits.get(name, -1) for name, count in counts.items()):
            return False
        for name, count in counts.items():
            self.want(name, count, inst.reason, inst.origin)
        return True

    def prepare(self, inst: Instruction, facts: _Facts) -> None:
        """Ask for the waits that an instruction outside the ALUs needs."""
        op, board = inst.op, self.board
        reads, writes = self.effects[inst]
        needed = reads | writes
        if facts.in_order and not (loading := board.unions.get(self.names["loads"], 0)) & UNORDERED:
            needed = reads | (writes & ~(loading & ~board.unions.get(self.names["lds"], 0)))
        if board.pending >> WRITES_LDS_SHIFT:
            apart = inst.access is not None and inst.access.apart
            needed |= object_bits(inst.access, WRITES_LDS_SHIFT) if facts.uses_lds and not apart else 0
            needed |= object_bits(inst.access, READS_GLOBAL_SHIFT) if facts.writes_global else 0
        if needed & board.pending:
            self.await_results(needed)
        if writes & board.in_use and op.unit != "vmem":  # those are translated in order
            self.await_addresses(writes)
        if op.unit == "branch":
            self.prepare_to_leave(op)
        elif op.unit == "control" and op.arrives_at_barrier:
            self.await_marks(self.names["lds"], counters.STORES_LDS, "a barrier does not wait for LDS stores")
            for counter in board.queues if self.target.has("waits_before_barrier") else ():
                self.want(counter, 0, "no access may be outstanding at a barrier")

    def prepare_to_leave(self, op: Opcode) -> None:
        if op.is_return:
            for counter in self.board.queues:
                if counter not in self.after_call and counter not in COPY_QUEUES:
                    self.want(counter, 0, "return")
        elif op.is_call:
            for counter in (ADDRESSES, SCALAR_ADDRESSES):
                self.await_marks(counter, OUTSTANDING, "call")

    def issue(self, inst: Instruction, facts: _Facts) -> None:
        op, board = inst.op, self.board
        if op.unit == "branch":
            if op.is_call:
                copies = {name: queue for name, queue in board.snapshot().items() if name in COPY_QUEUES}
                self.board = Scoreboard(counters.join(self.after_call, copies), self.limits)
            return
        reads, writes = self.effects[inst]
        events = facts.returning_events if inst.defs else facts.events
        if inst.access and inst.access.asynchronous:
            events = (Event(self.names["loads"], UNMARKED),)
        elif facts.writes_lds:
            in_lds = inst.access is not None and inst.access.space == LDS
            writes |= object_bits(inst.access if in_lds else None, WRITES_LDS_SHIFT)
        elif op.unit == "smem" and _may_change(inst.access):
            writes |= object_bits(inst.access, READS_GLOBAL_SHIFT)
        for counter, marks, counted in events:
            board.add(counter, writes | marks, counted)
        if self.replays and (reads or op.unit in VECTOR_MEMORY_UNITS):  # those always read EXEC
            self.hold_addresses(op, reads, events)

    def hold_addresses(self, op: Opcode, reads: int, events: tuple[Event, ...]) -> None:
        """Record the sources that a replay of this access would read again, until XCNT has drained.

        Between a scalar and a vector access the hardware drains it by itself, so the other kind's are
        released.
        """
        board = self.board
        if op.unit == "smem":
            if op.loads:
                board.retire(ADDRESSES, 0)
            board.add(SCALAR_ADDRESSES, reads | OUTSTANDING | UNORDERED)
        elif op.unit in VECTOR_MEMORY_UNITS:
            counted = op.format != "tensor" and (op.loads or op.stores)
            if counted:
                board.retire(SCALAR_ADDRESSES, 0)
            is_load = bool(events) and events[0].counter == self.names["loads"]
            board.add(ADDRESSES, reads | EXEC.mask | OUTSTANDING | (0 if is_load else NOT_A_LOAD), counted)

    def flush(self) -> list[Instruction]:
        wanted, board = self.wanted, self.board
        if self.replays:
            self.settle_addresses()
        if ASYNC_STORES in wanted:
            self.want(ASYNC_LOADS, wanted.pop(ASYNC_STORES), *self.causes[ASYNC_STORES])
        if ASYNC_LOADS in wanted:
            board.retire(ASYNC_STORES, wanted[ASYNC_LOADS])
        for counter, count in wanted.items():
            board.retire(counter, count)
        result = wait_instructions(wanted, self.isa, self.causes)
        wanted.clear()
        return result

    def settle_addresses(self) -> None:
        """A load that has finished was translated, which may spare a wait for its addresses."""
        wanted, board = self.wanted, self.board
        if wanted.get(self.names["scalar"]) == 0:
            board.retire(SCALAR_ADDRESSES, 0)
            wanted.pop(SCALAR_ADDRESSES, None)
        if wanted.pop(SCALAR_ADDRESSES, None) is not None:
            self.want(ADDRESSES, 0, *self.causes[SCALAR_ADDRESSES])
        if wanted.get(ADDRESSES) == 0:
            board.retire(SCALAR_ADDRESSES, 0)
        loads = wanted.get(self.names["loads"])
        if loads is not None and not board.unions.get(ADDRESSES, NOT_A_LOAD) & NOT_A_LOAD:
            board.retire(ADDRESSES, loads)
            if wanted.get(ADDRESSES, -1) >= loads and SCALAR_ADDRESSES not in board.queues:
                del wanted[ADDRESSES]


class _Usage(NamedTuple):
    """What a stretch of code does with registers."""

    used: int = 0
    loaded: int = 0
    fetched: int = 0  # loaded from vector memory
    in_flight: int = 0  # fetched, and not used since

    def then(self, later: _Usage) -> _Usage:
        in_flight = (self.in_flight & ~later.used) | later.in_flight
        return _Usage(
            self.used | later.used, self.loaded | later.loaded, self.fetched | later.fetched, in_flight
        )


def _usage(insts: list[Instruction], effects: Effects) -> _Usage:
    used = loaded = fetched = in_flight = 0
    for inst in insts:
        reads, writes = effects[inst]
        used |= reads | writes
        if in_flight:
            in_flight &= ~reads
        if inst.op.loads:
            loaded |= writes
            if inst.op.unit in VECTOR_MEMORY_UNITS:
                fetched |= writes
                in_flight |= writes
    return _Usage(used, loaded, fetched, in_flight)


def _wait_before_loops(code: Code, edges: Edges, walker: _Walker) -> None:
    """Wait for what a loop uses but never loads before entering it.

    Inside, the same wait would also hold up every iteration for the previous one's memory traffic.
    A loop that waits for its own loads anyway loses nothing, and its first ones overlap ours.
    """
    blocks, effects = code.blocks, walker.effects
    last_of_loop = {first: last for last, first in enumerate(edges.branches_to) if 0 < first <= last}
    usages: dict[int, _Usage] = {}
    for first, last in last_of_loop.items():
        body = range(first, last + 1)
        usages |= {index: _usage(blocks[index].insts, effects) for index in body if index not in usages}
        loop = reduce(_Usage.then, map(usages.__getitem__, body))
        early = loop.used & ~loop.loaded & (SCALARS if loop.fetched and not loop.in_flight else REGISTERS)
        before = blocks[first - 1].insts
        ends_block = bool(before) and (before[-1].op.unit == "branch" or before[-1].op.ends_program)
        fence = Instruction(FENCE, [], [early])
        if loop.loaded and not any(inner in last_of_loop for inner in body[1:]):
            _keep_counts_high(fence, [inst for index in body for inst in blocks[index].insts], walker)
        before.insert(len(before) - 1 if ends_block else len(before), fence)


def _keep_counts_high(fence: Instruction, trip: list[Instruction], walker: _Walker) -> None:
    """Have the fence before an innermost loop wait for what would otherwise lower the counts inside."""
    walker.back_edges[fence] = walker.walk(trip, {})[1]
    units = [_unit(inst) for inst in trip if inst.op.loads]
    if units.count("lds") > 1 and "smem" not in units and "flat" not in units:
        fence.mods, fence.reason = {"unordered": 1}, f"an access that finishes in any order {_LOWERS_COUNTS}"


def insert_waits(code: Code, context: Context) -> None:
    walker = _Walker(code, context)
    if not code.kernel:
        counts = {walker.names[role]: 0 for role in ("loads", "lds", "scalar")}
        causes = dict.fromkeys(counts, _Cause("function entry"))
        code.blocks[0].insts[:0] = wait_instructions(counts, context.isa, causes)
    edges = Edges(code) if len(code.blocks) > 1 else None
    if edges:
        _wait_before_loops(code, edges, walker)
    rewrite_forward(code, {} if code.kernel else walker.after_call, walker.walk, counters.join, edges)
