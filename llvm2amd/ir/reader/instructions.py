"""Arithmetic, casts, aggregates and control flow.

Each reader is given the opcode, the masked text after it and the metadata attachments. It emits
what the line stands for, and returns the value that the line names.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Callable
from functools import lru_cache

from llvm2amd.ir import ops
from llvm2amd.ir.cfg import jump, link
from llvm2amd.ir.core import FLAG_NAMES, Value
from llvm2amd.ir.details import Accuracy, Cases, Mask, Path
from llvm2amd.ir.reader.attributes import node_items
from llvm2amd.ir.reader.constants import GEP_FLAGS, make_gep
from llvm2amd.ir.reader.scope import FunctionScope
from llvm2amd.ir.reader.syntax import split_list
from llvm2amd.ir.types import I1, I32, VOID, Type, vector

Reader = Callable[[FunctionScope, str, str, str], Value | None]

_FLAGS = {**FLAG_NAMES, "samesign": 0}
_PREDICATES = frozenset(op.name.partition(".")[2] for op in (*ops.ICMPS, *ops.FCMPS))
_OPS = {**ops.BY_NAME, "ptrtoaddr": ops.PTRTOINT}
_OPERAND_COUNTS = {"fneg": 1, "freeze": 1, "select": 3, "extractelement": 2, "insertelement": 3}
_LANES = re.compile(r"(.*), <(\d+) x i32> (.*)")
_SIMPLE_PAIR = re.compile(r"([^,]*) ([^ ,()<>]+), ([^ ]+)")
_SIMPLE_INCOMING = re.compile(r"\[ ([^ ]+), ([^ ]+) \]")
_FPMATH = re.compile(r"fpmath (!\d+)")


def strip_flags(text: str) -> tuple[int, str]:
    flags = 0
    while True:
        word, _, rest = text.partition(" ")
        if word not in _FLAGS:
            return flags, text
        flags, text = flags | _FLAGS[word], rest


def allowed_error(scope: FunctionScope, tail: str) -> float:
    """In ULPs, from `!fpmath`."""
    if "fpmath" not in tail or not (match := _FPMATH.search(tail)):
        return 0.0
    bits = scope.outer.constants.typed(node_items(scope.outer.metadata, match[1])[0]).imm
    return float(struct.unpack("<f", bits.to_bytes(4, "little"))[0])


def _head(scope: FunctionScope, text: str) -> tuple[int, str, Type, str]:
    """The flags, predicate and type that the text starts with, and what follows them."""
    flags, text = strip_flags(text)
    predicate, _, rest = text.partition(" ")
    if predicate not in _PREDICATES:
        predicate, rest = "", text
    return flags, predicate, *scope.types.split(rest)


def _binary(scope: FunctionScope, op: str, text: str, tail: str) -> Value:
    if match := _SIMPLE_PAIR.fullmatch(text):
        head, a, b = match.groups()
        known = scope.outer.heads.get(head)
        if known is None:
            known = scope.outer.heads[head] = _head(scope, head)[:3]
        flags, predicate, type = known
    else:
        flags, predicate, type, rest = _head(scope, text)
        a, b = split_list(rest)
    values = scope.values
    args = [values.get(a) or scope.operand(type, a), values.get(b) or scope.operand(type, b)]
    if predicate:
        type = vector(I1, type.count) if type.count else I1
        op = f"{op}.{predicate}"
    value = Value(_OPS[op], type, args, 0, flags, scope.origin)
    if tail and (ulps := allowed_error(scope, tail)):
        value.detail = Accuracy(ulps)
    scope.block.insts.append(value)
    return value


def _cast(scope: FunctionScope, op: str, text: str, tail: str) -> Value:
    flags, text = strip_flags(text)
    source, _, result = text.rpartition(" to ")
    return scope.emit(Value(_OPS[op], scope.types[result], [scope.typed(source)], 0, flags))


def _typed_operands(scope: FunctionScope, op: str, text: str, tail: str) -> Value:
    flags, text = strip_flags(text)
    args = [scope.typed(part) for part in split_list(text, _OPERAND_COUNTS[op])]
    type = args[1 if _OPS[op] is ops.SELECT else 0].type
    return scope.emit(
        Value(_OPS[op], type.element if _OPS[op] is ops.EXTRACTELEMENT else type, args, 0, flags)
    )


def _shuffle(scope: FunctionScope, op: str, text: str, tail: str) -> Value:
    match = _LANES.fullmatch(text)
    assert match
    a, b = map(scope.typed, split_list(match[1], 2))
    count = int(match[2])
    return scope.emit(Value(_OPS[op], vector(a.type.element, count), [a, b], detail=_mask(match[3], count)))


@lru_cache(maxsize=256)
def _mask(text: str, count: int) -> Mask:
    lanes = re.findall(r"i32 (\w+)", text) or ["0" if text == "zeroinitializer" else text]
    return Mask([int(lane) if lane.isdigit() else -1 for lane in lanes] * (count // len(lanes)))


def _member(scope: FunctionScope, op: str, text: str, tail: str) -> Value:
    count = 1 if _OPS[op] is ops.EXTRACTVALUE else 2
    parts = split_list(text, count + 1)
    args, path = [scope.typed(part) for part in parts[:count]], tuple(map(int, parts[count:]))
    type = args[0].type
    if count == 1:
        for index in path:
            type = type.fields[index] if type.kind == "struct" else type.element
    return scope.emit(Value(_OPS[op], type, args, detail=Path(path)))


def _gep(scope: FunctionScope, op: str, text: str, tail: str) -> Value:
    head, *operands = text.rsplit(", ", 2)
    known = scope.outer.strides.get(head)
    if known is None or text[-1] in ">)":  # the last two commas may not be before a pointer and an index
        head, *operands = split_list(text)
        known = scope.outer.strides[head] = _gep_head(scope, head)
    flags, element = known
    args = [scope.typed(operand) for operand in operands]
    return scope.emit(make_gep(element, args[0], args[1:], flags, scope.types.layout))


def _gep_head(scope: FunctionScope, text: str) -> tuple[int, Type]:
    flags = 0
    while (word := text.partition(" ")[0]) in GEP_FLAGS:
        flags, text = flags | GEP_FLAGS[word], text[len(word) + 1 :]
    return flags, scope.types[text]


def _phi(scope: FunctionScope, op: str, text: str, tail: str) -> Value:
    flags, text = strip_flags(text)
    type, incoming = scope.types.split(text)
    phi = Value(_OPS[op], type, [], 0, flags, scope.origin)
    scope.block.phis.append(phi)
    scope.phis.append((scope.block, phi, incoming))
    return phi


def complete_phis(scope: FunctionScope) -> None:
    """Read the arguments, now that every value and edge is known."""
    for block, phi, text in scope.phis:
        pairs = _SIMPLE_INCOMING.findall(text)
        if len(pairs) != text.count("[ "):
            pairs = [part[2:-2].rpartition(", ")[::2] for part in split_list(text)]
        incoming = {scope.blocks[label]: operand for operand, label in pairs}
        scope.origin = phi.origin
        for pred in block.preds:
            scope.block = pred  # a constant expression is computed there
            phi.args.append(scope.operand(phi.type, incoming[pred]))


def _br(scope: FunctionScope, op: str, text: str, tail: str) -> None:
    block = scope.block
    *condition, last = text.split("label ")
    first = condition[1][:-2] if len(condition) == 2 else last
    if first == last:
        jump(block, scope.label(last))
        block.term.origin = scope.origin
        return
    block.term = Value(ops.BRANCH, VOID, [scope.typed(condition[0][:-2])], origin=scope.origin)
    link(block, scope.label(first))
    link(block, scope.label(last))


def _switch(scope: FunctionScope, op: str, text: str, tail: str) -> None:
    subject, _, rest = text.partition(", label ")
    default, _, table = rest.partition(" [")
    value = scope.typed(subject)
    positions, cases = {default: 0}, []
    for case, label in re.findall(r"(i\d+ \S+), label (\S+)", table):
        cases.append((scope.typed(case).imm, positions.setdefault(label, len(positions))))
    scope.block.term = Value(_OPS[op], VOID, [value], origin=scope.origin, detail=Cases(cases))
    for label in positions:
        link(scope.block, scope.label(label))


def _indirect_branch(scope: FunctionScope, op: str, text: str, tail: str) -> None:
    """A switch on the number that stands for each block's address. The first block is its default."""
    address, _, listed = text[:-1].rpartition(", [")
    labels = list(dict.fromkeys(part.removeprefix("label ") for part in split_list(listed)))
    if not labels:
        _exit(scope, "unreachable", "", tail)
        return
    number = scope.emit(Value(ops.PTRTOINT, I32, [scope.typed(address)]))
    cases = [(scope.outer.constants.block_address(label), at) for at, label in enumerate(labels)]
    scope.block.term = Value(ops.SWITCH, VOID, [number], origin=scope.origin, detail=Cases(cases))
    for label in labels:
        link(scope.block, scope.label(label))


def _exit(scope: FunctionScope, op: str, text: str, tail: str) -> None:
    args = [] if text in ("", "void") else [scope.typed(text)]
    scope.block.term = Value(_OPS[op], VOID, args, origin=scope.origin)


READERS: dict[str, Reader] = {
    **dict.fromkeys([*(op.name for op in (*ops.INTEGER_BINARY, *ops.FLOAT_BINARY)), "icmp", "fcmp"], _binary),
    **dict.fromkeys([*(op.name for op in ops.CASTS), "ptrtoaddr"], _cast),
    **dict.fromkeys(_OPERAND_COUNTS, _typed_operands),
    "shufflevector": _shuffle,
    "extractvalue": _member,
    "insertvalue": _member,
    "getelementptr": _gep,
    "phi": _phi,
    "br": _br,
    "switch": _switch,
    "indirectbr": _indirect_branch,
    "ret": _exit,
    "unreachable": _exit,
}
