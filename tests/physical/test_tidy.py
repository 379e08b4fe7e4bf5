"""A uniform branch on a vector compare reads VCC, if the compare ran under the same EXEC."""

import pytest

from llvm2amd.isa.instruction import Hint
from tests.physical.support import context_for, lines, parse, run_passes


@pytest.mark.parametrize(
    ("between", "branch"),
    [
        ("v_mov_b32 v0, 0", "s_cbranch_vccnz"),
        ("s_mov_b64 exec, s[4:5]", "s_cbranch_scc1"),
        ("s_and_saveexec_b64 s[6:7], s[4:5]", "s_cbranch_scc1"),
        ("s_not_b64 vcc, vcc", "s_cbranch_scc1"),
    ],
)
def test_a_branch_on_a_compare(between, branch):
    context = context_for("gfx942")
    text = (
        f"top: | v_cmp_lt_u32_e64 vcc, v0, v1 | {between} | s_and_b64 s[0:1], exec, vcc | s_cbranch_scc1 top"
    )
    code = parse(text, context)
    next(block for block in code.blocks if block.insts).insts[2].hint = Hint.SCC_ONLY
    found = "\n".join(lines(run_passes("tidy", code, context), context))
    assert branch in found and ("s_and_b64" in found) == (branch == "s_cbranch_scc1")
