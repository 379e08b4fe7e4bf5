"""Handles runs of adjacent memory instructions, which the hardware treats as one unit, a clause.

After a page fault it replays the whole run, so a run that overwrites its own sources must be broken up. And
it issues a marked run with no other wave in between, so marking runs of loads helps the cache.

Needs: the waits and nops, which end a run.
Leaves: on CDNA with XNACK, no run that a replay would break; on RDNA, an s_clause before each run of loads.

    global_load_b32 v0, v[2:3]; global_load_b32 v2, v[4:5]   =>   global_load_b32; s_nop 0; global_load_b32
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from llvm2amd.ir.physical import Code
from llvm2amd.isa.instruction import Instruction, Opcode
from llvm2amd.passes.physical.effects import register_effects

if TYPE_CHECKING:
    from llvm2amd.passes.manager import Context

_REPLAYED_TOGETHER = {"smem": "scalar", "vmem": "vector", "flat": "vector"}
_LONGEST_CLAUSE = 32


def break_replayed_runs(code: Code, context: Context) -> None:
    """After a page fault the whole run starts again, so it must not overwrite its sources or store."""
    if not context.target.has("xnack") or context.target.has("xcnt"):
        return
    effects, nop = context.analysis(register_effects, code), context.isa["s_nop"]
    run, read, written = None, 0, 0
    for block in code.blocks:  # a run goes on into a block that is fallen into
        result = []
        for inst in block.insts:
            kind = _REPLAYED_TOGETHER.get(inst.op.unit)
            if kind:
                reads, writes = effects[inst]
                if kind != run:
                    read = written = 0
                elif written and (inst.op.stores or (read | reads) & (written | writes)):
                    result.append(
                        Instruction(nop, [], [0], reason="a replay would repeat the loads before this")
                    )
                    read = written = 0
                read |= reads
                written |= writes
            run = kind
            result.append(inst)
        if len(result) > len(block.insts):
            block.insts = result


def _is_load(op: Opcode) -> bool:
    return op.loads and not op.stores and op.unit in _REPLAYED_TOGETHER


def form_clauses(code: Code, context: Context) -> None:
    """A clause keeps other waves from coming between our loads, which tend to share cache lines."""
    if not context.target.has("hard_clauses"):
        return
    clause = context.isa["s_clause"]
    for block in code.blocks:
        if any(inst.op is clause for inst in block.insts):
            continue
        result: list[Instruction] = []
        loads: list[Instruction] = []
        for inst in block.insts:
            is_load = _is_load(inst.op)
            if loads and not (is_load and inst.op.unit == loads[0].op.unit and len(loads) < _LONGEST_CLAUSE):
                result += _in_clause(clause, loads)
                loads = []
            (loads if is_load else result).append(inst)
        block.insts[:] = result + _in_clause(clause, loads)


def _in_clause(clause: Opcode, loads: list[Instruction]) -> list[Instruction]:
    if len(loads) < 2:
        return loads
    return [Instruction(clause, [], [len(loads) - 1], reason="loads issued together"), *loads]
