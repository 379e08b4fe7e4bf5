"""The `llvm.amdgcn.*` intrinsics that compute within a lane: each is one vector ALU opcode."""

from __future__ import annotations

from llvm2amd.ir.core import Value, const
from llvm2amd.ir.types import BF16, F16, F32, F64, I32
from llvm2amd.passes.lower import packing, words
from llvm2amd.passes.lower.builder import TRUE, Builder, Operand, container
from llvm2amd.passes.lower.formats import Floats
from llvm2amd.passes.lower.rules import element_rule, two_result_rule, whole_rule

_SUFFIXES = {F16: "f16", BF16: "bf16", F32: "f32", F64: "f64"}

# The operands are the opcode's sources, in order. `{}` is the format of the first.
_PLAIN = {
    **{name: f"v_{name}_{{}}" for name in ("rcp", "rsq", "sqrt", "log", "sin", "cos", "tanh", "fract")},
    **{name: f"v_{name}_f32" for name in ("cubeid", "cubema", "cubesc", "cubetc")},
    **{
        name: "v_" + name.replace(".", "_")
        for name in (
            *(
                "sad.u8",
                "sad.hi.u8",
                "sad.u16",
                "msad.u8",
                "qsad.pk.u16.u8",
                "mqsad.pk.u16.u8",
                "mqsad.u32.u8",
            ),
            *("cvt.pk.u8.f32", "cvt.off.f32.i4", "prng.b32", "ashr.pk.i8.i32", "ashr.pk.u8.i32"),
            *("sat.pk4.i4.i8", "sat.pk4.u4.u8", "perm.pk16.b4.u4", "perm.pk16.b6.u4", "perm.pk16.b8.u4"),
            *("dot4.f32.fp8.fp8", "dot4.f32.fp8.bf8", "dot4.f32.bf8.fp8", "dot4.f32.bf8.bf8"),
        )
    },
    "exp2": "v_exp_{}",
    "frexp.mant": "v_frexp_mant_{}",
    "div.fmas": "v_div_fmas_{}",
    "div.fixup": "v_div_fixup_{}",
    "trig.preop": "v_trig_preop_{}",
    "fmed3": "v_med3_{}",
    "fmad.ftz": "v_mad_{}",
    "fmul.legacy": "v_mul_dx9_zero_f32",
    "fma.legacy": "v_fma_dx9_zero_f32",
    "cvt.pkrtz": "v_cvt_pk_rtz_f16_f32",
    "cvt.pknorm.i16": "v_cvt_pk_norm_i16_f32",
    "cvt.pknorm.u16": "v_cvt_pk_norm_u16_f32",
    "cvt.pk.i16": "v_cvt_pk_i16_i32",
    "cvt.pk.u16": "v_cvt_pk_u16_u32",
    "sffbh": "v_cls_i32",
    "perm": "v_perm_b32",
    "alignbyte": "v_alignbyte_b32",
    "lerp": "v_lerp_u8",
    "mulhi.i24": "v_mul_hi_i32_i24",
    "mulhi.u24": "v_mul_hi_u32_u24",
    "mbcnt.lo": "v_mbcnt_lo_u32_b32",
    "mbcnt.hi": "v_mbcnt_hi_u32_b32",
    "fdot2.f16.f16": "v_dot2_f16_f16",
    "fdot2.bf16.bf16": "v_dot2_bf16_bf16",
}

# The last operand is the clamp bit.
_CLAMPED = {
    "fdot2": "v_dot2_f32_f16",
    "fdot2.f32.bf16": "v_dot2_f32_bf16",
    "fdot2c.f32.bf16": "v_dot2_f32_bf16",
    "sdot2": "v_dot2_i32_i16",
    "udot2": "v_dot2_u32_u16",
    "sdot4": "v_dot4_i32_i8",
    "udot4": "v_dot4_u32_u8",
    "sdot8": "v_dot8_i32_i4",
    "udot8": "v_dot8_u32_u4",
    **{f"add.{op}.{kind}32": f"v_add_{op}_{kind}32" for op in ("min", "max") for kind in "iu"},
    **{f"pk.add.{op}.{kind}16": f"v_pk_add_{op}_{kind}16" for op in ("min", "max") for kind in "iu"},
}

# Dot products whose neg_lo bits say which operands are signed.
_MIXED_SIGN_DOTS = {"dot4": "v_dot4_i32_iu8", "dot8": "v_dot8_i32_iu4"}


