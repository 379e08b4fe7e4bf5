"""Removes the branches that the layout makes unnecessary.

Needs: blocks in their final order.
Leaves: only reachable blocks, each with at most one branch, at its end.

    a: s_cbranch_scc1 b; s_branch c          a: s_cbranch_scc0 d
    b: ...                             =>    b: ...
    c: s_branch d
"""

from __future__ import annotations

from itertools import zip_longest
from typing import TYPE_CHECKING

from llvm2amd.ir.physical import Code, CodeBlock
from llvm2amd.isa.instruction import Instruction, Label
from llvm2amd.passes.physical.flow import branch_target

if TYPE_CHECKING:
    from llvm2amd.isa.tables import Isa
    from llvm2amd.passes.manager import Context


class _Node:
    """A block without its branches: `condition` leads to `taken`, and otherwise control goes to `jump`."""

    def __init__(self, block: CodeBlock) -> None:
        self.block = block
        self.condition: Instruction | None = None
        self.taken: str | None = None
        self.jump: str | None = None


def clean_branches(code: Code, context: Context) -> None:
    nodes = _take_apart(code.blocks)
    _thread(nodes)
    kept = _reachable(nodes)
    code.blocks = []
    for node, following in zip_longest(kept, kept[1:]):
        code.blocks += _put_together(node, following.block.label if following else None, nodes, context.isa)


def _take_apart(blocks: list[CodeBlock]) -> dict[str, _Node]:
    nodes: dict[str, _Node] = {}
    for block, following in zip_longest(blocks, blocks[1:]):
        node = nodes[block.label] = _Node(block)
        for inst in _take_from_first_control(block.insts):
            unit = inst.op.unit
            if node.condition and not inst.op.is_jump:
                node.jump = label = f"{block.label}:{len(nodes)}"
                node = nodes[label] = _Node(CodeBlock(label, [], block.loop_depth))
            if unit != "branch" and unit != "control":
                node.block.insts.append(inst)
                continue
            target = branch_target(inst)
            if inst.op.is_jump:
                node.jump = target
            elif target is not None:
                node.condition, node.taken = inst, target
            else:
                node.block.insts.append(inst)
            if inst.op.never_falls_through:
                break
        else:
            node.jump = following.label if following else None
        _drop_unused_ending(node.block.insts)
    return nodes


def _take_from_first_control(insts: list[Instruction]) -> list[Instruction]:
    at = 0
    while at < len(insts) and insts[at].op.unit != "branch" and insts[at].op.unit != "control":
        at += 1
    taken = insts[at:]
    del insts[at:]
    return taken


def _only_sets_sgprs(inst: Instruction) -> bool:
    op = inst.op
    is_arithmetic = op.format in ("sop1", "sop2") and op.unit == "salu"
    return is_arithmetic and bool(inst.defs) and not op.sends_message


def _drop_unused_ending(insts: list[Instruction]) -> None:
    """Nothing sees a scalar result, such as a restored EXEC, that comes just before the wave ends."""
    if insts and insts[-1].op.ends_program:
        end = start = len(insts) - 1
        while start > 0 and _only_sets_sgprs(insts[start - 1]):
            start -= 1
        del insts[start:end]


def _thread(nodes: dict[str, _Node]) -> None:
    """Point each branch past empty blocks. Going backwards, most chains are already resolved."""

    def destination(label: str) -> str:
        seen = {label}
        node = nodes[label]
        while not node.block.insts and not node.condition and node.jump and node.jump not in seen:
            seen.add(label := node.jump)
            node = nodes[label]
        return label

    for node in reversed(nodes.values()):
        node.taken = node.taken and destination(node.taken)
        node.jump = node.jump and destination(node.jump)
        if node.taken == node.jump:
            node.condition = node.taken = None


def _reachable(nodes: dict[str, _Node]) -> list[_Node]:
    stack = [next(iter(nodes))]
    seen = set(stack)
    while stack:
        node = nodes[stack.pop()]
        for label in (node.taken, node.jump):
            if label and label not in seen:
                seen.add(label)
                stack.append(label)
    return [node for label, node in nodes.items() if label in seen]


def _put_together(node: _Node, following: str | None, nodes: dict[str, _Node], isa: Isa) -> list[CodeBlock]:
    block, taken, jump = node.block, node.taken, node.jump
    blocks = [block]
    if node.condition and taken and jump:
        op = node.condition.op
        # Of two far targets, the conditional branch should take the one in the deeper loop.
        deeper = jump != following and nodes[jump].block.loop_depth > nodes[taken].block.loop_depth
        if (taken == following or deeper) and op.opposite_branch:
            op, taken, jump = isa[op.opposite_branch], jump, taken
        block.insts.append(Instruction(op, [], [Label(taken)], origin=node.condition.origin))
        if jump != following:
            blocks.append(CodeBlock(f"{block.label}:else", [], block.loop_depth))
    if jump and jump != following:
        insts = nodes[jump].block.insts
        if insts and insts[0].op.ends_program:
            blocks[-1].insts.append(Instruction(insts[0].op, [], [], origin=insts[0].origin))
        else:
            blocks[-1].insts.append(Instruction(isa["s_branch"], [], [Label(jump)]))
    return blocks
