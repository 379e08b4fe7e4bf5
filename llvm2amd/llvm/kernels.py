"""Keeps every kernel, whatever its linkage.

Only the host calls a kernel, so LLVM sees no use of one. Its linker and optimiser would drop a kernel
that is `internal` or `linkonce_odr`, or that has no name. Each such kernel gets a linkage that must be kept,
and a name that no other module has taken.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import chain, count

from llvmlite import binding

from llvm2amd.llvm.messages import Source

_DEFINITION = re.compile(r"\ndefine ((?:\w+ )*)[^@\n]*@(\d*)")
_KERNEL_CONVENTIONS = {"amdgpu_kernel", "spir_kernel"}
_KEPT_AS = {
    "private": "external",
    "internal": "external",
    "linkonce": "weak_any",
    "linkonce_odr": "weak_odr",
    "available_externally": "weak_odr",
}
_LOCAL = (binding.Linkage.internal, binding.Linkage.private)


def keep_kernels(sources: Sequence[Source], modules: Sequence[binding.ModuleRef]) -> None:
    """`modules` are `sources`, loaded and not yet linked."""
    for source, module in zip(sources, modules, strict=True):
        if not has_kernels_to_keep(source):
            continue
        taken = {name for other in modules if other is not module for name in _visible_names(other)}
        defined = [function for function in module.functions if not function.is_declaration]
        for function, (words, number) in zip(defined, _heads(source), strict=True):
            if not _may_vanish(words, number):
                continue
            name = f"__unnamed_{number}" if number else _name(function)
            if name and (number or function.linkage in _LOCAL):
                spellings = chain([name], (f"{name}.{suffix}" for suffix in count(1)))
                function.name = next(each for each in spellings if each not in taken)
            function.linkage = _KEPT_AS.get(words[0], function.linkage)


def has_kernels_to_keep(source: Source) -> bool:
    return any(_may_vanish(*head) for head in _heads(source))


def _heads(source: Source) -> list[tuple[list[str], str]]:
    return [(words.split(), number) for words, number in _DEFINITION.findall(source.code)]


def _may_vanish(words: list[str], number: str) -> bool:
    """`words` follow `define`, and `number` stands for the name of a function that has none."""
    return not _KERNEL_CONVENTIONS.isdisjoint(words) and (bool(number) or words[0] in _KEPT_AS)


def _visible_names(module: binding.ModuleRef) -> list[str]:
    return [
        _name(each) for each in (*module.functions, *module.global_variables) if each.linkage not in _LOCAL
    ]


def _name(value: binding.ValueRef) -> str:
    """Empty if it is not UTF-8. Such a name is left as it is, for the reader to refuse."""
    try:
        return str(value.name)
    except UnicodeDecodeError:
        return ""
