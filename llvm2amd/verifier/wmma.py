"""The spacing around WMMA and SWMMAC, on gfx11 and later.

The manuals' tables are under "Requirements for WMMA data hazards". The figures for gfx1250 are llc's.
"""

from __future__ import annotations

from collections.abc import Iterator

from llvm2amd.target.features import CDNA5
from llvm2amd.target.processors import Target
from llvm2amd.verifier.operations import VECTORS, Kind, Operation
from llvm2amd.verifier.rules import VECTOR_SLOTS, Rule, spaced

_FIRST_NARROW_FORMAT = 2  # in matrix_a_fmt and matrix_b_fmt; those below have 8 bits
_MOST_SLOTS = 9


def rules(target: Target) -> Iterator[Rule]:
    table = f"{target.family} ISA, WMMA data hazards"
    matrix, slots = Kind.MATRIX, VECTOR_SLOTS
    if target.family != CDNA5:
        yield spaced("wmma-factor", matrix, matrix, 1, table, when=_feeds_factor, measure=slots)
        return
    for name, second, distance, when in (
        ("wmma-factor", matrix, _after_shadow, _feeds_factor),
        ("wmma-result", Kind.VALU, _shadow, _valu_touches_result),
        ("wmma-overwrite-factor", Kind.VALU, _shadow, _valu_overwrites_factor),
        ("wmma-overwrite-c", Kind.VALU, _shadow, _valu_overwrites_wider_c),
    ):
        yield spaced(
            name, matrix, second, distance, table, when=when, after=_is_xdl, measure=slots, reach=_MOST_SLOTS
        )


def _is_xdl(does: Operation) -> bool:
    return does.op.xdl


def _shadow(first: Operation, second: Operation) -> int:
    """How many VALU instructions run while a matrix instruction is still at work."""
    formats = (first.inst.mods.get(name, 0) for name in ("matrix_a_fmt", "matrix_b_fmt"))
    slow = "_iu" in first.name or ("f8f6f4" in first.name and min(formats) < _FIRST_NARROW_FORMAT)
    return (2 if first.name.startswith("v_swmmac") else 4) * (2 if slow else 1)


def _after_shadow(first: Operation, second: Operation) -> int:
    return _shadow(first, second) + 1


def _factors(does: Operation) -> int:
    index = does.operand("src2") if does.name.startswith("v_swmmac") else 0
    return does.operand("src0") | does.operand("src1") | index


def _feeds_factor(first: Operation, second: Operation) -> int:
    return first.writes & _factors(second)


def _valu_writes(does: Operation) -> int:
    return 0 if Kind.MATRIX in does.kinds else does.writes & VECTORS


def _valu_touches_result(first: Operation, second: Operation) -> object:
    return Kind.MATRIX not in second.kinds and first.writes & (second.reads | second.writes)


def _valu_overwrites_factor(first: Operation, second: Operation) -> int:
    return _factors(first) & _valu_writes(second)


def _valu_overwrites_wider_c(first: Operation, second: Operation) -> object:
    """Reported, and in no table: a C that is wider than the result is still being read."""
    c = first.operand("src2")
    return c.bit_count() > first.writes.bit_count() and c & _valu_writes(second)
