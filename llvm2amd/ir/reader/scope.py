"""What the text of a module, and of one function, has defined so far."""

from __future__ import annotations

from typing import NamedTuple

from llvm2amd.errors import UnsupportedError
from llvm2amd.ir import ops
from llvm2amd.ir.core import Block, Function, Module, Value, const, undef
from llvm2amd.ir.details import Known, Parameter, Path
from llvm2amd.ir.op import Op
from llvm2amd.ir.reader.constants import Constants, is_literal
from llvm2amd.ir.reader.debug_info import DebugInfo
from llvm2amd.ir.reader.lifetimes import Marker
from llvm2amd.ir.reader.syntax import TypeTable, unquote
from llvm2amd.ir.types import I32, MAX_VALUE_BYTES, Type
from llvm2amd.location import NOWHERE


def check_value_size(type: Type) -> None:
    """A value is taken apart into registers, at a cost in proportion to its size."""
    if type.size > MAX_VALUE_BYTES:
        raise UnsupportedError(f"a value of {type.size} bytes is larger than the limit of {MAX_VALUE_BYTES}")


class Callee(NamedTuple):
    """What the text of a call says, up to its arguments."""

    op: Op  # call, asm or an intrinsic
    target: str  # the text of the function or pointer, or of the assembly
    type: Type
    flags: int = 0
    known: Known | None = None  # of the result
    fixed: int = -1  # of a variadic call: the arguments before the extra ones


class ModuleScope:
    def __init__(self) -> None:
        self.metadata: dict[str, str] = {}
        self.debug_info = DebugInfo(self.metadata)
        self.module = Module()
        self.types = TypeTable()
        self.constants = Constants(self.types)
        self.groups: dict[str, str] = {}  # "#0" to the text of its attributes
        self.intrinsics: dict[str, str] = {}  # "@llvm.fma.f32" to its masked declaration
        self.newer: set[str] = set()  # those of them that LLVM does not know either
        self.parameters: dict[str, list[str]] = {}  # the names of each defined function's, by its symbol
        self.line = ""  # for an error: what is being read, and the function whose body it is in
        self.function: Function | None = None
        # Caches, by text.
        self.literals: dict[str, Value] = {}
        self.heads: dict[str, tuple[int, str, Type]] = {}
        self.strides: dict[str, tuple[int, Type]] = {}
        self.callees: dict[str, Callee] = {}
        self.arguments: dict[str, tuple[Type, Parameter]] = {}


class FunctionScope:
    def __init__(self, outer: ModuleScope, function: Function) -> None:
        self.outer = outer
        self.types = outer.types
        self.function = function
        self.values: dict[str, Value] = {}  # by masked name, with the %
        self.forward: dict[str, Value] = {}  # stand-ins for the names used before their definitions
        self.blocks: dict[str, Block] = {}
        self.block = Block("")  # where instructions go
        self.origin = NOWHERE  # the line that is being read
        self.phis: list[tuple[Block, Value, str]] = []  # their arguments are read last
        self.markers: dict[Block, list[Marker]] = {}  # of lifetimes
        self.bases: dict[Value, int] = {}  # the pointers that `Access.base` numbers
        self.scope_bits: dict[str, int] = {}  # of each alias scope, and of each list of them

    def label(self, name: str) -> Block:
        block = self.blocks.get(name)
        if block is None:
            block = self.blocks[name] = Block(unquote(name[1:]))
        return block

    def emit(self, value: Value) -> Value:
        if value.type.fields:
            check_value_size(value.type)
        value.origin = self.origin
        self.block.insts.append(value)
        return value

    def typed(self, text: str) -> Value:
        """An operand such as `i32 %x`."""
        known = self.values.get(text.rpartition(" ")[2]) or self.outer.literals.get(text)
        return known or self.operand(*self.types.split(text))

    def operand(self, type: Type, text: str) -> Value:
        if text[0] == "%":
            return self.values.get(text) or self.forward.setdefault(text, Value(ops.UNDEF, type, []))
        key = f"{type.text} {text}"
        value = self.outer.literals.get(key)
        if value is None:
            check_value_size(type)
            value = self.outer.constants.parse(type, text)
            if value.op is not ops.GLOBAL and not is_literal(value):
                return self._place(value)
            self.outer.literals[key] = value
        return value

    def _place(self, tree: Value) -> Value:
        """Emit a constant expression as instructions."""
        if tree.op is ops.GLOBAL or is_literal(tree):
            return tree
        args = [self._place(arg) for arg in tree.args]
        if tree.op is not ops.AGGREGATE:
            return self.emit(Value(tree.op, tree.type, args, tree.imm, tree.flags, detail=tree.detail))
        whole = undef(tree.type)
        for index, element in enumerate(args):
            if tree.type.kind == "vector":
                whole = Value(ops.INSERTELEMENT, tree.type, [whole, element, const(I32, index)])
            else:
                whole = Value(ops.INSERTVALUE, tree.type, [whole, element], detail=Path((index,)))
            self.emit(whole)
        return whole
