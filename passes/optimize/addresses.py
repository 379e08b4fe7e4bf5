"""Rewrites addresses as a uniform base, a 32-bit index and a constant, and lets them advance in loops.

Needs normalised control flow and uniformity. Accesses whose addresses differ by constants form a
family, which computes the address of its first member only. Families that are many rows of one matrix
step from each other; see `rows.py`. Leaves the old arithmetic dead.

    loop:  %a = %p + 4 * zext(%tid) + 256 * zext(%i) + 8       loop:  %b = phi %p, %b + 256
           load %a, 0                                     ->          load %b, (%tid << 2), 8
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from llvm2amd.ir import ops
from llvm2amd.ir.bits import signed
from llvm2amd.ir.builder import i32, inherit_marks
from llvm2amd.ir.core import INBOUNDS, Block, Function, Value, access_of, const
from llvm2amd.ir.intrinsics.row import Transposing
from llvm2amd.ir.sweep import sweep
from llvm2amd.ir.types import CONSTANT, FLAT, GLOBAL, I32, I64, LDS, PRIVATE
from llvm2amd.passes.analysis.dominators import dominators
from llvm2amd.passes.analysis.known_bits import INT32_MAX, KnownBits
from llvm2amd.passes.analysis.loops import Loop, LoopNest, loops
from llvm2amd.passes.manager import Context
from llvm2amd.passes.optimize.linear import Policy, Sum, Terms, diverges, terms_range
from llvm2amd.passes.optimize.recurrences import LoopView
from llvm2amd.passes.optimize.rewriter import Rewriter, constant_operand
from llvm2amd.passes.optimize.rows import find_runs, moving_part, stride_between
from llvm2amd.passes.optimize.sums import SumBuilder

_OFFSET_KINDS = {GLOBAL: "global", CONSTANT: "global", FLAT: "flat", LDS: "ds", PRIVATE: "scratch"}
_MAX_INDEX = INT32_MAX  # some processors read the index as signed
_SCALAR_ALIGNMENT = 4  # a scalar load ignores the lowest bits of base, index and offset one by one
# Operations that address arithmetic is built from. Existing ones are numbered, so that they are reused.
_REUSABLE = frozenset(
    {ops.COLLECT, ops.ASHR_I32, ops.LSHR_I32, ops.AND_I32}
    | {kind.on(type) for kind in (ops.ADD, ops.SUB, ops.MUL, ops.SHL) for type in (I32, I64)}
)


class Family:
    """The first member dominates the others, so what its flags promise holds at all of them."""

    def __init__(self, view: LoopView, block: Block, kind: str, address: Value) -> None:
        self.view, self.block = view, block
        self.kind = kind  # of offset
        self.address = address  # of the first member, before its constant
        self.offsets: dict[Value, int] = {}  # of each member, from `address`
        self.base: Terms = {}
        self.index: Terms = {}
        self.constant = 0  # address = base + index + constant
        self.row: Row | None = None


@dataclass(eq=False)
class Row:
    """Of a family that steps from another, or that another steps from."""

    previous: Family | None
    block: Block  # where its base is computed, which dominates all later rows
    base: Value | None = None  # once it is computed
    constant: int = 0  # that `base` includes


def optimize_addresses(function: Function, context: Context) -> None:
    nest = context.analysis(loops, function)
    builder = _AccessRewriter(function, context, nest)
    families = _find_families(function, context, builder.promised)
    by_view: dict[LoopView, list[Family]] = {}
    for family in families:
        _choose_terms(family, builder.promised, _takes_index(family.kind, context))
        by_view.setdefault(family.view, []).append(family)
    for members in by_view.values():
        _widen_indices(members, builder.promised, context)
        _link_rows(members, function, context)
    builder.families = {next(iter(family.offsets)): family for family in families}
    if families:
        builder.run(only=_REUSABLE | {access.op for family in families for access in family.offsets})
    sweep(function)


def offset_kind(access: Value) -> str | None:
    """The name under which the target knows the offsets of this access."""
    kind = _OFFSET_KINDS.get(access.access.space) if access.access else None
    if kind == "global" and access.op is ops.LOAD and not access.divergent and access.access:
        return "smem" if access.access.invariant or access.access.space == CONSTANT else kind
    return kind


def _takes_index(kind: str, context: Context) -> bool:
    """Can the access add a 32-bit index to a uniform base? A flat instruction cannot."""
    return kind == "smem" or (kind == "global" and "global_load_b32" in context.isa)


def _offset_range(kind: str, context: Context) -> tuple[int, int]:
    """Where an instruction has no offset, selection adds it. Until then it shows which accesses can merge."""
    least, greatest = context.target.offset_range(kind)
    return least, greatest or INT32_MAX


def _has_plain_address(value: Value) -> bool:
    """Transposing loads are intrinsics, but are addressed as loads are."""
    addressed = value.op in ops.LOW_ACCESSES or value.op.key is Transposing
    return addressed and value.args[1] is i32(0)


def _is_simple(address: Value, view: LoopView) -> bool:
    """Is the address one value that the loop does not change, such as a pointer argument?"""
    return address.op in (ops.INPUT, ops.LOAD) and not view.varies(address)


def _takes_offset(access: Value, kind: str, offset: int, context: Context) -> bool:
    least, greatest = _offset_range(kind, context)
    aligned = offset % min(access_of(access).align, _SCALAR_ALIGNMENT) == 0
    return kind not in ("flat", "scratch") and least <= offset <= greatest and aligned


def _everything(value: Value, widening: str, scale: int) -> bool:
    return True


def _find_families(function: Function, context: Context, known: KnownBits) -> list[Family]:
    nest, dominates = context.analysis(loops, function), context.analysis(dominators, function).dominates
    home = {
        value: block for block in function.blocks if nest.innermost[block.index] for value in block.values()
    }
    views: dict[Loop | None, LoopView] = {loop: LoopView(loop, home, known) for loop in (None, *nest.all)}
    shapes: dict[tuple[Value, LoopView], tuple[Hashable, int]] = {}
    latest: dict[Hashable, tuple[Family, int]] = {}
    families = []
    for block in function.blocks:
        view = views[nest.innermost[block.index]]
        for value in block.insts:
            if not (value.access and _has_plain_address(value) and (kind := offset_kind(value))):
                continue
            address, offset = value.args[0], value.imm
            if added := constant_operand(address, ops.ADD.on(address.type)):
                address, offset = address.args[0], offset + signed(added, address.type.bits)
            if _is_simple(address, view) and _takes_offset(value, kind, offset, context):
                value.args, value.imm = [address, *value.args[1:]], offset
                continue
            if (address, view) not in shapes:
                whole = view.expander.expand(address, "", _everything)
                shapes[address, view] = frozenset(whole.terms.items()), whole.constant
            shape, constant = shapes[address, view]
            found = latest.get((shape, view, kind))
            if found is None or not dominates(found[0].block, block):
                found = latest[shape, view, kind] = Family(view, block, kind, address), constant
                families.append(found[0])
            found[0].offsets[value] = offset + constant - found[1]
    return families


def _fits_index(terms: Terms, known: KnownBits) -> bool:
    low, high = terms_range(terms, known)
    return high - low <= _MAX_INDEX


def _divergent_part(total: Sum) -> Terms:
    return {product: scale for product, scale in total.terms.items() if diverges(product)}


class _Policies:
    """Which operations to expand, in writing an address as a sum."""

    def __init__(self, view: LoopView) -> None:
        self.view = view

    def pointer_sums(self, value: Value, widening: str, scale: int) -> bool:
        return not widening and scale == 1

    def pointer_sums_and_varying(self, value: Value, widening: str, scale: int) -> bool:
        return self.view.varies(value) or self.pointer_sums(value, widening, scale)

    def unshared_sums(self, value: Value, widening: str, scale: int) -> bool:
        return self.pointer_sums(value, widening, scale) and (value.uses <= 1 or self.view.varies(value))

    def varying(self, value: Value, widening: str, scale: int) -> bool:
        return self.view.varies(value)


def _written(family: Family, opens: Policy, advancing: bool) -> Sum | None:
    total = family.view.expander.expand(family.address, "", opens)
    return family.view.by_iteration(total, opens) if advancing else total


def _choose_terms(family: Family, known: KnownBits, takes_index: bool) -> None:
    """Take the first way of writing the address that has a 32-bit index, or else the least invasive."""
    view, opening = family.view, _Policies(family.view)
    advancing = in_loop = view.varies(family.address)
    plain = _written(family, opening.varying, True) if advancing else None
    advancing = plain is not None
    if takes_index:
        policies = [opening.pointer_sums_and_varying, _everything] if advancing else [opening.pointer_sums]
        for policy in policies:
            total = _written(family, policy, advancing)
            if total and _fits_index(index := _divergent_part(total), known):
                family.base = {
                    product: scale for product, scale in total.terms.items() if product not in index
                }
                family.index, family.constant = index, total.constant
                return
    total = plain or view.expander.expand(family.address, "", opening.unshared_sums)
    if not (in_loop or total.constant or len(total.terms) > 2):
        total = Sum({((family.address, ""),): 1})  # building it anew would give the same
    family.base, family.constant = total.terms, total.constant


def _moves(terms: Terms, view: LoopView) -> bool:
    return any(atom == view.iteration or view.varies(atom[0]) for product in terms for atom in product)


def _widen_indices(families: list[Family], known: KnownBits, context: Context) -> None:
    """Move small uniform terms from base to index, where that saves 64-bit additions."""
    view = families[0].view
    widened = {}
    for family in families:
        if _takes_index(family.kind, context) and not any(map(diverges, family.base)):
            index = dict(family.index)
            for product, scale in sorted(
                family.base.items(), key=lambda term: not _moves(dict([term]), view)
            ):
                aligned = family.kind != "smem" or scale % _SCALAR_ALIGNMENT == 0
                if aligned and _fits_index({**index, product: scale}, known):
                    index[product] = scale
            base = {product: scale for product, scale in family.base.items() if product not in index}
            if base and len(index) > len(family.index) and not (_moves(base, view) and _moves(index, view)):
                widened[family] = base, index
    # Each distinct base costs a 64-bit addition, and each distinct index a 32-bit one.
    wide_cost = 1 if "s_add_nc_u64" in context.isa else 2
    for varying in (False, True):
        chosen = {family: parts for family, parts in widened.items() if _moves(parts[1], view) == varying}
        bases = {frozenset(family.base.items()) for family in chosen}
        indices = {frozenset(index.items()) for _, index in chosen.values()}
        base_cost = wide_cost if varying else wide_cost + 1
        if len(indices) <= base_cost * len(bases):
            for family, (base, index) in chosen.items():
                family.base, family.index = base, index


def _link_rows(families: list[Family], function: Function, context: Context) -> None:
    view = families[0].view
    if view.loop is None:
        return
    tree, nest = context.analysis(dominators, function), context.analysis(loops, function)
    alike: dict[Hashable, list[Family]] = {}
    for family in families:
        if family.base and not view.is_varying(Sum(family.base)):
            moving = frozenset(moving_part(family.base, view).items())
            alike.setdefault((family.kind, moving, frozenset(family.index.items())), []).append(family)
    for members in alike.values():
        on_vector_unit = _steps_on_vector_unit(members[0], context)
        for run in find_runs([family.base for family in members], view):
            if on_vector_unit:
                for family in members[run.start : run.stop]:
                    family.base, family.index = family.base | family.index, {}
            index = members[run[-1]].block.index
            for at in reversed(run):
                index = tree.common(index, members[at].block.index)
                while nest.innermost[index] is not view.loop:
                    index = tree.parent[index]
                members[at].row = Row(members[at - 1] if at > run[0] else None, function.blocks[index])


def _steps_on_vector_unit(family: Family, context: Context) -> bool:
    """Some processors add 64 bits with one vector instruction, but with two scalar ones.

    Beside matrix instructions, the two scalar ones are cheaper all the same.
    """
    shorter = "v_lshl_add_u64" in context.isa and "s_add_nc_u64" not in context.isa
    suits = family.kind == "global" and any(map(diverges, family.index))
    moves = bool(moving_part(family.base, family.view))
    return shorter and suits and moves and not context.module.multiplies_matrices


def _windows(offsets: list[int], least: int, greatest: int) -> dict[int, int]:
    """For each offset, what to add to the base so that the rest fits the instruction."""
    shifts, shift = {}, None
    for offset in sorted(offsets):
        if least <= offset <= greatest and shift is None:
            shifts[offset] = 0
            continue
        if shift is None or offset - shift > greatest:
            shift = offset - least
        shifts[offset] = shift
    return shifts


class _AccessRewriter(SumBuilder):
    def __init__(self, function: Function, context: Context, nest: LoopNest) -> None:
        super().__init__(function, context, nest)
        self.families: dict[Value, Family] = {}  # by first member
        # For each access: base, index, the most that may be added to the index, shift, offset.
        self._places: dict[Value, tuple[Value, Value, int, int, int]] = {}

    def visit(self, value: Value) -> Value:
        if value.op in _REUSABLE:
            return Rewriter.place(self, value)
        if value in self.families:
            self._compute(self.families[value])
        if value in self._places:
            self._address(value, *self._places[value])
        return self.append(value)

    def _compute(self, family: Family) -> None:
        width = family.address.type.bits
        low, high = terms_range(family.index, self.promised)
        bias = -low if low < 0 or high > _MAX_INDEX else 0
        offsets = {
            member: signed((offset + family.constant - bias) % (1 << width), width)
            for member, offset in family.offsets.items()
        }
        shifts = self._shifts(family, offsets)
        if family.kind == "smem":
            for member, offset in offsets.items():
                shifts[offset] += (offset - shifts[offset]) % min(access_of(member).align, _SCALAR_ALIGNMENT)
        common = min(shifts.values(), key=abs)
        room = _MAX_INDEX - high - bias if family.index and family.kind != "smem" else 0
        into_index = common if 0 < common <= room else 0
        base = self._base(family, common - into_index)
        index = self.evaluate(Sum(family.index, bias + into_index), I32, family.view)
        for member, offset in offsets.items():
            shift = shifts[offset]
            self._places[member] = base, index, room - into_index, shift - common, offset - shift

    def _base(self, family: Family, constant: int) -> Value:
        type, row = family.address.type, family.row
        if row is None:
            return self.evaluate(Sum(family.base, constant), type, family.view)
        previous = row.previous
        with self.at_end_of(row.block):
            if previous and previous.row and (last := previous.row.base):
                terms = stride_between(previous.base, family.base)
                stride = self.evaluate(Sum(terms, constant - previous.row.constant), type, family.view)
                row.base = last if stride is const(type, 0) else self._step(last, stride)
            else:
                row.base = self.evaluate(Sum(family.base, constant), type, family.view)
        row.constant = constant
        return row.base

    def _step(self, base: Value, stride: Value) -> Value:
        """The sum stays in the loop, even if the loop does not change it."""
        total = Value(ops.ADD.on(base.type), base.type, [base, stride], origin=self.origin)
        inherit_marks(total)
        return Rewriter.place(self, total)

    def _shifts(self, family: Family, offsets: dict[Value, int]) -> dict[int, int]:
        least, greatest = _offset_range(family.kind, self.context)
        if family.kind not in ("flat", "scratch"):
            return _windows(list(offsets.values()), least, greatest)
        low, high = terms_range(family.base, self.promised)
        if family.kind == "scratch" and low >= 0 and high <= INT32_MAX:
            return _windows(list(offsets.values()), 0, greatest)
        # The hardware judges these by the base alone, so that must itself be a good address.
        first, anchor = next(iter(offsets.items()))
        added = constant_operand(first.args[0], ops.ADD.on(first.args[0].type))
        if added and added <= greatest and first.args[0].flags & INBOUNDS:
            anchor -= added
        return {each: anchor if 0 <= each - anchor <= greatest else each for each in offsets.values()}

    def _address(self, access: Value, base: Value, index: Value, room: int, shift: int, offset: int) -> None:
        if 0 < shift <= room:
            index = self.add(index, i32(shift))
        elif shift:
            base = self.add(base, const(base.type, shift))
        if access_of(access).space == FLAT:
            access.flags |= INBOUNDS
        access.args, access.imm = [base, index, *access.args[2:]], offset
