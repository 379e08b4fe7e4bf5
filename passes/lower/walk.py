"""Turns a function from generic IR into low IR, in one walk.

Needs: the generic passes to have run (no switch, static alloca, kernel parameter or block copy), and
each block after its dominators. Leaves: only the low operations of `ir/ops.py`, some of them dead or
repeated. A remainder of floats and a division beyond 32 bits add blocks.

    %sum = add <2 x i64> %a, %b          %0 = add.i64 %a0, %b0
    %top = extractelement %sum, 1   ->   %1 = add.i64 %a1, %b1
    %low = trunc %top to i16             %2 = extract %1, 0

Each generic value becomes a list of leaves, one low value for every scalar in it. The rules that
make them are in the modules imported below, registered in `rules.py`.
"""

from __future__ import annotations

from collections.abc import Sequence

from llvm2amd.ir import cfg, ops
from llvm2amd.ir.core import Block, Function, Value
from llvm2amd.ir.intrinsics.row import By, Intrinsic
from llvm2amd.ir.intrinsics.table import require_handlers
from llvm2amd.ir.op import Op
from llvm2amd.ir.types import F32, F64, I32, I64
from llvm2amd.passes.analysis.work import MAX_FUNCTION_OPERATIONS, too_many_operations
from llvm2amd.passes.lower import (  # noqa: F401 (importing a module registers its rules)
    amdgcn,
    calls,
    conversions,
    division,
    elementary,
    float_division,
    floats,
    integers,
    memory,
    packing,
    pointers,
    vectors,
)
from llvm2amd.passes.lower.builder import Lowerer
from llvm2amd.passes.lower.rules import (
    ELEMENT_RULES,
    PAIR_RULES,
    TWO_RESULT_RULES,
    WHOLE_RULES,
    ElementRule,
    PairRule,
)
from llvm2amd.passes.manager import Context
from llvm2amd.target.processors import PROCESSORS, find_target

# A short cut for the commonest instructions, which only change their name.
_DIRECT = {
    **dict.fromkeys((ops.AND, ops.OR, ops.XOR, ops.SHL, ops.LSHR, ops.ASHR), frozenset({I32})),
    **dict.fromkeys((ops.ADD, ops.SUB, ops.MUL), frozenset({I32, I64})),
    **dict.fromkeys((ops.FADD, ops.FMUL), frozenset({F32, F64})),
}
require_handlers({*ELEMENT_RULES, *TWO_RESULT_RULES, *WHOLE_RULES}, By.RULE)

# A generic phi, and the low phis that stand for it.
PhiGroup = tuple[Value, list[Value]]


def lower(function: Function, context: Context) -> bool:
    """Rewrite a function in the operations that instruction selection reads."""
    if function.low:
        return False
    b = Lowerer(function, context)
    contents = [(block, block.insts) for block in function.blocks]
    for block in function.blocks:
        block.insts = []
    calls.lower_signature(b)
    joins, made = [], 0
    for block, insts in contents:
        b.block = block
        b.expansions.clear()
        if block.phis:
            joins.append((block, _create_phis(b, block)))
        _lower_instructions(b, insts, MAX_FUNCTION_OPERATIONS - made)
        made += len(b.block.insts)
        _lower_terminator(b, b.block.term)
    for block, groups in joins:
        _fill_phis(b, block, groups)
    if b.added_blocks:
        cfg.sort_blocks(function)
    if b.owes_quotients:  # only now are the added blocks in the function's list
        float_division.expand_quotients(b)
    function.low = True
    del b.leaves  # it refers back to the builder, and that cycle would keep all the IR alive
    return True


def _create_phis(b: Lowerer, block: Block) -> list[PhiGroup]:
    groups = []
    for phi in block.phis:
        b.origin = phi.origin
        made = [Value(ops.PHI, type, [], origin=phi.origin) for type in packing.register_types(phi.type)]
        b.leaves[phi] = packing.from_registers(b, made, phi.type)
        groups.append((phi, made))
    block.phis = [phi for _, made in groups for phi in made]
    return groups


