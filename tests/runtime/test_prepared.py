"""Prepared kernels, streams, events, variables, and what the two devices must agree on."""

import asyncio
import ctypes
import subprocess
import sys

import numpy as np
import pytest

import llvm2amd
from llvm2amd import Event, LaunchError, Stream, to_device
from llvm2amd.runtime.arguments import Arguments
from llvm2amd.runtime.packing import Packer
from llvm2amd.target.host import machine_processor
from tests.runtime.test_hip import CudaArray, built, floats
from tests.support.tools import ROOT, device_libs

KERNELS = """
@scale = addrspace(4) externally_initialized global [2 x float] [float 1.0, float 0.0]
@launches = addrspace(1) global i32 0
@table = addrspace(1) global ptr addrspace(1) null

define amdgpu_kernel void @smooth(ptr addrspace(1) %new, ptr addrspace(1) %old, float %weight) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %left = getelementptr float, ptr addrspace(1) %old, i32 %i
  %right = getelementptr float, ptr addrspace(1) %left, i32 2
  %a = load float, ptr addrspace(1) %left
  %b = load float, ptr addrspace(1) %right
  %sum = fadd float %a, %b
  %mean = fmul float %sum, %weight
  %j = add i32 %i, 1
  %at = getelementptr float, ptr addrspace(1) %new, i32 %j
  store float %mean, ptr addrspace(1) %at
  ret void
}
define amdgpu_kernel void @globals() {
  %out = load ptr addrspace(1), ptr addrspace(1) @table
  %x = load float, ptr addrspace(4) getelementptr (float, ptr addrspace(4) @scale, i32 1)
  store float %x, ptr addrspace(1) %out
  atomicrmw add ptr addrspace(1) @launches, i32 1 monotonic
  ret void
}
define amdgpu_kernel void @job({ i8, ptr addrspace(1), double } %job, i16 %more) {
  %small = extractvalue { i8, ptr addrspace(1), double } %job, 0
  %out = extractvalue { i8, ptr addrspace(1), double } %job, 1
  %value = extractvalue { i8, ptr addrspace(1), double } %job, 2
  %x = sitofp i8 %small to double
  %y = sitofp i16 %more to double
  %result = call double @llvm.fma.f64(double %x, double %value, double %y)
  store double %result, ptr addrspace(1) %out
  ret void
}
define amdgpu_kernel void @numbers(i8 %a, i32 %b, i64 %c, float %d, double %e, half %f, i1 %g) {
  ret void
}
define amdgpu_kernel void @dimensions(ptr addrspace(1) %out) {
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %at = getelementptr i8, ptr addrspace(4) %hidden, i64 64
  %stated = load i16, ptr addrspace(4) %at
  store i16 %stated, ptr addrspace(1) %out
  ret void
}
define amdgpu_kernel void @addresses(ptr addrspace(1) %bytes, ptr addrspace(1) %words) {
  %address = ptrtoint ptr addrspace(1) %words to i32
  store i32 %address, ptr addrspace(1) %words, align 1
  ret void
}
"""
RECURSIVE = """
define i32 @count(i32 %n) noinline {
  %frame = alloca [16 x i32], addrspace(5)
  %k = and i32 %n, 15
  %slot = getelementptr i32, ptr addrspace(5) %frame, i32 %k
  store volatile i32 1, ptr addrspace(5) %slot
  %last = icmp eq i32 %n, 0
  br i1 %last, label %stop, label %more
stop:
  ret i32 0
more:
  %less = sub i32 %n, 1
  %rest = call i32 @count(i32 %less)
  %own = load volatile i32, ptr addrspace(5) %slot
  %all = add i32 %rest, %own
  ret i32 %all
}
define amdgpu_kernel void @deep(ptr addrspace(1) %out, i32 %n) {
  %r = call i32 @count(i32 %n)
  store i32 %r, ptr addrspace(1) %out
  ret void
}
"""
# Each workgroup stores its number, waits for all, and copies that of the next.
ROTATE = """
declare void @__ockl_grid_sync()
define amdgpu_kernel void @rotate(ptr addrspace(1) %a, ptr addrspace(1) %b, i32 %count) {
  %i = call i32 @llvm.amdgcn.workgroup.id.x()
  %mine = getelementptr i32, ptr addrspace(1) %a, i32 %i
  store i32 %i, ptr addrspace(1) %mine
  call void @__ockl_grid_sync()
  %after = add i32 %i, 1
  %j = urem i32 %after, %count
  %theirs = getelementptr i32, ptr addrspace(1) %a, i32 %j
  %seen = load volatile i32, ptr addrspace(1) %theirs
  %out = getelementptr i32, ptr addrspace(1) %b, i32 %i
  store i32 %seen, ptr addrspace(1) %out
  ret void
}
"""


