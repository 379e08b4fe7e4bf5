"""Telling the syntax of IR text from its comments and strings, so that a search sees only syntax."""

from __future__ import annotations

import re

_STRING = re.compile(r'"([^"]*)"')
# Code and strings, then a comment. A string or block comment that never ends is left for LLVM to report.
_UP_TO_A_COMMENT = re.compile(
    r'((?:[^";/]++|"[^"]*+"?|/(?!\*))*+)(?:;[^\r\n]*|(/\*.*?\*/)|(/\*.*))?', re.DOTALL
)
_LINE_COMMENT = re.compile(r";[^\r\n]*")
_NOT_A_LINE_END = re.compile(r"[^\r\n]")


def without_comments(text: str) -> str:
    """Everything else keeps its line and column."""
    if "/*" in text:
        return _UP_TO_A_COMMENT.sub(_code_and_blanks, text)
    kept: list[str] = []
    start = position = 0  # of the code that is yet to be kept, and of the search. Neither is in a string.
    while (semicolon := text.find(";", position)) >= 0:
        if text.count('"', position, semicolon) % 2:
            position = text.find('"', semicolon) + 1 or len(text)
        elif comment := _LINE_COMMENT.match(text, semicolon):
            kept.append(text[start:semicolon])
            start = position = comment.end()
    return "".join([*kept, text[start:]])


def _code_and_blanks(match: re.Match[str]) -> str:
    code, block, unfinished = match.groups("")
    return code + _NOT_A_LINE_END.sub(" ", block) + unfinished


def without_strings(text: str) -> str:
    """`@"a b" = c"x"` becomes `@"" = c""`. The text must have no comments."""
    return '""'.join(text.split('"')[::2])


def hide_strings(text: str) -> tuple[str, list[str]]:
    """`@"a b" = c"x"` becomes `@"0" = c"1"`, and the list holds what each number stands for.

    The text must have no comments.
    """
    pieces = text.split('"')
    numbers: dict[str, str] = {}
    pieces[1:-1:2] = [numbers.setdefault(string, str(len(numbers))) for string in pieces[1:-1:2]]
    return '"'.join(pieces), list(numbers)


def restore_strings(code: str, strings: list[str]) -> str:
    """Undo `hide_strings`. A string that has been added since, and is no number, is kept."""
    return _STRING.sub(lambda match: f'"{strings[int(match[1])]}"' if match[1].isdigit() else match[0], code)
