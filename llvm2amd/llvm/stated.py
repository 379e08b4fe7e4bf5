"""What IR text says about its target and about how it was made, found without parsing it."""

from __future__ import annotations

import re

from llvm2amd.llvm.messages import Source

_TARGET_CPU = re.compile(r'"target-cpu"\s*=\s*"gfx([^"]*)"')
_VERSIONED_TRIPLE = re.compile(r'target triple = "amdgpu(\d+)\.(\w\w)-')
_TARGET_FEATURES = re.compile(r'"target-features"\s*=\s*"([^"]*)"')
_DEFINITION = re.compile(r"define .*")
_VERSION_FLAG = re.compile(r'"amdhsa_code_object_version"\s*,\s*i32\s+(\d{1,9})')
_MODULE_FLAGS = re.compile(r"!llvm\.module\.flags\s*=\s*!\{([^}]*)")
_COUNTED_LOOP = re.compile(r"icmp [a-z ]+ i\d+ %[\w.]+, [1-9]\d*\b.*\n  br i1 .*!llvm\.loop")
_NARROW_ACCESS = re.compile(r"(?:load|store) (?:<\d+ x )?(?:i8|i16|half|bfloat)\b")
_WIDE_ELEMENT = re.compile(r"<\s*\d+\s+x\s+i(\d{2,4})\s*>")
_MANY_ACCUMULATORS = 16
_NODE = re.compile(r"!\d+")
_NODE_HEAD_LENGTH = 80  # ample for the `!0 = distinct !{i32 1, !` in front of a flag's name


def stated_processor(source: Source) -> str | None:
    """The processor in the IR's "target-cpu" attributes, or in a triple such as `amdgpu9.42-amd-amdhsa`."""
    match = _TARGET_CPU.search(source.text) or _VERSIONED_TRIPLE.search(source.text)
    return "gfx" + "".join(match.groups()) if match else None


def stated_features(source: Source) -> set[str]:
    """Every entry of the IR's "target-features" attributes, such as `+cumode`."""
    return {feature for group in _TARGET_FEATURES.findall(source.text) for feature in group.split(",")}


def stated_version(source: Source) -> int | None:
    """The code object version in the IR's module flags, which count in hundreds."""
    match = version_flag(source.text)
    return int(match[1]) // 100 if match else None


def version_flag(text: str) -> re.Match[str] | None:
    """Its group is the number. A node that `!llvm.module.flags` does not list is no flag."""
    listed = {node for nodes in _MODULE_FLAGS.findall(text) for node in _NODE.findall(nodes)}
    for match in _VERSION_FLAG.finditer(text):
        earlier = _NODE.findall(text, match.start() - _NODE_HEAD_LENGTH, match.start())
        if earlier and earlier[-1] in listed:
            return match
    return None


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


def gains_from_more_optimization(source: Source, pairs_floats: bool) -> bool:
    """A second run of the middle end mostly finds nothing, except for these two.

    It unrolls a counted loop that the first run shrank, and pairs accumulators that were optimised for a
    processor without packed arithmetic.
    """
    text = source.text
    unpaired = pairs_floats and text.count("phi float") >= _MANY_ACCUMULATORS
    unpaired = unpaired and not any(mark in text for mark in ("phi <2 x float>", ".mfma.", ".wmma."))
    return unpaired or ("!llvm.loop" in text and bool(_COUNTED_LOOP.search(text)))


def moves_narrow_data(source: Source) -> bool:
    return bool(_NARROW_ACCESS.search(source.text))


def has_padded_elements(source: Source) -> bool:
    """Whether it has a type such as `<2 x i24>`, whose elements take fewer bytes in a vector than alone."""
    widths = map(int, _WIDE_ELEMENT.findall(source.text))
    return any(bits % 8 == 0 and bits.bit_count() > 1 for bits in widths)


def has_debug_info(source: Source) -> bool:
    return "!DILocation(" in source.text
