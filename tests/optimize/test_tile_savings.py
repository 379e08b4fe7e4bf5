"""What the set-up and the end of a tile can do without: each is gone, and the answer is the same."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import llvm2amd
from tests.optimize.test_idioms_on_emulator import LANES, count, load, run, store
from tests.optimize.test_large_kernel_savings import RANDOM, each_wave

LANE = np.arange(LANES)
NORMAL = np.random.default_rng(4).standard_normal((LANES, 8), "f4")


def each(lines, numbers):
    return "\n".join(lines.replace("#", str(number)) for number in numbers)


def stores(name, type, numbers):
    return "".join(store(f"{name}{number}", type, at) for at, number in enumerate(numbers))


@pytest.mark.parametrize("operation", ["srem", "urem"])
@pytest.mark.parametrize(("tile", "size"), [(0, 500), (1, 500), (3, 500), (-1, 500), (0, -500), (0, 127)])
def test_only_a_tile_on_the_edge_takes_remainders(operation, tile, size):
    body = f"""%start = shl i32 %m, 7
      %low = and i32 %id, 63
      %high = or disjoint i32 %low, 64
      %i0 = or disjoint i32 %start, %low
      %i1 = or disjoint i32 %start, %high
      {each(f"%r# = {operation} i32 %i#, %n", range(2))}
      {stores("r", "i32", range(2))}"""
    out, opcodes, _ = run("gfx942", body, RANDOM, size, tile)
    kind = "i4" if operation == "srem" else "u4"
    indices = (128 * tile + LANE[:, None] + [0, 64]).astype(kind)
    right = np.fmod(indices, np.array(size).astype(kind))
    assert (out[:, :2].view(kind) == right).all()
    if size > 0:
        assert bool(count(opcodes, "v_rcp")) == (tile not in (0, 1) or size < 128)


@pytest.mark.parametrize("target", ["gfx942", "gfx1100", "gfx1201", "gfx1250"])
@pytest.mark.parametrize("start", [24, -8])
@pytest.mark.parametrize("size", [2**31 - 2, 2**32 - 1], ids=["ends early", "ends late"])
def test_masked_buffer_offsets_share_their_sum(target, start, size):
    """From a negative start the first offsets are masked, and those after them must not wrap."""
    steps = (0, 4, 8, 16)
    flags = 0x27000 if target == "gfx942" else 0x31027000
    body = f"""%b = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(
        ptr addrspace(1) %all, i16 0, i64 {size}, i32 {flags})
      %lane = and i32 %id, 3
      %start = and i32 %n, {255 if start > 0 else -1}
      %first = add i32 %lane, %start
    """
    body += each(
        f"""%i# = add i32 %first, #
        %bytes# = shl i32 %i#, 2
        %inside# = icmp ult i32 %i#, 36
        %at# = select i1 %inside#, i32 %bytes#, i32 {-(2**31) if size < 2**31 else 0}
        %v# = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %b, i32 %at#, i32 0, i32 0)
        """,
        steps,
    )
    out, _, code = run(target, body + stores("v", "i32", steps), RANDOM, start)
    indices, words = start + (LANE[:, None] & 3) + steps, RANDOM.ravel()
    assert (out == np.where((indices >= 0) & (indices < 36), words[indices], words[0] * (size > 2**31))).all()
    assert ("offset:64" in code.asm) == (start > 0 and size < 2**31 and target != "gfx1250")


@pytest.mark.parametrize(("type", "dtype"), [("half", np.float16), ("bfloat", bfloat16)])
def test_halves_that_are_stored_apart_are_converted_together(type, dtype):
    body = load("x0", "float", 0) + load("x1", "float", 1)
    body += each(f"%h# = fptrunc float %x# to {type}\n", range(2))
    body += store("h0", type, 0) + store("h1", type, 5)
    out, opcodes, _ = run("gfx950", body, NORMAL)
    assert (out.view(dtype)[:, [0, 5]] == NORMAL[:, :2].astype(dtype)).all()
    assert count(opcodes, "v_cvt") == 1


CHOSEN = """%c# = fcmp ogt float %x#, 0.5
  %t# = fptrunc float %x# to half
  %h# = select i1 %c#, half %t#, half 0.0
"""
JOINED = """%c = icmp ult i32 %id, 40
  br i1 %c, label %then, label %join
then:
  %again = load volatile float, ptr addrspace(1) %in
  %t0 = fptrunc float %again to half
  %t1 = fptrunc float %x1 to half
  br label %join
join:
  %h0 = phi half [0.0, %entry], [%t0, %then]
  %h1 = phi half [0.0, %entry], [%t1, %then]
