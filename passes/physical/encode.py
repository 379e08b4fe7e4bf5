"""Lays the blocks out, lengthens the branches that cannot reach, and encodes the function.

Needs: nothing left to insert, and the pair of SGPRs `code.spare` unused.
Leaves: `code.binary`, `code.fixups` and `code.offsets`, and blocks whose text assembles to those bytes.

    s_cbranch_scc1 far   =>   s_cbranch_scc0 next;  s_getpc_b64;  s_add_u32;  s_addc_u32;  s_setpc_b64
"""

from __future__ import annotations

from itertools import accumulate
from typing import TYPE_CHECKING

from llvm2amd.ir.physical import Code, CodeBlock
from llvm2amd.isa.encoder import encode
from llvm2amd.isa.errors import EncodingError
from llvm2amd.isa.instruction import Instruction, Label, SymbolRef
from llvm2amd.isa.registers import Reg, sgpr
from llvm2amd.passes.physical.alu_waits import wait_for_alu
from llvm2amd.passes.physical.flow import branch_target
from llvm2amd.passes.physical.overtaking import wait_for_reads
from llvm2amd.passes.physical.vgpr_windows import drop_high_bits
from llvm2amd.passes.physical.workarounds import read_program_counter

if TYPE_CHECKING:
    from llvm2amd.isa.tables import Isa
    from llvm2amd.passes.manager import Context

WORD = 4
BRANCH_REACH = 1 << 15  # words in either direction
_BAD_OFFSET = 0x3F
_WORD_MASK = (1 << 32) - 1
_ANY_LITERAL = 1 << 20
_REASON = "long branch"


def encode_function(code: Code, context: Context) -> None:
    if context.target.has("vgpr_msb"):
        drop_high_bits(code)
    isa = context.isa
    targets = [branch_target(block.insts[-1]) if block.insts else None for block in code.blocks]
    bodies = [
        _encode_body(block.insts[:-1] if target else block.insts, isa)
        for block, target in zip(code.blocks, targets, strict=True)
    ]
    while True:
        far, starts = _lay_out(code, targets, [len(body) for body, _, _ in bodies], context)
        unlucky = _bad_offsets(code, targets, starts) if context.target.has("branch_offset_3f_bug") else []
        if not unlucky:
            break
        for index in reversed(unlucky):  # a nop after the branch makes its offset one more
            nop = Instruction(isa["s_nop"], [], [0], reason="a branch's offset must not be 0x3f")
            block = code.blocks[index]
            code.blocks.insert(index + 1, CodeBlock(f"{block.label}:nop", [nop], block.loop_depth))
            targets.insert(index + 1, None)
            bodies.insert(index + 1, _encode_body([nop], isa))
    binary = bytearray()
    code.fixups, code.offsets = [], []
    for index, (block, target) in enumerate(zip(code.blocks, targets, strict=True)):
        body, fixups, offsets = bodies[index]
        if context.module.has_lines:
            code.offsets.append([len(binary) + offset for offset in offsets])
        for offset, symbol in fixups:
            code.fixups.append((len(binary) + offset, symbol))
        binary += body
        if target and index in far:
            binary += _finish_long_branch(code, index, starts[target] - len(binary), context)
        elif target:
            binary += _encode_branch(block.insts[-1], starts[target] - len(binary) - WORD, isa)
    if far:
        code.sgprs, code.clobbers = max(code.sgprs, code.spare.index + 2), code.clobbers | code.spare.mask
    code.binary = bytes(binary)


def _bad_offsets(code: Code, targets: list[str | None], starts: dict[str, int]) -> list[int]:
    """The blocks that end in a branch with the offset that RDNA1 gets wrong."""
    return [
        index
        for index, (target, following) in enumerate(zip(targets, code.blocks[1:], strict=False))
        if target and starts[target] - starts[following.label] == _BAD_OFFSET * WORD
    ]


