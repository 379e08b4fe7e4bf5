"""Selection of pure operations on 32 and 64 bits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from llvm2amd.ir import ops
from llvm2amd.ir.bits import signed
from llvm2amd.ir.builder import existing_tuple, i32
from llvm2amd.ir.core import Value
from llvm2amd.ir.details import Mods
from llvm2amd.ir.machine import EARLY, GLUED, SGPR, VGPR, Tuple, VReg, copy
from llvm2amd.ir.op import Op
from llvm2amd.ir.types import I32
from llvm2amd.isa.instruction import NO_MODIFIERS
from llvm2amd.passes.banks.choice import RULES, scalar_operations
from llvm2amd.passes.banks.pieces import ONES, Pieces, constant_of, split
from llvm2amd.passes.select.booleans import scalar_select
from llvm2amd.passes.select.selector import Input, Selector, selects

# These write part of their result before they have read all their sources.
_MULTI_PASS = frozenset(map(ops.vector_opcode, ("v_qsad_pk_u16_u8", "v_mqsad_pk_u16_u8", "v_mqsad_u32_u8")))


_RESOURCE_DWORDS = 4
_STEMS = {ops.ADD: "add", ops.SUB: "sub"}
_INVERTED = {ops.AND_I32: "s_nand_b32", ops.OR_I32: "s_nor_b32", ops.XOR_I32: "s_xnor_b32"}


def by_rule(sel: Selector, op: Op, vector: bool, *inputs: Input) -> Tuple:
    return _by_rule(sel, op, vector, inputs)


def _by_rule(sel: Selector, op: Op, vector: bool, inputs: Sequence[Input]) -> Tuple:
    rule = RULES[op]
    if not vector and rule.scalar:
        return cast(Tuple, sel.emit(rule.scalar, inputs).defs[0])
    return cast(Tuple, sel.emit(rule.vector, inputs[::-1] if rule.reverse else inputs).defs[0])


def shift_or(sel: Selector, field: Pieces, amount: int, rest: Pieces) -> Tuple:
    """(field << amount) | rest, on the vector unit."""
    if "v_lshl_or_b32" in sel.isa:
        return sel.compute("v_lshl_or_b32", field, amount, rest)
    shifted = sel.compute("v_lshlrev_b32", amount, field) if amount else sel.into(VGPR, field)
    return shifted if rest == (0,) else sel.compute("v_or_b32", rest, shifted)


def select_by_rule(sel: Selector, value: Value) -> Pieces:
    return _by_rule(sel, value.op, value.vector, value.args)


@selects(ops.VECTOR_OPCODE)
def _vector_opcode(sel: Selector, value: Value) -> Pieces:
    mods = value.detail_of(Mods) if value.detail else NO_MODIFIERS
    scalar = value.op in scalar_operations(sel.target) and not mods
    if scalar and not value.vector and not any(arg.vector for arg in value.args):
        return by_rule(sel, value.op, False, *value.args)
    flags = EARLY if value.op in _MULTI_PASS else 0
    if value.op in (ops.V_MAD_U64_U32, ops.V_MAD_I64_I32):
        flags = sel.early_if("mad_intra_forward_bug")
    inst = sel.emit(value.op.name, value.args, mods, flags)
    if len(inst.defs) > 1:
        sel.flags[value] = cast(Tuple, inst.defs[1])
    result = cast(Tuple, inst.defs[0])
    return result if value.vector else sel.into(SGPR, result)


@selects(ops.FLAG)
def _flag(sel: Selector, value: Value) -> Pieces:
    return sel.flags[value.args[0]]


@selects(ops.vector_opcode("v_div_fmas_f32"), ops.vector_opcode("v_div_fmas_f64"))
def _div_fmas(sel: Selector, value: Value) -> Pieces:
    *operands, mask = value.args
    inst = sel.prepare(value.op.name, operands)
    vcc = sel.vcc()
    moves = [copy(new, old, sel.origin, GLUED) for new, old in zip(vcc, sel.of(mask), strict=True)]
    sel.out += [*moves, inst.with_operands(inst.defs, [*inst.srcs, vcc])]
    return inst.writes


@selects(ops.COLLECT)
def _collect(sel: Selector, value: Value) -> Pieces:
    bank = VGPR if value.vector else SGPR
    pieces: Pieces = ()
    for arg in value.args:
        pieces += sel.undefined(bank, 1) if arg.op is ops.UNDEF else sel.of(arg)
    if bank == SGPR and len(pieces) == _RESOURCE_DWORDS and value.uses > 1 and int in map(type, pieces):
        # A buffer resource is put together once, and not again for each access. Its constants leave loops.
        return tuple(
            [
                sel.into(SGPR, (piece,), (value, at))[0] if isinstance(piece, int) else sel.copy(SGPR, piece)
                for at, piece in enumerate(pieces)
            ]
        )
    return pieces


@selects(ops.EXTRACT)
def _extract(sel: Selector, value: Value) -> Pieces:
    return (sel.of(value.args[0])[value.imm],)


@selects(*ops.FNEG.forms.values(), *ops.FABS.forms.values())
def _sign(sel: Selector, value: Value) -> Pieces:
    source, negates = value.args[0], value.op.kind is ops.FNEG
    step = ops.XOR_I32 if negates else ops.AND_I32
    if negates and source.op is value.op.sibling(ops.FABS):
        source, step = source.args[0], ops.OR_I32
    assert value.op.format
    signs = split(ops.SIGN_BITS[value.op.format], sel.size(value.type))
    return tuple(
        by_rule(sel, step, value.vector, sign if negates else sign ^ ONES, (piece,))[0] if sign else piece
        for piece, sign in zip(sel.of(source), signs, strict=True)
    )


@selects(ops.FADD_F16, ops.FADD_F32)
def _fadd(sel: Selector, value: Value) -> Pieces:
    """A subtraction has a short encoding and a scalar form; a negated source has neither."""
    type = "f16" if value.op is ops.FADD_F16 else "f32"
    for kept, negated in (value.args, value.args[::-1]):
        if negated.op is value.op.sibling(ops.FNEG):
            return sel.compute(f"{'v' if value.vector else 's'}_sub_{type}", kept, negated.args[0])
    return select_by_rule(sel, value)


def _is_absorbed(sel: Selector, inner: Value) -> bool:
    """Is it scalar work that only one instruction needs, and that was not hoisted out of this loop?"""
    if inner.uses != 1 or inner.vector:
        return False
    piece, loop = sel.of(inner)[0], sel.code.loop
    return loop is None or (isinstance(piece, VReg) and sel.born.get(piece, -1) >= loop.header.index)


@selects(ops.AND_I32, ops.OR_I32)
def _and_or(sel: Selector, value: Value) -> Pieces:
    """The scalar unit can invert the second operand. The vector unit can choose bits by it."""
    for other, inverted in (value.args, value.args[::-1]):
        if inverted.op is not ops.XOR_I32 or sel.of(inverted.args[1]) != (ONES,):
            continue
        if not value.vector and _is_absorbed(sel, inverted):
            return sel.compute(f"s_{value.op.kind.name}_not1_b32", other, inverted.args[0])
        if inverted.vector and inverted.uses == 1 and other.op is not ops.CONST:
            where_set, where_clear = ((0,), other) if value.op is ops.AND_I32 else (other, (ONES,))
            return sel.compute("v_bfi_b32", inverted.args[0], where_set, where_clear)
    return select_by_rule(sel, value)


@selects(ops.XOR_I32)
def _xor(sel: Selector, value: Value) -> Pieces:
    inner, mask = value.args
    if sel.of(mask) != (ONES,):
        return select_by_rule(sel, value)
    if value.vector:
        return sel.compute("v_not_b32", inner)
    if inner.op in _INVERTED and _is_absorbed(sel, inner):
        return sel.compute(_INVERTED[inner.op], *inner.args)
    return select_by_rule(sel, value)


@selects(ops.ADD_I32)
def _add(sel: Selector, value: Value) -> Pieces:
    if value.vector:
        return select_by_rule(sel, value)
    if all(arg.op is ops.POPCOUNT_I32 and _is_absorbed(sel, arg) for arg in value.args):
        high, low = (arg.args[0] for arg in value.args)
        if (pair := existing_tuple((low, high))) and not pair.vector:
            return sel.compute("s_bcnt1_i32_b64", pair)
    for shifted, other in (value.args, value.args[::-1]):
        if shifted.op is ops.SHL_I32 and shifted.uses == 1 and sel.of(shifted.args[1])[0] in (1, 2, 3, 4):
            name = f"s_lshl{shifted.args[1].imm}_add_u32"
            if name in sel.isa:
                return sel.compute(name, shifted.args[0], other)
    for step, total in (value.args, value.args[::-1]):
        if step.op is ops.SELECT and step.args[1:] == [i32(1), i32(0)] and _is_absorbed(sel, step):
            condition = step.args[0]
            if condition.op.is_compare and not condition.vector:  # it leaves the 1 in SCC, as a carry
                return scalar_select(sel, "s_addc_u32", condition, total, 0)
    return select_by_rule(sel, value)


@selects(ops.ABS_I32)
def _abs(sel: Selector, value: Value) -> Pieces:
    if not value.vector:
        return select_by_rule(sel, value)
    return by_rule(sel, value.op, True, value.args[0], by_rule(sel, ops.SUB_I32, True, 0, value.args[0]))


@selects(ops.POPCOUNT_I32)
def _popcount(sel: Selector, value: Value) -> Pieces:
    return by_rule(sel, value.op, True, value.args[0], 0) if value.vector else select_by_rule(sel, value)


@selects(ops.UBFE_I32, ops.SBFE_I32)
def _bit_field(sel: Selector, value: Value) -> Pieces:
    if value.vector:
        return select_by_rule(sel, value)
    source, offset, width = value.args
    return by_rule(sel, value.op, False, source, offset.imm | (width.imm << 16))


def _load_into_halves(sel: Selector, low: Value, high: Value) -> Pieces:
    """Turn two 16-bit loads into loads of one register's halves, the later tied to the earlier."""
    (low_number, low_load), (high_number, high_load) = sel.half_loads[low], sel.half_loads[high]
    high_load.op = sel.isa["ds_load_u16_d16_hi"]
    first, second = (low_load, high_load) if low_number < high_number else (high_load, low_load)
    if second is low_load:
        low_load.op = sel.isa["ds_load_u16_d16"]
    second.srcs.append(first.writes)
    second.reads += first.writes
    second.ties = ((0, len(second.srcs) - 1),)
    return second.writes


