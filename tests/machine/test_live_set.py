"""The paged sets in which liveness is kept."""

import random

from llvm2amd.ir.machine import SGPR, VGPR, VReg
from llvm2amd.passes.analysis.live_set import LiveSet, page_number

REGISTERS = [VReg(bank) for bank in (SGPR, VGPR) for _ in range(100)]
EMPTY = LiveSet({v: page_number(v.bank, at % 100) for at, v in enumerate(REGISTERS)}, {}, 0)


def test_they_behave_like_sets_and_never_change():
    rng, made = random.Random(1), [(EMPTY, set())]
    for _ in range(500):
        (a, in_a), (b, in_b) = rng.choices(made, k=2)
        lost, gained = (rng.choices(REGISTERS, k=rng.choice((0, 1, 5, 300))) for _ in "ab")
        made += [(a.union(b), in_a | in_b), (a.changed(lost, gained), in_a - set(lost) | set(gained))]
    for live, members in made:
        assert live.members() == members == {v for v in REGISTERS if v in live}
        assert (live.size, live.count(SGPR)) == (len(members), sum(v.bank == SGPR for v in members))
        assert set(live.among(set(REGISTERS[::3]))) == members.intersection(REGISTERS[::3])


def test_a_change_copies_only_its_own_page():
    full = EMPTY.changed([], REGISTERS)
    fewer = full.changed(REGISTERS[:1], [])
    assert len(full.pages) > 2
    assert sum(page is not full.pages[number] for number, page in fewer.pages.items()) == 1
    assert fewer.union(full) is full
