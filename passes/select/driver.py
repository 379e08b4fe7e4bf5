"""Select machine instructions for a function, and lay its blocks out for the wave.

Needs normalised low IR with divergence and banks marked. Leaves a `MachineFunction` in the context,
with operands in any bank, and with dead instructions still in it.

    %s = add.i32 %n, 4;  %v = fmul.f32 %x, (fneg.f32 %y)   becomes   s_add_i32 %n, 4;  v_mul_f32 %x, -%y
"""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.core import Function, Value
from llvm2amd.ir.intrinsics.row import By
from llvm2amd.ir.intrinsics.table import require_handlers
from llvm2amd.ir.machine import BEFORE_LOOP, EFFECT, PINNED, START, VGPR, MachineInst
from llvm2amd.ir.types import I1
from llvm2amd.passes.analysis.routes import routes
from llvm2amd.passes.banks.choice import RULES
from llvm2amd.passes.banks.pieces import Pieces
from llvm2amd.passes.manager import Context
from llvm2amd.passes.select import (  # noqa: F401 (importing a module registers its handlers)
    buffers,
    conversions,
    cooperation,
    indexing,
    inline_asm,
    lanes,
    matrix,
    scalar,
    transposing,
)
from llvm2amd.passes.select.arithmetic import select_by_rule
from llvm2amd.passes.select.calls import select_params
from llvm2amd.passes.select.control import ControlFlow
from llvm2amd.passes.select.selector import HANDLERS, Selector, selects

# What has a rule and no handler of its own is one instruction.
selects(*(op for op in RULES if op not in HANDLERS and op.kind is not ops.VECTOR_OPCODE))(select_by_rule)
require_handlers(HANDLERS, By.HANDLER)


def _per_lane(sel: Selector, value: Value, pieces: Pieces) -> Pieces:
    """Move the pieces of a divergent value to VGPRs.

    An SGPR is shared by all lanes, so a later iteration would overwrite it for a lane that has left the loop.
    """
    if not value.divergent or value.type is I1:
        return pieces
    return tuple(piece if isinstance(piece, int) else sel.into(VGPR, (piece,))[0] for piece in pieces)


def select_instructions(function: Function, context: Context) -> None:
    function.count_uses()
    paths = context.analysis(routes, function)
    sel = Selector(function, context, paths.nest.innermost)
    present = {value.op for block in function.blocks for value in block.insts}
    sel.machine.calls, sel.machine.dynamic_stack = ops.CALL in present, ops.STACK_ALLOC in present
    sel.has_assembly = ops.ASM in present
    sel.machine.known_to_callers = not (function.exported or function.address_taken or function.recursive)
    control = ControlFlow(sel, paths)
    for code in sel.codes:
        sel.code = code
        sel.half_loads.clear()
        sel.rebanked.clear()
        control.enter(code.block)
        if code is sel.codes[0]:
            select_params(sel)
        parting = paths.in_divergent_loop(code.block)
        for value in code.block.insts:
            sel.origin = value.origin
            pieces = (HANDLERS.get(value.op.key) or HANDLERS[value.op.kind])(sel, value)
            if pieces:
                sel.pieces[value] = _per_lane(sel, value, pieces) if parting else pieces
        control.leave(code.block)
    for loop in paths.nest.all:
        sel.codes[loop.preheader.index].insts.append(MachineInst(BEFORE_LOOP, [], []))
    for code, body in zip(sel.codes, control.bodies, strict=True):
        body.insts = code.insts + code.exit
    start = MachineInst(START, [*sel.entry.values()], [], flags=EFFECT | PINNED)
    control.bodies[0].insts[:0] = [start, *sel.prologue]
    context.machine[function.name] = sel.machine
