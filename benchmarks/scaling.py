"""How time and memory grow with the size of a kernel: `python -m benchmarks.scaling`.

Each size has a fresh process, and skips the middle end. The two take turns, and in each turn the small one is
compiled ten times, so that both meet the same noise. Time is wall-clock, in the best of five turns.
Memory is the growth of the caller's peak resident size; LLVM's worker process is not counted.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import llvm2amd

_OPENING = """define amdgpu_kernel void @k(ptr addrspace(1) %p) {
b0:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %id
  %v0 = load i32, ptr addrspace(1) %at
"""


def _kernel(lines, result):
    return _OPENING + "\n".join([*lines, f"store i32 {result}, ptr addrspace(1) %at", "ret void", "}"])


def instructions(count):
    """One block of arithmetic, in which each value is used again a little later."""
    ops = ("mul", "xor", "add", "lshr", "sub")
    lines = []
    for n in range(1, count):
        other = n % 13 + 1 if ops[n % 5] == "lshr" else f"%v{max(n - 7, 0)}"
        lines.append(f"%v{n} = {ops[n % 5]} i32 %v{n - 1}, {other}")
    return _kernel(lines, f"%v{count - 1}")


def blocks(count):
    """A row of divergent ifs, each with a store that keeps it from becoming a select."""
    lines = []
    for n in range(count // 2):
        lines += [
            f"%c{n} = icmp ugt i32 %v{n}, {n * 7919}",
            f"br i1 %c{n}, label %t{n}, label %b{n + 1}",
            f"t{n}:",
            f"%w{n} = mul i32 %v{n}, {2 * n + 3}",
            f"store volatile i32 %w{n}, ptr addrspace(1) %at",
            f"br label %b{n + 1}",
            f"b{n + 1}:",
            f"%v{n + 1} = phi i32 [ %w{n}, %t{n} ], [ %v{n}, %b{n} ]",
        ]
    return _kernel(lines, f"%v{count // 2}")


def live_values(count):
    """Volatile loads, then as many stores, so that all the values are live at once."""
    loads = [f"%x{n} = load volatile i32, ptr addrspace(1) %at" for n in range(count)]
    return _kernel(
        [*loads, *(f"store volatile i32 %x{n}, ptr addrspace(1) %at" for n in range(count))], "%v0"
    )


def cases(count):
    """An interpreter: a divergent switch in a loop, each of whose cases changes one of eight variables."""
    lines = ["br label %loop", "loop:"]
    for r in range(8):
        arms = (f"[{f'%w{n}' if n % 8 == r else f'%r{r}'}, %case{n}]" for n in range(count))
        lines.append(f"%r{r} = phi i32 [%v0, %b0], {', '.join(arms)}")
    table = " ".join(f"i32 {n}, label %case{n}" for n in range(count))
    lines += ["%op = load volatile i32, ptr addrspace(1) %at", f"switch i32 %op, label %end [{table}]"]
    for n in range(count):
        lines += [f"case{n}:", f"%m{n} = mul i32 %r{(n + 1) % 8}, %r{n // 8 % 8}"]
        lines += [f"%w{n} = add i32 %m{n}, {n}", "br label %loop"]
    return _kernel([*lines, "end:"], "%r0")


def phis(count):
    """A delay line: in each trip, every value moves on by one phi."""
    lines = ["br label %loop", "loop:", "%i = phi i32 [0, %b0], [%j, %loop]"]
    lines += [f"%x{n} = phi i32 [{n}, %b0], [%y{n + 1}, %loop]" for n in range(count)]
    lines += [f"%y{n} = xor i32 %x{n}, %i" for n in range(count)]
    lines += [f"%y{count} = mul i32 %v0, %i", "%j = add i32 %i, 1", "%more = icmp ult i32 %j, %id"]
    return _kernel([*lines, "br i1 %more, label %loop, label %end", "end:"], "%y0")


def _guarded_load(n, index, type_):
    return [
        f"%i{n} = add i32 {index}, {n}",
        f"%c{n} = icmp ult i32 %i{n}, 1000000",
        f"br i1 %c{n}, label %ok{n}, label %bad{n}",
        f"bad{n}:",
        f"store volatile i32 {n}, ptr addrspace(1) %p",
        "ret void",
        f"ok{n}:",
        f"%p{n} = getelementptr {type_}, ptr addrspace(1) %p, i32 %i{n}",
        f"%x{n} = load {type_}, ptr addrspace(1) %p{n}",
    ]


def guarded_loads(count):
    """Each load has a bounds check that reports and returns, and is added to a running sum."""
    lines = []
    for n in range(count):
        lines += [*_guarded_load(n, f"%v{n}", "i32"), f"%v{n + 1} = add i32 %v{n}, %x{n}"]
    return _kernel(lines, f"%v{count}")


def kept_loads(count):
    """Guarded loads of doubles that are all used at the end, so that blocks and live values grow together."""
    lines = [line for n in range(count) for line in _guarded_load(n, "%v0", "double")]
    lines.append("%s0 = uitofp i32 %v0 to double")
    for n in range(count):
        lines.append(
            f"%s{n + 1} = call double @llvm.fma.f64(double %s{n}, double %x{count - 1 - n}, double %x{n})"
        )
    return _kernel([*lines, f"%sum = fptoui double %s{count} to i32"], "%sum")


SHAPES = {
    instructions: 10_000,
    blocks: 500,
    live_values: 1_000,
    cases: 100,
    phis: 200,
    guarded_loads: 100,
    kept_loads: 100,
}
TURNS = 5


def _megabytes(shape, count):
    text = shape(count)
    _seconds(shape, 10, 1)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    llvm2amd.compile(text, "gfx950", optimize_ir=False)
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def _seconds(shape, count, repeats):
    text, start = shape(count), time.perf_counter()
    for _ in range(repeats):
        llvm2amd.compile(text, "gfx950", optimize_ir=False)
    return (time.perf_counter() - start) / repeats


def _measure(shape, count):
    """Seconds and megabytes, for this size and for ten times it."""
    small, large = (ProcessPoolExecutor(1, get_context("spawn")) for _ in range(2))
    sides = (small, count, 10), (large, count * 10, 1)
    with small, large:
        memory = [pool.submit(_megabytes, shape, each).result() for pool, each, _ in sides]
        turns = [[pool.submit(_seconds, shape, *job).result() for pool, *job in sides] for _ in range(TURNS)]
    return zip(map(min, *turns), memory, strict=True)


def main():
    for shape, size in SHAPES.items():
        small, large = _measure(shape, size)
        for count, (seconds, megabytes) in ((size, small), (size * 10, large)):
            print(f"{count:7} {shape.__name__:13}{seconds:7.3f} s{megabytes:6.0f} MB")
        print(f"        growth: {large[0] / small[0]:.1f}x time, {large[1] / max(small[1], 1):.1f}x memory")


if __name__ == "__main__":
    main()
