"""Put off a loop's last matrix instructions to the top of the next trip, where the unit would stand idle.

Needs machine IR. Takes a loop of one block that all lanes run, and accumulators that start at zero. On the
first trip the factors are zero too, so nothing is added, and the last trip's share runs after the loop.

    loop:  barrier; %a = read; %s1 = mfma %a, %s0        loop:  %s1 = mfma %last, %s0; barrier; %last = read
                                                         after: %s2 = mfma %last, %s1
"""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import NamedTuple, cast

from llvm2amd.ir.machine import (
    COPY,
    IN_ORDER,
    PINNED,
    SCHED_BARRIER,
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
from llvm2amd.passes.analysis.liveness import block_peaks, liveness, pressure
from llvm2amd.passes.manager import Context
from llvm2amd.passes.schedule.clock import Clock
from llvm2amd.passes.schedule.demands import MATRIX, VECTOR, Demands, demands_of
from llvm2amd.passes.schedule.graph import build_graph

_ADDEND = 2
_SIGNS = ("neg", "neg_lo", "neg_hi")  # they could make a zero negative

Writers = dict[VReg, list[tuple[MachineBlock, MachineInst]]]
Chain = list[MachineInst]  # each adds to the result of the one before, and the last feeds an accumulator


def _addend(inst: MachineInst) -> Tuple:
    return cast(Tuple, inst.srcs[_ADDEND])


def _factors(inst: MachineInst) -> list[VReg]:
    """A and B, and any scales."""
    return [v for at, regs in enumerate(inst.srcs) if at != _ADDEND and type(regs) is tuple for v in regs]


class _Rotated(NamedTuple):
    insts: list[MachineInst]  # of the loop
    zeros: list[MachineInst]  # for before it
    rest: list[MachineInst]  # for after it
    replaces: dict[VReg, VReg]  # as in `VReg`


class _Loop:
    """A block as the copies from its phi variables, its body, and the copies back."""

    def __init__(self, block: MachineBlock, writers: Writers) -> None:
        self.block, self.writers = block, writers
        loose = [at for at, inst in enumerate(block.insts) if not inst.flags & PINNED]
        self.heads, self.feeds = block.insts[: loose[0]], block.insts[loose[-1] + 1 :]
        self.body = block.insts[loose[0] : loose[-1] + 1]
        self.computed = {v for inst in self.body for v in inst.writes}
        self.readers: dict[VReg, list[MachineInst]] = defaultdict(list)
        for inst in block.insts + block.tail:
            for v in inst.reads:
                self.readers[v].append(inst)

    def is_free_to_order(self) -> bool:
        """The author of a loop with hints or priorities has chosen what runs when."""
        return all(inst.op in (COPY, UNDEF) for inst in self.heads + self.feeds) and not any(
            inst.flags & (PINNED | IN_ORDER) or inst.op is SCHED_BARRIER for inst in self.body
        )

    def starts_in(self, variable: VReg) -> MachineBlock | None:
        """The block that sets a phi variable before the loop, if it sets it to zero."""
        found = [each for each in self.writers[variable] if each[0] is not self.block]
        entry = found[0][0] if found else None
        while len(found) == 1 and (inst := found[0][1]).op is COPY:
            if not inst.reads:
                return entry if inst.srcs == [0] else None
            found = self.writers[inst.reads[0]]
        return None

    def _feeds_accumulator(self, result: VReg) -> bool:
        readers = self.readers[result]
        if len(readers) != 1 or readers[0].op is not COPY or not readers[0].flags & PINNED:
            return False
        variable = readers[0].writes[0]
        return len(self.readers[variable]) == 1 and self.starts_in(variable) is not None

    def last_products(self, cycles: int, demands: Demands) -> list[Chain]:
        """Those that can wait and take about so long, but no more than half of all."""
        products = [inst for inst in self.body if inst.op.matrix]
        chains: list[Chain] = []
        by_addend: dict[Tuple, Chain] = {}
        for inst in reversed(products[len(products) // 2 :]):
            plain = inst.ties == ((0, _ADDEND),) and not any(inst.mods.get(name) for name in _SIGNS)
            # Both factors must be zero at first, or one that is infinite would make a NaN.
            fresh = all(v in self.computed and v.bank == VGPR and not v.linear for v in _factors(inst))
            if cycles <= 0 or not plain or not fresh:
                continue
            if all(map(self._feeds_accumulator, inst.writes)):
                chains.append(chain := [])
            elif inst.writes in by_addend and all(len(self.readers[v]) == 1 for v in inst.writes):
                chain = by_addend[inst.writes]
            else:
                continue
            chain.insert(0, inst)
            by_addend[_addend(inst)] = chain
            cycles -= demands.of(inst).cycles
        return chains

    def cycles_to_fill(self, demands: Demands) -> int:
        """From the top of a trip to its first matrix instruction, if nothing else went before that."""
        clock, nodes = Clock(demands), build_graph(self.body)
        clock.run(self.block.insts + self.heads)
        if 2 * clock.work[VECTOR] > clock.work[MATRIX]:
            return 0  # it is the vector unit that must not stand idle, and this would not help it
        begin, needed = clock.now, {next(node.number for node in nodes if node.last.op.matrix)}
        for node in reversed(nodes):
            if node.number in needed:
                needed.update(node.preds)
        clock.run([inst for node in nodes if node.number in needed for inst in node.insts])
        return clock.now - begin

    def rotated(self, chains: list[Chain]) -> _Rotated:
        waiting = {inst for chain in chains for inst in chain}
        rest = [inst for inst in self.body if inst in waiting]
        earlier = {v: VReg(VGPR) for inst in rest for v in _factors(inst)}  # each as the next trip knows it
        replaces, changed = dict(earlier), {}
        for chain in chains:
            total, phis = tuple(VReg(VGPR) for _ in chain[0].writes), []
            for result, addend, incoming in zip(chain[-1].writes, _addend(chain[0]), total, strict=True):
                (feed,) = self.readers[result]
                (head,) = self.readers[variable := feed.writes[0]]
                changed[feed] = copy(variable, addend, feed.origin, PINNED)
                changed[head] = copy(incoming, variable, head.origin, PINNED)
                replaces[addend] = incoming
                phis.append(head.writes[0])
            for inst in chain:
                srcs = list(inst.renamed(earlier, {}).srcs)
                srcs[_ADDEND] = total
                total = tuple(phis) if inst is chain[-1] else tuple(VReg(VGPR) for _ in total)
                changed[inst] = inst.with_operands([total], srcs)
        origin, variables = rest[0].origin, {v: VReg(VGPR) for v in earlier}
        insts = [
            *(changed.get(inst, inst) for inst in self.heads),
            *(copy(earlier[v], variable, origin, PINNED) for v, variable in variables.items()),
            *(changed[inst] for inst in rest),
            *(inst for inst in self.body if inst not in waiting),
            *(changed.get(inst, inst) for inst in self.feeds),
            *(copy(variable, v, origin, PINNED) for v, variable in variables.items()),
        ]
        zeros = [copy(variable, 0, origin, PINNED) for variable in variables.values()]
        return _Rotated(insts, zeros, rest, replaces)


def _exit_of(block: MachineBlock, arrivals: Counter[MachineBlock]) -> MachineBlock | None:
    """The block after a matrix loop, if all lanes go there together and nothing else leads there."""
    others = [succ for succ in block.succs if succ is not block]
    alone = len(block.succs) == 2 and len(others) == 1 and arrivals[others[0]] == 1
    together = not block.waiting and set(block.logical_succs) == set(block.succs)
    return others[0] if alone and together and any(inst.op.matrix for inst in block.insts) else None


def rotate_loops(function: MachineFunction, context: Context) -> bool:
    if not context.module.multiplies_matrices:
        return False
    arrivals = Counter(succ for block in function.blocks for succ in block.succs)
    exits = {block: after for block in function.blocks if (after := _exit_of(block, arrivals))}
    if not exits:
        return False
    writers: Writers = defaultdict(list)
    for block in function.blocks:
        for inst in block.insts + block.tail:
            for v in inst.writes:
                writers[v].append((block, inst))
    live = context.analysis(liveness, function)
    peak = max(each[VGPR] for each in context.analysis(pressure, function))
    limit = max(peak, spending_limit(context.analysis(budget, function).vgprs_free_up_to(peak)))
    changed = False
    for block, after in exits.items():
        loop, demands = _Loop(block, writers), demands_of(block.insts, context.target)
        chains = loop.last_products(loop.cycles_to_fill(demands), demands) if loop.is_free_to_order() else []
        if not chains:
            continue
        new, before = loop.rotated(chains), block.insts
        live_out = live.out(block).difference(v for inst in new.rest for v in inst.writes)
        block.insts = new.insts
        if block_peaks(block, live_out.union(inst.writes[0] for inst in new.zeros))[VGPR] > limit:
            block.insts = before
            continue
        entry = loop.starts_in(loop.readers[chains[0][-1].writes[0]][0].writes[0])
        assert entry
        entry.insts, after.insts, changed = entry.insts + new.zeros, new.rest + after.insts, True
        for v, old in new.replaces.items():
            v.replaces = old
    return changed
