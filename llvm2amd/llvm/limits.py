"""Limits on the input, far above real use. docs/limits.md lists them.

Each check begins with a scan at C speed that almost all input passes. Only a suspect is read token by
token, which tells code from strings, names and comments.
"""

from __future__ import annotations

import re
from typing import NoReturn

from llvm2amd.errors import CompileError

MAX_INPUT_BYTES = 32 << 20
MAX_NESTING = 100
MAX_VECTOR_LENGTH = 4096
MAX_INTEGER_BITS = 4096

_BRACKETS = bytes.maketrans(b"[{<]}>", b"((()))")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"([{<)]}>"))
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")
_LONG_VECTOR = re.compile(rb"<\s*\d{4}")
_TOKENS = re.compile(
    rb""" "[^"]*" | ;[^\n]* | [%@!$][-\w$.]+ | <\s*(?P<length>\d+)\s*x | \bi(?P<bits>\d+)\b(?!:)
        | (?P<open>[(\[{<]) | (?P<close>[)\]}>]) """,
    re.VERBOSE,
)
_TYPE_NAME = rb'%(?:"[^"]*"|[-\w$.]+)'
_TYPE_DEFINITION = re.compile(rb"^[ \t]*(" + _TYPE_NAME + rb")\s*=\s*type\b(.*)", re.MULTILINE)
_TYPE_BY_VALUE = re.compile(_TYPE_NAME + rb"(?=\s*[,\]}])")


def check_size(size: int, name: str) -> None:
    if size > MAX_INPUT_BYTES:
        raise CompileError(f"{name}: the input is larger than the limit of {MAX_INPUT_BYTES >> 20} MiB")


def check_text(text: str, name: str) -> None:
    """Refuse text that is empty, that LLVM would cut short, or that is past a limit."""
    if not text or text.isspace():
        raise CompileError(f"{name}: the input is empty")
    try:
        data = text.encode()
    except UnicodeEncodeError as error:
        line = text.count("\n", 0, error.start) + 1
        raise CompileError(f"{name}:{line}: the text is not valid Unicode") from None
    if (position := data.find(0)) >= 0:
        _refuse(data, position, name, "the text contains a NUL character")
    if b"i0000" in data.translate(_DIGITS_TO_ZERO) or _LONG_VECTOR.search(data) or _may_nest_deeply(data):
        _check_tokens(data, name)
    if data.count(b"type") > MAX_NESTING:
        _check_named_types(data, name)


def _may_nest_deeply(data: bytes) -> bool:
    brackets = data.translate(_BRACKETS, _NOT_BRACKETS)
    for depth in range(MAX_NESTING):
        if depth + brackets.count(b"(") <= MAX_NESTING:
            return False
        brackets = brackets.replace(b"()", b"")
    return True


def _check_tokens(data: bytes, name: str) -> None:
    depth = 0
    for token in _TOKENS.finditer(data):
        kind = token.lastgroup
        depth += (kind in ("open", "length")) - (kind == "close")
        if depth > MAX_NESTING:
            _refuse(data, token.start(), name, f"brackets nest deeper than the limit of {MAX_NESTING}")
        if kind == "length" and float(token[kind]) > MAX_VECTOR_LENGTH:
            _refuse(data, token.start(), name, f"a vector is longer than the limit of {MAX_VECTOR_LENGTH}")
        if kind == "bits" and float(token[kind]) > MAX_INTEGER_BITS:
            _refuse(
                data, token.start(), name, f"an integer is wider than the limit of {MAX_INTEGER_BITS} bits"
            )


def _check_named_types(data: bytes, name: str) -> None:
    """Named structures nest without brackets. Peel off the innermost ones, a level at a time."""
    definitions = {match[1]: match for match in _TYPE_DEFINITION.finditer(data)}
    members = {key: set(_TYPE_BY_VALUE.findall(match[2])) for key, match in definitions.items()}
    for _ in range(MAX_NESTING):
        members = {key: inner for key, inner in members.items() if not members.keys().isdisjoint(inner)}
    for key in members:
        _refuse(data, definitions[key].start(), name, f"types nest deeper than the limit of {MAX_NESTING}")


def _refuse(data: bytes, position: int, name: str, reason: str) -> NoReturn:
    line = data.count(b"\n", 0, position) + 1
    column = position - data.rfind(b"\n", 0, position)
    raise CompileError(f"{name}:{line}:{column}: {reason}")
