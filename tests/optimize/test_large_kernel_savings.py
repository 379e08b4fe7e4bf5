"""Instructions that large production kernels can do without: each is gone, and the answer is the same."""

import numpy as np
import pytest

import llvm2amd
from tests.optimize.test_idioms_on_emulator import LANES, count, load, run, store

every_target = pytest.mark.parametrize("target", ("gfx803", "gfx942", "gfx950", "gfx1100", "gfx1201"))
RANDOM = np.random.default_rng(0).integers(0, 1 << 32, (LANES, 4), dtype="u4")
TO_BF16 = """
%bits = bitcast float %x to i32
%high = lshr i32 %bits, 16
%odd = and i32 %high, 1
%half = add i32 %odd, 32767
%sum = add i32 %bits, %half
%rounded = lshr i32 %sum, 16
%nan = fcmp uno float %x, 0.0
%r = select i1 %nan, i32 32704, i32 %rounded
"""


def each_wave(opcodes, *prefixes):
    return count(opcodes, *prefixes) / opcodes["s_endpgm"]


@every_target
def test_nans_are_replaced_before_they_are_rounded_to_bf16(target):
    data = RANDOM.copy()
    edges = [0, 1, 0x7F7FFFFF, 0x7F800000, 0x7F800001, 0x7FBFFFFF, 0x7FC00000, 0x7FFFFFFF, 0x3F808000]
    data[: 2 * len(edges), 0] = edges + [each | (1 << 31) for each in edges]
    body = load("x", "float", 0) + TO_BF16 + store("r", "i32", 0)
    out, opcodes, _ = run(target, body, data)
    x = data[:, 0]
    assert (out[:, 0] == np.where(np.isnan(x.view("f4")), 0x7FC0, (x + 0x7FFF + (x >> 16 & 1)) >> 16)).all()
    assert count(opcodes, "v_cmp", "v_cndmask") == 0
    assert count(opcodes, "v_cvt_pk_bf16_f32") == (target == "gfx950")


@pytest.mark.parametrize(
    "flushes, lines",
    [
        (True, TO_BF16),
        (True, "%r = call i32 @f(float %x)"),
        (False, f"call void @llvm.amdgcn.s.setreg(i32 2305, i32 0) {TO_BF16}"),
        (False, f'call void asm sideeffect "s_setreg_imm32_b32 hwreg(1, 4, 2), 0", ""() {TO_BF16}'),
    ],
    ids=["attribute", "callee", "intrinsic", "assembly"],
)
def test_rounding_to_bf16_in_integers_keeps_denormals_in_any_mode(flushes, lines):
    mode = '"denormal-fp-math-f32"="preserve-sign,preserve-sign"' * flushes
    ir = f"""define internal i32 @f(float %x) noinline {{ {TO_BF16} ret i32 %r }}
    define amdgpu_kernel void @k(ptr addrspace(1) %p) {mode} {{
      %id = call i32 @llvm.amdgcn.workitem.id.x()
      %at = getelementptr i32, ptr addrspace(1) %p, i32 %id
      %x = load float, ptr addrspace(1) %at
      {lines}
      store i32 %r, ptr addrspace(1) %at
      ret void
    }}"""
    data = np.array([0x00400000, 0x807F0000], "u4")
    llvm2amd.launch(llvm2amd.compile(ir, "gfx942", optimize_ir=False), "k", 1, 2, [data], device="emulator")
    assert data.tolist() == [0x0040, 0x807F]


