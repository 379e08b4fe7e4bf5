"""`compile_many`: many modules and targets, and the kernels of one large module, on many workers.

A job goes to a worker whole. If it is to be split, that worker only prepares the IR, each share of it
becomes a task of its own, and the caller joins them. No task waits for another, so any executor will do.
"""

from __future__ import annotations

import os
import re
import signal
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from queue import SimpleQueue
from typing import Any, NamedTuple

from llvm2amd.api import compile_prepared, settle
from llvm2amd.codeobject.result import CodeObject
from llvm2amd.collector import rare_collections
from llvm2amd.errors import CompileError
from llvm2amd.explain import Explainer
from llvm2amd.llvm.messages import Source
from llvm2amd.llvm.prepare import prepare
from llvm2amd.options import Options
from llvm2amd.passes.split import Share, generate_share, join
from llvm2amd.target.occupancy import ceil_div
from llvm2amd.target.processors import Target

Result = CodeObject | CompileError
Report = Callable[[int, Result], object]

MIN_SHARE_LINES = 500  # of prepared IR; less is generated sooner than it is handed over
_KERNEL = re.compile(r"^define [^@\n]*\bamdgpu_kernel\b", re.MULTILINE)


class Job:
    """The arguments of one call of `compile`."""

    def __init__(
        self, ir: object, target: str | Target | None = None, *, features: str = "", **options: Any
    ) -> None:
        self.ir = ir
        self.target = target
        self.features = features
        self.options = options


class _Task(NamedTuple):
    """A job with its files read and its target chosen, so that a worker can be on another machine."""

    source: Source
    target: Target
    options: Options


class _Prepared(NamedTuple):
    text: str
    shares: int


def compile_many(
    jobs: Iterable[object],
    executor: Executor | None = None,
    *,
    workers: int | None = None,
    on_result: Report | None = None,
) -> list[Result]:
    """For each job in order, its `CodeObject` or the `CompileError` that stopped it.

    A job is a `Job`, an `(ir, target)` pair or just the IR. Without an `executor`, a pool of `workers`
    processes is used, by default one for each core. With one, `workers` only says into how many shares
    a large module may be split. `on_result(index, result)` is called in this thread as each job ends.
    """
    if workers is not None and (not isinstance(workers, int) or workers < 1):
        raise CompileError(f"workers must be a positive integer, not {workers!r}")
    if isinstance(jobs, str | bytes) or not isinstance(jobs, Iterable):
        raise CompileError(f"jobs must be a list, not {type(jobs).__name__}")
    if executor is not None and not hasattr(executor, "submit"):
        raise CompileError(f"executor must be an Executor, not {executor!r}; a number goes in workers=")
    results: dict[int, Result] = {}

    def report(index: int, result: Result) -> None:
        results[index] = result
        if on_result:
            on_result(index, result)

    tasks = {}
    for index, job in enumerate(jobs):
        try:
            tasks[index] = _settle(job)
        except Exception as error:
            report(index, _as_compile_error(error))
    if executor is None:
        _run_in_processes(tasks, workers or usable_cores(), report)
    else:
        _Batch(executor, tasks, report).run(workers or usable_cores())
    return [results[index] for index in range(len(results))]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _settle(job: object) -> _Task:
    given = job if isinstance(job, Job) else Job(*job) if isinstance(job, tuple) else Job(job)
    return _Task(*settle(given.ir, given.target, given.features, given.options))


def _as_compile_error(error: BaseException) -> CompileError:
    if isinstance(error, CompileError):
        return error
    failure = CompileError(f"the job could not be run: {error!r}")
    failure.__cause__ = error
    return failure


def _run_in_processes(tasks: dict[int, _Task], workers: int, report: Report) -> None:
    """A process that dies takes the whole pool's work with it, so that is tried again a job at a time."""
    lost = []

    def keep_or_retry(index: int, result: Result) -> None:
        if isinstance(result, CompileError) and isinstance(result.__cause__, BrokenExecutor):
            lost.append(index)
        else:
            report(index, result)

    _run_in_pool(tasks, workers, keep_or_retry)
    for index in lost:
        _run_in_pool({index: tasks[index]}, 1, report)


