"""What a `CodeObject` tells of each kernel."""

from __future__ import annotations

from dataclasses import dataclass

from llvm2amd.codeobject.descriptor import register_counts
from llvm2amd.codeobject.program import FunctionCode, KernelSpec, Program
from llvm2amd.target.abi import KernelArg
from llvm2amd.target.occupancy import occupancy, total_sgprs
from llvm2amd.target.processors import Target


@dataclass(frozen=True)
class KernelInfo:
    """What one kernel uses, its callees included."""

    name: str
    vgprs: int  # without AGPRs
    agprs: int
    sgprs: int  # with VCC and the other special registers
    lds_bytes: int  # per workgroup, without dynamic LDS
    scratch_bytes: int  # per work-item
    occupancy: int  # waves per SIMD
    args: tuple[KernelArg, ...]  # those that a launch passes
    hidden_args: tuple[KernelArg, ...]  # those that the runtime adds
    code_bytes: int  # without callees
    vgpr_spills: int
    sgpr_spills: int


def summarise_kernels(program: Program) -> dict[str, KernelInfo]:
    functions = program.functions
    return {each.name: _summarise(program.target, each, each.kernel) for each in functions if each.kernel}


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
        occupancy=occupancy(
            target, vgprs, kernel.agprs, sgprs, kernel.lds_bytes + kernel.dynamic_lds, *sizes
        ),
        args=tuple(arg for arg in kernel.args if not arg.hidden),
        hidden_args=tuple(arg for arg in kernel.args if arg.hidden),
        code_bytes=len(function.code),
        vgpr_spills=kernel.vgpr_spills,
        sgpr_spills=kernel.sgpr_spills,
    )
