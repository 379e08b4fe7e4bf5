"""Selection of loads, stores, atomics and fences, with their address modes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast

from llvm2amd.errors import UnsupportedError
from llvm2amd.ir import ops
from llvm2amd.ir.bits import signed
from llvm2amd.ir.core import INBOUNDS, Value, access_of
from llvm2amd.ir.details import HardwareAtomic, ScaledIndex, SecondOffset
from llvm2amd.ir.machine import EFFECT, SGPR, VGPR, Destination, MachineInst, Tuple, VReg
from llvm2amd.ir.memory import Access
from llvm2amd.ir.physical import FENCE
from llvm2amd.ir.types import FLAT, LDS, PRIVATE
from llvm2amd.isa.instruction import Modifiers
from llvm2amd.isa.registers import Reg
from llvm2amd.passes import convention
from llvm2amd.passes.banks.pieces import ONES, Pieces, constant_of, split
from llvm2amd.passes.select import in_parts
from llvm2amd.passes.select.arithmetic import add64, by_rule
from llvm2amd.passes.select.inputs import frame_is_aligned
from llvm2amd.passes.select.selector import Input, Selector, selects


class Address(NamedTuple):
    """`sources` places the data operands among the address operands."""

    prefix: str
    sources: Callable[[list[Input]], list[Input]]
    mods: Modifiers


def width_suffix(access: Access, loading: bool) -> str:
    kind = "b" if access.size >= 4 or not loading else "i" if access.signed else "u"
    return f"{kind}{access.size * 8}"


def is_vector(pieces: Pieces) -> bool:
    return any(isinstance(piece, VReg) and piece.bank != SGPR for piece in pieces)


def split_offset(offset: int, limits: tuple[int, int]) -> tuple[int, int]:
    """The part to add to the base, in steps that neighbours share, and the part that fits the field."""
    if limits[0] <= offset <= limits[1]:
        return 0, offset
    return offset - offset % (limits[1] + 1), offset % (limits[1] + 1)


def displaced(sel: Selector, base: Pieces, amount: int) -> Pieces:
    """base + amount, made once in a block."""
    bits = constant_of(base)
    if bits is not None or not amount:
        return base if bits is None else split(bits + amount, len(base))
    key = ("displaced", base, amount)
    if key not in sel.code.made:
        vector = is_vector(base) or sel.target.has("vector_uniform_add")
        if len(base) == 1:
            sel.code.made[key] = by_rule(sel, ops.ADD_I32, vector, amount & ONES, base)
        else:
            sel.code.made[key] = cast(Tuple, add64(sel, vector, base, split(amount, 2)))
    return sel.code.made[key]


def _with_index(sel: Selector, base: Pieces, index: Pieces) -> Pieces:
    """base + index, made once in a block."""
    key = ("indexed", base, index)
    if key not in sel.code.made:
        sel.code.made[key] = cast(Tuple, add64(sel, is_vector(base + index), base, (*index, 0)))
    return sel.code.made[key]


def global_address(sel: Selector, base: Pieces, index: Pieces, offset: int) -> Address:
    if isinstance(index[0], int):
        index, offset = (0,), offset + index[0]
    if "global_load_b32" not in sel.isa:  # a global address is also a flat one
        return _flat(sel, displaced(sel, _with_index(sel, base, index), offset), 0)
    rest, offset = split_offset(offset, sel.target.offset_range("global"))
    if is_vector(base):
        whole = displaced(sel, _with_index(sel, base, index), rest)
        return Address("global", lambda data: [whole, *data, None], {"offset": offset})
    if index == (0,) and 0 < rest < (1 << 31):
        index, rest = (rest,), 0
    base = sel.into(SGPR, displaced(sel, base, rest))
    return Address("global", lambda data: [index, *data, base], {"offset": offset})


def _flat(sel: Selector, whole: Pieces, offset: int) -> Address:
    op = sel.isa["flat_load_b32"]
    saddr: list[Input] = [None] * (len(op.srcs) - 1)
    mods = {"offset": offset} if "offset" in op.modifiers else {}
    return Address("flat", lambda data: [whole, *data, *saddr], mods)


def _flat_address(sel: Selector, value: Value, displacement: int) -> Address:
    # The hardware picks the aperture by the base alone, so the base must be inside the object.
    limits = sel.target.offset_range("flat") if value.flags & INBOUNDS else (0, 0)
    rest, offset = split_offset(value.imm + displacement, limits)
    return _flat(sel, displaced(sel, sel.of(value.args[0]), rest), offset)


def stack_address(sel: Selector, pointer: Reg | None, offset: int, lane: Pieces | None = None) -> Address:
    """Scratch memory at the stack or frame pointer, or at `lane`, plus an offset."""
    target = sel.target
    prefix, limits = convention.scratch_form(target)
    rest, offset = split_offset(offset, limits)
    wave: Input = pointer
    if pointer and rest:
        wave = sel.compute("s_add_i32", pointer, rest * convention.stack_scale(target))
    elif lane or rest:
        lane = displaced(sel, lane or (0,), rest)
        if prefix == "scratch" and not is_vector(lane):
            wave = lane
            lane = None
    _, mods = convention.scratch_operands(target, [], lane, wave, offset)
    return Address(
        prefix, lambda data: convention.scratch_operands(target, data, lane, wave, offset)[0], mods
    )


def _private_address(sel: Selector, value: Value, displacement: int) -> Address:
    base, offset = value.args[0], value.imm + displacement
    if base.op is ops.FRAME and frame_is_aligned(sel):
        return stack_address(sel, convention.frame_base(sel.machine), sel.frame_offset + base.imm + offset)
    bits = constant_of(sel.of(base))
    if bits is not None:
        return stack_address(sel, None, signed(bits, 32) + offset)
    if offset < 0:
        return stack_address(sel, None, 0, displaced(sel, sel.of(base), offset))
    return stack_address(sel, None, offset, sel.of(base))


def _part(sel: Selector, value: Value, offset: int, part: Access, data: Pieces) -> Pieces:
    address = address_of(sel, value, offset)
    if data:
        return transfer(sel, address, f"store_{width_suffix(part, False)}", part, [data])
    return transfer(sel, address, f"load_{width_suffix(part, True)}", part, [], 1)


def lds_address(sel: Selector, base: Pieces, offset: int) -> Address:
    if isinstance(base[0], int):
        base, offset = (0,), offset + base[0]
    rest, offset = split_offset(offset, sel.target.offset_range("ds"))
    whole = displaced(sel, base, rest)
    return Address("ds", lambda data: [whole, *data], {"offset": offset})


def address_of(sel: Selector, value: Value, displacement: int = 0) -> Address:
    space, offset = access_of(value).space, value.imm + displacement
    if space == LDS:
        return lds_address(sel, sel.of(value.args[0]), offset)
    if space == PRIVATE:
        return _private_address(sel, value, displacement)
    if space == FLAT:
        return _flat_address(sel, value, displacement)
    base, index = sel.of(value.args[0]), sel.of(value.args[1])
    if not isinstance(value.detail, ScaledIndex):
        return global_address(sel, base, index, offset)
    if is_vector(base):
        base = sel.compute("v_mad_i64_i32", index, value.detail.unit, base)
        return global_address(sel, base, (0,), offset)
    address = global_address(sel, base, sel.into(VGPR, index), offset)
    return address._replace(mods={**address.mods, "scale_offset": 1})


def transfer(
    sel: Selector, address: Address, operation: str, access: Access, data: list[Input], result_size: int = 0
) -> Tuple:
    """Emit one vector memory instruction, and give what it loads."""
    return emit_access(sel, address, operation, access, data, result_size).writes


def emit_access(
    sel: Selector, address: Address, operation: str, access: Access, data: list[Input], result_size: int
) -> MachineInst:
    op = sel.opcode(f"{address.prefix}_{operation}")
    defs: list[Destination] = [sel.fresh(VGPR, result_size)] if result_size else []
    flags = EFFECT if op.stores or not access.simple else 0
    # After a page fault the instruction runs again, so its result must not overwrite its address.
    flags |= sel.early_if("xnack") if result_size and op.unit != "lds" else 0
    inst = sel.emit(op, address.sources(data), address.mods, flags, defs)
    inst.access = access
    return inst


def _paired_address(sel: Selector, value: Value, half: int) -> tuple[Address, str]:
    """The address and form of an LDS instruction that reaches two places."""
    base, first = sel.of(value.args[0]), value.imm
    second = value.detail.offset if isinstance(value.detail, SecondOffset) else first + half
    if isinstance(base[0], int):
        base, first, second = (0,), first + base[0], second + base[0]
    low = min(first, second)
    for rest in (0, low - low % (256 * half), low):
        for form, step in (("2addr", half), ("2addr_stride64", half * 64)):
            offsets = [divmod(offset - rest, step) for offset in (first, second)]
            if all(0 <= count < 256 and not remainder for count, remainder in offsets):
                whole = displaced(sel, base, rest)
                mods = {"offset0": offsets[0][0], "offset1": offsets[1][0]}
                return Address("ds", lambda data: [whole, *data], mods), f"{form}_b{half * 8}"  # noqa: B023
    raise AssertionError("no LDS instruction reaches both halves")


def _is_paired(sel: Selector, value: Value) -> bool:
    access = access_of(value)
    in_halves = access.size in (8, 16) and access.align < access.size
    return access.space == LDS and (
        isinstance(value.detail, SecondOffset) or (in_halves and not sel.target.has("lds_two_address_bug"))
    )


def _scalar_load(sel: Selector, value: Value) -> Pieces:
    access = access_of(value)
    base, index = sel.into(SGPR, sel.of(value.args[0])), sel.of(value.args[1])
    offset = value.imm + (index[0] if isinstance(index[0], int) else 0)

    def load(suffix: str, displacement: int = 0) -> Tuple:
        rest, near = split_offset(offset + displacement, sel.target.offset_range("smem"))
        added = None if isinstance(index[0], int) else index
        if added and near and sel.target.has("single_scalar_offset"):
            added, near = displaced(sel, added, near), 0
        operands = (displaced(sel, base, rest), added)
        inst = sel.emit(f"s_load_{suffix}", operands, {"offset": near}, sel.early_if("xnack"))
        inst.access = access if access.invariant else access._replace(invariant=True)
        return inst.writes

    if f"s_load_{width_suffix(access, True)}" in sel.isa:
        return load(width_suffix(access, True))
    if access.size == 12:
        return load("b64") + load("b32", 8)
    return sel.compute("s_bfe_i32" if access.signed else "s_bfe_u32", load("b32"), (access.size * 8) << 16)


@selects(ops.LOAD)
def _load(sel: Selector, value: Value) -> Pieces:
    access, size = access_of(value), sel.size(value.type)
    if not value.vector:
        return _scalar_load(sel, value)
    if size > 4:
        raise UnsupportedError(f"a divergent load of {access.size} bytes was not split", value.origin)
    if part := in_parts.part_size(sel, access):
        return in_parts.load(sel, access, part, partial(_part, sel, value))
    if _is_paired(sel, value):
        address, form = _paired_address(sel, value, size * 2)
        return transfer(sel, address, f"load_{form}", access, [], size)
    load = emit_access(sel, address_of(sel, value), f"load_{width_suffix(access, True)}", access, [], size)
    if access.size == 2 and access.space == LDS and value.uses == 1 and _loads_halves(sel):
        sel.half_loads[value] = len(sel.half_loads), load
    return load.writes


def _loads_halves(sel: Selector) -> bool:
    """With ECC a load of one half may overwrite the other."""
    has_ecc = sel.target.has("sramecc") or sel.target.has("unstated_sramecc")
    return "ds_load_u16_d16" in sel.isa and not has_ecc


@selects(ops.STORE)
def _store(sel: Selector, value: Value) -> None:
    access, stored = access_of(value), value.args[2]
    data, suffix = sel.of(stored), width_suffix(access, False)
    if part := in_parts.part_size(sel, access):
        in_parts.store(sel, access, part, data, partial(_part, sel, value))
        return
    if _is_paired(sel, value):
        half = len(data) // 2
        address, form = _paired_address(sel, value, half * 4)
        transfer(sel, address, f"store_{form}", access, [data[:half], data[half:]])
        return
    address = address_of(sel, value)
    if access.size < 4 and stored.op is ops.LSHR_I32 and stored.vector and sel.of(stored.args[1]) == (16,):
        high = f"{suffix}_d16_hi" if access.space == LDS else f"d16_hi_{suffix}"
        if f"{address.prefix}_store_{high}" in sel.isa:
            data, suffix = sel.of(stored.args[0]), high
    transfer(sel, address, f"store_{suffix}", access, [data])


_LDS_ATOMICS = {"swap": "storexchg", "cmpswap": "cmpstore"}


@selects(ops.ATOMIC)
def _atomic(sel: Selector, value: Value) -> Pieces:
    access, address = access_of(value), address_of(sel, value)
    _, name, type = value.detail_of(HardwareAtomic)
    data: list[Input] = [sel.of(arg) for arg in value.args[2:]]
    size = sel.size(value.type) if value.uses else 0
    if access.space != LDS:
        together = tuple(piece for arg in value.args[2:] for piece in sel.of(arg))
        return transfer(sel, address, f"atomic_{name}_{type}", access, [together], size)
    name = _LDS_ATOMICS.get(name, name)
    if name == "cmpstore" and f"ds_{name}_{type}" not in sel.isa:
        name, data = "cmpst", data[::-1]
    if size or f"ds_{name}_{type}" not in sel.isa:
        name, size = f"{name}_rtn", sel.size(value.args[2].type)
    return transfer(sel, address, f"{name}_{type}", access, data, size)


@selects(ops.FENCE)
def _fence(sel: Selector, value: Value) -> None:
    sel.raw(FENCE, [], [], flags=EFFECT).access = value.access
