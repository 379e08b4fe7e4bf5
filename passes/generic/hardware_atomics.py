"""Which atomics are one instruction. tests/generic checks these rules against LLVM's."""

from __future__ import annotations

from llvm2amd.ir.core import Value
from llvm2amd.ir.types import BF16, F16, F32, F64, FLAT, LDS, Type, vector
from llvm2amd.passes.generic.builder import access_of
from llvm2amd.passes.manager import Context
from llvm2amd.target.processors import Target

_INTEGER_STEMS = {
    "xchg": "swap_b",
    "add": "add_u",
    "sub": "sub_u",
    "and": "and_b",
    "or": "or_b",
    "xor": "xor_b",
    "max": "max_i",
    "min": "min_i",
    "umax": "max_u",
    "umin": "min_u",
    "uinc_wrap": "inc_u",
    "udec_wrap": "dec_u",
}
_CARRIED_BY_PCIE = ("xchg", "add")  # and compare-and-swap
_SYSTEM_SCOPES = ("", "one-as")
_ALWAYS = ""

# (operation, type): the suffix, then the feature that it needs in LDS, in global and in flat memory.
_FLOATS: dict[tuple[str, Type], tuple[str, str, str, str]] = {
    ("fadd", F32): ("add_f32", _ALWAYS, "memory_atomic_add_f32", "memory_atomic_add_f32"),
    ("fadd", F64): ("add_f64", "lds_atomic_add_f64", "memory_atomic_add_f64", "memory_atomic_add_f64"),
    ("fadd", vector(F16, 2)): ("pk_add_f16", "atomic_pk_add", "global_atomic_pk_add_f16", "atomic_pk_add"),
    ("fadd", vector(BF16, 2)): ("pk_add_bf16", "atomic_pk_add", "atomic_pk_add", "atomic_pk_add"),
    ("fmin", F32): ("min_f32", _ALWAYS, "memory_atomic_min_max_f32", "memory_atomic_min_max_f32"),
    ("fmax", F32): ("max_f32", _ALWAYS, "memory_atomic_min_max_f32", "memory_atomic_min_max_f32"),
    ("fmin", F64): ("min_f64", _ALWAYS, "memory_atomic_min_max_f64", "memory_atomic_min_max_f64"),
    ("fmax", F64): ("max_f64", _ALWAYS, "memory_atomic_min_max_f64", "memory_atomic_min_max_f64"),
}


def hardware_atomic(value: Value, context: Context) -> str | None:
    """The suffix of the opcode for an atomicrmw or cmpxchg, such as `add_u32`, if one may be used."""
    access, target = access_of(value), context.target
    bits = access.size * 8
    if bits not in (32, 64):
        return None
    if value.op == "cmpxchg":
        return f"cmpswap_b{bits}"
    if value.name in _INTEGER_STEMS:
        local = value.name in _CARRIED_BY_PCIE or "amdgpu.no.remote.memory" in value.attrs
        return f"{_INTEGER_STEMS[value.name]}{bits}" if local or _reaches_memory(value, target) else None
    row = _FLOATS.get((value.name, value.type))
    if row is None or not _reaches_memory(value, target):
        return None
    feature = row[{LDS: 1, FLAT: 3}.get(access.space, 2)]
    return row[0] if feature == _ALWAYS or target.has(feature) or _may_flush(value, target) else None


def _reaches_memory(value: Value, target: Target) -> bool:
    """Most atomics silently fail on fine-grained memory across a bus, unless the processor sees to it."""
    access = access_of(value)
    if (
        access.space == LDS
        or target.has("system_scope_atomics")
        or "amdgpu.no.fine.grained.memory" in value.attrs
    ):
        return True
    within_agent = access.scope not in _SYSTEM_SCOPES or "amdgpu.no.remote.memory" in value.attrs
    return within_agent and target.has("agent_scope_remote_atomics")


def _may_flush(value: Value, target: Target) -> bool:
    return (
        (value.name, value.type) == ("fadd", F32)
        and access_of(value).space != FLAT
        and "amdgpu.ignore.denormal.mode" in value.attrs
        and target.has("global_atomic_add_f32_flushing")
    )
