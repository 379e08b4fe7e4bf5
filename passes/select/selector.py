"""The state of instruction selection, and how handlers emit instructions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, cast

from llvm2amd.errors import UnsupportedError
from llvm2amd.ir import ops
from llvm2amd.ir.core import Block, Function, Value
from llvm2amd.ir.machine import (
    EARLY,
    LOOSE,
    OWN_REBANK,
    REBANK,
    SGPR,
    UNDEF,
    VGPR,
    Destination,
    MachineFunction,
    MachineInst,
    Source,
    Tuple,
    VReg,
    copy,
)
from llvm2amd.ir.op import Op
from llvm2amd.ir.types import I1, Type
from llvm2amd.isa.constants import is_inline
from llvm2amd.isa.instruction import NO_MODIFIERS, Label, Modifiers, Opcode, Slot, SymbolRef
from llvm2amd.isa.registers import EXEC, EXEC_LO, VCC, Reg
from llvm2amd.location import NOWHERE
from llvm2amd.passes.analysis.loops import Loop
from llvm2amd.passes.banks.choice import STAND_INS
from llvm2amd.passes.banks.operands import legal_sources
from llvm2amd.passes.banks.pieces import Pieces, constant_of, is_in_bank, split
from llvm2amd.passes.manager import Context
from llvm2amd.passes.registry import registrar

Input = Value | Pieces | Reg | int | Label | SymbolRef | None
Handler = Callable[["Selector", Value], Pieces | None]

HANDLERS: dict[Op | type, Handler] = {}  # by `Op.key`


def selects(*keys: Op | type) -> Callable[[Handler], Handler]:
    return registrar(HANDLERS, keys)


class BlockCode:
    """What has been selected for one block, in parts that are joined at the end."""

    def __init__(self, block: Block, loop: Loop | None) -> None:
        self.block, self.loop = block, loop
        self.lanes = block  # the first block that always runs with the same EXEC
        self.insts: list[MachineInst] = []
        self.exit: list[MachineInst] = []  # stays last: the branch's compare, phi copies
        self.made: dict[object, Tuple] = {}  # constants and copies that can be used again


# The modifiers that stand in for an operation on a source of each type.
_SIGN_MODIFIERS: dict[str, dict[Op, tuple[str, ...]]] = {
    **{ops.SUFFIXES[each]: {ops.FNEG.on(each): ("neg",), ops.FABS.on(each): ("abs",)} for each in ops.FLOATS},
    "pk_f16": {ops.FNEG_V2F16: ("neg_lo", "neg_hi")},
    "pk_f32": {ops.FNEG_V2F32: ("neg_lo", "neg_hi")},
}


class Selector:
    def __init__(self, function: Function, context: Context, loops: Sequence[Loop | None]) -> None:
        self.function, self.context = function, context
        self.target, self.isa = context.target, context.isa
        self.machine = MachineFunction(function.name, function.kernel)
        self.mask_size = self.target.wave_size // 32
        self.exec = EXEC if self.mask_size == 2 else EXEC_LO
        self.codes = [BlockCode(block, loops[block.index]) for block in function.blocks]
        self.code = self.codes[0]
        self.out = self.code.insts
        self.origin = NOWHERE
        self.pieces: dict[Value, Pieces] = {}
        self.born: dict[VReg, int] = {}  # the block of each scalar that is defined inside a loop
        self.clean: dict[VReg, Block] = {}  # lane masks that are zero outside that block's EXEC
        self.flags: dict[Value, Tuple] = {}  # the lane mask that an operation wrote beside its result
        self.half_loads: dict[Value, tuple[int, MachineInst]] = {}  # of 16 bits of LDS, numbered in order
        self.rebanked: set[Tuple] = set()  # the copies that the present block has asked for
        self.entry: dict[Reg, Tuple] = {}  # the registers that the function starts with
        self.prologue: list[MachineInst] = []
        self.frame_offset = 0  # of the stack objects, after the arguments that came on the stack
        self.has_assembly = False
        self.lanes_wait = False  # may some lanes be inactive because of control flow?

    def size(self, type: Type) -> int:
        return self.mask_size if type is I1 else type.bits // 32

    def wave(self, name: str) -> str:
        """The form of a scalar operation that works on lane masks."""
        return f"{name}_b{self.target.wave_size}"

    def opcode(self, name: str) -> Opcode:
        try:
            return self.isa[name]
        except KeyError:
            if STAND_INS.get(name, "") in self.isa:
                return self.isa[STAND_INS[name]]
            raise UnsupportedError(f"{self.target.name} has no instruction {name}", self.origin) from None

    def fresh(self, bank: int, size: int) -> Tuple:
        regs = (VReg(bank),) if size == 1 else tuple([VReg(bank) for _ in range(size)])
        if bank == SGPR and self.code.loop:
            self.born.update(dict.fromkeys(regs, self.code.block.index))
        return regs

    def vcc(self) -> Tuple:
        return tuple([VReg(SGPR, VCC.index + at) for at in range(self.mask_size)])

    def of(self, value: Value) -> Pieces:
        pieces = self.pieces.get(value)
        if pieces is None:
            if value.op not in (ops.CONST, ops.UNDEF):
                raise AssertionError(f"{value} is used before it is defined")
            bits = -value.imm if value.type is I1 else value.imm
            pieces = self.pieces[value] = split(bits, self.size(value.type))
        return pieces

    def undefined(self, bank: int, size: int) -> Tuple:
        regs = self.fresh(bank, size)
        self.out += [MachineInst(UNDEF, [(v,)], []) for v in regs]
        return regs

    def copy(self, bank: int, source: VReg | Reg | int, flags: int = 0) -> VReg:
        (new,) = self.fresh(bank, 1)
        self.out.append(copy(new, source, self.origin, flags))
        return new

    def raw(
        self,
        op: Opcode,
        defs: list[Destination],
        srcs: list[Source],
        mods: Modifiers = NO_MODIFIERS,
        flags: int = 0,
    ) -> MachineInst:
        inst = MachineInst(op, defs, srcs, mods, self.origin, flags)
        self.out.append(inst)
        return inst

    def compute(self, name: str, *inputs: Input, mods: Modifiers = NO_MODIFIERS, flags: int = 0) -> Tuple:
        """Emit an instruction and give its first result."""
        return cast(Tuple, self.emit(name, inputs, mods, flags).defs[0])

    def emit(
        self,
        name: str | Opcode,
        inputs: Sequence[Input],
        mods: Modifiers = NO_MODIFIERS,
        flags: int = 0,
        defs: list[Destination] | None = None,
    ) -> MachineInst:
        """Emit an instruction on operands in any bank. A tied opcode's old value is one more input."""
        inst = self.prepare(name, inputs, mods, flags, defs, loose=True)
        self.out.append(inst)
        return inst

    def prepare(
        self,
        name: str | Opcode,
        inputs: Sequence[Input],
        mods: Modifiers = NO_MODIFIERS,
        flags: int = 0,
        defs: list[Destination] | None = None,
        loose: bool = False,
    ) -> MachineInst:
        """Make an instruction for the caller to place. The copies that its operands need come here.

        If it is `loose`, it goes here itself, so the pass `legalize` may be left to find them.
        """
        op = self.opcode(name) if isinstance(name, str) else name
        operands = list(inputs)
        for position, each in enumerate(operands):
            if type(each) is Value:
                if each.op.kind in (ops.FNEG, ops.FABS) and op.unit == "valu" and position < len(op.srcs):
                    each, mods = _peel_signs(op, position, each, mods)
                operands[position] = self.of(each)
        spare_carry = len(op.defs) == 2 and name in STAND_INS
        if spare_carry:  # VCC takes it, so that the short form can be used
            defs = [self.fresh(VGPR, 1), self.vcc()]
        if op.unit == "valu" and self.target.constant_bus == 1 and not mods:
            op = self._literal_form(op, operands, spare_carry)
        if op.srcs and op.srcs[0].type == "pk_f32" and op.is_packed:
            mods = self._place_packed_floats(operands, mods)
        tied = len(operands) > len(op.srcs)
        srcs = self._as_they_are(op, operands) if loose and not tied else None
        if srcs is None:
            srcs = legal_sources(op, operands, self.target, self.into)
        else:
            flags |= LOOSE
        if defs is None:
            defs = [self._destination(slot) for slot in op.defs]
        if tied:
            srcs.append(self.into(cast(Tuple, defs[0])[0].bank, cast(Pieces, operands[-1])))
        inst = MachineInst(op, defs, srcs, mods, self.origin, flags)
        if tied:
            inst.ties = ((0, len(srcs) - 1),)
        return inst

    def _destination(self, slot: Slot) -> Tuple:
        if slot.type != "mask":
            return self.fresh(VGPR if "v" in slot.accepts else SGPR, slot.size)
        regs = self.fresh(SGPR, self.mask_size)
        self.clean[regs[0]] = self.code.lanes
        return regs

    def _literal_form(self, op: Opcode, operands: list[Input], writes_vcc: bool) -> Opcode:
        """Where only short encodings take a literal, one of them may save a move."""
        literal = -1
        for position, each in enumerate(operands):
            piece = each[0] if type(each) is tuple and len(each) == 1 else each
            if type(piece) is int and literal < 0 and position < len(op.srcs):
                if is_inline(op.srcs[position].type, piece):
                    return op
                literal = position
            elif type(piece) is not VReg or piece.bank != VGPR:
                return op
        if literal < 0:
            return op
        if op.fma_type == "f32" and "v_fmaak_f32" in self.isa:
            if literal == 0:
                operands[:2] = operands[1::-1]
            return self.isa["v_fmaak_f32" if literal == 2 else "v_fmamk_f32"]
        short = self.isa.form(op.swapped or "" if literal else op.name, "e32")
        if not short or len(operands) != len(short.srcs):
            return op
        if not writes_vcc and any(slot.type == "mask" for slot in short.defs):
            return op
        if literal:
            operands.reverse()
        return short

    def _place_packed_floats(self, operands: list[Input], mods: Modifiers) -> Modifiers:
        """A pair with equal halves needs only its first register, which may then be a constant."""
        low, high = mods.get("op_sel", 0), mods.get("op_sel_hi", (1 << len(operands)) - 1)
        for position, pair in enumerate(cast(list[Pieces], operands)):
            bit = 1 << position
            chosen = pair[1] if low & bit else pair[0]
            chosen_for_high = pair[1] if high & bit else pair[0]
            if chosen == chosen_for_high and (isinstance(chosen, int) or pair[0] is pair[1]):
                low, high = low & ~bit, high & ~bit
                if isinstance(chosen, int) and is_inline("f32", chosen):
                    operands[position] = (chosen, 0)
                else:
                    first = self.into(SGPR, (chosen,))[0] if isinstance(chosen, int) else chosen
                    operands[position] = (first, *self.undefined(first.bank, 1))
            elif (low | high) & bit and self.target.has("packed_f32_scalar_splat"):
                operands[position] = self.into(VGPR, pair)
        return {**mods, "op_sel": low, "op_sel_hi": high}

    def _as_they_are(self, op: Opcode, operands: list[Input]) -> list[Source] | None:
        """None unless each is all registers, or a constant that fills its slot, as machine IR requires."""
        srcs: list[Any] = [*operands]
        for position, each in enumerate(operands):
            if type(each) is not tuple or (len(each) == 1 and type(each[0]) is VReg):
                continue
            bits, slot = constant_of(each), op.srcs[position]
            if bits is not None and len(each) == slot.size and slot.type != "mask":
                srcs[position] = bits
            elif any(type(piece) is int for piece in each):
                return None
        return srcs

    def into(self, bank: int, pieces: Pieces, owner: object = None) -> Tuple:
        """The same dwords in registers of one bank. Moving to SGPRs needs a uniform value.

        This names the registers and leaves a `rebank`. The pass `legalize` makes and places the copy.
        """
        if is_in_bank(bank, pieces):
            return cast(Tuple, pieces)
        if len(pieces) > 1 and constant_of(pieces) is None:
            # A constant shared between two scalar tuples would be copied again at each use of either.
            own = [
                (pieces, at) if bank == SGPR and isinstance(p, int) else None for at, p in enumerate(pieces)
            ]
            return tuple([self.into(bank, (piece,), key)[0] for piece, key in zip(pieces, own, strict=True)])
        code, key = self._home(pieces[0], bank), (bank, pieces, owner)
        regs = code.made.get(key)
        if regs is None:
            regs = code.made[key] = tuple([VReg(bank) for _ in pieces])
            if bank == SGPR and code.loop:
                self.born.update(dict.fromkeys(regs, code.block.index))
        if regs not in self.rebanked:
            self.rebanked.add(regs)
            srcs: list[Source] = [piece if isinstance(piece, int) else (piece,) for piece in pieces]
            self.raw(OWN_REBANK if owner else REBANK, [regs], srcs)
        return regs

    def _home(self, piece: VReg | int, bank: int) -> BlockCode:
        """Where `legalize` will put a copy. Two requests for one copy must get the same registers."""
        loop = self.code.loop
        if loop is None or (isinstance(piece, VReg) and piece.bank != SGPR):
            return self.code
        if isinstance(piece, VReg) and self.born.get(piece, -1) >= loop.header.index:
            return self.code
        while bank == SGPR and loop.parent:
            loop = loop.parent
        return self.codes[loop.preheader.index]

    def early_if(self, feature: str) -> int:
        return EARLY if self.target.has(feature) else 0


def _peel_signs(op: Opcode, position: int, value: Value, mods: Modifiers) -> tuple[Value, Modifiers]:
    table = _SIGN_MODIFIERS.get(op.srcs[position].type, {})
    packed = op.srcs[position].type.startswith("pk_")
    if not packed and (op.format == "vop3p" or (mods.get("op_sel", 0) >> position) & 1):
        return value, mods
    while (names := table.get(value.op)) and op.modifiers.issuperset(names):
        if not (mods.get("abs", 0) >> position) & 1:  # under abs, the signs further in do not matter
            mods = {**mods, **{name: mods.get(name, 0) ^ (1 << position) for name in names}}
        value = value.args[0]
    return value, mods
