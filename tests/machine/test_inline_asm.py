"""Inline assembly: each constraint, clobbers, and the waits and wait states inside it."""

import re

import numpy as np
import pytest

from llvm2amd import CompileError
from llvm2amd.errors import InternalError
from tests.machine.one_wave import DATA, TARGETS, N, X, Y, assembly, check

each_target = pytest.mark.parametrize("target", TARGETS)


def asm(text, constraints, operands="", type="i32"):
    return f'call {type} asm "{text}", "{constraints}"({operands})'


@each_target
@pytest.mark.parametrize(
    ("text", "constraints", "operands", "expected"),
    [
        ("v_xor_b32 $0, $1, $2", "=v,v,v", "i32 %x, i32 %y", X ^ Y),
        ("v_xor_b32 $0, $1, $2", "=v,s,v", "i32 %n, i32 7", N ^ 7),
        ("s_mul_i32 $0, $1, $2", "=s,s,r", "i32 %n, i32 1000", N * 1000),
        ("v_xor_b32 $0, $1, $2", "=v,i,v", "i32 100000, i32 %y", Y ^ 100000),
        ("v_mov_b32 $0, ${1:n}", "=v,n", "i32 -9", 9),
        *(("v_mov_b32 $0, $1", f"=v,{code}", "i32 -4", 2**32 - 4) for code in ("I", "J", "A", "B", "C")),
        ("v_mov_b32 $0, $1", "=v,A", "float 2.0", 0x40000000),
        ("v_xor_b32 $0, $1, $0", "=v,v,0", "i32 %x, i32 %y", X ^ Y),
        ("s_addk_i32 $0, 3", "=s,0,~{scc}", "i32 %n", N + 3),
        ("v_not_b32 $0, $1\\0Av_and_b32 $0, $0, $2", "=&v,v,v", "i32 %y, i32 %id", ~Y & np.arange(64)),
        ("v_xor_b32 v9, s20, v0", "={v9},{v0},{s20}", "i32 %y, i32 %n", Y ^ N),
        ("v_not_b32 v1, v1", "={v1},0", "i32 %y", ~Y),
        ("v_mov_b32 $0, m0", "=v,{m0}", "i32 %n", N),
        ("v_mov_b32 $0, $1 ; a comment\\0A/* another */ // and $$0", "=v,v", "i32 %y", Y),
    ],
)
def test_constraints(target, text, constraints, operands, expected):
    """%x is used again afterwards, so it must survive."""
    body = f"%a = {asm(text, constraints, operands)}\n%r = add i32 %a, %x"
    check(body, target, np.asarray(expected).astype(np.uint32) + X, partial=True)


@pytest.mark.parametrize("constraint", ["a", "{a3}"])
def test_accumulators(constraint):
    body = f"""%a = {asm("v_accvgpr_write_b32 $0, $1", f"={constraint},v", "i32 %x")}
      %b = {asm("v_accvgpr_read_b32 $0, $1", f"=v,{constraint}", "i32 %y")}
      %r = sub i32 %a, %b"""
    check(body, "gfx942", X - Y)


@each_target
def test_several_outputs_and_tuples(target):
    text = "v_lshrrev_b64 $0, 8, $2\\0As_not_b32 $1, $3"
    body = f"""%wide = sext i32 %x to i64
      %pair = {asm(text, "=v,=s,v,s,~{scc}", "i64 %wide, i32 %n", "{i64, i32}")}
      %shifted = extractvalue {{i64, i32}} %pair, 0
      %inverted = extractvalue {{i64, i32}} %pair, 1
      %low = trunc i64 %shifted to i32
      %r = xor i32 %low, %inverted"""
    check(body, target, X.view(np.int32) >> 8 ^ ~N)


@each_target
def test_lane_masks(target):
    body = f"""%less = {asm("v_cmp_lt_u32_e64 $0, $1, $2", "=s,v,v", "i32 %x, i32 %y", "i1")}
      %chosen = select i1 %less, i32 %x, i32 %y
      %odd = trunc i32 %id to i1
      %r = {asm("v_cndmask_b32_e64 $0, 0, $1, $2", "=v,v,s", "i32 %chosen, i1 %odd")}"""
    check(body, target, np.minimum(X, Y) * (np.arange(64) % 2), partial=True)


@each_target
def test_a_lane_mask_is_divergent(target):
    body = f"""%less = {asm("v_cmp_lt_u32_e64 $0, $1, $2", "=s,v,v", "i32 %x, i32 %y", "i1")}
      %r = select i1 %less, i32 %n, i32 9"""
    check(body, target, np.where(X < Y, N, 9))


@each_target
@pytest.mark.parametrize(
    ("constraints", "operands"),
    [("=&v,=v,v,1", "i32 %x, i32 %y"), ("=&v,=&v,v,1", "i32 %x, i32 %y"), ("=&v,=&v,v,1", "i32 %x, i32 %x")],
)
def test_early_and_tied_outputs_together(target, constraints, operands):
    text = "v_mov_b32 $0, 77\\0Av_not_b32 $1, $1\\0Av_and_b32 $0, $0, $2"
    body = f"""%pair = {asm(text, constraints, operands, "{i32, i32}")}
      %a = extractvalue {{i32, i32}} %pair, 0
      %b = extractvalue {{i32, i32}} %pair, 1
      %r = xor i32 %a, %b"""
    check(body, target, X & 77 ^ ~(Y if "%y" in operands else X))


