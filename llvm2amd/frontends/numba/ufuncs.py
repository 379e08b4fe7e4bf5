"""`numba.vectorize` and `numba.guvectorize` for the targets "amdgpu" and "cuda"."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial, update_wrapper
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import serialize, sigutils, types
from numba.np.numpy_support import as_dtype
from numba.np.ufunc import decorators, sigparse

from llvm2amd.frontends.numba.broadcasting import loop_kernel, run_loop
from llvm2amd.frontends.numba.decorator import jit
from llvm2amd.frontends.numba.dispatcher import Dispatcher, Function
from llvm2amd.frontends.numba.emit import TARGET
from llvm2amd.frontends.numba.host import device_array, to_device
from llvm2amd.frontends.numba.inspection import SignatureLike
from llvm2amd.frontends.numba.operands import choose_signature, loop_and_outputs, operand
from llvm2amd.runtime.device_array import DeviceArray
from llvm2amd.runtime.streams import StreamLike

_OPTIONS = frozenset({"nopython", "fastmath"})


class _Case(NamedTuple):
    """One signature. Each list has an item for each input and then each output."""

    signature: SignatureLike
    dtypes: list[np.dtype[Any]]
    ranks: list[int]  # of what the function takes; 0 is a number
    kernel: Dispatcher


class _Function(serialize.ReduceMixin):
    """numba's decorators make one, `add` its signatures, and return what `build_ufunc` gives."""

    __name__: str
    _inputs: Sequence[tuple[str, ...]]  # for each, the names of its core dimensions
    _outputs: Sequence[tuple[str, ...]]

    def __init__(self, function: Any, layout: str | None, options: Mapping[str, object]) -> None:
        self._function = getattr(function, "py_func", function)
        self._layout, self._options = layout, dict(options)
        self._cases: list[_Case] = []
        update_wrapper(self, self._function)
        count = self._function.__code__.co_argcount
        self._inputs, self._outputs = sigparse.parse_signature(layout) if layout else ([()] * count, [()])
        self.nin, self.nout = len(self._inputs), len(self._outputs)

    def add(self, signature: SignatureLike) -> None:
        args, result = sigutils.normalize_signature(signature)
        if self._layout and result not in (None, types.none):
            raise TypeError(
                f"guvectorized functions cannot return values: {signature} specifies {result} return type"
            )
        core = jit([signature], device=True, fastmath=self._options.get("fastmath"))(self._function)
        if not self._layout:
            args = [*args, types.Array(core.nopython_signatures[0].return_type, 1, "C")]
        dtypes = [as_dtype(each.dtype if isinstance(each, types.Array) else each) for each in args]
        ranks = [each.ndim if isinstance(each, types.Array) else 0 for each in args]
        layouts = [*self._inputs, *self._outputs]
        if (
            len(ranks) != len(layouts)
            or any(
                rank != len(names) and (rank, len(names)) != (1, 0)
                for rank, names in zip(ranks, layouts, strict=True)
            )
            or not all(ranks[self.nin :])
        ):
            raise TypeError(f"the signature {signature} does not fit the layout {self._layout}")
        self._cases.append(_Case(signature, dtypes, ranks, loop_kernel(core, returns=not self._layout)))

    def disable_compile(self) -> None:
        """Only the signatures that were added are ever taken."""

    def build_ufunc(self) -> _Function:
        return self

    def _reduce_states(self) -> dict[str, object]:
        signatures = [case.signature for case in self._cases]
        return {
            "function": self._function,
            "layout": self._layout,
            "options": self._options,
            "cases": signatures,
        }

    @classmethod
    def _rebuild(cls, cases: list[SignatureLike], **made_of: Any) -> _Function:
        result = cls(**made_of)
        for signature in cases:
            result.add(signature)
        return result

    def __call__(self, *args: object, out: Any = None, stream: StreamLike = None) -> Any:
        """The results are on the device if any argument is, and else on the host."""
        given = [None if each is None else operand(each, stream) for each in self._given_outputs(args, out)]
        inputs = [operand(each, stream) for each in args[: self.nin]]
        case = self._cases[choose_signature(self.__name__, [each.dtypes for each in self._cases], inputs)]
        loop, shapes = loop_and_outputs(self._inputs, self._outputs, [np.shape(each) for each in inputs])
        outputs = list(map(partial(_output, stream), given, shapes, case.dtypes[self.nin :]))
        safe = [_apart_from(outputs, each, stream) for each in inputs]
        values = [*map(partial(_input, stream), safe, case.dtypes, case.ranks), *outputs]
        ranks = map(len, (*self._inputs, *self._outputs))
        run_loop(case.kernel, loop, list(zip(values, ranks, case.ranks, strict=True)), stream)
        stays = any(isinstance(each, DeviceArray) for each in inputs)
        results = tuple(map(partial(_result, stays), given, outputs))
        return results[0] if self.nout == 1 else results

    def _given_outputs(self, args: Sequence[object], out: Any) -> Sequence[object]:
        if len(args) not in (self.nin, self.nin + self.nout):
            raise TypeError(
                f"this {'gufunc' if self._layout else 'ufunc'} accepts {self.nin} positional arguments, or "
                f"{self.nin + self.nout} positional arguments with its outputs. "
                f"Got {len(args)} positional argument{'s' * (len(args) != 1)}."
            )
        if out is None:
            return args[self.nin :] or [None] * self.nout
        if len(args) > self.nin:
            raise ValueError("cannot specify argument 'out' as both positional and keyword")
        outputs = out if isinstance(out, tuple | list) else [out]
        if len(outputs) != self.nout:
            raise ValueError(f"{self.__name__} has {self.nout} outputs, but out has {len(outputs)}")
        return outputs

    def reduce(self, array: object, stream: StreamLike = None) -> Any:
        """Fold an array of one dimension, by combining neighbours. The function must be associative."""
        if self._layout or self.nin != 2:
            raise TypeError("only an elementwise function of two arguments can reduce")
        values = to_device(operand(array, stream), stream)
        if values.ndim != 1 or not values.size:
            raise TypeError(
                f"only an array of one dimension and some elements can be reduced, not {values.shape}"
            )
        left_over = []
        while len(values) > 1:
            left_over += [values[-1:]] * (len(values) % 2)
            values = self(values[:-1:2], values[1::2], stream=stream)
        for last in reversed(left_over):
            values = self(values, last, stream=stream)
        return values[0]


