"""Runs the optimiser's passes on one function."""

from llvm2amd.ir.core import Module
from llvm2amd.ir.parser import parse_module
from llvm2amd.ir.verifier import verify_function
from llvm2amd.isa.tables import load_isa
from llvm2amd.options import Options
from llvm2amd.passes.manager import Context
from llvm2amd.passes.optimize.passes import PASSES
from llvm2amd.target.processors import find_target


def make_context(function, target):
    found = find_target(target)
    return Context(Module({function.name: function}), found, load_isa(found.isa), Options())


def run_passes(function, context, last="sink"):
    """Yield each pass's name once it has run and its result has been verified."""
    for each in PASSES:
        if each.run(function, context) is not False:
            context.invalidate(each.preserves)
        verify_function(function)
        yield each.name
        if each.name == last:
            return


def parse(text):
    (function,) = parse_module(text).functions.values()
    function.low = True
    return function


def optimize(text, target="gfx942", last="sink"):
    function = parse(text)
    list(run_passes(function, make_context(function, target), last))
    return function


def find(function, op):
    return [value for value in function.values() if value.op == op]


def ops(block):
    return [value.op for value in block.insts]
