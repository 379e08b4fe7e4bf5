"""What the caller and the worker say to each other, and how it travels over their two pipes.

The worker's standard output and standard error share one pipe, so that whatever LLVM says before it dies
reaches the caller and a talkative LLVM can never fill a pipe that nobody reads. A random marker tells a
message from that noise.
"""

from __future__ import annotations

import marshal
import os
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from llvm2amd.devlibs.controls import Controls
from llvm2amd.ir.layout import GPU_LAYOUT, Layout, stated_layout
from llvm2amd.llvm.lexical import without_strings

_LENGTH_BYTES = 8
_READ_BYTES = 1 << 16


@dataclass(frozen=True)
class Source:
    """A module that LLVM has parsed, and what to call it in a message."""

    name: str
    text: str  # as LLVM prints it, without comments, triple or data layout. See `debug_lines`.
    triple: str = ""
    data_layout: str = ""
    finished: bool = False  # it is valid and optimised, and a `Job` would only print it again

    @property
    def layout(self) -> Layout | None:
        """If it states one."""
        return stated_layout(self.data_layout)

    @cached_property
    def code(self) -> str:
        """The text with each string and quoted name emptied, so a search finds only syntax."""
        return without_strings(self.text)


class Machine(NamedTuple):
    """The target as LLVM spells it."""

    cpu: str
    features: str


class Job(NamedTuple):
    """Link `sources` and the device libraries they need, and optimise. The answer is text."""

    sources: tuple[Source, ...]
    machine: Machine
    controls: Controls
    runtime: str
    opt_level: int  # of the middle end: 0 skips it
    already_optimized: bool  # so the middle end is needed only if something gets linked in
    vectorize: bool = True
    layout: Layout = GPU_LAYOUT
    relocatable: bool = False  # so a linker may yet define what is called


class Read(NamedTuple):
    """Parse this text or bitcode. The answer is a `Source`."""

    name: str
    data: str | bytes
    library: bool = False  # so the limits on widths wait until what is not reached has gone
    tell_parsed: bool = False  # send `Parsed` first, if the text parses as it stands


class Parsed(NamedTuple):
    """The worker says that the text is within the limits, and has parsed. It expects no reply."""


class LocateLibraries(NamedTuple):
    """The worker asks for the device libraries' folder, which depends on the caller's environment."""

    function: str


class Refusal(NamedTuple):
    """An answer that stands for a CompileError."""

    message: str
    internal: bool = False


class PipeClosedError(Exception):
    """The other process has gone. `noise` is the end of what it wrote outside any message."""

    def __init__(self, noise: bytes) -> None:
        super().__init__()
        self.noise = noise.decode(errors="replace")


def _fields(source: Source) -> tuple[str | bool, ...]:
    return source.name, source.text, source.triple, source.data_layout, source.finished


# Most jobs differ only in their sources, so the rest is pickled and unpickled once.
_pickled, _unpickled = lru_cache(maxsize=16)(pickle.dumps), lru_cache(maxsize=16)(pickle.loads)


def _unpack_job(settings: bytes, *sources: Any) -> Job:
    return Job(tuple([Source(*each) for each in sources]), *_unpickled(settings))


_UNPACKERS: dict[str, Callable[..., object]] = {
    "read": Read,
    "parsed": Parsed,
    "source": Source,
    "job": _unpack_job,
    "text": str,
    "pickle": pickle.loads,
}


def _pack(message: object) -> bytes:
    """What every compile sends goes as plain values: pickle takes longer to start than to copy the text."""
    if isinstance(message, Read):
        return marshal.dumps(("read", *message))
    if isinstance(message, Parsed):
        return marshal.dumps(("parsed",))
    if isinstance(message, Source):
        return marshal.dumps(("source", *_fields(message)))
    if isinstance(message, Job):
        return marshal.dumps(("job", _pickled(message[1:]), *map(_fields, message.sources)))
    return marshal.dumps(("text", message) if type(message) is str else ("pickle", pickle.dumps(message)))


def _unpack(body: memoryview) -> object:
    kind, *fields = marshal.loads(body)
    return _UNPACKERS[kind](*fields)


class Channel:
    """One end of the conversation. Unbuffered, so a fork inherits no half-written message and no lock."""

    def __init__(self, reader: int, writer: int, marker: bytes) -> None:
        self._reader = reader
        self._writer = writer
        self._marker = marker
        self._unread = bytearray()

    def send(self, message: object) -> None:
        body = _pack(message)
        rest = memoryview(self._marker + len(body).to_bytes(_LENGTH_BYTES, "little") + body)
        try:
            while rest:
                rest = rest[os.write(self._writer, rest) :]
        except BrokenPipeError:
            pass  # The next receive() reports it, with the other side's last words.

    def receive(self) -> object:
        data = self._unread
        while (start := data.find(self._marker)) < 0:
            del data[:-_READ_BYTES]
            self._read_more(data)
        del data[: start + len(self._marker)]
        while len(data) < (end := _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES], "little")):
            self._read_more(data)
        self._unread = data[end:]
        return _unpack(memoryview(data)[_LENGTH_BYTES:end])

    def _read_more(self, data: bytearray) -> None:
        chunk = os.read(self._reader, _READ_BYTES)
        if not chunk:
            raise PipeClosedError(bytes(data[-_READ_BYTES:]))
        data += chunk
