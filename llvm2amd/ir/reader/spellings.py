"""Intrinsics that are other spellings of ordinary instructions, or that only ask the optimiser a question."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from llvm2amd.ir import atomics, ops
from llvm2amd.ir.atomics import Update
from llvm2amd.ir.core import Value, const, undef
from llvm2amd.ir.details import Atomic
from llvm2amd.ir.intrinsics import table as intrinsics
from llvm2amd.ir.intrinsics.row import By
from llvm2amd.ir.intrinsics.table import require_handlers
from llvm2amd.ir.memory import Access
from llvm2amd.ir.op import Op
from llvm2amd.ir.reader.lifetimes import Marker
from llvm2amd.ir.reader.scope import FunctionScope
from llvm2amd.ir.reader.variadic import copy_list, start_list
from llvm2amd.ir.types import F16, Type


def _cast(scope: FunctionScope, op: Op, source: Value, type: Type) -> Value:
    return source if source.type is type else scope.emit(Value(op, type, [source]))


def _to_half_bits(scope: FunctionScope, call: Value) -> Value:
    return _cast(scope, ops.BITCAST, _cast(scope, ops.FPTRUNC, call.args[0], F16), call.type)


def _from_half_bits(scope: FunctionScope, call: Value) -> Value:
    return _cast(scope, ops.FPEXT, _cast(scope, ops.BITCAST, call.args[0], F16), call.type)


def _steps(scope: FunctionScope, call: Value) -> Value:
    assert call.type.kind == "vector"  # so the count has a limit, also in text that is yet to be verified
    return Value(
        ops.AGGREGATE, call.type, [const(call.type.element, step) for step in range(call.type.count)]
    )


def _is_constant(scope: FunctionScope, call: Value) -> Value:
    return const(call.type, call.args[0].op is ops.CONST)


def _unknown_size(scope: FunctionScope, call: Value) -> Value:
    """The second argument asks for a minimum, which is 0, rather than a maximum, which is -1."""
    return const(call.type, 0 if call.args[1].imm else -1)


def _nothing(scope: FunctionScope, call: Value) -> Value:
    return undef(call.type)


def _lifetime(starts: bool, scope: FunctionScope, call: Value) -> Value:
    scope.markers.setdefault(scope.block, []).append(Marker(starts, call.args[-1]))
    return undef(call.type)


def _atomic(update: Update, scope: FunctionScope, call: Value) -> Value:
    """It names a hardware instruction, so it promises what that needs."""
    size = call.type.size
    access = Access(call.args[0].type.space, size, size, ordering="monotonic", scope="agent")
    detail = Atomic(update, no_fine_grained_memory=True, no_remote_memory=True, not_private=True)
    return scope.emit(Value(ops.ATOMICRMW, call.type, call.args, detail=detail, access=access))


SPELLINGS: dict[Op, Callable[[FunctionScope, Value], Value]] = {
    intrinsics.TO_FP16: _to_half_bits,
    intrinsics.FROM_FP16: _from_half_bits,
    intrinsics.STEPVECTOR: _steps,
    intrinsics.VA_START: start_list,
    intrinsics.VA_COPY: copy_list,
    intrinsics.IS_CONSTANT: _is_constant,
    intrinsics.OBJECTSIZE: _unknown_size,
    intrinsics.INVARIANT_START: _nothing,
    intrinsics.LIFETIME_START: partial(_lifetime, True),
    intrinsics.LIFETIME_END: partial(_lifetime, False),
    intrinsics.GLOBAL_CSUB: partial(_atomic, atomics.USUB_SAT),
    intrinsics.GLOBAL_FMIN: partial(_atomic, atomics.FMIN),
    intrinsics.GLOBAL_FMAX: partial(_atomic, atomics.FMAX),
    intrinsics.FLAT_FMIN: partial(_atomic, atomics.FMIN),
    intrinsics.FLAT_FMAX: partial(_atomic, atomics.FMAX),
}
require_handlers(SPELLINGS, By.READER)
