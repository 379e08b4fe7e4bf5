"""Converts Python numbers to the types of a kernel's parameters, where those are known."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from llvm2amd.emulator.numbers import bfloat16_bits
from llvm2amd.errors import LaunchError


def as_declared(kernel: str, args: Sequence[object], types: Mapping[int, str]) -> Sequence[object]:
    """Without this, `2` for a float would be a denormal. Anything else is left for `Arguments` to judge."""
    if not isinstance(args, list | tuple):
        return args
    converted = list(args)
    for index, value in enumerate(args):
        if index in types and isinstance(value, int | float) and not isinstance(value, np.generic):
            try:
                converted[index] = _convert(value, types[index])
            except (OverflowError, ValueError):
                problem = f"has the type {types[index]}, which cannot hold {value}"
                raise LaunchError(f"kernel {kernel}: argument {index} {problem}") from None
    return converted


def _convert(value: float, type: str) -> object:
    if type == "bfloat":
        return bfloat16_bits(np.array([value], np.float64)).tobytes()
    if not type.startswith("i"):
        return float(value)
    if value != int(value):
        raise ValueError(value)
    return int(value)
