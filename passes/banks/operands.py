"""Where each source of an instruction may be: the one table of rules for legalisation.

A vector instruction reads VGPRs freely. SGPRs and literals reach it over the constant bus, which
carries one or two of them, and an instruction has room for only one literal. Small constants are
inline, and cost nothing. A scalar instruction cannot read a VGPR at all.

Sources are served from left to right, and each gets the first place in `RULES` that it may have.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

from llvm2amd.ir import ops
from llvm2amd.ir.core import Value
from llvm2amd.ir.machine import AGPR, SGPR, VGPR, Source, Tuple, VReg
from llvm2amd.ir.types import I1
from llvm2amd.isa.constants import fits_literal, is_inline
from llvm2amd.isa.instruction import Opcode, Slot
from llvm2amd.isa.registers import Reg
from llvm2amd.passes.banks.pieces import Pieces, constant_of, split
from llvm2amd.target.processors import Target

_NARROW = frozenset({"b16", "f16", "bf16"})


class Reader:
    """One instruction, and what its sources have put on the constant bus so far."""

    __slots__ = ("bus", "op", "target")

    def __init__(self, op: Opcode, target: Target, bus: list[object]) -> None:
        self.op, self.target, self.bus = op, target, bus

    def has_room(self) -> bool:
        return self.op.unit != "valu" or len(self.bus) < self.op.constant_bus

    def has_literal(self) -> bool:
        return any(type(each) is tuple and type(each[0]) is int for each in self.bus)

    def misreads_inline(self, slot: Slot) -> bool:
        if slot.type in ("bf16", "pk_bf16") and self.target.has("bf16_inline_constant_bug"):
            return True
        is_factor = slot.type == "pk_f16" and self.op.name.startswith("v_dot2")
        return is_factor and self.target.has("dot2_inline_constant_bug")


# A rule is given the instruction, the slot, the source, and the source's bits if it is a constant.
Test = Callable[[Reader, Slot, Pieces, int | None], bool]


def _inline(reader: Reader, slot: Slot, pieces: Pieces, bits: int | None) -> bool:
    if bits is None or not _has_inline_form(slot, bits):
        return False
    return not bits or not reader.misreads_inline(slot)


def _literal(reader: Reader, slot: Slot, pieces: Pieces, bits: int | None) -> bool:
    """An inline constant that would be misread cannot be one: the encoder would make it inline again."""
    if bits is None or "l" not in slot.accepts or _has_inline_form(slot, bits):
        return False
    if not fits_literal(slot.type, bits):
        return False
    if (slot.size, bits) in reader.bus:
        return True
    if not reader.has_room() or reader.has_literal():
        return False
    reader.bus.append((slot.size, bits))
    return True


def _scalar_slot(reader: Reader, slot: Slot, pieces: Pieces, bits: int | None) -> bool:
    """A VGPR is read back from its first lane, so the value must be uniform."""
    return "v" not in slot.accepts and "a" not in slot.accepts


def _over_the_bus(reader: Reader, slot: Slot, pieces: Pieces, bits: int | None) -> bool:
    if "s" not in slot.accepts:
        return False
    for piece in pieces:
        if type(piece) is VReg and piece.bank != SGPR:
            return False
    if bits is None and pieces in reader.bus:
        return True
    if not reader.has_room():
        return False
    reader.bus.append(pieces if bits is None else None)
    return True


def _vector_slot(reader: Reader, slot: Slot, pieces: Pieces, bits: int | None) -> bool:
    return "v" in slot.accepts


def _accumulator_slot(reader: Reader, slot: Slot, pieces: Pieces, bits: int | None) -> bool:
    return "a" in slot.accepts


def _has_inline_form(slot: Slot, bits: int) -> bool:
    return slot.type == "imm" or ("i" in slot.accepts and is_inline(slot.type, bits))


class Rule(NamedTuple):
    applies: Test  # takes a place on the bus, if it says yes and needs one
    bank: int | None  # None leaves a constant in the instruction


RULES = (
    Rule(_inline, None),
    Rule(_literal, None),
    Rule(_scalar_slot, SGPR),
    Rule(_over_the_bus, SGPR),
    Rule(_vector_slot, VGPR),
    Rule(_accumulator_slot, AGPR),
)
_FOR_REGISTERS = tuple(rule for rule in RULES if rule.bank is not None)


def legal_sources(
    op: Opcode, operands: Sequence[object], target: Target, into: Callable[[int, Pieces], Tuple]
) -> list[Source]:
    """One source for each of the opcode's slots. `into` gives the same dwords in a bank."""
    srcs: list[Source] = []
    reader: Reader | None = None
    own, letter = (SGPR, "s") if op.unit == "salu" else (VGPR, "v")
    for slot, each in zip(op.srcs, operands, strict=False):
        if type(each) is tuple:
            # Most sources are one register of the unit's own bank, which needs no rule.
            head = each[0]
            if type(head) is VReg and head.bank == own and letter in slot.accepts and len(each) == 1:
                srcs.append(each)
                continue
        elif type(each) is not int or slot.type == "imm":
            srcs.append(cast(Source, each))
            continue
        else:
            each = split(each, slot.size or target.wave_size // 32)
        if reader is None:
            # Lane masks and implicit reads have no choice, so they take the bus first.
            reader = Reader(op, target, [*op.reads])
            for other_slot, other in zip(op.srcs, operands, strict=False):
                if other_slot.type == "mask" or type(other) is Reg:
                    reader.bus.append(other)
        bits = None if type(each[0]) is VReg else constant_of(each)
        if bits is not None and slot.type in _NARROW:
            bits &= 0xFFFF
        rules = _FOR_REGISTERS if bits is None else RULES
        for applies, bank in rules:
            if applies(reader, slot, each, bits):
                srcs.append(bits if bank is None else into(bank, each))
                break
    return srcs


def foresee_moves(op: Opcode, args: Sequence[Value], target: Target) -> list[Value] | None:
    """For a VOP3 instruction on values of low IR: the constants that would have to be in registers.

    None if its scalars would overflow the constant bus, unless they are two constants.
    """
    scalars = {
        arg: None
        for arg, slot in zip(args, op.srcs, strict=False)
        if (arg.type is I1 or not arg.vector) and not (arg.op is ops.CONST and is_inline(slot.type, arg.imm))
    }
    literals = [arg for arg in scalars if arg.op is ops.CONST]
    if len(scalars) > op.constant_bus:
        return literals if len(literals) == len(scalars) == 2 else None
    return [] if len(literals) <= target.has("vop3_literal") else literals
