"""Selection of pure operations on 32 and 64 bits."""

from __future__ import annotations

from typing import cast

from llvm2amd.ir.core import Value, signed
from llvm2amd.ir.machine import EARLY, GLUED, SGPR, VGPR, Tuple, VReg, copy
from llvm2amd.isa.instruction import NO_MODIFIERS
from llvm2amd.isa.registers import VCC
from llvm2amd.passes.machine.banks import RULES, scalar_operations
from llvm2amd.passes.machine.select.selector import ONES, Input, Pieces, Selector, constant_of, selects

_SIGN_BITS = {
    "f16": (0x8000,),
    "f32": (1 << 31,),
    "f64": (0, 1 << 31),
    "v2f16": (0x80008000,),
    "v2f32": (1 << 31, 1 << 31),
}
# These write part of their result before they have read all their sources.
_MULTI_PASS = ("v_qsad", "v_mqsad")


def by_rule(sel: Selector, op: str, vector: bool, *inputs: Input) -> Tuple:
    rule = RULES[op]
    if not vector and rule.scalar:
        return sel.compute(rule.scalar, *inputs)
    return sel.compute(rule.vector, *(inputs[::-1] if rule.reverse else inputs))


def select_by_rule(sel: Selector, value: Value) -> Pieces:
    return by_rule(sel, value.op, value.vector, *value.args)


def select_vector_opcode(sel: Selector, value: Value) -> Pieces:
    scalar = value.op in scalar_operations(sel.target) and "mods" not in value.attrs
    if scalar and not value.vector and not any(arg.vector for arg in value.args):
        return by_rule(sel, value.op, False, *value.args)
    flags = EARLY if value.op.startswith(_MULTI_PASS) else 0
    if value.op in ("v_mad_u64_u32", "v_mad_i64_i32"):
        flags = sel.early_if("mad_intra_forward_bug")
    inst = sel.emit(value.op, value.args, value.attrs.get("mods", NO_MODIFIERS), flags)
    if len(inst.defs) > 1:
        sel.flags[value] = cast(Tuple, inst.defs[1])
    result = cast(Tuple, inst.defs[0])
    return result if value.vector else sel.into(SGPR, result)


@selects("flag")
def _flag(sel: Selector, value: Value) -> Pieces:
    return sel.flags[value.args[0]]


@selects("v_div_fmas_f32", "v_div_fmas_f64")
def _div_fmas(sel: Selector, value: Value) -> Pieces:
    *operands, mask = value.args
    inst = sel.emit(value.op, operands)
    vcc = tuple(VReg(SGPR, VCC.index + at) for at in range(sel.mask_size))
    moves = [copy(new, old, sel.origin, GLUED) for new, old in zip(vcc, sel.of(mask), strict=True)]
    sel.out[-1:] = [*moves, inst.with_operands(inst.defs, [*inst.srcs, vcc])]
    return inst.writes


@selects("collect")
def _collect(sel: Selector, value: Value) -> Pieces:
    bank = VGPR if value.vector else SGPR
    pieces: Pieces = ()
    for arg in value.args:
        pieces += sel.undefined(bank, 1) if arg.op == "undef" else sel.of(arg)
    return pieces


@selects("extract")
def _extract(sel: Selector, value: Value) -> Pieces:
    return (sel.of(value.args[0])[value.imm],)


@selects(*(f"{op}.{type}" for op in ("fneg", "fabs") for type in _SIGN_BITS))
def _sign(sel: Selector, value: Value) -> Pieces:
    op, type = value.op.split(".")
    source, step = value.args[0], "xor.i32" if op == "fneg" else "and.i32"
    if op == "fneg" and source.op == f"fabs.{type}":
        source, step = source.args[0], "or.i32"
    return tuple(
        by_rule(sel, step, value.vector, sign if op == "fneg" else sign ^ ONES, (piece,))[0]
        if sign
        else piece
        for piece, sign in zip(sel.of(source), _SIGN_BITS[type], strict=True)
    )


@selects("fadd.f16", "fadd.f32")
def _fadd(sel: Selector, value: Value) -> Pieces:
    """A subtraction has a short encoding and a scalar form; a negated source has neither."""
    type = value.op[5:]
    for kept, negated in (value.args, value.args[::-1]):
        if negated.op == f"fneg.{type}":
            return sel.compute(f"{'v' if value.vector else 's'}_sub_{type}", kept, negated.args[0])
    return select_by_rule(sel, value)


@selects("xor.i32")
def _xor(sel: Selector, value: Value) -> Pieces:
    if value.vector and sel.of(value.args[1]) == (ONES,):
        return sel.compute("v_not_b32", value.args[0])
    return select_by_rule(sel, value)


@selects("add.i32")
def _add(sel: Selector, value: Value) -> Pieces:
    for shifted, other in () if value.vector else (value.args, value.args[::-1]):
        if shifted.op == "shl.i32" and shifted.uses == 1 and sel.of(shifted.args[1])[0] in (1, 2, 3, 4):
            return sel.compute(f"s_lshl{shifted.args[1].imm}_add_u32", shifted.args[0], other)
    return select_by_rule(sel, value)


