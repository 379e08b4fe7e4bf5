"""Find the values on which the lanes of a wave may disagree.

Needs normalised control flow. Leaves `Value.divergent` set. A value diverges if it is a source of
divergence, has a divergent operand, or is a phi where lanes arrive by several edges at once.

Lanes that leave a loop at different times also see different values of what was uniform inside it,
and a lane mask computed inside forgets the lanes that have left. Uses outside get a `keep`:

    loop:  %i = add.i32 ...                 loop:  %i = add.i32 ...;  %k = keep %i
    exit:  store ..., %i         becomes    exit:  store ..., %k
"""

from __future__ import annotations

from collections.abc import Callable

from llvm2amd.ir import ops
from llvm2amd.ir.core import Block, Function, Value
from llvm2amd.ir.details import Assembly
from llvm2amd.ir.op import Op, Uniformity
from llvm2amd.ir.types import FLAT, I1, PRIVATE
from llvm2amd.passes.analysis.loops import Loop, loops
from llvm2amd.passes.analysis.routes import Routes
from llvm2amd.passes.manager import Context
from llvm2amd.target.abi import WORKITEM_IDS

_AS_OPERANDS = Uniformity.AS_OPERANDS  # looking a member up is slow
_PLAIN_ROUNDS = 2  # a walk takes divergence through only one phi of a chain, but most chains are short


def asm_outputs(value: Value) -> list[str]:
    """The constraints of inline assembly's outputs, without `=` and `&`."""
    return [
        each.lstrip("=&") for each in value.detail_of(Assembly).constraints.split(",") if each.startswith("=")
    ]


def _any_divergent(value: Value) -> bool:
    return any(arg.divergent for arg in value.args)


def _load_diverges(value: Value) -> bool:
    # Each lane has its own private memory, and a flat pointer may point there.
    return value.access is None or value.access.space in (PRIVATE, FLAT) or _any_divergent(value)


def _assembly_diverges(value: Value) -> bool:
    """An i1 in SGPRs is a lane mask."""
    result = value.types[0]
    in_sgprs = all(each.lstrip("{").startswith("s") for each in asm_outputs(value))
    return not in_sgprs or result is I1 or (result.kind == "struct" and I1 in result.fields)


# Operations whose row cannot say, since it depends on their details.
_SOURCES: dict[Op, Callable[[Value], bool]] = {
    ops.INPUT: lambda value: value.name in WORKITEM_IDS,
    ops.LOAD: _load_diverges,
    ops.ASM: _assembly_diverges,
}


def mark_divergence(function: Function, context: Context) -> None:
    """Divergence decides the routes, and the routes decide divergence, so both are found together."""
    for param in function.params:
        param.divergent = not param.parameter.inreg
    for block in function.blocks:
        for value in block.values():
            value.divergent = False
    found = Routes(function, context.analysis(loops, function))
    escapes = _Escapes()
    rounds: dict[Loop, int] = {}
    index = 0
    while index < len(function.blocks):
        block = function.blocks[index]
        if escapes.loop_of:
            escapes.redirect(block)
        _mark_phis(block, found, escapes)
        _mark_instructions(block.insts)
        again = found.visit(block)
        index += 1
        loop = found.nest.innermost[block.index]
        if loop and block is loop.latch:
            escapes.redirect_phis(loop.header)
            if _mark_phis(loop.header, found, escapes) or again:
                rounds[loop] = rounds.get(loop, 0) + 1
                if rounds[loop] > _PLAIN_ROUNDS:
                    _spread(function.blocks[loop.header.index : index])
                index = loop.header.index
            elif loop in found.divergent_loops:
                escapes.note(function, loop)
    escapes.place_keeps(function)


class _Escapes:
    """The values that mean nothing outside a loop that lanes leave at different times."""

    def __init__(self) -> None:
        self.loop_of: dict[Value, Loop] = {}
        self.keeps: dict[Value, Value] = {}

    def note(self, function: Function, loop: Loop) -> None:
        for block in function.blocks[loop.header.index : loop.latch.index + 1]:
            for value in block.values():
                lost = (value.type is I1 or not value.divergent) and value.op is not ops.KEEP
                if lost and self.loop_of.setdefault(value, loop).depth < loop.depth:
                    self.loop_of[value] = loop

    def is_lost(self, value: Value, user: Block) -> bool:
        return value in self.loop_of and not self.loop_of[value].contains(user)

    def _seen_from(self, user: Block, value: Value) -> Value:
        if not self.is_lost(value, user):
            return value
        if value not in self.keeps:
            self.keeps[value] = Value(ops.KEEP, value.type, [value], origin=value.origin)
            self.keeps[value].divergent = True
        return self.keeps[value]

    def redirect_phis(self, block: Block) -> None:
        # A phi takes its operand in the predecessor, so one on an exit edge needs no `keep`.
        if not self.loop_of:
            return
        for phi in block.phis:
            phi.args = [self._seen_from(pred, arg) for pred, arg in zip(block.preds, phi.args, strict=True)]

    def redirect(self, block: Block) -> None:
        self.redirect_phis(block)
        for value in (*block.insts, block.term):
            if any(arg in self.loop_of for arg in value.args):
                value.args = [self._seen_from(block, arg) for arg in value.args]

    def place_keeps(self, function: Function) -> None:
        if not self.keeps:
            return
        for block in function.blocks:
            block.insts += [self.keeps[value] for value in block.values() if value in self.keeps]


def _mark_phis(block: Block, found: Routes, escapes: _Escapes) -> bool:
    joins = len(block.preds) > 1 and block.index in found.awaited
    changed = False
    for phi in block.phis:
        if not phi.divergent and (joins or any(a.divergent or escapes.is_lost(a, block) for a in phi.args)):
            phi.divergent = changed = True
    return changed


def _spread(blocks: list[Block]) -> None:
    """Pass divergence on from operands to users, however often the way leads round the loop."""
    users: dict[Value, list[Value]] = {}
    for block in blocks:
        for value in (*block.phis, *block.insts):
            if not value.divergent:
                for arg in value.args:
                    users.setdefault(arg, []).append(value)
    work = [value for value in users if value.divergent]
    while work:
        for user in users.get(work.pop(), ()):
            if user.divergent:
                continue
            if user.op is ops.PHI:
                user.divergent = True
            else:
                _mark_instructions([user])
            if user.divergent:
                work.append(user)


def _mark_instructions(insts: list[Value]) -> None:
    for value in insts:
        if value.divergent:
            continue
        if source := _SOURCES.get(value.op):
            value.divergent = source(value)
            continue
        if value.op.uniformity is not _AS_OPERANDS:
            value.divergent = value.op.uniformity is Uniformity.DIVERGENT
            continue
        for arg in value.args:
            if arg.divergent:
                value.divergent = True
                break
