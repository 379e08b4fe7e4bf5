"""`llvm2amd.Pass`, as docs/passes.md describes it."""

import re
import runpy

import numpy as np
import pytest

import llvm2amd
from tests.explain.kernels import build, kernel
from tests.support.tools import ROOT

SUM = kernel("""
  %slot = alloca i32, addrspace(5)
  store i32 %n, ptr addrspace(5) %slot
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %total = phi i32 [ 0, %entry ], [ %more, %loop ]
  %more = add i32 %total, %i
  %next = add i32 %i, 1
  %limit = load i32, ptr addrspace(5) %slot
  %again = icmp ult i32 %next, %limit
  br i1 %again, label %loop, label %exit
exit:
  store i32 %more, ptr addrspace(1) %p
""")


def first(function, op):
    return next(value for value in function.values() if value.op == op)


def result(*passes, **options):
    out = np.zeros(1, "i4")
    llvm2amd.launch(build(SUM, passes=passes, **options), "k", 1, 1, [out, 5], device="emulator")
    return out[0]


def test_the_example(capsys):
    path = ROOT / "examples/custom_pass.py"
    runpy.run_path(str(path))
    assert capsys.readouterr().out == "[11. 20.  3.  0.]\n"
    assert len(path.read_text().splitlines()) < 40


def test_the_documented_pass(monkeypatch):
    monkeypatch.chdir(ROOT)
    scope = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/passes.md").read_text(), re.DOTALL)[1], scope)
    assert "v_add_f32" not in scope["code"].asm


@pytest.mark.parametrize("opt_level", [0, 3])
def test_a_phi_can_be_wrapped(opt_level):
    def double(function, editor):
        total = [value for value in function.values() if value.op == "phi"][1]
        editor.replace(total, editor.insert("shl", "i32", total, editor.constant("i32", 1), after=total))

    assert result(opt_level=opt_level) == 10
    assert result(llvm2amd.Pass("double", double), opt_level=opt_level) == 26


def test_passes_run_where_their_constraints_put_them():
    seen = []

    def probe(name, **order):
        def run(function, editor):
            assert (function.name, function.kernel, editor.target.name) == ("k", True, "gfx950")
            seen.append((name, any(value.op == "alloca" for value in function.values())))

        return llvm2amd.Pass(name, run, **order)

    kept_names = ["promote-allocas", "address-spaces", "atomics"]
    build(SUM, passes=[probe("late", after=kept_names), probe("b"), probe("c"), probe("a", before=["b"])])
    assert seen == [("c", True), ("a", True), ("b", True), ("late", False)]


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ({"after": ["nope"]}, "unknown pass 'nope'"),
        ({"after": ["atomics"], "before": ["atomics"]}, "cycle"),
        ({"after": ["allocate"]}, "cycle"),
        ({"after": "atomics"}, "lists of names"),
    ],
)
def test_a_bad_order_is_refused(order, message):
    with pytest.raises(llvm2amd.CompileError, match=message):
        build(SUM, passes=[llvm2amd.Pass("mine", lambda function, editor: None, **order)])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda e, add, cmp: 1 / 0, "failed on function @k: ZeroDivisionError"),
        (lambda e, add, cmp: e.constant("i8", 256), "not a bit pattern of i8"),
        (lambda e, add, cmp: e.constant("float", 1.5), "not a bit pattern of float"),
        (lambda e, add, cmp: e.constant("<2 x i8>", 0), "must be of an integer or floating-point type"),
        (lambda e, add, cmp: e.insert("freeze", "[1 x i32]", add, after=add), "scalars and vectors"),
        (lambda e, add, cmp: e.insert("load", "i32", add, after=add), "cannot be inserted"),
        (lambda e, add, cmp: e.insert("add", "i32", add, 1, after=add), "must be a value"),
        (lambda e, add, cmp: e.insert("add", "int", add, add, after=add), "type int is not supported"),
        (lambda e, add, cmp: e.insert("icmp", "i1", add, add, after=add, name="olt"), "not a predicate"),
        (lambda e, add, cmp: e.insert("add", "i64", add, add, after=add), "operands do not suit"),
        (lambda e, add, cmp: e.insert("fadd", "i32", add, add, after=add), "operands do not suit"),
        (lambda e, add, cmp: e.insert("fcmp", "i1", add, add, after=add, name="olt"), "operands do not suit"),
        (lambda e, add, cmp: e.insert("icmp", "<2 x i1>", add, add, after=add, name="eq"), "do not suit"),
        (lambda e, add, cmp: e.insert("zext", "i32", cmp, after=add), "no definition of argument 0"),
        (lambda e, add, cmp: e.replace(add, cmp), "type i32 cannot be replaced by one of type i1"),
        (lambda e, add, cmp: e.replace(e.constant("i32", 1), add), "only an instruction"),
    ],
)
def test_a_mistake_is_blamed_on_the_pass(mistake, message):
    def run(function, editor):
        mistake(editor, first(function, "add"), first(function, "icmp"))

    with pytest.raises(llvm2amd.CompileError, match=f"^pass 'mine' .*{message}") as caught:
        build(SUM, passes=[llvm2amd.Pass("mine", run)])
    assert not isinstance(caught.value, llvm2amd.InternalError)
