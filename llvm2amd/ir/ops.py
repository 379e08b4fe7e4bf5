"""The table of operations, for generic and for low IR. Intrinsics are in `intrinsics/table.py`.

Generic IR has LLVM's operations on LLVM's types. In low IR, which instruction selection reads, a
type is only a size: i1, i32, i64 or `dwords(n)`. What the bits mean is part of the operation, so
there are no bitcasts. A value of fewer than 32 bits sits in the low bits of an i32, and the rest is
undefined.

A comment gives a row's arguments, and after the colon what the other fields of its `Value` mean. A
capitalised name is the class of its `detail`, from `details.py`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cache, partial

from llvm2amd.ir.bits import low_mask, lowest_set_bit, signed
from llvm2amd.ir.op import Effects, Folder, Op, Uniformity
from llvm2amd.ir.types import BF16, F16, F32, F64, I1, I16, I32, I64, Type, vector

V2F16, V2F32 = vector(F16, 2), vector(F32, 2)
FLOATS = (F16, F32, F64)
PACKED_FLOATS = (V2F16, V2F32)  # v2f32 needs the feature packed_f32
SUFFIXES = {I1: "i1", I16: "i16", I32: "i32", I64: "i64", F16: "f16", BF16: "bf16", F32: "f32", F64: "f64"}
SUFFIXES |= {V2F16: "v2f16", V2F32: "v2f32"}

BY_NAME: dict[str, Op] = {}


def _add(op: Op) -> Op:
    if BY_NAME.setdefault(op.name, op) is not op:
        raise ValueError(f"two operations are called {op.name}")
    return op


def _op(name: str, effects: Effects, uniformity: Uniformity = Uniformity.AS_OPERANDS, **facts: bool) -> Op:
    return _add(Op(name, effects, uniformity, **facts))


def _pure(name: str, **facts: bool) -> Op:
    return _op(name, Effects.NONE, Uniformity.AS_OPERANDS, **facts)


# Operands that stand in no block. Low IR has only the first three.
CONST = _pure("const", movable=False)  # : `imm` is the bit pattern of a scalar, and null is 0
UNDEF = _pure("undef", movable=False)  # stands for poison too
PARAM = _pure("param", movable=False)  # : `imm` is its position; Parameter
AGGREGATE = _pure("aggregate", movable=False)  # constant elements, or none for all zeros
GLOBAL = _pure("global", movable=False)  # : the `name` of a variable or function; perhaps FixedAddress
UNPLACED = (CONST, UNDEF, PARAM, AGGREGATE, GLOBAL)

JUMP = _op("jump", Effects.STATE)
BRANCH = _op("branch", Effects.STATE)  # condition: goes to `succs[0]` if it is true, else to `succs[1]`
SWITCH = _op("switch", Effects.STATE)  # value: Cases; the default is `succs[0]`. Not in low IR
RET = _op("ret", Effects.STATE)  # the result, if any; in low IR its dwords
UNREACHABLE = _op("unreachable", Effects.STATE)
TERMINATORS = (JUMP, BRANCH, SWITCH, RET, UNREACHABLE)

# In both forms.
PHI = _pure("phi", movable=False)  # in low IR, of i1, i32 or i64
SELECT = _pure("select")  # condition, a, b; in low IR, of i1 or i32
FREEZE = _pure("freeze")  # a copy through which flags and ranges promise nothing; gone before selection
INPUT = _pure("input")  # : `name` is one of `abi.INPUTS`, or preload with `imm` counting the dwords
FRAME = _pure("frame")  # : the private address `imm` bytes into the function's stack objects
FENCE = _op("fence", Effects.WRITES)  # : `access`, whose space is FLAT to order all memory, or GLOBAL or LDS
ASM = _op("asm", Effects.WRITES)  # inputs: Assembly. In low IR the result is one tuple of all outputs
# Generic: callee, arguments...: Call.
# Low: dwords in ABI order, after an i64 callee if there is no `name`: LowCall.
CALL = _op("call", Effects.WRITES, Uniformity.DIVERGENT)
# Generic: pointer: `access`.
# Low: base, index: from base + zext(index) + `imm`; perhaps SecondOffset or ScaledIndex.
#   It moves 1, 2, 4, 8, 12 or 16 bytes, and 32 or 64 if it is uniform and invariant. A narrow one
#   extends to 32 bits. The i32 index is 0 outside global and constant memory, and the base is an i32 in
#   LDS and private memory.
LOAD = _op("load", Effects.READS)
STORE = _op("store", Effects.WRITES)  # as a load, with the value last

# Only in generic IR.
# pointer, indices...: Scales. The address is pointer + `imm` + each index times its scale. `imm` is
# signed, and an index is sign-extended or truncated to the pointer's width. In a vector of addresses a
# scalar argument stands for every element. NSW is LLVM's nusw.
GEP = _pure("gep")
# count: `imm` is the element's size, and `known` has the alignment; perhaps Lifetime
ALLOCA = _pure("alloca", movable=False)
ATOMICRMW = _op("atomicrmw", Effects.WRITES)  # pointer, value: `access`; Atomic
CMPXCHG = _op("cmpxchg", Effects.WRITES)  # pointer, expected, new: `access`, the stronger ordering; Atomic
ACCESSES = (ATOMICRMW, CMPXCHG, LOAD, STORE)  # the address is `args[0]`

EXTRACTELEMENT = _pure("extractelement")
INSERTELEMENT = _pure("insertelement")
SHUFFLEVECTOR = _pure("shufflevector")  # a, b: Mask
EXTRACTVALUE = _pure("extractvalue")  # aggregate: Path
INSERTVALUE = _pure("insertvalue")  # aggregate, element: Path

TRUNC = _pure("trunc")
ZEXT = _pure("zext")
SEXT = _pure("sext", signed=True)
FPTRUNC = _pure("fptrunc")
FPEXT = _pure("fpext")
FPTOUI = _pure("fptoui")
FPTOSI = _pure("fptosi", signed=True)
UITOFP = _pure("uitofp")
SITOFP = _pure("sitofp", signed=True)
PTRTOINT = _pure("ptrtoint")
INTTOPTR = _pure("inttoptr")
BITCAST = _pure("bitcast")
ADDRSPACECAST = _pure("addrspacecast")
CASTS = (
    *(TRUNC, ZEXT, SEXT, FPTRUNC, FPEXT, FPTOUI, FPTOSI, UITOFP, SITOFP),
    *(PTRTOINT, INTTOPTR, BITCAST, ADDRSPACECAST),
)

ADD = _pure("add", commutative=True)
SUB = _pure("sub")
MUL = _pure("mul", commutative=True)
UDIV = _pure("udiv")
SDIV = _pure("sdiv", signed=True)
UREM = _pure("urem")
SREM = _pure("srem", signed=True)
SHL = _pure("shl")
LSHR = _pure("lshr")
ASHR = _pure("ashr", signed=True)
AND = _pure("and", commutative=True)
OR = _pure("or", commutative=True)
XOR = _pure("xor", commutative=True)
INTEGER_BINARY = (ADD, SUB, MUL, UDIV, SDIV, UREM, SREM, SHL, LSHR, ASHR, AND, OR, XOR)

FNEG = _pure("fneg")
FADD = _pure("fadd", commutative=True)
FSUB = _pure("fsub")
FMUL = _pure("fmul", commutative=True)
FDIV = _pure("fdiv")  # : perhaps Accuracy
FREM = _pure("frem")
FLOAT_BINARY = (FADD, FSUB, FMUL, FDIV, FREM)

# Kinds that generic IR has only as intrinsics.
SMIN = _pure("smin", commutative=True, signed=True)
SMAX = _pure("smax", commutative=True, signed=True)
UMIN = _pure("umin", commutative=True)
UMAX = _pure("umax", commutative=True)
FABS = _pure("fabs")
FMA = _pure("fma")
FMIN = _pure("fmin")  # as the hardware treats NaNs
FMAX = _pure("fmax")

# Only in low IR.
COLLECT = _pure("collect")  # i32...: the tuple of them, the first in the lowest bits
EXTRACT = _pure("extract")  # tuple: its dword `imm`
PICK = _pure("pick")  # tuple, i32: its dword at that index; poison if there is none
PUT = _pure("put")  # tuple, i32, i32: the tuple with the last argument at that index
FLAG = _pure("flag")  # a vector opcode's value: the lane mask that the opcode writes beside it
ADDRESS = _pure("address")  # : the i64 address of the symbol `name`, plus `imm`
# value: a copy that each lane keeps after it leaves the loop.
KEEP = _op("keep", Effects.NONE, Uniformity.DIVERGENT, convergent=True)
# bytes: the address of that much new stack, aligned to `imm`.
STACK_ALLOC = _op("stack_alloc", Effects.STATE, Uniformity.UNIFORM)
# As a store: HardwareAtomic. A compare-and-swap takes the expected value last.
ATOMIC = _op("atomic", Effects.WRITES, Uniformity.DIVERGENT)
LOW_ACCESSES = (LOAD, STORE, ATOMIC)


def container(format: Type) -> Type:
    """The low type that holds a value of this format."""
    return I1 if format is I1 else I64 if format.bits > 32 else I32


def _form(
    kind: Op,
    format: Type,
    signature: tuple[Type, ...],
    fold: Folder | None = None,
    identity: int | None = None,
    absorbing: int | None = None,
) -> Op:
    """A low operation. The signature has the result first."""
    stem = kind.name.rpartition(".")[2]
    op = _pure(f"{stem}.{SUFFIXES[format]}", commutative=kind.commutative, signed=kind.signed)
    op.kind, op.forms, op.format, op.order = kind, kind.forms, format, kind.order
    op.result, op.operands = signature[0], signature[1:]
    op.fold, op.identity, op.absorbing = fold, identity, absorbing
    kind.forms[format] = op
    return op


def _kind(name: str, **facts: bool) -> Op:
    """The kind of an operation that only low IR has."""
    return Op(name, Effects.NONE, Uniformity.AS_OPERANDS, **facts)


def _shift_left(width: int, a: int, b: int) -> int:
    return a << (b % width)


def _shift_right(width: int, a: int, b: int) -> int:
    return a >> (b % width)


def _shift_right_signed(width: int, a: int, b: int) -> int:
    return signed(a, width) >> (b % width)


def _on_signed(compute: Callable[[int, int], int], width: int = 32) -> Folder:
    return lambda a, b: compute(signed(a, width), signed(b, width))


def _high_product(a: int, b: int) -> int:
    return (a * b) >> 32


def _unsigned_field(a: int, offset: int, width: int) -> int:
    return (a >> offset) & low_mask(width)


def _signed_field(a: int, offset: int, width: int) -> int:
    return signed(_unsigned_field(signed(a, 32), offset, width), width) if width else 0


_LOGIC, _UNARY, _BINARY, _TERNARY = (I1,) * 3, (I32,) * 2, (I32,) * 3, (I32,) * 4
_WIDE, _WIDE_SHIFT, _WIDENING = (I64,) * 3, (I64, I64, I32), (I64, I32, I32, I64)

AND_I1 = _form(AND, I1, _LOGIC, operator.and_, identity=1, absorbing=0)
OR_I1 = _form(OR, I1, _LOGIC, operator.or_, identity=0, absorbing=1)
XOR_I1 = _form(XOR, I1, _LOGIC, operator.xor, identity=0)
NOT_I1 = _form(_kind("not"), I1, (I1, I1), operator.invert)

ADD_I32 = _form(ADD, I32, _BINARY, operator.add, identity=0)
SUB_I32 = _form(SUB, I32, _BINARY, operator.sub, identity=0)
MUL_I32 = _form(MUL, I32, _BINARY, operator.mul, identity=1, absorbing=0)
AND_I32 = _form(AND, I32, _BINARY, operator.and_, identity=low_mask(32), absorbing=0)
OR_I32 = _form(OR, I32, _BINARY, operator.or_, identity=0, absorbing=low_mask(32))
XOR_I32 = _form(XOR, I32, _BINARY, operator.xor, identity=0)
# A shift's amount counts modulo the width.
SHL_I32 = _form(SHL, I32, _BINARY, partial(_shift_left, 32), identity=0)
LSHR_I32 = _form(LSHR, I32, _BINARY, partial(_shift_right, 32), identity=0)
ASHR_I32 = _form(ASHR, I32, _BINARY, partial(_shift_right_signed, 32), identity=0)
SMIN_I32 = _form(SMIN, I32, _BINARY, _on_signed(min))
SMAX_I32 = _form(SMAX, I32, _BINARY, _on_signed(max))
UMIN_I32 = _form(UMIN, I32, _BINARY, min)
UMAX_I32 = _form(UMAX, I32, _BINARY, max)
UMULH_I32 = _form(_kind("umulh", commutative=True), I32, _BINARY, _high_product)
SMULH_I32 = _form(_kind("smulh", commutative=True, signed=True), I32, _BINARY, _on_signed(_high_product))
# A mul whose operands are known to fit 24 bits.
UMUL24_I32 = _form(_kind("umul24", commutative=True), I32, _BINARY, operator.mul)
SMUL24_I32 = _form(_kind("smul24", commutative=True, signed=True), I32, _BINARY, operator.mul)
ABS_I32 = _form(_kind("abs", signed=True), I32, _UNARY, lambda a: abs(signed(a, 32)))
POPCOUNT_I32 = _form(_kind("popcount"), I32, _UNARY, int.bit_count)
REVERSE_I32 = _form(_kind("reverse"), I32, _UNARY, lambda a: int(f"{a:032b}"[::-1], 2))
# These two give -1 for zero.
CLZ_I32 = _form(_kind("clz"), I32, _UNARY, lambda a: 32 - a.bit_length() if a else -1)
CTZ_I32 = _form(_kind("ctz"), I32, _UNARY, lowest_set_bit)
# value, constant offset, constant width below 32
UBFE_I32 = _form(_kind("ubfe"), I32, _TERNARY, _unsigned_field)
SBFE_I32 = _form(_kind("sbfe", signed=True), I32, _TERNARY, _signed_field)
# The low halves of two values, the first lowest.
PACK_I16 = _form(_kind("pack"), I16, _BINARY, lambda a, b: (a & low_mask(16)) | (b << 16))

ADD_I64 = _form(ADD, I64, _WIDE, operator.add, identity=0)
SUB_I64 = _form(SUB, I64, _WIDE, operator.sub, identity=0)
MUL_I64 = _form(MUL, I64, _WIDE, operator.mul, identity=1, absorbing=0)
SHL_I64 = _form(SHL, I64, _WIDE_SHIFT, partial(_shift_left, 64), identity=0)
LSHR_I64 = _form(LSHR, I64, _WIDE_SHIFT, partial(_shift_right, 64), identity=0)
ASHR_I64 = _form(ASHR, I64, _WIDE_SHIFT, partial(_shift_right_signed, 64), identity=0)
# extend(a) * extend(b) + c
UMAD_I64 = _form(_kind("umad"), I64, _WIDENING, lambda a, b, c: a * b + c)
SMAD_I64 = _form(
    _kind("smad", signed=True), I64, _WIDENING, lambda a, b, c: signed(a, 32) * signed(b, 32) + c
)


def _float_forms(kind: Op, operands: int, formats: tuple[Type, ...], quiet: bool) -> list[Op]:
    forms = [_form(kind, format, (container(format),) * (1 + operands)) for format in formats]
    for form in forms:
        form.quiet = form.format if quiet else None
    return forms


_ALL_FLOATS = (*FLOATS, *PACKED_FLOATS)
FNEG_F16, FNEG_F32, FNEG_F64, FNEG_V2F16, FNEG_V2F32 = _float_forms(FNEG, 1, _ALL_FLOATS, quiet=False)
FABS_F16, FABS_F32, FABS_F64, FABS_V2F16, FABS_V2F32 = _float_forms(FABS, 1, _ALL_FLOATS, quiet=False)
FADD_F16, FADD_F32, FADD_F64, FADD_V2F16, FADD_V2F32 = _float_forms(FADD, 2, _ALL_FLOATS, quiet=True)
FMUL_F16, FMUL_F32, FMUL_F64, FMUL_V2F16, FMUL_V2F32 = _float_forms(FMUL, 2, _ALL_FLOATS, quiet=True)
FMA_F16, FMA_F32, FMA_F64, FMA_V2F16, FMA_V2F32 = _float_forms(FMA, 3, _ALL_FLOATS, quiet=True)
FMIN_F16, FMIN_F32, FMIN_F64 = _float_forms(FMIN, 2, FLOATS, quiet=True)
FMAX_F16, FMAX_F32, FMAX_F64 = _float_forms(FMAX, 2, FLOATS, quiet=True)

# Negation and the absolute value touch only these bits.
SIGN_BITS = {F16: 1 << 15, F32: 1 << 31, F64: 1 << 63, V2F16: 0x8000_8000, V2F32: 0x8000_0000_8000_0000}
# A constant v2f32 is cheaper with its negation as a modifier: the bare number may be an inline one.
for _format in (*FLOATS, V2F16):
    FNEG.on(_format).fold = partial(operator.xor, SIGN_BITS[_format])
    FABS.on(_format).fold = partial(operator.and_, ~SIGN_BITS[_format])

# Compares. Generic IR has one for each of LLVM's predicates, such as `icmp.ult`; its low forms are
# `ult.i32` and `ult.i64`.
_OPPOSITES = {"eq": "ne", "lt": "ge", "le": "gt", "ord": "uno", "true": "false"}
_OPPOSITES |= {b: a for a, b in _OPPOSITES.items()}
_MIRRORS = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
_INEQUALITIES = tuple(_MIRRORS)

# By the letter in front of the order: u is unsigned or unordered, s signed, and o ordered.
_ICMPS = {
    (letter, order): _pure(f"icmp.{letter}{order}", commutative=not letter, signed=letter == "s")
    for letter, orders in (("", ("eq", "ne")), ("u", _INEQUALITIES), ("s", _INEQUALITIES))
    for order in orders
}
_FCMPS = {
    (letter, order): _pure(f"fcmp.{letter}{order}")
    for letter in ("o", "u", "")
    for order in (("eq", "ne", *_INEQUALITIES) if letter else ("ord", "uno", "true", "false"))
}
for (_letter, _order), _compare in _ICMPS.items():
    _compare.order = _order
    _compare.inverse = _ICMPS[_letter, _OPPOSITES[_order]]
    _compare.swapped = _ICMPS[_letter, _MIRRORS.get(_order, _order)]
    _compare.unsigned = _ICMPS["u" if _letter else "", _order]
    for _format in (I32, I64):
        _test = getattr(operator, _order)
        _fold = _on_signed(_test, _format.bits) if _compare.signed else _test
        _form(_compare, _format, (I1, _format, _format), _fold)
for (_letter, _order), _compare in _FCMPS.items():
    _compare.order = _order
    _compare.inverse = _FCMPS[{"o": "u", "u": "o", "": ""}[_letter], _OPPOSITES[_order]]
    _compare.swapped = _FCMPS[_letter, _MIRRORS.get(_order, _order)]
    if _order not in ("true", "false"):
        for _format in FLOATS:
            _form(_compare, _format, (I1, container(_format), container(_format)))

ICMPS, FCMPS = tuple(_ICMPS.values()), tuple(_FCMPS.values())
for _compare in (*ICMPS, *FCMPS):
    for _format, _low in _compare.forms.items():
        _low.inverse = _compare.inverse.on(_format)
        _low.swapped = _compare.swapped.on(_format)
        _low.unsigned = _compare.unsigned.on(_format)

EQ, NE, ULT, UGT, ULE, UGE, SLT, SGT, SLE, SGE = ICMPS
FOEQ, FONE, FOLT, FOGT, FOLE, FOGE, FUEQ, FUNE, FULT, FUGT, FULE, FUGE, FORD, FUNO, FTRUE, FFALSE = FCMPS
# The compare under which a minimum or maximum takes its first operand.
PREFERS = {SMIN: SLT, SMAX: SGT, UMIN: ULT, UMAX: UGT}
I32_COMPARES = tuple(kind.on(I32) for kind in ICMPS)
I64_COMPARES = tuple(kind.on(I64) for kind in ICMPS)
INT_COMPARES = (*I32_COMPARES, *I64_COMPARES)
EQ_I32, NE_I32, ULT_I32, UGT_I32, ULE_I32, UGE_I32, SLT_I32, SGT_I32, SLE_I32, SGE_I32 = I32_COMPARES

# Low IR may also name any vector ALU opcode of the target that has no effect. The arguments are the
# opcode's sources, then the old value if it is tied. A lane mask is an i1. The detail, if any, is Mods.
VECTOR_OPCODE = _kind("vector opcode")

_LANE_COUNTS = ("v_mbcnt_lo_u32_b32", "v_mbcnt_hi_u32_b32")
_FLOAT_BY_SUFFIX = {SUFFIXES[format]: format for format in (*FLOATS, BF16)}


@cache
def vector_opcode(name: str) -> Op:
    """The operation for an opcode, by its canonical name. Such a name ends in the format of its sources."""
    op = Op(name, Effects.NONE, Uniformity.DIVERGENT if name in _LANE_COUNTS else Uniformity.AS_OPERANDS)
    _, stem, *formats = name.split("_")
    op.kind = VECTOR_OPCODE
    op.format = _FLOAT_BY_SUFFIX.get(formats[-1])
    op.quiet = _FLOAT_BY_SUFFIX.get(formats[0]) if stem == "cvt" else None
    return op


# Those that passes look for.
V_MBCNT_LO, V_MBCNT_HI = map(vector_opcode, _LANE_COUNTS)
V_CVT_F16_F32 = vector_opcode("v_cvt_f16_f32")
V_CVT_F32_F16 = vector_opcode("v_cvt_f32_f16")
V_CVT_F32_I32 = vector_opcode("v_cvt_f32_i32")
V_CVT_F32_U32 = vector_opcode("v_cvt_f32_u32")
V_CVT_U32_F32 = vector_opcode("v_cvt_u32_f32")
V_CVT_PK_BF16_F32 = vector_opcode("v_cvt_pk_bf16_f32")
V_MAD_I64_I32 = vector_opcode("v_mad_i64_i32")
V_MAD_U64_U32 = vector_opcode("v_mad_u64_u32")
V_PK_ADD_U16 = vector_opcode("v_pk_add_u16")
V_PK_MUL_LO_U16 = vector_opcode("v_pk_mul_lo_u16")
V_SAD_U32 = vector_opcode("v_sad_u32")

# A conversion of one float, and that which converts two and packs them.
PAIRED_CONVERSIONS = {V_CVT_F16_F32: vector_opcode("v_cvt_pk_f16_f32"), V_CVT_PK_BF16_F32: V_CVT_PK_BF16_F32}
