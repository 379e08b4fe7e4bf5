"""Write out the loops that go over a wave's lanes.

Needs low IR with divergence marked; leaves it normalised again. An operand that must be scalar but is
divergent, such as a callee or a buffer resource, gets a waterfall loop, which serves one value at a time:

    loop:  %first = readfirstlane %f;  if (%first == %f) { call %first; leave the loop }

A wave reduction becomes a scalar loop over the active lanes. The lanes share one stack pointer, so
such a loop also finds the largest size to allocate, and the highest pointer to restore.
"""

from __future__ import annotations

from collections.abc import Sequence

from llvm2amd.ir import cfg
from llvm2amd.ir.core import Block, Function, UnsupportedError, Value, const, undef
from llvm2amd.ir.types import I1, I32, I64, VOID, Type, dwords
from llvm2amd.passes.manager import Context
from llvm2amd.passes.optimize.normalize import normalize_cfg

_REDUCE = "amdgcn.wave.reduce."
_QUIET_NAN = 0x7FC00000
# Operation: the low operation, and its identity at 32 and at 64 bits.
_REDUCTIONS = {
    **{op: (op, 0, 0) for op in ("add", "sub", "or", "xor", "umax")},
    **{op: (op, -1, -1) for op in ("and", "umin")},
    "min": ("smin", (1 << 31) - 1, (1 << 63) - 1),
    "max": ("smax", 1 << 31, 1 << 63),
    "fadd": ("fadd", 1 << 31, 0),
    "fsub": ("fsub", 0, 0),
    "fmin": ("fmin", _QUIET_NAN, 0),
    "fmax": ("fmax", _QUIET_NAN, 0),
}
_CHOOSERS = {"umin": "ult", "umax": "ugt", "smin": "slt", "smax": "sgt"}


def scalar_operands(value: Value) -> Sequence[int]:
    """The positions of the operands that must be the same in every lane."""
    if value.op == "call":
        return (
            value.attrs.get("inreg", ())
            if value.name
            else (0, *(at + 1 for at in value.attrs.get("inreg", ())))
        )
    if value.name == "amdgcn.s.buffer.load":
        return (0,)
    if ".buffer." not in value.name or value.name.startswith("amdgcn.s."):
        return ()
    if value.name.endswith(".lds"):
        return 0, len(value.args) - 3
    data = 2 if "cmpswap" in value.name else 0 if ".load" in value.name else 1
    return data, len(value.args) - 2


def _moves_stack_pointer(value: Value) -> bool:
    return value.op == "stack_alloc" or (value.op == "intrinsic" and value.name == "stackrestore")


def _needs_loop(value: Value) -> bool:
    if _moves_stack_pointer(value):
        return value.args[0].divergent
    return value.name.startswith(_REDUCE) or any(value.args[at].divergent for at in scalar_operands(value))


class _Writer:
    def __init__(self, block: Block, origin: str) -> None:
        self.block, self.origin = block, origin

    def emit(self, op: str, type: Type, *args: Value, imm: int = 0) -> Value:
        self.block.insts.append(Value(op, type, list(args), imm, origin=self.origin))
        return self.block.insts[-1]

    def intrinsic(self, name: str, type: Type, *args: Value) -> Value:
        value = self.emit("intrinsic", type, *args)
        value.name = f"amdgcn.{name}"
        return value

    def split(self, value: Value) -> list[Value]:
        count = value.type.bits // 32
        return [value] if count == 1 else [self.emit("extract", I32, value, imm=at) for at in range(count)]

    def join(self, pieces: list[Value]) -> Value:
        return pieces[0] if len(pieces) == 1 else self.emit("collect", dwords(len(pieces)), *pieces)

    def phi(self, *args: Value) -> Value:
        self.block.phis.append(Value("phi", args[0].type, list(args), origin=self.origin))
        return self.block.phis[-1]

    def go_to(self, name: str) -> Block:
        block = Block(name)
        cfg.jump(self.block, block)
        self.block = block
        return block


