"""What the integer operations of low IR give for constant operands, and how compares relate."""

from __future__ import annotations

import operator
from collections.abc import Callable

from llvm2amd.ir.core import signed
from llvm2amd.ir.low_ops import FLOAT_PREDICATES, FLOATS, INT_PREDICATES, SIGNATURES

Folder = Callable[..., int]

_ORDERS: dict[str, Callable[[int, int], bool]] = {
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
_SIGN_BITS = {"f16": 1 << 15, "f32": 1 << 31, "f64": 1 << 63, "v2f16": 1 << 31 | 1 << 15}


def _signed_compare(order: Callable[[int, int], bool], width: int) -> Folder:
    return lambda a, b: order(signed(a, width), signed(b, width))


def _any_width(width: int) -> dict[str, Folder]:
    folders: dict[str, Folder] = {
        "add": operator.add,
        "sub": operator.sub,
        "mul": operator.mul,
        "shl": lambda a, b: a << b % width,
        "lshr": lambda a, b: a >> b % width,
        "ashr": lambda a, b: signed(a, width) >> b % width,
        "eq": operator.eq,
        "ne": operator.ne,
    }
    for name, order in _ORDERS.items():
        folders[f"u{name}"] = order
        folders[f"s{name}"] = _signed_compare(order, width)
    return {f"{name}.i{width}": folder for name, folder in folders.items()}


def _sign_operations(suffix: str, sign: int) -> dict[str, Folder]:
    return {f"fneg.{suffix}": lambda a: a ^ sign, f"fabs.{suffix}": lambda a: a & ~sign}


# Operands are unsigned bit patterns; the caller cuts the result to its width.
FOLDERS: dict[str, Folder] = {
    **_any_width(32),
    **_any_width(64),
    **dict.fromkeys(("and.i1", "and.i32"), operator.and_),
    **dict.fromkeys(("or.i1", "or.i32"), operator.or_),
    **dict.fromkeys(("xor.i1", "xor.i32"), operator.xor),
    "not.i1": operator.invert,
    "umul24.i32": operator.mul,
    "smul24.i32": operator.mul,
    "umulh.i32": lambda a, b: a * b >> 32,
    "smulh.i32": lambda a, b: signed(a, 32) * signed(b, 32) >> 32,
    "umin.i32": min,
    "umax.i32": max,
    "smin.i32": lambda a, b: min(signed(a, 32), signed(b, 32)),
    "smax.i32": lambda a, b: max(signed(a, 32), signed(b, 32)),
    "abs.i32": lambda a: abs(signed(a, 32)),
    "popcount.i32": int.bit_count,
    "reverse.i32": lambda a: int(f"{a:032b}"[::-1], 2),
    "clz.i32": lambda a: 32 - a.bit_length() if a else -1,
    "ctz.i32": lambda a: (a & -a).bit_length() - 1,
    "ubfe.i32": lambda a, offset, width: a >> offset & (1 << width) - 1,
    "sbfe.i32": lambda a, offset, width: width and signed(signed(a, 32) >> offset & (1 << width) - 1, width),
    "pack.i16": lambda a, b: a & (1 << 16) - 1 | b << 16,
    "umad.i64": lambda a, b, c: a * b + c,
    "smad.i64": lambda a, b, c: signed(a, 32) * signed(b, 32) + c,
}
for _suffix, _sign in _SIGN_BITS.items():
    FOLDERS |= _sign_operations(_suffix, _sign)

_COMMUTING = "add mul umulh smulh umul24 smul24 and or xor smin smax umin umax eq ne fadd fmul"
COMMUTATIVE = frozenset(op for op in SIGNATURES if op.partition(".")[0] in _COMMUTING.split())

_OPPOSITE = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt", "rd": "no", "no": "rd"}
_MIRROR = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}

# The compare that is true exactly when this one is false.
INVERSE = {
    f"{name}.{suffix}": f"{name[:-2]}{_OPPOSITE[name[-2:]]}.{suffix}"
    for name in INT_PREDICATES
    for suffix in ("i32", "i64")
} | {
    f"{name}.{suffix}": f"{'u' if name[0] == 'o' else 'o'}{_OPPOSITE[name[1:]]}.{suffix}"
    for name in FLOAT_PREDICATES
    for suffix in FLOATS
}

# The integer compare that gives the same answer for exchanged operands.
MIRRORED = {
    f"{name}.{suffix}": f"{name[:-2]}{_MIRROR.get(name[-2:], name[-2:])}.{suffix}"
    for name in INT_PREDICATES
    for suffix in ("i32", "i64")
}
