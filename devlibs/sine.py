"""Sine and cosine of a float, accurate over the whole range and in need of no library.

Both take whole half turns off the argument, and evaluate one polynomial for the sine of the rest.
Small arguments are reduced in three steps of float arithmetic, and large ones exactly, in doubles.
"""

from __future__ import annotations

import math
import struct

from llvm2amd.devlibs.irtext import Definition

_SMALL = 32768.0
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in the lowest bits
_PI_PARTS = (3.1415927410125732, -8.742277657347586e-08, -3.4302490200117637e-15)
# sin(r) = r + r^3 * (c0 + c1 r^2 + ...), by a least-squares fit of the relative error up to r = 1.58.
# The last is then raised until the sum reaches 1 round pi/2, so that cos(0) is exact.
_COEFFICIENTS = (-0.16666659712791443, 0.008333052508533001, -0.00019808589422609657, 2.604507926662336e-06)
# The first bits of 1/pi. A float times one chunk of them is exact in a double.
_CHUNK_BITS, _CHUNKS = 28, 7
_INVERSE_PI = 0x517CC1B727220A94FE13ABE8FA9A6EE06DB14ACC9E21C820F


def _literal(number: float) -> str:
    return f"0x{struct.pack('>d', number).hex()}"


def _fma(a: str, b: str, c: str) -> str:
    return f"call float @llvm.fma.f32(float {a}, float {b}, float {c})"


def _reduce_small(offset: float) -> list[str]:
    """%r3 is what is left of %r0, and the sign bit of %flip says whether the half turns were odd."""
    (inverse,) = struct.unpack("f", struct.pack("f", 1 / math.pi))
    lines = [
        f"%turns = {_fma('%r0', _literal(inverse), _literal(-offset if offset else _ROUNDER))}",
        f"%shifted = fadd float %turns, {_literal(_ROUNDER if offset else -0.0)}",
        f"%whole = fsub float %shifted, {_literal(_ROUNDER)}",
        f"%k = fadd float %whole, {_literal(offset or -0.0)}",
        "%count = bitcast float %shifted to i32",
        "%flip = shl i32 %count, 31",
    ]
    return lines + [
        f"%r{n + 1} = {_fma('%k', _literal(-part), f'%r{n}')}" for n, part in enumerate(_PI_PARTS)
    ]


def _reduce_large(offset: float) -> list[str]:
    """Likewise %rest and %big_flip. Each product gives up its integer part before it is added."""
    lines = ["%wide = fpext float %r0 to double"]
    fraction, halves = _literal(-offset), "0.0"
    for n in range(_CHUNKS):
        bits = _INVERSE_PI >> _CHUNK_BITS * (_CHUNKS - 1 - n) & (1 << _CHUNK_BITS) - 1
        lines += [
            f"%product{n} = fmul double %wide, {_literal(math.ldexp(bits, -_CHUNK_BITS * (n + 1)))}",
            f"%half{n} = fmul double %product{n}, 0.5",
            f"%pairs{n} = call double @llvm.rint.f64(double %half{n})",
            f"%part{n} = call double @llvm.fma.f64(double %pairs{n}, double -2.0, double %product{n})",
            f"%sum{n} = fadd double {fraction}, %part{n}",
            f"%taken{n} = call double @llvm.rint.f64(double %sum{n})",
            f"%fraction{n} = fsub double %sum{n}, %taken{n}",
            f"%halves{n} = fadd double {halves}, %taken{n}",
        ]
        fraction, halves = f"%fraction{n}", f"%halves{n}"
    return [
        *lines,
        f"%angle = fmul double {fraction}, {_literal(math.pi)}",
        "%rest = fptrunc double %angle to float",
        f"%big_count = call i32 @llvm.fptosi.sat.i32.f64(double {halves})",
        "%big_flip = shl i32 %big_count, 31",
    ]


def sine_or_cosine(cosine: bool) -> Definition:
    """cos(x) is minus the sine of what is left of x - pi/2."""
    offset = 0.5 if cosine else 0.0
    c0, c1, c2, c3 = map(_literal, _COEFFICIENTS)
    lines = [
        "entry:",
        "%r0 = call float @llvm.fabs.f32(float %a)",
        *_reduce_small(offset),
        f"%small = fcmp olt float %r0, {_literal(_SMALL)}",
        "br i1 %small, label %evaluate, label %large",
        "large:",
        *_reduce_large(offset),
        "br label %evaluate",
        "evaluate:",
        "%r = phi float [%r3, %entry], [%rest, %large]",
        "%odd = phi i32 [%flip, %entry], [%big_flip, %large]",
        "%square = fmul float %r, %r",
        "%cube = fmul float %square, %r",
        f"%p2 = {_fma('%square', c3, c2)}",
        f"%p1 = {_fma('%square', '%p2', c1)}",
        f"%p0 = {_fma('%square', '%p1', c0)}",
        f"%sine = {_fma('%cube', '%p0', '%r')}",
        "%size = call float @llvm.fabs.f32(float %sine)",
        "%over = fcmp ogt float %size, 1.0",  # rounding may carry it one step past
        "%unit = call float @llvm.copysign.f32(float 1.0, float %sine)",
        "%bounded = select i1 %over, float %unit, float %sine",
        "%bits = bitcast float %bounded to i32",
        "%argument = bitcast float %a to i32",
        f"%sign = and i32 {'-1' if cosine else '%argument'}, {-(1 << 31)}",
        "%flipped = xor i32 %bits, %odd",
        "%signed = xor i32 %flipped, %sign",
        "%result = bitcast i32 %signed to float",
        "ret float %result",
    ]
    return Definition("float", ["float"], "\n".join(lines))
