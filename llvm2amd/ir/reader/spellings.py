"""Intrinsics that are other spellings of ordinary instructions, read as those."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from llvm2amd.ir.core import Value, const
from llvm2amd.ir.memory import Access
from llvm2amd.ir.reader.scope import FunctionScope
from llvm2amd.ir.types import F16, Type

# They name a hardware instruction, so they promise what it needs.
_HARDWARE_ATOMIC = {
    "amdgpu.no.fine.grained.memory": True,
    "amdgpu.no.remote.memory": True,
    "not_private": True,
}


def _cast(scope: FunctionScope, op: str, source: Value, type: Type) -> Value:
    return source if source.type is type else scope.emit(Value(op, type, [source]))


def _to_half_bits(scope: FunctionScope, call: Value) -> Value:
    return _cast(scope, "bitcast", _cast(scope, "fptrunc", call.args[0], F16), call.type)


def _from_half_bits(scope: FunctionScope, call: Value) -> Value:
    return _cast(scope, "fpext", _cast(scope, "bitcast", call.args[0], F16), call.type)


def _steps(scope: FunctionScope, call: Value) -> Value:
    return Value("aggregate", call.type, [const(call.type.element, step) for step in range(call.type.count)])


def _atomic(operation: str, scope: FunctionScope, call: Value) -> Value:
    size = call.type.size
    access = Access(call.args[0].type.space, size, size, ordering="monotonic", scope="agent")
    return scope.emit(
        Value("atomicrmw", call.type, call.args, name=operation, attrs=_HARDWARE_ATOMIC, access=access)
    )


SPELLINGS: dict[str, Callable[[FunctionScope, Value], Value]] = {
    "convert.to.fp16": _to_half_bits,
    "convert.from.fp16": _from_half_bits,
    "stepvector": _steps,
    "amdgcn.global.atomic.csub": partial(_atomic, "usub_sat"),
    **{
        f"amdgcn.{space}.atomic.{operation}.num": partial(_atomic, operation)
        for space in ("global", "flat")
        for operation in ("fmin", "fmax")
    },
}
