"""The prepared IR by line number, and the source line that each line of it comes from."""

from __future__ import annotations

import re

from llvm2amd.explain.notes import Note
from llvm2amd.explain.source import Charge, Sources, charge
from llvm2amd.ir.reader.debug_info import DebugInfo
from llvm2amd.ir.reader.syntax import mask, unescape, unquote

_NAME = r'(?:"[^"]*"|[-\w.$]+)'
_RESULT = re.compile(rf"  (%{_NAME}) = ")
_LOCAL = re.compile(rf"%{_NAME}")
_SYMBOL = re.compile(r"@([^ (]+)\(")
_ATTACHMENTS = re.compile(r"(?:, ![\w.]+ !\d+)+$")
_CLUTTER = re.compile(r'("[^"]*")|\b(?:tail|noundef) | #\d+$')
_LONGEST_QUOTE = 100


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
        self._debug_info = DebugInfo(
            dict(line.partition(" = ")[::2] for line in self.lines if line[:1] == "!")
        )
        self.sources = Sources(self._debug_info.checksums())
        self._charges: dict[int, Charge] = {}
        for function in self.spans if "!DILocation(" in text else ():
            self._charges |= self._find_charges(function)

    def _find_charges(self, function: str) -> dict[int, Charge]:
        """LLVM drops the place of what it hoists or merges, and a phi seldom has one.

        So a phi counts towards the line that last feeds it, and anything else towards its first user's.
        """
        span, results = self.spans[function], self.results(function)
        places = {line: charge(self._debug_info.locate(self._statement(line)).source) for line in span}
        found = {line: place for line, place in places.items() if place}
        for line in reversed(span[1:]):
            operands = [results[name] for name in self.operands(line) if name in results]
            feeding = [each for each in operands if places[each]]
            if not places[line] and feeding and " = phi " in self.lines[line]:
                found[line] = found[max(feeding)]
            if line in found:
                found |= {each: found[line] for each in operands if not places[each] and each < line}
        return found

    def _statement(self, line: int) -> str:
        """A switch has its attachments after its cases."""
        end = line
        while self.lines[line].endswith("[") and not self.lines[end].startswith("  ]"):
            end += 1
        return self.lines[end]

    def charge(self, line: int) -> Charge | None:
        return self._charges.get(line)

    def name(self, line: int) -> str:
        """`k.cl:7` if it has a source line, else `line 12`."""
        if where := self.charge(line):
            return str(where.own)
        return f"line {line} of the IR" if self._charges else f"line {line}"

    def result(self, line: int) -> str:
        """The name that a line defines, if any."""
        match = _RESULT.match(self.lines[line])
        return match[1] if match else ""

    def results(self, function: str) -> dict[str, int]:
        return {name: line for line in self.spans[function] if (name := self.result(line))}

    def operands(self, line: int) -> list[str]:
        return _LOCAL.findall(self.lines[line])[bool(self.result(line)) :]

    def mention(self, line: int) -> str:
        """For use in a sentence: `%x (line 12)`, `%x (k.cl:7)`, or only the line."""
        return f"{name} ({self.name(line)})" if (name := self.result(line)) else self.name(line)

    def quote(self, line: int) -> str:
        text = _CLUTTER.sub(lambda match: match[1] or "", _ATTACHMENTS.sub("", self.lines[line].strip()))
        return f"{self.name(line)}: {text[:_LONGEST_QUOTE]}{' ...' * (len(text) > _LONGEST_QUOTE)}"

    def note(self, line: int, prefix: str = "", suffix: str = "") -> Note:
        return Note(f"{prefix}{self.quote(line)}{suffix}", line=line)
