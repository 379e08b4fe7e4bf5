"""Splitting LLVM's text, and its types.

Every line is first masked: the bytes of each quoted string are rewritten as hexadecimal digits, so
that any comma, space or bracket that remains is syntax.
"""

from __future__ import annotations

import re

from llvm2amd.errors import UnsupportedError
from llvm2amd.ir import types
from llvm2amd.ir.layout import GPU_LAYOUT, Layout
from llvm2amd.ir.types import Type

_ESCAPE = re.compile(rb"\\(\\|[0-9A-Fa-f]{2})")
_NO_NESTED_COMMA = re.compile(r"(?:[^(\[{<]++|[(\[{<][^,(\[{<>}\])]*+[>}\])])*+")
_PUNCTUATION = re.compile(r"[(\[{<>}\]),]")
_BRACKET = re.compile(r"[(\[{<>}\])]")
_SIMPLE_TYPE = re.compile(r"(?:ptr addrspace\(\d+\)|<\d+ x [^>]+>|(?!target\()[^ (\[{<]+)")
_NAMED_BARRIER = f'target("{b"amdgcn.named.barrier".hex()}", 0)'
_TYPE_NAME = re.compile(r"%[^ ,\]}>]+")
_OPENERS = "([{<"
_INTEGER = re.compile(r"i(\d+)")
_POINTER = re.compile(r"ptr addrspace\((\d+)\)")
_SEQUENCE = re.compile(r"([<\[])(\d+) x (.*)[>\]]")
_STRUCT = re.compile(r"(<?)\{ ?(.*?) ?\}>?")
_COMMON_TYPES = {
    each.text: each
    for each in (
        *(types.VOID, types.F16, types.BF16, types.F32, types.F64),
        *map(types.integer, (1, 8, 16, 32, 64)),
        *map(types.pointer, range(types.PRIVATE + 1)),
    )
}


def unescape(text: str) -> bytes:
    """The bytes that the inside of a quoted string stands for."""
    if "\\" not in text:
        return text.encode()
    return _ESCAPE.sub(lambda m: m[1] if m[1] == b"\\" else bytes([int(m[1], 16)]), text.encode())


def mask(line: str) -> str:
    if '"' not in line:
        return line
    pieces = line.split('"')
    for at in range(1, len(pieces) - 1, 2):
        pieces[at] = unescape(pieces[at]).hex()
    return '"'.join(pieces)


def unquote(text: str) -> str:
    """The name or string that a masked token stands for."""
    if not text.startswith('"'):
        return text
    try:
        return bytes.fromhex(text[1:-1]).decode()
    except UnicodeDecodeError:
        raise UnsupportedError(f"the string {bytes.fromhex(text[1:-1])!r} is not UTF-8") from None


def symbol_name(symbol: str) -> str:
    """The name of a masked `@f`. `@0` has none, and must not be taken for `@"0"`."""
    return f"__unnamed_{symbol[1:]}" if symbol[1].isdigit() else unquote(symbol[1:])


def split_list(text: str, fewest: int = 1) -> list[str]:
    """Split at the commas that are outside all brackets. Knowing the fewest parts there can be saves time."""
    parts = text.split(", ") if text else []
    if len(parts) <= fewest or _NO_NESTED_COMMA.fullmatch(text):
        return parts
    parts, depth, start = [], 0, 0
    for match in _PUNCTUATION.finditer(text):
        if match[0] != ",":
            depth += 1 if match[0] in _OPENERS else -1
        elif depth == 0:
            parts.append(text[start : match.start()])
            start = match.end() + 1
    return [*parts, text[start:]]


def group_end(text: str, start: int) -> int:
    """The position after the bracket that closes the first one at or after `start`."""
    depth = 0
    for match in _BRACKET.finditer(text, start):
        depth += 1 if match[0] in _OPENERS else -1
        if depth == 0:
            return match.end()
    raise UnsupportedError("unbalanced brackets")


class TypeTable(dict[str, Type]):
    """Types by their text, parsed when first asked for."""

    def __init__(self, layout: Layout = GPU_LAYOUT) -> None:
        super().__init__(_COMMON_TYPES)
        self.layout = layout
        self.definitions: dict[str, str] = {}  # of named structs

    def __missing__(self, text: str) -> Type:
        found = self[text] = self._parse(text)
        return found

    def split(self, text: str) -> tuple[Type, str]:
        """The type that the text starts with, and what follows it."""
        word, _, rest = text.partition(" ")
        if word in _COMMON_TYPES and not rest.startswith("addrspace("):
            return _COMMON_TYPES[word], rest
        simple = _SIMPLE_TYPE.match(text)
        end = simple.end() if simple else group_end(text, 0)
        return self[text[:end]], text[end + 1 :]

    def has_barriers(self, text: str) -> bool:
        """Whether a type is a named barrier, or an aggregate with one."""
        parts = [text]
        seen: set[str] = set()
        while parts:
            part = parts.pop()
            if _NAMED_BARRIER in part:
                return True
            names = set(_TYPE_NAME.findall(part)) - seen
            seen |= names
            parts += [self.definitions.get(name, "") for name in sorted(names)]
        return False

    def _parse(self, text: str) -> Type:
        if text == _NAMED_BARRIER:
            return types.array(types.I32, types.NAMED_BARRIER_BYTES // 4, self.layout)
        if text in self.definitions:
            definition = self.definitions[text]
            return types.struct(()) if definition == "opaque" else self[definition]
        if text == "fp128":  # not among the common types, so that the table shows whether it was used
            return types.F128
        if match := _INTEGER.fullmatch(text):
            return types.integer(int(match[1]))
        if match := _POINTER.fullmatch(text):
            return types.pointer(int(match[1]))
        if match := _SEQUENCE.fullmatch(text):
            element, count = self[match[3]], int(match[2])
            return (
                types.vector(element, count) if match[1] == "<" else types.array(element, count, self.layout)
            )
        if match := _STRUCT.fullmatch(text):
            return types.struct(
                tuple(self[field] for field in split_list(match[2])), bool(match[1]), self.layout
            )
        shown = re.sub(r'"[0-9a-f]*"', lambda m: f'"{unquote(m[0])}"', text)
        raise UnsupportedError(f"the type {shown} is not supported")
