"""Gives every LDS variable an address, and every kernel its LDS size.

Needs the call graph. Leaves constants in place of the variables. One that a callee uses has the same
address in all the kernels that reach it, so no table is needed; a kernel's own fill the gaps.
Dynamic LDS starts where the kernel's static LDS ends. If that differs between the kernels that reach a
function, it reads the address from the input lds_kernel_id, which a kernel sets to its `lds_bytes`.
IR that LLVM has laid out keeps its addresses, and any other variable goes above what it reserves.

With `@a = [3 x i8]`, `@b = [8 x float]` and `@rest = external [0 x double]`, b is at 0, a at 32, rest at 40.
"""

from __future__ import annotations

from functools import partial

from llvm2amd.errors import CompileError
from llvm2amd.ir import ops
from llvm2amd.ir.core import Function, Global, Module, Value, const
from llvm2amd.ir.intrinsics import table as intrinsics
from llvm2amd.ir.types import I32, LDS, Type
from llvm2amd.passes.analysis.callgraph import reachable
from llvm2amd.passes.generic.builder import rewrite
from llvm2amd.passes.generic.index import find, symbols
from llvm2amd.passes.manager import Context
from llvm2amd.target.occupancy import align_up

Addresses = dict[Global, int]

_WIDEST_ACCESS = 16
_PARTLY_LAID_OUT = "it needs the size of its kernel's LDS, which !llvm.amdgcn.lds.kernel.id does not tell"


def run(module: Module, context: Context) -> bool:
    variables = {name: each for name, each in module.globals.items() if each.space == LDS}
    functions = list(module.functions.values())
    for function in functions:
        if function.kernel and any(param.type.space == LDS for param in function.params):
            function.inputs |= {"dynamic_lds"}
    if not variables and not any(
        f.lds_bytes or find(f, context, intrinsics.GROUPSTATICSIZE) for f in functions
    ):
        return False
    uses = {each: {s: variables[s.name] for s in symbols(each) if s.name in variables} for each in functions}
    reached = {each: reachable(each, module) for each in functions if each.kernel}
    needs = {
        kernel: list(dict.fromkeys(variable for each in callees for variable in uses[each].values()))
        for kernel, callees in reached.items()
    }
    fixed = {each: each.address for each in variables.values() if each.address is not None}
    if any(map(is_dynamic, fixed)) and (loose := _packing_order(list(variables.values()))):
        raise CompileError(f"the IR fixes where dynamic LDS starts, so @{loose[0].name} needs an address too")
    for kernel, needed in needs.items():
        kernel.lds_bytes = max(
            kernel.lds_bytes, _end({each: fixed[each] for each in needed if each in fixed})
        )
    in_callees = [variable for each in functions if not each.kernel for variable in uses[each].values()]
    reserved = max((kernel.lds_bytes for kernel in needs), default=0)
    shared = fixed | _place_shared(list(dict.fromkeys(in_callees)), list(needs.values()), reserved)
    layouts = {kernel: _place_own(kernel, needed, shared, context) for kernel, needed in needs.items()}
    for function in functions:
        sizes = {kernel.lds_bytes for kernel, callees in reached.items() if function in callees}
        _substitute(function, uses[function], layouts.get(function, shared), sizes, context)
    module.globals = {name: each for name, each in module.globals.items() if name not in variables}
    return True


def is_dynamic(variable: Global) -> bool:
    return variable.size == 0


def _alignment(variable: Global) -> int:
    """At least what lets the widest access that fits in the variable be aligned."""
    return max(variable.align, min(1 << (variable.size - 1).bit_length(), _WIDEST_ACCESS))


def _packing_order(variables: list[Global]) -> list[Global]:
    """A sort key. Among variables of equal alignment, those that would leave padding go last."""
    static = (each for each in variables if not is_dynamic(each) and each.address is None)
    return sorted(static, key=lambda each: (-_alignment(each), -each.size % _alignment(each)))


def _end(placed: Addresses) -> int:
    return max((start + each.size for each, start in placed.items()), default=0)


def _first_fit(variable: Global, placed: Addresses, reserved: int) -> int:
    address = align_up(reserved, _alignment(variable))
    for start, end in sorted((start, start + other.size) for other, start in placed.items()):
        if address + variable.size <= start:
            break
        address = max(address, align_up(end, _alignment(variable)))
    return address


def _place_shared(variables: list[Global], needs: list[list[Global]], reserved: int) -> Addresses:
    """Two variables may overlap if no kernel needs both. Those that most kernels need go lowest."""
    users = {each: [needed for needed in needs if each in needed] or [variables] for each in variables}
    placed: Addresses = {}
    for variable in sorted(_packing_order(variables), key=lambda each: -len(users[each])):
        rivals = {other: placed[other] for needed in users[variable] for other in needed if other in placed}
        placed[variable] = _first_fit(variable, rivals, reserved)
    return placed


def _place_own(kernel: Function, needed: list[Global], shared: Addresses, context: Context) -> Addresses:
    placed = {each: shared[each] for each in needed if each in shared}
    for variable in _packing_order([each for each in needed if each not in shared]):
        placed[variable] = _first_fit(variable, placed, kernel.lds_bytes)
    kernel.lds_bytes = max(kernel.lds_bytes, _end(placed))
    if dynamic := [each.align for each in needed if is_dynamic(each)]:
        kernel.lds_bytes = align_up(kernel.lds_bytes, max(dynamic))
        kernel.inputs |= {"dynamic_lds"}
    target = context.target
    if kernel.lds_bytes > target.lds_bytes:
        raise CompileError(
            f"kernel @{kernel.name} needs {kernel.lds_bytes} bytes of LDS, "
            f"and {target.name} has {target.lds_bytes}"
        )
    return placed


def _static_size(
    function: Function, sizes: set[int], prologue: list[Value], context: Context, type: Type
) -> Value:
    if len(sizes) <= 1:
        return const(type, max(sizes, default=0))
    if any(each.lds_kernel_id is not None for each in context.module.functions.values()):
        raise CompileError(f"in function @{function.name}: {_PARTLY_LAID_OUT}")
    prologue.append(Value(ops.INPUT, I32, [], name="lds_kernel_id"))
    if type is not I32:
        prologue.append(Value(ops.INTTOPTR, type, [prologue[-1]]))
    return prologue[-1]


def _substitute(
    function: Function, uses: dict[Value, Global], addresses: Addresses, sizes: set[int], context: Context
) -> None:
    """`sizes` are those of the kernels that reach the function."""
    prologue: list[Value] = []
    static_size = partial(_static_size, function, sizes, prologue, context)
    rewrite(function, find(function, context, intrinsics.GROUPSTATICSIZE), lambda _b, _call: static_size(I32))
    function.substitute(
        {
            symbol: const(symbol.type, addresses[variable])
            if variable in addresses
            else static_size(symbol.type)
            for symbol, variable in uses.items()
        }
    )
    function.blocks[0].insts[:0] = prologue
