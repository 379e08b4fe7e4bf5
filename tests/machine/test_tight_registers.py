"""Kernels at the end of their registers: tuples are moved and spilled whole, and loads stay in flight."""

import random
import re

import numpy as np
import pytest

import llvm2amd
from llvm2amd.ir.machine import GATHERS, SGPR, STACK, VGPR
from llvm2amd.passes.allocate.spill import Spiller
from llvm2amd.passes.allocate.split import Splitter
from llvm2amd.passes.machine.gather import gather_tuples
from tests.machine.stage import load_into, run, store
from tests.machine.test_allocate import START, allocated, loop, moves

TID = "%id = call i32 @llvm.amdgcn.workitem.id.x()"


def kernel(lines, attributes=""):
    head = "define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n)"
    return "\n".join([f"{head} {attributes} {{", "entry:", TID, *lines, "ret void", "}"])


def built(ir, target, **options):
    code = llvm2amd.compile(ir, target, verify_each=True, optimize_ir=False, **options)
    assert llvm2amd.verify(code) == []
    return code


def place(name, buffer, row):
    return f"%{name} = getelementptr [32 x <4 x i32>], ptr addrspace(1) %{buffer}, i32 {row}, i32 %id"


def shuffled_copy(rng, rows, dwords):
    """Copies rows of 1 to 4 dwords, holding about so many. Some stores are under a branch or in a loop."""
    lines, waiting, widths = ["%odd = trunc i32 %id to i1"], [], [rng.randint(1, 4) for _ in range(rows)]
    for row in range(rows + 1):
        while waiting and (row == rows or sum(widths[each] for each in (*waiting, row)) > dwords):
            done = waiting.pop(rng.randrange(len(waiting)))
            write = f"store volatile <{widths[done]} x i32> %v{done}, ptr addrspace(1) %to{done}"
            again = f"%again{done} = load volatile i1, ptr addrspace(1) %in"
            detours = {
                "if": [
                    f"br i1 %odd, label %b{done}, label %e{done}",
                    f"b{done}:",
                    write,
                    f"br label %e{done}",
                ],
                "loop": [f"br label %b{done}", f"b{done}:", write, again],
            }
            detours["loop"].append(f"br i1 %again{done}, label %b{done}, label %e{done}")
            detour = detours.get(rng.choice(("if", "loop", "", "", "", "")))
            lines += [place(f"to{done}", "out", done), *([*detour, f"e{done}:"] if detour else []), write]
        if row < rows:
            lines.append(place(f"from{row}", "in", row))
            lines.append(f"%v{row} = load volatile <{widths[row]} x i32>, ptr addrspace(1) %from{row}")
            waiting.append(row)
    return kernel(lines), widths


@pytest.mark.parametrize("target", ["gfx942", "gfx1201", "gfx90a"])
@pytest.mark.parametrize("dwords", [19, 32], ids=["just fits", "spills"])
def test_values_survive_being_moved_between_gaps(target, dwords, monkeypatch):
    rescues, rescue = [], Splitter.rescue
    monkeypatch.setattr(Splitter, "rescue", lambda *args: rescues.append(args) or rescue(*args))
    for seed in range(6):
        ir, widths = shuffled_copy(random.Random(seed), 30, dwords)
        data = np.random.default_rng(seed).integers(1, 2**32, (30, 32, 4), np.uint32)
        data[0, 0, 0], out = 0, np.zeros_like(data)
        llvm2amd.launch(built(ir, target, max_vgprs=22), "k", 1, 32, [out, data, 0], device="emulator")
        np.testing.assert_array_equal(out, data * (np.arange(4) < np.array(widths)[:, None, None]))
    assert rescues


def many_uniform_values():
    lines = []
    for n in range(600):
        lines += [f"%g{n} = getelementptr i32, ptr addrspace(1) %in, i32 {33 * n}"]
        lines += [f"%x{n} = load i32, ptr addrspace(1) %g{n}, !invariant.load !{{}}"]
    lines += [
        "br label %loop",
        "loop:",
        *(f"store volatile i32 %x{n}, ptr addrspace(1) %out" for n in range(600)),
    ]
    lines += [
        "%again = load volatile i1, ptr addrspace(1) %out",
        "br i1 %again, label %loop, label %end",
        "end:",
    ]
    return kernel(lines)


