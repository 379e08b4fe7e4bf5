"""What the modules that write IR share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import NoReturn

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.typing import Signature

TARGET = "amdgpu"  # numba's name for us, as in @overload(..., target="amdgpu")
GLOBAL_SPACE, SHARED_SPACE, CONSTANT_SPACE = 1, 3, 4
VOID = ir.VoidType()
I1, I8, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 32, 64))

Values = Sequence[ir.Value]
Lowering = Callable[[BaseContext, ir.IRBuilder, Signature, Values], ir.Value]
Typed = tuple[Signature, Lowering] | None  # an intrinsic's answer; None rejects the argument types


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
    """Call a function that LLVM or llvm2amd defines."""
    type_ = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, type_, name), args)


def emitting(signature: Signature, emit: Callable[..., ir.Value]) -> Typed:
    """The answer of an intrinsic whose code is `emit(builder, *arguments)`."""
    return signature, lambda context, builder, signature, args: emit(builder, *args)


def namespace(name: str, **members: object) -> ModuleType:
    """A holder of attributes. numba looks up those of a module while it compiles."""
    module = ModuleType(name)
    vars(module).update(members)
    return module


class Register:
    """An int32, such as `laneid`, that looks like a constant to numba but is read when the kernel runs."""

    _numba_type_ = types.int32

    def __init__(self, read: Callable[[ir.IRBuilder], ir.Value]) -> None:
        self.read = read

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError("this has a value only inside a kernel")

    # numba removes a branch on a global if it can evaluate the condition.
    __bool__ = __eq__ = _refuse
    __hash__ = object.__hash__
