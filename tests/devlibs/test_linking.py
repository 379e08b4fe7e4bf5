"""Libraries are opened only when needed, and only what is reached is linked."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from llvmlite import binding

import llvm2amd
from llvm2amd import CompileError
from llvm2amd.devlibs.catalog import built_in
from llvm2amd.devlibs.controls import Controls, isa_version
from llvm2amd.llvm.loader import parse_bitcode
from tests.devlibs.kernels import TARGETS, apply, elementwise, prepared
from tests.support.corpus import CASES
from tests.support.tools import ROOT

SIN = elementwise("__ocml_sin_f64", "double", ["double"])

# LLVM runs in another process, so the worker's own code is run here, under an audit hook.
LIST_OPENED_BITCODE = """
import sys
from contextlib import ExitStack
from llvmlite import binding
from llvm2amd.devlibs.controls import Controls
from llvm2amd.llvm import middle_end
from llvm2amd.llvm.messages import Job, Machine, Read
from llvm2amd.llvm.reading import read
from llvm2amd.llvm.session import Session

sys.addaudithook(lambda event, args: event == "open" and str(args[0]).endswith(".bc") and print(args[0]))
middle_end.initialize()
for text in sys.argv[2:]:
    with ExitStack() as stack:
        source = read(Read("in", text), stack.enter_context(binding.create_context()), stack, print)
        job = Job((source,), Machine("gfx950", ""), Controls(9500, 64, 5), "hip", 3, False)
        Session(job, binding.create_context(), lambda name: sys.argv[1], stack).run()
    print("done")
