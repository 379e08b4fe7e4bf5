"""Floating-point operations and conversions, against exact arithmetic and numpy's doubles."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest

from tests.lower.harness import Case, call, check, like, settings
from tests.lower.numbers import FLOAT_FORMATS, encode, min_exponent, rounded, signed, split_type, width

SCALARS = tuple(FLOAT_FORMATS)
VECTORS = ("<3 x half>", "<3 x bfloat>", "<3 x float>")
FLUSH = '"denormal-fp-math-f32"="preserve-sign,preserve-sign"'
DYNAMIC = '"denormal-fp-math-f32"="dynamic,dynamic"'
RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def fma(x, y, z):
    if not (math.isfinite(x) and math.isfinite(y)) or x == 0 or y == 0:
        return x * y + z
    return Fraction(x) * Fraction(y) + Fraction(z) if math.isfinite(z) else z


def extreme(choose, prefer_nan):
    """With -0 below +0."""

    def reference(x, y):
        if math.isnan(x) or math.isnan(y):
            return math.nan if prefer_nan else y if math.isnan(x) else x
        return choose(x, y, key=lambda number: (number, math.copysign(1, number)))

    return reference


def round_half_away(x):
    return math.copysign(math.floor(abs(Fraction(x)) + Fraction(1, 2)), x) if math.isfinite(x) else x


def class_bit(x, element):
    if math.isnan(x):
        return 1
    rank = (x != 0) + (abs(x) >= 2.0 ** min_exponent(element)) + math.isinf(x)
    return 6 + rank if math.copysign(1, x) > 0 else 5 - rank


def ldexp(x, exponent):
    return Fraction(x) * Fraction(2) ** max(-3000, min(exponent, 3000)) if x and math.isfinite(x) else x


def arithmetic_cases(type, element):
    # A double has more than twice the bits of the other formats, so these round as if once.
    binary = {"fadd": np.add, "fsub": np.subtract, "fmul": np.multiply, "fdiv": np.divide, "frem": np.fmod}
    for name, function in binary.items():
        yield Case(type, (type, type), f"{name} {type} %a, %b", function)
    yield Case(type, (type,), f"fneg {type} %a", operator.neg)
    yield Case(type, (type,) * 3, call("fma", type, type, type, type), fma)
    # It need not be fused, and bfloats are rounded to float on the way.
    yield Case(type, (type,) * 3, call("fmuladd", type, type, type, type), fma, ulps=int(element == "bfloat"))
    unary = {"sqrt": np.sqrt, "fabs": abs, "floor": np.floor, "ceil": np.ceil, "trunc": np.trunc}
    unary |= {"rint": np.rint, "nearbyint": np.rint, "roundeven": np.rint, "round": round_half_away}
    for name, function in (unary | {"canonicalize": float}).items():
        yield Case(type, (type,), call(name, type, type), function)
    yield Case(type, (type, type), call("copysign", type, type, type), math.copysign)
    for name, choose in {"min": min, "max": max}.items():
        for suffix in ("num", "imum", "imumnum"):
            yield Case(
                type, (type, type), call(name + suffix, type, type, type), extreme(choose, suffix == "imum")
            )


def inspection_cases(type, element):
    truth, exponents = like(type, "i1"), like(type, "i32")
    for name, relation in RELATIONS.items():
        for order in "ou":

            def reference(x, y, relation=relation, order=order):
                return order == "u" if math.isnan(x) or math.isnan(y) else relation(x, y)

            yield Case(truth, (type, type), f"fcmp {order}{name} {type} %a, %b", reference)
    yield Case(truth, (type, type), f"fcmp uno {type} %a, %b", lambda x, y: math.isnan(x) or math.isnan(y))
    yield Case(truth, (type, type), f"fcmp ord {type} %a, %b", lambda x, y: x == x and y == y)
    for mask in (0x3, 0x204, 0x90, 0x128, 0x3FF):
        text = call("is.fpclass", truth, type, f"i32 {mask}")
        yield Case(truth, (type,), text, lambda x, mask=mask: mask >> class_bit(x, element) & 1)
    draw = {1: lambda rng: rng.choice([rng.randint(-40, 40), rng.randint(-300, 300), 65536, -(1 << 31)])}
    text = call("ldexp", type, type, exponents)
    yield Case(type, (type, exponents), text, lambda x, n: ldexp(x, signed(n, 32)), draw)
    both = f"{{{type}, {exponents}}}"
    text = f"%s = {call('frexp', both, type)}; extractvalue {both} %s, "
    yield Case(type, (type,), text + "0", lambda x: math.frexp(x)[0])
    yield Case(exponents, (type,), text + "1", lambda x: math.frexp(x)[1] if math.isfinite(x) else None)


def integer_conversion_cases(type, bits, sign):
    integer = like(type, f"i{bits}")
    low, high = (-(1 << bits - 1), (1 << bits - 1) - 1) if sign == "s" else (0, (1 << bits) - 1)

    def truncate(x):
        return int(x) if math.isfinite(x) and low <= int(x) <= high else None

    def saturate(x):
        return 0 if math.isnan(x) else int(min(max(x, low), high))

    read = (lambda x: signed(x, bits)) if sign == "s" else int
    yield Case(type, (integer,), f"{sign}itofp {integer} %a to {type}", read)
    yield Case(integer, (type,), f"fpto{sign}i {type} %a to {integer}", truncate)
    yield Case(integer, (type,), call(f"fpto{sign}i.sat", integer, type), saturate)
    if sign == "s" and bits in (32, 64) and type in SCALARS:
        yield Case(integer, (type,), call("lround", integer, type), lambda x: truncate(round_half_away(x)))
        yield Case(integer, (type,), call("lrint", integer, type), lambda x: truncate(np.rint(x)))


def conversion_cases(type, element):
    for other in SCALARS:
        if width(other) != width(element):
            op = "fpext" if width(other) > width(element) else "fptrunc"
            yield Case(like(type, other), (type,), f"{op} {type} %a to {like(type, other)}", float)
    for bits in (1, 8, 16, 24, 32, 40, 64, 128) if type in SCALARS else (8, 32):
        for sign in "su":
            yield from integer_conversion_cases(type, bits, sign)


@settings(("gfx942", False, 3), ("gfx1201", True, 3), ("gfx950", False, 0))
@pytest.mark.parametrize("type", SCALARS)
def test_scalars(type, setting):
    check(
        [*arithmetic_cases(type, type), *inspection_cases(type, type), *conversion_cases(type, type)], setting
    )


@settings(("gfx950", False, 3), ("gfx1250", False, 3))
@pytest.mark.parametrize("type", VECTORS)
def test_vectors(type, setting):
    element = split_type(type)[0]
    cases = [
        *arithmetic_cases(type, element),
        *inspection_cases(type, element),
        *conversion_cases(type, element),
    ]
    check(cases, setting, rows=3 if setting[1] else 16)


@settings(("gfx1201", False, 3))
@pytest.mark.parametrize("type", SCALARS)
def test_division_and_root_are_correctly_rounded(type, setting):
    cases = [case for case in arithmetic_cases(type, type) if "fdiv" in case.text or "sqrt" in case.text]
    check(cases, setting, rows=16 if setting[1] else 1024)


@settings(("gfx942", False, 3))
def test_bfloat_fma_rounds_once(setting):
    """Products that are often a tie, with an addend of any size to break it."""
    draw = {
        0: lambda rng: rng.randrange(-255, 256) * 2.0 ** rng.choice([0, -70]),
        1: lambda rng: rng.choice([1.5, 3, 5, rng.randrange(256)]) * 2.0 ** rng.choice([0, -70]),
        2: lambda rng: math.ldexp(rng.uniform(-1, 1), rng.choice([rng.randint(-40, 30), -128])),
    }
    case = Case("bfloat", ("bfloat",) * 3, call("fma", *["bfloat"] * 4), fma, draw)
    check([case], setting, rows=16 if setting[1] else 1024)


def flushed(function):
    def flush(x):
        return math.copysign(0.0, x) if abs(x) < 2.0**-126 else x

    def reference(*operands):
        exact = function(*map(flush, operands))
        # What would round up to the least normal number may be flushed first.
        return None if flush(exact) == 0 != flush(rounded(exact, "float")) else flush(exact)

    return reference


@settings(("gfx942", False, 3), ("gfx1100", False, 3))
@pytest.mark.parametrize("attribute", [FLUSH, DYNAMIC, '"denormal-fp-math"="positive-zero"'])
def test_denormal_modes(attribute, setting):
    # A kernel whose mode is dynamic starts with denormals on.
    mode = flushed if attribute != DYNAMIC else lambda function: function
    cases = [
        Case("float", ("float", "float"), "fdiv float %a, %b", mode(np.divide)),
        Case("float", ("float",), call("sqrt", "float", "float"), mode(np.sqrt)),
        Case("float", ("float",), call("log", "float", "float"), mode(np.log), ulps=2),
        Case("float", ("float",), call("exp2", "float", "float"), mode(np.exp2), ulps=1),
    ]
    check(cases, setting, attribute, rows=16 if setting[1] else 256)


def moderate(rng):
    return math.ldexp(rng.uniform(-1, 1), rng.randint(-5, 6))


@settings(("gfx950", False, 3), ("gfx1201", True, 3))
def test_relaxed_division_and_root(setting):
    pair, both = ("float", "float"), {0: moderate, 1: moderate}
    cases = [
        Case("float", pair, "fdiv float %a, %b, !fpmath !{float 2.5}", np.divide, ulps=2.5),
        Case(
            "float", pair, "fdiv float -1.0, %b, !fpmath !{float 1.0}", lambda _, y: np.divide(-1, y), ulps=1
        ),
        Case("float", pair, "fdiv afn float %a, %b", np.divide, both, ulps=2.5),
        Case(
            "half",
            ("half", "half"),
            "fdiv afn half %a, %b",
            np.divide,
            {0: moderate, 1: lambda _: 3.0},
            ulps=2,
        ),
        Case("double", ("double", "double"), "fdiv afn double %a, %b", np.divide, both, ulps=1),
        Case("float", ("float",), call("sqrt", "float", "float") + ", !fpmath !{float 1.0}", np.sqrt, ulps=1),
        Case(
            "float",
            ("float",),
            f"%s = {call('sqrt', 'float', 'float', flags='afn')}; fdiv afn float 1.0, %s",
            lambda x: 1 / np.sqrt(x),
            {0: moderate},
            ulps=1,
        ),
    ]
    check(cases, setting)


@settings(("gfx942", False, 3), ("gfx1201", True, 3))
@pytest.mark.parametrize("type", ["half", "bfloat", "float"])
def test_exponentials_and_logarithms(type, setting):
    functions = {"exp": np.exp, "exp2": np.exp2, "exp10": lambda x: np.power(10.0, x)}
    functions |= {"log": np.log, "log2": np.log2, "log10": np.log10}
    cases = [
        Case(type, (type,), call(name, type, type), function, ulps=2) for name, function in functions.items()
    ]
    # An approximation loses bits in proportion to its argument.
    near = {0: lambda rng: rng.uniform(-4, 4)}
    for name, function in (functions | {"sin": np.sin, "cos": np.cos}).items():
        slack = 2.0 ** (2 - FLOAT_FORMATS[type][1]) if name in ("sin", "cos") else 0
        cases.append(Case(type, (type,), call(name, type, type, flags="afn"), function, near, 8, slack))
    whole = {0: near[0], 1: lambda rng: rng.randint(-4, 4) / 2}
    cases.append(
        Case(type, (type, type), call("pow", type, type, type, flags="afn"), np.power, whole, ulps=16)
    )
    check(cases, setting, rows=8 if setting[1] else 128)


@settings(("gfx942", False, 3), ("gfx1201", False, 3))
def test_minimumnum_passes_over_a_signalling_nan(setting):
    cases = []
    for type in SCALARS:
        bits = f"i{width(type)}"
        text = f"%n = bitcast {bits} %b to {type}; call {type} @llvm.minimumnum({type} %a, {type} %n)"
        cases.append(
            Case(type, (type, bits), text, lambda x, _: x, {1: lambda _, t=type: encode(math.inf, t) + 1})
        )
    check(cases, setting)
