"""The worker process is reused and replaced, and serves threads and forks."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from llvm2amd import CompileError
from llvm2amd.llvm import pool
from tests.devlibs.kernels import prepared
from tests.support.tools import ROOT


def doubles(number):
    return f"ret i32 {2 * number}\n" in prepared(f"define i32 @f() {{ %x = mul i32 {number}, 2 ret i32 %x }}")


def next_worker():
    assert doubles(1)
    return pool._idle[-1]._process


def test_the_worker_is_reused_even_after_an_error():
    first = next_worker()
    with pytest.raises(CompileError):
        prepared("nonsense")
    assert next_worker() is first


def test_a_worker_that_has_died_is_replaced():
    first = next_worker()
    first.kill()
    first.wait()
    assert next_worker() is not first


@pytest.mark.parametrize(
    ("number", "message"),
    [(signal.SIGSEGV, "LLVM cannot process this input"), (signal.SIGPROF, "time limit")],
)
def test_death_during_a_job_is_a_compile_error(number, message, capfd):
    process = next_worker()
    process.send_signal(signal.SIGSTOP)
    threading.Timer(0.2, lambda: (process.send_signal(number), process.send_signal(signal.SIGCONT))).start()
    with pytest.raises(CompileError, match=message):
        doubles(2)
    assert doubles(3)
    assert capfd.readouterr() == ("", "")


def test_threads_get_their_own_answers():
    with ThreadPoolExecutor(3) as executor:
        assert all(executor.map(doubles, range(60)))


FORK = """
import os
from tests.llvm.test_pool import doubles
assert doubles(1)
child = os.fork()
right = all(doubles(number + (1000 if child else 0)) for number in range(30))
if not child:
    raise SystemExit(not right)
assert right and os.waitpid(child, 0)[1] == 0 and doubles(2)
"""


def test_parent_and_child_both_work_after_a_fork():
    done = subprocess.run(
        [sys.executable, "-X", "dev", "-c", FORK], capture_output=True, cwd=ROOT, timeout=60
    )
    assert (done.returncode, done.stderr) == (0, b"")


def test_the_worker_ends_with_its_caller():
    script = "from llvm2amd.llvm import pool; pool.start_early(); print(pool._idle[0]._process.pid)"
    worker = int(subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=ROOT).stdout)
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)
