"""The table of intrinsics. docs/extending.md shows how to add one.

A row gives the name, the effects, the uniformity, what it has to do with other lanes, the feature that
it needs and its lowering. A row has a constant only if code must refer to it. `families.py` has the rows
that cover many names.
"""

from __future__ import annotations

from collections.abc import Container

from llvm2amd.ir import ops
from llvm2amd.ir.intrinsics.row import (
    CONVERGENT,
    PER_LANE,
    AsyncCopy,
    Buffer,
    By,
    Constrained,
    Hint,
    InCluster,
    Input,
    Intrinsic,
    Lanes,
    Lowering,
    Masked,
    Multicast,
    OnBarrier,
    Scalar,
    TensorCopy,
    ToLds,
    Transposing,
    Valu,
    VectorReduction,
    WaveReduction,
)
from llvm2amd.ir.op import Effects, Uniformity
from llvm2amd.target.features import FEATURES

NONE, READS, STATE, BARRIER, WRITES = Effects
AS_OPERANDS, UNIFORM, DIVERGENT = Uniformity
ANY = None  # no feature is needed

BY_NAME: dict[str, Intrinsic] = {}


def row(
    name: str,
    effects: Effects,
    uniformity: Uniformity,
    lanes: Lanes,
    feature: str | None,
    lowering: Lowering,
) -> Intrinsic:
    made = Intrinsic(name, effects, uniformity, lanes, feature, lowering)
    if name in BY_NAME:
        raise ValueError(f"{made} has two rows")
    if feature is not None and feature not in FEATURES:
        raise ValueError(f"{made} needs {feature!r}, which is not a feature")
    # Low IR keeps only the opcode, so the row can promise nothing else.
    if isinstance(lowering, Valu) and not (
        made.pure and uniformity is ops.vector_opcode(lowering.opcode.format("f32")).uniformity
    ):
        raise ValueError(f"the row of {made} disagrees with what ir/ops.py says of {lowering.opcode}")
    BY_NAME[name] = made
    return made


def require_handlers(handled: Container[object], by: By) -> None:
    """Called once a stage has registered its code, so that a row without any is an error at import."""
    for each in BY_NAME.values():
        if each.lowering is by and each not in handled:
            raise ValueError(f"the row of {each} says {by}, but nothing is registered for it")


def arithmetic(name: str, lowering: Lowering) -> Intrinsic:
    """A function of each lane's own arguments, with no effect, on any target that has the opcodes."""
    return row(name, NONE, AS_OPERANDS, PER_LANE, ANY, lowering)


def across_lanes(name: str, uniformity: Uniformity, lanes: Lanes, lowering: Lowering) -> Intrinsic:
    """It has no effect, but reads other lanes or EXEC."""
    return row(name, NONE, uniformity, lanes, ANY, lowering)


# For optimisers and debuggers.
for _name in (
    *("assume", "donothing", "sideeffect", "pseudoprobe", "fake.use", "var.annotation", "invariant.end"),
    *("dbg.declare", "dbg.value", "dbg.assign", "dbg.label"),
    *(f"experimental.convergence.{kind}" for kind in ("entry", "anchor", "loop")),
):
    arithmetic(_name, By.DROPPING)
LIFETIME_START = arithmetic("lifetime.start", By.READER)
LIFETIME_END = arithmetic("lifetime.end", By.READER)
NOALIAS_SCOPE_DECL = arithmetic("experimental.noalias.scope.decl", By.DROPPING)
for _name in (
    *("expect", "expect.with.probability", "ssa.copy", "annotation", "ptr.annotation"),
    *("launder.invariant.group", "strip.invariant.group"),
):
    arithmetic(_name, By.FIRST_ARGUMENT)
IS_CONSTANT = arithmetic("is.constant", By.READER)
OBJECTSIZE = arithmetic("objectsize", By.READER)
INVARIANT_START = arithmetic("invariant.start", By.READER)
PREFETCH = row("prefetch", STATE, UNIFORM, PER_LANE, ANY, By.RULE)

# Integers.
SMIN = arithmetic("smin", By.RULE)
SMAX = arithmetic("smax", By.RULE)
UMIN = arithmetic("umin", By.RULE)
UMAX = arithmetic("umax", By.RULE)
ABS = arithmetic("abs", By.RULE)
SCMP = arithmetic("scmp", By.RULE)
UCMP = arithmetic("ucmp", By.RULE)
CTPOP = arithmetic("ctpop", By.RULE)
CTLZ = arithmetic("ctlz", By.RULE)
CTTZ = arithmetic("cttz", By.RULE)
BITREVERSE = arithmetic("bitreverse", By.RULE)
BSWAP = arithmetic("bswap", By.RULE)
FSHL = arithmetic("fshl", By.RULE)
FSHR = arithmetic("fshr", By.RULE)
SADD_OVERFLOW = arithmetic("sadd.with.overflow", By.RULE)
UADD_OVERFLOW = arithmetic("uadd.with.overflow", By.RULE)
SSUB_OVERFLOW = arithmetic("ssub.with.overflow", By.RULE)
USUB_OVERFLOW = arithmetic("usub.with.overflow", By.RULE)
SMUL_OVERFLOW = arithmetic("smul.with.overflow", By.RULE)
UMUL_OVERFLOW = arithmetic("umul.with.overflow", By.RULE)
SADD_SAT = arithmetic("sadd.sat", By.RULE)
UADD_SAT = arithmetic("uadd.sat", By.RULE)
SSUB_SAT = arithmetic("ssub.sat", By.RULE)
USUB_SAT = arithmetic("usub.sat", By.RULE)
SSHL_SAT = arithmetic("sshl.sat", By.RULE)
USHL_SAT = arithmetic("ushl.sat", By.RULE)

