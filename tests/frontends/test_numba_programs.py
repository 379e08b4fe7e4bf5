"""What real numba.cuda programs use beyond plain kernels: ufuncs, float16, limits, the cache, `install`."""

import math
import os
import pickle
import subprocess
import sys

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError

import llvm2amd
import llvm2amd.frontends.numba as cuda
from llvm2amd.frontends.numba import fp16, libdevice
from tests.support.tools import ROOT, device_libs


@pytest.fixture(scope="module")
def difference():
    return numba.vectorize(["i4(i4, i4)", "f4(f4, f4)", "f8(f8, f8)"], target="cuda")(lambda a, b: a - b)


def test_vectorize_broadcasts_and_chooses_a_signature(difference):
    a, b = np.arange(24, dtype="f4").reshape(2, 3, 4), np.arange(3, dtype="f4")[:, None]
    np.testing.assert_array_equal(difference(a, b), a - b, strict=True)
    on_device = difference(cuda.to_device(a)[::-1].T, 1.5)
    np.testing.assert_array_equal(on_device.copy_to_host(), a[::-1].T - 1.5, strict=True)
    assert difference(np.ones(2, "i4"), 0.5).tolist() == [0.5, 0.5]
    assert (difference(0.1, 0.0), difference(a[:0], 1).shape) == (0.1, (0, 3, 4))
    out = np.zeros(8)
    assert pickle.loads(pickle.dumps(difference))(a[0, 1], 1, out=out[::2]).base is out
    assert out.tolist() == [3, 0, 4, 0, 5, 0, 6, 0]
    with pytest.raises(TypeError, match=r"no signature for \(int64, int64\)"):
        difference(cuda.to_device([1]), 1)
    with pytest.raises(ValueError, match="needs the shape"):
        difference(a, b, out=out)


def test_a_ufunc_reduces_in_order():
    last_nonzero = cuda.vectorize(["i8(i8, i8)"])(lambda a, b: b or a)
    for values in ([5], [1, 2, 3, 4, 5, 6, 7], [1, 2, 3, 4, 5, 6, 0], [1, 2, 3, 0, 0, 0]):
        assert last_nonzero.reduce(np.array(values)) == max(values)


def test_an_output_may_overlap_an_input(difference):
    host = np.arange(100_000.0)
    array = cuda.to_device(host)
    difference(array[::-1], 1.0, out=array)
    assert (array.copy_to_host() == host[::-1] - 1).all()


def test_guvectorize():
    @numba.guvectorize(["f8[:, :], f8[:], f8, f8[:], f8[:]"], "(m,n),(n),()->(m),()", target="cuda")
    def apply(matrix, vector, scale, product, total):
        total[0] = 0
        for i in range(len(product)):
            product[i] = 0
            for j in range(len(vector)):
                product[i] += scale * matrix[i, j] * vector[j]
            total[0] += product[i]

    matrices, vectors, scales = (
        np.arange(12.0).reshape(2, 1, 2, 3),
        np.arange(12.0).reshape(4, 3),
        np.arange(4.0),
    )
    product, total = apply(matrices, vectors, scales)
    expected = scales[:, None] * (matrices @ vectors[..., None])[..., 0]
    assert (product.tolist(), total.tolist()) == (expected.tolist(), expected.sum(-1).tolist())
    with pytest.raises(ValueError, match="argument 1 makes n 2, but it is 3 elsewhere"):
        apply(matrices, np.ones(2), 1.0)
    with pytest.raises(TypeError, match="does not fit the layout"):
        cuda.guvectorize(["f8[:], f8"], "(n)->()")(lambda a, out: None)


def test_float16_rounds_as_numpys_does():
    import numba.cuda.cudaimpl  # It adds NVIDIA's conversions to a table that all targets share.

    @cuda.jit
    def evaluate(a, b, out):
        i = cuda.grid(1)
        x, y = a[i], b[i]
        out[i, 0], out[i, 1], out[i, 2] = x * y + x, -abs(x) / y, x + np.float32(0.1)
        out[i, 3], out[i, 4], out[i, 5] = numba.types.float16(i + 2047), int(x), fp16.hfma(x, y, x)
        out[i, 6], out[i, 7] = fp16.hlt(x, y), fp16.hmax(x, y)

    x, y = (np.random.default_rng(0).standard_normal((2, 64)) * 9).astype("f2")
    evaluate[1, 64](x, y, out := np.zeros((64, 8)))
    fused = (x.astype("f8") * y + x).astype("f2")
    expected = [
        x * y + x,
        -abs(x) / y,
        x + np.float32(0.1),
        np.arange(2047, 2111).astype("f2"),
        x.astype(int),
    ]
    np.testing.assert_array_equal(out.T, [*expected, fused, x < y, np.maximum(x, y)])


