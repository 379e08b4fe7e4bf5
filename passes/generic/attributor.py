"""Works out which inputs each function needs, for itself or for anything that it may call.

Needs `input` operations and the call graph. Sets `Function.inputs` from the code alone: it trusts no
"amdgpu-no-..." attribute. A kernel that calls a function that loads the 8 bytes at `implicitarg_ptr + 80`
gets implicitarg_ptr and hostcall_ptr, and none of the other optional hidden arguments.
"""

from __future__ import annotations

from collections import defaultdict
from itertools import product
from math import inf
from typing import NamedTuple

from llvm2amd.ir import ops
from llvm2amd.ir.bits import signed
from llvm2amd.ir.core import Function, Module, Value, access_of
from llvm2amd.ir.details import Scales
from llvm2amd.ir.intrinsics import table as intrinsics
from llvm2amd.ir.op import Op
from llvm2amd.ir.types import FLAT, LDS, PRIVATE
from llvm2amd.passes.analysis.callgraph import components, direct_callee
from llvm2amd.passes.convention import INPUT_REGISTERS
from llvm2amd.passes.generic.index import find
from llvm2amd.passes.manager import Context
from llvm2amd.target.abi import WORKITEM_IDS, aperture_place, hidden_inputs

_MOST_OFFSETS = 64  # for one pointer, before we give up following it
_DEEPEST_INDEX = 4
_APERTURES = {LDS: "shared_base", PRIVATE: "private_base"}
_APERTURE_TESTS: dict[Op, int] = {intrinsics.IS_SHARED: LDS, intrinsics.IS_PRIVATE: PRIVATE}


class HiddenRead(NamedTuple):
    """The bytes of the hidden arguments that an instruction may read."""

    user: Value
    start: float = -inf
    end: float = inf

    def overlaps(self, start: int, end: int) -> bool:
        return self.start < end and start < self.end


def run(module: Module, context: Context) -> None:
    for component in components(module):
        needed: set[str] = set()
        for function in component:
            needed |= function.inputs | _own_inputs(function, context)
            needed.update(*(module.functions[name].inputs for name in function.callees))
        for function in component:
            function.inputs = frozenset(needed)


def exposes_private_memory(function: Function, context: Context) -> bool:
    """Does it make a flat pointer of a private one?"""
    casts = find(function, context, ops.ADDRSPACECAST, intrinsics.CAST_NONNULL)
    return any(cast.args[0].type.element.space == PRIVATE for cast in casts)


def _own_inputs(function: Function, context: Context) -> set[str]:
    module, inputs = context.module, find(function, context, ops.INPUT)
    needed = {value.name for value in inputs}
    calls_unknown = any(not direct_callee(call, module) for call in find(function, context, ops.CALL))
    if calls_unknown or exposes_private_memory(function, context):
        needed.add("flat_scratch_init")
    if function.calls_foreign:
        needed |= _everything(module)
    if "implicitarg_ptr" in needed:
        reads = hidden_reads(function, [value for value in inputs if value.name == "implicitarg_ptr"])
        needed |= _hidden_inputs(reads, module)
    if context.target.has("apertures_in_memory"):
        for name in _apertures_used(function, context):
            needed |= {name, aperture_place(module.version, name)[0]}
    if context.target.has("trap_takes_queue") and find(function, context, *intrinsics.ABORTS):
        needed.add("queue_ptr")
    return needed


def _everything(module: Module) -> set[str]:
    """What a function in another object may need."""
    needed = {*INPUT_REGISTERS, *WORKITEM_IDS, *(name for name, _, _ in hidden_inputs(module.version))}
    if module.version == 4:  # where the two share one slot
        needed.discard("hostcall_ptr" if module.printf_formats else "printf_buffer")
    return needed


def _apertures_used(function: Function, context: Context) -> set[str]:
    casts = find(function, context, ops.ADDRSPACECAST, intrinsics.CAST_NONNULL)
    spaces = {cast.args[0].type.element.space for cast in casts if cast.type.element.space == FLAT}
    spaces.update(_APERTURE_TESTS[test.op] for test in find(function, context, *_APERTURE_TESTS))
    return {name for space, name in _APERTURES.items() if space in spaces}


def _hidden_inputs(reads: list[HiddenRead], module: Module) -> set[str]:
    needed = {
        name
        for name, offset, size in hidden_inputs(module.version)
        if any(read.overlaps(offset, offset + size) for read in reads)
    }
    if not module.printf_formats:
        needed.discard("printf_buffer")
    elif module.version == 4:  # where the two share one slot
        needed.discard("hostcall_ptr")
    return needed


def hidden_reads(function: Function, pointers: list[Value]) -> list[HiddenRead]:
    """Each load through these pointers, up to the first use that cannot be followed and may read anything."""
    if not pointers:
        return []
    users: dict[Value, list[Value]] = defaultdict(list)
    for value in function.values():
        for arg in value.args:
            users[arg].append(value)
    seen: dict[Value, set[int]] = defaultdict(set)
    work = [(pointer, 0) for pointer in pointers]
    reads = []
    for pointer, offset in work:
        for user in users[pointer]:
            if user.op is ops.LOAD:
                reads.append(HiddenRead(user, offset, offset + access_of(user).size))
            elif user.op not in ops.ICMPS:
                steps = _steps(user)
                if steps is None or len(seen[user]) > _MOST_OFFSETS:
                    return [*reads, HiddenRead(user)]
                new = {offset + step for step in steps} - seen[user]
                seen[user] |= new
                work += [(user, each) for each in new]
    return reads


def _steps(user: Value) -> set[int] | None:
    """The offsets that an instruction may add to the pointer that it is given."""
    if user.op in (ops.PHI, ops.SELECT, ops.ADDRSPACECAST, ops.FREEZE):
        return {0}
    if user.op is not ops.GEP:
        return None
    steps = {user.imm}
    for index, scale in zip(user.args[1:], user.detail_of(Scales), strict=True):
        choices = _choices(index, _DEEPEST_INDEX)
        if choices is None or len(steps) > _MOST_OFFSETS:
            return None
        steps = {step + choice * scale for step, choice in product(steps, choices)}
    return steps


def _choices(index: Value, depth: int) -> set[int] | None:
    """The values of an integer that chooses between constants."""
    if index.op is ops.CONST:
        return {signed(index.imm, index.type.bits)}
    if depth == 0 or index.op not in (ops.SELECT, ops.PHI, ops.SEXT, ops.ZEXT):
        return None
    found: set[int] = set()
    for arg in index.args[1:] if index.op is ops.SELECT else index.args:
        choices = _choices(arg, depth - 1)
        if choices is None:
            return None
        found |= {each % (1 << arg.type.bits) for each in choices} if index.op is ops.ZEXT else choices
    return found
