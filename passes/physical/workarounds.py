"""Adds the instructions that some processors need before or after a single instruction.

Needs: the memory model's cache operations.
Leaves: those sequences, also round the instructions of inline assembly.

    s_getpc_b64 s[0:1]   =>   s_getpc_b64 s[0:1];  s_sext_i32_i16 s1, s1
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from llvm2amd.errors import UnsupportedError
from llvm2amd.ir.physical import FENCE, Code, CodeBlock
from llvm2amd.isa.instruction import Instruction, Label, Operand
from llvm2amd.isa.registers import M0, VGPR0, Reg, reg, sgpr, vgpr
from llvm2amd.location import NOWHERE, Location
from llvm2amd.passes.physical.alu_waits import hardware_register, wait_for_alu
from llvm2amd.passes.physical.effects import mask_of
from llvm2amd.passes.physical.vgpr_windows import SET_MODE

if TYPE_CHECKING:
    from llvm2amd.passes.manager import Context
    from llvm2amd.target.processors import Target

_MODE = 1
_MODE_WINDOW_BITS = 0xFF << 12
_FLAT_SCRATCH_BASE = reg(230, 2)
_VGPR_BLOCK = 8
_ABORT_TRAP, _FATAL_HALT = 2, 5
_MSG_INTERRUPT, _MSG_RTN_GET_DOORBELL = 1, 128
_DOORBELL_ID, _QUEUE_WAVE_ABORT = 0x3FF, 0x400
_SLEEP_FOREVER, _LONGEST_SLEEP = 0x8000, 0x7F
_TENSOR_COPIES = 11  # in flight at once
_CLUSTER_BARRIER = 0xFFFD  # -3, as a 16-bit field

Rewrite = Callable[[Instruction, Code, "Context"], Sequence[Instruction | Label]]


def read_program_counter(
    pair: Reg, context: Context, origin: Location = NOWHERE, reason: str = ""
) -> list[Instruction]:
    isa, high = context.isa, sgpr(pair.index + 1)
    result = [Instruction(isa["s_getpc_b64"], [pair], [], origin=origin, reason=reason)]
    if context.target.has("getpc_zero_extends"):
        result.append(Instruction(isa["s_sext_i32_i16"], [high], [high], origin=origin, reason=reason))
    return result


def _extend_program_counter(inst: Instruction, code: Code, context: Context) -> list[Instruction]:
    return read_program_counter(inst.defs[0], context, inst.origin, inst.reason)


def _change_mode(inst: Instruction, code: Code, context: Context) -> list[Instruction]:
    """llc-22: instructions in flight would see the new mode, and any value may select a VGPR window."""
    if hardware_register(inst) != _MODE:
        return [inst]
    isa, value, reason = context.isa, inst.srcs[1], "change of mode"
    result = [*(Instruction(isa["v_nop"], [], [], reason=reason) for _ in range(2)), inst]
    if not isinstance(value, int) or value & _MODE_WINDOW_BITS:
        result += [Instruction(isa[name], [], [0], reason=reason) for name in ("s_nop", SET_MODE)]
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


def _drain_addresses(inst: Instruction, code: Code, context: Context) -> list[Instruction]:
    """CDNA5 ISA 8.5 asks for this before a scalar prefetch."""
    return [Instruction(FENCE, [], [], {"addresses": 1}, reason=inst.op.name), inst]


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
        Instruction(inst.op, [renamed(inst.defs[0])], sources, inst.mods, inst.origin, inst.reason),
        *swaps(),
    ]


def _new_label(code: Code) -> Label:
    return Label(f"workaround:{len(code.blocks)}")


def _abort_queue(inst: Instruction, code: Code, context: Context) -> list[Instruction | Label]:
    """Where the trap may do nothing, do its handler's work: interrupt the host, and halt for good.

    The wave never goes on, so any register will do.
    """
    if inst.srcs[0] != _ABORT_TRAP:
        return [inst]

    def make(name: str, defs: list[Reg], *srcs: Operand) -> Instruction:
        return Instruction(context.isa[name], defs, list(srcs), origin=inst.origin)

    doorbell, halt = sgpr(0), _new_label(code)
    code.sgprs = max(code.sgprs, 1)
    return [
        inst,
        make("s_sendmsg_rtn_b32", [doorbell], _MSG_RTN_GET_DOORBELL),
        make("s_and_b32", [doorbell], doorbell, _DOORBELL_ID),
        make("s_or_b32", [M0], doorbell, _QUEUE_WAVE_ABORT),
        make("s_sendmsg", [], _MSG_INTERRUPT),
        halt,
        make("s_sethalt", [], _FATAL_HALT),
        make("s_branch", [], halt),
    ]


def _follow_permute(inst: Instruction, code: Code, context: Context) -> list[Instruction | Label]:
    """A v_nop must come next. It would not issue with no lane active, so then both are skipped."""
    isa, after = context.isa, _new_label(code)
    skip = Instruction(isa["s_cbranch_execz"], [], [after], reason=inst.op.name)
    return [skip, inst, Instruction(isa["v_nop"], [], [], reason=inst.op.name), after]


def _finish_invalidate(inst: Instruction, code: Code, context: Context) -> list[Instruction]:
    return [inst, Instruction(FENCE, [], [], {"loads": 1}, reason="a later load could pass the invalidate")]


def _drain_before_write_back(inst: Instruction, code: Code, context: Context) -> list[Instruction]:
    """An atomic that returns a value writes memory too, and is counted as a load."""
    return [
        Instruction(FENCE, [], [], {"loads": 1, "stores": 1}, reason="the write-back could pass a store"),
        inst,
    ]


def _isolate_write_back_and_invalidate(inst: Instruction, code: Code, context: Context) -> list[Instruction]:
    after = Instruction(FENCE, [], [], {"stores": 1}, reason="a later load could pass the invalidate")
    return [*_drain_before_write_back(inst, code, context), after]


def _prepare_sleep(inst: Instruction, code: Code, context: Context) -> list[Instruction]:
    """CDNA5 ISA 5.2: a sleep with no end needs every address translated first.

    A wave may wake from s_monitor_sleep for no reason, so the longest finite sleep can stand in for it.
    """
    duration = inst.srcs[0]
    if not isinstance(duration, int) or not duration & _SLEEP_FOREVER:
        return [inst]
    if inst.op.sleeps_on_monitor and context.target.has("sleep_forever_bug"):
        return [Instruction(inst.op, [], [_LONGEST_SLEEP], origin=inst.origin)]
    return _drain_addresses(inst, code, context)


def _limit_tensor_copies(inst: Instruction, code: Code, context: Context) -> list[Instruction]:
    wait = Instruction(context.isa["s_wait_tensorcnt"], [], [_TENSOR_COPIES - 1], reason=inst.op.name)
    return [wait, inst]


def _check_first_signal(inst: Instruction, code: Code, context: Context) -> list[Instruction]:
    """CDNA5 ISA, S_BARRIER_SIGNAL_ISFIRST: the cluster barrier gives no answer."""
    if isinstance(barrier := inst.srcs[0], int) and (barrier & 0xFFFF) == _CLUSTER_BARRIER:
        raise UnsupportedError(f"{inst.op.mnemonic} cannot signal the cluster barrier (-3)", inst.origin)
    return [inst]


# The feature that calls for it, the opcodes that it applies to, and the rewrite.
WORKAROUNDS: tuple[tuple[str, str, Rewrite], ...] = (
    ("getpc_zero_extends", "s_getpc_b64", _extend_program_counter),
    ("shift64_high_register_bug", "v_lshlrev_b64 v_lshrrev_b64 v_ashrrev_i64", _move_shift_amount),
    ("hardware_register_hazard", "s_setreg_b32 s_setreg_imm32_b32", _change_mode),
    ("xcnt", "ds_atomic_async_barrier_arrive_b64", _isolate_barrier_arrival),
    ("xcnt", "s_prefetch_data s_prefetch_data_pc_rel s_buffer_prefetch_data", _drain_addresses),
    ("xcnt", "s_prefetch_inst s_prefetch_inst_pc_rel", _drain_addresses),
    ("global_scratch", "s_mov_b32 s_mov_b64 v_mov_b32 v_mov_b64", _settle_scratch_base),
    ("xcnt", "s_sleep s_monitor_sleep", _prepare_sleep),
    ("clusters", "s_barrier_signal_isfirst", _check_first_signal),
    ("trap_is_nop_bug", "s_trap", _abort_queue),
    ("perm_pk16_bug", "v_perm_pk16_b4_u4 v_perm_pk16_b6_u4 v_perm_pk16_b8_u4", _follow_permute),
    ("cache_control_order_bug", "global_inv", _finish_invalidate),
    ("cache_control_order_bug", "global_wb", _drain_before_write_back),
    ("cache_control_order_bug", "global_wbinv", _isolate_write_back_and_invalidate),
    ("tensor_depth_bug", "tensor_load_to_lds tensor_store_from_lds", _limit_tensor_copies),
)


@cache
def _rewrites(target: Target) -> dict[str, Rewrite]:
    rows = (row for row in WORKAROUNDS if target.has(row[0]))
    return {name: rewrite for _, names, rewrite in rows for name in names.split()}


def apply_workarounds(code: Code, context: Context) -> bool:
    """True if there are new blocks, whose branches need cleaning."""
    rewrites = _rewrites(context.target)
    if not rewrites:
        return False
    blocks, code.blocks = code.blocks, []
    for block in blocks:
        code.blocks.append(block)
        wanted = [rewrites.get(inst.op.name) for inst in block.insts]
        if not any(wanted):
            continue
        insts, block.insts = block.insts, []
        for inst, rewrite in zip(insts, wanted, strict=True):
            if rewrite is None:
                code.blocks[-1].insts.append(inst)
                continue
            for item in rewrite(inst, code, context):
                if isinstance(item, Label):
                    code.blocks.append(CodeBlock(item.name, [], block.loop_depth))
                else:
                    code.blocks[-1].insts.append(item)
    return len(code.blocks) > len(blocks)
