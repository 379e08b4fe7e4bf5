"""Copy each operand to a bank in which its instruction can read it.

Needs machine IR fresh from selection: the sources of a LOOSE instruction are in any bank, and a
`rebank` stands wherever selection wanted a value in a certain one. Leaves neither. `operands.RULES`
says where each source goes. A copy is made once for a block, or ahead of the loop if it would be the
same in every iteration. On CDNA, whose constant bus carries one SGPR:

    %v2 = v_add_f32 %s0, %s1      becomes      %v1 = copy %s1;  %v2 = v_add_f32 %s0, %v1
"""

from __future__ import annotations

from typing import cast

from llvm2amd.ir.machine import (
    BANKS,
    BEFORE_LOOP,
    LOOSE,
    OWN_REBANK,
    REBANK,
    SGPR,
    VGPR,
    MachineBlock,
    MachineFunction,
    MachineInst,
    Tuple,
    VReg,
    copy,
)
from llvm2amd.location import NOWHERE
from llvm2amd.passes.banks.operands import legal_sources
from llvm2amd.passes.banks.pieces import Pieces, is_in_bank
from llvm2amd.passes.manager import Context
from llvm2amd.target.processors import Target

# Dwords of one bank, ahead of one loop. More would only be spilled, after they had slowed the allocator.
_HOISTED_CONSTANTS = 64
_OTHER_SGPRS = 8  # that constants and lane masks must leave, for pointers and the like


class _Home:
    """A block, as a place for copies."""

    def __init__(self, block: MachineBlock, preheaders: list[_Preheader]) -> None:
        self.block = block
        self.preheaders = preheaders  # of the loops that it is in, the outermost first
        self.names: dict[tuple[int, Pieces], Tuple] = {}  # of the copies, by bank and source
        self.made: set[VReg] = set()  # the first register of each copy that is in place


class _Preheader(_Home):
    def __init__(self, block: MachineBlock, preheaders: list[_Preheader], sgprs: int) -> None:
        super().__init__(block, preheaders)
        self.hoisted: list[MachineInst] = []
        self.hoist_at = 0  # where those go among the block's instructions
        self.constants: dict[int, set[Pieces]] = {}  # those admitted, by bank
        self.room = [sgprs if bank == SGPR else _HOISTED_CONSTANTS for bank in BANKS]

    def admits(self, bank: int, constants: Pieces) -> bool:
        """May these be hoisted to here? The first to ask get the room."""
        admitted = self.constants.setdefault(bank, set())
        if constants not in admitted and len(constants) <= self.room[bank]:
            admitted.add(constants)
            self.room[bank] -= len(constants)
        return constants in admitted


def legalize(function: MachineFunction, context: Context) -> None:
    _Legalizer(function, context).run()


def _sgprs_for_constants(function: MachineFunction, target: Target) -> int:
    """Each branch that lanes wait at can hold two masks: its condition, and the lanes that came to it."""
    deepest = max([len(block.waiting) for block in function.blocks if block.depth], default=0)
    masks = 2 * deepest * target.wave_size // 32
    return min(_HOISTED_CONSTANTS, target.max_sgprs - masks - _OTHER_SGPRS)


def _wanted(rebank: MachineInst) -> Pieces:
    return tuple([source[0] if type(source) is tuple else cast(int, source) for source in rebank.srcs])


