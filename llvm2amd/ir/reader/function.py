"""A function's header and body."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from llvm2amd.errors import UnsupportedError
from llvm2amd.ir import ops
from llvm2amd.ir.attributes import Attributes
from llvm2amd.ir.cfg import sort_blocks
from llvm2amd.ir.core import Function, Value
from llvm2amd.ir.details import PLAIN, Parameter
from llvm2amd.ir.reader import calls, instructions, memory, variadic
from llvm2amd.ir.reader.attributes import function_attributes, node_integers, node_strings, value_attributes
from llvm2amd.ir.reader.function_attributes import Group, parse_attributes
from llvm2amd.ir.reader.lifetimes import note_lifetimes
from llvm2amd.ir.reader.scope import FunctionScope, ModuleScope, check_value_size
from llvm2amd.ir.reader.syntax import group_end, mask, split_list, symbol_name, unquote
from llvm2amd.ir.types import in_memory, pointer

_READERS = {**instructions.READERS, **memory.READERS, **calls.READERS, "va_arg": variadic.next_argument}

_GROUP = re.compile(r"#\d+")
_RANGE = re.compile(r"\s*(\d+)\s*,\s*(\d+)\s*")
_HEADER = re.compile(
    r"define ((?:(?:private|internal|available_externally|linkonce\w*|weak\w*"
    r"|dso_\w+|hidden|protected|dll\w+) )*)(.*?) (@[^(]+)\("
)
_DISCARDABLE = ("private", "internal", "available_externally", "linkonce")
_ATTACHMENT = re.compile(r"!([\w.]+) (!\d+)")
_ARGUMENT_METADATA = {
    "kernel_arg_name": "name",
    "kernel_arg_type": "type_name",
    "kernel_arg_base_type": "base_type_name",
    "kernel_arg_access_qual": "access",
    "kernel_arg_type_qual": "qualifiers",
}


def read_header(outer: ModuleScope, line: str) -> tuple[Function, list[str]]:
    """The function that a masked `define` line introduces, and its parameters' names."""
    match = _HEADER.match(line)
    assert match
    linkage, result, symbol = match.groups()
    convention, result = calls.calling_convention(result)
    result_attrs, result = value_attributes(result, outer.types)
    function = Function(symbol_name(symbol), outer.types[result])
    function.kernel = convention in calls.KERNEL_CONVENTIONS
    function.exported = function.kernel or not linkage.startswith(_DISCARDABLE)
    end = group_end(line, match.end() - 1)
    names = []
    for index, part in enumerate(split_list(line[match.end() : end - 1])):
        type, rest = (pointer(), part) if part == variadic.REST else outer.types.split(part)
        check_value_size(type)
        attrs, name = value_attributes(rest, outer.types)
        if function.kernel and name and not name[1:].isdigit():
            attrs = attrs._replace(name=unquote(name[1:]))
        if function.kernel and type.kind != "ptr":
            stored = in_memory(type, outer.types.layout)
            attrs = attrs if stored is type else attrs._replace(stored_as=stored)
        function.params.append(Value(ops.PARAM, type, [], index, detail=None if attrs is PLAIN else attrs))
        names.append(name)
    reference = _GROUP.search(line, end)
    group_text = outer.groups[reference[0]] if reference else ""
    group = function_attributes(group_text)
    if result_attrs is not PLAIN:
        function.returned = Parameter(signext=result_attrs.signext, zeroext=result_attrs.zeroext)
    function.uniform_workgroups = group.get("uniform-work-group-size") in ("true", "")
    _attach(outer, function, dict(_ATTACHMENT.findall(line[end:])))
    _size_workgroup(function, group)
    if function.kernel:
        _reserve_lds(function, group)
    outer.function = function  # so that an error names it
    function.attributes = _attributes(group_text, function.kernel)
    outer.function = None
    return function, names


@lru_cache(maxsize=256)
def _attributes(group: str, kernel: bool) -> Attributes:
    """A front end gives most of its functions the same."""
    return parse_attributes(function_attributes(group), kernel)


