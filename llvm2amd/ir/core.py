"""Values, blocks, functions and modules: the SSA form that generic and low IR share.

An instruction is the value it defines. There are no use lists: a pass rewrites a block into a
fresh list, and replaces values in one sweep with `Function.substitute`.
"""

from __future__ import annotations

import builtins
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeVar
from weakref import WeakValueDictionary

from mypy_extensions import mypyc_attr

from llvm2amd.ir import ops
from llvm2amd.ir.attributes import NO_ATTRIBUTES, Attributes
from llvm2amd.ir.details import PLAIN, Assembly, Detail, IntrinsicCall, Known, Parameter
from llvm2amd.ir.memory import Access
from llvm2amd.ir.op import Op
from llvm2amd.ir.types import F32, VOID, Type
from llvm2amd.location import NOWHERE, Location, SourcePlace
from llvm2amd.symbols import Symbol

# Bits of `Value.flags`. Plain ints, because an enum.Flag test costs a hundred times more.
NUW, NSW, EXACT, DISJOINT, NNEG, INBOUNDS = (1 << bit for bit in range(6))
NNAN, NINF, NSZ, ARCP, CONTRACT, AFN, REASSOC = (1 << bit for bit in range(6, 13))
FAST = NNAN | NINF | NSZ | ARCP | CONTRACT | AFN | REASSOC
FLAG_NAMES = {
    **{"fast": FAST, "nuw": NUW, "nsw": NSW, "exact": EXACT, "disjoint": DISJOINT, "nneg": NNEG},
    **{"inbounds": INBOUNDS, "nnan": NNAN, "ninf": NINF, "nsz": NSZ, "arcp": ARCP, "contract": CONTRACT},
    **{"afn": AFN, "reassoc": REASSOC},
}

Kind = TypeVar("Kind", bound=Detail)


@mypyc_attr(weakrefs=True)
class Value:
    """`ir/ops.py` says what each `op` does with the other fields."""

    __slots__ = (
        "__weakref__",
        "access",
        "args",
        "detail",
        "divergent",
        "flags",
        "imm",
        "known",
        "name",
        "op",
        "origin",
        "type",
        "uses",
        "vector",
    )

    def __init__(
        self,
        op: Op,
        type: Type,
        args: list[Value],
        imm: int = 0,
        flags: int = 0,
        origin: Location = NOWHERE,
        name: str = "",
        detail: Detail | None = None,
        access: Access | None = None,
        known: Known | None = None,
    ) -> None:
        # Compiled, the fields lie in this order. Most walks need only the first, which share a cache line.
        self.op = op
        self.args = args
        self.uses = 0  # set by `Function.count_uses`; meaningless on a constant
        self.divergent = False  # set by uniformity: may the lanes of a wave disagree?
        self.vector = False  # set by bank selection: does it live in vector registers?
        self.type = type
        self.imm = imm  # a constant's bits, an index or a byte offset
        self.flags = flags
        self.origin = origin
        self.name = name  # of the symbol or input that it refers to
        self.detail = detail  # may be shared, so replace it and never change it
        self.access = access
        self.known = known

    def detail_of(self, kind: builtins.type[Kind]) -> Kind:
        """The detail, which its operation says is of this class."""
        detail = self.detail
        assert isinstance(detail, kind), f"{self} has no {kind.__name__}"
        return detail

    @property
    def types(self) -> tuple[Type, ...]:
        """LLVM's types of the result and the arguments of an intrinsic or of inline assembly."""
        assert isinstance(self.detail, IntrinsicCall | Assembly)
        return self.detail.types

    @property
    def parameter(self) -> Parameter:
        """The attributes of a `param`."""
        return self.detail_of(Parameter) if self.detail else PLAIN

    def is_removable(self) -> bool:
        """May it be dropped when nothing uses it?"""
        if self.op is ops.ASM:
            return self.type is not VOID and not self.detail_of(Assembly).has_effects
        return self.op.removable and (self.access is None or self.access.simple)

    def __repr__(self) -> str:
        return f"<{self.op} {self.type} {self.name or self.imm}>"


_CONSTANTS: WeakValueDictionary[tuple[Op, Type, int], Value] = WeakValueDictionary()


@lru_cache(maxsize=16384)
def const(type: Type, bits: int) -> Value:
    """The one constant of a scalar type with this bit pattern, kept unsigned in `imm`."""
    bits &= (1 << type.bits) - 1
    return _CONSTANTS.setdefault((ops.CONST, type, bits), Value(ops.CONST, type, [], bits))


@lru_cache(maxsize=256)
def undef(type: Type) -> Value:
    """Stands for poison too."""
    return _CONSTANTS.setdefault((ops.UNDEF, type, 0), Value(ops.UNDEF, type, []))


def constant_offset(pointer: Value) -> tuple[Value, int]:
    """Split a generic address into a base and a number of bytes."""
    offset = 0
    while pointer.op is ops.GEP and len(pointer.args) == 1:
        pointer, offset = pointer.args[0], offset + pointer.imm
    return pointer, offset


def access_of(value: Value) -> Access:
    assert value.access is not None
    return value.access


