"""LLVM 23's spellings of floating-point constants, as the bit patterns that LLVM 22 reads.

These are `f0x3F800000`, `-inf`, `+nan(0x3F)`, `0x1.8p+1`, and decimals that the type cannot hold exactly.
"""

from __future__ import annotations

import math
import re
import struct
from fractions import Fraction
from typing import NamedTuple


class _Format(NamedTuple):
    exponent_bits: int
    fraction_bits: int
    prefix: str = ""  # of a literal that gives the bits themselves; without one, they are given as a double's

    @property
    def infinity(self) -> int:
        return ((1 << self.exponent_bits) - 1) << self.fraction_bits

    @property
    def sign(self) -> int:
        return 1 << (self.exponent_bits + self.fraction_bits)


_SINGLE, _DOUBLE, _QUAD = _Format(8, 23), _Format(11, 52), _Format(15, 112, "0xL")
_FORMATS = {"half": _Format(5, 10, "0xH"), "bfloat": _Format(8, 7, "0xR"), "float": _SINGLE}
_FORMATS |= {"double": _DOUBLE, "fp128": _QUAD}

_TOKENS = re.compile(
    r""" "[^"]*" | ;.* | (?<![-+\w$.%@!\#]) (?:
        (?P<type>half|bfloat|float|double|fp128)
      | f0x(?P<bits>[0-9A-Fa-f]+)
      | (?P<sign>[-+])? (?:
            (?<=[-+]) (?P<special>inf|[qs]?nan) (?:\(0x(?P<payload>[0-9A-Fa-f]+)\))?
          | 0x (?P<whole>[0-9A-Fa-f]+) \. (?P<part>[0-9A-Fa-f]*) [pP] (?P<power>[-+]?\d{1,5})
          | (?P<decimal>\d{1,999}\.\d{0,999}(?:[eE][-+]?\d{1,4})?)
      )
    ) (?![\w.:]) """,
    re.VERBOSE,
)
# Each starts with plain text, for which a search is fast.
_SIGNS_OF_A_LITERAL = [re.compile(each) for each in (r"f0x", r"inf(?<=[-+]inf)", r"nan(?<=[-+qs]nan)")]
_SIGNS_OF_A_LITERAL.append(re.compile(r"\.(?<=[0-9A-Fa-f]\.)(?:(?=[0-9A-Fa-f]*[pP])|(?![A-DF-Za-df-z_]))"))


def respell_literals(text: str) -> str:
    signs = [sign.start() for each in _SIGNS_OF_A_LITERAL for sign in each.finditer(text)]
    starts = {text.rfind("\n", 0, sign) + 1 for sign in signs}
    pieces: list[str] = []
    position = 0
    for start in sorted(starts):
        end = text.find("\n", start) % (len(text) + 1)
        pieces += text[position:start], _respell_line(text[start:end])
        position = end
    return "".join(pieces) + text[position:]


def _respell_line(line: str) -> str:
    format_: _Format | None = None  # A literal has the type that was named last, as in `fmul half %x, 0.5`.

    def respell(token: re.Match[str]) -> str:
        nonlocal format_
        format_ = _FORMATS.get(token["type"], format_)
        bits = _bits(token, format_) if format_ else None
        return _spell(bits, format_) if format_ and bits is not None else token[0]

    return _TOKENS.sub(respell, line)


def _bits(token: re.Match[str], format_: _Format) -> int | None:
    """None if the token is no literal, or needs no change."""
    if token["bits"]:
        return int(token["bits"], 16) if len(token["bits"]) * 4 == format_.sign.bit_length() else None
    sign = format_.sign if token["sign"] == "-" else 0
    if token["special"]:
        quiet = 1 << (format_.fraction_bits - 1)
        payload = int(token["payload"] or "0", 16) % quiet
        return (
            sign | format_.infinity | {"inf": 0, "snan": payload or 1}.get(token["special"], quiet | payload)
        )
    if token["whole"]:
        power = int(token["power"]) - 4 * len(token["part"])
        size = _nearest(int(token["whole"] + token["part"], 16) * Fraction(2) ** power, format_)
    elif token["decimal"] and format_ is not _DOUBLE:
        size = _nearest(Fraction(token["decimal"]), format_)
    else:
        return None
    return sign | size if size < format_.infinity else None  # LLVM reports a number that is too large


def _nearest(size: Fraction, format_: _Format) -> int:
    if not size:
        return 0
    least = 2 - (1 << (format_.exponent_bits - 1))  # the exponent of the smallest normal number
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent = max(exponent - (size < Fraction(2) ** exponent), least)
    # The leading one adds to the exponent's field, and so does a carry from rounding.
    significand = round(size / Fraction(2) ** (exponent - format_.fraction_bits))
    return ((exponent - least) << format_.fraction_bits) + significand


def _spell(bits: int, format_: _Format) -> str:
    if format_ is _QUAD:
        return f"{format_.prefix}{bits % (1 << 64):016X}{bits >> 64:016X}"  # the low half comes first
    if format_.prefix:
        return f"{format_.prefix}{bits:04X}"
    return f"0x{_as_double(bits) if format_ is _SINGLE else bits:016X}"


def _as_double(bits: int) -> int:
    (value,) = struct.unpack("<f", bits.to_bytes(4, "little"))
    if not math.isnan(value):
        return int.from_bytes(struct.pack(">d", value))
    # The host's conversion would make a signalling NaN quiet.
    fraction = bits % (1 << _SINGLE.fraction_bits) << (_DOUBLE.fraction_bits - _SINGLE.fraction_bits)
    return (_DOUBLE.sign if bits & _SINGLE.sign else 0) | _DOUBLE.infinity | fraction