def _keys(*names: str) -> str:
    return " ".join(f"llvm.amdgcn.{name}" for name in names)


def _name(inst: Value) -> str:
    return inst.name.removeprefix("amdgcn.")


def _emit(b: Builder, inst: Value, opcode: str, *operands: Operand, **mods: int) -> list[Value]:
    if opcode not in b.isa:
        raise b.unsupported(f"llvm.{inst.name} needs the instruction {opcode}, which {b.target.name} lacks")
    mods = {name: value for name, value in mods.items() if value}
    result = b.valu(opcode, container(inst.type), *operands, flags=inst.flags, **mods)
    return packing.from_container(b, result, inst.type)


def _operands(b: Builder, inst: Value) -> list[Value]:
    return [packing.to_container(b, arg) for arg in inst.args]


@whole_rule(_keys(*_PLAIN))
def _plain(b: Builder, inst: Value) -> list[Value]:
    first = inst.args[0].type
    return _emit(b, inst, _PLAIN[_name(inst)].format(_SUFFIXES.get(first, first.text)), *_operands(b, inst))


@whole_rule(_keys(*_CLAMPED))
def _clamped(b: Builder, inst: Value) -> list[Value]:
    *operands, clamp = _operands(b, inst)
    name = _name(inst)
    if _CLAMPED[name] not in b.isa and name in ("sdot4", "sdot8"):
        return _emit(b, inst, _MIXED_SIGN_DOTS[name[1:]], *operands, neg_lo=0b11, clamp=clamp.imm)
    return _emit(b, inst, _CLAMPED[name], *operands, clamp=clamp.imm)


@whole_rule(_keys("sudot4", "sudot8"))
def _mixed_sign_dot(b: Builder, inst: Value) -> list[Value]:
    x_signed, x, y_signed, y, total, clamp = _operands(b, inst)
    signs = x_signed.imm | y_signed.imm << 1
    return _emit(b, inst, _MIXED_SIGN_DOTS[_name(inst)[2:]], x, y, total, neg_lo=signs, clamp=clamp.imm)


@whole_rule(_keys("bitop3"))
def _bitop3(b: Builder, inst: Value) -> list[Value]:
    *operands, table = _operands(b, inst)
    if table.imm > 0xFF or inst.type.bits > 32:
        raise b.unsupported("llvm.amdgcn.bitop3 takes at most 32 bits and a table of 8")
    return _emit(b, inst, "v_bitop3_b32", *operands, bitop3=table.imm)


@element_rule(_keys("ubfe", "sbfe"))
def _bit_field(b: Builder, inst: Value, x: Value, offset: Value, width: Value) -> Value:
    if x.type is not I32:
        raise b.unsupported(f"llvm.{inst.name} takes only i32")
    if offset.op == width.op == "const" and 0 < width.imm < 32 - offset.imm:
        return b.op(f"{_name(inst)}.i32", x, offset, width)
    return b.valu("v_bfe_u32" if _name(inst) == "ubfe" else "v_bfe_i32", I32, x, offset, width)


@element_rule(_keys("mul.i24", "mul.u24"))
def _multiply24(b: Builder, inst: Value, x: Value, y: Value) -> Value:
    kind = _name(inst)[4]
    halves = ("mul", "mul_hi")[: inst.type.bits // 32]
    return b.collect([b.valu(f"v_{half}_{kind}32_{kind}24", I32, x, y) for half in halves])


@element_rule(_keys("frexp.exp"))
def _exponent(b: Builder, inst: Value, x: Value) -> Value:
    return words.resize(b, Floats(b, inst.args[0].type).frexp(x)[1], 32, inst.type.bits, True)


@element_rule(_keys("rsq.clamp"))
def _finite_rsq(b: Builder, inst: Value, x: Value) -> Value:
    f = Floats(b, inst.type)
    largest = const(f.container, f.value(float("inf")).imm - 1)
    return f.op("fmax", f.op("fmin", f.valu("rsq", x), largest), f.neg(largest))


@two_result_rule(_keys("div.scale"))
def _division_scale(b: Builder, inst: Value, top: Value, bottom: Value, of_top: Value) -> tuple[Value, Value]:
    scaled = Floats(b, inst.args[0].type).valu("div_scale", top if of_top is TRUE else bottom, bottom, top)
    return scaled, b.flag(scaled)