@cuda.jit
def assign(to, source):
    to[:, 1:] = source


@pytest.mark.parametrize(
    ("to", "source"),
    [
        (np.s_[:2], np.s_[2:, 1:]),
        (np.s_[:], np.s_[:, :-1]),
        (np.s_[:-1, :-1], np.s_[1:, 2:]),
        (np.s_[::-1], np.s_[::-1, :-1]),
        (np.s_[:], np.s_[1:2, 1:]),
        (np.s_[:], np.s_[:, :1]),
    ],
)
def test_assigning_an_array_to_a_slice(to, source):
    got, expected = np.arange(16).reshape(4, 4), np.arange(16).reshape(4, 4)
    assign[1, 1](got[to], got[source])
    assign.py_func(expected[to], expected[source])
    assert got.tolist() == expected.tolist()


def test_assignments_that_cannot_be_made():
    a = np.arange(16).reshape(4, 4)
    with pytest.raises(llvm2amd.LaunchError, match="trapped"):
        assign[1, 1](a[::-1], a[:, 1:])
    assert a.ravel().tolist() == list(range(16))
    with pytest.raises(ValueError, match="different size"):
        cuda.jit(assign, debug=True)[1, 1](a, np.zeros(2))


def test_views_can_be_reshaped_and_returned_but_a_local_array_cannot():
    row = cuda.jit(lambda a, i: a[i], device=True)

    @cuda.jit
    def evaluate(a, out):
        out[0], out[1] = row(a, 1).max(), a.reshape(2, -1, 1, 3)[1, 1, 0, 2]
        out[2], out[3] = a.reshape((4, 3))[:, 1][2], a[:0].reshape(0, 5).sum()

    a, out = np.arange(12).reshape(3, 4), np.ones(4, int)
    evaluate[1, 1](a, out)
    assert out.tolist() == [7, 11, 7, 0]
    with pytest.raises(ValueError, match="size of new array"):
        cuda.jit(lambda a: a.reshape(5, -1).fill(0), debug=True)[1, 1](a)
    with pytest.raises(TypingError, match="known to be in C order"):
        cuda.jit(lambda a: a.T.reshape(2, 6).fill(0))[1, 1](a)
    dangling = cuda.jit(lambda: cuda.local.array(2, np.int32)[1:], device=True)
    with pytest.raises(TypingError, match="Only accept returning of array passed into"):
        cuda.jit(lambda: dangling().fill(0))[1, 1]()


def test_small_functions():
    @cuda.jit
    def evaluate(a, out):
        pair = cuda.float2(a[0], 2)
        vector = cuda.int32x4(1, pair, a[1])
        out[0], out[1], out[2] = vector.z + vector.w, round(a[0], 3), np.int8(a[1]).bit_count()
        cuda.stwt(out, 3, cuda.ldcs(a, 1) + cuda.ldcv(a, -1))
        out[4] = cuda.shared.array(3, np.uint8, alignment=256).ctypes.data % 256
        out[5] = (a[1], 0)[0] + RECORD[0][1]
        cuda.nanosleep(100)

    evaluate[1, 1](np.array([0.3425, -7], "f4"), out := np.ones(6, "f4"))
    assert out.tolist() == [-5, np.float32(0.343), 3, -14, 0, -4]
    with pytest.raises(TypingError, match="float32x2"):
        cuda.jit(lambda: cuda.float2(1, 2, 3))[1, 1]()


RECORD = np.array([(1, 3.0)], "i4, f4")


def test_libdevice():
    device_libs()

    @cuda.jit
    def evaluate(x, out):
        out[0], out[1] = libdevice.sincospif(x)
        out[2], out[3] = libdevice.remquo(7, x)
        out[4], out[5], out[6] = libdevice.normcdff(x), libdevice.powi(x, 3), libdevice.saturatef(x)
        out[7], out[8], out[9] = libdevice.umulhi(-1, 6), libdevice.clzll(1), libdevice.ullmax(-1, 1)
        out[10], out[11] = libdevice.sad(-2, 3, 1), libdevice.float_as_int(x)

    evaluate[1, 1](1.5, out := np.zeros(12))
    expected = [-1, 0, -0.5, 5, (1 + math.erf(1.5 / 2**0.5)) / 2, 3.375, 1, 5, 63, -1, 6, 0x3FC00000]
    np.testing.assert_allclose(out, expected, rtol=1e-6)


def test_a_zero_keeps_its_sign_in_log1p_and_expm1():
    device_libs()

    @cuda.jit
    def evaluate(a):
        a[0], a[1] = math.log1p(a[0]), math.expm1(a[1])

    evaluate[1, 1](a := np.array([-0.0, -0.0]))
    assert np.signbit(a).all() and not a.any()


