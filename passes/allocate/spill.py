"""Bring the pressure of one bank under a limit, by next-use distance (after Braun and Hack, 2009).

The value whose next use is furthest away leaves its register. A constant is made again where it is
needed. Anything else is stored once at its definition, or when it leaves if that is in a shallower
loop. Spills and reloads are copies to and from a slot, and each reload is a new virtual register:

    %a = ...;  (pressure);  use %a      becomes      %a = ...;  slot = copy %a;  %b = copy slot;  use %b

No edge is split. At a join only what all predecessors hold stays in registers, so an edge needs at
most stores, and those do no harm on the predecessor's other edge.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from itertools import pairwise

from llvm2amd.ir.machine import (
    COPY,
    EARLY,
    GLUED,
    LANE,
    PINNED,
    SGPR,
    STACK,
    UNDEF,
    WIDEST_SPILL,
    MachineBlock,
    MachineFunction,
    MachineInst,
    Tuple,
    VReg,
    copy,
)
from llvm2amd.location import NOWHERE, Location
from llvm2amd.passes.allocate.next_use import LOOP_EXIT, NEVER, Distances, NextUses, Operands, Upcoming
from llvm2amd.passes.analysis.live_set import LiveSet
from llvm2amd.passes.analysis.liveness import Liveness

REMAKE_BIAS = 32  # a constant counts as this many times further away, as it needs no memory
CLEAN_BIAS = 8  # likewise a value that need not be stored again in this loop
CLOSE = 6
_LOOP_SLACK = 32  # idle values leave one register in this many free in a full loop
NEAR = 32  # the rest of a tuple is reloaded with its first register, if it is used within this distance


class _State:
    def __init__(self, block: MachineBlock, names: dict[VReg, VReg], dirty: set[VReg]) -> None:
        self.block = block
        self.names = names  # each value in a register, and its name there
        self.dirty = dirty  # those that have not been stored since they were written

    def copy(self) -> _State:
        return _State(self.block, dict(self.names), set(self.dirty))


class Spiller:
    """`limit` registers are available, and `allowed` is their mask, for what survives a call.

    `outcasts` keep a register only between uses that are close together.
    If the slots are in scratch, then `wide` has the registers of a tuple come and go together.
    """

    def __init__(
        self, function: MachineFunction, bank: int, limit: int, allowed: int, outcasts: set[VReg], wide: bool
    ) -> None:
        self.outcasts = outcasts
        self.function, self.bank, self.limit, self.allowed = function, bank, limit, allowed
        self.scalar = bank == SGPR
        self.blocks = [block for block in function.blocks if self.scalar or block.logical]
        self.preds: dict[MachineBlock, list[MachineBlock]] = {block: [] for block in self.blocks}
        for block in self.blocks:
            for succ in self._succs(block):
                self.preds[succ].append(block)
        self.slots: dict[VReg, VReg] = {}
        self.empty_slots: set[VReg] = set()  # never stored: the variable is undefined where it is reloaded
        self.at_definition: set[VReg] = set()
        self.aliases: dict[VReg, VReg] = {}  # names that meet at a join
        self.entries: dict[MachineBlock, _State] = {}
        self.exits: dict[MachineBlock, _State] = {}
        self.edge_code: dict[MachineBlock, list[MachineInst]] = {}
        self.weights: dict[int, dict[VReg, tuple[int, int]]] = {}  # what `_Walk` has found, by loop depth
        self.tuples: dict[VReg, Tuple] = {}  # what one scratch access could move along with each value
        self.neighbours: set[tuple[VReg, VReg]] = set()  # in that or any other such tuple
        self._survey()
        self.next_uses = NextUses(self.operands, self.preds, self.live)
        if wide:
            self._find_tuples()

    def _succs(self, block: MachineBlock) -> list[MachineBlock]:
        return block.succs if self.scalar else block.logical_succs

    def own(self, regs: Collection[VReg]) -> list[VReg]:
        """Those that this spiller handles. `held.py` handles vector registers on the linear CFG."""
        return [v for v in dict.fromkeys(regs) if v.bank == self.bank and v.linear == self.scalar]

    def _survey(self) -> None:
        self.definitions: Counter[VReg] = Counter()
        self.depth: dict[VReg, int] = {}
        self.operands: dict[MachineBlock, list[Operands]] = {}
        remade: dict[VReg, MachineInst] = {}
        for block in self.blocks:
            operands = self.operands[block] = []
            for inst in block.insts + block.tail:
                writes = self.own(inst.writes)
                operands.append((self.own(inst.reads), writes))
                for v in writes:
                    self.definitions[v] += 1
                    self.depth[v] = block.depth
                    if inst.op is UNDEF or (inst.op is COPY and isinstance(inst.srcs[0], int)):
                        remade[v] = inst
        self.constants = {v: inst for v, inst in remade.items() if self.definitions[v] == 1}
        self.rank = {v: rank for rank, v in enumerate(self.definitions)}  # breaks ties the same way each run
        live = Liveness(self.function)
        self.live = live.linear if self.scalar else live.logical
        in_loops = (block for block in self.blocks if block.depth)
        self.peaks = {block: live.peaks(block)[self.bank] for block in in_loops}

    def _find_tuples(self) -> None:
        insts = list(self.function.instructions())
        results = (regs for inst in insts for regs in inst.defs)
        for regs in (*results, *(regs for inst in insts for regs in inst.srcs)):
            if type(regs) is tuple and len(regs) > 1 and regs[0].bank == self.bank:
                for first in range(0, len(regs), WIDEST_SPILL):
                    part = regs[first : first + WIDEST_SPILL]
                    self.neighbours.update(pairwise(part))
                    for v in part:
                        self.tuples.setdefault(v, part)

    def run(self) -> None:
        code = {block: self._spill_block(block) for block in self.blocks}
        for v in self.aliases:
            self.aliases[v] = self._alias(v)
        self.empty_slots -= {self.slots.get(v) for v in self.at_definition}
        empty_so_far = set(self.slots.values())
        for block, (insts, tail, branches) in code.items():
            (tail if self.scalar else insts).extend(self.edge_code[block])
            # Only in a loop can a later store run first.
            empty = self.empty_slots if block.depth else empty_so_far
            block.insts = self._finish(insts, empty)
            block.tail = self._finish(tail + branches, empty)
            if block.depth:
                empty_so_far -= {v for inst in block.insts + block.tail for v in inst.writes}
        self._drop_unused_constants()
        if self.neighbours:
            self._glue_runs()

    def _drop_unused_constants(self) -> None:
        """One that left its register before its first use need not have been made."""
        read = {v for inst in self.function.instructions() for v in inst.reads}
        unused = {inst for v, inst in self.constants.items() if self._alias(v) not in read and v.fixed < 0}
        for block in self.blocks:
            block.insts = [inst for inst in block.insts if inst not in unused]

    def _glue_runs(self) -> None:
        """Keep the scheduler from parting the spills of a tuple, or its reloads."""
        values = {slot: v for v, slot in self.slots.items()}
        for block in self.blocks:
            for first, second in pairwise(block.insts):
                if first.op is COPY and second.op is COPY and first.reads and second.reads:
                    stored = values.get(first.writes[0]), values.get(second.writes[0])
                    loaded = values.get(first.reads[0]), values.get(second.reads[0])
                    if stored in self.neighbours or loaded in self.neighbours:
                        first.flags |= GLUED

    def _finish(self, insts: list[MachineInst], empty: set[VReg]) -> list[MachineInst]:
        """Add the stores at definitions. What is reloaded from an `empty` slot is undefined."""
        result = []
        for inst in insts:
            if inst.op is COPY and inst.reads and inst.reads[0] in empty:
                inst = MachineInst(UNDEF, inst.defs, [])
            stores = [self._store(v, v, inst.origin) for v in inst.writes if v in self.at_definition]
            for each in (inst, *stores):
                empty.difference_update(each.writes)
                result.append(each.renamed(self.aliases, self.aliases))
        for before, inst in pairwise(result):
            if before.flags & GLUED and inst.op in (COPY, UNDEF):  # or scheduling would part the chain
                inst.flags = (inst.flags & ~PINNED) | GLUED
        return result

    def _alias(self, name: VReg) -> VReg:
        while name in self.aliases:
            name = self.aliases[name]
        return name

    def _unite(self, a: VReg, b: VReg) -> None:
        if a is not b and (kept := self._alias(a)) is not (dropped := self._alias(b)):
            self.aliases[dropped] = kept

    def _slot(self, v: VReg) -> VReg:
        if v not in self.slots:
            self.slots[v] = VReg(LANE if self.scalar else STACK)
            self.slots[v].original = v.original or v
            self.empty_slots.add(self.slots[v])
        return self.slots[v]

    def _store(self, v: VReg, name: VReg, origin: Location) -> MachineInst:
        self.empty_slots.discard(self._slot(v))
        return copy(self._slot(v), name, origin, reason=f"spill: {self._reason()}")

    def _reason(self) -> str:
        return f"more than {self.limit} {'scalar' if self.scalar else 'vector'} registers would be live"

    def save(self, v: VReg, state: _State, out: list[MachineInst], depth: int) -> None:
        """Make sure that `v` can be had again without its register."""
        if v not in state.dirty or v in self.at_definition or v in self.constants:
            return
        if self.definitions[v] == 1 and self.depth[v] <= depth:
            self.at_definition.add(v)
        else:
            out.append(self._store(v, state.names[v], NOWHERE))
            state.dirty.remove(v)

    def new_name(self, v: VReg) -> VReg:
        name = VReg(self.bank)
        name.original = v.original or v
        return name

    def reload(self, v: VReg, state: _State, out: list[MachineInst]) -> None:
        name = state.names[v] = self.new_name(v)
        if constant := self.constants.get(v):
            out.append(constant.with_operands([(name,)], constant.srcs))
        else:
            out.append(copy(name, self._slot(v), reason=f"reload: {self._reason()}"))

    def _spill_block(self, block: MachineBlock) -> tuple[list[MachineInst], ...]:
        upcoming = Upcoming(self.next_uses, block)
        steps = upcoming.look_ahead(self.operands[block])
        state = self._entry_state(block, upcoming)
        for pred in self.preds[block]:
            if pred.index >= block.index:
                self.entries[block] = state.copy()
            elif all(succ.index <= block.index for succ in self._succs(pred)):
                self.exits.pop(pred, None)
        walk = _Walk(self, state, upcoming, block.depth)
        cut = len(block.tail)
        while cut and block.tail[cut - 1].op.unit == "branch" and not block.tail[cut - 1].reads:
            cut -= 1
        insts = walk.run(block.insts, self.operands[block], steps)
        tail = walk.run(block.tail[:cut], self.operands[block], steps)
        self.edge_code[block] = walk.out = []
        for header in self._succs(block):
            if header.index <= block.index:
                self._close_loop(walk, self.entries[header], self.live.into[header.index])
        self.exits[block] = state
        return insts, tail, block.tail[cut:]

    def _close_loop(self, walk: _Walk, wanted: _State, live: LiveSet) -> None:
        for v in self._in_order(walk.state.names):
            if v in live and (v not in wanted.names or v not in wanted.dirty):
                self.save(v, walk.state, walk.out, walk.depth)
        walk.load([v for v in wanted.names if walk.upcoming.of(v) != NEVER])
        for v, name in wanted.names.items():
            self._unite(name, walk.state.names.get(v, name))

    def _in_order(self, values: Collection[VReg]) -> list[VReg]:
        return sorted(values, key=self.rank.__getitem__)

    def _entry_state(self, block: MachineBlock, upcoming: Upcoming) -> _State:
        """What no predecessor has in a register is in its slot already."""
        earlier = [self.exits[pred] for pred in self.preds[block] if pred.index < block.index]
        header, live = len(earlier) < len(self.preds[block]), self.live.into[block.index]
        if len(earlier) == 1 and not header:
            names = earlier[0].names
            held = self._in_order([v for v in names if v in live])
            return _State(block, {v: names[v] for v in held}, earlier[0].dirty.intersection(held))
        values: set[VReg] = set().union(*[before.names for before in earlier])
        held, state = self._in_order([v for v in values if v in live]), _State(block, {}, set())
        kept = [v for v in held if all(v in each.names or not self._reaches(v, each) for each in earlier)]
        if header:
            kept = self._loop_residents(block, upcoming, kept)
            state.dirty.update(v for v in kept if self.definitions[v] > 1)
        for v in self._in_order(set(held).difference(kept)):
            for before in earlier:
                if v in before.names:
                    self.save(v, before, self.edge_code[before.block], before.block.depth)
        for v in kept:
            for before in earlier:
                if v not in before.names and self._reaches(v, before):
                    self.reload(v, before, self.edge_code[before.block])
                if name := before.names.get(v):
                    self._unite(state.names.setdefault(v, name), name)
                    if v in before.dirty:
                        state.dirty.add(v)
        return state

    def _reaches(self, v: VReg, before: _State) -> bool:
        return v in self.live.out[before.block.index] or v in self.at_definition or v in self.constants

    def _loop_residents(self, header: MachineBlock, upcoming: Upcoming, held: list[VReg]) -> list[VReg]:
        """What the loop uses, and as many of the values that only pass through as there is room for."""
        body = self.function.blocks[header.index : self.preds[header][-1].index + 1]
        read = {v for block in body for reads, _ in self.operands.get(block, ()) for v in reads}
        live = self.live.into[header.index]
        near = self._in_order([v for v in read if v in live and upcoming.of(v) < LOOP_EXIT])
        passing = live.count(self.bank) - len(near)
        room = self.limit - max(self.peaks.get(block, 0) for block in body) + passing
        calls = any(inst.clobbers for block in body for inst in block.insts)
        preheader = self.exits[self.preds[header][0]]
        used = [v for v in near if self._reaches(v, preheader) and v not in self.outcasts]
        if calls:
            used = [v for v in used if v in preheader.names]
        elif room < 0:  # What the loop changes would have to be stored in each trip, as well as reloaded.
            changed = {v for block in body for _, writes in self.operands.get(block, ()) for v in writes}
            holds = preheader.names
            count = sum(v in holds for v in used)
            used.sort(key=lambda v: (v.fixed < 0, v not in changed, v not in holds, upcoming.of(v)))
            del used[count:]
        idle = sorted(set(held).difference(near), key=lambda v: (upcoming.of(v), self.rank[v]))
        # Without a few to spare, tuples fit only by moving in each trip.
        if not self.scalar and room < passing:
            room -= self.limit // _LOOP_SLACK
        return used + idle[: max(room, 0)]


class _Walk:
    """Walks one block, evicting the value whose next use is furthest away (Belady's rule)."""

    def __init__(self, spiller: Spiller, state: _State, upcoming: Upcoming, depth: int) -> None:
        self.spiller, self.state, self.upcoming, self.depth = spiller, state, upcoming, depth
        self.position = 0
        self.out: list[MachineInst] = []
        self.weights = spiller.weights.setdefault(depth, {})

    def run(
        self, insts: list[MachineInst], operands: list[Operands], steps: list[Distances]
    ) -> list[MachineInst]:
        self.out = []
        for inst in insts:
            if steps[self.position] or inst.clobbers:
                self._step(inst, *operands[self.position], steps[self.position])
            else:
                self.out.append(inst)
            self.position += 1
        return self.out

    def _step(self, inst: MachineInst, reads: list[VReg], writes: list[VReg], after: Distances) -> None:
        spiller, names = self.spiller, self.state.names
        self.load(self._with_rest_of_tuples(reads) if spiller.tuples else reads)
        # Each definition of a variable starts a range of its own, unless a tuple or a tie binds it.
        loose = len(inst.writes) == 1 and not inst.ties
        fresh = {
            v: spiller.new_name(v) for v in writes if loose and spiller.definitions[v] > 1 and v.fixed < 0
        }
        renamed = inst.renamed(names, fresh)
        self.upcoming.known.update(after)
        dying = [v for v in reads if after[v] == NEVER or v in writes]
        if inst.flags & EARLY and not inst.ties:
            self._make_room(spiller.limit - len(writes), reads)
        for v in dying:
            del names[v]
        self._make_room(spiller.limit - len(writes), ())
        if inst.clobbers:
            self._make_room((spiller.allowed & ~inst.clobbers).bit_count(), ())
        self.out.append(renamed)
        self.state.dirty.update(writes)
        names.update((v, fresh.get(v, v)) for v in writes if after[v] != NEVER)
        if spiller.outcasts:
            for v in after:
                if v in spiller.outcasts and v in names and after[v] > self.position + CLOSE:
                    self._evict(v)

    def _with_rest_of_tuples(self, reads: list[VReg]) -> list[VReg]:
        spiller, names = self.spiller, self.state.names
        found: dict[VReg, None] = {}
        if all(v in names for v in reads) or len(reads) * WIDEST_SPILL > spiller.limit // 2:
            return reads
        for v in reads:
            for each in () if v in names else spiller.tuples.get(v, ()):
                stored = each not in self.state.dirty or each in spiller.at_definition
                if stored and self.position <= self.upcoming.of(each) <= self.position + NEAR:
                    found[each] = None
            found[v] = None
        return list(found)

    def _evict(self, v: VReg) -> None:
        self.spiller.save(v, self.state, self.out, self.depth)
        del self.state.names[v]

    def load(self, values: list[VReg]) -> None:
        missing = [v for v in values if v not in self.state.names]
        if missing:
            self._make_room(self.spiller.limit - len(missing), set(values))
        for v in missing:
            self.spiller.reload(v, self.state, self.out)

    def _distance(self, v: VReg) -> int:
        weights = self.weights.get(v)
        if weights is None:
            weights = self.weights[v] = self._weight(v, stored=False), self._weight(v, stored=True)
        weight = weights[0] if v in self.state.dirty else weights[1]
        return (self.upcoming.of_live(v) - self.position) * weight

    def _weight(self, v: VReg, stored: bool) -> int:
        """The cheaper a value is to evict, the further off its next use is taken to be."""
        spiller = self.spiller
        if v in spiller.constants:
            return REMAKE_BIAS
        clean = stored or (spiller.definitions[v] == 1 and spiller.depth[v] < self.depth)
        width = len(spiller.tuples.get(v, (v,)))  # One access frees so many registers.
        return width * (CLEAN_BIAS if clean else 1)

    def _furthest(self, needed: Collection[VReg]) -> VReg | None:
        found, greatest = None, 0
        for v in self.state.names:
            distance = self._distance(v)
            if (found is None or distance > greatest) and v.fixed < 0 and v not in needed:
                found, greatest = v, distance
        return found

    def _make_room(self, keep: int, needed: Collection[VReg]) -> None:
        names, spiller = self.state.names, self.spiller
        if len(names) <= keep:
            return
        if len(names) == keep + 1 and (furthest := self._furthest(needed)) and furthest not in spiller.tuples:
            self._evict(furthest)  # as below, without sorting them all
            return
        distances = {v: self._distance(v) for v in names if v.fixed < 0 and v not in needed}
        for v in sorted(distances, key=distances.__getitem__, reverse=True):
            if len(names) <= keep:
                break
            # The rest of its tuple goes too, unless that is wanted much sooner.
            for each in spiller.tuples.get(v, (v,)):
                if each in names and 2 * distances.get(each, -NEVER) >= distances[v]:
                    self._evict(each)
            if v in names:
                self._evict(v)
