"""Records which object each access touches, and which loads read memory that has not been written.

Needs variables, allocas and kernel parameters still in place. Sets `root`, `invariant` and `apart` in each
`Access`, and `attrs["lds_root"]` on a load that goes straight to LDS.
In `out[i] = in[0]`, the load is invariant, and so may be scalar: no store can come before it. Unless one
of the two pointers is `noalias`, it is also `overwritten`: the store must stay behind it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from llvm2amd.ir.core import Block, Function, Module, Value
from llvm2amd.ir.generic_ops import ACCESSES
from llvm2amd.ir.memory import Access
from llvm2amd.ir.types import CONSTANT, CONSTANT32, GLOBAL, LDS, PRIVATE
from llvm2amd.passes.analysis.callgraph import direct_callee
from llvm2amd.passes.generic.alias_scopes import apart_from
from llvm2amd.passes.generic.builder import access_of
from llvm2amd.passes.generic.index import find
from llvm2amd.passes.generic.lds import is_dynamic
from llvm2amd.passes.generic.provenance import propagate
from llvm2amd.passes.manager import Context

_UNKNOWN = 0
_SHARED = 1  # what a kernel's ordinary pointer arguments may point to, global variables included
_DYNAMIC_LDS = 2
_EVERYTHING = -1  # as a set of roots, which has a bit for each

_DERIVING = ("gep", "phi", "select", "addrspacecast")
_ACQUIRING = ("acquire", "acq_rel", "seq_cst")
_SYNCHRONISING = ("release", *_ACQUIRING)
_WITHIN_WORKGROUP = ("workgroup", "wavefront", "singlethread")
_BARRIER = re.compile(r"amdgcn\.(?:s|wave)\.barrier")
_HARMLESS = re.compile(
    r"amdgcn\.(?:sched\.|iglp\.|s\.(?:setprio|sleep|nop|wait|mem|getreg)|ds\.|.*load\..*lds)"
    r"|(?:debug|ubsan)?trap|stack(?:save|restore)|read(?:cycle|steady)counter"
)
_TO_LDS = re.compile(r"amdgcn\..*load(?:\.to)?\.lds")
_WRITES = re.compile(r"(?<!inaccessiblemem: )\b(?:read)?write")


def run(function: Function, context: Context) -> bool:
    roots = _Roots(function, context)
    accesses = find(function, context, *ACCESSES)
    candidates: set[Value] = set()
    for value in accesses:
        access, root = access_of(value), roots.of(value.args[0])
        invariant = access.invariant
        if value.op == "load" and access.simple and not invariant:
            invariant = access.space in (CONSTANT, CONSTANT32) or root in roots.read_only
            if function.kernel and access.space == GLOBAL and not invariant:
                candidates.add(value)
        if root or invariant:
            value.access = _with_facts(access, root, invariant, False)
    to_lds = [value for value in find(function, context, "intrinsic") if _TO_LDS.fullmatch(value.name)]
    for value in to_lds:
        value.attrs = {**value.attrs, "lds_root": roots.of(value.args[1])}
    for value in (
        apart_from(to_lds, find(function, context, "load", "intrinsic"), context.module) if to_lds else ()
    ):
        if value.op == "intrinsic":
            value.attrs = {**value.attrs, "apart": True}
        elif access_of(value).space == LDS:
            value.access = access_of(value)._replace(apart=True)
    if candidates:
        _mark_unwritten(function, candidates, context.module)
    return bool(accesses)


@lru_cache(maxsize=1024)
def _with_facts(access: Access, root: int, invariant: bool, overwritten: bool) -> Access:
    return access._replace(root=root, invariant=invariant, overwritten=overwritten)


class _Roots:
    def __init__(self, function: Function, context: Context) -> None:
        self.kernel = function.kernel
        self.variables = context.module.globals
        self.numbers: dict[object, int] = {}
        self.read_only: set[int] = set()
        derived = [value for value in find(function, context, *_DERIVING) if value.type.kind == "ptr"]
        self.found = propagate(derived, self._initial, lambda a, b: a if a == b else _UNKNOWN)

    def of(self, pointer: Value) -> int:
        if pointer.op in _DERIVING:
            return self.found.get(pointer, _UNKNOWN)
        return self._initial(pointer) or _UNKNOWN

    def _initial(self, value: Value) -> int | None:
        if value.op == "undef":
            return None
        if value.op == "alloca":
            return self._number(value, False)
        if value.op == "global" and (variable := self.variables.get(value.name)):
            if variable.address is not None:  # another may have been given the same
                return _UNKNOWN
            if variable.space == LDS and is_dynamic(variable):
                return _DYNAMIC_LDS
            return (
                self._number(variable, variable.constant)
                if variable.space == LDS or variable.constant
                else _SHARED
            )
        if value.op != "param" or not self.kernel or value.type.space in (LDS, PRIVATE):
            return _UNKNOWN
        return self._number(value, "readonly" in value.attrs) if "noalias" in value.attrs else _SHARED

    def _number(self, key: object, read_only: bool) -> int:
        number = self.numbers.setdefault(key, _DYNAMIC_LDS + 1 + len(self.numbers))
        if read_only:
            self.read_only.add(number)
        return number


def _root_set(access: Access) -> int:
    return 1 << access.root if access.root else _EVERYTHING


def _effect(value: Value, module: Module) -> tuple[int, bool]:
    """The roots in global memory that it may change, and whether it synchronises the workgroup."""
    if access := value.access:
        if access.ordering in _ACQUIRING and not access.scope.startswith(_WITHIN_WORKGROUP):
            return _EVERYTHING, True  # what another workgroup, kernel or the host wrote becomes visible
        writes = value.op not in ("load", "fence") and access.space not in (LDS, PRIVATE)
        return _root_set(access) if writes else 0, access.ordering in _SYNCHRONISING
    if value.op == "intrinsic":
        if _BARRIER.match(value.name):
            return 0, True
        writes = bool(_WRITES.search(value.attrs.get("memory", "write"))) and not _HARMLESS.match(value.name)
    elif value.op == "call":
        callee = direct_callee(value, module)
        promises = callee.attrs if callee else {}
        writes = "nosync" not in promises or bool(_WRITES.search(promises.get("memory", "write")))
    else:
        writes = value.attrs["sideeffect"] or "~{memory}" in value.attrs["constraints"]
    return (_EVERYTHING, True) if writes else (0, False)


Event = tuple[Value, int, bool]


def _mark_unwritten(kernel: Function, loads: set[Value], module: Module) -> None:
    events = [
        [
            (each, *_effect(each, module))
            for each in block.insts
            if each.access or each.op in ("intrinsic", "call", "asm")
        ]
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
            value.access = _with_facts(access, access.root, True, overwritten)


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
            written |= event[1] | published if event[2] else event[1]
