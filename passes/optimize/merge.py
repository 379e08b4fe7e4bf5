"""Merges neighbouring loads, and neighbouring stores, within each block.

Needs uniformity, and the offsets that `addresses` has split off. A merged load stands where the first
of its parts stood, and a merged store where the last did.

    %a = load %p, %i, 0                 %w = load %p, %i, 0   (8 bytes)
    %b = load %p, %i, 4         ->      %a = extract %w, 0;  %b = extract %w, 1
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator

from llvm2amd.ir import ops
from llvm2amd.ir.bits import lowest_bit
from llvm2amd.ir.core import Block, Function, Value, access_of
from llvm2amd.ir.memory import Access, disjoint_in_block, may_overlap
from llvm2amd.ir.sweep import sweep
from llvm2amd.ir.types import CONSTANT, FLAT, GLOBAL, LDS, PRIVATE
from llvm2amd.passes.analysis.known_bits import KnownBits
from llvm2amd.passes.analysis.loops import loops
from llvm2amd.passes.manager import Context
from llvm2amd.passes.optimize.addresses import offset_kind
from llvm2amd.passes.optimize.rewriter import Rewriter
from llvm2amd.passes.optimize.rules import arithmetic, demanded
from llvm2amd.passes.optimize.splice import Splicer

_TIDYING = arithmetic.RULES + demanded.RULES  # most users of a narrow value can take it where it lies
_MAX_OPEN_RUNS = 32
_MAX_COMPARED = 32  # accesses of one run whose alias scopes are compared with another's
_VECTOR_SIZES = (16, 12, 8, 4)
_SCALAR_SIZES = (64, 32, 16, 8, 4)
_PAIR_REACH = 255  # of each offset of a two-address LDS instruction, in elements
_PAIR_STRIDE = 64  # elements to a unit of offset, in the stride64 forms


class Run:
    """Loads, or stores, off one base, with nothing between them that keeps them apart."""

    def __init__(self, first: Value, written: set[int], passed: list[Value]) -> None:
        self.first = first
        self.members: list[Value] = []
        self.written = written  # offsets of bytes stored since `first`
        self.passed = passed  # stores off other bases, which a new load must pass


def merge_accesses(function: Function, context: Context) -> bool:
    if function.register_limits.tight:
        return False
    splicer, known = Splicer(), KnownBits(function)
    runs = _long_runs(function)
    if not runs:
        return False
    for run in runs:
        splicer.note_order(run.members)
        _drop_repeats(run, splicer)
        for span in _overlapping_spans(run):
            splicer.recut(*span)
    changed = splicer.apply(function)
    padded = _padded_dwords(function) if context.module.multiplies_matrices else set()
    in_lds = any(access_of(run.first).space == LDS for run in runs)
    steady = _off_steady_bases(function, context) if in_lds else set()
    for run in _long_runs(function) if changed else runs:
        _merge_run(run.members, splicer, known, padded, run.first in steady)
    changed |= splicer.apply(function)
    if splicer.needs_tidying:
        rewriter = Rewriter(function, context, _TIDYING, context.analysis(loops, function))
        # A poison byte must keep its mask, or it would spill into the bytes that are stored with it.
        rewriter.known = KnownBits(function, trusting=False)
        rewriter.run(only=_TIDYING)
        sweep(function)
    return changed


def _off_steady_bases(function: Function, context: Context) -> set[Value]:
    """The accesses to LDS whose bases their loops do not change."""
    nest = context.analysis(loops, function)
    if not nest.all or context.options.opt_level < 2:
        return set()
    home = {value: block for block in function.blocks for value in block.values()}
    return {
        value
        for block, loop in zip(function.blocks, nest.innermost, strict=True)
        if loop
        for value in block.insts
        if value.op in (ops.LOAD, ops.STORE) and access_of(value).space == LDS
        if not loop.contains(home.get(value.args[0], function.blocks[0]))
    }


def _padded_dwords(function: Function) -> set[Value]:
    """Loads that go beside a constant, as a short factor does, or beside a load off another base.

    Two of them in one load would cost two copies.
    """
    padded = set()
    for whole in (value for block in function.blocks for value in block.insts if value.op is ops.COLLECT):
        if len(whole.args) == 2 and whole.args[1].op is ops.CONST:
            padded.add(whole.args[0])
        elif len(whole.args) == 4 and whole.args[0].op is ops.EXTRACT and whole.args[2].op is ops.EXTRACT:
            low, high = whole.args[0].args[0], whole.args[2].args[0]
            if low.op is ops.LOAD and high.op is ops.LOAD and low.args[0] is not high.args[0]:
                padded.update((low, high))
    return padded


def _long_runs(function: Function) -> list[Run]:
    return [run for block in function.blocks for run in _runs(block) if len(run.members) > 1]


def _bytes(value: Value) -> range:
    return range(value.imm, value.imm + access_of(value).size)


def _passes(value: Value, others: list[Value]) -> bool:
    access = access_of(value)
    return len(others) <= _MAX_COMPARED and all(disjoint_in_block(access, access_of(each)) for each in others)


def _ends(run: Run, value: Value, touched: range) -> bool:
    """Does this access stand in the way of the run? If not, the run takes note of it."""
    first = run.first
    if value.op is first.op is ops.LOAD or not may_overlap(access_of(first), access_of(value)):
        return False
    if value.args[:2] != first.args[:2]:
        if first.op is ops.STORE:
            return not _passes(value, run.members)
        run.passed.append(value)
        return not _passes(first, [value])
    if first.op is ops.STORE:
        return not run.written.isdisjoint(touched)
    run.written.update(touched)
    return False


def _pending_stores(runs: Iterable[Run], value: Value) -> set[int]:
    """The bytes of earlier stores that may yet move down past this load."""
    stores = (run for run in runs if run.first.op is ops.STORE and run.first.args[:2] == value.args[:2])
    return {byte for run in stores for byte in run.written} if value.op is ops.LOAD else set()


def _pending_elsewhere(runs: Iterable[Run], value: Value) -> list[Value]:
    """Likewise, the stores off other bases."""
    if value.op is not ops.LOAD:
        return []
    stores = (run for run in runs if run.first.op is ops.STORE and run.first.args[:2] != value.args[:2])
    near = (run for run in stores if may_overlap(access_of(run.first), access_of(value)))
    return [store for run in near for store in run.members]


def _runs(block: Block) -> Iterator[Run]:
    runs: dict[Hashable, Run] = {}
    for value in block.insts:
        if value.op.pure or value.op is ops.KEEP:
            continue
        access = value.access
        if value.op not in (ops.LOAD, ops.STORE) or access is None or not access.simple:
            reads_at_most = value.is_removable()
            for key, run in list(runs.items()):
                if run.first.op is ops.STORE or not (reads_at_most or access_of(run.first).invariant):
                    yield runs.pop(key)
            continue
        touched = _bytes(value)
        for key in [key for key, run in runs.items() if _ends(run, value, touched)]:
            yield runs.pop(key)
        kind = (
            access.space,
            access.invariant,
            access.overwritten,
            access.nontemporal,
            access.root,
            access.apart,
        )
        key = value.op, value.args[0], value.args[1], kind
        if key in runs and not (runs[key].written.isdisjoint(touched) and _passes(value, runs[key].passed)):
            yield runs.pop(key)
        if key not in runs:
            if len(runs) == _MAX_OPEN_RUNS:
                yield runs.pop(next(iter(runs)))
            written, passed = _pending_stores(runs.values(), value), _pending_elsewhere(runs.values(), value)
            runs[key] = Run(value, written, passed)
        runs[key].members.append(value)
        if value.op is ops.STORE:
            runs[key].written.update(touched)
    yield from runs.values()


def _drop_repeats(run: Run, splicer: Splicer) -> None:
    """LLVM leaves the loads that only its last unrolling showed to be the same."""
    if run.first.op is not ops.LOAD or len({load.imm for load in run.members}) == len(run.members):
        return
    firsts: dict[Hashable, Value] = {}
    for load in run.members:
        access = access_of(load)
        first = firsts.setdefault((load.imm, access.size, access.signed, load.type, load.known), load)
        if first is not load:
            first.access = access_of(first).covering([access_of(first), access])
            splicer.drop(load, first)
    run.members = list(firsts.values())


def _overlapping_spans(run: Run) -> Iterator[tuple[list[Value], int, int]]:
    """Loads that read some bytes twice, with the start and end of the bytes that they cover."""
    scalar = offset_kind(run.first) == "smem"
    if run.first.op is not ops.LOAD or access_of(run.first).space not in (GLOBAL, CONSTANT):
        return
    spans: list[list[Value]] = []
    ends: list[int] = []
    for load in sorted(run.members, key=lambda load: load.imm):
        if spans and load.imm <= ends[-1]:
            spans[-1].append(load)
            ends[-1] = max(ends[-1], _bytes(load).stop)
        else:
            spans.append([load])
            ends.append(_bytes(load).stop)
    for loads, end in zip(spans, ends, strict=True):
        start, unit = loads[0].imm, 4 if scalar else 2
        regular = all((load.imm - start) % unit == 0 and access_of(load).size >= unit for load in loads)
        if regular and sum(access_of(load).size for load in loads) > end - start:
            yield loads, start, end


def _is_aligned(access: Access, scalar: bool, first_size: int) -> bool:
    if access.space == LDS and access.align < 4 <= first_size:
        return True  # its parts take the slow way for misaligned accesses too, each of them
    if access.space in (LDS, FLAT):
        return access.align >= (1 << (access.size - 1).bit_length())
    return access.align >= 4 or not (scalar or access.space == PRIVATE)


def _merge_run(
    members: list[Value], splicer: Splicer, known: KnownBits, padded: set[Value], steady: bool
) -> None:
    splicer.note_order(members)
    base, index = members[0].args[:2]
    index_align = lowest_bit(known.ones(index), max(_SCALAR_SIZES))
    base_align = lowest_bit(known.ones(base), index_align)
    best = max(members, key=lambda member: access_of(member).align)
    scalar = offset_kind(best) == "smem"
    waiting = sorted(members, key=lambda member: member.imm)
    merged, position = [], 0
    while position < len(waiting):
        first = waiting[position]
        access = access_of(first)
        inherited = lowest_bit(first.imm - best.imm, access_of(best).align)
        align = max(access.align, inherited, lowest_bit(first.imm, base_align))
        if scalar and lowest_bit(first.imm, index_align) < 4:
            align = access.align  # a scalar load needs each part of its address aligned
        first.access = access = access._replace(align=align)
        parts = _longest_chain(waiting[position : position + max(_SCALAR_SIZES)], access, scalar)
        position += len(parts)
        merged.append(parts)
    if access_of(best).space == LDS:
        for size in (4, 8):
            fit = [parts for parts in merged if _size(parts) == size and access_of(parts[0]).align >= size]
            paired = _pair_up([parts for parts in fit if parts[0] not in padded], size, splicer, steady)
            merged = [parts for parts in merged if parts[0] not in paired]
    for parts in merged:
        if len(parts) > 1:
            splicer.merge(parts, parts[0].imm, _size(parts))


def _size(parts: list[Value]) -> int:
    return parts[-1].imm + access_of(parts[-1]).size - parts[0].imm


def _longest_chain(candidates: list[Value], access: Access, scalar: bool) -> list[Value]:
    """The most accesses from the start of the list that touch, and make up one legal access."""
    sizes = _SCALAR_SIZES if scalar else _VECTOR_SIZES
    count, size = 1, 0
    for number, part in enumerate(candidates, 1):
        own = access_of(part).size
        # A part must be whole dwords of the result, or lie within one.
        if part.imm != candidates[0].imm + size or size % min(own, 4) or size + own > sizes[0]:
            break
        size += own
        if number > 1 and size in sizes and _is_aligned(access._replace(size=size), scalar, access.size):
            count = number
    return candidates[:count]


def _reaches(first: int, second: int, size: int) -> bool:
    return any(
        first % unit == second % unit == 0 and first >= 0 and second <= _PAIR_REACH * unit
        for unit in (size, size * _PAIR_STRIDE)
    )


def _pair_up(chains: list[list[Value]], size: int, splicer: Splicer, steady: bool) -> set[Value]:
    """Join LDS accesses two by two, and return the first part of each that was joined."""
    pairs = [(a, b) for a, b in zip(chains[::2], chains[1::2], strict=False) if a[0].imm + size <= b[0].imm]
    shifts: dict[int, list[tuple[list[Value], list[Value]]]] = {}
    shift = 0
    for a, b in pairs:
        first, second = a[0].imm, b[0].imm
        if _reaches(first, second, size):
            shifts.setdefault(0, []).append((a, b))
            continue
        if not _reaches(first - shift, second - shift, size):
            shift = first
        if _reaches(first - shift, second - shift, size):
            shifts.setdefault(shift, []).append((a, b))
    paired = set()
    for shift, sharing in shifts.items():
        # Moving the base takes an instruction, which is all that one pair saves, unless it leaves a loop.
        if shift and len(sharing) == 1 and not steady:
            continue
        for a, b in sharing:
            splicer.merge_two(a, b, size, shift)
            paired |= {a[0], b[0]}
    return paired
