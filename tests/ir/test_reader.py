import math
import re
import struct
from pathlib import Path

import numpy as np
import pytest

import llvm2amd
from llvm2amd.errors import CompileError
from llvm2amd.ir import atomics, core, ops
from llvm2amd.ir.details import Accuracy, Atomic, Known, Parameter
from llvm2amd.ir.intrinsics.names import find_intrinsic
from llvm2amd.ir.memory import Access
from llvm2amd.ir.reader.attributes import function_attributes
from llvm2amd.ir.types import FLAT, GLOBAL, LDS
from llvm2amd.ir.verifier import verify_function
from tests.generic.support import read, values
from tests.support.tools import missing

PARAMS = "i32 %i, float %x, ptr addrspace(1) %p, <2 x i32> %v"


def body(text, rest=""):
    function = read(f"define void @f({PARAMS}) {{\n{text}\nret void }}\n{rest}").functions["f"]
    verify_function(function)
    return function.blocks[0].insts


def test_flags_predicates_and_origins():
    add, divide, compare = body(
        """%a = add nuw nsw i32 %i, -1
        %b = fdiv arcp afn float %x, 1.5, !fpmath !0
        %c = icmp samesign ult i32 %a, 4""",
        "!0 = !{float 2.5}",
    )
    assert (add.flags, add.args[1].imm, add.origin.text) == (
        core.NUW | core.NSW,
        0xFFFFFFFF,
        "%a = add nuw nsw i32 %i, -1",
    )
    assert (divide.flags, divide.detail, divide.args[1].imm) == (
        core.ARCP | core.AFN,
        Accuracy(2.5),
        0x3FC00000,
    )
    assert (compare.op, compare.args[0]) == (ops.ULT, add)


@pytest.mark.parametrize(
    ("constant", "bits"),
    [
        ("float -0.0", 0x80000000),
        ("float 0x36A0000000000000", 1),
        ("float 0x7FF4000020000000", 0x7FA00001),
        ("float 0xFFF0000000000000", 0xFF800000),
        ("double 0.1", 0x3FB999999999999A),
        ("double 0x1", 1),
        ("half 1.0", 0x3C00),
        ("bfloat 0xRFF81", 0xFF81),
        ("i128 -2", (1 << 128) - 2),
        ("i1 true", 1),
    ],
)
def test_scalar_constants_keep_their_bits(constant, bits):
    assert body(f"store {constant}, ptr addrspace(1) %p")[0].args[1].imm == bits


def test_vector_constants_and_masks():
    add, shuffle, broadcast = body("""
        %a = add <2 x i32> splat (i32 7), <i32 1, i32 poison>
        %b = shufflevector <2 x i32> %v, <2 x i32> <i32 5, i32 6>, <3 x i32> <i32 3, i32 poison, i32 0>
        %c = shufflevector <2 x i32> %v, <2 x i32> poison, <4 x i32> zeroinitializer""")
    assert [each.imm for each in add.args[0].args] == [7, 7] and add.args[1].args[1].op.name == "undef"
    assert (shuffle.detail, broadcast.detail) == ((3, -1, 0), (0, 0, 0, 0))


def test_a_gep_is_an_offset_and_scales():
    module = read(
        """%"my, pair" = type { i8, [3 x i64] }
        define void @f(ptr %p, i32 %i, <2 x i32> %v) {
          %a = getelementptr inbounds %"my, pair", ptr %p, i64 -1, i32 1, i32 %i
          %b = getelementptr inbounds i16, ptr %p, <2 x i32> %v
          %c = getelementptr inbounds i16, <2 x ptr> <ptr null, ptr @f>
          ret void
        }"""
    )
    first, second, *_, third = module.functions["f"].blocks[0].insts
    assert (first.imm, first.detail) == (-24, (8,))
    assert (str(second.type), second.detail) == ("<2 x ptr>", (2,))
    assert second.flags & core.INBOUNDS and not first.flags & core.INBOUNDS  # %p + 8 * %i may be outside
    assert (str(third.type), third.detail) == ("<2 x ptr>", ())


def test_constant_expressions_become_instructions():
    cast = "ptr addrspacecast (ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @v, i32 4) to ptr)"
    insts = body(
        f"store <2 x ptr> <{cast}, ptr null>, ptr addrspace(1) %p", "@v = addrspace(3) global i64 poison"
    )
    assert [value.op.name for value in insts] == [
        "gep",
        "addrspacecast",
        "insertelement",
        "insertelement",
        "store",
    ]