# Floats.
FMA = arithmetic("fma", By.RULE)
FMULADD = arithmetic("fmuladd", By.RULE)
FABS = arithmetic("fabs", By.RULE)
COPYSIGN = arithmetic("copysign", By.RULE)
CANONICALIZE = arithmetic("canonicalize", By.RULE)
IS_FPCLASS = arithmetic("is.fpclass", By.RULE)
MINNUM = arithmetic("minnum", By.RULE)
MAXNUM = arithmetic("maxnum", By.RULE)
MINIMUM = arithmetic("minimum", By.RULE)
MAXIMUM = arithmetic("maximum", By.RULE)
MINIMUMNUM = arithmetic("minimumnum", By.RULE)
MAXIMUMNUM = arithmetic("maximumnum", By.RULE)
FLOOR = arithmetic("floor", By.RULE)
CEIL = arithmetic("ceil", By.RULE)
TRUNC = arithmetic("trunc", By.RULE)
RINT = arithmetic("rint", By.RULE)
NEARBYINT = arithmetic("nearbyint", By.RULE)
ROUNDEVEN = arithmetic("roundeven", By.RULE)
ROUND = arithmetic("round", By.RULE)
LRINT = arithmetic("lrint", By.RULE)
LLRINT = arithmetic("llrint", By.RULE)
LROUND = arithmetic("lround", By.RULE)
LLROUND = arithmetic("llround", By.RULE)
FPTOSI_SAT = arithmetic("fptosi.sat", By.RULE)
FPTOUI_SAT = arithmetic("fptoui.sat", By.RULE)
LDEXP = arithmetic("ldexp", By.RULE)
FREXP = arithmetic("frexp", By.RULE)
SQRT = arithmetic("sqrt", By.RULE)
EXP = arithmetic("exp", By.RULE)
EXP2 = arithmetic("exp2", By.RULE)
EXP10 = arithmetic("exp10", By.RULE)
LOG = arithmetic("log", By.RULE)
LOG2 = arithmetic("log2", By.RULE)
LOG10 = arithmetic("log10", By.RULE)
SIN = arithmetic("sin", By.RULE)
COS = arithmetic("cos", By.RULE)
POW = arithmetic("pow", By.RULE)
ARITHMETIC_FENCE = arithmetic("arithmetic.fence", By.RULE)
TO_FP16 = arithmetic("convert.to.fp16", By.READER)
FROM_FP16 = arithmetic("convert.from.fp16", By.READER)
for _name, _step in {
    "fadd": ops.FADD,
    "fsub": ops.FSUB,
    "fmul": ops.FMUL,
    "fma": FMA,
    "fmuladd": FMA,
}.items():
    row(f"experimental.constrained.{_name}", STATE, AS_OPERANDS, PER_LANE, ANY, Constrained(_step))
# passes/generic/rounding.py has the others: some never round, and the rest it rounds itself.
CONSTRAINED = {
    _name: row(f"experimental.constrained.{_name}", STATE, AS_OPERANDS, PER_LANE, ANY, By.GENERIC_PASS)
    for _name in (
        *("fdiv", "sqrt", "ldexp", "fptrunc", "sitofp", "uitofp", "rint", "nearbyint", "lrint", "llrint"),
        *("fpext", "fptosi", "fptoui", "fcmp", "fcmps", "maxnum", "minnum", "maximum", "minimum"),
        *("ceil", "floor", "trunc", "roundeven", "round", "lround", "llround"),
    )
}
FPTRUNC_ROUND = arithmetic("fptrunc.round", By.GENERIC_PASS)
GET_ROUNDING = row("get.rounding", STATE, UNIFORM, PER_LANE, ANY, By.GENERIC_PASS)
SET_ROUNDING = row("set.rounding", STATE, UNIFORM, PER_LANE, ANY, By.GENERIC_PASS)

# Vectors.
STEPVECTOR = arithmetic("stepvector", By.READER)
VECTOR_REVERSE = arithmetic("vector.reverse", By.RULE)
VECTOR_EXTRACT = arithmetic("vector.extract", By.RULE)
VECTOR_INSERT = arithmetic("vector.insert", By.RULE)
CTTZ_ELTS = arithmetic("experimental.cttz.elts", By.RULE)
for _name, _step in {
    **{op.name: op for op in (ops.ADD, ops.MUL, ops.AND, ops.OR, ops.XOR, ops.FADD, ops.FMUL)},
    **{"smin": SMIN, "smax": SMAX, "umin": UMIN, "umax": UMAX},
    **{"fmin": MINNUM, "fmax": MAXNUM, "fminimum": MINIMUM, "fmaximum": MAXIMUM},
    **{"fminimumnum": MINIMUMNUM, "fmaximumnum": MAXIMUMNUM},
}.items():
    arithmetic(f"vector.reduce.{_name}", VectorReduction(_step))

