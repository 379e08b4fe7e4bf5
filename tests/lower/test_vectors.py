"""Moving elements about: indices, shuffles, bitcasts, aggregates, phis, calls and reductions."""

import functools
import math
import operator
import random

import pytest

from tests.lower.harness import Case, call, check, settings
from tests.lower.numbers import rounded, signed, split_type, width

TYPES = (
    "<5 x i1>",
    "<3 x i8>",
    "<9 x i8>",
    "<3 x i16>",
    "<2 x i16>",
    "<7 x half>",
    "<3 x i24>",
    "<6 x i32>",
    "<3 x double>",
)


def element_cases(type):
    element, count = split_type(type)

    def position(rng):
        return rng.randrange(count)

    def insert(values, new, index):
        return [*values[:index], new, *values[index + 1 :]]

    for index in ("i8", "i64"):
        text = f"extractelement {type} %a, {index} %b"
        yield Case(element, (type, index), text, operator.getitem, {1: position}, whole=True)
    text = f"insertelement {type} %a, {element} %b, i32 "
    yield Case(type, (type, element, "i32"), text + "%c", insert, {2: position}, whole=True)
    yield Case(type, (type, element), text + "1", lambda values, new: insert(values, new, 1), whole=True)
    text = f"select i1 %a, {type} %b, {type} %c"
    yield Case(type, ("i1", type, type), text, lambda chosen, x, y: x if chosen else y, whole=True)


def shuffle_cases(type):
    (element, count), rng = split_type(type), random.Random(type)
    for length in (1, 2, 4, 4, 7, 12):
        mask = [rng.choice([None, *range(2 * count)]) for _ in range(length)]
        indices = ", ".join(f"i32 {'poison' if index is None else index}" for index in mask)

        def reference(x, y, mask=mask):
            return [None if index is None else (x + y)[index] for index in mask]

        for second, operand in (("%b", list), ("zeroinitializer", lambda y: [0] * len(y))):
            text = f"shufflevector {type} %a, {type} {second}, <{length} x i32> <{indices}>"
            yield Case(
                f"<{length} x {element}>",
                (type, type),
                text,
                lambda x, y, reference=reference, operand=operand: reference(x, operand(y)),
                whole=True,
            )


def aggregate_cases(type):
    whole = f"{{i8, [2 x {type}], i64}}"
    text = f"""%x = insertvalue {whole} zeroinitializer, {type} %b, 1, 1;
        %y = insertvalue {whole} poison, {type} %c, 1, 1;
        %z = select i1 %a, {whole} %x, {whole} %y; %f = freeze {whole} %z; extractvalue {whole} %f, 1, 1"""
    yield Case(type, ("i1", type, type), text, lambda chosen, x, y: x if chosen else y, whole=True)


def loop_cases(type):
    """Two values change places on each trip."""
    text = f"""br label %before; before:; br label %loop; loop:;
        %x = phi {type} [%a, %before], [%y, %loop]; %y = phi {type} [%b, %before], [%x, %loop];
        %i = phi i32 [0, %before], [%next, %loop]; %next = add i32 %i, 1; %more = icmp ult i32 %i, %c;
        br i1 %more, label %loop, label %after; after:; freeze {type} %x"""
    trips = {2: lambda rng: rng.randrange(4)}
    yield Case(type, (type, type, "i32"), text, lambda x, y, n: y if n % 2 else x, trips, whole=True)


@settings(("gfx942", False, 3), ("gfx1201", True, 3))
@pytest.mark.parametrize("type", TYPES)
def test_moving_elements(type, setting):
    cases = [*element_cases(type), *shuffle_cases(type), *aggregate_cases(type), *loop_cases(type)]
    check(cases, setting, rows=4 if setting[1] else 32)


@settings(("gfx950", False, 3), ("gfx1100", True, 0))
def test_scalars_in_phis_and_aggregates(setting):
    types = ("i1", "i8", "half", "i40", "double", "i128", "<2 x i80>")
    check([case for type in types for case in (*aggregate_cases(type), *loop_cases(type))], setting)


def regroup(source, result):
    """The reference for a bitcast of a value that has been doubled, so that spare bits are dirty."""
    size, new_size, count = width(split_type(source)[0]), width(split_type(result)[0]), split_type(result)[1]

    def reference(values):
        values = values if isinstance(values, list) else [values]
        bits = sum((value + value) % (1 << size) << index * size for index, value in enumerate(values))
        return [bits >> index * new_size for index in range(count)] if count else bits

    return reference


@settings(("gfx942", False, 3), ("gfx1201", True, 3))
def test_bitcasts(setting):
    shapes = [
        ("i96", "<12 x i8>", "<6 x i16>", "<4 x i24>", "<2 x i48>", "<3 x i32>"),
        ("i24", "<3 x i8>", "<24 x i1>", "<2 x i12>"),
        ("i1", "<1 x i1>"),
        ("<2 x i64>", "<8 x i16>", "i128"),
    ]
    cases = [
        Case(to, (of,), f"%x = add {of} %a, %a; bitcast {of} %x to {to}", regroup(of, to), whole=True)
        for shape in shapes
        for of in shape
        for to in shape
        if of != to
    ]
    check(cases, setting, rows=4 if setting[1] else 32)


def reduction_cases():
    for type in ("<4 x i1>", "<5 x i8>", "<4 x i32>", "<3 x i64>"):
        element = split_type(type)[0]
        read = functools.partial(signed, bits=width(element))
        functions = {"add": sum, "mul": math.prod, "umin": min, "umax": max}
        functions |= {"smin": functools.partial(min, key=read), "smax": functools.partial(max, key=read)}
        for name in ("and", "or", "xor"):
            functions[name] = functools.partial(functools.reduce, getattr(operator, f"__{name}__"))
        for name, function in functions.items():
            yield Case(element, (type,), call(f"vector.reduce.{name}", element, type), function, whole=True)
    for element in ("i8", "i32", "i64"):
        text = f"call {element} @llvm.experimental.cttz.elts.{element}.v4i1(<4 x i1> %a, i1 false)"
        yield Case(element, ("<4 x i1>",), text, lambda flags: [*flags, 1].index(1), whole=True)
    for element in ("half", "float"):
        type, draw = f"<5 x {element}>", dict.fromkeys((0, 1), lambda rng: rng.uniform(-3, 3))
        for name, step in {"fadd": operator.add, "fmul": operator.mul}.items():

            def in_order(start, values, step=step, element=element):
                return functools.reduce(lambda x, y: rounded(step(x, y), element), values, start)

            text = call(f"vector.reduce.{name}", element, element, type)
            yield Case(element, (element, type), text, in_order, draw, whole=True)
        for name, function in {"fmin": min, "fmax": max, "fminimum": min, "fmaximum": max}.items():
            yield Case(
                element, (type,), call(f"vector.reduce.{name}", element, type), function, draw, whole=True
            )


@settings(("gfx950", False, 3), ("gfx1201", True, 3))
def test_reductions(setting):
    check(list(reduction_cases()), setting)
