"""Schedule again, within the VGPRs that the allocator asks for.

Needs `MachineFunction.request`, and clears it. It runs only when `allocate` goes back to it: because
the gaps between tuples cost a wave, or to start the reloads of spilled values early.
"""

from __future__ import annotations

from llvm2amd.ir.machine import MachineFunction
from llvm2amd.passes.analysis.liveness import liveness
from llvm2amd.passes.manager import Context
from llvm2amd.passes.schedule.latency import scalar_rooms, schedule, schedule_within


def reschedule(function: MachineFunction, context: Context) -> None:
    request, function.request = function.request, None
    assert request
    if request.spilled:
        live, rooms = context.analysis(liveness, function), scalar_rooms(function, context)
        schedule_within(function, context.target, live, request.vgprs, rooms)
    else:
        schedule(function, context, request.vgprs)
