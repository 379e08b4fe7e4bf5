"""`compile` returns or raises CompileError, says nothing, and works the next time."""

import contextlib
import random
import time

import pytest
from llvmlite import binding

import llvm2amd
from llvm2amd import CompileError, InternalError
from llvm2amd.llvm import limits
from tests.devlibs.kernels import prepared
from tests.support.tools import ROOT

VADD = (ROOT / "examples/vadd.ll").read_text()
DEEP = 20_000
NESTED_NAMES = "%t0 = type { i8 }\n" + "".join(f"%t{n + 1} = type {{ %t{n} }}\n" for n in range(DEEP))
DOUBLING = "%t0 = type { i8 }\n" + "".join(f"%t{n + 1} = type {{ %t{n}, %t{n} }}\n" for n in range(40))
MISDECLARED = """declare i64 @llvm.amdgcn.workitem.id.x(float)
    define void @f() { call i64 @llvm.amdgcn.workitem.id.x(float 1.0) ret void }
    !llvm.module.flags = !{!0}
    !0 = !{i32 2, !"Debug Info Version", i32 3}"""

BAD = {
    "syntax": ("define void @f() {\n  ret voi\n}", r"^<input>:2:7: expected type\n  ret voi\n      \^$"),
    "tab and accent": ('\t@"é" = globl i8 0\r\n', r'^<input>:1:9: .*\n @"é" = globl i8 0\n {8}\^$'),
    "cut short": ("define void @f() {\n  fence seq_cst", r"^<input>:2:16: found end of file"),
    "invalid": (
        "define i32 @f() {\n%a = add i32 %b, 1\n%b = add i32 %a, 1\nret i32 %a }",
        "does not dominate",
    ),
    "misdeclared intrinsic": (MISDECLARED, r"(?s)invalid IR.*llvm\.amdgcn\.workitem\.id\.x"),
    "deep type": (f"@g = external global {'[1 x ' * DEEP}i8{']' * DEEP}", "1:522: brackets nest deeper"),
    "deep constant": (f"@g = global i64 {'add (i64 1, i64 ' * DEEP}1{')' * DEEP}", "nest deeper"),
    "deep named types": (NESTED_NAMES, "types nest deeper"),
    "doubling types": (DOUBLING, "more fields in all than the limit"),
    "large value": (
        "define void @f(ptr %p) { store volatile [10000000 x i32] zeroinitializer, ptr %p ret void }",
        "@f: a value of 40000000 bytes is larger than the limit",
    ),
    "large nested value": (
        "define void @f(ptr %p) { load [99 x [99 x [99 x [99 x {}]]]], ptr %p ret void }",
        "larger than the limit",
    ),
    "large parameter": ("define void @f([10000000 x i32] %a) { ret void }", "larger than the limit"),
    "large initial value": (
        "@g = addrspace(1) global {i8, [4000000000 x i8]} {i8 1, [4000000000 x i8] zeroinitializer}",
        "an initial value needs 4000000001 bytes",
    ),
    "long vector": ("\n@g = global <2000000000 x i64> splat (i64 1)", "2:13: a vector is longer"),
    "wide integer": ("@g = global i8000000 1", "an integer is wider"),
    "too large": (" " * (limits.MAX_INPUT_BYTES + 1), "larger than the limit"),
    "empty": ("\n", "the input is empty"),
    "NUL": (VADD + "\0 anything", "NUL"),
    "surrogate": ("\n; \udc80", "2: the text is not valid Unicode"),
    "Latin-1": ("\n\n; é".encode("latin-1"), "3: the input is neither bitcode nor UTF-8"),
    "UTF-16": (VADD.encode("utf-16"), "UTF-16"),
    "ELF": (b"\x7fELF\2\1\1", "an ELF file"),
    "truncated bitcode": (b"BC\xc0\xde\x35\x14\0\0", "damaged bitcode"),
    "name that is not UTF-8": ('define void @f() { call void @"\\FF"() ret void }', "undefined value"),
    "file name": ("kernel.ll", r"pass pathlib\.Path"),
    "missing file": (ROOT / "missing.ll", "cannot read .*missing.ll: No such file"),
    "wrong type": (42, "cannot compile a int"),
}


@pytest.mark.parametrize("name", BAD)
def test_refusal(name, capfd):
    ir, message = BAD[name]
    start = time.process_time()
    with pytest.raises(CompileError, match=message) as caught:
        llvm2amd.compile(ir, "gfx950")
    assert time.process_time() - start < 5
    assert not isinstance(caught.value, InternalError)
    assert len(str(caught.value)) < 2000
    assert "@vadd" in prepared(VADD)
    assert capfd.readouterr() == ("", "")


def test_input_at_the_limits_is_accepted():
    depth = limits.MAX_NESTING
    ir = f"""@deep = external global {"[1 x " * depth}i8{"]" * depth}
        @long = external global <{limits.MAX_VECTOR_LENGTH} x i{limits.MAX_INTEGER_BITS}>
        @i99999 = constant [200 x i8] c"{"(" * 200}" ; <99999 x i99999>"""
    assert "@long" in prepared(ir, opt_level=0)


def test_a_link_conflict_names_the_symbol():
    with pytest.raises(CompileError, match=r"cannot link <link\[0\]>: .*'vadd'.*multiply defined"):
        prepared(VADD, link=[VADD])


def test_damaged_bitcode_never_ends_this_process(capfd):
    good = binding.parse_assembly(VADD, binding.create_context()).as_bitcode()
    chance, refused = random.Random(1), 0
    for _ in range(60):
        damaged = bytearray(good)
        damaged[chance.randrange(4, len(good))] ^= 1 << chance.randrange(8)
        refused += 1
        with contextlib.suppress(CompileError):
            prepared(bytes(damaged))
            refused -= 1
    assert refused > 10
    assert "@vadd" in prepared(good)
    assert capfd.readouterr() == ("", "")
