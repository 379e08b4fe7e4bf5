"""Clang offload bundles: code objects for several targets in one file."""

from __future__ import annotations

import struct
from collections.abc import Mapping

from llvm2amd.errors import CodeObjectError, CompileError
from llvm2amd.target.occupancy import align_up
from llvm2amd.target.processors import TRIPLE, Target, find_target

_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
_COMPRESSED_MAGIC = b"CCOB"
_HEADER = struct.Struct(f"<{len(_MAGIC)}sQ")  # and the number of entries
_ENTRY = struct.Struct("<3Q")  # offset, size, and the length of the id that follows
_ALIGNMENT = 4096
_HOST_ID = "host-x86_64-unknown-linux-gnu-"  # an empty entry that HIP's tools expect


def write_bundle(objects: Mapping[str, bytes]) -> bytes:
    """A bundle of code objects, each given under its target id."""
    entries = {_HOST_ID: b""} | {f"hipv4-{TRIPLE}--{target}": code for target, code in objects.items()}
    head = bytearray(_HEADER.pack(_MAGIC, len(entries)))
    body = bytearray()
    start = align_up(len(head) + sum(_ENTRY.size + len(name.encode()) for name in entries), _ALIGNMENT)
    for name, code in entries.items():
        body += bytes(-len(body) % _ALIGNMENT)
        head += _ENTRY.pack(start + len(body), len(code), len(name.encode())) + name.encode()
        body += code
    return bytes(head.ljust(start, b"\0") + body)


def is_bundle(data: bytes) -> bool:
    return data.startswith((_MAGIC, _COMPRESSED_MAGIC))


def unbundle(data: bytes, device: Target | None = None) -> bytes:
    """The code object that suits `device` best, or with no device the first that we support.

    Data that is not a bundle is returned as it is.
    """
    if not is_bundle(data):
        return data
    entries = _entries(data)
    targets = {name: target for name in entries if (target := _supported(name))}
    usable = [name for name, target in targets.items() if device is None or device.runs(target)]
    if not usable:
        held = ", ".join(map(repr, entries)) or "nothing"
        raise CodeObjectError(f"the bundle has no code for {device or 'a supported target'}; it holds {held}")
    if device is not None:
        usable.sort(key=lambda name: (targets[name].has("generic"), -len(targets[name].settings)))
    return data[entries[usable[0]]]


def code_objects(data: bytes) -> list[bytes]:
    """Every code object of a bundle whose target we support, or else `data` itself."""
    entries = _entries(data) if is_bundle(data) else {}
    return [data[span] for name, span in entries.items() if _supported(name)] or [unbundle(data)]


def _supported(name: str) -> Target | None:
    try:
        return find_target(name)
    except CompileError:
        return None


def _entries(data: bytes) -> dict[str, slice]:
    """Where the code object for each target id lies."""
    if data.startswith(_COMPRESSED_MAGIC):
        raise CodeObjectError("the bundle is compressed; build it without --offload-compress")
    entries = {}
    _, count = _HEADER.unpack(data[_span(data, 0, _HEADER.size)])
    position = _HEADER.size
    for _ in range(count):
        offset, size, length = _ENTRY.unpack(data[_span(data, position, _ENTRY.size)])
        name = data[_span(data, position + _ENTRY.size, length)].decode(errors="replace")
        position += _ENTRY.size + length
        _, triple, target = name.partition(f"-{TRIPLE}-")
        if triple:
            entries[target.removeprefix("-")] = _span(data, offset, size)
    return entries


def _span(data: bytes, offset: int, size: int) -> slice:
    if offset + size > len(data):
        raise CodeObjectError("damaged offload bundle: it is cut short")
    return slice(offset, offset + size)
