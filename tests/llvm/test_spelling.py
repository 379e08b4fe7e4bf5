"""The code object depends on the module, and not on how it was written down."""

import random

import pytest
from llvmlite import binding

import llvm2amd
from llvm2amd.llvm.lexical import without_comments
from tests.devlibs.kernels import prepared
from tests.support.corpus import case

PLAIN = """
define internal i32 @twice(i32 %x) {
  %y = add i32 %x, %x
  ret i32 %y
}
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %x) {
  %slot = alloca i32
  store i32 %x, ptr %slot
  %z = load i32, ptr %slot
  %y = call i32 @twice(i32 %z)
  store i32 %y, ptr addrspace(1) %out
  ret void
}
"""
DECOYS = [
    "<2 x i24>",
    "load i8, store half",
    '"target-cpu"="gfx90a"',
    '"target-features"="+wavefrontsize64,+cumode"',
    'target triple = "amdgpu9.42-amd-amdhsa"',
    'target datalayout = "E-p:32:32"',
    '!llvm.module.flags = !{!0} !0 = !{i32 1, !"amdhsa_code_object_version", i32 400}',
    "\n%a = type { %a }\n%b = type { %a }\n",
    "call void @llvm.amdgcn.tensor.load.to.lds(i32 0) @llvm.amdgcn.cvt.f32.fp8(",
    "unnamed_addr norecurse i99999 <99999 x " + "(" * 200,
    '" ; /* target triple = ',
]


def escaped(text):
    return text.replace('"', r"\22").replace("\n", r"\0A")


HIDING_PLACES = {
    "comment": lambda text: "; " + text.replace("\n", " ") + PLAIN,
    "block comment": lambda text: PLAIN.replace("add ", f"add /* {text} */"),
    "file name": lambda text: f'source_filename = "{escaped(text)}"{PLAIN}',
    "metadata": lambda text: f'{PLAIN}!notes = !{{!7}}\n!7 = !{{!"{escaped(text)}"}}',
    "name": lambda text: PLAIN.replace("%z", f'%"{escaped(text)}"'),
    "constant": lambda text: f'@s = private constant [{len(text)} x i8] c"{escaped(text)}"{PLAIN}',
}


@pytest.mark.parametrize("place", HIDING_PLACES)
@pytest.mark.parametrize("target", [None, "gfx1100"])
def test_comments_strings_and_names_decide_nothing(place, target):
    expected = bytes(llvm2amd.compile(PLAIN, target))
    for decoy in DECOYS:
        assert bytes(llvm2amd.compile(HIDING_PLACES[place](decoy), target)) == expected, decoy


def test_a_string_of_several_lines_is_kept_whole():
    text = "a\n; b\nfloat 0.1 denormal_fpenv(ieee)\ntarget triple = "
    ir = f'@s = constant [{len(text)} x i8] c"{text}"\n@"f" = constant float 0.1'
    assert escaped(text) in prepared(ir)


def test_escapes_and_spacing_hide_nothing():
    ir = r"""target
        triple="amdgcn-amd-amdhsa" define amdgpu_kernel void @k() "t\61rget-cpu" ; why not
        = "gfx1201" "target-features" /* = */ = "+wavefront\73ize64" { ret void }
        !llvm.module.flags = !{ ; one
        !1 } !1 = !{ i32 1, !"amdhsa_code_object_versio\6E", i32 u0x258 }"""
    target = llvm2amd.compile(ir).target
    assert (target.name, target.wave_size) == ("gfx1201", 64)
    assert '"amdhsa_code_object_version", i32 600' in prepared(ir, "gfx942")


def test_attributes_that_nothing_uses_decide_nothing():
    unused = 'attributes #9 = { "target-features"="+wavefrontsize64" }'
    assert llvm2amd.compile(PLAIN + unused, "gfx1100").target.wave_size == 32


@pytest.mark.parametrize("name", ["hip/nbody_g", "hip/smoke_vadd", "opencl/fir_constant"])
def test_text_on_one_line_and_bitcode_give_the_same_bytes(name):
    text = case(name).ir
    with binding.parse_assembly(text, binding.create_context()) as module:
        spellings = [text, without_comments(text).replace("\n", "\t"), module.as_bitcode()]
    assert len({bytes(llvm2amd.compile(each, "gfx950")) for each in spellings}) == 1


def test_comments_end_where_they_would_beside_a_block_comment():
    """Text without a block comment takes a faster way."""
    rng = random.Random(0)
    for _ in range(2000):
        text = "".join(rng.choices(';;""a \r\n', k=rng.randrange(16)))
        assert without_comments(f"/**/{text}") == "    " + without_comments(text)
    assert without_comments('a "b;c" ; d "e\r\n"f') == 'a "b;c" \r\n"f'
