"""Emits low IR, folding only what costs less to notice than to hand on."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache

from llvm2amd.ir import cfg
from llvm2amd.ir.core import NO_ATTRIBUTES, Block, Function, UnsupportedError, Value, const, signed, undef
from llvm2amd.ir.low_ops import SIGNATURES
from llvm2amd.ir.types import I1, I32, I64, Type, dwords
from llvm2amd.passes.manager import Context

Operand = Value | int
WORD_MASK = 0xFFFFFFFF
ZERO, ONES = const(I32, 0), const(I32, WORD_MASK)
FALSE, TRUE = const(I1, 0), const(I1, 1)
UNDEF = undef(I32)

# Operation: what it computes, and the second operand that leaves the first as it is.
_FOLDS: dict[str, tuple[Callable[[int, int], int], int | None]] = {
    "add.i32": (operator.add, 0),
    "sub.i32": (operator.sub, 0),
    "mul.i32": (operator.mul, 1),
    "and.i32": (operator.and_, WORD_MASK),
    "or.i32": (operator.or_, 0),
    "xor.i32": (operator.xor, 0),
    "shl.i32": (lambda x, y: x << (y & 31), 0),
    "lshr.i32": (lambda x, y: x >> (y & 31), 0),
    "ashr.i32": (lambda x, y: signed(x, 32) >> (y & 31), 0),
}
_COMMUTATIVE = frozenset({"add.i32", "mul.i32", "and.i32", "or.i32", "xor.i32"})
_ZERO_ABSORBS = frozenset({"mul.i32", "and.i32"})


def word(operand: Operand) -> Value:
    return const(I32, operand) if isinstance(operand, int) else operand


def word_count(bits: int) -> int:
    return (bits + 31) // 32


@lru_cache(maxsize=256)
def container(type: Type) -> Type:
    """The low type that holds a scalar, or a vector with its elements packed."""
    return I1 if type is I1 else dwords(word_count(type.bits))


def _are_in_order(pieces: Sequence[Value], whole: Value) -> bool:
    for index, piece in enumerate(pieces):
        if piece.imm != index or piece.op != "extract" or piece.args[0] is not whole:
            return False
    return True


class Leaves(dict[Value, list[Value]]):
    """For each generic value, one low value per scalar inside it. Constants are made on demand."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder

    def __missing__(self, value: Value) -> list[Value]:
        builder, type = self.builder, value.type
        if value.op == "global":
            address = builder.emit("address", I64, [])
            address.name, address.imm = value.name, value.imm
            return [address if type.bits == 64 else builder.extract(address, 0)]
        if value.op == "undef":
            leaves = [undef(container(leaf)) for leaf in leaf_types(type)]
        elif value.args:
            leaves = [leaf for element in value.args for leaf in self[element]]
        elif value.op in ("const", "aggregate"):
            leaves = [builder.constant(container(leaf), value.imm) for leaf in leaf_types(type)]
        else:
            raise KeyError(value)
        # Anything else was emitted here, which may not dominate the next use.
        if all(leaf.op in ("const", "undef") for leaf in leaves):
            self[value] = leaves
        return leaves


def leaf_types(type: Type) -> list[Type]:
    if type.kind == "struct":
        return [leaf for field in type.fields for leaf in leaf_types(field)]
    if type.fields:
        return leaf_types(type.element) * type.count
    return [] if type.kind == "void" else [type]


