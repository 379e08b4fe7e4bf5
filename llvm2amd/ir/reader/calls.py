"""Calls of functions, intrinsics and inline assembly."""

from __future__ import annotations

import re

from llvm2amd.errors import UnsupportedError
from llvm2amd.ir import ops
from llvm2amd.ir.core import Value, undef
from llvm2amd.ir.details import PLAIN, Assembly, Call, IntrinsicCall, Parameter
from llvm2amd.ir.intrinsics.families import refused
from llvm2amd.ir.intrinsics.names import NEWER, UNKNOWN, find_intrinsic
from llvm2amd.ir.intrinsics.row import Buffer, By, Lowering, Matrix, Refused, ToLds, Transposing, lowering_of
from llvm2amd.ir.intrinsics.table import S_SETREG, SET_ROUNDING
from llvm2amd.ir.memory import ASYNCHRONOUS, Access
from llvm2amd.ir.reader.attributes import node_strings, value_attributes
from llvm2amd.ir.reader.instructions import Reader, allowed_error, strip_flags
from llvm2amd.ir.reader.memory import attachments, known_of, with_scopes
from llvm2amd.ir.reader.scope import Callee, FunctionScope, ModuleScope, check_value_size
from llvm2amd.ir.reader.spellings import SPELLINGS
from llvm2amd.ir.reader.syntax import group_end, split_list, unquote
from llvm2amd.ir.reader.variadic import REST, pack_arguments
from llvm2amd.ir.types import GLOBAL, LDS, VOID, Type, pointer

_SETS_MODE = re.compile("s_setreg|s_denorm_mode|s_round_mode", re.IGNORECASE)
KERNEL_CONVENTIONS = ("amdgpu_kernel", "spir_kernel")
_CONVENTIONS = (*KERNEL_CONVENTIONS, "ccc", "fastcc", "coldcc", "spir_func")
_CONVENTION = re.compile(r"(amdgpu_\w+|\w*cc|cc ?\d+|(?:spir|ptx|intel)_\w+) ")
_NAMED_CALLEE = re.compile(r"[^@]*+@[^ (),]++\(")
# The first parenthesis straight after a name, a string or a constant expression.
_ARGUMENTS = re.compile(r'(?:[@%][^ (]+|"\w*"|\b(?:null|undef|poison)|\))\(')
_ASSEMBLY = re.compile(r'asm ((?:\w+ )*)("\w*"), ("\w*")')
_VOLATILE = 1 << 31  # in the last argument of a buffer intrinsic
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


def _declared_result(outer: ModuleScope, symbol: str) -> Parameter:
    """What LLVM itself says of an intrinsic's result."""
    before = outer.intrinsics[symbol].removeprefix("declare ").partition(f" {symbol}(")[0]
    return value_attributes(before, outer.types)[0]


def _callee(outer: ModuleScope, head: str) -> Callee:
    symbol = head.rpartition(" ")[2]
    intrinsic = find_intrinsic(unquote(symbol[1:])) if symbol in outer.intrinsics else None
    if intrinsic and intrinsic.lowering is By.DROPPING:
        return Callee(intrinsic, "", VOID)
    # An unknown intrinsic is refused only if it is still there to be lowered.
    if intrinsic and isinstance(intrinsic.lowering, Refused):
        if intrinsic.lowering.reason != UNKNOWN:
            raise UnsupportedError(f"{unquote(symbol[1:])} {intrinsic.lowering.reason}")
        if symbol in outer.newer:
            intrinsic = refused(NEWER, intrinsic.name.removeprefix("llvm."))
    flags, head = strip_flags(head)
    result, head = value_attributes(calling_convention(head)[1], outer.types)
    type, target = outer.types.split(head.partition(" ")[2] if head.startswith("addrspace(") else head)
    if intrinsic:
        check_value_size(type)
        declared = _declared_result(outer, symbol)
        if declared is not PLAIN:
            result = Parameter(range=result.range or declared.range, align=result.align or declared.align)
        return Callee(intrinsic, "", type, flags, result.known)
    fixed = -1
    if target.startswith("("):  # Only a variadic call spells out its parameters.
        end = group_end(target, 0)
        stated, target = split_list(target[1 : end - 1]), target[end + 1 :]
        # C can call a function that has no prototype, so the definition knows better.
        parameters = outer.parameters.get(target, stated)
        fixed = len(parameters) - 1 if REST in parameters else -1
    if _ASSEMBLY.fullmatch(target):
        return Callee(ops.ASM, target, type, flags)
    return Callee(ops.CALL, target, type, flags, result.known, fixed)


