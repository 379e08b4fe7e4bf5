"""PyTorch's tensors on the emulated driver, and Liger's kernels as PyPI has them."""

import gc
import sys
import weakref
from importlib import import_module

import pytest
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import llvm2amd
from benchmarks.suite.packages import LIGER
from llvm2amd.frontends import triton as hook
from tests.frontends.triton_fixtures import isolated, torch  # noqa: F401

# ruff: noqa: F811  (the fixture `torch` is imported, and is a parameter of each test)

DTYPES = [
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "bfloat16", "float32", "float64"),
    *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"),
]


@triton.jit
def gather(source, out, stride, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(out + i, tl.load(source + i * stride))


@triton.jit
def increment(x):
    i = tl.arange(0, 64)
    tl.store(x + i, tl.load(x + i) + 1)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_is_read_as_its_type(dtype, torch):
    hook.emulate("gfx950")
    x = torch.tensor([9, 0, 9, 1, 9, 2, 9, 6]).to(getattr(torch, dtype))[1::2]
    out = torch.zeros(4)
    gather[(1,)](x, out, x.stride(0), 4, num_warps=1)
    assert out.tolist() == ([0, 1, 1, 1] if dtype == "bool" else [0, 1, 2, 6])


def test_views_reach_the_rest_of_their_storage_and_no_further(torch, monkeypatch):
    hook.emulate("gfx942")
    x = torch.nn.Parameter(torch.arange(12.0).reshape(4, 3))
    views = [
        (x.T[1], 3, [1, 4, 7, 10]),
        (x[2, 0].expand(4), 0, [6] * 4),
        (x[0, 2], 3, [2, 5, 8, 11]),  # one element, passed for its address
        (triton.reinterpret(x.detach().view(torch.int32)[1], tl.float32), 2, [3, 5, 7, 9]),
    ]
    out = torch.zeros(4)
    for view, stride, expected in views:
        gather[(1,)](view, out, stride, 4)
        assert out.tolist() == expected
    gather[(1,)](x[0], x[2, 2:], 2, 4)
    assert x.flatten().tolist() == [*range(8), 0, 2, 4, 6]
    monkeypatch.setenv("AMDGCN_USE_BUFFER_OPS", "0")  # A buffer load gives zero for a negative offset.
    for view, stride in [(x[1], 3), (x[3], -3)]:
        with pytest.raises(llvm2amd.LaunchError, match="outside argument source"):
            gather[(1,)](view, out, stride, 4)


def test_a_launch_leaves_a_tensor_as_free_as_it_was(torch):
    hook.emulate("gfx942")
    x = torch.zeros(64)
    assert hook.tensor(x) is x
    increment[(1,)](x)
    assert x.resize_(1000)[63] == 1
    storage = weakref.ref(x.untyped_storage())
    del x
    gc.collect()
    assert storage() is None


def test_tensors_without_memory(torch):
    hook.emulate("gfx942")
    with pytest.raises(llvm2amd.LaunchError, match=r"argument x: .* not on meta"):
        increment[(1,)](torch.zeros(64, device="meta"))
    with pytest.raises(llvm2amd.LaunchError, match="outside"):
        increment[(1,)](torch.zeros(0))
    increment[(0,)](torch.zeros(0))


def test_tuning_restores_a_tensor(torch):
    hook.emulate("gfx950")
    x = torch.ones(64, dtype=torch.bfloat16, device=triton.runtime.driver.active.get_active_torch_device())
    configs = [triton.Config({}, num_warps=n) for n in (1, 2)]
    triton.autotune(configs, key=[], restore_value=["x"])(increment)[(1,)](x)
    assert (x == 2).all()


def test_a_descriptor_pads_with_nan(torch):
    @triton.jit
    def read(source, out):
        tl.store(out + tl.arange(0, 16), source.load([0]))

    hook.emulate("gfx942")
    x, out = torch.arange(10, dtype=torch.bfloat16), torch.zeros(16)
    read[(1,)](TensorDescriptor.from_tensor(x, [16], padding="nan"), out)
    assert out[:10].tolist() == list(range(10)) and out[10:].isnan().all()


def test_as_cuda_makes_tensors_on_the_cpu(torch):
    before = torch.cuda.is_available, torch.version.hip
    hook.emulate("gfx1201", as_cuda=True)
    assert torch.cuda.is_available() and torch.cuda.get_device_capability() == (12, 0)
    with torch.device("cuda"):
        by_default = torch.zeros(64)
    made = [
        by_default,
        torch.zeros(64, device="cuda:0"),
        torch.zeros(64, device=torch.device("cuda")),
        torch.zeros(64, device=torch.cuda.current_device()),
        torch.zeros(64).to("cuda", torch.float32),
        torch.zeros(64, pin_memory=True).pin_memory().to(device="cuda"),
        torch.nn.LayerNorm(64).cuda().to("cuda").bias,
    ]
    for x in made:
        assert x.is_cuda
        with torch.cuda.device(x.device), torch.cuda.stream(torch.cuda.Stream()):
            increment[(1,)](x)
        torch.cuda.synchronize()
        assert (x == 1).all()
    hook.uninstall()
    assert (torch.cuda.is_available, torch.version.hip) == before and not by_default.is_cuda


def test_as_cuda_copies_whenever_a_string_names_the_device(torch):
    hook.emulate("gfx942", as_cuda=True)
    on_host = torch.zeros(64)
    moved = on_host.cuda()
    kept = [on_host, moved.cpu(), moved.to("cpu"), moved.to("cuda")]
    increment[(1,)](moved.to(moved.device))
    assert (moved == 1).all()
    assert [each.sum() for each in kept] == [0] * len(kept)


def test_as_cuda_has_random_numbers_and_lasts_through_backward_and_an_optimiser(torch):
    class Twice(torch.autograd.Function):
        forward = staticmethod(lambda context, x: 2 * x)
        backward = staticmethod(lambda context, slope: slope * torch.full((), 2, device="cuda"))

    hook.emulate("gfx942", as_cuda=True)
    generator = torch.Generator(device="cuda").manual_seed(3)
    first = torch.rand(2, device="cuda", generator=generator)
    torch.cuda.manual_seed(3)
    with torch.random.fork_rng():
        assert isinstance(generator, torch.Generator) and torch.rand(2, device="cuda").equal(first)
    x = torch.rand(2, device="cuda", requires_grad=True).cuda()
    Twice.apply(x).sum().backward()
    torch.optim.SGD([x], lr=0.5).step()
    assert x.tolist() == (first - 1).tolist()


@pytest.fixture(
    params=[
        ("gfx950", "float32"),
        ("gfx1201", "bfloat16"),
        *(
            pytest.param(each, marks=pytest.mark.exhaustive)
            for each in [("gfx950", "bfloat16"), ("gfx942", "float32"), ("gfx1100", "float32")]
        ),
    ],
    ids="-".join,
)
def compare(request, torch, tmp_path, monkeypatch):
    """Checks one of Liger's functions, forward and backward, against PyTorch's formula in doubles."""
    target, dtype = request.param[0], getattr(torch, request.param[1])
    if "liger_kernel" not in sys.modules:
        (tmp_path / "liger_kernel").symlink_to(LIGER.folder())
        monkeypatch.syspath_prepend(tmp_path)
    hook.emulate(target)
    liger = import_module("liger_kernel.ops")

    def results(function, inputs):
        leaves = [each.clone().requires_grad_() for each in inputs]
        outputs = function(*(each.clone() for each in leaves))  # Liger works in place
        torch.manual_seed(1)
        slopes = [torch.randn(each.shape).to(dtype).to(each.dtype) for each in outputs]
        return [*outputs, *torch.autograd.grad(outputs, leaves, slopes)]

    def check(ours, reference, *shapes):
        torch.manual_seed(0)
        inputs = [torch.randn(shape).to(dtype) for shape in shapes]
        got = results(lambda *values: ours(liger, *values), inputs)
        for found, expected in zip(got, results(reference, [each.double() for each in inputs]), strict=True):
            # A few roundings in the tensors' type, each of at most half an `eps` of the largest value.
            error = 4 * torch.finfo(dtype).eps * expected.abs().max().item()
            torch.testing.assert_close(found.double(), expected, rtol=0, atol=error)

    check.dtype = dtype
    return check


def test_ligers_rms_norm(compare, torch):
    compare(
        lambda liger, x, weight: [liger.LigerRMSNormFunction.apply(x, weight, 1e-6)],
        lambda x, weight: [torch.nn.functional.rms_norm(x, [200], weight, 1e-6)],
        (2, 3, 200),
        (200,),
    )


def test_ligers_swiglu(compare, torch):
    compare(
        lambda liger, a, b: [liger.LigerSiLUMulFunction.apply(a, b)],
        lambda a, b: [torch.nn.functional.silu(a) * b],
        *[(2, 3, 200)] * 2,
    )


def test_ligers_rope(compare, torch):
    angles = (torch.arange(5)[:, None] * 100 ** -torch.linspace(0, 1, 8)).repeat(1, 1, 2)
    cos, sin = angles.cos().to(compare.dtype), angles.sin().to(compare.dtype)

    def rotated(x):
        return x * cos + torch.cat([-x[..., 8:], x[..., :8]], -1) * sin

    compare(
        lambda liger, q, k: liger.LigerRopeFunction.apply(q, k, cos, sin),
        lambda q, k: [rotated(q), rotated(k)],
        (2, 3, 5, 16),
        (2, 2, 5, 16),
    )


def test_ligers_cross_entropy(compare, torch):
    labels = torch.tensor([3, 299, -100, 0, 41])
    compare(
        lambda liger, logits: liger.LigerCrossEntropyFunction.apply(logits, labels, None)[:1],
        lambda logits: [torch.nn.functional.cross_entropy(logits, labels)],
        (5, 300),
    )
