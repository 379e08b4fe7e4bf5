"""Conversions between floats and integers of 16 bits or more, for the vector unit and the scalar one."""

from __future__ import annotations

from functools import partial

import numpy as np

from llvm2amd.emulator.alu import (
    Function,
    build_operation,
    clamped,
    describe,
    operation,
)
from llvm2amd.emulator.numbers import (
    KINDS,
    NEAREST_EVEN,
    TOWARD_ZERO,
    Array,
    as_double,
    bits_of,
    join_fields,
    to_bits,
    to_integer,
)
from llvm2amd.emulator.site import Action, Site, semantics


def _normalised(dtype: str, value: Array) -> Array:
    scaled = np.clip(as_double(value), -1, 1) * np.iinfo(dtype).max
    return to_integer(np.rint(scaled), dtype)


def _pair(convert: Function, low: Array, high: Array) -> Array:
    return join_fields(16, convert(low), convert(high))


def _insert_byte(value: Array, position: Array, old: Array) -> Array:
    shift = 8 * (position & 3)
    result: Array = (old & ~(0xFF << shift)) | to_integer(value, "u1") << shift
    return result


for _result, _source in (("f16", "f32"), ("f32", "f16"), ("f32", "bf16"), ("f32", "f64"), ("f64", "f32")):
    _names = f"v_cvt_{_result}_{_source} s_cvt_{_result}_{_source}"
    operation(_names, f"{_source} -> {_result}", as_double, any_rounding=True)
for _float, _width in (("f16", 16), ("f32", 32), ("f64", 32)):
    for _integer in (f"i{_width}", f"u{_width}"):
        _names = f"v_cvt_{_float}_{_integer} s_cvt_{_float}_{_integer}"
        operation(_names, f"{_integer} -> {_float}", as_double, any_rounding=True)
        _names = f"v_cvt_{_integer}_{_float} s_cvt_{_integer}_{_float}"
        operation(_names, f"{_float} -> {_integer}", partial(to_integer, dtype=KINDS[_integer].dtype))
for _byte in range(4):
    operation(
        f"v_cvt_f32_ubyte{_byte}",
        "u32 -> f32",
        partial(lambda n, a: as_double(a >> (8 * n) & 0xFF), _byte),
        any_rounding=True,
    )
for _integer in ("i16", "u16"):
    _normalise = partial(_normalised, KINDS[_integer].dtype)
    _truncate = partial(to_integer, dtype=KINDS[_integer].dtype)
    operation(f"v_cvt_norm_{_integer}_f16", f"f16 -> {_integer}", _normalise)
    operation(f"v_cvt_pk_norm_{_integer}_f16", "f16 f16 -> u32", partial(_pair, _normalise))
    operation(f"v_cvt_pk_norm_{_integer}_f32", "f32 f32 -> u32", partial(_pair, _normalise))
    operation(f"v_cvt_pk_{_integer}_f32", "f32 f32 -> u32", partial(_pair, _truncate))
operation(
    "s_cvt_hi_f32_f16",
    "u32 -> f32",
    lambda a: (a >> 16).astype(np.uint16).view(np.float16),
    any_rounding=True,
)
operation("v_pack_b32_f16", "f16 f16 -> u32", partial(_pair, bits_of))
operation("v_cvt_floor_i32_f32", "f32 -> i32", lambda a: to_integer(np.floor(a), "i4"))
operation("v_cvt_nearest_i32_f32", "f32 -> i32", lambda a: to_integer(np.floor(as_double(a) + 0.5), "i4"))
operation("v_cvt_off_f32_i4", "i32 -> f32", lambda a: ((a << 28) >> 28) / 16, any_rounding=True)
operation("v_cvt_pk_u8_f32 v_cvt_pkaccum_u8_f32", "f32 u32 u32 -> u32", _insert_byte)


@semantics("[sv]_cvt_pk_(rtz_f16|b?f16)_f32")
def _to_packed_floats(site: Site) -> Action:
    """The opcode chooses the rounding, whatever the mode."""
    kind = KINDS["bf16" if "bf16" in site.name else "f16"]
    rounding, clamp = TOWARD_ZERO if "rtz" in site.name else NEAREST_EVEN, site.mod("clamp")

    def convert(value: Array) -> Array:
        return to_bits(kind, clamped(site, value) if clamp else value, rounding)

    return build_operation(site, describe("f32 f32 -> u32", partial(_pair, convert)))
