"""The top level of a module: named types, variables, aliases, attribute groups and metadata."""

from __future__ import annotations

import re

from llvm2amd.errors import CompileError, UnsupportedError
from llvm2amd.ir import ops
from llvm2amd.ir.core import Function, Global, Module, Value
from llvm2amd.ir.details import FixedAddress
from llvm2amd.ir.intrinsics import table as intrinsics
from llvm2amd.ir.layout import GPU_LAYOUT, stated_layout
from llvm2amd.ir.locations import describe
from llvm2amd.ir.reader.attributes import function_attributes, node_integers, node_items, node_strings
from llvm2amd.ir.reader.constants import number_table, write_constant
from llvm2amd.ir.reader.function import read_body, read_header
from llvm2amd.ir.reader.kernel_aliases import copy_aliased_kernels
from llvm2amd.ir.reader.scope import ModuleScope
from llvm2amd.ir.reader.symbols import read_symbols
from llvm2amd.ir.reader.syntax import group_end, mask, split_list, symbol_name
from llvm2amd.ir.types import CONSTANT, CONSTANT32, FLAT, GLOBAL, LDS, pointer
from llvm2amd.location import NOWHERE

MAX_INITIALISER_BYTES = 128 << 20

_VARIABLE = re.compile(r"(@\S+) = ((?:\S+ )*?)(global|constant|alias|ifunc) (.*)")
_SYMBOL = re.compile(r"@[^ (),\]]+")
_ADDRESS_SPACE = re.compile(r"addrspace\((\d+)\)")
_FOR_THE_COMPILER = re.compile(r"llvm\.(?!amdgcn\.)")  # LLVM's LDS layout makes real variables with that name
_METADATA_SECTION = mask('section "llvm.metadata"')
_USED_LISTS = ("@llvm.used ", "@llvm.compiler.used ")
_LOCAL = frozenset({"private", "internal"})
_BOUND_LOCALLY = frozenset({"hidden", "protected", "dso_local"})
_VARIABLE_SPACES = (FLAT, GLOBAL, CONSTANT, CONSTANT32, LDS)


class _Outline:
    """Lines that can be read only once all the names in the module are known."""

    def __init__(self) -> None:
        self.variables: list[str] = []
        self.functions: list[tuple[str, list[str], int]] = []  # header, body, its line


def read_module(text: str, with_symbols: bool = False) -> Module:
    """Raises CompileError on what we do not support."""
    scope = ModuleScope()
    try:
        outline = _outline(scope, text.split("\n"))
        _read(scope, outline)
        if with_symbols:
            read_symbols(scope, [*outline.variables, *(header for header, _, _ in outline.functions)])
    except UnsupportedError as error:
        if error.origin is NOWHERE:
            error.origin = scope.debug_info.locate(scope.line)
        raise CompileError(describe(error, scope.function)) from None
    return scope.module


def _read(scope: ModuleScope, outline: _Outline) -> None:
    copy_aliased_kernels(outline.variables, outline.functions)
    for scope.line in outline.variables:
        if not scope.line.startswith(_USED_LISTS):
            _declare_variable(scope, mask(scope.line))
    bodies = []
    for scope.line, body, first in outline.functions:
        if declared := _declare_function(scope, mask(scope.line), bool(body)):
            bodies.append((*declared, body, first))
    for scope.line in outline.variables:
        if scope.line.startswith(_USED_LISTS):
            _keep_used(scope.module, mask(scope.line))
        else:
            _initialise_variable(scope, mask(scope.line))
    for function, names, body, first in bodies:
        scope.function = function
        read_body(scope, function, names, body, first)
    scope.function, scope.line = None, ""
    scope.module.has_lines = scope.debug_info.has_places
    scope.module.has_fp128 = "fp128" in scope.types
    _read_named_metadata(scope)


def _outline(scope: ModuleScope, lines: list[str]) -> _Outline:
    outline, position = _Outline(), 0
    while position < len(lines):
        line = lines[position]
        position += 1
        if not line or line[0] == ";":
            continue
        if line[0] == "!":
            name, _, node = line.partition(" = ")
            scope.metadata[name] = node
        elif line.startswith("define "):
            end = lines.index("}", position)
            outline.functions.append((line, lines[position:end], position + 1))
            position = end + 1
        elif line.startswith("declare "):
            outline.functions.append((line, [], 0))
            if "; Unknown intrinsic" in lines[max(position - 3, 0) : position]:
                scope.newer.update(_SYMBOL.findall(line))
        elif line[0] == "@":
            outline.variables.append(line)
        elif line[0] == "%":
            name, _, definition = mask(line).partition(" = type ")
            scope.types.definitions[name] = definition
        elif line.startswith("attributes "):
            name, _, group = line.removeprefix("attributes ").partition(" = ")
            scope.line = line
            function_attributes(group)  # so that an error in it names this line
            scope.groups[name] = group
        elif line.startswith("target datalayout"):
            scope.types.layout = stated_layout(line.split('"')[1]) or GPU_LAYOUT
        elif line.startswith("module asm"):
            raise CompileError("module-level assembly is not supported")
    return outline