def _run_in_pool(tasks: dict[int, _Task], workers: int, report: Report) -> None:
    size = min(workers, sum(_most_shares(tasks, workers).values()))
    with ProcessPoolExecutor(max(size, 1), initializer=_die_quietly_on_interrupt) as pool:
        _Batch(pool, tasks, report).run(workers)


def _die_quietly_on_interrupt() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _most_shares(tasks: dict[int, _Task], workers: int) -> dict[int, int]:
    """Splitting repeats some work, so a job is split only as far as its part of the whole calls for."""
    sizes = {index: len(task.source.text) + 1 for index, task in tasks.items()}
    total = sum(sizes.values())
    return {
        index: ceil_div(workers * size, total) if _may_split(tasks[index].options) else 1
        for index, size in sizes.items()
    }


def _may_split(options: Options) -> bool:
    """A user's code, and a user who watches the passes, must see each function once."""
    return not (options.passes or options.transform or options.print_after or options.time_passes)


class _Batch:
    """Hands tasks to an executor, and each finished task's sequel after it."""

    def __init__(self, executor: Executor, tasks: dict[int, _Task], report: Report) -> None:
        self._executor = executor
        self._tasks = tasks
        self._report = report
        self._pending: dict[Future[Any], int] = {}
        self._ended: SimpleQueue[Future[Any]] = SimpleQueue()
        self._split: dict[int, tuple[_Prepared, list[Share | CompileError]]] = {}  # and the shares so far

    def run(self, workers: int) -> None:
        most = _most_shares(self._tasks, workers)
        try:
            for index in sorted(most, key=lambda index: -len(self._tasks[index].source.text)):
                self._submit(index, _start, self._tasks[index], most[index])
            while self._pending:
                future = self._ended.get()
                self._advance(self._pending.pop(future), _outcome(future))
        finally:
            for future in self._pending:
                future.cancel()

    def _submit(self, index: int, function: Callable[..., object], *args: object) -> None:
        try:
            future = self._executor.submit(function, *args)
        except Exception as error:  # It is broken or shut down, or cannot send the task.
            future = Future()
            future.set_exception(error)
        self._pending[future] = index
        future.add_done_callback(self._ended.put)

    def _advance(self, index: int, outcome: Any) -> None:
        task = self._tasks[index]
        if isinstance(outcome, _Prepared):
            self._split[index] = outcome, []
            for number in range(outcome.shares):
                self._submit(index, _generate, task.target, task.options, outcome, number)
        elif index in self._split:
            prepared, shares = self._split[index]
            shares.append(outcome)
            if len(shares) == prepared.shares:
                self._join(index, *self._split.pop(index))
        else:
            self._report(index, outcome)

    def _join(self, index: int, prepared: _Prepared, outcomes: list[Share | CompileError]) -> None:
        task = self._tasks[index]
        shares = [each for each in outcomes if isinstance(each, Share)]
        if len(shares) < len(outcomes):  # A whole build says which error is first.
            self._submit(index, _start, task, 1)
            return
        try:
            result: Result = CodeObject(join(shares), Explainer(prepared.text, task.target, task.options))
        except CompileError as error:
            result = error
        self._report(index, result)


def _outcome(future: Future[object]) -> object:
    try:
        return future.result()
    except Exception as error:
        return _as_compile_error(error)


def _start(task: _Task, most_shares: int) -> CodeObject | _Prepared:
    """In a worker: compile the module, or prepare it if it is worth splitting."""
    text = prepare(*task)
    shares = min(most_shares, len(_KERNEL.findall(text)), text.count("\n") // MIN_SHARE_LINES)
    return _Prepared(text, shares) if shares > 1 else compile_prepared(text, task.target, task.options)


@rare_collections
def _generate(target: Target, options: Options, prepared: _Prepared, number: int) -> Share:
    """In a worker: one share of a prepared module."""
    return generate_share(prepared.text, target, options, number, prepared.shares)
