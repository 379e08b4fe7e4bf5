"""The `llvm2amd` command."""

import io
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import llvm2amd
from llvm2amd.cli import COMMANDS, main
from llvm2amd.target import host
from tests.support.tools import ROOT

EXAMPLE = ROOT / "examples/vadd.ll"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copy(EXAMPLE, tmp_path / "in.ll")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(host, "TOPOLOGY", tmp_path / "no GPUs")


@pytest.fixture
def run(capsys):
    def run(line):
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return (status, *capsys.readouterr())

    return run


def files():
    return sorted(path.name for path in Path().iterdir())


def test_the_default_output_and_target(run):
    status, out, err = run("in.ll")
    assert (status, out) == (0, "")
    assert "note: compiling for gfx950" in err
    assert Path("in.hsaco").read_bytes() == bytes(llvm2amd.compile(EXAMPLE, "gfx950"))


@pytest.mark.parametrize(
    ("flags", "target", "options"),
    [
        ("-mcpu=gfx1201", "gfx1201", {}),
        ("--target gfx942:xnack- -O0", "gfx942:xnack-", {"opt_level": 0}),
        (
            "-mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -filetype=obj -O2",
            "gfx942",
            {"opt_level": 2, "relocatable": True},
        ),
        ("-target amdgcn-amd-amdhsa -x ir -mcpu=gfx942 -Os -g -g3 -nogpulib", "gfx942", {"opt_level": 2}),
        ("-mcpu=gfx1100 -mwavefrontsize64 -mcumode", "gfx1100", {"features": "+wavefrontsize64,+cumode"}),
        ("-mcpu=gfx1100 -mwavefrontsize64 -mcumode -mno-wavefrontsize64 -mno-cumode", "gfx1100", {}),
        (
            "-c --target=amdgcn-amd-amdhsa -mcpu=mi300x -mcode-object-version=5",
            "gfx942",
            {"code_object_version": 5, "relocatable": True},
        ),
        ("--offload-arch=gfx1201 -mattr=+wavefrontsize64", "gfx1201", {"features": "+wavefrontsize64"}),
        ("-mcpu=gfx942 -mattr=-xnack --flush-denormals", "gfx942:xnack-", {"flush_denormals": True}),
    ],
)
def test_flags_as_llc_and_clang_users_type_them(run, flags, target, options):
    assert run(f"{flags} in.ll -o out.co") == (0, "", "")
    assert Path("out.co").read_bytes() == bytes(llvm2amd.compile(EXAMPLE, target, **options))


def test_assembly_and_ir(run):
    assert run("compile -S -mcpu=gfx950 in.ll")[0] == run("--emit-llvm -mcpu=gfx950 in.ll")[0] == 0
    assert Path("in.s").read_text() == llvm2amd.compile(EXAMPLE, "gfx950").asm
    assert "target datalayout" in Path("in.linked.ll").read_text()


def test_objects_and_bitcode(run):
    assert run("-c -mcpu=gfx942,gfx1100 -j1 in.ll")[0] == run("-emit-llvm -c -mcpu=gfx942 in.ll")[0] == 0
    assert files() == ["in.gfx1100.o", "in.gfx942.o", "in.linked.bc", "in.ll"]
    assert Path("in.gfx942.o").read_bytes() == bytes(llvm2amd.compile(EXAMPLE, "gfx942", relocatable=True))
    assert Path("in.linked.bc").read_bytes().startswith(b"BC")
    assert list(llvm2amd.compile(Path("in.linked.bc"), "gfx942").kernels) == ["vadd"]


def test_native_is_this_machines_gpu(run):
    (host.TOPOLOGY / "1").mkdir(parents=True)
    (host.TOPOLOGY / "1/properties").write_text("gfx_target_version 110000\n")
    assert run("-mcpu=native in.ll") == (0, "", "")
    assert Path("in.hsaco").read_bytes() == bytes(llvm2amd.compile(EXAMPLE, "gfx1100"))


def test_standard_input_goes_to_standard_output(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(EXAMPLE.read_bytes())))
    assert run("-S -mcpu=gfx950 -") == (0, llvm2amd.compile(EXAMPLE, "gfx950").asm, "")


