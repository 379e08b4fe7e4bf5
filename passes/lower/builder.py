"""The builder that lowering rules write with. It folds only what costs less to notice than to hand on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

from llvm2amd.errors import UnsupportedError
from llvm2amd.ir import cfg, ops
from llvm2amd.ir.builder import Builder, Operand, word
from llvm2amd.ir.core import Block, Function, Value, const, undef
from llvm2amd.ir.op import Op
from llvm2amd.ir.types import I1, I32, I64, Type, dwords
from llvm2amd.location import NOWHERE
from llvm2amd.passes.manager import Context

WORD_MASK = 0xFFFFFFFF
ZERO, ONES = const(I32, 0), const(I32, WORD_MASK)
FALSE, TRUE = const(I1, 0), const(I1, 1)
UNDEF = undef(I32)


def word_count(bits: int) -> int:
    return (bits + 31) // 32


@lru_cache(maxsize=256)
def container(type: Type) -> Type:
    """The low type that holds a scalar, or a vector with its elements packed."""
    return I1 if type is I1 else dwords(word_count(type.bits))


class Leaves(dict[Value, list[Value]]):
    """For each generic value, one low value per scalar inside it. Constants are made on demand."""

    def __init__(self, builder: Lowerer) -> None:
        self.builder = builder

    def __missing__(self, value: Value) -> list[Value]:
        builder, type = self.builder, value.type
        if value.op is ops.GLOBAL:
            address = builder.emit(ops.ADDRESS, I64, [], value.imm, name=value.name)
            return [address if type.bits == 64 else builder.extract(address, 0)]
        if value.op is ops.UNDEF:
            leaves = [undef(container(leaf)) for leaf in leaf_types(type)]
        elif value.args:
            leaves = [leaf for element in value.args for leaf in self[element]]
        elif value.op in (ops.CONST, ops.AGGREGATE):
            leaves = [builder.constant(container(leaf), value.imm) for leaf in leaf_types(type)]
        else:
            raise KeyError(value)
        # Anything else was emitted here, which may not dominate the next use.
        if all(leaf.op in (ops.CONST, ops.UNDEF) for leaf in leaves):
            self[value] = leaves
        return leaves


def leaf_types(type: Type) -> list[Type]:
    if type.kind == "struct":
        return [leaf for field in type.fields for leaf in leaf_types(field)]
    if type.fields:
        return leaf_types(type.element) * type.count
    return [] if type.kind == "void" else [type]


class Lowerer(Builder):
    """Knows the low form of each generic value so far. Its arithmetic methods are on i32."""

    __deletable__ = ("leaves",)  # for mypyc

    def __init__(self, function: Function, context: Context) -> None:
        super().__init__(function.blocks[0], NOWHERE)
        self.function = function
        self.context = context
        self.target = context.target
        self.isa = context.isa
        self.added_blocks = False
        self.owes_quotients = False  # see `float_division.expand_quotients`
        self.leaves = Leaves(self)
        # Expansions in this block that branch, which value numbering could not share afterwards.
        self.expansions: dict[tuple[object, ...], Sequence[Value]] = {}

    def scalar(self, value: Value) -> Value:
        """The low form of a generic scalar."""
        return self.leaves[value][0]

    def unsupported(self, what: str) -> UnsupportedError:
        return UnsupportedError(what, self.origin)

    def insert(self, value: Value) -> Value:
        """No value has marks yet, so there are none to inherit."""
        self.block.insts.append(value)
        return value

    def flag(self, value: Value) -> Value:
        return self.emit(ops.FLAG, I1, [value])

    def input(self, name: str, type: Type = I32) -> Value:
        return self.emit(ops.INPUT, type, [], name=name)

    def constant(self, type: Type, number: int) -> Value:
        if type.bits <= 64:
            return const(type, number)
        return self.collect([const(I32, number >> shift) for shift in range(0, type.bits, 32)])

    def binary(self, op: Op, x: Value, y: Value, flags: int = 0) -> Value:
        """One of the plain i32 operations, folded if it can be."""
        if y.op is ops.CONST:
            if x.op is ops.CONST and op.fold:
                return const(I32, op.fold(x.imm, y.imm))
            if y.imm == op.identity:
                return x
            if y.imm == op.absorbing:
                return y
        elif x.op is ops.CONST and op.commutative:
            return self.binary(op, y, x, flags)
        return self.emit(op, I32, [x, y], 0, flags)

    def add(self, x: Operand, y: Operand) -> Value:
        return self.binary(ops.ADD_I32, word(x), word(y))

    def sub(self, x: Operand, y: Operand) -> Value:
        return self.binary(ops.SUB_I32, word(x), word(y))

    def mul(self, x: Operand, y: Operand) -> Value:
        return self.binary(ops.MUL_I32, word(x), word(y))

    def and_(self, x: Operand, y: Operand) -> Value:
        return self.binary(ops.AND_I32, word(x), word(y))

    def or_(self, x: Operand, y: Operand) -> Value:
        return self.binary(ops.OR_I32, word(x), word(y))

    def xor(self, x: Operand, y: Operand) -> Value:
        return self.binary(ops.XOR_I32, word(x), word(y))

    def shl(self, x: Operand, y: Operand) -> Value:
        return self.binary(ops.SHL_I32, word(x), word(y))

    def lshr(self, x: Operand, y: Operand) -> Value:
        return self.binary(ops.LSHR_I32, word(x), word(y))

    def ashr(self, x: Operand, y: Operand) -> Value:
        return self.binary(ops.ASHR_I32, word(x), word(y))

    def clamp(self, x: Value, low: int, high: int) -> Value:
        """Limit a signed i32 to a range."""
        return self.make(ops.SMIN_I32, self.make(ops.SMAX_I32, x, low), high)

    def merge_bits(self, mask: Operand, where_set: Value, where_clear: Value) -> Value:
        if isinstance(mask, int) and where_set.op is ops.CONST and not where_set.imm & mask:
            return self.and_(where_clear, ~mask)
        return self.valu("v_bfi_b32", I32, mask, where_set, where_clear)

    def funnel(self, high: Value, low: Value, amount: Operand) -> Value:
        """The dword that starts `amount` modulo 32 bits into the pair."""
        amount = word(amount)
        if amount.op is ops.CONST:
            if amount.imm % 32 == 0:
                return low
            if ops.CONST in (high.op, low.op):
                return self.or_(self.shl(high, -amount.imm % 32), self.lshr(low, amount.imm % 32))
        return self.valu("v_alignbit_b32", I32, high, low, amount)

    def choose(
        self,
        condition: Value,
        if_true: Callable[[], Sequence[Value]],
        if_false: Callable[[], Sequence[Value]],
    ) -> Sequence[Value]:
        """Branch to one of two computations, which give values of the same types."""
        before = self.block
        first, second, after = (Block(f"{before.name}.{name}") for name in ("then", "else", "done"))
        cfg.move_exit(before, after)
        cfg.branch(before, condition, first, second)
        arms = []
        for block, compute in ((first, if_true), (second, if_false)):
            self.block = block
            arms.append([self.split(value) for value in compute()])
            cfg.jump(self.block, after)
        self.block = after
        phis = [
            [self.phi(I32, x, y) for x, y in zip(xs, ys, strict=True)] for xs, ys in zip(*arms, strict=True)
        ]
        self.added_blocks = True
        return [self.collect(group) for group in phis]

    def repeat(
        self, initial: Sequence[Value], step: Callable[..., tuple[Value, Sequence[Value]]]
    ) -> Sequence[Value]:
        """A loop that runs at least once. `step(*state)` gives whether to go on, and the next state."""
        before = self.block
        body, after = Block(f"{before.name}.loop"), Block(f"{before.name}.done")
        starts = [self.split(value) for value in initial]
        cfg.move_exit(before, after)
        cfg.jump(before, body)
        self.block = body
        phis = [[self.phi(I32, piece) for piece in start] for start in starts]
        again, state = step(*[self.collect(group) for group in phis])
        for phi, piece in zip(body.phis, [p for value in state for p in self.split(value)], strict=True):
            phi.args.append(piece)
        cfg.branch(body, again, body, after)
        self.block = after
        self.added_blocks = True
        return state
