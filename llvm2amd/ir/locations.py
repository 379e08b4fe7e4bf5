"""Saying where an error is: the function, the instruction and, given debug info, the source line."""

from __future__ import annotations

import re
from collections.abc import Mapping

from llvm2amd.ir.core import Function, Module, UnsupportedError

_LONGEST_QUOTE = 200
_ATTACHMENTS = re.compile(r"(?:, ![\w.]+ !\d+)+$")


def _field(node: str, name: str) -> str:
    match = re.search(rf'\b{name}: ("[^"]*"|[^,)]*)', node)
    return match[1].strip('"') if match else ""


def source_location(origin: str, metadata: Mapping[str, str]) -> str:
    """`file:line:column` for a line of LLVM IR, or the empty string."""
    match = re.search(r"!dbg (!\d+)", origin)
    node = metadata.get(match[1], "") if match else ""
    line = _field(node, "line")
    if line in ("", "0"):
        return ""
    holder = node if _field(node, "file") else metadata.get(_field(node, "scope"), "")
    file = _field(metadata.get(_field(holder, "file"), ""), "filename")
    return ":".join(part for part in (file or "<unknown>", line, _field(node, "column")) if part)


def describe(error: UnsupportedError, function: Function | None, module: Module) -> str:
    """For example `k.hip:3:7: in function @k: what went wrong`, then the instruction on its own line."""
    places = [source_location(error.origin, module.metadata), function and f"in function @{function.name}"]
    message = ": ".join(part for part in (*places, str(error)) if part)
    quoted = _ATTACHMENTS.sub("", error.origin.strip())
    if len(quoted) > _LONGEST_QUOTE:
        quoted = quoted[:_LONGEST_QUOTE] + " ..."
    return f"{message}\n  {quoted}" if quoted else message
