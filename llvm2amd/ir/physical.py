"""The last stage: blocks of real instructions on real registers. Its text form is assembly."""

from __future__ import annotations

from dataclasses import dataclass, field

from llvm2amd.isa.instruction import Instruction, Opcode, SymbolRef

# A memory instruction's `note` is its `Access`, and so is a fence's.
INDEXED = "indexed"  # the note of a move under s_set_gpr_idx_on, which may reach any VGPR
FENCE = Opcode("fence", "pseudo")


@dataclass(eq=False, slots=True)
class CodeBlock:
    """Branches stand only at the end, and name a `Label`. Otherwise control falls into the next."""

    label: str
    insts: list[Instruction] = field(default_factory=list)
    loop_depth: int = 0


@dataclass(eq=False)
class Code:
    name: str
    kernel: bool
    blocks: list[CodeBlock] = field(default_factory=list)
    vgprs: int = 0  # the counts cover this function alone; VCC is not among the SGPRs
    agprs: int = 0
    sgprs: int = 0
    frame_bytes: int = 0
    spilled_sgprs: int = 0
    spilled_vgprs: int = 0
    clobbers: int = 0  # a mask of the registers that a call to it may change
    binary: bytes = b""
    fixups: list[tuple[int, SymbolRef]] = field(default_factory=list)
