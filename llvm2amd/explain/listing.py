"""The prepared IR by line number, and the marks by which compiled code is traced back to it.

An `origin` is the text of a line, and many lines are alike. So each instruction is compiled with its
number attached as metadata, which the code generator passes over:

    store float %x, ptr %p      becomes      store float %x, ptr %p, !explain.line !12
"""

from __future__ import annotations

import re
from typing import NamedTuple

from llvm2amd.explain.notes import NO_LINE, Note
from llvm2amd.ir.reader.syntax import mask, unescape, unquote

NO_POINT = -1

_LINE_MARK = ", !explain.line !"
_POINT_MARK = "explain.point "
_NAME = r'(?:"[^"]*"|[-\w.$]+)'
_RESULT = re.compile(rf"  (%{_NAME}) = ")
_LOCAL = re.compile(rf"%{_NAME}")
_SYMBOL = re.compile(r"@([^ (]+)\(")
_ATTACHMENTS = re.compile(r"(?:, ![\w.]+ !\d+)+$")
_CLUTTER = re.compile(r'("[^"]*")|\b(?:tail|noundef) | #\d+$')
_LONGEST_QUOTE = 100


class Origin(NamedTuple):
    """An `origin` taken apart. Its text has each part on a line of its own."""

    lines: list[int]  # two, for a dual-issue pair
    reason: str  # for an instruction that a pass has inserted
    point: int  # of the register pressure

    @property
    def line(self) -> int:
        return self.lines[0] if self.lines else NO_LINE


def read_origin(text: str) -> Origin:
    lines, reason, point = [], "", NO_POINT
    for part in filter(None, text.split("\n")):
        _, marked, number = part.rpartition(_LINE_MARK)
        if marked:
            lines.append(int(number))
        elif part.startswith(_POINT_MARK):
            point = int(part.removeprefix(_POINT_MARK))
        else:
            reason = part
    return Origin(lines, reason, point)


def line_of(origin: str) -> int:
    return read_origin(origin).line


def write_origin(line: int, reason: str, point: int) -> str:
    return "\n".join((f"{_LINE_MARK}{line}" if line else "", reason, f"{_POINT_MARK}{point}"))


def bare_name(spelling: str) -> str:
    """`x` for any of `x`, `%x`, `@x` and `%"x"`."""
    name = spelling[1:] if spelling.startswith(("%", "@")) else spelling
    return unescape(name[1:-1]).decode(errors="replace") if name.startswith('"') else name


class Listing:
    """Lines count from 1, as in the output of `llvm2amd -emit-llvm`."""

    def __init__(self, text: str) -> None:
        self.lines = ["", *text.split("\n")]
        self.spans: dict[str, range] = {}  # of each function that is defined
        for number, line in enumerate(self.lines):
            if line.startswith("define ") and (symbol := _SYMBOL.search(mask(line))):
                self.spans[unquote(symbol[1])] = range(number, self.lines.index("}", number) + 1)

    def marked_text(self) -> str:
        """A switch has a line for each case. Its mark is on the last, and has the number of the first."""
        marked, start = self.lines.copy(), NO_LINE
        for span in self.spans.values():
            for number in span:
                line = marked[number]
                if line.startswith("  ") and not line.startswith("   "):
                    start = start if line.startswith("  ]") else number
                    marked[number] += "" if line.endswith("[") else f"{_LINE_MARK}{start}"
        return "\n".join(marked[1:])

    def result(self, line: int) -> str:
        """The name that a line defines, if any."""
        match = _RESULT.match(self.lines[line])
        return match[1] if match else ""

    def results(self, function: str) -> dict[str, int]:
        return {name: line for line in self.spans[function] if (name := self.result(line))}

    def operands(self, line: int) -> list[str]:
        return _LOCAL.findall(self.lines[line])[bool(self.result(line)) :]

    def mention(self, line: int) -> str:
        """For use in a sentence: `%x (line 12)`, or `line 12`."""
        return f"{name} (line {line})" if (name := self.result(line)) else f"line {line}"

    def quote(self, line: int) -> str:
        text = _CLUTTER.sub(lambda match: match[1] or "", _ATTACHMENTS.sub("", self.lines[line].strip()))
        return f"line {line}: {text[:_LONGEST_QUOTE]}{' ...' * (len(text) > _LONGEST_QUOTE)}"

    def note(self, line: int, prefix: str = "", suffix: str = "") -> Note:
        return Note(f"{prefix}{self.quote(line)}{suffix}", line=line)
