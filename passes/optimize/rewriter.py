"""One walk over a function that folds constants, applies rules and numbers values.

A rule is given a value whose arguments are final. It returns None, or the value to use in its
place, built with `Rewriter.make`, which applies the rules in turn. `Value.uses` is only a guide
during the walk: a rule may ask it whether a rewrite pays, never whether it is right.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from llvm2amd.ir.core import NO_ATTRIBUTES, Attributes, Block, Function, Value, const
from llvm2amd.ir.low_ops import SIGNATURES, is_pure
from llvm2amd.ir.types import I32, I64, Type
from llvm2amd.passes.analysis.dominators import dominators
from llvm2amd.passes.analysis.known_bits import KnownBits
from llvm2amd.passes.optimize.folding import COMMUTATIVE, FOLDERS

if TYPE_CHECKING:
    from llvm2amd.passes.analysis.loops import LoopNest
    from llvm2amd.passes.manager import Context

Rule = Callable[[Value, "Rewriter"], Value | None]

_MAX_DEPTH = 16  # of rules that make values for other rules


class Rules(dict[str, list[Rule]]):
    """Rules by the operation at their root. The first that matches wins."""

    def on(self, *ops: str) -> Callable[[Rule], Rule]:
        def register(rule: Rule) -> Rule:
            for op in ops:
                self.setdefault(op, []).append(rule)
            return rule

        return register

    def __add__(self, other: Rules) -> Rules:
        return Rules({op: self.get(op, []) + other.get(op, []) for op in self | other})


def i32(bits: int) -> Value:
    return const(I32, bits)


def constant_operand(value: Value, op: str) -> int | None:
    """The constant c, if the value is `op(x, c)`."""
    return value.args[1].imm if value.op == op and value.args[1].op == "const" else None


class Rewriter:
    """Given the loop nest, it never makes a value of a loop live beyond that loop."""

    def __init__(self, function: Function, context: Context, rules: Rules, nest: LoopNest | None = None):
        self.function = function
        self.context = context
        self.rules = rules
        self.nest = nest
        self.known = KnownBits(function)
        self.block = function.blocks[0]
        self.home: dict[Value, Block] = {}  # of every value placed so far
        self.origin = ""
        self._dominates = context.analysis(dominators, function).dominates
        self._numbered: dict[Hashable, Value] = {}
        self._replaced: dict[Value, Value] = {}
        self._waiting = [block.insts for block in function.blocks]
        self.literals: set[tuple[Block, Value]] = set()  # constants that a fusion has wanted in a register
        self._depth = 0

    def run(self, only: Container[str] | None = None) -> None:
        """Visit every value, or `only` those with certain operations."""
        replaced, home, visit = self._replaced, self.home, self.visit
        for block in self.function.blocks:
            self.block = block
            phis, waiting = block.phis, self._waiting[block.index]
            block.phis, block.insts = [], []
            for values, kept in ((phis, block.phis), (waiting, block.insts)):
                for value in values:
                    for arg in value.args:
                        if arg in replaced:
                            value.args = [replaced.get(arg, arg) for arg in value.args]
                            break
                    if only is not None and value.op not in only:
                        kept.append(value)
                        home[value] = block
                        continue
                    self.origin = value.origin
                    result = visit(value)
                    if result is not value:
                        self.replace(value, result)
            block.term.args = [replaced.get(arg, arg) for arg in block.term.args]
        for block in self.function.blocks:
            for phi in block.phis:
                phi.args = [replaced.get(arg, arg) for arg in phi.args]

    def replace(self, value: Value, result: Value) -> None:
        self._replaced[value] = result
        result.uses += value.uses - (result in value.args)

    def rewrite(self, value: Value) -> Value:
        op, args = value.op, value.args
        if op in FOLDERS and args[0].op == "const":
            if all(arg.op == "const" for arg in args):
                return const(value.type, FOLDERS[op](*[arg.imm for arg in args]))
            if op in COMMUTATIVE:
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

    visit = rewrite  # what `run` does with each value that the function already has

    def place(self, value: Value) -> Value:
        """Append the value to the current block, unless an equal one is at hand."""
        op, args, access = value.op, value.args, value.access
        key: Hashable
        if op in SIGNATURES:
            key = (op, args[1], args[0]) if op in COMMUTATIVE and id(args[0]) > id(args[1]) else (op, *args)
        elif op == "extract":
            key = value.imm, args[0]
        elif is_pure(op):
            key = op, value.imm, value.name, *args
        elif op == "load" and access and access.invariant and access.simple:
            key = access, value.imm, *args
        else:
            return self.append(value)
        found = self._numbered.setdefault(key, value)
        if found is not value:
            if found.attrs == value.attrs and found.type is value.type and self.available(found):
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
        (block.phis if value.op == "phi" else block.insts).append(value)
        self.home[value] = block
        return value

    def available(self, value: Value) -> bool:
        home = self.home[value]
        if home is self.block:
            return True
        loop = self.nest.innermost[home.index] if self.nest else None
        return self._dominates(home, self.block) and (loop is None or loop.contains(self.block))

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

    def build(
        self,
        op: str,
        type: Type,
        args: list[Value],
        imm: int = 0,
        flags: int = 0,
        attrs: Attributes = NO_ATTRIBUTES,
    ) -> Value:
        value = Value(op, type, args, imm, flags, self.origin, "", attrs)
        for arg in args:
            value.divergent |= arg.divergent
            value.vector |= arg.vector
        return self.rewrite(value)

    def make(self, op: str, *args: Value, flags: int = 0) -> Value:
        return self.build(op, SIGNATURES[op][0], list(args), 0, flags)

    def select(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        return self.build("select", if_true.type, [condition, if_true, if_false])

    def extract(self, value: Value, index: int) -> Value:
        return self.build("extract", I32, [value], index)

    def pair(self, low: Value, high: Value) -> Value:
        return self.build("collect", I64, [low, high])

    def zext(self, value: Value) -> Value:
        return self.pair(value, i32(0))

    def sext(self, value: Value) -> Value:
        return self.pair(value, self.make("ashr.i32", value, i32(31)))
