"""Selection of branches and phis: the linear CFG and the code that keeps EXEC right.

A uniform branch stays a branch. At a divergent one the wave goes on to the earliest block at which
a lane waits. How a block then finds its lanes is its `Arrival`. An if/else becomes:

    if:    saved = s_and_saveexec %c
    then:  s_cbranch_execz else; ...
    else:  exec = s_and_not1 saved, %c; s_cbranch_execz join; ...
    join:  exec = saved

Scalar instructions ignore EXEC, so a block is skipped when no lane is active. `skips.py` later drops the
skip where running the block is harmless.
"""

from __future__ import annotations

from enum import Enum, auto

from llvm2amd.ir import ops
from llvm2amd.ir.core import Block, Value
from llvm2amd.ir.machine import (
    EFFECT,
    PINNED,
    SGPR,
    UNDEF,
    VGPR,
    Destination,
    MachineBlock,
    MachineInst,
    Tuple,
    copy,
)
from llvm2amd.ir.types import I1
from llvm2amd.isa.instruction import Hint, Label
from llvm2amd.passes.analysis.routes import Routes, diverges
from llvm2amd.passes.banks.choice import RULES
from llvm2amd.passes.banks.pieces import Pieces
from llvm2amd.passes.select.booleans import active_lanes, merge_lanes, set_scc, strip_not
from llvm2amd.passes.select.calls import select_return
from llvm2amd.passes.select.selector import Input, Selector

_EARLY_CONSTANTS = 2


class Arrival(Enum):
    DIRECT = auto()  # no lane ever waits here, so EXEC is already right
    RESTORE = auto()  # every lane that ran the anchor gets here
    ELSE = auto()  # the lanes of the anchor that its branch sent this way
    MASK = auto()  # each predecessor adds its lanes to a variable
    END = auto()  # the kernel only ends, with any EXEC


def _anchors(blocks: list[Block], routes: Routes) -> list[Block]:
    """For each block, the nearest dominator outside the loops that do not contain the block."""
    anchors, ancestors = [blocks[0]], [blocks[0]]
    for block in blocks[1:]:
        first = min(pred.index for pred in block.preds)
        while True:
            loop = routes.nest.innermost[ancestors[-1].index]
            if ancestors[-1].index <= first and (loop is None or loop.contains(block)):
                break
            ancestors.pop()
        anchors.append(ancestors[-1])
        ancestors.append(block)
    return anchors