def load(ir=KERNELS, **options):
    return llvm2amd.load(built(ir, machine_processor() or "gfx942", **options))


def smoothed(values, steps=1):
    values = values.copy()
    for _ in range(steps):
        values[1:-1] = (values[:-2] + values[2:]) * np.float32(0.5)
    return values


def test_steps_on_device_arrays_only_launch(calls, stand_in):
    steps, start = 40 if stand_in else 1000, floats(66) ** 2
    new, old = to_device(start), to_device(start)
    step = load().prepare("smooth", 1, 64, stream=Stream())
    calls.clear()
    for _ in range(steps):
        step(new, old, 0.5)
        new, old = old, new
    assert calls == {"hipModuleLaunchKernel": steps}
    np.testing.assert_array_equal(old, smoothed(start, steps))


def test_a_prepared_kernel_copies_numpy_arrays_and_waits(device):
    step, new = load().prepare("smooth", 1, 6), floats() ** 2
    assert step(new, to_device(new), 0.5).device == device.name
    assert new.tolist() == smoothed(floats() ** 2).tolist()
    with pytest.raises(
        LaunchError, match=r"argument 2 \(weight\) has the type float, which cannot hold 1e-60"
    ):
        step(new, new, 1e-60)
    with pytest.raises(LaunchError, match="takes 3 arguments, but got 0"):
        step()


def test_the_quick_way_packs_what_the_slow_way_does_or_nothing():
    kernel = load().prepare("numbers", 1, 1).kernel
    packer, quick = Packer(kernel, llvm2amd.device()), 0
    values = [0, -1, 200, 2**31, 2**64, True, 1.5, -0.0, 2.0, 1e-60, 1e60, np.nan, "x", None]
    values += [
        kind(3) for kind in (np.int8, np.uint32, np.int32, np.int64, np.float16, np.float32, np.float64)
    ]
    for position in range(7):
        for value in values:
            args = [value if each == position else 0 for each in range(7)]
            try:
                expected = Arguments(kernel, args, lambda value: None).pack({})
            except LaunchError:
                expected = None
            assert packer.pack(args) in (expected, None), args
            quick += packer.pack(args) is not None
    assert quick > 70


def test_events_order_streams_and_time_them(whole_device):
    first, second, loaded = Stream(), Stream(), load()
    a, b, result = to_device(floats() ** 2), to_device(floats() ** 2), llvm2amd.pinned_array(8, np.float32)
    start = Event().record(first)
    loaded.prepare("smooth", 1, 6, stream=first)(b, a, 0.5)
    second.wait(Event(timing=False).record(first))
    loaded.prepare("smooth", 1, 6, stream=second)(a, b, 0.5)
    a.copy_to_host(result, second)
    end = Event().record(second)
    end.synchronize()
    assert result.tolist() == smoothed(floats() ** 2, 2).tolist()
    assert end.query() and second.query() and start.elapsed_time(end) >= 0
    with pytest.raises(LaunchError, match="have been recorded"):
        start.elapsed_time(Event())


def test_a_launch_does_not_wait_but_a_callback_and_a_future_do(machine):
    stream, array, seen = Stream(), to_device(floats()), []
    step = load().prepare("smooth", 1, 6, stream=stream)
    step(array, array, 0.5)
    assert not stream.query()
    stream.add_callback(lambda own, status, arg: seen.append((own.query(), status, arg)), "arg")

    async def finish():
        step(array, array, 0.5)
        return (await stream.async_done()).query()

    assert (seen, asyncio.run(finish())) == ([(True, 0, "arg")], True)


def test_another_librarys_stream_goes_before_and_after_a_launch(machine):
    theirs, new, old = machine.foreign_stream(), to_device(floats()), to_device(floats())
    machine.queue(lambda: machine.view(old.address).view(np.float32).fill(2), theirs)
    step = load().prepare("smooth", 1, 6, stream=Stream())
    step(new, CudaArray(old.address, stream=theirs), 0.5)
    machine.queue(lambda: machine.view(old.address).fill(0), theirs).finish()
    assert new[1:7].copy_to_host().tolist() == [2] * 6


