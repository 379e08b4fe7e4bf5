"""Buffer intrinsics, the waterfall loops round them, and loads that go straight to LDS."""

import re

import numpy as np
import pytest

from llvm2amd import CompileError, compile
from tests.machine.one_wave import (
    DATA,
    TARGETS,
    N,
    X,
    Y,
    active,
    assembly,
    check,
    check_against_llvm,
    kernel,
    lanes,
)

each_target = pytest.mark.parametrize("target", [*TARGETS, "gfx1250"])

LANE = np.arange(64)
RESOURCE = "ptr addrspace(8) %buffer"
LDS = "@lds = internal addrspace(3) global [512 x i32] poison, align 16"


def resource(target, base="%in", size=4096, stride=0):
    """Defines %buffer, and %at, the byte offset of the lane's dword."""
    out_of_bounds_by_size = 3 << 28 if target == "gfx1201" and not stride else 0
    flags = 0 if target == "gfx1250" else 0x27000 | out_of_bounds_by_size
    return f"""%at = shl i32 %id, 2
      %buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(
        ptr addrspace(1) {base}, i16 {stride}, i64 {size}, i32 {flags})
    """


def load(type, offset="%at", scalar=0, policy=0):
    return (
        f"call {type} @llvm.amdgcn.raw.ptr.buffer.load({RESOURCE}, i32 {offset}, i32 {scalar}, i32 {policy})"
    )


@each_target
@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (f"%r = {load('i32')}", X),
        (f"%r = {load('i32', 12, 8)}", DATA[5]),
        (f"%far = add nuw i32 %at, 256\n%r = {load('i32', '%far', 1000)}", DATA[314:]),
        (f"%s = shl i32 %n, 2\n%r = {load('i32', '%s', '%s')}", DATA[2 * N]),
        (f"%b = {load('i8')}\n%r = sext i8 %b to i32", X.astype(np.int8)),
        (f"%h = {load('i16')}\n%r = zext i16 %h to i32", X & 0xFFFF),
        (f"%v = {load('<3 x i32>')}\n%r = extractelement <3 x i32> %v, i32 2", DATA[2:]),
        (f"%v = {load('<4 x i32>')}\n%r = extractelement <4 x i32> %v, i32 3", DATA[3:]),
    ],
)
def test_loads(target, lines, expected):
    check(resource(target) + lines, target, expected, partial=True)


@each_target
def test_a_load_past_the_end_gives_zero(target):
    check(resource(target, size=40) + f"%r = {load('i32')}", target, np.where(LANE < 10, X, 0))


@each_target
def test_indexed_load(target):
    call = f"call i32 @llvm.amdgcn.struct.ptr.buffer.load({RESOURCE}, i32 %id, i32 {{}}, i32 0, i32 0)"
    start = resource(target, stride=12)
    check(f"{start}%r = {call.format(4)}", target, DATA[1::3])
    check(f"{start}%odd = and i32 %at, 4\n%r = {call.format('%odd')}", target, DATA[3 * LANE + LANE % 2])


@each_target
def test_a_load_sees_the_store_before_it(target):
    body = f"""%old = {load("i32")}
      %half = trunc i32 %y to i16
      call void @llvm.amdgcn.raw.ptr.buffer.store(i16 %half, {RESOURCE}, i32 %at, i32 0, i32 0)
      %new = {load("i32")}
      %r = xor i32 %old, %new"""
    memory, on = DATA.copy(), lanes(target)
    memory[on] = X[on] & 0xFFFF0000 | Y[on] & 0xFFFF
    check(resource(target) + body, target, (X ^ Y) & 0xFFFF, memory=memory)


@each_target
@pytest.mark.parametrize(
    ("name", "data", "stored"),
    [
        ("add", "i32 %y", X + Y),
        ("smin", "i32 %y", np.minimum(X.view(np.int32), Y.view(np.int32)).view(np.uint32)),
        ("swap", "i32 %n", np.full(64, N)),
        ("cmpswap", "i32 %y, i32 %x", Y),
        ("cmpswap", "i32 %x, i32 %y", X),
    ],
)
def test_atomics(target, name, data, stored):
    call = f"call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.{name}({data}, {RESOURCE}, i32 %at, i32 0, i32 0)"
    memory, on = DATA.copy(), np.flatnonzero(active(target, True))
    memory[on] = stored[on]
    check(
        f"{resource(target)}%old = {call}\n%r = xor i32 %old, %y", target, X ^ Y, partial=True, memory=memory
    )
    check(f"{resource(target)}{call}\n%r = add i32 %y, 1", target, Y + 1, partial=True, memory=memory)


