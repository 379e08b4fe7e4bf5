"""Loads, stores, atomics, fences and allocas."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import pairwise

from llvm2amd.errors import UnsupportedError
from llvm2amd.ir import atomics, ops
from llvm2amd.ir.core import Value, const, constant_offset
from llvm2amd.ir.details import Atomic, Known
from llvm2amd.ir.memory import Access
from llvm2amd.ir.reader.attributes import node_integers, node_items, node_strings
from llvm2amd.ir.reader.instructions import Reader
from llvm2amd.ir.reader.scope import FunctionScope
from llvm2amd.ir.reader.syntax import split_list, unquote
from llvm2amd.ir.types import FLAT, GLOBAL, I1, I32, LDS, PRIVATE, VOID, Type, pointer, struct

_ORDERINGS = "unordered|monotonic|acquire|release|acq_rel|seq_cst"
_ATOMIC = re.compile(rf'(?:^| )(?:syncscope\(("\w*")\) )?({_ORDERINGS})(?: ({_ORDERINGS}))?$')
_PREFIX = re.compile(r"(?:atomic |weak |volatile )*")
_ATTACHMENT = re.compile(r"([\w.]+) (!\d+)")
_INTERESTING = re.compile(r"range|nontemporal|align|invariant\.l|amdgpu\.|alias")
_NOTHING_ATTACHED: Mapping[str, str] = {}


def _ordering(text: str) -> tuple[str, str, str]:
    """The text without the scope and orderings that end it; the stronger ordering; the scope."""
    match = _ATOMIC.search(text)
    assert match
    scope, ordering, on_failure = match.groups()
    if on_failure == "seq_cst":
        ordering = on_failure
    elif on_failure == "acquire":
        ordering = {"monotonic": "acquire", "release": "acq_rel"}.get(ordering, ordering)
    return text[: match.start()], ordering, unquote(scope or "")


def attachments(tail: str) -> Mapping[str, str]:
    """The metadata nodes of an instruction by their kind, unless none of them says anything of memory."""
    return dict(_ATTACHMENT.findall(tail)) if tail and _INTERESTING.search(tail) else _NOTHING_ATTACHED


def known_of(
    scope: FunctionScope, attached: Mapping[str, str], type: Type, known: Known | None
) -> Known | None:
    """Add what `!align` and `!range` say. One range covers all those of the node."""
    metadata = scope.outer.metadata
    if "align" in attached:
        known = (known or Known())._replace(align=node_integers(metadata, attached["align"])[0])
    if "range" in attached:
        bounds = node_integers(metadata, attached["range"])
        low, end = (bound % (1 << type.element.bits) for bound in (bounds[0], bounds[-1]))
        if low != end:
            known = (known or Known())._replace(range=(low, end))
    return known


def _scope_bits(scope: FunctionScope, reference: str | None) -> int:
    if reference is None:
        return 0
    bits = scope.scope_bits
    if reference not in bits:
        items = node_items(scope.outer.metadata, reference)
        bits[reference] = sum({bits.setdefault(item, 1 << len(bits)) for item in items})
    return bits[reference]


def with_scopes(scope: FunctionScope, attached: Mapping[str, str], access: Access) -> Access:
    scopes, noalias = (_scope_bits(scope, attached.get(kind)) for kind in ("alias.scope", "noalias"))
    return access._replace(scopes=scopes, noalias=noalias) if scopes or noalias else access


def _atomic(scope: FunctionScope, attached: Mapping[str, str], name: str) -> Atomic:
    if name not in atomics.BY_NAME:
        raise UnsupportedError(f"atomicrmw {name} is not supported")
    excluded = attached.get("noalias.addrspace")
    bounds = node_integers(scope.outer.metadata, excluded) if excluded else []
    return Atomic(
        atomics.BY_NAME[name],
        no_fine_grained_memory="amdgpu.no.fine.grained.memory" in attached,
        no_remote_memory="amdgpu.no.remote.memory" in attached,
        ignore_denormal_mode="amdgpu.ignore.denormal.mode" in attached,
        not_private=any(low <= PRIVATE < end for low, end in zip(bounds[::2], bounds[1::2], strict=True)),
    )


def _plain_access(scope: FunctionScope, address: Value, data: Type, align: int) -> Access:
    base, offset = constant_offset(address)
    number = scope.bases.setdefault(base, len(scope.bases) + 1)
    return Access(address.type.space, (data.bits + 7) // 8, align, base=number, offset=offset)


def _access(scope: FunctionScope, word: str, text: str, tail: str) -> Value:
    op, name = ops.BY_NAME[word], word
    updates = op is ops.ATOMICRMW or op is ops.CMPXCHG
    text, _, align = text.rpartition(", align ")
    prefix = ordering = sync = ""
    if text[0] in "awv" and (match := _PREFIX.match(text)):
        prefix, text = match[0], text[match.end() :]
    if updates or "atomic" in prefix:
        text, ordering, sync = _ordering(text)
    if op is ops.ATOMICRMW:
        name, _, text = text.partition(" ")
    parts = split_list(text, 2)
    if op is ops.LOAD:
        args = [scope.typed(parts[1])]
        data = result = scope.types[parts[0]]
    else:
        args = [scope.typed(part) for part in (parts[::-1] if op is ops.STORE else parts)]
        data = args[1].type
        result = VOID if op is ops.STORE else data
        if op is ops.CMPXCHG:
            result = struct((data, I1), layout=scope.types.layout)

    access, attached = _plain_access(scope, args[0], data, int(align)), attachments(tail)
    value = Value(op, result, args, 0, 0, scope.origin)
    if prefix or ordering:
        access = access._replace(ordering=ordering, scope=sync, volatile="volatile" in prefix)
    if attached:
        invariant = "invariant.load" in attached and op is ops.LOAD and access.simple
        if invariant or "nontemporal" in attached:
            access = access._replace(nontemporal="nontemporal" in attached, invariant=invariant)
        access, value.known = with_scopes(scope, attached, access), known_of(scope, attached, data, None)
    if updates:
        value.detail = _atomic(scope, attached, name)
    value.access = access
    scope.block.insts.append(value)
    return value


def _fence(scope: FunctionScope, op: str, text: str, tail: str) -> None:
    _, ordering, sync = _ordering(text)
    reference = dict(_ATTACHMENT.findall(tail)).get("mmra")
    tags = node_strings(scope.outer.metadata, reference) if reference else []
    named = {value for key, value in pairwise(tags) if key == "amdgpu-synchronize-as"}
    space = LDS if named == {"local"} else GLOBAL if named == {"global"} else FLAT
    scope.emit(Value(ops.FENCE, VOID, [], access=Access(space, ordering=ordering, scope=sync)))


def _alloca(scope: FunctionScope, op: str, text: str, tail: str) -> Value:
    element, *options = split_list(text)
    count, align, space = const(I32, 1), 1, FLAT
    for option in options:
        if option.startswith("align "):
            align = int(option.removeprefix("align "))
        elif option.startswith("addrspace("):
            space = int(option.removeprefix("addrspace(")[:-1])
        else:
            count = scope.typed(option)
    size = scope.types.layout.size(scope.types[element])
    slot = scope.emit(Value(ops.ALLOCA, pointer(PRIVATE), [count], size, known=Known(align=align)))
    return slot if space == PRIVATE else scope.emit(Value(ops.ADDRSPACECAST, pointer(space), [slot]))


READERS: dict[str, Reader] = {
    **dict.fromkeys(("load", "store", "atomicrmw", "cmpxchg"), _access),
    "fence": _fence,
    "alloca": _alloca,
}
