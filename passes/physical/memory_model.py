"""Turns orderings, scopes, `volatile` and `nontemporal` into cache bits, cache operations and waits.

It follows the "Memory Model" tables of LLVM's AMDGPUUsage.

Needs: an `Access` on each fence, and on each memory instruction that the model governs.
Leaves: fences without one, whose modifiers name what must have finished (see `counters.FENCED`).
The wait pass turns those into counts, or drops them where nothing is outstanding.

    fence ; release, agent   =>   buffer_wbl2 sc1;  fence loads stores lds
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from llvm2amd.errors import CompileError
from llvm2amd.ir.memory import Access
from llvm2amd.ir.physical import FENCE, Code
from llvm2amd.ir.types import FLAT, LDS, PRIVATE
from llvm2amd.isa.instruction import NO_MODIFIERS, Instruction, Modifiers
from llvm2amd.isa.registers import EXEC
from llvm2amd.passes.analysis.mobility import is_barrier
from llvm2amd.target.processors import CacheControl

if TYPE_CHECKING:
    from llvm2amd.passes.manager import Context
    from llvm2amd.target.processors import Target

WAVE, WORKGROUP, CLUSTER, AGENT, SYSTEM = range(5)
SCOPES = {
    "singlethread": WAVE,
    "wavefront": WAVE,
    "workgroup": WORKGROUP,
    "cluster": CLUSTER,
    "agent": AGENT,
    "": SYSTEM,
}
ACQUIRING = ("acquire", "acq_rel", "seq_cst")
RELEASING = ("release", "acq_rel", "seq_cst")

Step = tuple[str, Modifiers]  # an opcode's name, or "fence", and its modifiers
ByScope = Mapping[int, Modifiers]


def _flags(names: str) -> Modifiers:
    return dict.fromkeys(names.split(), 1)


class Caches(NamedTuple):
    """One family's cache controls. `bits` is by kind of access: load, store or update."""

    bits: Mapping[str, ByScope]
    volatile: Mapping[str, Modifiers]
    nontemporal: Mapping[str, Modifiers]
    returning: Modifiers
    invalidate: Mapping[int, tuple[Step, ...]]
    write_back: Mapping[int, tuple[Step, ...]]
    workgroup_in_order: bool = False  # do all of a workgroup's global accesses pass one cache, in order?
    shared_in_cu_mode: bool = False  # does CU mode make workgroup scope need no bits and no invalidate?
    volatile_can_stream: bool = False  # are the bits for `volatile` and `nontemporal` independent?


_GLC, _GLC_DLC, _GLC_SLC = _flags("glc"), _flags("glc dlc"), _flags("glc slc")
_SC = {WORKGROUP: _flags("sc0"), AGENT: _flags("sc1"), SYSTEM: _flags("sc0 sc1")}
_SCOPE: ByScope = {WORKGROUP: {"scope": 1}, CLUSTER: {"scope": 1}, AGENT: {"scope": 2}, SYSTEM: {"scope": 3}}
_TH_FIRST: Modifiers = {"th": 1}  # non-temporal on a load or store, returning on an atomic
_L1: Step = ("buffer_wbinvl1_vol", {})
_GL0: Step = ("buffer_gl0_inv", {})
_GL1: Step = ("buffer_gl1_inv", {})

_GCN = Caches(
    bits={"load": {AGENT: _GLC, SYSTEM: _GLC}},
    volatile={"load": _GLC},
    nontemporal={"load": _GLC_SLC, "store": _GLC_SLC},
    returning=_GLC,
    invalidate={AGENT: (_L1,), SYSTEM: (_L1,)},
    write_back={},
    workgroup_in_order=True,
)
_CDNA2 = _GCN._replace(
    invalidate={AGENT: (_L1,), SYSTEM: (("buffer_invl2", {}), _L1)},
    write_back={SYSTEM: (("buffer_wbl2", {}),)},
)
_CDNA3 = Caches(
    bits={"load": _SC, "store": _SC, "update": {SYSTEM: _flags("sc1")}},
    volatile={"load": _SC[SYSTEM], "store": _SC[SYSTEM]},
    nontemporal={"load": _flags("nt"), "store": _flags("nt")},
    returning=_flags("sc0"),
    invalidate={scope: (("buffer_inv", _SC[scope]),) for scope in (AGENT, SYSTEM)},
    write_back={scope: (("buffer_wbl2", _SC[scope]),) for scope in (AGENT, SYSTEM)},
    workgroup_in_order=True,
)
_RDNA2 = Caches(
    bits={"load": {WORKGROUP: _GLC, AGENT: _GLC_DLC, SYSTEM: _GLC_DLC}},
    volatile={"load": _GLC_DLC},
    nontemporal={"load": _flags("slc"), "store": _GLC_SLC},
    returning=_GLC,
    invalidate={WORKGROUP: (_GL0,), AGENT: (_GL1, _GL0), SYSTEM: (_GL1, _GL0)},
    write_back={},
    shared_in_cu_mode=True,
)
_RDNA3 = _RDNA2._replace(
    bits={"load": dict.fromkeys((WORKGROUP, AGENT, SYSTEM), _GLC)},
    volatile={"load": _GLC_DLC, "store": _flags("dlc")},
    nontemporal={"load": _flags("slc dlc"), "store": _flags("glc slc dlc")},
)
_RDNA4 = Caches(
    bits=dict.fromkeys(("load", "store", "update"), _SCOPE),
    volatile={"load": _SCOPE[SYSTEM], "store": _SCOPE[SYSTEM]},
    nontemporal={"load": _TH_FIRST, "store": _TH_FIRST},
    returning=_TH_FIRST,
    invalidate={scope: (("global_inv", bits),) for scope, bits in _SCOPE.items()},
    write_back={SYSTEM: (("global_wb", _SCOPE[SYSTEM]),)},
    shared_in_cu_mode=True,
    volatile_can_stream=True,
)
_CDNA5 = _RDNA4._replace(write_back={scope: (("global_wb", _SCOPE[scope]),) for scope in (AGENT, SYSTEM)})

