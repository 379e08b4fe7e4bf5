"""Long rows and deep nests of branches: the answers are right, and the work grows no faster than they do."""

import sys

import numpy as np
import pytest

import llvm2amd
from benchmarks import scaling
from llvm2amd.ir.machine import SGPR
from llvm2amd.passes.analysis.liveness import Liveness, pressure
from llvm2amd.passes.banks import legalize
from llvm2amd.passes.generic import switches
from llvm2amd.passes.manager import Pass, PassManager
from llvm2amd.passes.optimize import block_order, joins, loop_exits, uniformity
from llvm2amd.passes.physical import hazards
from tests.machine.handwritten import check, handwritten, on_both_wave_sizes
from tests.random_programs.trial import trial


def report(value):
    return f"store volatile i32 {value}, ptr addrspace(1) %row\n"


def checks(count, value="%id"):
    """The lane whose value is n fails the nth. The arm that goes on comes first, as in bounds checks."""
    return "".join(
        f"%ok{n} = icmp ne i32 {value}, {n}\n br i1 %ok{n}, label %next{n}, label %fail{n}\n"
        f"fail{n}:\n %code{n} = mul i32 %b, {n + 3}\n {report(f'%code{n}')} ret void\n next{n}:\n"
        for n in range(count)
    )


def early_returns(count):
    return f"{checks(count)} {report(-1)} ret void"


def kept_values(count):
    """Each check is followed by a load, and all that were loaded are wanted at the end."""
    text = checks(count)
    for n in range(count):
        text = text.replace(f" next{n}:\n", f" next{n}:\n %x{n} = load volatile i32, ptr addrspace(1) %row\n")
        text = text.replace(f" %x{n} = load", f" {report(n + 7)} %x{n} = load")
    steps = "".join(
        f"%t{n} = mul i32 %s{n}, 3\n %s{n + 1} = xor i32 %t{n}, %x{count - 1 - n}\n" for n in range(count)
    )
    return f"{text} %s0 = add i32 %id, %a\n {steps} {report(f'%s{count}')} ret void"


def exits_from_a_loop(count):
    return f"""
        br label %loop
      loop:
        %i = phi i32 [0, %entry], [%j, %next{count - 1}]
        %j = add i32 %i, 17
        %x = sub i32 %id, %i
        {checks(count, "%x").replace("mul i32 %b", "mul i32 %j")}
        %more = icmp ult i32 %j, 50
        br i1 %more, label %loop, label %done
      done:
        {report("%x")} ret void"""


def else_if(count):
    tests = "".join(
        f"%is{n} = icmp eq i32 %id, {2 * n}\n br i1 %is{n}, label %then{n}, label %else{n}\n"
        f"then{n}:\n {report(n)} br label %join{n}\n else{n}:\n"
        for n in range(count)
    )
    ladder = "".join(
        f"br label %join{n}\n join{n}:\n %x{n} = phi i32 [{3 * n}, %then{n}], [%x{n + 1}, %join{n + 1}]\n"
        for n in reversed(range(count))
    )
    last = f"br label %join{count}\n join{count}:\n %x{count} = add i32 %id, %a\n"
    return f"{tests} {last} {ladder} {report('%x0')} ret void"


def shared_cases(count):
    table = " ".join(f"i32 {3 * n}, label %case{n % count}" for n in range(2 * count))
    arms = "".join(f"case{n}:\n {report(n + 1)} br label %done\n" for n in range(count))
    return f"%x = mul i32 %id, 2\n switch i32 %x, label %done [{table}]\n {arms} done:\n ret void"


def interpreter(count):
    """No case is an inline constant, so on CDNA each compare wants an SGPR."""
    table = " ".join(f"i32 {100 + 2 * n}, label %case{n}" for n in range(count))
    arms = "".join(f"case{n}:\n %x{n} = add i32 %x, {2 * n + 21}\n br label %loop\n" for n in range(count))
    return f"""
        %start = add i32 %id, 100
        br label %loop
      loop:
        %x = phi i32 [%start, %entry], {", ".join(f"[%x{n}, %case{n}]" for n in range(count))}
        switch i32 %x, label %done [{table}]
        {arms}
      done:
        {report("%x")} ret void"""


def delay_line(count):
    """Divergence and liveness each pass through one phi for every trip."""
    phis = "".join(f"%x{n} = phi i32 [{n}, %entry], [%y{n + 1}, %loop]\n" for n in range(count))
    steps = "".join(f"%y{n} = xor i32 %x{n}, %i\n" for n in range(count))
    return f"""
        br label %loop
      loop:
        %i = phi i32 [0, %entry], [%j, %loop]
        {phis} {steps}
        %y{count} = mul i32 %id, %i
        %j = add i32 %i, 1
        %more = icmp ult i32 %j, {count + 3}
        br i1 %more, label %loop, label %done
      done:
        {report("%y0")} ret void"""


BRANCHING = [early_returns, exits_from_a_loop, else_if, shared_cases, interpreter]


@on_both_wave_sizes
@pytest.mark.parametrize("shape", [*BRANCHING, delay_line])
def test_the_answer(shape, target):
    check(shape(20), target)