# Pointers and plain memory.
PTRMASK = arithmetic("ptrmask", By.RULE)
CAST_NONNULL = arithmetic("amdgcn.addrspacecast.nonnull", By.RULE)
IS_SHARED = arithmetic("amdgcn.is.shared", By.RULE)
IS_PRIVATE = arithmetic("amdgcn.is.private", By.RULE)
MAKE_RESOURCE = arithmetic("amdgcn.make.buffer.rsrc", By.RULE)
MEMCPY = row("memcpy", WRITES, UNIFORM, PER_LANE, ANY, By.GENERIC_PASS)
MEMCPY_INLINE = row("memcpy.inline", WRITES, UNIFORM, PER_LANE, ANY, By.GENERIC_PASS)
MEMMOVE = row("memmove", WRITES, UNIFORM, PER_LANE, ANY, By.GENERIC_PASS)
MEMSET = row("memset", WRITES, UNIFORM, PER_LANE, ANY, By.GENERIC_PASS)
MEMSET_INLINE = row("memset.inline", WRITES, UNIFORM, PER_LANE, ANY, By.GENERIC_PASS)
row("masked.load", READS, DIVERGENT, PER_LANE, ANY, Masked(0, 1, 2))
row("masked.gather", READS, DIVERGENT, PER_LANE, ANY, Masked(0, 1, 2))
row("masked.expandload", READS, DIVERGENT, PER_LANE, ANY, Masked(0, 1, 2, packed=True))
row("masked.store", WRITES, UNIFORM, PER_LANE, ANY, Masked(1, 2, 0))
row("masked.scatter", WRITES, UNIFORM, PER_LANE, ANY, Masked(1, 2, 0))
row("masked.compressstore", WRITES, UNIFORM, PER_LANE, ANY, Masked(1, 2, 0, packed=True))
GLOBAL_CSUB = row("amdgcn.global.atomic.csub", WRITES, DIVERGENT, PER_LANE, ANY, By.READER)
GLOBAL_FMIN = row("amdgcn.global.atomic.fmin.num", WRITES, DIVERGENT, PER_LANE, ANY, By.READER)
GLOBAL_FMAX = row("amdgcn.global.atomic.fmax.num", WRITES, DIVERGENT, PER_LANE, ANY, By.READER)
FLAT_FMIN = row("amdgcn.flat.atomic.fmin.num", WRITES, DIVERGENT, PER_LANE, ANY, By.READER)
FLAT_FMAX = row("amdgcn.flat.atomic.fmax.num", WRITES, DIVERGENT, PER_LANE, ANY, By.READER)
STACKSAVE = row("stacksave", STATE, UNIFORM, PER_LANE, ANY, By.HANDLER)
STACKRESTORE = row("stackrestore", STATE, UNIFORM, PER_LANE, ANY, By.HANDLER)

# Calls.
VA_START = row("va_start", WRITES, UNIFORM, PER_LANE, ANY, By.READER)
VA_COPY = row("va_copy", WRITES, UNIFORM, PER_LANE, ANY, By.READER)
arithmetic("va_end", By.DROPPING)
RETURN_ADDRESS = row("returnaddress", READS, UNIFORM, PER_LANE, ANY, By.HANDLER)

# What a wave starts with.
for _axis in "xyz":
    row(f"amdgcn.workitem.id.{_axis}", NONE, DIVERGENT, PER_LANE, ANY, Input(f"workitem_id_{_axis}"))
    row(f"amdgcn.workgroup.id.{_axis}", NONE, UNIFORM, PER_LANE, ANY, Input(f"workgroup_id_{_axis}"))
row("amdgcn.dispatch.ptr", NONE, UNIFORM, PER_LANE, ANY, Input("dispatch_ptr"))
row("amdgcn.dispatch.id", NONE, UNIFORM, PER_LANE, ANY, Input("dispatch_id"))
row("amdgcn.queue.ptr", NONE, UNIFORM, PER_LANE, ANY, Input("queue_ptr"))
row("amdgcn.kernarg.segment.ptr", NONE, UNIFORM, PER_LANE, ANY, Input("kernarg_ptr"))
row("amdgcn.implicitarg.ptr", NONE, UNIFORM, PER_LANE, ANY, Input("implicitarg_ptr"))
row("amdgcn.lds.kernel.id", NONE, UNIFORM, PER_LANE, ANY, Input("lds_kernel_id"))
WAVEFRONTSIZE = row("amdgcn.wavefrontsize", NONE, UNIFORM, PER_LANE, ANY, By.GENERIC_PASS)
GROUPSTATICSIZE = row("amdgcn.groupstaticsize", NONE, UNIFORM, PER_LANE, ANY, By.GENERIC_PASS)
WAVE_ID = row("amdgcn.wave.id", READS, UNIFORM, PER_LANE, "architected_sgprs", By.HANDLER)

