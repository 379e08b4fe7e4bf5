"""Fused multiply-adds."""

from __future__ import annotations

from llvm2amd.ir.core import CONTRACT, Value
from llvm2amd.ir.low_ops import FLOATS, PACKED_FLOATS
from llvm2amd.passes.optimize.fusions.operands import both_ways, same_loop
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules

RULES = Rules()


@RULES.on(*(f"fadd.{suffix}" for suffix in FLOATS | PACKED_FLOATS))
def multiply_add(value: Value, b: Rewriter) -> Value | None:
    if not value.flags & CONTRACT:
        return None
    suffix = value.op[len("fadd") :]
    fmul, fneg = "fmul" + suffix, "fneg" + suffix
    choices = both_ways(value)
    # Prefer the product that nothing else needs.
    for term, addend in choices if choices[0][0].uses <= choices[1][0].uses else reversed(choices):
        product = term.args[0] if term.op == fneg else term
        if product.op == fmul and product.flags & CONTRACT and same_loop(product, b):
            x, y = product.args
            return b.make(
                "fma" + suffix, x if product is term else b.make(fneg, x), y, addend, flags=value.flags
            )
    return None
