"""How many waves fit on a SIMD, and how many registers each may then use."""

from __future__ import annotations

from functools import lru_cache

from llvm2amd.target.processors import MAX_WORKGROUP_SIZE, Target

AGPR_ALIGNMENT = 4  # of the first AGPR in the register file that it shares with the VGPRs
_BARRIERS_PER_CU = 16


def ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)


def align_up(value: int, alignment: int) -> int:
    return value + -value % alignment


def vector_registers(target: Target, vgprs: int, agprs: int) -> int:
    """A wave's share of `target.vgpr_file`. AGPRs with a file of their own come one for each VGPR."""
    if agprs and target.has("unified_agprs"):
        return align_up(vgprs, AGPR_ALIGNMENT) + agprs
    return max(vgprs, agprs)


def given_sgprs(target: Target, sgprs: int) -> int:
    """The numbered SGPRs that a wave must be given, if it uses `sgprs`."""
    return max(sgprs, target.max_sgprs) if target.has("sgpr_init_bug") else sgprs


def total_sgprs(target: Target, sgprs: int) -> int:
    """`sgprs` numbered registers, with the special ones that every wave takes, such as VCC."""
    return sgprs + target.limits.special_sgprs


def vgpr_budget(target: Target, waves: int) -> int:
    """The most `vector_registers` with which `waves` waves fit."""
    share = target.vgpr_file // waves
    return min(share - share % target.vgpr_granule, target.max_vgprs + target.max_agprs)


def sgpr_budget(target: Target, waves: int) -> int:
    """The most numbered SGPRs with which `waves` waves fit."""
    file = target.limits.sgpr_file
    if file is None or target.has("sgpr_init_bug"):
        return target.max_sgprs
    return min(file // waves - total_sgprs(target, 0), target.max_sgprs)


def max_scratch_bytes(target: Target) -> int:
    """The most scratch that one work-item can have."""
    most_units = (1 << target.limits.scratch_size_bits) - 1
    return most_units * target.limits.scratch_size_unit // target.wave_size


def largest_workgroup(target: Target, registers: int) -> int:
    """The most work-items that can start together, if each wave takes this many `vector_registers`."""
    waves = target.vgpr_file // align_up(max(registers, 1), target.vgpr_granule)
    return waves * _simds(target) * target.wave_size


def min_waves(target: Target, max_workgroup_size: int) -> int:
    """The waves that one SIMD must hold for a workgroup to start at all."""
    return ceil_div(ceil_div(max_workgroup_size, target.wave_size), _simds(target))


@lru_cache(maxsize=1024)
def occupancy(
    target: Target,
    vgprs: int,
    agprs: int,
    sgprs: int,
    lds_bytes: int,
    max_workgroup_size: int = MAX_WORKGROUP_SIZE,
    min_workgroup_size: int = 1,
) -> int:
    """Waves per SIMD, as llc reports them. `sgprs` counts numbered registers, without VCC."""
    limits = occupancy_limits(target, vgprs, agprs, sgprs, lds_bytes, max_workgroup_size, min_workgroup_size)
    return min(limits.values())


def occupancy_limits(
    target: Target,
    vgprs: int,
    agprs: int,
    sgprs: int,
    lds_bytes: int,
    max_workgroup_size: int = MAX_WORKGROUP_SIZE,
    min_workgroup_size: int = 1,
) -> dict[str, int]:
    """The waves per SIMD that each of "vgprs", "sgprs" and "workgroups" (LDS and barriers) allows."""
    allocated = align_up(max(vector_registers(target, vgprs, agprs), 1), target.vgpr_granule)
    sgpr_file = target.limits.sgpr_file
    by_sgprs = sgpr_file // total_sgprs(target, given_sgprs(target, sgprs)) if sgpr_file else target.max_waves
    limits = {
        "vgprs": target.vgpr_file // allocated,
        "sgprs": by_sgprs,
        "workgroups": _workgroup_limit(target, lds_bytes, min_workgroup_size, max_workgroup_size),
    }
    return {resource: max(1, min(waves, target.max_waves)) for resource, waves in limits.items()}


def resident_workgroups(target: Target, vector_registers: int, lds_bytes: int, items: int) -> int:
    """How many workgroups of `items` work-items fit together where one does: on a compute unit or a WGP."""
    waves = occupancy(target, vector_registers, 0, 0, lds_bytes, items, items) * _simds(target)
    return max(min(waves // ceil_div(items, target.wave_size), _workgroups_by_lds(target, lds_bytes)), 1)


def _simds(target: Target) -> int:
    """The SIMDs that share a workgroup's waves."""
    return 2 if target.has("wgp") and target.has("cumode") else 4


def _units(target: Target) -> int:
    return 1 if target.has("cumode") else 2


def _workgroups_by_lds(target: Target, lds_bytes: int) -> int:
    return _units(target) * target.lds_bytes // lds_bytes if lds_bytes else target.max_waves * _simds(target)


def _workgroup_limit(target: Target, lds_bytes: int, smallest: int, largest: int) -> int:
    units, slots = _units(target), target.max_waves * _simds(target)
    by_lds = _workgroups_by_lds(target, lds_bytes)

    def groups(waves: int) -> int:
        by_barriers = units * _BARRIERS_PER_CU if waves > 1 else slots
        return min(by_lds, by_barriers, slots // waves)

    few, many = ceil_div(smallest, target.wave_size), ceil_div(largest, target.wave_size)
    resident = many * groups(many)
    if few * groups(few) > resident:
        # Small groups do better, and may grow for as long as the same number of them fits.
        resident = groups(few) * min(many, slots // groups(few))
    return ceil_div(resident, _simds(target))
