"""Keeps a scheduler within its registers.

The order that the instructions came in is the safety net. Its next instruction, the head, may always go.
A later one may jump the queue only if the pressure stays under the limit all the way to its old place.
"""

from __future__ import annotations

from llvm2amd.ir.machine import AGPR, EARLY, SGPR, VGPR, VReg
from llvm2amd.passes.schedule.graph import Node, Uses
from llvm2amd.target.processors import Target


class Headroom:
    """For up to `limit` VGPRs, and `scalar_room` more SGPRs than the present order takes."""

    def __init__(
        self, nodes: list[Node], live_after: set[VReg], limit: int, scalar_room: int, target: Target
    ) -> None:
        self.live_after, self.limit, self.scalar_room = live_after, limit, scalar_room
        self.uses = Uses(nodes, live_after)
        # AGPRs in a file of their own may be as scarce as VGPRs. Nothing jumps that would need more of them.
        self.agprs = Uses(nodes, live_after, AGPR) if target.has_agpr_file else None
        self.scalars = [_scalar_results(node, live_after) for node in nodes]
        self.pressure = self._profile(nodes)
        self.head = 0
        self.obstacle = 0  # the place that stopped the last jump, and will likely stop the next
        self.placed = [False] * (len(nodes) + 1)
        # The nodes that have jumped, and hold SGPRs sooner than they would have, with their users yet to go.
        self.borrowers: dict[int, int] = {}

    def _profile(self, nodes: list[Node]) -> list[int]:
        """The VGPRs in use as each node runs."""
        live = {v for v in self.live_after if v.bank == VGPR}
        profile = []
        for node in reversed(nodes):
            after = len(live)
            for v in node.writes:
                live.discard(v)
            for v in self.uses.reads[node.number]:
                live.add(v)
            early = node.last.flags & EARLY and not node.last.ties
            profile.append(max(after, len(live) + (self.uses.born[node.number] if early else 0)))
        return profile[::-1]

    def fits(self, number: int, spare: int = 0) -> bool:
        """May that node go next, and leave `spare` VGPRs for other jumps?"""
        if number == self.head:
            return True
        if self.scalars[number] > max(self.scalar_room, 0):
            return False
        if self.agprs and self.agprs.growth[number] > 0:
            return False
        growth = self.uses.growth[number]
        if growth <= 0:
            return True
        allowed = self.limit - growth - spare
        if self.head <= self.obstacle < number and self.pressure[self.obstacle] > allowed:
            return False
        pressure = self.pressure
        for place in range(self.head, number):
            if pressure[place] > allowed:
                self.obstacle = place
                return False
        return True

    def place(self, node: Node) -> None:
        head, number = self.head, node.number
        if number != head:
            if growth := self.uses.growth[number]:
                pressure = self.pressure
                for place in range(head, number):
                    pressure[place] = pressure[place] + growth  # mypyc compiles this better than +=
            if scalars := self.scalars[number]:
                self.borrowers[number] = len(node.users) + (not self.live_after.isdisjoint(node.writes))
                self.scalar_room -= scalars
        self.uses.consume(number)
        if self.agprs:
            self.agprs.consume(number)
        for source in node.inputs:
            if source in self.borrowers:
                self.borrowers[source] -= 1
                if not self.borrowers[source]:
                    self._give_back(source)
        self.placed[number] = True
        while self.placed[self.head]:
            if self.head in self.borrowers:
                self._give_back(self.head)
            self.head += 1

    def _give_back(self, number: int) -> None:
        del self.borrowers[number]
        self.scalar_room += self.scalars[number]


def _scalar_results(node: Node, live_after: set[VReg]) -> int:
    """A carry that nothing reads holds no register."""
    count = 0
    for v in node.writes:
        if v.bank == SGPR and (v in live_after or any(v in user.reads for user in node.users)):
            count += 1
    return count
