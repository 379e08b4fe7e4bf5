"""The reference tools. A test that needs a missing one is skipped, except in CI, where it fails."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"{what}; .ci/run should have installed it")
    pytest.skip(what)


def tool(name):
    """The path of a program such as `llc-22`."""
    return shutil.which(name) or missing(f"{name} is not installed")


def _execute(name, args, input):
    data = input.encode() if isinstance(input, str) else input or b""
    return subprocess.run([tool(name), *map(str, args)], input=data, capture_output=True, check=False)


def run(name, *args, input=None, check=True):
    """Run a reference tool and return its standard output."""
    done = _execute(name, args, input)
    if check and done.returncode:
        raise RuntimeError(f"{name} exited with {done.returncode}:\n{done.stderr.decode(errors='replace')}")
    return done.stdout


def diagnostics(name, *args, input=None):
    """Run a reference tool, which may fail, and return the text of its standard error."""
    return _execute(name, args, input).stderr.decode(errors="replace")


def rocm_file(*patterns):
    """The first file under ROCM_PATH that matches one of the patterns."""
    root = Path(os.environ.get("ROCM_PATH", "/opt/rocm"))
    found = (path for pattern in patterns for path in sorted(root.glob(pattern)))
    return next(found, None) or missing(f"no {patterns[0]} under ROCM_PATH ({root})")


def device_libs():
    """The folder that holds ocml.bc and the other device libraries."""
    return rocm_file("amdgcn/bitcode/ocml.bc", "lib/amdgcn/bitcode/ocml.bc").parent