@selects("abs.i32")
def _abs(sel: Selector, value: Value) -> Pieces:
    if not value.vector:
        return select_by_rule(sel, value)
    return by_rule(sel, value.op, True, value.args[0], by_rule(sel, "sub.i32", True, 0, value.args[0]))


@selects("popcount.i32")
def _popcount(sel: Selector, value: Value) -> Pieces:
    return by_rule(sel, value.op, True, value.args[0], 0) if value.vector else select_by_rule(sel, value)


@selects("ubfe.i32", "sbfe.i32")
def _bit_field(sel: Selector, value: Value) -> Pieces:
    if value.vector:
        return select_by_rule(sel, value)
    source, offset, width = value.args
    return by_rule(sel, value.op, False, source, offset.imm | width.imm << 16)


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


@selects("pack.i16")
def _pack(sel: Selector, value: Value) -> Pieces:
    if all(arg in sel.half_loads for arg in value.args):
        return _load_into_halves(sel, *value.args)

    def half(arg: Value) -> tuple[Value, bool]:
        upper = arg.op in ("lshr.i32", "ashr.i32") and sel.of(arg.args[1]) == (16,)
        return (arg.args[0], True) if upper else (arg, False)

    (low, low_upper), (high, high_upper) = map(half, value.args)
    if value.vector:
        selector = (0x0302 if low_upper else 0x0100) | (0x0706 if high_upper else 0x0504) << 16
        return sel.compute("v_perm_b32", high, low, selector)
    name = f"s_pack_{'lh'[low_upper]}{'lh'[high_upper]}_b32_b16"
    return sel.compute(name, low, high) if name in sel.isa else select_by_rule(sel, value)


def add64(sel: Selector, vector: bool, a: Pieces, b: Pieces, op: str = "add") -> Pieces:
    if op == "add" and constant_of(b) == 0:
        return a
    if b[0] == 0:
        return (a[0], *by_rule(sel, f"{op}.i32", vector, a[1:], b[1:]))
    if not vector:
        whole = f"s_{op}_nc_u64"
        if whole in sel.isa and _is_one_operand(a) and _is_one_operand(b):
            return sel.compute(whole, a, b)
        return _scalar_with_carry(sel, op, a, b)
    if f"v_{op}_nc_u64" in sel.isa:
        return sel.compute(f"v_{op}_nc_u64", a, b)
    if op == "add" and "v_lshl_add_u64" in sel.isa:
        return sel.compute("v_lshl_add_u64", a, 0, b)
    low, carry = sel.emit(f"v_{op}_co_u32", (a[:1], b[:1])).defs
    return cast(Tuple, low) + sel.compute(f"v_{op}_co_ci_u32", a[1:], b[1:], cast(Tuple, carry))


def _is_one_operand(pieces: Pieces) -> bool:
    bits = constant_of(pieces)
    return not any(isinstance(p, int) for p in pieces) if bits is None else -16 <= signed(bits, 64) < 1 << 31


def _scalar_with_carry(sel: Selector, op: str, a: Pieces, b: Pieces) -> Pieces:
    # Any moves that the upper halves need go ahead of the pair, which nothing may part.
    upper = sel.emit("s_addc_u32" if op == "add" else "s_subb_u32", (a[1:], b[1:]))
    sel.out.pop()
    low = sel.compute(f"s_{op}_u32", a[:1], b[:1], flags=GLUED)
    sel.out.append(upper)
    return low + upper.writes


@selects("add.i64", "sub.i64")
def _add64(sel: Selector, value: Value) -> Pieces:
    a, b = value.args
    return add64(sel, value.vector, sel.of(a), sel.of(b), value.op[:3])


def _multiply_add(sel: Selector, op: str, vector: bool, a: Pieces, b: Pieces, addend: Pieces) -> Pieces:
    if vector:
        return sel.compute(RULES[op].vector, a, b, addend, flags=sel.early_if("mad_intra_forward_bug"))
    return add64(sel, False, sel.compute("s_mul_i32", a, b) + by_rule(sel, op, False, a, b), addend)


@selects("umad.i64", "smad.i64")
def _mad64(sel: Selector, value: Value) -> Pieces:
    a, b, addend = map(sel.of, value.args)
    return _multiply_add(sel, value.op, value.vector, a, b, addend)


@selects("mul.i64")
def _mul64(sel: Selector, value: Value) -> Pieces:
    a, b = map(sel.of, value.args)
    if (whole := "v_mul_u64" if value.vector else "s_mul_u64") in sel.isa:
        return sel.compute(whole, a, b)
    low, high = _multiply_add(sel, "umad.i64", value.vector, a[:1], b[:1], (0, 0))
    pairs = [(x, y) for x, y in ((a[0], b[1]), (a[1], b[0])) if x != 0 and y != 0]
    terms = [by_rule(sel, "mul.i32", value.vector, (x,), (y,)) for x, y in pairs]
    if value.vector and len(terms) == 2:
        return (low, *sel.compute("v_add3_u32", (high,), *terms))
    for term in terms:
        (high,) = by_rule(sel, "add.i32", value.vector, (high,), term)
    return low, high
