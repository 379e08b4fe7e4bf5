"""The machine stage: real opcodes on virtual registers, with a logical and a linear CFG.

Every virtual register is one dword, and an operand that needs consecutive registers is a tuple of
them. So liveness, pressure and spilling are exact for each element, and building or taking apart a
tuple is no instruction at all.

The form is conventional SSA: a phi is a variable that each predecessor copies to and the block
copies from. Only those variables and the lane masks of control flow have several definitions.

Vector registers live on the logical CFG, which one lane follows. Scalar registers live on the
linear CFG, which the wave follows, and so do the vector registers whose inactive lanes are read.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from llvm2amd.ir.memory import Access
from llvm2amd.isa.instruction import NO_MODIFIERS, Hint, Label, Modifiers, Opcode, SymbolRef
from llvm2amd.isa.registers import Reg
from llvm2amd.location import NOWHERE, Location

# Banks. A spilled SGPR is a LANE of a VGPR; a spilled vector register is a STACK slot.
SGPR = 0
LANE = 1
VGPR = 2
AGPR = 3
STACK = 4
BANKS = range(5)


class VReg:
    __slots__ = ("bank", "fixed", "index", "linear", "original", "replaces")

    def __init__(self, bank: int, fixed: int = -1) -> None:
        self.bank = bank
        self.fixed = fixed  # the register that it must get; it then lives only until a copy
        self.index = fixed  # once assigned: a `Reg.index`, or the number of a spill slot
        self.linear = bank < VGPR  # does it live on the linear CFG?
        self.original: VReg | None = None  # the value that a spill slot or a reload stands for
        self.replaces: VReg | None = None  # whose register it should take, as a phi's next value does


Tuple = tuple[VReg, ...]
Destination = Tuple | Reg
Source = Tuple | Reg | int | Label | SymbolRef | None

# Bits of `MachineInst.flags`.
EFFECT = 1  # kept even if no result is used, and ordered with other effects
PINNED = 2  # nothing is scheduled across it
GLUED = 4  # hands SCC or M0 to the next instruction
EARLY = 8  # writes its results before it has read all its sources
WHOLE_WAVE = 16  # writes inactive lanes too
TWO_PASSES = 32  # reads its scalar data again after it has written half of a result
LOOSE = 64  # its sources may be in banks that it cannot read, until the pass "legalize"
IN_ORDER = 128  # a hint has placed it, so it keeps its order with the others that have this flag
GATHERS = 256  # a copy into a tuple, which is not expected to vanish

COPY = Opcode("copy", "pseudo")  # one dword, between any two banks but vector to scalar
UNDEF = Opcode("undef", "pseudo")
START = Opcode("start", "pseudo")  # defines the registers that a function is entered with
RETURN = Opcode("return", "pseudo")
CALL = Opcode("call", "pseudo")
ASM = Opcode("asm", "pseudo")
PICK = Opcode("pick", "pseudo")  # reads the dword of a tuple that an SGPR numbers
PUT = Opcode("put", "pseudo")  # replaces that dword
MARKER = Opcode("marker", "pseudo")  # emits nothing: it is there for its flags
SCHED_BARRIER = Opcode("sched_barrier", "pseudo")  # only the kinds in its `mask` may cross it
SCHED_GROUP = Opcode("sched_group", "pseudo")  # asks for `size` more of the kinds in `mask`

# These last only from selection to the pass "legalize".
REBANK = Opcode("rebank", "pseudo")  # its sources, a dword each, are wanted in the bank of its result
OWN_REBANK = Opcode("own_rebank", "pseudo")  # the same, but no other operand may share the copy
BEFORE_LOOP = Opcode("before_loop", "pseudo")  # where copies go that leave the next loop


class MachineInst:
    """Operands beyond the opcode's own are implicit. `ties` pairs a destination with a source.

    A tie that is also EARLY is a wish: the two either coincide or do not overlap.
    """

    __slots__ = (
        "access",
        "assembly",
        "clobbers",
        "defs",
        "flags",
        "hint",
        "mods",
        "op",
        "origin",
        "reads",
        "reason",
        "srcs",
        "ties",
        "writes",
    )

    def __init__(
        self,
        op: Opcode,
        defs: list[Destination],
        srcs: list[Source],
        mods: Modifiers = NO_MODIFIERS,
        origin: Location = NOWHERE,
        flags: int = 0,
        reason: str = "",
    ) -> None:
        # Compiled, the fields lie in this order. Most passes need only the first, which share a cache line.
        self.op = op
        self.flags = flags
        self.reads: Tuple = ()
        self.writes: Tuple = ()
        self.ties: tuple[tuple[int, int], ...] = ()
        self.clobbers = 0  # a mask of the physical registers that it destroys
        self.srcs = srcs
        self.defs = defs
        self.mods = mods
        self.origin = origin
        self.reason = reason  # why a pass inserted it
        self.access: Access | None = None  # of a memory instruction or a fence
        self.hint: Hint | None = None
        self.assembly = ""  # the text of an ASM
        for source in srcs:
            if type(source) is tuple:
                self.reads = self.reads + source if self.reads else source
        for destination in defs:
            if type(destination) is tuple:
                self.writes = self.writes + destination if self.writes else destination

    def with_operands(self, defs: list[Destination], srcs: list[Source]) -> MachineInst:
        twin = MachineInst(self.op, defs, srcs, self.mods, self.origin, self.flags, self.reason)
        twin.access, twin.hint, twin.assembly = self.access, self.hint, self.assembly
        twin.ties, twin.clobbers = self.ties, self.clobbers
        return twin

    def step_back(self, live: set[VReg]) -> None:
        """Turn the registers that are live after it into those that are live before."""
        for v in self.writes:
            live.discard(v)
        for v in self.reads:
            live.add(v)

    def renamed(self, reads: Mapping[VReg, VReg], writes: Mapping[VReg, VReg]) -> MachineInst:
        if all(reads.get(v, v) is v for v in self.reads) and all(writes.get(v, v) is v for v in self.writes):
            return self
        return self.with_operands(
            [tuple(writes.get(v, v) for v in each) if type(each) is tuple else each for each in self.defs],
            [tuple(reads.get(v, v) for v in each) if type(each) is tuple else each for each in self.srcs],
        )


def copy(
    destination: VReg, source: VReg | Reg | int, origin: Location = NOWHERE, flags: int = 0, reason: str = ""
) -> MachineInst:
    operand = (source,) if isinstance(source, VReg) else source
    return MachineInst(COPY, [(destination,)], [operand], NO_MODIFIERS, origin, flags, reason)


def copy_for(user: MachineInst, destination: VReg, source: VReg) -> MachineInst:
    """A copy of one of `user`'s operands, with the inactive lanes if it may read those."""
    held = source.linear and source.bank >= VGPR
    return copy(destination, source, user.origin, user.flags & WHOLE_WAVE if held else 0)


