"""The paged sets in which liveness is kept."""

import random

from llvm2amd.ir.machine import SGPR, VGPR, VReg
from llvm2amd.passes.analysis.live_set import Numbering

REGISTERS = [VReg(bank) for bank in (SGPR, VGPR) for _ in range(600)]
NUMBERING = Numbering()
PAGES = {NUMBERING.add(v) for v in REGISTERS}
EMPTY = NUMBERING.subset([])


def test_they_behave_like_sets_and_never_change():
    rng, made = random.Random(1), [(EMPTY, set())]
    for _ in range(200):
        (a, in_a), (b, in_b) = rng.choices(made, k=2)
        lost, gained = (rng.choices(REGISTERS, k=rng.choice((0, 1, 5, 900))) for _ in "ab")
        made += [(a.union(b), in_a | in_b), (a.changed(lost, gained), in_a - set(lost) | set(gained))]
    every_third = NUMBERING.subset([*REGISTERS[::3], VReg(VGPR)])
    for live, members in made:
        assert set(live.members()) == members == {v for v in REGISTERS if v in live}
        assert (live.size, live.count(SGPR)) == (len(members), sum(v.bank == SGPR for v in members))
        assert set(live.among(every_third)) == members.intersection(REGISTERS[::3])


def test_a_set_has_only_the_pages_that_it_uses_and_is_shared_where_nothing_changes():
    full = NUMBERING.subset(REGISTERS)
    last = full.changed(REGISTERS[:-1], [])
    assert len(full.masks) == len(PAGES) > 2 and len(last.masks) == 1
    assert last.union(full) is full and last.changed(REGISTERS[:1], REGISTERS[-1:]) is last
