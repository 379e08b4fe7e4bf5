"""Our own f32 sine and cosine."""

import numpy as np
import pytest

import llvm2amd
from tests.devlibs.kernels import elementwise

# Among the floats that lie closest to a multiple of pi/2.
HARD = [
    float.fromhex(text) for text in ("0x1.f37c8ap+95", "0x1.47d0fep+34", "0x1.f9cbe2p+7", "0x1.2d97c8p+2")
]


def inputs(count):
    rng = np.random.default_rng(3)
    quarter_turns = np.concatenate([np.arange(count), rng.integers(1 << 16, size=count)]) * np.pi / 2
    hard = [each * scale for each in HARD for scale in (1, 2, 4)]
    edges = [0.0, -0.0, 1e-45, 32767.998, 32768.0, 3.4028235e38, np.inf, -np.inf, np.nan]
    anything = rng.integers(1 << 32, size=count, dtype=np.uint32).view(np.float32)
    parts = (edges, hard, quarter_turns, rng.uniform(-10, 10, count), anything)
    return np.concatenate([np.asarray(part, np.float32) for part in parts])


def run(name, target, x):
    text = f"""define amdgpu_kernel void @k(ptr addrspace(1) %p) {{
      %lane = call i32 @llvm.amdgcn.workitem.id.x()
      %group = call i32 @llvm.amdgcn.workgroup.id.x()
      %at = getelementptr [64 x float], ptr addrspace(1) %p, i32 %group, i32 %lane
      %x = load float, ptr addrspace(1) %at
      %y = call float @llvm.{name}.f32(float %x)
      store float %y, ptr addrspace(1) %at
      ret void
    }}"""
    padded = np.resize(x, -(-len(x) // 64) * 64)
    llvm2amd.launch(llvm2amd.compile(text, target), "k", len(padded) // 64, 64, [padded], device="emulator")
    return padded[: len(x)]


@pytest.mark.parametrize("target", ["gfx950", "gfx1201"])
@pytest.mark.parametrize("name", ["sin", "cos"])
def test_within_opencls_four_ulps_over_the_whole_range(name, target):
    x = inputs(4000)
    got, finite = run(name, target, x), np.isfinite(x)
    exact = getattr(np, name)(x[finite].astype(np.float64))
    assert (abs(got[finite] - exact) / np.spacing(abs(exact).astype(np.float32))).max() <= 4
    assert abs(got[finite]).max() == 1 and np.isnan(got[~finite]).all()
    assert got[:2].tobytes() == getattr(np, name)(x[:2]).tobytes()  # at both zeros


def test_no_library_is_opened(tmp_path):
    code = llvm2amd.compile(elementwise("llvm.cos.f32", "float", ["float"]), "gfx950", rocm_path=tmp_path)
    assert "v_cos_f32" not in code.asm
