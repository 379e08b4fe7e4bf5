"""Finding a function's operations without walking it, so that a pass with nothing to do costs nothing."""

from __future__ import annotations

from collections.abc import Callable

from llvm2amd.errors import CompileError, UnsupportedError
from llvm2amd.ir import ops
from llvm2amd.ir.core import Function, Module, Value
from llvm2amd.ir.intrinsics.row import Intrinsic
from llvm2amd.ir.locations import describe
from llvm2amd.ir.op import Op
from llvm2amd.passes.manager import Context


def operations(function: Function, context: Context) -> dict[Op, list[Value]]:
    """The analysis: the function's instructions by `op`, in order."""
    found: dict[Op, list[Value]] = {}
    for block in function.blocks:
        for value in block.values():
            if same := found.get(value.op):
                same.append(value)
            else:
                found[value.op] = [value]
    return found


def find(function: Function, context: Context, *wanted: Op) -> list[Value]:
    index = context.analysis(operations, function)
    found: list[Value] = []
    for op in wanted:
        if op in index:
            found += index[op]
    return found


def find_intrinsics(function: Function, context: Context, test: Callable[[Intrinsic], bool]) -> list[Value]:
    """Those whose rows pass the test, in order."""
    wanted = {op for op in context.analysis(operations, function) if isinstance(op, Intrinsic) and test(op)}
    return (
        [value for block in function.blocks for value in block.insts if value.op in wanted] if wanted else []
    )


def find_lowered(function: Function, context: Context, kind: type) -> list[Value]:
    """The intrinsics whose rows have this kind of lowering."""
    return find_intrinsics(function, context, lambda op: op.key is kind)


def symbols(function: Function) -> list[Value]:
    """Each `global` that the function mentions, once."""
    return list({arg: None for value in function.values() for arg in value.args if arg.op is ops.GLOBAL})


def each_function(run: Callable[[Function, Context], bool]) -> Callable[[Module, Context], bool]:
    """Make a module pass of a function pass, for one that a pass over the call graph must follow."""

    def run_on_module(module: Module, context: Context) -> bool:
        changed = False
        for function in module.functions.values():
            try:
                changed |= bool(function.blocks) and run(function, context)
            except UnsupportedError as error:
                raise CompileError(describe(error, function)) from None
        return changed

    run_on_module.__module__ = run.__module__  # for --list-passes
    return run_on_module