def crowded(a):
    """It keeps 160 registers of values across a loop."""
    kept = cuda.local.array(80, np.float64)
    for i in numba.literal_unroll(EIGHTY):
        kept[i] = a[i, cuda.threadIdx.x]
    for _ in range(int(a[80, 0])):
        for i in numba.literal_unroll(EIGHTY):
            kept[i] += kept[i - 1]
    for i in numba.literal_unroll(EIGHTY):
        a[i, cuda.threadIdx.x] = kept[i]


EIGHTY = tuple(range(80))


def test_a_kernel_that_spills_is_built_again_for_a_smaller_block():
    kernel, a = cuda.jit(crowded), np.ones((81, 64))
    kernel[1, 64](a)
    assert a[:80, 63].tolist() == list(range(2, 82))
    (overload,) = kernel.overloads.values()
    general = overload.builds.general(overload.code.target)
    assert general.kernels["crowded_kernel"].vgpr_spills > 0 == overload.info.vgpr_spills
    assert kernel.get_regs_per_thread(overload.signature) > 128
    assert cuda.explain(kernel) == overload.code.explain()
    assert overload.builds.for_block(general.target, 200) is overload.code
    assert overload.builds.for_block(general.target, 1000) is general


def twice(a):
    a[cuda.grid(1)] *= 2


def test_limits_and_specializing():
    kernel = cuda.jit(twice, launch_bounds=(64, 2), max_registers=40).specialize(a := np.ones(100))
    kernel.forall(100 - 36)(a)
    (assembly,) = kernel.inspect_asm().values()
    assert ".max_flat_workgroup_size: 64" in assembly and a.sum() == 164
    assert (kernel.get_max_threads_per_block(), kernel.get_shared_mem_per_block()) == (64, 0)
    assert "launch" in cuda.explain(kernel, launch=True)
    with pytest.raises(llvm2amd.LaunchError, match="limit of 64"):
        kernel[1, 65](a)
    with pytest.raises(ValueError, match="positive integers"):
        cuda.jit(twice, launch_bounds=0)
    with pytest.raises(ValueError, match="launch the kernel first"):
        cuda.explain(cuda.jit(twice))


@pytest.mark.parametrize("target", ["gfx942", pytest.param("gfx1201", marks=pytest.mark.exhaustive)])
def test_max_registers(target, monkeypatch):
    monkeypatch.setenv("LLVM2AMD_NUMBA_TARGET", target)
    assert 64 < cuda.jit("void(f8[:, ::1])", max_registers=100)(crowded).get_regs_per_thread() <= 100


CACHED = """
import llvm2amd.frontends.numba as cuda

@cuda.jit(cache=True, debug=True)
def bump(a):
    if a[0] < 0:
        raise ValueError("negative")
    a[0] += STEP

STEP = 1
"""


def test_the_cache_spares_typing_and_compiling(tmp_path, monkeypatch):
    def module():
        exec(compile(path.read_text(), path, "exec"), names := {"__name__": __name__})
        return names

    path, a = tmp_path / "größe.py", np.zeros(1)
    path.write_text(CACHED)
    module()["bump"][1, 1](a)
    with monkeypatch.context() as patch:
        patch.setattr(llvm2amd, "compile", None)
        bump = module()["bump"]
        bump[1, 1](a)
        with pytest.raises(ValueError, match="negative"):
            bump[1, 1](-a)
    assert (a[0], len(bump.stats.cache_hits), len(bump.stats.cache_misses)) == (2, 1, 0)
    cuda.jit(lambda a: bump(a))[1, 1](a)
    path.write_text(CACHED + "STEP = 10\n")
    module()["bump"][1, 1](a)
    assert a[0] == 13


UNEDITED = """
import sys
import numpy as np
from numba import cuda
from numba.cuda import float32, libdevice
from numba.cuda.cudadrv.devicearray import DeviceNDArray
from numba.cuda.core.errors import TypingError
from numba.cuda.libdevice import popc
from numba.cuda.types import int32
import beside

@cuda.jit
def count(a):
    a[0] = float32(popc(int(sys_argument)))

sys_argument = int(sys.argv[2])
a = cuda.to_device(np.zeros(1))
count[1, 1](a)
try:
    count[1, 5000](a)
except cuda.cudadrv.driver.CudaAPIError:
    print(a[0], isinstance(a, DeviceNDArray), cuda.is_available(), __name__)
"""


def test_a_program_runs_unedited(tmp_path):
    (tmp_path / "program.py").write_text(UNEDITED)
    (tmp_path / "beside.py").touch()
    command = [sys.executable, "-m", "llvm2amd.frontends.numba", tmp_path / "program.py", "-m", "7"]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("3.0 True True __main__\n", "")
