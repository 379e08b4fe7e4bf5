"""Tells the hardware, with s_delay_alu, which recent ALU instruction each one depends on.

From gfx11 on, an instruction whose operand is not ready stalls inside the VALU, and holds up other waves too.
After the hint it waits outside instead. The results are the same either way.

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
from llvm2amd.passes.physical.effects import SCALARS, VECTORS, Effects, opcodes_in, register_effects
from llvm2amd.passes.physical.flow import rewrite_forward

if TYPE_CHECKING:
    from llvm2amd.passes.manager import Context

_REACH = (4, 3, 3)  # the furthest that a hint can name, for the first three of these pipelines
_VALU, _TRANS, _SALU, _DRAINS, _OTHER, _UNCOUNTED = range(6)

_HINTED = (SCALARS | VECTORS) & ~(SCC.mask | EXEC.mask)

Result = tuple[int, int]  # the registers written, and the cycle when they are ready
Results = list[Result]  # newest first
_FINISHED: Result = (0, 0)


class _InFlight(NamedTuple):
    valu: Results
    trans: Results
    salu: Results


class _OpenHint(NamedTuple):
    """An s_delay_alu has room for two dependencies. This one has used only the first."""

    inst: Instruction
    first: int  # the id of that dependency
    time: int


def _pipeline(op: Opcode, wide_trans_is_valu: bool) -> int:
    if op.unit == "valu":
        is_trans = op.trans and not (wide_trans_is_valu and op.takes_f64)
        return _TRANS if is_trans or op.xdl else _VALU
    if op.unit in ("vmem", "flat", "lds"):
        return _DRAINS  # these wait for the VALU before they issue
    return _SALU if op.unit == "salu" else _UNCOUNTED if op.sets_vgpr_window else _OTHER


@cache
def _hint(first: int, skip: int = 0, second: int = 0) -> int:
    return DELAY_ALU.pack(instid0=first, instskip=skip, instid1=second)


def _depend(results: Results, reads: int, now: int, first_id: int) -> int:
    """The id of the newest unfinished producer, or 0. It and the older ones are then forgotten."""
    for newer, (registers, ready) in enumerate(results):
        if ready > now and registers & reads:
            del results[newer:]
            return first_id + newer + 1
    return 0


def _walk(
    delay: Opcode, pipelines: dict[Opcode, int], effects: Effects, insts: list[Instruction], state: _InFlight
) -> tuple[list[Instruction], _InFlight]:
    valu, trans, salu = in_flight = [state.valu.copy(), state.trans.copy(), state.salu.copy()]
    result: list[Instruction] = []
    now = 0
    open_hint: _OpenHint | None = None
    for inst in insts:
        pipeline = pipelines[inst.op]
        if pipeline <= _SALU:
            reads, writes = effects[inst]
            first = second = 0
            if pipeline != _SALU:
                if trans:
                    first = _depend(trans, reads, now, TRANS_DEP)
                if valu and (found := _depend(valu, reads, now, VALU_DEP)):
                    first, second = (first, found) if first else (found, 0)
            if salu and not second and (found := _scalar_wait(salu, reads, now)):
                first, second = (first, found) if first else (found, 0)
            if first and not second and open_hint and now - open_hint.time < len(DELAY_SKIPS):
                open_hint.inst.srcs = [_hint(open_hint.first, now - open_hint.time, first)]
                open_hint = None
            elif first:
                hint = Instruction(delay, [], [_hint(first, 0, second)], reason="dependent ALU result")
                result.append(hint)
                open_hint = None if second else _OpenHint(hint, first, now)
            results = in_flight[pipeline]
            results.insert(0, (writes & _HINTED, now + inst.op.latency))
            if len(results) > _REACH[pipeline]:
                results.pop()
        elif pipeline == _DRAINS:
            valu.clear()
            trans.clear()
        if pipeline != _UNCOUNTED:
            now += 1
        result.append(inst)
    return result, _InFlight(_remaining(valu, now), _remaining(trans, now), _remaining(salu, now))


def _scalar_wait(results: Results, reads: int, now: int) -> int:
    for registers, ready in results:
        if ready > now and registers & reads:
            results.clear()
            return SALU_CYCLE + min(ready - now, _REACH[_SALU])
    _, newest_ready = results[0]
    if newest_ready <= now:
        results.clear()
    return 0


def _remaining(results: Results, now: int) -> Results:
    """The same with times counted from `now`. A finished result stays only to keep older ones in place."""
    remaining = [(registers, ready - now) if ready > now else _FINISHED for registers, ready in results]
    while remaining and remaining[-1] == _FINISHED:
        remaining.pop()
    return remaining


def _join(a: _InFlight, b: _InFlight) -> _InFlight:
    def either(x: Results, y: Results) -> Results:
        pairs = zip_longest(x, y, fillvalue=_FINISHED)
        return [(x_regs | y_regs, max(x_time, y_time)) for (x_regs, x_time), (y_regs, y_time) in pairs]

    return _InFlight(*map(either, a, b))


def insert_delays(code: Code, context: Context) -> None:
    if context.target.has("delay_alu"):
        wide_trans_is_valu = context.target.has("f64_trans_on_valu")
        pipelines = {op: _pipeline(op, wide_trans_is_valu) for op in opcodes_in(code)}
        walk = partial(_walk, context.isa["s_delay_alu"], pipelines, context.analysis(register_effects, code))
        rewrite_forward(code, _InFlight([], [], []), walk, _join)
