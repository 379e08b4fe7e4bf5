"""Everything, apart from the IR and the target, that decides what `compile` produces."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from llvm2amd.errors import CompileError
from llvm2amd.target.processors import MAX_WORKGROUP_SIZE

OPT_LEVELS = (0, 1, 2, 3)
RUNTIMES = ("hip", "opencl", "unknown")
CODE_OBJECT_VERSIONS = (4, 5, 6)

_MAX_DYNAMIC_LDS = (1 << 32) - 1  # what a dispatch can say. The target has a lower limit.
_SWITCHES = """optimize_ir line_tables fast_math finite_only flush_denormals approximate_sqrt
    relocatable device_libraries time_passes verify_each"""
_TYPES: dict[str, tuple[str, tuple[type, ...]]] = {
    **dict.fromkeys(_SWITCHES.split(), ("True or False", (int,))),
    **dict.fromkeys(("link", "passes", "print_after"), ("a list", (list, tuple))),
    **dict.fromkeys(("rocm_path", "reproducer"), ("a path", (str, os.PathLike, type(None)))),
}


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `llvm2amd.compile`, described in docs/api.md."""

    opt_level: int = 3
    optimize_ir: bool = True
    runtime: str = "hip"
    code_object_version: int | None = None
    line_tables: bool = True
    relocatable: bool = False

    dynamic_lds: int = 0
    workgroup_size: int | None = None

    rocm_path: str | os.PathLike[str] | None = None
    device_libraries: bool = True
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

    # Internal, for tests: a small register file forces the allocator's rare paths.
    max_vgprs: int | None = None
    max_sgprs: int | None = None

    def __post_init__(self) -> None:
        _require_one_of("opt_level", self.opt_level, OPT_LEVELS)
        _require_one_of("runtime", self.runtime, RUNTIMES)
        if self.code_object_version is not None:
            _require_one_of("code_object_version", self.code_object_version, CODE_OBJECT_VERSIONS)
        _require_count("dynamic_lds", self.dynamic_lds, 0, _MAX_DYNAMIC_LDS)
        if self.workgroup_size is not None:
            _require_count("workgroup_size", self.workgroup_size, 1, MAX_WORKGROUP_SIZE)
        for name, (description, types) in _TYPES.items():
            if not isinstance(value := getattr(self, name), types):
                raise CompileError(f"{name} must be {description}, not {type(value).__name__}")
        if self.transform is not None and not callable(self.transform):
            raise CompileError(f"transform must be a function, not {type(self.transform).__name__}")

    @classmethod
    def from_keywords(cls, given: Mapping[str, Any]) -> Options:
        """As `Options(**given)`, but a misspelt name is a `CompileError`."""
        for name in given:
            if name not in _NAMES:
                import difflib  # slow to import, and only wanted for a mistake

                hint = "".join(
                    f"; did you mean {each}?" for each in difflib.get_close_matches(name, _NAMES, 1)
                )
                raise CompileError(f"there is no option called {name!r}{hint}")
        return cls(**given) if given else _DEFAULTS

    def for_code_generation(self) -> Options:
        """Only what decides the code once the IR is prepared: no printing, and none of the user's modules."""
        if self is _DEFAULTS:
            return self
        return Options(
            self.opt_level,
            relocatable=self.relocatable,
            dynamic_lds=self.dynamic_lds,
            workgroup_size=self.workgroup_size,
            passes=tuple(self.passes),
            max_vgprs=self.max_vgprs,
            max_sgprs=self.max_sgprs,
        )


def _require_count(name: str, value: object, least: int, most: int) -> None:
    if type(value) is not int or not least <= value <= most:
        raise CompileError(f"{name} must be an int from {least} to {most}, not {value!r:.100}")


def _require_one_of(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices or type(value) is not type(choices[0]):
        raise CompileError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


_NAMES = [field.name for field in fields(Options)]
_DEFAULTS = Options()