def _encode_body(
    insts: list[Instruction], isa: Isa
) -> tuple[bytearray, list[tuple[int, SymbolRef]], list[int]]:
    body = bytearray()
    fixups, offsets = [], [0]
    program_counter = None  # what the last s_getpc_b64 gave
    for inst in insts:
        body += encode(isa, inst)
        offsets.append(len(body))
        if inst.op.unit != "salu":
            continue
        if inst.op.reads_pc:
            program_counter = len(body)
        elif inst.srcs and isinstance(symbol := inst.srcs[-1], SymbolRef):
            if program_counter is None:
                raise EncodingError(f"the address of {symbol.name} does not follow an s_getpc_b64")
            literal = len(body) - WORD
            inst.srcs[-1] = symbol = SymbolRef(
                symbol.name, symbol.kind, symbol.addend + literal - program_counter
            )
            fixups.append((literal, symbol))
    return body, fixups, offsets


def _encode_branch(branch: Instruction, distance: int, isa: Isa) -> bytes:
    return encode(isa, Instruction(branch.op, branch.defs, [(distance // WORD) & 0xFFFF]))


def _lay_out(
    code: Code, targets: list[str | None], body_sizes: list[int], context: Context
) -> tuple[set[int], dict[str, int]]:
    """The blocks whose branch must be long, and the offset of each label."""
    sizes = [size + WORD if target else size for size, target in zip(body_sizes, targets, strict=True)]
    far: set[int] = set()
    while True:
        offsets = [0, *accumulate(sizes)]
        starts = {block.label: offset for block, offset in zip(code.blocks, offsets, strict=False)}
        too_far = [
            index
            for index, target in enumerate(targets)
            if target
            and index not in far
            and not -BRANCH_REACH <= (starts[target] - offsets[index + 1]) // WORD < BRANCH_REACH
        ]
        if not too_far:
            return far, starts
        far.update(too_far)
        jump = len(_encode_body(_long_jump(_ANY_LITERAL, code.spare, context), context.isa)[0])
        for index in too_far:
            sizes[index] += jump - WORD if code.blocks[index].insts[-1].op.is_jump else jump


def _long_jump(distance: int, spare: Reg, context: Context) -> list[Instruction]:
    """Jump `distance` bytes from the first of these instructions. SCC is never live between blocks."""
    isa, low, high = context.isa, sgpr(spare.index), sgpr(spare.index + 1)
    # A scratch access may still be reading the pair.
    drain = (
        [wait_for_reads(isa, "vm_vsrc", _REASON)] if context.target.has("vmem_to_scalar_write_bug") else []
    )
    distance -= WORD * (len(drain) + 1)

    def settle() -> list[Instruction]:
        needed = context.target.has("valu_read_sgpr_hazard") or context.target.has("valu_mask_write_hazard")
        return [wait_for_alu(isa, ["sa_sdst"], _REASON)] if needed else []

    get, *extend = read_program_counter(spare, context, reason=_REASON)
    return [
        *drain,
        get,
        *settle(),
        *extend,
        Instruction(isa["s_add_u32"], [low], [low, distance & _WORD_MASK], reason=_REASON),
        *(settle() if extend else ()),
        Instruction(isa["s_addc_u32"], [high], [high, (distance >> 32) & _WORD_MASK], reason=_REASON),
        *settle(),
        Instruction(isa["s_setpc_b64"], [], [spare], reason=_REASON),
    ]


def _finish_long_branch(code: Code, index: int, distance: int, context: Context) -> bytes:
    """Replace a block's branch by a long one, and give its bytes."""
    isa, block = context.isa, code.blocks[index]
    *body, branch = block.insts
    conditional = not branch.op.is_jump
    jump = _long_jump(distance - WORD if conditional else distance, code.spare, context)
    data = bytes(_encode_body(jump, isa)[0])
    if conditional:
        following = code.blocks[index + 1]
        skip = Instruction(isa[branch.op.opposite_branch], [], [Label(following.label)], origin=branch.origin)
        body.append(skip)
        data = _encode_branch(skip, len(data), isa) + data
    block.insts = body + jump
    return data
