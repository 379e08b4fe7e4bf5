"""The features that passes ask a target for, and the families that have each.

A feature is named for what the hardware does, and a test checks that some code reads each one. Whether
one instruction exists is asked of the instruction table, and sizes are in `limits.py`.
"""

GCN3, GCN5, CDNA1, RDNA1 = "GCN3", "GCN5", "CDNA1", "RDNA1"
CDNA2, CDNA3, CDNA4, CDNA5 = "CDNA2", "CDNA3", "CDNA4", "CDNA5"
CDNA3_GENERIC = "CDNA3/4"  # what gfx942 and gfx950 have in common
RDNA2, RDNA3, RDNA3_5, RDNA4 = "RDNA2", "RDNA3", "RDNA3.5", "RDNA4"

_GCN = (GCN3, GCN5, CDNA1)  # 256 registers a lane, and ten waves
_GFX94 = (CDNA3_GENERIC, CDNA3, CDNA4)
_GFX9 = (CDNA2, *_GFX94)  # from gfx90a on
_BEFORE_RDNA = (*_GCN, *_GFX9)
_GFX10 = (RDNA1, RDNA2)
_GFX11 = (RDNA3, RDNA3_5)
_GFX12 = (RDNA4, CDNA5)
_GFX11_UP = (*_GFX11, *_GFX12)
_GFX10_UP = (*_GFX10, *_GFX11_UP)
_RDNA = (*_GFX10, *_GFX11, RDNA4)

