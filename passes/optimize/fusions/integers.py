"""Three-operand integer instructions and bit fields."""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.bits import is_low_mask, signed
from llvm2amd.ir.builder import i32
from llvm2amd.ir.core import Value
from llvm2amd.passes.analysis.known_bits import MASK32
from llvm2amd.passes.optimize.fusions.operands import absorbs, both_ways, fused, operand_orders, same_loop
from llvm2amd.passes.optimize.linear import is_disjoint
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules, constant_operand
from llvm2amd.passes.optimize.rules.demanded import LOW_HALF

RULES: Rules = Rules()

# outer(inner(a, b), c) = opcode(a, b, c); an inner operation may have just one operand
_THREE_OPERANDS = {
    ops.ADD_I32: {
        ops.UMUL24_I32: "v_mad_u32_u24",
        ops.SMUL24_I32: "v_mad_i32_i24",
        ops.SHL_I32: "v_lshl_add_u32",
        ops.ADD_I32: "v_add3_u32",
        ops.XOR_I32: "v_xad_u32",
        ops.MUL_I32: "v_mad_u32",
        ops.POPCOUNT_I32: "v_bcnt_u32_b32",
    },
    ops.OR_I32: {ops.SHL_I32: "v_lshl_or_b32", ops.AND_I32: "v_and_or_b32", ops.OR_I32: "v_or3_b32"},
    ops.XOR_I32: {ops.XOR_I32: "v_xor3_b32"},
    ops.SHL_I32: {ops.ADD_I32: "v_add_lshl_u32"},
    ops.SMIN_I32: {ops.SMIN_I32: "v_min3_i32", ops.SMAX_I32: "v_maxmin_i32"},
    ops.SMAX_I32: {ops.SMAX_I32: "v_max3_i32", ops.SMIN_I32: "v_minmax_i32"},
    ops.UMIN_I32: {ops.UMIN_I32: "v_min3_u32", ops.UMAX_I32: "v_maxmin_u32"},
    ops.UMAX_I32: {ops.UMAX_I32: "v_max3_u32", ops.UMIN_I32: "v_minmax_u32"},
    ops.FMIN_F32: {ops.FMIN_F32: "v_min3_f32"},
    ops.FMAX_F32: {ops.FMAX_F32: "v_max3_f32"},
}
_OPPOSITE_EXTREME = {ops.SMIN_I32: ops.SMAX_I32, ops.UMIN_I32: ops.UMAX_I32}
_OPPOSITE_EXTREME |= {b: a for a, b in _OPPOSITE_EXTREME.items()}
_LOGIC = (ops.AND_I32, ops.OR_I32, ops.XOR_I32)
_FUSED_LOGIC = frozenset(ops.vector_opcode(f"v_{name}_b32") for name in ("bitop3", "and_or", "or3", "xor3"))
_TRUTH_COLUMNS = (0b11110000, 0b11001100, 0b10101010)  # of v_bitop3_b32's three sources
_BIT_SELECT = 0b11001010  # the table of `a ? b : c`
_MAJORITY = 0b11101000
_ORDERS = ((0, 1, 2), (0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0))


@RULES.on(ops.AND_I32)
def mask_of_shift(value: Value, b: Rewriter) -> Value | None:
    shifted, mask = value.args
    offset = constant_operand(shifted, ops.LSHR_I32)
    if offset and mask.op is ops.CONST and is_low_mask(mask.imm) and same_loop(shifted, b):
        width = mask.imm.bit_length()
        return (
            b.make(ops.UBFE_I32, shifted.args[0], i32(offset), i32(width)) if offset + width < 32 else shifted
        )
    return None


@RULES.on(ops.AND_I32)
def mask_of_variable_shift(value: Value, b: Rewriter) -> Value | None:
    shifted, mask = value.args
    variable = shifted.op is ops.LSHR_I32 and shifted.args[1].op is not ops.CONST and shifted.vector
    if variable and mask.op is ops.CONST and is_low_mask(mask.imm) and mask.imm != MASK32:
        args = [*shifted.args, i32(mask.imm.bit_length())]
        return fused("v_bfe_u32", value, args, b) if absorbs(shifted, b) else None
    return None


@RULES.on(ops.LSHR_I32)
def shift_of_mask(value: Value, b: Rewriter) -> Value | None:
    masked, offset = value.args
    mask = constant_operand(masked, ops.AND_I32)
    if not mask or offset.op is not ops.CONST or not same_loop(masked, b):
        return None
    if masked.uses <= 1 or is_low_mask(mask >> offset.imm):
        return b.make(ops.AND_I32, b.make(ops.LSHR_I32, masked.args[0], offset), i32(mask >> offset.imm))
    return None