"""


@pytest.mark.parametrize(
    ("lines", "kept"),
    [(each(CHOSEN, range(2)), NORMAL[:, :2] > 0.5), (JOINED, LANE[:, None] < 40)],
    ids=["select", "phi"],
)
def test_masked_halves_are_converted_together(lines, kept):
    body = f"""{load("x0", "float", 0)} {load("x1", "float", 1)} {lines}
      %one = insertelement <2 x half> poison, half %h0, i32 0
      %both = insertelement <2 x half> %one, half %h1, i32 1
      {store("both", "<2 x half>", 0)}"""
    out, opcodes, _ = run("gfx950", body, NORMAL)
    assert (out.view("f2")[:, :2] == np.where(kept, NORMAL[:, :2].astype("f2"), 0)).all()
    assert count(opcodes, "v_cvt", "v_pack", "v_perm") == 1


@pytest.mark.parametrize("target", ["gfx803", "gfx942", "gfx1201"])
@pytest.mark.parametrize("key", [1, 2, 3, 4, 7, 8, 15, 16, 21])
def test_a_butterfly_needs_no_address(target, key):
    body = f"""{load("x", "i32", 0)}
      %low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
      %lane = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)
      %other = xor i32 %lane, {key}
      %inside = icmp slt i32 %other, 64
      %source = select i1 %inside, i32 %other, i32 %lane
      %address = shl i32 %source, 2
      %third = urem i32 %id, 3
      %some = icmp ne i32 %third, 0
      br i1 %some, label %then, label %end
    then:
      %r = call i32 @llvm.amdgcn.ds.bpermute(i32 %address, i32 %x)
      {store("r", "i32", 0)}
      br label %end
    end:"""
    out, opcodes, _ = run(target, body, RANDOM)
    assert (out[:, 0] == np.where((LANE % 3 != 0) & ((LANE ^ key) % 3 != 0), RANDOM[LANE ^ key, 0], 0)).all()
    assert count(opcodes, "ds_bpermute") == 0


@pytest.mark.parametrize(("addend", "absorbs"), [(1.0, True), (2.0**-120, False)])
def test_a_sum_absorbs_an_exponentials_denormals(addend, absorbs):
    data = NORMAL.copy()
    data[:, 0] = np.arange(-150, -150 + 3 * LANES, 3)
    body = f"""{load("x", "float", 0)}
      %e = call float @llvm.exp2.f32(float %x)
      %r = fadd float %e, 0x{np.float64(addend).view("u8"):016X}
      {store("r", "float", 0)}"""
    out, opcodes, _ = run("gfx942", body, data)
    assert (out[:, 0] == (2.0 ** data[:, 0].astype("f8") + addend).astype("f4")).all()
    assert (count(opcodes, "v_cndmask") == 0) == absorbs


@pytest.mark.parametrize("target", ["gfx803", "gfx942", "gfx1201", "gfx1250"])
def test_many_double_constants_come_from_memory(target):
    constants = 1 + np.arange(1, 22) / 23
    body = load("x", "double", 0) + "%p0 = fadd double %x, 1.0\n"
    for n, constant in enumerate(constants):
        body += (
            f"%q{n} = fmul double %p{n}, %x\n %p{n + 1} = fadd double %q{n}, 0x{constant.view('u8'):016X}\n"
        )
    data = NORMAL.astype("f8")
    out, opcodes, _ = run(target, body + store(f"p{len(constants)}", "double", 0), data)
    right = data[:, 0] + 1
    for constant in constants:
        right = right * data[:, 0] + constant
    assert (out[:, 0] == right).all()
    assert each_wave(opcodes, "s_mov", "v_mov") < 10


def diamond(name, before, then, otherwise):
    return f"""{before}
      br i1 %c, label %{name}.a, label %{name}.b
    {name}.a:
      %{name}0 = {then}
      br label %{name}.join
    {name}.b:
      %{name}1 = {otherwise}
      br label %{name}.join
    {name}.join:
      %{name} = phi i32 [%{name}1, %{name}.b], [%{name}0, %{name}.a]
    """


@pytest.mark.parametrize("operand", ["%x", "%p"], ids=["independent", "dependent"])
def test_two_branches_on_one_test_share_their_work(operand):
    body = load("x", "i32", 0) + load("y", "i32", 1)
    body += diamond("p", "%c = icmp ult i32 %x, %y", "udiv i32 %x, %y", "udiv i32 %y, %x")
    body += diamond("q", store("p", "i32", 0), f"urem i32 {operand}, %y", "urem i32 %y, %x")
    out, opcodes, _ = run("gfx942", body + store("q", "i32", 1), RANDOM)
    x, y = RANDOM[:, 0], RANDOM[:, 1]
    p = np.where(x < y, x // y, y // x)
    assert (out[:, 0] == p).all()
    assert (out[:, 1] == np.where(x < y, (x if operand == "%x" else p) % y, y % x)).all()
    assert (count(opcodes, "v_rcp") == 2) == (operand == "%x")


def test_phis_of_the_same_bits_are_one():
    body = f"""{load("x", "i32", 0)}
      {diamond("p", "%c = icmp ult i32 %id, 9", "load volatile i32, ptr addrspace(1) %all", "add i32 %x, 0")}
      %again = phi i32 [%p0, %p.a], [%p1, %p.b]
      %r = xor i32 %p, %again
      {store("r", "i32", 0)}"""
    out, opcodes, _ = run("gfx942", body, RANDOM, out=RANDOM.copy())
    assert not out[:, 0].any() and count(opcodes, "v_xor") == 0


def test_products_of_pieced_pairs_are_transposed():
    body = load("u", "<4 x float>", 0) + load("v", "<4 x float>", 1)
    body += "%x = load <2 x float>, ptr addrspace(1) %all\n"
    for n in range(4):
        body += f"""%a{n} = shufflevector <4 x float> %u, <4 x float> %v, <2 x i32> <i32 {n}, i32 {n + 4}>
          %p{n} = fmul <2 x float> %a{n}, %x
          %low{n} = extractelement <2 x float> %p{n}, i32 0
          %high{n} = extractelement <2 x float> %p{n}, i32 1
          %r{n} = fsub float %low{n}, %high{n}
        """
    out, opcodes, _ = run("gfx942", body + stores("r", "float", range(4)), NORMAL)
    assert (out[:, :4] == NORMAL[:, :4] * NORMAL[0, 0] - NORMAL[:, 4:] * NORMAL[0, 1]).all()
    assert count(opcodes, "v_mov", "v_pk_mov") <= 2


CLEARS = """define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) #0 !reqd_work_group_size !0 {
    entry:
      %id = call i32 @llvm.amdgcn.workitem.id.x()
      br label %loop
    loop:
      %i = phi i32 [0, %entry], [%next, %loop]
      %sum = phi <32 x float> [zeroinitializer, %entry], [%more, %loop]
      %other = phi <32 x float> [zeroinitializer, %entry], [%most, %loop]
      %more = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(
        float 2.0, float 1.0, <32 x float> %sum, i32 0, i32 0, i32 0)
      %most = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(
        float 4.0, float 1.0, <32 x float> %other, i32 0, i32 0, i32 0)
      %next = add i32 %i, 1
      %again = icmp ult i32 %next, %n
      br i1 %again, label %loop, label %end
    end:
      %at = getelementptr <32 x float>, ptr addrspace(1) %out, i32 %id
      %both = fadd <32 x float> %more, %most
      store <32 x float> %both, ptr addrspace(1) %at
      ret void
    }
    attributes #0 = { "uniform-work-group-size"="true" }
    !0 = !{i32 64, i32 1, i32 1}"""


def test_the_matrix_unit_clears_accumulators_of_a_full_wave():
    partial = llvm2amd.compile(CLEARS.replace("{i32 64", "{i32 40"), "gfx950", optimize_ir=False)
    code = llvm2amd.compile(CLEARS, "gfx950", optimize_ir=False, verify_each=True)
    assert llvm2amd.verify(code) == []
    assert "v_mfma_i32" in code.asm and "v_mfma_i32" not in partial.asm
    out = np.ones((LANES, 32), "f4")
    llvm2amd.launch(code, "k", 1, LANES, [out, 3], device="emulator")
    assert (out == 18).all()


@pytest.mark.parametrize(
    ("line", "skipped"), [("store i32 7, ptr", False), ("store volatile i32 7, ptr", True)]
)
def test_a_plain_store_is_not_worth_a_branch(line, skipped):
    body = f"""%c = icmp ult i32 %id, %n
      br i1 %c, label %then, label %end
    then:
      {line} addrspace(1) %out
      br label %end
    end:
      {store("id", "i32", 1)}"""
    for lanes in (0, 5):
        out, opcodes, _ = run("gfx942", body, RANDOM, lanes)
        assert (out[:, 0] == np.where(lanes > LANE, 7, 0)).all() and (out[:, 1] == LANE).all()
        assert bool(count(opcodes, "s_cbranch")) == skipped


@pytest.mark.parametrize("mask", [31, -1], ids=["small", "any"])
def test_unsigned_checks_share_a_difference_only_if_nothing_is_negative(mask):
    body = f"""{load("x", "i32", 0)} {load("y", "i32", 1)}
      %row = and i32 %x, {mask & -4}
      %end = and i32 %y, {mask}
      {each("%i# = or disjoint i32 %row, #", range(4))}
      {each("%c# = icmp ult i32 %i#, %end", range(4))}
      {each("%r# = zext i1 %c# to i32", range(4))}
      {stores("r", "i32", range(4))}"""
    out, opcodes, _ = run("gfx942", body, RANDOM)
    x, y = RANDOM[:, :1] & np.uint32(mask & 0xFFFFFFFC), RANDOM[:, 1:2] & np.uint32(mask & 0xFFFFFFFF)
    assert (out == (x + np.arange(4) < y)).all()
    assert count(opcodes, "v_sub") == (mask == 31)
