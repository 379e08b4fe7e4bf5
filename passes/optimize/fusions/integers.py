"""Three-operand integer instructions and bit fields."""

from __future__ import annotations

from llvm2amd.ir.core import Value, signed
from llvm2amd.ir.low_ops import INT_PREDICATES
from llvm2amd.passes.analysis.known_bits import MASK32
from llvm2amd.passes.optimize.folding import FOLDERS
from llvm2amd.passes.optimize.fusions.operands import absorbs, both_ways, fused, same_loop
from llvm2amd.passes.optimize.linear import is_disjoint
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules, constant_operand, i32
from llvm2amd.passes.optimize.rules.demanded import LOW_HALF

RULES = Rules()

# outer(inner(a, b), c) = opcode(a, b, c); an inner operation may have just one operand
_THREE_OPERANDS = {
    "add.i32": {
        "umul24.i32": "v_mad_u32_u24",
        "smul24.i32": "v_mad_i32_i24",
        "shl.i32": "v_lshl_add_u32",
        "add.i32": "v_add3_u32",
        "xor.i32": "v_xad_u32",
        "mul.i32": "v_mad_u32",
        "popcount.i32": "v_bcnt_u32_b32",
    },
    "or.i32": {"shl.i32": "v_lshl_or_b32", "and.i32": "v_and_or_b32", "or.i32": "v_or3_b32"},
    "xor.i32": {"xor.i32": "v_xor3_b32"},
    "shl.i32": {"add.i32": "v_add_lshl_u32"},
    "smin.i32": {"smin.i32": "v_min3_i32", "smax.i32": "v_maxmin_i32"},
    "smax.i32": {"smax.i32": "v_max3_i32", "smin.i32": "v_minmax_i32"},
    "umin.i32": {"umin.i32": "v_min3_u32", "umax.i32": "v_maxmin_u32"},
    "umax.i32": {"umax.i32": "v_max3_u32", "umin.i32": "v_minmax_u32"},
    "fmin.f32": {"fmin.f32": "v_min3_f32"},
    "fmax.f32": {"fmax.f32": "v_max3_f32"},
}
_LOGIC = ("and.i32", "or.i32", "xor.i32")
_TRUTH_COLUMNS = (0b11110000, 0b11001100, 0b10101010)  # of v_bitop3_b32's three sources
_BIT_SELECT = 0b11001010  # the table of `a ? b : c`
_ORDERS = ((0, 1, 2), (0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0))


@RULES.on("and.i32")
def mask_of_shift(value: Value, b: Rewriter) -> Value | None:
    shifted, mask = value.args
    offset = constant_operand(shifted, "lshr.i32")
    if offset and mask.op == "const" and mask.imm & mask.imm + 1 == 0 < mask.imm and same_loop(shifted, b):
        width = mask.imm.bit_length()
        return (
            b.make("ubfe.i32", shifted.args[0], i32(offset), i32(width)) if offset + width < 32 else shifted
        )
    return None


@RULES.on("lshr.i32")
def shift_of_mask(value: Value, b: Rewriter) -> Value | None:
    masked, offset = value.args
    mask = constant_operand(masked, "and.i32")
    if mask and offset.op == "const" and same_loop(masked, b):
        return b.make("and.i32", b.make("lshr.i32", masked.args[0], offset), i32(mask >> offset.imm))
    return None


@RULES.on("or.i32")
def funnel_shift(value: Value, b: Rewriter) -> Value | None:
    for high, low in both_ways(value):
        left, right = constant_operand(high, "shl.i32"), constant_operand(low, "lshr.i32")
        if left and right and left + right == 32:
            return fused("v_alignbit_b32", value, [high.args[0], *low.args], b)
    return None


@RULES.on("smin.i32", "smax.i32", "umin.i32", "umax.i32")
def clamp(value: Value, b: Rewriter) -> Value | None:
    inner, outer_limit = value.args
    is_min, is_signed = "min" in value.op, value.op[0] == "s"
    inner_limit = constant_operand(inner, value.op[0] + ("max.i32" if is_min else "min.i32"))
    if inner_limit is None or outer_limit.op != "const":
        return None
    low, high = (inner_limit, outer_limit.imm) if is_min else (outer_limit.imm, inner_limit)
    if (signed(low, 32) > signed(high, 32)) if is_signed else low > high:
        return None
    return fused("v_med3_i32" if is_signed else "v_med3_u32", value, [inner.args[0], i32(low), i32(high)], b)


@RULES.on("add.i32", "sub.i32")
def add_condition(value: Value, b: Rewriter) -> Value | None:
    """A lane mask can be the carry."""
    for total, choice in both_ways(value)[: 1 if value.op == "sub.i32" else 2]:
        if (
            choice.op == "select"
            and choice.args[2] is i32(0)
            and choice.args[0].divergent
            and absorbs(choice, b)
        ):
            condition, step, _ = choice.args
            if step is i32(1) or step is i32(MASK32):
                adds = (step is i32(1)) == (value.op == "add.i32")
                return fused(
                    "v_add_co_ci_u32" if adds else "v_sub_co_ci_u32", value, [total, i32(0), condition], b
                )
    return None


