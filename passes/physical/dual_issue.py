"""Pairs independent VALU instructions into one (VOPD, and gfx1250's VOPD3).

Needs: short encodings where they exist, and no waits yet, since one of each pair moves.
Leaves: pairs that keep the rules of the manuals' "Dual Issue VALU" sections, and avoid the errata.

    v_mul_f32 v0, v2, v3; v_add_f32 v1, v5, v4   =>   v_dual_mul_f32 v0, v2, v3 :: v_dual_add_f32 v1, v5, v4
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from llvm2amd.ir.physical import Code
from llvm2amd.isa.constants import is_inline
from llvm2amd.isa.instruction import NO_MODIFIERS, Instruction, Opcode, Operand
from llvm2amd.isa.registers import EXEC, VGPR0, Reg
from llvm2amd.passes.analysis.mobility import PAIR_REACH, is_barrier
from llvm2amd.passes.physical.effects import register_effects
from llvm2amd.passes.physical.fresh_dpp import readers_of_fresh_dpp
from llvm2amd.passes.physical.shrink import is_vgpr
from llvm2amd.passes.physical.vgpr_windows import WINDOW, mode_needed
from llvm2amd.target.occupancy import align_up

if TYPE_CHECKING:
    from llvm2amd.isa.tables import Isa
    from llvm2amd.passes.manager import Context
    from llvm2amd.target.processors import Target

_BANKS = 4
_ONE_PORT = (1 << _BANKS) - 1
_RESULT_PORT = 3 * _BANKS
_SCALAR_SOURCES = 2
_MOVE, _BITOP = "v_mov_b32", "v_bitop3_b32"
# VOPD3 has these only as a truth table, whose third input is zero.
_TRUTH_TABLES = {"v_and_b32": 0x40, "v_or_b32": 0x54, "v_xor_b32": 0x14, "v_xnor_b32": 0x41}


class _Half(NamedTuple):
    """One way in which an instruction can be half of a pair."""

    name: str
    srcs: list[Operand]
    ports: int  # a bit for each bank that each source port reads, and one for the parity of the result
    scalars: list[Operand]  # SGPRs and literals
    neg: int


class _Choices(NamedTuple):
    """The names under which an opcode can be paired: as it is, and with its first two sources exchanged."""

    narrow: tuple[str | None, str | None]
    wide: tuple[str | None, str | None]


@cache
def _choices(op: Opcode, isa: Isa) -> _Choices | None:
    def name_in(name: str | None, wide: bool) -> str | None:
        if wide and name in _TRUTH_TABLES and isa.dual(_MOVE, _BITOP, wide):
            return name
        return (
            name
            if name and name != _BITOP and (isa.dual(_MOVE, name, wide) or isa.dual(name, _MOVE, wide))
            else None
        )

    if op.form not in ("e32", "e64"):
        return None
    swapped = op.swapped if len(op.srcs) > 1 else None
    narrow = (name_in(op.name, False), name_in(swapped, False)) if op.form == "e32" else (None, None)
    wide = name_in(op.name, True), name_in(swapped, True)
    return _Choices(narrow, wide) if narrow[0] or wide[0] else None


def _half(
    inst: Instruction, name: str, srcs: list[Operand], neg: int, wide: bool, banks: int
) -> _Half | None:
    op, result = inst.op, inst.defs[0]
    ports = 0 if wide else 1 << (_RESULT_PORT + result.index % 2)
    scalars: list[Operand] = []
    for port, source in enumerate([*srcs, result] if op.tied else srcs):
        if type(source) is Reg and source.vector:
            bank = source.index % (banks if wide or port < 2 else 2)
            ports |= ((1 << source.size) - 1) << (port * _BANKS + bank)
            continue
        slot = op.srcs[port]
        is_constant_slot = slot.accepts == "l"  # of v_fmaak and v_fmamk
        if port and slot.type != "mask" and not is_constant_slot:
            return None
        if isinstance(source, int) and not is_constant_slot and is_inline(slot.type, source):
            continue
        if not isinstance(source, Reg) and (wide or not isinstance(source, int)):
            return None
        scalars.append(source)
    if len(scalars) > 1 and all(isinstance(each, Reg) for each in scalars):
        return None
    return _Half(name, srcs, ports, scalars, neg)


class _Candidate:
    """An instruction still without a partner. Its halves are worked out when one comes near."""

    __slots__ = ("_halves", "choices", "inst", "parity")

    def __init__(self, inst: Instruction, choices: _Choices) -> None:
        self.inst, self.choices, self.parity = inst, choices, inst.defs[0].index % 2
        self._halves: dict[bool, list[_Half]] = {}  # by whether the pair is wide

    def halves(self, wide: bool, banks: int) -> list[_Half]:
        found = self._halves.get(wide)
        if found is None:
            inst = self.inst
            plain, swapped = self.choices.wide if wide else self.choices.narrow
            srcs, neg = inst.srcs, inst.mods.get("neg", 0)
            options = [_half(inst, plain, srcs, neg, wide, banks)] if plain else []
            if swapped and is_vgpr(srcs[0]):
                neg = (neg & ~0b11) | ((neg >> 1) & 1) | ((neg & 1) << 1)
                options.append(_half(inst, swapped, [srcs[1], srcs[0], *srcs[2:]], neg, wide, banks))
            found = self._halves[wide] = [half for half in options if half]
        return found


class _Pairer:
    def __init__(self, code: Code, context: Context) -> None:
        self.isa = context.isa
        self.effects = context.analysis(register_effects, code)
        self.has_wide = context.target.has("vopd3")
        self.moves_share_banks = context.target.has("vopd_move_port")
        self.has_windows = code.vgprs > WINDOW
        target = context.target
        self.banks = 2 if target.has("vopd_source_parity_bug") else _BANKS  # in which two sources must differ
        self.alone = readers_of_fresh_dpp(code, self.effects) if target.has("vopd_after_dpp_bug") else set()
        self.last_vgpr = _last_vgpr(code, target) if target.has("vopd3_f64_last_vgpr_bug") else 0
        self.loaded = 0  # the registers that this block has loaded

    def pair_block(self, insts: list[Instruction]) -> list[Instruction]:
        isa, self.loaded = self.isa, 0
        result: list[Instruction] = []
        unpaired: dict[Instruction, _Candidate] = {}
        floor = last = 0  # nothing before `floor` may be passed; `last` is the newest candidate's place
        for inst in insts:
            choices = None if inst in self.alone else _choices(inst.op, isa)
            if choices and (not inst.mods or all(name == "neg" or not on for name, on in inst.mods.items())):
                candidate = _Candidate(inst, choices)
                lowest = max(floor, len(result) - PAIR_REACH)
                if unpaired and last >= lowest and self.merge(candidate, result, lowest, unpaired):
                    continue
                unpaired[inst], last = candidate, len(result)
            elif is_barrier(inst.op):
                floor = len(result) + 1
            elif inst.op.loads:
                self.loaded |= self.effects.writes(inst)
            result.append(inst)
        return result

    def merge(
        self,
        second: _Candidate,
        result: list[Instruction],
        lowest: int,
        unpaired: dict[Instruction, _Candidate],
    ) -> bool:
        """Find an earlier partner, and bring it down here or else take this one up to it."""
        effects = self.effects
        reads, writes = effects[second.inst]
        read = written = 0  # by the instructions in between
        passes_load = False
        for index in range(len(result) - 1, lowest - 1, -1):
            inst = result[index]
            its_reads, its_writes = effects[inst]
            first = unpaired.get(inst)
            if (
                first
                and not its_writes & (reads | writes)
                and (self.has_wide or first.parity != second.parity)
            ):
                sinks = not (its_writes & (read | written) or its_reads & written)
                # Going up past a load could bring a wait up with it, and hold that load back.
                held = passes_load and reads & self.loaded
                rises = not (held or writes & (read | written) or reads & written)
                if (sinks or rises) and (pair := self.pair(first, second, bool(writes & its_reads))):
                    effects.known[pair] = reads | its_reads, writes | its_writes
                    del unpaired[inst]
                    if sinks:
                        del result[index]
                        result.append(pair)
                    else:
                        result[index] = pair
                    return True
            if its_writes & EXEC.mask:
                break
            read |= its_reads
            written |= its_writes
            passes_load = passes_load or inst.op.loads
        return False

    def pair(self, first: _Candidate, second: _Candidate, overwrites: bool) -> Instruction | None:
        """Only Y may overwrite a source of the other half."""
        for wide in (False, True) if self.has_wide else (False,):
            for a in first.halves(wide, self.banks):
                for b in second.halves(wide, self.banks):
                    if (a.ports & b.ports and not self.may_share(a, b, wide)) or not _scalars_fit(a, b):
                        continue
                    pair = self.build(first.inst, a, second.inst, b, wide)
                    if not pair and not overwrites:
                        pair = self.build(second.inst, b, first.inst, a, wide)
                    if pair and (not self.has_windows or mode_needed(pair)):
                        return pair
        return None

    def may_share(self, a: _Half, b: _Half, wide: bool) -> bool:
        """Whether two halves can do with the banks that both of them need."""
        clash = a.ports & b.ports
        if self.moves_share_banks and not wide and a.name == b.name == _MOVE:
            clash &= ~_ONE_PORT
        if self.has_wide:
            for port, (x, y) in enumerate(zip(a.srcs, b.srcs, strict=False)):
                if x is y:
                    clash &= ~(_ONE_PORT << (port * _BANKS))
        return not clash

    def build(
        self, x_inst: Instruction, x: _Half, y_inst: Instruction, y: _Half, wide: bool
    ) -> Instruction | None:
        table = _TRUTH_TABLES.get(y.name) if wide else None
        op = self.isa.dual(x.name, _BITOP if table else y.name, wide)
        if op is None or (op.halves[0].takes_f64 and self.effects.reads(y_inst) & self.last_vgpr):
            return None
        mods = {
            name: bits for name, bits in (("neg", x.neg | (y.neg << len(x.srcs))), ("bitop3", table)) if bits
        }
        srcs = [*x.srcs, *y.srcs, 0] if table else x.srcs + y.srcs
        pair = Instruction(op, [x_inst.defs[0], y_inst.defs[0]], srcs, mods or NO_MODIFIERS, x_inst.origin)
        pair.second_origin, pair.reason = y_inst.origin, y_inst.reason or x_inst.reason
        return pair


def _last_vgpr(code: Code, target: Target) -> int:
    """The mask of the only VGPR that this code can name and that may be the wave's last."""
    return 1 << (VGPR0 + align_up(code.vgprs, target.vgpr_granule) - 1)


def _scalars_fit(a: _Half, b: _Half) -> bool:
    """At most two scalar sources, of which one may be a literal. Each selector counts, even the same one."""
    if not a.scalars or not b.scalars:
        return True
    distinct = {*a.scalars, *b.scalars}
    same_selector = a.name == b.name == "v_cndmask_b32" and a.srcs[-1] is b.srcs[-1]
    count = len(distinct) + 1 if same_selector else len(distinct)
    literals = [each for each in distinct if isinstance(each, int)]
    return count <= _SCALAR_SOURCES and len(literals) <= 1


def pair_instructions(code: Code, context: Context) -> None:
    if context.target.has("vopd"):
        pairer = _Pairer(code, context)
        for block in code.blocks:
            if len(block.insts) > 1:
                block.insts = pairer.pair_block(block.insts)
