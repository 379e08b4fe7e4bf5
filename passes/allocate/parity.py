"""Choose which VGPRs should be even and which odd, so that more instructions can be issued in pairs.

The halves of a pair must write VGPRs of different parity. On gfx11 the VGPRs that they read in each
source place must differ in parity too, which registers taken in order seldom do. So the likely pairs
are picked here, before the registers are, and each is kept if it agrees with those already picked.
`physical/dual_issue.py` makes the pairs; a wish that is not met only loses one.

    %c = v_mul_f32 %a, %b;  %f = v_add_f32 %d, %e      wishes      %c and %f, %a and %d, %b and %e to differ
"""

from __future__ import annotations

from collections.abc import Iterator

from llvm2amd.ir.machine import COPY, VGPR, MachineInst, Source, Tuple, VReg
from llvm2amd.isa.registers import VCC
from llvm2amd.isa.tables import Isa
from llvm2amd.passes.allocate.coalesce import Group
from llvm2amd.passes.analysis.mobility import PAIR_REACH, is_barrier

_MOVE = "v_mov_b32"
_Order = list[VReg | None]  # the VGPR in each source place
_Node = Group | None  # None stands for the registers that are fixed


class Parities:
    """Sets of groups whose parities depend on each other. Placing one group decides its whole set."""

    def __init__(self, groups: dict[VReg, Group]) -> None:
        self.groups = groups
        self.links: dict[_Node, tuple[_Node, int]] = {}  # a group, its parent, and 1 if their parities differ
        self.decided: dict[_Node, int] = {None: 0}  # by root

    def _find(self, node: _Node) -> tuple[_Node, int]:
        flip = 0
        while node in self.links:
            node, step = self.links[node]
            flip ^= step
        return node, flip

    def _of(self, v: VReg) -> tuple[_Node, int]:
        group = self.groups.get(v)
        root, flip = self._find(group)
        if root is not group:
            self.links[group] = root, flip  # shortens the next search
        return root, flip ^ ((group.members[v] if group else v.fixed) & 1)

    def relate(self, pairs: list[tuple[VReg, VReg]], differ: bool) -> bool:
        """Record the wish for all of `pairs`, or for none if one of them contradicts an earlier wish."""
        added = []
        for (a, a_flip), (b, b_flip) in [(self._of(v), self._of(w)) for v, w in pairs]:
            (a, a_step), (b, b_step) = self._find(a), self._find(b)
            flip = a_flip ^ a_step ^ b_flip ^ b_step ^ differ
            if a is not b:
                child, parent = (b, a) if b else (a, b)
                self.links[child] = parent, flip
                added.append(child)
            elif flip:
                for child in added:
                    del self.links[child]
                return False
        return True

    def suits(self, group: Group, first: int) -> bool:
        root, flip = self._find(group)
        return self.decided.get(root, (first & 1) ^ flip) == ((first & 1) ^ flip)

    def decide(self, group: Group, first: int) -> None:
        root, flip = self._find(group)
        self.decided.setdefault(root, (first & 1) ^ flip)


class _Half:
    def __init__(self, name: str, result: VReg, orders: list[_Order], scalars: list[Tuple]) -> None:
        self.name, self.result, self.scalars = name, result, scalars
        self.orders = orders  # one for each way of ordering the sources


def _vgpr(source: Source) -> VReg | None:
    return source[0] if type(source) is tuple and source[0].bank == VGPR else None


def _half(inst: MachineInst, isa: Isa) -> _Half | None:
    """How the instruction could be half of a dual-issue pair, if it could.

    Only short forms can be paired. A first assignment of registers shows which instructions will have one.
    """
    if len(inst.writes) != 1 or inst.writes[0].bank != VGPR or (inst.mods and any(inst.mods.values())):
        return None
    name, result = _MOVE if inst.op is COPY else inst.op.name, inst.writes[0]
    places = [_vgpr(source) for source in inst.srcs]
    commutes = bool(inst.op.swapped) and len(places) == 2
    if inst.op.fma_type == "f32":
        in_place = places[2] and places[2].index == result.index
        if not in_place and not any(isinstance(source, int) for source in inst.srcs):
            return None
        name, commutes = "v_fmac_f32", True
    elif inst.op.is_select and not any(v.index == VCC.index for v in inst.reads):
        return None
    if inst.op.form not in ("", "e32", "e64") or not isa.dual(_MOVE, name, False):
        return None
    orders = [places, [places[1], places[0], *places[2:]]] if commutes else [places]
    # The second source of a short form must be a VGPR.
    legal = [order for order in orders if len(order) == 1 or order[1]]
    if not legal and name == "v_fmac_f32":
        legal = orders[:1]
    scalars = [source for source in inst.srcs if type(source) is tuple and not _vgpr(source)]
    return _Half(name, result, legal, scalars) if legal else None


def _wish_pair(a: _Half, b: _Half, parities: Parities, isa: Isa) -> bool:
    if len(a.scalars) + len(b.scalars) > 2 and len({*a.scalars, *b.scalars}) > 2:
        return False
    if not (isa.dual(a.name, b.name, False) or isa.dual(b.name, a.name, False)):
        return False
    for one in a.orders:
        for other in b.orders:
            sources = [(v, w) for v, w in zip(one, other, strict=False) if v and w]
            if parities.relate([(a.result, b.result), *sources], differ=True):
                return True
    return False


def _partners(earlier: list[MachineInst], inst: MachineInst) -> Iterator[MachineInst]:
    """The earlier instructions that can move down to `inst`, or that it can move up to, nearest first."""
    read: set[VReg] = set()  # by the instructions in between
    rises = True
    for other in reversed(earlier[-PAIR_REACH:]):
        if other.op is not COPY and is_barrier(other.op):
            return
        feeds = any(v in inst.reads for v in other.writes)
        if not feeds and (rises or not any(v in read for v in other.writes)):
            yield other
        rises &= not feeds
        for v in other.reads:
            read.add(v)


def wish_for_pairs(blocks: list[list[MachineInst]], groups: dict[VReg, Group], isa: Isa) -> Parities | None:
    """None if there is no pair. `blocks` have the most important first, and no copy that will vanish."""
    parities, any_pair = Parities(groups), False
    for group in dict.fromkeys(groups.values()):
        if group.bank == VGPR:
            for own, other in group.hints:
                if own.index == other.index:  # sharing the register saves a copy, which is worth as much
                    parities.relate([(own, other)], differ=False)
    for insts in blocks:
        earlier: list[MachineInst] = []
        unpaired: dict[MachineInst, _Half] = {}
        for inst in insts:
            half = _half(inst, isa)
            if half:
                for partner in _partners(earlier, inst) if unpaired else ():
                    if partner in unpaired and _wish_pair(unpaired[partner], half, parities, isa):
                        del unpaired[partner]
                        any_pair = True
                        break
                else:
                    unpaired[inst] = half
            earlier.append(inst)
    return parities if any_pair else None