@pytest.mark.parametrize("shape", BRANCHING)
def test_waiting_lanes_and_constants_spill_no_sgprs(shape):
    each = handwritten(shape(100), "gfx942", verify_each=False)
    assert "v_writelane" not in each.build(each.program.text()).asm


def calls_made(ir, monkeypatch, **options):
    """By the passes, to functions in Python or C. Unlike time, it is the same in every run."""
    count, run = 0, PassManager.run

    def tally(frame, event, arg):
        nonlocal count
        count += 1

    def counted(*args):
        sys.setprofile(tally)
        try:
            run(*args)
        finally:
            sys.setprofile(None)

    with monkeypatch.context() as patch:
        patch.setattr(PassManager, "run", counted)
        llvm2amd.compile(ir, "gfx942", optimize_ir=False, **options)
    return count


@pytest.mark.parametrize(("shape", "size"), [*((shape, 20) for shape in BRANCHING), (delay_line, 5)])
def test_ten_times_the_input_is_at_most_fifteen_times_the_work(shape, size, monkeypatch):
    small, large = (handwritten(shape(count), "gfx942").program.text() for count in (size, 10 * size))
    llvm2amd.compile(small, "gfx942", optimize_ir=False)
    assert 3 < calls_made(large, monkeypatch) / calls_made(small, monkeypatch) <= 15


@on_both_wave_sizes
def test_spilled_values_outlast_the_blocks_that_do_not_need_them(target):
    check(kept_values(30), target, max_vgprs=12)


def test_ten_times_the_values_through_ten_times_the_blocks(monkeypatch):
    small, large = (handwritten(kept_values(count), "gfx942").program.text() for count in (40, 400))
    llvm2amd.compile(small, "gfx942", optimize_ir=False, max_vgprs=12)
    few, many = (calls_made(text, monkeypatch, max_vgprs=12) for text in (small, large))
    assert 3 < many / few <= 15


def test_the_hazards_of_many_ways_to_one_block_are_merged(monkeypatch):
    sizes, join = [], hazards._join
    monkeypatch.setattr(hazards, "_join", lambda a, b: sizes.append(len(a)) or join(a, b))
    llvm2amd.compile(handwritten(else_if(200), "gfx942").program.text(), "gfx942", optimize_ir=False)
    assert 0 < max(sizes) < 50


def test_blocks_that_change_nothing_share_their_live_sets():
    found = []

    def note_liveness(function, context):
        found.append(Liveness(function).logical)

    note = Pass("note", note_liveness, "machine", after={"schedule": "any"}, before={"allocate": "any"})
    llvm2amd.compile(
        handwritten(early_returns(100), "gfx942").program.text(), "gfx942", optimize_ir=False, passes=[note]
    )
    sets = [each for each in found[0].into + found[0].out if each.size]
    assert len(sets) > 200 and len(set(map(id, sets))) < len(sets) // 2


def treat_all_as_large(monkeypatch):
    for module, name, value in (
        (block_order, "_MOST_WAITING", 0),
        (joins, "_MOST_JOINS", 1),
        (legalize, "_HOISTED_CONSTANTS", 1),
        (loop_exits, "_MOST_EXITS", 0),
        (switches, "_MOST_SHARED", 0),
        (uniformity, "_PLAIN_ROUNDS", 0),
    ):
        monkeypatch.setattr(module, name, value)


@pytest.mark.parametrize("seed", range(24))
def test_random_programs_take_the_paths_for_large_ones(seed, monkeypatch):
    treat_all_as_large(monkeypatch)
    each = trial(seed)
    assert each.problem() is None, each


def test_a_ballot_after_a_loop_sees_the_lanes_of_every_iteration(monkeypatch):
    treat_all_as_large(monkeypatch)
    ir = """
    define amdgpu_kernel void @k(ptr addrspace(1) %out) {
      %id = call i32 @llvm.amdgcn.workitem.id.x()
      br label %loop
    loop:
      %i = phi i32 [0, %0], [%j, %latch]
      %found = icmp eq i32 %i, %id
      br i1 %found, label %leave, label %latch
    latch:
      %j = add i32 %i, 1
      %more = icmp ult i32 %j, 8
      br i1 %more, label %loop, label %done
    leave:
      %lanes = call i32 @llvm.amdgcn.ballot.i32(i1 true)
      store i32 %lanes, ptr addrspace(1) %out
      br label %done
    done:
      ret void
    }"""
    out = np.zeros(1, np.uint32)
    llvm2amd.launch(llvm2amd.compile(ir, "gfx1201", optimize_ir=False), "k", 1, 32, [out], device="emulator")
    assert out[0] == 0xFF


def test_hoisted_constants_leave_room_for_the_lane_masks_of_a_large_switch():
    peaks = []

    def note_pressure(function, context):
        peaks.append(max(each[SGPR] for each in context.analysis(pressure, function)))

    note = Pass("note", note_pressure, "machine", after={"skips": "any"}, before={"remake": "any"})
    llvm2amd.compile(scaling.cases(1000), "gfx950", optimize_ir=False, passes=[note])
    assert 64 < peaks[0] <= 96
