"""Gather the compiled functions and the module's variables into a `Program`."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from llvm2amd.codeobject.program import (
    KEEP_DENORMAL_INPUTS,
    KEEP_DENORMAL_RESULTS,
    FunctionCode,
    KernelSpec,
    Program,
    Variable,
)
from llvm2amd.errors import CompileError
from llvm2amd.ir.attributes import ANY_CLUSTER
from llvm2amd.ir.core import Function
from llvm2amd.ir.physical import Code
from llvm2amd.ir.types import F32, F64, LDS, Type
from llvm2amd.isa.encoder import encode
from llvm2amd.isa.fields import waitcnt
from llvm2amd.isa.instruction import Instruction
from llvm2amd.isa.registers import sgpr
from llvm2amd.isa.tables import Isa
from llvm2amd.passes.analysis import foreign
from llvm2amd.passes.analysis.callgraph import reachable
from llvm2amd.passes.analysis.resources import kernel_inputs, stack_use
from llvm2amd.passes.line_rows import line_rows
from llvm2amd.passes.manager import Context
from llvm2amd.passes.optimize.constant_pool import POOL_PREFIX
from llvm2amd.target import abi
from llvm2amd.target.occupancy import largest_workgroup, vector_registers
from llvm2amd.target.processors import Target

_PRELOAD_HEADER_BYTES = 256


def build_program(context: Context) -> Program:
    module = context.module
    functions = [_function(each, context) for each in module.functions.values() if each.name in context.code]
    variables = pools_last(
        Variable(each.name, each.size, each.align, each.data, each.constant, each.exported, each.pointers)
        for each in module.globals.values()
        if each.defined and each.space != LDS
    )
    imports = {
        each.name: each.weak for each in module.globals.values() if not each.defined and each.space != LDS
    }
    symbols = module.symbols if context.options.relocatable else None
    formats = module.printf_formats
    return Program(context.target, module.version, functions, variables, formats, imports, symbols)


def pools_last(variables: Iterable[Variable]) -> list[Variable]:
    """The functions' pools of constants go by name, whatever order the functions were compiled in."""
    return sorted(variables, key=lambda each: each.name if each.name.startswith(POOL_PREFIX) else "")


def _function(function: Function, context: Context) -> FunctionCode:
    code = context.code[function.name]
    spec = _kernel_spec(function, context) if function.kernel else None
    header = _preload_header(spec, context) if spec else []
    prefix = b"".join(encode(context.isa, inst) for inst in header)
    fixups = [(len(prefix) + offset, symbol) for offset, symbol in code.fixups]
    assembly = partial(_assembly, header, code, context.isa)
    wants_lines = context.module.has_lines and context.options.line_tables
    lines = line_rows(code, function.source, len(header), len(prefix)) if wants_lines else []
    return FunctionCode(function.name, prefix + code.binary, fixups, function.exported, spec, assembly, lines)


def _assembly(header: list[Instruction], code: Code, isa: Isa) -> list[str]:
    from llvm2amd.ir.physical_text import format_code
    from llvm2amd.isa.printer import format_instruction

    return [f"\t{format_instruction(isa, inst)}" for inst in header] + format_code(code, isa)


def _preload_header(spec: KernelSpec, context: Context) -> list[Instruction]:
    """Firmware that preloads arguments starts 256 bytes in. Older firmware runs this, which loads them."""
    target, isa = context.target, context.isa
    if not spec.preload_dwords or not target.has("preload_header"):
        return []
    registers = abi.initial_registers(target, spec.inputs, False, spec.preload_dwords)
    header = [
        Instruction(isa["s_load_b32"], [sgpr(unit)], [registers["kernarg_ptr"], None], {"offset": 4 * number})
        for number, unit in enumerate(registers["preload"].units)
    ]
    header.append(Instruction(isa["s_waitcnt"], [], [waitcnt(isa).pack(lgkmcnt=0)]))
    padding = (_PRELOAD_HEADER_BYTES - sum(len(encode(isa, inst)) for inst in header)) // 4 - 1
    return [
        *header,
        Instruction(isa["s_branch"], [], [padding]),
        *[Instruction(isa["s_nop"], [], [0])] * padding,
    ]


