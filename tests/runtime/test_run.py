"""`llvm2amd run`."""

import io
import re
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from tqdm import tqdm

import llvm2amd
from tests.support.tools import ROOT

RUN = "run in.ll -mcpu=gfx942 --block 4"
RACY = """
define amdgpu_kernel void @racy(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  store i32 %id, ptr addrspace(1) %out
  ret void
}
"""
ECHO = """
define amdgpu_kernel void @echo(ptr addrspace(1) %out, half %h, i64 %n, float %f) {
  %wide = fpext half %h to float
  %whole = sitofp i64 %n to float
  %sum = call float @llvm.fma.f32(float %wide, float %whole, float %f)
  store float %sum, ptr addrspace(1) %out
  ret void
}
@text = addrspace(4) constant [7 x i8] c"n = %d\\00"
declare i32 @printf(ptr addrspace(4), ...)
define amdgpu_kernel void @say(i32 %n) {
  call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @text, i32 %n)
  ret void
}
"""


@pytest.fixture(autouse=True)
def files(command):
    shutil.copy(ROOT / "examples/vadd.ll", "in.ll")
    np.save("a.npy", np.arange(4, dtype=np.float32))
    np.save("b.npy", np.ones((2, 2), np.float32))


def test_changed_arrays_are_printed_and_their_files_left_alone(command):
    assert command(f"{RUN} a.npy b.npy zeros:f32:4 4") == (
        0,
        "argument 2 (zeros:f32:4):\n[1. 2. 3. 4.]\n",
        "",
    )
    assert command(f"{RUN} a.npy b.npy a.npy 4")[1] == "argument 0 (a.npy):\n[1. 2. 3. 4.]\n"
    assert np.load("a.npy").tolist() == [0, 1, 2, 3]


def test_saving(command):
    assert command("run in.ll a.npy a.npy --grid 2,1 out.npy=zeros:f32:2x2 --block 2 3 -mcpu=gfx1201")[
        :2
    ] == (0, "")
    assert np.load("out.npy").tolist() == [[0, 2], [4, 0]]
    assert command(f"{RUN} --in-place a.npy a.npy b.npy i32:4") == (0, "", "")
    assert np.load("b.npy").tolist() == [[0, 2], [4, 6]]


def test_scalars_and_printf(command):
    Path("in.ll").write_text(ECHO)
    run = "run in.ll --device emulator:gfx1201 --runtime opencl"
    assert command(f"{run} --kernel echo zeros:f32:1 f16:-0.5 -6 1e2")[1:] == (
        "argument 0 (zeros:f32:1):\n[103.]\n",
        "",
    )
    assert command(f"{run} --kernel say 0x10") == (0, "n = 16", "")
    status, _, err = command(f"{run} 1")
    assert status == 2
    assert "choose a kernel with --kernel; the code has: echo, say" in err


def test_on_a_gpu_it_compiles_for_that_gpu_or_takes_a_bundle(machine, calls, command, vadd):
    Path("in.hsaco").write_bytes(llvm2amd.bundle(vadd.values()))
    machine.plug_in("gfx1201")
    for loads, name in enumerate(("in.ll", "in.hsaco"), 1):
        status, out, err = command(f"run {name} --device hip --block 4 a.npy b.npy zeros:f32:4 4")
        assert (status, err, calls["hipModuleLoadData"]) == (0, "", loads)
        assert "[1. 2. 3. 4.]" in out


def test_a_target_for_compiled_code_is_not_ignored(command, vadd):
    vadd["gfx942"].save("in.hsaco")
    status, _, err = command("run in.hsaco -mcpu=gfx1201 a.npy a.npy a.npy 4")
    assert status == 2
    assert "already compiled" in err


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("a.npy b.npy", 1, "takes 4 arguments, but got 2"),
        ("a.npy b.npy out.npy=zeros:f32:3 4", 1, "outside argument 2"),
        ("missing.npy", 1, "missing.npy: No such file"),
        ("text.npy", 1, "text.npy is not an array that a kernel can take"),
        ("objects.npy", 1, "objects.npy is not an array that a kernel can take"),
        ("zeros:f8:4", 2, "cannot read the argument 'zeros:f8:4'"),
        ("out.npy=3", 2, "cannot read the argument"),
        ("u8:256", 2, "out of range"),
        ("f16:1e9", 2, "out of range"),
        ("--reproducer in.ll", 2, "would be overwritten"),
        ("--grid two", 2, "invalid dimensions"),
        ("--device emulator:gfx1201", 1, "the code is for gfx942, but the device is gfx1201"),
        ("--device emulator:gfx9", 1, "unknown target"),
    ],
)
def test_errors(command, arguments, status, message):
    Path("text.npy").write_text("1 2 3")
    np.save("objects.npy", np.array([{}]))
    got, out, err = command(f"{RUN} {arguments}")
    assert (got, out, Path("out.npy").exists()) == (status, "", False)
    assert message in err


def test_sanitize_stops_at_a_race(command):
    line = "run in.ll -mcpu=gfx942 --block 128 --grid 2"
    Path("in.ll").write_text(RACY)
    assert command(f"{line} zeros:i32:1")[0] == 0
    status, _, error = command(f"{line} zeros:i32:1 --sanitize")
    assert status == 1 and "data race on argument 0 (out)" in error and "The other write:" in error


def test_a_terminal_shows_progress(command, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    bar = partial(tqdm, file=(screen := Terminal()), mininterval=0)
    monkeypatch.setattr("llvm2amd.cli.run.tqdm", bar)
    line = f"{RUN} --grid 1000 a.npy a.npy zeros:f32:4 4"
    assert command(line)[0] == 0 and not screen.getvalue().strip()
    monkeypatch.setattr("llvm2amd.cli.run._QUIET_SECONDS", 0)
    assert command(line)[0] == 0
    assert re.search(r"512/1000 .* [\d,]+ instructions", screen.getvalue())


def test_zeros_are_a_new_array_each_time(command):
    status, printed, _ = command(f"{RUN} a.npy zeros:f32:4 zeros:f32:4 4")
    assert (status, printed) == (0, "argument 2 (zeros:f32:4):\n[0. 1. 2. 3.]\n")


@pytest.mark.parametrize(
    "words, message",
    [
        ("a.npy b.npy zeros:f32:4 4 --explain-html a.npy", "a.npy is an input"),
        ("a.npy o.npy=b.npy o.npy=zeros:f32:4 4", "2 results would be written to"),
    ],
)
def test_no_result_replaces_an_array(command, words, message):
    status, _, error = command(f"{RUN} {words}")
    assert status and message in error
    assert np.load("a.npy").tolist() == [0, 1, 2, 3]


def test_a_binary_is_not_explained_for_a_launch_that_cannot_start(command):
    llvm2amd.compile(ROOT / "examples/vadd.ll", "gfx942").save("k.hsaco")
    status, _, error = command("explain k.hsaco --dynamic-lds 999999")
    assert status and "999,999 bytes of LDS" in error
