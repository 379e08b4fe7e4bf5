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

from llvm2amd.ir.core import Function, Value
from llvm2amd.ir.types import CONSTANT, CONSTANT32, GLOBAL, I1
from llvm2amd.isa.tables import load_isa
from llvm2amd.passes.manager import Context
from llvm2amd.target.processors import Target


class Rule(NamedTuple):
    """Where an operation takes several instructions, the opcodes here are those of its main step."""

    scalar: str | None
    vector: str
    reverse: bool = False  # the vector opcode takes its operands the other way round
    unless: str | None = None  # a feature that rules out the scalar opcode


RULES: dict[str, Rule] = {
    "add.i32": Rule("s_add_i32", "v_add_nc_u32", unless="vector_uniform_add"),
    "sub.i32": Rule("s_sub_i32", "v_sub_nc_u32", unless="vector_uniform_add"),
    "mul.i32": Rule("s_mul_i32", "v_mul_lo_u32"),
    "umul24.i32": Rule("s_mul_i32", "v_mul_u32_u24"),
    "smul24.i32": Rule("s_mul_i32", "v_mul_i32_i24"),
    "umulh.i32": Rule("s_mul_hi_u32", "v_mul_hi_u32"),
    "smulh.i32": Rule("s_mul_hi_i32", "v_mul_hi_i32"),
    "and.i32": Rule("s_and_b32", "v_and_b32"),
    "or.i32": Rule("s_or_b32", "v_or_b32"),
    "xor.i32": Rule("s_xor_b32", "v_xor_b32"),
    "shl.i32": Rule("s_lshl_b32", "v_lshlrev_b32", reverse=True),
    "lshr.i32": Rule("s_lshr_b32", "v_lshrrev_b32", reverse=True),
    "ashr.i32": Rule("s_ashr_i32", "v_ashrrev_i32", reverse=True),
    "smin.i32": Rule("s_min_i32", "v_min_i32"),
    "smax.i32": Rule("s_max_i32", "v_max_i32"),
    "umin.i32": Rule("s_min_u32", "v_min_u32"),
    "umax.i32": Rule("s_max_u32", "v_max_u32"),
    "abs.i32": Rule("s_abs_i32", "v_max_i32"),
    "popcount.i32": Rule("s_bcnt1_i32_b32", "v_bcnt_u32_b32"),
    "reverse.i32": Rule("s_brev_b32", "v_bfrev_b32"),
    "clz.i32": Rule("s_clz_i32_u32", "v_clz_i32_u32"),
    "ctz.i32": Rule("s_ctz_i32_b32", "v_ctz_i32_b32"),
    "ubfe.i32": Rule("s_bfe_u32", "v_bfe_u32"),
    "sbfe.i32": Rule("s_bfe_i32", "v_bfe_i32"),
    "pack.i16": Rule("s_pack_ll_b32_b16", "v_perm_b32"),
    "select": Rule("s_cselect_b32", "v_cndmask_b32"),
    "add.i64": Rule("s_add_u32", "v_add_co_u32", unless="vector_uniform_add"),
    "sub.i64": Rule("s_sub_u32", "v_sub_co_u32", unless="vector_uniform_add"),
    "mul.i64": Rule("s_mul_hi_u32", "v_mad_u64_u32"),
    "umad.i64": Rule("s_mul_hi_u32", "v_mad_u64_u32", unless="vector_uniform_add"),
    "smad.i64": Rule("s_mul_hi_i32", "v_mad_i64_i32", unless="vector_uniform_add"),
    "shl.i64": Rule("s_lshl_b64", "v_lshlrev_b64", reverse=True),
    "lshr.i64": Rule("s_lshr_b64", "v_lshrrev_b64", reverse=True),
    "ashr.i64": Rule("s_ashr_i64", "v_ashrrev_i64", reverse=True),
    "fadd.v2f16": Rule(None, "v_pk_add_f16"),
    "fmul.v2f16": Rule(None, "v_pk_mul_f16"),
    "fma.v2f16": Rule(None, "v_pk_fma_f16"),
    "fadd.v2f32": Rule(None, "v_pk_add_f32"),
    "fmul.v2f32": Rule(None, "v_pk_mul_f32"),
    "fma.v2f32": Rule(None, "v_pk_fma_f32"),
}

