"""Lets one lane do an atomic for its whole wave, when all lanes have the same address and operand.

Needs low IR before its control flow is normalised for good. Each lane still gets the result that it
would have had, had the lanes gone in order.

    %old = atomic "add_u32" %p, 0, 1    ->    the first active lane adds the number of active lanes;
                                              %old = its result + the number of active lanes below
"""

from __future__ import annotations

from llvm2amd.ir import cfg
from llvm2amd.ir.core import Block, Function, Value, const, undef
from llvm2amd.ir.low_ops import SIGNATURES
from llvm2amd.ir.types import GLOBAL, I1, I32, LDS, Type, dwords
from llvm2amd.passes.analysis.uniformity import mark_divergence
from llvm2amd.passes.manager import Context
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
                replaced[value] = _Election(block, position, context.target.wave_size).result()
    cfg.sort_blocks(function)
    function.substitute(replaced)
    return True


class _Election:
    """Cuts a block in two at an atomic, which moves to a new block that one lane enters."""

    def __init__(self, block: Block, position: int, wave_size: int) -> None:
        self.atomic = block.insts[position]
        self.elected, self.join = Block(f"{block.name}.elected"), Block(f"{block.name}.join")
        self.rest, block.insts = block.insts[position + 1 :], block.insts[:position]
        cfg.move_exit(block, self.join)
        self.block = block
        active = self._intrinsic("amdgcn.ballot", dwords(wave_size // 32), const(I1, 1))
        self.masks = (
            [active] if active.type is I32 else [self._emit("extract", I32, [active], i) for i in (0, 1)]
        )
        self.rank = i32(0)
        for half, mask in zip(("lo", "hi"), self.masks, strict=False):
            self.rank = self._emit(f"v_mbcnt_{half}_u32_b32", I32, [mask, self.rank])
        self.first = self._op("eq.i32", self.rank, i32(0))
        cfg.branch(block, self.first, self.elected, self.join)
        cfg.jump(self.elected, self.join)

    def _emit(self, op: str, type: Type, args: list[Value], imm: int = 0) -> Value:
        self.block.insts.append(Value(op, type, args, imm, origin=self.atomic.origin))
        return self.block.insts[-1]

    def _op(self, op: str, *args: Value) -> Value:
        return self._emit(op, SIGNATURES[op][0], list(args))

    def _intrinsic(self, name: str, type: Type, arg: Value) -> Value:
        value = self._emit("intrinsic", type, [arg])
        value.name, value.attrs = name, {"types": (type, arg.type), "removable": True}
        return value

    def _times(self, count: Value, operand: Value) -> Value:
        return count if operand is i32(1) else self._op("mul.i32", count, operand)

    def result(self) -> Value:
        atomic, operand = self.atomic, self.atomic.args[2]
        self.block, total = self.elected, operand
        if atomic.name in _COUNTING:
            counts = [self._op("popcount.i32", mask) for mask in self.masks]
            total = self._times(self._op("add.i32", *counts) if counts[1:] else counts[0], operand)
        once = self._emit("atomic", I32, [*atomic.args[:2], total], atomic.imm)
        once.name, once.access, once.attrs = atomic.name, atomic.access, atomic.attrs
        self.block = self.join
        self.join.phis.append(Value("phi", I32, [undef(I32), once], origin=atomic.origin))
        old = self._intrinsic("amdgcn.readfirstlane", I32, self.join.phis[0])
        if atomic.name in _COUNTING:
            own = self._op(_COUNTING[atomic.name], old, self._times(self.rank, operand))
        else:
            own = self._emit(
                "select", I32, [self.first, old, self._op(_IDEMPOTENT[atomic.name], old, operand)]
            )
        self.join.insts += self.rest
        return own
