"""The host's side of OpenCL's printf: a buffer of records, read once the kernel has ended.

The buffer starts with the bytes used and the size. A record is the id of a format in the metadata,
then the arguments, of the sizes that the metadata gives.
"""

from __future__ import annotations

import io
import re
from typing import NamedTuple

from llvm2amd.emulator.fault import Fault
from llvm2amd.emulator.memory import AddressSpace
from llvm2amd.runtime.formatting import format_message

_BUFFER_BYTES = 4 << 20
_HEADER_BYTES = 8
_ESCAPES = {b"a": b"\a", b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"v": b"\v", b"72": b":"}
_ESCAPE = re.compile(rb"\\(" + b"|".join(_ESCAPES) + b")")


class _Format(NamedTuple):
    sizes: list[int]
    template: bytes


def _parse(entry: str) -> tuple[int, _Format]:
    """An entry is `id:count:size:...:size:format`."""
    try:
        identity, count, rest = entry.split(":", 2)
        *sizes, template = rest.split(":", int(count))
        unescaped = _ESCAPE.sub(lambda match: _ESCAPES[match[1]], template.encode())
        return int(identity), _Format([int(size) for size in sizes], unescaped)
    except ValueError:
        raise Fault(f"the metadata has a damaged printf format, {entry!r}") from None


class PrintfBuffer:
    def __init__(self, memory: AddressSpace, formats: list[str]) -> None:
        region = memory.allocate("the printf buffer", _BUFFER_BYTES)
        self.address = region.base
        self._formats = dict(map(_parse, formats))
        self._data = region.data
        self._data.view("u4")[1] = _BUFFER_BYTES - _HEADER_BYTES

    def output(self) -> bytes:
        records = io.BytesIO(self._data[_HEADER_BYTES:][: self._data.view("u4")[0]].tobytes())
        return b"".join(self._print(identity, records) for identity in iter(lambda: records.read(4), b""))

    def _print(self, identity: bytes, records: io.BytesIO) -> bytes:
        number = int.from_bytes(identity, "little")
        if number not in self._formats:
            raise Fault(f"the printf buffer holds a record with the unknown format {number}")
        sizes, template = self._formats[number]
        arguments = iter([records.read(size) for size in sizes])
        return format_message(template, lambda is_string: next(arguments, b""))
