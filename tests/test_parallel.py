"""`compile_many`, and the division of a module among workers."""

import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import llvm2amd
from llvm2amd import CompileError, Job, compile_many, parallel
from llvm2amd.codeobject.elf import write_elf
from llvm2amd.llvm.prepare import prepare
from llvm2amd.options import Options
from llvm2amd.passes.pipeline import generate, run_passes
from llvm2amd.passes.split import divide, generate_share, join
from tests.support.corpus import CASES
from tests.support.tools import ROOT

VADD = ROOT / "examples/vadd.ll"
GFX942 = llvm2amd.target("gfx942")

# Shared, recursive, indirect and uncalled functions, with LDS that a callee reaches.
FUNCTIONS = """
@lds = internal addrspace(3) global i32 poison
@table = addrspace(1) global ptr @pointed
define internal i32 @shared(i32 %x) noinline {
  %old = atomicrmw add ptr addrspace(3) @lds, i32 %x monotonic
  ret i32 %old
}
define internal i32 @even(i32 %x) noinline {
  %more = icmp ugt i32 %x, 1
  br i1 %more, label %down, label %done
down:
  %y = call i32 @odd(i32 %x)
  %z = udiv i32 %x, %y
  ret i32 %z
done:
  ret i32 1
}
define internal i32 @odd(i32 %x) noinline {
  %half = lshr i32 %x, 1
  %y = call i32 @even(i32 %half)
  %z = urem i32 %x, %y
  ret i32 %z
}
define internal i32 @pointed(i32 %x) {
  ret i32 %x
}
define i32 @uncalled(i32 %x) {
  %y = call i32 @odd(i32 %x)
  ret i32 %y
}
"""


def kernel(name, steps, callee=None, tail=""):
    lines = [
        f"define amdgpu_kernel void @{name}(ptr addrspace(1) %p) {{",
        "%pointer = load ptr, ptr addrspace(1) @table" * (callee == "%pointer"),
        "%v0 = load i32, ptr addrspace(1) %p",
        *(f"%v{i + 1} = atomicrmw xchg ptr addrspace(1) %p, i32 %v{i} monotonic" for i in range(steps)),
        f"%r = call i32 {callee}(i32 %v{steps})" if callee else f"%r = add i32 %v{steps}, 1",
        "store i32 %r, ptr addrspace(1) %p",
        f"{tail}\nret void\n}}\n",
    ]
    return "\n".join(lines)


CALLEES = ["@shared", None, "@even", "@shared", "%pointer", "@odd"]
MODULE = "".join(kernel(f"k{i}", 2 * i, callee) for i, callee in enumerate(CALLEES)) + FUNCTIONS


class Counting:
    """An executor that keeps the names of what it was given to run."""

    def __init__(self, executor):
        self.executor, self.names = executor, []

    def submit(self, function, *args):
        self.names.append(function.__name__)
        return self.executor.submit(function, *args)


@pytest.fixture(autouse=True)
def small_shares(monkeypatch):
    """Workers are threads here, or forks, so this reaches them."""
    monkeypatch.setattr(parallel, "MIN_SHARE_LINES", 10)


@pytest.fixture
def dask(monkeypatch):
    import distributed

    monkeypatch.setattr(distributed.utils, "_get_ip", lambda *_, **__: "127.0.0.1")  # It would probe a route.
    here = "127.0.0.1:0"
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, processes=False, protocol="tcp", host="127.0.0.1",
            dashboard_address=here, worker_dashboard_address=here, scheduler_kwargs={"dashboard": False},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):  # fmt: skip
        yield client.get_executor()


@pytest.fixture
def processes():
    with ProcessPoolExecutor(2) as pool:
        yield pool


@pytest.fixture
def threads():
    with ThreadPoolExecutor(2) as pool:
        yield pool


def fail(module):
    raise ValueError("from the user's hook")


def end_the_process(module):
    os._exit(1)


@pytest.mark.parametrize("kind", ["processes", "dask"])
def test_failures_do_not_lose_the_other_results(request, kind):
    jobs = [
        (VADD, "gfx942"),
        "defne",
        Job(VADD, "gfx1201", features="+wavefrontsize64", opt_level=1),
        (VADD, "gfx1"),
        Job(VADD, "gfx942", transform=fail),
        (VADD, "gfx942"),
    ]
    seen = {}
    results = compile_many(iter(jobs), request.getfixturevalue(kind), on_result=seen.__setitem__)
    assert seen == dict(enumerate(results))
    assert [index for index, each in seen.items() if isinstance(each, CompileError)] == [1, 3, 4]
    assert bytes(results[0]) == bytes(results[5]) == bytes(llvm2amd.compile(VADD, "gfx942"))
    assert results[2].asm == llvm2amd.compile(VADD, "gfx1201", features="+wavefrontsize64", opt_level=1).asm
    assert "<input>:1:1" in str(results[1])
    assert "unknown target" in str(results[3])
    assert "from the user's hook" in str(results[4])


@pytest.mark.parametrize(("kind", "target"), [("processes", "gfx942"), ("dask", "gfx1201")])
def test_a_split_module_is_the_same_as_a_whole_one(request, kind, target):
    executor = Counting(request.getfixturevalue(kind))
    (split,), whole = compile_many([(MODULE, target)], executor, workers=3), llvm2amd.compile(MODULE, target)
    assert executor.names == ["_start", "_generate", "_generate", "_generate"]
    assert (bytes(split), split.asm, split.kernels) == (bytes(whole), whole.asm, whole.kernels)
    assert split.explain("k1") == whole.explain("k1")


