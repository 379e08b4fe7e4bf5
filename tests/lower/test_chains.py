"""Random chains of operations, where each must cope with the spare bits that the one before leaves."""

import random
import re
from collections import defaultdict

import pytest

from tests.lower.harness import Case, check, expected, settings
from tests.lower.numbers import decode, encode, split_type
from tests.lower.test_constants import cases_of, with_constant

TYPES = ("i8", "i16", "i24", "i32", "i64", "half", "bfloat", "float", "double")
VECTORS = ("<2 x i16>", "<4 x i8>", "<2 x i32>", "<2 x half>", "<2 x float>")
LENGTH, CHAINS = 5, 60
# The sign of a NaN that an operation makes is not specified, and these would show it.
SHOWS_NAN_SIGNS = "copysign"


def bitcasts():
    for vector, scalar, bits in (("<2 x i16>", "i32", 16), ("<4 x i8>", "i32", 8), ("<2 x i32>", "i64", 32)):
        shifts = range(0, bits * split_type(vector)[1], bits)

        def join(values, shifts=shifts):
            return sum(value << shift for value, shift in zip(values, shifts, strict=True))

        def split(value, shifts=shifts):
            return [value >> shift for shift in shifts]

        yield Case(scalar, (vector,), f"bitcast {vector} %a to {scalar}", join, whole=True)
        yield Case(vector, (scalar,), f"bitcast {scalar} %a to {vector}", split, whole=True)


def links_by_operand():
    """The cases that can take any value of a type as %a, by that type. Changes of type count most."""
    links = defaultdict(list)
    cases = [case for type in TYPES + VECTORS for case in cases_of(type)]
    for case in [*cases, *list(bitcasts()) * 5]:
        usable = case.result in TYPES + VECTORS and not (0 in case.draw or case.ulps)
        if usable and SHOWS_NAN_SIGNS not in case.text:
            links[case.params[0]] += [case] * (1 if case.result == case.params[0] else 4)
    return links


def chain(links, rng):
    """Each step takes the last result as %a, and has constants or earlier results for the rest."""
    first = type = rng.choice(TYPES + VECTORS)
    names, types, steps, lines = ["%a", "%b"], [type, type], [], []
    for number in range(LENGTH):
        case = rng.choice(links[type])
        sources = [len(names) - 1]
        for index, param in enumerate(case.params[1:], 1):
            earlier = [at for at, each in enumerate(types) if each == param and index not in case.draw]
            if not earlier or rng.random() < 0.3:
                case = with_constant(case, rng, index)
            sources.append(rng.choice(earlier or [0]))
        renamed = {"s": f"%s{number}"} | {name: names[at] for name, at in zip("abc", sources, strict=False)}
        *before, last = re.sub(r"%(\w)\b", lambda match, new=renamed: new[match[1]], case.text).split(";")
        lines += [*before, f"%v{number} = {last}"]
        steps.append((case, sources))
        names.append(f"%v{number}")
        types.append(type := case.result)

    def reference(*operands):
        values = [each if isinstance(each, list) else [each] for each in operands]
        for case, sources in steps:
            element, count = split_type(case.result)
            results = expected(case, [values[at] for at in sources])
            if any(result is None for result in results):
                return [None] * split_type(type)[1] or None
            values.append([decode(encode(result, element), element) for result in results])
        return values[-1] if count else values[-1][0]

    return Case(type, (first, first), ";".join(lines).replace(f"%v{LENGTH - 1} =", ""), reference, whole=True)


@settings(("gfx942", False, 3), ("gfx1201", True, 3))
@pytest.mark.parametrize("seed", range(3))
def test_chains(seed, setting):
    links, rng = links_by_operand(), random.Random(f"{seed} {setting}")
    check([chain(links, rng) for _ in range(CHAINS)], setting, rows=4 if setting[1] else 32)
