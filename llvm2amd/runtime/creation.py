"""The functions that make device arrays, and host arrays that a device can reach."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from llvm2amd.emulator.numbers import Array
from llvm2amd.errors import LaunchError
from llvm2amd.runtime import devices
from llvm2amd.runtime.device import Place
from llvm2amd.runtime.device_array import DeviceArray, DeviceRecord
from llvm2amd.runtime.devices import DeviceLike
from llvm2amd.runtime.emulator import THE_EMULATOR
from llvm2amd.runtime.exchange import Foreign, UnusableArrayError, is_foreign, take
from llvm2amd.runtime.layout import Layout, Order, Shape, order_like
from llvm2amd.runtime.pinning import Shared, pin, pinned_for_now, shared_owner
from llvm2amd.runtime.streams import Stream, StreamLike, device_of, given_stream, stream_on
from llvm2amd.target.host import AUTO


def device_array(
    shape: Shape,
    dtype: DTypeLike = np.float64,
    strides: Shape | None = None,
    order: Order = "C",
    stream: StreamLike = None,
    *,
    device: DeviceLike = AUTO,
) -> DeviceArray:
    """A new array, not initialised."""
    return DeviceArray.allocate(device_of(stream, device), Layout.new(shape, dtype, strides, order), stream)


def device_array_like(
    ary: Array | DeviceArray, stream: StreamLike = None, *, device: DeviceLike = AUTO
) -> DeviceArray:
    """The same, with the shape, dtype and order of `ary`, and no gaps."""
    return device_array(ary.shape, ary.dtype, None, order_like(ary.shape, ary.strides), stream, device=device)


def to_device(
    obj: ArrayLike | DeviceArray,
    stream: StreamLike = None,
    copy: bool = True,
    to: DeviceArray | None = None,
    *,
    device: DeviceLike = AUTO,
) -> DeviceArray:
    """A device array like `obj`, or `to`, with the contents of `obj` unless `copy` is false.

    What is on the device already is not copied, except into `to`.
    """
    if isinstance(obj, DeviceArray) and to is None and device == AUTO:
        return obj
    where = device_of(stream, device) if to is None else to.device
    source = obj if isinstance(obj, np.ndarray) else shared(obj, stream_on(where, stream))
    if isinstance(source, DeviceArray) and source.device is where and to is None:
        return source
    source = np.asarray(obj) if source is None else source
    result = device_array_like(source, stream, device=where) if to is None else to
    if copy:
        result.copy_to_device(source, stream)
    if isinstance(obj, np.void) and obj.dtype.names and to is None:
        return DeviceRecord(where, result.layout, result, result.stream)
    return result


def as_device_array(obj: object, stream: StreamLike = None, *, device: DeviceLike = AUTO) -> DeviceArray:
    """A view of another library's array, or of a mapped or managed one. Later work on `stream` may use it."""
    if isinstance(obj, DeviceArray):
        return obj.bind(stream) if given_stream(stream) else obj
    consumer = stream_on(device_of(stream, device), stream)
    array = shared(obj, consumer)
    if array is None:
        raise TypeError(f"{type(obj).__name__} has neither __dlpack__ nor __cuda_array_interface__")
    if isinstance(array, DeviceArray):
        return array.bind(stream) if given_stream(stream) else array
    if consumer.device is not THE_EMULATOR:
        raise LaunchError(f"the array is on the host; to_device copies it to {consumer.device.name}")
    return DeviceArray(THE_EMULATOR, *pin(THE_EMULATOR, array), given_stream(stream), array.flags.writeable)


def share(value: object, stream: Stream) -> Array | DeviceArray | None:
    """`value` as the host's array or a device's, without a copy. It raises `UnusableArrayError`."""
    if isinstance(value, DeviceArray):
        return value
    if isinstance(value, np.ndarray):
        return value if (in_place := on_device(value)) is None else in_place
    if not is_foreign(value):
        return None
    found = take(value, stream)
    return from_foreign(found) if isinstance(found, Foreign) else found