# Each makes the number %n# from the words %w and %v, for the shift @.
WEIGHTS = {
    "nibbles": (
        "%s# = lshr i32 %w, @ \n %t# = lshr i32 %s#, 4 \n %n# = and i32 %t#, 15",
        lambda w, v: (w >> 4) & 15,
    ),
    "with a fifth bit and a bias": (
        """%s# = lshr i32 %w, @ \n %low# = and i32 %s#, 15
        %t# = lshr i32 %v, @ \n %u# = shl i32 %t#, 4 \n %high# = and i32 %u#, 16
        %both# = or i32 %low#, %high# \n %n# = add i32 %both#, -16""",
        lambda w, v: ((w & 15) | ((v << 4) & 16)) - 16,
    ),
    "with a carry": (
        """%s# = lshr i32 %w, @ \n %low# = and i32 %s#, 255
        %t# = lshr i32 %v, @ \n %high# = and i32 %t#, 255 \n %n# = add i32 %low#, %high#""",
        lambda w, v: (w & 255) + (v & 255),
    ),
    "across two bytes": ("%s# = lshr i32 %w, @ \n %n# = and i32 %s#, 1008", lambda w, v: w & 1008),
}


def weights(lines):
    body = load("w", "i32", 0) + load("v", "i32", 1)
    for at in range(4):
        element = f"{lines}\n %f# = sitofp i32 %n# to float\n".replace("#", str(at)).replace("@", str(8 * at))
        body += element + store(f"f{at}", "float", at)
    return body


def bytes_of(column):
    return RANDOM[:, [column]].astype("i8") >> (8 * np.arange(4))


@every_target
@pytest.mark.parametrize("kind", WEIGHTS)
def test_quantised_weights_are_masked_a_word_at_a_time(target, kind):
    lines, right = WEIGHTS[kind]
    out, opcodes, _ = run(target, weights(lines), RANDOM)
    assert (out.view("f4") == right(bytes_of(0), bytes_of(1))).all()
    if kind in ("nibbles", "with a fifth bit and a bias"):
        assert each_wave(opcodes, "v_bfe") == 0
        assert each_wave(opcodes, "v_cvt_f32_ubyte") == 4


def test_a_weight_of_zero_is_positive_when_rounding_down():
    lines, right = WEIGHTS["with a fifth bit and a bias"]
    body = "call void @llvm.set.rounding(i32 3)\n" + weights(lines)
    out, _, _ = run("gfx942", body, RANDOM)
    w, v = bytes_of(0), bytes_of(1)
    assert (out == right(w, v).astype("f4").view("u4")).all()
    assert not out.all()


@every_target
@pytest.mark.parametrize(
    "n, m", [(0, 100), (1, 300), (5, 7), (-1, -100), (-(2**31), 2**31 - 1), (2**31 - 1, -5)]
)
def test_wide_bounds_checks_share_what_is_left_of_the_bound(target, n, m):
    body = """%block = sext i32 %n to i64
    %start = shl i64 %block, 8
    %bound = sext i32 %m to i64\n"""
    for at in range(4):
        body += f"""%i{at} = add i32 %id, {LANES * at}
        %wide{at} = zext i32 %i{at} to i64
        %at{at} = add i64 %start, %wide{at}
        %below{at} = icmp slt i64 %at{at}, %bound
        %r{at} = zext i1 %below{at} to i32
        {store(f"r{at}", "i32", at)}"""
    out, opcodes, _ = run(target, body, RANDOM, n, m)
    assert (out == ((n << 8) + np.arange(4 * LANES).reshape(4, LANES).T < m)).all()
    assert not any(name.startswith("v_cmp") and "64" in name.removesuffix("_e64") for name in opcodes)


@every_target
@pytest.mark.parametrize(
    "first, step, test, trips",
    [
        (0, 8, "ult i32 %i, 24", 4),
        (24, -8, "sgt i32 %i, 0", 4),
        (24, -8, "ugt i32 %i, 0", 4),  # The last step wraps round,
        (2**31 - 25, 8, f"slt i32 %i, {2**31 - 1}", 4),  # and this one overflows.
        (-24, 8, "ne i32 %i, 0", 4),
    ],
)
def test_an_exit_test_may_read_the_counter_after_its_step(target, first, step, test, trips):
    body = f"""{load("x", "i32", 0)} br label %loop
    loop:
    %i = phi i32 [{first}, %entry], [%next, %loop]
    %sum = phi i32 [%x, %entry], [%r, %loop]
    %thrice = mul i32 %sum, 3
    %r = xor i32 %thrice, %i
    %next = add nsw i32 %i, {step}
    %again = icmp {test}
    br i1 %again, label %loop, label %done
    done: {store("r", "i32", 0)}"""
    out, opcodes, _ = run(target, body, RANDOM)
    right = RANDOM[:, 0]
    for trip in range(trips):
        right = (right * 3) ^ np.uint32((first + trip * step) % (1 << 32))
    assert (out[:, 0] == right).all()
    if first == 0:
        assert each_wave(opcodes, "s_mov_b32") < trips


