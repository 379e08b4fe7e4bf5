"""Read single words of assembly: numbers, registers, and the operands that are written as calls."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping, Sequence

from llvm2amd.isa import fields, syntax
from llvm2amd.isa.errors import AssemblyError
from llvm2amd.isa.operands import TTMPS
from llvm2amd.isa.registers import AGPR0, REGISTER_END, SGPR_COUNT, SPECIAL_NAMES, VGPR0, Reg, reg
from llvm2amd.isa.tables import Isa

_NUMBER = re.compile(r"0[xX][0-9a-fA-F]+|0[bB][01]+|0[0-7]*|[1-9]\d*")
_EXPRESSION_PART = re.compile(rf"{_NUMBER.pattern}|<<|>>|\S")
_REGISTER = re.compile(r"(v|s|a|acc|ttmp)(?:(\d{1,4})|\[([^:\]]+)(?::([^:\]]+))?\])(\.[lh])?")
_CALL = re.compile(r"(\w+)\((.*)\)")
_PARTS = re.compile(r"(\w+)\s*\(([^()]*)\)[\s&|,]*")

_FILES = {
    "v": range(VGPR0, AGPR0),
    "a": range(AGPR0, REGISTER_END),
    "acc": range(AGPR0, REGISTER_END),
    "s": range(SGPR_COUNT),
    "ttmp": TTMPS,
}
_NAMED = {
    spelling: reg(*key)
    for key, name in reversed(SPECIAL_NAMES.items())
    for spelling in (name, name.removeprefix("src_"))
}
_GFX9_NAMED = _NAMED | {name: register for register, name in syntax.GFX9_REGISTERS.items()}

# The assembler's precedence, loosest first. It is not C's.
_OPERATORS: list[dict[str, Callable[[int, int], int]]] = [
    {"+": operator.add, "-": operator.sub},
    {"|": operator.or_, "&": operator.and_, "^": operator.xor},
    {
        "*": operator.mul,
        "/": lambda a, b: abs(a) // abs(b) * (1 if a * b >= 0 else -1),
        "<<": lambda a, b: a << (b % 64),
        ">>": lambda a, b: (a % 2**64) >> (b % 64),
    },
]
LONGEST_EXPRESSION = 100  # characters, which also bounds the recursion


def integer(text: str) -> int:
    """The value of a constant expression such as `4*16+0x10`."""
    parts = _EXPRESSION_PART.findall(text)[::-1]
    try:
        value = _expression(parts, 0) if len(text) <= LONGEST_EXPRESSION else None
    except (IndexError, ValueError, ZeroDivisionError):
        value = None
    if parts or value is None:
        raise AssemblyError(f"{text!r} is not an integer")
    return value


def _expression(parts: list[str], level: int) -> int:
    if level == len(_OPERATORS):
        return _primary(parts)
    value = _expression(parts, level + 1)
    while parts and parts[-1] in _OPERATORS[level]:
        value = _OPERATORS[level][parts.pop()](value, _expression(parts, level + 1))
    return value


def _primary(parts: list[str]) -> int:
    part = parts.pop()
    if part in ("-", "+", "~"):
        value = _primary(parts)
        return {"-": -value, "+": value, "~": ~value}[part]
    if part != "(":
        return int(part, 8 if part.isdigit() and part[0] == "0" else 0)
    value = _expression(parts, 0)
    if parts.pop() != ")":
        raise ValueError
    return value


def bounded(text: str, allowed: Sequence[int]) -> int:
    value = integer(text)
    if value not in allowed:
        raise AssemblyError(f"{text} is out of range")
    return value


def integers(text: str, limit: int) -> list[int]:
    """`[1,0,1]`, each below `limit`."""
    if not (text.startswith("[") and text.endswith("]")):
        raise AssemblyError(f"expected a list in brackets, not {text!r}")
    return [bounded(item, range(limit)) for item in text[1:-1].split(",")]


def register(isa: Isa, text: str) -> Reg | None:
    """None if the text does not look like a register."""
    if named := (_GFX9_NAMED if isa.generation <= 9 else _NAMED).get(text):
        return named
    match = _REGISTER.fullmatch(text)
    if not match:
        return None
    file = _FILES[match[1]]
    first = int(match[2]) if match[2] else integer(match[3])
    last = integer(match[4]) if match[4] else first
    if not 0 <= first <= last < len(file) or (match[5] and (last > first or match[1] != "v")):
        raise AssemblyError(f"there is no register {text}")
    return reg(file[first], last - first + 1, match[5] == ".h")


def call(text: str, *names: str) -> tuple[str, str] | None:
    """The name and the argument text of `name(...)`, for one of `names`."""
    match = _CALL.fullmatch(text)
    return (match[1], match[2].strip()) if match and match[1] in names else None


def named(text: str, names: Mapping[str, int]) -> int:
    if text in names:
        return names[text]
    if text[:1].isalpha():
        raise AssemblyError(f"{text} is not one of {', '.join(names)}")
    return integer(text)


def numbered(names: Sequence[str]) -> dict[str, int]:
    return {name: value for value, name in enumerate(names) if name}


def packed(packing: fields.Packing, text: str) -> int:
    """`vmcnt(0) & lgkmcnt(1)`, and the like for s_delay_alu and s_wait_alu."""
    if _PARTS.sub("", text):
        return integer(text)
    values = {}
    for written, argument in _PARTS.findall(text):
        name = written.removeprefix("depctr_").removesuffix("_sat")
        if name not in packing.parts:
            raise AssemblyError(f"{written} is not one of {', '.join(packing.parts)}")
        value = named(argument.strip(), numbered(fields.DELAY_NAMES.get(name, ())))
        values[name] = min(value, packing.parts[name].highest) if written.endswith("_sat") else value
    return packing.pack(**values)


def buffer_format(isa: Isa, text: str) -> int:
    """A number, or one or two names in brackets. Each name stands for what it changes in the default."""
    if not (text.startswith("[") and text.endswith("]")):
        return integer(text)
    default = value = isa.formats["tbuffer"].modifiers["format"].default
    for name in text[1:-1].split(","):
        value ^= default ^ named(name.strip(), isa.symbols("format"))
    return value


def _hwreg(isa: Isa, arguments: list[str]) -> int:
    if len(arguments) not in (1, 3):
        raise AssemblyError("hwreg takes a register, or a register, an offset and a size")
    names = isa.symbols("hwreg")
    names |= {name.replace("HW_REG_WAVE_", "HW_REG_"): number for name, number in names.items()}
    return fields.hwreg(named(arguments[0], names), *map(integer, arguments[1:]))


def _sendmsg(isa: Isa, arguments: list[str]) -> int:
    if len(arguments) > 3:
        raise AssemblyError("sendmsg takes at most three arguments")
    message, operation, stream, *_ = [*arguments, "0", "0"]
    return (
        named(message, isa.symbols("sendmsg"))
        | (bounded(operation, range(8)) << 4)
        | (bounded(stream, range(4)) << 8)
    )


def _gpr_idx(isa: Isa, arguments: list[str]) -> int:
    bits = {"SRC0": 1, "SRC1": 2, "SRC2": 4, "DST": 8}
    return sum({named(each, bits) for each in arguments if each})


def _lane_masks(keep: int, force: int, flip: int) -> int:
    return keep | (force << 5) | (flip << 10)


def _swizzle(isa: Isa, arguments: list[str]) -> int:
    groups, all_lanes = (1, 2, 4, 8, 16, 32), 31
    match arguments:
        case ["QUAD_PERM", *lanes] if len(lanes) == 4:
            return 0x8000 | sum(bounded(lane, range(4)) << (2 * i) for i, lane in enumerate(lanes))
        case ["BITMASK_PERM", pattern] if re.fullmatch('"[01pi]{5}"', pattern):
            keep, force, flip = (
                int("".join("1" if c in ones else "0" for c in pattern[1:-1]), 2) for ones in ("pi", "1", "i")
            )
            return _lane_masks(keep, force, flip)
        case ["BROADCAST", group, lane]:
            size = bounded(group, groups[1:])
            return _lane_masks(32 - size, bounded(lane, range(size)), 0)
        case ["SWAP", group]:
            return _lane_masks(all_lanes, 0, bounded(group, groups[:-1]))
        case ["REVERSE", group]:
            return _lane_masks(all_lanes, 0, bounded(group, groups[1:]) - 1)
        case ["FFT", mask]:
            return 0xE000 | bounded(mask, range(32))
        case ["ROTATE", direction, distance]:
            return 0xC000 | (bounded(direction, range(2)) << 10) | (bounded(distance, range(32)) << 5)
    raise AssemblyError(f"swizzle({','.join(arguments)}) is not a swizzle pattern")


_MACROS = {"hwreg": _hwreg, "sendmsg": _sendmsg, "gpr_idx": _gpr_idx, "swizzle": _swizzle}


def immediate(isa: Isa, text: str) -> int:
    """An integer, or one of the macros that stand for one."""
    if macro := call(text, *_MACROS):
        return _MACROS[macro[0]](isa, [argument.strip() for argument in macro[1].split(",")])
    return integer(text)