@RULES.on(ops.SHL_I32)
def shift_of_disjoint_or(value: Value, b: Rewriter) -> Value | None:
    """There is an instruction that adds and then shifts, but none that does so with an `or`."""
    inner, amount = value.args
    total = b.before_fusion(inner)
    if total.op is not ops.OR_I32 or not absorbs(inner, b) or not is_disjoint(total, b.known):
        return None
    # If the `or` has taken in other vector work, that would come back.
    if inner is not total and any(arg.vector and arg not in inner.args for arg in total.args):
        return None
    return fused("v_add_lshl_u32", value, [*total.args, amount], b)


@RULES.on(ops.OR_I32)
def funnel_shift(value: Value, b: Rewriter) -> Value | None:
    for high, low in both_ways(value):
        left, right = constant_operand(high, ops.SHL_I32), constant_operand(low, ops.LSHR_I32)
        if left and right and left + right == 32:
            return fused("v_alignbit_b32", value, [high.args[0], *low.args], b)
    return None


@RULES.on(ops.SMIN_I32, ops.SMAX_I32, ops.UMIN_I32, ops.UMAX_I32)
def clamp(value: Value, b: Rewriter) -> Value | None:
    inner, outer_limit = value.args
    is_min, is_signed = value.op.kind in (ops.SMIN, ops.UMIN), value.op.signed
    inner_limit = constant_operand(inner, _OPPOSITE_EXTREME[value.op])
    if inner_limit is None or outer_limit.op is not ops.CONST:
        return None
    low, high = (inner_limit, outer_limit.imm) if is_min else (outer_limit.imm, inner_limit)
    if (signed(low, 32) > signed(high, 32)) if is_signed else low > high:
        return None
    return fused("v_med3_i32" if is_signed else "v_med3_u32", value, [inner.args[0], i32(low), i32(high)], b)


@RULES.on(ops.ADD_I32, ops.SUB_I32)
def add_condition(value: Value, b: Rewriter) -> Value | None:
    """Add or subtract a condition by passing its lane mask as the carry."""
    for total, choice in operand_orders(value):
        if (
            choice.op is ops.SELECT
            and choice.args[2] is i32(0)
            and choice.args[0].divergent
            and absorbs(choice, b)
        ):
            condition, step, _ = choice.args
            if step is i32(1) or step is i32(MASK32):
                adds = (step is i32(1)) == (value.op is ops.ADD_I32)
                return fused(
                    "v_add_co_ci_u32" if adds else "v_sub_co_ci_u32", value, [total, i32(0), condition], b
                )
    return None


@RULES.on(ops.SELECT)
def mask_by_bit(value: Value, b: Rewriter) -> Value | None:
    """`x & 4 ? c : 0` becomes `c & mask`, where the mask is that bit extended to all 32.

    This saves the compare. It is done only for a constant c, since a variable might be poison.
    """
    test, *arms = value.args
    if test.op not in (ops.EQ_I32, ops.NE_I32) or test.args[1] is not i32(0) or not test.vector:
        return None
    if_set, if_clear = arms if test.op is ops.NE_I32 else arms[::-1]
    if if_set.op is not ops.CONST:
        return None
    bit = constant_operand(test.args[0], ops.AND_I32) or 0
    if (
        if_clear is not i32(0)
        or bit.bit_count() != 1
        or not (absorbs(test, b) and same_loop(test.args[0], b))
    ):
        return None
    mask = b.make(ops.SBFE_I32, test.args[0].args[0], i32(bit.bit_length() - 1), i32(1))
    return b.make(ops.AND_I32, mask, if_set)


@RULES.on(ops.ABS_I32)
def absolute_difference(value: Value, b: Rewriter) -> Value | None:
    difference = value.args[0]
    if difference.op is not ops.SUB_I32 or not absorbs(difference, b):
        return None
    unsigned = all(map(b.known.non_negative, difference.args))
    return fused("v_sad_u32", value, [*difference.args, i32(0)], b) if unsigned else None


@RULES.on(ops.ADD_I32)
def add_absolute_difference(value: Value, b: Rewriter) -> Value | None:
    for distance, total in both_ways(value):
        if (
            distance.op is ops.V_SAD_U32
            and distance.args[2] is i32(0)
            and not distance.detail
            and absorbs(distance, b)
        ):
            return fused("v_sad_u32", value, [*distance.args[:2], total], b)
    return None


def _unextended(value: Value, kind: str, b: Rewriter) -> Value | None:
    """A value whose low half, extended as `kind` says, is this one."""
    if kind == "u" and constant_operand(value, ops.AND_I32) == LOW_HALF:
        return value.args[0]
    if kind == "i" and value.op is ops.SBFE_I32 and value.args[1:] == [i32(0), i32(16)]:
        return value.args[0]
    return value if (b.known.fits_unsigned if kind == "u" else b.known.fits_signed)(value, 16) else None


