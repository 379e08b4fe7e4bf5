"""The 64-byte kernel descriptor, which tells the hardware how to start a kernel."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from llvm2amd.codeobject.program import KernelSpec
from llvm2amd.errors import CompileError
from llvm2amd.target import abi
from llvm2amd.target.occupancy import AGPR_ALIGNMENT, ceil_div, given_sgprs, total_sgprs, vector_registers
from llvm2amd.target.processors import Target

DESCRIPTOR_SIZE = 64
DESCRIPTOR_SUFFIX = ".kd"
ENTRY_ALIGNMENT = 256
_SGPR_BLOCK = 8
_PREFETCH_BLOCK = 128

# Where the descriptor's words start, in bits.
_RSRC3, _RSRC1, _RSRC2, _PROPERTIES, _PRELOAD = (8 * byte for byte in (44, 48, 52, 56, 58))


class Descriptor(NamedTuple):
    """Fields are named as their `.amdhsa_` directives are; one that a target lacks is zero.

    The `_blocks` fields are as encoded: the number of blocks of registers, less one.
    """

    group_segment_fixed_size: int = 0
    private_segment_fixed_size: int = 0
    kernarg_size: int = 0
    entry_offset: int = 0  # of the code, from the descriptor; signed
    vgpr_blocks: int = 0
    sgpr_blocks: int = 0
    accum_blocks: int = 0
    user_sgpr_count: int = 0
    user_sgpr_private_segment_buffer: int = 0
    user_sgpr_dispatch_ptr: int = 0
    user_sgpr_queue_ptr: int = 0
    user_sgpr_kernarg_segment_ptr: int = 0
    user_sgpr_dispatch_id: int = 0
    user_sgpr_flat_scratch_init: int = 0
    user_sgpr_private_segment_size: int = 0
    user_sgpr_kernarg_preload_length: int = 0
    user_sgpr_kernarg_preload_offset: int = 0
    enable_private_segment: int = 0
    system_sgpr_workgroup_id_x: int = 0
    system_sgpr_workgroup_id_y: int = 0
    system_sgpr_workgroup_id_z: int = 0
    system_sgpr_workgroup_info: int = 0
    system_vgpr_workitem_id: int = 0
    wavefront_size32: int = 0
    uses_dynamic_stack: int = 0
    float_round_mode_32: int = 0
    float_round_mode_16_64: int = 0
    float_denorm_mode_32: int = 0
    float_denorm_mode_16_64: int = 0
    dx10_clamp: int = 0
    ieee_mode: int = 0
    fp16_overflow: int = 0
    tg_split: int = 0
    workgroup_processor_mode: int = 0
    memory_ordered: int = 0
    forward_progress: int = 0
    inst_pref_size: int = 0
    named_barrier_count: int = 0  # in fours

    def pack(self, target: Target) -> bytes:
        bits = 0
        for name, (first, width) in layout(target).items():
            value = getattr(self, name)
            if not value:
                continue
            if name == "entry_offset":
                value %= 1 << width
            if value >> width:
                raise CompileError(f"the kernel descriptor's {name} cannot hold {value} on {target}")
            bits |= value << first
        return bits.to_bytes(DESCRIPTOR_SIZE, "little")

    @classmethod
    def unpack(cls, target: Target, data: bytes) -> Descriptor:
        bits = int.from_bytes(data, "little")
        fields = {
            name: (bits >> first) & ((1 << width) - 1) for name, (first, width) in layout(target).items()
        }
        fields["entry_offset"] -= (fields["entry_offset"] >> 63) << 64
        return cls(**fields)

    def allocated_vgprs(self, target: Target) -> int:
        """How many vector registers a wave may use, counted as `vector_registers` counts."""
        return (self.vgpr_blocks + 1) * _vgpr_block(target)

    def allocated_sgprs(self, target: Target) -> int:
        """How many scalar registers a wave may use, counted as `total_sgprs` counts."""
        if target.limits.sgpr_file is not None:
            return (self.sgpr_blocks + 1) * _SGPR_BLOCK
        return total_sgprs(target, target.max_sgprs)

    @property
    def accum_offset(self) -> int:
        """Where the AGPRs start in the vector register file, where they share it with the VGPRs."""
        return (self.accum_blocks + 1) * AGPR_ALIGNMENT


@cache
def layout(target: Target) -> dict[str, tuple[int, int]]:
    """The first bit and the width of each field that the target has."""
    has, limits = target.has, target.limits
    rows = (
        ("group_segment_fixed_size", 0, 32, True),
        ("private_segment_fixed_size", 32, 32, True),
        ("kernarg_size", 64, 32, True),
        ("entry_offset", 128, 64, True),
        ("vgpr_blocks", _RSRC1, 6, True),
        ("sgpr_blocks", _RSRC1 + 6, 4, limits.sgpr_file is not None),
        ("accum_blocks", _RSRC3, 6, has("unified_agprs")),
        ("user_sgpr_count", _RSRC2 + 1, target.max_user_sgprs.bit_length(), True),
        ("user_sgpr_private_segment_buffer", _PROPERTIES, 1, not has("architected_flat_scratch")),
        ("user_sgpr_dispatch_ptr", _PROPERTIES + 1, 1, True),
        ("user_sgpr_queue_ptr", _PROPERTIES + 2, 1, True),
        ("user_sgpr_kernarg_segment_ptr", _PROPERTIES + 3, 1, True),
        ("user_sgpr_dispatch_id", _PROPERTIES + 4, 1, True),
        ("user_sgpr_flat_scratch_init", _PROPERTIES + 5, 1, not has("architected_flat_scratch")),
        ("user_sgpr_private_segment_size", _PROPERTIES + 6, 1, True),
        ("user_sgpr_kernarg_preload_length", _PRELOAD, 7, has("kernarg_preload")),
        ("user_sgpr_kernarg_preload_offset", _PRELOAD + 7, 9, has("kernarg_preload")),
        ("enable_private_segment", _RSRC2, 1, True),
        ("system_sgpr_workgroup_id_x", _RSRC2 + 7, 1, True),
        ("system_sgpr_workgroup_id_y", _RSRC2 + 8, 1, True),
        ("system_sgpr_workgroup_id_z", _RSRC2 + 9, 1, True),
        ("system_sgpr_workgroup_info", _RSRC2 + 10, 1, True),
        ("system_vgpr_workitem_id", _RSRC2 + 11, 2, True),
        ("wavefront_size32", _PROPERTIES + 10, 1, has("wave32")),
        ("uses_dynamic_stack", _PROPERTIES + 11, 1, True),
        ("float_round_mode_32", _RSRC1 + 12, 2, True),
        ("float_round_mode_16_64", _RSRC1 + 14, 2, True),
        ("float_denorm_mode_32", _RSRC1 + 16, 2, True),
        ("float_denorm_mode_16_64", _RSRC1 + 18, 2, True),
        ("dx10_clamp", _RSRC1 + 21, 1, has("ieee_mode")),
        ("ieee_mode", _RSRC1 + 23, 1, has("ieee_mode")),
        ("fp16_overflow", _RSRC1 + 26, 1, has("fp16_overflow_mode")),
        ("tg_split", _RSRC3 + 16, 1, has("workgroup_split")),
        ("workgroup_processor_mode", _RSRC1 + 29, 1, has("wgp")),
        ("memory_ordered", _RSRC1 + 30, 1, has("memory_ordered_mode")),
        ("forward_progress", _RSRC1 + 31, 1, has("forward_progress_mode")),
        ("inst_pref_size", _RSRC3 + 4, limits.prefetch_size_bits, has("instruction_prefetch")),
        ("named_barrier_count", _RSRC3 + 14, 3, has("named_barriers")),
    )
    return {name: (first, width) for name, first, width, present in rows if present}


def _vgpr_block(target: Target) -> int:
    if target.has("vgpr_msb"):
        return 16
    return 8 if target.has("unified_agprs") or target.wave_size == 32 else 4


def register_counts(target: Target, kernel: KernelSpec) -> tuple[int, int]:
    """The VGPRs and numbered SGPRs of a kernel, counting those that the hardware writes at its start."""
    initial = abi.initial_registers(target, kernel.inputs, kernel.uses_scratch, kernel.preload_dwords)
    written = [register.index + register.size for register in initial.values()]
    sgprs = max((kernel.sgprs, *(end for end in written if end <= target.max_sgprs)))
    ids = 1 if target.has("packed_tid") else _last_workitem_axis(kernel) + 1
    return max(kernel.vgprs, ids), given_sgprs(target, sgprs)


def _last_workitem_axis(kernel: KernelSpec) -> int:
    return max((axis for axis, name in enumerate(abi.WORKITEM_IDS) if name in kernel.inputs), default=0)


def describe(target: Target, kernel: KernelSpec, code_size: int, entry_offset: int = 0) -> Descriptor:
    """The descriptor for a kernel with `code_size` bytes of code of its own."""
    vgprs, sgprs = register_counts(target, kernel)
    user = abi.user_sgprs(target, kernel.inputs, kernel.preload_dwords)
    present = layout(target)
    _, prefetch_width = present.get("inst_pref_size", (0, 0))
    fields = {
        "group_segment_fixed_size": kernel.lds_bytes,
        "private_segment_fixed_size": kernel.scratch_bytes,
        "kernarg_size": kernel.kernarg_size,
        "entry_offset": entry_offset,
        "vgpr_blocks": ceil_div(vector_registers(target, vgprs, kernel.agprs), _vgpr_block(target)) - 1,
        "sgpr_blocks": ceil_div(total_sgprs(target, sgprs), _SGPR_BLOCK) - 1,
        "accum_blocks": ceil_div(vgprs, AGPR_ALIGNMENT) - 1,
        "user_sgpr_count": abi.user_sgpr_count(target, kernel.inputs, kernel.preload_dwords),
        "user_sgpr_private_segment_buffer": "private_segment_buffer" in user,
        "user_sgpr_dispatch_ptr": "dispatch_ptr" in user,
        "user_sgpr_queue_ptr": "queue_ptr" in user,
        "user_sgpr_kernarg_segment_ptr": "kernarg_ptr" in user,
        "user_sgpr_dispatch_id": "dispatch_id" in user,
        "user_sgpr_flat_scratch_init": "flat_scratch_init" in user,
        "user_sgpr_kernarg_preload_length": kernel.preload_dwords,
        "enable_private_segment": kernel.uses_scratch,
        **{f"system_sgpr_{name}": 1 for name in abi.workgroup_ids(kernel.inputs)},
        "system_vgpr_workitem_id": _last_workitem_axis(kernel),
        "wavefront_size32": target.wave_size == 32,
        "uses_dynamic_stack": kernel.dynamic_stack,
        "float_denorm_mode_32": kernel.denorm_mode_32,
        "float_denorm_mode_16_64": kernel.denorm_mode_16_64,
        "dx10_clamp": kernel.dx10_clamp,
        "ieee_mode": kernel.ieee,
        "workgroup_processor_mode": not target.has("cumode"),
        "memory_ordered": 1,
        "forward_progress": 1,
        "inst_pref_size": min(ceil_div(code_size, _PREFETCH_BLOCK), (1 << prefetch_width) - 1),
        "named_barrier_count": ceil_div(kernel.named_barriers, 4),
    }
    return Descriptor(**{name: int(value) for name, value in fields.items() if name in present})
