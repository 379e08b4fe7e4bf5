"""The instructions that every gfx125x kernel must start with.

The wave's first VALU instruction must be v_nop, and its first vector memory instruction must be in no
clause, so a prefetch of address zero comes first. AMD's loader recognises this very sequence, whose
SGPRs are two that the hardware never sets. The kernel also chooses the replay mode that our waits count on.

Needs: every other instruction in place, so that none is paired with these or waits for the prefetch.
Leaves: the sequence at the very start, where no branch returns.

    s_endpgm   =>   s_setreg_imm32_b32 ...; s_mov_b64 s[64:65], 0; v_nop; global_prefetch_b8 ...; s_endpgm
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from llvm2amd.ir.physical import Code, CodeBlock
from llvm2amd.isa.fields import hwreg
from llvm2amd.isa.instruction import Instruction
from llvm2amd.isa.registers import sgpr, vgpr
from llvm2amd.passes.physical.flow import Edges

if TYPE_CHECKING:
    from llvm2amd.passes.manager import Context

_REPLAY_MODE = hwreg(1, 25, 1)  # bit 25 of MODE
_ZERO_ADDRESS = sgpr(64, 2)
_SCOPE_SE = 1


def start_kernel(code: Code, context: Context) -> None:
    isa, has = context.isa, context.target.has
    start = []
    if code.kernel and has("xcnt"):
        reason = "s_wait_xcnt counts on the replay of several groups of memory instructions"
        start.append(Instruction(isa["s_setreg_imm32_b32"], [], [_REPLAY_MODE, 1], reason=reason))
    if code.kernel and has("entry_sequence_bug"):
        reason = "entry sequence"
        zero = _ZERO_ADDRESS if _ZERO_ADDRESS.index + _ZERO_ADDRESS.size <= code.sgpr_limit else code.spare
        start += [
            Instruction(isa["s_mov_b64"], [zero], [0], reason=reason),
            Instruction(isa.form("v_nop", "e32") or isa["v_nop"], [], [], reason=reason),
            Instruction(isa["global_prefetch_b8"], [], [vgpr(0), zero], {"scope": _SCOPE_SE}, reason=reason),
        ]
        code.sgprs = max(code.sgprs, zero.index + zero.size)
    if start:
        if 0 in Edges(code).branches_to:
            code.blocks.insert(0, CodeBlock(f"{code.blocks[0].label}:start"))
        code.blocks[0].insts[:0] = start