# One vector instruction.
for _name in ("rcp", "rsq", "sqrt", "log", "sin", "cos", "tanh", "fract"):
    arithmetic(f"amdgcn.{_name}", Valu(f"v_{_name}_{{}}"))
for _name in ("cubeid", "cubema", "cubesc", "cubetc"):
    arithmetic(f"amdgcn.{_name}", Valu(f"v_{_name}_f32"))
for _name in (
    *("sad.u8", "sad.hi.u8", "sad.u16", "msad.u8", "qsad.pk.u16.u8", "mqsad.pk.u16.u8", "mqsad.u32.u8"),
    *("cvt.pk.u8.f32", "cvt.off.f32.i4", "prng.b32", "ashr.pk.i8.i32", "ashr.pk.u8.i32"),
    *("sat.pk4.i4.i8", "sat.pk4.u4.u8", "perm.pk16.b4.u4", "perm.pk16.b6.u4", "perm.pk16.b8.u4"),
    *("dot4.f32.fp8.fp8", "dot4.f32.fp8.bf8", "dot4.f32.bf8.fp8", "dot4.f32.bf8.bf8"),
):
    arithmetic(f"amdgcn.{_name}", Valu("v_" + _name.replace(".", "_")))
arithmetic("amdgcn.exp2", Valu("v_exp_{}"))
arithmetic("amdgcn.frexp.mant", Valu("v_frexp_mant_{}"))
arithmetic("amdgcn.div.fmas", Valu("v_div_fmas_{}"))
arithmetic("amdgcn.div.fixup", Valu("v_div_fixup_{}"))
arithmetic("amdgcn.trig.preop", Valu("v_trig_preop_{}"))
arithmetic("amdgcn.fmed3", Valu("v_med3_{}"))
arithmetic("amdgcn.fmad.ftz", Valu("v_mad_{}"))
arithmetic("amdgcn.fmul.legacy", Valu("v_mul_dx9_zero_f32"))
arithmetic("amdgcn.fma.legacy", Valu("v_fma_dx9_zero_f32"))
arithmetic("amdgcn.cvt.pkrtz", Valu("v_cvt_pk_rtz_f16_f32"))
arithmetic("amdgcn.cvt.pknorm.i16", Valu("v_cvt_pk_norm_i16_f32"))
arithmetic("amdgcn.cvt.pknorm.u16", Valu("v_cvt_pk_norm_u16_f32"))
arithmetic("amdgcn.cvt.pk.i16", Valu("v_cvt_pk_i16_i32"))
arithmetic("amdgcn.cvt.pk.u16", Valu("v_cvt_pk_u16_u32"))
arithmetic("amdgcn.sffbh", Valu("v_cls_i32"))
arithmetic("amdgcn.perm", Valu("v_perm_b32"))
arithmetic("amdgcn.alignbyte", Valu("v_alignbyte_b32"))
arithmetic("amdgcn.lerp", Valu("v_lerp_u8"))
arithmetic("amdgcn.mulhi.i24", Valu("v_mul_hi_i32_i24"))
arithmetic("amdgcn.mulhi.u24", Valu("v_mul_hi_u32_u24"))
arithmetic("amdgcn.fdot2.f16.f16", Valu("v_dot2_f16_f16"))
arithmetic("amdgcn.fdot2.bf16.bf16", Valu("v_dot2_bf16_bf16"))
arithmetic("amdgcn.fdot2", Valu("v_dot2_f32_f16", clamp=True))
arithmetic("amdgcn.fdot2.f32.bf16", Valu("v_dot2_f32_bf16", clamp=True))
arithmetic("amdgcn.fdot2c.f32.bf16", Valu("v_dot2_f32_bf16", clamp=True))
arithmetic("amdgcn.sdot2", Valu("v_dot2_i32_i16", clamp=True))
arithmetic("amdgcn.udot2", Valu("v_dot2_u32_u16", clamp=True))
for _name in ("min.i", "min.u", "max.i", "max.u"):
    arithmetic(f"amdgcn.add.{_name}32", Valu(f"v_add_{_name.replace('.', '_')}32", clamp=True))
    arithmetic(f"amdgcn.pk.add.{_name}16", Valu(f"v_pk_add_{_name.replace('.', '_')}16", clamp=True))
row("amdgcn.mbcnt.lo", NONE, DIVERGENT, PER_LANE, ANY, Valu("v_mbcnt_lo_u32_b32"))
row("amdgcn.mbcnt.hi", NONE, DIVERGENT, PER_LANE, ANY, Valu("v_mbcnt_hi_u32_b32"))

