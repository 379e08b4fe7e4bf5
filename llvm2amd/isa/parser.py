"""One line of LLVM's assembly syntax to an Instruction."""

from __future__ import annotations

import re
from collections.abc import Iterator

from llvm2amd.isa import fields, syntax, tokens
from llvm2amd.isa.bitfields import Modifier
from llvm2amd.isa.constants import DWORD, INLINE_CODES, WIDTHS, float_bits, literal_value
from llvm2amd.isa.encoder import encode
from llvm2amd.isa.encoding import Place, encoding_of
from llvm2amd.isa.errors import AssemblyError, EncodingError
from llvm2amd.isa.instruction import Instruction, Label, Opcode, Operand, SymbolRef
from llvm2amd.isa.operands import constant_type
from llvm2amd.isa.registers import NULL, SPECIAL_NAMES, VCC, Reg, reg
from llvm2amd.isa.rules import RETURN_FLAGS
from llvm2amd.isa.sizes import place_size
from llvm2amd.isa.tables import Isa

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_SYMBOL = rf"[A-Za-z_.$][\w.$]*|{_QUOTED}"
_LEXEME = re.compile(rf"{_QUOTED}|;.*|//.*|/\*.*?\*/|::|\s*(?:<<|>>|[:*+](?!:))\s*|\s+[-/|&^]\s+|.", re.S)
_MNEMONIC = re.compile(r"(\w+?)(_e32|_e64|_e64_dpp|_dpp|_sdwa)?")
_MODIFIER = re.compile(r"([a-z]\w*):(.*)", re.S)
_RELOCATED = re.compile(rf"({_SYMBOL})@(rel32@(?:lo|hi))([+-].*)?")
_FLOAT = re.compile(r"-?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][+-]?\d+)?")
_FLAG = re.compile(r"[gsd]lc|sc[01]|n[tv]|[gl]ds|offen|idxen|clamp|scale_offset|matrix_._reuse|row_\w*mirror")

# The forms that a suffix allows, in the order in which llvm-mc tries them. "" is a scalar or memory opcode.
_FORMS_BY_SUFFIX = {
    None: ("e32", "", "e64", "sdwa", "dpp", "dpp8", "e64_dpp", "e64_dpp8"),
    "_e32": ("e32", ""),
    "_e64": ("e64",),
    "_dpp": ("dpp", "dpp8", "e64_dpp", "e64_dpp8"),
    "_e64_dpp": ("e64_dpp", "e64_dpp8"),
    "_sdwa": ("sdwa",),
}


def parse_instruction(isa: Isa, text: str, wave_size: int) -> Instruction:
    """The shortest encoding that can hold the instruction, unless a suffix names one."""
    try:
        return _parse(isa, text, wave_size)
    except AssemblyError as error:
        raise AssemblyError(f"cannot assemble {text.strip()!r} for {isa.key}: {error}") from None


def _words(text: str) -> list[str]:
    """Split at the commas and spaces outside brackets, and drop comments."""
    words, depth = [""], 0
    for lexeme in _LEXEME.findall(text):
        if lexeme in ("(", "["):
            depth += 1
        elif lexeme in (")", "]"):
            depth -= 1
        if lexeme == "::":
            words += [lexeme, ""]
        elif depth == 0 and (lexeme == "," or lexeme.isspace()):
            words.append("")
        elif not lexeme.startswith((";", "//", "/*")):
            words[-1] += lexeme.strip() or " "
    return [word for word in words if word]


def _parse(isa: Isa, text: str, wave_size: int) -> Instruction:
    words = _words(text)
    if not words:
        raise AssemblyError("there is no instruction")
    if "::" in words[1:-1]:
        split = words.index("::", 1)
        candidates = list(_pairs(isa, words[0], words[split + 1]))
        words = words[:split] + words[split + 2 :]
    else:
        candidates = list(_opcodes(isa, words[0].lower()))
    if not candidates:
        raise AssemblyError("no such instruction")
    problems = []
    for op in candidates:
        attempt = _Attempt(isa, op, wave_size)
        try:
            return attempt.parse(words[1:])
        except (AssemblyError, EncodingError) as error:
            problems.append(
                (attempt.progress, op.form in ("", "e64"), str(error).rpartition(f" on {isa.key}: ")[2])
            )
    raise AssemblyError(max(problems, key=lambda problem: problem[:2])[2])


