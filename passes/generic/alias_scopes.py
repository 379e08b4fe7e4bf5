"""Reads `!alias.scope` and `!noalias`, by which Triton says that it waits for its loads to LDS itself."""

from __future__ import annotations

import re
from collections.abc import Iterator

from llvm2amd.ir.core import Module, Value
from llvm2amd.ir.reader.attributes import node_items


def _scopes(value: Value, kind: str, module: Module) -> frozenset[str]:
    match = re.search(rf", !{kind} (!\d+)(?:, ![\w.]+ !\d+)*\s*$", value.origin)
    return frozenset(node_items(module.metadata, match[1]) if match and match[1] in module.metadata else ())


def apart_from(writers: list[Value], readers: list[Value], module: Module) -> Iterator[Value]:
    """The readers that promise not to overlap any of the writers."""
    written = [_scopes(writer, r"alias\.scope", module) for writer in writers]
    if all(written) and not module.declares_scopes:
        every = frozenset().union(*written)
        yield from (reader for reader in readers if every <= _scopes(reader, "noalias", module))