# A few vector instructions, or one of several.
SDOT4 = arithmetic("amdgcn.sdot4", By.RULE)
SDOT8 = arithmetic("amdgcn.sdot8", By.RULE)
UDOT4 = arithmetic("amdgcn.udot4", By.RULE)
UDOT8 = arithmetic("amdgcn.udot8", By.RULE)
SUDOT4 = arithmetic("amdgcn.sudot4", By.RULE)
SUDOT8 = arithmetic("amdgcn.sudot8", By.RULE)
BITOP3 = arithmetic("amdgcn.bitop3", By.RULE)
UBFE = arithmetic("amdgcn.ubfe", By.RULE)
SBFE = arithmetic("amdgcn.sbfe", By.RULE)
MUL_I24 = arithmetic("amdgcn.mul.i24", By.RULE)
MUL_U24 = arithmetic("amdgcn.mul.u24", By.RULE)
FREXP_EXP = arithmetic("amdgcn.frexp.exp", By.RULE)
RSQ_CLAMP = arithmetic("amdgcn.rsq.clamp", By.RULE)
DIV_SCALE = arithmetic("amdgcn.div.scale", By.RULE)
FDIV_FAST = arithmetic("amdgcn.fdiv.fast", By.RULE)
CLASS = arithmetic("amdgcn.class", By.RULE)

# Across lanes. These two read inactive lanes if their fetch-inactive bit is set.
_ROWS, _SWAP = Lanes(True, (1,), switch=-2), Lanes(True, (0, 1), switch=2)
READFIRSTLANE = across_lanes("amdgcn.readfirstlane", UNIFORM, CONVERGENT, By.HANDLER)
READLANE = across_lanes("amdgcn.readlane", UNIFORM, Lanes(True, (0,)), By.HANDLER)
WRITELANE = across_lanes("amdgcn.writelane", DIVERGENT, Lanes(True, (2,)), By.HANDLER)
BALLOT = across_lanes("amdgcn.ballot", UNIFORM, CONVERGENT, By.HANDLER)
INVERSE_BALLOT = across_lanes("amdgcn.inverse.ballot", DIVERGENT, CONVERGENT, By.HANDLER)
WAVE_ICMP = across_lanes("amdgcn.icmp", UNIFORM, CONVERGENT, By.RULE)
WAVE_FCMP = across_lanes("amdgcn.fcmp", UNIFORM, CONVERGENT, By.RULE)
WAVE_SHUFFLE = across_lanes("amdgcn.wave.shuffle", DIVERGENT, CONVERGENT, By.HANDLER)
DS_PERMUTE = across_lanes("amdgcn.ds.permute", DIVERGENT, CONVERGENT, By.HANDLER)
DS_BPERMUTE = across_lanes("amdgcn.ds.bpermute", DIVERGENT, CONVERGENT, By.HANDLER)
DS_BPERMUTE_FI = across_lanes("amdgcn.ds.bpermute.fi.b32", DIVERGENT, Lanes(True, (1,)), By.HANDLER)
DS_SWIZZLE = across_lanes("amdgcn.ds.swizzle", DIVERGENT, CONVERGENT, By.HANDLER)
UPDATE_DPP = across_lanes("amdgcn.update.dpp", DIVERGENT, CONVERGENT, By.HANDLER)
MOV_DPP = across_lanes("amdgcn.mov.dpp", DIVERGENT, CONVERGENT, By.HANDLER)
MOV_DPP8 = across_lanes("amdgcn.mov.dpp8", DIVERGENT, CONVERGENT, By.HANDLER)
PERMLANE16 = across_lanes("amdgcn.permlane16", DIVERGENT, _ROWS, By.HANDLER)
PERMLANEX16 = across_lanes("amdgcn.permlanex16", DIVERGENT, _ROWS, By.HANDLER)
PERMLANE16_VAR = across_lanes("amdgcn.permlane16.var", DIVERGENT, _ROWS, By.HANDLER)
PERMLANEX16_VAR = across_lanes("amdgcn.permlanex16.var", DIVERGENT, _ROWS, By.HANDLER)
PERMLANE64 = across_lanes("amdgcn.permlane64", DIVERGENT, Lanes(True, (0,)), By.HANDLER)
PERMLANE16_SWAP = across_lanes("amdgcn.permlane16.swap", DIVERGENT, _SWAP, By.HANDLER)
PERMLANE32_SWAP = across_lanes("amdgcn.permlane32.swap", DIVERGENT, _SWAP, By.HANDLER)
PERMLANE_BCAST = across_lanes("amdgcn.permlane.bcast", DIVERGENT, Lanes(True, (0,)), By.HANDLER)
PERMLANE_UP = across_lanes("amdgcn.permlane.up", DIVERGENT, Lanes(True, (0,)), By.HANDLER)
PERMLANE_DOWN = across_lanes("amdgcn.permlane.down", DIVERGENT, Lanes(True, (0,)), By.HANDLER)
PERMLANE_XOR = across_lanes("amdgcn.permlane.xor", DIVERGENT, Lanes(True, (0,)), By.HANDLER)
PERMLANE_IDX_GEN = across_lanes("amdgcn.permlane.idx.gen", DIVERGENT, CONVERGENT, By.HANDLER)
WWM = across_lanes("amdgcn.wwm", DIVERGENT, CONVERGENT, By.GENERIC_PASS)
STRICT_WWM = across_lanes("amdgcn.strict.wwm", DIVERGENT, CONVERGENT, By.GENERIC_PASS)
SET_INACTIVE = across_lanes("amdgcn.set.inactive", DIVERGENT, CONVERGENT, By.GENERIC_PASS)
# Our own, from passes/generic/hold_lanes.py: the argument, as every lane that runs it has it.
HOLD_LANES = across_lanes("hold.lanes", DIVERGENT, CONVERGENT, By.HANDLER)
HOLD_MATRIX = across_lanes("hold.matrix", DIVERGENT, CONVERGENT, By.HANDLER)
READ_REGISTER = row("read_register", READS, DIVERGENT, PER_LANE, ANY, By.HANDLER)
across_lanes("amdgcn.s.quadmask", UNIFORM, CONVERGENT, Scalar("s_quadmask_b{}"))
across_lanes("amdgcn.s.wqm", UNIFORM, CONVERGENT, Scalar("s_wqm_b{}"))
across_lanes("amdgcn.s.bitreplicate", UNIFORM, CONVERGENT, Scalar("s_bitreplicate_b64_b32"))

