"""The calls that we make to HIP, through AMD's hip-python. A failure is a `LaunchError`."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from llvm2amd.errors import CompileError, LaunchError
from llvm2amd.target.processors import Target, find_target

_BINDINGS = "rocm.bindings.hip"
_NULL_STREAM = None


class Gpu(NamedTuple):
    number: int
    product: str
    target: Target

    @property
    def name(self) -> str:
        """As `launch` takes it."""
        return f"hip:{self.number}"

    @contextmanager
    def selected(self) -> Iterator[None]:
        """Other libraries rely on the thread's current device, so it is put back."""
        previous = _call("hipGetDevice")
        _call("hipSetDevice", self.number)
        try:
            yield
        finally:
            _attempt("hipSetDevice", previous)


def find_gpu(number: int | None = None) -> Gpu:
    """The GPU with this number, or the thread's current one."""
    if problem := _why_no_gpu():
        raise LaunchError(f"no AMD GPU was found ({problem})")
    return _describe(_call("hipGetDevice") if number is None else number)


class Module:
    """A code object on a GPU, until this is dropped."""

    def __init__(self, gpu: Gpu, data: bytes) -> None:
        self.gpu = gpu
        self._data = data  # HIP may read it again later
        with gpu.selected():
            self._handle = _call("hipModuleLoadData", data)
        self._functions: dict[str, object] = {}
        # HIP tears itself down at exit, in an order that is not ours to choose.
        weakref.finalize(self, _attempt, "hipModuleUnload", self._handle).atexit = False

    def start(
        self, kernel: str, grid: Sequence[int], block: Sequence[int], args: Sequence[bytes], dynamic_lds: int
    ) -> None:
        """Queue a launch on the selected GPU. HIP places each argument, and adds the hidden ones."""
        if kernel not in self._functions:
            self._functions[kernel] = _call("hipModuleGetFunction", self._handle, kernel.encode())
        values = [ctypes.create_string_buffer(each) for each in args]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        shape = (*grid, *block, dynamic_lds)
        _call(
            "hipModuleLaunchKernel",
            self._functions[kernel],
            *shape,
            _NULL_STREAM,
            ctypes.addressof(pointers),
            None,
        )


@contextmanager
def allocation(size: int) -> Iterator[int]:
    """The address of memory on the selected GPU."""
    address = int(_call("hipMalloc", max(size, 1)))
    try:
        yield address
    finally:
        _attempt("hipFree", address)


def copy_to_gpu(address: int, host_address: int, size: int) -> None:
    _call("hipMemcpyHtoD", address, host_address, size)


def copy_from_gpu(host_address: int, address: int, size: int) -> None:
    _call("hipMemcpyDtoH", host_address, address, size)


def synchronize() -> None:
    """Wait for every stream of the selected GPU."""
    _call("hipDeviceSynchronize")


@cache
def _why_no_gpu() -> str:
    try:
        return "" if _call("hipGetDeviceCount") else "HIP lists none"
    except ImportError:
        return "hip-python is not installed; the extra llvm2amd[hip] brings it"
    except LaunchError as error:
        return str(error)


@cache
def _describe(number: int) -> Gpu:
    count = _call("hipGetDeviceCount")
    if number >= count:
        raise LaunchError(f"there is no hip:{number}; HIP lists {count} GPU{'s' * (count != 1)}")
    properties = _call("hipGetDeviceProperties", number)
    try:
        return Gpu(number, properties.name, find_target(properties.gcnArchName))
    except CompileError as error:
        raise LaunchError(f"hip:{number} ({properties.name}): {error}") from None


def _attempt(function: str, *args: object) -> tuple[Any, ...]:
    """The status, then the results. Cleaning up ignores them, so as not to hide the first failure."""
    try:
        return tuple(getattr(import_module(_BINDINGS), function)(*args))
    except RuntimeError as error:  # The bindings load the library, and each function, on first use.
        raise LaunchError(f"cannot use HIP's library: {error}") from None


def _call(function: str, *args: object) -> Any:
    status, *results = _attempt(function, *args)
    if status.value:
        raise LaunchError(f"{function} failed with {status.name}")
    return results[0] if results else None
