"""Turns two packed products whose operands are pieced together into two whose operands lie ready.

Needs uniformity and exact use counts. LLVM's vectoriser pairs the steps k and k + 1 of a matrix product,
whose elements come from different loads. Pairing neighbouring rows instead does the same arithmetic.

    %p = fma (u0, v0), %x, %c               %q = fma (u0, u1), (x0, x0), (c0, d0)
    %r = fma (u1, v1), %x, %d       ->      %s = fma (v0, v1), (x1, x1), (c1, d1)
                                            %p = (q0, s0);  %r = (q1, s1)
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from llvm2amd.ir import ops
from llvm2amd.ir.builder import Builder
from llvm2amd.ir.core import Block, Function, Value
from llvm2amd.ir.sweep import sweep
from llvm2amd.passes.analysis.loops import loops
from llvm2amd.passes.manager import Context
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules
from llvm2amd.passes.optimize.rules import wide

_PRODUCTS = (ops.FMA_V2F32, ops.FMUL_V2F32)
_TIDYING = Rules({ops.EXTRACT: [wide.extract_of_parts], ops.COLLECT: [wide.collect_of_whole]})

Couple = tuple[Value, Value]  # the product that takes even dwords, and the one that takes the next odd ones


def transpose_pairs(function: Function, context: Context) -> bool:
    if not context.packs_floats:
        return False
    replaced: dict[Value, Value] = {}
    for block in function.blocks:
        couples = _couples(block)
        if couples and _moves_saved(couples, block) > 0:
            _rewrite(block, couples, replaced)
    if not replaced:
        return False
    function.substitute(replaced)
    sweep(function)
    Rewriter(function, context, _TIDYING, context.analysis(loops, function)).run(only=_TIDYING)
    sweep(function)
    return True


def _is_pieced(operand: Value) -> bool:
    """Is it made of two dwords that are both even, or both odd, in their tuples?"""
    if operand.op is not ops.COLLECT:
        return False
    low, high = operand.args
    parts = low.op is ops.EXTRACT and high.op is ops.EXTRACT and low.divergent and high.divergent
    return parts and low is not high and low.imm % 2 == high.imm % 2


def _couples(block: Block) -> list[Couple]:
    """The first of a couple has no user before the second, so both can be computed there."""
    waiting: dict[Hashable, Value] = {}
    used: set[Value] = set()
    couples = []
    for value in block.insts:
        if waiting:
            used.update(value.args)
        if value.op not in _PRODUCTS:
            continue
        pieced = [at for at in (0, 1) if _is_pieced(value.args[at])]
        if not pieced:
            continue
        at = min(pieced, key=lambda at: value.args[at].uses)  # The other's odd dwords will need copies.
        low, high = value.args[at].args
        place = value.op, at, value.args[1 - at], low.args[0], low.imm // 2, high.args[0], high.imm // 2
        other = waiting.pop((place, 1 - low.imm % 2), None)
        if other is None or other in used:
            waiting[place, low.imm % 2] = value
        else:
            couples.append((other, value) if low.imm % 2 else (value, other))
    return couples


def _moves_saved(couples: list[Couple], block: Block) -> int:
    members = {value for couple in couples for value in couple}
    factors = Counter([arg for value in members for arg in value.args[:2]])
    saved = sum(_is_pieced(each) and each.uses == uses for each, uses in factors.items())
    shared = {x for even, odd in couples for x, y in zip(even.args[:2], odd.args[:2], strict=True) if x is y}
    spent = sum(_odd_dwords(each) for each in shared)
    known = set(couples)
    for even, odd in couples:
        addends = (even.args[-1], odd.args[-1])
        if even.op is ops.FMA_V2F32 and addends not in known:
            spent += sum(each.op not in (ops.COLLECT, ops.CONST) for each in addends)
    others = (value for value in block.insts if value not in members and value.op is not ops.EXTRACT)
    return saved - spent - len({arg for value in others for arg in value.args if arg in members})


def _odd_dwords(pair: Value) -> int:
    """An odd register cannot stand for both halves of an operand."""
    if pair.op is ops.COLLECT:
        return sum(part.op is ops.EXTRACT and part.imm % 2 == 1 for part in pair.args)
    return int(pair.op is not ops.CONST)


def _rewrite(block: Block, couples: list[Couple], replaced: dict[Value, Value]) -> None:
    couple_of = {value: couple for couple in couples for value in couple}
    met: set[Couple] = set()
    values, block.insts = block.insts, []
    for value in values:
        couple = couple_of.get(value)
        if couple is None:
            block.insts.append(value)
        elif couple in met:
            replaced.update(zip(couple, _transposed(*couple, Builder(block, value.origin)), strict=True))
        else:
            met.add(couple)


def _transposed(even: Value, odd: Value, b: Builder) -> list[Value]:
    results = []
    for half in (0, 1):
        operands = [
            b.pair(b.extract(x, half), b.extract(y, half)) for x, y in zip(even.args, odd.args, strict=True)
        ]
        results.append(b.make(even.op, *operands, flags=even.flags & odd.flags))
    return [b.pair(b.extract(results[0], at), b.extract(results[1], at)) for at in (0, 1)]