def _half(sel: Selector, arg: Value) -> tuple[Value, bool]:
    """The dword that has these 16 bits, and whether they are its upper half."""
    upper = arg.op in (ops.LSHR_I32, ops.ASHR_I32) and sel.of(arg.args[1]) == (16,)
    return (arg.args[0], True) if upper else (arg, False)


@selects(ops.PACK_I16)
def _pack(sel: Selector, value: Value) -> Pieces:
    if all(arg in sel.half_loads for arg in value.args):
        return _load_into_halves(sel, *value.args)
    (low, low_upper), (high, high_upper) = [_half(sel, arg) for arg in value.args]
    if value.vector:
        selector = (0x0302 if low_upper else 0x0100) | ((0x0706 if high_upper else 0x0504) << 16)
        return sel.compute("v_perm_b32", high, low, selector)
    halves = ("h" if low_upper else "l") + ("h" if high_upper else "l")
    name = f"s_pack_{halves}_b32_b16"
    return sel.compute(name, low, high) if name in sel.isa else select_by_rule(sel, value)


def add64(sel: Selector, vector: bool, a: Pieces, b: Pieces, op: Op = ops.ADD) -> Pieces:
    stem = _STEMS[op]
    if op is ops.ADD and constant_of(b) == 0:
        return a
    if b[0] == 0:
        return (a[0], *by_rule(sel, op.on(I32), vector, a[1:], b[1:]))
    if not vector:
        whole = f"s_{stem}_nc_u64"
        if whole in sel.isa and _is_one_operand(a) and _is_one_operand(b):
            return sel.compute(whole, a, b)
        return _scalar_with_carry(sel, op, a, b)
    if f"v_{stem}_nc_u64" in sel.isa:
        return sel.compute(f"v_{stem}_nc_u64", a, b)
    if op is ops.ADD and "v_lshl_add_u64" in sel.isa:
        return sel.compute("v_lshl_add_u64", a, 0, b)
    # Without offsets in its accesses, a kernel adds so many constants that they cannot each have an SGPR.
    if op is ops.ADD and constant_of(b) is not None and "global_load_b32" not in sel.isa:
        return _add_through_vcc(sel, sel.into(VGPR, a), b)
    low, carry = sel.emit(f"v_{stem}_co_u32", (a[:1], b[:1])).defs
    return cast(Tuple, low) + sel.compute(f"v_{stem}_co_ci_u32", a[1:], b[1:], cast(Tuple, carry))


