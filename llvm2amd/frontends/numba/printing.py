"""`print`, as one call to printf, so that the lines of different threads do not mix."""

from __future__ import annotations

from llvmlite import ir
from numba.core import cgutils, imputils, types
from numba.core.base import BaseContext
from numba.core.typing import Signature

from llvm2amd.frontends.numba.emit import I32, Values

lowerings = imputils.Registry("llvm2amd.printing")


def _format(
    context: BaseContext, builder: ir.IRBuilder, type_: types.Type, value: ir.Value
) -> tuple[str, Values]:
    """printf's format for one item, and the arguments that it takes."""
    if isinstance(type_, types.StringLiteral):
        return type_.literal_value.replace("%", "%%"), []
    if isinstance(type_, types.Boolean):
        words = (context.insert_const_string(builder.module, word) for word in ("True", "False"))
        return "%s", [builder.select(value, *words)]
    if isinstance(type_, types.Integer):
        text, wide = ("%lld", types.int64) if type_.signed else ("%llu", types.uint64)
        return text, [context.cast(builder, value, type_, wide)]
    if isinstance(type_, types.Float):
        return "%f", [context.cast(builder, value, type_, types.float64)]
    if isinstance(type_, types.Complex):
        wide = context.cast(builder, value, type_, types.complex128)
        return "(%f%+fj)", cgutils.unpack_tuple(builder, wide, 2)
    if isinstance(type_, types.BaseTuple):
        items = cgutils.unpack_tuple(builder, value, len(type_))
        text, values = _join(context, builder, ", ", type_, items)
        return f"({text}{',' * (len(type_) == 1)})", values
    raise NotImplementedError(f"printing a value of type {type_}")


def _join(
    context: BaseContext, builder: ir.IRBuilder, separator: str, item_types: types.BaseTuple, items: Values
) -> tuple[str, Values]:
    parts = [_format(context, builder, *item) for item in zip(item_types, items, strict=True)]
    return separator.join(text for text, _ in parts), [value for _, values in parts for value in values]


@lowerings.lower(print, types.VarArg(types.Any))
def _print(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
    text, values = _join(context, builder, " ", signature.args, args)
    type_ = ir.FunctionType(I32, [cgutils.voidptr_t], var_arg=True)
    printf = cgutils.get_or_insert_function(builder.module, type_, "printf")
    builder.call(printf, [context.insert_const_string(builder.module, text + "\n"), *values])
    return context.get_dummy_value()
