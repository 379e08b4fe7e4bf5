"""Arithmetic on bit patterns, which are kept as unsigned Python integers."""

from __future__ import annotations


def signed(bits: int, width: int) -> int:
    """Read an unsigned bit pattern as two's complement."""
    return bits - (1 << width) if bits >> (width - 1) else bits


def low_mask(width: int) -> int:
    """That many ones from bit 0 up: 8 gives 0xff."""
    return (1 << width) - 1


def is_low_mask(bits: int) -> bool:
    """Ones from bit 0 up, such as 0xff."""
    return bits > 0 and (bits & (bits + 1)) == 0


def lowest_set_bit(bits: int) -> int:
    """The position of the lowest one, or -1 if there is none."""
    return (bits & -bits).bit_length() - 1


def lowest_bit(number: int, limit: int) -> int:
    """The largest power of two, up to the limit, that divides the number."""
    number |= limit
    return number & -number