def test_the_vgprs_that_hold_spilled_sgprs_are_allowed_for_at_once(monkeypatch):
    runs, spill = [], Spiller.run
    monkeypatch.setattr(Spiller, "run", lambda self: runs.append(self.bank) or spill(self))
    built(many_uniform_values(), "gfx1201")
    assert runs == [SGPR, VGPR]


def test_more_spilled_sgprs_than_there_are_lanes():
    with pytest.raises(
        llvm2amd.CompileError, match=r"@k: its spilled SGPRs need 1\d VGPRs .* the 12 allowed"
    ):
        built(many_uniform_values(), "gfx1201", max_vgprs=12)


def test_scattered_registers_make_way_for_a_tuple_without_a_spill():
    first, second = ([f"%v{n}" for n in range(start, start + 4)] for start in (1, 5))
    lines = [load_into(*first), load_into(*second), *map(store, ("%v2", "%v4", "%v6", "%v8"))]
    wide = [f"%v{n}" for n in range(10, 14)]
    lines += [load_into(*wide), store(*wide), *map(store, ("%v1", "%v3", "%v5", "%v7", "%v0"))]
    function = allocated(START + "\n".join(lines), target="gfx1201", max_vgprs=11)
    assert function.used[VGPR] <= 11 and not function.used[STACK] and moves(function)


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201", "gfx1250"])
def test_a_tuple_is_spilled_and_reloaded_in_one_access(target):
    lines = []
    for row in range(10):
        lines += [place(f"f{row}", "in", row), f"%v{row} = load volatile <4 x i32>, ptr addrspace(1) %f{row}"]
    for row in range(10):
        lines += [place(f"t{row}", "out", row), f"store volatile <4 x i32> %v{row}, ptr addrspace(1) %t{row}"]
    code, data = built(kernel(lines), target, max_vgprs=26), np.arange(1280, dtype=np.uint32)
    out = np.zeros_like(data)
    counts = llvm2amd.launch(code, "k", 1, 32, [out, data, 0], device="emulator").opcodes
    assert (out == data).all()
    assert counts["scratch_store_b128"] == counts["scratch_load_b128"] >= 4
    assert sum(count for name, count in counts.items() if name.startswith("scratch_")) <= 12


def test_accumulators_fill_both_files():
    tiles, mfma = range(72), "@llvm.amdgcn.mfma.f32.16x16x16f16"
    lines = [
        place("from", "in", 0),
        "%a = load <4 x half>, ptr addrspace(1) %from",
        "br label %loop",
        "loop:",
    ]
    lines += ["%i = phi i32 [0, %entry], [%next, %loop]"]
    lines += [f"%c{n} = phi <4 x float> [splat (float {n}.0), %entry], [%d{n}, %loop]" for n in tiles]
    for n in tiles:
        operands = f"<4 x half> %a, <4 x half> %a, <4 x float> %c{n}, i32 0, i32 0, i32 0"
        lines.append(f"%d{n} = call <4 x float> {mfma}({operands})")
    lines += [
        "%next = add i32 %i, 1",
        "%more = icmp ult i32 %next, %n",
        "br i1 %more, label %loop, label %end",
    ]
    lines.append("end:")
    for n in tiles:
        lines += [place(f"t{n}", "out", 2 * n), f"store <4 x float> %d{n}, ptr addrspace(1) %t{n}"]
    code = built(kernel(lines, '"amdgpu-flat-work-group-size"="1,256"'), "gfx942")
    out = np.zeros((72, 256), np.float32)
    llvm2amd.launch(code, "k", 1, 64, [out, np.ones(512, np.float16), 3], device="emulator")
    assert (out == np.arange(72)[:, None] + 3 * 16).all()
    assert not code.kernels["k"].scratch_bytes
    assert "accvgpr" not in re.search(r"(?s)v_mfma.*v_mfma", code.asm)[0].partition("s_cbranch")[0]


