"""Selection of the loads that transpose a tile on its way from LDS or global memory.

They are intrinsics with the access, base, index and offset of a load.

    %v = intrinsic amdgcn.ds.read.tr16.b64 %p, 0 (offset 64)   becomes   ds_read_b64_tr_b16 %p offset:64
"""

from __future__ import annotations

from llvm2amd.ir.core import Value
from llvm2amd.ir.machine import WHOLE_WAVE
from llvm2amd.isa.sizes import operand_sizes
from llvm2amd.passes.machine.select.memory import address_of, transfer
from llvm2amd.passes.machine.select.operands import find_opcode, refusal
from llvm2amd.passes.machine.select.selector import Pieces, Selector, selects
from llvm2amd.passes.optimize.splice import access_of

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


@selects(*_OPCODES)
def _load(sel: Selector, value: Value) -> Pieces:
    op = find_opcode(sel, value, _OPCODES[value.name])
    (size,), _ = operand_sizes(op, sel.target.wave_size)
    if sel.size(value.type) != size:
        raise refusal(value, f"gives {32 * size} bits in each of {sel.target.wave_size} lanes")
    result = transfer(sel, address_of(sel, value), op.name.partition("_")[2], access_of(value), [], size)
    sel.out[-1].flags |= WHOLE_WAVE
    return result