def _opcodes(isa: Isa, word: str) -> Iterator[Opcode]:
    if match := _MNEMONIC.fullmatch(word):
        for name in isa.by_mnemonic.get(match[1], ()):
            yield from filter(None, (isa.form(name, form) for form in _FORMS_BY_SUFFIX[match[2]]))


def _pairs(isa: Isa, *mnemonics: str) -> Iterator[Opcode]:
    plain = ["v" + each.removeprefix("v_dual").replace("bitop2", "bitop3") for each in mnemonics]
    for x in isa.by_mnemonic.get(plain[0], ()):
        for y in isa.by_mnemonic.get(plain[1], ()):
            yield from filter(None, (isa.dual(x, y), isa.dual(x, y, wide=True)))


def _unquoted(name: str) -> str:
    return (
        re.sub(r'\\(["\\n])', lambda match: match[1].replace("n", "\n"), name[1:-1])
        if name.startswith('"')
        else name
    )


class _Attempt:
    """Reads the words after the mnemonic as one particular opcode."""

    def __init__(self, isa: Isa, op: Opcode, wave_size: int) -> None:
        self.isa = isa
        self.encoding = encoding_of(op)
        self.wave_size = wave_size
        self.mods: dict[str, int] = {}
        self.inst = Instruction(op, [], [], self.mods)
        self.progress = 0  # the attempt that got furthest explains a failure

    def parse(self, words: list[str]) -> Instruction:
        inst, encoding = self.inst, self.encoding
        packing = fields.packing_of(self.isa, inst.op.name)
        if packing and packing is not fields.HWREG and words:
            words = [str(tokens.packed(packing, " ".join(words)))]
        count = next((i for i, word in enumerate(words) if self._is_modifier(word)), len(words))
        self._read_modifiers(words[count:])
        self.progress += 1
        words = words[:count]
        if inst.op.format == "smem" and "prefetch" in inst.op.name and count > 2:
            self.mods["offset"] = tokens.integer(words.pop(-3))
        operands = self._operands(words)
        self.progress += 1
        defs, inst.srcs = operands[: len(encoding.defs)], operands[len(encoding.defs) :]
        if encoding.optional_def and (not self._returns() or syntax.returns_in_place(encoding)):
            defs = inst.srcs[:1] if self._returns() else []
        inst.defs = [each for each in defs if isinstance(each, Reg)]
        if len(inst.defs) < len(defs):
            raise AssemblyError("a destination must be a register")
        resolved: list[Operand] = [0 if isinstance(src, Label) else src for src in inst.srcs]
        encode(self.isa, Instruction(inst.op, inst.defs, resolved, self.mods))
        return inst

    def _is_modifier(self, word: str) -> bool:
        if word == "scc":  # a cache bit on gfx90a, and elsewhere a register
            return word in self.encoding.modifiers
        return bool(_FLAG.fullmatch(word) or _MODIFIER.fullmatch(word))

    def _returns(self) -> bool:
        return any(self.mods.get(name, 0) & 1 for name in RETURN_FLAGS)

    def _read_modifiers(self, words: list[str]) -> None:
        encoding = self.encoding
        if encoding.ending and encoding.ending not in words:
            raise AssemblyError(f"`{encoding.ending}` is missing")
        for word in words:
            if word != encoding.ending:
                name, value = self._modifier(word)
                if name in self.mods:
                    raise AssemblyError(f"{name} is given twice")
                self.mods[name] = value
        for control in ("dpp_ctrl", "dpp8"):
            if control in encoding.modifiers and control not in self.mods:
                raise AssemblyError("the DPP control is missing")

    def _modifier(self, word: str) -> tuple[str, int]:
        name, _, text = word.partition(":")
        modifiers = self.encoding.modifiers
        if name in ("mul", "div") and "omod" in modifiers:
            return "omod", tokens.named(word, tokens.numbered(syntax.OUTPUT_MODIFIERS))
        if name.startswith(("quad_", "row_", "wave_")) and name not in modifiers and "dpp_ctrl" in modifiers:
            return "dpp_ctrl", self._dpp_control(name, text)
        modifier = modifiers.get(name)
        if (
            modifier is None
            or modifier.style in ("source", "omod", "dpp_ctrl")
            or bool(text) == (modifier.style == "flag")
        ):
            raise AssemblyError(f"unexpected `{word}`")
        return name, self._modifier_value(modifier, text)

    def _dpp_control(self, name: str, text: str) -> int:
        self.progress += 1
        if name == "quad_perm":
            return _lanes(text, 4, 2)
        controls = {written: code for code, written in self.isa.dpp_controls.items()}
        written = f"{name}:{tokens.integer(text)}" if text else name
        if written not in controls:
            raise AssemblyError(f"{written} is not a DPP control of this processor")
        return controls[written]

    def _modifier_value(self, modifier: Modifier, text: str) -> int:
        if modifier.style == "flag":
            return 1
        if modifier.name == "bound_ctrl" and "dpp_ctrl" in self.encoding.modifiers:
            return tokens.bounded(text, range(2)) | 1  # `bound_ctrl:0` is the old way to set it
        if modifier.name == "format":
            return tokens.buffer_format(self.isa, text)
        if modifier.style == "dpp8":
            return _lanes(text, 8, 3)
        if modifier.style == "list":
            return _selected(modifier, tokens.integers(text, 2))
        if modifier.style == "named":
            return tokens.named(text, tokens.numbered(syntax.VALUE_NAMES[modifier.name]))
        if modifier.style == "th":
            hints = [syntax.temporal_hints(self.inst.op, scope) for scope in (0, syntax.SYSTEM_SCOPE)]
            return tokens.named(text, tokens.numbered(hints[0]) | tokens.numbered(hints[1]))
        return tokens.immediate(self.isa, text)

    def _operands(self, words: list[str]) -> list[Operand]:
        """One per place. Pairs are written side by side, and some operands may be left out."""
        encoding = self.encoding
        order = list(range(len(encoding.places)))
        if halves := self.inst.op.halves:
            order.insert(1 + len(halves[0].srcs), order.pop(1))
        if encoding.optional_def and (not self._returns() or syntax.returns_in_place(encoding)):
            del order[0]
        written = [i for i in order if not syntax.is_unwritten(encoding, encoding.places[i])]
        if len(words) < len(written):
            written = [i for i in written if not self._may_omit(encoding.places[i])]
        if len(words) != len(written):
            raise AssemblyError(f"expected {len(written)} operands, not {len(words)}")
        operands = [self._implied(place) for place in encoding.places]
        for position, word in zip(written, words, strict=True):
            operands[position] = self._operand(word, encoding.places[position], position - len(encoding.defs))
        return operands

    def _may_omit(self, place: Place) -> bool:
        is_smem_offset = place.name == "soffset" and self.encoding.format.name == "smem"
        return place.field.kind == "vcc" or is_smem_offset or syntax.omits_off(self.encoding, place)

    def _implied(self, place: Place) -> Operand:
        if place.field.kind == "vcc":
            return reg(VCC.index, self.wave_size // 32)
        return 0 if place.field.kind == "zero" else None

    def _mark(self, name: str, index: int) -> None:
        modifier = self.encoding.modifiers.get(name)
        if index < 0 or (not name.startswith("lit") and (modifier is None or modifier.style != "source")):
            raise AssemblyError(f"this operand cannot take {name}")
        self.mods[name] = self.mods.get(name, 0) | (1 << index)

    def _without_source_modifiers(self, word: str, index: int) -> str:
        if re.match(r"-[a-z|]", word):
            word = f"neg({word[1:]})"
        for names in (("sext",), ("neg",), ("abs",), ("lit", "lit64")):
            if len(word) > 2 and word[0] == word[-1] == "|":
                word = f"abs({word[1:-1]})"
            if wrapped := tokens.call(word, *names):
                self._mark(wrapped[0], index)
                word = wrapped[1]
        return word

    def _operand(self, word: str, place: Place, index: int) -> Operand:
        if place.type == "label" and re.fullmatch(_SYMBOL, word):
            return Label(_unquoted(word))
        if place.type in ("imm", "label"):
            return _unsigned(tokens.immediate(self.isa, word), place.field.width)
        if word == "off":
            return None
        word = self._without_source_modifiers(word, index)
        if register := tokens.register(self.isa, word):
            return self._sized(register, place)
        if relocated := _RELOCATED.fullmatch(word):
            return SymbolRef(_unquoted(relocated[1]), relocated[2], tokens.integer(relocated[3] or "0"))
        if place.name == "soffset" and self.encoding.format.name == "smem" and "offset" not in self.mods:
            self.mods["offset"] = tokens.integer(word)
            return None
        if place.type == "mask" or index < 0:
            raise AssemblyError(f"expected a register, not {word!r}")
        return self._constant(word, place)

    def _sized(self, register: Reg, place: Place) -> Reg | None:
        if register.index == NULL.index:
            return None if "o" in place.accepts and place.field.off else NULL
        if place.varies:
            return register
        size = place_size(self.encoding, place, self.wave_size, self.mods, has_saddr=False)
        if SPECIAL_NAMES.get((register.index, size)) == str(register):  # the apertures have either size
            return reg(register.index, size)
        if register.size != size:
            raise AssemblyError(f"expected {size} registers, not {register}")
        return register

    def _constant(self, word: str, place: Place) -> int:
        type_ = constant_type(self.inst, place)
        if _FLOAT.fullmatch(word):
            return _float_constant(word, type_)
        value = tokens.integer(word)
        bits = _unsigned(value, WIDTHS[type_])
        is_dword = -(1 << 31) <= value <= DWORD
        if WIDTHS[type_] < 64 or not is_dword or (bits in INLINE_CODES[type_] and "lit" not in self.mods):
            return bits
        if "lit64" in self.mods or (type_ != "f64" and "w" in place.accepts):
            return bits
        return literal_value(type_, value & DWORD)  # the number is the literal, not what the operand receives


def _float_constant(word: str, type_: str) -> int:
    try:
        if "bf16" not in type_ or word == syntax.INVERSE_TWO_PI:
            return float_bits(float(word), type_)
        bits = float_bits(float(word), "f32")
    except OverflowError:
        raise AssemblyError(f"{word} is too large for {type_}") from None
    return (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16  # to nearest, ties to even


def _unsigned(value: int, width: int) -> int:
    if not -(1 << (width - 1)) <= value < (1 << width):
        raise AssemblyError(f"{value} does not fit in {width} bits")
    return value % (1 << width)


def _lanes(text: str, count: int, width: int) -> int:
    lanes = tokens.integers(text, 1 << width)
    if len(lanes) != count:
        raise AssemblyError(f"expected {count} lanes in {text}")
    return sum(lane << (width * i) for i, lane in enumerate(lanes))


def _selected(modifier: Modifier, flags: list[int]) -> int:
    order = [*modifier.order, *[-1] * len(flags)]
    if any(flag and bit < 0 for flag, bit in zip(flags, order, strict=False)):
        raise AssemblyError(f"{modifier.name} selects an operand that cannot take it")
    return sum({1 << bit for flag, bit in zip(flags, order, strict=False) if flag})