def test_loads_start_together_in_a_kernel_that_spills():
    """The addresses are multiply-adds, whose unread carries must not count against the SGPRs."""
    lines = []
    for n in range(30):
        lines += [f"%j{n} = xor i32 %n, {n}", f"%k{n} = mul i32 %id, %j{n}"]
        lines += [f"%p{n} = getelementptr double, ptr addrspace(1) %in, i32 %k{n}"]
        lines += [f"%x{n} = load double, ptr addrspace(1) %p{n}"]
    order = [*range(30), *range(30)]
    lines += ["%s0 = fadd double 0.0, 0.0"]
    lines += [f"%s{at + 1} = fadd double %s{at}, %x{n}" for at, n in enumerate(order)]
    code = built(kernel([*lines, "store double %s60, ptr addrspace(1) %out"]), "gfx942", max_vgprs=56)
    assert code.kernels["k"].vgpr_spills
    assert code.asm.count("vmcnt(0)") <= 8


def test_a_wish_for_waves_leaves_a_call_its_registers():
    lines = [f"%p{n} = getelementptr i32, ptr addrspace(1) %in, i32 {n}" for n in range(60)]
    lines += [f"%u{n} = load i32, ptr addrspace(1) %p{n}" for n in range(60)]
    lines += ["%f = load ptr, ptr addrspace(1) @f", "%s0 = call i32 %f()"]
    lines += [f"%s{n + 1} = add i32 %s{n}, %u{n}" for n in range(60)]
    ir = kernel([*lines, "store i32 %s60, ptr addrspace(1) %out"], '"amdgpu-waves-per-eu"="16"')
    ir += "\n@f = addrspace(1) externally_initialized global ptr @one\ndefine i32 @one() { ret i32 1 }"
    out = np.zeros(1, np.int32)
    code = built(ir, "gfx1030", features="+wavefrontsize64")
    llvm2amd.launch(code, "k", 1, 64, [out, np.arange(60, dtype=np.int32), 0], device="emulator")
    assert out[0] == 1 + sum(range(60))


@pytest.mark.parametrize("target", ["gfx1030", "gfx1201"])
@pytest.mark.parametrize(("base", "limit"), [("%id", {"max_vgprs": 16}), ("%n", {"max_sgprs": 24})])
def test_values_one_step_from_another_are_made_again_and_not_spilled(base, limit, target):
    lines = [f"%a{n} = xor i32 {base}, {100 + 7 * n}" for n in range(40)]
    lines += ["br label %loop", "loop:", "%i = phi i32 [0, %entry], [%next, %loop]"]
    lines += ["%s0 = phi i32 [%id, %entry], [%s40, %loop]"]
    for n in range(40):
        lines += [f"%m{n} = mul i32 %s{n}, 3", f"%s{n + 1} = xor i32 %m{n}, %a{n}"]
    lines += [
        "%next = add i32 %i, 1",
        "%more = icmp ule i32 %next, %id",
        "br i1 %more, label %loop, label %end",
    ]
    lines += ["end:", "%to = getelementptr i32, ptr addrspace(1) %out, i32 %id"]
    code = built(kernel([*lines, "store i32 %s40, ptr addrspace(1) %to"]), target, **limit)
    out, expected = np.zeros(4, np.uint32), []
    llvm2amd.launch(code, "k", 1, 4, [out, out, 9], device="emulator")
    for lane in range(4):
        total = lane
        for n in list(range(40)) * (lane + 1):
            total = (3 * total % 2**32) ^ (lane if base == "%id" else 9) ^ (100 + 7 * n)
        expected.append(total)
    assert out.tolist() == expected
    assert (code.kernels["k"].vgpr_spills, code.kernels["k"].sgpr_spills) == (0, 0)


def test_a_tuple_is_gathered_once_for_all_its_readers():
    lines = [load_into("%v1", "%v2"), load_into("%v3", "%v4"), *[store("%v2", "%v3")] * 3]
    text = START + "\n".join([*lines, store("%v1", "%v2", "%v3", "%v4")])
    assert sum(bool(inst.flags & GATHERS) for inst in run(text, gather_tuples).instructions()) == 2
    assert len(moves(allocated(text, gather_tuples))) == 2


def test_values_in_a_loop_take_turns_beside_a_constant():
    body = [f"%v{n} = v_add_nc_u32 %v1, {n}" for n in range(10, 14)]
    text = loop([*body, *(store(f"%v{n}", "%v0") for n in range(10, 14))], [("%v1", "%v1")])
    assert len(moves(allocated(text), depth=1)) >= 3
    assert moves(allocated(text, gather_tuples), depth=1) == []