def _attach(outer: ModuleScope, function: Function, attached: dict[str, str]) -> None:
    metadata = outer.metadata
    for kind, reference in attached.items():
        if kind in _ARGUMENT_METADATA:
            for param, text in zip(function.params, node_strings(metadata, reference), strict=False):
                fields: dict[str, Any] = {_ARGUMENT_METADATA[kind]: text}
                param.detail = param.parameter._replace(**fields)
        elif kind == "dbg":
            function.source = outer.debug_info.place(reference)
        elif kind == "reqd_work_group_size":
            sizes = node_integers(metadata, reference)
            if len(sizes) != 3 or min(sizes) < 1:
                raise UnsupportedError("reqd_work_group_size needs three positive sizes")
            function.required_workgroup_size = sizes[0], sizes[1], sizes[2]
        elif kind == "llvm.amdgcn.lds.kernel.id":
            function.lds_kernel_id = next(iter(node_integers(metadata, reference)), None)


def _reserve_lds(function: Function, group: Group) -> None:
    text = group.get("amdgpu-lds-size", "0")
    least = text.partition(",")[0].strip()
    if not least.isdecimal():
        raise UnsupportedError(f'"amdgpu-lds-size" must be "MIN" or "MIN,MAX", not {text!r}')
    function.lds_bytes = int(least)


def _size_workgroup(function: Function, group: Group) -> None:
    limit = function.max_workgroup_size
    if text := group.get("amdgpu-flat-work-group-size"):
        match = _RANGE.fullmatch(text)
        if not match:
            raise UnsupportedError(f'"amdgpu-flat-work-group-size" must be "MIN,MAX", not {text!r}')
        if 1 <= int(match[1]) <= int(match[2]) <= limit:  # LLVM, too, ignores a range that is not
            function.max_workgroup_size = int(match[2])
    if function.required_workgroup_size:
        x, y, z = function.required_workgroup_size
        if x * y * z > limit:
            raise UnsupportedError(
                f"reqd_work_group_size asks for {x * y * z} work-items; the limit is {limit}"
            )
        function.max_workgroup_size = x * y * z


def read_body(outer: ModuleScope, function: Function, names: list[str], lines: list[str], first: int) -> None:
    """`first` is the number of the body's first line."""
    scope = FunctionScope(outer, function)
    scope.values = dict(zip(names, function.params, strict=True))
    if lines[0].startswith(" "):  # the entry takes the first number that no parameter has
        lines = [f"{sum(name[1:].isdigit() for name in names)}:", *lines]
        first -= 1
    try:
        _read_lines(scope, lines, first)
        instructions.complete_phis(scope)
    except UnsupportedError as error:
        error.origin = scope.origin
        raise
    later = {stand_in: scope.values[name] for name, stand_in in scope.forward.items()}
    function.substitute(later)
    sort_blocks(function)
    if scope.markers:
        note_lifetimes(function, scope.markers, later)


def _read_lines(scope: FunctionScope, lines: list[str], first: int) -> None:
    values, remaining, locate = scope.values, enumerate(lines, first), scope.outer.debug_info.locate
    for number, line in remaining:
        if not line.startswith("  "):
            if line and line[0] != ";":
                scope.block = scope.label("%" + mask(line).partition(":")[0])
                scope.function.blocks.append(scope.block)
            continue
        shown = text = line[2:]
        if text[0] == " ":  # a debug record
            continue
        if text[-1] == "[":  # a switch has a line for each case
            while not line.startswith("  ]"):
                _, line = next(remaining)
                text += line
            shown += line[1:]
        scope.origin = locate(shown, number)
        if '"' in text:
            text = mask(text)
        text, _, tail = text.partition(", !")
        name = ""
        if text[0] == "%":
            name, _, text = text.partition(" = ")
        op, _, text = text.partition(" ")
        reader = _READERS.get(op)
        if reader is None:
            raise UnsupportedError(f"the {op} instruction is not supported")
        value = reader(scope, op, text, tail)
        if name and value:
            values[name] = value