def test_accesses():
    load, store, atomic, exchange = body(
        """%a = load i8, ptr addrspace(1) %p, align 2, !range !0, !noundef !1,
            !nontemporal !2, !invariant.load !1
        store atomic volatile i32 %i, ptr addrspace(1) %p syncscope("agent-one-as") release, align 4
        %b = atomicrmw fadd ptr addrspace(1) %p, float %x monotonic, !amdgpu.no.remote.memory !1
        %c = cmpxchg weak ptr addrspace(1) %p, i32 1, i32 2 release acquire""",
        "!0 = !{i8 -5, i8 -2, i8 3, i8 9} !1 = !{} !2 = !{i32 1}",
    )
    assert load.access == Access(GLOBAL, 1, 2, nontemporal=True, invariant=True, base=1)
    assert load.known == Known((251, 9))
    assert store.access == Access(GLOBAL, 4, 4, "release", "agent-one-as", volatile=True, base=1)
    assert store.args[0].type.space == GLOBAL
    assert atomic.detail == Atomic(atomics.FADD, no_remote_memory=True)
    assert exchange.access.ordering == "acq_rel"


def test_an_access_has_a_base_an_offset_and_scopes():
    _, _, _, first, second, other = body(
        """%a = getelementptr i32, ptr addrspace(1) %p, i32 3
        %b = getelementptr i8, ptr addrspace(1) %a, i32 -20
        %c = getelementptr i32, ptr addrspace(1) %p, i32 %i
        store i32 1, ptr addrspace(1) %a, !alias.scope !3
        store i32 1, ptr addrspace(1) %b, !alias.scope !4
        store i32 1, ptr addrspace(1) %c, !noalias !3""",
        "!0 = distinct !{!0} !1 = distinct !{!1, !0} !2 = distinct !{!2, !0} !3 = !{!1} !4 = !{!1, !2}",
    )
    first, second, other = first.access, second.access, other.access
    assert (first.offset, second.offset, other.offset) == (12, -8, 0)
    assert 0 != first.base == second.base != other.base
    assert (first.scopes.bit_count(), second.scopes.bit_count(), other.scopes) == (1, 2, 0)
    assert other.noalias == first.scopes == first.scopes & second.scopes


def test_a_fence_may_be_limited_to_one_address_space():
    fences = body(
        """fence acquire
        fence syncscope("workgroup") release, !mmra !0
        fence release, !mmra !1
        fence release, !mmra !2""",
        """!0 = !{!"amdgpu-synchronize-as", !"local"}
        !1 = !{!"amdgpu-synchronize-as", !"global"}
        !2 = !{!0, !1}""",
    )
    assert [fence.access.space for fence in fences] == [FLAT, LDS, GLOBAL, FLAT]


def test_calls():
    call, register, assembly, store = body(
        r"""call void @llvm.assume(i1 true) [ "align"(ptr addrspace(1) %p, i64 16) ]
        %a = tail call fastcc range(i8 1, 5) i8 @"a (b), \22c"(i8 signext 3, ptr byval({ i8, i8 }) null)
            [ "x"(i32 1) ]
        %b = call i64 @llvm.read_register.i64(metadata !0)
        %c = call i32 asm sideeffect "v_mov_b32 $0, $1\0A; (, !", "=v,v"(i32 %i)
        %d = call i32 @llvm.expect.i32(i32 %i, i32 0)
        store i32 %d, ptr addrspace(1) %p""",
        r'declare i8 @"a (b), \22c"(i8, ptr) !0 = !{!"exec"}',
    )
    assert (call.args[0].name, call.known.range) == ('a (b), "c', (1, 5))
    first, second = call.detail.params
    assert (first, str(second.byval)) == (Parameter(signext=True), "{ i8, i8 }")
    assert (register.op.name, register.args, register.detail.metadata) == (
        "llvm.read_register",
        [],
        ("exec",),
    )
    assert (assembly.detail.text, assembly.detail.constraints) == ("v_mov_b32 $0, $1\n; (, !", "=v,v")
    assert store.args[1].op.name == "param"


