"""What a kernel finds when it starts: its argument segment and its initial registers."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

from llvm2amd.isa.registers import Reg, sgpr, ttmp, vgpr
from llvm2amd.target.occupancy import align_up
from llvm2amd.target.processors import Target

CODE_OBJECT_VERSIONS = (4, 5, 6)
HIDDEN_ALIGNMENT = 8

WORKITEM_IDS = ("workitem_id_x", "workitem_id_y", "workitem_id_z")
WORKGROUP_IDS = ("workgroup_id_x", "workgroup_id_y", "workgroup_id_z")

# In the order that the hardware sets them, with their sizes in registers.
USER_SGPRS = {
    "private_segment_buffer": 4,
    "dispatch_ptr": 2,
    "queue_ptr": 2,
    "kernarg_ptr": 2,
    "dispatch_id": 2,
    "flat_scratch_init": 2,
}
_SCRATCH_SETUP = frozenset({"private_segment_buffer", "flat_scratch_init"})

# Inputs that are read through the implicit argument pointer.
_HIDDEN_INPUTS = frozenset(
    {"hostcall_ptr", "printf_buffer", "heap_ptr", "default_queue", "completion_action", "multigrid_sync_arg"}
)
# The high halves of the flat addresses of LDS and scratch, where no register has them. Each has an offset in
# the queue, which version 4 reads, and one in the hidden arguments of later versions.
_APERTURES = {"shared_base": (0x40, 196), "private_base": (0x44, 192)}

INPUTS = _HIDDEN_INPUTS.union(
    WORKITEM_IDS, WORKGROUP_IDS, USER_SGPRS, _APERTURES, ("implicitarg_ptr", "lds_kernel_id", "dynamic_lds")
)


class KernelArg(NamedTuple):
    """One entry of the argument segment. Each field is the metadata key of that name."""

    name: str | None
    offset: int
    size: int
    value_kind: str  # by_value, global_buffer, dynamic_shared_pointer, hidden_block_count_x, ...
    address_space: str | None = None  # global, constant, local, private, generic or region
    type_name: str | None = None
    pointee_align: int | None = None
    access: str | None = None  # read_only, write_only or read_write, as the source declares it
    actual_access: str | None = None
    is_const: bool = False
    is_restrict: bool = False
    is_volatile: bool = False
    is_pipe: bool = False

    @property
    def hidden(self) -> bool:
        return self.value_kind.startswith("hidden_")


class _Hidden(NamedTuple):
    kind: str
    offset: int
    size: int
    input: str | None = None  # listed only for a kernel that needs this input
    feature: str | None = None  # and only on a target that has this


def _axes(kind: str, offset: int, size: int) -> list[_Hidden]:
    return [_Hidden(f"{kind}_{axis}", offset + index * size, size) for index, axis in enumerate("xyz")]


_HIDDEN_V4 = (
    *_axes("global_offset", 0, 8),
    _Hidden("printf_buffer", 24, 8, "printf_buffer"),
    _Hidden("hostcall_buffer", 24, 8, "hostcall_ptr"),
    _Hidden("none", 24, 8),
    _Hidden("default_queue", 32, 8, "default_queue"),
    _Hidden("none", 32, 8),
    _Hidden("completion_action", 40, 8, "completion_action"),
    _Hidden("none", 40, 8),
    _Hidden("multigrid_sync_arg", 48, 8, "multigrid_sync_arg"),
    _Hidden("none", 48, 8),
)
_HIDDEN_V5 = (
    *_axes("block_count", 0, 4),
    *_axes("group_size", 12, 2),
    *_axes("remainder", 18, 2),
    *_axes("global_offset", 40, 8),
    _Hidden("grid_dims", 64, 2),
    _Hidden("printf_buffer", 72, 8, "printf_buffer"),
    _Hidden("hostcall_buffer", 80, 8, "hostcall_ptr"),
    _Hidden("multigrid_sync_arg", 88, 8, "multigrid_sync_arg"),
    _Hidden("heap_v1", 96, 8, "heap_ptr"),
    _Hidden("default_queue", 104, 8, "default_queue"),
    _Hidden("completion_action", 112, 8, "completion_action"),
    _Hidden("dynamic_lds_size", 120, 4, "dynamic_lds"),
    _Hidden("private_base", 192, 4, feature="apertures_in_memory"),
    _Hidden("shared_base", 196, 4, feature="apertures_in_memory"),
    _Hidden("queue_ptr", 200, 8, "queue_ptr"),
)


def _hidden_layout(version: int) -> tuple[tuple[_Hidden, ...], int]:
    return (_HIDDEN_V4, 56) if version == 4 else (_HIDDEN_V5, 256)


def _uses_hidden(inputs: Collection[str]) -> bool:
    return "implicitarg_ptr" in inputs or not _HIDDEN_INPUTS.isdisjoint(inputs)


def hidden_inputs(version: int) -> list[tuple[str, int, int]]:
    """The input, offset and size of each hidden argument that a kernel gets only if it asks."""
    return [(slot.input, slot.offset, slot.size) for slot in _hidden_layout(version)[0] if slot.input]


def aperture_place(version: int, name: str) -> tuple[str, int]:
    """With `apertures_in_memory`: the input that points to shared_base or private_base, and its offset."""
    in_queue, in_hidden = _APERTURES[name]
    return ("queue_ptr", in_queue) if version == 4 else ("implicitarg_ptr", in_hidden)


def hidden_bytes(version: int, inputs: Collection[str], num_bytes: int | None = None) -> int:
    """The size of the hidden arguments.

    `num_bytes` is "amdgpu-implicitarg-num-bytes". It never cuts off an argument that the kernel needs.
    """
    if not _uses_hidden(inputs):
        return 0
    slots, full_size = _hidden_layout(version)
    if num_bytes is None:
        return full_size
    needed = [s.offset + s.size for s in slots if s.input in _HIDDEN_INPUTS and s.input in inputs]
    needed += [s.offset + s.size for s in slots if s.kind in _APERTURES and s.kind in inputs]
    return max((num_bytes, *needed))


def kernarg_size(
    version: int, explicit_end: int, inputs: Collection[str], num_bytes: int | None = None
) -> int:
    """The size of the whole argument segment."""
    hidden = hidden_bytes(version, inputs, num_bytes)
    return align_up(align_up(explicit_end, HIDDEN_ALIGNMENT) + hidden if hidden else explicit_end, 4)


def hidden_arguments(
    target: Target, version: int, explicit_end: int, inputs: Collection[str], num_bytes: int | None = None
) -> list[KernelArg]:
    """The arguments that the runtime appends to explicit ones that end at `explicit_end`."""
    base, size = align_up(explicit_end, HIDDEN_ALIGNMENT), hidden_bytes(version, inputs, num_bytes)
    arguments: dict[int, KernelArg] = {}
    for kind, offset, width, needed, feature in _hidden_layout(version)[0]:
        if feature and not target.has(feature):
            continue
        if offset + width <= size and (needed is None or needed in inputs):
            arguments.setdefault(offset, KernelArg(None, base + offset, width, f"hidden_{kind}"))
    return list(arguments.values())


def user_sgprs(target: Target, inputs: Collection[str], preload_dwords: int = 0) -> dict[str, int]:
    """The user SGPRs that a kernel is given, in order, with their sizes."""
    wanted = set(inputs)
    if preload_dwords or _uses_hidden(inputs):
        wanted.add("kernarg_ptr")
    if target.has("architected_flat_scratch"):
        wanted -= _SCRATCH_SETUP
    sizes = {name: size for name, size in USER_SGPRS.items() if name in wanted}
    return sizes | {"preload": preload_dwords} if preload_dwords else sizes


def workgroup_ids(inputs: Collection[str]) -> list[str]:
    """The workgroup ids that a kernel is given: x always, as loaders expect, and the others on demand."""
    return [name for name in WORKGROUP_IDS if name in inputs or name == "workgroup_id_x"]


def user_sgpr_count(target: Target, inputs: Collection[str], preload_dwords: int = 0) -> int:
    count = sum(user_sgprs(target, inputs, preload_dwords).values())
    if target.has("user_sgpr_init16_bug"):
        return max(count, 16 - len(workgroup_ids(inputs)))
    return count


def initial_registers(
    target: Target, inputs: Collection[str], uses_scratch: bool = False, preload_dwords: int = 0
) -> Mapping[str, Reg]:
    """Where each input is when a kernel starts, along with "preload" and "scratch_wave_offset".

    Inputs may share a register: packed work-item ids take 10 bits of v0 each, and architected
    workgroup ids y and z a half of ttmp7 each. `uses_scratch` adds a register and moves none.
    """
    return _initial_registers(target, frozenset(inputs), uses_scratch, preload_dwords)


@lru_cache(maxsize=16)
def _initial_registers(
    target: Target, inputs: frozenset[str], uses_scratch: bool, preload_dwords: int
) -> dict[str, Reg]:
    registers: dict[str, Reg] = {}
    free = 0
    for name, size in user_sgprs(target, inputs, preload_dwords).items():
        registers[name] = sgpr(free, size)
        free += size
    free = user_sgpr_count(target, inputs, preload_dwords)
    for name in workgroup_ids(inputs):
        if target.has("architected_sgprs"):
            registers[name] = ttmp(9 if name == "workgroup_id_x" else 7)
        else:
            registers[name] = sgpr(free)
            free += 1
    if uses_scratch and not target.has("architected_flat_scratch"):
        registers["scratch_wave_offset"] = sgpr(free)
    for axis, name in enumerate(WORKITEM_IDS):
        if name in inputs:
            registers[name] = vgpr(0 if target.has("packed_tid") else axis)
    return registers
