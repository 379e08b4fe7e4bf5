"""Builds, verifies and runs a kernel called `k`."""

import pytest

import llvm2amd

# One of each family from CDNA2 and RDNA2 on, and two of them without the optimiser.
_BUILDS = [("gfx90a", 3), ("gfx942", 0), ("gfx950", 3), ("gfx1030", 2), ("gfx1100", 3), ("gfx1201", 0)]
on_every_family = pytest.mark.parametrize(("target", "level"), [*_BUILDS, ("gfx1250", 3)])
on_two_families = pytest.mark.parametrize(("target", "level"), [("gfx942", 0), ("gfx1201", 3)])


def build(ir, target, level=3, **options):
    code = llvm2amd.compile(ir, target, opt_level=level, verify_each=True, **options)
    assert llvm2amd.verify(code) == []
    return code


def run(ir, target, level, block, args, **options):
    llvm2amd.launch(build(ir, target, level, **options), "k", 1, block, args, max_instructions=2_000_000)