_QUIET_NAN, _MINUS_ZERO = 0x7FC00000, 1 << 31
REDUCE_UMAX = across_lanes("amdgcn.wave.reduce.umax", UNIFORM, CONVERGENT, WaveReduction(ops.UMAX, (0, 0)))
for _name, _reduction in {
    "add": WaveReduction(ops.ADD, (0, 0)),
    "sub": WaveReduction(ops.SUB, (0, 0)),
    "or": WaveReduction(ops.OR, (0, 0)),
    "xor": WaveReduction(ops.XOR, (0, 0)),
    "and": WaveReduction(ops.AND, (-1, -1)),
    "umin": WaveReduction(ops.UMIN, (-1, -1)),
    "min": WaveReduction(ops.SMIN, ((1 << 31) - 1, (1 << 63) - 1)),
    "max": WaveReduction(ops.SMAX, (1 << 31, 1 << 63)),
    "fadd": WaveReduction(ops.FADD, (_MINUS_ZERO,)),
    "fsub": WaveReduction(ops.FSUB, (0,)),
    "fmin": WaveReduction(ops.FMIN, (_QUIET_NAN,)),
    "fmax": WaveReduction(ops.FMAX, (_QUIET_NAN,)),
}.items():
    across_lanes(f"amdgcn.wave.reduce.{_name}", UNIFORM, CONVERGENT, _reduction)

# Buffers. A resource is four dwords, or in the `ptr` forms a pointer in address space 8.
_BUFFER_ATOMICS = {
    **{"swap": "swap_b", "and": "and_b", "or": "or_b", "xor": "xor_b"},
    **{"add": "add_u", "sub": "sub_u", "inc": "inc_u", "dec": "dec_u", "umin": "min_u", "umax": "max_u"},
    **{"smin": "min_i", "smax": "max_i", "fadd": "add_f", "fmin": "min_f", "fmax": "max_f"},
    **{"cond.sub.u32": "cond_sub_u", "sub.clamp.u32": "csub_u"},
}
for _form in ("amdgcn.raw", "amdgcn.raw.ptr", "amdgcn.struct", "amdgcn.struct.ptr"):
    row(f"{_form}.buffer.load", READS, DIVERGENT, PER_LANE, ANY, Buffer(0))
    row(f"{_form}.buffer.load.format", READS, DIVERGENT, PER_LANE, ANY, Buffer(0, formatted=True))
    row(f"{_form}.atomic.buffer.load", WRITES, DIVERGENT, PER_LANE, ANY, Buffer(0))
    row(f"{_form}.buffer.store", WRITES, DIVERGENT, PER_LANE, ANY, Buffer(1))
    row(f"{_form}.buffer.store.format", WRITES, DIVERGENT, PER_LANE, ANY, Buffer(1, formatted=True))
    row(f"{_form}.buffer.load.lds", STATE, DIVERGENT, PER_LANE, ANY, ToLds(buffer=True))
    row(f"{_form}.buffer.atomic.cmpswap", WRITES, DIVERGENT, PER_LANE, ANY, Buffer(2, atomic="cmpswap_b"))
    for _name, _suffix in _BUFFER_ATOMICS.items():
        row(f"{_form}.buffer.atomic.{_name}", WRITES, DIVERGENT, PER_LANE, ANY, Buffer(1, atomic=_suffix))
BUFFER_LOAD, BUFFER_STORE = BY_NAME["amdgcn.raw.ptr.buffer.load"], BY_NAME["amdgcn.raw.ptr.buffer.store"]
ATOMIC_BUFFER_LOAD = BY_NAME["amdgcn.raw.ptr.atomic.buffer.load"]
BUFFER_ATOMICS = {  # by the suffix
    suffix: BY_NAME[f"amdgcn.raw.ptr.buffer.atomic.{name}"]
    for name, suffix in {**_BUFFER_ATOMICS, "cmpswap": "cmpswap_b"}.items()
}
S_BUFFER_LOAD = row("amdgcn.s.buffer.load", READS, AS_OPERANDS, PER_LANE, ANY, By.HANDLER)

