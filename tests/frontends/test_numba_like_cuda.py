"""Where numba's CPU target and numba.cuda differ, a kernel behaves as under numba.cuda."""

import math

import numba
import numpy as np
import pytest
from numba.core import types
from numba.core.errors import TypingError
from numba.extending import intrinsic, overload, overload_attribute, overload_method

import llvm2amd.frontends.numba as cuda

INF, NAN = math.inf, math.nan
STEP = 1


@pytest.fixture(autouse=True)
def default_target():
    cuda.set_target("gfx950")
    yield
    cuda.set_target(None)


@pytest.fixture(params=["gfx942", "gfx1100"])
def targets(request, default_target):
    cuda.set_target(request.param)


@numba.njit(fastmath=True)
def quotient(a, b):
    return a / b


def float_functions(a, b, out):
    i = cuda.grid(1)
    x, y = a[i], b[i]
    out[0, i], out[1, i], out[2, i], out[3, i] = x / y, quotient(x, y), x / 3, math.sqrt(x)
    out[4, i], out[5, i], out[6, i] = 1 / math.sqrt(x), math.fmod(x, y), math.log(x)


def test_fastmath_leaves_float64_exact(targets):
    a = np.array([1, 1, INF, 0, 5e-324, 1e308, 5, 2, 1e22])
    b = np.array([0, INF, 2, 0, 5e-324, 1e308, 7, 49, 3])
    out = np.zeros((7, len(a)))
    cuda.jit(fastmath=True)(float_functions)[1, len(a)](a, b, out)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(
            out[:6], [a / b, a / b, a / 3, np.sqrt(a), 1 / np.sqrt(a), np.fmod(a, b)]
        )
        np.testing.assert_allclose(out[6], np.log(a), rtol=3e-16)


def test_fastmath_relaxes_float32_and_fuses():
    def body(a, d):
        a[0], a[1] = a[0] / a[1], math.sin(a[2])
        d[0] = d[0] * d[1] + d[2]

    kernel, a, d = cuda.jit(fastmath=True)(body), np.array([1, 0, 1], "f4"), np.array([2.0, 3, 4])
    kernel[1, 1](a, d)
    assert (a[0], a[1], d[0]) == (INF, pytest.approx(math.sin(1), abs=1e-6), 10)
    (assembly,) = kernel.inspect_asm().values()
    assert "v_div_scale" not in assembly
    assert "v_sin_f32" in assembly
    assert "v_mul_f64" not in assembly


@cuda.jit
def extremes(a, b, out):
    i = cuda.grid(1)
    x, y = a[i], b[i]
    out[0, i], out[1, i], out[2, i], out[3, i] = min(x, y), max(x, y), max(x, y, 2), min((x, y))


@pytest.mark.parametrize("dtypes", [("f4", "f4"), ("f8", "f8"), ("f4", "f8")])
def test_min_and_max_ignore_a_nan(targets, dtypes):
    a, b = np.array([NAN, 1, NAN, 3, -INF], dtypes[0]), np.array([1, NAN, NAN, 4, 5], dtypes[1])
    out = np.zeros((4, 5))
    extremes[1, 5](a, b, out)
    np.testing.assert_array_equal(out, [np.fmin(a, b), np.fmax(a, b), [2, 2, 2, 4, 5], np.fmin(a, b)])


def test_min_and_max_of_integers_and_on_the_cpu_keep_their_meaning():
    a, out = np.array([2**62 + 1]), np.zeros((4, 1), "i8")
    extremes[1, 1](a, a + 2, out)
    assert (out[:, 0] - a[0]).tolist() == [0, 2, 2, 0]
    assert math.isnan(numba.njit(lambda x: max(x, 0.0))(NAN))


