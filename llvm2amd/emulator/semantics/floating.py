"""Floating-point arithmetic and conversions, for the vector unit and the scalar one.

Transcendentals are correctly rounded, where hardware may be one unit off. The double-precision
approximations are cut to 28 bits, so that code which fails to refine them gets a wrong answer here too.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from llvm2amd.emulator.alu import OPERATIONS, Function, operation, register
from llvm2amd.emulator.numbers import (
    KINDS,
    NEAREST_EVEN,
    TOWARD_ZERO,
    Array,
    bits_of,
    choose,
    fma,
    is_signalling,
    maximum,
    minimum,
    prefer_numbers,
    quieten,
    to_bits,
    to_integer,
)
from llvm2amd.emulator.semantics.integer import chain, pack, swapped, uniform

_APPROXIMATION_BITS = 28


def _double(value: Array) -> Array:
    return value.astype(np.float64)


def _prefer_signals(pick: Function, a: Array, b: Array) -> Array:
    """In IEEE mode a signalling NaN beats a number, though a quiet one does not."""
    result = prefer_numbers(pick, a, b)
    if not np.count_nonzero(np.isnan(a) | np.isnan(b)):
        return result
    return np.where(is_signalling(a), quieten(a), np.where(is_signalling(b), quieten(b), result))


def _median(least: Function, greatest: Function, a: Array, b: Array, c: Array) -> Array:
    middle = greatest(least(a, b), least(greatest(a, b), c))
    return choose(np.isnan(a) | np.isnan(b) | np.isnan(c), least(least(a, b), c), middle)


def _selections(least: Function, greatest: Function) -> dict[str, tuple[int, Function]]:
    return {
        "min": (2, least),
        "max": (2, greatest),
        "min3": (3, chain(least, least)),
        "max3": (3, chain(greatest, greatest)),
        "minmax": (3, chain(least, greatest)),
        "maxmin": (3, chain(greatest, least)),
        "med3": (3, partial(_median, least, greatest)),
    }


_NUMBER_SELECTIONS = _selections(partial(prefer_numbers, minimum), partial(prefer_numbers, maximum))
_IEEE_SELECTIONS = _selections(partial(_prefer_signals, minimum), partial(_prefer_signals, maximum))


def _fraction(value: Array) -> Array:
    below_one = np.nextafter(value.dtype.type(1), value.dtype.type(0))
    result: Array = np.minimum(value - np.floor(value), below_one)
    return result


def _sine(turns: Array) -> Array:
    """Reduced to a quarter turn exactly, so that the zeros are true zeros."""
    reduced = turns - np.rint(turns)
    reduced = np.where(abs(reduced) > 0.25, np.copysign(0.5, reduced) - reduced, reduced)
    return np.where(turns == 0, turns, np.sin(math.tau * reduced))


def _cosine(turns: Array) -> Array:
    result: Array = np.sin(math.tau * (0.25 - abs(turns - np.rint(turns))))
    return result


def _approximately(function: Function, value: Array) -> Array:
    """Next to a power of two the result stays exact, since Newton's method could not recover it."""
    exact = function(value)
    mantissa, exponent = np.frexp(exact)
    cut = np.ldexp(np.rint(np.ldexp(mantissa, _APPROXIMATION_BITS)), -_APPROXIMATION_BITS)
    return choose(abs(cut) == 0.5, exact, np.ldexp(cut, exponent))