def test_every_amdgcn_intrinsic_keeps_its_name():
    header = Path("/usr/include/llvm-22/llvm/IR/IntrinsicsAMDGPU.h")
    if not header.exists():
        missing("llvm-22-dev is not installed")
    names = re.findall(r"// llvm\.(amdgcn\.\S+)", header.read_text())
    kept = [f"llvm.{name}" for name in names if ".image." not in name and ".interp." not in name]
    assert len(kept) > 500
    assert [find_intrinsic(name).name for name in kept] == kept
    assert [find_intrinsic(f"{name}.v8f32.i32").name for name in kept] == kept


def test_blocks_out_of_order_unreachable_and_joined_twice():
    function = read("""
    define i32 @f(i32 %0, i1 %"a, b") {
      br label %"the definition"
    use:
      %sum = add i32 %late, 1
      br i1 %"a, b", label %end, label %end
    dead:
      br label %end
    "the definition":
      %late = add i32 %0, 2
      switch i32 %late, label %use [ i32 -1, label %end i32 4, label %use i32 5, label %end ]
    end:
      %r = phi i32 [ %sum, %use ], [ %sum, %use ], [ 0, %dead ],
        [ 7, %"the definition" ], [ 7, %"the definition" ]
      ret i32 %r
    }""").functions["f"]
    verify_function(function)
    assert [block.name for block in function.blocks] == ["1", "the definition", "use", "end"]
    assert values(function, "switch")[0].detail == ((0xFFFFFFFF, 1), (4, 0), (5, 1))


def test_initialisers_and_aliases():
    module = read(r"""
    @text = private addrspace(4) constant [4 x i8] c"a\22\\\00"
    @zeros = addrspace(1) global [9 x i32] zeroinitializer, align 64
    @second = alias i32, getelementptr (i8, ptr addrspace(1) @zeros, i64 4)
    @mixed = addrspace(1) global { i8, ptr, <{ i8, half }>, <3 x i1>, ptr addrspace(3) } { i8 -1,
      ptr addrspacecast (ptr addrspace(1) @second to ptr), <{ i8, half }> <{ i8 2, half 1.0 }>,
      <3 x i1> <i1 1, i1 0, i1 1>, ptr addrspace(3) addrspacecast (ptr null to ptr addrspace(3)) }
    @llvm.used = appending global [1 x ptr] [ptr addrspacecast (ptr addrspace(4) @text to ptr)]""")
    text, zeros, mixed = module.globals.values()
    assert (text.data, text.constant, text.exported) == (b'a"\\\0', True, True)
    assert (zeros.data, zeros.size, zeros.align) == (None, 36, 64)
    assert (mixed.data, mixed.pointers) == (struct.pack("<b15xbebi", -1, 2, 1.0, 5, -1), [(8, "zeros", 4)])


def test_tables_of_numbers():
    module = read("""
    @a = addrspace(4) constant [3 x i16] [i16 -1, i16 0, i16 258]
    @b = addrspace(4) constant [2 x float] [float -1.5e3, float 0x7FF0000000000000]
    @c = addrspace(4) constant [2 x i16] [i16 1, i16 undef]""")
    expected = [struct.pack("<3h", -1, 0, 258), struct.pack("<2f", -1500, math.inf), b"\1\0\0\0"]
    assert [each.data for each in module.globals.values()] == expected


def test_what_a_module_and_a_kernel_say_of_themselves():
    module = read("""
    define amdgpu_kernel void @k() "amdgpu-flat-work-group-size"="1,128" !reqd_work_group_size !0 { ret void }
    define internal signext i8 @f() "a b"="c, d" { ret i8 0 }
    !0 = !{i32 8, i32 4, i32 2}
    !llvm.module.flags = !{!1}
    !1 = !{i32 1, !"amdhsa_code_object_version", i32 600}
    !llvm.printf.fmts = !{!2}
    !2 = !{!"1:1:4:%d, ok"}""")
    kernel, function = module.functions.values()
    assert (module.version, module.printf_formats) == (6, ["1:1:4:%d, ok"])
    assert (kernel.kernel, kernel.required_workgroup_size, kernel.max_workgroup_size) == (True, (8, 4, 2), 64)
    assert (function.exported, function.returned) == (False, Parameter(signext=True))
    assert function_attributes('{ "a b"="c, d" }') == {"a b": "c, d"}


