"""Opcodes that we select and LLVM seldom or never does. LLVM builds them from inline assembly.

In a snippet $0 is the result, $1 to $3 are the lane's a, b and c, and $4 and $5 are the 64-bit pairs
(a, c) and (b, c). $6 and $7 are lane 0's a and b, as scalars. $8 points at the input, and $9 at the
lane's 16 bytes of LDS, and $10 at as many of its stack. The expected values come from numpy.
"""

import operator

import numpy as np

import llvm2amd
from llvm2amd.isa.tables import load_isa
from tests.support.reference import llvm_build

LANES = 32
CONSTRAINTS = "=&v,v,v,v,v,v,s,s,s,v,v,~{s[16:31]},~{v[20:23]},~{vcc},~{scc},~{memory}"
OPERANDS = "i32 %a, i32 %b, i32 %c, i64 %x, i64 %y, i32 %sa, i32 %sb, ptr addrspace(1) %in, i32 %lds"
OPERANDS += ", ptr addrspace(5) %stack"
ORDERS = {name: getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq")}
OPENING = """@tile = addrspace(3) global [32 x <4 x i32>] undef, align 16
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %stack = alloca <4 x i32>, addrspace(5)
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr <4 x i32>, ptr addrspace(1) %in, i32 %id
  %row = load <4 x i32>, ptr addrspace(1) %from
  %own = getelementptr <4 x i32>, ptr addrspace(3) @tile, i32 %id
  store volatile <4 x i32> %row, ptr addrspace(3) %own
  %lds = ptrtoint ptr addrspace(3) %own to i32
  %a = extractelement <4 x i32> %row, i32 0
  %b = extractelement <4 x i32> %row, i32 1
  %c = extractelement <4 x i32> %row, i32 2
  %ac = shufflevector <4 x i32> %row, <4 x i32> poison, <2 x i32> <i32 0, i32 2>
  %bc = shufflevector <4 x i32> %row, <4 x i32> poison, <2 x i32> <i32 1, i32 2>
  %x = bitcast <2 x i32> %ac to i64
  %y = bitcast <2 x i32> %bc to i64
  %sa = call i32 @llvm.amdgcn.readfirstlane(i32 %a)
  %sb = call i32 @llvm.amdgcn.readfirstlane(i32 %b)"""


def _compares(rows):
    """Each condition and type of v_cmpx, with what it should give."""
    a, b, c = (rows[:, column].astype(np.uint64) for column in range(3))
    for kind, bits in ((kind, bits) for kind in "iuf" for bits in (32, 64)):
        x, y = ((each | c << 32).astype(f"u{bits // 8}").view(f"{kind}{bits // 8}") for each in (a, b))
        table = {name: compare(x, y) for name, compare in ORDERS.items()}
        if kind == "f":
            table["lg"] = table["lt"] | table["gt"]
            table |= {f"n{name}": ~each for name, each in table.items()}
            table |= {"o": table["lg"] | table["eq"], "u": ~(table["lg"] | table["eq"])}
        else:
            table["ne"] = x != y
        for name, expected in table.items():
            yield f"v_cmpx_{name}_{kind}{bits}", "$1, $2" if bits == 32 else "$4, $5", expected


def _snippets(target, rows):
    """The opcode, the text with @ in its place, and the expected results."""
    a, b, c = (rows[:, column].astype(np.int64) for column in range(3))
    signed_a, signed_b = (rows[:, column].view(np.int32).astype(np.int64) for column in range(2))
    wave = target.wave_size
    exec_, saved, carry = ("exec", "s[16:17]", "vcc") if wave == 64 else ("exec_lo", "s16", "vcc_lo")
    split = target.has("split_counters")
    lds_wait, scalar_wait = ("s_wait_dscnt 0", "s_wait_kmcnt 0") if split else ["s_waitcnt lgkmcnt(0)"] * 2
    narrowed = f"v_mov_b32 $0, 0; {{}}; v_mov_b32 $0, 1; s_mov_b{wave} {exec_}, {saved}"
    for name, operands, expected in _compares(rows) if target.generation > 9 else ():
        yield name, narrowed.format(f"s_mov_b{wave} {saved}, {exec_}; @ {operands}"), expected
    yield f"s_and_not0_saveexec_b{wave}", narrowed.format(f"@ {saved}, 45"), ~45 >> np.arange(LANES) & 1
    for shift in range(1, 5):
        yield f"s_lshl{shift}_add_u32", "@ s16, $6, $7; v_mov_b32 $0, s16", (a[0] << shift) + b[0]
    yield "s_mul_hi_i32", "@ s16, $6, $7; v_mov_b32 $0, s16", signed_a[0] * signed_b[0] >> 32
    yield "s_load_b512", f"@ s[16:31], $8, 0; {scalar_wait}; v_mov_b32 $0, s30", rows[3, 2]
    whole_lds = "s_mov_b32 m0, -1; " * (target.generation == 8)
    yield "ds_load_b96", f"{whole_lds}@ v[20:22], $9; {lds_wait}; v_mov_b32 $0, v22", c
    for width in (64, 96, 128) if target.has("architected_flat_scratch") else ():
        last, wait = 19 + width // 32, "s_wait_loadcnt 0" if split else "s_waitcnt vmcnt(0)"
        replay = "s_wait_xcnt 0; " if target.has("xcnt") else ""
        yield (
            f"scratch_store_b{width}",
            f"v_mov_b32 v{last}, $2; @ $10, v[20:{last}], off; {replay}v_mov_b32 $0, 0",
            0,
        )
        yield f"scratch_load_b{width}", f"@ v[20:{last}], $10, off; {wait}; v_mov_b32 $0, v{last}", b
    swizzle = f"{whole_lds}@ $0, $1 offset:{16 << 10 | 31}; {lds_wait}"
    yield "ds_swizzle_b32", swizzle, a[np.arange(LANES) ^ 16]
    yield "ds_load_u16", f"{whole_lds}@ $0, $9 offset:6; {lds_wait}", b >> 16
    yield "ds_store_b16_d16_hi", f"@ $9, $3 offset:12; ds_read_u16 $0, $9 offset:12; {lds_wait}", c >> 16
    if not target.has("sramecc"):
        yield "ds_load_u16_d16", f"v_mov_b32 $0, $3; @ $0, $9; {lds_wait}", c & 0xFFFF0000 | a & 0xFFFF
    yield "v_mad_i64_i32", f"@ v[20:21], {carry}, $1, $2, 0; v_mov_b32 $0, v21", signed_a * signed_b >> 32
    yield "global_prefetch_b8", "v_mov_b32 v20, 0; @ v20, $8; v_mov_b32 $0, $1", a  # it changes nothing
    yield "v_sad_u32", "@ $0, $1, $2, $3", abs(a - b) + c
    yield "v_mbcnt_hi_u32_b32", "@ $0, $1, $2", b  # none of these lanes is in the upper half
    half = ".l" if target.generation == 11 else ""
    yield (
        "v_pack_b32_f16",
        f"v_mov_b32 v20, 0x13c00; v_mov_b32 v21, 0xc500; @ $0, v20{half}, v21{half}",
        0xC5003C00,
    )
    three_halves = "v_mov_b32 $0, $3; v_mov_b32 v20, 1.0; v_mov_b32 v21, 0.5; @ $0, v20, v20, v21"
    yield "v_fma_mixhi_f16", three_halves, 0x3E000000 | c & 0xFFFF
    yield "v_mad_mixhi_f16", three_halves, 0x3E000000 | c & 0xFFFF
    yield "v_mad_f32", "v_mov_b32 v20, 0x40400000; @ $0, v20, v20, 0.5", 0x41180000
    if target.generation <= 10:
        products = rows[:, :1].copy().view(np.int8).astype(np.int64) * rows[:, 1:2].copy().view(np.int8)
        yield "v_dot4_i32_i8", "@ $0, $1, $2, $3", products.sum(axis=1) + c


def check_unusual(name):
    """Asserts every answer, and returns the opcodes that ran."""
    target = llvm2amd.target(name)
    rows = np.random.default_rng(2).integers(1 << 32, size=(LANES, 4), dtype=np.uint32)
    rows[1, 1], rows[2, 0], rows[4, 2] = rows[1, 0], 0x7FC00000, 0x7FF80000  # equal operands, and NaNs
    with np.errstate(invalid="ignore"):
        snippets = [each for each in _snippets(target, rows) if each[0] in load_isa(target.isa)]
    lines = [OPENING]
    for n, (opcode, text, _) in enumerate(snippets):
        text = text.replace("@", load_isa(target.isa)[opcode].mnemonic).replace("; ", "\\0A")
        lines += [
            f'%r{n} = call i32 asm sideeffect "{text}", "{CONSTRAINTS}"({OPERANDS})',
            f"%p{n} = getelementptr [{LANES} x i32], ptr addrspace(1) %out, i32 {n}, i32 %id",
            f"store i32 %r{n}, ptr addrspace(1) %p{n}",
        ]
    out = np.zeros((len(snippets), LANES), np.uint32)
    code = llvm_build("\n".join([*lines, "ret void", "}"]), name)
    result = llvm2amd.launch(code, "k", 1, LANES, [out, rows], device="emulator")
    for got, (opcode, _, expected) in zip(out, snippets, strict=True):
        assert (got == np.asarray(expected).astype(np.int64) & 0xFFFFFFFF).all(), opcode
    return result.opcodes
