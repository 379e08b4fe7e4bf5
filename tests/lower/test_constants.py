"""Operations with a constant operand, which folding and the hardware's inline constants treat specially."""

import dataclasses
import random
import re

import pytest

from tests.lower import test_floats, test_integers, test_vectors
from tests.lower.harness import check, expected, settings
from tests.lower.numbers import FLOAT_FORMATS, decode, encode, random_value, split_type, width


def literal(number, element):
    if element in FLOAT_FORMATS:
        prefix, format = {"half": ("H", "half"), "bfloat": ("R", "bfloat")}.get(element, ("", "double"))
        return f"0x{prefix}{encode(number, format):0{width(format) // 4}X}"
    return str(number)


def with_constant(case, rng, index):
    """The same case with one operand fixed, and written into the text."""
    element, count = split_type(case.params[index])

    def draw():
        if index in case.draw:
            return case.draw[index](rng)
        small = [0.0, -0.0, 0.5, 1.0, -2.0, 4.0] if element in FLOAT_FORMATS else [0, 1, 5, 64, -1, -16]
        return rng.choice(small) if rng.random() < 0.6 else random_value(rng, element)

    values = [decode(encode(draw(), element), element) for _ in range(count or 1)]
    values = values[:1] * len(values) if rng.random() < 0.6 else values
    texts = [literal(value, element) for value in values]
    text = "<" + ", ".join(f"{element} {each}" for each in texts) + ">" if count else texts[0]
    if index == 1 and 0 in values and re.search("[su](div|rem)", case.text):
        return case  # dividing by a constant zero is undefined in every element

    def reference(*operands):
        lists = [each if isinstance(each, list) else [each] for each in operands]
        result = expected(case, [*lists[:index], values, *lists[index + 1 :]])
        return result if split_type(case.result)[1] else result[0]

    text = re.sub(rf"%{'abc'[index]}\b", text, case.text)
    return dataclasses.replace(case, text=text, reference=reference, whole=True)


def cases_of(type):
    element = split_type(type)[0]
    if element in FLOAT_FORMATS:
        yield from test_floats.arithmetic_cases(type, element)
        yield from test_floats.inspection_cases(type, element)
        yield from test_floats.conversion_cases(type, element)
    else:
        yield from test_integers.cases_for([type], test_integers.plain_cases, test_integers.intrinsic_cases)
        yield from test_integers.division_cases(type, width(element))
    if element != type:
        yield from test_vectors.element_cases(type)


@settings(("gfx1250", False, 3))
@pytest.mark.parametrize(
    "type",
    ["i8", "i32", "i64", "half", "float", "double", "<3 x i16>", "<3 x half>", "<2 x bfloat>", "<2 x float>"],
)
def test_one_constant_operand(type, setting):
    rng = random.Random(f"{type} {setting}")
    cases = [with_constant(case, rng, rng.randrange(len(case.params))) for case in cases_of(type)]
    check(cases, setting, rows=3 if setting[1] else 16)
