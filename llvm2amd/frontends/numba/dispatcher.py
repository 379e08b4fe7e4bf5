"""The object that `jit` makes of a function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, NoReturn
from weakref import WeakKeyDictionary

import numba
from numba.core import dispatcher, errors, sigutils, typeinfer, types
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.target_extension import dispatcher_registry, jit_registry, target_override
from numba.core.typing import Signature

from llvm2amd.frontends.numba.builds import Settings
from llvm2amd.frontends.numba.context import AMDGPU
from llvm2amd.frontends.numba.disk_cache import Stored, cache_for
from llvm2amd.frontends.numba.emit import TARGET
from llvm2amd.frontends.numba.host import as_cuda_array, is_on_device
from llvm2amd.frontends.numba.inspection import ArgumentTypes, Inspection, SignatureLike
from llvm2amd.frontends.numba.kernel import Kernel
from llvm2amd.frontends.numba.launching import Launch, Plan
from llvm2amd.frontends.numba.parameters import parameter_for
from llvm2amd.frontends.numba.pipeline import Compiler, Descriptor

Function = Callable[..., object]

DEFAULT_BLOCK = 256
_PORTABLE_OPTIONS = ("fastmath", "forceinline", "inline")


class Dispatcher(Inspection, dispatcher.Dispatcher):
    """A kernel or a device function. numba's base class compiles it once for each list of argument types."""

    targetdescr = Descriptor(TARGET)
    _can_compile: bool  # false once `restrict` has fixed the signatures
    _adopted: ClassVar[WeakKeyDictionary[dispatcher.Dispatcher, Dispatcher]] = WeakKeyDictionary()

    def __init__(
        self,
        function: Function,
        options: Mapping[str, object],
        *,
        device: bool = True,
        cache: bool = False,
        settings: Settings = Settings(),  # noqa: B008  it is immutable
    ) -> None:
        super().__init__(function, targetoptions=dict(options), pipeline_class=Compiler)
        self._device, self._settings = device, settings
        self._disk = cache_for(function) if cache and not device else None
        self.extensions: list[Any] = []  # Each may replace an argument, in `prepare_args`.
        self.specialized, self.last_launch = False, None
        self.specializations: dict[ArgumentTypes, Dispatcher] = {}
        self.plans: dict[Hashable, Plan] = {}

    @classmethod
    def adopt(cls, other: dispatcher.Dispatcher) -> Dispatcher:
        """The device function for one that was decorated for another target, as by `numba.njit`."""
        if isinstance(other, cls):
            return other
        if other not in cls._adopted:
            cls._adopted[other] = _jit_for_numba(**other.targetoptions)(other.py_func)
            cls._adopted[other].locals.update(other.locals)
        return cls._adopted[other]

    def _reduce_states(self) -> dict[str, Any]:
        """What numba pickles, and gives to `_rebuild`."""
        return {
            "function": self.py_func,
            "options": self.targetoptions,
            "signatures": [] if self._can_compile else self.nopython_signatures,
            "specialized": self.specialized,
            "extensions": self.extensions,
            "device": self._device,
            "cache": self._disk is not None,
            "settings": self._settings,
        }

    @classmethod
    def _rebuild(
        cls,
        signatures: list[SignatureLike],
        specialized: bool,
        extensions: Sequence[Any] = (),
        **made_of: Any,
    ) -> Dispatcher:
        result = cls(**made_of).restrict(signatures, specialized)
        result.extensions += extensions
        return result

    def restrict(self, signatures: list[SignatureLike], specialized: bool = False) -> Dispatcher:
        """Type the function now for these signatures, if there are any, and for no others later."""
        with typeinfer.register_dispatcher(self):  # so that it can call itself before its name is bound
            for signature in signatures:
                self._load_or_compile(signature)
        self.disable_compile(bool(signatures))
        self.specialized = specialized
        return self

    def specialize(self, *args: object) -> Dispatcher:
        """A kernel for only the types of these arguments. A numba type stands for a value of that type."""
        if self.specialized:
            raise RuntimeError("Dispatcher already specialized")
        argument_types = tuple(
            each if isinstance(each, types.Type) else self.type_of(str(index), each)
            for index, each in enumerate(args)
        )
        if argument_types not in self.specializations:
            states: dict[str, Any] = self._reduce_states() | {
                "signatures": [argument_types],
                "specialized": True,
            }
            self.specializations[argument_types] = self._rebuild(**states)
            self.specializations[argument_types].extensions = self.extensions
        return self.specializations[argument_types]

    # Compiling

    def compile(self, sig: SignatureLike) -> object:
        with target_override(TARGET):
            super().compile(sig)
        return self.get_overload(sig)

    def get_overload(self, sig: SignatureLike) -> object:
        """The key under which a caller finds the function's code."""
        kernel = self.overloads[tuple(sigutils.normalize_signature(sig)[0])]
        _ = kernel.lowered
        return kernel.entry_point

    def add_overload(self, cres: CompileResult) -> None:
        self._add(cres.signature, lambda: cres)

    def _add(
        self, signature: Signature, lower: Callable[[], CompileResult], stored: Stored | None = None
    ) -> None:
        save = partial(self._disk.save_overload, self._disk_key(signature.args)) if self._disk else None
        kernel = Kernel(self.targetctx, signature, lower, self._settings, save, stored)
        self.overloads[tuple(signature.args)] = kernel

    def _disk_key(self, argument_types: ArgumentTypes) -> object:
        """It holds no class of ours, since numba's CPU target reads the same index."""
        return tuple(argument_types), tuple(self._settings), tuple(sorted(self.targetoptions.items()))

    @global_compiler_lock
    def _load_or_compile(self, sig: SignatureLike) -> None:
        key = self._disk_key(sigutils.normalize_signature(sig)[0])
        if stored := self._disk and self._disk.load_overload(key, self.targetctx):
            self._cache_hits[sig] += 1
            self._add(stored.signature, partial(_lower, self._compiler, stored.signature), stored)
        else:
            self.compile(sig)

    @property
    def stats(self) -> object:
        return super().stats._replace(cache_path=self._disk and self._disk.cache_path)

    @global_compiler_lock
    def recompile(self) -> None:
        """Type every signature again, with today's values of the globals."""
        open_to_more = self._can_compile
        signatures = list(self.overloads) if open_to_more else self.nopython_signatures
        # We cannot tell when a function of another target is recompiled, so our copies are made again too.
        for each in (self, *self._adopted.values()):
            each._make_finalizer()()
            each._reset_overloads()
            each.plans.clear()
        if self._disk:
            self._disk.flush()
        self._can_compile, self.last_launch = True, None
        try:
            for signature in signatures:
                self.compile(signature)
        finally:
            self._can_compile = open_to_more

    # Launching

    def __call__(self, *args: object, **keywords: object) -> NoReturn:
        if self._device:
            raise TypeError(f"{self.__name__} is a device function, which only a kernel can call")
        raise ValueError(f"a kernel needs a launch configuration: {self.__name__}[blocks, threads](...)")

    def __getitem__(self, configuration: tuple[object, ...]) -> Launch:
        if not isinstance(configuration, tuple) or not 2 <= len(configuration) <= 4:
            raise ValueError("a launch configuration is [blocks, threads, stream=0, shared_bytes=0]")
        return Launch(self, configuration)

    def configure(self, griddim: object, blockdim: object, stream: object = 0, sharedmem: int = 0) -> Launch:
        return self[griddim, blockdim, stream, sharedmem]

    def forall(self, ntasks: int, tpb: int = 0, stream: object = 0, sharedmem: int = 0) -> Function:
        """A launch with at least `ntasks` threads."""
        if ntasks < 0:
            raise ValueError(f"cannot launch {ntasks} threads")
        block = tpb or min(DEFAULT_BLOCK, self._settings.max_threads or DEFAULT_BLOCK)
        return self[-(-ntasks // block), block, stream, sharedmem] if ntasks else lambda *args: None

    def bind_arguments(self, args: tuple[object, ...], named: dict[str, object]) -> dict[str, object]:
        bound = self._compiler.pysig.bind(*args, **named)
        bound.apply_defaults()
        return dict(bound.arguments)

    def takes_exactly(self, count: int) -> bool:
        """Whether so many arguments leave none to a default."""
        parameters = self._compiler.pysig.parameters.values()
        return count >= sum(each.kind != inspect.Parameter.VAR_POSITIONAL for each in parameters)

    def type_of(self, name: str, value: object) -> types.Type:
        try:
            if isinstance(value, dispatcher.Dispatcher):
                value = self.adopt(value)
            type_ = numba.typeof(as_cuda_array(value, sync=False) if is_on_device(value) else value)
            parameter_for(self.targetctx, type_)
            self.targetctx.get_value_type(type_)
        except NotImplementedError as error:  # numba has no model of the type
            raise errors.TypingError(
                f"argument {name} of {self.__name__}: {error} is not supported"
            ) from None
        except (ValueError, errors.TypingError, errors.NumbaNotImplementedError) as error:
            raise errors.TypingError(f"argument {name} of {self.__name__}: {error}") from None
        return type_

    def kernel_for(self, argument_types: ArgumentTypes) -> Kernel:
        if self._device:
            raise TypeError(f"{self.__name__} is a device function, which cannot be launched")
        with global_compiler_lock:
            if argument_types not in self.overloads and self._can_compile:
                self._load_or_compile(argument_types)
            return self.overloads.get(argument_types) or self.overloads[self._best_match(argument_types)]

    def _best_match(self, argument_types: ArgumentTypes) -> ArgumentTypes:
        known = self.nopython_signatures
        # An integer is taken for a pointer.
        cases = {
            types.none(
                *(types.uint64 if isinstance(each, types.CPointer) else each for each in case.args)
            ): case
            for case in known
        }
        found = self.typingctx.resolve_overload(
            self.py_func, cases, argument_types, {}, allow_ambiguous=False
        )
        if found is None:
            raise TypeError(
                f"No matching definition: {self.__name__} has no signature for {argument_types}; "
                f"it has {known}"
            )
        return tuple(cases[found].args)


@global_compiler_lock
def _lower(compiler: Any, signature: Signature) -> CompileResult:
    with target_override(TARGET):
        return compiler.compile(signature.args, signature.return_type)


def _jit_for_numba(**options: object) -> Callable[[Function], Dispatcher]:
    """What numba compiles an overload with. Most options that come with one are about the CPU."""
    return partial(Dispatcher, options={name: options[name] for name in _PORTABLE_OPTIONS if name in options})


dispatcher_registry[AMDGPU] = Dispatcher
jit_registry[AMDGPU] = _jit_for_numba
