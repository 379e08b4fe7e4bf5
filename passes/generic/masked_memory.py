"""Turns masked loads, stores, gathers and scatters into one access per element.

An element whose mask bit is not a constant is accessed under a branch, so that memory behind a
false bit is never touched. `llvm.masked.store(<2 x i32> %v, %p, <true, false>)` is one store.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from llvm2amd.ir.core import Function, UnsupportedError, Value, const
from llvm2amd.ir.memory import Access
from llvm2amd.ir.types import FLAT, I32
from llvm2amd.passes.generic.builder import Builder, alignment_at, rewrite
from llvm2amd.passes.generic.index import find_intrinsics
from llvm2amd.passes.manager import Context


class _Shape(NamedTuple):
    """The positions of the arguments. A load's data is what its inactive elements keep."""

    address: int
    mask: int
    data: int
    packed: bool = False  # are the active elements side by side in memory?


_LOAD, _STORE = _Shape(0, 1, 2), _Shape(1, 2, 0)
_SHAPES = {
    "masked.load": _LOAD,
    "masked.gather": _LOAD,
    "masked.expandload": _LOAD._replace(packed=True),
    "masked.store": _STORE,
    "masked.scatter": _STORE,
    "masked.compressstore": _STORE._replace(packed=True),
}


def run(function: Function, context: Context) -> bool:
    return rewrite(function, find_intrinsics(function, context, _SHAPES), _expand)


def _expand(builder: Builder, call: Value) -> Value | None:
    shape = _SHAPES[call.name]
    base, mask, data = (call.args[position] for position in shape[:3])
    element, loads = data.type.element, call.type is data.type
    if element.bits != element.size * 8:
        raise UnsupportedError(f"llvm.{call.name} of {element} elements is not supported", call.origin)
    align = call.attrs["params"][shape.address].get("align", 1) if "params" in call.attrs else 1
    access = Access(FLAT, align=align if base.type.count else alignment_at(align, element.size))

    def transfer(address: Value, value: Value) -> Value | None:
        if loads:
            return builder.load(element, address, access)
        builder.store(address, value, access)
        return None

    for index in range(data.type.count):
        active, value = builder.element(mask, index), builder.element(data, index)
        if base.type.count:
            address = builder.element(base, index)
        elif shape.packed:
            address = base
            base = builder.offset(base, builder.select(active, const(I32, element.size), const(I32, 0)))
        else:
            address = builder.offset(base, index * element.size)
        if active.op in ("const", "undef"):
            result = transfer(address, value) if active.imm else None
        else:
            result = builder.choose(active, partial(transfer, address, value), partial(_same, value))
        if result:
            data = builder.with_element(data, index, result)
    return data if loads else None


def _same(value: Value) -> Value:
    return value
