"""Selection of the loads that transpose a tile on its way from LDS or global memory.

%v = intrinsic amdgcn.ds.read.tr16.b64 (add.i32 %p, 64)   becomes   ds_read_b64_tr_b16 %p offset:64
"""

from __future__ import annotations

from llvm2amd.ir.core import DISJOINT, Value, signed
from llvm2amd.ir.machine import WHOLE_WAVE
from llvm2amd.ir.memory import Access
from llvm2amd.ir.types import GLOBAL, LDS
from llvm2amd.isa.sizes import operand_sizes
from llvm2amd.passes.machine.select.operands import find_opcode, refusal
from llvm2amd.passes.machine.select.memory import Address, global_address, lds_address, transfer
from llvm2amd.passes.machine.select.selector import Pieces, Selector, constant_of, selects

_OPCODES = {
    "amdgcn.ds.read.tr4.b64": ("ds_read_b64_tr_b4",),
    "amdgcn.ds.read.tr6.b96": ("ds_read_b96_tr_b6",),
    "amdgcn.ds.read.tr8.b64": ("ds_read_b64_tr_b8",),
    "amdgcn.ds.read.tr16.b64": ("ds_read_b64_tr_b16",),
    "amdgcn.ds.load.tr4.b64": ("ds_load_tr4_b64",),
    "amdgcn.ds.load.tr6.b96": ("ds_load_tr6_b96",),
    "amdgcn.ds.load.tr8.b64": ("ds_load_tr8_b64",),
    "amdgcn.ds.load.tr16.b128": ("ds_load_tr16_b128",),
    "amdgcn.global.load.tr4.b64": ("global_load_tr4_b64",),
    "amdgcn.global.load.tr6.b96": ("global_load_tr6_b96",),
    "amdgcn.global.load.tr.b64": ("global_load_tr_b64", "global_load_tr8_b64"),
    "amdgcn.global.load.tr.b128": ("global_load_tr_b128", "global_load_tr16_b128"),
}
_MAX_DEPTH = 4


def _peel_offset(address: Value) -> tuple[Value, int]:
    """An address as a base and a constant."""
    offset = 0
    for _ in range(_MAX_DEPTH):
        adds = address.op in ("add.i32", "add.i64") or (address.op == "or.i32" and address.flags & DISJOINT)
        if not adds or address.args[1].op != "const":
            break
        address, offset = address.args[0], offset + signed(address.args[1].imm, address.type.bits)
    return address, offset


def _global_address(sel: Selector, base: Value, offset: int) -> Address:
    """A uniform base plus a 32-bit index needs no addition, unless the index could be read as negative."""
    if base.op == "add.i64" and not sel.target.has("global_scratch"):
        for uniform, index in (base.args, base.args[::-1]):
            if not uniform.vector and constant_of(sel.of(index)[1:]) == 0:
                return global_address(sel, sel.of(uniform), sel.of(index)[:1], offset)
    return global_address(sel, sel.of(base), (0,), offset)


@selects(*_OPCODES)
def _load(sel: Selector, value: Value) -> Pieces:
    op = find_opcode(sel, value, _OPCODES[value.name])
    (size,), _ = operand_sizes(op, sel.target.wave_size)
    if sel.size(value.type) != size:
        raise refusal(value, f"gives {32 * size} bits in each of {sel.target.wave_size} lanes")
    base, offset = _peel_offset(value.args[0])
    if op.unit == "lds":
        space, address = LDS, lds_address(sel, sel.of(base), offset)
    else:
        space, address = GLOBAL, _global_address(sel, base, offset)
    # Its extent is left unknown, since a lane receives what other lanes' addresses point to.
    result = transfer(sel, address, op.name.partition("_")[2], Access(space), [], size)
    sel.out[-1].flags |= WHOLE_WAVE
    return result