def _waterfall(w: _Writer, value: Value, after: Block) -> Value:
    header = w.go_to("waterfall")
    same: Value | None = None
    for position in [at for at in scalar_operands(value) if value.args[at].divergent]:
        own = w.split(value.args[position])
        first = [w.intrinsic("readfirstlane", I32, piece) for piece in own]
        for pair in zip(own, first, strict=True):
            equal = w.emit("eq.i32", I1, *pair)
            same = w.emit("and.i1", I1, same, equal) if same else equal
        value.args[position] = w.join(first)
    assert same
    body, latch = Block("waterfall.body"), Block("waterfall.latch")
    cfg.branch(header, same, body, latch)
    inner = Value(
        value.op, value.type, value.args, value.imm, value.flags, value.origin, value.name, value.attrs
    )
    body.insts.append(inner)
    cfg.jump(body, latch)
    cfg.branch(latch, same, after, header)
    if value.type is VOID:
        return inner
    w.block = body
    pieces = [inner] if value.type is I1 else w.split(inner)
    w.block = latch
    return w.join([w.phi(undef(piece.type), piece) for piece in pieces])


def _combine(w: _Writer, op: str, a: Value, b: Value) -> Value:
    if op == "fsub":
        op, b = "fadd", w.emit("fneg.f32", I32, b)
    if a.type is I32 or op in ("add", "sub"):
        return w.emit(f"{op}.{'f' if op[0] == 'f' else 'i'}{a.type.bits}", a.type, a, b)
    pairs = list(zip(w.split(a), w.split(b), strict=True))
    if op in _CHOOSERS:
        first = w.emit(f"{_CHOOSERS[op]}.i64", I1, a, b)
        return w.join([w.emit("select", I32, first, *pair) for pair in pairs])
    return w.join([w.emit(f"{op}.i32", I32, *pair) for pair in pairs])


def _reduce(w: _Writer, name: str, operand: Value, wave_size: int, after: Block) -> Value:
    op, *identities = _REDUCTIONS[name]
    mask_type = dwords(wave_size // 32)
    active = w.intrinsic("ballot", mask_type, const(I1, 1))
    loop = w.go_to("reduce")
    lanes, total = w.phi(active), w.phi(const(operand.type, identities[operand.type is I64]))
    lane, *upper = (w.emit("ctz.i32", I32, half) for half in w.split(lanes))
    for count in upper:  # ctz gives -1 for zero
        lane = w.emit("umin.i32", I32, lane, w.emit("or.i32", I32, count, const(I32, 32)))
    result = _combine(w, op, total, w.intrinsic("readlane", operand.type, operand, lane))
    rest = _combine(w, "and", lanes, _combine(w, "sub", lanes, const(mask_type, 1)))
    lanes.args.append(rest)
    total.args.append(result)
    cfg.branch(loop, w.emit(f"ne.i{wave_size}", I1, rest, const(mask_type, 0)), loop, after)
    return result


def _expand(value: Value, block: Block, after: Block, context: Context) -> Value:
    w, wave_size = _Writer(block, value.origin), context.target.wave_size
    if _moves_stack_pointer(value):
        value.args = [_reduce(w, "umax", value.args[0], wave_size, after)]
        after.insts.insert(0, value)
        return value
    if not value.name.startswith(_REDUCE):
        return _waterfall(w, value, after)
    name, type = value.name.removeprefix(_REDUCE), value.attrs["types"][0]
    if name not in _REDUCTIONS or type.bits not in ((32,) if name[0] == "f" else (32, 64)):
        raise UnsupportedError(f"llvm.{value.name} is not supported on {type}", value.origin)
    return _reduce(w, name, value.args[0], wave_size, after)


def write_lane_loops(function: Function, context: Context) -> bool:
    replacements: dict[Value, Value] = {}
    for block in function.blocks:
        found = [
            at
            for at, value in enumerate(block.insts)
            if value.op in ("call", "intrinsic", "stack_alloc") and _needs_loop(value)
        ]
        for at in reversed(found):
            after, value = Block(block.name), block.insts[at]
            block.insts, after.insts = block.insts[:at], block.insts[at + 1 :]
            cfg.move_exit(block, after)
            replacements[value] = _expand(value, block, after, context)
    if not replacements:
        return False
    cfg.sort_blocks(function)
    function.substitute({old: new for old, new in replacements.items() if old is not new})
    normalize_cfg(function, context)
    return True
