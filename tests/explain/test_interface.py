"""`code.explain()` and `llvm2amd explain`, as docs/explain.md describes them."""

import pickle
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import llvm2amd
from llvm2amd.cli import main
from tests.explain.kernels import PRELUDE, build, hoarding, kernel
from tests.support.tools import ROOT

VADD = ROOT / "examples/vadd.ll"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "examples").mkdir()
    shutil.copy(VADD, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_documented_commands(folder, capsys):
    for command in blocks("explain.md", "sh")[0].splitlines():
        assert main(shlex.split(command)[1:]) == 0
    out = capsys.readouterr().out
    assert "Occupancy: 8 of 8" in out
    assert re.search(r"%sum \(line \d+\) is divergent", out)
    assert (folder / "vadd.html").read_text().startswith("<!DOCTYPE html>")


def test_the_documented_python(folder, capsys):
    scope = {}
    exec(blocks("explain.md", "python")[0], scope)
    assert "== kernel @vadd on gfx950 ==" in capsys.readouterr().out
    assert scope["code"].explain(value="%inside") == blocks("explain.md", "text")[0]


def test_line_numbers_are_those_of_emit_llvm(folder, capsys):
    assert main(["examples/vadd.ll", "-mcpu=gfx950", "-emit-llvm", "-o", "-"]) == 0
    lines = capsys.readouterr().out.splitlines()
    mentions = re.findall(r"(%[\w.]+) \(line (\d+)\)", llvm2amd.compile(VADD, "gfx950").explain())
    assert mentions
    assert all(lines[int(number) - 1].startswith(f"  {name} = ") for name, number in mentions)


def test_the_page_goes_beside_the_input_and_never_over_it(folder, capsys):
    assert main(["explain", "examples/vadd.ll", "-mcpu=gfx950", "--html"]) == 0
    assert Path("examples/vadd.html").exists()
    for flags in (["-o", "examples/vadd.ll"], ["--html", "--value", "sum"]):
        with pytest.raises(SystemExit, match="2"):
            main(["explain", "examples/vadd.ll", "-mcpu=gfx950", *flags])
    assert Path("examples/vadd.ll").read_text() == VADD.read_text()


def test_an_unknown_function_is_refused(folder, capsys):
    assert main(["explain", "examples/vadd.ll", "-mcpu=gfx950", "--function", "vsub"]) == 1
    assert "no code for a function called 'vsub'; there is for vadd" in capsys.readouterr().err


def test_a_name_is_taken_in_any_of_its_spellings():
    text = (ROOT / "examples/vadd.ll").read_text().replace("%sum", '%"é 1"').replace("@vadd", '@"größe"')
    code = llvm2amd.compile(text, "gfx950")
    spellings = [("größe", "é 1"), ("@größe", "%é 1"), ('@"größe"', '%"é 1"'), (None, r'%"\C3\A9 1"')]
    (answer,) = {code.explain(function, value=value) for function, value in spellings}
    assert "is divergent" in answer
    assert "%n is an argument of the kernel, so it is uniform" in code.explain(value="n")


def test_long_lists_are_shortened_unless_asked_for():
    code = build(hoarding(20))
    assert "more (--full)" in code.explain()
    assert "more (--full)" not in code.explain(full=True)


def test_a_module_without_code():
    assert build(PRELUDE).explain() == "The module has no function with code.\n"


def test_names_cannot_reach_the_terminal_raw():
    ir = kernel("store i32 %item, ptr addrspace(1) %p").replace("@k", r'@"k\1B[2J\0A"')
    text = build(ir.replace("%p", r'%"p\1B"')).explain()
    assert r'kernel @"k\1B[2J\0A"' in text
    assert "\x1b" not in text


def test_explaining_prints_nothing_and_survives_pickling(capsys):
    code = llvm2amd.compile(VADD, "gfx950", time_passes=True, transform=lambda module: None)
    capsys.readouterr()
    assert pickle.loads(pickle.dumps(code)).explain() == code.explain()
    assert capsys.readouterr() == ("", "")


def test_a_pass_that_cannot_be_pickled_costs_only_the_explanation():
    code = llvm2amd.compile(VADD, "gfx950", passes=[llvm2amd.Pass("idle", lambda function, editor: None)])
    copy = pickle.loads(pickle.dumps(code))
    assert bytes(copy) == bytes(code)
    assert "Occupancy" in code.explain()
    with pytest.raises(llvm2amd.CompileError, match="after pickling"):
        copy.explain()


def test_a_plain_compile_loads_none_of_its_modules():
    script = (
        f"import sys, pathlib, llvm2amd; llvm2amd.compile(pathlib.Path({str(VADD)!r}), 'gfx950');"
        "prefixes = 'llvm2amd.explain', 'llvm2amd.passes.custom';"
        "print(*(name for name in sys.modules if name.startswith(prefixes)))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["llvm2amd.explain"]
