"""What the caller and the worker say to each other, and how it travels over their two pipes.

The worker's standard output and standard error share one pipe, so that whatever LLVM says before it dies
reaches the caller and a talkative LLVM can never fill a pipe that nobody reads. A random marker tells a
message from that noise.
"""

from __future__ import annotations

import os
import pickle
from typing import NamedTuple

from llvm2amd.devlibs.controls import Controls

_LENGTH_BYTES = 8
_READ_BYTES = 1 << 16


class Source(NamedTuple):
    """IR text, and what to call it in a message."""

    name: str
    text: str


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
    keep_debug_info: bool
    vectorize: bool = True


class Bitcode(NamedTuple):
    """Print this bitcode. The answer is text."""

    name: str
    data: bytes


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


class Channel:
    """One end of the conversation. Unbuffered, so a fork inherits no half-written message and no lock."""

    def __init__(self, reader: int, writer: int, marker: bytes) -> None:
        self._reader = reader
        self._writer = writer
        self._marker = marker

    def send(self, message: object) -> None:
        body = pickle.dumps(message)
        rest = memoryview(self._marker + len(body).to_bytes(_LENGTH_BYTES, "little") + body)
        try:
            while rest:
                rest = rest[os.write(self._writer, rest) :]
        except BrokenPipeError:
            pass  # The next receive() reports it, with the other side's last words.

    def receive(self) -> object:
        data = bytearray()
        while (start := data.find(self._marker)) < 0:
            del data[:-_READ_BYTES]
            self._read_more(data)
        del data[: start + len(self._marker)]
        while len(data) < _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES], "little"):
            self._read_more(data)
        return pickle.loads(memoryview(data)[_LENGTH_BYTES:])

    def _read_more(self, data: bytearray) -> None:
        chunk = os.read(self._reader, _READ_BYTES)
        if not chunk:
            raise PipeClosedError(bytes(data[-_READ_BYTES:]))
        data += chunk
