"""Worker processes, from the caller's side: started as threads need them, and kept."""

from __future__ import annotations

import atexit
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from llvm2amd.errors import CompileError, InternalError
from llvm2amd.llvm.messages import Channel, PipeClosedError, Refusal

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
_LAST_WORDS_LINES = 6
_LAST_WORDS_COLUMNS = 300

_workers: list[Worker] = []
_idle: list[Worker] = []  # Appending and popping are atomic.
_turns = threading.Semaphore(_MAX_WORKERS)


class Worker:
    """A process that holds LLVM and answers one request at a time."""

    def __init__(self) -> None:
        if not sys.executable or getattr(sys, "frozen", False):  # It would start the application again.
            raise CompileError("LLVM runs in a second Python process, and sys.executable is not a Python")
        marker = os.urandom(16).hex()
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _BOOTSTRAP, marker, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                start_new_session=True,  # Ctrl-C is for the caller, who then stops the worker.
            )
        except OSError as error:
            raise CompileError(f"cannot start {sys.executable!r} to run LLVM in: {error}") from None
        assert self._process.stdin and self._process.stdout
        self._pipes = (self._process.stdout, self._process.stdin)
        self._channel = Channel(self._pipes[0].fileno(), self._pipes[1].fileno(), marker.encode())
        _workers.append(self)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, message: object, subject: str, meanwhile: Callable[[], object] = lambda: None) -> object:
        """Send a message and wait for the answer. `subject` names the input, should it kill LLVM."""
        self._channel.send(message)
        meanwhile()
        try:
            return self._channel.receive()
        except PipeClosedError as closed:
            raise CompileError(f"{subject}: {_cause_of_death(self._process.wait(), closed.noise)}") from None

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


@contextmanager
def borrow_worker() -> Iterator[Worker]:
    """A worker for one conversation. An exception leaves it in an unknown state, so that ends it."""
    with _turns:
        worker = _take_worker()
        try:
            yield worker
        except BaseException:
            worker.stop()
            raise
        _idle.append(worker)


def text_of(answer: object) -> str:
    """The text that a worker answered with, or the error that it reported."""
    if isinstance(answer, Refusal):
        raise (InternalError if answer.internal else CompileError)(answer.message)
    assert isinstance(answer, str)
    return answer


def _take_worker() -> Worker:
    while True:
        try:
            worker = _idle.pop()
        except IndexError:
            return Worker()
        if worker.alive:
            return worker
        worker.disown()


def _cause_of_death(status: int, noise: str) -> str:
    if sys.platform != "win32" and status == -signal.SIGPROF:
        return "LLVM ran past its time limit on this input"
    if "out of memory" in noise or "bad_alloc" in noise or "MemoryError" in noise:
        return "LLVM ran past its memory limit on this input"
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    last_words = [line[:_LAST_WORDS_COLUMNS] for line in noise.splitlines() if line.strip()]
    return "\n".join([f"LLVM cannot process this input ({how})", *last_words[-_LAST_WORDS_LINES:]])


def _stop_all() -> None:
    for worker in list(_workers):
        worker.stop()


def _disown_all() -> None:
    """In a forked child, the workers are the parent's, and so are the threads that hold turns."""
    global _turns
    _turns = threading.Semaphore(_MAX_WORKERS)
    _idle.clear()
    for worker in list(_workers):
        worker.disown()


atexit.register(_stop_all)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_all)
