"""The wheel holds the whole tree, under the one import name, and mypyc changes no result."""

import ast
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest

import llvm2amd
from tests.support.tools import ROOT, tool

SOURCES = {"llvm2amd": "llvm2amd", "passes": "llvm2amd/passes", "devlibs": "llvm2amd/devlibs"}
FILES = ("pyproject.toml", "setup.py", "LICENSE", "README.md")


def installed_paths():
    """Where each file of the source folders belongs in a wheel. `rglob` does not follow the links."""
    return {
        f"{home}/{path.relative_to(ROOT / folder).as_posix()}"
        for folder, home in SOURCES.items()
        for path in (ROOT / folder).rglob("[!.]*")
        if path.is_file() and "__pycache__" not in path.parts
    } - set(SOURCES.values())


def copy_project(copy):
    """So that nothing stale gets in."""
    for folder in SOURCES:
        shutil.copytree(
            ROOT / folder, copy / folder, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for file in FILES:
        shutil.copy(ROOT / file, copy)
    return copy


def install(what, home, **settings):
    """The dependencies are this environment's, so that nothing is downloaded."""
    flags = ["--quiet", "--no-deps", "--no-build-isolation", "--no-compile", f"--target={home}"]
    environment = {name: value for name, value in os.environ.items() if name != "LLVM2AMD_PURE_PYTHON"}
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *flags, what], env=environment | settings, check=True
    )


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Of pure Python, built from a source distribution."""
    copy = copy_project(tmp_path_factory.mktemp("project"))
    pure = os.environ | {"LLVM2AMD_PURE_PYTHON": "1"}
    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=copy, env=pure, check=True)
    return next(copy.glob("dist/*.whl"))


def test_pyproject_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.rpartition("/")[0] for path in installed_paths() if path.endswith(".py")}
    assert listed == sorted(folder.replace("/", ".") for folder in folders)


def test_the_wheel_holds_every_file_and_no_other(wheel):
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == installed_paths()


def git_url(folder):
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    subprocess.run(["git", "add", *SOURCES, *FILES], cwd=folder, check=True)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, "commit", "--quiet", "--message=test"], cwd=folder, check=True)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_compiles_with_nothing_on_the_path(wheel, source, tmp_path):
    """It is installed with no C compiler, too."""
    home = tmp_path / "installed"
    install(wheel if source == "wheel" else git_url(wheel.parent.parent), home, CC="no-such-compiler")
    shutil.copy(ROOT / "examples/vadd.ll", tmp_path / "in.ll")
    bare = {"cwd": tmp_path, "env": {"PATH": "", "PYTHONPATH": str(home)}, "text": True}
    found = subprocess.check_output(
        [sys.executable, "-c", "import llvm2amd; print(llvm2amd.__file__)"], **bare
    )
    assert found.startswith(str(home))
    assert subprocess.check_output([home / "bin/llvm2amd", "--version"], **bare).endswith("(pure Python)\n")
    subprocess.run([home / "bin/llvm2amd", "in.ll", "-mcpu=gfx950"], check=True, **bare)
    assert (tmp_path / "in.hsaco").read_bytes() == bytes(llvm2amd.compile(tmp_path / "in.ll", "gfx950"))


REFUSE_AND_COLLECT = """
import gc, llvm2amd
ir = "define amdgpu_kernel void @k(ptr %p) {\\n store volatile x86_fp80 poison, ptr %p\\n ret void\\n}"
for _ in range(3):
    try:
        llvm2amd.compile(ir, "gfx950")
    except llvm2amd.CompileError as error:
        error.cycle = error
        print(error)
    gc.collect()
"""
GARBAGE = """
import gc, llvm2amd
from tests.support.corpus import CASES
gc.disable()
found = []
for each in CASES:
    if each.name in ("triton/matmul_big.gfx950", "hip/smoke_vadd_O0"):
        for _ in range(2):
            gc.collect()
            llvm2amd.compile(each.ir, "gfx950")
        found.append(gc.collect())
print(max(found))
"""

# mypyc refuses a subclass from a module that it has not compiled, but only when an instance is made.
INTERPRETED_SUBCLASSES = """
import importlib, pkgutil, sys, llvm2amd
for each in pkgutil.walk_packages(llvm2amd.__path__, "llvm2amd."):
    if "frontends." not in each.name and not each.name.endswith(("__main__", "__mypyc")):
        importlib.import_module(each.name)
ours = {name: module for name, module in sys.modules.items() if name.startswith("llvm2amd.")}
compiled = {name for name, module in ours.items() if str(getattr(module, "__file__", "")).endswith(".so")}
classes = [each for name in compiled for each in vars(ours[name]).values() if isinstance(each, type)]
bases = [each for each in classes if each.__module__ in compiled]
assert len(bases) > 100
print([sub for base in bases for sub in type.__subclasses__(base) if sub.__module__ not in compiled])
"""


def test_the_compiled_back_end_gives_the_same_bytes_and_refusals(tmp_path):
    tool("cc")
    (tmp_path / "project").mkdir()
    home = tmp_path / "installed"
    install(copy_project(tmp_path / "project"), home)
    (home / "tests").symlink_to(ROOT / "tests")
    # setup.py edits mypyc's C by a pattern, so that a global name is looked up once and must never change.
    assert sum(each.read_text().count("= KEPT(") for each in tmp_path.glob("project/build/*/*.c")) > 1000
    compiled = [each.with_name(each.name.partition(".")[0] + ".py") for each in home.rglob("*.so")]
    nodes = [node for each in compiled if each.exists() for node in ast.walk(ast.parse(each.read_bytes()))]
    assert nodes and not any(isinstance(node, ast.Global) for node in nodes)

    def output(folder, *arguments):
        environment = os.environ | {"PYTHONPATH": str(folder)}
        return subprocess.check_output([sys.executable, *arguments], cwd=folder, env=environment, text=True)

    assert output(home, "-m", "llvm2amd", "--version").endswith("(compiled with mypyc)\n")
    assert int(output(home, "-c", GARBAGE)) < 1000  # of some 20,000 objects
    assert output(home, "-c", INTERPRETED_SUBCLASSES) == "[]\n"
    for arguments in (
        ["-m", "llvm2amd", "--list-passes"],
        ["-m", "tests.support.digests"],
        ["-c", REFUSE_AND_COLLECT],
    ):
        assert output(home, *arguments).splitlines() == output(ROOT, *arguments).splitlines()
