"""Let an instruction read a byte or a half of a register itself, on processors with SDWA.

Needs machine IR without dead instructions. An extraction is folded only if all its readers can take it.
Leaves SDWA forms that write whole registers.

    %b = v_bfe_u32 %x, 8, 8;  %s = v_add_u32 %b, %y      becomes      %s = v_add_u32 %x, %y src0_sel:BYTE_1
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from llvm2amd.ir.machine import VGPR, MachineBlock, MachineFunction, MachineInst, Source, Tuple, VReg
from llvm2amd.isa.constants import is_inline
from llvm2amd.isa.instruction import Opcode, Slot
from llvm2amd.isa.tables import Isa
from llvm2amd.passes.manager import Context

_FIRST_WORD = 4  # as a selection, after the four bytes
Selections = dict[tuple[int, ...], int]
_PLACES: Selections = {(8 * byte, 8): byte for byte in range(4)}
_PLACES |= {(0, 16): _FIRST_WORD, (16, 16): _FIRST_WORD + 1}
_SHIFTS: Selections = {(24,): _PLACES[24, 8], (16,): _PLACES[16, 16]}
# For each opcode: whether it extends the sign, and the selection that its constant operands make.
_EXTRACTIONS: dict[str, tuple[bool, Selections]] = {
    "v_and_b32": (False, {(0xFF,): _PLACES[0, 8], (0xFFFF,): _PLACES[0, 16]}),
    "v_lshrrev_b32": (False, _SHIFTS),
    "v_ashrrev_i32": (True, _SHIFTS),
    "v_bfe_u32": (False, _PLACES),
    "v_bfe_i32": (True, _PLACES),
}
# These read a selection as the number of a byte or of a word, whichever they convert.
_OWN_SELECTIONS = {
    **dict.fromkeys(("v_cvt_f32_fp8", "v_cvt_f32_bf8"), range(_FIRST_WORD)),
    **dict.fromkeys(("v_cvt_pk_f32_fp8", "v_cvt_pk_f32_bf8"), range(_FIRST_WORD, _FIRST_WORD + 2)),
}


class _Part(NamedTuple):
    whole: Tuple
    selection: int
    signed: bool


def _part(inst: MachineInst) -> _Part | None:
    if inst.op.form not in ("e32", "e64") or inst.mods or inst.flags or len(inst.reads) != 1:
        return None
    signed, selections = _EXTRACTIONS[inst.op.name]
    position = inst.srcs.index(inst.reads)
    shifted_first = position == inst.op.is_reversed_shift
    selection = selections.get(tuple(each for each in inst.srcs if isinstance(each, int)))
    if selection is None or inst.reads[0].bank != VGPR or not (shifted_first or inst.op.is_and):
        return None
    return _Part(inst.reads, selection, signed)


def _sdwa_form(user: MachineInst, isa: Isa) -> Opcode | None:
    op = isa.form(user.op.name, "sdwa") if user.op.form in ("e32", "e64") else None
    if op is None or op.tied or user.flags or user.ties or any(user.mods.values()):
        return None
    if len(op.srcs) != len(user.srcs) or not _takes_results(op, user):
        return None
    return op if all(map(_takes_source, op.srcs, user.srcs)) else None


def _takes_results(op: Opcode, user: MachineInst) -> bool:
    """A carry goes to VCC. Where sources must be VGPRs, so does the result of a compare."""
    if op.defs and op.defs[-1].type == "mask" and (len(op.defs) > 1 or "s" not in op.srcs[0].accepts):
        return user.writes[-1].fixed >= 0
    return len(op.defs) == 1


def _takes_source(slot: Slot, source: Source) -> bool:
    if slot.type not in ("b32", "b16", "f16"):
        return False
    if type(source) is tuple:
        return source[0].bank == VGPR or "s" in slot.accepts
    return isinstance(source, int) and "i" in slot.accepts and is_inline(slot.type, source)


def _can_select(op: Opcode, part: _Part) -> bool:
    if own := _OWN_SELECTIONS.get(op.name):
        return part.selection in own and not part.signed
    return not part.signed or "neg" not in op.modifiers  # only integers are extended by their sign


def _fold(user: MachineInst, op: Opcode, parts: dict[VReg, _Part]) -> MachineInst:
    srcs, mods = list(user.srcs), {"dst_unused": 0} if "dst_unused" in op.modifiers else {}
    for position, source in enumerate(srcs):
        if type(source) is tuple and (part := parts.get(source[0])):
            srcs[position], mods[f"src{position}_sel"] = part.whole, part.selection
            if part.signed:
                mods["sext"] = mods.get("sext", 0) | (1 << position)
    return MachineInst(op, user.defs, srcs, mods, user.origin)


def _fold_block(block: MachineBlock, parts: dict[VReg, _Part], reads: Counter[VReg], isa: Isa) -> None:
    forms: dict[MachineInst, Opcode] = {}
    foldable: Counter[VReg] = Counter()
    for inst in block.insts:
        # An extraction that may itself go cannot also be a reader.
        if parts.keys().isdisjoint(inst.reads) or not parts.keys().isdisjoint(inst.writes):
            continue
        if op := _sdwa_form(inst, isa):
            forms[inst] = op
            foldable.update(v for v in inst.reads if v in parts and _can_select(op, parts[v]))
    chosen = {v: parts[v] for v, count in foldable.items() if count == reads[v]}
    block.insts = [
        inst if chosen.keys().isdisjoint(inst.reads) else _fold(inst, forms[inst], chosen)
        for inst in block.insts
        if chosen.keys().isdisjoint(inst.writes)
    ]


def fold_sdwa(function: MachineFunction, context: Context) -> bool:
    if not context.target.has("sdwa"):
        return False
    reads: Counter[VReg] | None = None
    for block in function.blocks:
        extractions = (inst for inst in block.insts if inst.op.name in _EXTRACTIONS)
        if parts := {inst.writes[0]: part for inst in extractions if (part := _part(inst))}:
            reads = reads or Counter(v for inst in function.instructions() for v in inst.reads)
            _fold_block(block, parts, reads, context.isa)
    return bool(reads)