# To and from LDS.
row("amdgcn.global.load.lds", STATE, DIVERGENT, PER_LANE, ANY, ToLds(buffer=False))
LOAD_TO_LDS = row("amdgcn.load.to.lds", STATE, DIVERGENT, PER_LANE, ANY, ToLds(buffer=False))
for _bits in (8, 32, 64, 128):
    _load, _store = f"global_load_async_to_lds_b{_bits}", f"global_store_async_from_lds_b{_bits}"
    row(f"amdgcn.global.load.async.to.lds.b{_bits}", STATE, DIVERGENT, PER_LANE, ANY, AsyncCopy(_load))
    row(f"amdgcn.global.store.async.from.lds.b{_bits}", WRITES, DIVERGENT, PER_LANE, ANY, AsyncCopy(_store))
ASYNCMARK = row("amdgcn.asyncmark", STATE, UNIFORM, CONVERGENT, ANY, By.HANDLER)
WAIT_ASYNCMARK = row("amdgcn.wait.asyncmark", STATE, UNIFORM, CONVERGENT, ANY, By.HANDLER)
DS_APPEND = row("amdgcn.ds.append", STATE, DIVERGENT, CONVERGENT, ANY, By.HANDLER)
DS_CONSUME = row("amdgcn.ds.consume", STATE, DIVERGENT, CONVERGENT, ANY, By.HANDLER)
for _name, _opcodes in {
    "ds.read.tr4.b64": ("ds_read_b64_tr_b4",),
    "ds.read.tr6.b96": ("ds_read_b96_tr_b6",),
    "ds.read.tr8.b64": ("ds_read_b64_tr_b8",),
    "ds.read.tr16.b64": ("ds_read_b64_tr_b16",),
    "ds.load.tr4.b64": ("ds_load_tr4_b64",),
    "ds.load.tr6.b96": ("ds_load_tr6_b96",),
    "ds.load.tr8.b64": ("ds_load_tr8_b64",),
    "ds.load.tr16.b128": ("ds_load_tr16_b128",),
    "global.load.tr4.b64": ("global_load_tr4_b64",),
    "global.load.tr6.b96": ("global_load_tr6_b96",),
    "global.load.tr.b64": ("global_load_tr_b64", "global_load_tr8_b64"),
    "global.load.tr.b128": ("global_load_tr_b128", "global_load_tr16_b128"),
}.items():
    row(f"amdgcn.{_name}", READS, DIVERGENT, CONVERGENT, ANY, Transposing(_opcodes))

# Tensor copies, clusters, named barriers, and barriers in LDS.
for _form in ("", ".d2"):
    _load, _store = "tensor_load_to_lds", "tensor_store_from_lds"
    row(f"amdgcn.tensor.load.to.lds{_form}", STATE, UNIFORM, CONVERGENT, ANY, TensorCopy(_load))
    row(f"amdgcn.tensor.store.from.lds{_form}", WRITES, UNIFORM, CONVERGENT, ANY, TensorCopy(_store))
for _name in ("b32", "b64", "b128", *(f"async.to.lds.b{_bits}" for _bits in (8, 32, 64, 128))):
    _load = f"cluster_load_{_name.replace('.', '_')}"
    _lanes = PER_LANE if "async" in _name else CONVERGENT  # as LLVM declares them
    row(f"amdgcn.cluster.load.{_name}", STATE, DIVERGENT, _lanes, "clusters", Multicast(_load))
for _name, _figure in {
    **{f"id.{axis}": InCluster("cluster", index) for index, axis in enumerate("xyz")},
    **{f"workgroup.id.{axis}": InCluster("workgroup", index) for index, axis in enumerate("xyz")},
    **{f"workgroup.max.id.{axis}": InCluster("maximum", index) for index, axis in enumerate("xyz")},
    **{"workgroup.flat.id": InCluster("flat", 0), "workgroup.max.flat.id": InCluster("maximum", 3)},
}.items():
    row(f"amdgcn.cluster.{_name}", NONE, UNIFORM, PER_LANE, "clusters", _figure)
CLUSTER_STATE = row("cluster.state", READS, UNIFORM, PER_LANE, "clusters", By.HANDLER)  # our own: ttmp6
CLUSTER_BARRIER = row("amdgcn.s.cluster.barrier", BARRIER, UNIFORM, CONVERGENT, "clusters", By.GENERIC_PASS)
for _name, _opcode in {
    **{f"barrier.{name}": f"s_barrier_{name}" for name in ("init", "join")},
    **{"barrier.signal.var": "s_barrier_signal", "wakeup.barrier": "s_wakeup_barrier"},
    "get.named.barrier.state": "s_get_barrier_state",
}.items():
    row(f"amdgcn.s.{_name}", BARRIER, UNIFORM, CONVERGENT, "named_barriers", OnBarrier(_opcode))
row("amdgcn.s.barrier.leave", BARRIER, UNIFORM, CONVERGENT, "named_barriers", Scalar("s_barrier_leave"))
BARRIER_STATE = row("amdgcn.s.get.barrier.state", STATE, UNIFORM, CONVERGENT, "named_barriers", By.HANDLER)
ARRIVE = row("amdgcn.ds.atomic.barrier.arrive.rtn.b64", BARRIER, DIVERGENT, CONVERGENT, ANY, By.HANDLER)
ARRIVE_AFTER_COPIES = row(
    "amdgcn.ds.atomic.async.barrier.arrive.b64", BARRIER, DIVERGENT, CONVERGENT, ANY, By.HANDLER
)

