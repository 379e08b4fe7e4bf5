"""The operations of generic IR: LLVM's own, on LLVM's types.

Arithmetic, casts, `fneg`, `select`, `freeze`, `phi`, `extractelement` and `insertelement` have
LLVM's names and operands. Constant expressions are ordinary instructions. The rest:

| op | args | other fields |
|---|---|---|
| const, undef | | `imm` is the bit pattern of a scalar (null is 0); in no block |
| aggregate | constant elements | a vector, array or struct; no args is all zeros; in no block |
| global | | `name` of a variable or function, and `attrs["address"]` if the IR fixes it; in no block |
| param | | `imm` is its position, `attrs` its attributes; in `Function.params` |
| icmp, fcmp | a, b | `name` is the predicate |
| shufflevector | a, b | `attrs["mask"]`, with -1 for poison |
| extractvalue | aggregate | `attrs["path"]` |
| insertvalue | aggregate, element | `attrs["path"]` |
| gep | pointer, indices... | the address is pointer + `imm` + sum of index * `attrs["scales"][i]` |
| alloca | count | `imm` is the element's size, `attrs["align"]` |
| load | pointer | `access`; `attrs` may hold range (low, end) and align |
| store | pointer, value | `access` |
| atomicrmw | pointer, value | `access`; `name` is the operation |
| cmpxchg | pointer, expected, new | `access`, with the stronger of the two orderings |
| fence | | `access` |
| intrinsic | arguments | `name` without `llvm.` and type suffixes: `fma`, `amdgcn.ds.bpermute` |
| call | callee, arguments... | `attrs["params"]` holds each argument's attributes |
| asm | inputs | `name` is the text; `attrs` has constraints and sideeffect |
| input | | `name` is one of `abi.INPUTS`, or preload with `imm` counting the dwords |
| frame | | the private address `imm` bytes into the function's stack objects |
| jump, unreachable | | |
| branch | condition | goes to `succs[0]` if true, else `succs[1]` |
| switch | value | `attrs["cases"]` pairs bits with an index into `succs`; the default is `succs[0]` |
| ret | the result, if any | |

`attrs["fpmath"]` is the error allowed to a float operation, in ULPs.

The attributes of a parameter, argument or result are noalias, readonly, readnone, writeonly, inreg,
signext and zeroext (True), align, range, and byval and byref (a type). A call keeps its result's in
`attrs`; a function keeps signext or zeroext in `Function.attrs["return"]`. A range may wrap, and on a
vector it holds for each element.

An intrinsic's `attrs` also has memory, the text inside the `memory(...)` that LLVM declares; it is
absent if it may do anything. Its metadata arguments are not in `args` but, as strings, in
`attrs["metadata"]`. It has `attrs["params"]` only if some argument has attributes.

A gep's `imm` is signed, and its indices are sign-extended or truncated to the pointer's width. If
its type is a vector, scalar arguments stand for every element. NSW is LLVM's nusw.
A fence's `access.space` is FLAT to order all memory, or else GLOBAL or LDS. An atomic's `attrs`
has each of LLVM's `amdgpu.*` metadata names that it carries, and not_private.
"""

from llvm2amd.ir import core
from llvm2amd.ir.types import LDS, PRIVATE, REGION

UNPLACED = frozenset({"const", "undef", "aggregate", "global", "param"})
TERMINATORS = frozenset({"jump", "branch", "switch", "ret", "unreachable"})
BINARY = frozenset(
    {
        *("add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor"),
        *("fadd", "fsub", "fmul", "fdiv", "frem"),
    }
)
CASTS = frozenset(
    {
        *("trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"),
        *("ptrtoint", "inttoptr", "bitcast", "addrspacecast"),
    }
)
ACCESSES = ("atomicrmw", "cmpxchg", "load", "store")  # the address is `args[0]`

FLAG_NAMES = {
    "fast": core.FAST,
    "nuw": core.NUW,
    "nsw": core.NSW,
    "exact": core.EXACT,
    "disjoint": core.DISJOINT,
    "nneg": core.NNEG,
    "inbounds": core.INBOUNDS,
    "nnan": core.NNAN,
    "ninf": core.NINF,
    "nsz": core.NSZ,
    "arcp": core.ARCP,
    "contract": core.CONTRACT,
    "afn": core.AFN,
    "reassoc": core.REASSOC,
}


def null_pointer(space: int) -> int:
    """What a cast turns a flat null into. Address 0 is valid in the 32-bit segments."""
    return (1 << 32) - 1 if space in (LDS, PRIVATE, REGION) else 0
