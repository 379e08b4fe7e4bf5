"""Keeping Python's cycle collector out of a compile's way."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_RELAXED_THRESHOLD = 2_000_000  # new objects between collections, where Python's own is under a thousand


@contextmanager
def rare_collections() -> Iterator[None]:
    """Importing and compiling make many objects that all stay in use, so searching them is wasted."""
    threshold, *older = gc.get_threshold()
    if not 0 < threshold < _RELAXED_THRESHOLD:  # the user's choice, or another thread's to undo
        yield
        return
    gc.set_threshold(_RELAXED_THRESHOLD, *older)
    try:
        yield
    finally:
        gc.set_threshold(threshold, *older)
