"""Every kind of input that `compile` takes, turned into a `Source`."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable

from llvm2amd.errors import CompileError
from llvm2amd.llvm.forecast import is_worth_a_guess
from llvm2amd.llvm.limits import MAX_INPUT_BYTES, check_size
from llvm2amd.llvm.messages import Read, Source
from llvm2amd.llvm.pool import ask

_BITCODE_MAGICS = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")  # bare, and in a wrapper
_OTHER_FORMATS = {
    b"\x7fELF": "an ELF file",
    b"__CLANG_OFFLOAD_BUNDLE__": "an offload bundle (clang writes plain IR with --offload-device-only)",
    b"\x1f\x8b": "a gzip file",
    b"\xff\xfe": "UTF-16 text (save it as UTF-8)",
    b"\xfe\xff": "UTF-16 text (save it as UTF-8)",
}
_LLVMLITE_MODULES = {"llvmlite.ir": "Module", "llvmlite.binding": "ModuleRef"}
_LOOKS_LIKE_A_PATH = re.compile(r"[^\n;\"]{1,4096}\.(ll|bc)")


def read_source(ir: object, name: str = "<input>", meanwhile: Callable[[], object] | None = None) -> Source:
    """`ir`, parsed by LLVM, during which `meanwhile` is called. A file gives its own name to the result."""
    return ir if isinstance(ir, Source) else _parse(_request(ir, name), meanwhile)


def read_guessing(
    ir: object,
    meanwhile: Callable[[], object],
    guess: Callable[[str, str], None],
    when_parsed: Callable[[], None],
) -> Source:
    """As `read_source`. If the text looks as LLVM would print it, `guess` is given it and its name."""
    if isinstance(ir, Source):
        return ir
    name, text, *_ = request = _request(ir, "<input>")
    if not isinstance(text, str) or not is_worth_a_guess(text):
        return _parse(request, meanwhile)

    def both() -> None:
        meanwhile()
        guess(text, name)

    request = Read(name, text, tell_parsed=True)
    return ask(request, Source, name, meanwhile=both, listen=lambda _: when_parsed())


def read_library(ir: object, name: str = "<input>") -> Source:
    """As `read_source`, for a module of which only a part may be compiled."""
    return ir if isinstance(ir, Source) else _parse(_request(ir, name)._replace(library=True))


def _parse(request: Read, meanwhile: Callable[[], object] | None = None) -> Source:
    subject = request.name + " (bitcode, perhaps damaged)" * isinstance(request.data, bytes)
    return ask(request, Source, subject, meanwhile=meanwhile)


def _request(ir: object, name: str) -> Read:
    if not isinstance(ir, str):
        if isinstance(ir, os.PathLike):
            return _from_bytes(_read_file(ir), str(os.fsdecode(ir)))  # a message takes no subclass
        if isinstance(ir, bytes | bytearray | memoryview):
            return _from_bytes(bytes(ir), name)
    elif "\n" not in ir and _LOOKS_LIKE_A_PATH.fullmatch(ir):
        raise CompileError(f"a str is taken as IR text; to compile a file, pass pathlib.Path({ir!r})")
    if isinstance(ir, str) or _is_llvmlite_module(ir):
        text = str(ir).removeprefix("\ufeff")
        check_size(len(text), name)
        return Read(name, text)
    raise CompileError(
        f"cannot compile a {type(ir).__name__}: pass IR text, bitcode, a Path or an llvmlite module"
    )


def _is_llvmlite_module(ir: object) -> bool:
    # Whoever holds such a module has imported its class, so we need not load LLVM to ask.
    return any(
        isinstance(ir, getattr(sys.modules[module], name))
        for module, name in _LLVMLITE_MODULES.items()
        if module in sys.modules
    )


def _read_file(path: os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(MAX_INPUT_BYTES + 1)
    except OSError as error:
        raise CompileError(f"cannot read {os.fsdecode(path)}: {error.strerror}") from None


def _from_bytes(data: bytes, name: str) -> Read:
    check_size(len(data), name)
    if data.startswith(_BITCODE_MAGICS):
        return Read(name, data)
    for magic, description in _OTHER_FORMATS.items():
        if data.startswith(magic):
            raise CompileError(f"{name}: expected LLVM IR or bitcode, but this is {description}")
    try:
        return Read(name, data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CompileError(f"{name}:{line}: the input is neither bitcode nor UTF-8 text") from None
