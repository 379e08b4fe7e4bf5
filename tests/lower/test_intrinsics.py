"""The per-lane `llvm.amdgcn.*` intrinsics. Most name an instruction, so LLVM's build is the reference."""

import random
import re

import numpy as np
import pytest

import llvm2amd
from tests.lower.harness import build, call
from tests.lower.numbers import encode, random_value, split_type, width
from tests.support.reference import llvm_build

LANES, SLOT = 32, 16
FLOATS = ("half", "float", "double")
WORDS = ("i32",) * 3

EVERYWHERE = [
    *((name, type, type) for name in ("rcp", "rsq", "sqrt", "fract", "frexp.mant") for type in FLOATS),
    *((name, type, type) for name in ("log", "exp2", "sin", "cos") for type in FLOATS[:2]),
    *((name, "float", "float", "float", "float") for name in ("cubeid", "cubema", "cubesc", "cubetc")),
    *(("div.fixup", type, type, type, type) for type in FLOATS),
    *(("div.fmas", type, type, type, type, "i1 true") for type in FLOATS[1:]),
    *(("class", "i1", type, "i32") for type in FLOATS),
    *(("fmed3", type, type, type, type) for type in FLOATS[:2]),
    *((name, "i32", *WORDS) for name in ("perm", "alignbyte", "lerp", "ubfe", "sbfe")),
    *((name, "i32", *WORDS) for name in ("sad.u8", "sad.hi.u8", "sad.u16", "msad.u8")),
    *((name, "i32", "i32", "i32 5", "i32 9") for name in ("ubfe", "sbfe")),
    *((name, "i32", "i32", "i32") for name in ("mbcnt.lo", "mul.i24", "mul.u24", "mulhi.i24", "mulhi.u24")),
    *((name, "<2 x i16>", "float", "float") for name in ("cvt.pknorm.i16", "cvt.pknorm.u16")),
    *((name, "<2 x i16>", "i32", "i32") for name in ("cvt.pk.i16", "cvt.pk.u16")),
    *((name, "i32", *WORDS, f"i1 {clamp}") for name in ("udot4", "udot8") for clamp in ("true", "false")),
    ("mul.i24", "i64", "i32", "i32"),
    ("frexp.exp", "i16", "half"),
    ("frexp.exp", "i32", "double"),
    ("rsq.clamp", "float", "float"),
    ("trig.preop", "double", "double", "i32"),
    ("fmul.legacy", "float", "float", "float"),
    ("cvt.pkrtz", "<2 x half>", "float", "float"),
    ("cvt.pk.u8.f32", "i32", "float", "i32", "i32"),
    ("cvt.off.f32.i4", "float", "i32"),
    ("sffbh", "i32", "i32"),
    ("qsad.pk.u16.u8", "i64", "i64", "i32", "i64"),
    ("sdot4", "i32", *WORDS, "i1 false"),
    ("sdot8", "i32", *WORDS, "i1 true"),
    ("fdot2", "float", "<2 x half>", "<2 x half>", "float", "i1 false"),
]
ONLY_ON = {
    "gfx942": [(name, "i32", "<2 x i16>", "<2 x i16>", "i32", "i1 false") for name in ("sdot2", "udot2")],
    "gfx950": [
        ("bitop3", "i32", *WORDS, "i32 202"),
        ("bitop3", "i16", "i16", "i16", "i16", "i32 23"),
        ("prng.b32", "i32", "i32"),
        ("ashr.pk.i8.i32", "i16", *WORDS),
        ("fdot2.f32.bf16", "float", "<2 x bfloat>", "<2 x bfloat>", "float", "i1 false"),
    ],
    "gfx1201": [
        ("sudot4", "i32", "i1 true", "i32", "i1 false", "i32", "i32", "i1 false"),
        ("sudot8", "i32", "i1 false", "i32", "i1 true", "i32", "i32", "i1 true"),
        ("fdot2.f16.f16", "half", "<2 x half>", "<2 x half>", "half"),
        ("dot4.f32.fp8.bf8", "float", "i32", "i32", "float"),
        ("fma.legacy", "float", "float", "float", "float"),
    ],
}


