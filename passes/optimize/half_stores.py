"""Converts two floats with one instruction where each is then stored by itself, as a transpose does.

Needs exact use counts. A store takes either half of a register.

    store16 (cvt %x)              %both = cvt_pk %x, %y;  store16 %both
    store16 (cvt %y)      ->      store16 (%both >> 16)
"""

from __future__ import annotations

from collections import Counter

from llvm2amd.ir import ops
from llvm2amd.ir.builder import Builder, i32
from llvm2amd.ir.core import Block, Function, Value, access_of
from llvm2amd.ir.sweep import sweep
from llvm2amd.ir.types import I32
from llvm2amd.passes.manager import Context
from llvm2amd.passes.optimize.fusions.narrowing import paired_opcode

_PAIRED = {op: op.name for op in ops.PAIRED_CONVERSIONS.values()}


def pair_half_stores(function: Function, context: Context) -> bool:
    if not any(name in context.isa for name in _PAIRED.values()):
        return False
    changed = False
    for block in function.blocks:
        halves = [value.args[2] for value in block.insts if _stores_half(value)]
        if len(halves) < 2:
            continue
        stored = Counter(halves)
        singles = {each: name for each, count in stored.items() if (name := paired_opcode(each, context))}
        singles = {each: name for each, name in singles.items() if each.uses == stored[each]}
        if len(singles) > 1:
            _rewrite(block, singles)
            changed = True
    if changed:
        sweep(function)
    return changed


def _stores_half(value: Value) -> bool:
    return value.op is ops.STORE and access_of(value).size == 2 and value.args[2].vector


def _rewrite(block: Block, singles: dict[Value, str]) -> None:
    """`singles` is in the order of the first stores. A pair is made at the first store of either half."""
    halves: dict[tuple[str, Value], tuple[Value, int]] = {}  # by opcode and float
    later, waiting = set(block.insts), dict(singles)
    values, block.insts = block.insts, []
    for value in values:
        later.discard(value)
        if value.op in _PAIRED and not value.detail and value not in singles:
            halves.update(((_PAIRED[value.op], arg), (value, at)) for at, arg in enumerate(value.args))
        elif value.op is ops.STORE and (single := value.args[2]) in singles:
            b, name, x = Builder(block, single.origin), singles[single], single.args[0]
            waiting.pop(single, None)
            other = next(iter(waiting), None)
            if (name, x) not in halves and other and singles[other] == name and other.args[0] not in later:
                both = b.valu(name, I32, x, other.args[0])
                halves.update(((name, arg), (both, at)) for at, arg in enumerate(both.args))
            if (name, x) in halves:
                both, high = halves[name, x]
                value.args = [*value.args[:2], b.make(ops.LSHR_I32, both, i32(16)) if high else both]
        block.insts.append(value)
