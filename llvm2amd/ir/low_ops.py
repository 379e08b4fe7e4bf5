"""The operations of low IR, which instruction selection reads.

A type is only a size: i1, i32, i64, or `dwords(n)`. What the bits mean is part of the operation,
so there are no bitcasts. A value of fewer than 32 bits sits in the low bits of an i32, and the rest
is undefined. Only `const` (i1, i32 or i64), `undef` and `param` stand outside blocks.

Besides `SIGNATURES`:

| op | args | meaning |
|---|---|---|
| collect | i32... | the tuple of them, first in the lowest bits |
| extract | tuple | its dword `imm` |
| pick | tuple, i32 | its dword at that index; poison if there is none |
| put | tuple, i32, i32 | the tuple with the last argument at that index |
| select | i1, a, b | on i1 or i32 |
| phi | | on i1, i32 or i64 |
| v_* | the opcode's sources | any pure vector ALU opcode of the target, by canonical name. |
| | | `attrs["mods"]` are its modifiers. If it is tied, the old value comes last. |
| | | A lane mask is an i1, as a source or as the result |
| flag | v_* | the lane mask that the opcode writes beside its result |
| load | base, index | from base + zext(index) + `imm`; 1, 2, 4, 8, 12 or 16 bytes, by `access`. |
| | | The i32 index is 0 outside global and constant memory, and the base is |
| | | an i32 in LDS and private memory. Narrow loads extend to 32 bits. |
| | | A uniform invariant load may also have 32 or 64 bytes |
| store | base, index, value | likewise |
| atomic | base, index, value | `name` is the opcode's suffix (add_u32, swap_b64, pk_add_f16, ...) |
| | | cmpswap_b32 and cmpswap_b64 take the expected value last |
| fence | | by `access` |
| input | | as in generic IR |
| address | | the i64 address of the symbol `name`, plus `imm` |
| frame | | as in generic IR |
| stack_alloc | bytes | the address of that much new stack, aligned to `imm` |
| intrinsic | as in LLVM | what crosses lanes or has effects: `amdgcn.*`, `trap`, `stacksave`, ... |
| | | A struct result is one tuple of its fields' dwords |
| asm | inputs | as in generic IR; `attrs["types"]` has the outputs' and inputs' LLVM types, |
| | | and the result is one tuple of the outputs' dwords |
| call | (callee), i32... | of `name`, or of the i64 first argument if `name` is empty. |
| | | Arguments, `param`s and `ret` operands are single dwords in ABI order; |
| | | `attrs["inreg"]` lists the positions passed in SGPRs |
| freeze | i32 or i64 | a copy through which flags and ranges promise nothing; gone before selection |
| keep | value | a copy that each lane keeps after it leaves the loop |
| jump, branch, ret, unreachable | | as in generic IR |

`attrs["range"]` is (low, end) on any i32 or i64 value, and `attrs["align"]` is known of a pointer.
"""

from __future__ import annotations

from llvm2amd.ir.core import Value
from llvm2amd.ir.types import I1, I32, I64, Type

INT_PREDICATES = ("eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge")
FLOAT_PREDICATES = (
    *("oeq", "one", "olt", "ole", "ogt", "oge", "ord"),
    *("ueq", "une", "ult", "ule", "ugt", "uge", "uno"),
)
FLOATS = {"f16": I32, "f32": I32, "f64": I64}
PACKED_FLOATS = {"v2f16": I32, "v2f32": I64}  # v2f32 needs the feature packed_f32


def _each(names: str, suffix: str, *signature: Type) -> dict[str, tuple[Type, ...]]:
    return {f"{name}.{suffix}": signature for name in names.split()}


# Operation: (result, arguments...). Shift amounts count modulo the width.
SIGNATURES: dict[str, tuple[Type, ...]] = {
    **_each("and or xor", "i1", I1, I1, I1),
    **_each("not", "i1", I1, I1),
    **_each("add sub mul umulh smulh and or xor shl lshr ashr", "i32", I32, I32, I32),
    **_each("smin smax umin umax", "i32", I32, I32, I32),
    **_each("umul24 smul24", "i32", I32, I32, I32),  # a mul whose operands are known to fit 24 bits
    **_each("abs popcount reverse clz ctz", "i32", I32, I32),  # clz and ctz give -1 for zero
    **_each("ubfe sbfe", "i32", I32, I32, I32, I32),  # value, constant offset, constant width < 32
    **_each("pack", "i16", I32, I32, I32),  # the low halves of two values, the first lowest
    **_each("add sub mul", "i64", I64, I64, I64),
    **_each("shl lshr ashr", "i64", I64, I64, I32),
    **_each("umad smad", "i64", I64, I32, I32, I64),  # extend(a) * extend(b) + c
    **_each(" ".join(INT_PREDICATES), "i32", I1, I32, I32),
    **_each(" ".join(INT_PREDICATES), "i64", I1, I64, I64),
}
for _name, _type in (FLOATS | PACKED_FLOATS).items():
    SIGNATURES |= _each("fneg fabs", _name, _type, _type)  # these touch only the sign bits
    SIGNATURES |= _each("fadd fmul", _name, _type, _type, _type)
    SIGNATURES |= _each("fma", _name, _type, _type, _type, _type)
for _name, _type in FLOATS.items():
    SIGNATURES |= _each("fmin fmax", _name, _type, _type, _type)  # as the hardware treats NaNs
    SIGNATURES |= _each(" ".join(FLOAT_PREDICATES), _name, I1, _type, _type)

_PURE = frozenset(
    {
        *SIGNATURES,
        "collect",
        "extract",
        "pick",
        "put",
        "select",
        "flag",
        "input",
        "address",
        "frame",
        "freeze",
    }
)


def is_pure(op: str) -> bool:
    """Does the result depend on the lane's own arguments alone, with no other effect?"""
    return op in _PURE or op.startswith("v_")


def is_removable(value: Value) -> bool:
    """May it be dropped when nothing uses it?"""
    if value.op == "load":
        return value.access is not None and value.access.simple
    return is_pure(value.op) or value.op in ("phi", "keep") or "removable" in value.attrs
