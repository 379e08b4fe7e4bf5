"""Front ends' habits are accepted, and what the code generator gets is in one dialect."""

import re

import pytest

import llvm2amd
from llvm2amd import CompileError
from llvm2amd.codeobject.reader import read_code_object
from llvm2amd.llvm.messages import Source
from llvm2amd.llvm.source import read_source
from llvm2amd.llvm.stated import has_unpaired_accumulators, is_optimized
from tests.devlibs.kernels import prepared
from tests.support.corpus import case

EMPTY = "define amdgpu_kernel void @k() {\n  ret void\n}\n"
DEBUG_FLAG = '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}\n'


def flag(version):
    return f'!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !"amdhsa_code_object_version", i32 {version}00}}\n'


@pytest.mark.parametrize(
    "header",
    [
        "",
        'target triple = "unknown-unknown-unknown"\ntarget datalayout = ""\n',
        'target triple = "x86_64-unknown-linux-gnu"\n',
        'source_filename = "a"\ntarget triple = "amdgpu9.50-amd-amdhsa"\n',
    ],
)
def test_the_triple_and_layout_become_ours_before_alignments_are_chosen(header):
    text = prepared(
        header + EMPTY + "define i64 @f(i64* %p) { %x = load i64, i64* %p ret i64 %x }", opt_level=0
    )
    assert 'target triple = "amdgcn-amd-amdhsa"' in text
    assert "load i64, ptr %p, align 8" in text


def test_ir_for_another_machine_is_refused():
    with pytest.raises(CompileError, match="is for nvptx64-nvidia-cuda"):
        prepared('target triple = "nvptx64-nvidia-cuda"\ndefine void @f() { ret void }')


def test_flat_allocas_move_to_private_memory():
    ir = """define void @f(i32 %n) {
        %1 = alloca i32  ; not addrspace(5)
        %"a = b" = alloca [4 x i8], i32 %n, align 16
        %kept = alloca i32, addrspace(5)
        call void @llvm.lifetime.start.p0(i64 4, ptr %1)
        store i32 1, ptr %1
        ret void }"""
    text = prepared(ir, opt_level=0)
    assert len(re.findall(r"= alloca .*addrspace\(5\)", text)) == 3
    assert re.findall(r"(%.*) = addrspacecast", text) == ["%1", '%"a = b"']


def test_oddly_named_and_undeclared_intrinsics():
    ir = "define float @f(float %x) { %y = call float @llvm.exp2.float(float %x) ret float %y }"
    assert "call float @llvm.exp2.f32(" in prepared(ir, opt_level=0)


def test_the_middle_end_optimises_for_the_chosen_target():
    ir = """define i32 @f() #0 { %n = call i32 @llvm.amdgcn.wavefrontsize() ret i32 %n }
        attributes #0 = { "target-cpu"="gfx942" "target-features"="+mai-insts" }"""
    assert "ret i32 32" in prepared(ir, "gfx1201")
    assert "ret i32 64" in prepared(ir, "gfx950")


@pytest.mark.parametrize(
    ("options", "runs"), [({}, True), ({"opt_level": 0}, False), ({"optimize_ir": False}, False)]
)
def test_when_the_middle_end_runs(options, runs):
    assert ("alloca" not in prepared(case("llvmlite/shared_window").ir, **options)) == runs


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("hip/sgemm_tiled", True),
        ("triton/matmul_f16.gfx950", True),
        ("hip/mandelbrot_O0", False),
        ("tinygrad/conv3x3", False),
        ("llvmlite/vadd", False),
        ("mlir/matmul_vector", False),
    ],
)
def test_optimised_input_is_recognised(name, expected):
    assert is_optimized(read_source(case(name).path)) == expected


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("%c = icmp eq i32 %i, 64\n  br i1 %c, label %a, label %b, !llvm.loop !1", False),
        ("%s = phi float [ 0.0, %a ]\n" * 16, True),
        ("%s = phi float [ 0.0, %a ]\n" * 16 + "%t = phi <2 x float> [ poison, %a ]", False),
    ],
)
def test_what_is_worth_optimising_again(lines, expected):
    assert has_unpaired_accumulators(Source("lines", lines)) == expected


@pytest.mark.parametrize(
    ("flags", "target", "asked", "version"),
    [
        ("", "gfx950", None, 5),
        (DEBUG_FLAG, "gfx950", 4, 4),
        (flag(6), "gfx950", None, 6),
        (flag(6), "gfx950", 4, 4),
        (flag(4).replace("!llvm", "; !llvm"), "gfx950", None, 5),
        (flag(4).replace("!llvm", "; !llvm"), "gfx950", 6, 6),
        (flag(4).replace("!llvm", "; !llvm").replace("!0 =", "; !0 ="), "gfx950", 6, 6),
        (flag(4).replace("!{", "!{ ").replace("\n", "\r\n"), "gfx950", None, 4),
        (flag(5), "gfx11-generic", None, 6),
    ],
)
def test_the_code_object_version_is_left_as_the_module_flag(flags, target, asked, version):
    text = prepared(EMPTY + flags, target, code_object_version=asked)
    assert re.findall(r'"amdhsa_code_object_version", i32 (\d+)', text) == [f"{version}00"]


def test_hidden_arguments_laid_out_for_another_version_are_refused():
    with pytest.raises(CompileError, match="cannot become version 4"):
        prepared(case("hip/smoke_vadd").ir, code_object_version=4)


def test_opencls_callable_copy_of_a_kernel_is_dropped():
    assert "__clang_ocl_kern_imp" not in prepared(case("opencl/fir_constant").ir)


def machine_code(code, name):
    image = read_code_object(bytes(code))
    return bytes(image.read(image.symbols[name].address, image.symbols[name].size))


def test_debug_information_changes_no_code():
    plain, debug = (llvm2amd.compile(case(name).ir, "gfx950") for name in ("hip/nbody", "hip/nbody_g"))
    assert machine_code(plain, "nbody") == machine_code(debug, "nbody")


def test_a_path_may_be_spelt_by_a_subclass_of_str(tmp_path):
    class Spelling(str):
        pass

    class Place:
        def __fspath__(self):
            return Spelling(tmp_path / "k.ll")

    text = "define amdgpu_kernel void @k() {\n ret void\n}"
    (tmp_path / "k.ll").write_text(text)
    assert bytes(llvm2amd.compile(Place(), "gfx942")) == bytes(llvm2amd.compile(text, "gfx942"))
