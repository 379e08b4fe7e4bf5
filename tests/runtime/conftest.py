import gc

import pytest

import llvm2amd
from llvm2amd.cli import main
from llvm2amd.runtime import devices, hip, launch
from tests.runtime.stand_in import StandIn, build
from tests.support.tools import ROOT


@pytest.fixture(scope="session")
def vadd():
    return {name: llvm2amd.compile(ROOT / "examples/vadd.ll", name) for name in ("gfx942", "gfx1201")}


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    """hip-python opens the library under ROCM_PATH, once in a process."""
    folder = tmp_path_factory.mktemp("rocm")
    library = StandIn(build(folder))
    library.plug_in("gfx942")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROCM_PATH", str(folder))
        assert hip.find_gpu().product == "Stand-in"
    return library


def forget():
    for remembered in (hip._why_no_gpu, hip._describe, devices._say_once, launch._shared_module):
        remembered.cache_clear()


@pytest.fixture
def machine(stand_in, monkeypatch):
    """One MI300X, until a test plugs in something else."""
    monkeypatch.delenv(devices.DEVICE_VARIABLE)
    forget()
    gc.collect(1)  # An earlier test's traceback may hold a module.
    stand_in.plug_in("gfx942:sramecc+:xnack-")
    yield stand_in
    forget()


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs `llvm2amd` in an empty folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return (status, *capsys.readouterr())

    return run