def test_python_dash_m():
    command = [sys.executable, "-m", "llvm2amd", "-mcpu=gfx950", "in.ll", "-o", "-"]
    done = subprocess.run(command, capture_output=True, check=True)
    assert (done.stdout, done.stderr) == (bytes(llvm2amd.compile(EXAMPLE, "gfx950")), b"")


def test_a_name_that_the_terminal_cannot_show_is_escaped():
    llvm2amd.compile(EXAMPLE.read_text().replace("@vadd", '@"größe"'), "gfx950").save("in.hsaco")
    command = [sys.executable, "-m", "llvm2amd", "disasm", "in.hsaco"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stderr) == (0, b"")
    assert rb"gr\xf6\xdfe" in done.stdout


def test_bad_input_leaves_the_old_output(run):
    Path("in.ll").write_text("\n  defne")
    Path("in.hsaco").write_text("old")
    status, _, err = run("-mcpu=gfx950 in.ll")
    assert status == 1
    assert err.startswith("llvm2amd: error: in.ll:2:3: ")
    assert (files(), Path("in.hsaco").read_text()) == (["in.hsaco", "in.ll"], "old")


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("missing.ll", 1, "cannot read missing.ll"),
        (".", 1, "Is a directory"),
        ("in.ll -o no/folder/out", 1, "no/folder/out: No such file"),
        ("--print-device-libs --rocm-path .", 1, "no ocml.bc under ."),
        ("", 2, "name a file"),
        ("in.ll -o folder/", 2, "folder/, which does not exist"),
        ("- -o .", 2, "must name a file"),
        ("-O2 explain in.ll", 2, "a command comes before the options"),
        ("in.ll -O7", 2, "invalid choice"),
        ("in.ll -x hip", 2, "invalid choice"),
        ("in.ll -mcpu=native", 2, "native needs a supported GPU"),
        ("in.ll -c --bundle", 2, "does not go with -c"),
        ("cc", 2, "name a compiler"),
        ("in.ll --frobnicate", 2, "unrecognized"),
        ("in.ll -mcpu=gfx9500", 2, "did you mean gfx950"),
        ("in.ll -o ./in.ll", 2, "would be overwritten"),
        ("in.ll --reproducer in.ll", 2, "would be overwritten"),
    ],
)
def test_errors(run, line, status, message):
    got, out, err = run(line)
    assert (got, out) == (status, "")
    assert message in err
    assert (files(), Path("in.ll").read_bytes()) == (["in.ll"], EXAMPLE.read_bytes())


def test_version(run):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert run("--version") == (0, f"llvm2amd {version} (pure Python)\n", "")


def test_listings(run):
    assert re.search(r"^gfx1201 +RDNA4 +32 ", run("--list-targets")[1], re.MULTILINE)
    Path("ocml.bc").touch()
    assert re.search(r"ockl\.bc +\(missing\)\n.*ocml\.bc\n", run("--print-device-libs --rocm-path .")[1])


def test_looking_inside(run):
    last = run("--list-passes")[1].splitlines()[-1].split()[0]
    status, out, err = run(f"in.ll -mcpu=gfx950 --print-after={last} --time-passes --verify-each")
    assert status == 0
    assert "vadd" in out + err
    assert re.search(rf"ms +{last}\n", err)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_documented(run, command):
    page = (ROOT / "docs/command-line.md").read_text()
    flags = set(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", run(f"{command} --help")[1])) - {"-h"}
    assert [flag for flag in sorted(flags) if f"`{flag}" not in page] == []


@pytest.mark.parametrize(
    ("line", "status", "error"),
    [
        ("- -o out.hsaco <&-", 1, "llvm2amd: error: standard input: it is closed\n"),
        ("in.ll -S -o - >&-", 1, "llvm2amd: error: standard output: it is closed\n"),
        ("in.ll -o out.hsaco <&- >&-", 0, ""),
    ],
)
def test_a_closed_stream_matters_only_if_it_is_used(line, status, error):
    command = ["sh", "-c", f'"$0" -m llvm2amd -mcpu=gfx950 {line}', sys.executable]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (status, error)
    assert files() == ["in.ll", *["out.hsaco"] * (status == 0)]
