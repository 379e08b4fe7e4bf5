"""Refuses IR whose 8-bit floats would change meaning.

gfx942 reads fp8 and bf8 in the FNUZ formats, and every other processor in OCP's, with the same intrinsics and
instructions. The byte 0x40 is 1.0 as fp8 on gfx942, and 2.0 on gfx950. Only the processor that a module names
says which its author meant.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from llvm2amd.errors import CompileError
from llvm2amd.llvm.lexical import hide_strings
from llvm2amd.llvm.messages import Source
from llvm2amd.llvm.stated import stated_processors
from llvm2amd.target.processors import PROCESSORS, Target, find_target

# The operations that gfx942 has. The newer ones exist only for OCP's formats.
_OF_EITHER_FORMAT = re.compile(
    r"cvt\.(?:(?:pk\.)?f32\.(?:fp|bf)8|(?:pk|sr)\.(?:fp|bf)8\.f32)"
    r"|(?:mfma\.f32\.(?:16x16x32|32x32x16)|smfmac\.f32\.(?:16x16x64|32x32x32))(?:\.(?:fp|bf)8){2}"
)
_EIGHT_BITS = re.compile(r"8(?<=[._](?:fp|bf)8)")  # as in an operation, and not in the feature "fp8-insts"
_CALLED = re.compile(r"\n  [^@\n]*@llvm\.amdgcn\.([\w.]+)\(")
_ASSEMBLY = re.compile(r' asm (?:\w+ )*"(\d+)"')
_MNEMONIC = re.compile(r"v_(\w+?)(?:_e32|_e64|_sdwa|_dpp)*\b")


def check_fp8_formats(sources: Sequence[Source], target: Target, *, named: bool) -> None:
    """The first source is the main module. `named` is false if neither it nor the caller chose `target`."""
    ours = _format(target.name)
    for source in sources if ours else ():
        if not (operation := _operation_of_either_format(source)):
            continue
        processors = stated_processors(source) or stated_processors(sources[0])
        if not processors and not named:
            raise CompileError(
                f"{source.name} uses {operation}, whose 8-bit floats are FNUZ on gfx942 and OCP elsewhere, "
                "and names no processor. Name the target (-mcpu)"
            )
        for name in processors:
            if (theirs := _format(name)) not in (None, ours):
                raise CompileError(
                    f"{source.name} was made for {name}, where {operation} works on {theirs} 8-bit floats, "
                    f"but on {target.name} it works on {ours} ones. Generate the IR for {target.name}"
                )


@lru_cache(maxsize=64)
def _format(processor: str) -> str | None:
    name = processor.partition(":")[0]
    name = "gfx942" if name in ("gfx940", "gfx941") else name  # its early steppings, which LLVM has dropped
    if name not in PROCESSORS or not find_target(name).has("fp8_conversion"):
        return None
    return "FNUZ" if find_target(name).has("fp8_fnuz") else "OCP"


def _operation_of_either_format(source: Source) -> str | None:
    if not _EIGHT_BITS.search(source.text):
        return None
    code, strings = hide_strings(source.text)
    for name in _CALLED.findall(code):
        if _OF_EITHER_FORMAT.fullmatch(name):
            return f"llvm.amdgcn.{name}"
    for number in _ASSEMBLY.findall(code):
        for name in _MNEMONIC.findall(strings[int(number)]):
            if _OF_EITHER_FORMAT.fullmatch(name.replace("_", ".")):
                return f"v_{name}"
    return None
