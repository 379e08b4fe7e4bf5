"""What the text of a module, and of one function, has defined so far."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from llvm2amd.ir.core import Attributes, Block, Function, Module, UnsupportedError, Value, const, undef
from llvm2amd.ir.reader.constants import Constants, is_literal
from llvm2amd.ir.reader.syntax import TypeTable, unquote
from llvm2amd.ir.types import I32, MAX_VALUE_BYTES, Type


def check_value_size(type: Type) -> None:
    """A value is taken apart into registers, at a cost in proportion to its size."""
    if type.size > MAX_VALUE_BYTES:
        raise UnsupportedError(f"a value of {type.size} bytes is larger than the limit of {MAX_VALUE_BYTES}")


class Callee(NamedTuple):
    """What the text of a call says, up to its arguments."""

    op: str  # call, intrinsic or asm; empty for a call that is dropped
    name: str
    type: Type
    flags: int
    attrs: Attributes


class ModuleScope:
    def __init__(self) -> None:
        self.metadata: dict[str, str] = {}
        self.module = Module(metadata=self.metadata)
        self.types = TypeTable()
        self.constants = Constants(self.types)
        self.groups: dict[str, Mapping[str, str]] = {}  # "#0" to its attributes
        self.intrinsics: dict[str, str] = {}  # "@llvm.fma.f32" to its masked declaration
        self.line = ""  # for an error: what is being read, and the function whose body it is in
        self.function: Function | None = None
        # Caches, by text.
        self.literals: dict[str, Value] = {}
        self.heads: dict[str, tuple[int, str, Type]] = {}
        self.strides: dict[str, tuple[int, Type]] = {}
        self.callees: dict[str, Callee] = {}
        self.arguments: dict[str, tuple[Type, Attributes]] = {}


class FunctionScope:
    def __init__(self, outer: ModuleScope, function: Function) -> None:
        self.outer = outer
        self.types = outer.types
        self.function = function
        self.values: dict[str, Value] = {}  # by masked name, with the %
        self.forward: dict[str, Value] = {}  # stand-ins for the names used before their definitions
        self.blocks: dict[str, Block] = {}
        self.block = Block("")  # where instructions go
        self.line = ""
        self.phis: list[tuple[Block, Value, str]] = []  # their arguments are read last

    def label(self, name: str) -> Block:
        block = self.blocks.get(name)
        if block is None:
            block = self.blocks[name] = Block(unquote(name[1:]))
        return block

    def emit(self, value: Value) -> Value:
        if value.type.fields:
            check_value_size(value.type)
        value.origin = self.line
        self.block.insts.append(value)
        return value

    def typed(self, text: str) -> Value:
        """An operand such as `i32 %x`."""
        known = self.values.get(text.rpartition(" ")[2]) or self.outer.literals.get(text)
        return known or self.operand(*self.types.split(text))

    def operand(self, type: Type, text: str) -> Value:
        if text[0] == "%":
            return self.values.get(text) or self.forward.setdefault(text, Value("undef", type, []))
        key = f"{type.text} {text}"
        value = self.outer.literals.get(key)
        if value is None:
            check_value_size(type)
            value = self.outer.constants.parse(type, text)
            if value.op != "global" and not is_literal(value):
                return self._place(value)
            self.outer.literals[key] = value
        return value

    def _place(self, tree: Value) -> Value:
        """Emit a constant expression as instructions."""
        if tree.op == "global" or is_literal(tree):
            return tree
        args = [self._place(arg) for arg in tree.args]
        if tree.op != "aggregate":
            return self.emit(Value(tree.op, tree.type, args, tree.imm, tree.flags, attrs=tree.attrs))
        whole = undef(tree.type)
        for index, element in enumerate(args):
            if tree.type.kind == "vector":
                whole = Value("insertelement", tree.type, [whole, element, const(I32, index)])
            else:
                whole = Value("insertvalue", tree.type, [whole, element], attrs={"path": (index,)})
            self.emit(whole)
        return whole
