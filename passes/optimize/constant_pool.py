"""Loads rows of f64 constants from memory, where moves would make each again on every pass.

Needs normalised control flow, and fusion to be over, since that reads constants. An f64 constant takes two
moves, and a math function has dozens. A loop with few enough keeps them in SGPRs instead.

    %a = fma.f64 %x, c1, c2                 %row = load (address pool), 0    (32 bytes)
    %b = fma.f64 %x, %a, c3 ...     ->      %a = fma.f64 %x, (part 0 of %row), (part 1 of %row) ...
"""

from __future__ import annotations

from llvm2amd.ir import ops
from llvm2amd.ir.builder import Builder, i32
from llvm2amd.ir.core import Block, Function, Global, Module, Value
from llvm2amd.ir.memory import Access
from llvm2amd.ir.types import CONSTANT, F64, I64, dwords
from llvm2amd.isa.constants import fits_literal, is_inline
from llvm2amd.location import NOWHERE
from llvm2amd.passes.analysis.loops import Loop, LoopNest, loops
from llvm2amd.passes.manager import Context

POOL_PREFIX = "llvm2amd.constants."
_ROW = 8  # constants in the widest scalar load
_FEWEST_IN_BLOCK = 3  # which save five instructions, for the wait
_FEWEST_IN_FUNCTION = 12  # to pay for the pool's address, and for its first miss in the cache
_HELD_BY_LOOP = 24
_CACHE_LINE = 64

Row = tuple[Value, ...]


def pool_constants(function: Function, context: Context) -> bool:
    if function.register_limits.sgprs < context.target.max_sgprs:
        return False
    takes_literals = context.target.has("vop3_literal")
    wanted = [_constants(block, takes_literals) for block in function.blocks]
    if sum(map(len, wanted)) < _FEWEST_IN_FUNCTION:
        return False
    nest = context.analysis(loops, function)
    crowded = _crowded_loops(wanted, nest)
    chosen = [
        (block, constants)
        for block, constants, loop in zip(function.blocks, wanted, nest.innermost, strict=True)
        if len(constants) >= _FEWEST_IN_BLOCK and (loop is None or loop in crowded)
    ]
    if sum(len(constants) for _, constants in chosen) < _FEWEST_IN_FUNCTION:
        return False
    pool = _Pool(function, context.module)
    for block, constants in chosen:
        pool.serve(block, constants)
    function.blocks[0].insts.insert(0, pool.address)
    return True


def _constants(block: Block, takes_literals: bool) -> list[Value]:
    """Those that need registers, in the order of their first uses."""
    operands = [arg for value in block.insts if _computes_doubles(value) for arg in value.args]
    return [
        each
        for each in dict.fromkeys(operands)
        if each.op is ops.CONST
        and each.type is I64
        and not is_inline("f64", each.imm)
        and not (takes_literals and fits_literal("f64", each.imm))
    ]


def _computes_doubles(value: Value) -> bool:
    return value.op.format is F64 and value.op.pure


def _crowded_loops(wanted: list[list[Value]], nest: LoopNest) -> set[Loop]:
    needs: dict[Loop, set[Value]] = {loop: set() for loop in nest.all}
    for constants, innermost in zip(wanted, nest.innermost, strict=True):
        if innermost:
            needs[innermost].update(constants)
    crowded: set[Loop] = set()
    for loop in reversed(nest.all):
        if loop in crowded or len(needs[loop]) > _HELD_BY_LOOP:
            crowded.update([loop, loop.parent or loop])
        elif loop.parent:
            needs[loop.parent] |= needs[loop]
    return crowded


class _Pool:
    def __init__(self, function: Function, module: Module) -> None:
        # The name must not depend on which other functions this process compiles: see `split.py`.
        name, number = f"{POOL_PREFIX}{function.name}.0", 0
        while name in module.globals or name in module.functions:
            number += 1
            name = f"{POOL_PREFIX}{function.name}.{number}"
        self.variable = Global(name, CONSTANT, 0, _CACHE_LINE, b"", constant=True, exported=False)
        module.globals[name] = self.variable
        self.address = Value(ops.ADDRESS, I64, [], name=name)
        self._data = bytearray()
        self._offsets: dict[Row, int] = {}

    def serve(self, block: Block, constants: list[Value]) -> None:
        rows = [tuple(constants[start : start + _ROW]) for start in range(0, len(constants), _ROW)]
        row_of = {each: row for row in rows if len(row) > 1 for each in row}
        loaded: dict[Value, Value] = {}
        values, block.insts = block.insts, []
        b = Builder(block, NOWHERE)
        for value in values:
            if _computes_doubles(value):
                for arg in value.args:
                    if arg in row_of and arg not in loaded:
                        b.origin = value.origin
                        loaded.update(self._load(row_of[arg], b))
                value.args = [loaded.get(arg, arg) for arg in value.args]
            block.insts.append(value)
        self.variable.data, self.variable.size = bytes(self._data), len(self._data)

    def _load(self, row: Row, b: Builder) -> dict[Value, Value]:
        size = 8 << (len(row) - 1).bit_length()
        if row not in self._offsets:
            self._data += bytes(-len(self._data) % size)
            self._offsets[row] = len(self._data)
            self._data += b"".join(each.imm.to_bytes(8, "little") for each in row).ljust(size, b"\0")
        access = Access(CONSTANT, size, size, invariant=True)
        whole = b.emit(ops.LOAD, dwords(size // 4), [self.address, i32(0)], self._offsets[row], access=access)
        return {
            each: b.pair(b.extract(whole, 2 * at), b.extract(whole, 2 * at + 1))
            for at, each in enumerate(row)
        }