@every_target
@pytest.mark.parametrize("first, size", [(0, 3), (2, 3), (5, 2), (0, 1)])
def test_the_turn_of_a_ring_of_buffers_is_known_to_be_small(target, first, size):
    body = f"""br label %loop
    loop:
    %i = phi i32 [0, %entry], [%next, %loop]
    %turn = phi i32 [{first}, %entry], [%then, %loop]
    %sum = phi i32 [%id, %entry], [%r, %loop]
    %step = add i32 %turn, 1
    %fits = icmp slt i32 %step, {size}
    %then = select i1 %fits, i32 %step, i32 0
    %share = sdiv i32 %turn, 2
    %thrice = mul i32 %sum, 3
    %r = add i32 %thrice, %share
    %next = add i32 %i, 1
    %again = icmp ult i32 %next, %n
    br i1 %again, label %loop, label %done
    done: {store("r", "i32", 0)}"""
    out, _, code = run(target, body, RANDOM, 7)
    right, turn = np.arange(LANES), first
    for _ in range(7):
        right, turn = right * 3 + turn // 2, turn + 1 if turn + 1 < size else 0
    assert (out[:, 0] == right).all()
    assert ", 31" not in code.asm


@every_target
@pytest.mark.parametrize("m", [1, -1, 2, 3, -7, 641, 65537, 2**24 + 1, 2**31 - 1, -(2**31)])
def test_a_signed_division_is_corrected_once(target, m):
    data = RANDOM.view("i4").copy()
    last = (2**31 - 1) // abs(m) * abs(m)
    data[:6, 0] = [2**31 - 1, -(2**31) + (m == -1), last, last - 1, -last, 1 - last]
    body = f"""{load("x", "i32", 0)} %q = sdiv i32 %x, %m \n %r = srem i32 %x, %m
    {store("q", "i32", 0)} {store("r", "i32", 1)}"""
    out, opcodes, _ = run(target, body, data, 0, m)
    x = data[:, 0].astype("i8")
    assert (out[:, 1] == np.fmod(x, m)).all()
    assert (out[:, 0] == (x - np.fmod(x, m)) // m).all()
    assert each_wave(opcodes, "v_min_u32") == 1


@pytest.mark.parametrize("side", [-1, 1])
def test_the_refined_reciprocal_is_short_by_less_than_two(side):
    """One correction rests on this. The chip may round a reciprocal either way."""
    rng = np.random.default_rng(0)
    y = np.concatenate([np.arange(1, 1 << 17), (2 ** rng.uniform(17, 31, 1 << 20)).astype("i8"), [1 << 31]])
    exact = 1 / y.astype("f4").astype("f8")
    nearest = exact.astype("f4")
    reciprocal = np.where((exact - nearest) * side > 0, np.nextafter(nearest, np.float32(2 * side)), nearest)
    estimate = (reciprocal * np.float32(2**32 - 512)).astype("i8")
    inverse = estimate + ((estimate * (-y * estimate % (1 << 32))) >> 32)
    shortfall = (1 << 32) - y * inverse
    assert ((shortfall >= 0) & (shortfall < 2 * y)).all()


@every_target
def test_a_frozen_uniform_value_stays_on_the_scalar_unit(target):
    body = f"""%sum = add i32 %n, %m \n %frozen = freeze i32 %sum \n %r = mul i32 %frozen, %m
    {store("r", "i32", 0)}"""
    out, opcodes, _ = run(target, body, RANDOM, 100_000_000, 11)
    assert (out[:, 0] == 1_100_000_121).all()
    assert count(opcodes, "v_mul_lo") == 0