def _apart_from(outputs: list[DeviceArray], value: Any, stream: StreamLike) -> Any:
    """A copy, if one work-item could overwrite what another has yet to read."""
    if isinstance(value, DeviceArray):
        low, high = value.layout.bounds
        others = [each.layout.bounds for each in outputs if each.layout != value.layout]
        if any(low < end and start < high for start, end in others):
            return to_device(value, stream, to=device_array(value.shape, value.dtype, stream=stream))
    return value


def _input(stream: StreamLike, value: Any, dtype: np.dtype[Any], rank: int) -> object:
    if isinstance(value, DeviceArray):
        return value
    array = np.asarray(value, dtype, order="C")
    return array[()] if not (array.ndim or rank or dtype.names) else to_device(array, stream)


def _output(stream: StreamLike, given: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> DeviceArray:
    """A host array is copied there too, since the function may read its outputs or leave parts of them."""
    if given is None:
        return device_array(shape, dtype, stream=stream)
    if [each for each in np.shape(given) if each != 1] != [each for each in shape if each != 1]:
        raise ValueError(f"the output needs the shape {shape}, but has {np.shape(given)}")
    if isinstance(given, DeviceArray) and given.dtype != dtype:
        raise TypeError(f"the output needs the dtype {dtype}, but has {given.dtype}")
    if isinstance(given, DeviceArray):
        return given.reshape(shape)
    if not isinstance(given, np.ndarray) or not np.can_cast(dtype, given.dtype, "same_kind"):
        raise TypeError(f"the output must be an array that can hold {dtype}")
    with np.errstate(all="ignore"):  # It may not be initialised.
        return to_device(np.asarray(given, dtype, order="C").reshape(shape), stream)


def _result(stays: bool, given: Any, output: DeviceArray) -> object:
    if isinstance(given, np.ndarray):
        given[...] = output.copy_to_host().reshape(given.shape)
    if given is not None:
        return given
    return output if stays else output.copy_to_host()[()]


def _vectorize(function: Function, *, targetoptions: Mapping[str, object], **others: object) -> _Function:
    if unknown := sorted(targetoptions.keys() - _OPTIONS):
        raise KeyError(f"Unrecognized options: {', '.join(unknown)}")
    if "nopython" in targetoptions:
        warnings.warn("nopython kwarg for cuda target is redundant", RuntimeWarning, stacklevel=4)
    return _Function(function, None, targetoptions)


def _guvectorize(
    function: Function, layout: str, *, targetoptions: Mapping[str, object], **others: object
) -> _Function:
    if unknown := sorted(targetoptions.keys() - _OPTIONS):
        raise TypeError(f"The following target options are not supported: {', '.join(unknown)}")
    if not targetoptions.get("nopython", True):
        raise TypeError("nopython flag must be True")
    return _Function(function, layout, targetoptions)


def _register(registry: Any, ours: Callable[..., _Function]) -> None:
    """The target "cuda" stays NVIDIA's only while `numba.cuda` is theirs and has a GPU."""
    find_theirs = registry.ondemand.pop("cuda", None)
    theirs = registry.pop("cuda", None)

    def either(*args: object, **keywords: object) -> object:
        from numba import cuda

        chosen = ours if cuda.jit is jit or not cuda.is_available() else theirs or find_theirs()
        return chosen(*args, **keywords)

    registry["cuda"], registry[TARGET] = either, ours


_register(decorators.Vectorize.target_registry, _vectorize)
_register(decorators.GUVectorize.target_registry, _guvectorize)


def vectorize(*args: object, target: str = TARGET, **options: object) -> Any:
    """`numba.vectorize`, for the GPU unless another target is named."""
    return numba.vectorize(*args, target=TARGET if target == "cuda" else target, **options)


def guvectorize(*args: object, target: str = TARGET, **options: object) -> Any:
    """Likewise."""
    return numba.guvectorize(*args, target=TARGET if target == "cuda" else target, **options)
