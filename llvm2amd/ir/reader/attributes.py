"""Attributes of functions, parameters and results, and metadata nodes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

from llvm2amd.ir.core import NO_ATTRIBUTES, Attributes, UnsupportedError
from llvm2amd.ir.reader.syntax import TypeTable, group_end, mask, split_list, unquote

_FUNCTION_ATTRIBUTE = re.compile(r'("\w*")(?:=("\w*"))?|(\w+)(?:\(([^)]*)\)|=(\d+))?')
_WORD = re.compile(r'[a-z_0-9]+|"\w*"(?:="\w*")?')

_KEPT_FLAGS = frozenset({"noalias", "readonly", "readnone", "writeonly", "inreg", "signext", "zeroext"})
_IGNORED = frozenset(
    {
        *("captures", "nofree", "returned", "immarg", "nofpclass", "initializes", "writable", "nest"),
        *("dead_on_unwind", "dead_on_return", "dereferenceable_or_null", "allocalign", "allocptr"),
        *("elementtype", "sret", "noext", "alignstack", "swiftself", "swiftasync"),
        *("noundef", "nonnull", "dereferenceable"),
    }
)
_REFUSED = frozenset({"inalloca", "preallocated", "swifterror"})
_KNOWN = _KEPT_FLAGS | _IGNORED | _REFUSED | {"align", "range", "byval", "byref"}


@lru_cache(maxsize=256)
def function_attributes(group: str) -> Mapping[str, str]:
    """An attribute without a value maps to the empty string."""
    return {
        unquote(key or word): unquote(value or inside or number)
        for key, value, word, inside, number in _FUNCTION_ATTRIBUTE.findall(mask(group))
    }


def value_attributes(text: str, types: TypeTable) -> tuple[Attributes, str]:
    """The attributes of a parameter or result that the text starts with, and what follows them."""
    found: dict[str, object] = {}
    while (match := _WORD.match(text)) and (match[0] in _KNOWN or match[0].startswith('"')):
        name, end = match[0], match.end()
        if name == "align":
            number, _, text = text[end + 1 :].partition(" ")
            found[name] = int(number)
            continue
        if text.startswith("(", end):
            end = group_end(text, end)
        inside, text = text[match.end() + 1 : end - 1], text[end + 1 :]
        if name in _REFUSED:
            raise UnsupportedError(f"the {name} attribute is not supported")
        if name in _KEPT_FLAGS:
            found[name] = True
        elif name in ("byval", "byref"):
            found[name] = types[inside]
        elif name == "range":
            type, bounds = types.split(inside)
            found[name] = tuple(_integer(bound) % (1 << type.bits) for bound in bounds.split(", "))
    return found or NO_ATTRIBUTES, text


def _integer(text: str) -> int:
    return int(text == "true") if text in ("true", "false") else int(text)


def node_items(metadata: Mapping[str, str], reference: str) -> list[str]:
    """The masked operands of a tuple such as `!7`."""
    text = mask(metadata[reference]).removeprefix("distinct ")
    return split_list(text[2:-1]) if text.startswith("!{") else []


def node_integers(metadata: Mapping[str, str], reference: str) -> list[int]:
    return [_integer(item.rpartition(" ")[2]) for item in node_items(metadata, reference)]


def node_strings(metadata: Mapping[str, str], reference: str) -> list[str]:
    """The strings in a tuple and in the tuples that it lists."""
    items = node_items(metadata, reference)
    leaves = [leaf for item in items for leaf in (node_items(metadata, item) if item in metadata else [item])]
    return [unquote(leaf[1:]) for leaf in leaves if leaf.startswith('!"')]