def shared(value: object, stream: Stream) -> Array | DeviceArray | None:
    """The same, but it raises `LaunchError`."""
    try:
        return share(value, stream)
    except UnusableArrayError as error:
        raise LaunchError(f"the array {error}") from error.__cause__


def from_foreign(found: Foreign) -> DeviceArray:
    return DeviceArray(found.device, found.layout, found.owner, found.stream, found.writable)


def on_device(array: Array) -> DeviceArray | None:
    """The device's view of a mapped or managed array, or of any part of one."""
    owner = shared_owner(array)
    if owner is None or not owner.in_place or owner.memory.host_address is None:
        return None
    layout = Layout.of(array)._replace(
        address=owner.memory.address + array.ctypes.data - owner.memory.host_address
    )
    return DeviceArray(owner.device, layout, owner, getattr(array, "stream", None), array.flags.writeable)


class SharedArray(np.ndarray[Any, Any]):
    """A mapped or managed array. It differs from numpy's only in showing itself to other GPU libraries."""

    stream: Stream | None = None

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if (view := on_device(self)) is None:  # numpy gives copies the same class
            raise AttributeError("__cuda_array_interface__")
        return view.__cuda_array_interface__

    def __array_wrap__(self, array: Any, context: object = None, return_scalar: bool = False) -> Any:
        """What is computed from it is ordinary."""
        return array[()] if return_scalar else array


def pinned_array(
    shape: Shape,
    dtype: DTypeLike = np.float64,
    strides: Shape | None = None,
    order: Order = "C",
    *,
    device: DeviceLike = AUTO,
) -> Array:
    """A new numpy array, to and from which copies on a stream do not wait."""
    return _host_array(Layout.new(shape, dtype, strides, order), device, Place.PINNED, in_place=False)


def mapped_array(
    shape: Shape,
    dtype: DTypeLike = np.float64,
    strides: Shape | None = None,
    order: Order = "C",
    stream: StreamLike = None,
    *,
    device: DeviceLike = AUTO,
) -> Array:
    """A new numpy array that kernels use where it is, on the host."""
    return _shared_array(Layout.new(shape, dtype, strides, order), stream, device, Place.PINNED)


def managed_array(
    shape: Shape,
    dtype: DTypeLike = np.float64,
    strides: Shape | None = None,
    order: Order = "C",
    stream: StreamLike = None,
    *,
    device: DeviceLike = AUTO,
) -> Array:
    """A new numpy array that the driver moves to where it is used."""
    return _shared_array(Layout.new(shape, dtype, strides, order), stream, device, Place.MANAGED)


def _shared_array(layout: Layout, stream: StreamLike, device: DeviceLike, place: Place) -> Array:
    array = _host_array(layout, device_of(stream, device), place, in_place=True).view(SharedArray)
    array.stream = given_stream(stream)
    return array


def _host_array(layout: Layout, name: DeviceLike, place: Place, in_place: bool) -> Array:
    device, (low, high) = devices.device(name), layout.bounds
    memory = device.allocate(high - low, place)
    assert memory.host_address is not None
    return layout._replace(address=memory.host_address - low).host_view(
        Shared(device, memory, in_place), True
    )


@contextmanager
def pinned(
    *arrays: Array, stream: StreamLike = None, device: DeviceLike = AUTO
) -> Iterator[list[DeviceArray]]:
    """Pin numpy arrays for a `with` block. It gives the device's view of each, which is valid as long."""
    where = device_of(stream, device)
    with ExitStack() as stack:
        places = [stack.enter_context(pinned_for_now(where, array)) for array in arrays]
        yield [
            DeviceArray(where, layout, memory, given_stream(stream), array.flags.writeable)
            for (layout, memory), array in zip(places, arrays, strict=True)
        ]
