"""The names of intrinsics: which part is the name, which are hints, and which we refuse."""

from __future__ import annotations

import re
from functools import lru_cache

from llvm2amd.ir.core import UnsupportedError

_TYPE_SUFFIX = re.compile(r"\.(?:(?:[va]\d+)*(?:[ip]\d+|b?f\d+|ppcf128)(?:\.|$)|(?:a\d+)*sl?_).*")
_VECTOR_SUFFIX = re.compile(r"\.v\d+(?:i|b?f)\d+.*")
# These have scalar types in the name proper, and are overloaded on vectors or not at all.
_NAMED_AFTER_TYPES = re.compile(
    r"amdgcn\.(?:cvt|mfma|smfmac|wmma|swmmac|fdot2c?|dot4|add\.m..|pk\.add|ashr\.pk|sat\.pk4)\."
)
_MULTIPLY_24 = re.compile(r"amdgcn\.mul(?:hi)?\.i24")

_VENDORS = "aarch64|arm|bpf|dx|hexagon|loongarch|mips|nvvm|ppc|r600|riscv|s390|spv|ve|wasm|x86|xcore"
_REFUSED = {
    rf"(?:{_VENDORS})\.": "belongs to another target",
    r"amdgcn\.image\.": "is an image intrinsic, and those are not supported",
    r"amdgcn\.(?:interp|exp$|exp\.(?:compr|row)|kill|ps\.live|live\.mask|lds\.(?:param|direct)|init\.exec"
    r"|cs\.chain|(?:soft|strict\.)?wqm(?:$|\.demote))": "is for graphics shaders, which are not supported",
    r"amdgcn\.(?:set\.inactive|(?:strict\.)?wwm|(?:call|init)\.whole\.wave)": (
        "needs whole-wave mode, which is not supported"
    ),
    r"amdgcn\.s\.(?:barrier\.(?:init|join|leave|signal\.var)|get\.named\.barrier|wakeup\.barrier)": (
        "is for named barriers, which are not supported"
    ),
    r"va_(?:start|end|copy)": "needs variadic functions, which are not supported",
    r"(?:eh|coro|gc|experimental\.gc)\.": "is not supported on a GPU",
}
_REFUSED_NAME = re.compile("|".join(f"({pattern})" for pattern in _REFUSED))

# Calls that say something to an optimiser or debugger and do nothing.
DROPPED = re.compile(
    r"assume|donothing|sideeffect|pseudoprobe|fake\.use|var\.annotation|invariant\.end|lifetime\.\w+|dbg\.\w+"
    r"|experimental\.noalias\.scope\.decl|experimental\.convergence\.\w+"
)
# Calls that return their first argument.
IDENTITIES = frozenset(
    {
        *("expect", "expect.with.probability", "ssa.copy", "annotation", "ptr.annotation"),
        *("launder.invariant.group", "strip.invariant.group"),
    }
)


@lru_cache(maxsize=1024)
def intrinsic_name(symbol: str) -> str:
    """`llvm.fma.f32` is `fma`."""
    name = symbol.removeprefix("llvm.")
    if match := _MULTIPLY_24.match(name):
        return match[0]
    name = (_VECTOR_SUFFIX if _NAMED_AFTER_TYPES.match(name) else _TYPE_SUFFIX).sub("", name)
    if match := _REFUSED_NAME.match(name):
        assert match.lastindex
        raise UnsupportedError(f"{symbol} {list(_REFUSED.values())[match.lastindex - 1]}")
    return name
