"""The operations of generic IR: LLVM's own, on LLVM's types.

Arithmetic, casts, `fneg`, `select`, `freeze`, `phi`, `extractelement` and `insertelement` have
LLVM's names and operands. Constant expressions are ordinary instructions. The rest:

| op | args | other fields |
|---|---|---|
| const, undef | | `imm` is the bit pattern of a scalar (null is 0); in no block |
| aggregate | constant elements | a vector, array or struct; no args is all zeros; in no block |
| global | | `name` of a variable or function; in no block |
| param | | `imm` is its position, `attrs` its attributes; in `Function.params` |
| icmp, fcmp | a, b | `name` is the predicate |
| shufflevector | a, b | `attrs["mask"]`, with -1 for poison |
| extractvalue | aggregate | `attrs["path"]` |
| insertvalue | aggregate, element | `attrs["path"]` |
| gep | pointer, indices... | the address is pointer + `imm` + sum of index * `attrs["scales"][i]` |
| alloca | count | `imm` is the element's size, `attrs["align"]` |
| load | pointer | `access`; `attrs` may hold range (low, end), noundef, nonnull, align, dereferenceable |
| store | pointer, value | `access` |
| atomicrmw | pointer, value | `access`; `name` is the operation |
| cmpxchg | pointer, expected, new | `access`, with the stronger of the two orderings |
| fence | | `access` |
| intrinsic | arguments | `name` without `llvm.` and type suffixes: `fma`, `amdgcn.ds.bpermute` |
| call | callee, arguments... | `attrs["params"]` holds each argument's attributes |
| asm | inputs | `name` is the text; `attrs` has constraints and sideeffect |
| input | | `name` is one of `abi.INPUTS`, or lds_size |
| frame | | the private address `imm` bytes into the function's stack objects |
| jump, unreachable | | |
| branch | condition | goes to `succs[0]` if true, else `succs[1]` |
| switch | value | `attrs["cases"]` pairs bits with an index into `succs`; the default is `succs[0]` |
| ret | the result, if any | |

`attrs["fpmath"]` is the error allowed to a float operation, in ULPs.
"""

UNPLACED = frozenset({"const", "undef", "aggregate", "global", "param"})
TERMINATORS = frozenset({"jump", "branch", "switch", "ret", "unreachable"})
