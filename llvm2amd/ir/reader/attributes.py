"""Attributes of functions, parameters and results, and metadata nodes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from llvm2amd.errors import UnsupportedError
from llvm2amd.ir.details import PLAIN, Parameter
from llvm2amd.ir.reader.syntax import TypeTable, mask, split_list, unquote
from llvm2amd.ir.types import in_memory

_FUNCTION_ATTRIBUTE = re.compile(r'("\w*")(?:=("\w*"))?|(\w+)(?:\(([^)]*)\)|=(\d+))?')

_KEPT_FLAGS = frozenset({"noalias", "readonly", "readnone", "writeonly", "inreg", "signext", "zeroext"})
_IGNORED = (
    *("noundef", "nonnull", "captures", "nofree", "returned", "immarg", "nofpclass"),
    *("initializes", "writable"),
    *("dereferenceable", "dereferenceable_or_null", "dead_on_unwind", "dead_on_return", "allocalign"),
    *("allocptr", "elementtype", "sret", "noext", "alignstack", "swiftself", "swiftasync", "nest"),
)
_REFUSED = ("inalloca", "preallocated", "swifterror")
_NAMES = "|".join((*_IGNORED, *sorted(_KEPT_FLAGS), *_REFUSED, "range", "byval", "byref"))
# Parentheses nest two deep: a type inside an attribute may have an address space.
_ATTRIBUTE = rf'(?:align (\d+)|({_NAMES})(?:\(((?:[^()]++|\([^()]*\))*)\))?|"\w*"(?:="\w*")?)(?: |$)'
_VALUE_ATTRIBUTE, _VALUE_ATTRIBUTES = re.compile(_ATTRIBUTE), re.compile(f"(?:{_ATTRIBUTE})*")


@lru_cache(maxsize=256)
def function_attributes(group: str) -> Mapping[str, str]:
    """An attribute without a value maps to the empty string."""
    return {
        unquote(key or word): unquote(value or inside or number)
        for key, value, word, inside, number in _FUNCTION_ATTRIBUTE.findall(mask(group))
    }


def value_attributes(text: str, types: TypeTable) -> tuple[Parameter, str]:
    """The attributes of a parameter or result that the text starts with, and what follows them."""
    if text.startswith("%"):
        return PLAIN, text
    match = _VALUE_ATTRIBUTES.match(text)
    assert match
    found, byval, byref = _parse_value_attributes(match[0])
    if byval:
        found = found._replace(byval=in_memory(types[byval], types.layout))
    if byref:
        found = found._replace(byref=in_memory(types[byref], types.layout))
    return found, text[match.end() :]


@lru_cache(maxsize=256)
def _parse_value_attributes(text: str) -> tuple[Parameter, str, str]:
    """The types of byval and byref are left as text, since a name means something else in the next module."""
    fields: dict[str, Any] = {}
    for align, name, inside in _VALUE_ATTRIBUTE.findall(text):
        if name in _REFUSED:
            raise UnsupportedError(f"the {name} attribute is not supported")
        if align:
            fields["align"] = int(align)
        elif name in _KEPT_FLAGS:
            fields[name] = True
        elif name in ("byval", "byref"):
            fields[name] = inside
        elif name == "range":
            type, _, bounds = inside.partition(" ")
            fields[name] = tuple(_integer(bound) % (1 << int(type[1:])) for bound in bounds.split(", "))
    byval, byref = fields.pop("byval", ""), fields.pop("byref", "")
    return Parameter(**fields) if fields else PLAIN, byval, byref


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
