"""Parsing and verifying modules, with LLVM's errors put in our words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from llvmlite import binding

from llvm2amd.errors import CompileError
from llvm2amd.ir.layout import GPU_LAYOUT, Layout
from llvm2amd.llvm import debug_lines, dialect, limits
from llvm2amd.llvm.messages import Machine, Source
from llvm2amd.llvm.middle_end import TRIPLE
from llvm2amd.llvm.stated import with_version

_HEADER_LINES = 1  # that go in front of the user's text
_MAX_MESSAGE_LINES = 8
_MAX_MESSAGE_COLUMNS = 200

_TARGET_ATTRIBUTE = re.compile(r'"target-(cpu|features)"="[^"]*"')
_SYNTAX_ERROR = re.compile(r"<string>:(\d+):(\d+): error: (.*)")
# What LLVM says of a word or an intrinsic's type that it does not know, and a word at the error's place.
_UNKNOWN_WORD = re.compile(
    r"unterminated attribute group|expected (?:'\{' in function body|'\)' at end of argument list|type"
    r"|instruction opcode|top-level entity|memory location|binary operation|value token)|invalid field"
)
_UNKNOWN_SIGNATURE = re.compile(r"invalid intrinsic signature|unknown intrinsic|Intrinsic has incorrect")
_WORD = re.compile(r"[a-z_]\w*\W")
_NEWER = "If a compiler wrote this, the IR is newer than we know, which is LLVM 22 and most of 23 and 24."
_NEWER_BITCODE = re.compile(r"Producer: 'LLVM ?(\d+)")


def load(
    source: Source, machine: Machine | None, layout: Layout, version: int, context: binding.ContextRef
) -> binding.ModuleRef:
    """Parse `source`, with `machine` for any that it names, and verify it. The caller closes the module."""
    text = source.text
    if machine:
        text = _TARGET_ATTRIBUTE.sub(lambda old: f'"target-{old[1]}"="{getattr(machine, old[1])}"', text)
    text = dialect.declare_marks(dialect.respell_intrinsics(header(layout) + text))
    text = with_version(text, version)
    if debug_lines.has_lines(text):
        with suppress(CompileError):  # As for LLVM, invalid debug information is no error, and is dropped.
            return _load_text(text, source.name, context)
        text = debug_lines.without_debug_info(text)
    return _load_text(text, source.name, context)


def _load_text(text: str, name: str, context: binding.ContextRef) -> binding.ModuleRef:
    module = parse(text, name, context)
    try:
        verify(module, name)
        limits.check_accesses(module, text, name)
    except CompileError:
        module.close()
        raise
    return module


def header(layout: Layout = GPU_LAYOUT) -> str:
    return f'target triple = "{TRIPLE}" target datalayout = "{layout}"\n'


def parse(text: str, name: str, context: binding.ContextRef) -> binding.ModuleRef:
    try:
        with debug_info_unchecked() if debug_lines.has_lines(text) else nullcontext():
            return binding.parse_assembly(text, context)
    except (RuntimeError, UnicodeDecodeError) as error:
        raise CompileError(_describe_syntax_error(message_of(error), text, name)) from None


@contextmanager
def debug_info_unchecked() -> Iterator[None]:
    """Otherwise the parser verifies a module that has debug information, and aborts if it is invalid."""
    binding.set_option("llvm2amd", "-disable-auto-upgrade-debug-info=true")
    try:
        yield
    finally:
        binding.set_option("llvm2amd", "-disable-auto-upgrade-debug-info=false")


def parse_bitcode(data: bytes, name: str, context: binding.ContextRef) -> binding.ModuleRef:
    try:
        return binding.parse_bitcode(data, context)
    except (RuntimeError, UnicodeDecodeError) as error:
        reason = message_of(error).removeprefix("LLVM bitcode parsing error").strip()
    ours = binding.llvm_version_info[0]
    producer = _NEWER_BITCODE.search(reason)
    if producer and int(producer[1]) > ours:
        raise CompileError(f"{name}: this bitcode is from LLVM {producer[1]}, too new for our LLVM {ours}")
    raise CompileError(f"{name}: damaged bitcode: {_shorten(reason)}")


def verify(module: binding.ModuleRef, name: str) -> None:
    try:
        module.verify()
    except (RuntimeError, UnicodeDecodeError) as error:
        message = _shorten(message_of(error))
        note = f"\n{_NEWER}" if _UNKNOWN_SIGNATURE.match(message) else ""
        raise CompileError(f"{name}: invalid IR: {message}{note}") from None


def message_of(error: RuntimeError | UnicodeDecodeError) -> str:
    """LLVM's words. llvmlite fails to decode them if they quote a name that is not UTF-8."""
    return error.object.decode(errors="replace") if isinstance(error, UnicodeDecodeError) else str(error)


def _describe_syntax_error(message: str, text: str, name: str) -> str:
    match = _SYNTAX_ERROR.search(message)
    if not match:
        return f"{name}: {_shorten(message)}"
    # LLVM counts bytes, and quotes the line with its tabs expanded. An editor counts characters.
    line, offset = int(match[1]) - _HEADER_LINES, int(match[2]) - 1
    quoted = text.split("\n", int(match[1]))[int(match[1]) - 1].replace("\t", " ").rstrip()
    column = len(quoted.encode()[:offset].decode(errors="ignore")) + 1
    skipped = max(0, column - _MAX_MESSAGE_COLUMNS // 2)
    excerpt = quoted[skipped : skipped + _MAX_MESSAGE_COLUMNS]
    unknown = _UNKNOWN_WORD.match(match[3]) and _WORD.match(quoted, column - 1)
    note = f"\n{_NEWER}" if unknown or _UNKNOWN_SIGNATURE.match(match[3]) else ""
    return f"{name}:{line}:{column}: {_shorten(match[3])}\n{excerpt}\n{'^':>{column - skipped}}{note}"


def _shorten(message: str) -> str:
    return "\n".join(
        line[:_MAX_MESSAGE_COLUMNS] for line in message.strip().splitlines()[:_MAX_MESSAGE_LINES]
    )
