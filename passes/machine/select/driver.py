"""Select machine instructions for a function, and lay its blocks out for the wave.

Needs normalised low IR with divergence and banks marked. Leaves a `MachineFunction` in the context,
with legal operands and dead instructions still in it.

    %s = add.i32 %n, 4;  %v = fmul.f32 %x, (fneg.f32 %y)   becomes   s_add_i32 %n, 4;  v_mul_f32 %x, -%y
"""

from __future__ import annotations

from functools import cache
from importlib import import_module

from llvm2amd.ir.core import Function, UnsupportedError, Value
from llvm2amd.ir.machine import EFFECT, PINNED, START, VGPR, MachineInst
from llvm2amd.ir.types import I1
from llvm2amd.passes.analysis.uniformity import routes
from llvm2amd.passes.machine.banks import RULES
from llvm2amd.passes.machine.select.arithmetic import select_by_rule, select_vector_opcode
from llvm2amd.passes.machine.select.calls import select_params
from llvm2amd.passes.machine.select.control import ControlFlow
from llvm2amd.passes.machine.select.selector import HANDLERS, Handler, Pieces, Selector, selects
from llvm2amd.passes.manager import Context

# Modules that register handlers for what most kernels do without.
_RARE_HANDLERS = (
    "buffers",
    "conversions",
    "indexing",
    "inline_asm",
    "intrinsics",
    "lanes",
    "matrix",
    "transposing",
)


@cache
def _load_rare_handlers() -> None:
    for name in _RARE_HANDLERS:
        import_module(f"{__package__}.{name}")


@selects("intrinsic")
def _intrinsic(sel: Selector, value: Value) -> Pieces | None:
    """The handler with the longest name that the intrinsic's starts with."""
    _load_rare_handlers()
    name = value.name
    while name and name not in HANDLERS:
        name = name.rpartition(".")[0]
    if not name:
        raise UnsupportedError(f"the intrinsic llvm.{value.name} is not supported", value.origin)
    return HANDLERS[name](sel, value)


def _find_handler(op: str) -> Handler:
    if op in RULES or op.startswith("v_"):
        return HANDLERS.setdefault(op, select_vector_opcode if op.startswith("v_") else select_by_rule)
    _load_rare_handlers()
    return HANDLERS[op]


def _per_lane(sel: Selector, value: Value, pieces: Pieces) -> Pieces:
    """A scalar piece of a divergent value could change under a lane that has left the loop."""
    if not value.divergent or value.type is I1:
        return pieces
    return tuple(piece if isinstance(piece, int) else sel.into(VGPR, (piece,))[0] for piece in pieces)


def select_instructions(function: Function, context: Context) -> None:
    function.count_uses()
    paths = context.analysis(routes, function)
    sel = Selector(function, context, paths.nest.innermost)
    ops = {value.op for block in function.blocks for value in block.insts}
    sel.machine.calls, sel.machine.dynamic_stack = "call" in ops, "stack_alloc" in ops
    control = ControlFlow(sel, paths)
    for code in sel.codes:
        sel.code = code
        sel.half_loads.clear()
        control.enter(code.block)
        if code is sel.codes[0]:
            select_params(sel)
        parting = paths.in_divergent_loop(code.block)
        for value in code.block.insts:
            sel.origin = value.origin
            pieces = (HANDLERS.get(value.op) or _find_handler(value.op))(sel, value)
            if pieces:
                sel.pieces[value] = _per_lane(sel, value, pieces) if parting else pieces
        control.leave(code.block)
    for code, body in zip(sel.codes, control.bodies, strict=True):
        body.insts = code.insts + code.exit
    start = MachineInst(START, [*sel.entry.values()], [], flags=EFFECT | PINNED)
    control.bodies[0].insts[:0] = [start, *sel.prologue]
    context.machine[function.name] = sel.machine
