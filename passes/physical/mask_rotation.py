"""Spreads short-lived lane masks over several SGPR pairs, so that compares can run ahead of their uses.

On gfx942 and gfx950 a mask needs two wait states before the VALU reads it. When every mask is in
VCC, the next compare cannot fill them.

Needs: general (VOP3) forms, and unused SGPRs above `code.sgprs`.
Leaves: the same values in other registers; `code.sgprs` covers them.

    v_cmp vcc; v_cndmask vcc; v_cmp vcc; v_cndmask vcc   =>   v_cmp s[8:9]; v_cndmask s[8:9]; v_cmp vcc; ...
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from llvm2amd.ir.physical import Code
from llvm2amd.isa.constants import is_inline
from llvm2amd.isa.instruction import Instruction
from llvm2amd.isa.registers import EXEC, Reg, sgpr
from llvm2amd.passes.physical.effects import Effects, mask_of, register_effects

if TYPE_CHECKING:
    from llvm2amd.passes.manager import Context

_EXTRA_PAIRS = 2
_WAIT_STATES = 2
_REACH = 8  # how soon after its last use a mask must be overwritten to be in the way


class _Mask:
    """One value: where it is written, and the positions of its readers."""

    def __init__(self, register: Reg, start: int) -> None:
        self.register, self.start = register, start
        self.uses: list[int] = []


def _stays_long(inst: Instruction) -> bool:
    """Will it keep its long form, whose mask can be any pair? A literal forces the short form, with VCC."""
    slots = zip(inst.op.srcs, inst.srcs, strict=True)
    return inst.op.form == "e64" and all(
        is_inline(s.type, each) for s, each in slots if isinstance(each, int)
    )


def _can_rename(inst: Instruction, register: Reg) -> bool:
    """Whether the instruction names the register whole, in fields that take any pair."""
    op = inst.op
    if not (_stays_long(inst) or (op.unit == "salu" and op.format == "sop2")):
        return False
    return all(each is register or not mask_of(each) & register.mask for each in inst.srcs) and not op.reads


def _crowded_masks(insts: list[Instruction], effects: Effects) -> list[_Mask]:
    """The masks that are read at once, and whose register takes another mask soon afterwards."""
    found = []
    mask: _Mask | None = None
    for position, inst in enumerate(insts):
        op = inst.op
        result = inst.defs[-1] if op.unit == "valu" and op.defs and op.defs[-1].type == "mask" else None
        if mask:
            reads, writes = effects[inst]
            bits = mask.register.mask
            if reads & bits:
                mask.uses.append(position)
            if op.unit == "branch" or (reads & bits and not _can_rename(inst, mask.register)):
                mask = None
            elif writes & bits:
                in_the_way = mask.uses and position - mask.uses[-1] <= _REACH
                if result is mask.register and in_the_way and mask.uses[0] - mask.start <= _WAIT_STATES:
                    found.append(mask)
                mask = None
        if result and result is not EXEC and not op.writes and _stays_long(inst):
            mask = _Mask(result, position)
    return found


def _rename(insts: list[Instruction], mask: _Mask, pair: Reg) -> None:
    inst = insts[mask.start]
    insts[mask.start] = Instruction(
        inst.op, [*inst.defs[:-1], pair], inst.srcs, inst.mods, inst.origin, inst.reason
    )
    for position in mask.uses:
        inst = insts[position]
        srcs = [pair if each is mask.register else each for each in inst.srcs]
        insts[position] = Instruction(inst.op, inst.defs, srcs, inst.mods, inst.origin, inst.reason)


def rotate_masks(code: Code, context: Context) -> None:
    first = code.sgprs + code.sgprs % 2
    limit = min(code.spare.index, code.sgpr_limit)
    if (
        not (code.kernel and context.target.has("valu_coexecution_hazard"))
        or first + 2 * _EXTRA_PAIRS > limit
    ):
        return
    effects = context.analysis(register_effects, code)
    for block in code.blocks:
        # The last mask keeps its register. Counting back from it gives the two before it the extra pairs.
        for count, mask in enumerate(reversed(_crowded_masks(block.insts, effects))):
            if (turn := count % (_EXTRA_PAIRS + 1)) < _EXTRA_PAIRS:
                _rename(block.insts, mask, sgpr(first + 2 * turn, 2))
                code.sgprs = max(code.sgprs, first + 2 * turn + 2)