_CACHES = {
    CacheControl.GLC_AND_L1: _GCN,
    CacheControl.GLC_AND_L2: _CDNA2,
    CacheControl.SC_BITS: _CDNA3,
    CacheControl.GLC_AND_DLC: _RDNA2,
    CacheControl.GLC: _RDNA3,
    CacheControl.SCOPE_FIELD: _RDNA4,
    CacheControl.SCOPE_FIELD_AGENT_WRITE_BACK: _CDNA5,
}


class Plan(NamedTuple):
    before: tuple[Step, ...] = ()
    bits: Modifiers = NO_MODIFIERS
    after: tuple[Step, ...] = ()


def _wait(*what: str) -> tuple[Step, ...]:
    return (("fence", dict.fromkeys(what, 1)),) if what else ()


class _Atomic:
    """The sequences round one atomic access or fence."""

    def __init__(self, target: Target, access: Access, is_fence: bool) -> None:
        self.target = target
        self.caches = _CACHES[target.cache_control]
        self.releases = access.ordering in RELEASING
        name = access.scope.removesuffix("one-as").removesuffix("-")
        if name not in SCOPES:
            raise CompileError(f"unknown synchronisation scope {access.scope!r}")
        self.scope = SCOPES[name]
        if self.scope == CLUSTER and not target.has("clusters"):
            self.scope = AGENT
        if not is_fence:
            self.scope = min(self.scope, {LDS: WORKGROUP, PRIVATE: WAVE}.get(access.space, SYSTEM))
        # LDS operations are in one order for all waves, so they are waited for only to order them
        # against other address spaces, which a `one-as` scope does not ask for.
        self.across_spaces = not access.scope.endswith("one-as")
        self.is_global, self.is_lds = access.space != LDS, access.space in (FLAT, LDS)
        everything = self.across_spaces and not is_fence
        self.orders_global, self.orders_lds = self.is_global or everything, self.is_lds or everything
        # In CU mode the waves of a workgroup share their first cache.
        self.shares_cache = self.scope == WORKGROUP and target.has("cumode") and self.caches.shared_in_cu_mode

    def wait(self, vector: tuple[str, ...], lds: bool) -> tuple[Step, ...]:
        """Wait for LDS, and for the `vector` kinds of global access, as far as the scope needs."""
        if self.scope == WAVE:
            return ()
        in_order = self.scope == WORKGROUP and (
            self.caches.workgroup_in_order
            or (self.shares_cache and not self.releases and self.target.has("wgp"))
        )
        what = [] if in_order else [*vector]
        if lds and self.across_spaces:
            what.append("lds")
        if lds and self.releases:
            what.append("loads_to_lds")
        return _wait(*what)

    def wait_for_all(self) -> tuple[Step, ...]:
        return self.wait(("loads", "stores") if self.orders_global else (), self.orders_lds)

    def release(self) -> tuple[Step, ...]:
        if not self.orders_global or self.scope == WAVE:
            return self.wait_for_all()
        # Another wave may write what a scalar load of ours is still reading once it is released.
        return (*self.caches.write_back.get(self.scope, ()), *self.wait_for_all(), *_wait("scalar_reads"))

    def invalidate(self) -> tuple[Step, ...]:
        if not self.orders_global or self.shares_cache:
            return ()
        steps = self.caches.invalidate.get(self.scope, ())
        # These invalidates may overtake a load, which would then bring a stale line back.
        return (*_wait("loads"), *steps) if _L1 in steps or _GL0 in steps else steps

    def bits(self, kind: str) -> Modifiers:
        if not self.is_global or self.shares_cache:
            return {}
        return self.caches.bits.get(kind, {}).get(self.scope, {})


