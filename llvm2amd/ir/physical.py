"""The last stage: blocks of real instructions on real registers. Its text form is assembly."""

from __future__ import annotations

from llvm2amd.ir.core import NO_LIMIT
from llvm2amd.isa.instruction import Instruction, Opcode, SymbolRef
from llvm2amd.isa.registers import sgpr

# Before the memory model, a fence has an `Access`. After it, its modifiers name what must have finished,
# and an operand, if it has one, is a mask of the registers that must have been loaded.
FENCE = Opcode("fence", "pseudo")
ASYNC_MARK = Opcode("asyncmark", "pseudo")  # closes a group of asynchronous copies
ASYNC_WAIT = Opcode("wait_asyncmark", "pseudo")  # waits for all groups but the last `mods["groups"]`
RESOLVED_BY_WAITS = {op.name: op for op in (FENCE, ASYNC_MARK, ASYNC_WAIT)}
BETWEEN_REASONS = "; also, "  # in the `reason` of an instruction that waits for two counters
SPARE = sgpr(92, 2)  # the usual `Code.spare`


class CodeBlock:
    """Branches stand only at the end, and name a `Label`. Otherwise control falls into the next."""

    def __init__(self, label: str, insts: list[Instruction] | None = None, loop_depth: int = 0) -> None:
        self.label = label
        self.insts = [] if insts is None else insts
        self.loop_depth = loop_depth


class Code:
    def __init__(self, name: str, kernel: bool, blocks: list[CodeBlock] | None = None) -> None:
        self.name = name
        self.kernel = kernel
        self.blocks = [] if blocks is None else blocks
        self.vgprs = 0  # the counts cover this function alone; VCC is not among the SGPRs
        self.agprs = 0
        self.sgprs = 0
        self.vgpr_limit = NO_LIMIT  # what a late pass may raise the counts to
        self.sgpr_limit = NO_LIMIT
        self.spare = SPARE  # never allocated, and not preserved by calls: a temporary for late code
        self.frame_bytes = 0
        self.spilled_sgprs = 0
        self.spilled_vgprs = 0
        self.clobbers = 0  # a mask of the registers that a call to it may change
        self.binary = b""
        self.fixups: list[tuple[int, SymbolRef]] = []
        # For line tables: where each instruction of each block starts in `binary`. A long branch is one.
        self.offsets: list[list[int]] = []