def in_function(instruction, rest=""):
    return f"define void @f(ptr %p) {{ {instruction} ret void }} {rest}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("define amdgpu_ps void @f() { ret void }", "graphics calling convention amdgpu_ps"),
        ("define x86_stdcallcc void @f() { ret void }", "calling convention x86_stdcallcc"),
        ("define void @f(...) { musttail call void (...) @f(...) ret void }", "through musttail"),
        (
            in_function("%x = load x86_fp80, ptr %p"),
            r"in function @f: the type x86_fp80 .*\n  %x = load x86_fp80",
        ),
        (in_function("load <vscale x 2 x i32>, ptr %p"), "the type <vscale x 2 x i32>"),
        (in_function("call i32 @llvm.nvvm.read.ptx.sreg.tid.x()"), r"sreg\.tid\.x belongs to another target"),
        (
            in_function(
                "call float @llvm.amdgcn.image.load.1d(i32 1, i32 0, <8 x i32> poison, i32 0, i32 0)"
            ),
            "image intrinsic",
        ),
        (
            "declare i32 @llvm.OpenCL.sampler.get.resource.id(i32)\n"
            + in_function("call i32 @llvm.OpenCL.sampler.get.resource.id(i32 0)"),
            "image intrinsic",
        ),
        (in_function("call void @llvm.amdgcn.kill(i1 true)"), "graphics shaders"),
        ("@v = addrspace(3) global i32 1", "LDS variable cannot have an initial value"),
        (
            "@v = addrspace(3) global i32 poison @p = global ptr addrspace(3) @v",
            "cannot hold the address of @v",
        ),
        ("@v = thread_local global i32 1", "thread_local"),
        ('module asm "s_nop 0"', "module-level assembly"),
        ('define void @f() "amdgpu-flat-work-group-size"="big" { ret void }', "MIN,MAX"),
    ],
)
def test_what_is_refused_is_named(text, message):
    with pytest.raises(CompileError, match=message):
        read(text)


def test_an_error_quotes_the_source_line():
    text = """
    define void @f(ptr %p) !dbg !3 {
        #dbg_value(ptr %p, !6, !DIExpression(), !5)
      %x = load x86_fp80, ptr %p, !dbg !5
      ret void
    }
    !llvm.module.flags = !{!0}
    !llvm.dbg.cu = !{!1}
    !0 = !{i32 2, !"Debug Info Version", i32 3}
    !1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2)
    !2 = !DIFile(filename: "a, b.hip", directory: ".")
    !3 = distinct !DISubprogram(name: "f", file: !2, line: 1, unit: !1, type: !7, spFlags: DISPFlagDefinition)
    !4 = distinct !DILexicalBlock(scope: !3, file: !2, line: 2)
    !5 = !DILocation(line: 12, column: 5, scope: !4)
    !6 = !DILocalVariable(name: "p", scope: !3)
    !7 = !DISubroutineType(types: !{})"""
    with pytest.raises(CompileError) as error:
        read(text)
    assert str(error.value).split("\n") == [
        "a, b.hip:12:5: in function @f: the type x86_fp80 is not supported",
        "  %x = load x86_fp80, ptr %p, align 16",
    ]


def test_an_expression_in_a_vector_of_odd_elements():
    text = "@h = global i8 0 @g = global <2 x i12> <i12 -1, i12 ptrtoint (ptr {} to i12)>"
    assert read(text.format("getelementptr (i8, ptr null, i64 9)")).globals["g"].data == b"\xff\x9f\0\0"
    with pytest.raises(CompileError, match="ptrtoint is not supported in an initialiser"):
        read(text.format("@h"))


def test_a_numbered_variable_is_not_the_one_named_by_that_number():
    variables = read('@0 = global i8 1 @"0" = global i8 2').globals
    assert {name: each.data for name, each in variables.items()} == {"__unnamed_0": b"\1", "0": b"\2"}


def test_a_value_in_unreachable_code_may_be_passed_through_to_itself():
    ir = """define amdgpu_kernel void @k(ptr addrspace(1) %p) {
      br label %first
    dead:
      %a = call i32 @llvm.expect.i32(i32 %b, i32 1)
      %b = call i32 @llvm.expect.i32(i32 %a, i32 1)
      store i32 %b, ptr addrspace(1) %p
      ret void
    second:
      %d = call i32 @llvm.expect.i32(i32 %c, i32 1)
      store i32 %d, ptr addrspace(1) %p
      ret void
    first:
      %c = add i32 40, 2
      br label %second
    }"""
    out = np.zeros(1, np.int32)
    code = llvm2amd.compile(ir, "gfx942", optimize_ir=False)
    llvm2amd.launch(code, "k", 1, 1, [out], device="emulator")
    assert out[0] == 42
