"""The emulator's narrow floats, against ml_dtypes."""

import numpy as np
import pytest

from llvm2amd.emulator.formats import FLOATS, WIDTHS, decode, encode, pack, unpack
from tests.matrix.calls import DTYPES, packed
from tests.matrix.conversions import magnitudes

SHARED = [name for name in FLOATS if name in DTYPES]


def _as_doubles(codes, name):
    with np.errstate(invalid="ignore"):
        return codes.view(DTYPES[name]).astype(float)


def _hard_values(name):
    """Every value, every tie and the neighbours of each, and some beyond the largest."""
    steps = magnitudes(name)
    steps = np.append(steps, 2 * steps[-1] - steps[-2])
    with np.errstate(over="ignore"):
        points = np.concatenate([steps, (steps[1:] + steps[:-1]) / 2, [1e38, np.inf]]).astype(np.float32)
    points = np.concatenate([points, np.nextafter(points, 0), np.nextafter(points, np.inf)])
    return np.concatenate([points, -points])


@pytest.mark.parametrize("name", [*SHARED, "e8m0"])
def test_every_code_has_its_value(name):
    codes = np.arange(2 ** WIDTHS[name], dtype=f"u{np.dtype(DTYPES[name]).itemsize}")
    ours, theirs = decode(name, codes), _as_doubles(codes, name)
    np.testing.assert_array_equal(ours, theirs)
    assert (np.signbit(ours) == np.signbit(theirs))[~np.isnan(theirs)].all()


@pytest.mark.parametrize("name", SHARED)
def test_rounding_to_nearest(name):
    values = _hard_values(name)
    with np.errstate(over="ignore"):
        theirs = values.astype(DTYPES[name])
    np.testing.assert_array_equal(encode(name, values.astype(float)), theirs.view(f"u{theirs.itemsize}"))


@pytest.mark.parametrize("name", SHARED)
def test_saturation(name):
    largest = magnitudes(name)[-1]
    codes = encode(name, np.array([largest * 2, -largest * 2, np.inf, -np.inf]), saturate=True)
    assert decode(name, codes).tolist() == [largest, -largest] * 2


@pytest.mark.parametrize("name", [name for name in SHARED if FLOATS[name].specials != "none"])
@pytest.mark.parametrize("saturate", [False, True])
def test_nan_stays_nan(name, saturate):
    assert np.isnan(decode(name, encode(name, np.array([np.nan, -np.nan]), saturate))).all()


@pytest.mark.parametrize("name", SHARED)
def test_stochastic_rounding_has_no_bias(name):
    steps, chances = magnitudes(name), np.arange(64) / 64
    for below in (0, 1, len(steps) // 2, len(steps) - 2):
        value = -(5 * steps[below] + 3 * steps[below + 1]) / 8
        assert decode(name, encode(name, np.full(64, value), chance=chances)).mean() == value


def test_the_scale_format_with_five_bits_of_exponent():
    values = decode("e5m3", np.arange(256))
    np.testing.assert_array_equal(values[:255], magnitudes("e5m3"))
    assert (values[1], values[254]) == (2.0**-17, 114688)  # as the CDNA5 manual gives them
    assert np.isnan(values[255])


@pytest.mark.parametrize("bits", [2, 4, 6, 8, 16])
def test_packing(bits):
    items = np.random.default_rng(bits).integers(2**bits, size=(4, 32))
    np.testing.assert_array_equal(pack(items, bits), packed(items, bits))
    np.testing.assert_array_equal(unpack(packed(items, bits), bits), items)
