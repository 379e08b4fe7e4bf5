"""printf prints what C's would, through both runtimes' protocols."""

import numpy as np
import pytest

import llvm2amd
from llvm2amd import CompileError
from tests.devlibs.kernels import prepared
from tests.support.corpus import case


def string(name, text):
    data = text.encode() + b"\0"
    escaped = "".join(f"\\{byte:02X}" for byte in data)
    return f'@{name} = private addrspace(4) constant [{len(data)} x i8] c"{escaped}"\n'


def kernel(format_, arguments="", parameters=""):
    return f"""{string("format", format_)}{string("word", "four")}
        declare i32 @printf(ptr, ...)
        define amdgpu_kernel void @k({parameters}) {{
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %start = getelementptr i8, ptr addrspace(4) @format, i32 0
          %flat = addrspacecast ptr addrspace(4) %start to ptr
          call i32 (ptr, ...) @printf(ptr %flat{arguments})
          ret void
        }}"""


def printed(ir, block=1, args=(), target="gfx950", **options):
    code = llvm2amd.compile(ir, target, **options)
    return llvm2amd.launch(code, "k", 1, block, args, device="emulator").stdout


MANY = "".join(f", i32 {number}" for number in range(9))
EXAMPLES = [
    ("no arguments: 100%%\n", "", "no arguments: 100%\n"),
    ("%d %u %ld %c é\n", ", i8 -3, i16 -1, i64 -5000000000, i32 65", "-3 65535 -5000000000 A é\n"),
    ("%.2f %g %e\n", ", float 1.5, half 0xH4000, double 0.125", "1.50 2 1.250000e-01\n"),
    ("%d [%6s] %d\n", ", i32 1, ptr addrspace(4) @word, i32 2", "1 [  four] 2\n"),
    ("%d" * 9 + "\n", MANY, "012345678\n"),
]


@pytest.mark.parametrize("runtime", ["hip", "opencl"])
@pytest.mark.parametrize(("format_", "arguments", "expected"), EXAMPLES)
def test_formats(libraries, runtime, format_, arguments, expected):
    assert printed(kernel(format_, arguments), runtime=runtime) == expected


@pytest.mark.parametrize("runtime", ["hip", "opencl"])
@pytest.mark.parametrize(
    ("target", "version", "opt_level"), [("gfx942", 4, 3), ("gfx1201", 5, 0), ("gfx1201", 6, 3)]
)
def test_every_work_item_prints(libraries, runtime, target, version, opt_level):
    options = {"runtime": runtime, "code_object_version": version, "opt_level": opt_level}
    lines = printed(kernel("item %d\n", ", i32 %id"), 70, target=target, **options).splitlines()
    assert sorted(lines) == sorted(f"item {index}" for index in range(70))


def test_printf_declared_void():
    ir = kernel("hello\n").replace("i32 @printf", "void @printf").replace("i32 (ptr, ...)", "void (ptr, ...)")
    assert printed(ir.replace("ret void", "add i32 1, 2 ret void"), runtime="opencl") == "hello\n"


def test_hip_prints_a_string_made_at_run_time(libraries):
    ir = kernel("<%s>\n", ", ptr addrspace(1) %text", "ptr addrspace(1) %text")
    assert printed(ir, args=[np.frombuffer(b"from the host\0", np.uint8).copy()]) == "<from the host>\n"


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize(
    ("runtime", "kind"), [("hip", "hidden_hostcall_buffer"), ("opencl", "hidden_printf_buffer")]
)
def test_the_buffer_is_an_argument_only_of_kernels_that_print(libraries, runtime, kind, version):
    silent = (
        "define amdgpu_kernel void @silent(ptr addrspace(1) %p) { store i32 1, ptr addrspace(1) %p ret void }"
    )
    code = llvm2amd.compile(
        kernel("hello\n") + silent, "gfx950", runtime=runtime, code_object_version=version
    )
    having = [
        name for name, info in code.kernels.items() if kind in [arg.value_kind for arg in info.hidden_args]
    ]
    assert having == ["k"]


def test_opencl_needs_no_library(no_libraries):
    assert '!"1:2:4:8:thread %d holds %f\\\\n"' in prepared(case("mlir/printf_opencl").ir, runtime="opencl")


@pytest.mark.parametrize(
    ("ir", "runtime", "message"),
    [
        (kernel("a"), "unknown", r'printf in @k: .*runtime="hip" or "opencl" \(--runtime\)'),
        (kernel("%d %d", ", i32 1"), "hip", "takes 2 arguments, not 1"),
        (kernel("%s", ", i32 1"), "hip", "argument 1 is not a string"),
        (kernel("%v2d", ", <2 x i32> zeroinitializer"), "opencl", "argument 1 is not a scalar"),
        (kernel("%s", ", ptr %p", "ptr %p"), "opencl", "only constant strings"),
        (kernel("a", "", "ptr %p").replace("(ptr %flat", "(ptr %p"), "hip", "format is not a constant"),
        (kernel("abc").replace("@format, i32 0", "@format, i32 1"), "hip", "format is not a constant"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_refusals(ir, runtime, message):
    with pytest.raises(CompileError, match=message):
        prepared(ir, runtime=runtime)
