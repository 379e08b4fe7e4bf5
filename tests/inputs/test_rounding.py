"""Directed rounding, against exact fractions."""

import math
from bisect import bisect_left
from fractions import Fraction

import numpy as np
import pytest

import llvm2amd
from tests.inputs.support import build, on_every_family, run
from tests.support.reference import llvm_build

LANES = 32
MODES = ["towardzero", "tonearest", "upward", "downward"]  # by C's numbers
FORMATS = {"half": (5, 10), "bfloat": (8, 7), "float": (8, 23), "double": (11, 52)}
DYNAMIC, STRICT = 'metadata !"round.dynamic"', 'metadata !"fpexcept.strict"'


def width(type):
    return 1 + sum(FORMATS[type]) if type in FORMATS else int(type[1:])


def infinity(type):
    exponent, fraction = FORMATS[type]
    return (2**exponent - 1) << fraction


def size_of(type, bits):
    """Infinity's bits give the power of two after the largest number."""
    exponent, fraction = FORMATS[type]
    field, rest = divmod(bits, 1 << fraction)
    return (rest + (bool(field) << fraction)) * Fraction(2) ** (
        max(field, 1) - 2 ** (exponent - 1) + 1 - fraction
    )


def value_of(type, bits):
    """A fraction, or a float if it is zero or not finite."""
    negative, size = divmod(bits, 1 << (width(type) - 1))
    if type not in FORMATS:
        return Fraction(size - (negative << (width(type) - 1)))
    special = {0: 0.0, infinity(type): math.inf}.get(size, math.nan)
    return (-1) ** negative * (size_of(type, size) if 0 < size < infinity(type) else special)


def rounded(type, exact, mode, power=1):
    """The bits of the `power`-th root of `exact`, found by a search among all numbers. None is NaN."""
    if exact != exact:
        return None
    negative, top = exact < 0 or (exact == 0 and math.copysign(1, exact) < 0), infinity(type)
    sign, size = negative << (width(type) - 1), abs(exact)
    if size in (0, math.inf):
        return sign | (top if size else 0)
    above = bisect_left(range(top), size, key=lambda bits: size_of(type, bits) ** power)
    middle = ((size_of(type, above - 1) + size_of(type, above)) / 2) ** power
    if mode.startswith("tonearest"):
        up = size > middle or (size == middle and (mode == "tonearestaway" or above % 2 == 0))
    else:
        up = mode == ("downward" if negative else "upward") or (
            above < top and size_of(type, above) ** power == size
        )
    return sign | (above if up else above - 1)


def samples(type, seed, near="half"):
    """Special numbers, and others whose exponents cover the range of `near`. Many are ties."""
    rng, bits = np.random.default_rng(seed), width(type)
    found = [int(each) >> (64 - bits) for each in rng.integers(0, 2**64, LANES, np.uint64)]
    if type not in FORMATS:
        return [
            0,
            1,
            1 << (bits - 1),
            2**bits - 1,
            *(x >> rng.integers(bits).item() for x in found[4:20]),
            *found[20:],
        ]
    (exponent, fraction), (near_exponent, near_fraction) = FORMATS[type], FORMATS[near]
    for lane in range(8, LANES):
        reach = 2 ** (near_exponent - 1) + near_fraction if lane < 22 else 4
        field = min(max(2 ** (exponent - 1) + int(rng.integers(-reach, reach)), 0), 2**exponent - 2)
        kept = min(near_fraction + 1, fraction) if lane % 2 else fraction
        rest = found[lane] % 2**kept << (fraction - kept)
        found[lane] = found[lane] & 1 << (bits - 1) | field << fraction | rest
    top, sign = infinity(type), 1 << (bits - 1)
    special = [0, sign, top, top | 1 << (fraction - 1), 1, top - 1, sign | top - 1, sign | 3]
    found[:8] = special[seed % 3 :] + special[: seed % 3]
    return found