def _fill_phis(b: Lowerer, block: Block, groups: list[PhiGroup]) -> None:
    for phi, made in groups:
        b.origin = phi.origin
        for pred, incoming in zip(block.preds, phi.args, strict=True):
            b.block = pred
            for low, register in zip(made, packing.to_registers(b, incoming), strict=True):
                low.args.append(register)
        phi.args = []  # so that the generic values of a loop do not keep each other alive


def _lower_terminator(b: Lowerer, term: Value) -> None:
    b.origin = term.origin
    if term.op is ops.BRANCH:
        term.args = [b.scalar(term.args[0])]
    elif term.op is ops.RET and term.args:
        term.args = calls.returned_dwords(b, term.args[0])
    elif term.op is ops.SWITCH:
        raise b.unsupported("a switch must become branches before it is lowered")


def _lower_instructions(b: Lowerer, insts: list[Value], room: int) -> None:
    leaves = b.leaves
    for inst in insts:
        if inst.op in _DIRECT and inst.type in _DIRECT[inst.op]:
            x, y = inst.args
            op = inst.op.on(inst.type)
            low = Value(
                op, ops.container(inst.type), [leaves[x][0], leaves[y][0]], 0, inst.flags, inst.origin
            )
            b.block.insts.append(low)
            leaves[inst] = [low]
            continue
        b.origin = inst.origin
        key = inst.op.key
        if isinstance(inst.op, Intrinsic) and inst.op.feature:
            _require_feature(b, inst.op, inst.op.feature)
        if rule := ELEMENT_RULES.get(key):
            if inst.type.kind == "vector":
                leaves[inst] = _lower_vector(b, inst, rule, PAIR_RULES.get((key, inst.type.element)))
            elif len(inst.args) == 1:  # the commonest counts are spared a comprehension
                leaves[inst] = [rule(b, inst, leaves[inst.args[0]][0])]
            elif len(inst.args) == 2:
                x, y = inst.args
                leaves[inst] = [rule(b, inst, leaves[x][0], leaves[y][0])]
            else:
                leaves[inst] = [rule(b, inst, *[leaves[arg][0] for arg in inst.args])]
        elif whole := WHOLE_RULES.get(key):
            leaves[inst] = whole(b, inst)
        elif both := TWO_RESULT_RULES.get(key):
            results = [both(b, inst, *row) for row in _rows(b, inst, inst.type.fields[0].count or 1)]
            leaves[inst] = [result[field] for field in (0, 1) for result in results]
        elif isinstance(inst.op, Intrinsic):
            leaves[inst] = calls.pass_through(b, inst)
        else:
            raise b.unsupported(f"the {inst.op} instruction is not supported")
        if len(b.block.insts) > room:
            raise too_many_operations(inst.origin)


def _require_feature(b: Lowerer, op: Op, feature: str) -> None:
    if not b.target.has(feature):
        others = ", ".join(name for name in PROCESSORS if find_target(name).has(feature))
        raise b.unsupported(f"{op} is not available on {b.target.name}; it needs one of {others}")


def _rows(b: Lowerer, inst: Value, count: int) -> list[Sequence[Value]]:
    """The operands for each element. A scalar operand serves them all."""
    columns = [b.leaves[arg] * (1 if arg.type.fields else count) for arg in inst.args]
    return list(zip(*columns, strict=True))


def _lower_vector(b: Lowerer, inst: Value, rule: ElementRule, paired: PairRule | None) -> list[Value]:
    rows = _rows(b, inst, inst.type.count)
    bits = inst.type.element.bits
    result: list[Value] = []
    # Bytes go four to a dword; anything wider goes in twos.
    group = 4 if bits == 8 else 2
    while paired and len(rows) - len(result) > 1:
        chosen = rows[len(result) : len(result) + group]
        operands = [
            b.collect(packing.pack(b, column, bits)) if arg.type.fields else column[0]
            for arg, column in zip(inst.args, zip(*chosen, strict=True), strict=True)
        ]
        packed = paired(b, inst, *operands)
        if packed is None:
            break
        result += packing.unpack(b, b.split(packed), bits, len(chosen))
    return result + [rule(b, inst, *row) for row in rows[len(result) :]]
