"""One module, as its front end wrote it, parsed, made valid for AMDGPU and verified."""

from __future__ import annotations

import re
from contextlib import suppress

from llvmlite import binding

from llvm2amd.devlibs.irtext import add_metadata
from llvm2amd.errors import CompileError
from llvm2amd.llvm import dialect, limits
from llvm2amd.llvm.messages import Job, Machine, Source
from llvm2amd.llvm.middle_end import TRIPLE, data_layout
from llvm2amd.llvm.stated import version_flag

_HEADER_LINES = 1  # that _retarget puts in front of the user's text
_MAX_MESSAGE_LINES = 8
_MAX_MESSAGE_COLUMNS = 200

_TARGET_LINE = re.compile(r'target(?<!\Starget)\s+(triple|datalayout)\s*=\s*"([^"\n]*)"')
_OUR_ARCHITECTURES = ("amdgcn", "amdgpu", "unknown")
_TARGET_ATTRIBUTE = re.compile(r'"target-(cpu|features)"[ \t]*=[ \t]*"[^"\n]*"')
_SYNTAX_ERROR = re.compile(r"<string>:(\d+):(\d+): error: (.*)")
_NEWER_BITCODE = re.compile(r"Producer: 'LLVM ?(\d+)")

_ANY_FLAT_ALLOCA = re.compile(r"alloca\b(?![^;\n]*,\s*addrspace\(5\))")
_FLAT_ALLOCA = re.compile(r'^  (%"[^"]*"|%\S+) = (alloca .*, align \d+)((?:, !.*)?)$', re.MULTILINE)
_FLAT_LIFETIME = re.compile(r"^  (?:\w+ )?call void @llvm\.lifetime\.\w+\.p0\(.*\n", re.MULTILINE)


def load(source: Source, job: Job, context: binding.ContextRef) -> binding.ModuleRef:
    """Parse `source` for the job's target. The caller closes the module."""
    limits.check_text(source.text, source.name)
    text = dialect.respell_intrinsics(_retarget(source, job), job.controls.isa_version)
    module = _parse_users_text(text, job.controls.code_object_version, source.name, context)
    if _ANY_FLAT_ALLOCA.search(text):
        with module:
            text = _move_allocas(str(module))
        module = parse(text, source.name, context)
    try:
        verify(module, source.name)
        limits.check_accesses(module, text, source.name)
    except CompileError:
        module.close()
        raise
    return module


def header(machine: Machine) -> str:
    return f'target triple = "{TRIPLE}" target datalayout = "{data_layout(machine)}"\n'


def parse(text: str, name: str, context: binding.ContextRef) -> binding.ModuleRef:
    try:
        return binding.parse_assembly(text, context)
    except (RuntimeError, UnicodeDecodeError) as error:
        raise CompileError(_describe_syntax_error(message_of(error), text, name)) from None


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
        raise CompileError(f"{name}: invalid IR: {_shorten(message_of(error))}") from None


def _retarget(source: Source, job: Job) -> str:
    """Edit the text, not the module: the parser takes default alignments from the data layout."""
    machine = job.machine
    _check_triple(source)
    text = header(machine) + _TARGET_LINE.sub("", source.text)
    text = _TARGET_ATTRIBUTE.sub(lambda match: f'"target-{match[1]}"="{getattr(machine, match[1])}"', text)
    if not job.keep_debug_info:
        # Without this flag LLVM drops the debug information. With it, invalid IR aborts the parser.
        text = text.replace('!"Debug Info Version"', '!"debug info dropped"')
    return text


def _parse_users_text(text: str, version: int, name: str, context: binding.ContextRef) -> binding.ModuleRef:
    # Only parsing tells that `float 0.1` is there, and most input never pays for respelling it.
    with suppress(CompileError):
        return parse(_with_version(text, version), name, context)
    text = dialect.respell_syntax(text)
    try:
        return parse(_with_version(text, version), name, context)
    except CompileError:
        parse(text, name, context).close()  # If the text is cut short, the error must not quote our flag.
        raise


def _with_version(text: str, version: int) -> str:
    number = version * 100
    if flag := version_flag(text):
        return f"{text[: flag.start(1)]}{number}{text[flag.end(1) :]}"
    return add_metadata(text, "llvm.module.flags", [f'i32 1, !"amdhsa_code_object_version", i32 {number}'])


def _check_triple(source: Source) -> None:
    """A host's triple is a front end's default if there is a kernel for us, and otherwise the wrong file."""
    triple = dict(_TARGET_LINE.findall(source.text)).get("triple")
    if triple and not triple.startswith(_OUR_ARCHITECTURES) and "amdgpu_kernel" not in source.text:
        raise CompileError(
            f"{source.name}: the IR is for {triple} and has no amdgpu_kernel function; "
            f"generate it for {TRIPLE}"
        )


def _move_allocas(printed: str) -> str:
    """Put each alloca in address space 5, and cast it to the flat pointer that its users expect."""

    def moved(match: re.Match[str]) -> str:
        private = f"%llvm2amd.private.{match.start()}"
        cast = f"addrspacecast ptr addrspace(5) {private} to ptr"
        return f"  {private} = {match[2]}, addrspace(5){match[3]}\n  {match[1]} = {cast}"

    # A lifetime marker is a hint, and is valid only on the alloca itself.
    return _FLAT_LIFETIME.sub("", _FLAT_ALLOCA.sub(moved, printed))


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
    return f"{name}:{line}:{column}: {_shorten(match[3])}\n{excerpt}\n{'^':>{column - skipped}}"


def _shorten(message: str) -> str:
    return "\n".join(
        line[:_MAX_MESSAGE_COLUMNS] for line in message.strip().splitlines()[:_MAX_MESSAGE_LINES]
    )