def _add_through_vcc(sel: Selector, a: Pieces, constant: Pieces) -> Pieces:
    """Only the short form takes a literal, and its carry is VCC."""
    carry, short = sel.vcc(), sel.isa.form("v_add_co_u32", "e32")
    assert short
    upper = sel.prepare("v_add_co_ci_u32", (constant[1:], a[1:], carry), defs=[sel.fresh(VGPR, 1), sel.vcc()])
    lower = sel.emit(short, (constant[:1], a[:1]), flags=GLUED, defs=[sel.fresh(VGPR, 1), carry])
    sel.out.append(upper)
    return lower.writes[0], upper.writes[0]


def _is_one_operand(pieces: Pieces) -> bool:
    bits = constant_of(pieces)
    return (
        not any(isinstance(p, int) for p in pieces) if bits is None else -16 <= signed(bits, 64) < (1 << 31)
    )


def _scalar_with_carry(sel: Selector, op: Op, a: Pieces, b: Pieces) -> Pieces:
    # Any moves that the upper halves need go ahead of the pair, which nothing may part.
    upper = sel.prepare("s_addc_u32" if op is ops.ADD else "s_subb_u32", (a[1:], b[1:]))
    low = sel.compute(f"s_{_STEMS[op]}_u32", a[:1], b[:1], flags=GLUED)
    sel.out.append(upper)
    return low + upper.writes


