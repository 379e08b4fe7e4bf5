"""Selection of the conversions to and from fp8, fp6 and fp4, and of stochastic rounding.

Each intrinsic is the instruction of the same name. Which byte or word it reads or writes is a constant
argument, and each family of opcodes has its own place for that.

    %r = intrinsic amdgcn.cvt.pk.fp8.f32 %x, %y, %old, true   becomes   v_cvt_pk_fp8_f32 %x, %y op_sel:8
"""

from __future__ import annotations

import re
from functools import cache

from llvm2amd.ir.core import Value
from llvm2amd.ir.machine import EARLY, VGPR
from llvm2amd.isa.instruction import Opcode
from llvm2amd.passes.machine.select.operands import apart_from, find_opcode, immediate
from llvm2amd.passes.machine.select.selector import Pieces, Selector, constant_of, selects

_BYTE, _WIDE = "(fp8|bf8)", "(f32|b?f16)"
# The roles of the arguments, by the first pattern that the whole name matches: x is a source of the
# instruction, and old is what it keeps of its destination. Without a pattern, all are sources.
_ROLES = {
    rf"(f32|f16)\.{_BYTE}": "x source_byte",
    rf"pk\.f32\.{_BYTE}": "x source_word",
    rf"pk\.{_BYTE}\.f32": "x x old destination_word",
    rf"sr\.{_BYTE}\.{_WIDE}": "x x old destination_byte",
    r"sr\.b?f16\.f32": "old x x destination_word",
    r"scale\..*": "x x scale_sel",
    rf"scalef32\.f16\.{_BYTE}": "old x x source_byte destination_word",
    rf"scalef32\.(f32\.{_BYTE}|pk\.{_WIDE}\.fp4)": "x x source_byte",
    rf"scalef32\.pk\.{_WIDE}\.{_BYTE}": "x x source_word",
    rf"scalef32\.pk\.{_BYTE}\.f32": "old x x x destination_word",
    rf"scalef32\.pk\.{_BYTE}\.b?f16": "old x x destination_word",
    r"scalef32\.pk\.fp4\.b?f16": "old x x destination_byte",
    rf"scalef32\.(pk\.fp4|sr\.pk\.fp4|sr\.{_BYTE})\.{_WIDE}": "old x x x destination_byte",
}
# How many values each index has, and its lowest bit in op_sel.
_INDICES = {
    "source_byte": (4, 0),
    "source_word": (2, 0),
    "destination_byte": (4, 2),
    "destination_word": (2, 3),
    "scale_sel": (16, 0),
}
# These write part of the result before they have read all their sources.
_MULTI_PASS = re.compile(r"pk(8|16|32)_|sr_pk_fp4")
_SDWA_FIRST_WORD = 4


@cache
def _roles(name: str) -> list[str] | None:
    return next((roles.split() for pattern, roles in _ROLES.items() if re.fullmatch(pattern, name)), None)


def _place_index(sel: Selector, op: Opcode, role: str, index: int, mods: dict[str, int]) -> Opcode:
    """Add an index to the modifiers, and give the form of the opcode that takes it."""
    if role == "scale_sel":
        mods[role] = index
    elif role.endswith("_byte") and "byte_sel" in op.modifiers:
        mods["byte_sel"] = index
    elif "op_sel" in op.modifiers:
        mods["op_sel"] = mods.get("op_sel", 0) | index << _INDICES[role][1]
    elif index or (role == "source_byte" and sel.target.has("cvt_fp8_vop1_bug")):
        sub_dword = sel.isa.form(op.name, "sdwa")
        assert sub_dword
        mods["src0_sel"] = index + _SDWA_FIRST_WORD * (role == "source_word")
        return sub_dword
    return op


@selects("amdgcn.cvt")
def _convert(sel: Selector, value: Value) -> Pieces:
    whole_name = value.name.removeprefix("amdgcn.cvt.")
    name = whole_name.removesuffix(".e5m3")
    unsigned = name != whole_name  # the format of block scales, which the clamp bit asks for
    op = find_opcode(sel, value, ["v_cvt_" + name.replace(".", "_")], "wmma_scale" if unsigned else None)
    mods = {"clamp": 1} if unsigned else {}
    sources: list[Pieces] = []
    old: list[Pieces] = []
    for role, operand in zip(_roles(name) or "x" * len(value.args), value.args, strict=True):
        if role == "x":
            sources.append(sel.of(operand))
        elif role == "old":
            old.append(sel.undefined(VGPR, 1) if operand.op == "undef" else sel.of(operand))
        else:
            index = immediate(value, operand, role.replace("_", " "), _INDICES[role][0])
            op = _place_index(sel, op, role, index, mods)
    # A constant is no substitute for a tuple, nor for a register of which a part is chosen.
    if len(sources[0]) > 1 or (constant_of(sources[0]) is not None and any(mods.values())):
        sources[0] = sel.into(VGPR, sources[0])
    mods = {modifier: setting for modifier, setting in mods.items() if setting or modifier == "src0_sel"}
    early = _MULTI_PASS.search(op.name)
    if early and old:
        sources = [sel.into(VGPR, each) if constant_of(each) is None else each for each in sources]
        old = [apart_from(sel, sel.into(VGPR, old[0]), sources)]
    return sel.emit(op, [*sources, *old], mods, EARLY if early and not old else 0).writes
