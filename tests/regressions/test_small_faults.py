"""Corners of the run time, the tools and the emulator that once gave a wrong answer or lost data."""

import numpy as np
import pytest

import llvm2amd
from llvm2amd.codeobject.files import write_atomically
from llvm2amd.devlibs import locate
from llvm2amd.frontends.caching import cache_key
from tests.machine.one_wave import X, check


def test_a_redirected_stream_keeps_what_it_holds(tmp_path):
    with (tmp_path / "log").open("ab", buffering=0) as log:
        log.write(b"before ")
        write_atomically(f"/dev/fd/{log.fileno()}", b"after")
    assert (tmp_path / "log").read_bytes() == b"before after"


def test_an_opencl_format_that_the_runtime_would_misread_is_refused():
    ir = r"""@text = addrspace(4) constant [6 x i8] c"a\5Cnew\00"
    declare i32 @printf(ptr addrspace(4), ...)
    define amdgpu_kernel void @k() {
      call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @text)
      ret void
    }"""
    with pytest.raises(llvm2amd.CompileError, match=r"backslash in \\n for an escape"):
        llvm2amd.compile(ir, "gfx942", runtime="opencl")


def test_the_newest_libraries_win(tmp_path):
    for version in (9, 19):
        (folder := tmp_path / f"lib/llvm/lib/clang/{version}/lib/amdgcn/bitcode").mkdir(parents=True)
        (folder / locate._MARKER).touch()
    assert locate._bitcode_under(str(tmp_path)) == str(folder)


def test_libraries_can_change_under_their_path():
    assert cache_key({"rocm_path": "rocm"}) != cache_key({"rocm_path": "rocm"})


@pytest.mark.parametrize("operation", ["v_add_f16", "v_mul_f16"])
def test_halves_saturate_in_the_overflow_mode(operation):
    body = f"""call void @llvm.amdgcn.s.setreg(i32 1473, i32 1)
    %sum = call i32 asm sideeffect "{operation} $0, $1, $1", "=v,v"(i32 {np.float16(60000).view("u2")})
    %r = and i32 %sum, 65535"""
    check(body, "gfx950", int(np.float16(65504).view("u2")))


def test_a_byte_converts_in_any_rounding_mode():
    body = """call void @llvm.set.rounding(i32 2)
    %byte = and i32 %x, 255
    %f = uitofp i32 %byte to float
    %r = bitcast float %f to i32"""
    check(body, "gfx950", (X & 255).astype("f4").view("u4"))


def test_inline_assembly_may_put_spaces_round_an_operator():
    check('%r = call i32 asm "s_mov_b32 $0, (8 / 2) | 1", "=s"()', "gfx950", 5)


def test_fields_of_a_record_go_by_any_integer():
    record = llvm2amd.to_device(np.zeros(2, "i4,f8"), device="emulator")[0]
    record.setitem(1, 3.0)
    assert record[np.int64(1)] == 3


def test_a_view_cannot_add_an_axis():
    with pytest.raises(ValueError, match="dtype that has a shape"):
        llvm2amd.to_device(np.zeros(6), device="emulator").view("2f4")


def test_a_device_array_takes_the_stream_that_it_is_given():
    stream, array = llvm2amd.Stream("emulator"), llvm2amd.to_device(np.zeros(6), device="emulator")
    assert llvm2amd.as_device_array(array, stream).stream is stream
