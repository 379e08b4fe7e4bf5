"""Explains a code object that any compiler made, from its bytes and its line tables alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from llvm2amd.codeobject.reader import Image, Kernel, Symbol
from llvm2amd.errors import CodeObjectError
from llvm2amd.explain.decoded import Decoded, Row
from llvm2amd.explain.figures import TimedLoop, describe_loop, source_span
from llvm2amd.explain.listing import bare_name
from llvm2amd.explain.loops import NO_LAUNCH, Allowance, describe_fit, loop_section, loop_weight
from llvm2amd.explain.notes import NO_LINE, Note, count, in_loops
from llvm2amd.explain.source import Sources
from llvm2amd.ir.printer import format_symbol
from llvm2amd.isa.registers import AGPR0, REGISTER_END, SGPR_COUNT, VGPR0
from llvm2amd.target.processors import Target
from llvm2amd.timing.loops import innermost_spans, time_loop
from llvm2amd.timing.residency import kernel_residency

BANKS = {
    "VGPR": (1 << AGPR0) - (1 << VGPR0),
    "AGPR": (1 << REGISTER_END) - (1 << AGPR0),
    "SGPR": (1 << SGPR_COUNT) - 1,
}
_KINDS = {"vector": BANKS["VGPR"] | BANKS["AGPR"], "scalar": BANKS["SGPR"]}
_LANE_MOVES = {"v_writelane_b32": "lane write", "v_readlane_b32": "lane read"}


class BinaryStudy(NamedTuple):
    title: str
    target: Target
    sections: list[Note]
    code: Decoded | None
    loops: list[TimedLoop]
    sources: Sources


def study_binary(image: Image, only: str | None, full: bool, dynamic_lds: int) -> Iterator[BinaryStudy]:
    """Of the function called `only`, if there is one, or else of all, kernels first."""
    kernels = {kernel.entry: kernel for kernel in image.kernels.values()}
    symbols = {each.address: each for each in image.symbols.values() if each.function and each.size}
    sources, allowance = Sources(), Allowance(full)
    for address in sorted(symbols, key=lambda address: (address not in kernels, address)):
        symbol, kernel = symbols[address], kernels.get(address)
        name = kernel.name if kernel else symbol.name
        if only is None or name in (only, bare_name(only)):
            title = f"{'kernel' if kernel else 'function'} {format_symbol(name)}"
            yield _study(title, image, symbol, kernel, sources, allowance, dynamic_lds)


def _study(
    title: str,
    image: Image,
    symbol: Symbol,
    kernel: Kernel | None,
    sources: Sources,
    allowance: Allowance,
    dynamic_lds: int,
) -> BinaryStudy:
    target = kernel.target if kernel else image.target
    sections = [_resources(kernel, dynamic_lds)] if kernel else []
    try:
        code = Decoded(image, symbol, target)
    except CodeObjectError as error:
        return BinaryStudy(title, target, [*sections, Note(f"Not explained: {error}")], None, [], sources)
    sections += [
        Note("Register pressure", [_peak(code, kind, mask, sources) for kind, mask in _KINDS.items()]),
        _spills(code, kernel, target, sources),
    ]
    loops: list[TimedLoop] = []
    if kernel:
        section, loops = _hot_loops(code, kernel, allowance, dynamic_lds)
        sections.append(section)
    return BinaryStudy(title, target, [*sections, _instructions(code, sources)], code, loops, sources)


def _resources(kernel: Kernel, dynamic_lds: int) -> Note:
    descriptor, size = kernel.descriptor, kernel.max_workgroup_size
    if (lds := descriptor.group_segment_fixed_size + dynamic_lds) > kernel.target.lds_bytes:
        raise CodeObjectError(
            f"{kernel.name} would need {lds:,} bytes of LDS, more than {kernel.target.name} has"
        )
    amounts = (
        count(descriptor.allocated_vgprs(kernel.target), "vector register"),
        f"{count(descriptor.group_segment_fixed_size, 'byte')} of LDS",
        f"{count(descriptor.private_segment_fixed_size, 'byte')} of scratch",
    )
    fit = describe_fit(size, dynamic_lds, kernel_residency(kernel, size, dynamic_lds))
    return Note(f"Resources: {', '.join(amounts)}", [Note(fit)])


def _amounts(registers: int) -> str:
    sizes = {name: (registers & mask).bit_count() for name, mask in BANKS.items()}
    return " + ".join(count(size, name) for name, size in sizes.items() if size)


def _peak(code: Decoded, kind: str, mask: int, sources: Sources) -> Note:
    number = max(range(len(code.rows)), key=lambda row: (code.live[row] & mask).bit_count())
    live, row = code.live[number] & mask, code.rows[number]
    if not live:
        return Note(f"No {kind} register is ever live.")
    # No two writers have a register in common, so the sum of their masks is their union.
    writers = [(each.charge if each else None, registers) for each, registers in code.writers(number, live)]
    by_line = sources.sums(
        writers, lambda masks: _amounts(sum(masks)), lambda masks: (sum(masks).bit_count(),)
    )
    place = row.charge.own if row.charge else f"{row.offset:+#x}"
    text = (
        f"The {kind} peak is about {_amounts(live)}, at {place}{in_loops(code.depths[number])}. Written by:"
    )
    return Note(text, by_line, NO_LINE, number)


def _spill_traffic(row: Row, target: Target) -> str:
    """Older processors reach scratch through a buffer, and there a spill is known by its fixed address."""
    op, mods = row.does.op, row.does.inst.mods
    is_fixed = (
        op.format == "buffer" and (op.loads or op.stores) and not (mods.get("offen") or mods.get("idxen"))
    )
    if op.name.startswith("scratch_") or (is_fixed and not target.has("architected_flat_scratch")):
        return "scratch store" if op.stores else "scratch load"
    return _LANE_MOVES.get(op.name, "")


def _spills(code: Decoded, kernel: Kernel | None, target: Target, sources: Sources) -> Note:
    def describe(items: list[tuple[str, int]]) -> str:
        amounts = Counter(kind for kind, _ in items).most_common()
        return ", ".join(count(size, kind) for kind, size in amounts) + in_loops(
            max(each[1] for each in items)
        )

    counts = {bank: kernel.metadata.get(f".{bank.lower()}_spill_count") for bank in BANKS} if kernel else {}
    stated = " and ".join(
        count(size, bank) for bank, size in counts.items() if isinstance(size, int) and size
    )
    if not stated and counts.get("VGPR") == 0:
        return Note("Spills: none, by the metadata")
    kinds = (
        (row.charge, _spill_traffic(row, target), depth)
        for row, depth in zip(code.rows, code.depths, strict=True)
    )
    traffic = [(where, (kind, depth)) for where, kind, depth in kinds if kind]
    notes = sources.sums(traffic, describe, lambda items: (max(each[1] for each in items), len(items)))
    caution = Note(
        "The code does not tell spills from other uses of scratch and lanes, so these may include some."
    )
    title = f"{stated}, by the metadata" if stated else "not stated" if notes else "none in scratch or lanes"
    return Note(f"Spills: {title}", [caution, *notes] if notes else ())


def _hot_loops(
    code: Decoded, kernel: Kernel, allowance: Allowance, dynamic_lds: int
) -> tuple[Note, list[TimedLoop]]:
    insts = [(row.offset, row.does.inst) for row in code.rows]
    spans = innermost_spans(insts)
    if not spans:
        return Note("Hot loops: none"), []

    def heat(span: slice) -> tuple[bool, int, int]:
        body = [inst for _, inst in insts[span]]
        return any(inst.op.matrix for inst in body), code.depths[span.start], loop_weight(body)

    fit = kernel_residency(kernel, kernel.max_workgroup_size, dynamic_lds)
    remark = "Conditional branches inside it are taken to fall through."
    loops: list[TimedLoop] = []
    for span in sorted(spans, key=heat, reverse=True):
        if allowance.spend(len(loops), span.stop - span.start, fit):
            loop = time_loop(kernel.target, insts[span], fit, insts[: span.start])
            title = f"at {loop.start:+#x}{source_span(row.charge for row in code.rows[span])}"
            forks = any(inst.op.name.startswith("s_cbranch") for _, inst in insts[span][:-1])
            loops.append(describe_loop(loop, code, title, [remark] * forks, allowance.full))
    return loop_section(loops, NO_LAUNCH, len(spans) - len(loops)), loops


def _instructions(code: Decoded, sources: Sources) -> Note:
    title = f"Instructions: {len(code.rows)}"
    if not any(row.charge for row in code.rows):
        return Note(f"{title}. They have no source lines; clang writes those for -gline-tables-only.")
    ones = ((row.charge, 1) for row in code.rows)
    return Note(
        title, sources.sums(ones, lambda items: count(len(items), "instruction"), lambda items: (len(items),))
    )
