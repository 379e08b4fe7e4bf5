"""Each matrix, conversion and transposing intrinsic on each target, against LLVM and against numpy.

Every run takes each intrinsic on one of its targets. The exhaustive run takes all, with more operands.
"""

import os
import re
import subprocess
import zlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import llvm2amd
from llvm2amd.isa.printer import format_instruction
from llvm2amd.isa.registers import Reg
from llvm2amd.isa.tables import load_isa
from tests.matrix.calls import MACHINES, Machine, instructions, without_registers
from tests.matrix.conversions import CONVERSIONS, conversion_call
from tests.matrix.products import PRODUCTS, product_call
from tests.matrix.transposes import LDS, TRANSPOSES, transposing_call
from tests.support.reference import TRIPLE, llvm_build
from tests.support.tools import missing, tool

BATCH = 16  # kernels in one of LLVM's builds, which are slow to start
VARIANTS = 3
MULTI_PASS = re.compile(r"mfma|wmma|swmmac|pk\d|sr\.pk\.fp4")
TABLES = ((PRODUCTS, product_call), (CONVERSIONS, conversion_call), (TRANSPOSES, transposing_call))
INTRINSICS = {
    name: (machines, make) for table, make in TABLES for machines, names in table.items() for name in names
}


class Trial(NamedTuple):
    intrinsic: str
    machine: Machine
    variant: int

    def __str__(self):
        return f"{self.intrinsic}-{self.machine}-{self.variant}"

    def call(self):
        rng = np.random.default_rng(zlib.crc32(str(self).encode()))
        return INTRINSICS[self.intrinsic][1](self.intrinsic, self.machine, rng)


def _batches(trials):
    """Each trial with the others that LLVM builds beside it."""
    for machine in MACHINES:
        own = [trial for trial in trials if trial.machine == machine]
        for first in range(0, len(own), BATCH):
            yield from ((trial, tuple(own[first : first + BATCH])) for trial in own[first : first + BATCH])


def _parameters():
    sample = [Trial(name, on[at % len(on)], 0) for at, (name, (on, _)) in enumerate(INTRINSICS.items())]
    every = [Trial(name, m, v) for name, (on, _) in INTRINSICS.items() for m in on for v in range(VARIANTS)]
    rest = [trial for trial in every if trial not in sample]
    for trials, marks in ((sample, ()), (rest, pytest.mark.exhaustive)):
        yield from (pytest.param(*each, id=str(each[0]), marks=marks) for each in _batches(trials))


@cache
def _reference(batch):
    ir = LDS + "".join(trial.call().kernel(f"k{at}") for at, trial in enumerate(batch))
    return llvm_build(ir, batch[0].machine.name, features=batch[0].machine.features)


def _comparable(text):
    return re.sub(r"_e(32|64)\b", "", without_registers(text))


@pytest.mark.parametrize(("trial", "batch"), list(_parameters()))
def test_encoding_and_result(trial, batch):
    call, machine = trial.call(), trial.machine
    level = 3 * (trial.variant != 1)
    code = llvm2amd.compile(LDS + call.kernel(), machine.name, features=machine.features, opt_level=level)
    call.check(call.run(code))
    reference, kernel = _reference(batch), f"k{batch.index(trial)}"
    if "sr.pk.fp4" not in trial.intrinsic:  # llc-22 loses the bytes that this one is to keep
        call.check(call.run(reference, kernel))
    ((inst, ours),), ((their_inst, theirs),) = instructions(code), instructions(reference, kernel)
    if "load" in trial.intrinsic or "read" in trial.intrinsic:  # how to form an address is a free choice
        ours, theirs = ours.partition(",")[0], theirs.partition(",")[0]
    if inst.op.matrix and isinstance(inst.srcs[2], int) and isinstance(their_inst.srcs[2], Reg):
        inst.srcs[2] = their_inst.srcs[2]  # LLVM misses some constants that C can be
        ours = format_instruction(load_isa(code.target.isa), inst)
    assert _comparable(ours) == _comparable(theirs)
    if MULTI_PASS.search(trial.intrinsic):
        sources = inst.srcs[:2] if inst.op.matrix else inst.srcs
        assert not any(isinstance(source, Reg) and source.mask & inst.defs[0].mask for source in sources)


def _llvm_accepts(ir, processor):
    """llc-22 selects some instructions of gfx950 for any processor, but its assembler knows better."""
    text, target = ir.encode(), [f"-mcpu={processor}"]
    for command in ([tool("llc-22"), f"-mtriple={TRIPLE}"], [tool("llvm-mc-22"), f"-triple={TRIPLE}"]):
        environment = os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"}
        done = subprocess.run(command + target, input=text, capture_output=True, check=False, env=environment)
        if done.returncode:
            return False
        text = done.stdout
    return True


def _absences():
    processors = {machine.name: machine for machine in reversed(MACHINES)}
    pairs = [
        (name, processor)
        for name, (machines, _) in INTRINSICS.items()
        for processor in (*processors, "gfx1030")
        if processor not in [machine.name for machine in machines]
    ]
    return [
        pytest.param(*pair, marks=pytest.mark.exhaustive if at % 41 else ()) for at, pair in enumerate(pairs)
    ]


@pytest.mark.parametrize(("intrinsic", "processor"), _absences())
def test_a_target_without_it_is_told_which_have_it(intrinsic, processor):
    machines = INTRINSICS[intrinsic][0]
    ir = LDS + Trial(intrinsic, machines[0], 0).call().kernel()
    with pytest.raises(
        llvm2amd.CompileError, match=f"not available on {processor}; it needs one of"
    ) as error:
        llvm2amd.compile(ir, processor, opt_level=0)
    named = set(re.findall(r"gfx[\w-]+", str(error.value).partition("needs one of")[2]))
    assert named & {machine.name for machine in MACHINES} == {machine.name for machine in machines}
    assert not _llvm_accepts(ir, processor)


def test_no_intrinsic_of_llvm_is_left_out():
    header = Path(tool("llc-22")).resolve().parents[1] / "include/llvm/IR/IntrinsicsAMDGPU.h"
    if not header.exists():
        missing("LLVM's headers (llvm-22-dev) are not installed")
    ours = r"mfma|smfmac|wmma|swmmac|cvt\.(.*\.)?(sr|[bf][fp][468])\b|.*\.tr\d*\.b"
    names = re.findall(r"// llvm\.amdgcn\.(\S+)", header.read_text())
    assert {name for name in names if re.match(ours, name)} == set(INTRINSICS)
