"""Records which object each access touches, and which loads read memory that has not been written.

Needs variables, allocas and kernel parameters still in place. Sets `root`, `invariant` and `apart` in each
`Access`.
In `out[i] = in[0]`, the load is invariant, and so may be scalar: no store can come before it. Unless one
of the two pointers is `noalias`, it is also `overwritten`: the store must stay behind it.
A fence is invariant if no store to global memory comes before any fence, so that no cache can be stale.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from functools import reduce

from llvm2amd.ir import ops
from llvm2amd.ir.core import Block, Function, Global, Module, Value, access_of
from llvm2amd.ir.details import Assembly
from llvm2amd.ir.intrinsics.row import Buffer, Intrinsic, ToLds, Transposing
from llvm2amd.ir.memory import Access
from llvm2amd.ir.op import Effects
from llvm2amd.ir.types import CONSTANT, CONSTANT32, GLOBAL, LDS, PRIVATE
from llvm2amd.passes.analysis.callgraph import direct_callee
from llvm2amd.passes.generic.index import find, find_lowered
from llvm2amd.passes.generic.lds import is_dynamic
from llvm2amd.passes.generic.provenance import propagate
from llvm2amd.passes.manager import Context

_UNKNOWN = 0
_SHARED = 1  # what a kernel's ordinary pointer arguments may point to, global variables included
_DYNAMIC_LDS = 2
_EVERYTHING = -1  # as a set of roots, which has a bit for each

_DERIVING = (ops.GEP, ops.PHI, ops.SELECT, ops.ADDRSPACECAST)
_ACQUIRING = ("acquire", "acq_rel", "seq_cst")
_SYNCHRONISING = ("release", *_ACQUIRING)
_WITHIN_WORKGROUP = ("workgroup", "wavefront", "singlethread")
_ORDERING = (Effects.BARRIER, Effects.WRITES)


def run(function: Function, context: Context) -> bool:
    roots = _Roots(function, context)
    accesses = find(function, context, *ops.ACCESSES)
    candidates: set[Value] = set()
    for value in accesses:
        access, root = access_of(value), roots.of(value.args[0])
        invariant = access.invariant
        if value.op is ops.LOAD and access.simple and not invariant:
            invariant = access.space in (CONSTANT, CONSTANT32) or root in roots.read_only
            if function.kernel and access.space == GLOBAL and not invariant:
                candidates.add(value)
        if root or invariant:
            value.access = access._replace(root=root, invariant=invariant)
    if function.kernel:  # A cache policy may be there to see another's stores.
        buffered = find_lowered(function, context, Buffer)
        candidates.update(each for each in buffered if each.op.removable and not each.args[-1].imm)
    if to_lds := find_lowered(function, context, ToLds):
        for value in to_lds:
            value.access = access_of(value)._replace(root=roots.of(value.args[1]))
        if not context.module.declares_scopes:
            _mark_apart(
                to_lds, find(function, context, ops.LOAD) + find_lowered(function, context, Transposing)
            )
    fences = find(function, context, ops.FENCE) if function.kernel else []
    if candidates or fences:
        published = _mark_unwritten(function, candidates, context.module)
        if fences and not published and not _polls(function, context):
            for fence in fences:
                fence.access = access_of(fence)._replace(invariant=True)
    return bool(accesses)


def _polls(kernel: Function, context: Context) -> bool:
    """Might it wait for another's stores with no acquire, and count on a barrier to empty the cache?"""
    accesses = map(access_of, find(kernel, context, *ops.ACCESSES))
    buffered = find_lowered(kernel, context, Buffer)
    return any(not each.simple and each.space not in (LDS, PRIVATE) for each in accesses) or any(
        each.op.removable and each.args[-1].imm for each in buffered
    )


def _mark_apart(writers: list[Value], readers: list[Value]) -> None:
    """Triton says with alias scopes that it waits for its loads to LDS itself."""
    if not all(access_of(writer).scopes for writer in writers):
        return
    written = reduce(operator.or_, (access_of(writer).scopes for writer in writers))
    for reader in readers:
        access = access_of(reader)
        if access.space == LDS and not written & ~access.noalias:
            reader.access = access._replace(apart=True)