# A row with no family is set by a processor's own row, or by an option.
FEATURES: dict[str, tuple[str, ...]] = {
    # Modes. `find_target` adjusts these to the options asked for.
    "wave32": _GFX10_UP,  # can run 32-lane waves
    "wave64": (*_BEFORE_RDNA, *_RDNA),  # can run 64-lane waves
    "wgp": _RDNA,  # can spread a workgroup over two compute units
    "cumode": (*_BEFORE_RDNA, CDNA5),  # a workgroup stays on one compute unit
    "xnack": (GCN5, CDNA1, *_GFX9, RDNA1, CDNA5),  # a memory instruction may be replayed
    "sramecc": (CDNA1, *_GFX9, CDNA5),  # may be on, so a d16 load may overwrite the other half
    "unstated_sramecc": (),  # the same, though the target id has no such setting
    "vector_uniform_add": (),  # uniform integer additions go to the vector unit
    "generic": (),  # runs on a whole family; needs code object version 6
    "outside_generic": (),  # does not run the code of its family's generic target
    "fixed_xnack": (),  # replay is always on, so the target id has no such setting
    # Registers and encodings.
    "agprs": (CDNA1, *_GFX9),
    "unified_agprs": _GFX9,  # they share one file with the VGPRs, and memory instructions reach them
    "aligned_vgprs": (*_GFX9, CDNA5),  # VGPR tuples start at an even register
    "large_vgpr_file": (RDNA4,),  # one and a half times the usual size
    "fine_vgpr_granule": (RDNA1,),  # registers are given in steps of half the usual size
    "vgpr_msb": (CDNA5,),  # s_set_vgpr_msb reaches beyond v255
    "vop3_literal": _GFX10_UP,
    "vopd": _GFX11_UP,
    "vopd3": (CDNA5,),  # pairs with three sources, whose halves may read the same VGPR
    "vopd_move_port": _GFX12,  # the second of two paired moves reads through another port
    "sdwa": (*_BEFORE_RDNA, *_GFX10),
    "movrel": (GCN3, *_GFX10_UP),  # otherwise registers are indexed with s_set_gpr_idx_on
    "ieee_mode": (*_BEFORE_RDNA, *_GFX10, *_GFX11),  # the mode register has the IEEE and DX10 clamp bits
    "fp16_overflow_mode": (GCN5, CDNA1, *_GFX9, *_GFX10_UP),  # and a bit that makes f16 results saturate
    # Arithmetic.
    "double_rate_matrix": (CDNA4,),  # so that few loops keep the matrix unit busy
    "fast_f64": _GFX9,  # doubles issue about as fast as floats
    "slow_fma_f32": (),  # v_fma_f32 issues at a fraction of v_mad_f32's rate
    "min_max_keep_denormals": (GCN3,),  # whatever the mode says
    "reduced_trig_range": (GCN3,),  # v_sin and v_cos take at most 256 turns
    "f64_trans_on_valu": (CDNA5,),  # f64 transcendentals count as ordinary VALU instructions in delay hints
    "half_wave_permutes": _RDNA,  # ds_bpermute_b32 treats each half of a wave64 as a wave of its own
    "packed_f32": (*_GFX9, CDNA5),
    "packed_f32_scalar_splat": (CDNA5,),  # a scalar source gives both halves its first dword
    "bf16_conversion": (CDNA4, CDNA5),
    "fp8_conversion": (CDNA3, CDNA4, *_GFX12),
    "fp8_fnuz": (CDNA3,),  # 8-bit floats have no negative zero, unlike OCP's
    "mfma": (CDNA1, *_GFX9),
    "mfma_flushes_denormals": (CDNA2,),  # in products of 16-bit floats
    "smfmac": _GFX94,
    "wmma": _GFX11_UP,
    "wmma_tied": _GFX11,  # a 16-bit result fills one half of each register and keeps the other
    "wmma_scale": (CDNA5,),
    "double_rate_wmma": (RDNA4,),  # twice gfx11's for 16-bit factors, and four times for narrower ones
    "double_rate_transcendentals": (CDNA4,),
    "wide_lds_reads": (CDNA4, *_GFX10_UP),  # 256 bytes a cycle, for four SIMDs
    "late_issue_under_mfma": (CDNA4,),  # other vector instructions wait two slots, not one
    "issue_under_any_mfma": (CDNA1, CDNA2),  # elsewhere, only under one that runs on the XDL unit
    # Memory and the start of a kernel.
    "architected_flat_scratch": (*_GFX94, *_GFX11_UP),
    "architected_sgprs": _GFX12,  # workgroup ids arrive in ttmp registers
    "packed_tid": (*_GFX9, *_GFX11_UP),  # all three work-item ids arrive in v0
    "kernarg_preload": (*_GFX9, CDNA5),
    "preload_header": _GFX9,  # older firmware runs a 256-byte header that loads those arguments
    "flat_scratch_register": _BEFORE_RDNA,  # otherwise the base of flat scratch is set with s_setreg
    "flat_scratch_is_offset": (GCN3,),  # that register holds a size and an offset, not an address
    "narrow_flat_scratch": (GCN3,),  # a flat access that reaches scratch must stay within one dword
    "single_scalar_offset": (GCN3,),  # a scalar load adds an SGPR or an immediate to its base, not both
    "apertures_in_memory": (GCN3,),  # the flat addresses of LDS and scratch are in no register
    "lds_bounded_by_m0": (GCN3,),  # an LDS address must be below M0
    "aligned_lds_and_scratch": (GCN3,),  # no mode lets an access to these be misaligned
    "trap_takes_queue": (GCN3,),  # the trap handler wants the queue's address in s[0:1]
    "clusters": (CDNA5,),  # workgroups form clusters, which have a scope and a barrier of their own
    "global_scratch": (CDNA5,),  # a flat address of scratch is a global address
    "buffer_check_select": _GFX10_UP,  # a buffer resource says how offsets are checked against its size
    "wide_buffer_records": (CDNA5,),  # a buffer resource has 57 bits of base and 45 of size
    "scale_offset": (CDNA5,),  # an access can multiply its index by its size
    "scalar_subword_loads": _GFX12,
    "restricted_soffset": _GFX12,  # a buffer instruction's scalar offset cannot be a constant
    "instruction_prefetch": _GFX11_UP,  # the descriptor says how much code to fetch at launch
    "deep_instruction_prefetch": _GFX9,  # fetching runs up to 16 cache lines ahead, not 3
    "code_end_marker": _GFX10_UP,  # s_code_end fills the lines that are fetched ahead
    "workgroup_split": _GFX9,  # the descriptor can spread a workgroup over compute units (tgsplit)
    "memory_ordered_mode": _GFX10_UP,  # the descriptor can make loads of all kinds return in order
    "forward_progress_mode": _GFX10_UP,  # the descriptor can make waves take turns, not go oldest first
    # Atomics. The "memory" rows hold for global and flat addresses alike.
    "agent_scope_remote_atomics": (*_GFX94, *_GFX12),  # all work on fine-grained memory, up to agent scope
    "system_scope_atomics": (CDNA5,),  # all work on any memory, at any scope
    "memory_atomic_add_f32": (*_GFX94, *_GFX11_UP),
    "global_atomic_add_f32_flushing": (CDNA2,),  # it flushes denormals whatever the mode
    "float_atomics_without_result": (CDNA1,),  # global adds of f32 and of f16 pairs, which return nothing
    "memory_atomic_add_f64": (*_GFX9, CDNA5),
    "memory_atomic_min_max_f32": _GFX10_UP,
    "memory_atomic_min_max_f64": (*_GFX9, *_GFX10, CDNA5),
    "global_atomic_pk_add_f16": (*_GFX9, *_GFX12),
    "atomic_pk_add": (*_GFX94, *_GFX12),  # of f16 and bf16 pairs, in every address space
    "lds_atomic_add_f64": (*_GFX9, CDNA5),
    # Ordering.
    "waits_before_barrier": _GCN,  # no memory access may be outstanding at s_barrier
    "split_barriers": _GFX12,
    "named_barriers": (CDNA5,),
    "split_counters": _GFX12,
    "store_counter": _GFX10_UP,  # stores are counted apart from loads
    "xcnt": (CDNA5,),
    "system_store_waits": (RDNA4,),  # a plain store at system scope must not pass earlier accesses
    "ordered_load_results": _BEFORE_RDNA,  # two loads of one VGPR write it in order
    "unordered_flat_counts": _BEFORE_RDNA,  # a flat access can count as done before earlier accesses do
    "delay_alu": _GFX11_UP,
    "hard_clauses": _GFX10_UP,
    # Hazards. The errata are in errata.py.
    "manual_wait_states": _BEFORE_RDNA,  # software separates dependent instructions with s_nop
    "dot_forwarding_hazard": _GFX9,
    "mfma_timing_cdna1": (CDNA1,),
    "mfma_timing_cdna2": (CDNA2,),
    "mfma_timing_cdna3": (CDNA3,),
    "mfma_timing_cdna4": (CDNA4, CDNA3_GENERIC),
    "valu_coexecution_hazard": _GFX94,
    "hardware_register_hazard": (CDNA5,),
    "state_getreg_hazard": (RDNA4,),
    "trans_forwarding_hazard": _GFX94,
    "dst_sel_forwarding_hazard": _GFX94,
    "vcmpx_permlane_hazard": _GFX10_UP,
    "valu_trans_use_hazard": (RDNA3,),
    "valu_mask_write_hazard": _GFX11,
    "valu_partial_forwarding_hazard": _GFX11,
    "valu_read_sgpr_hazard": (RDNA4,),
    "wmma_overlap_hazard": (*_GFX11, RDNA4),
    "wmma_coexecution_hazard": (CDNA5,),
    "trans_coexecution_hazard": (CDNA5,),
}

WAVE32_ONLY = frozenset({"vopd"})
WAVE64_ONLY = frozenset({"valu_mask_write_hazard", "valu_partial_forwarding_hazard"})
