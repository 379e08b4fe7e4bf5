"""Rough prices of low operations, for passes that weigh one form against another."""

from __future__ import annotations

from llvm2amd.ir.core import Value

# Parts of tuples and source modifiers take no instruction of their own.
FREE = frozenset(
    {"collect", "extract", "freeze", "flag", "input"}
    | {f"{name}.{suffix}" for name in ("fneg", "fabs") for suffix in ("f16", "f32", "f64")}
)
_SEVERAL = {"add.i64": 2, "sub.i64": 2, "mul.i64": 5, "address": 3}


def instructions(value: Value) -> int:
    return 0 if value.op in FREE else _SEVERAL.get(value.op, 1)


def registers(value: Value) -> int:
    """How many vector registers it occupies."""
    return value.type.bits >> 5 if value.divergent else 0
