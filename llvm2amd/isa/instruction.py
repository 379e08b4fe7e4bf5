"""Machine instructions, as the encoder takes them and the decoder gives them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

from llvm2amd.isa.columns import Columns
from llvm2amd.isa.registers import Reg
from llvm2amd.location import NOWHERE, Location

if TYPE_CHECKING:
    from llvm2amd.ir.memory import Access
    from llvm2amd.isa.encoding import Encoding


class Slot(NamedTuple):
    """What one operand of an opcode takes."""

    # b16 b32 b64 (bits or integers), f16 bf16 f32 f64, pk_b16 pk_f16 pk_bf16 pk_f32,
    # mask (one bit per lane), tuple (more than 64 bits), imm (a plain field), label
    type: str
    # In 32-bit registers; 0 where it depends on the wave size, a modifier or the address mode.
    size: int
    # Letters: v VGPR, a AGPR, s SGPR, i inline constant, l literal, o may be `off`,
    # w 64-bit literal, h upper half of a VGPR.
    accepts: str


class Opcode(Columns):
    """One operation in one encoding, on one instruction set. `Columns` has more facts about it."""

    def __init__(self, name: str, unit: str) -> None:
        self.name = name  # the same on every processor: gfx11's spelling where gfx11 has it
        self.mnemonic = name  # this processor's spelling, without an encoding suffix
        # salu, smem, valu, vmem (global, scratch, buffer), flat, lds, branch,
        # control (waits, nops, barriers, messages, endpgm) or pseudo
        self.unit = unit
        self.format = "pseudo"  # sop2, vop2, vop3, vop3p, vopd, ds, global, ...
        self.number = 0
        # e64 (VOP3 and VOP3P), e32, dpp, dpp8, e64_dpp, e64_dpp8, sdwa or dual; empty outside the VALU
        self.form = ""
        self.encoding: Encoding | None = None
        self.halves: tuple[Opcode, ...] = ()  # of a VOPD pair
        self.constant_bus = 0  # how many SGPRs and literals a VALU instruction may read
        self.defs: tuple[Slot, ...] = ()
        self.srcs: tuple[Slot, ...] = ()
        self.modifiers: frozenset[str] = frozenset()
        self.reads: tuple[Reg, ...] = ()  # implicit; a vector instruction's EXEC is left out
        self.writes: tuple[Reg, ...] = ()  # implicit
        self.tied = False  # the first destination is read too (fmac, writelane, d16 loads)
        self.loads = False
        self.stores = False  # an atomic both loads and stores
        self.trans = False  # runs on the transcendental unit
        self.matrix = False  # MFMA, SMFMAC, WMMA or SWMMAC
        self.xdl = False
        self.passes = 0  # of a matrix instruction
        self.latency = 1  # cycles until the result can be used
        self.swapped: str | None = None  # the operation that takes sources 0 and 1 exchanged

    @property
    def is_dpp(self) -> bool:
        """In any of the forms that fetch an operand from another lane."""
        return "dpp" in self.form

    @property
    def is_sdwa(self) -> bool:
        """In the form that picks a part of each operand, and of the result."""
        return self.form == "sdwa"

    def twin(self) -> Opcode:
        """The same operation, yet to be given an encoding."""
        op = Opcode(self.name, self.unit)
        op.mnemonic, op.constant_bus, op.swapped = self.mnemonic, self.constant_bus, self.swapped
        op.reads, op.writes, op.tied = self.reads, self.writes, self.tied
        op.loads, op.stores, op.trans = self.loads, self.stores, self.trans
        op.matrix, op.xdl, op.passes, op.latency = self.matrix, self.xdl, self.passes, self.latency
        return op

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Label:
    """A branch target in the same function."""

    name: str


@dataclass(frozen=True, slots=True)
class SymbolRef:
    """A 32-bit literal that the code object writer fills in."""

    name: str
    kind: str  # rel32@lo or rel32@hi: half of (symbol + addend - address of the literal)
    addend: int = 0


# An int is the bit pattern that the operand receives, unsigned, at its slot's width. The encoder
# chooses between an inline constant and a literal. None is `off`.
Operand = Reg | int | Label | SymbolRef | None

Modifiers = Mapping[str, int]
NO_MODIFIERS: Modifiers = {}


class Hint(Enum):
    """What the pass that made an instruction knows of it, and its operands do not show."""

    SOLE_USE = "sole-use"  # it narrows EXEC by a mask that nothing else reads
    SCC_ONLY = "scc-only"  # nothing reads its result but through SCC
    INDEXED = "indexed"  # a move under s_set_gpr_idx_on, which may reach any VGPR


class Instruction:
    """Operands are the explicit ones, in assembly order; a short form's VCC is explicit.

    Modifiers carry their assembly names (`offset`, `clamp`, `op_sel`, `sc0`, `th`, ...) and field
    values. `neg`, `abs` and the `op_sel` family have one bit per source. The mapping may be
    shared between instructions: replace it, never change it.
    """

    __slots__ = ("access", "defs", "hint", "mods", "op", "origin", "reason", "second_origin", "srcs")

    def __init__(
        self,
        op: Opcode,
        defs: list[Reg],
        srcs: list[Operand],
        mods: Modifiers = NO_MODIFIERS,
        origin: Location = NOWHERE,
        reason: str = "",
        access: Access | None = None,
        hint: Hint | None = None,
    ) -> None:
        self.op = op
        self.defs = defs
        self.srcs = srcs
        self.mods = mods
        # The rest is for the compiler's late passes and for people. It is never encoded.
        self.origin = origin
        self.second_origin = NOWHERE  # of the second half of a VOPD pair
        self.reason = reason  # why a pass inserted it
        self.access = access  # of a memory instruction or a fence
        self.hint = hint
