"""Runs both builds of a case on the emulator, checks the answers, and counts."""

import time
from functools import cache as once
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

import llvm2amd
from benchmarks import quality
from benchmarks.suite import cache
from benchmarks.suite.tools import ToolError
from llvm2amd.codeobject.reader import read_code_object

# Two right answers differ by this share of an element or of a typical one, since either back end may fuse
# and reorder where the IR allows it. Integers must be equal.
_TOLERANCES = {"float64": 1e-9, "float32": 1e-4, "float16": 4e-3, "bfloat16": 3e-2}
_MATRIX = ("v_mfma", "v_wmma", "v_smfmac", "v_swmmac")
_JUDGES = ("emulator", "timing", "runtime", "isa", "target")  # the folders that decide a launch's figures


class Figures(NamedTuple):
    instructions: int  # executed, without waits and hints
    scratch_instructions: int
    cycles: int
    loop_cycles: float | None  # of a workgroup's trip round the matrix loop, once that has settled
    matrix_busy: float | None  # the share of those in which the matrix unit works
    vgprs: int  # AGPRs included
    occupancy: int


class Row(NamedTuple):
    """A side that has no figures has a line in `problems`."""

    case: str
    target: str
    ours: Figures | None
    peer: Figures | None
    seconds: float | None
    peer_seconds: float | None
    problems: list


class WrongAnswer(Exception):
    pass


def compare(case, target, retime=False):
    """With `retime`, both compile times are measured in turns, and the peer's is not taken from the cache."""
    try:
        job, problems = case.job(target), []
    except ToolError as error:
        return Row(case.name, target, None, None, None, None, [f"not built: {error}"])
    peer = peer_written = ours = seconds = None
    try:
        peer, peer_written = cache.remembered("peer", _peer_key(job), lambda: _measure_peer(job))
    except (llvm2amd.LaunchError, WrongAnswer) as error:
        problems.append(f"the peer's build fails: {error}")
    try:
        _warm_up(target)
        code, seconds = _timed(job.compile)
        ours = check(job, code, peer_written)
    except llvm2amd.CompileError as error:
        problems.append(f"refused: {error}")
    except (llvm2amd.LaunchError, WrongAnswer) as error:
        problems.append(f"wrong: {error}")
    times = compile_times(job) if retime and ours else (seconds, job.peer_seconds)
    return Row(case.name, target, ours, peer, *times, problems)


def compile_times(job):
    """Ours and the peer's, each the better of two turns, since one timing can be off by a factor of two."""
    ours, peers = [], []
    for _ in range(2):
        ours.append(_timed(job.compile)[1])
        peers.append(job.time_peer())
    return min(ours), min(peers)


def check(job, code, peer_written=None):
    """The figures of our build, once it has passed `verify` and agreed with numpy and with the peer."""
    if findings := llvm2amd.verify(code):
        raise WrongAnswer(f"verify finds {findings[0]}")
    result, written = run(job, code)
    if peer_written is not None:
        for position in sorted(written | peer_written):
            ours, theirs = (side.get(position, job.args[position]) for side in (written, peer_written))
            require_close(ours, theirs, job.tolerance, f"argument {position} against the peer")
    return _figures(job, code, result)


def run(job, code):
    """The result of the launch, and the arrays that it changed, by position."""
    arrays = {i: arg.copy() for i, arg in enumerate(job.args) if isinstance(arg, np.ndarray)}
    args = [arrays.get(position, arg) for position, arg in enumerate(job.args)]
    result = llvm2amd.launch(code, job.kernel, job.grid, job.block, args, job.dynamic_lds, "emulator")
    for position, answer in job.expected.items():
        require_close(arrays[position], answer, job.tolerance, f"argument {position} against numpy")
    written = {i: array for i, array in arrays.items() if array.tobytes() != job.args[i].tobytes()}
    # Two builds would agree on either of these, whatever they computed.
    if not written:
        raise WrongAnswer("the launch changes nothing")
    if any(array.dtype.name in _TOLERANCES and not np.isfinite(array).all() for array in written.values()):
        raise WrongAnswer("the launch gives numbers that are not finite")
    return result, written


def _measure_peer(job):
    result, written = run(job, job.peer)
    return _figures(job, job.peer, result), written


def _figures(job, code, result):
    kernel = read_code_object(bytes(code)).kernels[job.kernel]
    scratch = sum(count for opcode, count in result.opcodes.items() if opcode.startswith("scratch_"))
    waves = quality.waves_per_simd(kernel, job.dynamic_lds, int(np.prod(job.block)))
    # The launch is a sample of a large grid, so the model fills the compute unit with copies of it.
    cycles, loop = round(result.recording.time(full=True).cycles), (None, None)
    if any(opcode.startswith(_MATRIX) for opcode in result.opcodes):
        hottest = next((each for each in result.recording.loops(full=True) if each.matrix_busy), None)
        if hottest:
            loop = hottest.cycles / result.recording.residency.workgroups, hottest.matrix_busy
    return Figures(result.instructions, scratch, cycles, *loop, kernel.metadata[".vgpr_count"], waves)


@once
def _warm_up(target):
    """A process's first compile also imports the compiler and starts LLVM's worker."""
    llvm2amd.compile("define amdgpu_kernel void @empty() { ret void }", target)


def _timed(compile_):
    """Its result, and the processor time of this process and of the worker in which LLVM parses for it."""
    before, start = _worker_seconds(), time.process_time()
    result = compile_()
    own = time.process_time() - start  # first, since looking for the workers takes milliseconds
    return result, own + _worker_seconds() - before


def _worker_seconds():
    return sum(sum(worker.cpu_times()[:2]) for worker in psutil.Process().children(recursive=True))


def require_close(got, want, tolerance, what):
    if got.tobytes() == want.tobytes():
        return
    if got.dtype.name in _TOLERANCES:
        tolerance = tolerance or _TOLERANCES[got.dtype.name]
        got, want = got.astype(float).ravel(), want.astype(float).ravel()
        typical = np.abs(want[want != 0]).mean() if want.any() else 0
        same = np.isclose(got, want, tolerance, tolerance * typical)
    else:
        got, want = got.ravel(), want.ravel()
        same = got == want
    if (wrong := np.flatnonzero(~same)).size:
        first = wrong[0]
        example = f"[{first}] is {got[first]}, not {want[first]}"
        raise WrongAnswer(f"{what}: {wrong.size} of {want.size} differ; {example}")


def _peer_key(job):
    args = (arg.tobytes() if isinstance(arg, np.ndarray) else arg for arg in job.args)
    return _judges_digest(), job.peer, job.kernel, job.grid, job.block, job.dynamic_lds, *args


@once
def _judges_digest():
    package = Path(llvm2amd.__file__).parent
    files = [path for name in _JUDGES for path in sorted((package / name).rglob("*"))]
    sources = [__file__, quality.__file__, *(path for path in files if path.suffix in (".py", ".txt"))]
    return cache.digest(*(Path(path).read_bytes() for path in sources))
