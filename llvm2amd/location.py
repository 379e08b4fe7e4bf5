"""Where an operation comes from. It travels with the operation from the reader to the last instruction."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple


def printable(text: str) -> str:
    """A name is a user's text, and must not start a line or steer a terminal."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


class SourcePlace(NamedTuple):
    """A place in the program that the IR was made from, as its debug information gives it."""

    file: str
    line: int  # from 1; 0 where the front end could not name one
    column: int  # the same
    function: str = ""
    inlined_at: SourcePlace | None = None  # the call that `function` was inlined into
    directory: str = ""  # that `file` is relative to

    def __str__(self) -> str:
        return f"{printable(self.file) or '<unknown>'}:{self.line}" + (
            f":{self.column}" if self.column else ""
        )

    @property
    def path(self) -> str:
        return os.path.join(self.directory, self.file)

    def frames(self) -> Iterator[SourcePlace]:
        """This place, and then each call that it was inlined through."""
        place: SourcePlace | None = self
        while place is not None:
            yield place
            place = place.inlined_at

    def with_callers(self) -> str:
        """Such as `atomic.h:218:10, inlined at k.hip:7:3`. A place without a line is left out."""
        return ", inlined at ".join(str(each) for each in self.frames() if each.line)


class Location:
    """One line of IR. Everything that is made from the line shares the object, so it never changes."""

    __slots__ = ("line", "source", "text")

    def __init__(self, text: str = "", line: int = 0, source: SourcePlace | None = None) -> None:
        self.text = text
        self.line = line  # from 1, in the text that the reader was given; 0 outside a function's body
        self.source = source

    def __repr__(self) -> str:
        return f"Location({self.text!r}, {self.line}, {self.source!r})"


class AtPoint(Location):
    """A location that also numbers a point of the register pressure, to trace the final code back to it."""

    __slots__ = ("point",)

    def __init__(self, line: int, point: int) -> None:
        super().__init__(line=line)
        self.point = point


NOWHERE = Location()  # of a constant, or of code that no line of IR asks for
