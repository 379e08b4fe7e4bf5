"""Builds the code for a sum: each part as far out of the loops as it can be, uniform parts first,
and the part that grows with each iteration as a phi."""

from __future__ import annotations

from math import gcd

from llvm2amd.ir import ops
from llvm2amd.ir.bits import lowest_bit
from llvm2amd.ir.core import Function, Value, const
from llvm2amd.ir.details import Known
from llvm2amd.ir.types import I32, I64, Type
from llvm2amd.passes.analysis.known_bits import INT32_MAX, INT32_MIN, MASK32, KnownBits
from llvm2amd.passes.analysis.loops import Loop, LoopNest
from llvm2amd.passes.manager import Context
from llvm2amd.passes.optimize.linear import Atom, Product, Sum, Terms, diverges, terms_range
from llvm2amd.passes.optimize.recurrences import LoopView
from llvm2amd.passes.optimize.rewriter import Rewriter
from llvm2amd.passes.optimize.rules.induction import step_of
from llvm2amd.passes.optimize.simplify import RULES

_WIDEST_ACCESS = 64


class SumBuilder(Rewriter):
    def __init__(self, function: Function, context: Context, nest: LoopNest) -> None:
        super().__init__(function, context, RULES, nest)
        self._innermost = nest.innermost
        # Facts about the values as they were before this pass. `known` loses facts when flags are dropped.
        self.promised = KnownBits(function)
        self._phis = {
            (loop, phi.args[0], step_of(phi, phi.args[1])): phi
            for loop in nest.all
            for phi in loop.header.phis
        }
        self._latest: dict[tuple[Type, int, tuple[Product, ...]], tuple[Terms, Value]] = {}

    def place(self, value: Value) -> Value:
        current, loop = self.block, self._innermost[self.block.index]
        while loop and not any(arg in self.home and loop.contains(self.home[arg]) for arg in value.args):
            self.block, loop = loop.preheader, loop.parent
        placed = super().place(value)
        self.block = current
        return placed

    def add(self, x: Value, y: Value) -> Value:
        return y if x.op is ops.CONST and x.imm == 0 else self.make(ops.ADD.on(x.type), x, y)

    def evaluate(self, total: Sum, type: Type, view: LoopView) -> Value:
        if not total.terms:
            return const(type, total.constant)
        start, step = Sum({}, total.constant), Sum({})
        for product, coefficient in total.terms.items():
            rest = tuple(atom for atom in product if atom != view.iteration)
            (start if rest == product else step).add(rest, coefficient)
        first = self._sum(start, type)
        if view.loop is None or not (step.terms or step.constant):
            return first
        return self._recurrence(view.loop, first, self._sum(step, type))

    def _recurrence(self, loop: Loop, first: Value, step: Value) -> Value:
        if known := self._phis.get((loop, first, step)):
            return known
        phi = self._phis[loop, first, step] = Value(ops.PHI, first.type, [], origin=self.origin)
        following = Value(ops.ADD.on(first.type), first.type, [phi, step], origin=self.origin)
        phi.args = [first, following]
        phi.known = Known(align=lowest_bit(self.known.ones(first) | self.known.ones(step), _WIDEST_ACCESS))
        phi.divergent = following.divergent = first.divergent or step.divergent
        loop.header.phis.append(phi)
        self.home[phi] = loop.header
        self.known.add_loop_phi(phi)
        self.defer(following, loop.latch)
        return phi

    def _depth_of(self, value: Value) -> int:
        home = self.home.get(self.current(value))
        loop = self._innermost[home.index] if home else None
        while loop and not loop.contains(self.block):
            loop = loop.parent
        return loop.depth if loop else 0

    def _sum(self, total: Sum, type: Type) -> Value:
        key = type, total.constant, tuple(total.terms)
        result = self._from_neighbour(total.terms, *self._latest[key]) if key in self._latest else None
        if result is None:
            result = self._from_scratch(total, type)
        self._latest[key] = total.terms, result
        return result

    def _from_neighbour(self, terms: Terms, earlier: Terms, value: Value) -> Value | None:
        """Rows of a matrix: add one more stride to the last row, rather than multiply anew."""
        change = {
            product: terms[product] - earlier[product]
            for product in terms
            if terms[product] != earlier[product]
        }
        if len(change) > 1 or value not in self.home or not self.available(value):
            return None
        for product, difference in change.items():
            if abs(difference) > abs(terms[product]) // 2 or terms[product].bit_count() == 1:
                return None
        return self.add(value, self._group(change, value.type)) if change else value

    def _from_scratch(self, total: Sum, type: Type) -> Value:
        groups: dict[tuple[int, bool], Terms] = {}
        for product, coefficient in total.terms.items():
            rank = max(self._depth_of(value) for value, _ in product), diverges(product)
            groups.setdefault(rank, {})[product] = coefficient
        result = const(type, total.constant)
        for rank in sorted(groups):
            terms = groups[rank]
            small = self._small_terms(terms) if type is I64 else {}
            parts = [{product: scale} for product, scale in terms.items() if product not in small]
            if small:
                parts.append(small)
            for part in parts:
                result = self._accumulate(result, part)
        return result

    def _small_terms(self, terms: Terms) -> Terms:
        """Those that can be added up in 32 bits before they are widened."""
        small: Terms = {}
        if len(terms) == 1:
            return small
        for product, coefficient in terms.items():
            if self._widening({**small, product: coefficient}):
                small[product] = coefficient
        return small

    def _widening(self, terms: Terms) -> str:
        low, high = terms_range(terms, self.promised)
        if low >= 0 and high <= MASK32:
            return "zext"
        return "sext" if low >= INT32_MIN and high <= INT32_MAX else ""

    def _accumulate(self, result: Value, terms: Terms) -> Value:
        if all(coefficient < 0 for coefficient in terms.values()):
            negated = {product: -coefficient for product, coefficient in terms.items()}
            return self.make(ops.SUB.on(result.type), result, self._group(negated, result.type))
        return self.add(result, self._group(terms, result.type))

    def _group(self, terms: Terms, type: Type) -> Value:
        """One term, or several that fit 32 bits together."""
        if len(terms) == 1:
            ((product, coefficient),) = terms.items()
            result = self._atom(product[0], type)
            for atom in product[1:]:
                result = self.make(ops.MUL.on(type), result, self._atom(atom, type))
            return self._scale(result, coefficient)
        common = gcd(*terms.values())
        narrow = const(I32, 0)
        for product, coefficient in terms.items():
            narrow = self._accumulate(narrow, {product: coefficient // common})
        narrow = self._scale(narrow, common)
        return self.zext(narrow) if self._widening(terms) == "zext" else self.sext(narrow)

    def _scale(self, value: Value, factor: int) -> Value:
        return value if factor == 1 else self.make(ops.MUL.on(value.type), value, const(value.type, factor))

    def _atom(self, atom: Atom, type: Type) -> Value:
        value = self.current(atom[0])
        if value.type is type:
            return value
        if type is I32:
            return self.extract(value, 0)
        return self.zext(value) if atom[1] == "zext" else self.sext(value)
