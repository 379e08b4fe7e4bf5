"""The kernels of tests/corpus, each with one launch and its answer."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from tests.support.tools import ROOT

FOLDER = ROOT / "tests" / "corpus"
_SCALARS = {"i8": "i1", "i16": "i2", "i32": "i4", "i64": "i8", "f16": "f2", "f32": "f4", "f64": "f8"}


@dataclass
class Case:
    name: str  # such as hip/smoke_vadd
    folder: Path = field(repr=False)
    spec: dict = field(repr=False)

    def __post_init__(self):
        self.path = self.folder / "in.ll"
        self.kernel = self.spec["kernel"]
        self.targets = tuple(self.spec["targets"])
        self.grid = tuple(self.spec["grid"])
        self.block = tuple(self.spec["block"])
        self.dynamic_lds = self.spec.get("dynamic_lds", 0)
        self.runtime = self.spec.get("runtime", "hip")

    def __str__(self):
        return self.name

    @cached_property
    def ir(self):
        return self.path.read_text(encoding="utf-8")

    @cached_property
    def data(self):
        with np.load(self.folder / "data.npz") as arrays:
            return dict(arrays)

    def arguments(self):
        """The arguments of a launch, and the fresh buffers among them by name."""
        names = [arg["buffer"] for arg in self.spec["args"] if "buffer" in arg]
        buffers = {name: self.data[name].copy() for name in names}
        return [buffers[a["buffer"]] if "buffer" in a else _scalar(a) for a in self.spec["args"]], buffers

    def problems(self, buffers):
        """One line for each checked buffer that differs from the answer."""
        checks = self.spec["check"].items()
        found = (_difference(name, buffers[name], self.data[f"expect_{name}"], how) for name, how in checks)
        return list(filter(None, found))

    def run(self, code, **options):
        """Launch on the emulator, assert the answer and the printed lines, and return the result."""
        from llvm2amd.runtime.launch import launch

        args, buffers = self.arguments()
        options = {"dynamic_lds": self.dynamic_lds, "device": "emulator"} | options
        result = launch(code, self.kernel, self.grid, self.block, args, **options)
        problems = self.problems(buffers)
        assert not problems, f"{self.name}: {'; '.join(problems)}"
        printed = sorted(result.stdout.splitlines())
        assert printed == self.spec.get("stdout_lines", []), f"{self.name} printed {printed}"
        return result


def _scalar(arg):
    if arg["type"] == "ptr":
        return int(arg["value"])
    dtype = np.dtype(_SCALARS[arg["type"]])
    if dtype.kind == "f":
        return dtype.type(arg["value"])
    return np.uint64(int(arg["value"]) % 2**64).astype(dtype)


def _view(array, view):
    if view == "bf16":
        return (array.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return array.view(_SCALARS[view]) if view else array


def _difference(name, buffer, expected, how):
    got = _view(buffer.ravel().view(expected.dtype), how.get("view"))
    want = _view(expected.ravel(), how.get("view"))
    rtol, atol = how.get("rtol", 0), how.get("atol", 0)
    if want.dtype.kind == "f" or rtol or atol:
        with np.errstate(all="ignore"):
            same = np.isclose(got.astype(float), want.astype(float), rtol, atol, equal_nan=True)
    else:
        same = got == want
    wrong = np.flatnonzero(~same)
    examples = ", ".join(f"[{i}] is {got[i]}, not {want[i]}" for i in wrong[:3])
    return f"{name}: {wrong.size} of {want.size} differ: {examples}" if wrong.size else None


def _load(path):
    folder = path.parent
    return Case(f"{folder.parent.name}/{folder.name}", folder, json.loads(path.read_bytes()))


CASES = [_load(path) for path in sorted(FOLDER.glob("*/*/case.json"))]
_BY_NAME = {each.name: each for each in CASES}


def case(name):
    return _BY_NAME[name]
