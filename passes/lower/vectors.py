"""Operations that move the leaves of vectors and aggregates about, and reductions."""

from __future__ import annotations

from collections.abc import Sequence

from llvm2amd.ir.core import Value, const, undef
from llvm2amd.ir.types import I1, I32, I64, Type
from llvm2amd.passes.lower import packing, words
from llvm2amd.passes.lower.builder import FALSE, TRUE, Builder, container, leaf_types
from llvm2amd.passes.lower.rules import ELEMENT_RULES, whole_rule

_INDEXED_LENGTHS = range(5, 33)
_REDUCTIONS = {
    **{name: name for name in ("add", "mul", "and", "or", "xor", "fadd", "fmul")},
    **{name: f"llvm.{name}" for name in ("smin", "smax", "umin", "umax")},
    "fmin": "llvm.minnum",
    "fmax": "llvm.maxnum",
    "fminimum": "llvm.minimum",
    "fmaximum": "llvm.maximum",
}


@whole_rule("llvm.arithmetic.fence")
def _arithmetic_fence(b: Builder, inst: Value) -> list[Value]:
    """Nothing is fused or regrouped with an operation that has no flags."""
    leaves = b.leaves[inst.args[0]]
    for leaf in leaves:
        leaf.flags = 0
        if leaf.op in ("extract", "lshr.i32"):  # of a packed operation
            leaf.args[0].flags = 0
    return leaves


@whole_rule("freeze")
def _freeze(b: Builder, inst: Value) -> list[Value]:
    return [_freeze_leaf(b, leaf) for leaf in b.leaves[inst.args[0]]]


def _freeze_leaf(b: Builder, x: Value) -> Value:
    """A register holds one value anyway, but the optimiser must not trust an integer's flags past here."""
    if x.op == "undef":
        return b.constant(x.type, 0)
    if x.op == "const" or x.type is I1 or x.op.endswith(("f16", "f32", "f64")):
        return x  # nothing is concluded about these bits
    if x.type.bits > 64:
        return b.collect([_freeze_leaf(b, piece) for piece in b.split(x)])
    return b.emit("freeze", x.type, [x])


@whole_rule("bitcast")
def _bitcast(b: Builder, inst: Value) -> list[Value]:
    source = inst.args[0]
    if source.type.element.bits == inst.type.element.bits:
        return b.leaves[source]
    return packing.from_dwords(b, packing.to_dwords(b, source), inst.type)


def _choose(b: Builder, condition: Value, x: Value, y: Value, flags: int) -> Value:
    if y is FALSE:
        return b.op("and.i1", condition, x)
    if x is TRUE:
        return b.op("or.i1", condition, y)
    result = b.select(condition, x, y)
    if result.op == "select" and result is not x and result is not y:
        result.flags = flags
    return result


@whole_rule("select")
def _select(b: Builder, inst: Value) -> list[Value]:
    condition, if_true, if_false = inst.args
    conditions = b.leaves[condition]
    if inst.type.kind in packing.SCALAR_KINDS:
        return [_choose(b, conditions[0], b.scalar(if_true), b.scalar(if_false), inst.flags)]
    if len(conditions) > 1:
        rows = zip(conditions, b.leaves[if_true], b.leaves[if_false], strict=True)
        return [_choose(b, *row, inst.flags) for row in rows]
    pairs = zip(packing.to_registers(b, if_true), packing.to_registers(b, if_false), strict=True)
    return packing.from_registers(b, [_choose(b, conditions[0], x, y, 0) for x, y in pairs], inst.type)


def _index(b: Builder, index: Value) -> Value:
    """As an i32. One that is out of range gives poison, so any element will do."""
    return words.resize(b, b.scalar(index), index.type.bits, 32, False)


def _pick(b: Builder, choices: Sequence[Value], index: Value, first_bit: int = 0) -> Value:
    """A tree of selects, with one test for each bit of the index."""
    for bit in range(first_bit, first_bit + (len(choices) - 1).bit_length()):
        odd = words.compare(b, "ne", b.and_(index, 1 << bit), 0)
        pairs = [choices[start : start + 2] for start in range(0, len(choices), 2)]
        choices = [b.select(odd, pair[-1], pair[0]) for pair in pairs]
    return choices[0]


def _planes(b: Builder, leaves: list[Value]) -> list[Value]:
    """The first dwords of the elements as one tuple, and any second ones, if indexing registers may pay."""
    if (
        len(leaves) not in _INDEXED_LENGTHS
        or leaves[0].type not in (I32, I64)
        or not b.context.options.opt_level
    ):
        return []
    return [b.collect(plane) for plane in zip(*map(b.split, leaves), strict=True)]


def _log2(number: int) -> int:
    return number.bit_length() - 1


