"""Makes the copy that a `byval` argument stands for.

Leaves calls that pass plain pointers: `call @f(ptr byval(%pair) %p)` becomes an alloca, a memcpy from
%p, and a call that is given the alloca.
"""

from __future__ import annotations

from llvm2amd.ir.core import Attributes, Function, Value, const
from llvm2amd.ir.types import I1, I32, PRIVATE, VOID, pointer
from llvm2amd.passes.generic.builder import Builder, rewrite
from llvm2amd.passes.generic.index import find
from llvm2amd.passes.manager import Context


def run(function: Function, context: Context) -> bool:
    for param in function.params:
        param.attrs = _without_byval(param.attrs)
    calls = find(function, context, "call")
    copying = [call for call in calls if any("byval" in each for each in call.attrs.get("params", ()))]
    slots: list[Value] = []

    def copy_arguments(builder: Builder, call: Value) -> Value:
        for position, attrs in enumerate(call.attrs["params"], 1):
            if type := attrs.get("byval"):
                source, align = call.args[position], attrs.get("align", type.align)
                slot = Value("alloca", pointer(PRIVATE), [const(I32, 1)], type.size, attrs={"align": align})
                slots.append(slot)
                aligned = {"params": ({"align": align}, {"align": attrs.get("align", 1)})}
                size, volatile = const(I32, type.size), const(I1, 0)
                builder.emit("intrinsic", VOID, slot, source, size, volatile, name="memcpy", attrs=aligned)
                same_space = source.type is slot.type
                call.args[position] = slot if same_space else builder.emit("addrspacecast", source.type, slot)
        call.attrs = {**call.attrs, "params": tuple(map(_without_byval, call.attrs["params"]))}
        return builder.add(call)

    changed = rewrite(function, copying, copy_arguments)
    function.blocks[0].insts[:0] = slots
    return changed


def _without_byval(attrs: Attributes) -> Attributes:
    return {key: value for key, value in attrs.items() if key != "byval"} if "byval" in attrs else attrs
