"""How many registers a function may use, and how many it should aim for."""

from __future__ import annotations

from dataclasses import dataclass

from llvm2amd.ir.machine import MachineFunction
from llvm2amd.passes.manager import Context
from llvm2amd.target.occupancy import align_up, min_waves, occupancy, sgpr_budget, vgpr_budget
from llvm2amd.target.processors import MAX_WORKGROUP_SIZE, Target

LOOP_WEIGHT = 8  # how often a loop is taken to run
SLACK = 2  # registers that allocation tends to need beyond the pressure
_CALL_REGISTERS = 48
_LEAST_VGPRS = 8


@dataclass(frozen=True, slots=True)
class Budget:
    target: Target
    sgprs: int
    vgprs: int
    agprs: int
    max_waves: int  # what LDS, the workgroup size and the function's attributes allow

    def waves(self, vector_registers: int) -> int:
        return min(
            occupancy(self.target, vector_registers, 0, 0, 0, self.target.wave_size * 4), self.max_waves
        )

    def vgprs_free_up_to(self, count: int) -> int:
        """The most VGPRs that cost no more waves than this many do."""
        return min(vgpr_budget(self.target, self.waves(count)), self.vgprs)


def spending_limit(vgprs: int) -> int:
    """The pressure that is likely to fit in this many registers, given the gaps between tuples."""
    return vgprs - SLACK - vgprs // 16


def _requested_waves(attribute: str, target: Target) -> tuple[int, int]:
    """Like LLVM, pass over a request that makes no sense."""
    numbers = [int(part) for part in attribute.split(",") if part.strip().isdecimal()]
    least, most = (*numbers, target.max_waves)[:2] if numbers else (1, target.max_waves)
    return (least, most) if 1 <= least <= most <= target.max_waves else (1, target.max_waves)


def budget(machine: MachineFunction, context: Context) -> Budget:
    target, options = context.target, context.options
    function = context.module.functions[machine.name]
    size = function.max_workgroup_size
    least, most = _requested_waves(function.attrs.get("amdgpu-waves-per-eu", ""), target)
    smallest = size if function.required_workgroup_size else 1
    most = min(most, occupancy(target, 0, 0, 0, function.lds_bytes, size, smallest))
    least = max(min(least, most), min_waves(target, min(size, MAX_WORKGROUP_SIZE)))
    total = vgpr_budget(target, least)
    # The test switches stop short of what the calling convention itself takes.
    floor = _CALL_REGISTERS if machine.calls or not machine.kernel else 0
    # Inline assembly that uses AGPRs gets half of the registers, or more if it needs them.
    for_asm = (
        min(max(align_up(machine.asm_agprs, 4), total // 2 & -4), total - _LEAST_VGPRS)
        if machine.asm_agprs
        else 0
    )
    vgprs = min(total - for_asm, target.max_vgprs, max(options.max_vgprs or total, floor))
    agprs = min(total - vgprs, target.max_agprs, max(options.max_vgprs or total, for_asm)) & -4
    sgprs = min(sgpr_budget(target, least), max(options.max_sgprs or target.max_sgprs, floor))
    return Budget(target, sgprs, vgprs, agprs, max(most, least))