class Block:
    """A phi's arguments are in the order of `preds`. No two edges join the same two blocks."""

    __slots__ = ("index", "insts", "name", "phis", "preds", "succs", "term")

    def __init__(self, name: str) -> None:
        self.name = name  # for people; it need not be unique
        self.index = 0  # position in the function, kept by `cfg.sort_blocks`
        self.phis: list[Value] = []
        self.insts: list[Value] = []
        self.term = Value(ops.UNREACHABLE, VOID, [])
        self.preds: list[Block] = []
        self.succs: list[Block] = []

    def values(self) -> list[Value]:
        values = self.phis + self.insts
        values.append(self.term)
        return values

    def __repr__(self) -> str:
        return f"<block {self.name}>"


NO_LIMIT = 1 << 16  # more registers than any target has


class RegisterLimits(NamedTuple):
    """What the attributes of a function, and of those that call it, let the compiler use."""

    vgprs: int = NO_LIMIT
    agprs: int = NO_LIMIT
    sgprs: int = NO_LIMIT  # numbered ones
    asm_agprs: tuple[int, int] = (0, 0)  # what inline assembly needs: the least and most among its kernels

    @property
    def tight(self) -> bool:
        """Might the widest load that merging can make find no room?"""
        return self.sgprs < 32 or self.vgprs < 8


@dataclass(eq=False)
class Function:
    """Between passes, every block is reachable and comes after its dominators."""

    name: str
    result: Type = VOID
    params: list[Value] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)  # empty for a declaration
    kernel: bool = False
    exported: bool = True
    attributes: Attributes = NO_ATTRIBUTES
    returned: Parameter = PLAIN  # how its result is extended
    opencl_version: tuple[int, ...] = ()
    source: SourcePlace | None = None  # of its definition
    low: bool = False  # has it been lowered to low IR?
    max_workgroup_size: int = 1024
    required_workgroup_size: tuple[int, int, int] | None = None
    uniform_workgroups: bool = False  # no workgroup at the edge of the grid is partial
    whole_wave: bool = False  # it turns on every lane, also those that did not call it
    full_waves: bool = False  # of a kernel: every wave starts with all its lanes
    inputs: frozenset[str] = frozenset()  # which of `abi.INPUTS` it or its callees need
    callees: tuple[str, ...] = ()  # every defined function that one of its calls may reach directly
    address_taken: bool = False
    calls_foreign: bool = False  # may one of its own calls lead to another relocatable object?
    recursive: bool = False  # may one of its calls lead back to it?
    holds_lanes: bool = False  # has `hold-lanes` left anything for `release-lanes` to look at?
    lds_bytes: int = 0  # of a kernel, its callees' included; at first, only what the IR reserves
    lds_kernel_id: int | None = None  # a kernel's row in the IR's own tables of LDS addresses
    named_barriers: int = 0  # of a kernel, its callees' included
    frame_bytes: int = 0  # the stack objects that `frame` addresses
    frame_align: int = 4
    dynamic_stack: bool = False  # through recursion, an indirect call or an object of variable size
    hidden_offset: int = 0  # of a kernel: where the hidden arguments start in its segment
    register_limits: RegisterLimits = field(default_factory=RegisterLimits)

    def values(self) -> Iterator[Value]:
        for block in self.blocks:
            yield from block.values()

    def denormal_modes(self, type: Type) -> tuple[str, str]:
        """What becomes of denormal results and of denormal inputs: ieee, flush or dynamic."""
        return self.attributes.denormals_f32 if type is F32 else self.attributes.denormals

    def substitute(self, replacements: dict[Value, Value]) -> None:
        """Make every use of a key a use of its value, following chains."""
        if not replacements:
            return
        for old, new in replacements.items():
            if new in replacements:
                chain = [old]
                while new in replacements:
                    chain.append(new)
                    new = replacements[new]
                for link in chain:  # so that no chain is followed twice
                    replacements[link] = new
        for block in self.blocks:
            for value in block.values():
                for operand in value.args:
                    if operand in replacements:
                        value.args = [replacements.get(arg, arg) for arg in value.args]
                        break

    def count_uses(self) -> None:
        values = [value for block in self.blocks for value in block.values()]
        for value in (*self.params, *values):
            value.uses = 0
        for value in values:
            for arg in value.args:
                arg.uses += 1


@dataclass(eq=False)
class Global:
    """A global variable. `pointers` holds (offset, symbol, addend) for each address in `data`."""

    name: str
    space: int
    size: int
    align: int
    data: bytes | None = None  # None is zeros, or no initial value
    pointers: list[tuple[int, str, int]] = field(default_factory=list)
    constant: bool = False
    defined: bool = True
    exported: bool = True  # if it is not defined: may the loader supply it?
    weak: bool = False  # its address is null if nothing defines it
    address: int | None = None  # in LDS, if the IR has fixed it
    holds_barriers: bool = False  # named ones, which take no room in LDS


@dataclass(eq=False)
class Module:
    functions: dict[str, Function] = field(default_factory=dict)
    globals: dict[str, Global] = field(default_factory=dict)
    symbols: dict[str, Symbol] = field(default_factory=dict)  # read only for a relocatable object
    version: int = 5  # of the code object
    printf_formats: list[str] = field(default_factory=list)
    multiplies_matrices: bool = False  # through an intrinsic or in inline assembly
    sets_mode: bool = False  # may it change the rounding or denormal mode as it runs?
    has_lines: bool = False  # does anything in it have a place in the source?
    has_fp128: bool = False
    declares_scopes: bool = False  # if so, an alias scope may hold for only one iteration of a loop
