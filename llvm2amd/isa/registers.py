"""Physical registers, numbered in one flat space that is the same on every processor."""

from __future__ import annotations

SGPR_COUNT = 106
VGPR0 = 256
AGPR0 = 1280
REGISTER_END = 1536


class Reg:
    """`size` consecutive 32-bit registers. Make one with `reg`, so that `is` compares them.

    Below 256 the index is gfx9/gfx10's operand code (so M0 is 124 and null 125 everywhere).
    """

    __slots__ = ("high", "index", "mask", "size", "units", "vector")

    def __init__(self, index: int, size: int, high: bool) -> None:
        self.index = index
        self.size = size
        self.high = high  # only the upper 16 bits, as in `v1.h`
        self.vector = index >= VGPR0
        self.units = tuple(range(index, index + size))
        self.mask = ((1 << size) - 1) << index

    def __repr__(self) -> str:
        if name := SPECIAL_NAMES.get((self.index, self.size)):
            return name
        prefix, base = next(file for file in _FILES if self.index >= file[1])
        first = self.index - base
        if self.size > 1:
            return f"{prefix}[{first}:{first + self.size - 1}]"
        return f"{prefix}{first}{'.h' if self.high else ''}"


_SINGLES = [Reg(index, 1, False) for index in range(REGISTER_END)]
_INTERNED: dict[int, Reg] = {}


def reg(index: int, size: int = 1, high: bool = False) -> Reg:
    if size == 1 and not high and 0 <= index < REGISTER_END:
        return _SINGLES[index]
    key = (index << 12) | (size << 1) | int(high)  # a number is faster to look up than a tuple
    return _INTERNED.get(key) or _INTERNED.setdefault(key, Reg(index, size, high))


def sgpr(number: int, size: int = 1) -> Reg:
    return reg(number, size)


def vgpr(number: int, size: int = 1) -> Reg:
    return reg(VGPR0 + number, size)


def agpr(number: int, size: int = 1) -> Reg:
    return reg(AGPR0 + number, size)


def ttmp(number: int, size: int = 1) -> Reg:
    return reg(108 + number, size)


VCC, VCC_LO, VCC_HI = reg(106, 2), reg(106), reg(107)
M0, NULL = reg(124), reg(125)
EXEC, EXEC_LO, EXEC_HI = reg(126, 2), reg(126), reg(127)
SHARED_BASE, PRIVATE_BASE = reg(235, 2), reg(237, 2)
SCC = reg(253)

_FILES = (("a", AGPR0), ("v", VGPR0), ("ttmp", 108), ("s", 0))
_APERTURES = {
    230: "src_flat_scratch_base_lo",
    235: "src_shared_base",
    236: "src_shared_limit",
    237: "src_private_base",
    238: "src_private_limit",
}
SPECIAL_NAMES = {
    (106, 2): "vcc",
    (106, 1): "vcc_lo",
    (107, 1): "vcc_hi",
    (124, 1): "m0",
    (125, 1): "null",
    (125, 2): "null",
    (126, 2): "exec",
    (126, 1): "exec_lo",
    (127, 1): "exec_hi",
    **{(index, size): name for index, name in _APERTURES.items() for size in (1, 2)},
    (231, 1): "src_flat_scratch_base_hi",
    (251, 1): "src_vccz",
    (252, 1): "src_execz",
    (253, 1): "src_scc",
}