class ControlFlow:
    def __init__(self, sel: Selector, routes: Routes) -> None:
        self.sel, self.routes = sel, routes
        blocks = sel.function.blocks
        self.anchors = _anchors(blocks, routes)
        self.furthest = [max((succ.index for succ in block.succs), default=0) for block in blocks]
        self.arrivals = [self._arrival(block) for block in blocks]
        self.anchored: list[list[Block]] = [[] for _ in blocks]
        for block in blocks[1:]:
            self.anchored[self.anchors[block.index].index].append(block)
        self.bodies = [MachineBlock(f"b{block.index}", self._depth(block)) for block in blocks]
        self.entries = [self._make_entry(block) for block in blocks]
        self.lanes: dict[Block, Tuple] = {}  # a register that holds the block's EXEC
        self.conditions: dict[Block, tuple[Pieces, Block]] = {}  # a branch's mask, and where its set lanes go
        self.variables: dict[Value, Tuple] = {}
        # Where each edge into a block with phis comes among that block's predecessors.
        self.edges = {(pred, each): at for each in blocks if each.phis for at, pred in enumerate(each.preds)}
        self.current = self.bodies[0]

    def _depth(self, block: Block) -> int:
        loop = self.routes.nest.innermost[block.index]
        return loop.depth if loop else 0

    def _arrival(self, block: Block) -> Arrival:
        anchor = self.anchors[block.index]
        if block.index not in self.routes.awaited:
            return Arrival.DIRECT
        if self.sel.function.kernel and not block.succs and not block.insts:
            return Arrival.END
        if max(self.furthest[anchor.index : block.index]) <= block.index:
            return Arrival.RESTORE
        return Arrival.ELSE if block.preds == [anchor] and diverges(anchor) else Arrival.MASK

    def _may_be_empty(self, block: Block) -> bool:
        arrival = self.arrivals[block.index]
        if arrival is Arrival.DIRECT:
            return any(diverges(pred) and pred.index < block.index for pred in block.preds)
        return arrival in (Arrival.ELSE, Arrival.MASK) and bool(self.routes.waiting[block.index])

    def _make_entry(self, block: Block) -> MachineBlock:
        body = self.bodies[block.index]
        if self.arrivals[block.index] in (Arrival.DIRECT, Arrival.END) and not self._may_be_empty(block):
            return body
        return MachineBlock(f"{body.name}.enter", body.depth, logical=False)

    def _open(self, block: MachineBlock) -> None:
        block.index = len(self.sel.machine.blocks)
        self.sel.machine.blocks.append(block)
        self.current, self.sel.out = block, block.tail

    def _branch(self, name: str, target: MachineBlock) -> None:
        self.sel.raw(self.sel.isa[name], [], [Label(target.name)], flags=EFFECT)
        if target not in self.current.succs:
            self.current.succs.append(target)

    def _scalar(self, name: str, result: Destination, *inputs: Input) -> MachineInst:
        name = self.sel.wave(name)
        flags = EFFECT if result is self.sel.exec or self.sel.isa[name].saves_exec else 0
        return self.sel.emit(name, inputs, flags=flags, defs=[result])

    def enter(self, block: Block) -> None:
        sel, body, entry = self.sel, self.bodies[block.index], self.entries[block.index]
        waiting = self.routes.waiting[block.index]
        if entry is not body:
            self._open(entry)
            self._gather_lanes(block)
            if self._may_be_empty(block):
                self._branch("s_cbranch_execz", self.entries[waiting[0]])
            self._branch("s_branch", body)
        self._open(body)
        body.logical_succs = [self.bodies[succ.index] for succ in block.succs]
        body.waiting = [self.bodies[index] for index in waiting]
        if self.arrivals[block.index] is Arrival.RESTORE:
            body.same_lanes = [self.bodies[self.anchors[block.index].index]]
            sel.code.lanes = sel.codes[self.anchors[block.index].index].lanes
        sel.out, sel.lanes_wait = sel.code.insts, bool(waiting)
        for phi in block.phis:
            sel.origin = phi.origin
            sel.pieces[phi] = tuple(sel.copy(v.bank, v, PINNED) for v in self._variable(phi))

    def _gather_lanes(self, block: Block) -> None:
        arrival, anchor, exec = self.arrivals[block.index], self.anchors[block.index], self.sel.exec
        if arrival is Arrival.ELSE:
            mask, taken = self.conditions[anchor]
            self._scalar("s_and" if block is taken else "s_and_not1", exec, self.lanes[anchor], mask)
        elif arrival is not Arrival.DIRECT:
            if arrival is Arrival.RESTORE:
                self.lanes[block] = self.lanes[anchor]
            self._scalar("s_mov", exec, self.lanes[block])

    def _variable(self, phi: Value) -> Tuple:
        if phi not in self.variables:
            bank = VGPR if phi.vector and phi.type is not I1 else SGPR
            self.variables[phi] = self.sel.fresh(bank, self.sel.size(phi.type))
        return self.variables[phi]

    def leave(self, block: Block) -> None:
        sel = self.sel
        sel.origin = block.term.origin
        if not block.succs:
            sel.out = sel.code.exit
            select_return(sel, block.term, self.current.tail)
            return
        copies = [self._feed_phis(block, succ) for succ in block.succs]
        if diverges(block) or len(copies) == 1:
            sel.code.exit += [inst for edge in copies for inst in edge]
        if diverges(block):
            self._leave_divergent(block)
            return
        sel.out = self.current.tail
        self._prepare_anchored(block)
        if len(block.succs) == 1:
            self._add_lanes(block.succs[0], sel.exec)
            self._branch("s_branch", self._next(block, block.succs))
        else:
            self._leave_uniform(block, copies)

    def _feed_phis(self, block: Block, succ: Block) -> list[MachineInst]:
        """Merge the lane masks of `succ` here, and give the copies for its other phis."""
        sel, copies = self.sel, []
        position = self.edges[block, succ] if succ.phis else 0
        for phi in succ.phis:
            arg, variable = phi.args[position], self._variable(phi)
            if phi.type is I1 and self._shares_mask(block, succ):
                if arg.op is not ops.UNDEF:
                    merge_lanes(sel, variable, sel.of(arg))
            elif arg.op is ops.UNDEF:
                copies += [MachineInst(UNDEF, [(v,)], [], flags=PINNED) for v in variable]
            else:
                pieces = sel.of(arg)
                copies += [copy(v, p, phi.origin, PINNED) for v, p in zip(variable, pieces, strict=True)]
                if succ.index > block.index:
                    continue
                for new, old in zip(pieces, sel.of(phi), strict=True):
                    if not isinstance(new, int) and not isinstance(old, int):
                        new.replaces = old
        return copies

    def _shares_mask(self, block: Block, succ: Block) -> bool:
        """May other lanes have left their bits in the i1 variables of `succ` by now?"""
        if self.arrivals[succ.index] is Arrival.DIRECT:
            return False
        return self._leaves_loop(block, succ) or any(pred.index < block.index for pred in succ.preds)

    def _leaves_loop(self, block: Block, succ: Block) -> bool:
        loop = self.routes.nest.innermost[block.index]
        return bool(loop and not loop.contains(succ))

    def _masks_need_start(self, block: Block) -> bool:
        """Does a loop add to the block's i1 variables, which must then be defined on every way into it?"""
        anchor = self.anchors[block.index]
        if self.arrivals[block.index] is Arrival.DIRECT or (anchor in block.preds and diverges(anchor)):
            return False
        return any(self._leaves_loop(pred, block) for pred in block.preds)

    def _prepare_anchored(self, block: Block, sends_lanes: bool = False, save: bool = True) -> bool:
        """Set up the variables of the blocks anchored here. True if one needs this block's EXEC."""
        sel, needed = self.sel, False
        for other in self.anchored[block.index]:
            arrival = self.arrivals[other.index]
            needed |= arrival in (Arrival.RESTORE, Arrival.ELSE)
            if arrival is Arrival.MASK:
                self.lanes[other] = sel.fresh(SGPR, sel.mask_size)
                if not (sends_lanes and other in block.succs):
                    self._scalar("s_mov", self.lanes[other], 0)
            if other.phis and self._masks_need_start(other):
                masks = [self._variable(phi) for phi in other.phis if phi.type is I1]
                sel.out += [MachineInst(UNDEF, [mask], []) for mask in masks]
        needed = needed and block not in self.lanes
        if needed:
            self.lanes[block] = sel.fresh(SGPR, sel.mask_size)
            if save:
                self._scalar("s_mov", self.lanes[block], sel.exec)
        return needed

    def _add_lanes(self, succ: Block, lanes: Input) -> None:
        if self.arrivals[succ.index] is Arrival.MASK:
            self._scalar("s_or", self.lanes[succ], self.lanes[succ], lanes)

    def _next(self, block: Block, succs: list[Block]) -> MachineBlock:
        return self.entries[min([*self.routes.waiting[block.index], *[succ.index for succ in succs]])]

    def _leave_uniform(self, block: Block, copies: list[list[MachineInst]]) -> None:
        """An edge with work of its own gets a block, unless that work may as well precede the branch.

        A loop's copies nearly always vanish, and a few constants cost less than a block's two jumps.
        """
        body, targets, detours = self.current, [], []
        for position, succ in enumerate(block.succs):
            target = self._next(block, [succ])
            if succ.index <= block.index or self._can_feed_early(block, succ, copies[position]):
                self.sel.code.exit += copies[position]
            elif copies[position] or self.arrivals[succ.index] is Arrival.MASK:
                target = MachineBlock(f"{body.name}.to{succ.index}", min(body.depth, self._depth(succ)))
                target.insts, target.logical_succs = copies[position], [body.logical_succs[position]]
                body.logical_succs[position] = target
                detours.append((target, succ))
            targets.append(target)
        if targets[0] is not targets[1]:
            negated = set_scc(self.sel, block.term.args[0])
            self._branch("s_cbranch_scc0" if negated else "s_cbranch_scc1", targets[0])
        self._branch("s_branch", targets[1])
        for detour, succ in detours:
            self._open(detour)
            self._add_lanes(succ, self.sel.exec)
            self._branch("s_branch", self._next(block, [succ]))

    def _can_feed_early(self, block: Block, succ: Block, copies: list[MachineInst]) -> bool:
        """May the copies for `succ`'s phis go before the branch?

        They then run for lanes that go the other way too. That is harmless unless other lanes have already
        written the phis' registers and are waiting at `succ`.
        """
        return (
            self.arrivals[succ.index] is Arrival.DIRECT
            and not self._leaves_loop(block, succ)
            and not any(inst.reads for inst in copies)
            and sum(inst.op is not UNDEF for inst in copies) <= _EARLY_CONSTANTS
        )

    def _condition(self, block: Block, first: Block) -> tuple[Pieces, Block]:
        """A mask, and the successor that its set lanes take; `first`, if that costs nothing."""
        sel = self.sel
        value, negated = strip_not(block.term.args[0])
        taken = block.succs[1] if negated else block.succs[0]
        if (
            not value.op.is_compare
            or value.uses > 1
            or block.term.args[0].uses > 1
            or value not in block.insts
        ):
            return sel.of(value), taken
        # Compute the compare again at the end of the block, where it can become a v_cmpx.
        op = value.op if taken is first else value.op.inverse
        compare = sel.prepare(RULES[op].vector, value.args, flags=PINNED)
        sel.code.exit.insert(0, compare)
        return compare.writes, first

    def _leave_divergent(self, block: Block) -> None:
        sel = self.sel
        first = min(block.succs, key=lambda succ: succ.index)
        mask, taken = self.conditions[block] = self._condition(block, first)
        loops = first.index <= block.index
        narrows = loops or self.arrivals[first.index] is Arrival.DIRECT
        saving = "s_and_saveexec" if first is taken else "s_and_not0_saveexec"
        at_once = narrows and sel.wave(saving) in sel.isa  # can one instruction save EXEC and narrow it?
        sel.out = self.current.tail
        saves = self._prepare_anchored(block, sends_lanes=True, save=not at_once)
        for succ in block.succs:
            if self.arrivals[succ.index] is Arrival.MASK:
                lanes = active_lanes(sel, mask, succ is not taken)
                if self.anchors[succ.index] is block:
                    sel.out += [copy(v, p) for v, p in zip(self.lanes[succ], lanes, strict=True)]
                else:
                    self._add_lanes(succ, lanes)
        if at_once and saves:
            self._scalar(saving, self.lanes[block], mask)
        elif narrows:
            narrowing = self._scalar("s_and" if first is taken else "s_and_not1", sel.exec, sel.exec, mask)
            alone = all(self.arrivals[succ.index] not in (Arrival.ELSE, Arrival.MASK) for succ in block.succs)
            if (
                alone
                and sel.code.exit
                and sel.code.exit[0].writes == mask
                and sel.code.exit[0].op.unit == "valu"
            ):
                narrowing.hint = Hint.SOLE_USE
        if loops:
            self._branch("s_cbranch_execnz", self.entries[first.index])
        self._branch("s_branch", self._next(block, [s for s in block.succs if s.index > block.index]))
