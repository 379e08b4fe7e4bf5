"""A launch on a GPU: copy the host's arrays over, run, wait, and copy them back."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack

import numpy as np

from llvm2amd.codeobject.reader import Kernel
from llvm2amd.emulator.dispatch import Size
from llvm2amd.emulator.numbers import Array
from llvm2amd.errors import LaunchError
from llvm2amd.runtime import hip
from llvm2amd.runtime.arguments import Arguments, lds_bytes
from llvm2amd.runtime.arrays import DeviceArray


def run_on_gpu(
    module: hip.Module, kernel: Kernel, grid: Size, block: Size, args: Iterable[object], dynamic_lds: int
) -> None:
    arguments = Arguments(kernel, args)
    lds_bytes(kernel, dynamic_lds)  # refuses too many
    try:
        _check(module.gpu, kernel, arguments.on_gpu)
        with module.gpu.selected(), ExitStack() as allocations:
            addresses = _upload(list(arguments.on_host.values()), allocations)
            hip.synchronize()  # What is already on the GPU may still be being written, on any stream.
            packed = arguments.pack(lambda _, array: addresses[id(array)])
            module.start(kernel.name, grid, block, list(packed.values()), dynamic_lds)
            hip.synchronize()
            _download(arguments.on_host, addresses)
    except LaunchError as error:
        raise LaunchError(f"kernel {kernel.name}: {error}") from None
    arguments.write_back()


def _check(gpu: hip.Gpu, kernel: Kernel, arrays: dict[str, DeviceArray]) -> None:
    if any(arg.value_kind == "dynamic_shared_pointer" for arg in kernel.args):
        raise LaunchError("only the emulator passes a pointer to LDS; for HIP, use an external LDS variable")
    for label, array in arrays.items():
        if array.gpu not in (None, gpu.number):
            raise LaunchError(f"{label} is on hip:{array.gpu}, but the launch is on {gpu.name}")


def _upload(arrays: list[Array], allocations: ExitStack) -> dict[int, int]:
    """The address on the GPU for the id of each array. Arrays that overlap here overlap there too."""
    addresses: dict[int, int] = {}
    for start, end, members in _overlapping(arrays):
        base = allocations.enter_context(hip.allocation(end - start))
        if end > start:
            hip.copy_to_gpu(base, start, end - start)
        addresses |= {id(array): base + array.ctypes.data - start for array in members}
    return addresses


def _download(arrays: dict[str, Array], addresses: dict[int, int]) -> None:
    """A store to a read-only array must not vanish. Those come last, as they may view a writable one."""
    for label, array in sorted(arrays.items(), key=lambda item: not item[1].flags.writeable):
        result = array if array.flags.writeable else np.empty_like(array)
        if array.nbytes:
            hip.copy_from_gpu(result.ctypes.data, addresses[id(array)], array.nbytes)
        if result is not array and result.tobytes() != array.tobytes():
            raise LaunchError(f"it changed read-only memory in {label}")


def _overlapping(arrays: list[Array]) -> list[tuple[int, int, list[Array]]]:
    """Each stretch of the host's memory, with the arrays that cover it."""
    stretches: list[tuple[int, int, list[Array]]] = []
    for array in sorted(arrays, key=lambda array: array.ctypes.data):
        start, end = array.ctypes.data, array.ctypes.data + array.nbytes
        members: list[Array] = []
        if stretches and start < stretches[-1][1]:
            start, earlier_end, members = stretches.pop()
            end = max(end, earlier_end)
        stretches.append((start, end, [*members, array]))
    return stretches