def results(rows, target, level, modes=MODES):
    """Each row is a result type, argument types and a call. Gives its inputs and outputs in each mode."""
    data = np.zeros((len(rows), 4, LANES), "u8")
    lines = [
        "%id = call i32 @llvm.amdgcn.workitem.id.x()",
        "%own = getelementptr i64, ptr addrspace(1) %p, i32 %id",
    ]
    for row, (result, types, call) in enumerate(rows):
        for at, type in enumerate([*types, None]):
            start = (4 * row + (at if type else 3)) * LANES
            lines.append(f"%at{row}.{at} = getelementptr i64, ptr addrspace(1) %own, i32 {start}")
            if type:
                data[row, at] = samples(
                    type, 3 * row + at * (row % 2 + 1), result if result in FORMATS else "half"
                )
                lines.append(f"%x{row}.{at} = load {type}, ptr addrspace(1) %at{row}.{at}")
        args = ", ".join(f"{type} %x{row}.{at}" for at, type in enumerate(types))
        lines.append(f"%y{row} = call {result} @llvm.{call.format(args)} strictfp")
        lines.append(f"store {result} %y{row}, ptr addrspace(1) %at{row}.{len(types)}")
    body = "\n".join(lines)
    ir = f"""define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %mode) strictfp {{
  call void @llvm.set.rounding(i32 %mode) strictfp
  {body}
  ret void
}}"""
    code = build(ir, target, level)
    for mode in modes:
        llvm2amd.launch(code, "k", 1, LANES, [data, MODES.index(mode)])
        for row, (result, types, _) in enumerate(rows):
            inputs = zip(
                *([value_of(t, x) for x in data[row, at].tolist()] for at, t in enumerate(types)), strict=True
            )
            is_nan = lambda bits: result in FORMATS and bits % 2 ** (width(result) - 1) > infinity(result)  # noqa: B023, E731
            yield row, mode, list(inputs), [None if is_nan(bits) else bits for bits in data[row, 3].tolist()]


NARROWINGS = [
    ("half", "float"),
    ("bfloat", "float"),
    ("half", "double"),
    ("bfloat", "double"),
    ("float", "double"),
]


@pytest.mark.parametrize(
    ("target", "level", "register"), [("gfx942", 0, "tonearest"), ("gfx1100", 3, "upward")]
)
def test_fptrunc_round_ignores_the_mode_register(target, level, register):
    cases = [(to, source, mode) for to, source in NARROWINGS for mode in (*MODES, "tonearestaway")]
    cases = cases[bool(level) :: 2]
    rows = [(to, [source], f'fptrunc.round({{}}, metadata !"round.{mode}")') for to, source, mode in cases]
    for row, _, inputs, got in results(rows, target, level, modes=[register]):
        to, _, mode = cases[row]
        assert got == [rounded(to, x, mode) for (x,) in inputs], cases[row]


def on_floats(function, *args):
    """IEEE's answer where an operand is zero or not finite, for which only the others' signs matter."""
    with np.errstate(all="ignore"):
        return float(function(*(np.float64(x if isinstance(x, float) else (x > 0) - (x < 0)) for x in args)))


def product(a, b):
    return on_floats(np.multiply, a, b) if float in (type(a), type(b)) else a * b


def total(a, b, mode):
    if not all(isinstance(x, Fraction) or math.isfinite(x) for x in (a, b)):
        return on_floats(np.add, a, b)
    if exact := Fraction(a) + Fraction(b):
        return exact
    return -on_floats(np.add, -a, -b) if mode == "downward" else on_floats(np.add, a, b)


def whole(x, mode):
    if isinstance(x, float):
        return x
    away = lambda x: math.trunc(x + Fraction(1 if x > 0 else -1, 2))  # noqa: E731
    ways = {"towardzero": math.trunc, "tonearest": round, "upward": math.ceil, "downward": math.floor}
    return Fraction(ways.get(mode, away)(x)) or (-0.0 if x < 0 else 0.0)


# By name: how many operands of the result's type it has, and its exact value.
EXACT = {
    "fadd": (2, total),
    "fsub": (2, lambda a, b, mode: total(a, -b, mode)),
    "fmul": (2, lambda a, b, mode: product(a, b)),
    "fma": (3, lambda a, b, c, mode: total(product(a, b), c, mode)),
    "fdiv": (2, lambda a, b, mode: on_floats(np.divide, a, b) if float in (type(a), type(b)) else a / b),
    "sqrt": (1, lambda a, mode: math.nan if a < 0 else a),
    "rint": (1, whole),
    "round": (1, lambda a, mode: whole(a, "tonearestaway")),
    "floor": (1, lambda a, mode: whole(a, "downward")),
}
CONVERSIONS = {
    "sitofp": lambda a, mode: a or 0.0,
    "uitofp": lambda a, mode: a % 2**64 or 0.0,
    "ldexp": lambda a, b, mode: a if isinstance(a, float) else a * Fraction(2) ** int(b),
    "fptrunc": lambda a, mode: a,
    "fpext": lambda a, mode: a,
}


