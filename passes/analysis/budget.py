"""How many registers a function may use, and how many it should aim for."""

from __future__ import annotations

from llvm2amd.ir.machine import MachineFunction
from llvm2amd.ir.physical import SPARE
from llvm2amd.isa.registers import SGPR_COUNT, Reg
from llvm2amd.passes.convention import spare_pair
from llvm2amd.passes.manager import Context
from llvm2amd.target.occupancy import align_up, min_waves, occupancy, sgpr_budget, vgpr_budget
from llvm2amd.target.processors import MAX_WORKGROUP_SIZE, Target

LOOP_WEIGHT = 8  # how often a loop is taken to run
SLACK = 2  # registers that allocation tends to need beyond the pressure
_CALL_REGISTERS = 48
_LEAST_VGPRS = 8
_LEAST_SGPRS = 4  # the scratch resource


class Budget:
    def __init__(
        self, target: Target, sgprs: int, vgprs: int, agprs: int, max_waves: int, spare: Reg, together: int
    ) -> None:
        self.target, self.sgprs, self.vgprs, self.agprs = target, sgprs, vgprs, agprs
        self.max_waves = max_waves  # what LDS, the workgroup size and the function's attributes allow
        self.spare = spare  # as in `Code`
        self.together = together  # waves come to a SIMD in such steps, since a workgroup starts whole

    def waves(self, vector_registers: int) -> int:
        fitting = occupancy(self.target, vector_registers, 0, 0, 0, self.target.wave_size * 4)
        return min(fitting - fitting % self.together or fitting, self.max_waves)

    def vgprs_free_up_to(self, count: int) -> int:
        """The most VGPRs that give the same occupancy as this many do."""
        return min(vgpr_budget(self.target, self.waves(count)), self.vgprs)


def spending_limit(vgprs: int) -> int:
    """The pressure that is likely to fit in this many registers, given the gaps between tuples."""
    return vgprs - SLACK - vgprs // 16


def _requested_waves(numbers: tuple[int, ...], target: Target) -> tuple[int, int]:
    """Like LLVM, pass over a request that makes no sense."""
    least, most = (*numbers, target.max_waves)[:2] if numbers else (1, target.max_waves)
    return (least, most) if 1 <= least <= most <= target.max_waves else (1, target.max_waves)


def budget(machine: MachineFunction, context: Context) -> Budget:
    target, options = context.target, context.options
    function = context.module.functions[machine.name]
    size = function.max_workgroup_size
    least, most = _requested_waves(function.attributes.waves_per_simd, target)
    smallest = size if function.required_workgroup_size or options.workgroup_size else 1
    most = min(most, occupancy(target, 0, 0, 0, function.lds_bytes + options.dynamic_lds, size, smallest))
    stated, has_convention = function.register_limits, machine.calls or not machine.kernel
    # Neither the wish for waves nor the limits that tests set go below what the calling convention needs.
    floor = _CALL_REGISTERS if has_convention else 0
    possible = occupancy(target, floor, 0, 0, 0, target.wave_size * 4)
    least = max(min(least, most, possible), min_waves(target, min(size, MAX_WORKGROUP_SIZE)))
    total = vgpr_budget(target, least)
    addressable = min(target.max_vgprs, max(options.max_vgprs or total, floor))
    fewest_agprs, most_agprs = (_assembly_share(need, total) for need in stated.asm_agprs)
    if target.has_agpr_file:  # a wave has that many of each kind
        vgprs, before_agprs = min(total, addressable, stated.vgprs), 0
    else:
        vgprs = min(total - most_agprs, addressable, stated.vgprs)
        # In the register file, AGPRs start after the most VGPRs that any function of the kernel uses.
        before_agprs = vgprs if machine.kernel else min(total - fewest_agprs, addressable)
    agprs = min(total - before_agprs, target.max_agprs, max(options.max_vgprs or total, most_agprs)) & -4
    sgprs = min(sgpr_budget(target, least), max(options.max_sgprs or target.max_sgprs, floor))
    stated_sgprs = max(stated.sgprs, _entry_sgprs(machine) + SPARE.size)
    spare = spare_pair(machine, min(stated_sgprs, target.max_sgprs))
    # A bound below the hardware's is nearly always the size of the launch.
    together = min_waves(target, size) if smallest == size or size < MAX_WORKGROUP_SIZE else 1
    sgprs, agprs = min(sgprs, stated_sgprs), min(agprs, stated.agprs)
    return Budget(target, sgprs, vgprs, agprs, max(most, least), spare, together)


def _assembly_share(agprs: int, total: int) -> int:
    """Inline assembly that uses AGPRs gets half of the registers, or more if it needs them."""
    return min(max(align_up(agprs, 4), (total // 2) & -4), total - _LEAST_VGPRS) if agprs else 0


def _entry_sgprs(machine: MachineFunction) -> int:
    """The hardware sets these for a kernel whatever its limit is. LLVM, too, raises a limit to cover them."""
    inputs = machine.blocks[0].insts[0].writes if machine.kernel and machine.blocks[0].insts else ()
    return align_up(max([_LEAST_SGPRS, *(v.fixed + 1 for v in inputs if v.fixed < SGPR_COUNT)]), 2)
