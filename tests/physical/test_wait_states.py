"""Over the corpus, we spend no more wait states on nops than LLVM does."""

import pytest

import llvm2amd
from tests.physical.support import context_for, lift
from tests.support.corpus import CASES
from tests.support.reference import llvm_build


def wait_states(binary, context):
    """A block of nothing but nops is alignment."""
    blocks = (block.insts for code in lift(binary, context) for block in code.blocks)
    insts = [inst for block in blocks if any(each.op.name != "s_nop" for each in block) for inst in block]
    return sum(inst.srcs[0] + 1 if inst.srcs else 1 for inst in insts if inst.op.name in ("s_nop", "v_nop"))


@pytest.mark.exhaustive
@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250"])
def test_no_more_than_llvm(target):
    context = context_for(target)
    cases = [case for case in CASES if target in case.targets]
    ours = (bytes(llvm2amd.compile(case.ir, target, runtime=case.runtime)) for case in cases)
    theirs = (llvm_build(case.ir, target) for case in cases)
    assert sum(wait_states(each, context) for each in ours) <= sum(
        wait_states(each, context) for each in theirs
    )
