"""IR from LLVM 23 and 24, such as Triton and IREE write, respelt for llvmlite's LLVM 22.

`_REWRITES` has a row for each change. Every edit keeps the lines where they were, so that an error still
names the right one. A change that has no row is an error, which says that the IR is newer than we know.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from llvm2amd.devlibs.irtext import Call, rewrite_calls
from llvm2amd.ir.memory import ASYNCHRONOUS
from llvm2amd.llvm.float_literals import respell_literals

Edit = Callable[[str], str]

_WORD, _END = r"(?<![-\w$.%@!#])", r"(?![-\w$.:])"  # round a keyword, which is no part of a name or label
_BYTE_TYPE = re.compile(rf"b(?<![-\w$.%@!#]b)\d+{_END}")
_DENORMAL_MODES = {"preservesign": "preserve-sign", "positivezero": "positive-zero"}
_FAST_MATH = "(?:fast|nnan|ninf|nsz|arcp|contract|afn|reassoc)"
_OPERAND = re.compile(r"(<[^>]*>|\w+) (?:(?:noundef|zeroext|signext|range\([^)]*\)) )*(.*)")
_DECLARATION = re.compile(r"\ndeclare [^@\n]*@([\w.]+)\(.*")
_WMMA_ARGUMENTS_WITHOUT_FLAGS = 6
# Our LLVM does not know these, so it goes by their declarations. With no promise about memory, and with
# neither `nosync` nor `nocallback`, it moves no copy and no access to LDS across them.
_MARKS = {"llvm.amdgcn.asyncmark": "", "llvm.amdgcn.wait.asyncmark": "i16 immarg"}
_MARK_ATTRIBUTES = "convergent nounwind willreturn"
_TENSOR_ARGUMENTS_WITH_FIFTH_GROUP = 6


def respell_syntax(text: str) -> str:
    """Rewrite what our LLVM cannot parse. Strings must be hidden, and comments gone."""
    return _apply(text, parses=False)


def is_newer(text: str) -> bool:
    """Nearly all IR from a newer LLVM has one of these attributes, on which a parse would fail last."""
    attributes = text.partition("\nattributes #")[2]
    return "denormal_fpenv(" in attributes or "target_mem:" in attributes


def respell_intrinsics(text: str) -> str:
    """Rewrite what it parses and then misreads or finds invalid: intrinsics, and metadata."""
    return _apply(text, parses=True)


def unknown_intrinsics(printed: str) -> int:
    """How many LLVM has remarked on, apart from those that we know."""
    return printed.count("\n; Unknown intrinsic") - sum(f"@{name}(" in printed for name in _MARKS)


def _apply(text: str, parses: bool) -> str:
    for row in _REWRITES:
        if row.parses == parses and row.marker in text:
            text = row.edit(text)
    return text


def _replacing(pattern: str, replacement: str | Callable[[re.Match[str]], str]) -> Edit:
    return partial(re.sub, pattern, replacement)


def _dropping(keyword: str) -> Edit:
    return _replacing(f"{_WORD}{keyword}{_END}", "")


def _in_calls(name: str, rewrite: Callable[[Call], str]) -> Edit:
    """Rewrite the calls of each intrinsic whose name, without `llvm.`, the pattern matches."""

    def edit(text: str) -> str:
        names = set(re.findall(rf"@(llvm\.{name})\(", text))
        edited = rewrite_calls(text, names, rewrite) if names else text
        return text if edited == text else _undeclare(edited, names)

    return edit


def _undeclare(text: str, names: set[str]) -> str:
    """The parser declares an intrinsic itself, from its calls."""
    return _DECLARATION.sub(lambda match: "\n" if match[1] in names else match[0], text)


def _denormal_attributes(match: re.Match[str]) -> str:
    attributes = []
    for part in match[1].replace(" ", "").split(","):
        type_, _, modes = part.rpartition(":")
        value = ",".join(_DENORMAL_MODES.get(mode, mode) for mode in modes.split("|"))
        attributes.append(f'"denormal-fp-math{"-f32" if type_ else ""}"="{value}"')
    return " ".join(attributes)


def _bytes_as_integers(text: str) -> str:
    """`b64` is an `i64` that can also hold a pointer, and so be cast to one."""
    if not _BYTE_TYPE.search(text):
        return text
    vector = r"(?:<\d+ x )?"
    text = re.sub(rf"\bbitcast(?= {vector}b\d+\b.* to {vector}ptr\b)", "inttoptr", text)
    text = re.sub(rf"\bbitcast(?= {vector}ptr\b.* to {vector}b\d+\b)", "ptrtoint", text)
    return re.sub(rf"{_WORD}b(\d+){_END}", r"i\1", text)


def _operand(argument: str) -> tuple[str, str]:
    """Its type and value, without the attributes that only a call may have."""
    match = _OPERAND.fullmatch(argument)
    return (match[1], match[2]) if match else ("", "")


def _without_type_suffix(call: Call) -> str:
    return str(call._replace(callee=call.callee.rpartition(".")[0]))


def _with_wide_size(call: Call) -> str:
    """The size of a buffer may have any width, where ours has 64 bits."""
    type_, size = _operand(call.arguments[2]) if len(call.arguments) == 4 else ("", "")
    if type_ == "i64" or not re.fullmatch(r"i\d+", type_):
        return call.line
    wide, cast = f"%llvm2amd.size.{call.position}", "zext" if int(type_[1:]) < 64 else "trunc"
    arguments = [*call.arguments[:2], f"i64 {wide}", call.arguments[3]]
    return f"  {wide} = {cast} {type_} {size} to i64{call._replace(arguments=arguments)}"


def _as_wide_product(call: Call) -> str:
    """`umulh` and `smulh` give the upper half of a product."""
    if len(call.arguments) != 2:
        return call.line
    (type_, a), (_, b) = map(_operand, call.arguments)
    if not (bits := re.search(r"i(\d+)", type_)):
        return call.line
    wide, own = type_.replace(bits[0], f"i{2 * int(bits[1])}"), f"%llvm2amd.product.{call.position}"
    extend = "sext" if call.callee.startswith("llvm.s") else "zext"
    shift = f"splat (i{2 * int(bits[1])} {bits[1]})" if type_.startswith("<") else bits[1]
    return (
        f"  {own}.a = {extend} {type_} {a} to {wide} {own}.b = {extend} {type_} {b} to {wide}"
        f" {own} = mul {wide} {own}.a, {own}.b {own}.high = lshr {wide} {own}, {shift}"
        f" {call.result or f'{own}.unused'} = trunc {wide} {own}.high to {type_}{call.source_line}"
    )


def _as_safe_division(call: Call) -> str:
    """An element that the mask leaves out is poison, but its divisor may be zero."""
    if len(call.arguments) != 3:
        return call.line
    (type_, a), (_, b), (mask_type, mask) = map(_operand, call.arguments)
    own, one = f"%llvm2amd.divisor.{call.position}", f"splat ({type_.rpartition(' ')[2].rstrip('>')} 1)"
    operation = call.callee.split(".")[2]
    return (
        f"  {own} = select {mask_type} {mask}, {type_} {b}, {type_} {one}"
        f" {call.result or f'{own}.unused'} = {operation} {type_} {a}, {own}{call.source_line}"
    )


def _with_negation_flags(call: Call) -> str:
    if len(call.arguments) != _WMMA_ARGUMENTS_WITHOUT_FLAGS:
        return call.line
    a, b, *rest = call.arguments
    return str(call._replace(arguments=["i1 false", a, "i1 false", b, *rest]))


def _without_fifth_group(call: Call) -> str:
    """A tensor copy gained a group of its descriptor, which gfx1250 does not read (CDNA5 ISA 10.11.1)."""
    if len(call.arguments) != _TENSOR_ARGUMENTS_WITH_FIFTH_GROUP:
        return call.line
    *groups, _fifth, policy = call.arguments
    return str(call._replace(arguments=[*groups, policy]))


def _as_flagged_copy(call: Call) -> str:
    """The ordinary load to LDS, which our LLVM knows and checks, with a spare bit of its policy set."""
    arguments = list(call.arguments)
    if arguments and (policy := re.fullmatch(r"(i32 (?:\w+ )*)(-?\d+)", arguments[-1])):
        arguments[-1] = f"{policy[1]}{int(policy[2]) | ASYNCHRONOUS}"
    return str(call._replace(callee=call.callee.replace(".async.", "."), arguments=arguments))


def declare_marks(text: str) -> str:
    """Tell the optimiser what it must not move across the marks between groups of asynchronous copies."""
    for name, parameters in _MARKS.items():
        if f"@{name}(" in text:
            text = f"{_undeclare(text, {name})}\ndeclare void @{name}({parameters}) {_MARK_ATTRIBUTES}"
    return text


class _Rewrite(NamedTuple):
    marker: str  # text without it needs no edit
    edit: Edit
    parses: bool  # can our LLVM parse the newer form?


_syntax, _meaning = partial(_Rewrite, parses=False), partial(_Rewrite, parses=True)
_REWRITES = (
    # Constants and types.
    _syntax("", respell_literals),
    _syntax("b", _bytes_as_integers),
    # Attributes that have another spelling.
    _syntax("denormal_fpenv", _replacing(r"\bdenormal_fpenv\(([a-z|:, ]*)\)", _denormal_attributes)),
    _syntax(
        "target_mem:", _replacing(r"(?<=[( ])target_mem: (\w+)(?=[,)])", r"target_mem0: \1, target_mem1: \1")
    ),
    # Attributes and flags that only steer the optimiser.
    *(_syntax(word, _dropping(word)) for word in ("nofreeobj", "noipa", "nooutline", "flatten")),
    *(_syntax(f"{word}(", _dropping(rf"{word}\(\d+\)")) for word in ("dead_on_return", "prefalign")),
    _syntax("addrspacecast nonnull", _replacing(r"\baddrspacecast nonnull\b", "addrspacecast")),
    _syntax("itofp", _replacing(rf"itofp(?<=\b[su]itofp)(?: {_FAST_MATH})+{_END}", "itofp")),
    # An access that is atomic as a whole is atomic in each element.
    _syntax("elementwise", _dropping("elementwise")),
    # Debug information that is no source line.
    _syntax("DW_LLVM_LANG_DIALECT", _replacing(r", dialect: DW_LLVM_LANG_DIALECT_\w+", "")),
    # Metadata.
    _meaning(
        "!atomic.ignore", _replacing(r'(?m), !atomic(?=\.ignore\.denormal\.mode !\d[^"\n]*$)', ", !amdgpu")
    ),
    _meaning(
        '.enable"}', _replacing(r'(!"llvm\.loop\.(?:distribute|vectorize)[.\w]*\.enable")\}', r"\1, i1 true}")
    ),
    # Intrinsics with other arguments.
    _meaning("make.buffer.rsrc", _in_calls(r"amdgcn\.make\.buffer\.rsrc\.p\d\.p\d[\w.]*", _with_wide_size)),
    _meaning("returnaddress.p", _in_calls(r"returnaddress\.p0", _without_type_suffix)),
    _meaning(
        "amdgcn.wmma.",
        _in_calls(r"amdgcn\.wmma\.\w+\.(?:16x16x4\.f32|16x16x32\.b?f16)[\w.]*", _with_negation_flags),
    ),
    _meaning(
        "amdgcn.tensor.", _in_calls(r"amdgcn\.tensor\.(?:load\.to|store\.from)\.lds", _without_fifth_group)
    ),
    # New intrinsics. Others need only their row in ir/intrinsics/table.py.
    _meaning("mulh.", _in_calls(r"[su]mulh\.\w+", _as_wide_product)),
    _meaning("llvm.masked.", _in_calls(r"masked\.[su](?:div|rem)\.\w+", _as_safe_division)),
    _meaning(
        "load.async.",
        _in_calls(r"amdgcn\.(?:[\w.]*load\.async\.lds|load\.async\.to\.lds\.p\d)", _as_flagged_copy),
    ),
)
