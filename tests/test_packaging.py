"""The wheel holds the whole tree, under the one import name."""

import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest

import llvm2amd
from tests.support.tools import ROOT

SOURCES = {"llvm2amd": "llvm2amd", "passes": "llvm2amd/passes", "devlibs": "llvm2amd/devlibs"}


def installed_paths():
    """Where each file of the source folders belongs in a wheel. `rglob` does not follow the links."""
    return {
        f"{home}/{path.relative_to(ROOT / folder).as_posix()}"
        for folder, home in SOURCES.items()
        for path in (ROOT / folder).rglob("[!.]*")
        if path.is_file() and "__pycache__" not in path.parts
    } - set(SOURCES.values())


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built as from a source distribution, in a copy, so that nothing stale gets in."""
    copy = tmp_path_factory.mktemp("project")
    for folder in SOURCES:
        shutil.copytree(
            ROOT / folder, copy / folder, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for file in (ROOT / "pyproject.toml", ROOT / "LICENSE", *ROOT.glob("README.md")):
        shutil.copy(file, copy)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=copy, check=True)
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
    subprocess.run(["git", "add", *SOURCES, "pyproject.toml", "LICENSE", "README.md"], cwd=folder, check=True)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, "commit", "--quiet", "--message=test"], cwd=folder, check=True)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_compiles_with_nothing_on_the_path(wheel, source, tmp_path):
    """The dependencies are this environment's, so that nothing is downloaded."""
    home = tmp_path / "installed"
    what = wheel if source == "wheel" else git_url(wheel.parent.parent)
    flags = ["--quiet", "--no-deps", "--no-build-isolation", "--no-compile", f"--target={home}"]
    subprocess.run([sys.executable, "-m", "pip", "install", *flags, what], check=True)
    shutil.copy(ROOT / "examples/vadd.ll", tmp_path / "in.ll")
    bare = {"cwd": tmp_path, "env": {"PATH": "", "PYTHONPATH": str(home)}, "text": True}
    found = subprocess.check_output(
        [sys.executable, "-c", "import llvm2amd; print(llvm2amd.__file__)"], **bare
    )
    assert found.startswith(str(home))
    subprocess.run([home / "bin/llvm2amd", "in.ll", "-mcpu=gfx950"], check=True, **bare)
    assert (tmp_path / "in.hsaco").read_bytes() == bytes(llvm2amd.compile(tmp_path / "in.ll", "gfx950"))
