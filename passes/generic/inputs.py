"""Turns the intrinsics that read a wave's starting state into `input`, with what is known of each.

Needs the workgroup sizes that "call-graph" shares out. In a kernel of at most 256 work-items,
`llvm.amdgcn.workitem.id.x` is an input with the range (0, 256). If the required size is 64 x 1 x 1,
the y id is 0, and a load of the workgroup's width from the hidden arguments is 64.
"""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.core import Function, Value, access_of, const, constant_offset
from llvm2amd.ir.details import Known
from llvm2amd.ir.intrinsics import table as intrinsics
from llvm2amd.ir.intrinsics.row import Input, lowering_as
from llvm2amd.ir.types import I16
from llvm2amd.passes.generic.builder import Builder, rewrite
from llvm2amd.passes.generic.index import find, find_lowered
from llvm2amd.passes.manager import Context
from llvm2amd.target.abi import WORKGROUP_IDS, WORKITEM_IDS

POINTER_ALIGNMENTS = {"dispatch_ptr": 4, "queue_ptr": 4, "kernarg_ptr": 16, "implicitarg_ptr": 8}


# The offsets of 16-bit fields for x, y and z: in the dispatch packet, and in the hidden arguments from v5 on.
_PACKET_SIZES = (4, 6, 8)
_HIDDEN_SIZES = (12, 14, 16)
_HIDDEN_REMAINDERS = (18, 20, 22)
_MAX_GRID = (1 << 32) - 1


def run(function: Function, context: Context) -> bool:
    calls, sizes = find_lowered(function, context, Input), find(function, context, intrinsics.WAVEFRONTSIZE)
    constants = dict.fromkeys(sizes, context.target.wave_size)
    for call in calls:
        call.op, call.name, call.detail = ops.INPUT, lowering_as(call.op, Input).name, None
        call.known = _known(call, function)
        if call.known == Known((0, 1)) or (call.name == "kernarg_ptr" and not function.kernel):
            constants[call] = 0
    if any(call.name in POINTER_ALIGNMENTS for call in calls):
        for load in find(function, context, ops.LOAD):
            known = _known_size(load, function, context) if load.type is I16 else None
            if known is not None:
                constants[load] = known

    def fold(builder: Builder, value: Value) -> Value:
        return const(value.type, constants[value])

    rewrite(function, constants, fold)
    return bool(calls or sizes)


def _known(value: Value, function: Function) -> Known | None:
    if value.name in POINTER_ALIGNMENTS:
        return Known(align=POINTER_ALIGNMENTS[value.name])
    low, end = (value.known or Known()).range or (0, 0)
    ends = [end] if low < end else []
    if value.name in WORKITEM_IDS:
        required = function.required_workgroup_size
        ends.append(required[WORKITEM_IDS.index(value.name)] if required else function.max_workgroup_size)
    elif value.name in WORKGROUP_IDS:
        axis = WORKGROUP_IDS.index(value.name)
        # A dispatch counts its work-items along each axis in 32 bits.
        fitting = -(-_MAX_GRID // (function.required_workgroup_size or (1, 1, 1))[axis])
        ends += [
            count for count in (function.attributes.max_workgroups[axis], fitting) if 0 < count < _MAX_GRID
        ]
    return Known((0, min(ends))) if ends else None


def _known_size(load: Value, function: Function, context: Context) -> int | None:
    """The value of a load of the workgroup's size, or of what is left for a partial last workgroup."""
    base, offset = constant_offset(load.args[0])
    if base.op is not ops.INPUT or not access_of(load).simple:
        return None
    hidden = base.name == "implicitarg_ptr" and context.module.version >= 5
    if hidden and offset in _HIDDEN_REMAINDERS and function.uniform_workgroups:
        return 0
    sizes = _HIDDEN_SIZES if hidden else _PACKET_SIZES if base.name == "dispatch_ptr" else ()
    if offset not in sizes:
        return None
    if function.required_workgroup_size:
        return function.required_workgroup_size[sizes.index(offset)]
    load.known = Known((1, function.max_workgroup_size + 1))
    return None
