"""Every integer operation at many widths, against Python's integers."""

import operator
import random
from functools import partial

import pytest

from tests.lower.harness import Case, call, check, like, settings
from tests.lower.numbers import signed, split_type, width

COMMON = ("i8", "i16", "i32", "i64")
ODD = ("i1", "i3", "i24", "i31", "i33", "i48")
WIDE = ("i65", "i128")
VECTORS = ("<3 x i16>", "<5 x i8>", "<2 x i64>", "<3 x i1>")
COMPARISONS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}


def readers(bits):
    """How each sign prefix reads a bit pattern, with the least and greatest number."""
    return {
        "u": (lambda x: x, 0, (1 << bits) - 1),
        "s": (lambda x: signed(x, bits), -(1 << bits - 1), (1 << bits - 1) - 1),
    }


def on(read, function):
    return lambda *operands: function(*map(read, operands))


def quotient(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


def dividers(sign, bits):
    read, _, high = readers(bits)[sign]

    def defined(function):
        return on(read, lambda x, y: function(x, y) if y and quotient(x, y) <= high else None)

    return {f"{sign}div": defined(quotient), f"{sign}rem": defined(lambda x, y: x - y * quotient(x, y))}


def constant(type, number):
    element, count = split_type(type)
    return f"splat ({element} {number})" if count else str(number)


def plain_cases(type, bits):
    pair, truth = (type, type), like(type, "i1")
    for name in ("add", "sub", "mul", "and", "or", "xor"):
        yield Case(type, pair, f"{name} {type} %a, %b", getattr(operator, f"__{name}__"))
    shifts = {"shl": operator.lshift, "lshr": operator.rshift, "ashr": lambda x, y: signed(x, bits) >> y}
    for name, shift in shifts.items():
        yield Case(type, pair, f"{name} {type} %a, %b", shift, {1: lambda rng: rng.randrange(bits)})
        for amount in {bits // 3, bits - 1}:
            text = f"{name} {type} %a, {constant(type, amount)}"
            yield Case(type, (type,), text, lambda x, shift=shift, amount=amount: shift(x, amount))
    for name in ("eq", "ne"):
        yield Case(truth, pair, f"icmp {name} {type} %a, %b", getattr(operator, name))
    for sign, (read, _, _) in readers(bits).items():
        for name, compare in COMPARISONS.items():
            yield Case(truth, pair, f"icmp {sign}{name} {type} %a, %b", on(read, compare))
        for other in (1, 8, 20, 32, 64, 100):
            op, result = (
                "trunc" if other < bits else "sext" if sign == "s" else "zext",
                like(type, f"i{other}"),
            )
            if other > bits or (other < bits and sign == "u"):
                yield Case(result, (type,), f"{op} {type} %a to {result}", read)
    yield Case(
        type, (truth, *pair), f"select {truth} %a, {type} %b, {type} %c", lambda c, x, y: x if c else y
    )


def limited_cases(type, bits, sign, read, low, high):
    pair, truth = (type, type), like(type, "i1")

    def saturated(function):
        return on(read, lambda x, y: min(max(function(x, y), low), high))

    for name, function in {"min": min, "max": max}.items():
        yield Case(type, pair, call(sign + name, type, *pair), on(read, function))
    for name in ("add", "sub"):
        yield Case(type, pair, call(f"{sign}{name}.sat", type, *pair), saturated(getattr(operator, name)))
    shifted = saturated(lambda x, y: x << y % (1 << bits))
    yield Case(type, pair, call(f"{sign}shl.sat", type, *pair), shifted, {1: lambda rng: rng.randrange(bits)})
    for name in ("add", "sub", "mul"):
        both, function = f"{{{type}, {truth}}}", on(read, getattr(operator, name))
        text = f"%s = {call(f'{sign}{name}.with.overflow', both, *pair)}; extractvalue {both} %s, "
        yield Case(type, pair, text + "0", function)
        yield Case(truth, pair, text + "1", lambda x, y, function=function: not low <= function(x, y) <= high)
    order = like(type, "i8")
    yield Case(order, pair, call(f"{sign}cmp", order, *pair), on(read, lambda x, y: (x > y) - (x < y)))


def intrinsic_cases(type, bits):
    for sign, reader in readers(bits).items():
        yield from limited_cases(type, bits, sign, *reader)
    unary = {
        ("abs", "i1 0"): lambda x: abs(signed(x, bits)),
        ("ctpop",): int.bit_count,
        ("ctlz", "i1 0"): lambda x: bits - x.bit_length(),
        ("ctlz", "i1 1"): lambda x: bits - x.bit_length() if x else None,
        ("cttz", "i1 0"): lambda x: (x & -x).bit_length() - 1 if x else bits,
        ("bitreverse",): lambda x: int(f"{x:0{bits}b}"[::-1], 2),
    }
    if bits % 16 == 0:
        unary[("bswap",)] = lambda x: int.from_bytes(x.to_bytes(bits // 8, "big"), "little")
    for (name, *extra), function in unary.items():
        yield Case(type, (type,), call(name, type, type, *extra), function)
    funnels = {
        "fshl": lambda x, y, n: (x << bits | y) << n % bits >> bits,
        "fshr": lambda x, y, n: (x << bits | y) >> n % bits,
    }
    for name, funnel in funnels.items():
        yield Case(type, (type,) * 3, call(name, type, type, type, type), funnel)
        text = f"call {type} @llvm.{name}({type} %a, {type} %a, {type} %b)"
        yield Case(type, (type, type), text, lambda x, n, funnel=funnel: funnel(x, x, n))
        text = f"call {type} @llvm.{name}({type} %a, {type} %b, {type} {constant(type, bits * 2 // 3)})"
        yield Case(type, (type, type), text, lambda x, y, funnel=funnel: funnel(x, y, bits * 2 // 3))


def division_cases(type, bits):
    divisors = (1, 3, 7, 14, 16, 641, -1, -5, -8, 1 << bits - 1, (1 << bits - 1) - 1, 10**12)
    for sign in "us":
        for name, divide in dividers(sign, bits).items():
            yield Case(type, (type, type), f"{name} {type} %a, %b", divide)
            for divisor in divisors[:: 1 if type in COMMON else 5]:
                if divisor := divisor % (1 << bits):
                    text = f"{name} {type} %a, {constant(type, divisor)}"
                    yield Case(type, (type,), text, lambda x, divide=divide, y=divisor: divide(x, y))
        if bits > 6:
            text = f"{sign}div exact {type} %a, {constant(type, 12)}"
            draw = {0: lambda rng, low=-(sign == "s"): 12 * rng.randint(low << bits - 5, 1 << bits - 5)}
            yield Case(type, (type,), text, lambda x, sign=sign: readers(bits)[sign][0](x) // 12, draw)


def cases_for(types, *generators):
    return [
        case
        for type in types
        for generate in generators
        for case in generate(type, width(split_type(type)[0]))
    ]


@settings(("gfx942", False, 3), ("gfx1201", True, 3), ("gfx1100", False, 0))
@pytest.mark.parametrize("type", COMMON)
def test_common_widths(type, setting):
    check(cases_for([type], plain_cases, intrinsic_cases, division_cases), setting)


@settings(("gfx950", False, 3))
@pytest.mark.parametrize("type", ODD + WIDE)
def test_odd_and_wide(type, setting):
    check(
        cases_for([type], plain_cases, intrinsic_cases, division_cases),
        setting,
        rows=32 if not setting[1] else 3,
    )


@settings(("gfx1201", False, 3))
@pytest.mark.parametrize("type", VECTORS)
def test_vectors(type, setting):
    check(cases_for([type], plain_cases, intrinsic_cases), setting, rows=16 if not setting[1] else 3)


def _narrow_by_wide(read, divide, wide, x, y):
    return divide(read(x) % (1 << wide), y)


def extended_division_cases(narrow, wide):
    for extension, (read, _, _) in zip(("zext", "sext"), readers(narrow).values(), strict=True):
        widen = f"%x = {extension} i{narrow} %a to i{wide}; %y = {extension} i{narrow} %b to i{wide}; "
        for name, divide in (dividers("u", wide) | dividers("s", wide)).items():
            reference = on(lambda x, read=read: read(x) % (1 << wide), divide)
            params = (f"i{narrow}",) * 2
            yield Case(f"i{wide}", params, f"{widen} {name} i{wide} %x, %y", reference)
            by_wide = f"%x = {extension} i{narrow} %a to i{wide}; {name} i{wide} %x, %b"
            yield Case(
                f"i{wide}", (f"i{narrow}", f"i{wide}"), by_wide, partial(_narrow_by_wide, read, divide, wide)
            )
            by_ten = f"{widen} {name} i{wide} %x, 10"
            yield Case(f"i{wide}", params, by_ten, lambda x, _, reference=reference: reference(x, 10))


@settings(("gfx1030", False, 3))
@pytest.mark.parametrize(("narrow", "wide"), [(20, 32), (21, 32), (32, 64), (12, 64), (64, 128)])
def test_division_of_extended_operands(narrow, wide, setting):
    check(list(extended_division_cases(narrow, wide)), setting)


@settings(("gfx942", False, 3))
@pytest.mark.parametrize("type", ["i16", "i32", "i64"])
def test_constant_divisors_at_the_ends_of_the_range(type, setting):
    """A reciprocal with too few bits fails first next to the largest multiples."""
    bits, rng, cases = width(type), random.Random(type), []
    for divisor in (3, 6, 7, 19, *(rng.getrandbits(rng.randint(4, bits - 1)) | 3 for _ in range(6))):
        for sign, (_, low, high) in readers(bits).items():
            ends = [
                low,
                high,
                *(side * (high // divisor * divisor - less) for side in (1, -1) for less in (0, 1)),
            ]
            divide, draw = dividers(sign, bits)[f"{sign}div"], {0: lambda rng, ends=ends: rng.choice(ends)}
            text = f"{sign}div {type} %a, {divisor}"
            cases.append(Case(type, (type,), text, lambda x, f=divide, y=divisor: f(x, y), draw))
    check(cases, setting)


@settings(("gfx942", False, 3), ("gfx1201", False, 3))
@pytest.mark.parametrize("bits", [16, 20, 32, 64])
def test_division_next_to_a_multiple(bits, setting):
    """An estimated quotient goes wrong, if at all, where the remainder is about to wrap."""
    type = f"i{bits}"

    def reference(x, y, step):
        return (x // y * y + step - 1) % (1 << bits) // y if y else None

    text = f"%q = udiv {type} %a, %b; %m = mul {type} %q, %b; %s = add {type} %m, %c; %n = sub {type} %s, 1;"
    case = Case(type, (type,) * 3, f"{text} udiv {type} %n, %b", reference, {2: lambda rng: rng.randrange(2)})
    check([case], setting, rows=16 if setting[1] else 1024)
