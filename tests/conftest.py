"""Tests marked `exhaustive` are long sweeps, which run only under `--exhaustive`."""

import os

os.environ["LLVM2AMD_DEVICE"] = "emulator"  # even on a machine that has a GPU


def pytest_addoption(parser):
    parser.addoption("--exhaustive", action="store_true", help="also run the long sweeps")


def pytest_configure(config):
    config.addinivalue_line("markers", "exhaustive: a long sweep, run only under --exhaustive")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--exhaustive"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("exhaustive")])
        items[:] = [item for item in items if not item.get_closest_marker("exhaustive")]
