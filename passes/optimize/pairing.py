"""Does the same float operation on both halves of a pair of registers with one packed instruction.

Needs the banks that `fuse` has noted. Two values are twins if the same operations make them from the
two halves of the same pairs. Twins are equally deep, so joining them never makes a cycle.

    %a = fmul.f32 (extract %v, 0), %s
    %b = fmul.f32 (extract %v, 1), %s       ->      %ab = v_pk_mul_f32 %v, %s
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from llvm2amd.ir import ops
from llvm2amd.ir.builder import Builder
from llvm2amd.ir.core import Block, Function, Value
from llvm2amd.ir.sweep import sweep
from llvm2amd.passes.analysis.loops import loops
from llvm2amd.passes.manager import Context
from llvm2amd.passes.optimize.fusions.packed import select_halves
from llvm2amd.passes.optimize.rewriter import Rewriter, Rules
from llvm2amd.passes.optimize.rules import wide

_PACKED = {ops.FADD_F32: ops.FADD_V2F32, ops.FMUL_F32: ops.FMUL_V2F32, ops.FMA_F32: ops.FMA_V2F32}
_FINISHING = Rules({op: [select_halves] for op in _PACKED.values()}) + Rules(
    {ops.COLLECT: [wide.collect_of_whole]}
)

Twins = dict[Value, tuple[Value, Value]]  # each of the two, to both in order


def pair_floats(function: Function, context: Context) -> bool:
    # Where two instructions can issue together, they need no aligned registers to do so.
    if not context.packs_floats or context.target.has("vopd"):
        return False
    replaced: dict[Value, Value] = {}
    for block in function.blocks:
        if sum(value.op in _PACKED for value in block.insts) > 1 and (twins := _find_twins(block)):
            block.insts = list(_Joiner(twins, replaced).rewrite(block.insts))
    if not replaced:
        return False
    function.substitute(replaced)
    Rewriter(function, context, _FINISHING, context.analysis(loops, function)).run(only=_FINISHING)
    sweep(function)
    return True


def _half_of_pair(value: Value) -> tuple[Hashable, int] | None:
    if value.op is ops.EXTRACT and value.vector and 32 * (value.imm | 1) < value.args[0].type.bits:
        return (value.args[0], value.imm // 2), value.imm % 2
    return None


def _find_twins(block: Block) -> Twins:
    numbers: dict[Hashable, int] = {}
    shapes: dict[Value, tuple[Hashable, int]] = {}  # how a value is made, and from which half
    waiting: dict[Hashable, Value] = {}
    twins: Twins = {}
    for value in block.insts:
        if not value.op.pure:
            waiting.clear()  # nothing moves across an effect
            continue
        known = [shapes.get(arg) or _half_of_pair(arg) for arg in value.args]
        halves = {each[1] for each in known if each}
        if len(halves) != 1 or value.op in (ops.EXTRACT, ops.COLLECT):
            continue
        operands = (each[0] if each else arg for each, arg in zip(known, value.args, strict=True))
        shape, half = numbers.setdefault((value.op, *operands), len(numbers)), halves.pop()
        shapes[value] = shape, half
        if value.op in _PACKED and not any(arg.op is ops.FABS_F32 for arg in value.args):
            other = waiting.setdefault(shape, value)
            if shapes[other][1] != half:
                twins[other] = twins[value] = (other, value) if half else (value, other)
                del waiting[shape]
    return twins


class _Joiner:
    """Puts a pair where the first twin was, after pulling up whatever the second one needs."""

    def __init__(self, twins: Twins, replaced: dict[Value, Value]) -> None:
        self._twins = twins
        self._replaced = replaced

    def rewrite(self, values: list[Value]) -> Iterator[Value]:
        unplaced = set(values)
        for root in values:
            stack = [root]
            while stack:
                members = self._twins.get(stack[-1], stack[-1:])
                needed = [arg for member in members for arg in member.args if arg in unplaced]
                if members[0] not in unplaced:
                    stack.pop()
                elif needed:
                    stack += needed
                else:
                    unplaced.difference_update(members)
                    yield from self._join(*members) if len(members) == 2 else members

    def _join(self, low: Value, high: Value) -> list[Value]:
        b = Builder(Block(""), low.origin)
        both = b.make(_PACKED[low.op], *[_pair(b, *args) for args in zip(low.args, high.args, strict=True)])
        self._replaced |= {low: b.extract(both, 0), high: b.extract(both, 1)}
        return b.block.insts


def _pair(b: Builder, low: Value, high: Value) -> Value:
    if low.op is ops.FNEG_F32 and high.op is ops.FNEG_F32:
        return b.make(ops.FNEG_V2F32, b.pair(low.args[0], high.args[0]))
    return b.pair(low, high)
