"""Works out the registers that each function must stay within, for its own sake and its callers'.

Needs the call graph. Sets `Function.register_limits`.

"amdgpu-num-vgpr" and "amdgpu-num-sgpr" reserve the registers above them for inline assembly, so they also
bind every function that is called. VGPRs and AGPRs share one file, and a kernel gets the most VGPRs that any
of its functions needs plus the most AGPRs. So all its functions must divide the file at the same place.

    @k "amdgpu-num-vgpr"="64" calls @f, and @g whose assembly names a31
    ->  @k, @f and @g have at most 64 VGPRs, and leave room for 32 AGPRs
"""

from __future__ import annotations

import re

from llvm2amd.ir import ops
from llvm2amd.ir.core import NO_LIMIT, Function, Module, RegisterLimits, Value
from llvm2amd.ir.details import Assembly
from llvm2amd.ir.types import VOID
from llvm2amd.passes.analysis import foreign
from llvm2amd.passes.analysis.callgraph import reachable
from llvm2amd.passes.generic.index import find
from llvm2amd.passes.manager import Context
from llvm2amd.target.occupancy import AGPR_ALIGNMENT, align_up, ceil_div, total_sgprs
from llvm2amd.target.processors import Target

_NAMED_AGPRS = re.compile(r"\{a\[?(?:\d{1,4}:)?(\d{1,4})\]?\}", re.IGNORECASE)
_ANY_AGPR = re.compile(r"[^{~srva]*a")  # the first bank that a constraint offers is the one taken

_UNLIMITED = RegisterLimits()


def run(module: Module, context: Context) -> None:
    functions = module.functions.values()
    for function in functions:
        stated = _stated_limits(function, context.target)
        if context.options.relocatable and context.target.max_agprs and _meets_others(function, module):
            stated = stated._replace(
                vgprs=min(stated.vgprs, foreign.vector_registers(function, context.target)[0])
            )
        if stated == _UNLIMITED:
            continue
        for each in reachable(function, module):
            limits = each.register_limits
            each.register_limits = limits._replace(
                vgprs=min(limits.vgprs, stated.vgprs),
                agprs=min(limits.agprs, stated.agprs),
                sgprs=min(limits.sgprs, stated.sgprs),
            )
    own = {each: max(map(_agprs_needed, find(each, context, ops.ASM)), default=0) for each in functions}
    if not any(own.values()) or not context.target.max_agprs:
        return
    needs: dict[Function, list[int]] = {}
    for entry in functions:
        tree = reachable(entry, module) if entry.exported else []
        need = max((own[each] for each in tree), default=0)
        for each in tree:
            needs.setdefault(each, []).append(need)
    if not needs:
        return
    for function in functions:
        found = needs.get(function, [own[function]])
        function.register_limits = function.register_limits._replace(asm_agprs=(min(found), max(found)))


def _meets_others(function: Function, module: Module) -> bool:
    """May it share a wave with code from another relocatable object?"""
    if function.kernel:
        return any(each.calls_foreign for each in reachable(function, module))
    return function.exported


def _stated_limits(function: Function, target: Target) -> RegisterLimits:
    """The limits in the function's own attributes.

    As in LLVM, the SGPRs include VCC and the other special ones, and a number too small to leave any register
    is ignored.
    """
    vgprs, sgprs = function.attributes.vgprs, function.attributes.sgprs - total_sgprs(target, 0)
    limits = RegisterLimits(vgprs or NO_LIMIT, vgprs or NO_LIMIT, sgprs if sgprs > 0 else NO_LIMIT)
    # With AGPRs in the same file the number counts twice: half for each kind, unless
    # "amdgpu-agpr-alloc" divides them.
    if vgprs and target.has("unified_agprs") and (wanted := function.attributes.agprs):
        total = 2 * vgprs
        fewest = min(align_up(wanted[0], AGPR_ALIGNMENT), total)
        most = max(fewest, wanted[1] if len(wanted) > 1 else total)
        vgprs = min(total - fewest, target.max_vgprs)
        return limits._replace(vgprs=vgprs, agprs=min(total - vgprs, most))
    return limits


def _agprs_needed(assembly: Value) -> int:
    """All up to the highest that the statement names, and its other operands after those."""
    text, result = assembly.detail_of(Assembly).constraints, assembly.type
    outputs = () if result is VOID else result.fields if result.kind == "struct" else (result,)
    operands = zip(text.split(","), (*outputs, *(arg.type for arg in assembly.args)), strict=False)
    unnamed = sum(ceil_div(type.bits, 32) for constraint, type in operands if _ANY_AGPR.match(constraint))
    return max((int(last) + 1 for last in _NAMED_AGPRS.findall(text)), default=0) + unnamed
