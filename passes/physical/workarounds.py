"""Sequences that single instructions need round them on some processors, whatever their neighbours.

Needs: nothing.
Leaves: those sequences, and the mode that a kernel must set first.

    s_getpc_b64 s[0:1]   =>   s_getpc_b64 s[0:1];  s_sext_i32_i16 s1, s1
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from llvm2amd.ir.physical import FENCE, Code
from llvm2amd.isa.fields import HWREG, hwreg
from llvm2amd.isa.instruction import Instruction, Operand
from llvm2amd.isa.registers import VGPR0, Reg, reg, sgpr, vgpr
from llvm2amd.passes.physical.alu_waits import ALU_COUNTERS, wait_for_alu
from llvm2amd.passes.physical.effects import mask_of
from llvm2amd.passes.physical.vgpr_windows import SET_MODE

if TYPE_CHECKING:
    from llvm2amd.passes.manager import Context
    from llvm2amd.target.processors import Target

_MODE, _REPLAY_MODE_BIT = 1, 25
_MODE_WINDOW_BITS = 0xFF << 12
_UNSYNCHRONISED_HWREGS = (2, 4, 17, 18)  # STATUS, STATE_PRIV, EXCP_FLAG_PRIV, EXCP_FLAG_USER
_FLAT_SCRATCH_BASE = reg(230, 2)
_VGPR_BLOCK = 8

Rewrite = Callable[[Instruction, Code, "Context"], list[Instruction]]


def read_program_counter(pair: Reg, context: Context, origin: str) -> list[Instruction]:
    isa, high = context.isa, sgpr(pair.index + 1)
    result = [Instruction(isa["s_getpc_b64"], [pair], [], origin=origin)]
    if context.target.has("getpc_zero_extends"):
        result.append(Instruction(isa["s_sext_i32_i16"], [high], [high], origin=origin))
    return result


def _extend_program_counter(inst: Instruction, code: Code, context: Context) -> list[Instruction]:
    return read_program_counter(inst.defs[0], context, inst.origin)


def _hardware_register(inst: Instruction) -> int:
    field = inst.srcs[0]
    assert isinstance(field, int)
    return HWREG.unpack(field)["id"]


def _idle_before_getreg(inst: Instruction, code: Code, context: Context) -> list[Instruction]:
    """CDNA5 ISA 5.7.2: s_getreg_b32 does not wait for the instructions that change these registers."""
    if _hardware_register(inst) not in _UNSYNCHRONISED_HWREGS:
        return [inst]
    return [wait_for_alu(context.isa, ALU_COUNTERS, "s_getreg_b32 of a status register"), inst]


def _change_mode(inst: Instruction, code: Code, context: Context) -> list[Instruction]:
    """llc-22: instructions in flight would see the new mode, and any value may select a VGPR window."""
    if _hardware_register(inst) != _MODE:
        return [inst]
    isa, value, origin = context.isa, inst.srcs[1], "change of mode"
    result = [*(Instruction(isa["v_nop"], [], [], origin=origin) for _ in range(2)), inst]
    if not isinstance(value, int) or value & _MODE_WINDOW_BITS:
        result += [Instruction(isa[name], [], [0], origin=origin) for name in ("s_nop", SET_MODE)]
    return result


def _isolate_barrier_arrival(inst: Instruction, code: Code, context: Context) -> list[Instruction]:
    """llc-22: no memory instruction may be reading its sources on either side of this one."""
    before, after = (wait_for_alu(context.isa, ["vm_vsrc"], inst.op.name) for _ in range(2))
    return [before, inst, after]


def _settle_scratch_base(inst: Instruction, code: Code, context: Context) -> list[Instruction]:
    """llc-22: a recent write of s102 or s103 is forwarded in place of the scratch base."""
    may_write_them = code.sgprs > 102 or not code.kernel
    if may_write_them and any(mask_of(source) & _FLAT_SCRATCH_BASE.mask for source in inst.srcs):
        return [wait_for_alu(context.isa, ["sa_sdst", "va_sdst"], "read of the scratch base"), inst]
    return [inst]


def _drain_before_prefetch(inst: Instruction, code: Code, context: Context) -> list[Instruction]:
    """CDNA5 ISA 8.5."""
    return [Instruction(FENCE, [], [], {"addresses": 1}, inst.op.name), inst]


def _move_shift_amount(inst: Instruction, code: Code, context: Context) -> list[Instruction]:
    """llc-22: a 64-bit shift reads two registers for its amount, and fails if the second is not allocated."""
    amount = inst.srcs[0]
    if not isinstance(amount, Reg) or not amount.vector:
        return [inst]
    number = amount.index - VGPR0
    if (number + 1) % _VGPR_BLOCK or number + 1 < code.vgprs:
        return [inst]
    used = inst.defs[0].mask | mask_of(inst.srcs[1])
    last, spare = vgpr(number - 1, 2), next(vgpr(low, 2) for low in (0, 2, 4) if not vgpr(low, 2).mask & used)

    def renamed(register: Reg) -> Reg:
        inside = register.mask & last.mask
        return reg(register.index - last.index + spare.index, register.size) if inside else register

    def swaps() -> list[Instruction]:
        halves = (0, 1) if used & amount.mask else (1,)
        pairs = [[reg(last.index + half), reg(spare.index + half)] for half in halves]
        return [Instruction(context.isa["v_swap_b32"], pair, [], origin=inst.origin) for pair in pairs]

    sources: list[Operand] = [renamed(each) if isinstance(each, Reg) else each for each in inst.srcs]
    return [
        *swaps(),
        Instruction(inst.op, [renamed(inst.defs[0])], sources, inst.mods, inst.origin),
        *swaps(),
    ]


# The feature that calls for it, the opcodes that it applies to, and the rewrite.
WORKAROUNDS: tuple[tuple[str, str, Rewrite], ...] = (
    ("getpc_zero_extends", "s_getpc_b64", _extend_program_counter),
    ("shift64_high_register_bug", "v_lshlrev_b64 v_lshrrev_b64 v_ashrrev_i64", _move_shift_amount),
    ("hardware_register_hazard", "s_getreg_b32", _idle_before_getreg),
    ("hardware_register_hazard", "s_setreg_b32 s_setreg_imm32_b32", _change_mode),
    ("xcnt", "ds_atomic_async_barrier_arrive_b64", _isolate_barrier_arrival),
    ("xcnt", "s_prefetch_data s_prefetch_data_pc_rel s_buffer_prefetch_data", _drain_before_prefetch),
    ("xcnt", "s_prefetch_inst s_prefetch_inst_pc_rel", _drain_before_prefetch),
    ("global_scratch", "s_mov_b32 s_mov_b64 v_mov_b32 v_mov_b64", _settle_scratch_base),
)


@cache
def _rewrites(target: Target) -> dict[str, Rewrite]:
    rows = (row for row in WORKAROUNDS if target.has(row[0]))
    return {name: rewrite for _, names, rewrite in rows for name in names.split()}


def apply_workarounds(code: Code, context: Context) -> None:
    if rewrites := _rewrites(context.target):
        for block in code.blocks:
            result: list[Instruction] = []
            for inst in block.insts:
                if inst.op.name in rewrites:
                    result += rewrites[inst.op.name](inst, code, context)
                else:
                    result.append(inst)
            block.insts = result
    if code.kernel and context.target.has("xcnt"):
        field = hwreg(_MODE, _REPLAY_MODE_BIT, 1)
        reason = "s_wait_xcnt counts on the replay of several groups of memory instructions"
        code.blocks[0].insts.insert(
            0, Instruction(context.isa["s_setreg_imm32_b32"], [], [field, 1], origin=reason)
        )
