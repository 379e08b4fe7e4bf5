"""Tells the hardware, with s_delay_alu, which recent ALU instruction each one depends on.

It is only a hint: without it the wave stalls inside the VALU, where it holds up other waves.

Needs: every other instruction in place, since the hints count instructions.
Leaves: hints, two in one instruction where they are close enough.

    v_mul_f32 v0, v1, v2; v_add_f32 v3, v0, v0   =>   v_mul_f32; s_delay_alu instid0(VALU_DEP_1); v_add_f32
"""

from __future__ import annotations

from functools import cache, partial
from itertools import zip_longest
from typing import TYPE_CHECKING, NamedTuple

from llvm2amd.ir.physical import Code
from llvm2amd.isa.fields import DELAY_ALU, DELAY_SKIPS, SALU_CYCLE, TRANS_DEP, VALU_DEP
from llvm2amd.isa.instruction import Instruction, Opcode
from llvm2amd.isa.registers import EXEC, SCC
from llvm2amd.passes.physical.effects import Effects, opcodes_in, register_effects
from llvm2amd.passes.physical.flow import rewrite_forward
from llvm2amd.passes.physical.vgpr_windows import SET_MODE

if TYPE_CHECKING:
    from llvm2amd.passes.manager import Context

_VALU_REACH, _TRANS_REACH, _SALU_REACH = 4, 3, 3  # the furthest that a hint can name
_INTERLOCKED = SCC.mask | EXEC.mask
_VALU, _TRANS, _SALU, _DRAINS, _OTHER, _UNCOUNTED = range(6)

Results = list[tuple[int, int]]  # newest first: the registers written, and the cycle when they are ready


class _InFlight(NamedTuple):
    valu: Results
    trans: Results
    salu: Results


@cache
def _pipeline(op: Opcode, wide_trans_is_valu: bool) -> int:
    if op.unit == "valu":
        is_trans = op.trans and not (wide_trans_is_valu and op.name.endswith("_f64"))
        return _TRANS if is_trans or op.xdl else _VALU
    if op.unit in ("vmem", "flat", "lds"):
        return _DRAINS  # these wait for the VALU before they issue
    return _SALU if op.unit == "salu" else _UNCOUNTED if op.name == SET_MODE else _OTHER


@cache
def _hint(first: int, skip: int = 0, second: int = 0) -> int:
    return DELAY_ALU.pack(instid0=first, instskip=skip, instid1=second)


def _depend(results: Results, reads: int, now: int) -> int:
    """How far back the newest unfinished producer is, or 0. It and the older ones are then forgotten."""
    for index, (registers, ready) in enumerate(results):
        if registers & reads and ready > now:
            del results[index:]
            return index + 1
    return 0


def _walk(
    delay: Opcode, pipelines: dict[Opcode, int], effects: Effects, insts: list[Instruction], state: _InFlight
) -> tuple[list[Instruction], _InFlight]:
    valu, trans, salu = map(list, state)
    result: list[Instruction] = []
    now = 0
    half_full: tuple[Instruction, int, int] | None = None  # a hint with room for another, its id and its time
    for inst in insts:
        pipeline = pipelines[inst.op]
        if pipeline <= _SALU:
            reads, writes = effects[inst]
            ids = []
            if pipeline != _SALU:
                if trans and (distance := _depend(trans, reads, now)):
                    ids.append(TRANS_DEP + distance)
                if valu and (distance := _depend(valu, reads, now)):
                    ids.append(VALU_DEP + distance)
            if salu and len(ids) < 2 and (cycles := _scalar_wait(salu, reads, now)):
                ids.append(SALU_CYCLE + cycles)
            if len(ids) == 1 and half_full and now - half_full[2] < len(DELAY_SKIPS):
                half_full[0].srcs = [_hint(half_full[1], now - half_full[2], ids[0])]
                half_full = None
            elif ids:
                result.append(
                    Instruction(delay, [], [_hint(ids[0], 0, *ids[1:])], origin="dependent ALU result")
                )
                half_full = (result[-1], ids[0], now) if len(ids) == 1 else None
            results, reach = ((valu, _VALU_REACH), (trans, _TRANS_REACH), (salu, _SALU_REACH))[pipeline]
            results.insert(0, (writes & ~_INTERLOCKED, now + inst.op.latency))
            del results[reach:]
        elif pipeline == _DRAINS:
            valu.clear()
            trans.clear()
        now += pipeline != _UNCOUNTED
        result.append(inst)
    return result, _InFlight(*(_remaining(results, now) for results in (valu, trans, salu)))


def _scalar_wait(results: Results, reads: int, now: int) -> int:
    for registers, ready in results:
        if registers & reads and ready > now:
            results.clear()
            return min(ready - now, _SALU_REACH)
    return 0


def _remaining(results: Results, now: int) -> Results:
    remaining = [(registers, ready - now) if ready > now else (0, 0) for registers, ready in results]
    while remaining and not remaining[-1][0]:
        remaining.pop()
    return remaining


def _join(a: _InFlight, b: _InFlight) -> _InFlight:
    def either(x: Results, y: Results) -> Results:
        return [(p[0] | q[0], max(p[1], q[1])) for p, q in zip_longest(x, y, fillvalue=(0, 0))]

    return _InFlight(*map(either, a, b))


def insert_delays(code: Code, context: Context) -> None:
    if context.target.has("delay_alu"):
        pipelines = {op: _pipeline(op, context.target.has("xcnt")) for op in opcodes_in(code)}
        walk = partial(_walk, context.isa["s_delay_alu"], pipelines, context.analysis(register_effects, code))
        rewrite_forward(code, _InFlight([], [], []), walk, _join)
