"""Keeps the pairs in the hazard tables apart, with a later independent instruction or else with nops.

The hardware does not interlock some pairs of instructions: if the second comes too soon, it reads or destroys
the wrong value. The registers at risk after the first, and for how long, are called its shadow. Shadows are
carried along every path, and an instruction that touches one is delayed until it is over.

Needs: the waits, which count as wait states.
Leaves: no pair too close, across branches and calls.

    v_cmp_eq_u32 vcc, v0, v1; v_cndmask_b32 v2, v3, v4, vcc   =>   v_cmp_eq_u32; s_nop 1; v_cndmask_b32
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from llvm2amd.ir.physical import Code
from llvm2amd.isa.instruction import Instruction, Opcode
from llvm2amd.isa.registers import vgpr
from llvm2amd.passes.analysis.mobility import is_barrier
from llvm2amd.passes.physical import hazard_table, matrix_hazards
from llvm2amd.passes.physical.effects import (
    VECTORS,
    Effects,
    first_register,
    mask_of,
    opcodes_in,
    register_effects,
)
from llvm2amd.passes.physical.flow import rewrite_forward
from llvm2amd.passes.physical.hazard_table import ANYTHING, IMPLIED, VALU_WRITES_VGPR, Hazard, Role

if TYPE_CHECKING:
    from llvm2amd.isa.tables import Isa
    from llvm2amd.passes.manager import Context
    from llvm2amd.target.processors import Target

_LONGEST_NOP = 16
_LOOKAHEAD = 12  # instructions searched for one that can fill a gap


def _scalar_nops(count: int, isa: Isa, reason: str) -> list[Instruction]:
    sizes = [min(_LONGEST_NOP, left) for left in range(count, 0, -_LONGEST_NOP)]
    return [Instruction(isa["s_nop"], [], [size - 1], reason=reason) for size in sizes]


def _vector_nops(count: int, isa: Isa, reason: str) -> list[Instruction]:
    op = isa.form("v_nop", "e32") or isa["v_nop"]
    return [Instruction(op, [], [], reason=reason) for _ in range(count)]


def _idle_moves(count: int, isa: Isa, reason: str) -> list[Instruction]:
    op = isa.form("v_mov_b32", "e32") or isa["v_mov_b32"]
    return [Instruction(op, [vgpr(0)], [vgpr(0)], reason=reason) for _ in range(count)]


def _settles_something(op: Opcode) -> bool:
    """Must nothing be moved past it to fill a gap?

    Earlier passes rely on its place: an access may drain XCNT, and a permute has been separated from v_cmpx.
    """
    return is_barrier(op) or op.unit in ("smem", "vmem", "flat") or op.is_permlane


@dataclass(frozen=True, eq=False)
class Clock:
    """A way of measuring distance, with the hazards that are measured by it."""

    hazards: tuple[Hazard, ...]
    ticks: Callable[[Opcode], bool]
    pad: Callable[[int, Isa, str], list[Instruction]]
    ends_search: Callable[[Opcode], bool] = is_barrier  # for an instruction to fill a gap with
    roles: dict[Opcode, tuple[int, int]] = field(default_factory=dict)  # what `_roles` has found


WAIT_STATES = Clock(hazard_table.WAIT_STATES + matrix_hazards.WAIT_STATES, lambda op: True, _scalar_nops)
VALU_SLOTS = Clock(
    hazard_table.VALU_SLOTS + matrix_hazards.VALU_SLOTS,
    hazard_table.is_valu,
    _vector_nops,
    _settles_something,
)
VALU_WORK = Clock(hazard_table.VALU_WORK, lambda op: op.unit == "valu" and not op.is_vector_nop, _idle_moves)


class _Plan(NamedTuple):
    """What one opcode has to do with the hazards that can arise in a function."""

    casts: tuple[tuple[Role, int], ...]  # with the length of the shadow
    fears: dict[Role, list[Hazard]]  # by the role of the first instruction
    ticks: bool
    leaves: bool  # a call or a return


# A shadow is the time after an instruction in which a hazard can strike. It holds the instruction's role and
# registers, the start and end of that time, and the instruction. A named tuple would be too slow to make.
Shadow = tuple[Role, int, int, int, Instruction]

# At the edge of a block: each shadow's age, length and instruction. They go by role, registers and opcode, so
# that many paths to one block bring few. Where a distance is `exact`, they go by `_signature` too.
State = dict[tuple[Role, int, Hashable], tuple[int, int, Instruction]]


def _lasting(shadows: list[Shadow], now: int) -> list[Shadow]:
    return [shadow for shadow in shadows if shadow[3] > now]


def _signature(inst: Instruction) -> Hashable:
    """All of an instruction but its constants."""
    return inst.op, *map(mask_of, inst.defs), *map(mask_of, inst.srcs), *inst.mods.items()


def _join(a: State, b: State) -> State:
    return a | {key: shadow for key, shadow in b.items() if key not in a or shadow[0] < a[key][0]}


def _roles(clock: Clock, op: Opcode) -> tuple[int, int]:
    """The hazards in which an opcode can come first, and second, with one bit for each row."""
    roles = clock.roles.get(op)
    if roles is None:
        first = sum(1 << row for row, hazard in enumerate(clock.hazards) if hazard.first.applies(op))
        second = sum(1 << row for row, hazard in enumerate(clock.hazards) if hazard.second.applies(op))
        # What follows a call or a return is unknown.
        roles = clock.roles[op] = first, -1 if op.is_call or op.is_return else second
    return roles


@cache
def _rows_of(clock: Clock, target: Target) -> int:
    return sum(1 << row for row, hazard in enumerate(clock.hazards) if target.has(hazard.feature))


@cache
def _roles_with_exact_distances(clock: Clock) -> frozenset[Role]:
    return frozenset(hazard.first for hazard in clock.hazards if hazard.exact)


def _possible_rows(clock: Clock, opcodes: set[Opcode]) -> int:
    """Most rows concern instructions that a function does not have, and then cost nothing."""
    firsts = seconds = 0
    for op in opcodes:
        first, second = _roles(clock, op)
        firsts |= first
        seconds |= second
    return firsts & seconds


@lru_cache(maxsize=8192)
def _plan(clock: Clock, rows: int, op: Opcode) -> _Plan:
    first, second = _roles(clock, op)
    casts: dict[Role, int] = {}
    fears: dict[Role, list[Hazard]] = {}
    for row, hazard in enumerate(clock.hazards):
        if ((rows & first) >> row) & 1:
            casts[hazard.first] = max(casts.get(hazard.first, 0), hazard.distance)
        if ((rows & second) >> row) & 1:
            fears.setdefault(hazard.first, []).append(hazard)
    return _Plan(tuple(casts.items()), fears, clock.ticks(op), op.is_call or op.is_return)


class _Walker:
    def __init__(
        self, clock: Clock, plans: dict[Opcode, _Plan], isa: Isa, effects: Effects, fills: bool
    ) -> None:
        self.clock, self.plans, self.isa, self.effects, self.fills = clock, plans, isa, effects, fills

    def walk(self, insts: list[Instruction], state: State) -> tuple[list[Instruction], State]:
        plans, effects = self.plans, self.effects
        shadows = [
            (role, mask, -age, length - age, inst) for (role, mask, _), (age, length, inst) in state.items()
        ]
        result: list[Instruction] = []
        ahead = insts[::-1]
        now = 0
        while ahead:
            inst = ahead.pop()
            casts, fears, ticks, leaves = plans[inst.op]
            if shadows and fears:
                shadows = _lasting(shadows, now)
                gap, reason = self.gap(inst, shadows, now)
                if gap and (filler := self.take_filler(inst, ahead, shadows, now)):
                    ahead.append(inst)
                    inst = filler
                    casts, fears, ticks, leaves = plans[inst.op]
                elif gap:
                    result += self.clock.pad(gap, self.isa, reason)
                    now += gap
            result.append(inst)
            if ticks:
                now += _wait_states(inst) if inst.op.unit == "control" else 1
            if casts:
                reads, writes = effects[inst]
                for role, length in casts:
                    if registers := role.registers(inst, reads, writes):
                        shadows.append((role, registers, now, now + length, inst))
            elif leaves:
                shadows = self.left_by_callee(inst, now)
        after: State = {}
        exact = _roles_with_exact_distances(self.clock)
        for role, mask, start, end, inst in _lasting(shadows, now):  # the youngest comes last, and wins
            after[role, mask, _signature(inst) if role in exact else inst.op] = now - start, end - start, inst
        return result, after

    def gap(self, inst: Instruction, shadows: list[Shadow], now: int) -> tuple[int, str]:
        """How much longer an instruction must wait, and why."""
        _, fears, ticks, leaves = self.plans[inst.op]
        if leaves:
            return self.gap_before_leaving(inst, ticks, shadows, now)
        longest, reason = 0, ""
        reads, writes = self.effects[inst]
        at_stake = reads | writes | IMPLIED
        for role, registers, start, _, source in shadows:
            if role not in fears or not registers & at_stake:
                continue
            for hazard in fears[role]:
                if start + hazard.distance - now > longest and (
                    shared := registers & hazard.second.registers(inst, reads, writes)
                ):
                    gap = start + (hazard.exact(source, inst) if hazard.exact else hazard.distance) - now
                    if gap > longest:
                        what = "" if shared == ANYTHING else f" of {first_register(shared)}"
                        longest, reason = gap, f"{hazard.second.text}{what} after {role.text} by {source.op}"
        return longest, reason

    def gap_before_leaving(
        self, inst: Instruction, ticks: bool, shadows: list[Shadow], now: int
    ) -> tuple[int, str]:
        """How long a call or return must wait, since the other function cannot see our hazards.

        The jump is a wait state, and so is the wait with which a callee begins. A result in a VGPR is
        so common just before a return that the caller allows for it instead.
        """
        jump = 2 if inst.op.is_call else 1
        free = jump if ticks else 0
        ends = [end for role, _, _, end, _ in shadows if role is not VALU_WRITES_VGPR]
        return max(0, max(ends, default=now) - now - free), "hazard across a call"

    def left_by_callee(self, call: Instruction, now: int) -> list[Shadow]:
        return [(VALU_WRITES_VGPR, VECTORS, now - 1, now + 1, call)] if self.clock is WAIT_STATES else []

    def take_filler(
        self, waiting: Instruction, ahead: list[Instruction], shadows: list[Shadow], now: int
    ) -> Instruction | None:
        """Remove from `ahead` the first ALU instruction that could as well run now."""
        if not self.fills or is_barrier(waiting.op):
            return None
        read, written = self.effects.ordering(waiting)
        for index in range(len(ahead) - 1, max(len(ahead) - 1 - _LOOKAHEAD, -1), -1):
            inst = ahead[index]
            op = inst.op
            if self.clock.ends_search(op):
                break
            reads, writes = self.effects.ordering(inst)
            free = op.unit in ("valu", "salu") and not (reads & written or writes & (read | written))
            if free and self.plans[op].ticks and not self.gap(inst, shadows, now)[0]:
                return ahead.pop(index)
            read |= reads
            written |= writes
        return None


def _wait_states(inst: Instruction) -> int:
    count = inst.srcs[0] if inst.op.is_scalar_nop else 0
    return count % _LONGEST_NOP + 1 if isinstance(count, int) else 1


def _separate(code: Code, context: Context, clock: Clock, fills: bool) -> None:
    rows = _rows_of(clock, context.target)
    opcodes = opcodes_in(code) if rows else set()
    if rows := rows & _possible_rows(clock, opcodes):
        plans = {op: _plan(clock, rows, op) for op in opcodes}
        walker = _Walker(clock, plans, context.isa, context.analysis(register_effects, code), fills)
        idle: State = {}
        rewrite_forward(code, idle, walker.walk, _join)


def separate_permutes(code: Code, context: Context) -> None:
    """Put real work between a v_cmpx and a v_permlane. The filler touches v0, so it precedes the waits."""
    _separate(code, context, VALU_WORK, fills=False)


def separate_hazards(code: Code, context: Context) -> None:
    for clock in (WAIT_STATES, VALU_SLOTS):
        _separate(code, context, clock, fills=context.options.opt_level > 0)
