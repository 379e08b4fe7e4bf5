"""Branches, calls, waits, barriers, messages and the hardware registers."""

from __future__ import annotations

from collections.abc import Callable

from llvm2amd.emulator import counters, timing
from llvm2amd.emulator.counters import Stream
from llvm2amd.emulator.fault import Fault
from llvm2amd.emulator.memory import PRIVATE_APERTURE, SHARED_APERTURE
from llvm2amd.emulator.numbers import signed
from llvm2amd.emulator.operands import ScalarReader, index_by_m0, scalar_reader, scalar_writer
from llvm2amd.emulator.site import Action, Site, semantics
from llvm2amd.emulator.wave import DWORD, Wave
from llvm2amd.isa.registers import M0, SCC, VCC, VCC_LO, Reg

_ADDRESS = (1 << 64) - 1


@semantics(
    "[sv]_nop|ds_nop|v_pipeflush|v_clrexcp|s_version|s_clause|s_delay_alu|s_setprio(_inc_wg)?|s_wakeup",
    "s_(inc|dec)perflevel|s_ttracedata(_imm)?|s_icache_inv|s_inst_prefetch|s_set_inst_prefetch_distance",
    r"s_(buffer_)?prefetch_\w+|(global|flat)_prefetch_b8|s_wait_(sample|bvh|exp|tensor)cnt|s_waitcnt_expcnt",
    r"s_dcache_(inv|wb)(_vol)?|s_gl1_inv|buffer_(gl[01]_inv|inv|invl2|wbl2|wbinvl1(_vol)?)|global_(inv|wb|wbinv)",
    r"s_cbranch_cdbg\w+",
)
def _no_effect(site: Site) -> Action:
    """Hints, cache maintenance (memory here is coherent), and waits for what never happens here."""
    site.ignore(*site.mods)
    return lambda wave: None


# Control flow.


def _jump(site: Site, destination: ScalarReader) -> Callable[[Wave], None]:
    penalty = timing.taken_branch(site.target)

    def jump(wave: Wave) -> None:
        wave.pc = destination(wave) & _ADDRESS
        wave.clock += penalty

    return jump


def _branch_target(site: Site) -> ScalarReader:
    return scalar_reader(site.next_pc + 4 * signed(site.immediate(-1), 16))


@semantics("s_branch")
def _branch(site: Site) -> Action:
    return _jump(site, _branch_target(site))


@semantics("s_cbranch_(scc[01]|(vcc|exec)n?z)")
def _conditional_branch(site: Site) -> Action:
    jump, if_set = _jump(site, _branch_target(site)), site.name.endswith(("1", "nz"))
    conditions: dict[str, ScalarReader] = {
        "scc": scalar_reader(SCC),
        "vcc": scalar_reader(VCC if site.wave_size == 64 else VCC_LO),
        "exe": lambda wave: wave.exec,
    }
    condition = conditions[site.name.removeprefix("s_cbranch_")[:3]]
    return lambda wave: jump(wave) if bool(condition(wave)) == if_set else None


@semantics("s_getpc_b64")
def _get_pc(site: Site) -> Action:
    write = scalar_writer(site, site.defs[0])
    return lambda wave: write(wave, site.next_pc)


@semantics("s_setpc_b64")
def _set_pc(site: Site) -> Action:
    return _jump(site, scalar_reader(site.srcs[0]))


@semantics("s_add_pc_i64")
def _add_pc(site: Site) -> Action:
    distance = scalar_reader(site.srcs[0])
    return _jump(site, lambda wave: site.next_pc + distance(wave))


@semantics("s_swappc_b64", "s_call_b64")
def _call(site: Site) -> Action:
    jump = _jump(site, _branch_target(site) if site.name == "s_call_b64" else scalar_reader(site.srcs[0]))
    write = scalar_writer(site, site.defs[0])

    def run(wave: Wave) -> None:
        jump(wave)
        write(wave, site.next_pc)

    return run


@semantics("s_endpgm(_saved)?")
def _end(site: Site) -> Action:
    def run(wave: Wave) -> bool:
        wave.counters.wait(counters.STREAMS, 0)
        wave.ended = True
        wave.group.leave(wave)
        return True

    return run


_DEBUG_TRAP = 3


@semantics("s_trap", "s_sethalt", "s_code_end", "v_illegal")
def _stop(site: Site) -> Action:
    if site.name == "s_trap" and site.immediate() == _DEBUG_TRAP:
        return lambda wave: None  # with no debugger attached, the wave goes on
    raise Fault("the kernel trapped" if site.name in ("s_trap", "s_sethalt") else "the wave ran out of code")


@semantics("s_sleep(_var)?", "s_monitor_sleep")
def _sleep(site: Site) -> Action:
    return lambda wave: True


# Waits.