def is_indirect(inst: MachineInst) -> bool:
    """Is it an allocated copy to or from an AGPR, whose other end is neither a VGPR nor a constant?"""
    if inst.op is not COPY or not inst.reads:
        return False
    new, old = inst.writes[0], inst.reads[0]
    banks = (new.bank, old.bank)
    return AGPR in banks and VGPR not in banks and (new.bank != old.bank or new.index != old.index)


WIDEST_SPILL = 4  # dwords in one scratch access


def spill_runs(insts: list[MachineInst]) -> Iterator[list[MachineInst]]:
    """The spills, and the reloads, of consecutive vector registers that follow one another."""
    run: list[MachineInst] = []
    following = (False, -1)  # whether the run stores, and the register that would continue it
    for inst in insts:
        plain = inst.op is COPY and inst.reads and not inst.flags & WHOLE_WAVE
        if plain and (stores := inst.writes[0].bank == STACK) != (inst.reads[0].bank == STACK):
            register = (inst.reads if stores else inst.writes)[0].index
            if run and ((stores, register) != following or len(run) == WIDEST_SPILL):
                yield run
                run = []
            run.append(inst)
            following = stores, register + 1
        elif run:
            yield run
            run = []
    if run:
        yield run


class MachineBlock:
    """`insts` run under the block's own EXEC. `tail` is scalar: it changes EXEC and branches.

    A block that only steers the wave is not `logical`, and has nothing but a tail.
    """

    def __init__(self, name: str, depth: int = 0, logical: bool = True, index: int = 0) -> None:
        self.insts: list[MachineInst] = []
        self.tail: list[MachineInst] = []
        self.index = index
        self.depth = depth  # of loops
        self.logical = logical
        self.name = name
        self.succs: list[MachineBlock] = []
        self.logical_succs: list[MachineBlock] = []
        self.waiting: list[MachineBlock] = []  # where inactive lanes may be
        self.same_lanes: list[MachineBlock] = []  # an earlier block that runs whenever it does


@dataclass(frozen=True, slots=True)
class ScheduleRequest:
    """What the allocator asks of the scheduler, when the present order does not suit it."""

    vgprs: int  # the pressure to stay within
    spilled: bool = False  # start from the present code, which has spills, and not from `unscheduled`


@dataclass(eq=False)
class MachineFunction:
    name: str
    kernel: bool
    blocks: list[MachineBlock] = field(default_factory=list)
    frame_bytes: int = 0  # stack objects; spill slots come after them
    outgoing_bytes: int = 0  # the most arguments that a call passes on the stack
    calls: bool = False
    dynamic_stack: bool = False
    known_to_callers: bool = False  # every caller is compiled later, and learns what it destroys
    unscheduled: list[list[MachineInst]] = field(default_factory=list)  # each block before scheduling
    request: ScheduleRequest | None = None
    vgpr_goal: int = 0  # the VGPRs that the schedule is meant to fit in
    used: list[int] = field(default_factory=lambda: [0] * len(BANKS))  # registers or slots, by bank
    holders: list[int] = field(default_factory=list)  # the VGPRs whose lanes are the LANE slots
    go_between: int = -1  # a VGPR that holds no value, for the copies that cannot reach an AGPR directly
    saved_sgprs: list[int] = field(default_factory=list)  # for the caller, in the lanes after those

    def instructions(self) -> Iterator[MachineInst]:
        for block in self.blocks:
            yield from block.insts
            yield from block.tail
