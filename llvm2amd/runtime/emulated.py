"""A launch on the emulator: what a GPU's runtime would do around the dispatch."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from llvm2amd.codeobject.reader import Image, Kernel
from llvm2amd.emulator import scheduler
from llvm2amd.emulator.dispatch import Dispatch, Shape, Size, map_queue
from llvm2amd.emulator.fault import Fault
from llvm2amd.emulator.memory import PRIVATE_APERTURE, SHARED_APERTURE, AddressSpace, Region, poisoned
from llvm2amd.emulator.numbers import Array
from llvm2amd.emulator.program import Program
from llvm2amd.errors import LaunchError
from llvm2amd.runtime.arguments import pack_arguments
from llvm2amd.runtime.hostcall import Hostcalls
from llvm2amd.runtime.printf_buffer import PrintfBuffer
from llvm2amd.target.abi import KernelArg
from llvm2amd.target.occupancy import align_up

_KERNARG_ALIGNMENT = 16  # compilers may read up to the next multiple


class _Buffers:
    """The arrays of a launch. A kernel works on an array's own memory, unless that has gaps."""

    def __init__(self, memory: AddressSpace) -> None:
        self._memory = memory
        self._addresses: dict[int, int] = {}
        self._copies: list[tuple[Array, Array]] = []

    def upload(self, name: str, array: Array) -> int:
        if id(array) not in self._addresses:
            dense = array if array.flags.c_contiguous else np.ascontiguousarray(array)
            if dense is not array and array.flags.writeable:
                self._copies.append((array, dense))
            data = np.asarray(dense).reshape(-1).view(np.uint8)
            self._addresses[id(array)] = self._memory.map(
                name, data, 0 if array.flags.writeable else len(data)
            ).base
        return self._addresses[id(array)]

    def download(self) -> None:
        for array, dense in self._copies:
            array[...] = dense


def run_emulated(
    image: Image,
    kernel: Kernel,
    grid: Size,
    block: Size,
    args: Iterable[object],
    dynamic_lds: int,
    limit: int,
) -> tuple[str, scheduler.Totals]:
    """Return what the kernel printed, and what it cost."""
    try:
        return _run(
            image, kernel, Shape(grid, block, _lds_bytes(kernel, dynamic_lds)), args, dynamic_lds, limit
        )
    except Fault as fault:
        raise LaunchError(f"kernel {kernel.name}: {fault}") from None


def _first_dynamic_lds(kernel: Kernel) -> int:
    alignment = max((arg.pointee_align or 1 for arg in kernel.args), default=1)
    return align_up(kernel.descriptor.group_segment_fixed_size, alignment)


def _lds_bytes(kernel: Kernel, dynamic_lds: int) -> int:
    size = (
        _first_dynamic_lds(kernel) + dynamic_lds
        if dynamic_lds
        else kernel.descriptor.group_segment_fixed_size
    )
    if size > kernel.target.lds_bytes:
        raise Fault(
            f"{size} bytes of LDS are more than the {kernel.target.lds_bytes} that {kernel.target.name} has"
        )
    return size


def _run(
    image: Image, kernel: Kernel, shape: Shape, args: Iterable[object], dynamic_lds: int, limit: int
) -> tuple[str, scheduler.Totals]:
    memory = AddressSpace()
    program, buffers, queue = Program(image, kernel, memory), _Buffers(memory), map_queue(memory)
    hidden = _hidden_values(shape) | {"queue_ptr": queue, "dynamic_lds_size": dynamic_lds}
    kinds = {arg.value_kind for arg in kernel.args}
    printers: list[Hostcalls | PrintfBuffer] = []
    if "hidden_hostcall_buffer" in kinds:
        printers.append(hostcalls := Hostcalls(memory))
        hidden["hostcall_buffer"], program.interrupt = hostcalls.address, hostcalls.serve
    if "hidden_printf_buffer" in kinds:
        printers.append(buffer := PrintfBuffer(memory, image.printf_formats))
        hidden["printf_buffer"] = buffer.address
    explicit = pack_arguments(kernel, args, buffers.upload, _first_dynamic_lds(kernel))
    kernarg = _map_arguments(memory, kernel, explicit, hidden)
    totals = scheduler.run(Dispatch(program, shape, kernarg, queue), limit)
    buffers.download()
    return b"".join(printer.output() for printer in printers).decode(errors="replace"), totals


def _hidden_values(shape: Shape) -> dict[str, int]:
    """By the name that follows `hidden_`. The others are zero."""
    values = {
        "grid_dims": shape.dimensions,
        "shared_base": SHARED_APERTURE >> 32,
        "private_base": PRIVATE_APERTURE >> 32,
    }
    for axis, groups, items in zip("xyz", shape.grid, shape.block, strict=True):
        values |= {f"block_count_{axis}": groups, f"group_size_{axis}": items}
    return values


def _map_arguments(
    memory: AddressSpace, kernel: Kernel, explicit: dict[KernelArg, bytes], hidden: dict[str, int]
) -> Region:
    """What the metadata does not list is poison, since a runtime would not fill it in."""
    data = poisoned(align_up(kernel.kernarg_size, _KERNARG_ALIGNMENT))
    for arg in kernel.args:
        value = hidden.get(arg.value_kind.removeprefix("hidden_"), 0) % (1 << 8 * arg.size)
        packed = value.to_bytes(arg.size, "little") if arg.hidden else explicit[arg]
        data[arg.offset : arg.offset + arg.size] = np.frombuffer(packed, np.uint8)
    return memory.map("the kernel arguments", data, len(data))
