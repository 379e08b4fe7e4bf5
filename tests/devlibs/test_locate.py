"""Where the device libraries are looked for, and in which order."""

import sys

import pytest

from llvm2amd import CompileError
from llvm2amd.devlibs import locate
from llvm2amd.devlibs.locate import PYTHON_PACKAGES, find_device_libraries

pytestmark = pytest.mark.usefixtures("no_libraries")


def install(folder):
    folder.mkdir(parents=True)
    (folder / "ocml.bc").touch()
    return folder


@pytest.mark.parametrize(
    "layout",
    [
        "",
        "amdgcn/bitcode",
        "lib/amdgcn/bitcode",
        "lib/llvm/lib/clang/20/lib/amdgcn/bitcode",
        "lib/x86_64-linux-gnu/amdgcn/bitcode",
        "lib64/clang/18/amdgcn/bitcode",
    ],
)
def test_every_layout_of_an_installation(tmp_path, layout):
    folder = install(tmp_path / "rocm [new]" / layout)
    assert find_device_libraries(tmp_path / "rocm [new]").folder == str(folder)


def test_the_order_of_the_search(tmp_path, monkeypatch):
    folders = [install(tmp_path / name) for name in ("ROCM_PATH", "HIP_DEVICE_LIB_PATH", "CONDA_PREFIX")]
    for folder in folders:
        monkeypatch.setenv(folder.name, str(folder))
    folders += [install(tmp_path / "site/triton/backends/amd/lib"), install(tmp_path / "opt/amdgcn/bitcode")]
    (tmp_path / "site/triton/__init__.py").write_text("raise SystemExit('imported')")
    monkeypatch.setattr(sys, "path", [str(tmp_path / "site")])
    monkeypatch.setattr(locate, "PYTHON_PACKAGES", PYTHON_PACKAGES)
    monkeypatch.setattr(locate, "SYSTEM_ROOTS", (str(tmp_path / "opt"),))

    given = install(tmp_path / "given")
    assert find_device_libraries(given).folder == str(given)
    for folder in folders:
        assert find_device_libraries().folder == str(folder)
        (folder / "ocml.bc").unlink()


def test_a_given_path_without_libraries_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("ROCM_PATH", str(install(tmp_path / "good")))
    with pytest.raises(CompileError, match=f"no ocml.bc under {tmp_path}/empty"):
        find_device_libraries(tmp_path / "empty")


def test_finding_nothing_says_where_it_looked_and_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    with pytest.raises(CompileError, match=rf"(?s){tmp_path} \(ROCM_PATH\).*pip install"):
        find_device_libraries()