class Builder:
    """Appends to `block`. A plain int stands for a constant of the type that is wanted."""

    def __init__(self, function: Function, context: Context) -> None:
        self.function = function
        self.context = context
        self.target = context.target
        self.isa = context.isa
        self.block = function.blocks[0]
        self.origin = ""
        self.added_blocks = False
        self.leaves = Leaves(self)
        # Expansions in this block that branch, which value numbering could not share afterwards.
        self.expansions: dict[tuple[object, ...], Sequence[Value]] = {}

    def scalar(self, value: Value) -> Value:
        """The low form of a generic scalar."""
        return self.leaves[value][0]

    def unsupported(self, what: str) -> UnsupportedError:
        return UnsupportedError(what, self.origin)

    def emit(self, op: str, type: Type, args: list[Value], flags: int = 0) -> Value:
        value = Value(op, type, args, 0, flags, self.origin)
        self.block.insts.append(value)
        return value

    def op(self, name: str, *operands: Operand, flags: int = 0) -> Value:
        """An operation of `low_ops.SIGNATURES`."""
        result, *types = SIGNATURES[name]
        args = [const(t, x) if isinstance(x, int) else x for t, x in zip(types, operands, strict=True)]
        return self.emit(name, result, args, flags)

    def valu(self, name: str, type: Type, *operands: Operand, flags: int = 0, **mods: int) -> Value:
        """A vector ALU opcode, which the caller knows the target to have."""
        value = self.emit(name, type, [word(operand) for operand in operands], flags)
        value.attrs = {"mods": mods} if mods else NO_ATTRIBUTES
        return value

    def flag(self, value: Value) -> Value:
        return self.emit("flag", I1, [value])

    def input(self, name: str, type: Type = I32) -> Value:
        value = self.emit("input", type, [])
        value.name = name
        return value

    def constant(self, type: Type, number: int) -> Value:
        if type.bits <= 64:
            return const(type, number)
        return self.collect([const(I32, number >> shift) for shift in range(0, type.bits, 32)])

    def binary(self, op: str, x: Value, y: Value, flags: int = 0) -> Value:
        """One of the plain i32 operations, folded if it can be."""
        if y.op == "const":
            compute, identity = _FOLDS[op]
            if x.op == "const":
                return const(I32, compute(x.imm, y.imm))
            if y.imm == identity:
                return x
            if y.imm == 0 and op in _ZERO_ABSORBS:
                return y
        elif x.op == "const" and op in _COMMUTATIVE:
            return self.binary(op, y, x, flags)
        return self.emit(op, I32, [x, y], flags)

    def add(self, x: Operand, y: Operand) -> Value:
        return self.binary("add.i32", word(x), word(y))

    def sub(self, x: Operand, y: Operand) -> Value:
        return self.binary("sub.i32", word(x), word(y))

    def mul(self, x: Operand, y: Operand) -> Value:
        return self.binary("mul.i32", word(x), word(y))

    def and_(self, x: Operand, y: Operand) -> Value:
        return self.binary("and.i32", word(x), word(y))

    def or_(self, x: Operand, y: Operand) -> Value:
        return self.binary("or.i32", word(x), word(y))

    def xor(self, x: Operand, y: Operand) -> Value:
        return self.binary("xor.i32", word(x), word(y))

    def shl(self, x: Operand, y: Operand) -> Value:
        return self.binary("shl.i32", word(x), word(y))

    def lshr(self, x: Operand, y: Operand) -> Value:
        return self.binary("lshr.i32", word(x), word(y))

    def ashr(self, x: Operand, y: Operand) -> Value:
        return self.binary("ashr.i32", word(x), word(y))

    def clamp(self, x: Value, low: int, high: int) -> Value:
        """Limit a signed i32 to a range."""
        return self.op("smin.i32", self.op("smax.i32", x, low), high)

    def merge_bits(self, mask: Operand, where_set: Value, where_clear: Value) -> Value:
        if isinstance(mask, int) and where_set.op == "const" and not where_set.imm & mask:
            return self.and_(where_clear, ~mask)
        return self.valu("v_bfi_b32", I32, mask, where_set, where_clear)

    def funnel(self, high: Value, low: Value, amount: Operand) -> Value:
        """The dword that starts `amount` modulo 32 bits into the pair."""
        amount = word(amount)
        if amount.op == "const":
            if amount.imm % 32 == 0:
                return low
            if "const" in (high.op, low.op):
                return self.or_(self.shl(high, -amount.imm % 32), self.lshr(low, amount.imm % 32))
        return self.valu("v_alignbit_b32", I32, high, low, amount)

    def select(self, condition: Value, if_true: Operand, if_false: Operand) -> Value:
        """Choose between two values of any one low type."""
        x, y = word(if_true), word(if_false)
        if condition.op == "const":
            return x if condition.imm else y
        if x is y or y.op == "undef":
            return x
        if x.op == "undef":
            return y
        if x.type.bits <= 32:
            return self.emit("select", x.type, [condition, x, y])
        pairs = zip(self.split(x), self.split(y), strict=True)
        return self.collect([self.select(condition, p, q) for p, q in pairs])

    def extract(self, value: Value, index: int) -> Value:
        if value.type is I32:
            return value
        if value.op == "collect":
            return value.args[index]
        if value.op == "const":
            return const(I32, value.imm >> 32 * index)
        if value.op == "undef":
            return UNDEF
        piece = Value("extract", I32, [value], index, 0, self.origin)
        self.block.insts.append(piece)
        return piece

    def split(self, value: Value) -> list[Value]:
        if value.op == "collect":
            return value.args.copy()
        indices = range(value.type.bits // 32)
        if value.type is I32 or value.op in ("const", "undef"):
            return [self.extract(value, index) for index in indices]
        pieces = [Value("extract", I32, [value], index, 0, self.origin) for index in indices]
        self.block.insts += pieces
        return pieces

    def collect(self, pieces: Sequence[Value]) -> Value:
        first, count = pieces[0], len(pieces)
        if count == 1:
            return first
        if first.op == "extract":
            if first.args[0].type.bits == 32 * count and _are_in_order(pieces, first.args[0]):
                return first.args[0]
        elif count == 2 and first.op == pieces[1].op == "const":
            return const(I64, first.imm | pieces[1].imm << 32)
        elif first is UNDEF and all(piece is UNDEF for piece in pieces):
            return undef(dwords(count))
        return self.emit("collect", dwords(count), list(pieces))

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
        phis = [
            [Value("phi", I32, [x, y], origin=self.origin) for x, y in zip(xs, ys, strict=True)]
            for xs, ys in zip(*arms, strict=True)
        ]
        after.phis = [phi for group in phis for phi in group]
        self.block = after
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
        phis = [[Value("phi", I32, [piece], origin=self.origin) for piece in start] for start in starts]
        body.phis = [phi for group in phis for phi in group]
        again, state = step(*[self.collect(group) for group in phis])
        for phi, piece in zip(body.phis, [p for value in state for p in self.split(value)], strict=True):
            phi.args.append(piece)
        cfg.branch(body, again, body, after)
        self.block = after
        self.added_blocks = True
        return state
