"""Floating-point operations that take one instruction or a few: arithmetic, signs, extremes, rounding."""

from __future__ import annotations

import math

from llvm2amd.ir.core import AFN, NNAN, Value, const
from llvm2amd.ir.types import BF16, F16, F32, I1, I32, I64, Type
from llvm2amd.passes.lower import words
from llvm2amd.passes.lower.builder import Builder
from llvm2amd.passes.lower.formats import FORMATS, Floats, copy_sign, float_rule, widen
from llvm2amd.passes.lower.rules import element_rule, pair_rule, rule_key, two_result_rule

_ARITHMETIC = {"fadd": "fadd", "fsub": "fadd", "fmul": "fmul", "llvm.fma": "fma", "llvm.fmuladd": "fma"}
_SIGN_OPS = {"fneg": "fneg", "llvm.fabs": "fabs"}
_ROUNDING = {
    "floor": "floor",
    "ceil": "ceil",
    "trunc": "trunc",
    "rint": "rndne",
    "nearbyint": "rndne",
    "roundeven": "rndne",
}
_PACKED_BF16 = {"fadd": "v_pk_add_bf16", "fmul": "v_pk_mul_bf16", "fma": "v_pk_fma_bf16"}
_SIGNS_OF_HALVES = 0x80008000
_ALL_CLASSES = 0x3FF
# Operations whose result is never a signalling NaN.
_QUIET = ("fadd.", "fmul.", "fma.", "fmin.", "fmax.", "v_cvt_f")


@float_rule(" ".join(_ARITHMETIC))
def _arithmetic(f: Floats, inst: Value, *operands: Value) -> Value:
    if inst.op == "fsub":
        return f.add(operands[0], f.neg(operands[1]))
    if inst.name == "fma" and inst.type.element is BF16 and not inst.flags & AFN:
        return _fuse_for_bfloat(f.strict(), *operands)
    return f.op(_ARITHMETIC[rule_key(inst)], *operands)


def _fuse_for_bfloat(f: Floats, x: Value, y: Value, z: Value) -> Value:
    """If rounding to float lands on a tie between two bfloats, step off it towards the exact sum.

    That happens only when the product is the larger term, so taking it away first is exact.
    """
    b, total = f.b, f.fma(x, y, z)
    error = f.add(f.fma(x, y, f.neg(total)), z)
    false_tie = b.op("and.i1", b.op("eq.i32", b.shl(total, 16), 1 << 31), f.compare("one", error, 0.0))
    return b.add(total, b.select(false_tie, b.or_(b.ashr(b.xor(total, error), 31), 1), 0))


@pair_rule(" ".join(_ARITHMETIC), F16, F32)
def _packed_arithmetic(b: Builder, inst: Value, *operands: Value) -> Value | None:
    half = inst.type.element is F16
    if not (half or b.target.has("packed_f32")):
        return None
    suffix, type = ("v2f16", I32) if half else ("v2f32", I64)
    args = list(operands)
    if inst.op == "fsub":
        args[1] = b.emit(f"fneg.{suffix}", type, [args[1]], inst.flags)
    return b.emit(f"{_ARITHMETIC[rule_key(inst)]}.{suffix}", type, args, inst.flags)


@pair_rule(" ".join(_ARITHMETIC), BF16)
def _packed_bfloat(b: Builder, inst: Value, *operands: Value) -> Value | None:
    opcode = _PACKED_BF16[_ARITHMETIC[rule_key(inst)]]
    if opcode not in b.isa:
        return None
    if inst.op == "fsub":
        return b.valu(opcode, I32, *operands, neg_lo=0b10, neg_hi=0b10)
    return b.valu(opcode, I32, *operands)


def _bfloat_signs(b: Builder, inst: Value, x: Value, signs: int) -> Value:
    return b.xor(x, signs) if inst.op == "fneg" else b.and_(x, ~signs)