_VM = (counters.LOADS, counters.FLAT_MEMORY)
_LGKM = (counters.LDS, counters.SCALAR, counters.FLAT_LDS)
_STORES, _LDS = (counters.STORES,), (counters.LDS,)
_COUNTERS: dict[str, tuple[Stream, ...]] = {
    "s_waitcnt_vmcnt": _VM,
    "s_waitcnt_vscnt": _STORES,
    "s_waitcnt_lgkmcnt": _LGKM,
    "s_wait_loadcnt": _VM,
    "s_wait_storecnt": _STORES,
    "s_wait_dscnt": _LDS,
    "s_wait_kmcnt": (counters.SCALAR,),
    "s_wait_asynccnt": (counters.ASYNC_LOADS, counters.ASYNC_STORES),
}


def _wait_for(*limits: tuple[tuple[Stream, ...], int]) -> Action:
    def run(wave: Wave) -> None:
        for streams, count in limits:
            wave.clock = max(wave.clock, wave.counters.wait(streams, count))

    return run


@semantics(*_COUNTERS)
def _wait_for_one(site: Site) -> Action:
    if any(isinstance(operand, Reg) and repr(operand) != "null" for operand in site.srcs):
        raise Fault("the emulator does not implement a count held in a register")
    return _wait_for((_COUNTERS[site.name], site.immediate(-1) & 63))


@semantics("s_wait_(load|store)cnt_dscnt")
def _wait_for_two(site: Site) -> Action:
    counts = site.immediate()
    return _wait_for((_VM if "load" in site.name else _STORES, counts >> 8 & 63), (_LDS, counts & 63))


@semantics("s_waitcnt", "s_wait_idle")
def _wait_for_several(site: Site) -> Action:
    if site.name == "s_wait_idle" or site.generation >= 12:
        return _wait_for((counters.STREAMS, 0))
    counts = site.immediate()
    if site.generation == 11:
        return _wait_for((_VM, counts >> 10 & 63), (_LGKM, counts >> 4 & 63))
    lgkm = counts >> 8 & (15 if site.generation == 9 else 63)
    return _wait_for((_VM, counts & 15 | counts >> 14 << 4), (_LGKM, lgkm))


@semantics("s_wait_xcnt")
def _wait_for_translation(site: Site) -> Action:
    count = site.immediate() & 63
    return lambda wave: wave.counters.wait_translated(count)


@semantics("s_waitcnt_depctr")
def _wait_for_alu(site: Site) -> Action:
    """Only the cycle model cares: results here are never late."""
    drained = timing.drained_registers(site.immediate())

    def run(wave: Wave) -> None:
        for registers in drained:
            wave.clock = max(wave.clock, max(wave.ready[registers]))

    return run


# Barriers.

_WORKGROUP_BARRIER, _CLUSTER_BARRIER = -1, -3


def _is_workgroup_barrier(site: Site) -> bool:
    """False for the cluster's barrier, which does nothing outside a cluster."""
    operand = site.srcs[0]
    if not isinstance(operand, int) or signed(operand, 16) not in (_WORKGROUP_BARRIER, _CLUSTER_BARRIER):
        raise Fault("the emulator does not implement named barriers")
    return signed(operand, 16) == _WORKGROUP_BARRIER


def _wait_at_barrier(wave: Wave) -> bool:
    wave.at_barrier = True
    return True


@semantics("s_barrier")
def _barrier(site: Site) -> Action:
    def run(wave: Wave) -> bool:
        wave.group.signal_barrier(wave)
        return _wait_at_barrier(wave)

    return run


@semantics("s_barrier_signal(_isfirst)?")
def _signal(site: Site) -> Action:
    signals, reports = _is_workgroup_barrier(site), site.name.endswith("isfirst")

    def run(wave: Wave) -> None:
        first = signals and wave.group.signal_barrier(wave)
        if reports:
            wave.s[SCC.index] = int(first)

    return run


@semantics("s_barrier_wait")
def _await(site: Site) -> Action:
    return _wait_at_barrier if _is_workgroup_barrier(site) else lambda wave: None


# Messages and clocks.

_INTERRUPT, _DEALLOCATE_VGPRS, _GET_DOORBELL, _GET_REALTIME = 1, 3, 128, 131


@semantics("s_sendmsg")
def _send_message(site: Site) -> Action:
    message = site.immediate()
    if message == _DEALLOCATE_VGPRS and site.generation >= 11:
        return lambda wave: None
    if message == _INTERRUPT:
        return lambda wave: wave.program.interrupt()
    raise Fault(f"the emulator does not implement message {message}")


@semantics("s_mem(real)?time", "s_get_shader_cycles_u64", "s_sendmsg_rtn_b(32|64)")
def _read_clock(site: Site) -> Action:
    message = site.immediate() if "sendmsg" in site.name else _GET_REALTIME
    if message not in (_GET_DOORBELL, _GET_REALTIME):
        raise Fault(f"the emulator does not implement message {message}")
    write = scalar_writer(site, site.defs[0])
    return lambda wave: write(wave, wave.clock if message == _GET_REALTIME else 0)