def test_a_split_module_fails_as_a_whole_one_does(threads):
    bad = "".join(kernel(f"bad{i}", 9 * i, tail=f'call void asm "wrong{i}", ""()') for i in range(3))
    executor = Counting(threads)
    (error,) = compile_many([(bad, "gfx942")], executor, workers=2)
    with pytest.raises(CompileError, match="wrong0") as whole:
        llvm2amd.compile(bad, "gfx942")
    assert (str(error), "_generate" in executor.names) == (str(whole.value), True)


def test_jobs_that_fill_the_workers_are_not_split(threads):
    executor, module = Counting(threads), kernel("a", 20) + kernel("b", 20)
    compile_many([(module, "gfx942")] * 2, executor, workers=2)
    assert executor.names == ["_start", "_start"]


def test_a_dying_process_loses_only_its_own_job():
    jobs = [(VADD, "gfx942"), Job(VADD, "gfx942", transform=end_the_process), (VADD, "gfx950")]
    first, dead, last = compile_many(jobs, workers=2)
    assert (first.target.name, last.target.name) == ("gfx942", "gfx950")
    assert "terminated abruptly" in str(dead)


def test_tasks_that_cannot_be_handed_over(processes):
    (error,) = compile_many([Job(VADD, "gfx942", transform=lambda module: None)], processes)
    assert "pickle" in str(error)
    processes.shutdown()
    (error,) = compile_many([VADD], processes)
    assert "after shutdown" in str(error)


def test_nothing_to_do(threads):
    assert compile_many([]) == []
    (empty,) = compile_many([("@x = addrspace(1) global i32 1", "gfx942")], threads, workers=4)
    assert empty.kernels == {}
    for arguments in [{"jobs": VADD}, {"jobs": MODULE}, {"jobs": [], "workers": 0}]:
        with pytest.raises(CompileError, match="must be a"):
            compile_many(**arguments)


def divided(ir, count):
    """The names in each share."""
    options = Options(opt_level=0)
    module = run_passes(prepare(ir, GFX942, options), GFX942, options, functions=lambda module: []).module
    return [{function.name for function in share} for share in divide(module, count)]


def test_shares_cost_about_the_same():
    sizes = {"a": 20, "b": 100, "c": 30, "d": 40}
    assert divided("".join(kernel(*each) for each in sizes.items()), 2) == [{"b"}, {"a", "c", "d"}]


def test_callers_of_a_dear_function_stay_together():
    dear = kernel("dear", 100).replace("amdgpu_kernel void", "internal i32").replace("ret void", "ret i32 %r")
    dear = dear.replace("(ptr addrspace(1) %p) {", "(i32 %x) {\n%p = inttoptr i32 %x to ptr addrspace(1)")
    ir = kernel("a", 9, "@dear") + kernel("other", 50) + kernel("b", 5, "@dear") + dear
    assert divided(ir, 2) == [{"a", "b", "dear"}, {"other"}]


def assert_shares_join_up(ir, target, options, count):
    text = prepare(ir, target, options)
    shares = [generate_share(text, target, options, number, count) for number in range(count)]
    assert write_elf(join(shares[::-1])) == write_elf(generate(text, target, options))


@pytest.mark.parametrize(
    "ir", ["@x = addrspace(1) global i32 1", "define amdgpu_kernel void @k() { ret void }"]
)
def test_a_module_that_costs_nothing(ir):
    assert_shares_join_up(ir, GFX942, Options(), 3)


def polynomial(name, offset):
    """A kernel with enough f64 constants for a pool."""
    steps = "".join(
        f"%x{n + 1} = call double @llvm.fma.f64(double %x{n}, double %x0, double {offset + n}.1)\n"
        for n in range(20)
    )
    return f"""define amdgpu_kernel void @{name}(ptr addrspace(1) %p) {{
      %x0 = load double, ptr addrspace(1) %p
      {steps} store double %x20, ptr addrspace(1) %p
      ret void
    }}\n"""


def test_each_kernel_keeps_its_own_constants():
    offsets = {"c": 100, "a": 200, "b": 300}
    ir = "".join(polynomial(*each) for each in offsets.items())
    text = prepare(ir, GFX942, Options())
    program = join([generate_share(text, GFX942, Options(), number, 3) for number in range(3)])
    assert len(program.variables) == 3
    for name, offset in offsets.items():
        data = np.zeros(1)
        llvm2amd.launch(write_elf(program), name, 1, 1, [data], device="emulator")
        assert data[0] == offset + 19.1
    assert_shares_join_up(ir, GFX942, Options(), 2)


@pytest.mark.exhaustive
@pytest.mark.parametrize("case", [case for case in CASES if case.ir.count("\ndefine ") > 1], ids=str)
@pytest.mark.parametrize("level", [0, 3])
def test_the_corpus_in_shares(case, level):
    options = Options(opt_level=level, runtime=case.runtime)
    assert_shares_join_up(case.ir, llvm2amd.target(case.targets[0]), options, 2)
