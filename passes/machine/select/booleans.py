"""Selection of compares, selects and logic on i1.

An i1 is always a lane mask, whose inactive bits mean nothing. A scalar user needs it in SCC instead,
so a scalar compare is made again next to each such user, and the mask goes if nobody else wants it.
"""

from __future__ import annotations

from llvm2amd.ir.core import Value
from llvm2amd.ir.machine import GLUED, SCC_ONLY, SGPR, UNDEF, VGPR, MachineInst, Tuple
from llvm2amd.ir.types import I1
from llvm2amd.passes.machine.banks import COMPARES
from llvm2amd.passes.machine.select.selector import Input, Pieces, Selector, constant_of, selects

_OPPOSITES = {"eq": "ne", "ult": "uge", "ule": "ugt", "slt": "sge", "sle": "sgt"}
_FLOAT_OPPOSITES = {
    "oeq": "une",
    "one": "ueq",
    "olt": "uge",
    "ole": "ugt",
    "ogt": "ule",
    "oge": "ult",
    "ord": "uno",
}


def opposite(compare: str) -> str:
    predicate, type = compare.split(".")
    table = _FLOAT_OPPOSITES if type[0] == "f" else _OPPOSITES
    other = table.get(predicate) or next(key for key, each in table.items() if each == predicate)
    return f"{other}.{type}"


def strip_not(value: Value) -> tuple[Value, bool]:
    negated = False
    while value.op == "not.i1":
        value, negated = value.args[0], not negated
    return value, negated


def is_clean(sel: Selector, mask: Pieces) -> bool:
    first = mask[0]
    return constant_of(mask) == 0 if isinstance(first, int) else sel.clean.get(first) is sel.code.block


def logic(sel: Selector, name: str, a: Input, b: Input, clean: bool = False) -> Tuple:
    result = sel.compute(sel.wave(name), a, b)
    if clean:
        sel.clean[result[0]] = sel.code.block
    return result


def active_lanes(sel: Selector, mask: Pieces, negated: bool = False) -> Pieces:
    """The mask with its inactive bits cleared."""
    if negated:
        return logic(sel, "s_and_not1", sel.exec, mask, clean=True)
    return mask if is_clean(sel, mask) else logic(sel, "s_and", sel.exec, mask, clean=True)


def _is_full(value: Value, depth: int = 4) -> bool:
    """Is the mask all ones or all zeros, inactive lanes included?"""
    if value.op in ("and.i1", "or.i1", "xor.i1", "not.i1"):
        return depth > 0 and all(_is_full(arg, depth - 1) for arg in value.args)
    return value.op in COMPARES and not value.vector


def set_scc(sel: Selector, condition: Value) -> bool:
    """Put a uniform i1 in SCC for the very next instruction. True if SCC holds its opposite."""
    value, negated = strip_not(condition)
    if value.op in COMPARES and not value.vector:
        sel.emit(COMPARES[value.op].scalar or "", value.args, flags=GLUED)
    elif _is_full(value):
        sel.emit(sel.wave(f"s_{value.op[:-3]}"), value.args, flags=GLUED)
    else:
        sel.emit(sel.wave("s_and"), (sel.exec, value), flags=GLUED)
    sel.out[-1].note = SCC_ONLY
    return negated


def scalar_select(sel: Selector, name: str, condition: Value, if_true: Input, if_false: Input) -> Tuple:
    # Any moves that the operands need go ahead of the compare.
    choice = sel.emit(name, (if_true, if_false))
    sel.out.pop()
    if set_scc(sel, condition):
        choice = choice.with_operands(choice.defs, choice.srcs[::-1])
    sel.out.append(choice)
    return choice.writes


@selects(*COMPARES)
def _compare(sel: Selector, value: Value) -> Pieces:
    if value.vector:
        return sel.compute(COMPARES[value.op].vector, *value.args)
    return scalar_select(sel, sel.wave("s_cselect"), value, -1, 0)


@selects("not.i1")
def _not(sel: Selector, value: Value) -> Pieces:
    if _is_full(value):
        return logic(sel, "s_xor", value.args[0], -1)
    return active_lanes(sel, sel.of(value.args[0]), negated=True)


@selects("and.i1", "or.i1", "xor.i1")
def _logic(sel: Selector, value: Value) -> Pieces:
    a, b = value.args
    name = f"s_{value.op[:-3]}"
    if a.op == "not.i1":
        a, b = b, a
    if b.op == "not.i1" and name != "s_xor":
        clean = name == "s_and" and is_clean(sel, sel.of(a))
        return logic(sel, f"{name}_not1", a, b.args[0], clean)
    needed = any if name == "s_and" else all
    return logic(sel, name, a, b, needed(is_clean(sel, sel.of(arg)) for arg in (a, b)))


@selects("select")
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


@selects("keep")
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
