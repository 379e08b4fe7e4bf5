"""How sums change from one iteration of a loop to the next."""

from __future__ import annotations

from collections.abc import Callable

from llvm2amd.ir import ops
from llvm2amd.ir.core import Block, Value
from llvm2amd.ir.details import Known
from llvm2amd.ir.op import Effects, Op
from llvm2amd.ir.types import I32, I64
from llvm2amd.passes.analysis.known_bits import KnownBits
from llvm2amd.passes.analysis.loops import Loop
from llvm2amd.passes.optimize.linear import Atom, Expander, Policy, Sum
from llvm2amd.passes.optimize.rewriter import constant_operand
from llvm2amd.passes.optimize.rules.induction import step_of

_MANY_ITERATIONS = 1 << 62
_ITERATION = Op("iteration", Effects.NONE)


def _varying_in(loop: Loop | None, home: dict[Value, Block]) -> Callable[[Value], bool]:
    return lambda value: loop is not None and value in home and loop.contains(home[value])


class LoopView:
    """The values of a function as one loop sees them. `loop` is None outside all loops."""

    def __init__(self, loop: Loop | None, home: dict[Value, Block], known: KnownBits) -> None:
        self.loop = loop
        self.varies = _varying_in(loop, home)  # no method, or the expander would make a cycle
        self._home = home
        self._known = known
        self.expander = Expander(known, self.varies)
        # Stands for the number of iterations done. It is in no block.
        self.iteration: Atom = (
            Value(_ITERATION, I64, [], known=Known((0, self._most_iterations()))),
            "",
        )

    def _most_iterations(self) -> int:
        most = _MANY_ITERATIONS
        if self.loop is None:
            return most
        for phi in self.loop.header.phis:
            step = step_of(phi, phi.args[1])
            if step and step.op is ops.CONST and step.imm and phi.known and phi.known.range:
                (low, high, _), stride = self._known.of(phi), abs(self._known.of(step)[0])
                # A range that ends where the counter overflows is no real bound, since an overflow only gives
                # poison.
                if max(high, -low) + stride < (1 << (phi.type.bits - 1)):
                    most = min(most, (high - low) // stride + 1)
        return most

    def _is_tested_pointer(self, phi: Value) -> bool:
        """Is it a pointer that the exit test reads? That must stay, so replacing it would add a phi."""
        test = self.loop.latch.term.args if self.loop else ()
        tested = any(each.op in ops.INT_COMPARES and {phi, phi.args[1]} & set(each.args) for each in test)
        return tested and phi.type is I64 and phi.args[0].op is not ops.CONST

    def _closed_form(self, atom: Atom, opens: Policy) -> Sum | None:
        """A phi as its first value plus `iteration` steps."""
        phi, widening = atom
        if amount := constant_operand(phi, ops.LSHR_I32):
            return self._shifted_form(phi.args[0], amount, opens)
        if phi.op is not ops.PHI or self.loop is None or self._home.get(phi) is not self.loop.header:
            return None
        either = phi.type is I32 and widening and self._known.non_negative(phi)
        widenings = ("sext", "zext") if either else (widening,)
        for each in widenings:
            step = self.expander.expand(phi.args[1], each, lambda value, *_: self.varies(value))
            if step.terms.pop((atom,), 0) == 1 and not self.is_varying(step):
                closed = self.expander.expand(phi.args[0], each, opens)
                closed.add_multiple(step, (self.iteration,), 1)
                return closed
        return None

    def _shifted_form(self, value: Value, amount: int, opens: Policy) -> Sum | None:
        """A shift to the right that loses no bits of any term is a division of each."""
        whole = self._closed_form(self.expander.atom(value, "zext"), opens) if value.op is ops.PHI else None
        if whole is None or any(scale % (1 << amount) for scale in (*whole.terms.values(), whole.constant)):
            return None
        return Sum(
            {product: scale >> amount for product, scale in whole.terms.items()}, whole.constant >> amount
        )

    def is_varying(self, total: Sum) -> bool:
        return any(self.varies(value) for product in total.terms for value, _ in product)

    def by_iteration(self, total: Sum, opens: Policy) -> Sum | None:
        """The same sum with `iteration` as the only thing in it that varies, if there is one."""
        result = Sum({}, total.constant)
        for product, coefficient in total.terms.items():
            first = product[0]  # where `Expander` puts the factor that varies
            if not self.varies(first[0]):
                result.add(product, coefficient)
                continue
            closed = self._closed_form(first, opens)
            if closed is None or (coefficient == 1 and self._is_tested_pointer(first[0])):
                return None
            result.add_multiple(closed, product[1:], coefficient)
        return result