# Barriers and hints.
WAVE_BARRIER = row("amdgcn.wave.barrier", BARRIER, UNIFORM, CONVERGENT, ANY, By.HANDLER)
S_BARRIER = row("amdgcn.s.barrier", BARRIER, UNIFORM, CONVERGENT, ANY, By.HANDLER)
SIGNAL_IS_FIRST = row("amdgcn.s.barrier.signal.isfirst", BARRIER, UNIFORM, CONVERGENT, ANY, By.HANDLER)
row("amdgcn.s.barrier.signal", BARRIER, UNIFORM, CONVERGENT, ANY, Scalar("s_barrier_signal"))
row("amdgcn.s.barrier.wait", BARRIER, UNIFORM, CONVERGENT, ANY, Scalar("s_barrier_wait"))
SCHED_BARRIER = row("amdgcn.sched.barrier", STATE, UNIFORM, CONVERGENT, ANY, By.HANDLER)
SCHED_GROUP_BARRIER = row("amdgcn.sched.group.barrier", STATE, UNIFORM, CONVERGENT, ANY, By.HANDLER)
# It asks for matrix instructions to be interleaved with the rest, as they always are.
row("amdgcn.iglp.opt", STATE, UNIFORM, CONVERGENT, ANY, Hint())
row("amdgcn.unreachable", STATE, UNIFORM, CONVERGENT, ANY, Hint())
for _name in ("s.prefetch.data", "s.buffer.prefetch.data", "flat.prefetch", "global.prefetch"):
    row(f"amdgcn.{_name}", STATE, UNIFORM, PER_LANE, ANY, Hint())

# The wave's state, and messages.
TRAP = row("trap", STATE, UNIFORM, PER_LANE, ANY, By.HANDLER)
UBSANTRAP = row("ubsantrap", STATE, UNIFORM, PER_LANE, ANY, By.HANDLER)
ABORTS = (TRAP, UBSANTRAP)
DEBUGTRAP = row("debugtrap", STATE, UNIFORM, PER_LANE, ANY, By.HANDLER)
GET_FPMODE = row("get.fpmode", STATE, UNIFORM, PER_LANE, ANY, By.HANDLER)
READCYCLECOUNTER = row("readcyclecounter", STATE, UNIFORM, PER_LANE, ANY, By.HANDLER)
READSTEADYCOUNTER = row("readsteadycounter", STATE, UNIFORM, PER_LANE, ANY, By.HANDLER)
S_MEMTIME = row("amdgcn.s.memtime", STATE, UNIFORM, PER_LANE, ANY, By.HANDLER)
S_MEMREALTIME = row("amdgcn.s.memrealtime", STATE, UNIFORM, PER_LANE, ANY, By.HANDLER)
row("amdgcn.s.getpc", READS, UNIFORM, PER_LANE, ANY, Scalar("s_getpc_b64"))
S_GETREG = row("amdgcn.s.getreg", STATE, UNIFORM, PER_LANE, ANY, Scalar("s_getreg_b32"))
S_SETREG = row("amdgcn.s.setreg", WRITES, UNIFORM, PER_LANE, ANY, Scalar("s_setreg_b32", pinned=True))
row("amdgcn.s.sendmsg", WRITES, UNIFORM, PER_LANE, ANY, Scalar("s_sendmsg", m0=True))
row("amdgcn.s.sendmsghalt", WRITES, UNIFORM, PER_LANE, ANY, Scalar("s_sendmsghalt", m0=True))
row("amdgcn.s.ttracedata", WRITES, UNIFORM, PER_LANE, ANY, Scalar("s_ttracedata", m0=True))
row("amdgcn.s.sendmsg.rtn", WRITES, UNIFORM, PER_LANE, ANY, Scalar("s_sendmsg_rtn_b{}"))
row("amdgcn.endpgm", WRITES, UNIFORM, CONVERGENT, ANY, Scalar("s_endpgm", pinned=True))
for _name in (
    *("waitcnt", "wait.loadcnt", "wait.storecnt", "wait.dscnt", "wait.kmcnt", "wait.expcnt"),
    *("wait.samplecnt", "wait.bvhcnt", "wait.asynccnt", "wait.tensorcnt"),
):
    row(f"amdgcn.s.{_name}", STATE, UNIFORM, PER_LANE, ANY, Scalar(f"s_{_name.replace('.', '_')}"))
for _name in ("setprio", "setprio.inc.wg", "sleep", "sleep.var", "nop"):
    row(f"amdgcn.s.{_name}", STATE, UNIFORM, PER_LANE, ANY, Scalar(f"s_{_name.replace('.', '_')}", True))
# After these the wave may see what somebody else has written.
for _name in (
    *("sethalt", "monitor.sleep", "incperflevel", "decperflevel", "ttracedata.imm"),
    *("dcache.inv", "dcache.wb"),
):
    row(f"amdgcn.s.{_name}", WRITES, UNIFORM, PER_LANE, ANY, Scalar(f"s_{_name.replace('.', '_')}", True))
