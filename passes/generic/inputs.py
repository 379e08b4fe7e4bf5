"""Turns the intrinsics that read a wave's starting state into `input`, with what is known of each.

Needs the workgroup sizes that "call-graph" shares out. In a kernel of at most 256 work-items,
`llvm.amdgcn.workitem.id.x` is an input with the range (0, 256). If the required size is 64 x 1 x 1,
the y id is 0, and a load of the workgroup's width from the hidden arguments is 64.
"""

from __future__ import annotations

from llvm2amd.ir.core import Attributes, Function, Value, const
from llvm2amd.ir.types import I16
from llvm2amd.passes.generic.builder import Builder, access_of, rewrite
from llvm2amd.passes.generic.index import find, find_intrinsics
from llvm2amd.passes.manager import Context
from llvm2amd.target.abi import WORKGROUP_IDS, WORKITEM_IDS

POINTER_ALIGNMENTS = {"dispatch_ptr": 4, "queue_ptr": 4, "kernarg_ptr": 16, "implicitarg_ptr": 8}

_INPUTS = {
    **{f"amdgcn.{name.replace('_', '.')}": name for name in (*WORKITEM_IDS, *WORKGROUP_IDS)},
    "amdgcn.dispatch.ptr": "dispatch_ptr",
    "amdgcn.dispatch.id": "dispatch_id",
    "amdgcn.queue.ptr": "queue_ptr",
    "amdgcn.kernarg.segment.ptr": "kernarg_ptr",
    "amdgcn.implicitarg.ptr": "implicitarg_ptr",
    "amdgcn.lds.kernel.id": "lds_kernel_id",
}
_WAVE_SIZE = "amdgcn.wavefrontsize"
_NAMES = frozenset({*_INPUTS, _WAVE_SIZE})

# The offsets of 16-bit fields for x, y and z: in the dispatch packet, and in the hidden arguments from v5 on.
_PACKET_SIZES = (4, 6, 8)
_HIDDEN_SIZES = (12, 14, 16)
_HIDDEN_REMAINDERS = (18, 20, 22)


def run(function: Function, context: Context) -> bool:
    calls = find_intrinsics(function, context, _NAMES)
    constants: dict[Value, int] = {}
    for call in calls:
        if call.name == _WAVE_SIZE:
            constants[call] = context.target.wave_size
            continue
        call.op, call.name = "input", _INPUTS[call.name]
        call.attrs = _facts(call, function)
        if call.attrs.get("range") == (0, 1) or (call.name == "kernarg_ptr" and not function.kernel):
            constants[call] = 0
    if any(call.name in POINTER_ALIGNMENTS for call in calls):
        for load in find(function, context, "load"):
            known = _known_size(load, function, context) if load.type is I16 else None
            if known is not None:
                constants[load] = known

    def fold(builder: Builder, value: Value) -> Value:
        return const(value.type, constants[value])

    rewrite(function, constants, fold)
    return bool(calls)


def constant_offset(pointer: Value) -> tuple[Value, int]:
    """Split an address into a base and a number of bytes."""
    offset = 0
    while pointer.op == "gep" and len(pointer.args) == 1:
        pointer, offset = pointer.args[0], offset + pointer.imm
    return pointer, offset


def _facts(value: Value, function: Function) -> Attributes:
    if value.name in POINTER_ALIGNMENTS:
        return {"align": POINTER_ALIGNMENTS[value.name]}
    low, end = value.attrs.get("range", (0, 0))
    ends = [end] if low < end else []
    if value.name in WORKITEM_IDS:
        required = function.required_workgroup_size
        ends.append(required[WORKITEM_IDS.index(value.name)] if required else function.max_workgroup_size)
    elif value.name in WORKGROUP_IDS:
        counts = function.attrs.get("amdgpu-max-num-workgroups", "").split(",")
        count = counts[WORKGROUP_IDS.index(value.name)] if len(counts) == len(WORKGROUP_IDS) else ""
        ends += [int(count)] if count.isdecimal() and 0 < int(count) < 1 << value.type.bits else []
    return {"range": (0, min(ends))} if ends else {}


def _known_size(load: Value, function: Function, context: Context) -> int | None:
    """The value of a load of the workgroup's size, or of what is left for a partial last workgroup."""
    base, offset = constant_offset(load.args[0])
    if base.op != "input" or not access_of(load).simple:
        return None
    hidden = base.name == "implicitarg_ptr" and context.module.version >= 5
    if hidden and offset in _HIDDEN_REMAINDERS and function.attrs.get("uniform-work-group-size") == "true":
        return 0
    sizes = _HIDDEN_SIZES if hidden else _PACKET_SIZES if base.name == "dispatch_ptr" else ()
    if offset not in sizes:
        return None
    if function.required_workgroup_size:
        return function.required_workgroup_size[sizes.index(offset)]
    load.attrs = {**load.attrs, "range": (1, function.max_workgroup_size + 1)}
    return None
