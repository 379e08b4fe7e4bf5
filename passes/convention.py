"""LLVM's calling convention for functions, and how scratch memory is addressed."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple, TypeVar

from llvm2amd.ir.machine import MachineFunction
from llvm2amd.ir.physical import SPARE
from llvm2amd.isa.instruction import Modifiers
from llvm2amd.isa.registers import AGPR0, NULL, SGPR_COUNT, VCC, VGPR0, Reg, sgpr, vgpr
from llvm2amd.target.processors import Target

SCRATCH_RESOURCE = sgpr(0, 4)  # without architected flat scratch
RETURN_ADDRESS = sgpr(30, 2)
STACK_POINTER, FRAME_POINTER = sgpr(32), sgpr(33)
STACK_ALIGNMENT = 16

WORKITEM_IDS = vgpr(31)  # ten bits each
INPUT_REGISTERS = {
    "dispatch_ptr": sgpr(4, 2),
    "queue_ptr": sgpr(6, 2),
    "implicitarg_ptr": sgpr(8, 2),
    "dispatch_id": sgpr(10, 2),
    "workgroup_id_x": sgpr(12),
    "workgroup_id_y": sgpr(13),
    "workgroup_id_z": sgpr(14),
    "lds_kernel_id": sgpr(15),
}


def _mask(first: int, end: int) -> int:
    return (1 << end) - (1 << first)


_FIRST_SAVED_VGPR = 40
CONVENTIONAL_VGPRS = _FIRST_SAVED_VGPR + 2  # with fewer, a caller needs more saved than LLVM's callees save
_LAST_VGPRS = 32  # half of them are saved by convention, and hold at least 512 SGPRs
CALLEE_SAVED = (
    _mask(30, 40)
    | sum(_mask(first, first + 8) for first in (48, 64, 80))
    | _mask(96, SGPR_COUNT)
    | sum(_mask(VGPR0 + first, VGPR0 + first + 8) for first in range(_FIRST_SAVED_VGPR, 256, 16))
    | _mask(AGPR0 + 32, AGPR0 + 256)
)
SCALARS = _mask(0, SGPR_COUNT)


def units(mask: int) -> list[int]:
    """The positions of the set bits, lowest first."""
    found: list[int] = []
    while mask:
        lowest = mask & -mask
        carried = mask + lowest  # the lowest run of ones becomes a single bit just above it
        found += range(lowest.bit_length() - 1, (carried & -carried).bit_length() - 1)
        mask &= carried
    return found


def callee_saved(function: MachineFunction, vgprs: int) -> int:
    """What a function with this many VGPRs gives back. Its caller needs two of them for spilled SGPRs.

    Callers that know what it destroys keep their values elsewhere, so it owes them only the stack's
    pointers, and a few of the last VGPRs to spill SGPRs to.
    """
    saved = CALLEE_SAVED
    if function.known_to_callers:
        last = _mask(VGPR0 + max(vgprs - _LAST_VGPRS, 0), VGPR0 + vgprs)
        saved &= STACK_POINTER.mask | FRAME_POINTER.mask | last
    return saved | (_mask(VGPR0 + vgprs - 2, VGPR0 + vgprs) if 2 < vgprs < CONVENTIONAL_VGPRS else 0)


def caller_saved(target: Target) -> int:
    """What a call to an unknown function destroys."""
    vectors = _mask(VGPR0, VGPR0 + target.max_vgprs) | _mask(AGPR0, AGPR0 + target.max_agprs)
    return ((SCALARS | VCC.mask | vectors) & ~CALLEE_SAVED) | never_saved(target)


def never_saved(target: Target) -> int:
    """No function gives back AGPRs that cannot be stored directly."""
    return _mask(AGPR0, AGPR0 + target.max_agprs) if target.has_agpr_file else 0


def spare_pair(function: MachineFunction, sgprs: int) -> Reg:
    """`Code.spare` for a function that has this many SGPRs: the highest pair that nobody expects kept."""
    kept = CALLEE_SAVED if function.calls or function.dynamic_stack or not function.kernel else 0
    pairs = (sgpr(first, 2) for first in range(min(sgprs - 2, SPARE.index) & -2, -1, -2))
    return next(pair for pair in pairs if not pair.mask & kept)


def reserved_registers(function: MachineFunction, target: Target, spare: Reg = SPARE) -> int:
    reserved = spare.mask
    if not target.has("architected_flat_scratch"):
        reserved |= SCRATCH_RESOURCE.mask
    if function.calls or function.dynamic_stack or not function.kernel:
        reserved |= STACK_POINTER.mask | FRAME_POINTER.mask
    return reserved


def frame_base(function: MachineFunction) -> Reg | None:
    """The register that points at the function's frame. A kernel's starts at zero."""
    if function.kernel:
        return None
    return FRAME_POINTER if function.calls or function.dynamic_stack else STACK_POINTER


def saved_sgprs(function: MachineFunction, written: int) -> list[int]:
    """The SGPRs that the function must save and restore. The return address is handled separately."""
    if function.kernel:
        return []
    if frame_base(function) is FRAME_POINTER:
        written |= FRAME_POINTER.mask
    return units(written & SCALARS & callee_saved(function, 0) & ~RETURN_ADDRESS.mask & ~STACK_POINTER.mask)


def stack_scale(target: Target) -> int:
    """The stack pointer counts one lane's bytes, or the whole wave's when it is a buffer offset."""
    return 1 if target.has("architected_flat_scratch") else target.wave_size


def argument_places(
    target: Target, count: int, inreg: Collection[int], on_stack: Mapping[int, int]
) -> list[Reg | int]:
    """For each dword of the arguments, a register or an offset from the stack pointer.

    `on_stack` has the alignment of each dword that never goes in a register.
    """
    first = range(4) if target.has("architected_flat_scratch") else ()
    scalars = [sgpr(number) for number in (*first, *range(16, 30))]
    vectors = [vgpr(number) for number in range(31)]
    places: list[Reg | int] = []
    offset = 0
    for position in range(count):
        if position not in on_stack and (pool := (position in inreg and scalars) or vectors):
            places.append(pool.pop(0))
        else:
            offset += -offset % on_stack.get(position, 4)
            places.append(offset)
            offset += 4
    return places


Operand = TypeVar("Operand")


class ScratchForm(NamedTuple):
    prefix: str  # of the opcode
    offsets: tuple[int, int]


def scratch_form(target: Target) -> ScratchForm:
    kind = "scratch" if target.has("architected_flat_scratch") else "buffer"
    return ScratchForm(kind, target.offset_range(kind))


def scratch_operands(
    target: Target, data: list[Operand], lane: Operand | None, wave: Operand | Reg | None, offset: int
) -> tuple[list[Operand | Reg | int | None], Modifiers]:
    """Sources and modifiers to reach `lane` (a VGPR) + `wave` (an SGPR) + `offset`."""
    if target.has("architected_flat_scratch"):
        return [lane, *data, wave], {"offset": offset}
    nothing = NULL if target.has("restricted_soffset") else 0
    modifiers = {"offset": offset} if lane is None else {"offset": offset, "offen": 1}
    return [*data, lane, SCRATCH_RESOURCE, nothing if wave is None else wave], modifiers
