"""The pass manager: orders passes by their constraints, caches analyses, prints, times and verifies."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeVar, cast

from llvm2amd.errors import CompileError, InternalError, UnsupportedError
from llvm2amd.ir.core import Function, Module

if TYPE_CHECKING:
    import networkx

    from llvm2amd.ir.machine import MachineFunction
    from llvm2amd.ir.physical import Code
    from llvm2amd.isa.tables import Isa
    from llvm2amd.options import Options
    from llvm2amd.target.abi import KernelArg
    from llvm2amd.target.processors import Target

Result = TypeVar("Result")
Subject = TypeVar("Subject")
Analysis = Callable[[Any, "Context"], object]

# What a pass of each stage is given: the Module, a generic Function, a low Function, a
# MachineFunction, a Code. A function goes through the stages after "module" on its own.
STAGES = ("module", "generic", "low", "machine", "physical")


@dataclass(frozen=True, eq=False)
class Pass:
    """`run(subject, context)` may return False to say that it left nothing for others to redo: the
    analyses still hold, and the passes that are `only_after` it are skipped.

    `after` and `before` map the names of other passes to the reason for the order. `needs` and
    `preserves` list analyses: what it asks `Context.analysis` for, and what survives its changes.

    A pass that `goes_back_to` another is a generator. Each time it yields, that pass runs again.
    """

    name: str
    run: Callable[[Any, Context], bool | Iterator[None] | None]
    stage: str
    after: Mapping[str, str] = field(default_factory=dict)
    before: Mapping[str, str] = field(default_factory=dict)
    needs: tuple[Analysis, ...] = ()
    preserves: tuple[Analysis, ...] = ()
    min_level: int = 0  # the lowest opt_level at which it runs
    when: Callable[[Any], bool] | None = None  # it is skipped unless this holds of its subject
    only_after: str = ""  # it is skipped unless that pass, which `after` must name, changed something
    goes_back_to: str = ""  # `after` must name this one too
    new_form: str = ""  # what is true of the IR from here on; see `with_barriers`
    summary: str = ""  # for --list-passes, in place of the first line of the file that defines `run`


class Context:
    """What every pass may look at, and where the later stages of each function are kept."""

    def __init__(self, module: Module, target: Target, isa: Isa, options: Options) -> None:
        self.module = module
        self.target = target
        self.isa = isa
        self.options = options
        self.machine: dict[str, MachineFunction] = {}
        self.code: dict[str, Code] = {}
        self.kernel_layouts: dict[str, KernelLayout] = {}
        self._analyses: dict[Analysis, dict[object, object]] = {}

    @property
    def packs_floats(self) -> bool:
        """May packed f32 arithmetic be used? Any two kernels of the module may run side by side."""
        multiplies = self.module.multiplies_matrices or self.options.relocatable  # Another object may.
        endangered = multiplies and self.target.has("packed_f32_beside_mfma_bug")
        return self.target.has("packed_f32") and not endangered

    def analysis(self, compute: Callable[[Subject, Context], Result], subject: Subject) -> Result:
        results = self._analyses.get(compute)
        if results is None:
            results = self._analyses[compute] = {}
        if subject not in results:
            results[subject] = compute(subject, self)
        return cast(Result, results[subject])

    def invalidate(self, preserved: tuple[Analysis, ...] = ()) -> None:
        for key in [key for key in self._analyses if key not in preserved]:
            del self._analyses[key]

    def subject(self, stage: str, function: Function) -> object:
        if stage == "machine":
            return self.machine[function.name]
        return self.code[function.name] if stage == "physical" else function


@dataclass
class KernelLayout:
    """Where a kernel's arguments are, hidden ones included."""

    args: list[KernelArg]
    size: int
    align: int
    preload_dwords: int = 0


def with_barriers(passes: Iterable[Pass]) -> tuple[Pass, ...]:
    """Add the edges that keep every pass on its own side of those that give the IR a new form."""
    result = []
    barrier: Pass | None = None
    since: list[str] = []
    for each in passes:
        edges = {barrier.name: f"it needs {barrier.new_form}"} if barrier else {}
        if each.new_form:
            edges |= dict.fromkeys(since, f"that pass cannot work on {each.new_form}")
            barrier, since = each, []
        else:
            since.append(each.name)
        result.append(replace(each, after={**edges, **each.after}))
    return tuple(result)


def _constraints(passes: Sequence[Pass]) -> Iterable[tuple[Pass, Pass]]:
    by_name = {each.name: each for each in passes}
    if len(by_name) != len(passes):
        names = [each.name for each in passes]
        raise CompileError(f"two passes are named {max(names, key=names.count)!r}")
    for each in passes:
        if each.stage not in STAGES:
            raise CompileError(f"pass {each.name!r}: the stage must be one of {', '.join(STAGES)}")
        for other in (*each.after, *each.before):
            if other not in by_name:
                raise CompileError(f"pass {each.name!r} is ordered against the unknown pass {other!r}")
        for other in (each.only_after, each.goes_back_to):
            if other and other not in each.after:
                raise CompileError(f"pass {each.name!r} depends on {other!r}, so it must be after it")
        yield from ((by_name[other], each) for other in each.after)
        yield from ((each, by_name[other]) for other in each.before)


