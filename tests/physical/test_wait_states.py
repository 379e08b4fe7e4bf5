"""Over the corpus, we spend no more wait states on nops than LLVM does."""

from collections import Counter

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
def test_no_more_than_llvm():
    ours, theirs = Counter(), Counter()
    for target in ("gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250"):
        context = context_for(target)
        for case in CASES:
            if target in case.targets:
                code = llvm2amd.compile(case.ir, target, runtime=case.runtime)
                ours[target] += wait_states(bytes(code), context)
                theirs[target] += wait_states(llvm_build(case.ir, target), context)
    print(f"wait states: ours {dict(ours)}, LLVM's {dict(theirs)}")
    assert 0 < ours.total() <= theirs.total()
