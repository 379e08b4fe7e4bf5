"""Selection of the intrinsics that cross lanes. Wide values go a dword at a time."""

from __future__ import annotations

from llvm2amd.errors import UnsupportedError
from llvm2amd.ir import ops
from llvm2amd.ir.core import Value
from llvm2amd.ir.details import IntrinsicCall
from llvm2amd.ir.intrinsics import table as intrinsics
from llvm2amd.ir.machine import SGPR, VGPR, WHOLE_WAVE
from llvm2amd.ir.op import Op
from llvm2amd.ir.types import I1
from llvm2amd.isa.instruction import Modifiers, Opcode
from llvm2amd.isa.registers import M0
from llvm2amd.isa.syntax import QUAD_PERMUTES
from llvm2amd.passes.banks.pieces import ONES, Pieces
from llvm2amd.passes.select.all_lanes import all_lanes, own_lanes
from llvm2amd.passes.select.booleans import active_lanes
from llvm2amd.passes.select.memory import is_vector
from llvm2amd.passes.select.scalar import set_m0
from llvm2amd.passes.select.selector import Input, Selector, selects

_LDS_PERMUTES: dict[Op, str] = {
    intrinsics.DS_PERMUTE: "ds_permute_b32",
    intrinsics.DS_BPERMUTE: "ds_bpermute_b32",
    intrinsics.DS_BPERMUTE_FI: "ds_bpermute_fi_b32",
}
_GROUP_PERMUTES: dict[Op, str] = {
    intrinsics.PERMLANE_BCAST: "v_permlane_bcast_b32",
    intrinsics.PERMLANE_UP: "v_permlane_up_b32",
    intrinsics.PERMLANE_DOWN: "v_permlane_down_b32",
    intrinsics.PERMLANE_XOR: "v_permlane_xor_b32",
    intrinsics.PERMLANE_IDX_GEN: "v_permlane_idx_gen_b32",
}
_ROW_PERMUTES: dict[Op, str] = {
    intrinsics.PERMLANE16: "v_permlane16_b32",
    intrinsics.PERMLANEX16: "v_permlanex16_b32",
    intrinsics.PERMLANE16_VAR: "v_permlane16_var_b32",
    intrinsics.PERMLANEX16_VAR: "v_permlanex16_var_b32",
}
_SWAPS: dict[Op, str] = {
    intrinsics.PERMLANE16_SWAP: "v_permlane16_swap_b32",
    intrinsics.PERMLANE32_SWAP: "v_permlane32_swap_b32",
}
_EXEC_DWORDS = {"exec": (0, 1), "exec_lo": (0,), "exec_hi": (1,)}


def _dwords(sel: Selector, value: Value) -> Pieces:
    return sel.compute("v_cndmask_b32", 0, 1, value) if value.type is I1 else sel.of(value)


def _result(sel: Selector, value: Value, pieces: Pieces) -> Pieces:
    return sel.compute("v_cmp_ne_u32", 0, pieces) if value.type is I1 else pieces


@selects(intrinsics.READFIRSTLANE)
def _read_first_lane(sel: Selector, value: Value) -> Pieces:
    return _result(sel, value, sel.into(SGPR, _dwords(sel, value.args[0])))


@selects(intrinsics.READLANE)
def _read_lane(sel: Selector, value: Value) -> Pieces:
    if not value.args[0].divergent:  # an active lane has it too
        return _result(sel, value, sel.into(SGPR, _dwords(sel, value.args[0])))
    result: Pieces = ()
    for piece in _dwords(sel, value.args[0]):
        same = not is_vector((piece,))
        result += (piece,) if same else sel.compute("v_readlane_b32", all_lanes(sel, (piece,)), value.args[1])
    return _result(sel, value, result)


@selects(intrinsics.WRITELANE)
def _write_lane(sel: Selector, value: Value) -> Pieces:
    new, lane, old = (_dwords(sel, arg) for arg in value.args)
    result: Pieces = ()
    for piece, previous in zip(new, old, strict=True):
        scalar, kept = sel.into(SGPR, (piece,)), all_lanes(sel, (previous,))
        index: Input = lane[0] % sel.target.wave_size if isinstance(lane[0], int) else sel.into(SGPR, lane)
        if not isinstance(index, int) and sel.target.constant_bus == 1:
            set_m0(sel, index)  # M0 does not count against the bus here
            index = M0
        (written,) = sel.compute("v_writelane_b32", scalar, index, kept, flags=WHOLE_WAVE)
        result += (own_lanes(sel, written),)
    return _result(sel, value, result)


def _as_integer(sel: Selector, value: Value, mask: Pieces) -> Pieces:
    return (*mask, 0)[: sel.size(value.type)]


@selects(intrinsics.BALLOT)
def _ballot(sel: Selector, value: Value) -> Pieces:
    return _as_integer(sel, value, active_lanes(sel, sel.of(value.args[0])))


@selects(intrinsics.READ_REGISTER)
def _read_register(sel: Selector, value: Value) -> Pieces:
    (name,) = value.detail_of(IntrinsicCall).metadata
    dwords = _EXEC_DWORDS.get(name, ())
    if len(dwords) != sel.size(value.type) or not dwords:
        raise UnsupportedError(
            f"llvm.read_register of {name!r} as {value.type} is not supported", value.origin
        )
    mask = (*active_lanes(sel, (ONES,) * sel.mask_size), 0)
    return tuple(mask[at] for at in dwords)