def kernel(rows):
    """Each row of the table has four slots in each lane: three operands and the result."""
    lines = []
    for index, (name, result, *params) in enumerate(rows):
        at = [f"%at{index}.{slot}" for slot in range(4)]
        for slot, pointer in enumerate(at):
            lines.append(
                f"{pointer} = getelementptr i8, ptr addrspace(1) %row, i32 {(4 * index + slot) * SLOT}"
            )
        for slot, type in enumerate(variables(params)):
            lines.append(f"%{'abc'[slot]}{index} = load {type}, ptr addrspace(1) {at[slot]}")
        lines.append(
            f"%r{index} = " + re.sub(r"%[abc]", rf"\g<0>{index}", call(f"amdgcn.{name}", result, *params))
        )
        lines.append(f"store {result} %r{index}, ptr addrspace(1) {at[3]}")
    body = "\n".join(lines)
    return f"""target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %rows) {{
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %row = getelementptr [{4 * len(rows) * SLOT} x i8], ptr addrspace(1) %rows, i32 %id
  {body}
  ret void
}}"""


def variables(params):
    return [param for param in params if " " not in param or param.endswith(">")]


def random_slot(rng, type):
    element, count = split_type(type)
    values = [encode(random_value(rng, element), element) for _ in range(count or 1)]
    return sum(value << at * width(element) for at, value in enumerate(values)).to_bytes(SLOT, "little")


@pytest.mark.parametrize("target", ONLY_ON)
def test_same_results_as_llvm(target):
    rows, rng = EVERYWHERE + ONLY_ON[target], random.Random(target)
    data = b"".join(
        b"".join(random_slot(rng, type) for type in variables(params)).ljust(4 * SLOT, b"\0")
        for _ in range(LANES)
        for _, _, *params in rows
    )
    results = []
    for code in (build(kernel(rows), target, 3), llvm_build(kernel(rows), target)):
        buffer = np.frombuffer(data, np.uint8).copy()
        llvm2amd.launch(code, "k", 1, LANES, [buffer])
        results.append(buffer.reshape(LANES, len(rows), -1))
    assert results[0][:, :, 3 * SLOT :].any(axis=(0, 2)).all()
    assert [
        row for row, differs in zip(rows, (results[0] != results[1]).any(axis=(0, 2)), strict=True) if differs
    ] == []


def test_mqsad_is_selected():
    """The emulator does not run this one."""
    rows = [("mqsad.u32.u8", "<4 x i32>", "i64", "i32", "<4 x i32>")]
    assert "v_mqsad_u32_u8" in build(kernel(rows), "gfx942", 3).asm


@pytest.mark.parametrize("type", FLOATS)
def test_directed_rounding_stays_between_mode_changes(type):
    """The same sum in two modes is neither shared nor moved."""
    add = f"""call {type} @llvm.experimental.constrained.fadd({type} %a, {type} %b,
        metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp"""
    text = f"""define {{{type}, {type}}} @f({type} %a, {type} %b) strictfp {{
  call void @llvm.amdgcn.s.setreg(i32 6145, i32 15) strictfp
  %x = {add}
  call void @llvm.amdgcn.s.setreg(i32 6145, i32 0) strictfp
  %y = {add}
  %p = insertvalue {{{type}, {type}}} poison, {type} %x, 0
  %q = insertvalue {{{type}, {type}}} %p, {type} %y, 1
  ret {{{type}, {type}}} %q
}}"""
    assert re.findall(r"s_setreg|v_add_f", build(text, "gfx942", 3).asm) == ["s_setreg", "v_add_f"] * 2


def test_missing_instruction_is_named():
    with pytest.raises(llvm2amd.CompileError, match=r"llvm\.amdgcn\.bitop3 needs .*v_bitop3_b32.* gfx942"):
        build(kernel(ONLY_ON["gfx950"][:1]), "gfx942", 3)