for _type in ("f16", "f32", "f64"):
    RULES |= {
        f"f{op}.{_type}": Rule(f"s_{op}_{_type}", f"v_{op}_{_type}") for op in ("add", "mul", "min", "max")
    }
    RULES[f"fma.{_type}"] = Rule(f"s_fmac_{_type}", f"v_fma_{_type}")
for _type in ("f16", "f32", "f64", "v2f16", "v2f32"):
    RULES |= {f"fneg.{_type}": RULES["xor.i32"], f"fabs.{_type}": RULES["and.i32"]}

# Vector opcodes that low IR names directly, and that some targets also have on the scalar unit.
for _name in (
    *(f"{op}_{type}" for op in ("floor", "ceil", "trunc", "rndne") for type in ("f16", "f32")),
    *(f"{op}_{type}" for op in ("minimum", "maximum") for type in ("f16", "f32")),
    *(f"cvt_{types}" for types in ("f32_i32", "f32_u32", "i32_f32", "u32_f32", "f16_f32", "f32_f16")),
):
    RULES[f"v_{_name}"] = Rule(f"s_{_name}", f"v_{_name}")

RULES |= {f"v_{op}_f32": Rule(f"v_s_{op}_f32", f"v_{op}_f32") for op in ("rcp", "rsq", "sqrt", "exp", "log")}
RULES["v_rcp_iflag_f32"] = Rule("v_s_rcp_f32", "v_rcp_iflag_f32")

_INT_CONDITIONS = {"eq": "eq", "ne": "ne"} | {s + c: c for s in "us" for c in ("lt", "le", "gt", "ge")}
_FLOAT_CONDITIONS = {
    **{"oeq": "eq", "one": "lg", "olt": "lt", "ole": "le", "ogt": "gt", "oge": "ge", "ord": "o"},
    **{"ueq": "nlg", "une": "neq", "ult": "nge", "ule": "ngt", "ugt": "nle", "uge": "nlt", "uno": "u"},
}
COMPARES: dict[str, Rule] = {}
for _predicate, _condition in _INT_CONDITIONS.items():
    for _bits in (32, 64):
        _type = f"{'i' if _predicate[0] == 's' else 'u'}{_bits}"
        COMPARES[f"{_predicate}.i{_bits}"] = Rule(
            f"s_cmp_{_condition.replace('ne', 'lg')}_{_type}", f"v_cmp_{_condition}_{_type}"
        )
for _predicate, _condition in _FLOAT_CONDITIONS.items():
    for _type in ("f16", "f32", "f64"):
        COMPARES[f"{_predicate}.{_type}"] = Rule(f"s_cmp_{_condition}_{_type}", f"v_cmp_{_condition}_{_type}")
RULES |= COMPARES

_READ_BACK = frozenset({"v_cvt_u32_f32"})
_FOLLOW_OPERANDS = frozenset({"phi", "collect", "extract"})
_SCALAR_WHEN_UNIFORM = frozenset({"input", "address", "frame", "stack_alloc", "intrinsic", "asm"})


@cache
def scalar_operations(target: Target) -> frozenset[str]:
    isa = load_isa(target.isa)
    usable = (op for op, rule in RULES.items() if rule.scalar and rule.scalar in isa)
    return _FOLLOW_OPERANDS.union(op for op in usable if RULES[op].unless not in target.features)


def is_scalar_load(value: Value, target: Target) -> bool:
    """The scalar cache is not coherent, so a uniform address is not enough."""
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
    """A select of what the vector unit has just compared, which will most likely want it next."""
    if value.op != "select" or not value.args[0].vector or not value.args[0].op.endswith(("f16", "f32")):
        return False
    return value.type is not I1 and any(arm in value.args[0].args for arm in value.args[1:])


def _needs_vector_unit(value: Value, scalar: frozenset[str], target: Target) -> bool:
    if value.op in scalar:
        return "mods" in value.attrs or _has_vector_operand(value) or _is_float_extreme(value)
    if value.op == "load":
        return not is_scalar_load(value, target)
    return value.op not in _SCALAR_WHEN_UNIFORM
