"""Instructions to bytes. Anything that an encoding cannot hold is an EncodingError."""

from __future__ import annotations

from llvm2amd.isa.constants import WIDTHS, literal_dword
from llvm2amd.isa.encoding import Encoding, Place, encoding_of
from llvm2amd.isa.errors import EncodingError
from llvm2amd.isa.instruction import Instruction, Modifiers, Operand, SymbolRef
from llvm2amd.isa.layouts import LITERAL, NO_SADDR, SMEM_HAS_SOFFSET, WIDE_LITERAL, with_lone_soffset
from llvm2amd.isa.operands import constant_type, inline_code, register_bits
from llvm2amd.isa.registers import Reg
from llvm2amd.isa.tables import Isa

# Not fields: a bit for each source that is written as a literal although something shorter would do.
FORCED_LITERALS = ("lit", "lit64")
_CHANGE_CONSTANTS = frozenset((*FORCED_LITERALS, "op_sel_hi"))  # the same number then has other bits
RELOCATED = bytes(4)


def encode(isa: Isa, inst: Instruction) -> bytes:
    encoding = encoding_of(inst.op)
    try:
        if encoding.family is not isa.family:
            raise EncodingError("the opcode belongs to another instruction set")
        code = _encode(inst, encoding)
        return (_as_short_pair(isa, inst) or code) if inst.op.format == "vopd3" else code
    except EncodingError as error:
        operands = ", ".join("off" if each is None else str(each) for each in [*inst.defs, *inst.srcs])
        raise EncodingError(f"{inst.op.mnemonic}{encoding.suffix} {operands} on {isa.key}: {error}") from None


def _as_short_pair(isa: Isa, inst: Instruction) -> bytes | None:
    """Assembly cannot ask for VOPD3 where VOPD would do, so neither can an Instruction."""
    x, y = inst.op.halves
    short = isa.dual(x.name, y.name)
    if short is None or any(slot.type == "mask" for slot in short.srcs):
        return None
    try:
        return _encode(Instruction(short, inst.defs, inst.srcs, inst.mods), encoding_of(short))
    except EncodingError:
        return None


def _encode(inst: Instruction, encoding: Encoding) -> bytes:
    mods = inst.mods
    word = encoding.template ^ _modifier_changes(encoding, mods) if mods else encoding.template
    position = len(encoding.defs) - len(inst.defs)  # of the first operand among the places
    if len(inst.srcs) != len(encoding.srcs) or (position and not (encoding.optional_def and position == 1)):
        raise EncodingError(f"takes {len(encoding.defs)} destinations and {len(encoding.srcs)} sources")
    known = encoding.known
    if mods and not _CHANGE_CONSTANTS.isdisjoint(mods) and any(isinstance(src, int) for src in inst.srcs):
        known = tuple({} for _ in known)
    literal = b""
    operands: list[Operand] = [*inst.defs, *inst.srcs]
    for operand in operands:
        bits = known[position].get(operand)
        if bits is None:
            bits, extra = operand_bits(inst, encoding, position, operand)
            if not extra:
                known[position][operand] = bits
            elif literal and (extra != literal or any(isinstance(src, SymbolRef) for src in inst.srcs)):
                raise EncodingError("needs two different literals")
            else:
                literal = extra
        word |= bits
        position += 1
    for rule in encoding.rules:
        rule(inst, encoding, 1 if literal else 0)
    if encoding.family.generation < 11 and inst.op.unit != "valu":
        word = _older_address_modes(inst, encoding, word)
    return word.to_bytes(encoding.size, "little") + literal


def _modifier_changes(encoding: Encoding, mods: Modifiers) -> int:
    changes = 0
    for name, value in mods.items():
        modifier = encoding.modifiers.get(name)
        if modifier is None:
            if value and name not in FORCED_LITERALS:
                raise EncodingError(f"has no modifier {name}")
        elif modifier.holds(value):
            changes ^= modifier.change(value)
        else:
            raise EncodingError(f"{name} cannot be {value}")
    return changes


def _older_address_modes(inst: Instruction, encoding: Encoding, word: int) -> int:
    """The two address modes that move or change a field, rather than fill it."""
    layout, generation = encoding.format, encoding.family.generation
    if layout.name == "smem" and word & SMEM_HAS_SOFFSET and generation <= 9:
        if generation == 8 and inst.mods.get("offset"):
            raise EncodingError("takes an SGPR offset or an immediate one, not both")
        return word if generation == 9 and "offset" in inst.mods else with_lone_soffset(layout, word)
    if layout.name == "scratch" and generation == 10 and inst.srcs[0] is inst.srcs[-1] is None:
        return word | (NO_SADDR << layout.fields["saddr"].shift)
    return word


def operand_bits(inst: Instruction, encoding: Encoding, position: int, operand: Operand) -> tuple[int, bytes]:
    """The bits of an operand's field, and the literal that it needs, if any."""
    place = encoding.places[position]
    field = place.field
    if isinstance(operand, Reg):
        return register_bits(encoding, place, operand), b""
    if operand is None and "o" in place.accepts:
        return field.off, b""
    if isinstance(operand, SymbolRef) and "l" in place.accepts and WIDTHS[place.type] == 32:
        return _code_bits(place, LITERAL), RELOCATED
    if isinstance(operand, int) and place.type in ("imm", "label"):
        if not 0 <= operand < (1 << field.width):
            raise EncodingError(f"{operand} does not fit in {field.width} unsigned bits")
        return operand << field.shift, b""
    if isinstance(operand, int) and place.type in WIDTHS and position >= len(encoding.defs):
        return _constant_bits(inst, encoding, position - len(encoding.defs), operand)
    raise EncodingError(f"{place.name} cannot be {'off' if operand is None else operand}")


def _code_bits(place: Place, code: int) -> int:
    return (code << place.field.shift) | place.field.scalar if place.field.width else 0


def _constant_bits(inst: Instruction, encoding: Encoding, source: int, value: int) -> tuple[int, bytes]:
    place = encoding.srcs[source]
    type_ = constant_type(inst, place)
    if not 0 <= value < (1 << WIDTHS[type_]) or (place.field.kind == "zero" and value):
        raise EncodingError(f"{value:#x} is not a bit pattern that {place.name} ({type_}) can take")
    narrow, wide = ((inst.mods.get(name, 0) >> source) & 1 for name in FORCED_LITERALS)
    if not (narrow or wide) and (code := inline_code(place, type_, value)) is not None:
        return _code_bits(place, code), b""
    dword = literal_dword(type_, value)
    if has_wide_constant(encoding) or (
        "w" in place.accepts and not narrow and (wide or dword is None or (type_ != "f64" and value >> 31))
    ):
        return _code_bits(place, WIDE_LITERAL), value.to_bytes(8, "little")
    if "l" not in place.accepts or dword is None or wide:
        raise EncodingError(f"{place.name} ({type_}) cannot be the constant {value:#x}")
    return _code_bits(place, LITERAL), dword.to_bytes(4, "little")


def has_wide_constant(encoding: Encoding) -> bool:
    """Whether the instruction always ends in a 64-bit literal, as v_fmaak_f64 does."""
    return encoding.family.cdna5 and any(place.name == "k" and place.type == "f64" for place in encoding.srcs)
