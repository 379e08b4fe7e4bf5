"""Writes plain values, for the passes that build code outside a `Rewriter`'s walk."""

from __future__ import annotations

from llvm2amd.ir.core import Value, const
from llvm2amd.ir.low_ops import SIGNATURES
from llvm2amd.ir.types import I32, Type


class Emitter:
    """Appends to `values`. Each new value is as divergent as its operands, and is taken to have one use."""

    def __init__(self, values: list[Value], origin: str) -> None:
        self.values = values
        self.origin = origin
        self._dwords: dict[tuple[Value, int], Value] = {}

    def emit(self, op: str, type: Type, args: list[Value], imm: int = 0) -> Value:
        value = Value(op, type, args, imm, origin=self.origin)
        value.uses = 1
        for arg in args:
            value.divergent |= arg.divergent
            value.vector |= arg.vector
        self.values.append(value)
        return value

    def op(self, op: str, *args: Value) -> Value:
        return self.emit(op, SIGNATURES[op][0], list(args))

    def intrinsic(self, name: str, type: Type, arg: Value) -> Value:
        """One that has no effect."""
        value = self.emit("intrinsic", type, [arg])
        value.name, value.attrs = name, {"types": (type, arg.type), "removable": True}
        return value

    def dword(self, whole: Value, index: int) -> Value:
        if whole.type is I32 or whole.op == "collect":
            return whole if whole.type is I32 else whole.args[index]
        if whole.op == "const":
            return const(I32, whole.imm >> 32 * index)
        if (whole, index) not in self._dwords:
            self._dwords[whole, index] = self.emit("extract", I32, [whole], index)
        return self._dwords[whole, index]