def _denormal_mode(kernel: Function, type: Type) -> int:
    results, inputs = kernel.denormal_modes(type)
    input_bit = 0 if inputs == "flush" else KEEP_DENORMAL_INPUTS
    result_bit = 0 if results == "flush" else KEEP_DENORMAL_RESULTS
    return input_bit | result_bit


def _workgroup_limit(kernel: Function, vgprs: int, agprs: int, target: Target) -> int:
    """Registers that inline assembly names can be more than the largest workgroup has room for.

    A kernel that states no size then admits only the workgroups that can start.
    """
    fitting = largest_workgroup(target, vector_registers(target, vgprs, agprs))
    stated = kernel.required_workgroup_size or kernel.attributes.min_workgroup_size
    if stated and fitting < kernel.max_workgroup_size:
        used = f"{vgprs} VGPRs" + (f" and {agprs} AGPRs" if agprs else "")
        raise CompileError(
            f"kernel {kernel.name!r} uses {used}, counting its callees and what inline assembly names, so a "
            f"workgroup of {kernel.max_workgroup_size} cannot start on {target.name}; at most {fitting} can"
        )
    return min(fitting, kernel.max_workgroup_size)


def _dynamic_lds(kernel: Function, context: Context) -> int:
    added, target = context.options.dynamic_lds, context.target
    if added and kernel.lds_bytes + added > target.lds_bytes:
        raise CompileError(
            f"kernel @{kernel.name} needs {kernel.lds_bytes} bytes of LDS and dynamic_lds adds {added}, "
            f"but {target.name} has {target.lds_bytes}"
        )
    return added


def _cluster(kernel: Function, context: Context) -> tuple[int, ...] | None:
    stated = kernel.attributes.cluster
    return stated if context.target.has("clusters") and stated not in ((), (1, 1, 1), ANY_CLUSTER) else None


def _kernel_spec(kernel: Function, context: Context) -> KernelSpec:
    layout, own = context.kernel_layouts[kernel.name], context.code[kernel.name]
    functions = reachable(kernel, context.module)
    codes = [context.code[each.name] for each in functions]
    scratch_bytes, dynamic_stack = stack_use(kernel, context)
    vgprs, agprs = max(code.vgprs for code in codes), max(code.agprs for code in codes)
    sgprs = max(code.sgprs for code in codes)
    if any(each.calls_foreign for each in functions):
        their_vgprs, their_agprs = foreign.vector_registers(kernel, context.target)
        vgprs, agprs, sgprs = max(vgprs, their_vgprs), max(agprs, their_agprs), context.target.max_sgprs
    return KernelSpec(
        args=layout.args,
        kernarg_size=layout.size,
        kernarg_align=layout.align,
        inputs=kernel_inputs(kernel, context.target),
        vgprs=vgprs,
        agprs=agprs,
        sgprs=sgprs,
        lds_bytes=kernel.lds_bytes,
        dynamic_lds=_dynamic_lds(kernel, context),
        scratch_bytes=scratch_bytes,
        dynamic_stack=dynamic_stack,
        max_workgroup_size=_workgroup_limit(kernel, vgprs, agprs, context.target),
        min_workgroup_size=min(kernel.attributes.min_workgroup_size or 1, kernel.max_workgroup_size),
        required_workgroup_size=kernel.required_workgroup_size,
        uniform_workgroup_size=kernel.uniform_workgroups,
        denorm_mode_32=_denormal_mode(kernel, F32),
        denorm_mode_16_64=_denormal_mode(kernel, F64),
        ieee=kernel.attributes.ieee,
        dx10_clamp=kernel.attributes.dx10_clamp,
        preload_dwords=layout.preload_dwords,
        named_barriers=kernel.named_barriers,
        cluster=_cluster(kernel, context),
        sgpr_spills=own.spilled_sgprs,
        vgpr_spills=own.spilled_vgprs,
        language="OpenCL C" if kernel.opencl_version else None,
        language_version=kernel.opencl_version or None,
        extra_metadata={".kind": kernel.attributes.kind} if kernel.attributes.kind else {},
    )