class _Legalizer:
    def __init__(self, function: MachineFunction, context: Context) -> None:
        self.function, self.context = function, context
        self.here = _Home(function.blocks[0], [])
        self.born: dict[VReg, int] = {}  # the block of each register that is defined inside a loop
        self.out: list[MachineInst] = []
        self.origin = NOWHERE

    def run(self) -> None:
        sgprs = _sgprs_for_constants(self.function, self.context.target)
        preheaders: list[_Preheader] = []
        sharing: list[_Home] = []  # Those in and before loops share copies, so all are surveyed first.
        for block in self.function.blocks:
            around = preheaders[: block.depth] if len(preheaders) > block.depth else preheaders
            self.here = _Home(block, around)
            if any(inst.op is BEFORE_LOOP for inst in block.insts):
                self.here = preheader = _Preheader(block, around, sgprs)
                preheaders = [*around, preheader]
            self._survey(block)
            if around or isinstance(self.here, _Preheader):
                sharing.append(self.here)
            else:
                self._rewrite_block(self.here)
        for home in sharing:
            self._rewrite_block(home)
        for home in sharing:
            if isinstance(home, _Preheader):
                home.block.insts[home.hoist_at : home.hoist_at] = home.hoisted

    def _survey(self, block: MachineBlock) -> None:
        """Learn selection's names for its copies, so that operands can share them."""
        for inst in block.insts + block.tail:
            if inst.op is REBANK or inst.op is OWN_REBANK:
                bank, pieces = inst.writes[0].bank, _wanted(inst)
                home = self._home(pieces, bank)
                self.born.update(dict.fromkeys(inst.writes, home.block.index))
                if inst.op is REBANK:
                    home.names.setdefault((bank, pieces), inst.writes)
            elif block.depth:
                for v in inst.writes:
                    self.born[v] = block.index

    def _rewrite_block(self, home: _Home) -> None:
        self.here, block = home, home.block
        block.insts[:] = self._rewrite(block.insts)
        block.tail[:] = self._rewrite(block.tail)

    def _rewrite(self, insts: list[MachineInst]) -> list[MachineInst]:
        out: list[MachineInst] = []
        self.out = out
        for inst in insts:
            if inst.flags & LOOSE:
                self._fix_sources(inst)
            elif inst.op is REBANK or inst.op is OWN_REBANK:
                self.origin, pieces = inst.origin, _wanted(inst)
                self._make(self._home(pieces, inst.writes[0].bank), inst.writes, pieces)
                continue
            elif inst.op is BEFORE_LOOP and isinstance(self.here, _Preheader):
                self.here.hoist_at = len(out)
                continue
            out.append(inst)
        return out

    def _fix_sources(self, inst: MachineInst) -> None:
        self.origin = inst.origin
        inst.flags &= ~LOOSE
        legal = legal_sources(inst.op, inst.srcs, self.context.target, self._into)
        if legal == inst.srcs:
            return
        inst.srcs[: len(legal)] = legal
        inst.reads = ()
        for source in inst.srcs:
            if type(source) is tuple:
                inst.reads += source

    def _into(self, bank: int, pieces: Pieces) -> Tuple:
        """`pieces` are all registers or all constants."""
        if is_in_bank(bank, pieces):
            return cast(Tuple, pieces)
        if len(pieces) > 1 and type(pieces[0]) is VReg:
            return tuple([self._into(bank, (piece,))[0] for piece in pieces])
        home = self._home(pieces, bank)
        regs = home.names.get((bank, pieces))
        if regs is None:
            regs = home.names[bank, pieces] = tuple([VReg(bank) for _ in pieces])
        self._make(home, regs, pieces)
        return regs

    def _make(self, home: _Home, regs: Tuple, pieces: Pieces) -> None:
        if regs[0] not in home.made:
            home.made.add(regs[0])
            moves = [self._move(new, old) for new, old in zip(regs, pieces, strict=True)]
            ahead = home.hoisted if home is not self.here and isinstance(home, _Preheader) else self.out
            ahead.extend(moves)

    def _move(self, new: VReg, old: VReg | int) -> MachineInst:
        if isinstance(old, VReg) and old.bank != SGPR and new.bank == SGPR:
            read_back = self.context.isa["v_readfirstlane_b32"]
            return MachineInst(read_back, [(new,)], [self._into(VGPR, (old,))], origin=self.origin)
        return copy(new, old, self.origin)

    def _home(self, pieces: Pieces, bank: int) -> _Home:
        """A constant goes to SGPRs ahead of the whole nest. VGPRs are too dear to be held for so long."""
        preheaders, piece = self.here.preheaders, pieces[0]
        if not preheaders:
            return self.here
        if isinstance(piece, VReg):
            varies = piece.bank != SGPR or self.born.get(piece, -1) > preheaders[-1].block.index
            if varies:
                return self.here
            return preheaders[0] if bank == SGPR else preheaders[-1]
        choices = (preheaders[0], preheaders[-1]) if bank == SGPR else (preheaders[-1],)
        return next((home for home in choices if home.admits(bank, pieces)), self.here)