_ARITHMETIC: dict[str, tuple[int, Function]] = {
    "add": (2, np.add),
    "sub": (2, np.subtract),
    "subrev": (2, swapped(np.subtract)),
    "mul": (2, np.multiply),
    **dict.fromkeys(("fma", "fma_legacy", "fmac", "fmaak", "fmamk"), (3, fma)),
    "floor": (1, np.floor),
    "ceil": (1, np.ceil),
    "trunc": (1, np.trunc),
    "rndne": (1, np.rint),
    "fract": (1, _fraction),
    "frexp_mant": (1, lambda a: np.frexp(a)[0]),
    "minimum": (2, minimum),
    "maximum": (2, maximum),
    "minimum3": (3, chain(minimum, minimum)),
    "maximum3": (3, chain(maximum, maximum)),
    "minimummaximum": (3, chain(minimum, maximum)),
    "maximumminimum": (3, chain(maximum, minimum)),
}
_TRANSCENDENTALS: dict[str, Function] = {
    "rcp": np.reciprocal,
    "rcp_iflag": np.reciprocal,
    "sqrt": np.sqrt,
    "rsq": lambda a: 1 / np.sqrt(a),
    **dict.fromkeys(("exp", "exp_legacy"), np.exp2),
    **dict.fromkeys(("log", "log_legacy"), np.log2),
    "sin": _sine,
    "cos": _cosine,
    "tanh": np.tanh,
}
_KEEP_DENORMALS = ("sin", "cos", "tanh")  # the other single-precision transcendentals always flush

for _kind in ("f16", "bf16", "f32", "f64"):
    for _name, (_count, _function) in _ARITHMETIC.items():
        operation(f"v_{_name}_{_kind} s_{_name}_{_kind}", uniform(_kind, _count), _function)
    for _name, (_count, _function) in _NUMBER_SELECTIONS.items():
        _names = f"v_{_name}_{_kind} s_{_name}_{_kind}"
        operation(_names, uniform(_kind, _count), _function, ieee_function=_IEEE_SELECTIONS[_name][1])
    for _name, _function in _TRANSCENDENTALS.items():
        operation(
            f"v_{_name}_{_kind} v_s_{_name}_{_kind}",
            uniform(_kind, 1),
            partial(_approximately if _kind == "f64" else lambda f, a: f(_double(a)), _function),
            denormals="flush" if _kind == "f32" and _name not in _KEEP_DENORMALS else "mode",
        )
    _integer = "i16" if _kind == "f16" else "i32"
    operation(f"v_ldexp_{_kind}", f"{_kind} {_integer} -> {_kind}", lambda a, b: np.ldexp(_double(a), b))
    operation(
        f"v_frexp_exp_{_integer}_{_kind}",
        f"{_kind} -> {_integer}",
        lambda a: np.where(np.isfinite(a), np.frexp(a)[1], 0),
    )


def _unfused(a: Array, b: Array, c: Array) -> Array:
    product = a * b
    result: Array = np.where(abs(product) < np.finfo(a.dtype).smallest_normal, product * 0, product) + c
    return result


def _zero_wins(function: Function, a: Array, b: Array, *rest: Array) -> Array:
    """DirectX 9's rule: zero times anything is +0."""
    zero = (a == 0) | (b == 0)
    result: Array = function(np.where(zero, 0, a), np.where(zero, 0, b), *rest)
    return result


def _lighting(a: Array, b: Array, c: Array) -> Array:
    lowest = np.finfo(np.float32).min
    return np.where((b > lowest) & (c > 0), _zero_wins(np.multiply, a, b), lowest)


def _by_major_axis(choices: Function, x: Array, y: Array, z: Array) -> Array:
    on_x, on_y, on_z = choices(x, y, z)
    return choose((abs(z) >= abs(x)) & (abs(z) >= abs(y)), on_z, choose(abs(y) >= abs(x), on_y, on_x))


for _kind in ("f16", "f32"):
    _names = " ".join(f"v_{name}_{_kind}" for name in ("mad", "mad_legacy", "mac", "madak", "madmk"))
    operation(_names, uniform(_kind, 3), _unfused, denormals="flush")
operation("v_mad_legacy_f32", uniform("f32", 3), partial(_zero_wins, _unfused), denormals="flush")
operation("v_mul_dx9_zero_f32", uniform("f32", 2), partial(_zero_wins, np.multiply))
operation("v_fma_dx9_zero_f32 v_fmac_dx9_zero_f32", uniform("f32", 3), partial(_zero_wins, fma))
operation("v_mullit_f32", uniform("f32", 3), _lighting)
_CUBE_MAP: dict[str, Function] = {
    "id": lambda x, y, z: (0.0 + (x < 0), 2.0 + (y < 0), 4.0 + (z < 0)),
    "sc": lambda x, y, z: (np.where(x < 0, z, -z), x, np.where(z < 0, -x, x)),
    "tc": lambda x, y, z: (-y, np.where(y < 0, -z, z), -y),
    "ma": lambda x, y, z: (2 * x, 2 * y, 2 * z),
}
for _name, _function in _CUBE_MAP.items():
    operation(f"v_cube{_name}_f32", uniform("f32", 3), partial(_by_major_axis, _function))