def _argument(scope: FunctionScope, text: str) -> tuple[Value, Parameter]:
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


def _assembly(text: str, types: tuple[Type, ...]) -> Assembly:
    match = _ASSEMBLY.fullmatch(text)
    assert match
    return Assembly(unquote(match[2]), unquote(match[3]), "sideeffect" in match[1], types)


def _intrinsic_access(lowering: Lowering, args: list[Value]) -> Access | None:
    """For a load straight to LDS, it is the write to LDS that later passes must know about."""
    if isinstance(lowering, Buffer):
        return Access(GLOBAL, volatile=bool(args[-1].imm & _VOLATILE))
    if isinstance(lowering, ToLds):
        return Access(LDS, asynchronous=bool(args[-1].imm & ASYNCHRONOUS))
    return Access(args[0].type.space) if isinstance(lowering, Transposing) else None


def _call(scope: FunctionScope, word: str, text: str, tail: str) -> Value | None:
    match = _NAMED_CALLEE.match(text) or _ARGUMENTS.search(text)
    assert match
    start = match.end()
    head = text[0 if word == "call" else len("call ") : start - 1]
    callee = scope.outer.callees.get(head)
    if callee is None:
        callee = scope.outer.callees[head] = _callee(scope.outer, head)
    op, target, type, flags, known, fixed = callee
    lowering = lowering_of(op)
    if lowering is By.DROPPING:
        return None

    # What follows the arguments is an attribute group, and operand bundles that we have no use for.
    end = group_end(text, start - 1) - 1 if text.endswith("]") else text.rindex(")")
    parts = split_list(text[start:end])
    nodes: tuple[str, ...] = ()
    if _METADATA in text:
        nodes = tuple(_metadata_argument(scope, part) for part in parts if part.startswith(_METADATA))
        parts = [part for part in parts if not part.startswith(_METADATA)]
    if REST in parts:
        raise UnsupportedError("passing on variable arguments through musttail is not supported")
    pairs = [_argument(scope, part) for part in parts]
    if fixed >= 0:
        pairs[fixed:] = [pack_arguments(scope, pairs[fixed:])]
    args, params = [pair[0] for pair in pairs], tuple([pair[1] for pair in pairs])
    if lowering is By.FIRST_ARGUMENT:
        # In unreachable code a value may be made from itself, and a stand-in cannot stand for itself.
        stands_in = args[0].op is ops.UNDEF and args[0] is not undef(type)
        return scope.emit(Value(ops.FREEZE, type, args[:1])) if stands_in else args[0]

    attached = attachments(tail)
    value = Value(
        op, type, args, 0, flags, known=known_of(scope, attached, type, known) if attached else known
    )
    types, module = (type, *[arg.type for arg in args]), scope.outer.module
    if op is ops.CALL:
        value.args, value.detail = [scope.operand(pointer(), target), *args], Call(params)
    elif lowering is None:
        value.detail = _assembly(target, types)
        module.multiplies_matrices |= "mfma" in value.detail.text.lower()
        module.sets_mode |= bool(_SETS_MODE.search(value.detail.text))
    elif lowering is By.READER:
        return SPELLINGS[op](scope, value)
    else:
        module.multiplies_matrices |= isinstance(lowering, Matrix)
        module.sets_mode |= op is S_SETREG or op is SET_ROUNDING
        plain = params.count(PLAIN) == len(params)
        value.detail = IntrinsicCall(types, () if plain else params, nodes, allowed_error(scope, tail))
        if access := _intrinsic_access(lowering, args):
            value.access = with_scopes(scope, attached, access)
    return scope.emit(value)


READERS: dict[str, Reader] = dict.fromkeys(("call", "tail", "musttail", "notail"), _call)
