"""Fused multiply-add and division are exact, on the inputs where a shortcut would show."""

from fractions import Fraction

import numpy as np
import pytest

from llvm2amd.emulator.numbers import fma
from llvm2amd.runtime.launch import launch
from tests.support.reference import llvm_build

ELEMENTWISE = """
define amdgpu_kernel void @apply(ptr addrspace(1) %x, ptr addrspace(1) %y) #0 {{
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %px = getelementptr [64 x {type}], ptr addrspace(1) %x, i32 %group, i32 %lane
  %py = getelementptr [64 x {type}], ptr addrspace(1) %y, i32 %group, i32 %lane
  %a = load {type}, ptr addrspace(1) %px
  %b = load {type}, ptr addrspace(1) %py
  %r = {operation}
  store {type} %r, ptr addrspace(1) %px
  ret void
}}
declare double @__ocml_sin_f64(double)
attributes #0 = {{ "amdgpu-flat-work-group-size"="1,64" }}
"""
TYPES = {"half": "f2", "float": "f4", "double": "f8"}


def awkward(rng, dtype, count):
    """Any exponent, often an extreme one; mantissas that are random, or nearly all zeros or ones."""
    limits = np.finfo(dtype)
    highest = (1 << limits.nexp) - 1
    exponents = np.choose(
        rng.integers(4, size=count), [*rng.integers(highest + 1, size=(2, count)), 0, highest - 1]
    )
    few = rng.integers(3, size=count)
    mantissas = np.choose(
        rng.integers(4, size=count), [*rng.integers(1 << limits.nmant, size=(2, count)), few, ~few]
    )
    bits = (rng.integers(2, size=count) << limits.nexp | exponents) << limits.nmant | mantissas % (
        1 << limits.nmant
    )
    return bits.astype(f"u{limits.bits // 8}").view(dtype)


def apply(type_, operation, x, y):
    result = x.copy()
    code = llvm_build(ELEMENTWISE.format(type=type_, operation=operation), "gfx942")
    launch(code, "apply", len(x) // 64, 64, [result, y])
    return result


def assert_identical(got, want):
    np.testing.assert_array_equal(got, want)
    assert (np.signbit(got) == np.signbit(want))[~np.isnan(want)].all()


@pytest.mark.parametrize("type_", TYPES)
def test_llvm_divides_exactly(type_):
    a, b = awkward(np.random.default_rng(1), TYPES[type_], 2 * 8192).reshape(2, -1)
    with np.errstate(all="ignore"):
        assert_identical(apply(type_, f"fdiv {type_} %a, %b", a, b), a / b)


@pytest.mark.parametrize("type_", TYPES)
def test_llvm_takes_exact_roots(type_):
    a = abs(awkward(np.random.default_rng(2), TYPES[type_], 2048))
    with np.errstate(all="ignore"):
        assert_identical(apply(type_, f"call {type_} @llvm.sqrt({type_} %a)", a, a), np.sqrt(a))


def test_ocml_reduces_huge_angles():
    angles = np.ldexp(np.random.default_rng(3).uniform(0.5, 1, 128), np.arange(128) * 8 + 7)
    got = apply("double", "call double @__ocml_sin_f64(double %a)", angles, angles)
    np.testing.assert_array_max_ulp(got, np.sin(angles), 2)


def nearest(exact, dtype):
    """Round a fraction once, to even."""
    limits = np.finfo(dtype)
    exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
    exponent -= abs(exact) < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, limits.minexp) - limits.nmant)
    rounded = round(exact / unit) * unit
    return float(rounded) if abs(rounded) <= float(limits.max) else np.inf if exact > 0 else -np.inf


@pytest.mark.parametrize("dtype", TYPES.values())
def test_fma_rounds_once(dtype):
    rng = np.random.default_rng(4)
    with np.errstate(all="ignore"):
        a, b, c = np.nan_to_num(awkward(rng, dtype, 3 * 3000)).reshape(3, -1)
        c[:1000] = np.nan_to_num(-a * b)[:1000]  # which leaves only the product's rounding error
        # Products that are ties, for the smallest addend to break.
        a[1000:1500] = 1 + np.finfo(dtype).eps * (2 * rng.integers(100, size=500) + 1)
        b[1000:1500], c[1000:1500] = 1.5, np.finfo(dtype).smallest_subnormal * rng.choice([-1, 1], 500)
        got = fma(a, b, c).astype(dtype)
    exact = (
        Fraction(x) * Fraction(y) + Fraction(z)
        for x, y, z in zip(a.tolist(), b.tolist(), c.tolist(), strict=True)
    )
    assert got.tolist() == [nearest(each, dtype) for each in exact]