# Conversions.


def _normalised(dtype: str, value: Array) -> Array:
    scaled = np.clip(_double(value), -1, 1) * np.iinfo(dtype).max
    return to_integer(np.rint(scaled), dtype)


def _pair(convert: Function, low: Array, high: Array) -> Array:
    return pack(16, convert(low), convert(high))


def _insert_byte(value: Array, position: Array, old: Array) -> Array:
    shift = 8 * (position & 3)
    result: Array = old & ~(0xFF << shift) | to_integer(value, "u1") << shift
    return result


for _result, _source in (("f16", "f32"), ("f32", "f16"), ("f32", "bf16"), ("f32", "f64"), ("f64", "f32")):
    _names = f"v_cvt_{_result}_{_source} s_cvt_{_result}_{_source}"
    operation(_names, f"{_source} -> {_result}", _double, any_rounding=True)
for _float, _width in (("f16", 16), ("f32", 32), ("f64", 32)):
    for _integer in (f"i{_width}", f"u{_width}"):
        _names = f"v_cvt_{_float}_{_integer} s_cvt_{_float}_{_integer}"
        operation(_names, f"{_integer} -> {_float}", _double, any_rounding=True)
        _names = f"v_cvt_{_integer}_{_float} s_cvt_{_integer}_{_float}"
        operation(_names, f"{_float} -> {_integer}", partial(to_integer, dtype=KINDS[_integer].dtype))
for _byte in range(4):
    operation(
        f"v_cvt_f32_ubyte{_byte}", "u32 -> f32", partial(lambda n, a: _double(a >> 8 * n & 0xFF), _byte)
    )
for _integer in ("i16", "u16"):
    _normalise = partial(_normalised, KINDS[_integer].dtype)
    _truncate = partial(to_integer, dtype=KINDS[_integer].dtype)
    operation(f"v_cvt_norm_{_integer}_f16", f"f16 -> {_integer}", _normalise)
    operation(f"v_cvt_pk_norm_{_integer}_f16", "f16 f16 -> u32", partial(_pair, _normalise))
    operation(f"v_cvt_pk_norm_{_integer}_f32", "f32 f32 -> u32", partial(_pair, _normalise))
    operation(f"v_cvt_pk_{_integer}_f32", "f32 f32 -> u32", partial(_pair, _truncate))
for _name, _kind, _rounding in (
    ("v_cvt_pk_rtz_f16_f32", "f16", TOWARD_ZERO),
    ("v_cvt_pk_f16_f32", "f16", NEAREST_EVEN),
    ("v_cvt_pk_bf16_f32", "bf16", NEAREST_EVEN),
):
    operation(_name, "f32 f32 -> u32", partial(_pair, partial(to_bits, KINDS[_kind], rounding=_rounding)))
register("s_cvt_pk_rtz_f16_f32", OPERATIONS["v_cvt_pk_rtz_f16_f32"])
operation("s_cvt_hi_f32_f16", "u32 -> f32", lambda a: (a >> 16).astype(np.uint16).view(np.float16))
operation("v_pack_b32_f16", "f16 f16 -> u32", partial(_pair, bits_of))
operation("v_cvt_floor_i32_f32", "f32 -> i32", lambda a: to_integer(np.floor(a), "i4"))
operation("v_cvt_nearest_i32_f32", "f32 -> i32", lambda a: to_integer(np.floor(_double(a) + 0.5), "i4"))
operation("v_cvt_off_f32_i4", "i32 -> f32", lambda a: (a << 28 >> 28) / 16)
operation("v_cvt_pk_u8_f32", "f32 u32 u32 -> u32", _insert_byte)
operation("v_cvt_pkaccum_u8_f32", "f32 u32 u32 -> u32", _insert_byte)