def _plan_fence(target: Target, access: Access) -> Plan:
    atomic = _Atomic(target, access, is_fence=True)
    before = atomic.release() if atomic.releases else atomic.wait_for_all()
    may_be_stale = access.ordering in ACQUIRING and not access.invariant
    return Plan(before, after=atomic.invalidate() if may_be_stale else ())


def _plan_atomic(target: Target, access: Access, kind: str, returns: bool) -> Plan:
    atomic = _Atomic(target, access, is_fence=False)
    before: tuple[Step, ...] = ()
    after: tuple[Step, ...] = ()
    if atomic.releases:
        before = atomic.wait_for_all() if kind == "load" else atomic.release()
    if kind != "store" and access.ordering in ACQUIRING:
        own = ("loads" if returns else "stores",) if atomic.is_global else ()
        after = (*atomic.wait(own, atomic.is_lds), *atomic.invalidate())
    return Plan(before, atomic.bits(kind), after)


def _plan_plain(target: Target, access: Access, kind: str) -> Plan:
    caches = _CACHES[target.cache_control]
    if access.space == LDS:
        return Plan()
    streaming = caches.nontemporal.get(kind, {}) if access.nontemporal else {}
    if not access.volatile:
        return Plan(bits=streaming)
    bits = {**caches.volatile.get(kind, {}), **(streaming if caches.volatile_can_stream else {})}
    drains = kind == "store" and target.has("system_store_waits")
    before = _wait("loads", "stores", "scalar") if drains else ()
    return Plan(before, bits, _wait("stores" if kind == "store" else "loads"))


@cache
def _plan(target: Target, access: Access, kind: str, returns: bool) -> Plan:
    if kind == "fence":
        return _plan_fence(target, access)
    is_atomic = access.ordering not in ("", "unordered")
    plan = _plan_atomic(target, access, kind, returns) if is_atomic else _plan_plain(target, access, kind)
    if access.space == LDS:
        return plan
    if kind == "update" and returns:
        plan = plan._replace(bits={**plan.bits, **_CACHES[target.cache_control].returning})
    happens_once = kind == "update" or (kind == "store" if is_atomic else access.volatile)
    if happens_once and target.has("xcnt"):
        # A fault in an earlier instruction would replay this one with it.
        plan = plan._replace(before=plan.before + _wait("addresses"))
    return plan


def _kind(inst: Instruction) -> str:
    op = inst.op
    if op is FENCE:
        return "fence"
    if op.copies_with_lds:
        return "load" if op.is_load else "store"
    return "update" if op.loads and op.stores else "load" if op.loads else "store"


def _governing_access(inst: Instruction) -> Access | None:
    """The part of the access that matters here, or None for an instruction that needs nothing."""
    access, unit = inst.access, inst.op.unit
    if access and (access.ordering or access.volatile or access.nontemporal):
        space = LDS if unit == "lds" else access.space
        fresh = access.invariant and inst.op is FENCE
        return Access(space, 0, 1, access.ordering, access.scope, access.volatile, access.nontemporal, fresh)
    return Access(FLAT) if unit != "lds" and inst.op.is_atomic else None


def _expand(inst: Instruction, access: Access, context: Context) -> list[Instruction]:
    kind = _kind(inst)
    plan = _plan(context.target, access, kind, bool(inst.defs))
    reason = f"{access.ordering or ('volatile' if access.volatile else 'atomic')} {kind}"

    def build(steps: tuple[Step, ...]) -> list[Instruction]:
        isa = context.isa
        return [
            Instruction(FENCE if name == "fence" else isa[name], [], [], mods, reason=reason)
            for name, mods in steps
        ]

    if plan.bits:
        inst.mods = {**inst.mods, **{name: bit | inst.mods.get(name, 0) for name, bit in plan.bits.items()}}
    return [*build(plan.before), *([] if inst.op is FENCE else [inst]), *build(plan.after)]


def _earliest_write_back(earlier: list[Instruction]) -> int:
    """Arithmetic and plain LDS accesses give a write-back nothing more to publish, so they can overlap it."""
    for position in range(len(earlier), 0, -1):
        inst = earlier[position - 1]
        op = inst.op
        local = op.unit in ("valu", "salu") or (op.unit == "lds" and not _governing_access(inst))
        if not local or is_barrier(op) or any(each.mask & EXEC.mask for each in (*inst.defs, *op.writes)):
            return position
    return 0


_GOVERNED_UNITS = frozenset({"vmem", "flat", "lds", FENCE.unit})


def apply_memory_model(code: Code, context: Context) -> None:
    for block in code.blocks:
        result: list[Instruction] = []
        for inst in block.insts:
            if inst.op.unit in _GOVERNED_UNITS and (access := _governing_access(inst)):
                steps = _expand(inst, access, context)
                if steps and steps[0].op.writes_back and context.options.opt_level:
                    result.insert(_earliest_write_back(result), steps.pop(0))
                result += steps
            else:
                result.append(inst)
        block.insts[:] = result