@each_target
def test_operands_stay_out_of_clobbered_registers(target):
    clear = "".join(f"v_mov_b32 v{number}, 0\\0A" for number in range(6))
    clobbers = ",".join(f"~{{v{number}}}" for number in range(6))
    text = f"{clear}v_xor_b32 $0, $1, $2\\0A{clear}"
    check(f"%r = {asm(text, f'=v,v,v,{clobbers}', 'i32 %x, i32 %y')}", target, X ^ Y)


@each_target
def test_a_callee_keeps_what_its_assembly_clobbers(target):
    clobbers = "~{v40},~{s40},~{s30},~{s31}"
    text = "v_mov_b32 v40, 0\\0As_mov_b32 s40, 0\\0As_mov_b64 s[30:31], 0"
    head = f"""define void @f() noinline {{
      call void asm sideeffect "{text}", "{clobbers}"()
      ret void
    }}"""
    body = """%f = load volatile ptr, ptr addrspace(1) @pointer
      call void %f()
      %r = add i32 %x, %n"""
    check(body, target, X + N, head=f"@pointer = addrspace(1) global ptr @f\n{head}")


@each_target
def test_clobbered_registers_hold_nothing(target):
    registers = [f"v{number}" for number in range(8)] + [f"s{number}" for number in range(12)] + ["vcc_lo"]
    text = "\\0A".join(f"{'v' if re.match(r'v[0-9]', each) else 's'}_mov_b32 {each}, 0" for each in registers)
    clobbers = ",".join(f"~{{{each}}}" for each in registers)
    body = f"""%less = icmp ult i32 %x, %y
      call void asm sideeffect "{text}", "{clobbers}"()
      %r = select i1 %less, i32 %x, i32 %n"""
    check(body, target, np.where(X < Y, X, N), partial=True)


@each_target
def test_a_load_inside_is_waited_for(target):
    text = "global_load_dword $0, $1, off offset:8\\0Av_not_b32 $0, $0"
    check(f"%r = {asm(text, '=&v,v', 'ptr addrspace(1) %x.at')}", target, ~DATA[2:])


def test_wait_states_inside_are_filled():
    text = "v_not_b32 $0, $1\\0Av_mov_b32_dpp $0, $0 quad_perm:[3,2,1,0] row_mask:0xf bank_mask:0xf"
    body = f"%r = {asm(text, '=v,v', 'i32 %x')}"
    check(body, "gfx942", ~X[np.arange(64) ^ 3])
    lines = assembly(body, "gfx942")
    assert lines[next(at for at, line in enumerate(lines) if "quad_perm" in line) - 1] == "s_nop 1"


@each_target
def test_a_loop_with_a_label(target):
    text = "again${:uid}: v_xor_b32 $0, $1, $0\\0As_sub_u32 $1, $1, 1\\0A"
    text += "s_cmp_lg_u32 $1, 0\\0As_cbranch_scc1 again${:uid}"
    loop = f'call {{i32, i32}} asm sideeffect "{text}", "=v,=s,0,1,~{{scc}}"'
    body = f"""%first = {loop}(i32 %x, i32 %n)
      %a = extractvalue {{i32, i32}} %first, 0
      %second = {loop}(i32 %a, i32 2)
      %r = extractvalue {{i32, i32}} %second, 0"""
    check(body, target, X ^ 5 ^ 4 ^ 3 ^ 2 ^ 1 ^ 2 ^ 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (asm("v_frobnicate $0", "=v"), "v_frobnicate"),
        (asm("v_mov_b32 $0, $1", "=v,i", "i32 %x"), "needs a constant"),
        (asm("v_mov_b32 $0, 0", "=x"), "constraint 'x'"),
        (asm("v_mov_b32 $0, 0", "={v999}"), "v999"),
        (asm("v_mov_b32 $0, 0", "={v[0:1]}"), "does not fit"),
        (asm("v_mov_b32 $0, $3", "=v"), "no operand 3"),
        (asm(".long 0", "=v"), "directives"),
        (asm("s_branch away", "=v"), "away"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(CompileError, match=message) as refusal:
        assembly(f"%r = {call}", "gfx942")
    assert not isinstance(refusal.value, InternalError)


@pytest.mark.parametrize(("target", "register"), [("gfx942", "s32"), ("gfx90a", "s2")])
def test_a_clobber_is_refused_only_if_the_stack_needs_the_register(target, register):
    clobber = f'call void asm sideeffect "s_mov_b32 {register}, 0", "~{{{register}}}"()'
    check(f"{clobber}\n%r = add i32 %x, 0", target, X)
    with pytest.raises(CompileError, match=f"overwrites {register}, which the function needs for its stack"):
        assembly("%r = call i32 @f()", target, f"define i32 @f() noinline {{ {clobber} ret i32 0 }}")