@each_target
@pytest.mark.parametrize("partial", [False, True])
def test_a_divergent_resource_or_scalar_offset_is_served_lane_by_lane(target, partial):
    choice = "%choice = and i32 %x, 12\n%base = getelementptr i8, ptr addrspace(1) %in, i32 %choice\n"
    expected = DATA[LANE + (X & 12) // 4]
    check(choice + resource(target, "%base") + f"%r = {load('i32')}", target, expected, partial=partial)
    check(
        choice + resource(target) + f"%r = {load('i32', scalar='%choice')}", target, expected, partial=partial
    )


@each_target
def test_a_waterfall_runs_an_atomic_once_for_each_lane(target):
    body = f"""%choice = and i32 %id, 4
      %wide = shl i32 %choice, 8
      %r = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.add(i32 %y, {RESOURCE}, i32 %at, i32 %wide, i32 0)"""
    check_against_llvm(resource(target) + body, target, partial=True)


@each_target
@pytest.mark.parametrize(("offset", "expected"), [("%s", DATA[N + 1]), ("24", DATA[7]), ("%at", DATA[1:])])
def test_scalar_buffer_load(target, offset, expected):
    body = f"""%bits = ptrtoint {RESOURCE} to i128
      %words = bitcast i128 %bits to <4 x i32>
      %s = shl i32 %n, 2
      %v = call <2 x i32> @llvm.amdgcn.s.buffer.load(<4 x i32> %words, i32 {offset}, i32 0)
      %r = extractelement <2 x i32> %v, i32 1"""
    check(resource(target) + body, target, expected)


@pytest.mark.parametrize(
    ("target", "policy", "text"),
    [("gfx942", 0b10011, "sc0 nt sc1"), ("gfx1100", 0b111, "glc slc dlc"), ("gfx1201", 0b11001, "SCOPE_SYS")],
)
def test_cache_policy(target, policy, text):
    lines = assembly(resource(target) + f"%r = {load('i32', policy=policy)}", target)
    assert text in next(line for line in lines if line.startswith("buffer_load"))


def test_a_formatted_load_of_halves_is_refused():
    body = f"""%v = call <2 x half> @llvm.amdgcn.raw.ptr.buffer.load.format({RESOURCE}, i32 %at, i32 0, i32 0)
      %r = bitcast <2 x half> %v to i32"""
    with pytest.raises(CompileError, match=r"buffer\.load\.format is not supported on <2 x half>"):
        assembly(resource("gfx942") + body, "gfx942")


READ_BACK = """
  %slot = getelementptr i32, ptr addrspace(3) @lds, i32 %id
  %further = getelementptr i8, ptr addrspace(3) %slot, i32 {}
  %r = load i32, ptr addrspace(3) %further"""


@pytest.mark.parametrize("offset", [0, 16])
@pytest.mark.parametrize(
    "call",
    [
        "global.load.lds(ptr addrspace(1) %x.at, ptr addrspace(3) @lds, i32 4, i32 {}, i32 0)",
        "load.to.lds.p1(ptr addrspace(1) %x.at, ptr addrspace(3) @lds, i32 4, i32 {}, i32 0)",
        f"raw.ptr.buffer.load.lds({RESOURCE}, ptr addrspace(3) @lds, i32 4, i32 %at, i32 0, i32 {{}}, i32 0)",
    ],
)
def test_load_to_lds_is_waited_for(call, offset):
    body = f"{resource('gfx942')}call void @llvm.amdgcn.{call.format(offset)}{READ_BACK.format(offset)}"
    check(body, "gfx942", DATA[offset // 4 :], head=LDS)


def to_lds(source, array, size):
    pointers = f"ptr addrspace(1) {source}, ptr addrspace(3) {array}"
    return f"call void @llvm.amdgcn.global.load.lds({pointers}, i32 {size}, i32 0, i32 0)"


def test_wide_load_to_lds():
    body = """%from = getelementptr <4 x i32>, ptr addrspace(1) %in, i32 %id
      """
    check(body + to_lds("%from", "@lds", 16) + READ_BACK.format(400), "gfx950", DATA[100:], head=LDS)


def test_reading_one_array_does_not_wait_for_a_later_load_into_another():
    body = f"""{to_lds("%x.at", "@lds", 4)}
      {to_lds("%y.at", "@other", 4)}
      %a.at = getelementptr i32, ptr addrspace(3) @lds, i32 %id
      %a = load i32, ptr addrspace(3) %a.at
      call void @llvm.amdgcn.sched.barrier(i32 0)
      %b.at = getelementptr i32, ptr addrspace(3) @other, i32 %id
      %b = load i32, ptr addrspace(3) %b.at
      %r = sub i32 %a, %b"""
    head = f"{LDS}\n{LDS.replace('@lds', '@other')}"
    check(body, "gfx950", X - Y, head=head)
    assert re.findall(r"vmcnt\((\d)\)", " ".join(assembly(body, "gfx950", head))) == ["1", "0"]


@pytest.mark.parametrize(
    ("promise", "declaration", "waits"),
    [
        ("!noalias !0", "", False),
        ("!noalias !1", "", True),
        ("!alias.scope !0", "", True),
        ("!noalias !0", "call void @llvm.experimental.noalias.scope.decl(metadata !0)", True),
    ],
)
def test_alias_scopes_let_a_read_go_ahead_of_a_load_to_lds(promise, declaration, waits):
    body = f"""%mine = getelementptr i32, ptr addrspace(3) @lds, i32 %id
      %upper = getelementptr i32, ptr addrspace(3) @lds, i32 64
      store i32 %x, ptr addrspace(3) %mine
      {declaration}
      {to_lds("%y.at", "%upper", 4)}, !alias.scope !0
      %r = load volatile i32, ptr addrspace(3) %mine, {promise}"""
    head = f"""{LDS}
      !0 = !{{!2}}
      !1 = !{{!3}}
      !2 = !{{!"copies", !4}}
      !3 = !{{!"others", !4}}
      !4 = !{{!"domain"}}"""
    check(body, "gfx950", X, head=head)
    between = re.search(r"load_lds(.*?)ds_read", " ".join(assembly(body, "gfx950", head)))
    assert ("vmcnt" in between[1]) == waits


def test_asynchronous_copies():
    body = """%mine = getelementptr i32, ptr addrspace(3) @lds, i32 %id
      call void @llvm.amdgcn.global.load.async.to.lds.b32(
        ptr addrspace(1) %y.at, ptr addrspace(3) %mine, i32 0, i32 0)
      call void @llvm.amdgcn.s.wait.asynccnt(i16 0)
      call void @llvm.amdgcn.global.store.async.from.lds.b32(
        ptr addrspace(1) %x.at, ptr addrspace(3) %mine, i32 0, i32 0)
      call void @llvm.amdgcn.s.wait.asynccnt(i16 0)"""
    check(body + READ_BACK.format(0), "gfx1250", Y, head=LDS, memory=np.concatenate([Y[:32], DATA[32:]]))


@pytest.mark.parametrize(("join", "folded"), [("or disjoint", True), ("add", False)])
def test_a_constant_deep_in_an_offset_goes_into_the_instruction_if_nothing_can_carry(join, folded):
    body = f"""{resource("gfx942")}%low = and i32 %x, 1
      %with = or i32 %low, 2
      %high = and i32 %y, 28
      %index = {join} i32 %with, %{"high" if folded else "x"}
      %bytes = shl i32 %index, 2
      %r = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32({RESOURCE}, i32 %bytes, i32 0, i32 0)"""
    code = compile(kernel(body), "gfx942", optimize_ir=False)
    assert ("offen offset:8" in code.asm) == folded
    if folded:
        check(body, "gfx942", DATA[X & 1 | 2 | Y & 28])
