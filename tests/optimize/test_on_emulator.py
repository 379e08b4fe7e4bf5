"""The float, packed and atomic rewrites, which the evaluator cannot judge, give the same bits when run."""

import random

import numpy as np
import pytest

import llvm2amd

LANES, SLOTS = 64, 8
TARGETS = ("gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250")
EDGES = (0.0, -0.0, 1.0, -1.0, 0.5, 6.0, 1e-40, -1e-7, 65504.0, np.inf, -np.inf, np.nan)
CONSTANTS = ("0.0", "-0.0", "1.0", "0.5", "6.0", "-2.0", "100.0")
SUFFIXES = {"float": "f32", "half": "f16", "<2 x float>": "v2f32", "<2 x half>": "v2f16"}


class FloatProgram:
    """Each statement is written twice, for two neighbouring elements, so that there are twins to pair."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.lines = []
        self.pool = {type: [] for type in SUFFIXES}
        self.load("float", "%floats")
        self.load("half", "%halves")
        for _ in range(24):
            self.rng.choice((self.arithmetic,) * 3 + (self.limit, self.convert, self.gather, self.scatter))()
        self.store()

    def emit(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def twice(self, type, text, *operands):
        self.pool[type].append([self.emit(text.format(*(each[at] for each in operands))) for at in (0, 1)])

    def load(self, type, array):
        address = self.emit(f"getelementptr <4 x {type}>, ptr addrspace(1) {array}, i32 %id")
        whole = self.emit(f"load <4 x {type}>, ptr addrspace(1) {address}")
        for first in (0, 2):
            self.twice(type, f"extractelement <4 x {type}> {whole}, i32 {{}}", (first, first + 1))
        self.pool[type].append([self.emit(f"load {type}, ptr addrspace(1) {array}")] * 2)
        self.gather(type)

    def pick(self, type, constant=0.0):
        if self.rng.random() >= constant:
            return self.rng.choice(self.pool[type][-6:])
        number = self.rng.choice(CONSTANTS)
        return [f"splat ({type[5:-1]} {number})" if "x" in type else number] * 2

    def arithmetic(self):
        type, op = (
            self.rng.choice(("float", *SUFFIXES)),
            self.rng.choice(("fadd", "fsub", "fmul", "fneg", "fma")),
        )
        text = f"fneg {type} {{}}" if op == "fneg" else f"{op} {type} {{}}, {{}}"
        if op == "fma":
            text = f"call {type} @llvm.fma.{SUFFIXES[type]}({type} {{}}, {type} {{}}, {type} {{}})"
        self.twice(type, text, self.pick(type), self.pick(type, 0.3), self.pick(type, 0.2))

    def limit(self):
        x, limit = self.pick("float"), self.pick("float", 1)
        predicate = self.rng.choice(("ogt", "olt", "ule", "uge", "oge"))
        sides = self.rng.sample((x, limit), 2)
        tests = [self.emit(f"fcmp {predicate} float {sides[0][at]}, {sides[1][at]}") for at in (0, 1)]
        self.twice("float", "select i1 {}, float {}, float {}", tests, *self.rng.sample((x, limit), 2))

    def convert(self):
        op, source, type = self.rng.choice((("fpext", "half", "float"), ("fptrunc", "float", "half")))
        self.twice(type, f"{op} {source} {{}} to {type}", self.pick(source))

    def gather(self, type=None):
        type = type or self.rng.choice(("float", "half"))
        vector, choices, made = f"<2 x {type}>", self.pick(type), []
        for _ in range(2):
            low = self.emit(f"insertelement {vector} poison, {type} {self.rng.choice(choices)}, i32 0")
            made.append(self.emit(f"insertelement {vector} {low}, {type} {self.rng.choice(choices)}, i32 1"))
        self.pool[vector].append(made)

    def scatter(self, type=None):
        type = type or self.rng.choice(("float", "half"))
        self.twice(type, f"extractelement <2 x {type}> {self.pool[f'<2 x {type}>'][-1][0]}, i32 {{}}", (0, 1))

    def store(self):
        self.scatter("float")
        self.scatter("half")
        self.twice("float", "fpext half {} to float", self.pool["half"][-1])
        for slot, value in enumerate(value for pair in self.pool["float"][-SLOTS // 2 :] for value in pair):
            address = self.emit(
                f"getelementptr [{SLOTS} x float], ptr addrspace(1) %out, i32 %id, i32 {slot}"
            )
            self.lines.append(f"store float {value}, ptr addrspace(1) {address}")


def module(parameters, body):
    arguments = ", ".join(f"ptr addrspace(1) noalias %{name}" for name in parameters.split())
    head = f"define amdgpu_kernel void @k({arguments}) {{\n%id = call i32 @llvm.amdgcn.workitem.id.x()"
    return f"{head}\n{body}\nret void\n}}"


def run(ir, target, opt_level, *arrays):
    code = llvm2amd.compile(ir, target, opt_level=opt_level, optimize_ir=False)
    llvm2amd.launch(code, "k", (1, 1, 1), (LANES, 1, 1), list(arrays))
    return code


def float_bits(seed, opt_level):
    rng = np.random.default_rng(seed)
    numbers = np.where(rng.random(8 * LANES) < 0.3, rng.choice(EDGES, 8 * LANES), rng.normal(0, 4, 8 * LANES))
    out = np.zeros(SLOTS * LANES, np.float32)
    ir = module("floats halves out", "\n".join(FloatProgram(seed).lines))
    floats, halves = np.split(numbers, 2)
    run(
        ir, TARGETS[seed % len(TARGETS)], opt_level, floats.astype(np.float32), halves.astype(np.float16), out
    )
    return np.where(np.isnan(out), np.float32("nan"), out).view(np.uint32)


@pytest.mark.parametrize(
    "seed", [*range(40), *(pytest.param(n, marks=pytest.mark.exhaustive) for n in range(40, 600))]
)
def test_floats_keep_their_bits(seed):
    np.testing.assert_array_equal(float_bits(seed, 3), float_bits(seed, 0))


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
@pytest.mark.parametrize(
    ("op", "combine"), [("add", int.__add__), ("sub", int.__sub__), ("max", max), ("or", int.__or__)]
)
def test_each_lane_gets_its_own_result_from_a_shared_atomic(target, op, combine):
    body = f"""
        %rest = urem i32 %id, 3
        %active = icmp ult i32 %rest, 2
        br i1 %active, label %then, label %done
    then:
        %old = atomicrmw {op} ptr addrspace(1) %total, i32 7 syncscope("agent") monotonic
        %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
        store i32 %old, ptr addrspace(1) %slot
        br label %done
    done:"""
    total, out = np.array([2], np.int32), np.zeros(LANES, np.int32)
    assert "v_mbcnt_lo" in run(module("total out", body), target, 3, total, out).asm
    active = [lane for lane in range(LANES) if lane % 3 < 2]
    history = [2]
    for _ in active:
        history.append(combine(history[-1], 7))
    assert (sorted(out[active]), total[0]) == (sorted(history[:-1]), history[-1])