def pass_graph(passes: Sequence[Pass]) -> networkx.DiGraph[Pass | str]:
    """Each pass points to those that must follow it. A node per stage keeps the stages apart."""
    import networkx

    graph: networkx.DiGraph[Pass | str] = networkx.DiGraph(list(_constraints(passes)))
    following = dict(pairwise((*STAGES, "end")))
    graph.add_edges_from(following.items())
    for each in passes:
        graph.add_edges_from([(each.stage, each), (each, following[each.stage])])
    return graph


def order_passes(passes: tuple[Pass, ...]) -> tuple[Pass, ...]:
    """Sort the pass graph, breaking ties by the listed order."""
    position = {each: index for index, each in enumerate(passes)}
    # Importing networkx takes longer than most compiles, and a sorted list sorts to itself.
    if all(position[a] < position[b] for a, b in _constraints(passes)) and all(
        STAGES.index(a.stage) <= STAGES.index(b.stage) for a, b in pairwise(passes)
    ):
        return passes
    import networkx

    graph = pass_graph(passes)
    try:
        order = networkx.lexicographical_topological_sort(graph, key=lambda node: position.get(node, -1))
        return tuple(node for node in order if isinstance(node, Pass))
    except networkx.NetworkXUnfeasible:
        cycle = [edge[0] for edge in networkx.find_cycle(graph)]
        names = [node.name if isinstance(node, Pass) else f"(stage {node})" for node in cycle]
        raise CompileError(f"the passes form a cycle: {' -> '.join([*names, names[0]])}") from None


@lru_cache(maxsize=16)
def _passes_at(level: int, passes: tuple[Pass, ...]) -> list[Pass]:
    return [each for each in order_passes(passes) if each.min_level <= level]


Observer = Callable[[Pass, Function | None, Context], None]


class PassManager:
    """Runs passes over one module. Each observer is called after each pass on each function.

    That includes a pass that was skipped for lack of work, and each time that one is gone back to.
    """

    def __init__(self, passes: Iterable[Pass], context: Context, observers: Sequence[Observer] = ()) -> None:
        self.passes = _passes_at(context.options.opt_level, tuple(passes))
        self.context = context
        self.observers = list(observers)
        self.seconds = {each.name: 0.0 for each in self.passes} if context.options.time_passes else {}
        self._start = 0.0  # of the time that no pass has been charged for
        self._changed: set[str] = set()  # the passes that have changed the present function

    def run(self, functions: Callable[[Module], Iterable[Function]]) -> None:
        """`functions` gives the order in which to compile, once the module passes have run."""
        later: list[Pass] = []
        for each in self.passes:
            if each.stage == "module":
                self.run_pass(each, None)
            else:
                later.append(each)
        for function in functions(self.context.module) if later else ():
            self._changed.clear()
            for each in later:
                self.run_pass(each, function)
        if self.seconds:
            self._report_times()

    def run_pass(self, each: Pass, function: Function | None) -> None:
        context = self.context
        try:
            self._apply(each, function)
            for observer in self.observers:
                observer(each, function, context)
        except UnsupportedError as error:
            from llvm2amd.ir.locations import describe

            raise CompileError(describe(error, function)) from None
        except CompileError:
            raise
        except Exception as error:
            place = f" on function @{function.name}" if function else ""
            raise InternalError(
                f"internal error in llvm2amd: pass {each.name!r} failed{place}: {error!r}"
            ) from error

    def _apply(self, each: Pass, function: Function | None) -> None:
        if each.only_after and each.only_after not in self._changed:
            return
        context = self.context
        self._start_clock()
        subject = context.subject(each.stage, function) if function else context.module
        if each.when is None or each.when(subject):
            for analysis in each.needs:
                context.analysis(analysis, subject)
            outcome = each.run(subject, context)
            if each.goes_back_to:
                earlier = next(other for other in self.passes if other.name == each.goes_back_to)
                for _ in cast(Iterator[None], outcome):
                    self._charge(each)
                    self.run_pass(earlier, function)
                    self._start_clock()
            if outcome is not False:
                self._changed.add(each.name)
                context.invalidate(each.preserves)
        self._charge(each)

    def _start_clock(self) -> None:
        if self.seconds:
            self._start = time.perf_counter()

    def _charge(self, each: Pass) -> None:
        if self.seconds:
            self.seconds[each.name] += time.perf_counter() - self._start

    def _report_times(self) -> None:
        for name, seconds in [*self.seconds.items(), ("total", sum(self.seconds.values()))]:
            print(f"{seconds * 1000:9.3f} ms  {name}", file=sys.stderr)
