"""The dependences among the instructions of one region, which is a run between pinned instructions."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from llvm2amd.ir.machine import (
    EFFECT,
    GLUED,
    IN_ORDER,
    PINNED,
    SCHED_BARRIER,
    VGPR,
    MachineBlock,
    MachineInst,
    VReg,
)
from llvm2amd.passes.schedule.kinds import ALU, kinds_of
from llvm2amd.passes.schedule.memory_order import MemoryOrder


class Node:
    """An instruction, with those glued to it. Nodes are numbered in their present order."""

    __slots__ = ("inputs", "insts", "last", "number", "preds", "reads", "succs", "users", "writes")

    def __init__(self, number: int, insts: list[MachineInst]) -> None:
        self.number = number
        self.insts = insts
        self.last = last = insts[-1]
        self.reads, self.writes = last.reads, last.writes
        if len(insts) > 1:
            self.writes = tuple(v for inst in insts for v in inst.writes)
            self.reads = tuple(v for inst in insts for v in inst.reads if v not in self.writes)
        # Earlier nodes go by their numbers, so that the graph has no cycle for the collector to find.
        self.inputs: list[int] = []  # whose results it reads
        self.preds = self.inputs  # those, and all that it must otherwise follow
        self.succs: list[Node] = []
        self.users: list[Node] = []


def build_graph(insts: list[MachineInst]) -> list[Node]:
    nodes: list[Node] = []
    writer: dict[VReg, int] = {}
    readers: dict[VReg, list[int]] = {}
    rewritten = _rewritten(insts)
    memory = MemoryOrder()
    gates = _Gates() if any(inst.op is SCHED_BARRIER or inst.op.is_wait for inst in insts) else None
    hinted = -1
    for number, group in enumerate(_glued(insts)):
        node = Node(number, group)
        for v in node.reads:
            source = writer.get(v, -1)
            if source >= 0 and source not in node.inputs:
                node.inputs.append(source)
                nodes[source].users.append(node)
            if v in rewritten:
                readers.setdefault(v, []).append(number)
        others: list[int] = []
        for v in node.writes:
            # A value can take another's register only once that one's readers are done.
            if v.replaces and v.replaces in readers:
                others += readers[v.replaces]
            if v in readers:
                others += readers.pop(v)
            if v in writer:
                others.append(writer[v])
            writer[v] = number
        inst = node.last
        if (inst.flags & EFFECT and inst.op is not SCHED_BARRIER) or inst.op.loads:
            others += memory.add(number, inst)
        if gates:
            others += gates.add(number, inst)
        if inst.flags & IN_ORDER:
            others.append(hinted)
            hinted = number
        if others:
            node.preds = [pred for pred in dict.fromkeys(node.inputs + others) if 0 <= pred < number]
        for pred in node.preds:
            nodes[pred].succs.append(node)
        nodes.append(node)
    return nodes


def _rewritten(insts: list[MachineInst]) -> set[VReg]:
    """The registers whose readers a later instruction may have to wait for. Most values are written once."""
    seen: set[VReg] = set()
    found: set[VReg] = set()
    for inst in insts:
        for v in inst.reads:
            seen.add(v)
        for v in inst.writes:
            if v in seen:
                found.add(v)
            if v.replaces:
                found.add(v.replaces)
    return found


def _glued(insts: list[MachineInst]) -> list[list[MachineInst]]:
    groups, start = [], 0
    for end, inst in enumerate(insts, 1):
        if not inst.flags & GLUED:
            groups.append(insts[start:end] if end > start + 1 else [inst])
            start = end
    return groups


class _Gates:
    """Instructions that only some kinds may cross: a `sched.barrier`, and a wait, which counts accesses."""

    def __init__(self) -> None:
        self.latest = -1
        self.since: dict[int, list[int]] = {}  # by kinds, those that no later gate has shut in yet
        self.masks: dict[int, int] = {}  # the last gate with each mask

    def add(self, node: int, inst: MachineInst) -> list[int]:
        if inst.op is SCHED_BARRIER or inst.op.is_wait:
            mask = ALU if inst.op.is_wait else inst.mods["mask"]
            preds = [self.latest]
            for kinds in [kinds for kinds in self.since if not kinds & mask]:
                preds += self.since.pop(kinds)
            self.latest = self.masks[mask] = node
            return preds
        if not (kinds := kinds_of(inst)):
            return []
        self.since.setdefault(kinds, []).append(node)
        return [gate for mask, gate in self.masks.items() if not kinds & mask]


def regions(block: MachineBlock, live_out: set[VReg]) -> Iterator[tuple[int, int, set[VReg]]]:
    """From the last to the first: where each starts and ends, and what is live after it, until the next."""
    live, insts = set(live_out), block.insts
    for inst in reversed(block.tail):
        inst.step_back(live)
    pinned = [position for position, inst in enumerate(insts) if inst.flags & PINNED]
    end = scanned = len(insts)
    for position in reversed([-1, *pinned]):
        if end - position > 3:
            for inst in reversed(insts[end:scanned]):
                inst.step_back(live)
            yield position + 1, end, live
            scanned = end
        end = position
        while end > 0 and insts[end - 1].flags & GLUED and not insts[end - 1].flags & PINNED:
            end -= 1


Reorder = Callable[[list[MachineInst], set[VReg]], list[MachineInst]]


def reorder_regions(block: MachineBlock, live_out: set[VReg], reorder: Reorder) -> list[MachineInst]:
    """The block's instructions, with `reorder(region, what is live after it)` in place of each region."""
    result = list(block.insts)
    for start, end, live in regions(block, live_out):
        result[start:end] = reorder(block.insts[start:end], live)
    return result


class _Readers:
    """The nodes that have yet to read a value. When one is left, the total of their numbers is its number."""

    __slots__ = ("count", "total")

    def __init__(self) -> None:
        self.count = self.total = 0


class Uses:
    """How the pressure of one bank would change if each node went next."""

    def __init__(self, nodes: list[Node], live_after: set[VReg], bank: int = VGPR) -> None:
        self.reads: list[list[VReg]] = []
        self.born = [0] * len(nodes)
        self._readers: dict[VReg, _Readers] = {}  # of each value that dies with its last reader
        for node in nodes:
            reads: list[VReg] = []
            for v in node.reads:
                if v.bank == bank and v not in reads:
                    reads.append(v)
                    if v not in live_after:
                        readers = self._readers.get(v) or self._readers.setdefault(v, _Readers())
                        readers.count += 1
                        readers.total += node.number
            self.reads.append(reads)
        for node in nodes:
            for v in node.writes:
                if v.bank == bank and (v in self._readers or v in live_after):
                    self.born[node.number] += 1
        self.growth = self.born.copy()
        for readers in self._readers.values():
            if readers.count == 1:
                self.growth[readers.total] -= 1

    def consume(self, number: int) -> list[int]:
        """The node has gone. Gives those that are now the last to read something."""
        last = []
        for v in self.reads[number]:
            if readers := self._readers.get(v):
                readers.count -= 1
                readers.total -= number
                if readers.count == 1:
                    last.append(readers.total)
                    self.growth[readers.total] -= 1
        return last
