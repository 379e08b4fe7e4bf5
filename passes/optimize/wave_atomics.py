"""Lets one lane do an atomic for its whole wave, when all lanes have the same address and operand.

Needs low IR before its control flow is normalised for good. Each lane still gets the result that it
would have had, had the lanes gone in order.

    %old = atomic "add_u32" %p, 0, 1    ->    the first active lane adds the number of active lanes;
                                              %old = its result + the number of active lanes below
"""

from __future__ import annotations

from llvm2amd.ir import cfg
from llvm2amd.ir.core import Block, Function, Value, const, undef
from llvm2amd.ir.types import GLOBAL, I1, I32, LDS, dwords
from llvm2amd.passes.analysis.uniformity import mark_divergence
from llvm2amd.passes.manager import Context
from llvm2amd.passes.optimize.emitter import Emitter
from llvm2amd.passes.optimize.normalize import normalize_cfg
from llvm2amd.passes.optimize.rewriter import i32

_COUNTING = {"add_u32": "add.i32", "sub_u32": "sub.i32"}
# Doing one of these twice changes nothing.
_IDEMPOTENT = {
    "and_b32": "and.i32",
    "or_b32": "or.i32",
    "min_i32": "smin.i32",
    "max_i32": "smax.i32",
    "min_u32": "umin.i32",
    "max_u32": "umax.i32",
}


def _is_candidate(value: Value) -> bool:
    access = value.access
    if value.op != "atomic" or access is None or access.volatile or access.space not in (GLOBAL, LDS):
        return False
    return value.name in _COUNTING or value.name in _IDEMPOTENT


def _has_one_lane(block: Block) -> bool:
    """A guess that the author has already picked a lane, with `if (id == n)`."""
    if len(block.preds) != 1 or block.preds[0].term.op != "branch":
        return False
    guard = block.preds[0]
    test = guard.term.args[0]
    return test.divergent and test.op == ("eq.i32" if guard.succs[0] is block else "ne.i32")


def combine_atomics(function: Function, context: Context) -> bool:
    if not any(value.access and _is_candidate(value) for block in function.blocks for value in block.insts):
        return False
    normalize_cfg(function, context)
    context.invalidate()
    mark_divergence(function, context)
    replaced: dict[Value, Value] = {}
    for block in [block for block in function.blocks if not _has_one_lane(block)]:
        for position in reversed(range(len(block.insts))):
            value = block.insts[position]
            if _is_candidate(value) and not any(arg.divergent for arg in value.args):
                replaced[value] = _elect(block, position, context.target.wave_size)
    cfg.sort_blocks(function)
    function.substitute(replaced)
    return True


def _times(e: Emitter, count: Value, operand: Value) -> Value:
    return count if operand is i32(1) else e.op("mul.i32", count, operand)


def _elect(block: Block, position: int, wave_size: int) -> Value:
    """Cut the block in two at an atomic, which moves to a block that one lane enters. Gives its result."""
    atomic, rest = block.insts[position], block.insts[position + 1 :]
    del block.insts[position:]
    elected, join = Block(f"{block.name}.elected"), Block(f"{block.name}.join")
    before, inside, after = (Emitter(each.insts, atomic.origin) for each in (block, elected, join))

    active = before.intrinsic("amdgcn.ballot", dwords(wave_size // 32), const(I1, 1))
    masks, rank = [before.dword(active, index) for index in range(wave_size // 32)], i32(0)
    for half, mask in zip(("lo", "hi"), masks, strict=False):
        rank = before.emit(f"v_mbcnt_{half}_u32_b32", I32, [mask, rank])
    first = before.op("eq.i32", rank, i32(0))
    cfg.move_exit(block, join)
    cfg.branch(block, first, elected, join)
    cfg.jump(elected, join)

    operand = total = atomic.args[2]
    if atomic.name in _COUNTING:
        counts = [inside.op("popcount.i32", mask) for mask in masks]
        total = _times(inside, inside.op("add.i32", *counts) if counts[1:] else counts[0], operand)
    once = inside.emit("atomic", I32, [*atomic.args[:2], total], atomic.imm)
    once.name, once.access, once.attrs = atomic.name, atomic.access, atomic.attrs

    join.phis.append(Value("phi", I32, [undef(I32), once], origin=atomic.origin))
    old = after.intrinsic("amdgcn.readfirstlane", I32, join.phis[0])
    if atomic.name in _COUNTING:
        own = after.op(_COUNTING[atomic.name], old, _times(after, rank, operand))
    else:
        own = after.emit("select", I32, [first, old, after.op(_IDEMPOTENT[atomic.name], old, operand)])
    join.insts += rest
    return own
