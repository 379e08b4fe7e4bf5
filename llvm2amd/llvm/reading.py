"""From text or bitcode, as a front end wrote it, to a `Source`: the same module as LLVM prints it.

Comments, spacing and spelling end here, and so does the difference between text and bitcode. Nothing in this
step depends on the target, which is chosen from its result.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import lru_cache
from itertools import count

from llvmlite import binding

from llvm2amd.errors import CompileError
from llvm2amd.ir.layout import GPU_LAYOUT, Layout, stated_layout
from llvm2amd.llvm import debug_lines, dialect, limits, loader
from llvm2amd.llvm.lexical import hide_strings, restore_strings, without_comments
from llvm2amd.llvm.messages import Parsed, Read, Source
from llvm2amd.llvm.middle_end import TRIPLE
from llvm2amd.llvm.session import needs_session
from llvm2amd.llvm.stated import is_optimized

_OUR_ARCHITECTURES = ("amdgcn", "amdgpu", "unknown")
_TARGET_LINE = re.compile(r'target(?<![-\w$.%@!]target)\s+(?:triple|datalayout)\s*=\s*"[^"]*"')
_PRINTED_HEADER = re.compile(r"\A\s*(?:source_filename = .*\n)?(?:target .*\n)*")
_KERNEL = re.compile(r"\n(?:define|declare) (?:\w+ )*amdgpu_kernel ")
_FOREIGN_POINTER = re.compile(r"-p(\d{2,}):(?!64:)\d+")

_FLAT_ALLOCA = re.compile(r'\n  (%"[^"]*"|%\S+) = (alloca .*, align \d+)((?:, !.*)?)(?=\n)')
_FLAT_LIFETIME = re.compile(r"\n  (?:\w+ )?call void @llvm\.lifetime\.\w+\.p0\(.*")


def read(
    request: Read, context: binding.ContextRef, afterwards: ExitStack, tell: Callable[[Parsed], None]
) -> Source:
    name, data = request.name, request.data
    if isinstance(data, bytes):
        # A context of its own, or the second copy of each named type would be renamed.
        with binding.create_context() as scratch, loader.parse_bitcode(data, name, scratch) as module:
            data = str(module)
    limits.check_characters(data, name)
    text = without_comments(data)
    limits.check_text(text, name, widths=not request.library)
    text, target_lines = _split_off_target(text)
    triple, layout_text = _read_target(target_lines, name)
    layout = _check_layout(layout_text, name)
    has_lines = debug_lines.has_lines(text)
    text = text if has_lines else debug_lines.without_debug_info(text)
    # The layout goes in before the parser runs, which takes from it each alignment that is not written.
    text = loader.header(layout or GPU_LAYOUT) + text
    module = _parse_as_it_stands(text, name, context)
    if module is None:
        # The first attempt has left its types' names in `context`.
        module = _parse_respelt(text, name, afterwards.enter_context(binding.create_context()))
    elif request.tell_parsed:
        tell(Parsed())
    afterwards.enter_context(module)
    commented = str(module)
    printed = _PRINTED_HEADER.sub("", without_comments(commented))
    moved = _move_allocas(printed)
    source = Source(name, debug_lines.only_lines(moved) if has_lines else moved, triple, layout_text)
    _check_triple(source)
    _check_foreign_pointers(source)
    unchanged = moved == printed and not request.library and not dialect.unknown_intrinsics(commented)
    return replace(source, finished=True) if unchanged and _is_finished(source, module) else source


def _is_finished(source: Source, module: binding.ModuleRef) -> bool:
    """Most IR from clang -O2 and from Triton is, and then LLVM need not parse it a second time."""
    if not is_optimized(source) or needs_session(source):
        return False
    try:
        loader.verify(module, source.name)
        limits.check_accesses(module, source.text, source.name)
    except CompileError:
        return False  # The job reports it, or drops the debug information that is at fault.
    return dialect.respell_intrinsics(source.text) == source.text


def _split_off_target(text: str) -> tuple[str, str]:
    """The text without its `target triple` and `target datalayout`, and those alone, each on its own line."""
    kept: list[str] = []
    found: list[str] = []
    position = quotes = 0
    for match in _TARGET_LINE.finditer(text):
        before = text[position : match.start()]
        quotes += before.count('"')
        if quotes % 2:  # It starts inside a string.
            kept += before, match[0]
        else:
            kept += before, "\n" * match[0].count("\n")
            found += "\n" * before.count("\n"), match[0]
        position = match.end()
    return "".join(kept) + text[position:], "".join(found)


@lru_cache(maxsize=16)
def _read_target(lines: str, name: str) -> tuple[str, str]:
    """LLVM checks the layout's syntax, and brings an old one up to date as it does for bitcode."""
    if not lines:
        return "", ""
    with binding.create_context() as context, loader.parse(f"\n{lines}", name, context) as module:
        try:
            return module.triple, module.data_layout
        except UnicodeDecodeError:
            raise CompileError(f"{name}: the target triple is not UTF-8") from None


def _check_layout(text: str, name: str) -> Layout | None:
    try:
        return stated_layout(text)
    except CompileError as error:
        raise CompileError(f"{name}: {error}; generate the IR for {TRIPLE}") from None


def _parse_as_it_stands(text: str, name: str, context: binding.ContextRef) -> binding.ModuleRef | None:
    # Only parsing tells that `float 0.1` is there, and most input never pays for respelling it.
    if not dialect.is_newer(text):
        with suppress(CompileError):
            return loader.parse(text, name, context)
    return None


def _parse_respelt(text: str, name: str, context: binding.ContextRef) -> binding.ModuleRef:
    code, strings = hide_strings(text)
    code = dialect.declare_marks(dialect.respell_intrinsics(dialect.respell_syntax(code)))
    return loader.parse(restore_strings(code, strings), name, context)


def _move_allocas(printed: str) -> str:
    """Put each alloca in address space 5, and cast it to the flat pointer that its users expect."""
    numbers = count(printed.count("%llvm2amd.private."))

    def moved(match: re.Match[str]) -> str:
        private = f"%llvm2amd.private.{next(numbers)}"
        cast = f"addrspacecast ptr addrspace(5) {private} to ptr"
        return f"\n  {private} = {match[2]}, addrspace(5){match[3]}\n  {match[1]} = {cast}"

    if " = alloca " not in printed:
        return printed
    # A lifetime marker is a hint, and is valid only on the alloca itself.
    return _FLAT_LIFETIME.sub("", _FLAT_ALLOCA.sub(moved, printed))


def _check_triple(source: Source) -> None:
    """A host's triple is a front end's default if there is a kernel for us, and otherwise the wrong file."""
    if source.triple and not source.triple.startswith(_OUR_ARCHITECTURES) and not _KERNEL.search(source.text):
        raise CompileError(
            f"{source.name}: the IR is for {source.triple} and has no amdgpu_kernel function; "
            f"generate it for {TRIPLE}"
        )


def _check_foreign_pointers(source: Source) -> None:
    """x86-64's layout has short pointers in address spaces of its own, which matter only if they are used."""
    for match in _FOREIGN_POINTER.finditer(f"-{source.data_layout}"):
        if f"addrspace({match[1]})" in source.text and f"addrspace({match[1]})" in source.code:
            raise CompileError(
                f"{source.name}: the data layout says {match[0][1:]}, "
                f"but the GPU's pointers in address space {match[1]} have 64 bits"
            )
