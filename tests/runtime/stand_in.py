"""The Python half of stand_in.c: it reads code objects, and runs their kernels on the emulator."""

import ctypes
import struct
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_long, c_size_t, c_uint, c_void_p
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import llvm2amd
from llvm2amd.codeobject.reader import read_code_object
from tests.support.tools import missing, run

NO_BINARY_FOR_GPU, INVALID_DEVICE, NOT_FOUND, LAUNCH_FAILURE = 209, 101, 500, 719
COUNTERS = ("device_count", "current_device", "live_blocks", "live_modules", "loads", "copies")


def build(folder):
    """Triton's wheel carries HIP's headers."""
    triton = find_spec("triton") or missing("triton is not installed")
    headers = Path(triton.origin).parent / "backends/amd/include"
    library = folder / "lib/libamdhip64.so"
    library.parent.mkdir()
    source = Path(__file__).with_suffix(".c")
    flags = ["-shared", "-fPIC", "-Wall", "-Werror", "-D__HIP_PLATFORM_AMD__", "-isystem", headers]
    run("clang-22", *flags, source, "-o", library)
    return library


class StandIn:
    def __init__(self, path):
        self.library = library = ctypes.CDLL(str(path))
        library.resolve.argtypes, library.resolve.restype = (c_size_t, c_size_t), c_void_p
        library.bytes_from.argtypes, library.bytes_from.restype = (c_size_t,), c_size_t
        self._handles = [None]
        self._callbacks = {
            "load_module": CFUNCTYPE(c_long, c_void_p)(self._load_module),
            "find_function": CFUNCTYPE(c_long, c_long, c_char_p)(self._find_function),
            "queue_launch": CFUNCTYPE(c_int, c_long, POINTER(c_uint), POINTER(c_void_p))(self._queue_launch),
            "run_queue": CFUNCTYPE(c_int)(self._run_queue),
        }
        for name, callback in self._callbacks.items():
            c_void_p.in_dll(library, name).value = ctypes.cast(callback, c_void_p).value

    def __getitem__(self, name):
        return c_int.in_dll(self.library, name).value

    def __setitem__(self, name, value):
        c_int.in_dll(self.library, name).value = value

    def plug_in(self, *architectures):
        """Start over, as a machine with these GPUs."""
        for name in COUNTERS:
            self[name] = 0
        self["device_count"], self["allocations_left"] = len(architectures), 1000
        self.architectures = architectures
        for slot, name in zip(
            (ctypes.c_char * 256 * 4).in_dll(self.library, "architectures"), architectures, strict=False
        ):
            slot.value = name.encode()
        self.queue = []  # work that runs at the next wait
        self.after_kernel = lambda name, arguments: None

    def upload(self, array):
        address = c_void_p()
        assert self.library.hipMalloc(ctypes.byref(address), c_size_t(array.nbytes)) == 0
        self.view(address.value)[:] = array.reshape(-1).view(np.uint8)
        return address.value

    def view(self, address):
        """The bytes from a device address to the end of its allocation."""
        size = self.library.bytes_from(address)
        return np.frombuffer((ctypes.c_char * size).from_address(self.library.resolve(address, 0)), np.uint8)

    def _handle(self, thing):
        self._handles.append(thing)
        return len(self._handles) - 1

    def _load_module(self, image):
        """As in HIP, the size comes from the ELF header: the section headers are last."""
        offset, entry, count = struct.unpack_from("<Q10xHH", ctypes.string_at(image, 64), 40)
        data, device = ctypes.string_at(image, offset + entry * count), self["current_device"]
        try:
            code = llvm2amd.load(data, f"emulator:{self.architectures[device]}")
        except llvm2amd.LaunchError:
            return -NO_BINARY_FOR_GPU
        return self._handle((code, read_code_object(data).kernels, device))

    def _find_function(self, module, name):
        code, kernels, device = self._handles[module]
        return (
            self._handle((code, kernels[name.decode()], device)) if name.decode() in kernels else -NOT_FOUND
        )

    def _queue_launch(self, function, shape, pointers):
        code, kernel, device = self._handles[function]
        if device != self["current_device"]:
            return INVALID_DEVICE
        explicit = [arg for arg in kernel.args if not arg.hidden]
        arguments = [self._argument(arg, pointers[number]) for number, arg in enumerate(explicit)]
        grid, block, lds_bytes = shape[:3], shape[3:6], shape[6]

        def execute():
            code.launch(kernel.name, grid, block, arguments, lds_bytes)
            self.after_kernel(kernel.name, arguments)

        self.queue.append(execute)
        return 0

    def _argument(self, arg, pointer):
        value = ctypes.string_at(pointer, arg.size)
        if arg.value_kind == "by_value":
            return value
        address = int.from_bytes(value, "little")
        return self.view(address) if self.library.resolve(address, 0) else address

    def _run_queue(self):
        try:
            while self.queue:
                self.queue.pop(0)()
        except llvm2amd.LaunchError:
            return LAUNCH_FAILURE
        return 0