@whole_rule("extractelement")
def _extract_element(b: Builder, inst: Value) -> list[Value]:
    vector, position = inst.args
    leaves, bits = b.leaves[vector], inst.type.bits
    if position.op == "const":
        return [leaves[position.imm] if position.imm < len(leaves) else undef(container(inst.type))]
    index = _index(b, position)
    if bits in (8, 16) and vector.type.bits <= 64:
        shifted = words.shift(b, "lshr", packing.to_container(b, vector), b.shl(index, _log2(bits)))
        return [b.extract(shifted, 0)]
    if bits in (8, 16):
        piece = _pick(b, packing.pack(b, leaves, bits), index, _log2(32 // bits))
        return [b.lshr(piece, b.shl(index, _log2(bits)))]
    if planes := _planes(b, leaves):
        return [b.collect([b.emit("pick", I32, [plane, index]) for plane in planes])]
    return [_pick(b, leaves, index)]


@whole_rule("insertelement")
def _insert_element(b: Builder, inst: Value) -> list[Value]:
    vector, element, position = inst.args
    leaves, new, bits = b.leaves[vector].copy(), b.scalar(element), element.type.bits
    if position.op == "const":
        if position.imm < len(leaves):
            leaves[position.imm] = new
        return leaves
    index = _index(b, position)
    if bits not in (8, 16):
        if planes := _planes(b, leaves):
            pairs = zip(planes, b.split(new), strict=True)
            rows = [b.split(b.emit("put", plane.type, [plane, index, part])) for plane, part in pairs]
            return [b.collect(parts) for parts in zip(*rows, strict=True)]
        return [b.select(words.compare(b, "eq", index, at), new, old) for at, old in enumerate(leaves)]
    offset, which = b.shl(index, _log2(bits)), b.lshr(index, _log2(32 // bits))
    mask, new = b.shl((1 << bits) - 1, offset), b.shl(new, offset)
    pieces = packing.pack(b, leaves, bits)
    masks = (
        [mask]
        if len(pieces) == 1
        else [b.select(b.op("eq.i32", which, at), mask, 0) for at in range(len(pieces))]
    )
    merged = [b.merge_bits(here, new, old) for here, old in zip(masks, pieces, strict=True)]
    return packing.from_dwords(b, merged, inst.type)


@whole_rule("shufflevector")
def _shuffle(b: Builder, inst: Value) -> list[Value]:
    # The mask's -1 finds the poison at the end.
    choices = [*b.leaves[inst.args[0]], *b.leaves[inst.args[1]], undef(container(inst.type.element))]
    return [choices[index] for index in inst.attrs["mask"]]


@whole_rule("llvm.vector.reverse")
def _reverse(b: Builder, inst: Value) -> list[Value]:
    return b.leaves[inst.args[0]][::-1]


@whole_rule("llvm.vector.extract")
def _extract_vector(b: Builder, inst: Value) -> list[Value]:
    start = inst.args[1].imm
    return b.leaves[inst.args[0]][start : start + inst.type.count]


@whole_rule("llvm.vector.insert")
def _insert_vector(b: Builder, inst: Value) -> list[Value]:
    return _replace(b.leaves[inst.args[0]], inst.args[2].imm, b.leaves[inst.args[1]])


def _replace(leaves: list[Value], start: int, new: list[Value]) -> list[Value]:
    return leaves[:start] + new + leaves[start + len(new) :]


def _leaf_count(type: Type) -> int:
    return len(leaf_types(type)) if type.kind in ("struct", "array") else type.count or 1


def _first_leaf(type: Type, path: Sequence[int]) -> int:
    start = 0
    for index in path:
        if type.kind == "struct":
            start += sum(map(_leaf_count, type.fields[:index]))
            type = type.fields[index]
        else:
            type = type.element
            start += index * _leaf_count(type)
    return start


@whole_rule("extractvalue")
def _extract_value(b: Builder, inst: Value) -> list[Value]:
    start = _first_leaf(inst.args[0].type, inst.attrs["path"])
    return b.leaves[inst.args[0]][start : start + _leaf_count(inst.type)]


@whole_rule("insertvalue")
def _insert_value(b: Builder, inst: Value) -> list[Value]:
    start = _first_leaf(inst.type, inst.attrs["path"])
    return _replace(b.leaves[inst.args[0]], start, b.leaves[inst.args[1]])


@whole_rule(" ".join(f"llvm.vector.reduce.{name}" for name in _REDUCTIONS))
def _reduce(b: Builder, inst: Value) -> list[Value]:
    """From left to right, beginning with the start value if there is one."""
    key = _REDUCTIONS[inst.name.rpartition(".")[2]]
    op, name = ("intrinsic", key.removeprefix("llvm.")) if key.startswith("llvm.") else (key, "")
    step = Value(op, inst.type, [undef(inst.type)] * 2, flags=inst.flags, name=name)
    total, *rest = (leaf for arg in inst.args for leaf in b.leaves[arg])
    for leaf in rest:
        total = ELEMENT_RULES[key](b, step, total, leaf)
    return [total]


@whole_rule("llvm.experimental.cttz.elts")
def _first_set_element(b: Builder, inst: Value) -> list[Value]:
    """LLVM's vectoriser makes it, of a vector of i1, for a loop that may end early."""
    flags = b.leaves[inst.args[0]]
    if flags[0].type is not I1:
        raise b.unsupported(f"llvm.{inst.name} is supported only on a vector of i1")
    position = const(I32, len(flags))
    for index, flag in reversed(list(enumerate(flags))):
        position = b.select(flag, const(I32, index), position)
    return [words.resize(b, position, 32, inst.type.bits, False)]
