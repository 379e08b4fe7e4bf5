"""One walk over a function that folds constants, applies rules and numbers values.

A rule is given a value whose arguments are final. It returns None, or the value to use in its
place, built with `Rewriter.make`, which applies the rules in turn. `Value.uses` is only a guide
during the walk: a rule may ask it whether a rewrite pays, never whether it is right.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from llvm2amd.ir import ops
from llvm2amd.ir.builder import Builder, inherit_marks
from llvm2amd.ir.core import Block, Function, Value, const
from llvm2amd.ir.details import Mods
from llvm2amd.ir.op import Op
from llvm2amd.location import NOWHERE
from llvm2amd.passes.analysis.dominators import dominators
from llvm2amd.passes.analysis.known_bits import KnownBits

if TYPE_CHECKING:
    from llvm2amd.passes.analysis.loops import LoopNest
    from llvm2amd.passes.manager import Context

Rule = Callable[[Value, "Rewriter"], Value | None]

_MAX_DEPTH = 16  # of rules that make values for other rules


class Rules(dict[Op, list[Rule]]):
    """Rules by the operation at their root. The first that matches wins."""

    def on(self, *roots: Op) -> Callable[[Rule], Rule]:
        def register(rule: Rule) -> Rule:
            for op in roots:
                self.setdefault(op, []).append(rule)
            return rule

        return register

    def __add__(self, other: Rules) -> Rules:
        return Rules({op: self.get(op, []) + other.get(op, []) for op in self | other})


def constant_operand(value: Value, op: Op) -> int | None:
    """The constant c, if the value is `op(x, c)`."""
    return value.args[1].imm if value.op is op and value.args[1].op is ops.CONST else None


def _pair_key(op: Op, x: Value, y: Value) -> Hashable:
    return (op, y, x) if op.commutative and id(x) > id(y) else (op, x, y)


class Rewriter(Builder):
    """Given the loop nest, it never makes a value of a loop live beyond that loop."""

    def __init__(self, function: Function, context: Context, rules: Rules, nest: LoopNest | None = None):
        super().__init__(function.blocks[0], NOWHERE)
        self.function = function
        self.context = context
        self.rules = rules
        self.nest = nest
        self.known = KnownBits(function)
        self.home: dict[Value, Block] = {}  # of every value placed so far
        self._dominates = context.analysis(dominators, function).dominates
        self._numbered: dict[Hashable, Value] = {}
        self._replaced: dict[Value, Value] = {}
        self._waiting = [block.insts for block in function.blocks]
        self.literals: set[tuple[Block, Value]] = set()  # constants that a fusion has wanted in a register
        self._depth = 0

    def run(self, only: Container[Op] | None = None) -> None:
        """Visit every value, or `only` those with certain operations."""
        replaced, home, visit = self._replaced, self.home, self.visit
        for block in self.function.blocks:
            self.block = block
            phis, waiting = block.phis, self._waiting[block.index]
            block.phis, block.insts = [], []
            for values, kept in ((phis, block.phis), (waiting, block.insts)):
                for value in values:
                    self._update_arguments(value)
                    if only is not None and value.op not in only:
                        kept.append(value)
                        home[value] = block
                        continue
                    self.origin = value.origin
                    result = visit(value)
                    if result is not value:
                        self.replace(value, result)
            self._update_arguments(block.term)
        for block in self.function.blocks if replaced else ():
            for phi in block.phis:
                self._update_arguments(phi)

    def _update_arguments(self, value: Value) -> None:
        replaced = self._replaced
        if replaced and any(arg in replaced for arg in value.args):
            value.args = [replaced.get(arg, arg) for arg in value.args]

    def replace(self, value: Value, result: Value) -> None:
        self._replaced[value] = result
        result.uses += value.uses
        if result in value.args:  # that use goes away with `value`
            result.uses -= 1

    def rewrite(self, value: Value) -> Value:
        op, args = value.op, value.args
        if op.fold and args[0].op is ops.CONST:
            if all(arg.op is ops.CONST for arg in args):
                return const(value.type, op.fold(*[arg.imm for arg in args]))
            if op.commutative:
                value.args = args[::-1]
        if op in self.rules and self._depth < _MAX_DEPTH:
            self._depth += 1
            for rule in self.rules[op]:
                result = rule(value, self)
                if result is not None:
                    self._depth -= 1
                    return result
            self._depth -= 1
        return self.place(value)

    def visit(self, value: Value) -> Value:
        """What `run` does with each value that the function already has."""
        return self.rewrite(value)

    def place(self, value: Value) -> Value:
        """Append the value to the current block, unless an equal one is at hand."""
        op, args, access = value.op, value.args, value.access
        key: Hashable
        if op.result:
            key = _pair_key(op, args[0], args[1]) if len(args) == 2 else (op, *args)
        elif op is ops.EXTRACT:
            key = value.imm, args[0]
        elif op.pure:
            mods = tuple(value.detail.values()) if isinstance(value.detail, Mods) else ()
            key = op, value.imm, value.name, mods, *args
        elif op is ops.LOAD and access and access.invariant and access.simple:
            key = access.anywhere(), value.imm, *args
        else:
            return self.append(value)
        found = self._numbered.setdefault(key, value)
        if found is not value:
            same = found.type is value.type and found.known == value.known and found.detail == value.detail
            if same and self.available(found):
                if found.flags & ~value.flags:
                    found.flags &= value.flags
                    self.known.forget(found)
                return found
            self._numbered[key] = value
        self.block.insts.append(value)
        self.home[value] = self.block
        return value

    def append(self, value: Value) -> Value:
        block = self.block
        (block.phis if value.op is ops.PHI else block.insts).append(value)
        self.home[value] = block
        return value

    def available(self, value: Value) -> bool:
        home = self.home[value]
        if home is self.block:
            return True
        loop = self.nest.innermost[home.index] if self.nest else None
        return self._dominates(home, self.block) and (loop is None or loop.contains(self.block))

    def number(self, key: Hashable, value: Value) -> Value | None:
        """What stands for an earlier value with the same key. If there is none, this one is noted."""
        found = self._numbered.setdefault(key, value)
        return self.current(found) if found is not value and found.type is value.type else None

    def existing(self, op: Op, x: Value, y: Value) -> Value | None:
        """This operation of one signature, if it is at hand already."""
        found = self._numbered.get(_pair_key(op, x, y))
        return found if found is not None and self.available(found) else None

    def current(self, value: Value) -> Value:
        """What stands for a value that was noted before the walk."""
        return self._replaced.get(value, value)

    def before_fusion(self, value: Value) -> Value:
        """The operation that a fusion has replaced, whose operands a better one may use."""
        return self.known.same_as.get(value, value)

    def defer(self, value: Value, block: Block) -> None:
        """Add a value to the end of a block that the walk has yet to finish."""
        self._waiting[block.index].append(value)

    @contextmanager
    def at_end_of(self, block: Block) -> Iterator[None]:
        """Build in a block that the walk has left behind."""
        previous, self.block = self.block, block
        yield
        self.block = previous

    def insert(self, value: Value) -> Value:
        inherit_marks(value)
        return self.rewrite(value)
