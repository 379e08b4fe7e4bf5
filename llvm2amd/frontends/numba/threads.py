"""Where a thread is in its block, and its block in the grid."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import ModuleType

from llvmlite import ir
from numba.core import cgutils, errors, types
from numba.extending import intrinsic

from llvm2amd.frontends.numba.emit import I32, I64, TARGET, Register, Typed, call, emitting, namespace


def _read(builder: ir.IRBuilder, quantity: str, axis: int) -> ir.Value:
    """llvm2amd defines these functions itself, so they need no device library."""
    return call(builder, f"__ockl_get_{quantity}", I64, I32(axis))


def _dim3(name: str, quantity: str) -> ModuleType:
    def read(axis: int, builder: ir.IRBuilder) -> ir.Value:
        return builder.trunc(_read(builder, quantity, axis), I32)

    return namespace(name, **{letter: Register(partial(read, axis)) for axis, letter in enumerate("xyz")})


threadIdx = _dim3("threadIdx", "local_id")
blockIdx = _dim3("blockIdx", "group_id")
blockDim = _dim3("blockDim", "enqueued_local_size")
gridDim = _dim3("gridDim", "num_groups")


def _position(builder: ir.IRBuilder, axis: int) -> ir.Value:
    first = builder.mul(_read(builder, "group_id", axis), _read(builder, "enqueued_local_size", axis))
    return builder.add(first, _read(builder, "local_id", axis))


def _extent(builder: ir.IRBuilder, axis: int) -> ir.Value:
    return _read(builder, "global_size", axis)


def _for_each_axis(ndim: types.Type, read: Callable[[ir.IRBuilder, int], ir.Value]) -> Typed:
    if not isinstance(ndim, types.IntegerLiteral) or ndim.literal_value not in (1, 2, 3):
        raise errors.TypingError("the number of dimensions must be a constant 1, 2 or 3")
    axes = range(ndim.literal_value)
    if len(axes) == 1:
        return emitting(types.int64(ndim), lambda builder, _: read(builder, 0))
    return emitting(
        types.UniTuple(types.int64, len(axes))(ndim),
        lambda builder, _: cgutils.pack_array(builder, [read(builder, axis) for axis in axes]),
    )


@intrinsic(target=TARGET, prefer_literal=True)
def grid(typing_context: object, ndim: types.Type) -> Typed:
    """The thread's position in the whole grid: an integer, or a tuple for 2 or 3 dimensions."""
    return _for_each_axis(ndim, _position)


@intrinsic(target=TARGET, prefer_literal=True)
def gridsize(typing_context: object, ndim: types.Type) -> Typed:
    """The number of threads in the grid along each dimension."""
    return _for_each_axis(ndim, _extent)
