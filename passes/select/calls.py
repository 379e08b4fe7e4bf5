"""Selection of parameters, calls and returns."""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.core import Value
from llvm2amd.ir.details import LowCall
from llvm2amd.ir.intrinsics import table as intrinsics
from llvm2amd.ir.machine import (
    CALL,
    EFFECT,
    PINNED,
    RETURN,
    SGPR,
    VGPR,
    Destination,
    MachineInst,
    Source,
    Tuple,
    copy,
)
from llvm2amd.ir.memory import Access
from llvm2amd.ir.types import PRIVATE, VOID
from llvm2amd.isa.registers import Reg, vgpr
from llvm2amd.passes import convention
from llvm2amd.passes.banks.pieces import Pieces
from llvm2amd.passes.convention import RETURN_ADDRESS, STACK_POINTER
from llvm2amd.passes.select import inputs
from llvm2amd.passes.select.memory import stack_address, transfer
from llvm2amd.passes.select.selector import Selector, selects
from llvm2amd.target import abi
from llvm2amd.target.occupancy import align_up

_STACK_DWORD = Access(PRIVATE, 4, 4)


def select_params(sel: Selector) -> None:
    function = sel.function
    params = [] if function.kernel else function.params
    inreg = [position for position, param in enumerate(params) if param.parameter.inreg]
    stacked = {at: param.parameter.on_stack for at, param in enumerate(params) if param.parameter.on_stack}
    places = convention.argument_places(sel.target, len(params), inreg, stacked) if params else []
    for param, place in zip(params, places, strict=True):
        if isinstance(place, Reg):
            regs = inputs.on_entry(sel, place)
        else:
            address = stack_address(sel, convention.frame_base(sel.machine), place)
            regs = transfer(sel, address, "load_b32", _STACK_DWORD, [], 1)
            sel.frame_offset = align_up(place + 4, convention.STACK_ALIGNMENT)
        sel.pieces[param] = regs if param.divergent else sel.into(SGPR, regs)
    padding = 0 if inputs.frame_is_aligned(sel) else function.frame_align
    sel.machine.frame_bytes = sel.frame_offset + padding + align_up(function.frame_bytes, 4)


def place_in(sel: Selector, reg: Reg, pieces: Pieces) -> Tuple:
    """Copy a value to the register that the next call, return or inline assembly wants it in."""
    regs = inputs.fixed(reg)
    sel.out += [copy(new, old, sel.origin, PINNED) for new, old in zip(regs, pieces, strict=True)]
    return regs


def select_return(sel: Selector, term: Value, tail: list[MachineInst]) -> None:
    if sel.function.kernel:
        tail.append(MachineInst(sel.isa["s_endpgm"], [], [], flags=EFFECT))
        return
    srcs: list[Source] = [place_in(sel, RETURN_ADDRESS, inputs.on_entry(sel, RETURN_ADDRESS))]
    srcs += [place_in(sel, vgpr(number), sel.of(arg)) for number, arg in enumerate(term.args)]
    tail.append(MachineInst(RETURN, [], srcs, origin=sel.origin, flags=EFFECT))


@selects(intrinsics.RETURN_ADDRESS)
def _return_address(sel: Selector, value: Value) -> Pieces:
    """As in LLVM, it is null in a kernel, and for any frame but the function's own."""
    return (0, 0) if sel.function.kernel or value.args[0].imm else inputs.on_entry(sel, RETURN_ADDRESS)


def _implicit_arguments(sel: Selector, name: str) -> list[tuple[Reg, Pieces]]:
    wanted = sel.function.inputs & sel.context.module.functions[name].inputs if name else sel.function.inputs
    if sel.target.has("architected_sgprs"):
        wanted = wanted.difference(abi.WORKGROUP_IDS)
    passed = [
        (reg, inputs.read_input(sel, each))
        for each, reg in convention.INPUT_REGISTERS.items()
        if each in wanted
    ]
    if not wanted.isdisjoint(abi.WORKITEM_IDS):
        passed.append((convention.WORKITEM_IDS, inputs.packed_workitem_ids(sel)))
    return passed


@selects(ops.CALL)
def _call(sel: Selector, value: Value) -> Pieces:
    """An indirect callee is uniform: `lane_loops.py` has put a loop round any that is not."""
    args = value.args if value.name else value.args[1:]
    passed = _implicit_arguments(sel, value.name)
    inreg, on_stack = value.detail_of(LowCall)
    places = convention.argument_places(sel.target, len(args), inreg, dict(on_stack))
    for arg, place in zip(args, places, strict=True):
        if isinstance(place, Reg):
            passed.append((place, sel.of(arg) if place.vector else sel.into(SGPR, sel.of(arg))))
        else:
            transfer(sel, stack_address(sel, STACK_POINTER, place), "store_b32", _STACK_DWORD, [arg])
            sel.machine.outgoing_bytes = max(sel.machine.outgoing_bytes, place + 4)
    callee = inputs.symbol_address(sel, value.name) if value.name else sel.into(SGPR, sel.of(value.args[0]))
    srcs: list[Source] = [callee, *(place_in(sel, reg, pieces) for reg, pieces in passed)]
    results = [
        inputs.fixed(vgpr(number)) for number in range(0 if value.type is VOID else sel.size(value.type))
    ]
    defs: list[Destination] = [*results]
    inst = sel.raw(CALL, defs, srcs, flags=EFFECT | PINNED)
    known = sel.context.code.get(value.name)
    inst.clobbers = RETURN_ADDRESS.mask | (known.clobbers if known else convention.caller_saved(sel.target))
    return tuple(sel.copy(VGPR, regs[0], PINNED) for regs in results)
