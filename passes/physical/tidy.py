"""Clean-ups that need the registers to be known.

Needs code fresh from `emit`. Joins two moves into a 64-bit one, drops a scalar move or compare whose
result is still in place, branches on VCC where that spares a test, and lets a compare narrow EXEC itself:

    v_cmp_lt_i32 vcc, v0, s2;  s_and_b64 exec, exec, vcc      becomes      v_cmpx_lt_i32 v0, s2
"""

from __future__ import annotations

from llvm2amd.ir.physical import Code
from llvm2amd.isa.constants import DWORD, is_inline
from llvm2amd.isa.instruction import Hint, Instruction, Operand
from llvm2amd.isa.registers import EXEC, EXEC_LO, SCC, SGPR_COUNT, VCC, VCC_LO, Reg, reg
from llvm2amd.isa.tables import Isa
from llvm2amd.passes.analysis.mobility import is_barrier
from llvm2amd.passes.manager import Context
from llvm2amd.passes.physical.effects import mask_of


def tidy(code: Code, context: Context) -> None:
    isa = context.isa
    narrows = not context.target.has("vcmpx_exec_read_bug")  # the cure would cost more than v_cmpx saves
    by_vcc = {isa["s_cbranch_scc1"]: isa["s_cbranch_vccnz"], isa["s_cbranch_scc0"]: isa["s_cbranch_vccz"]}
    for block in code.blocks:
        if len(block.insts) < 2:
            continue
        out: list[Instruction] = []
        in_scc: Instruction | None = None
        for inst in _without_repeated_moves(block.insts):
            if inst.hint is Hint.SCC_ONLY:
                if in_scc and (in_scc.op, in_scc.srcs) == (inst.op, inst.srcs):
                    continue
                in_scc = None if _changes(inst, inst) else inst
            elif in_scc and (SCC in inst.op.writes or inst.op.unit == "branch" or _changes(inst, in_scc)):
                in_scc = None
            if inst.op.wider_move and out and (joined := _join_moves(out[-1], inst, isa)):
                out[-1] = joined
            elif inst.op in by_vcc and _tests_fresh_vcc(out):
                out[-1] = Instruction(by_vcc[inst.op], [], inst.srcs, origin=inst.origin)
            elif inst.hint is not Hint.SOLE_USE or not (narrows and _narrow_directly(out, inst, isa)):
                out.append(inst)
        block.insts[:] = out


def _without_repeated_moves(insts: list[Instruction]) -> list[Instruction]:
    """Drop scalar moves of a value that the register already holds.

    A buffer resource is built anew for each use, often in registers that hold most of it already.
    """
    held: dict[Reg, Reg | int] = {}  # the source of each SGPR that a move wrote
    kept = []
    involved = 0  # at least the registers on both sides of `held`
    for inst in insts:
        is_move = inst.op.is_scalar_move
        if is_move and held and held.get(inst.defs[0], inst) == inst.srcs[0]:
            continue
        if held and is_barrier(inst.op):
            held.clear()
        if held:
            for result in inst.defs:
                if result.mask & involved:
                    held = {to: src for to, src in held.items() if not (to.mask | mask_of(src)) & result.mask}
        if is_move and isinstance(source := inst.srcs[0], Reg | int):
            both = inst.defs[0].mask | mask_of(source)
            if not both >> SGPR_COUNT:
                held[inst.defs[0]] = source
                involved |= both
        kept.append(inst)
    return kept


def _changes(inst: Instruction, reader: Instruction) -> bool:
    written = (*inst.defs, *(each for each in inst.op.writes if each is not SCC))
    return any(type(src) is Reg and src.mask & each.mask for src in reader.srcs for each in written)


def _pair(low: Operand, high: Operand, wide_literals: bool = False) -> Operand:
    if isinstance(low, Reg) and isinstance(high, Reg):
        return reg(low.index, 2) if not low.index & 1 and high.index == low.index + 1 else None
    if not isinstance(low, int) or not isinstance(high, int):
        return None
    bits = (high << 32) | low
    # A shorter literal might be extended either way, so the high half must be no extension.
    return bits if is_inline("b64", bits) or (wide_literals and 0 < high < DWORD) else None


def _join_moves(a: Instruction, b: Instruction, isa: Isa) -> Instruction | None:
    if a.op.wider_move != b.op.wider_move or a.mods or b.mods or a.op.wider_move not in isa:
        return None
    if a.defs[0].index > b.defs[0].index:
        a, b = b, a
    wide_literals = "w" in isa[a.op.wider_move].srcs[0].accepts
    destination, source = _pair(a.defs[0], b.defs[0]), _pair(a.srcs[0], b.srcs[0], wide_literals)
    if not isinstance(destination, Reg) or source is None:
        return None
    return Instruction(isa[a.op.wider_move], [destination], [source], origin=a.origin, reason=a.reason)


def _tests_fresh_vcc(out: list[Instruction]) -> bool:
    """Does the last only AND with EXEC what a compare left in VCC, which is 0 in inactive lanes anyway?"""
    if not out or out[-1].hint is not Hint.SCC_ONLY or len(out[-1].srcs) != 2:
        return False
    lanes, mask = out[-1].srcs
    if (lanes, mask) not in ((EXEC, VCC), (EXEC_LO, VCC_LO)):
        return False
    for position in reversed(range(len(out) - 1)):
        inst = out[position]
        if is_barrier(inst.op) or _changes(inst, out[-1]):
            return bool(inst.op.compare_into_exec) and inst.op.form == "e64" and inst.defs == [mask]
    return False


def _narrow_directly(out: list[Instruction], narrow: Instruction, isa: Isa) -> bool:
    mask = narrow.srcs[1]
    for position in reversed(range(len(out))):
        compare = out[position]
        if isinstance(mask, Reg) and any(each.mask & mask.mask for each in compare.defs):
            name = compare.op.compare_into_exec
            later = out[position + 1 :]
            # Where it writes an SGPR as well, it also makes memory instructions wait for EXEC.
            if not name or isa[name].defs:
                return False
            if any(_changes(inst, compare) or _changes(compare, inst) for inst in later):
                return False
            del out[position]
            out.append(Instruction(isa[name], [], compare.srcs, compare.mods, compare.origin))
            return True
    return False
