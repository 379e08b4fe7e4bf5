"""The main loop of the process that holds LLVM."""

from __future__ import annotations

import os
import signal
import sys
from contextlib import ExitStack

from llvmlite import binding

from llvm2amd.errors import CompileError
from llvm2amd.llvm import middle_end
from llvm2amd.llvm.early import Early, is_worth_loading, load_early
from llvm2amd.llvm.messages import Channel, Job, LocateLibraries, PipeClosedError, Read, Refusal, Source
from llvm2amd.llvm.reading import read
from llvm2amd.llvm.session import NoLibrariesError, Session

MAX_MEMORY_BYTES = 900 << 20
BASE_CPU_SECONDS = 30
CPU_SECONDS_PER_MEGABYTE = 60

_STANDARD_INPUT, _STANDARD_OUTPUT = 0, 1


def serve(marker: bytes) -> None:
    """Answer requests until the caller goes."""
    channel = Channel(_STANDARD_INPUT, _STANDARD_OUTPUT, marker)
    _limit_resources()
    middle_end.initialize()
    channel.send("ready")
    try:
        while True:
            # Freeing a module and building the next pipeline wait until the answer is on its way.
            with ExitStack() as afterwards:
                answer = _serve_one(channel, afterwards, None)
                if isinstance(answer, Source) and is_worth_loading(answer):
                    _serve_one(channel, afterwards, load_early(answer, afterwards))
    except PipeClosedError:
        os._exit(0)


def _serve_one(channel: Channel, afterwards: ExitStack, early: Early | None) -> Source | str | Refusal:
    # A context never frees its types and constants, so each request has its own.
    context = afterwards.enter_context(binding.create_context())
    answer = _answer(channel.receive(), channel, context, afterwards, early)
    channel.send(answer)
    if sys.platform != "win32":
        os.sched_yield()  # The caller often wakes on this core, and would wait for what is done afterwards.
    return answer


def _answer(
    request: object, channel: Channel, context: binding.ContextRef, afterwards: ExitStack, early: Early | None
) -> Source | str | Refusal:
    def locate_libraries(function: str) -> str:
        channel.send(LocateLibraries(function))
        answer = channel.receive()
        if isinstance(answer, Refusal):
            raise NoLibrariesError(answer.message)
        return str(answer)

    try:
        if isinstance(request, Read):
            _limit_time(len(request.data))
            return read(request, context, afterwards, channel.send)
        assert isinstance(request, Job)
        _limit_time(sum(len(source.text) for source in request.sources))
        if early and early.suits(request):
            job = request._replace(sources=(early.source, *request.sources[1:]))  # it has its `code` already
            return Session(job, early.context, locate_libraries, afterwards, early.module).run()
        return Session(request, context, locate_libraries, afterwards).run()
    except CompileError as error:
        return Refusal(str(error))
    except (MemoryError, PipeClosedError):
        raise
    except Exception as error:
        return Refusal(f"internal error in llvm2amd while preparing the IR: {error!r}", internal=True)


def _limit_resources() -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        inherited, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
        if inherited == resource.RLIM_INFINITY or inherited > MAX_MEMORY_BYTES:
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, ceiling))


def _limit_time(input_bytes: int) -> None:
    """Have the system end this process if it spins. Only its own processor time counts."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, BASE_CPU_SECONDS + CPU_SECONDS_PER_MEGABYTE * input_bytes / 1e6)