def check_constrained(type, target, level):
    cases = [(name, [type] * count, exact) for name, (count, exact) in EXACT.items()]
    sources = {"sitofp": ["i32"], "uitofp": ["i64"], "ldexp": [type, "i8"]}
    sources |= {"fpext": ["half"]} if type == "double" else {"fptrunc": ["double"]}
    cases += [(name, types, CONVERSIONS[name]) for name, types in sources.items()]
    if type == "bfloat":
        cases = cases[4:]
    metadata = lambda name: STRICT if name in ("round", "floor", "fpext") else f"{DYNAMIC}, {STRICT}"  # noqa: E731
    rows = [
        (type, types, f"experimental.constrained.{name}({{}}, {metadata(name)})") for name, types, _ in cases
    ]
    for row, mode, inputs, got in results(rows, target, level):
        name, _, exact = cases[row]
        power = 2 if name == "sqrt" else 1
        assert got == [rounded(type, exact(*args, mode), mode, power) for args in inputs], (name, mode)


@pytest.mark.parametrize(
    ("type", "target", "level"),
    [("half", "gfx1201", 3), ("bfloat", "gfx950", 3), ("float", "gfx942", 0), ("double", "gfx1030", 3)],
)
def test_constrained_operations(type, target, level):
    check_constrained(type, target, level)


@pytest.mark.exhaustive
@on_every_family
@pytest.mark.parametrize("type", FORMATS)
def test_constrained_operations_everywhere(type, target, level):
    check_constrained(type, target, level)


@on_every_family
def test_integer_work_under_each_mode(target, level):
    ir = f"""define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %mode, <2 x i32> %a, <2 x i32> %b,
                                          double %x) strictfp {{
  call void @llvm.set.rounding(i32 %mode) strictfp
  %quotients = sdiv <2 x i32> %a, %b
  %remainders = urem <2 x i32> %a, %b
  %long = call i64 @llvm.experimental.constrained.fptosi(double %x, {STRICT}) strictfp
  %rint = call i64 @llvm.experimental.constrained.llrint(double %x, {DYNAMIC}, {STRICT}) strictfp
  %less = call i1 @llvm.experimental.constrained.fcmps(double %x, double 0.0, metadata !"olt",
                                                      {STRICT}) strictfp
  %s0 = insertvalue {{<2 x i32>, <2 x i32>, i64, i64, i1}} poison, <2 x i32> %quotients, 0
  %s1 = insertvalue {{<2 x i32>, <2 x i32>, i64, i64, i1}} %s0, <2 x i32> %remainders, 1
  %s2 = insertvalue {{<2 x i32>, <2 x i32>, i64, i64, i1}} %s1, i64 %long, 2
  %s3 = insertvalue {{<2 x i32>, <2 x i32>, i64, i64, i1}} %s2, i64 %rint, 3
  %s4 = insertvalue {{<2 x i32>, <2 x i32>, i64, i64, i1}} %s3, i1 %less, 4
  store {{<2 x i32>, <2 x i32>, i64, i64, i1}} %s4, ptr addrspace(1) %p
  ret void
}}"""
    code, a, b, x = (
        build(ir, target, level),
        np.array([-(2**31), 77], "i4"),
        np.array([3, -7], "i4"),
        -(2**40) - 0.75,
    )
    for number, mode in enumerate(MODES):
        out = np.zeros(5, "i8")
        llvm2amd.launch(code, "k", 1, 1, [out, number, a, b, x])
        assert out[:2].view("i4").tolist() == [-715827882, -11, 2, 77]
        assert out[2:].tolist() == [-(2**40), whole(Fraction(x), mode), 1]


def test_the_modes_have_llvms_numbers():
    ir = """define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %mode) strictfp {
  call void @llvm.set.rounding(i32 %mode) strictfp
  %number = call i32 @llvm.get.rounding() strictfp
  %bits = call i32 @llvm.amdgcn.s.getreg(i32 6145) strictfp
  store i32 %number, ptr addrspace(1) %p
  %second = getelementptr i32, ptr addrspace(1) %p, i32 1
  store i32 %bits, ptr addrspace(1) %second
  ret void
}"""
    codes = build(ir, "gfx1100"), llvm_build(ir, "gfx1100")
    for number in (*range(4), *range(8, 20)):
        ours, theirs = np.zeros((2, 2), "i4")
        for code, out in zip(codes, (ours, theirs), strict=True):
            llvm2amd.launch(code, "k", 1, 1, [out, number])
        assert ours.tolist() == theirs.tolist()
        assert ours[0] == number


def test_ties_away_is_no_mode():
    with pytest.raises(llvm2amd.CompileError, match="no mode that rounds ties away"):
        run("define void @f() { call void @llvm.set.rounding(i32 4) ret void }", "gfx942", 0, 1, [])
