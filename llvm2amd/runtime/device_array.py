"""`DeviceArray`: an array that stays on a GPU, or in the emulator's memory."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from llvm2amd.emulator.numbers import Array
from llvm2amd.runtime import dlpack, transfers
from llvm2amd.runtime.device import DEFAULT_STREAM, Device, Place
from llvm2amd.runtime.layout import Layout, Order, WouldCopyError, order_like
from llvm2amd.runtime.streams import Stream, StreamLike, given_stream, handle_on, stream_on


class Flags(dict[str, bool]):
    """As numpy's: `flags["C_CONTIGUOUS"]` or `flags.c_contiguous`."""

    def __getattr__(self, name: str) -> bool:
        if name.upper() not in self:
            raise AttributeError(name)
        return self[name.upper()]


class DeviceArray:
    """A strided view of memory on a device. docs/runtime.md describes it.

    Given a stream, a method queues its copy there. Otherwise it waits for the device, copies, and waits.
    """

    def __init__(
        self,
        device: Device,
        layout: Layout,
        owner: object,
        stream: Stream | None = None,
        writable: bool = True,
    ) -> None:
        self.device, self.layout, self.stream, self.writable = device, layout, stream, writable
        self._owner = owner  # keeps the memory alive
        # Plain attributes, since each launch reads them.
        self.address, self.shape, self.strides, self.dtype = layout
        self.ndim, self.size, self.itemsize = len(layout.shape), layout.size, layout.dtype.itemsize
        self.nbytes = self.size * self.itemsize
        self.order = "C" if layout.is_dense("C") else "F" if layout.is_dense("F") else "A"

    @classmethod
    def allocate(cls, device: Device, layout: Layout, stream: StreamLike = None) -> DeviceArray:
        """New memory for `layout`, whose address is 0."""
        low, high = layout.bounds
        memory = device.allocate(high - low, Place.DEVICE)
        return cls(device, layout._replace(address=memory.address - low), memory, given_stream(stream))

    def with_layout(self, layout: Layout) -> DeviceArray:
        """Another view of the same memory."""
        return DeviceArray(self.device, layout, self._owner, self.stream, self.writable)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape}, dtype={self.dtype}, device={self.device.name!r})"

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of no dimensions has no length")
        return self.shape[0]

    @property
    def flags(self) -> Flags:
        dense = self.layout.is_dense
        return Flags(C_CONTIGUOUS=dense("C"), F_CONTIGUOUS=dense("F"), WRITEABLE=self.writable)

    def is_c_contiguous(self) -> bool:
        return self.order == "C"

    def is_f_contiguous(self) -> bool:
        return self.layout.is_dense("F")

    @property
    def alloc_size(self) -> int:
        """The bytes from its lowest element to its highest."""
        low, high = self.layout.bounds
        return high - low

    @property
    def device_ctypes_pointer(self) -> ctypes.c_void_p:
        return ctypes.c_void_p(self.address)

    # Views

    def bind(self, stream: StreamLike = None) -> DeviceArray:
        """The same array with another `stream`."""
        handle_on(self.device, stream)
        return type(self)(self.device, self.layout, self._owner, given_stream(stream), self.writable)

    def reshape(self, *shape: Any, order: Order | Literal["A"] = "C") -> DeviceArray:
        chosen: Order = ("F" if self.order == "F" else "C") if order == "A" else order
        return self.with_layout(self.layout.reshape(shape[0] if len(shape) == 1 else shape, chosen))

    def ravel(self, order: Order | Literal["A"] = "C", stream: StreamLike = None) -> DeviceArray:
        return self.reshape(-1, order=order)

    def squeeze(self, axis: int | Sequence[int] | None = None, stream: StreamLike = None) -> DeviceArray:
        return self.with_layout(self.layout.squeeze(axis))

    def view(self, dtype: DTypeLike) -> DeviceArray:
        return self.with_layout(self.layout.view(dtype))

    def transpose(self, axes: Sequence[int] | None = None) -> DeviceArray:
        return self.with_layout(self.layout.transpose(axes))

    T = property(transpose)

    def split(self, section: int, stream: StreamLike = None) -> Iterator[DeviceArray]:
        """Views of `section` rows each. The last may have fewer."""
        return (self[start : start + section] for start in range(0, len(self), section))

    def __getitem__(self, index: object) -> Any:
        """A view, or the value of one number."""
        layout = self.layout.select(index)
        if layout.shape or any(each is ... for each in (index if isinstance(index, tuple) else [index])):
            return self.with_layout(layout)
        if layout.dtype.names:
            return DeviceRecord(self.device, layout, self._owner, self.stream, self.writable)
        return self.with_layout(layout).copy_to_host()[()]

    def __iter__(self) -> Iterator[Any]:
        if self.ndim == 1 and not self.dtype.names:
            return iter(np.asarray(self))
        return (self[index] for index in range(len(self)))

    # Copies

    def copy_to_host(self, ary: Array | None = None, stream: StreamLike = None) -> Any:
        """A new numpy array, or `ary` filled."""
        result = (
            np.empty(self.shape, self.dtype, order_like(self.shape, self.strides)) if ary is None else ary
        )
        self._check_matches(result)
        if not result.flags.writeable:
            raise ValueError("cannot copy to a read-only array")
        to = np.expand_dims(result.squeeze(), [axis for axis, length in enumerate(self.shape) if length == 1])
        self._transfer(stream, lambda handle: transfers.download(self.device, to, self.layout, handle))
        return result

    def copy_to_device(self, ary: ArrayLike | DeviceArray, stream: StreamLike = None) -> None:
        """Fill this from a host or device array of the same shape and dtype."""
        source = ary if isinstance(ary, DeviceArray) else np.asarray(ary)
        self._check_matches(source)
        self._fill(source.reshape(self.shape), stream)

    def __setitem__(self, index: object, value: ArrayLike | DeviceArray) -> None:
        self.setitem(index, value)

    def setitem(self, index: Any, value: ArrayLike | DeviceArray, stream: StreamLike = None) -> None:
        """`self[index] = value`, with numpy's broadcasting and conversions."""
        try:
            to = self.with_layout(self.layout.select(index))
        except WouldCopyError:  # a mask or a list of indices
            whole = self.copy_to_host()
            whole[index] = value
            return self._fill(whole, stream)
        if isinstance(value, DeviceArray) and (value.shape, value.dtype) == (to.shape, to.dtype):
            return to._fill(value, stream)
        converted = np.empty(to.shape, to.dtype, order_like(to.shape, to.strides))
        converted[...] = value
        return to._fill(converted, stream)

    def _fill(self, source: Array | DeviceArray, stream: StreamLike) -> None:
        if not self.writable:
            raise ValueError("cannot copy to a read-only array")
        if isinstance(source, DeviceArray) and source.device is self.device:
            layout = source.layout
            self._transfer(
                stream, lambda handle: transfers.copy_within(self.device, self.layout, layout, handle)
            )
        else:
            host = np.asarray(source)
            self._transfer(stream, lambda handle: transfers.upload(self.device, self.layout, host, handle))

    def _transfer(self, stream: StreamLike, queue: Callable[[int], None]) -> None:
        if given_stream(stream):
            queue(handle_on(self.device, stream))
        else:
            self.device.synchronize()
            queue(DEFAULT_STREAM)
            self.device.wait_for_stream(DEFAULT_STREAM)

    def _check_matches(self, other: Array | DeviceArray) -> None:
        """Axes of length 1 do not count, as in numba.cuda."""
        if other.dtype != self.dtype:
            raise TypeError(f"cannot copy between arrays of {self.dtype} and {other.dtype}")
        if [each for each in other.shape if each != 1] != [each for each in self.shape if each != 1]:
            raise ValueError(f"cannot copy between arrays of shapes {self.shape} and {other.shape}")

    # Other libraries

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a device array cannot be read on the host without a copy")
        return np.asarray(self.copy_to_host(), dtype)

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle holds the elements, and puts them on the default device."""
        from llvm2amd.runtime.creation import to_device

        return to_device, (self.copy_to_host(),)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """A `stream` of None promises that no work is pending, so an array without one waits here."""
        handle = int(self.stream or DEFAULT_STREAM)
        if handle == DEFAULT_STREAM:
            self.device.synchronize()
        return {
            "version": 3,
            "data": (self.address if self.size else 0, not self.writable),
            "shape": self.shape,
            "strides": None if self.order == "C" else self.strides,
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
            "stream": handle or None,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        """The emulator's memory is the host's."""
        return (dlpack.CPU, 0) if self.device.number is None else (dlpack.ROCM, self.device.number)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """The consumer's `stream` is made to wait for this array's."""
        own = self.__dlpack_device__()
        wanted = own if dl_device is None else tuple(dl_device)
        if wanted != own and (wanted[0] != dlpack.CPU or copy is False):
            raise BufferError(f"an array on {self.device.name} cannot be shared with DLPack device {wanted}")
        if wanted != own:
            return dlpack.write(
                Layout.of(host := self.copy_to_host()), host, True, (dlpack.CPU, 0), max_version
            )
        array = self
        if copy:
            array = DeviceArray.allocate(self.device, Layout.new(self.shape, self.dtype))
            array.copy_to_device(self)
        if stream != dlpack.NO_WAITING:
            Stream(self.device, handle=stream or DEFAULT_STREAM).wait(stream_on(self.device, self.stream))
        address = (self.device.host_address(array.address) if array.address else None) or array.address
        return dlpack.write(array.layout._replace(address=address), array, array.writable, own, max_version)


class DeviceRecord(DeviceArray):
    """One element of an array of records. Its fields can be read and written where they are."""

    def __getitem__(self, index: object) -> Any:
        return super().__getitem__(self._field(index))

    def setitem(self, index: Any, value: ArrayLike | DeviceArray, stream: StreamLike = None) -> None:
        super().setitem(self._field(index), value, stream)

    def __len__(self) -> int:
        return len(self.dtype.names or ())

    def copy_to_host(self, ary: Array | None = None, stream: StreamLike = None) -> Any:
        return super().copy_to_host(None if ary is None else np.asarray(ary), stream)[()]

    def _field(self, index: object) -> object:
        """As in a numpy record, a number counts fields."""
        return (self.dtype.names or ())[index] if isinstance(index, int | np.integer) else index
