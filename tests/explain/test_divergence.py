"""Chains from a divergent value back to its source."""

import pytest

import llvm2amd
from tests.explain.kernels import build, chain, kernel, section

KEEP = "store volatile i32 %x, ptr addrspace(1) %p"

JOIN = f"""
  %odd = icmp ult i32 %item, %n
  br i1 %odd, label %then, label %join
then:
  %few = icmp ult i32 %item, 3
  br i1 %few, label %inner, label %rejoin
inner:
  store volatile i32 0, ptr addrspace(1) %p
  br label %rejoin
rejoin:
  store volatile i32 1, ptr addrspace(1) %p
  br label %join
join:
  %x = phi i32 [ 5, %entry ], [ 7, %rejoin ]
  {KEEP}
"""

LOOP = f"""
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  store volatile i32 %i, ptr addrspace(1) %p
  %again = icmp ult i32 %next, %item
  br i1 %again, label %loop, label %exit
exit:
  %x = mul i32 %i, %n
  {KEEP}
"""


@pytest.mark.parametrize("opt_level", [0, 3])
def test_a_phi_blames_the_branch_that_is_still_open(opt_level):
    code = build(kernel(JOIN), opt_level=opt_level)
    assert chain(code, "%x") == ["%x", "br", "%odd", "%item"]
    assert "2 divergent branches and 0 uniform" in section(code, "Divergence")


@pytest.mark.parametrize("opt_level", [0, 3])
def test_a_value_used_after_a_loop_blames_the_exit(opt_level):
    code = build(kernel(LOOP), opt_level=opt_level)
    assert chain(code, "x") == ["%x", "%i", "br", "%again", "%item"]
    assert "is uniform in its loop" in code.explain(value="x")
    assert code.explain(value="next").endswith("is uniform.\n")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("%x = atomicrmw xchg ptr addrspace(1) %p, i32 1 monotonic", "is an atomic operation"),
        ("%q = inttoptr i32 %n to ptr\n%x = load volatile i32, ptr %q", "through a flat pointer"),
        ("%q = inttoptr i32 %n to ptr addrspace(5)\n%x = load i32, ptr addrspace(5) %q", "private memory"),
        ('%x = call i32 asm "v_mov_b32 $0, 0", "=v"()', "inline assembly"),
        ("%x = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)", "counts the lanes"),
    ],
)
def test_sources(body, reason):
    code = build(kernel(f"{body}\n{KEEP}"))
    assert chain(code, "%x") == ["%x"]
    assert reason in code.explain(value="%x")


def test_a_value_that_is_made_uniform_ends_the_chain():
    code = build(kernel(f"%x = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %item)\n{KEEP}"))
    assert code.explain(value="%x").endswith("is uniform.\n")


def test_a_folded_value_leads_to_its_operand():
    code = build(kernel(f"%f = bitcast i32 %item to float\n%x = bitcast float %f to i32\n{KEEP}"))
    assert "has no code of its own" in code.explain(value="%x")
    assert chain(code, "%x") == ["%item"]


def test_a_long_chain_is_shortened_but_keeps_its_source():
    steps = "\n".join(f"%v{n + 1} = mul i32 %v{n}, %v{n}" for n in range(30))
    branch = "%c = icmp ult i32 %v30, %n\nbr i1 %c, label %a, label %b\na:\n%x = add i32 %n, 1"
    code = build(kernel(f"%v0 = add i32 %item, %n\n{steps}\n{branch}\n{KEEP}\nbr label %b\nb:"))
    assert len(chain(code, "%c")) == 33
    lines = section(code, "Divergence").splitlines()
    assert len(lines) < 20
    assert "is the work-item id" in lines[-1]


def test_an_unknown_value_is_refused():
    with pytest.raises(llvm2amd.CompileError, match="no instruction is called '%nope'"):
        build(kernel("")).explain(value="%nope")