@selects(intrinsics.INVERSE_BALLOT)
def _inverse_ballot(sel: Selector, value: Value) -> Pieces:
    return sel.into(SGPR, (*sel.of(value.args[0]), 0)[: sel.mask_size])


@selects(*_LDS_PERMUTES)
def _permute(sel: Selector, value: Value) -> Pieces:
    address, data = value.args
    source = all_lanes(sel, sel.of(data)) if value.op is intrinsics.DS_BPERMUTE_FI else sel.of(data)
    return sel.compute(_LDS_PERMUTES[value.op], address, source)


@selects(intrinsics.WAVE_SHUFFLE)
def _shuffle(sel: Selector, value: Value) -> Pieces:
    if sel.target.wave_size == 64 and sel.target.has("half_wave_permutes"):
        raise UnsupportedError(
            f"ds_bpermute_b32 reaches only half of a wave64 on {sel.target.name}", value.origin
        )
    address = sel.compute("v_lshlrev_b32", 2, value.args[1])
    moved = [sel.compute("ds_bpermute_b32", address, (piece,))[0] for piece in _dwords(sel, value.args[0])]
    return _result(sel, value, tuple(moved))


@selects(*_GROUP_PERMUTES)
def _permlane_in_groups(sel: Selector, value: Value) -> Pieces:
    source, *controls = value.args
    return sel.compute(_GROUP_PERMUTES[value.op], all_lanes(sel, sel.of(source)), *controls)


@selects(intrinsics.DS_SWIZZLE)
def _swizzle(sel: Selector, value: Value) -> Pieces:
    return sel.compute("ds_swizzle_b32", value.args[0], mods={"offset": value.args[1].imm & 0xFFFF})


def _dpp_form(sel: Selector, form: str) -> Opcode:
    op = sel.isa.form("v_mov_b32", form)
    if op is None:
        raise UnsupportedError(f"{sel.target.name} has no {form.upper()}", sel.origin)
    return op


def _move_across(
    sel: Selector, value: Value, op: Opcode, old: Value | None, new: Value, mods: Modifiers
) -> Pieces:
    """Lanes that receive nothing keep `old`."""
    sources = _dwords(sel, new)
    kept = [()] * len(sources) if old is None or old.op is ops.UNDEF else [((p,),) for p in _dwords(sel, old)]
    moves = [sel.emit(op, ((source,), *rest), mods) for source, rest in zip(sources, kept, strict=True)]
    return _result(sel, value, tuple(move.writes[0] for move in moves))


@selects(intrinsics.UPDATE_DPP, intrinsics.MOV_DPP)
def _dpp(sel: Selector, value: Value) -> Pieces:
    *data, control, rows, banks, bound = value.args
    mods = {
        "dpp_ctrl": control.imm,
        "row_mask": rows.imm & 15,
        "bank_mask": banks.imm & 15,
        "bound_ctrl": bound.imm,
    }
    if control.imm not in QUAD_PERMUTES and control.imm not in sel.isa.dpp_controls:
        raise UnsupportedError(f"{sel.target.name} has no DPP control {control.imm:#x}", value.origin)
    every_lane_written = (rows.imm & banks.imm & 15) == 15 and bound.imm
    return _move_across(
        sel, value, _dpp_form(sel, "dpp"), None if every_lane_written else data[0], data[-1], mods
    )


@selects(intrinsics.MOV_DPP8)
def _dpp8(sel: Selector, value: Value) -> Pieces:
    source, lanes = value.args
    return _move_across(sel, value, _dpp_form(sel, "dpp8"), source, source, {"dpp8": lanes.imm & 0xFFFFFF})


@selects(*_ROW_PERMUTES)
def _permlane16(sel: Selector, value: Value) -> Pieces:
    old, source, *selectors, inactive, bound = value.args
    name = _ROW_PERMUTES[value.op]
    sources = all_lanes(sel, _dwords(sel, source)) if inactive.imm else _dwords(sel, source)
    kept = sel.undefined(VGPR, len(sources)) if old.op is ops.UNDEF else _dwords(sel, old)
    mods = {"op_sel": inactive.imm | (bound.imm << 1)}
    pairs = zip(sources, kept, strict=True)
    return _result(
        sel, value, tuple(sel.compute(name, (s,), *selectors, (k,), mods=mods)[0] for s, k in pairs)
    )


@selects(intrinsics.PERMLANE64)
def _permlane64(sel: Selector, value: Value) -> Pieces:
    regs = all_lanes(sel, _dwords(sel, value.args[0]))
    if sel.target.wave_size == 32:
        return _result(sel, value, regs)
    return _result(sel, value, tuple(sel.compute("v_permlane64_b32", (v,))[0] for v in regs))


@selects(*_SWAPS)
def _permlane_swap(sel: Selector, value: Value) -> Pieces:
    first, second, inactive, bound = value.args
    op = sel.opcode(_SWAPS[value.op])
    sources = [
        all_lanes(sel, sel.of(arg)) if inactive.imm else sel.into(VGPR, sel.of(arg))
        for arg in (first, second)
    ]
    mods = {name: 1 for name, flag in (("fi", inactive), ("bound_ctrl", bound)) if flag.imm}
    inst = sel.raw(op, [sel.fresh(VGPR, 1), sel.fresh(VGPR, 1)], [*sources], mods)
    inst.ties = ((0, 0), (1, 1))
    if not inactive.imm:
        return inst.writes
    inst.flags |= WHOLE_WAVE  # so that a copy into a tied register takes the inactive lanes along
    return tuple(own_lanes(sel, v) for v in inst.writes)
