"""Calls of every narrow conversion, with answers from ml_dtypes."""

import re

import numpy as np

from tests.matrix.calls import (
    DTYPES,
    ELEMENTS,
    GFX12,
    GFX942,
    GFX950,
    GFX1250,
    Call,
    encoded,
    packed,
    vector,
    width,
)

_SETS = {"8": ("fp8", "bf8"), "6": ("fp6", "bf6"), "W": ("f32", "f16", "bf16"), "H": ("f16", "bf16")}


def _names(text):
    """{8} and {6} stand for the formats of that width, {H} for the 16-bit ones, and {W} for f32 as well."""
    names = [f"cvt.{name}" for name in text.split()]
    for key, formats in _SETS.items():
        names = list(dict.fromkeys(name.replace(f"{{{key}}}", each) for name in names for each in formats))
    return names


CONVERSIONS = {
    (GFX942, GFX950, *GFX12, GFX1250): _names("f32.{8} pk.f32.{8} pk.{8}.f32 sr.{8}.f32"),
    (GFX950,): _names(
        "sr.{H}.f32 scalef32.f32.{8} scalef32.f16.{8} scalef32.pk.{W}.{8} scalef32.pk.{W}.fp4"
        " scalef32.pk.{8}.{W} scalef32.pk.fp4.{W} scalef32.sr.{8}.{W} scalef32.sr.pk.fp4.{W}"
        " scalef32.pk32.{W}.{6} scalef32.pk32.{6}.{H} scalef32.2xpk16.{6}.f32 scalef32.sr.pk32.{6}.{W}"
    ),
    (GFX1250,): _names(
        "f16.{8} pk.f16.{8} pk.{8}.f16 sr.{8}.f16 sr.pk.{H}.f32 f32.fp8.e5m3 pk.fp8.f32.e5m3 sr.fp8.f32.e5m3"
        " scale.pk8.{W}.{8} scale.pk8.{W}.fp4 scale.pk16.{W}.{6} scalef32.pk8.{8}.{W} scalef32.pk8.fp4.{W}"
        " scalef32.pk16.{6}.{W} scalef32.sr.pk8.{8}.{W} scalef32.sr.pk8.fp4.{W} scalef32.sr.pk16.{6}.{W}"
    ),
}

_NAME = re.compile(
    r"cvt\.(?P<scale>scale(f32)?\.)?(?P<sr>sr\.)?(?P<two>2x)?(?P<pk>pk(?P<count>\d*)\.)?"
    r"(?P<to>\w+)\.(?P<of>[bf]\w+)(?P<e5m3>\.e5m3)?"
)


def magnitudes(format):
    """The finite values of the codes without a sign, which rise with the code."""
    if format == "e5m3":  # the leading bits of an f16, but with one more binade in place of its infinity
        values = (np.arange(248, dtype=np.uint16) << 7).view(np.float16).astype(float)
        return np.append(values, 2 * values[-8:-1])
    dtype = np.dtype(DTYPES[format])
    with np.errstate(invalid="ignore"):
        values = np.arange(2 ** (width(format) - 1), dtype=f"u{dtype.itemsize}").view(dtype).astype(float)
    return values[np.isfinite(values)]


def _round_by_chance(values, format, chances):
    steps = magnitudes(format)
    below = np.searchsorted(steps, abs(values), "right") - 1
    return below + ((abs(values) - steps[below]) / np.diff(steps)[below] + chances >= 1)


def _chances(seeds, count, halves):
    """The hardware's shift register gives the further numbers."""
    columns = []
    while len(columns) < count:
        columns += [seeds % 2**16 / 2**16, (seeds >> 16) / 2**16] if halves else [seeds / 2**32]
        seeds = seeds << 1 & 0xFFFFFFFF ^ (seeds >> 31) * 197
    return np.stack(columns, axis=1)


