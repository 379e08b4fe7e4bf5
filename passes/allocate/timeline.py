"""Which registers are busy at each point of a function, kept only where that changes."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from itertools import accumulate
from operator import xor

from llvm2amd.passes.allocate.ranges import Ranges


class Timeline:
    """`masks[i]` has the registers that are busy from `points[i]` until the next of the points."""

    def __init__(self, busy: Mapping[int, Ranges]) -> None:
        changes = {0: 0}
        for unit, ranges in busy.items():
            bit = 1 << unit
            for point in ranges:
                changes[point] = changes.get(point, 0) ^ bit
        self.points = sorted(changes)
        self.masks = list(accumulate([changes[point] for point in self.points], xor))

    def busy(self, start: int, end: int) -> int:
        """The registers that are busy anywhere in this range."""
        found = 0
        for mask in self.masks[bisect_right(self.points, start) - 1 : bisect_left(self.points, end)]:
            found |= mask
        return found

    def flip(self, unit: int, ranges: Ranges) -> None:
        """The register is taken over these ranges, or given back."""
        bit = 1 << unit
        for at in range(0, len(ranges), 2):
            low, high = self._cut(ranges[at]), self._cut(ranges[at + 1])
            self.masks[low:high] = [mask ^ bit for mask in self.masks[low:high]]

    def _cut(self, point: int) -> int:
        """The position of the point, which is added if it is new."""
        position = bisect_left(self.points, point)
        if position == len(self.points) or self.points[position] != point:
            self.points.insert(position, point)
            self.masks.insert(position, self.masks[position - 1])
        return position