def _declare_function(scope: ModuleScope, line: str, defined: bool) -> tuple[Function, list[str]] | None:
    match = _SYMBOL.search(line)
    assert match
    symbol, name = match[0], symbol_name(match[0])
    if name.startswith("llvm."):
        scope.intrinsics[symbol] = line
        scope.module.declares_scopes |= name == intrinsics.NOALIAS_SCOPE_DECL.name
        return None
    scope.constants.symbols[symbol] = Value(ops.GLOBAL, pointer(), [], name=name)
    if not defined:  # nothing can call it, so its signature does not matter
        scope.module.functions[name] = Function(name)
        return None
    function, names = read_header(scope, line)
    scope.module.functions[name], scope.parameters[symbol] = function, names
    return function, names


def _variable_parts(line: str) -> tuple[str, str, str, list[str]]:
    match = _VARIABLE.fullmatch(line)
    assert match
    return match[1], match[2], match[3], split_list(match[4])


def _declare_variable(scope: ModuleScope, line: str) -> None:
    symbol, words, kind, parts = _variable_parts(line)
    name = symbol_name(symbol)
    if kind == "alias":
        scope.constants.aliases[symbol] = _aliasee(parts[1])
        return
    if name in ("llvm.global_ctors", "llvm.global_dtors") and "@" in parts[0]:
        raise UnsupportedError(f"{name} must first become a kernel")
    if _FOR_THE_COMPILER.match(name) or _METADATA_SECTION in line:
        return
    if kind == "ifunc" or "thread_local" in words:
        raise UnsupportedError(f"{'ifunc' if kind == 'ifunc' else 'thread_local'} is not supported")
    space = int(match[1]) if (match := _ADDRESS_SPACE.search(words)) else FLAT
    if space not in _VARIABLE_SPACES:
        raise UnsupportedError(f"variables in address space {space} are not supported")
    type, initialiser = scope.types.split(parts[0])
    layout = scope.types.layout
    implied = layout.variable_alignment(type) if initialiser else layout.alignment(type)
    align = next((int(part[len("align ") :]) for part in parts if part.startswith("align ")), implied)
    address = _fixed_address(scope, parts) if space == LDS else None
    detail = None if address is None else FixedAddress(address)
    scope.constants.symbols[symbol] = Value(ops.GLOBAL, pointer(space), [], name=name, detail=detail)
    scope.module.globals[name] = Global(
        name,
        space,
        layout.size(type),
        align,
        constant=kind == "constant" and "externally_initialized" not in words,
        defined=bool(initialiser),
        exported=(_LOCAL if initialiser else _BOUND_LOCALLY).isdisjoint(words.split()),
        weak=words.startswith("extern_weak"),
        address=address,
        holds_barriers=space == LDS and scope.types.has_barriers(parts[0]),
    )


def _fixed_address(scope: ModuleScope, parts: list[str]) -> int | None:
    for part in parts:
        if part.startswith("!absolute_symbol "):
            low, end = node_integers(scope.metadata, part.rpartition(" ")[2])[:2]
            if low < 0 or end != low + 1:
                raise UnsupportedError("!absolute_symbol must give an LDS variable one address")
            return low
    return None


def _aliasee(text: str) -> str:
    """LLVM prints no type before an aliasee that is an expression."""
    if text.startswith("ptr "):
        return text
    inside = text[text.index("(") + 1 : group_end(text, 0) - 1]
    typed = split_list(inside)[1] if text.startswith("getelementptr") else inside.rpartition(" to ")[2]
    match = re.match(r"ptr(?: addrspace\(\d+\))?", typed)
    assert match
    return f"{match[0]} {text}"


def _initialise_variable(scope: ModuleScope, line: str) -> None:
    variable = scope.module.globals.get(symbol_name(line.partition(" = ")[0]))
    if not variable or not variable.defined:
        return
    _, _, _, parts = _variable_parts(line)
    type, text = scope.types.split(parts[0])
    if text in ("undef", "poison"):
        return
    if variable.space == LDS:
        raise UnsupportedError("an LDS variable cannot have an initial value: make it undef or poison")
    if text.startswith('c"'):
        variable.data = bytes.fromhex(text[2:-1])
    elif table := number_table(type, text):
        variable.data = table
    elif text != "zeroinitializer":
        if type.size > MAX_INITIALISER_BYTES:
            raise UnsupportedError(
                f"an initial value needs {type.size} bytes; the limit is {MAX_INITIALISER_BYTES}"
            )
        data = bytearray(variable.size)
        write_constant(scope.constants.parse(type, text), data, 0, variable.pointers)
        variable.data = bytes(data) if variable.pointers or any(data) else None


def _keep_used(module: Module, line: str) -> None:
    """What `llvm.used` lists must reach the code object even if nothing refers to it."""
    for symbol in _SYMBOL.findall(line):
        name = symbol_name(symbol)
        if name in module.functions:
            module.functions[name].exported = True
        elif name in module.globals and module.globals[name].defined:
            module.globals[name].exported = True


def _read_named_metadata(scope: ModuleScope) -> None:
    metadata, module = scope.metadata, scope.module
    if "!llvm.module.flags" in metadata:
        for flag in node_items(metadata, "!llvm.module.flags"):
            if '"amdhsa_code_object_version"' in metadata[flag]:
                module.version = int(node_items(metadata, flag)[2].rpartition(" ")[2]) // 100
    if "!llvm.printf.fmts" in metadata:
        scope.line = "!llvm.printf.fmts"
        module.printf_formats = node_strings(metadata, "!llvm.printf.fmts")
    if "!opencl.ocl.version" in metadata:
        for node in node_items(metadata, "!opencl.ocl.version")[:1]:
            for function in module.functions.values():
                if function.kernel:
                    function.opencl_version = tuple(n for n in node_integers(metadata, node) if n >= 0)
