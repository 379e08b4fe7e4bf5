"""Everything, apart from the IR and the target, that decides what `compile` produces."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from llvm2amd.errors import CompileError

OPT_LEVELS = (0, 1, 2, 3)
RUNTIMES = ("hip", "opencl", "unknown")
CODE_OBJECT_VERSIONS = (4, 5, 6)


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `llvm2amd.compile`, described in docs/api.md."""

    opt_level: int = 3
    optimize_ir: bool = True
    runtime: str = "hip"
    code_object_version: int | None = None

    rocm_path: str | os.PathLike[str] | None = None
    fast_math: bool = False
    finite_only: bool = False
    flush_denormals: bool = False
    approximate_sqrt: bool = False

    link: Sequence[object] = ()
    transform: Callable[..., object] | None = None
    passes: Sequence[object] = ()

    print_after: Sequence[str] = ()
    time_passes: bool = False
    verify_each: bool = False
    reproducer: str | os.PathLike[str] | None = None

    # Test switches: a small register file forces the allocator's rare paths.
    max_vgprs: int | None = None
    max_sgprs: int | None = None

    def __post_init__(self) -> None:
        _require_one_of("opt_level", self.opt_level, OPT_LEVELS)
        _require_one_of("runtime", self.runtime, RUNTIMES)
        if self.code_object_version is not None:
            _require_one_of("code_object_version", self.code_object_version, CODE_OBJECT_VERSIONS)
        for name in ("link", "passes", "print_after"):
            if not isinstance(getattr(self, name), list | tuple):
                raise CompileError(f"{name} must be a list, not {type(getattr(self, name)).__name__}")

    def for_code_generation(self) -> Options:
        """Only what decides the code once the IR is prepared: no printing, and none of the user's modules."""
        return Options(
            self.opt_level, passes=tuple(self.passes), max_vgprs=self.max_vgprs, max_sgprs=self.max_sgprs
        )


def _require_one_of(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices or type(value) is not type(choices[0]):
        raise CompileError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
