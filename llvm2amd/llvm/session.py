"""One job in the worker: load, link, lower what needs a library, optimise, print."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import ExitStack
from itertools import filterfalse

from llvmlite import binding

from llvm2amd.devlibs.catalog import built_in, library_of, may_define
from llvm2amd.devlibs.intrinsics import may_need_routing, route_intrinsics
from llvm2amd.devlibs.irtext import add_function_attribute
from llvm2amd.devlibs.printf import lower_printf
from llvm2amd.devlibs.strings import STRING_FUNCTIONS, string_function
from llvm2amd.errors import CompileError
from llvm2amd.llvm import loader, middle_end
from llvm2amd.llvm.constructors import lower_constructors
from llvm2amd.llvm.kernels import has_kernels_to_keep, keep_kernels
from llvm2amd.llvm.lane_pins import lane_readers, pin_operands, unpin
from llvm2amd.llvm.libraries import LibraryLinker
from llvm2amd.llvm.linking import check_types_agree, function_names, link, spell_type
from llvm2amd.llvm.messages import Job, Source

_C_FUNCTIONS = ("printf", *STRING_FUNCTIONS)
_OPENCL_KERNEL_BODY = "__clang_ocl_kern_imp_"
_CONTROL, _CONSTRUCTORS = "@__oclc_", "\n@llvm.global_"
_DECLARATION = re.compile(r"\ndeclare [^@\n]*@([-\w$.]*)")  # a name in quotes is found as an empty one
_OTHER_INTRINSIC = re.compile(  # than those that nearly every kernel has, and that stay within a lane
    r"llvm\.amdgcn\.(?!workitem\.|workgroup\.|dispatch\.|implicitarg\.|s\.barrier|mfma\.|wmma\.)"
)
_FLUSH_DENORMALS = '"denormal-fp-math-f32"="preserve-sign,preserve-sign"'


class NoLibrariesError(CompileError):
    """The device libraries are not installed. That matters only if optimisation leaves a call to them."""


def needs_session(source: Source) -> bool:
    """Has `Session.run` anything to link or to lower in this module, whatever the options are?"""
    return (
        any(mention in source.code for mention in (_CONTROL, f"@{_OPENCL_KERNEL_BODY}", _CONSTRUCTORS))
        or has_kernels_to_keep(source)
        or _may_call_library(source)
    )


def _may_call_library(source: Source) -> bool:
    return any(not name or _may_need_library(name) for name in _declared(source))


def _declared(source: Source) -> list[str]:
    return _DECLARATION.findall(source.code)


def _may_need_library(name: str) -> bool:
    return name in _C_FUNCTIONS or may_define(name) or may_need_routing(name)


class Session:
    """Most modules are parsed once and printed once. A step edits text only when it has to."""

    def __init__(
        self,
        job: Job,
        context: binding.ContextRef,
        locate: Callable[[str], str],
        afterwards: ExitStack,
        first: binding.ModuleRef | None = None,
    ) -> None:
        """`first` is the first source, if it has been loaded into `context`."""
        self._job = job
        self._context = context
        self._locate = locate
        self._afterwards = afterwards
        self._linker = LibraryLinker(job.machine, job.controls, job.layout, locate)
        self._only_sources = True  # so their text tells what is declared, and faster than the module does
        self._needs_optimizing = job.opt_level > 0 and not job.already_optimized
        modules = [] if first is None else [first]
        for source in job.sources[len(modules) :]:
            module = loader.load(source, job.machine, job.layout, job.controls.code_object_version, context)
            modules.append(afterwards.enter_context(module))
        keep_kernels(job.sources, modules)
        self._module, *self._others = modules

    def run(self) -> str:
        job = self._job
        for source, other in zip(job.sources[1:], self._others, strict=True):
            check_types_agree(self._module, other, source.name)
            link(self._module, other, source.name)
        if any(_CONTROL in source.code for source in job.sources):
            self._linker.define_controls(self._module, self._context)
        if job.controls.flush_denormals:
            self._replace_module(add_function_attribute(str(self._module), _FLUSH_DENORMALS))
        if any(f"@{_OPENCL_KERNEL_BODY}" in source.code for source in job.sources):
            self._hide_kernel_bodies()
        self._link_what_is_called()
        text = self._optimize()
        # The optimiser can make a math call of its own, such as powi from pow.
        if job.opt_level and (routed := route_intrinsics(text, job.controls.fast_math)) != text:
            self._replace_module(routed)
            self._link_libraries()
            text = self._optimize()
        # Only now, since the optimiser can turn a constructor into initial values.
        return self._with_constructors(text) if _CONSTRUCTORS in text else text

    def _with_constructors(self, text: str) -> str:
        lowered = lower_constructors(text, _FLUSH_DENORMALS if self._job.controls.flush_denormals else "")
        if lowered == text:
            return text
        self._replace_module(lowered)
        return str(self._module)

    def _replace_module(self, text: str) -> None:
        module = loader.parse(text, f"{self._job.sources[0].name}, after lowering its calls", self._context)
        self._module = self._afterwards.enter_context(module)

    def _hide_kernel_bodies(self) -> None:
        """clang keeps a callable copy of each OpenCL kernel for other modules. All are linked by now."""
        for name in function_names(self._module, declared=False):
            if name.startswith(_OPENCL_KERNEL_BODY):
                self._module.get_function(name).linkage = "internal"
        middle_end.prune(self._module, self._job.machine)

    def _link_what_is_called(self) -> None:
        if not any(map(_may_call_library, self._job.sources)):
            return
        self._only_sources = False
        undefined = function_names(self._module, declared=True)
        if not any(map(_may_need_library, undefined)):
            return
        self._lower_calls(undefined)
        try:
            self._link_libraries()
        except NoLibrariesError:
            if not self._needs_optimizing:
                raise
            self._optimize()
            self._link_libraries()

    def _lower_calls(self, undefined: list[str]) -> None:
        for name in filter(STRING_FUNCTIONS.__contains__, undefined):
            types = self._module.get_function(name).global_value_type.elements
            if definition := string_function(name, [*map(spell_type, types)]):
                self._linker.define(self._module, {name: definition}, self._context)
                self._needs_optimizing |= self._job.opt_level > 0
        if any(map(may_need_routing, undefined)):
            self._replace_module(route_intrinsics(str(self._module), self._job.controls.fast_math))
        if "printf" in undefined:
            middle_end.prune(self._module, self._job.machine)
            text, functions = lower_printf(str(self._module), self._job.runtime)
            self._replace_module(text)
            self._linker.define(self._module, functions, self._context)

    def _link_libraries(self) -> None:
        self._only_sources = False
        middle_end.prune(self._module, self._job.machine)
        wanted = list(filter(may_define, function_names(self._module, declared=True)))
        if self._job.relocatable:
            wanted = list(filterfalse(self._is_for_the_linker, wanted))
        if not wanted:
            return
        linked = self._linker.link(self._module, wanted, self._context)
        for name in wanted:
            if name not in linked and library_of(name) in ("ocml", "ockl") and self._job.controls.libraries:
                raise CompileError(
                    f"{name} is called, but the installed {library_of(name)}.bc does not define it"
                )
        if self._job.opt_level:
            self._needs_optimizing |= bool(linked)
        else:
            middle_end.inline_and_prune(self._module, self._job.machine, linked)

    def _is_for_the_linker(self, name: str) -> bool:
        """A C++ function of the user's is named as OpenCL's built-ins are, and needs no opencl.bc."""
        if library_of(name) != "opencl" or built_in(name, self._job.controls):
            return False
        try:
            return not os.path.isfile(os.path.join(self._locate(name), "opencl.bc"))
        except NoLibrariesError:
            return True

    def _optimize(self) -> str:
        if self._needs_optimizing:
            job = self._job
            self._pin_lane_reads()
            recipe = middle_end.Recipe(job.machine, job.opt_level, job.vectorize, self._may_cross_lanes())
            middle_end.optimize(self._module, recipe, self._afterwards)
        return unpin(str(self._module))

    def _may_cross_lanes(self) -> bool:
        return not self._only_sources or any(_OTHER_INTRINSIC.search(each.text) for each in self._job.sources)

    def _pin_lane_reads(self) -> None:
        if self._only_sources and not any(lane_readers(_declared(each)) for each in self._job.sources):
            return
        if readers := lane_readers(function_names(self._module, declared=True)):
            text = str(self._module)
            if (pinned := pin_operands(text, readers)) != text:
                self._replace_module(pinned)
