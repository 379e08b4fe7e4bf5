"""Turns a function on arrays into an instruction, with all the modifiers of its encodings.

    operation("v_add_f32", "f32 f32 -> f32", np.add)

The function gets each source as an array of its kind. It may return a wider type, which is then
rounded or truncated once; with two results, it returns a pair. A source that the instruction does not
name is VCC if it is a mask, and otherwise the destination.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from llvm2amd.emulator import quirks
from llvm2amd.emulator.dpp import decode_shuffle
from llvm2amd.emulator.fault import Fault
from llvm2amd.emulator.numbers import KINDS, NEAREST_EVEN, Array, Kind, flush_bits, from_bits, to_bits
from llvm2amd.emulator.operands import Reader, lane_reader, mask_reader, scalar_writer
from llvm2amd.emulator.registers import Where, view_key
from llvm2amd.emulator.scalars import lane_bits, settle
from llvm2amd.emulator.site import BUILDERS, Action, Site
from llvm2amd.emulator.wave import DWORD, Wave
from llvm2amd.isa.instruction import Operand
from llvm2amd.isa.registers import SCC, VCC, VCC_LO, Reg

Function = Callable[..., Any]
Writer = Callable[[Wave, Any, Where], None]
Denormals = Literal["mode", "flush", "keep"]

DESTINATION = 3  # its bit in op_sel
WHOLE_DWORD = 6  # as an SDWA selection
_SDWA_FIELDS = ((0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16), (0, 32))  # shift and width
_SDWA_SIGN_EXTEND, _SDWA_PRESERVE = 1, 2
_OUTPUT_SCALES = (1.0, 2.0, 4.0, 0.5)
_LARGEST_F16 = 65504.0
_KEEP_UPPER_HALF = ("v_mac_f16", "v_madak_f16", "v_madmk_f16")  # from gfx9 on, as LLVM has it


class Operation(NamedTuple):
    sources: tuple[Kind, ...]
    results: tuple[Kind, ...]
    function: Function
    saturates: bool = False  # an integer operation that takes clamp, and is right on 64-bit inputs
    denormals: Denormals = "mode"
    ieee_function: Function | None = None  # used instead in IEEE mode
    any_rounding: bool = False  # the function's result is exact, or rounded to odd
    directed: Function | None = None  # used instead unless the mode is to nearest, which it is given first


OPERATIONS: dict[str, Operation] = {}


def describe(signature: str, function: Function, **options: Any) -> Operation:
    sources, results = (tuple(KINDS[name] for name in side.split()) for side in signature.split("->"))
    return Operation(sources, results, function, **options)


def operation(names: str, signature: str, function: Function, **options: Any) -> None:
    """Register an operation under each of the space-separated `names`."""
    described = describe(signature, function, **options)
    for name in names.split():
        OPERATIONS[name] = described
        BUILDERS[name] = lambda site: build_operation(site, described)


def except_where(quirk: quirks.Quirk, name: str, **changes: Any) -> None:
    """Change some fields of a registered operation, on the processors that have a quirk."""
    usual = OPERATIONS[name]
    changed = usual._replace(**changes)
    BUILDERS[name] = lambda site: build_operation(site, changed if quirk.affects(site.target) else usual)


def same_kind(kind: str, count: int) -> str:
    """The signature of an operation whose sources and result are of one kind."""
    return f"{kind} " * count + f"-> {kind}"


def swapped(function: Function) -> Function:
    return lambda a, b, *rest: function(b, a, *rest)


def chain(first: Function, second: Function) -> Function:
    return lambda a, b, c: second(first(a, b), c)


def build_operation(site: Site, described: Operation) -> Action:
    compute, write = split_operation(site, described)
    shuffle = decode_shuffle(site)
    if shuffle:
        return lambda wave: write(wave, compute(wave), shuffle.written(wave))
    return lambda wave: write(wave, compute(wave), wave.active)


def split_operation(site: Site, described: Operation) -> tuple[Callable[[Wave], Any], Writer]:
    """What computes the result, and what writes it."""
    readers = [_source(site, described, index) for index in range(len(described.sources))]
    return apply(site, described, readers), _results(site, described)


def apply(site: Site, described: Operation, readers: list[Reader]) -> Callable[[Wave], Any]:
    function = described.function
    if described.ieee_function and site.target.has("ieee_mode") and site.mode.ieee:
        function = described.ieee_function
    if described.directed and (rounding := site.mode.rounding(described.results[0].bits)):
        function = partial(described.directed, rounding)
    elif described.directed and site.mode.fp16_overflow and described.results[0].name == "f16":
        # In halves the result would be infinite before the mode could limit it.
        return lambda wave: function(*(_widened(read(wave)) for read in readers))
    if described.saturates and site.mod("clamp"):
        return lambda wave: function(*(read(wave).astype(np.int64) for read in readers))
    match readers:
        case [a]:
            return lambda wave: function(a(wave))
        case [a, b]:
            return lambda wave: function(a(wave), b(wave))
        case [a, b, c]:
            return lambda wave: function(a(wave), b(wave), c(wave))
    return lambda wave: function(*[read(wave) for read in readers])


def _widened(value: Array) -> Array:
    return value.astype(np.float64) if value.dtype == np.float16 else value


def _source(site: Site, described: Operation, index: int) -> Reader:
    kind, named = described.sources[index], index < len(site.srcs)
    if kind.name == "mask":
        return mask_reader(site, site.srcs[index] if named else VCC if site.wave_size == 64 else VCC_LO)
    if kind.name == "lane":
        return lambda wave: wave.lane_ids
    operand = site.srcs[index] if named else site.defs[0]
    element = _half(site, operand, kind, index if named else DESTINATION)
    negate, absolute = site.mod("neg") >> index & 1, site.mod("abs") >> index & 1
    flush = flushes(site, kind, described.denormals, output=False)
    shuffle = decode_shuffle(site)
    if site.op.form == "sdwa" and named:
        raw = _sub_dword_reader(site, index, kind)
    elif shuffle and index == quirks.shuffled_source(site.name, site.target):
        unshuffled = lane_reader(site, operand, kind, element)
        raw = lambda wave: shuffle.read(wave, unshuffled(wave))  # noqa: E731
    else:
        return typed_reader(site, operand, kind, element, negate, absolute, flush)
    return _interpret(raw, kind, negate, absolute, flush)


def _half(site: Site, operand: Operand, kind: Kind, bit: int) -> int:
    high = site.mod("op_sel") >> bit & 1 or (isinstance(operand, Reg) and operand.high)
    if high and kind.bits != 16:
        raise Fault(f"the emulator does not implement op_sel on a {kind.bits}-bit operand of {site.name}")
    return int(high)


def flushes(site: Site, kind: Kind, denormals: Denormals, output: bool) -> bool:
    if not kind.is_float or kind.name == "bf16" or denormals == "keep":
        return False
    return denormals == "flush" or not site.mode.keeps_denormals(kind.bits, output)


def typed_reader(
    site: Site, operand: Operand, kind: Kind, element: int, negate: int, absolute: int, flush: bool
) -> Reader:
    if negate or absolute or flush or kind.name == "bf16":
        return _interpret(lane_reader(site, operand, kind, element), kind, negate, absolute, flush)
    return lane_reader(site, operand, kind, element, kind.dtype)


def _interpret(raw: Reader, kind: Kind, negate: int, absolute: int, flush: bool) -> Reader:
    def read(wave: Wave) -> Array:
        bits = raw(wave)
        if absolute:
            bits = bits & (kind.sign - 1)
        if negate:
            bits = bits ^ kind.sign
        return from_bits(kind, flush_bits(kind, bits) if flush else bits)

    return read


def _sub_dword_field(site: Site, modifier: str) -> tuple[int, int]:
    selection = site.mod(modifier, WHOLE_DWORD)
    if selection >= len(_SDWA_FIELDS):
        raise Fault(f"{modifier}:{selection} is reserved")
    return _SDWA_FIELDS[selection]


def _sub_dword_reader(site: Site, index: int, kind: Kind) -> Reader:
    shift, width = _sub_dword_field(site, f"src{index}_sel")
    dtype = "i4" if site.mod("sext") >> index & 1 else "u4"
    whole = lane_reader(site, site.srcs[index], KINDS["u32"], 0, dtype)
    above, others = 32 - shift - width, 32 - width  # shifting up and then down extends the field
    return lambda wave: ((whole(wave) << above) >> others).astype(kind.raw)


def _results(site: Site, described: Operation) -> Writer:
    if described.results[0].name == "mask":
        site.ignore("clamp")  # it only makes a comparison signal exceptions
        return _condition_writer(site)
    write_value = _value_writer(site, described)
    if len(described.results) == 1:
        return write_value
    write_mask = _mask_writer(site, site.defs[1])

    def write(wave: Wave, results: tuple[Array, Array], where: Where) -> None:
        write_value(wave, results[0], where)
        write_mask(wave, results[1], where)

    return write


def _mask_writer(site: Site, target: Reg) -> Writer:
    write = scalar_writer(site, target)
    return lambda wave, flags, where: write(
        wave, lane_bits(flags if where is True else flags & where, wave.size)
    )


def _condition_writer(site: Site) -> Writer:
    def write_scc(wave: Wave, flags: Array, where: Where) -> None:
        wave.s[SCC.index] = settle(flags)

    def write_exec(wave: Wave, flags: Array, where: Where) -> None:
        for write in named:
            write(wave, flags, where)
        wave.set_exec_mask(lane_bits(flags & where, wave.size))

    if site.op.unit == "salu":
        return write_scc
    named = [_mask_writer(site, target) for target in site.defs]
    return write_exec if site.name.startswith("v_cmpx_") else named[0]


def _value_writer(site: Site, described: Operation) -> Writer:
    kind, target = described.results[0], site.defs[0]
    element = _half(site, target, kind, DESTINATION)
    finish = finisher(site, described)
    encode = finish or (lambda value: to_bits(kind, value))
    if not target.vector:
        write = scalar_writer(site, target)
        lanes = 1 if site.op.unit == "salu" else site.wave_size
        return lambda wave, value, where: write(wave, settle(encode(value[::lanes])))
    offset = 4 * site.position(target) + 2 * element
    if site.op.form == "sdwa":
        return _sub_dword_writer(site, offset, encode)
    clears = kind.bits == 16 and not element and _clears_upper_half(site)
    if finish or clears:
        raw = view_key(offset, "u4" if clears else kind.raw)
        return lambda wave, value, where: wave.v.write(raw, encode(value), where)
    typed = view_key(offset, kind.dtype)
    return lambda wave, value, where: wave.v.write(typed, value, where)


def _clears_upper_half(site: Site) -> bool:
    """gfx8 always does, and gfx9 in most of the instructions that it inherited, which have no op_sel."""
    if site.generation != 9:
        return site.generation == 8
    inherited = "op_sel" not in site.op.modifiers or "legacy" in site.op.mnemonic
    return inherited and site.name not in _KEEP_UPPER_HALF


def _sub_dword_writer(site: Site, offset: int, encode: Callable[[Array], Array]) -> Writer:
    shift, width = _sub_dword_field(site, "dst_sel")
    unused, field = site.mod("dst_unused", _SDWA_PRESERVE), ((1 << width) - 1) << shift
    key, dtype = view_key(offset, "u4"), "i4" if unused == _SDWA_SIGN_EXTEND else "u4"

    def write(wave: Wave, value: Array, where: Where) -> None:
        extended = (encode(value).astype(dtype) << (32 - width)) >> (32 - width)
        bits = extended.view(np.uint32) << shift
        if unused == _SDWA_PRESERVE:
            bits |= wave.v[key] & (DWORD ^ field)
        wave.v.write(key, bits, where)

    return write


def finisher(site: Site, described: Operation) -> Callable[[Array], Array] | None:
    """What turns a result into bits, unless a plain cast does."""
    kind = described.results[0]
    if kind.is_float:
        return _float_finisher(site, described, kind)
    if described.saturates and site.mod("clamp"):
        limits = np.iinfo(kind.dtype)
        return lambda value: to_bits(kind, np.clip(value, limits.min, limits.max))
    return None


def _float_finisher(site: Site, described: Operation, kind: Kind) -> Callable[[Array], Array] | None:
    mode, rounding = site.mode, site.mode.rounding(kind.bits)
    if rounding != NEAREST_EVEN and not (described.any_rounding or described.directed):
        raise Fault(f"the emulator rounds {site.name} only to nearest")
    clamp, scale = site.mod("clamp"), _output_scale(site, kind)
    flush = flushes(site, kind, described.denormals, output=True) or scale != 1
    saturate = kind.name == "f16" and mode.fp16_overflow

    def finish(value: Array) -> Array:
        if scale != 1:
            value = value * scale + 0.0  # which also makes -0 positive
        if clamp:
            value = clamped(site, value)
        if saturate:
            value = np.where(np.isinf(value), value, np.clip(value, -_LARGEST_F16, _LARGEST_F16))
        bits = to_bits(kind, value, rounding)
        return flush_bits(kind, bits) if flush else bits

    return finish if clamp or flush or saturate or rounding or kind.name == "bf16" else None


def clamped(site: Site, value: Array) -> Array:
    """Between zero and one."""
    nan_to_zero = site.mode.dx10_clamp or not site.target.has("ieee_mode")
    return np.where(value > 0 if nan_to_zero else ~(value <= 0), np.minimum(value, 1), 0)


def _output_scale(site: Site, kind: Kind) -> float:
    """Before gfx12 the hardware ignores omod in IEEE mode, or when it keeps denormal results."""
    scale, mode = _OUTPUT_SCALES[site.mod("omod")], site.mode
    ignored = site.generation < 12 and (mode.ieee or mode.keeps_denormals(kind.bits, output=True))
    return 1.0 if ignored else scale
