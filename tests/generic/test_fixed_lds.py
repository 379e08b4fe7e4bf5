"""IR that says where its LDS is, as it does after LLVM's own layout."""

import numpy as np
import pytest

import llvm2amd
from tests.machine.one_wave import TARGETS, builds
from tests.support.reference import TRIPLE, llvm_build
from tests.support.tools import run

HEAD = """
@shared = internal addrspace(3) global [64 x i32] poison
@own = internal addrspace(3) global [70 x i32] poison
@rest = external addrspace(3) global [0 x i32]
define internal i32 @fill(i32 %id) noinline {
  %here = getelementptr i32, ptr addrspace(3) @shared, i32 %id
  %there = getelementptr i32, ptr addrspace(3) @rest, i32 %id
  %before = load i32, ptr addrspace(3) %there
  store i32 %id, ptr addrspace(3) %here
  store i32 100, ptr addrspace(3) %there
  ret i32 %before
}"""
KERNEL = """
define amdgpu_kernel void @{name}(ptr addrspace(1) %out) {{
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %third = getelementptr i32, ptr addrspace(3) @{third}, i32 %id
  %here = getelementptr i32, ptr addrspace(3) @shared, i32 %id
  %there = getelementptr i32, ptr addrspace(3) @rest, i32 %id
  store i32 20000, ptr addrspace(3) %third
  store i32 3000, ptr addrspace(3) %there
  %a = call i32 @fill(i32 %id)
  %b = load i32, ptr addrspace(3) %here
  %c = load i32, ptr addrspace(3) %there
  %d = load i32, ptr addrspace(3) %third
  %ab = add i32 %a, %b
  %cd = add i32 %c, %d
  %sum = add i32 %ab, %cd
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %sum, ptr addrspace(1) %at
  ret void
}}"""
FIXED = "@fixed = addrspace(3) global [{} x i8] poison, !absolute_symbol !{{i32 64, i32 {}}}\n"
ADDRESSES = """
@free = addrspace(3) global i32 poison
define amdgpu_kernel void @k(ptr addrspace(1) %out) {attributes} {{
  %second = getelementptr i32, ptr addrspace(1) %out, i32 1
  store ptr addrspace(3) @fixed, ptr addrspace(1) %out
  store ptr addrspace(3) @free, ptr addrspace(1) %second
  ret void
}}"""


def output(code, kernel, **options):
    out = np.zeros(32, np.int32)
    llvm2amd.launch(code, kernel, 1, 32, [out], device="emulator", **options)
    return out


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("strategy", ["table", "module", "hybrid"])
def test_llvms_layout_is_kept(target, strategy):
    text = HEAD + KERNEL.format(name="large", third="own") + KERNEL.format(name="small", third="rest")
    flags = ["-passes=amdgpu-lower-module-lds", f"-amdgpu-lower-module-lds-strategy={strategy}"]
    laid_out = run("opt-22", "-S", f"-mtriple={TRIPLE}", *flags, input=text).decode()
    assert "llvm.amdgcn.lds.kernel.id" in laid_out
    for code in (llvm_build(laid_out, target, 0), *builds(laid_out, target)):
        np.testing.assert_array_equal(output(code, "large", dynamic_lds=128), 23100 + np.arange(32))
        np.testing.assert_array_equal(output(code, "small", dynamic_lds=128), 3200 + np.arange(32))


@pytest.mark.parametrize(("attributes", "free"), [("", 80), ('"amdgpu-lds-size"="200,4096"', 200)])
def test_other_variables_go_above_what_is_reserved(attributes, free):
    code = llvm2amd.compile(FIXED.format(16, 65) + ADDRESSES.format(attributes=attributes), "gfx942")
    assert list(output(code, "k")[:2]) == [64, free]
    assert code.kernels["k"].lds_bytes == free + 4


def test_a_kernel_without_variables_gets_what_it_reserves():
    text = 'define amdgpu_kernel void @k() "amdgpu-lds-size"="{}" {{ ret void }}'
    assert llvm2amd.compile(text.format(256), "gfx942").kernels["k"].lds_bytes == 256
    with pytest.raises(llvm2amd.CompileError, match="needs 70000 bytes of LDS"):
        llvm2amd.compile(text.format(70000), "gfx942")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FIXED.format(16, 128) + ADDRESSES.format(attributes=""), "must give an LDS variable one address"),
        (FIXED.format(0, 65) + ADDRESSES.format(attributes=""), "@free needs an address too"),
        (FIXED.format(16, 65) + ADDRESSES.format(attributes='"amdgpu-lds-size"="lots"'), "not 'lots'"),
        (
            HEAD
            + KERNEL.format(name="large", third="own").replace(
                ") {", ") !llvm.amdgcn.lds.kernel.id !{i32 0} {"
            )
            + KERNEL.format(name="small", third="rest"),
            "@fill: it needs the size of its kernel's LDS",
        ),
    ],
    ids=["range", "dynamic", "size", "numbered"],
)
def test_a_layout_that_cannot_be_kept_is_refused(text, message):
    with pytest.raises(llvm2amd.CompileError, match=message):
        llvm2amd.compile(text, "gfx942", opt_level=0)