def test_a_stream_belongs_to_its_device(any_hip):
    with pytest.raises(LaunchError, match="the stream is on emulator, but the work is on hip:0"):
        load().prepare("smooth", 1, 1, stream=Stream("emulator"))
    assert to_device([1], Stream("emulator")).device.name == "emulator"


def test_the_host_reads_and_writes_variables(device):
    loaded, out = load(), llvm2amd.device_array(1, np.float32)
    assert sorted(loaded.variables) == ["launches", "scale", "table"]
    scale, launches = loaded.variable("scale", np.float32), loaded.variable("launches", np.int32)
    scale[1], loaded.variable("table", np.uint64)[0] = 2.5, out.address
    for _ in range(2):
        loaded.launch("globals", 1, 1)
    with pytest.raises(LaunchError, match="no variable is called 'smooth'; the code object has: "):
        loaded.variable("smooth")
    del loaded
    assert (out[0], list(scale), launches[0]) == (2.5, [1, 2.5], 2)


class Job(ctypes.Structure):
    _fields_ = (("small", ctypes.c_int8), ("out", ctypes.c_void_p), ("value", ctypes.c_double))


def test_ctypes_values(device):
    loaded, out = load(), llvm2amd.device_array(1)
    loaded.launch("job", 1, 1, [Job(-3, out.address, 0.5), ctypes.c_int64(100)])
    assert out[0] == 98.5
    loaded.launch("dimensions", 2, 4, [stated := (ctypes.c_int16 * 1)()])
    assert stated[0] == 3  # whatever the shape, as HIP does
    with pytest.raises(LaunchError, match="is a value of 2 bytes, but got bytes of 24"):
        loaded.launch("job", 1, 1, [Job(), Job()])


def test_recursion_gets_the_same_stack_on_both_devices(device, monkeypatch):
    loaded, out = load(RECURSIVE), np.zeros(1, np.int32)
    loaded.launch("deep", 1, 1, [out, 100])
    assert out[0] == 100
    if device.name == "emulator":  # On a GPU, the overflow would end the process.
        with pytest.raises(LaunchError, match="scratch"):
            loaded.launch("deep", 1, 1, [out, 300])
    monkeypatch.setattr(device, "stack_bytes", 32 << 10)
    loaded.launch("deep", 1, 1, [out, 300])
    assert out[0] == 300


def test_an_array_inside_another_stays_aligned(device):
    memory = np.ones(16, np.int32)
    load().launch("addresses", 1, 1, [memory.view(np.uint8)[1:], memory[1:]])
    assert memory[1] % 4 == 0


def test_opencls_printf_is_refused_on_hip(any_hip):
    ir = """
    @format = private addrspace(4) constant [4 x i8] c"%d\\0A\\00"
    declare i32 @printf(ptr addrspace(4), ...)
    define amdgpu_kernel void @k() {
      call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @format, i32 7)
      ret void
    }"""
    with pytest.raises(LaunchError, match="kernel k: HIP cannot read what OpenCL's printf writes"):
        load(ir, runtime="opencl").launch("k", 1, 1)


def test_a_cooperative_launch(device):
    device_libs()
    loaded = load(ROTATE)
    most = loaded.max_cooperative_workgroups("rotate", 64)
    count = min(most, 40)  # more than the emulator otherwise runs at once
    a, b = np.full((2, count), -1, np.int32)
    loaded.launch("rotate", count, 64, [a, b, count], cooperative=True)
    assert b.tolist() == [*range(1, count), 0]
    with pytest.raises(LaunchError, match=f"{most + 1} workgroups is more than the {most} that"):
        loaded.prepare("rotate", most + 1, 64, cooperative=True)


@pytest.mark.exhaustive
def test_the_benchmark_of_a_launch(machine):
    command = [sys.executable, "-m", "benchmarks.launch", "--launches", "2000"]
    table = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    rows = [line.split("|") for line in table.splitlines()[2:]]
    assert [(float(row[2]) < 25, row[3].strip()) for row in rows] == [(True, "hipModuleLaunchKernel")] * 2
