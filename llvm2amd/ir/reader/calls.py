"""Calls of functions, intrinsics and inline assembly."""

from __future__ import annotations

import re

from llvm2amd.ir.core import NO_ATTRIBUTES, Attributes, UnsupportedError, Value, const, undef
from llvm2amd.ir.reader.attributes import node_strings, value_attributes
from llvm2amd.ir.reader.instructions import Reader, accuracy, strip_flags
from llvm2amd.ir.reader.intrinsics import DROPPED, IDENTITIES, intrinsic_name
from llvm2amd.ir.reader.memory import range_of
from llvm2amd.ir.reader.scope import Callee, FunctionScope, ModuleScope
from llvm2amd.ir.reader.spellings import SPELLINGS
from llvm2amd.ir.reader.syntax import group_end, split_list, unquote
from llvm2amd.ir.types import VOID, pointer

KERNEL_CONVENTIONS = ("amdgpu_kernel", "spir_kernel")
_CONVENTIONS = (*KERNEL_CONVENTIONS, "ccc", "fastcc", "coldcc", "spir_func")
_CONVENTION = re.compile(r"(amdgpu_\w+|\w*cc|cc ?\d+|(?:spir|ptx|intel)_\w+) ")
_NAMED_CALLEE = re.compile(r"[^@]*+@[^ (),]++\(")
# The first parenthesis straight after a name, a string or a constant expression.
_ARGUMENTS = re.compile(r'(?:[@%][^ (]+|"\w*"|\b(?:null|undef|poison)|\))\(')
_ASSEMBLY = re.compile(r'asm ((?:\w+ )*)("\w*"), ("\w*")')
_RANGE = re.compile(r"range (!\d+)")
_METADATA = "metadata "


def calling_convention(text: str) -> tuple[str, str]:
    """The convention that the text starts with, if any, and what follows it."""
    match = _CONVENTION.match(text)
    if not match:
        return "", text
    if match[1] not in _CONVENTIONS:
        kind = "graphics calling convention" if match[1].startswith("amdgpu_") else "calling convention"
        raise UnsupportedError(f"the {kind} {match[1]} is not supported")
    return match[1], text[match.end() :]


def _declared(outer: ModuleScope, symbol: str) -> Attributes:
    """What LLVM itself says of an intrinsic's result and effects."""
    before, _, after = outer.intrinsics[symbol].removeprefix("declare ").partition(f" {symbol}(")
    group = outer.groups.get(after.rpartition(" ")[2], {})
    effects = {"memory": group["memory"]} if "memory" in group else {}
    return {**value_attributes(before, outer.types)[0], **effects}


def _callee(outer: ModuleScope, head: str) -> Callee:
    symbol = head.rpartition(" ")[2]
    name = intrinsic_name(unquote(symbol[1:])) if symbol in outer.intrinsics else ""
    if name and DROPPED.fullmatch(name):
        return Callee("", name, VOID, 0, NO_ATTRIBUTES)
    flags, head = strip_flags(head)
    attrs, head = value_attributes(calling_convention(head)[1], outer.types)
    type, target = outer.types.split(head.partition(" ")[2] if head.startswith("addrspace(") else head)
    if name:
        return Callee("intrinsic", name, type, flags, {**_declared(outer, symbol), **attrs})
    if target.startswith("("):
        callee = f"@{unquote(symbol[1:])}" if symbol.startswith("@") else "a pointer"
        raise UnsupportedError(f"variadic calls are not supported, and this one calls {callee}")
    if match := _ASSEMBLY.fullmatch(target):
        attrs = {"constraints": unquote(match[3]), "sideeffect": "sideeffect" in match[1]}
        return Callee("asm", unquote(match[2]), type, flags, attrs)
    return Callee("call", target, type, flags, attrs)


def _argument(scope: FunctionScope, text: str) -> tuple[Value, Attributes]:
    head, _, last = text.rpartition(" ")
    known = scope.outer.arguments.get(head)
    if known:
        return scope.values.get(last) or scope.operand(known[0], last), known[1]
    type, rest = scope.types.split(text)
    attrs, operand = value_attributes(rest, scope.types)
    if operand == last:
        scope.outer.arguments[head] = type, attrs
    return scope.operand(type, operand), attrs


def _metadata_argument(scope: FunctionScope, text: str) -> str:
    node = text.removeprefix(_METADATA)
    if node.startswith('!"'):
        return unquote(node[1:])
    return ",".join(node_strings(scope.outer.metadata, node)) if node in scope.outer.metadata else ""


def _call(scope: FunctionScope, op: str, text: str, tail: str) -> Value | None:
    match = _NAMED_CALLEE.match(text) or _ARGUMENTS.search(text)
    assert match
    start = match.end()
    head = text[0 if op == "call" else len("call ") : start - 1]
    callee = scope.outer.callees.get(head)
    if callee is None:
        callee = scope.outer.callees[head] = _callee(scope.outer, head)
    op, name, type, flags, attrs = callee
    if not op:
        return None
    # What follows the arguments is an attribute group, and operand bundles that we have no use for.
    end = group_end(text, start - 1) - 1 if text.endswith("]") else text.rindex(")")
    parts = split_list(text[start:end])
    if _METADATA in text:
        nodes = [_metadata_argument(scope, part) for part in parts if part.startswith(_METADATA)]
        parts = [part for part in parts if not part.startswith(_METADATA)]
        attrs = {**attrs, "metadata": tuple(nodes)}
    pairs = [_argument(scope, part) for part in parts]
    args, params = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    if op == "call" or any(params):
        attrs = {**attrs, "params": tuple(params)}
    if tail:
        found = _RANGE.search(tail)
        attrs = {**attrs, **accuracy(scope, tail), **(range_of(scope, found[1], type) if found else {})}
    if op == "call":
        return scope.emit(Value(op, type, [scope.operand(pointer(), name), *args], 0, flags, attrs=attrs))
    value = Value(op, type, args, 0, flags, "", name, attrs)
    if op == "intrinsic" and name in SPELLINGS:
        return SPELLINGS[name](scope, value)
    return (op == "intrinsic" and _answer(value)) or scope.emit(value)


def _answer(call: Value) -> Value | None:
    """The result of an intrinsic that only asks the optimiser a question."""
    if call.name in IDENTITIES:
        return call.args[0]
    if call.name == "is.constant":
        return const(call.type, call.args[0].op == "const")
    if call.name == "objectsize":  # unknown is 0 as a minimum and -1 as a maximum
        return const(call.type, call.args[1].imm - 1)
    return undef(call.type) if call.name == "invariant.start" else None


READERS: dict[str, Reader] = dict.fromkeys(("call", "tail", "musttail", "notail"), _call)
