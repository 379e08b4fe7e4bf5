"""An address as a sum of terms, modulo its width.

An extension is only carried into an operation that is known not to wrap, so the sum equals the
address wherever the address is not poison.
"""

from __future__ import annotations

from collections.abc import Callable

from llvm2amd.ir import ops
from llvm2amd.ir.bits import signed
from llvm2amd.ir.core import DISJOINT, NSW, NUW, Value
from llvm2amd.ir.op import Op
from llvm2amd.ir.types import I32, I64
from llvm2amd.passes.analysis.known_bits import INT32_MIN, MASK32, KnownBits, extension, unsigned_range

# A value and how it is widened to 64 bits: "zext", "sext", or "" if it has the sum's width.
Atom = tuple[Value, str]
Product = tuple[Atom, ...]
Terms = dict[Product, int]  # with their coefficients

# Whether to look inside an operation on two variables, given its extension and coefficient.
Policy = Callable[[Value, str, int], bool]

_MAX_STEPS = 40
# The operations that can be taken apart. An `or` or `xor` is a sum if its operands share no bit.
_KINDS = {kind.on(type): kind for kind in (ops.ADD, ops.SUB, ops.MUL, ops.SHL) for type in (I32, I64)}
_KINDS |= {ops.OR_I32: ops.OR, ops.XOR_I32: ops.OR}


class Sum:
    def __init__(self, terms: Terms, constant: int = 0) -> None:
        self.terms, self.constant = terms, constant

    def add(self, product: Product, coefficient: int) -> None:
        if not product:
            self.constant += coefficient
        elif total := self.terms.get(product, 0) + coefficient:
            self.terms[product] = total
        else:
            self.terms.pop(product, None)

    def add_multiple(self, other: Sum, factors: Product, coefficient: int) -> None:
        for product, scale in (*other.terms.items(), ((), other.constant)):
            self.add((*product, *factors), scale * coefficient)


def is_disjoint(value: Value, known: KnownBits) -> bool:
    """Is this `or` or `xor` an addition that carries nothing?"""
    return bool(value.flags & DISJOINT) or not known.ones(value.args[0]) & known.ones(value.args[1])


def _cannot_wrap(value: Value, kind: Op, widening: str, known: KnownBits) -> bool:
    if value.flags & (NSW if widening == "sext" else NUW):
        return True
    a_low, a_high = atom_range((value.args[0], widening), known)
    b_low, b_high = atom_range((value.args[1], widening), known)
    if kind is ops.ADD:
        ends = [a_low + b_low, a_high + b_high]
    elif kind is ops.SUB:
        ends = [a_low - b_high, a_high - b_low]
    elif kind is ops.SHL:
        ends = [a_low << (b_low % 32), a_high << (b_low % 32)]
    else:
        ends = [a_low * b_low, a_low * b_high, a_high * b_low, a_high * b_high]
    least = INT32_MIN if widening == "sext" else 0
    return least <= min(ends) and max(ends) <= least + MASK32


def operand_extension(value: Value, kind: Op, widening: str, known: KnownBits) -> str | None:
    """How to widen the operands so that the operation gives the widened result, if that can be done."""
    if kind is ops.OR:
        return widening if is_disjoint(value, known) else None
    if not widening:
        return widening
    choices = ("sext", "zext") if known.non_negative(value) else (widening,)
    return next((each for each in choices if _cannot_wrap(value, kind, each, known)), None)


def _number(value: Value, widening: str) -> int:
    return value.imm if widening == "zext" else signed(value.imm, value.type.bits)


class Expander:
    """`varies` says which values change in the loop at hand: a product of one such and a value
    that does not is multiplied out."""

    def __init__(self, known: KnownBits, varies: Callable[[Value], bool]) -> None:
        self.known = known
        self.varies = varies

    def atom(self, value: Value, widening: str) -> Atom:
        if not widening and (extended := extension(value)):
            widening, value = extended
        return value, "zext" if widening and self.known.non_negative(value) else widening

    def expand(self, root: Value, widening: str, opens: Policy) -> Sum:
        total = Sum({})
        pending: list[tuple[Value, str, Product, int]] = [(root, widening, (), 1)]
        steps = 0
        while pending:
            value, widening, factors, scale = pending.pop()
            steps += 1
            if value.op is ops.COLLECT and (extended := extension(value)):
                widening, value = extended
            if value.op is ops.CONST:
                total.add(factors, scale * _number(value, widening))
                continue
            parts = self._parts(value, widening, factors, scale, opens) if steps < _MAX_STEPS else None
            if parts:
                pending += parts
            else:
                total.add((self.atom(value, widening), *factors), scale)
        return total

    def _parts(
        self, value: Value, widening: str, factors: Product, scale: int, opens: Policy
    ) -> list[tuple[Value, str, Product, int]] | None:
        kind = _KINDS.get(value.op)
        if kind is None:
            return None
        x, y = value.args
        if y.op is not ops.CONST and (
            kind is ops.SHL or not (x.op is ops.CONST or opens(value, widening, scale))
        ):
            return None
        inner = operand_extension(value, kind, widening, self.known)
        if inner is None:
            return None
        if kind is ops.SHL:
            return [(x, inner, factors, scale << (y.imm % value.type.bits))]
        if kind is not ops.MUL:
            return [(y, inner, factors, -scale if kind is ops.SUB else scale), (x, inner, factors, scale)]
        if y.op is ops.CONST:
            return [(x, inner, factors, scale * _number(y, inner))]
        if factors or self.varies(x) == self.varies(y):
            return None
        moving, fixed = (x, y) if self.varies(x) else (y, x)
        return [(moving, inner, (self.atom(fixed, inner),), scale)]


def atom_range(atom: Atom, known: KnownBits) -> tuple[int, int]:
    value, widening = atom
    facts = known.of(value)
    return unsigned_range(facts, 32) if widening == "zext" else facts[:2]


def terms_range(terms: Terms, known: KnownBits) -> tuple[int, int]:
    """The least and greatest sum, without wrapping."""
    low = high = 0
    for product, coefficient in terms.items():
        ends = [coefficient]
        for atom in product:
            ends = [end * limit for end in ends for limit in atom_range(atom, known)]
        low, high = low + min(ends), high + max(ends)
    return low, high


def diverges(product: Product) -> bool:
    return any(value.divergent for value, _ in product)