# Hardware registers.

_MODE, _MEMORY_BASES, _FLAT_SCRATCH_LO, _FLAT_SCRATCH_HI, _SCHEDULING_MODE = 1, 15, 20, 21, 26
_MSB_SHIFT = 12  # MODE holds the VGPR banks of the destination, src0, src1 and src2 from here
_READ_ONLY: dict[int, ScalarReader] = {
    **dict.fromkeys((4, 23, 24, 28), scalar_reader(0)),  # where the wave runs, and in which cluster
    _MEMORY_BASES: scalar_reader(SHARED_APERTURE >> 48 << 16 | PRIVATE_APERTURE >> 48),
    29: lambda wave: wave.clock,
    30: lambda wave: wave.clock >> 32,
}


def _field(selector: int) -> tuple[int, int, int]:
    """The register's number, and the field's shift and mask."""
    return selector & 63, selector >> 6 & 31, (2 << (selector >> 11 & 31)) - 1


def _set_mode_field(site: Site, shift: int, mask: int, read: ScalarReader) -> Action:
    has_banks = site.target.has("vgpr_msb")

    def run(wave: Wave) -> None:
        register = (wave.mode.register & ~(mask << shift) | (read(wave) & mask) << shift) & DWORD
        mode = wave.mode._replace(register=register)
        if has_banks:
            mode = mode._replace(
                offsets=tuple((register >> _MSB_SHIFT + 2 * i & 3) << 8 for i in (1, 2, 3, 0))
            )
        wave.set_mode(mode)

    return run


@semantics("s_getreg_b32")
def _get_register(site: Site) -> Action:
    number, shift, mask = _field(site.immediate())
    read = (lambda wave: wave.mode.register) if number == _MODE else _READ_ONLY.get(number)
    if read is None:
        raise Fault(f"the emulator does not implement hardware register {number}")
    write = scalar_writer(site, site.defs[0])
    return lambda wave: write(wave, read(wave) >> shift & mask)


@semantics("s_setreg(_imm32)?_b32")
def _set_register(site: Site) -> Action:
    (number, shift, mask), read = _field(site.immediate()), scalar_reader(site.srcs[1])

    def set_flat_scratch(wave: Wave) -> None:
        position = shift + 32 * (number == _FLAT_SCRATCH_HI)
        wave.flat_scratch = wave.flat_scratch & ~(mask << position) | (read(wave) & mask) << position

    if number == _MODE and site.name == "s_setreg_imm32_b32" and site.target.isa == "gfx1250":
        # This processor takes the VGPR banks from the literal whatever field is named. LLVM relies on it.
        field = _set_mode_field(site, shift, mask, read)
        banks = _set_mode_field(site, _MSB_SHIFT, 0xFF, scalar_reader(site.immediate(1) >> _MSB_SHIFT))
        return lambda wave: field(wave) or banks(wave)
    if number == _MODE:
        return _set_mode_field(site, shift, mask, read)
    if number in (_FLAT_SCRATCH_LO, _FLAT_SCRATCH_HI) and site.generation == 10:
        return set_flat_scratch
    if number == _SCHEDULING_MODE and site.generation == 12:
        return lambda wave: None
    raise Fault(f"the emulator does not implement writing hardware register {number}")


@semantics("s_(round|denorm)_mode")
def _set_float_mode(site: Site) -> Action:
    return _set_mode_field(site, 0 if "round" in site.name else 4, 0xF, scalar_reader(site.srcs[0]))


@semantics("s_set_vgpr_msb")
def _set_banks(site: Site) -> Action:
    banks = site.immediate() & 0xFF  # the destination comes last here, and first in MODE
    return _set_mode_field(site, _MSB_SHIFT, 0xFF, scalar_reader(banks << 2 | banks >> 6))


@semantics("s_set_gpr_idx_(on|idx|mode)")
def _set_indexing(site: Site) -> Action:
    index_field, mode_field = (0, 0xFF), (12, 0xF)
    layouts = {"on": (index_field, mode_field), "idx": (index_field,), "mode": (mode_field,)}
    variant = site.name.rpartition("_")[2]
    fields = list(zip(layouts[variant], map(scalar_reader, site.srcs), strict=True))

    def run(wave: Wave) -> None:
        for (shift, mask), read in fields:
            wave.s[M0.index] = wave.s[M0.index] & ~(mask << shift) | (read(wave) & mask) << shift
        if variant == "on" or wave.mode.indexing:
            index_by_m0(wave)

    return run


@semantics("s_set_gpr_idx_off")
def _stop_indexing(site: Site) -> Action:
    return lambda wave: wave.set_mode(wave.mode._replace(offsets=(0, 0, 0, 0), indexing=False))