@pytest.mark.parametrize("signature", [None, "void(f8[::1])"])
def test_recompile_reads_the_globals_again(signature, monkeypatch):
    on_device = cuda.jit("i4()", device=True)(lambda: STEP + 0.5)
    for_the_cpu = numba.njit(lambda: STEP)

    @cuda.jit(signature)
    def put(a):
        a[0], a[1], a[2] = STEP, on_device(), for_the_cpu()

    def values():
        put[1, 1](a := np.zeros(3))
        return a.tolist()

    assert values() == [1, 1, 1]
    monkeypatch.setitem(globals(), "STEP", 2)
    assert values() == [1, 1, 1]
    for function in (on_device, for_the_cpu, put):
        function.recompile()
    assert values() == [2, 2, 2]


@pytest.mark.parametrize("order", ["generic gpu cuda", "cuda generic gpu", "generic amdgpu cuda"])
def test_the_most_specific_overload_is_taken(order):
    """numba keeps every target's methods in one table, so both targets compile after each new overload."""

    def function(a):
        pass

    def returning(number):
        return lambda a: lambda a: number

    name, scope = order.replace(" ", "_"), {"function": function}
    exec(f"def ask(a): a[0], a[1], a[2] = function(a), a.method_{name}(), a.attribute_{name}", scope)
    a, ranks = np.ones(3), []
    for target in order.split():
        ranks.append(["generic", "gpu", "cuda", "amdgpu"].index(target))
        overload(function, target=target)(returning(ranks[-1]))
        overload_method(types.Array, f"method_{name}", target=target)(returning(ranks[-1]))
        overload_attribute(types.Array, f"attribute_{name}", target=target)(returning(ranks[-1]))
        cuda.jit(scope["ask"])[1, 1](a)
        assert a.tolist() == [max(ranks)] * 3
        if 0 in ranks:
            numba.njit(scope["ask"])(a)
            assert a.tolist() == [0, 0, 0]


def test_an_intrinsic_for_cuda():
    @intrinsic(target="cuda")
    def doubled(typing_context, x):
        return x(x), lambda context, builder, signature, args: builder.add(args[0], args[0])

    @cuda.jit
    def kernel(a):
        a[0] = doubled(a[0])

    kernel[1, 1](a := np.array([21]))
    assert a[0] == 42


def test_an_intrinsic_that_needs_nvidias_hardware_is_refused():
    from numba.cuda import syncthreads

    with pytest.raises(TypingError, match=r"llvm\.nvvm\.barrier0, which only NVIDIA's GPUs have"):
        cuda.jit(lambda: syncthreads())[1, 1]()


def accumulate(first, rest):
    for i in range(len(first)):
        first[i] += rest[0][i] + 1
        rest[0][i] += first[0]


VIEWS = {
    "strided and whole": lambda a: (a[::2], a),
    "backwards": lambda a: (a[::-1], a),
    "both strided": lambda a: (a[9:1:-2], a[3::2]),
    "interleaved": lambda a: (a[::2], a[1::2]),
    "shifted": lambda a: (a[1:], a[:-1]),
    "row and column": lambda a: (a.reshape(4, 3)[1], a.reshape(4, 3)[:, 1]),
    "the same view": lambda a: (a[::3],) * 2,
    "bytes": lambda a: (a[1:4], a.view("u1")[3::5]),
    "a stride of zero": lambda a: (np.lib.stride_tricks.as_strided(a, (4,), (0,)), np.ones(4, "i8")),
}
accumulate_on_device = cuda.jit(accumulate)


@pytest.mark.parametrize("views", VIEWS.values(), ids=VIEWS)
def test_views_that_overlap_see_each_others_stores(views):
    got, expected = np.arange(12), np.arange(12)
    for function, memory in ((accumulate_on_device[1, 1], got), (numba.njit(accumulate), expected)):
        first, second = views(memory)
        function(first, (second,))
    assert got.tolist() == expected.tolist()


def test_a_record_in_a_strided_view():
    @cuda.jit
    def kernel(record, view):
        view[1].x = 5
        record.y = record.x + 1

    records = np.zeros(4, [("x", "i4"), ("y", "i4")])
    kernel[1, 1](records[2], records[::2])
    assert records.tolist() == [(0, 0), (0, 0), (5, 6), (0, 0)]