"""


def test_a_library_is_opened_once_and_only_for_a_call_to_it(libraries):
    modules = [
        (ROOT / "examples/vadd.ll").read_text(),
        "declare double @__ocml_sin_f64(double)",
        elementwise("__ocml_fabs_f64", "double", ["double"]),
        SIN,
        elementwise("__ocml_cos_f64", "double", ["double"]),
    ]
    command = [sys.executable, "-c", LIST_OPENED_BITCODE, libraries, *modules]
    printed = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT).stdout
    assert printed.splitlines() == ["done", "done", "done", str(libraries / "ocml.bc"), "done", "done"]


@pytest.mark.parametrize("options", [{"opt_level": 0}, {"opt_level": 3}, {"optimize_ir": False}], ids=str)
def test_only_what_is_reached_is_linked_and_it_is_inlined(libraries, options):
    text = prepared(SIN, **options)
    assert re.findall(r"^define .*@(\w+)", text, re.MULTILINE) == ["k"]
    assert "llvm.amdgcn.trig.preop" in text
    assert not re.search(r"pow|__oclc", text)


def test_a_kernel_that_needs_no_library_ignores_a_bad_path(tmp_path):
    assert "define amdgpu_kernel" in prepared(ROOT / "examples/vadd.ll", rocm_path=tmp_path)


@pytest.mark.parametrize(
    ("callee", "type_"), [("__ocml_sin_f64", "double"), ("sinf", "float"), ("llvm.sin.f64", "double")]
)
def test_a_missing_library_names_the_function_and_the_fix(no_libraries, callee, type_):
    with pytest.raises(CompileError, match=rf"(?s)^{callee} needs AMD's device libraries.*pip install"):
        prepared(elementwise(callee, type_, [type_]))


def test_a_call_that_is_optimised_away_needs_no_library(no_libraries):
    dead = SIN.replace("%y = call", "br i1 false, label %dead, label %end\nend:\nret void\ndead:\n%y = call")
    assert "__ocml" not in prepared(dead)


def test_the_libraries_are_looked_for_again_on_each_compile(libraries, tmp_path):
    prepared(SIN, rocm_path=libraries)
    (tmp_path / "ocml.bc").write_bytes((libraries / "ocml.bc").read_bytes()[:5000])
    with pytest.raises(CompileError, match=f"{tmp_path}/ocml.bc: damaged bitcode"):
        prepared(SIN, rocm_path=tmp_path)


def test_an_old_library_is_refused(tmp_path):
    old = """define linkonce_odr double @__ocml_sin_f64(double %x) { ret double %x }
        !llvm.ident = !{!0}
        !0 = !{!"Debian clang version 15.0.5"}"""
    (tmp_path / "ocml.bc").write_bytes(binding.parse_assembly(old, binding.create_context()).as_bitcode())
    with pytest.raises(CompileError, match=f"libraries in {tmp_path} are too old"):
        prepared(SIN, rocm_path=tmp_path)


def test_bitcode_that_is_too_new_is_reported_as_that(monkeypatch):
    def refuse(data, context):
        raise RuntimeError("Unknown attribute kind (120) (Producer: 'LLVM99.0.0git' Reader: 'LLVM 22.1.0')")

    monkeypatch.setattr(binding, "parse_bitcode", refuse)
    with pytest.raises(CompileError, match=r"^lib/ocml\.bc: this bitcode is from LLVM 99, too new"):
        parse_bitcode(b"", "lib/ocml.bc", None)


def test_a_library_that_the_folder_lacks_is_named(libraries, tmp_path):
    shutil.copy(libraries / "ocml.bc", tmp_path)
    with pytest.raises(CompileError, match=r"_Z3sinf is not defined.*opencl\.bc"):
        prepared(elementwise("_Z3sinf", "float", ["float"]), rocm_path=tmp_path)


def test_a_function_that_the_library_lacks_is_named(libraries):
    with pytest.raises(CompileError, match=r"__ocml_sine_f32 is called.*ocml\.bc does not define it"):
        prepared(elementwise("__ocml_sine_f32", "float", ["float"]))


def test_a_wrong_declaration_is_refused(libraries):
    with pytest.raises(CompileError, match=r"declared as `double \(double\)`.*`float \(float\)`"):
        prepared(elementwise("__ocml_sin_f32", "double", ["double"]))


def test_the_users_own_definition_wins(no_libraries):
    own = "define float @sinf(float %x) { ret float 7.0 }"
    assert "store float 7.0" in prepared(elementwise("sinf", "float", ["float"]), link=[own])


def test_each_function_of_ocml_that_is_one_instruction_is_built_in(libraries):
    text = str(binding.parse_bitcode((libraries / "ocml.bc").read_bytes(), binding.create_context()))
    found = re.findall(r"^define [^@]*@(__ocml_\w+)\(.*\n  %\d+ = (.*)\n  ret .*\n}", text, re.MULTILINE)
    names = [name for name, instruction in found if "@__ocml" not in instruction]
    assert len(names) > 90
    assert [name for name in names if not built_in(name, Controls(9500, 64, 5))] == []


def test_isa_versions_agree_with_rocms_files(libraries):
    paths = sorted(libraries.glob("oclc_isa_version_*.bc"))
    assert paths
    for path in paths:
        text = str(binding.parse_bitcode(path.read_bytes(), binding.create_context()))
        assert f"constant i32 {isa_version('gfx' + path.stem.rpartition('_')[2])}," in text


@pytest.mark.parametrize(
    ("constant", "type_", "target", "options", "value"),
    [
        ("ISA_version", "i32", "gfx1250", {}, 12500),
        ("wavefrontsize64", "i8", "gfx950", {}, 1),
        ("wavefrontsize64", "i8", "gfx1201", {}, 0),
        ("ABI_version", "i32", "gfx950", {"code_object_version": 4}, 400),
        ("unsafe_math_opt", "i8", "gfx950", {}, 0),
        ("unsafe_math_opt", "i8", "gfx950", {"fast_math": True}, 1),
        ("finite_only_opt", "i8", "gfx950", {"finite_only": True}, 1),
        ("daz_opt", "i8", "gfx950", {"flush_denormals": True}, 1),
        ("correctly_rounded_sqrt32", "i8", "gfx950", {}, 1),
        ("correctly_rounded_sqrt32", "i8", "gfx950", {"approximate_sqrt": True}, 0),
    ],
)
def test_control_constants(no_libraries, constant, type_, target, options, value):
    ir = f"""@__oclc_{constant} = external addrspace(4) constant {type_}
        define {type_} @f() {{
          %value = load {type_}, ptr addrspace(4) @__oclc_{constant}
          ret {type_} %value
        }}"""
    assert f"ret {type_} {value}\n" in prepared(ir, target, **options)


def test_finite_only_reaches_the_library(libraries):
    assert len(prepared(SIN, finite_only=True)) < len(prepared(SIN))


@pytest.mark.parametrize(("flush", "expected"), [(False, 2e-40), (True, 0)])
def test_flush_denormals(no_libraries, flush, expected):
    ir = elementwise("__ocml_add_rte_f32", "float", ["float", "float"])
    code = llvm2amd.compile(ir, "gfx950", flush_denormals=flush)
    tiny = np.full(1, 1e-40, np.float32)
    assert apply(code, [tiny, tiny], np.ones(1, np.float32))[0] == pytest.approx(expected, 1e-4, 0)


def _uses_a_library(case):
    return re.search(r"@\"?(__ocml_|__ockl_|_Z\d+get_|printf|llvm\.(sin|exp)\.)", case.ir)


@pytest.mark.parametrize("case", [case for case in CASES if _uses_a_library(case)], ids=str)
def test_corpus_kernels_that_call_libraries(libraries, case):
    target = next(target for target in (*reversed(TARGETS), *case.targets) if target in case.targets)
    case.run(llvm2amd.compile(case.ir, target, runtime=case.runtime))
