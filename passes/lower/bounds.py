"""A glance at how many bits a low value needs. The optimiser's known bits look much further."""

from __future__ import annotations

from llvm2amd.ir.core import Value, signed

_DEPTH = 3


def shift_of(value: Value) -> tuple[Value, int]:
    """Where the low bits of an i32 come from: (x, n) if it is x shifted right by a constant n."""
    if value.op == "lshr.i32" and value.args[1].op == "const":
        return value.args[0], value.args[1].imm & 31
    return value, 0


def unsigned_bits(value: Value, depth: int = _DEPTH) -> int:
    """All the bits from this position up are zero."""
    op, args, width = value.op, value.args, value.type.bits
    if op == "const":
        return value.imm.bit_length()
    if "range" in value.attrs:
        return int(value.attrs["range"][1] - 1).bit_length()
    if op == "load" and value.access and not value.access.signed:
        return 8 * value.access.size
    if op == "ubfe.i32":
        return args[2].imm
    if not depth:
        return width
    if op in ("and.i32", "umin.i32"):
        return min(unsigned_bits(arg, depth - 1) for arg in args)
    if op in ("or.i32", "xor.i32", "umax.i32", "select"):
        return max(unsigned_bits(arg, depth - 1) for arg in args[-2:])
    if op in ("lshr.i32", "lshr.i64"):
        amount = args[1].imm % width if args[1].op == "const" else 0
        return max(unsigned_bits(args[0], depth - 1) - amount, 0)
    if op == "collect":
        for index in reversed(range(len(args))):
            if bits := unsigned_bits(args[index], depth - 1):
                return 32 * index + bits
        return 0
    return width


def signed_bits(value: Value, depth: int = _DEPTH) -> int:
    """It is the sign extension of this many bits."""
    op, args, width = value.op, value.args, value.type.bits
    if op == "const":
        number = signed(value.imm, width)
        return max(number, ~number).bit_length() + 1
    if op == "sbfe.i32":
        return args[2].imm
    if op in ("ashr.i32", "ashr.i64") and args[1].op == "const":
        return width - args[1].imm % width
    if depth and op in ("smin.i32", "smax.i32", "select"):
        return max(signed_bits(arg, depth - 1) for arg in args[-2:])
    if depth and op == "collect" and width == 64 and _is_sign_of(args[1], args[0]):
        return signed_bits(args[0], depth - 1)
    return min(unsigned_bits(value, depth) + 1, width)


def _is_sign_of(high: Value, low: Value) -> bool:
    return (
        high.op == "ashr.i32" and high.args[0] is low and (high.args[1].op, high.args[1].imm) == ("const", 31)
    )
