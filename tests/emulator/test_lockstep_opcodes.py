"""Each opcode does the same to waves together as alone, and the sanitizer knows what it reads and writes."""

import re

import numpy as np
import pytest

from llvm2amd.emulator import memory, numbers, operands, registers
from llvm2amd.emulator.fault import Fault
from llvm2amd.emulator.regroup import join, split
from llvm2amd.emulator.sanitizer.operands import operands_of
from llvm2amd.emulator.scalars import Split, TakeTurns, for_each, settle
from llvm2amd.emulator.site import find_builder
from llvm2amd.emulator.step import Step
from llvm2amd.isa.instruction import Instruction
from llvm2amd.isa.registers import M0, SCC, VCC_HI, VCC_LO, VGPR0, Reg, reg
from llvm2amd.isa.tables import FORMS, load_isa
from llvm2amd.target.processors import find_target
from tests.emulator.test_tables import example, start_waves

WAVES, VGPRS = 3, 160
AWKWARD = np.array([0, 1, 2, 31, 32, 0x3F800000, 0x3C003C00, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF], np.uint32)
SCALARS = [*range(48), VCC_LO.index, VCC_HI.index, M0.index, SCC.index]
TARGETS = ["gfx950", "gfx1250"] + [
    pytest.param(target, marks=pytest.mark.exhaustive)
    for target in ("gfx803", "gfx900", "gfx90a", "gfx1010", "gfx1030", "gfx1100", "gfx1201")
]


def instructions(target, wave_size, every_form):
    """Each operand has registers of its own. The form, and whether a source is scalar, change in turn."""
    isa = load_isa(find_target(target).isa)
    for number, name in enumerate(isa):
        if not find_builder(name) or isa[name].unit not in ("valu", "salu", "lds") or "accvgpr" in name:
            continue
        forms = (
            list(filter(None, [isa.form(name, form) for form in FORMS])) if isa[name].form else [isa[name]]
        )
        for op in forms if every_form else [forms[number % len(forms)]]:
            inst = example(op, wave_size)
            moved = [
                reg(each.index + (32 if each.vector else 8) * place, each.size)
                if isinstance(each, Reg)
                else each
                for place, each in enumerate([*inst.defs, *inst.srcs])
            ]
            defs, srcs = moved[: len(inst.defs)], moved[len(inst.defs) :]
            if (
                op.unit == "valu"
                and number % 3 == 0
                and srcs
                and "s" in op.srcs[0].accepts
                and "dpp" not in op.form
            ):
                srcs[0] = reg(40, srcs[0].size)
            if all(each.index + each.size <= VGPR0 + VGPRS for each in moved if isinstance(each, Reg)):
                yield Instruction(op, defs, srcs)


def random_dwords(rng, shape):
    values = rng.integers(0, 2**32, shape, np.uint32)
    return np.where(values % 3 == 0, AWKWARD[values % len(AWKWARD)], values)


class Bench:
    def __init__(self, target):
        self.machine, self.start = start_waves(target, WAVES, VGPRS)
        self.rng = np.random.default_rng(0)
        self.pool = random_dwords(self.rng, (VGPRS, 4096))

    def state(self, inst):
        rng, size = self.rng, self.machine.wave_size
        first = rng.integers(4096 - WAVES * size)
        vectors, scalars = (
            self.pool[:, first : first + WAVES * size].copy(),
            random_dwords(rng, (len(SCALARS), WAVES)),
        )
        scalars[-2:] %= 2
        if inst.op.unit == "lds" and inst.srcs and "addtid" not in inst.op.name:
            vectors[inst.srcs[0].index - VGPR0] &= 0x1F0
        masks = rng.integers(0, 2**size, WAVES, np.uint64)
        masks[0] = 2**size - 1
        return vectors, scalars, masks, rng.integers(0, 256, WAVES * 1024, np.uint8)

    def waves(self, vectors, scalars, masks, lds):
        wave = self.start()
        wave.v.dwords[:VGPRS], wave.batch.lds.data[:] = vectors, lds
        for index, values in zip(SCALARS, scalars, strict=True):
            wave.s[index] = settle(values)
        wave.set_exec_mask(settle(masks))
        return wave


