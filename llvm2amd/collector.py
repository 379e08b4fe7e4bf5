"""Keeping Python's cycle collector out of a compile's way."""

from __future__ import annotations

import gc
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_RELAXED_THRESHOLD = 2_000_000  # new objects between collections, where Python's own is under a thousand


def rare_collections(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Importing and compiling make many objects that all stay in use, so searching them is wasted."""

    @wraps(function)
    def relaxed(*args: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        threshold, middle, oldest = gc.get_threshold()
        if not 0 < threshold < _RELAXED_THRESHOLD:  # the user's choice, or another thread's to undo
            return function(*args, **keywords)
        gc.set_threshold(_RELAXED_THRESHOLD, middle, oldest)
        try:
            return function(*args, **keywords)
        finally:
            gc.set_threshold(threshold, middle, oldest)

    return relaxed