@RULES.on("select")
def mask_by_bit(value: Value, b: Rewriter) -> Value | None:
    """`x & 4 ? c : 0` needs no compare: the bit, spread out, is a mask. A variable might be poison."""
    test, *arms = value.args
    if test.op not in ("eq.i32", "ne.i32") or test.args[1] is not i32(0) or not test.vector:
        return None
    if_set, if_clear = arms if test.op == "ne.i32" else arms[::-1]
    if if_set.op != "const":
        return None
    bit = constant_operand(test.args[0], "and.i32") or 0
    if (
        if_clear is not i32(0)
        or bit.bit_count() != 1
        or not (absorbs(test, b) and same_loop(test.args[0], b))
    ):
        return None
    mask = b.make("sbfe.i32", test.args[0].args[0], i32(bit.bit_length() - 1), i32(1))
    return b.make("and.i32", mask, if_set)


@RULES.on("abs.i32")
def absolute_difference(value: Value, b: Rewriter) -> Value | None:
    difference = value.args[0]
    if difference.op != "sub.i32" or not absorbs(difference, b):
        return None
    unsigned = all(map(b.known.non_negative, difference.args))
    return fused("v_sad_u32", value, [*difference.args, i32(0)], b) if unsigned else None


@RULES.on("add.i32")
def add_absolute_difference(value: Value, b: Rewriter) -> Value | None:
    for distance, total in both_ways(value):
        if (
            distance.op == "v_sad_u32"
            and distance.args[2] is i32(0)
            and not distance.attrs
            and absorbs(distance, b)
        ):
            return fused("v_sad_u32", value, [*distance.args[:2], total], b)
    return None


def _unextended(value: Value, kind: str, b: Rewriter) -> Value | None:
    """A value whose low half, extended as `kind` says, is this one."""
    if kind == "u" and constant_operand(value, "and.i32") == LOW_HALF:
        return value.args[0]
    if kind == "i" and value.op == "sbfe.i32" and value.args[1:] == [i32(0), i32(16)]:
        return value.args[0]
    return value if (b.known.fits_unsigned if kind == "u" else b.known.fits_signed)(value, 16) else None


@RULES.on(*(f"{predicate}.i32" for predicate in INT_PREDICATES))
def compare_halves(value: Value, b: Rewriter) -> Value | None:
    extension = next(
        (arg for arg in value.args if arg.op in ("and.i32", "sbfe.i32") and absorbs(arg, b)), None
    )
    if extension is None or not extension.vector:
        return None
    kind = "u" if extension.op == "and.i32" else "i"
    x, y = (_unextended(arg, kind, b) for arg in value.args)
    if x is None or y is None or extension in (x, y):
        return None
    # Extension keeps the unsigned order, but only sign extension keeps the signed one.
    order = "i" if value.op[0] == "s" and kind == "i" else "u"
    operands = [i32(arg.imm & LOW_HALF) if arg.op == "const" else arg for arg in (x, y)]
    return fused(f"v_cmp_{value.op[-6:-4]}_{order}16", value, operands, b)


def _logic_tree(value: Value, b: Rewriter) -> tuple[list[Value], list[Value]]:
    """The most operations from this one down that have three inputs between them, and those inputs."""

    def inputs(inside: list[Value]) -> list[Value]:
        args = (arg for node in inside for arg in node.args if arg not in inside and arg is not i32(MASK32))
        return list(dict.fromkeys(args))

    best = inside = [value]
    for _ in range(4):
        deeper = [arg for arg in inputs(inside) if arg.op in _LOGIC and absorbs(arg, b)]
        if not deeper:
            break
        inside = min(([*inside, arg] for arg in deeper), key=lambda grown: len(inputs(grown)))
        if len(inputs(inside)) <= 3:
            best = inside
    return best, inputs(best)


def _truth_table(value: Value, columns: dict[Value, int]) -> int:
    if value in columns:
        return columns[value]
    if value.op == "const":
        return (1 << 8) - 1
    return FOLDERS[value.op](*(_truth_table(arg, columns) for arg in value.args))


@RULES.on(*_LOGIC)
def any_logic(value: Value, b: Rewriter) -> Value | None:
    x, y = value.args
    if not value.vector or not (x.op in _LOGIC or y.op in _LOGIC):
        return None
    # However it is written, a select of bits has an `and` next to its root.
    if "v_bitop3_b32" not in b.context.isa and "and.i32" not in (x.op, y.op):
        return None
    inside, inputs = _logic_tree(value, b)
    if len(inside) == 1 or not inputs:
        return None
    inputs += inputs[:1] * (3 - len(inputs))
    table = _truth_table(value, dict(zip(inputs, _TRUTH_COLUMNS, strict=True)))
    for order in _ORDERS if table.bit_count() == _BIT_SELECT.bit_count() else ():
        ordered = [inputs[position] for position in order]
        if _truth_table(value, dict(zip(ordered, _TRUTH_COLUMNS, strict=True))) == _BIT_SELECT:
            return fused("v_bfi_b32", value, ordered, b)
    return fused("v_bitop3_b32", value, inputs, b, {"bitop3": table})


@RULES.on(*_THREE_OPERANDS)
def three_operands(value: Value, b: Rewriter) -> Value | None:
    if not value.vector:
        return None
    opcodes = _THREE_OPERANDS[value.op]
    for inner, other in both_ways(value)[: 1 if value.op == "shl.i32" else 2]:
        name = opcodes.get(inner.op)
        if name is None and value.op == "or.i32" and inner.op in _THREE_OPERANDS["add.i32"]:
            name = _THREE_OPERANDS["add.i32"][inner.op] if is_disjoint(value, b.known) else None
        if name and same_loop(inner, b) and (inner.uses <= 1 or inner.op == "shl.i32"):
            result = fused(name, value, [*inner.args, other], b)
            if result:
                return result
    return None