def run_together(step, wave):
    try:
        step.run(wave)
    except Split as parting:
        return [done for part in split(wave, parting.labels) for done in run_together(step, part)]
    return [wave]


def outcome(parts):
    wave = join(parts) if len(parts) > 1 else parts[0]
    scalars = np.array([for_each(wave.s[index], WAVES) for index in SCALARS] + [for_each(wave.exec, WAVES)])
    return wave.v.dwords[:VGPRS].copy(), scalars, wave.batch.lds.data


def are_alike(first, second, name):
    """numpy's vector loops and its scalar ones may pick different operands' NaNs."""
    if np.array_equal(first, second):
        return True
    excused = first == second
    if first.dtype == np.uint32 and re.search("f(16|32|64)", name):
        for dtype in ("f2", "f4", "f8"):
            a, b = (np.ascontiguousarray(each.T).view(dtype) for each in (first, second))
            same = (a.view(f"u{a.itemsize}") == b.view(f"u{a.itemsize}")) | (np.isnan(a) & np.isnan(b))
            excused |= same.repeat(a.itemsize, axis=1).reshape(len(a), -1, 4).all(axis=2).T
    return excused.all()


@pytest.mark.parametrize("target", TARGETS)
def test_together_as_alone(target, monkeypatch, request):
    bench, wrong, tried = Bench(target), [], 0
    size = bench.machine.wave_size
    monkeypatch.setattr("llvm2amd.emulator.semantics.matrix._RESULTS_AT_ONCE", 2048)
    for number, inst in enumerate(instructions(target, size, request.config.getoption("--exhaustive"))):
        for module in (memory, numbers, operands, registers):  # Three waves are many for most of the opcodes.
            monkeypatch.setattr(module, "MANY_LANES", 2 * size if number % 4 else 1024)
        state = bench.state(inst)
        together, singles = bench.waves(*state), split(bench.waves(*state), np.arange(WAVES))
        try:
            step = Step(inst, bench.machine, together.mode, 0, 4)
            with np.errstate(all="ignore"):
                for wave in singles:
                    step.run(wave)
        except (Fault, TakeTurns):
            continue
        with np.errstate(all="ignore"):
            got, expected = outcome(run_together(step, together)), outcome(singles)
        tried += 1
        if not all(are_alike(*pair, step.name) for pair in zip(got, expected, strict=True)):
            wrong.append(f"{step.name} {inst.op.form}")
    assert not wrong, ", ".join(wrong)
    assert tried > (700 if target == "gfx803" else 800)


def bits(halves):
    """By VGPR."""
    rows = [
        (halves.low >> r & 1) * 0xFFFF | (halves.high >> r & 1) * 0xFFFF0000
        for r in range(VGPR0, VGPR0 + VGPRS)
    ]
    return np.array(rows, np.uint32)[:, None]


@pytest.mark.parametrize("target", TARGETS)
def test_results_depend_only_on_the_sources_that_the_sanitizer_lists(target, request):
    """Everything else is scrambled. The results must not change, and nothing else may be written."""
    bench, wrong, checked = Bench(target), [], 0
    for inst in instructions(target, bench.machine.wave_size, request.config.getoption("--exhaustive")):
        if inst.op.unit == "salu" or re.search("movrel|swaprel", inst.op.name):
            continue
        vectors, *rest = bench.state(inst)
        wave = bench.waves(vectors, *rest)
        try:
            step = Step(inst, bench.machine, wave.mode, 0, 4)
            addresses, sources, results, lanes = operands_of(step, bench.machine)
            within = operands.lane_flags(settle(lanes(wave)), wave.size, WAVES)
            needed, written = bits(addresses | sources) * within, bits(results) * within
            scrambled = vectors ^ ~needed
            with np.errstate(all="ignore"):
                first, second = (
                    outcome(run_together(step, each)) for each in (wave, bench.waves(scrambled, *rest))
                )
        except (Fault, TakeTurns):
            continue
        checked += 1
        same = not ((first[0] ^ second[0]) & written).any() and all(
            map(np.array_equal, first[1:], second[1:])
        )
        if not same or ((first[0] ^ vectors) & ~written).any():
            wrong.append(f"{step.name} {inst.op.form}")
    assert not wrong, ", ".join(wrong)
    assert checked > 300
