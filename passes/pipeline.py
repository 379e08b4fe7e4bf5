"""The whole code generator: LLVM's text in, a `Program` out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from llvm2amd.codeobject.program import Program
from llvm2amd.errors import CompileError
from llvm2amd.ir.core import Function, Module
from llvm2amd.ir.reader import read_module
from llvm2amd.isa.tables import load_isa
from llvm2amd.options import Options
from llvm2amd.passes.analysis.callgraph import compile_order
from llvm2amd.passes.manager import Context, Observer, Pass, PassManager, order_passes, with_barriers
from llvm2amd.passes.order.generic import PASSES as GENERIC
from llvm2amd.passes.order.low import PASSES as LOW
from llvm2amd.passes.order.lower import PASSES as LOWER
from llvm2amd.passes.order.machine import PASSES as MACHINE
from llvm2amd.passes.order.physical import PASSES as PHYSICAL
from llvm2amd.passes.program import build_program
from llvm2amd.target.processors import Target

PASSES = with_barriers((*GENERIC, *LOWER, *LOW, *MACHINE, *PHYSICAL))


def list_passes() -> list[tuple[str, str, str]]:
    """The name, stage and summary of each pass, in running order."""
    import ast
    from inspect import unwrap

    def summary(each: Pass) -> str:
        # A compiled module has no docstring, but its source is installed beside it.
        folders = unwrap(each.run).__module__.split(".")[2:]
        source = Path(__file__).parent.joinpath(*folders).with_suffix(".py").read_text(encoding="utf-8")
        return each.summary or (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]

    return [(each.name, each.stage, summary(each)) for each in order_passes(PASSES)]


def _with_extra_passes(extras: Sequence[object]) -> list[Pass]:
    """Ties go by the listed order, so users' passes run as early as they may, and tests' as late."""
    from llvm2amd.passes import custom

    for extra in extras:
        if not isinstance(extra, Pass | custom.Pass):
            raise CompileError(f"passes must hold Pass objects, not {type(extra).__name__}")
    early = [custom.adapt(extra) for extra in extras if isinstance(extra, custom.Pass)]
    return [*early, *PASSES, *(extra for extra in extras if isinstance(extra, Pass))]


def run_passes(
    ir: str | Module,
    target: Target,
    options: Options,
    observers: Sequence[Observer] = (),
    functions: Callable[[Module], list[Function]] = compile_order,
) -> Context:
    passes = _with_extra_passes(options.passes) if options.passes else PASSES
    if options.print_after or options.verify_each:
        from llvm2amd.passes.observers import debugging_observers

        observers = [*observers, *debugging_observers(options, passes)]
    module = read_module(ir, options.relocatable) if isinstance(ir, str) else ir
    context = Context(module, target, load_isa(target.isa), options)
    PassManager(passes, context, observers).run(functions)
    return context


def generate(ir: str | Module, target: Target, options: Options) -> Program:
    context = run_passes(ir, target, options)
    program = build_program(context)
    _break_cycles(context)
    return program


def _break_cycles(context: Context) -> None:
    """The IR is then freed at once. Leaving it for Python's collector to find takes a sixth of a compile."""
    nothing: list[Any] = []
    for function in context.module.functions.values():
        for block in function.blocks:
            block.preds = block.succs = nothing
            for phi in block.phis:
                phi.args = nothing
    for machine in context.machine.values():
        for each in machine.blocks:
            each.succs = each.logical_succs = each.waiting = each.same_lanes = nothing