@element_rule(" ".join(_SIGN_OPS))
def _sign(b: Builder, inst: Value, x: Value) -> Value:
    if inst.type.element is BF16:
        return _bfloat_signs(b, inst, x, 1 << 15)
    return Floats(b, inst.type.element, inst.flags).op(_SIGN_OPS[rule_key(inst)], x)


@pair_rule(" ".join(_SIGN_OPS), F16, BF16)
def _packed_sign(b: Builder, inst: Value, x: Value) -> Value:
    if inst.type.element is BF16:
        return _bfloat_signs(b, inst, x, _SIGNS_OF_HALVES)
    return b.op(f"{_SIGN_OPS[rule_key(inst)]}.v2f16", x, flags=inst.flags)


@pair_rule("fneg", F32)
def _packed_negation(b: Builder, inst: Value, x: Value) -> Value | None:
    return b.op("fneg.v2f32", x, flags=inst.flags) if b.target.has("packed_f32") else None


def _pin(b: Builder, x: Value, type: Type) -> Value:
    """A copy that keeps its place among the operations with effects."""
    copy = b.emit("asm", x.type, [x])
    copy.attrs = {"constraints": "=v,0", "sideeffect": True, "types": (type, type)}
    return copy


@element_rule(" ".join(f"llvm.experimental.constrained.{key.removeprefix('llvm.')}" for key in _ARITHMETIC))
def _constrained(b: Builder, inst: Value, *operands: Value) -> Value:
    """It rounds by the mode register, so it must not move past anything that sets the mode."""
    f, name = Floats(b, inst.type.element), inst.name.rpartition(".")[2]
    args = [_pin(b, operand, f.type) for operand in operands]
    result = f.add(args[0], f.neg(args[1])) if name == "fsub" else f.op(name.replace("fmuladd", "fma"), *args)
    return _pin(b, result, f.type)


@element_rule("llvm.copysign")
def _copysign(b: Builder, inst: Value, x: Value, sign: Value) -> Value:
    return copy_sign(b, x, sign, inst.type.element.bits)


@pair_rule("llvm.copysign", F16, BF16)
def _packed_copysign(b: Builder, inst: Value, x: Value, sign: Value) -> Value:
    return b.merge_bits(~_SIGNS_OF_HALVES, x, sign)


@float_rule("fcmp")
def _compare(f: Floats, inst: Value, x: Value, y: Value) -> Value:
    if inst.name in ("true", "false"):
        return const(I1, inst.name == "true")
    return f.compare(inst.name, x, y)


@float_rule("llvm.is.fpclass llvm.amdgcn.class")
def _is_class(f: Floats, inst: Value, x: Value, classes: Value) -> Value:
    """LLVM numbers the classes as the hardware does."""
    if classes.op == "const" and classes.imm & _ALL_CLASSES in (0, _ALL_CLASSES):
        return const(I1, classes.imm)
    return f.strict().is_class(x, classes)


@float_rule("llvm.canonicalize", exact=True)
def _canonicalize(f: Floats, inst: Value, x: Value) -> Value:
    return f.valu("max", x, x)


@pair_rule("llvm.canonicalize", F16)
def _packed_canonicalize(b: Builder, inst: Value, x: Value) -> Value:
    return b.valu("v_pk_max_f16", I32, x, x)


@float_rule("llvm.minnum llvm.maxnum", exact=True)
def _extreme(f: Floats, inst: Value, x: Value, y: Value) -> Value:
    """LLVM lets a signalling NaN give either a NaN or the other operand, so the hardware's choice will do."""
    return f.op(f"f{inst.name[:3]}", x, y)


@pair_rule("llvm.minnum llvm.maxnum", F16)
def _packed_extreme(b: Builder, inst: Value, x: Value, y: Value) -> Value:
    return b.valu(f"v_pk_{inst.name[:3]}_f16", I32, x, y, flags=inst.flags)