@RULES.on(*ops.I32_COMPARES)
def compare_halves(value: Value, b: Rewriter) -> Value | None:
    extension = next(
        (arg for arg in value.args if arg.op in (ops.AND_I32, ops.SBFE_I32) and absorbs(arg, b)), None
    )
    if extension is None or not extension.vector:
        return None
    kind = "u" if extension.op is ops.AND_I32 else "i"
    x, y = (_unextended(arg, kind, b) for arg in value.args)
    if x is None or y is None or extension in (x, y):
        return None
    # Extension keeps the unsigned order, but only sign extension keeps the signed one.
    sign = "i" if value.op.signed and kind == "i" else "u"
    operands = [i32(arg.imm & LOW_HALF) if arg.op is ops.CONST else arg for arg in (x, y)]
    return fused(f"v_cmp_{value.op.order}_{sign}16", value, operands, b)


def _as_logic(value: Value, b: Rewriter) -> Value:
    """A smaller tree that has been fused already may yet be part of a larger one."""
    original = b.before_fusion(value)
    return original if value.op in _FUSED_LOGIC and original.op in _LOGIC else value


def _inputs(inside: list[Value], b: Rewriter) -> list[Value]:
    found: list[Value] = []
    for node in inside:
        for arg in _as_logic(node, b).args:
            if arg not in inside and arg not in found and arg is not i32(MASK32):
                found.append(arg)
    return found


def _logic_tree(value: Value, b: Rewriter) -> tuple[list[Value], list[Value]]:
    """The most operations from this one down that have three inputs between them, and those inputs."""
    best = inside = [value]
    for _ in range(4):
        deeper = [arg for arg in _inputs(inside, b) if _as_logic(arg, b).op in _LOGIC and absorbs(arg, b)]
        if not deeper:
            break
        inside = min(([*inside, arg] for arg in deeper), key=lambda grown: len(_inputs(grown, b)))
        if len(_inputs(inside, b)) <= 3:
            best = inside
    return best, _inputs(best, b)


def _truth_table(value: Value, inputs: list[Value], b: Rewriter) -> int:
    if value in inputs:
        return _TRUTH_COLUMNS[inputs.index(value)]
    if value.op is ops.CONST:
        return (1 << 8) - 1
    node = _as_logic(value, b)
    assert node.op.fold
    return node.op.fold(*(_truth_table(arg, inputs, b) for arg in node.args))


@RULES.on(*_LOGIC)
def any_logic(value: Value, b: Rewriter) -> Value | None:
    x, y = _as_logic(value.args[0], b), _as_logic(value.args[1], b)
    if not value.vector or not (x.op in _LOGIC or y.op in _LOGIC):
        return None
    # However it is written, a select of bits has an `and` next to its root.
    if "v_bitop3_b32" not in b.context.isa and ops.AND_I32 not in (x.op, y.op):
        return None
    inside, inputs = _logic_tree(value, b)
    if len(inside) == 1 or not inputs:
        return None
    inputs += inputs[:1] * (3 - len(inputs))
    table = _truth_table(value, inputs, b)
    orders = _ORDERS if table.bit_count() == _BIT_SELECT.bit_count() else ()
    for order in orders:
        ordered = [inputs[position] for position in order]
        if _truth_table(value, ordered, b) == _BIT_SELECT:
            return fused("v_bfi_b32", value, ordered, b)
    if table == _MAJORITY and "v_bitop3_b32" not in b.context.isa and len(inside) > 2:
        first, second, third = inputs  # where two differ, the third decides
        if all(each.vector for each in inputs):
            return fused("v_bfi_b32", value, [b.make(ops.XOR_I32, first, second), third, first], b)
    return fused("v_bitop3_b32", value, inputs, b, {"bitop3": table})


@RULES.on(*_THREE_OPERANDS)
def three_operands(value: Value, b: Rewriter) -> Value | None:
    if not value.vector:
        return None
    opcodes = _THREE_OPERANDS[value.op]
    for inner, other in operand_orders(value):
        name = opcodes.get(inner.op)
        if name is None and value.op is ops.OR_I32 and inner.op in _THREE_OPERANDS[ops.ADD_I32]:
            name = _THREE_OPERANDS[ops.ADD_I32][inner.op] if is_disjoint(value, b.known) else None
        if name and same_loop(inner, b) and (inner.uses <= 1 or inner.op is ops.SHL_I32):
            result = fused(name, value, [*inner.args, other], b)
            if result:
                return result
    return None
