"""Copy registers into the tuples that cannot have them in place, once for all nearby readers.

A register lies in one tuple. Where a second wants it beside other neighbours, the allocator would copy it
just before each reader, and the scheduler would know neither of the time nor of the register that this
takes. Needs machine IR, and leaves the other tuples to the allocator, which mostly joins them for nothing.

    %a %b = load;  use %b %c;  use %b %c      becomes      %a %b = load;  %d = copy %b;  use %d %c;  use %d %c

A loop often pairs many values with one constant, as in extending them to 64 bits. A few copies of the
constant are then made ahead of the loop, and the values take turns at the places beside those.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from llvm2amd.ir.machine import (
    COPY,
    GATHERS,
    GLUED,
    PINNED,
    UNDEF,
    VGPR,
    MachineBlock,
    MachineFunction,
    MachineInst,
    Tuple,
    VReg,
    copy,
)
from llvm2amd.passes.analysis.budget import budget, spending_limit
from llvm2amd.passes.analysis.liveness import pressure
from llvm2amd.passes.manager import Context

_REACH = 48  # how many instructions a gathered tuple waits for its next reader
_TURNS = 4  # copies of one constant


@dataclass(slots=True)
class _Places:
    """The copies of a constant, each with the value that was last put beside it."""

    constants: list[VReg] = field(default_factory=list)
    partners: list[VReg] = field(default_factory=list)
    turn: int = 0


class _Gatherer:
    def __init__(self, function: MachineFunction, room: int, aligned: bool) -> None:
        self.room, self.aligned = room, aligned
        self.tuples: dict[VReg, Tuple] = {}  # the one in which each register lies
        self.definitions: dict[VReg, tuple[MachineBlock, MachineInst]] = {}
        self.read: set[VReg] = set()
        for block in function.blocks:
            for inst in block.insts:
                for v in inst.reads:
                    self.read.add(v)
                for v in inst.writes:
                    self.definitions[v] = block, inst
                for regs in inst.defs if len(inst.writes) > 1 else ():
                    if type(regs) is tuple and len(regs) > 1:
                        self._claim(regs)
        self.places: dict[tuple[VReg, int], _Places] = {}
        self.twins: dict[MachineInst, list[MachineInst]] = {}  # further copies, by the constant's definition
        self.changed = False

    def _claim(self, regs: Tuple) -> None:
        for v in regs:
            self.tuples.setdefault(v, regs)

    def _is_free(self, v: VReg) -> bool:
        """Nothing is lost if another value takes its place."""
        return v not in self.read or (v in self.definitions and self.definitions[v][1].op is UNDEF)

    def _must_move(self, regs: Tuple, at: int) -> bool:
        v = regs[at]
        if self._is_free(v):
            return False
        if regs.index(v) != at:
            return True
        own = self.tuples.get(v)
        if own is None or own == regs:
            return False
        shift = own.index(v) - at
        if self.aligned and shift % 2:
            return True
        shared = range(max(-shift, 0), min(len(regs), len(own) - shift))
        pairs = [(regs[place], own[place + shift]) for place in shared]
        return any(a is not b and not self._is_free(a) and not self._is_free(b) for a, b in pairs)

    def _constant_depth(self, v: VReg) -> int | None:
        """The loop depth at which it is made, if it is a constant."""
        if found := self.definitions.get(v):
            block, inst = found
            if inst.op is COPY and type(inst.srcs[0]) is int and not inst.flags:
                return block.depth
        return None

    def rewrite(self, block: MachineBlock) -> None:
        out: list[MachineInst] = []
        gathered: dict[Tuple, tuple[Tuple, int]] = {}  # with the position of the last reader
        for inst in block.insts:
            if inst.flags & PINNED:
                gathered.clear()  # EXEC may change here
            elif len(inst.reads) > 1 and inst.op.unit != "pseudo" and not (out and out[-1].flags & GLUED):
                srcs, tied = inst.srcs, [source for _, source in inst.ties]
                for position, regs in enumerate(inst.srcs):
                    if type(regs) is not tuple or not _is_plain_tuple(regs) or position in tied:
                        continue
                    new, last = gathered.get(regs, (regs, -_REACH - 1))
                    if len(out) - last > _REACH:
                        new = self._gather(regs, block, inst, out)
                    if new != regs:
                        gathered[regs] = new, len(out)
                        srcs = [*srcs[:position], new, *srcs[position + 1 :]]
                if srcs is not inst.srcs:
                    inst, self.changed = inst.with_operands(inst.defs, srcs), True
            out.append(inst)
        block.insts[:] = out

    def _gather(self, regs: Tuple, block: MachineBlock, reader: MachineInst, out: list[MachineInst]) -> Tuple:
        if self.tuples.get(regs[0]) == regs:
            return regs
        depths = [self._constant_depth(v) for v in regs]
        new = list(regs)
        for at, v in enumerate(regs):
            if depths[at] is None and self._must_move(regs, at):
                new[at] = VReg(v.bank)
                out.append(copy(new[at], v, reader.origin, GATHERS))
                self.definitions[new[at]] = block, out[-1]
                self.read.add(new[at])
        for at, depth in enumerate(depths):
            if depth is None:
                continue
            pairs_in_loop = depth < block.depth and len(regs) == 2 and None in depths
            if pairs_in_loop and (constant := self._place_beside(regs[at], at, new[1 - at], block)):
                new[at] = constant
                continue
            if self._must_move(regs, at) and (depth < block.depth or tuple(new) != regs):
                new[at] = VReg(regs[at].bank)
                out.append(self.definitions[regs[at]][1].renamed({}, {regs[at]: new[at]}))
        self._claim(tuple(new))
        return tuple(new)

    def _place_beside(self, constant: VReg, at: int, partner: VReg, block: MachineBlock) -> VReg | None:
        """A copy of the constant. A partner that is made elsewhere would hold it for too long."""
        home, made = self.definitions.get(partner, (None, None))
        if home is not block or not made or made.flags & PINNED or partner.replaces:
            return None
        places = self.places.setdefault((constant, at), _Places())
        if len(places.constants) < _TURNS and (self.room > 0 or constant not in self.tuples):
            places.constants.append(self._twin(constant) if constant in self.tuples else constant)
            places.partners.append(partner)
            return places.constants[-1]
        if not places.constants or made.op.loads:  # a load must not wait for its turn
            return None
        turn, places.turn = places.turn, (places.turn + 1) % len(places.constants)
        partner.replaces, places.partners[turn] = places.partners[turn], partner
        return places.constants[turn]

    def _twin(self, constant: VReg) -> VReg:
        twin, (_, definition) = VReg(constant.bank), self.definitions[constant]
        self.twins.setdefault(definition, []).append(definition.renamed({}, {constant: twin}))
        self.room -= 1
        return twin


def _is_plain_tuple(regs: Tuple) -> bool:
    return len(regs) > 1 and all(v.bank == VGPR and v.fixed < 0 and not v.linear for v in regs)


def _reads_a_tuple(function: MachineFunction) -> bool:
    for block in function.blocks:
        for inst in block.insts:
            if len(inst.reads) > 1 and any(
                type(regs) is tuple and _is_plain_tuple(regs) for regs in inst.srcs
            ):
                return True
    return False


def gather_tuples(function: MachineFunction, context: Context) -> bool:
    if not _reads_a_tuple(function):
        return False
    peak = max(each[VGPR] for each in context.analysis(pressure, function))
    room = spending_limit(context.analysis(budget, function).vgprs_free_up_to(peak)) - peak
    gatherer = _Gatherer(function, room, context.target.has("aligned_vgprs"))
    for block in sorted(function.blocks, key=lambda block: -block.depth):
        gatherer.rewrite(block)
    for block in function.blocks if gatherer.twins else ():
        block.insts = [each for inst in block.insts for each in (inst, *gatherer.twins.get(inst, ()))]
    return gatherer.changed
