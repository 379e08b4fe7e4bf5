"""Worker processes, from the caller's side: started as threads need them, kept for a while, and replaced."""

from __future__ import annotations

import atexit
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import TypeVar

from llvm2amd.errors import CompileError, InternalError
from llvm2amd.llvm.messages import Channel, LocateLibraries, Parsed, PipeClosedError, Refusal

# The worker must import the same llvm2amd and llvmlite as we did, however the caller arranged for those.
_BOOTSTRAP = """\
import gc, sys
sys.path[:] = sys.argv[2:]
gc.disable()
from llvm2amd.llvm.worker import serve
gc.freeze()
gc.enable()
serve(sys.argv[1].encode())
"""
_MAX_WORKERS = min(os.cpu_count() or 1, 8)
# llvmlite loses about a kilobyte with each pipeline that it builds, and LLVM never forgets a library's types.
MAX_REQUESTS = 2000
_START_SECONDS = 120
_LAST_WORDS_LINES = 6
_LAST_WORDS_COLUMNS = 300
_ASIDES = (LocateLibraries, Parsed)

_Answer = TypeVar("_Answer")
Listener = Callable[[LocateLibraries | Parsed], str | Refusal | None]  # gives the reply, if one is expected

_workers: list[Worker] = []
_idle: list[Worker] = []  # Appending and popping are atomic.


def _free_turns() -> SimpleQueue[None]:
    """A semaphore with one turn for each worker. `threading`'s own is written in Python, and slow."""
    turns: SimpleQueue[None] = SimpleQueue()
    for _ in range(_MAX_WORKERS):
        turns.put(None)
    return turns


_turns = _free_turns()


class _DeathError(CompileError):
    """A worker died. `certain` is true if the request would kill a fresh one too."""

    certain = False


class Worker:
    """A process that holds LLVM and answers one request at a time."""

    def __init__(self) -> None:
        self.requests = 0
        self._python = _interpreter()
        marker = os.urandom(16).hex()
        try:
            self._process = subprocess.Popen(
                [self._python, "-c", _BOOTSTRAP, marker, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                start_new_session=True,  # Ctrl-C is for the caller, who then stops the worker.
            )
        except OSError as error:
            raise CompileError(
                f"cannot start {self._python!r} (sys.executable) to run LLVM in: {error}"
            ) from None
        assert self._process.stdin and self._process.stdout
        self._pipes = (self._process.stdout, self._process.stdin)
        self._channel = Channel(self._pipes[0].fileno(), self._pipes[1].fileno(), marker.encode())
        _workers.append(self)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: object, meanwhile: Callable[[], object] | None, listen: Listener | None) -> object:
        """Send a request, and pass on what else the worker says until it has answered that."""
        self.requests += 1
        if self.requests > 1:
            self._channel.send(request)
        if meanwhile:
            meanwhile()
        if self.requests == 1:
            self._wait_until_ready()
            self._channel.send(request)
        try:
            while isinstance(answer := self._channel.receive(), _ASIDES) and listen:
                if (reply := listen(answer)) is not None:
                    self._channel.send(reply)
        except PipeClosedError as closed:
            raise _death(self._process.wait(), closed.noise, self.requests) from None
        return answer

    def _wait_until_ready(self) -> None:
        """The worker has seen no input yet, so a failure here is not the input's."""
        watchdog = threading.Timer(_START_SECONDS, self._process.kill)
        watchdog.start()
        try:
            self._channel.receive()
        except PipeClosedError as closed:
            raise CompileError(
                f"LLVM runs in a second Python process, but {self._python} did not start as one "
                f"({_how_it_ended(self._process.wait())}). sys.executable must be a Python that can "
                f"import llvm2amd and llvmlite{_last_words(closed.noise)}"
            ) from None
        finally:
            watchdog.cancel()
            watchdog.join()

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self.disown()

    def disown(self) -> None:
        """Let go of the process without ending it."""
        self._process.poll()  # In a forked child this records that the process is not ours to wait for.
        for pipe in self._pipes:
            pipe.close()
        if self in _workers:
            _workers.remove(self)


def start_early() -> None:
    """Start the first worker now, so that it loads LLVM while the caller imports its own modules."""
    if not _workers:
        _idle.append(Worker())


def ask(
    request: object,
    kind: type[_Answer],
    subject: str,
    *,
    meanwhile: Callable[[], object] | None = None,
    listen: Listener | None = None,
) -> _Answer:
    """A worker's answer, or the error that it reports. `subject` names the input, should it kill LLVM.

    A worker can also die of its past, or by another's hand, so the input is blamed only after a second try.
    """
    _turns.get()
    try:
        try:
            answer = _converse(_take_worker(), request, meanwhile, listen)
        except _DeathError as death:
            if death.certain:
                raise
            answer = _converse(Worker(), request, None, listen)
    except _DeathError as death:
        raise CompileError(f"{subject}: {death}") from None
    finally:
        _turns.put(None)
    if isinstance(answer, Refusal):
        raise (InternalError if answer.internal else CompileError)(answer.message)
    assert isinstance(answer, kind)
    return answer


def _converse(
    worker: Worker, request: object, meanwhile: Callable[[], object] | None, listen: Listener | None
) -> object:
    try:
        answer = worker.ask(request, meanwhile, listen)
    except BaseException:  # It is in an unknown state.
        worker.stop()
        raise
    if worker.requests < MAX_REQUESTS:
        _idle.append(worker)
    else:
        worker.stop()
    return answer


def _interpreter() -> str:
    """Where Python is embedded, sys.executable is the application, which must not be started again."""
    frozen = getattr(sys, "frozen", False)
    if not frozen and os.path.basename(sys.executable or "").lower().startswith(("python", "pypy")):
        return sys.executable
    name = "python.exe" if sys.platform == "win32" else "bin/python{}.{}".format(*sys.version_info)
    for prefix in () if frozen else (sys.exec_prefix, sys.base_exec_prefix):
        if os.access(path := os.path.join(prefix, name), os.X_OK):
            return path
    if frozen or not sys.executable:
        raise CompileError("LLVM runs in a second Python process, and sys.executable is not a Python")
    return sys.executable  # It may be a Python under another name.


def _take_worker() -> Worker:
    while True:
        try:
            worker = _idle.pop()
        except IndexError:
            return Worker()
        if worker.alive:
            return worker
        worker.disown()


def _death(status: int, noise: str, requests: int) -> _DeathError:
    if sys.platform != "win32" and status == -signal.SIGPROF:
        death = _DeathError("LLVM ran past its time limit on this input")
        death.certain = True  # the clock counts only this request
    elif "out of memory" in noise or "bad_alloc" in noise or "MemoryError" in noise:
        death = _DeathError("LLVM ran past its memory limit on this input")
        death.certain = requests == 1
    else:
        death = _DeathError(f"LLVM cannot process this input ({_how_it_ended(status)}){_last_words(noise)}")
    return death


def _how_it_ended(status: int) -> str:
    return str(signal.strsignal(-status)) if status < 0 else f"exit status {status}"


def _last_words(noise: str) -> str:
    lines = [f"\n{line[:_LAST_WORDS_COLUMNS]}" for line in noise.splitlines() if line.strip()]
    return "".join(lines[-_LAST_WORDS_LINES:])


def _stop_all() -> None:
    for worker in list(_workers):
        worker.stop()


def _disown_all() -> None:
    """In a forked child, the workers are the parent's, and so are the threads that hold turns."""
    global _turns
    _turns = _free_turns()
    _idle.clear()
    for worker in list(_workers):
        worker.disown()


atexit.register(_stop_all)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_all)
