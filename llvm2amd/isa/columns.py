"""What an opcode does, as far as the data files do not say: one table for all instruction sets.

A pass reads `op.is_atomic`, and never looks into a name. Each column lists its opcodes by their canonical
names, in which a `*` at either end stands for any text. A cell is filled in when it is first read, so a
column costs nothing to load.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

Cell = TypeVar("Cell")


class Column(Generic[Cell]):
    """Stores its answer in the opcode, where later reads find it without a call."""

    def __init__(self, of_name: Callable[[str], Cell]) -> None:
        self.of_name = of_name

    def __set_name__(self, owner: type, field: str) -> None:
        self.field = field

    def __get__(self, op: Columns, owner: type) -> Cell:
        cell = self.of_name(op.name)
        setattr(op, self.field, cell)
        return cell


def matches(name: str, pattern: str) -> bool:
    text = pattern.strip("*")
    if pattern[0] == "*":
        return text in name if pattern[-1] == "*" else name.endswith(text)
    return name.startswith(text) if pattern[-1] == "*" else name == text


class Flag(Column[bool]):
    """True of the opcodes that match one of the patterns, which spaces separate."""

    def __init__(self, *patterns: str) -> None:
        self.patterns = " ".join(patterns).split()
        super().__init__(lambda name: any(matches(name, pattern) for pattern in self.patterns))


class Choice(Column[Cell]):
    """The cell of the first pattern that matches."""

    def __init__(self, cells: Mapping[str, Cell], otherwise: Cell) -> None:
        self.patterns = list(cells)
        super().__init__(lambda name: next((cells[each] for each in cells if matches(name, each)), otherwise))


def _compare_into_exec(name: str) -> str:
    return name.replace("v_cmp_", "v_cmpx_") if name.startswith("v_cmp_") else ""


def _compares_with_constant(name: str) -> tuple[tuple[str, bool], ...]:
    """Equality does not depend on the sign, so it may take either way of extending the constant."""
    if not name.startswith("s_cmp_") or not name.endswith(("_i32", "_u32")):
        return ()
    stem, _, own = name.replace("s_cmp_", "s_cmpk_").rpartition("_")
    types = ("i32", "u32") if stem.endswith(("_eq", "_lg")) else (own,)
    return tuple((f"{stem}_{each}", each == "i32") for each in types)


_CONDITIONS = (("scc0", "scc1"), ("vccz", "vccnz"), ("execz", "execnz"))
_OPPOSITES = {f"s_cbranch_{a}": f"s_cbranch_{b}" for pair in _CONDITIONS for a, b in (pair, pair[::-1])}
_INDEXING = "v_movrel* v_swaprel* s_movrel* s_set_gpr_idx*"


class Columns:
    """The part of `Opcode` that is the same on every processor."""

    name: str

    # Control flow
    is_jump = Flag("s_branch")  # to a label, whatever the condition codes are
    is_call = Flag("s_swappc_b64 s_call_b64")
    is_return = Flag("s_setpc_b64")
    ends_program = Flag("s_endpgm")
    never_falls_through = Flag("s_branch s_endpgm s_setpc_b64")
    opposite_branch = Choice(_OPPOSITES, "")  # taken exactly when this one is not
    saves_exec = Flag("*saveexec*")  # in its result, and changes EXEC
    reads_pc = Flag("s_getpc_b64")

    # Waits, messages and the wave's state
    is_wait = Flag("s_wait*")
    is_alu_wait = Flag("s_waitcnt_depctr")
    is_scalar_nop = Flag("s_nop")
    is_vector_nop = Flag("v_nop")
    is_lds_nop = Flag("ds_nop")
    is_issue_hint = Flag("s_delay_alu s_clause")
    arrives_at_barrier = Flag("s_barrier s_barrier_signal s_barrier_signal_isfirst")
    sends_message = Flag("s_sendmsg*")
    counts_as_scalar_load = Flag("s_sendmsg* s_get_barrier_state* s_barrier_signal_isfirst s_barrier_leave")
    sleeps_on_monitor = Flag("s_monitor_sleep")
    gets_hardware_register = Flag("s_getreg*")
    sets_hardware_register = Flag("s_setreg*")
    sets_priority_or_halt = Flag("s_setprio s_sethalt")
    sets_vgpr_window = Flag("s_set_vgpr_msb")
    # Its effect depends on where it stands, in a way that its registers do not show.
    bound_to_its_place = Flag("s_setreg* s_getreg* s_getpc* s_sendmsg* s_alloc* v_nop*", _INDEXING)

    # Memory
    is_load = Flag("*_load_*")  # unlike `loads`, not true of an atomic
    is_atomic = Flag("*_atomic_*")  # of the LDS unit's atomics, only some
    dwords_moved = Choice({"*_b64*": 2, "*_b96*": 3, "*_b128*": 4}, 1)  # for each lane and address
    has_two_addresses = Flag("*2addr*")
    copies_with_lds = Flag("*_lds*")  # between LDS and other memory, past the registers
    writes_lds = Flag("*_load_lds_*")  # such a copy to LDS, counted as a load
    has_own_counter = Flag("*_async_* *tensor_*")  # the program says when to wait for it
    copy_queue = Choice(  # of those, the copies with one name finish in order
        {"*_async_to_lds*": "async", "*_async_from_lds*": "async stores", "tensor_*": "tensor"}, ""
    )
    result_is_address = Flag("*_async_to_lds_*")  # the destination field holds an address, which is only read
    is_invalidate = Flag("global_inv")  # gfx12's, which a counter counts
    writes_back = Flag("buffer_wbl2* global_wb*")

    # Moves, between registers and between lanes
    is_scalar_move = Flag("s_mov_b32")
    is_vector_move = Flag("v_mov_b32")
    wider_move = Choice({"s_mov_b32": "s_mov_b64", "v_mov_b32": "v_mov_b64"}, "")
    is_agpr_read = Flag("v_accvgpr_read_b32")
    is_agpr_write = Flag("v_accvgpr_write_b32")
    is_select = Flag("v_cndmask_b32")
    indexes_registers = Flag(_INDEXING)
    indexes_sgprs = Flag("s_movrel*")
    is_exchange = Flag("*swap*")  # of registers, or of a register and memory
    swaps_results = Flag("v_swap* v_permlane16_swap* v_permlane32_swap*")  # so it reads both
    is_permlane = Flag("v_permlane*")
    reads_one_lane = Flag("v_readlane_b32 v_readfirstlane_b32")
    selects_lane = Flag("v_readlane_b32 v_writelane_b32")  # by its source 1
    may_cross_lanes = Flag("*lane* *permute* *swizzle* *_tr*")  # DPP and matrix instructions aside

    # Arithmetic
    compare_into_exec = Column(_compare_into_exec)  # of a vector compare: the one that writes EXEC
    # Of a scalar compare: those that take a 16-bit constant, and whether each extends its sign.
    compares_with_constant = Column(_compares_with_constant)
    update_with_constant = Choice({"s_add_i32": "s_addk_i32", "s_mul_i32": "s_mulk_i32"}, "")
    fma_type = Choice({"v_fma_f16": "f16", "v_fma_f32": "f32", "v_fma_f64": "f64"}, "")
    is_cheap_integer = Flag(  # one step of an address, whose result depends on nothing but its sources
        "v_add_nc_u32 v_sub_nc_u32 v_add3_u32 v_lshl_add_u32 v_add_lshl_u32 v_mul_u32_u24 v_mad_u32_u24",
        "v_and_b32 v_or_b32 v_xor_b32 v_or3_b32 v_and_or_b32 v_lshl_or_b32 v_xad_u32 v_bitop3_b32",
        "v_lshlrev_b32 v_lshrrev_b32 v_ashrrev_i32 v_bfe_u32",
        "s_add_i32 s_sub_i32 s_mul_i32 s_and_b32 s_or_b32 s_xor_b32 s_lshl_b32 s_lshr_b32 s_ashr_i32",
    )
    is_double_fma = Flag("v_fma_f64 v_fmac_f64")
    has_literal_factor = Flag("*fmamk*")
    is_div_fmas = Flag("v_div_fmas_*")
    is_dot = Flag("v_dot*")
    is_packed = Flag("v_pk_*")
    is_mixed = Flag("*_mix*")  # each source is an f16 or an f32
    is_and = Flag("v_and_b32")
    is_reversed_shift = Flag("v_lshlrev* v_lshrrev* v_ashrrev*")  # the amount is source 0
    is_reversed_subtract = Flag("v_subrev* v_subbrev*")
    involves_f64 = Flag("*_f64*")
    takes_f64 = Flag("*_f64")
    rounds_stochastically = Flag("v_cvt_sr_*")
    writes_part_of_result = Flag(  # whatever its modifiers are
        "v_fma_mixhi_f16 v_fma_mixlo_f16 v_mad_mixhi_f16 v_mad_mixlo_f16",
        *(
            f"v_cvt_scalef32_{kind}fp8_* v_cvt_scalef32_{kind}bf8_* v_cvt_scalef32_{kind}fp4_*"
            for kind in ("", "sr_", "pk_", "sr_pk_")
        ),
    )

    # Matrix instructions. The columns say nothing of other opcodes.
    is_sparse = Flag("v_smfmac* v_swmmac*")
    has_scales = Flag("*wmma_scale*")
    has_format_fields = Flag("*f8f6f4*")  # its modifiers give each factor 8, 6 or 4 bits
    has_integer_factors = Flag("*_iu*")
    factor_bits = Choice({"*16": 16, "*8": 8, "*4": 4}, 0)  # where neither has format fields
    is_4x4 = Flag("*_4x4*")
    is_16x16 = Flag("*16x16*")
    sums_128_products = Flag("*x128*")
