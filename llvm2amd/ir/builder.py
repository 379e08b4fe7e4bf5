"""The one builder of low IR. Lowering and the rewriter are built on it, and override `insert`."""

from __future__ import annotations

from collections.abc import Sequence

from llvm2amd.ir import ops
from llvm2amd.ir.core import Block, Value, const, undef
from llvm2amd.ir.details import Detail, IntrinsicCall, Mods
from llvm2amd.ir.intrinsics.row import Intrinsic
from llvm2amd.ir.memory import Access
from llvm2amd.ir.op import Op
from llvm2amd.ir.types import I32, I64, Type, dwords
from llvm2amd.location import Location

Operand = Value | int  # a plain int stands for a constant of the type that is wanted


def i32(bits: int) -> Value:
    return const(I32, bits)


def word(operand: Operand) -> Value:
    return const(I32, operand) if isinstance(operand, int) else operand


def existing_dword(whole: Value, index: int) -> Value | None:
    """A dword of a tuple, if it takes no instruction to get."""
    if whole.op is ops.COLLECT:
        return whole.args[index]
    if whole.op is ops.CONST:
        return const(I32, whole.imm >> (32 * index))
    return undef(I32) if whole.op is ops.UNDEF else None


def existing_tuple(pieces: Sequence[Value]) -> Value | None:
    """The tuple of these dwords, if it takes no instruction to get."""
    first, count = pieces[0], len(pieces)
    if first.op is ops.EXTRACT:
        whole = first.args[0]
        for index, piece in enumerate(pieces):
            if piece.imm != index or piece.op is not ops.EXTRACT or piece.args[0] is not whole:
                return None
        return whole if whole.type.bits == 32 * count else None
    if count == 2 and first.op is ops.CONST and pieces[1].op is ops.CONST:
        return const(I64, first.imm | (pieces[1].imm << 32))
    if first.op is ops.UNDEF and all(piece is first for piece in pieces):
        return undef(dwords(count))
    return None


def existing_choice(condition: Value, if_true: Value, if_false: Value) -> Value | None:
    """The result of a select, if it can be told now."""
    if condition.op is ops.CONST:
        return if_true if condition.imm else if_false
    if if_true is if_false or if_false.op is ops.UNDEF:
        return if_true
    return if_false if if_true.op is ops.UNDEF else None


def inherit_marks(value: Value) -> None:
    """Make a new value as divergent as its operands, and put it in their bank."""
    for arg in value.args:
        value.divergent |= arg.divergent
        value.vector |= arg.vector


class Builder:
    """Appends to `block`. Taking tuples apart and putting them together again leaves no code."""

    def __init__(self, block: Block, origin: Location) -> None:
        self.block = block
        self.origin = origin

    def insert(self, value: Value) -> Value:
        """Put a new value in the block, and give the value that stands for it."""
        inherit_marks(value)
        value.uses = 1  # it is made for one user
        self.block.insts.append(value)
        return value

    def emit(
        self,
        op: Op,
        type: Type,
        args: list[Value],
        imm: int = 0,
        flags: int = 0,
        name: str = "",
        detail: Detail | None = None,
        access: Access | None = None,
    ) -> Value:
        return self.insert(Value(op, type, args, imm, flags, self.origin, name, detail, access))

    def make(self, op: Op, *operands: Operand, flags: int = 0) -> Value:
        """An operation that has one signature."""
        assert op.result
        assert len(operands) == len(op.operands)
        args = [const(op.operands[at], x) if isinstance(x, int) else x for at, x in enumerate(operands)]
        return self.insert(Value(op, op.result, args, 0, flags, self.origin))

    def valu(self, opcode: str, type: Type, *operands: Operand, flags: int = 0, **mods: int) -> Value:
        """A vector ALU opcode, which the caller knows the target to have."""
        args = [word(operand) for operand in operands]
        return self.emit(ops.vector_opcode(opcode), type, args, 0, flags, "", Mods(mods) if mods else None)

    def intrinsic(self, op: Intrinsic, type: Type, *args: Value) -> Value:
        return self.emit(op, type, list(args), detail=IntrinsicCall((type, *[arg.type for arg in args])))

    def phi(self, type: Type, *args: Value) -> Value:
        self.block.phis.append(Value(ops.PHI, type, list(args), origin=self.origin))
        return self.block.phis[-1]

    def select(self, condition: Value, if_true: Operand, if_false: Operand) -> Value:
        """Choose between two values of any one low type."""
        x, y = word(if_true), word(if_false)
        if decided := existing_choice(condition, x, y):
            return decided
        if x.type.bits <= 32:
            return self.emit(ops.SELECT, x.type, [condition, x, y])
        pairs = zip(self.split(x), self.split(y), strict=True)
        return self.collect([self.select(condition, p, q) for p, q in pairs])

    def extract(self, whole: Value, index: int) -> Value:
        if whole.type is I32:
            return whole
        return existing_dword(whole, index) or self.insert(
            Value(ops.EXTRACT, I32, [whole], index, 0, self.origin)
        )

    def split(self, whole: Value) -> list[Value]:
        if whole.op is ops.COLLECT:
            return whole.args.copy()
        return [self.extract(whole, index) for index in range(whole.type.bits // 32)]

    def collect(self, pieces: Sequence[Value]) -> Value:
        if len(pieces) == 1:
            return pieces[0]
        return existing_tuple(pieces) or self.emit(ops.COLLECT, dwords(len(pieces)), list(pieces))

    def pair(self, low: Value, high: Value) -> Value:
        return self.collect((low, high))

    def zext(self, value: Value) -> Value:
        return self.pair(value, i32(0))

    def sext(self, value: Value) -> Value:
        return self.pair(value, self.make(ops.ASHR_I32, value, 31))