class _Conversion:
    def __init__(self, intrinsic, machine, rng):
        self.intrinsic, self.machine, self.rng, self.lanes = intrinsic, machine, rng, machine.lanes
        self.name = name = _NAME.fullmatch(intrinsic)
        self.count = (int(name["count"] or 2) << bool(name["two"])) if name["pk"] else 1
        self.to, self.of = (
            "e5m3" if name["e5m3"] and each == "fp8" else machine.format(each)
            for each in name.group("to", "of")
        )

    def noise(self, size):
        return self.rng.integers(256, size=(self.lanes, size), dtype=np.uint8)

    def index(self, bits):
        """Which part of a register, and the argument that says so."""
        index = int(self.rng.integers(32 // bits))
        return index, f"{'i1' if bits == 16 else 'i32'} {index}"

    def scales(self):
        """The arguments that give a scale, and the scale of each lane."""
        if not self.name["scale"]:
            return [], 1
        exponents = self.rng.integers(-3, 1, (self.lanes, 4))
        if self.name["scale"] == "scalef32.":  # of which only the exponent counts
            scales = 2.0 ** exponents[:, :1]
            return [("float", encoded(scales * self.rng.uniform(1, 1.9, scales.shape), "f32"))], scales
        half, pair = self.rng.integers(2, size=2)
        lane = np.arange(32)
        byte = 2 * pair + lane // 16 * (width(self.of) < 8)
        scales = 2.0 ** exponents[lane % 16 + 16 * half, byte][:, None]
        return [("i32", encoded(2.0**exponents, "e8m0")), f"i32 {half + 2 * pair}"], scales

    def merged(self, data):
        """An old value, the argument that chooses a part of it, and the result of writing `data` there."""
        old, (index, argument) = self.noise(4), self.index(8 * data.shape[1])
        new = old.copy()
        new[:, index * data.shape[1] :][:, : data.shape[1]] = data
        return old, argument, new

    def widening(self):
        steps, bits = magnitudes(self.of), width(self.of)
        codes = self.rng.integers(1, len(steps), (self.lanes, self.count))
        negative = self.rng.integers(2, size=codes.shape) * (self.of != "e5m3")
        data, (scale_args, scales) = packed(codes | negative << bits - 1, bits), self.scales()
        expected = encoded(steps[codes] * (-1) ** negative * scales, self.to)
        result = vector(ELEMENTS[self.to], self.count)
        if data.shape[1] >= 4:
            args = [(vector("i32", data.shape[1] // 4), data), *scale_args]
        elif self.intrinsic.startswith("cvt.pk.f16"):
            args = [("i16", data)]
        else:
            _, argument, source = self.merged(data)
            args = [("i32", source), *scale_args, argument]
        if self.intrinsic.startswith("cvt.scalef32.f16"):
            old, argument, expected = self.merged(expected)
            result, args = "<2 x half>", [("<2 x half>", old), *args, argument]
        return Call(self.intrinsic, result, args, expected)

    def _rounded(self, values):
        """The argument that gives a seed, and the bytes of the result."""
        bits, seed = width(self.to), self.noise(4)
        if self.name["sr"]:
            halves = self.machine == GFX1250 and self.count > 1
            chances = _chances(seed.view(np.uint32)[:, 0].astype(np.int64), self.count, halves)
            codes = _round_by_chance(values, self.to, chances)
            return [("i32", seed)], packed(codes | (values < 0) << bits - 1, bits)
        if self.to == "e5m3":
            return [], packed(_round_by_chance(values, self.to, 0.5), bits)
        return [], encoded(values, self.to)

    def narrowing(self):
        steps, (scale_args, scales) = magnitudes(self.to), self.scales()
        below = self.rng.integers(1, np.searchsorted(steps, 50000) - 1, (self.lanes, self.count))
        values = (steps[below] + np.diff(steps)[below] * self.rng.random(below.shape)) * scales
        values *= 1 if self.to == "e5m3" else self.rng.choice([-1, 1], values.shape)
        values = np.where(abs(values) < 1e-30, 1.1, values).astype(DTYPES[self.of]).astype(float)
        values = np.where(abs(values) < steps[-1] * scales, values, scales)
        seed_args, expected = self._rounded(values / scales)
        separate = self.of == "f32" and self.count == 2 and "sr.pk.fp4" not in self.intrinsic
        sources = 2 if separate or self.name["two"] else 1
        type = vector(ELEMENTS[self.of], self.count // sources)
        args = (
            [(type, encoded(values[:, at::sources], self.of)) for at in range(sources)]
            + seed_args
            + scale_args
        )
        size = expected.shape[1]
        result = vector(ELEMENTS[self.to], 2) if self.to in ELEMENTS else vector("i32", max(size // 4, 1))
        if re.match(r"cvt\.pk\..*f16", self.intrinsic):
            result = "i16"
        elif size < 4:
            old, argument, expected = self.merged(expected)
            if scale_args and size == 2:
                result = "<2 x i16>"
            first = scale_args or self.to in ELEMENTS
            args = [(result, old), *args, argument] if first else [*args, (result, old), argument]
        return Call(self.intrinsic, result, args, expected)


def conversion_call(intrinsic, machine, rng):
    conversion = _Conversion(intrinsic, machine, rng)
    return conversion.narrowing() if conversion.of in ELEMENTS else conversion.widening()