def _heeds_signalling_nans(b: Builder, inst: Value) -> bool:
    return b.target.has("ieee_mode") and not inst.flags & NNAN


@float_rule("llvm.minimumnum llvm.maximumnum", exact=True)
def _extreme_number(f: Floats, inst: Value, *operands: Value) -> Value:
    if _heeds_signalling_nans(f.b, inst):
        operands = tuple(x if _is_quiet(f, x) else _canonicalize(f, inst, x) for x in operands)
    return _extreme(f, inst, *operands)


def _is_quiet(f: Floats, x: Value) -> bool:
    if (number := f.number(x)) is not None:
        return not math.isnan(number)
    return x.op.startswith(_QUIET) and f.suffix in (x.op.partition(".")[2], x.op[6:9])


@pair_rule("llvm.minimumnum llvm.maximumnum", F16)
def _packed_extreme_number(b: Builder, inst: Value, x: Value, y: Value) -> Value | None:
    if _heeds_signalling_nans(b, inst):
        x, y = b.valu("v_pk_max_f16", I32, x, x), b.valu("v_pk_max_f16", I32, y, y)
    return _packed_extreme(b, inst, x, y)


@float_rule("llvm.minimum llvm.maximum", exact=True)
def _extreme_or_nan(f: Floats, inst: Value, x: Value, y: Value) -> Value:
    if inst.flags & NNAN:
        return _extreme(f, inst, x, y)
    if f"v_{inst.name}_{f.suffix}" in f.b.isa:
        return f.valu(inst.name, x, y)
    if f"v_{inst.name}3_{f.suffix}" in f.b.isa:
        return f.valu(f"{inst.name}3", x, y, y)
    return f.select(f.compare("uno", x, y), math.nan, _extreme(f, inst, x, y))


@pair_rule("llvm.minimum llvm.maximum", F16)
def _packed_extreme_or_nan(b: Builder, inst: Value, x: Value, y: Value) -> Value | None:
    if inst.flags & NNAN:
        return _packed_extreme(b, inst, x, y)
    for opcode, operands in ((f"v_pk_{inst.name}_f16", (x, y)), (f"v_pk_{inst.name}3_f16", (x, y, y))):
        if opcode in b.isa:
            return b.valu(opcode, I32, *operands)
    return None


@float_rule(" ".join(f"llvm.{name}" for name in _ROUNDING), exact=True)
def _round_to_integer(f: Floats, inst: Value, x: Value) -> Value:
    return f.valu(_ROUNDING[inst.name], x)


@float_rule("llvm.round", exact=True)
def round_half_away(f: Floats, inst: Value, x: Value) -> Value:
    """Adding a whole half would carry the number just below it up to one."""
    f = f.strict()
    almost_half = 0.5 - 2.0 ** -(FORMATS[f.type].precision + 1)
    return f.valu("trunc", f.add(x, f.copysign(almost_half, x)))


@float_rule("llvm.ldexp")
def _ldexp(f: Floats, inst: Value, x: Value, exponent: Value) -> Value:
    b, bits = f.b, inst.args[1].type.element.bits
    exponent = words.extend(b, exponent, bits, True)
    if bits > (16 if f.type is F16 else 32):
        limit = (1 << 15) - 1  # beyond the range of any format
        exponent = words.extreme(b, "smin", words.extreme(b, "smax", exponent, -limit), limit)
    return f.ldexp(x, b.extract(exponent, 0))


@two_result_rule("llvm.frexp")
def _frexp(b: Builder, inst: Value, x: Value) -> tuple[Value, Value]:
    type = inst.args[0].type.element
    if type is BF16:
        mantissa, exponent = Floats(b, F32).frexp(widen(b, x, type))
        mantissa = b.lshr(mantissa, 16)
    else:
        mantissa, exponent = Floats(b, type).frexp(x)
    return mantissa, words.resize(b, exponent, 32, inst.type.fields[1].element.bits, True)