@selects(ops.ADD_I64, ops.SUB_I64)
def _add64(sel: Selector, value: Value) -> Pieces:
    a, b = value.args
    return add64(sel, value.vector, sel.of(a), sel.of(b), value.op.kind)


def _multiply_add(sel: Selector, op: Op, vector: bool, a: Pieces, b: Pieces, addend: Pieces) -> Pieces:
    if vector:
        return sel.compute(RULES[op].vector, a, b, addend, flags=sel.early_if("mad_intra_forward_bug"))
    return add64(sel, False, sel.compute("s_mul_i32", a, b) + by_rule(sel, op, False, a, b), addend)


@selects(ops.UMAD_I64, ops.SMAD_I64)
def _mad64(sel: Selector, value: Value) -> Pieces:
    a, b, addend = map(sel.of, value.args)
    return _multiply_add(sel, value.op, value.vector, a, b, addend)


@selects(ops.MUL_I64)
def _mul64(sel: Selector, value: Value) -> Pieces:
    a, b = map(sel.of, value.args)
    if (whole := "v_mul_u64" if value.vector else "s_mul_u64") in sel.isa:
        return sel.compute(whole, a, b)
    low, high = _multiply_add(sel, ops.UMAD_I64, value.vector, a[:1], b[:1], (0, 0))
    pairs = [(x, y) for x, y in ((a[0], b[1]), (a[1], b[0])) if x != 0 and y != 0]
    terms = [by_rule(sel, ops.MUL_I32, value.vector, (x,), (y,)) for x, y in pairs]
    if value.vector and len(terms) == 2 and "v_add3_u32" in sel.isa:
        return (low, *sel.compute("v_add3_u32", (high,), *terms))
    for term in terms:
        (high,) = by_rule(sel, ops.ADD_I32, value.vector, (high,), term)
    return low, high
