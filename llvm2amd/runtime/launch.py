"""Run a kernel of a code object, whoever compiled it."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import SupportsBytes

from llvm2amd.codeobject.reader import Image, Kernel, read_code_object
from llvm2amd.emulator.dispatch import Size
from llvm2amd.errors import LaunchError
from llvm2amd.runtime.emulated import run_emulated
from llvm2amd.target.processors import MAX_WORKGROUP_SIZE

DEFAULT_MAX_INSTRUCTIONS = 50_000_000
_MAX_WORKITEMS = 2**32 - 1  # along one axis
_MAX_PACKED_WORKGROUPS = 2**16  # along y or z, where their ids share one register


@dataclass(frozen=True)
class LaunchResult:
    stdout: str  # what the kernel printed
    instructions: int  # executed by all waves, without waits, delay hints and clauses
    cycles: int  # by the emulator's model, summed over the waves
    opcodes: Mapping[str, int] = field(repr=False)  # how often each was executed, by canonical name


def launch(
    code: SupportsBytes | bytes | bytearray | memoryview,
    kernel: str,
    grid: int | Sequence[int],
    block: int | Sequence[int],
    args: Sequence[object] = (),
    dynamic_lds: int = 0,
    device: str = "emulator",
    max_instructions: int = DEFAULT_MAX_INSTRUCTIONS,
) -> LaunchResult:
    """Run `kernel` on `grid` workgroups of `block` work-items each.

    `args` are numpy arrays, which are updated in place, and Python or numpy scalars. Anything
    wrong with them, or with what the kernel does, raises `LaunchError`.
    """
    if device != "emulator":
        raise LaunchError(f"unknown device {device!r}; the only one is 'emulator'")
    if not isinstance(code, SupportsBytes | bytearray | memoryview):
        raise LaunchError(f"code must be a code object or its bytes, not {type(code).__name__}")
    image = read_code_object(bytes(code))
    found = _find_kernel(image, kernel)
    groups, items = _size("grid", grid), _size("block", block)
    _check_shape(found, groups, items)
    dynamic_lds, limit = _count("dynamic_lds", dynamic_lds), _count("max_instructions", max_instructions)
    stdout, totals = run_emulated(image, found, groups, items, args, dynamic_lds, limit)
    return LaunchResult(stdout, *totals)


def _find_kernel(image: Image, name: str) -> Kernel:
    if not isinstance(name, str) or name not in image.kernels:
        raise LaunchError(
            f"no kernel is called {name!r}; the code object has: {', '.join(image.kernels) or 'none'}"
        )
    return image.kernels[name]


def _count(what: str, value: int) -> int:
    if not hasattr(value, "__index__") or value < 0:
        raise LaunchError(f"{what} must be an integer that is not negative, not {value!r}")
    return operator.index(value)


def _size(what: str, value: int | Sequence[int]) -> Size:
    problem = LaunchError(f"{what} must be one to three positive integers, not {value!r}")
    try:
        sizes = [operator.index(each) for each in (value if isinstance(value, Iterable) else [value])]
    except TypeError:
        raise problem from None
    if not 1 <= len(sizes) <= 3 or min(sizes) < 1:
        raise problem
    x, y, z = sizes + [1] * (3 - len(sizes))
    return x, y, z


def _check_shape(kernel: Kernel, grid: Size, block: Size) -> None:
    limit, required = min(kernel.max_workgroup_size, MAX_WORKGROUP_SIZE), kernel.required_workgroup_size
    if math.prod(block) > limit:
        raise LaunchError(f"kernel {kernel.name}: block {block} is more than its limit of {limit} work-items")
    if required and block != required:
        raise LaunchError(f"kernel {kernel.name}: block {block} is not the {required} that it requires")
    too_many = kernel.target.has("architected_sgprs") and max(grid[1:]) > _MAX_PACKED_WORKGROUPS
    if too_many or any(groups * items > _MAX_WORKITEMS for groups, items in zip(grid, block, strict=True)):
        raise LaunchError(f"kernel {kernel.name}: grid {grid} is more than {kernel.target.name} can dispatch")
