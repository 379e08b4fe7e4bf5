"""The caller and the worker each run ahead on a guess. No guess changes a result."""

import random
import re
import time

import pytest

import llvm2amd
from llvm2amd import api
from llvm2amd.head_start import HeadStart
from llvm2amd.llvm.early import is_worth_loading
from llvm2amd.llvm.forecast import guess_source
from llvm2amd.llvm.prepare import prepare
from llvm2amd.llvm.source import read_source
from llvm2amd.options import Options
from tests.support.corpus import CASES, case

VADD = case("hip/smoke_vadd").ir
LAST_LINE = "  ret void\n"


@pytest.fixture
def taken(monkeypatch):
    """For each compile, whether it went on from its head start."""
    found, real = [], HeadStart.results

    def results(self, source):
        answer = real(self, source)
        found.append(answer is not None)
        return answer

    monkeypatch.setattr(HeadStart, "results", results)
    return found


def in_turn(ir, target, **options):
    return api.compile_source(*api.settle(ir, target, "", options))


def outcome(compile_, ir, target="gfx942", **options):
    try:
        code = compile_(ir, target, **options)
    except llvm2amd.CompileError as error:
        return type(error), str(error)
    return bytes(code), code.asm


def test_the_output_of_clang_and_triton_is_guessed():
    sources = [(each, read_source(each.ir)) for each in CASES]
    right = [guess_source(each.ir, "<input>") == source for each, source in sources if source.finished]
    assert len(right) > 50 and sum(right) > 0.9 * len(right)


def test_a_processor_that_opt_has_put_on_intrinsics_is_guessed_away():
    ir, count = re.subn(r"( nocallback .*) }", r'\1 "target-cpu"="gfx942" }', VADD)
    assert count and guess_source(ir, "<input>") == read_source(ir)


@pytest.mark.parametrize("name", ["hip/smoke_vadd", "hip/float_edges", "triton/vector_add.gfx942"])
@pytest.mark.parametrize("options", [{}, {"relocatable": True}, {"code_object_version": 6, "opt_level": 1}])
def test_a_right_guess_changes_nothing(name, options, taken):
    assert outcome(llvm2amd.compile, case(name).ir, **options) == outcome(in_turn, case(name).ir, **options)
    assert taken == [True]


@pytest.mark.parametrize(
    "options",
    [{"flush_denormals": True}, {"transform": lambda module: None}, {"link": ["@g = global i32 7"]}],
)
def test_options_that_edit_the_module_are_not_passed_over(options, taken):
    assert outcome(llvm2amd.compile, VADD, **options) == outcome(in_turn, VADD, **options)
    assert taken == [False]


def test_a_text_that_the_reader_would_misread_is_read_again(taken):
    store = "  store volatile i32 7, ptr addrspace(1) null, align 4\n"
    plain, indented = (VADD.replace(LAST_LINE, line + LAST_LINE) for line in (store, f"  {store}"))
    codes = [bytes(llvm2amd.compile(ir, "gfx942")) for ir in (plain, indented, VADD)]
    assert codes[0] == codes[1] != codes[2]
    assert taken == [True, False, True]


@pytest.mark.parametrize(
    ("line", "addition"),
    [
        ("%a = add i32 %a, 1", ""),
        ("%a = call i32 @llvm.ssa.copy.i32(i32 %a)", "declare i32 @llvm.ssa.copy.i32(i32)"),
        ("store ptr @a, ptr null, align 8", "@a = alias i8, ptr @b\n@b = alias i8, ptr @a"),
        *(
            (f"%a = call {type_} @llvm.{name}(i32 0)", f"declare {type_} @llvm.{name}(i32)")
            for type_ in ("[90000000000 x i8]", "[90000000000 x {}]")
            for name in ("stepvector.v4i8", "is.constant.i32")
        ),
    ],
)
def test_invalid_ir_that_parses_gets_the_same_error_quickly(line, addition):
    ir = VADD.replace(LAST_LINE, f"  {line}\n{LAST_LINE}") + f"\n{addition}\n"
    expected, start = outcome(in_turn, ir), time.process_time()
    assert expected[0] is llvm2amd.CompileError
    assert outcome(llvm2amd.compile, ir) == expected
    assert time.process_time() - start < 2


def mutated(text, rng):
    lines = text.split("\n")
    at = rng.choice([number for number, line in enumerate(lines) if line.startswith(("  ", "@", "define"))])
    names = re.findall(r"%[\w.]+", text)
    edits = (
        lambda line: re.sub(r"%[\w.]+", lambda old: rng.choice((old[0], rng.choice(names))), line),
        lambda line: re.sub(r"(?<= )\d+", lambda old: rng.choice((old[0], "0", "u0x10", "4294967297")), line),
        lambda line: line.replace(" ", rng.choice(("  ", "\n", "\n  ", "\t")), rng.randrange(1, 6)),
        lambda line: re.sub(r", align \d+", "", line),
        lambda line: f"{line} ; {line}",
        lambda line: "",
    )
    lines[at] = rng.choice(edits)(lines[at])
    return "\n".join(lines)


def test_an_edited_text_gives_what_it_would_without_a_head_start(taken):
    rng = random.Random(1)
    texts = [case(f"hip/{name}").ir for name in ("smoke_loop", "smoke_lds_reverse", "constant_table")]
    for _ in range(150):
        ir = mutated(rng.choice(texts), rng)
        assert outcome(llvm2amd.compile, ir) == outcome(in_turn, ir), ir
    assert 10 < sum(taken) < len(taken) - 10


@pytest.mark.parametrize("options", [{}, {"code_object_version": 4}, {"link": ["@g = global i32 7"]}])
def test_a_job_gives_the_same_whether_or_not_its_module_was_loaded_early(options):
    ir, other = case("llvmlite/vadd").ir, case("llvmlite/fibonacci").ir
    target = llvm2amd.target("gfx942")
    settled = api.settle(ir, target, "", options)[2]
    assert is_worth_loading(read_source(ir)) and is_worth_loading(read_source(other))
    prepare(other, target, Options())  # so that the next request is the first of a pair
    source = read_source(ir)
    straight_after, alone = prepare(source, target, settled), prepare(source, target, settled)
    read_source(other)
    assert straight_after == alone == prepare(source, target, settled)
    assert f'"amdhsa_code_object_version", i32 {options.get("code_object_version", 5)}00' in alone
