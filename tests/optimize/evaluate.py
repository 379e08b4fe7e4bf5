"""Runs low IR for one lane. It shares no arithmetic with the optimiser.

Poison is None. A run that depends on poison has no answer, and raises `Undefined`.
"""

import zlib

from llvm2amd.ir.core import DISJOINT, NSW, NUW
from llvm2amd.ir.details import Mods, ScaledIndex, SecondOffset


class Undefined(Exception):
    pass


def s(bits, width=32):
    bits %= 1 << width
    return bits - (1 << width) * (bits >> width - 1)


def byte(bits, position):
    return bits >> 8 * position & 0xFF


def bitop3(a, b, c, table):
    return sum((table >> ((a >> i & 1) * 4 + (b >> i & 1) * 2 + (c >> i & 1)) & 1) << i for i in range(32))


WRAPPING = {"add": int.__add__, "sub": int.__sub__, "mul": int.__mul__, "shl": int.__lshift__}
ORDERS = {"lt": int.__lt__, "le": int.__le__, "gt": int.__gt__, "ge": int.__ge__}
PLAIN = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "not": lambda a: 1 - a,
    "eq": lambda a, b: a == b,
    "ne": lambda a, b: a != b,
    "umulh": lambda a, b: a * b >> 32,
    "smulh": lambda a, b: s(a) * s(b) >> 32,
    "umin": min,
    "umax": max,
    "smin": lambda *args: min(args, key=s),
    "smax": lambda *args: max(args, key=s),
    "umul24": lambda a, b: (a & 0xFFFFFF) * (b & 0xFFFFFF),
    "smul24": lambda a, b: s(a, 24) * s(b, 24),
    "abs": lambda a: abs(s(a)),
    "popcount": lambda a: bin(a).count("1"),
    "reverse": lambda a: sum((a >> i & 1) << 31 - i for i in range(32)),
    "clz": lambda a: f"{a:032b}".find("1"),
    "ctz": lambda a: f"{a:032b}"[::-1].find("1"),
    "ubfe": lambda a, offset, width: (a >> offset) % (1 << width),
    "sbfe": lambda a, offset, width: s(s(a) >> offset, width),
    "pack": lambda a, b: (a & 0xFFFF) + (b << 16),
    "umad": lambda a, b, c: a * b + c,
    "smad": lambda a, b, c: s(a) * s(b) + c,
    "collect": lambda *parts: sum(part << 32 * i for i, part in enumerate(parts)),
    "llvm": lambda condition: condition,  # a ballot, in a wave of one lane
    "keep": lambda a: a,
    "freeze": lambda a: a,
    "v_mad_u32_u24": lambda a, b, c: PLAIN["umul24"](a, b) + c,
    "v_mad_i32_i24": lambda a, b, c: PLAIN["smul24"](a, b) + c,
    "v_mad_u32": lambda a, b, c: a * b + c,
    "v_lshl_add_u32": lambda a, b, c: (a << b % 32) + c,
    "v_lshl_add_u64": lambda a, b, c: (a << b % 8) + c,
    "v_add_lshl_u32": lambda a, b, c: a + b << c % 32,
    "v_add_co_u32": lambda a, b: a + b,
    "v_sub_co_u32": lambda a, b: a - b,
    "v_add_co_ci_u32": lambda a, b, c: a + b + c,
    "v_sub_co_ci_u32": lambda a, b, c: a - b - c,
    "v_bcnt_u32_b32": lambda a, b: bin(a).count("1") + b,
    "v_mad_u64_u32": lambda a, b, c: a * b + c,
    "v_mad_i64_i32": lambda a, b, c: s(a) * s(b) + c,
    "v_perm_b32": lambda a, b, c: sum(byte(a << 32 | b, byte(c, i)) << 8 * i for i in range(4)),
    "v_dot4_u32_u8": lambda a, b, c: c + sum(byte(a, i) * byte(b, i) for i in range(4)),
    "v_dot4_i32_i8": lambda a, b, c: c + sum(s(byte(a, i), 8) * s(byte(b, i), 8) for i in range(4)),
    "v_dot4_i32_iu8": lambda a, b, c, signs: PLAIN[{3: "v_dot4_i32_i8"}[signs]](a, b, c),
    "v_sub_nc_i32": lambda a, b, clamp: max(min(s(a) - s(b), 2**31 - 1), -(2**31)),
    "v_add3_u32": lambda a, b, c: a + b + c,
    "v_sad_u32": lambda a, b, c: abs(a - b) + c,
    "v_xad_u32": lambda a, b, c: (a ^ b) + c,
    "v_lshl_or_b32": lambda a, b, c: a << b % 32 | c,
    "v_and_or_b32": lambda a, b, c: a & b | c,
    "v_or3_b32": lambda a, b, c: a | b | c,
    "v_xor3_b32": lambda a, b, c: a ^ b ^ c,
    "v_bfe_u32": lambda a, b, c: a >> b % 32 & (1 << c % 32) - 1,
    "v_bfi_b32": lambda a, b, c: a & b | ~a & c,
    "v_alignbit_b32": lambda a, b, c: (a << 32 | b) >> c % 32,
    "v_bitop3_b32": bitop3,
}
for _name, _test in {**ORDERS, "eq": int.__eq__, "ne": int.__ne__}.items():
    PLAIN[f"v_cmp_{_name}_u16"] = lambda a, b, test=_test: test(a & 0xFFFF, b & 0xFFFF)
    PLAIN[f"v_cmp_{_name}_i16"] = lambda a, b, test=_test: test(s(a, 16), s(b, 16))