class _Roots:
    def __init__(self, function: Function, context: Context) -> None:
        self.kernel = function.kernel
        self.variables = context.module.globals
        self.numbers: dict[Value | Global, int] = {}
        self.read_only: set[int] = set()
        derived = [value for value in find(function, context, *_DERIVING) if value.type.kind == "ptr"]
        self.found = propagate(derived, self._initial, lambda a, b: a if a == b else _UNKNOWN)

    def of(self, pointer: Value) -> int:
        if pointer.op in _DERIVING:
            return self.found.get(pointer, _UNKNOWN)
        return self._initial(pointer) or _UNKNOWN

    def _initial(self, value: Value) -> int | None:
        if value.op is ops.UNDEF:
            return None
        if value.op is ops.ALLOCA:
            return self._number(value, False)
        if value.op is ops.GLOBAL and (variable := self.variables.get(value.name)):
            if variable.address is not None:  # another may have been given the same
                return _UNKNOWN
            if variable.space == LDS and is_dynamic(variable):
                return _DYNAMIC_LDS
            return (
                self._number(variable, variable.constant)
                if variable.space == LDS or variable.constant
                else _SHARED
            )
        if value.op is not ops.PARAM or not self.kernel or value.type.space in (LDS, PRIVATE):
            return _UNKNOWN
        return self._number(value, value.parameter.readonly) if value.parameter.noalias else _SHARED

    def _number(self, key: Value | Global, read_only: bool) -> int:
        number = self.numbers.setdefault(key, _DYNAMIC_LDS + 1 + len(self.numbers))
        if read_only:
            self.read_only.add(number)
        return number


def _root_set(access: Access) -> int:
    return 1 << access.root if access.root else _EVERYTHING


def _effect(value: Value, module: Module) -> tuple[int, bool]:
    """The roots in global memory that it may change, and whether it synchronises the workgroup."""
    if isinstance(value.op, Intrinsic):
        orders = value.op.effects in _ORDERING and value.op.key is not Buffer
        return _EVERYTHING if value.op.effects is Effects.WRITES else 0, orders
    if access := value.access:
        if access.ordering in _ACQUIRING and not access.scope.startswith(_WITHIN_WORKGROUP):
            return _EVERYTHING, True  # what another workgroup, kernel or the host wrote becomes visible
        writes = value.op not in (ops.LOAD, ops.FENCE) and access.space not in (LDS, PRIVATE)
        return _root_set(access) if writes else 0, access.ordering in _SYNCHRONISING
    if value.op is ops.CALL:
        callee = direct_callee(value, module)
        writes = not (callee and callee.attributes.only_reads)
    else:
        writes = value.detail_of(Assembly).has_effects
    return (_EVERYTHING, True) if writes else (0, False)


Event = tuple[Value, int, bool]


def _mark_unwritten(kernel: Function, loads: set[Value], module: Module) -> int:
    """Returns the roots whose changes a wave may learn of by synchronising."""
    events = [
        [(each, *_effect(each, module)) for each in block.insts if each.access or not each.op.removable]
        for block in kernel.blocks
    ]
    # Another wave may write on a path that does not lead here, and meet this one at a barrier.
    anywhere = published = 0
    for (_, writes, synchronises), before in _written_before(kernel.blocks, events, 0):
        anywhere |= writes
        published |= before | writes if synchronises else 0
    for (value, _, _), before in _written_before(kernel.blocks, events, published):
        if value in loads and not before & _root_set(access := access_of(value)):
            overwritten = bool(anywhere & _root_set(access))
            value.access = access._replace(invariant=True, overwritten=overwritten)
    return published


def _written_before(
    blocks: list[Block], events: list[list[Event]], published: int
) -> Iterator[tuple[Event, int]]:
    """Each event, with the roots that may have changed on some path to it."""
    effects = [0] * len(blocks)
    for index, own in enumerate(events):
        for _, writes, synchronises in own:
            effects[index] |= writes | published if synchronises else writes
    entries = [0] * len(blocks)
    changed = True
    while changed:
        changed = False
        for block in blocks:
            leaving = entries[block.index] | effects[block.index]
            for succ in block.succs:
                if leaving & ~entries[succ.index]:
                    entries[succ.index] |= leaving
                    changed |= succ.index <= block.index
    for written, own in zip(entries, events, strict=True):
        for event in own:
            yield event, written
            _, writes, synchronises = event
            written |= (writes | published) if synchronises else writes
