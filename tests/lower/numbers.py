"""Test values of any scalar type, and exact arithmetic on them that shares nothing with the compiler."""

import math
import re
from fractions import Fraction

# Name: (bits of exponent, bits of fraction)
FLOAT_FORMATS = {"half": (5, 10), "bfloat": (8, 7), "float": (8, 23), "double": (11, 52)}


def split_type(type):
    """(element, count), where a scalar has the count 0."""
    match = re.fullmatch(r"<(\d+) x (\w+)>", type)
    return (match[2], int(match[1])) if match else (type, 0)


def width(element):
    return 1 + sum(FLOAT_FORMATS[element]) if element in FLOAT_FORMATS else int(element[1:])


def signed(number, bits):
    return number - (1 << bits) if number >> bits - 1 else number


def min_exponent(format):
    """Of a normal number."""
    return 2 - (1 << FLOAT_FORMATS[format][0] - 1)


def ulp(number, format):
    exponent = max(math.frexp(number)[1] - 1, min_exponent(format)) if number else min_exponent(format)
    return math.ldexp(1, exponent - FLOAT_FORMATS[format][1])


def rounded(number, format):
    """The nearest number of a format to a float, int or Fraction, with ties to even."""
    if isinstance(number, float) and (number == 0 or not math.isfinite(number)):
        return number
    if number == 0:
        return 0.0
    size = abs(Fraction(number))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    scale = max(exponent, min_exponent(format)) - FLOAT_FORMATS[format][1]
    units = round(size / Fraction(2) ** scale)
    overflows = units.bit_length() + scale > 2 - min_exponent(format)
    result = math.inf if overflows else math.ldexp(units, scale)
    return -result if number < 0 else result


def decode(bits, element):
    if element not in FLOAT_FORMATS:
        return bits
    exponent_bits, fraction_bits = FLOAT_FORMATS[element]
    top, fraction = divmod(bits, 1 << fraction_bits)
    negative, exponent = divmod(top, 1 << exponent_bits)
    if exponent == (1 << exponent_bits) - 1:
        size = math.nan if fraction else math.inf
    else:
        mantissa = fraction | (exponent > 0) << fraction_bits
        size = math.ldexp(mantissa, max(exponent, 1) - 1 + min_exponent(element) - fraction_bits)
    return -size if negative else size


def encode(number, element):
    if element not in FLOAT_FORMATS:
        return int(number) % (1 << width(element))
    exponent_bits, fraction_bits = FLOAT_FORMATS[element]
    number = float(rounded(number, element))
    size, infinity = abs(number), (1 << exponent_bits) - 1 << fraction_bits
    if math.isfinite(size):
        unit = ulp(size, element)
        bits = int(size / unit) + (math.frexp(unit)[1] - math.frexp(ulp(0, element))[1] << fraction_bits)
    else:
        bits = infinity | math.isnan(size) << fraction_bits - 1
    return bits | (math.copysign(1, number) < 0) << width(element) - 1


def _random_integer(rng, bits):
    length = rng.choice([bits, rng.randint(1, bits)])
    power = 1 << rng.randrange(bits)
    # The last is near a tie for some float format.
    tie = (rng.getrandbits(precision := rng.choice([8, 11, 24, 53])) | 1 << precision - 1) * 2 + 1
    choices = [0, 1, 1 << bits - 1, (1 << bits - 1) - 1, power, power - 1, tie * power + rng.randint(-1, 1)]
    number = rng.choice(choices) if rng.random() < 0.35 else rng.getrandbits(length)
    return -number if rng.random() < 0.3 else number


def _random_float(rng, format):
    smallest, normal = ulp(0, format), 2.0 ** min_exponent(format)
    largest = decode(encode(math.inf, format) - 1, format)
    edges = [0.0, math.inf, math.nan, 1.0, 0.5, smallest, normal, normal - smallest, largest]
    tie_bits = rng.choice([8, 11, 24])
    tie = math.ldexp(rng.getrandbits(tie_bits) * 2 + 1, rng.choice([0, -25, -134, -150, -tie_bits]))
    number = rng.choice(
        [
            rng.choice(edges),
            rng.choice(edges),
            decode(rng.getrandbits(width(format)), format),
            decode(rng.getrandbits(FLOAT_FORMATS[format][1]), format),
            rng.uniform(0, 4),
            rng.uniform(0, 120),
            rng.randrange(9) / 2,
            math.ldexp(rng.random(), rng.randrange(130)),
            2.0 ** rng.choice([7, 8, 15, 16, 31, 32, 63, 64, 127]),
            tie,
        ]
    )
    number = rounded(number, format)
    if 0 < number < largest and rng.random() < 0.3:
        number = decode(encode(number, format) + rng.choice([-1, 1]), format)
    return -number if rng.random() < 0.4 else number


def random_value(rng, element):
    """Often an edge case."""
    if element in FLOAT_FORMATS:
        return _random_float(rng, element)
    return _random_integer(rng, width(element)) % (1 << width(element))
