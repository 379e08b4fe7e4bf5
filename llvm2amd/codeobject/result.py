"""What `llvm2amd.compile` returns."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from llvm2amd.codeobject.descriptor import register_counts
from llvm2amd.codeobject.elf import write_elf
from llvm2amd.codeobject.files import write_atomically
from llvm2amd.codeobject.program import FunctionCode, KernelSpec, Program
from llvm2amd.errors import CompileError
from llvm2amd.target.abi import KernelArg
from llvm2amd.target.occupancy import occupancy, total_sgprs
from llvm2amd.target.processors import Target

Explain = Callable[[str | None, str | None, bool, bool], str]  # takes the arguments of `CodeObject.explain`


@dataclass(frozen=True)
class KernelInfo:
    """What one kernel uses, its callees included."""

    name: str
    vgprs: int  # without AGPRs
    agprs: int
    sgprs: int  # with VCC and the other special registers, as llc counts them
    lds_bytes: int  # per workgroup, without dynamic LDS
    scratch_bytes: int  # per work-item
    occupancy: int  # waves per SIMD
    args: tuple[KernelArg, ...]  # those that a launch passes
    hidden_args: tuple[KernelArg, ...]  # those that the runtime adds
    code_bytes: int  # without callees
    vgpr_spills: int
    sgpr_spills: int


class CodeObject:
    """A compiled module. `bytes(code)` is the ELF file that ROCm loads."""

    def __init__(self, program: Program, explain: Explain | None = None) -> None:
        self._program = program
        self._explain = explain
        self._elf = write_elf(program)
        self.target: Target = program.target

    def __bytes__(self) -> bytes:
        return self._elf

    def __repr__(self) -> str:
        return f"<CodeObject for {self.target}: {len(self._elf)} bytes, kernels {list(self.kernels)}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the ELF file, replacing any file at `path` in one step."""
        write_atomically(path, self._elf)

    def explain(
        self, function: str | None = None, *, value: str | None = None, full: bool = False, html: bool = False
    ) -> str:
        """Why the code is as it is, as text or as a web page. This generates the code again.

        `function` picks one function, `value` asks only whether an IR value is divergent, and `full`
        keeps long lists whole.
        """
        if self._explain is None:
            raise CompileError("this code object was not made by compile(), and has no IR to explain")
        return self._explain(function, value, full, html)

    @cached_property
    def asm(self) -> str:
        """The module as assembly text, in LLVM's syntax."""
        from llvm2amd.codeobject.assembly import write_assembly  # most compiles never print

        return write_assembly(self._program)

    @cached_property
    def kernels(self) -> dict[str, KernelInfo]:
        functions = self._program.functions
        return {each.name: _summarise(self.target, each, each.kernel) for each in functions if each.kernel}


def number_types(code: object) -> dict[str, Mapping[int, str]]:
    """`KernelSpec.numbers` of each kernel. Bytes alone do not say."""
    functions = code._program.functions if isinstance(code, CodeObject) else ()
    return {each.name: each.kernel.numbers for each in functions if each.kernel}


def _summarise(target: Target, function: FunctionCode, kernel: KernelSpec) -> KernelInfo:
    vgprs, sgprs = register_counts(target, kernel)
    sizes = (kernel.max_workgroup_size, kernel.min_workgroup_size)
    return KernelInfo(
        name=function.name,
        vgprs=vgprs,
        agprs=kernel.agprs,
        sgprs=total_sgprs(target, sgprs),
        lds_bytes=kernel.lds_bytes,
        scratch_bytes=kernel.scratch_bytes,
        occupancy=occupancy(target, vgprs, kernel.agprs, sgprs, kernel.lds_bytes, *sizes),
        args=tuple(arg for arg in kernel.args if not arg.hidden),
        hidden_args=tuple(arg for arg in kernel.args if arg.hidden),
        code_bytes=len(function.code),
        vgpr_spills=kernel.vgpr_spills,
        sgpr_spills=kernel.sgpr_spills,
    )
