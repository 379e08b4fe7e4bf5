"""What a module says about its target and about how it was made.

These searches are of LLVM's own printing, which has one spelling for everything and escapes each quote in
a string. Those for keywords are of `Source.code`, and start with a space, which no name does.
"""

from __future__ import annotations

import re

from llvm2amd.devlibs.irtext import add_metadata
from llvm2amd.ir import types
from llvm2amd.ir.layout import Layout
from llvm2amd.llvm.messages import Source

DEFAULT_VERSION = 5  # of the code object

_ATTRIBUTE_GROUP = re.compile(r"\nattributes #.*")
_TARGET_CPU = re.compile(r' "target-cpu"="(gfx[^"]*)"')
_TARGET_FEATURES = re.compile(r' "target-features"="([^"]*)"')
_VERSIONED_TRIPLE = re.compile(r"amdgpu(\d+)\.(\w\w)(s?)-")
_DEFINITION = re.compile(r"\ndefine .*")
_UNNAMED_ADDRESS = re.compile(r"\) (?:local_)?unnamed_addr ")
_MODULE_FLAGS = re.compile(r"\n!llvm\.module\.flags = !\{(.*)\}")
_FLAG = re.compile(r'\n(!\d+) = (?:distinct )?!\{i32 \d+, !"([^"]*)", i32 (\d+)\}')
_NARROW_ACCESS = re.compile(r" (?:load|store) (?:<\d+ x )?(?:i8|i16|half|bfloat)\b")
_FP128_NEGATION = re.compile(r" = fneg (?:\w+ )*(?:<\d+ x )?fp128\b")
_MATRIX_INTRINSIC = re.compile(r"@llvm\.amdgcn\.(?:mfma|wmma)\.")
_VECTOR_ELEMENT = re.compile(r"<\d+ x (?:i(\d+)|(half|bfloat|float|double)|ptr(?: addrspace\((\d+)\))?)>")
_FLOATS = {each.text: each for each in (types.F16, types.BF16, types.F32, types.F64)}
_MANY_ACCUMULATORS = 16


def stated_processors(source: Source) -> list[str]:
    """Those in the IR's "target-cpu" attributes, or else in a triple such as `amdgpu9.42-amd-amdhsa`."""
    if names := _TARGET_CPU.findall(_function_attributes(source)):
        return list(dict.fromkeys(names))
    match = _VERSIONED_TRIPLE.match(source.triple)
    return [f"gfx{match[1]}{match[2]}{'-strict' if match[3] else ''}"] if match else []


def stated_features(source: Source) -> set[str]:
    """Every entry of the IR's "target-features" attributes, such as `+cumode`."""
    groups = set(_TARGET_FEATURES.findall(_function_attributes(source)))
    return {feature for group in groups for feature in group.split(",")}


def stated_version(source: Source) -> int | None:
    """The code object version in the IR's module flags, which count in hundreds."""
    match = version_flag(source.text)
    return int(match[3]) // 100 if match else None


def version_flag(text: str) -> re.Match[str] | None:
    """Its third group is the number."""
    return _module_flags(text).get("amdhsa_code_object_version")


def with_version(text: str, version: int) -> str:
    """The module with this code object version as its flag."""
    number = version * 100
    if flag := version_flag(text):
        return f"{text[: flag.start(3)]}{number}{text[flag.end(3) :]}"
    return add_metadata(text, "llvm.module.flags", [f'i32 1, !"amdhsa_code_object_version", i32 {number}'])


def is_optimized(source: Source) -> bool:
    """Whether LLVM's whole middle end has already run on this IR for AMDGPU, as in clang -O2 and in Triton.

    Only that pipeline marks definitions `unnamed_addr` and then infers that they do not recurse, or
    marks tail calls. It stops halfway when the IR is meant for link-time optimisation.
    """
    return (
        source.triple.startswith("amdg")
        and source.layout is not None
        and all(map(_UNNAMED_ADDRESS.search, _DEFINITION.findall(source.code)))
        and (" tail call " in source.code or " norecurse " in "".join(_ATTRIBUTE_GROUP.findall(source.code)))
        and _module_flags(source.text).keys().isdisjoint(("EnableSplitLTOUnit", "ThinLTO"))
    )


def has_unpaired_accumulators(source: Source) -> bool:
    """A second run of the middle end mostly finds nothing, except that it pairs accumulators which were
    optimised for a processor without packed arithmetic.
    """
    code = source.code
    unpaired = code.count(" = phi float ") >= _MANY_ACCUMULATORS
    return unpaired and " = phi <2 x float> " not in code and not _MATRIX_INTRINSIC.search(code)


def moves_narrow_data(source: Source) -> bool:
    return bool(_NARROW_ACCESS.search(source.code))


def negates_fp128(source: Source) -> bool:
    return " fp128" in source.text and bool(_FP128_NEGATION.search(source.code))


def has_padded_elements(source: Source, layout: Layout) -> bool:
    """Whether it has a type such as `<2 x i24>`, whose elements take fewer bytes in a vector than alone."""
    elements = (
        types.integer(int(bits)) if bits else _FLOATS[name] if name else types.pointer(int(space or 0))
        for bits, name, space in set(_VECTOR_ELEMENT.findall(source.code))
    )
    return any(each.bits % 8 == 0 and layout.size(each) * 8 != each.bits for each in elements)


def _function_attributes(source: Source) -> str:
    return "".join(_ATTRIBUTE_GROUP.findall(source.text))


def _module_flags(text: str) -> dict[str, re.Match[str]]:
    """Those that are numbers, by name. A node that `!llvm.module.flags` does not list is no flag."""
    listed = _MODULE_FLAGS.search(text)
    if not listed:
        return {}
    nodes = set(listed[1].split(", "))
    return {flag[2]: flag for flag in _FLAG.finditer(text, listed.end()) if flag[1] in nodes}
