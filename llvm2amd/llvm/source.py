"""Every kind of input that `compile` takes, turned into text; and what that text says about its target."""

from __future__ import annotations

import os
import re
import sys

from llvm2amd.errors import CompileError
from llvm2amd.llvm.limits import MAX_INPUT_BYTES, check_size
from llvm2amd.llvm.messages import Bitcode, Source
from llvm2amd.llvm.pool import borrow_worker, text_of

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
_TARGET_CPU = re.compile(r'"target-cpu"\s*=\s*"gfx([^"]*)"')
_VERSIONED_TRIPLE = re.compile(r'target triple = "amdgpu(\d+)\.(\w\w)-')
_TARGET_FEATURES = re.compile(r'"target-features"\s*=\s*"([^"]*)"')
_DEFINITION = re.compile(r"define .*")
_VERSION_FLAG = re.compile(r'"amdhsa_code_object_version"\s*,\s*i32\s+(\d{1,9})')


def read_source(ir: object, name: str = "<input>") -> Source:
    """`ir` as text. A file gives its own name to the result."""
    if isinstance(ir, Source):
        return ir
    if isinstance(ir, os.PathLike):
        return _from_bytes(_read_file(ir), os.fsdecode(ir))
    if isinstance(ir, bytes | bytearray | memoryview):
        return _from_bytes(bytes(ir), name)
    if isinstance(ir, str) and _LOOKS_LIKE_A_PATH.fullmatch(ir):
        raise CompileError(f"a str is taken as IR text; to compile a file, pass pathlib.Path({ir!r})")
    if isinstance(ir, str) or _is_llvmlite_module(ir):
        text = str(ir).removeprefix("\ufeff")
        check_size(len(text), name)
        return Source(name, text)
    raise CompileError(
        f"cannot compile a {type(ir).__name__}: pass IR text, bitcode, a Path or an llvmlite module"
    )


def stated_processor(source: Source) -> str | None:
    """The processor in the IR's "target-cpu" attributes, or in a triple such as `amdgpu9.42-amd-amdhsa`."""
    match = _TARGET_CPU.search(source.text) or _VERSIONED_TRIPLE.search(source.text)
    return "gfx" + "".join(match.groups()) if match else None


def stated_features(source: Source) -> set[str]:
    """Every entry of the IR's "target-features" attributes, such as `+cumode`."""
    return {feature for group in _TARGET_FEATURES.findall(source.text) for feature in group.split(",")}


def stated_version(source: Source) -> int | None:
    """The code object version in the IR's module flags, which count in hundreds."""
    match = _VERSION_FLAG.search(source.text)
    return int(match[1]) // 100 if match else None


def is_optimized(source: Source) -> bool:
    """Whether LLVM's whole middle end has already run on this IR for AMDGPU, as in clang -O2 and in Triton.

    Only that pipeline marks definitions `unnamed_addr` and infers that they do not recurse. It stops
    halfway when the IR is meant for link-time optimisation.
    """
    text = source.text
    definitions = _DEFINITION.findall(text)
    return (
        all("unnamed_addr" in line for line in definitions)
        and all(mark in text for mark in ('target triple = "amdg', 'target datalayout = "e', " norecurse "))
        and not any(mark in text for mark in ('!"EnableSplitLTOUnit"', '!"ThinLTO"'))
    )


def has_debug_info(source: Source) -> bool:
    return "!DILocation(" in source.text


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


def _from_bytes(data: bytes, name: str) -> Source:
    check_size(len(data), name)
    if data.startswith(_BITCODE_MAGICS):
        with borrow_worker() as worker:
            answer = worker.ask(Bitcode(name, data), f"{name} (bitcode, perhaps damaged)")
        return Source(name, text_of(answer))
    for magic, description in _OTHER_FORMATS.items():
        if data.startswith(magic):
            raise CompileError(f"{name}: expected LLVM IR or bitcode, but this is {description}")
    try:
        return Source(name, data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CompileError(f"{name}:{line}: the input is neither bitcode nor UTF-8 text") from None
