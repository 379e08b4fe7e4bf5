"""Selection of compares, selects and logic on i1.

Vector instructions read a condition from a lane mask, and scalar ones from the SCC bit. Here an i1 is always
a lane mask, whose inactive bits mean nothing. For a scalar user the compare is repeated just before it, into
SCC; the mask is removed later if nothing else reads it.
"""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.core import Value
from llvm2amd.ir.machine import GLUED, SGPR, UNDEF, VGPR, MachineInst, Tuple
from llvm2amd.ir.types import I1
from llvm2amd.isa.instruction import Hint
from llvm2amd.passes.banks.choice import RULES
from llvm2amd.passes.banks.pieces import Pieces, constant_of
from llvm2amd.passes.select.selector import Input, Selector, selects

_LOGIC = {ops.AND_I1: "s_and", ops.OR_I1: "s_or", ops.XOR_I1: "s_xor", ops.NOT_I1: "s_not"}


def strip_not(value: Value) -> tuple[Value, bool]:
    negated = False
    while value.op is ops.NOT_I1:
        value, negated = value.args[0], not negated
    return value, negated


def is_clean(sel: Selector, mask: Pieces) -> bool:
    first = mask[0]
    return constant_of(mask) == 0 if isinstance(first, int) else sel.clean.get(first) is sel.code.lanes


def logic(sel: Selector, name: str, a: Input, b: Input, clean: bool = False) -> Tuple:
    result = sel.compute(sel.wave(name), a, b)
    if clean:
        sel.clean[result[0]] = sel.code.lanes
    return result


def active_lanes(sel: Selector, mask: Pieces, negated: bool = False) -> Pieces:
    """The mask with its inactive bits cleared."""
    if negated:
        return logic(sel, "s_and_not1", sel.exec, mask, clean=True)
    return mask if is_clean(sel, mask) else logic(sel, "s_and", sel.exec, mask, clean=True)


def _is_full(value: Value, depth: int = 4) -> bool:
    """Is the mask all ones or all zeros, inactive lanes included?"""
    if value.op in _LOGIC:
        return depth > 0 and all(_is_full(arg, depth - 1) for arg in value.args)
    return value.op.is_compare and not value.vector


def set_scc(sel: Selector, condition: Value) -> bool:
    """Put a uniform i1 in SCC for the very next instruction. True if SCC holds its opposite."""
    value, negated = strip_not(condition)
    if value.op.is_compare and not value.vector:
        inst = sel.emit(RULES[value.op].scalar or "", value.args, flags=GLUED)
    elif _is_full(value):
        inst = sel.emit(sel.wave(_LOGIC[value.op]), value.args, flags=GLUED)
    else:
        inst = sel.emit(sel.wave("s_and"), (sel.exec, value), flags=GLUED)
    inst.hint = Hint.SCC_ONLY
    return negated


def scalar_select(sel: Selector, name: str, condition: Value, if_true: Input, if_false: Input) -> Tuple:
    # Any moves that the operands need go ahead of the compare.
    choice = sel.prepare(name, (if_true, if_false))
    if set_scc(sel, condition):
        choice = choice.with_operands(choice.defs, choice.srcs[::-1])
    sel.out.append(choice)
    return choice.writes


@selects(*(op for op in RULES if op.is_compare))
def _compare(sel: Selector, value: Value) -> Pieces:
    if value.vector:
        return sel.compute(RULES[value.op].vector, *value.args)
    return scalar_select(sel, sel.wave("s_cselect"), value, -1, 0)


@selects(ops.NOT_I1)
def _not(sel: Selector, value: Value) -> Pieces:
    if _is_full(value):
        return logic(sel, "s_xor", value.args[0], -1)
    return active_lanes(sel, sel.of(value.args[0]), negated=True)


@selects(ops.AND_I1, ops.OR_I1, ops.XOR_I1)
def _logic(sel: Selector, value: Value) -> Pieces:
    a, b = value.args
    name = _LOGIC[value.op]
    if a.op is ops.NOT_I1:
        a, b = b, a
    if b.op is ops.NOT_I1 and value.op is not ops.XOR_I1:
        clean = value.op is ops.AND_I1 and is_clean(sel, sel.of(a))
        return logic(sel, f"{name}_not1", a, b.args[0], clean)
    needed = any if value.op is ops.AND_I1 else all
    return logic(sel, name, a, b, needed(is_clean(sel, sel.of(arg)) for arg in (a, b)))


@selects(ops.SELECT)
def _select(sel: Selector, value: Value) -> Pieces:
    condition, if_true, if_false = value.args
    if value.type is I1 and condition.divergent:
        kept = logic(sel, "s_and", condition, if_true)
        return logic(sel, "s_or", kept, logic(sel, "s_and_not1", if_false, condition))
    if value.type is I1:
        return scalar_select(sel, sel.wave("s_cselect"), condition, if_true, if_false)
    if not value.vector:
        return scalar_select(sel, "s_cselect_b32", condition, if_true, if_false)
    condition, negated = strip_not(condition)
    return sel.compute("v_cndmask_b32", *((if_true, if_false) if negated else (if_false, if_true)), condition)


def merge_lanes(sel: Selector, variable: Tuple, mask: Pieces) -> None:
    """Give the active lanes of a variable their bits of `mask`, and keep the others'."""
    bits = constant_of(mask)
    active: Input = sel.exec if bits is not None else active_lanes(sel, mask)
    if not bits:
        sel.emit(sel.wave("s_and_not1"), (variable, sel.exec), defs=[variable])
    if bits != 0:
        sel.emit(sel.wave("s_or"), (variable, active), defs=[variable])


@selects(ops.KEEP)
def _keep(sel: Selector, value: Value) -> Pieces:
    source = sel.of(value.args[0])
    if value.type is not I1:
        return sel.into(VGPR, source)
    variable = sel.fresh(SGPR, sel.mask_size)
    loop = sel.code.loop
    while loop and loop.parent:
        loop = loop.parent
    sel.codes[loop.preheader.index if loop else sel.code.block.index].insts.append(
        MachineInst(UNDEF, [variable], [])
    )
    merge_lanes(sel, variable, source)
    return variable
