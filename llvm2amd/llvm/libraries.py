"""Linking the built-ins and device library functions that a module calls.

The functions that one set of names reaches are cut out of the libraries, configured and optimised once.
That extract is small and is kept as bitcode, so the next module with the same needs does not touch a
library at all.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import cache
from typing import NamedTuple

from llvmlite import binding

from llvm2amd.devlibs.catalog import LIBRARIES, built_in, library_of
from llvm2amd.devlibs.controls import Controls, control_constants
from llvm2amd.devlibs.intrinsics import route_intrinsics
from llvm2amd.devlibs.irtext import Definition
from llvm2amd.devlibs.locate import INSTALL_COMMAND
from llvm2amd.errors import CompileError
from llvm2amd.ir.layout import GPU_LAYOUT, Layout
from llvm2amd.llvm import loader, middle_end
from llvm2amd.llvm.layouts import moved_type
from llvm2amd.llvm.linking import function_names, link, passed_alike, signature
from llvm2amd.llvm.messages import Machine

_MAX_EXTRACTS = 256
# ROCm 6's clang. Debian's ROCm 5.2 loads, but its f16 sin returns NaN for every finite number.
_OLDEST_COMPILER = 17
_COMPILER = re.compile(r"clang version (\d+)")

# What a library says about the machine that built it, and would stop it being inlined or linked.
_BUILD_DETAILS = re.compile(
    r' "(?:target-cpu|target-features|amdgpu-no-[-\w]+|amdgpu-waves-per-eu|amdgpu-agpr-alloc)"(?:="[^"]*")?'
    r"|^![a-z].*",
    re.MULTILINE,
)


class Extract(NamedTuple):
    bitcode: bytes
    types: dict[str, str]  # of the wanted functions that it defines
    folder: str | None  # of the libraries, if it needed any


_extracts: dict[tuple[tuple[str, ...], Machine, Controls], Extract] = {}


class LibraryLinker:
    """Supplies definitions for one target. `locate(function)` gives the libraries' folder."""

    def __init__(
        self, machine: Machine, controls: Controls, layout: Layout, locate: Callable[[str], str]
    ) -> None:
        self._layout = layout
        self._machine = machine
        self._controls = controls
        self._locate = locate

    def link(self, module: binding.ModuleRef, names: list[str], context: binding.ContextRef) -> list[str]:
        """Define those of `names` that we can, as internal functions, and return them."""
        extract = self._extract(tuple(sorted(names)))
        for name, type_ in extract.types.items():
            declared = signature(module.get_function(name))
            if not passed_alike(declared, type_):
                raise CompileError(f"{name} is declared as `{declared}`, but the library's is `{type_}`")
        with binding.parse_bitcode(extract.bitcode, context) as functions:
            if self._layout != GPU_LAYOUT:
                _check_layout(str(functions), self._layout)
            link(module, functions, "the device libraries")
        for name in extract.types:
            module.get_function(name).linkage = "internal"
        return list(extract.types)

    def define(
        self, module: binding.ModuleRef, functions: Mapping[str, Definition], context: binding.ContextRef
    ) -> None:
        """Give bodies to functions that `module` declares."""
        text = "".join(dict.fromkeys(each.declarations + "\n" for each in functions.values()))
        text += "".join(each._replace(declarations="").text(name) for name, each in functions.items())
        self._link_text(module, text, context)
        for name in functions:
            module.get_function(name).linkage = "internal"

    def define_controls(self, module: binding.ModuleRef, context: binding.ContextRef) -> None:
        """Define the `__oclc_*` constants that `module` declares."""
        self._link_text(module, control_constants(self._controls), context)

    def _extract(self, names: tuple[str, ...]) -> Extract:
        key = (names, self._machine, self._controls)
        extract = _extracts.pop(key, None)
        if extract is None or (
            extract.folder and extract.folder != self._locate(self._first_from_library(names))
        ):
            extract = self._build_extract(names)
        _extracts[key] = extract
        if len(_extracts) > _MAX_EXTRACTS:
            del _extracts[next(iter(_extracts))]
        return extract

    def _first_from_library(self, names: tuple[str, ...]) -> str:
        """The wanted function to blame if there are no libraries."""

        def needs_library(name: str) -> bool:
            definition = built_in(name, self._controls)
            return (
                any(map(needs_library, re.findall(r"@([\w.]+)", definition.declarations)))
                if definition
                else True
            )

        return next(filter(needs_library, names)).replace("llvm2amd.", "llvm.")

    def _build_extract(self, names: tuple[str, ...]) -> Extract:
        context = _library_context()
        # The linker replaces a declaration by the definition whatever their types.
        wanted = "".join(f'declare void @"{name}"()\n' for name in names)
        with ExitStack() as stack:
            module = stack.enter_context(binding.parse_assembly(loader.header() + wanted, context))
            folder = self._resolve(module, names)
            self.define_controls(module, context)
            text = str(module)
            _check_age(text, folder)
            text = route_intrinsics(_BUILD_DETAILS.sub("", text), approximate=True)

            module = stack.enter_context(binding.parse_assembly(text, context))
            types = {}
            for value in (*module.functions, *module.global_variables):
                if not value.is_declaration and not value.name.startswith("llvm."):
                    value.linkage = "external" if value.name in names else "internal"
                    if value.name in names:
                        types[value.name] = signature(value)
            loader.verify(module, f"the device libraries in {folder}")
            middle_end.optimize(module, middle_end.Recipe(self._machine, 3), stack)
            return Extract(module.as_bitcode(), types, folder)

    def _resolve(self, module: binding.ModuleRef, names: tuple[str, ...]) -> str | None:
        """Link until nothing more can be found. Returns the libraries' folder if it was needed."""
        folder = None
        tried: set[str] = set()
        while missing := [name for name in function_names(module, declared=True) if name not in tried]:
            definitions = {name: built_in(name, self._controls) for name in missing}
            if any(definitions.values()):
                for name, definition in definitions.items():
                    if definition:
                        self._link_text(module, definition.text(name), _library_context())
                continue
            library = next((each for each in LIBRARIES if each in map(library_of, missing)), None)
            if library is None or not self._controls.libraries:
                break
            folder = folder or self._locate(self._first_from_library(names))
            path = os.path.join(folder, f"{library}.bc")
            if not os.path.isfile(path):
                name = next(name for name in missing if library_of(name) == library)
                raise CompileError(
                    f"{name} is not defined, and there is no {path} to look for it in; "
                    "set ROCM_PATH to a complete ROCm installation"
                )
            link(module, _open_library(path).clone(), path)
            tried.update(name for name in missing if library_of(name) == library)
        return folder

    def _link_text(self, module: binding.ModuleRef, text: str, context: binding.ContextRef) -> None:
        link(module, binding.parse_assembly(loader.header() + text, context), "a built-in")


def _check_layout(text: str, layout: Layout) -> None:
    if moved := moved_type(text, GPU_LAYOUT, layout):
        raise CompileError(
            f"cannot link the device libraries: they use {moved}, which this module's data layout "
            "lays out differently; generate the IR with AMDGPU's data layout"
        )


def _check_age(text: str, folder: str | None) -> None:
    built_by = _COMPILER.search(text)
    if built_by and int(built_by[1]) < _OLDEST_COMPILER:
        raise CompileError(
            f"the device libraries in {folder} are too old (built by clang {built_by[1]}); "
            f"set ROCM_PATH to ROCm 6 or later, or run: {INSTALL_COMMAND}"
        )


@cache
def _library_context() -> binding.ContextRef:
    return binding.create_context()


@cache
def _open_library(path: str) -> binding.ModuleRef:
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError as error:
        raise CompileError(f"cannot read the device library {path}: {error.strerror}") from None
    return loader.parse_bitcode(data, path, _library_context())
