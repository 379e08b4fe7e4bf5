"""Decide which unit computes each value, from one table that instruction selection reads too.

Needs low IR with divergence marked. Leaves `Value.vector` set. A value is scalar when it is
uniform, its row has a scalar opcode that the target has, and its operands are scalar. A uniform
operation that only the vector unit has runs there, and so do its users, unless a scalar user is
worth reading it back for: a quotient usually ends up in an address or a loop bound.

    %a = add.i32 %n, 1   ; s_add_i32        %f = fadd.f32 %x, %y   ; v_add_f32, or s_add_f32 on gfx12
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from llvm2amd.ir import ops
from llvm2amd.ir.core import Function, Value
from llvm2amd.ir.details import Mods
from llvm2amd.ir.intrinsics.row import Intrinsic
from llvm2amd.ir.op import Op
from llvm2amd.ir.types import CONSTANT, CONSTANT32, F16, F32, GLOBAL, I1
from llvm2amd.isa.tables import Isa, load_isa
from llvm2amd.passes.manager import Context
from llvm2amd.target.processors import Target


class Rule(NamedTuple):
    """Where an operation takes several instructions, the opcodes here are those of its main step."""

    scalar: str | None
    vector: str
    reverse: bool = False  # the vector opcode takes its operands the other way round
    unless: str | None = None  # a feature that rules out the scalar opcode


RULES: dict[Op, Rule] = {
    ops.ADD_I32: Rule("s_add_i32", "v_add_nc_u32", unless="vector_uniform_add"),
    ops.SUB_I32: Rule("s_sub_i32", "v_sub_nc_u32", unless="vector_uniform_add"),
    ops.MUL_I32: Rule("s_mul_i32", "v_mul_lo_u32"),
    ops.UMUL24_I32: Rule("s_mul_i32", "v_mul_u32_u24"),
    ops.SMUL24_I32: Rule("s_mul_i32", "v_mul_i32_i24"),
    ops.UMULH_I32: Rule("s_mul_hi_u32", "v_mul_hi_u32"),
    ops.SMULH_I32: Rule("s_mul_hi_i32", "v_mul_hi_i32"),
    ops.AND_I32: Rule("s_and_b32", "v_and_b32"),
    ops.OR_I32: Rule("s_or_b32", "v_or_b32"),
    ops.XOR_I32: Rule("s_xor_b32", "v_xor_b32"),
    ops.SHL_I32: Rule("s_lshl_b32", "v_lshlrev_b32", reverse=True),
    ops.LSHR_I32: Rule("s_lshr_b32", "v_lshrrev_b32", reverse=True),
    ops.ASHR_I32: Rule("s_ashr_i32", "v_ashrrev_i32", reverse=True),
    ops.SMIN_I32: Rule("s_min_i32", "v_min_i32"),
    ops.SMAX_I32: Rule("s_max_i32", "v_max_i32"),
    ops.UMIN_I32: Rule("s_min_u32", "v_min_u32"),
    ops.UMAX_I32: Rule("s_max_u32", "v_max_u32"),
    ops.ABS_I32: Rule("s_abs_i32", "v_max_i32"),
    ops.POPCOUNT_I32: Rule("s_bcnt1_i32_b32", "v_bcnt_u32_b32"),
    ops.REVERSE_I32: Rule("s_brev_b32", "v_bfrev_b32"),
    ops.CLZ_I32: Rule("s_clz_i32_u32", "v_clz_i32_u32"),
    ops.CTZ_I32: Rule("s_ctz_i32_b32", "v_ctz_i32_b32"),
    ops.UBFE_I32: Rule("s_bfe_u32", "v_bfe_u32"),
    ops.SBFE_I32: Rule("s_bfe_i32", "v_bfe_i32"),
    ops.PACK_I16: Rule("s_pack_ll_b32_b16", "v_perm_b32"),
    ops.SELECT: Rule("s_cselect_b32", "v_cndmask_b32"),
    ops.ADD_I64: Rule("s_add_u32", "v_add_co_u32", unless="vector_uniform_add"),
    ops.SUB_I64: Rule("s_sub_u32", "v_sub_co_u32", unless="vector_uniform_add"),
    ops.MUL_I64: Rule("s_mul_hi_u32", "v_mad_u64_u32"),
    ops.UMAD_I64: Rule("s_mul_hi_u32", "v_mad_u64_u32", unless="vector_uniform_add"),
    ops.SMAD_I64: Rule("s_mul_hi_i32", "v_mad_i64_i32", unless="vector_uniform_add"),
    ops.SHL_I64: Rule("s_lshl_b64", "v_lshlrev_b64", reverse=True),
    ops.LSHR_I64: Rule("s_lshr_b64", "v_lshrrev_b64", reverse=True),
    ops.ASHR_I64: Rule("s_ashr_i64", "v_ashrrev_i64", reverse=True),
    ops.FADD_V2F16: Rule(None, "v_pk_add_f16"),
    ops.FMUL_V2F16: Rule(None, "v_pk_mul_f16"),
    ops.FMA_V2F16: Rule(None, "v_pk_fma_f16"),
    ops.FADD_V2F32: Rule(None, "v_pk_add_f32"),
    ops.FMUL_V2F32: Rule(None, "v_pk_mul_f32"),
    ops.FMA_V2F32: Rule(None, "v_pk_fma_f32"),
}

for _format in ops.FLOATS:
    _suffix = ops.SUFFIXES[_format]
    for _kind, _stem in ((ops.FADD, "add"), (ops.FMUL, "mul"), (ops.FMIN, "min"), (ops.FMAX, "max")):
        RULES[_kind.on(_format)] = Rule(f"s_{_stem}_{_suffix}", f"v_{_stem}_{_suffix}")
    RULES[ops.FMA.on(_format)] = Rule(f"s_fmac_{_suffix}", f"v_fma_{_suffix}")
RULES |= dict.fromkeys(ops.FNEG.forms.values(), RULES[ops.XOR_I32])
RULES |= dict.fromkeys(ops.FABS.forms.values(), RULES[ops.AND_I32])

# Vector opcodes that low IR names directly, and that some targets also have on the scalar unit.
for _name in (
    *(f"{op}_{type}" for op in ("floor", "ceil", "trunc", "rndne") for type in ("f16", "f32")),
    *(f"{op}_{type}" for op in ("minimum", "maximum") for type in ("f16", "f32")),
    *(f"cvt_{types}" for types in ("f32_i32", "f32_u32", "i32_f32", "u32_f32", "f16_f32", "f32_f16")),
):
    RULES[ops.vector_opcode(f"v_{_name}")] = Rule(f"s_{_name}", f"v_{_name}")
for _name in ("rcp", "rsq", "sqrt", "exp", "log"):
    RULES[ops.vector_opcode(f"v_{_name}_f32")] = Rule(f"v_s_{_name}_f32", f"v_{_name}_f32")
RULES[ops.vector_opcode("v_rcp_iflag_f32")] = Rule("v_s_rcp_f32", "v_rcp_iflag_f32")

# The hardware spells an unordered compare as the negation of an ordered one, and says lg for not equal.
_FLOAT_CONDITIONS = {
    **{ops.FOEQ: "eq", ops.FONE: "lg", ops.FOLT: "lt", ops.FOLE: "le", ops.FOGT: "gt", ops.FOGE: "ge"},
    **{ops.FUEQ: "nlg", ops.FUNE: "neq", ops.FULT: "nge", ops.FULE: "ngt", ops.FUGT: "nle", ops.FUGE: "nlt"},
    **{ops.FORD: "o", ops.FUNO: "u"},
}
for _kind in ops.ICMPS:
    for _format, _compare in _kind.forms.items():
        _suffix = f"{'i' if _kind.signed else 'u'}{_format.bits}"
        _scalar = "lg" if _kind is ops.NE else _kind.order
        RULES[_compare] = Rule(f"s_cmp_{_scalar}_{_suffix}", f"v_cmp_{_kind.order}_{_suffix}")
for _kind, _condition in _FLOAT_CONDITIONS.items():
    for _format, _compare in _kind.forms.items():
        _suffix = ops.SUFFIXES[_format]
        RULES[_compare] = Rule(f"s_cmp_{_condition}_{_suffix}", f"v_cmp_{_condition}_{_suffix}")

# For a target that lacks the opcode, the one that does its work on the same sources.
STAND_INS = {
    "v_add_nc_u32": "v_add_co_u32",  # these two also give a carry, which nothing reads
    "v_sub_nc_u32": "v_sub_co_u32",
    "v_fma_f16": "v_fma_legacy_f16",
    "v_mad_f16": "v_mad_legacy_f16",
    "v_div_fixup_f16": "v_div_fixup_legacy_f16",
}

_READ_BACK = frozenset({ops.V_CVT_U32_F32})
_FOLLOW_OPERANDS = frozenset({ops.PHI, ops.COLLECT, ops.EXTRACT, ops.FREEZE})
_SCALAR_WHEN_UNIFORM = frozenset({ops.INPUT, ops.ADDRESS, ops.FRAME, ops.STACK_ALLOC, ops.ASM})


def can_select(opcode: str, isa: Isa) -> bool:
    return opcode in isa or STAND_INS.get(opcode, "") in isa


@cache
def scalar_operations(target: Target) -> frozenset[Op]:
    isa = load_isa(target.isa)
    usable = (op for op, rule in RULES.items() if rule.scalar and rule.scalar in isa)
    return _FOLLOW_OPERANDS.union(op for op in usable if RULES[op].unless not in target.features)


def is_scalar_load(value: Value, target: Target) -> bool:
    """May the scalar unit do this load?

    The scalar cache does not see vector stores, so the address must be uniform and the memory unwritten.
    """
    access = value.access
    if access is None or value.divergent or not access.simple:
        return False
    unwritten = access.space in (CONSTANT, CONSTANT32) or (access.space == GLOBAL and access.invariant)
    narrow = access.size < 4 and access.align >= access.size and target.has("scalar_subword_loads")
    return unwritten and (access.align >= 4 or narrow)


def select_banks(function: Function, context: Context) -> None:
    scalar = scalar_operations(context.target)
    for param in function.params:
        param.vector = param.divergent
    read_back: set[Value] = set()
    for value in function.values():
        value.vector = False
        if not value.divergent and value.op in scalar:
            read_back.update(arg for arg in value.args if arg.op in _READ_BACK)
    again = True
    while again:
        for block in function.blocks:
            for value in (*block.phis, *block.insts):
                value.vector = value.divergent or (
                    value not in read_back and _needs_vector_unit(value, scalar, context.target)
                )
        again = any(
            not phi.vector and _has_vector_operand(phi) for block in function.blocks for phi in block.phis
        )


def _has_vector_operand(value: Value) -> bool:
    # A lane mask is in SGPRs whichever unit made it.
    return any(arg.vector and arg.type is not I1 for arg in value.args)


def _is_float_extreme(value: Value) -> bool:
    """Is it a float minimum or maximum, written as a select on a vector compare?

    Its operands are on the vector unit already, and its user most likely is too.
    """
    if value.op is not ops.SELECT or not value.args[0].vector or value.args[0].op.format not in (F16, F32):
        return False
    return value.type is not I1 and any(arm in value.args[0].args for arm in value.args[1:])


def _needs_vector_unit(value: Value, scalar: frozenset[Op], target: Target) -> bool:
    if value.op in scalar:
        return isinstance(value.detail, Mods) or _has_vector_operand(value) or _is_float_extreme(value)
    if value.op is ops.LOAD:
        return not is_scalar_load(value, target)
    return value.op not in _SCALAR_WHEN_UNIFORM and not isinstance(value.op, Intrinsic)