for _kind, _order in (("u", int), ("i", s)):
    PLAIN |= {
        f"v_min3_{_kind}32": lambda *args, key=_order: min(args, key=key),
        f"v_max3_{_kind}32": lambda *args, key=_order: max(args, key=key),
        f"v_med3_{_kind}32": lambda *args, key=_order: sorted(args, key=key)[1],
        f"v_minmax_{_kind}32": lambda a, b, c, key=_order: max(min(a, b, key=key), c, key=key),
        f"v_maxmin_{_kind}32": lambda a, b, c, key=_order: min(max(a, b, key=key), c, key=key),
    }


def wrapping(value, name, a, b):
    width = value.type.bits
    b = b % width if name == "shl" else b
    exact = WRAPPING[name](a, b)
    if value.flags & NUW and exact >> width:
        return None
    signed_exact = WRAPPING[name](s(a, width), b if name == "shl" else s(b, width))
    return None if value.flags & NSW and signed_exact != s(exact, width) else exact


def compute(value, args):
    name, width = value.op.name.partition(".")[0], value.args[0].type.bits
    if name == "select":
        return None if args[0] is None else args[2 - args[0]]
    if None in args or (value.flags & DISJOINT and args[0] & args[1]):
        return None
    if name in WRAPPING:
        return wrapping(value, name, *args)
    if name in ("lshr", "ashr"):
        return (args[0] if name == "lshr" else s(args[0], width)) >> args[1] % width
    if name == "extract":
        return args[0] >> 32 * value.imm
    if name[1:] in ORDERS:
        return ORDERS[name[1:]](*(s(arg, width) if name[0] == "s" else arg for arg in args))
    return PLAIN[name](*args, *(value.detail.values() if isinstance(value.detail, Mods) else ()))


class Lane:
    """Memory starts out full of bytes that depend on their address. `stored` is what was written."""

    def __init__(self, inputs):
        self.inputs = inputs
        self.values = {}
        self.stored = {}

    def get(self, value):
        if value.op.name == "param":
            return self.inputs[value.imm]
        return value.imm if value.op.name in ("const", "undef") else self.values[value]

    def places(self, value, base, index):
        size, space = value.access.size, value.access.space
        starts = [value.imm, value.detail.offset] if isinstance(value.detail, SecondOffset) else [value.imm]
        index = s(index) * size if isinstance(value.detail, ScaledIndex) else index
        modulus = 1 << value.args[0].type.bits
        return [
            (space, (base + index + at + i) % modulus) for at in starts for i in range(size // len(starts))
        ]

    def access(self, value, args):
        if None in args:
            raise Undefined
        places = self.places(value, *args[:2])
        if value.op.name == "store":
            self.stored.update((place, args[2] >> 8 * i & 0xFF) for i, place in enumerate(places))
            return 0
        data = bytes(self.stored.get(place, zlib.crc32(repr(place).encode()) & 0xFF) for place in places)
        return int.from_bytes(data, "little", signed=value.access.signed)

    def execute(self, value):
        args = [self.get(arg) for arg in value.args]
        if value.op.name == "input":
            result = self.inputs[value.name]
        elif value.op.name in ("load", "store"):
            result = self.access(value, args)
        elif value.op.name == "flag":  # the carry or the borrow
            operands = [self.get(arg) for arg in value.args[0].args]
            exact = compute(value.args[0], operands)
            result = None if exact is None else not 0 <= exact < 1 << 32
        else:
            result = compute(value, args)
        self.values[value] = None if result is None else result % (1 << value.type.bits)

    def run(self, function, max_blocks=200):
        block, previous = function.blocks[0], None
        for _ in range(max_blocks):
            self.values.update([(phi, self.get(phi.args[block.preds.index(previous)])) for phi in block.phis])
            for value in block.insts:
                self.execute(value)
            if not block.succs:
                return self.stored
            taken = self.get(block.term.args[0]) if block.term.args else 1
            if taken is None:
                raise Undefined
            block, previous = block.succs[1 - taken], block
        raise Undefined
