"""The public `llvm2amd.Pass`: a user's pass, and the checked edits that it may make. See docs/passes.md.

It sees generic IR, the one form that stays close to LLVM's. Edits take effect when the pass returns,
so it can walk the function while it makes them, and the result is always verified.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass

from llvm2amd.errors import CompileError, InternalError
from llvm2amd.ir.core import Function, Module, Value, const
from llvm2amd.ir.generic_ops import BINARY, CASTS, TERMINATORS
from llvm2amd.ir.printer import format_symbol
from llvm2amd.ir.reader.syntax import TypeTable
from llvm2amd.ir.types import MAX_VALUE_BYTES, Type
from llvm2amd.ir.verifier import verify_function
from llvm2amd.passes import manager
from llvm2amd.target.processors import Target

# These mean the same wherever the pass runs. An address-space cast may need an input of the kernel.
_OPERATIONS = (BINARY | CASTS | {"fneg", "select", "freeze", "icmp", "fcmp"}) - {"addrspacecast"}
_ORDERS = ("eq", "ne", "gt", "ge", "lt", "le")
_PREDICATES = {
    "icmp": ("eq", "ne", *(sign + order for sign in "us" for order in _ORDERS[2:])),
    "fcmp": ("ord", "uno", *(nans + order for nans in "ou" for order in _ORDERS)),
}


class Editor:
    """Changes one function. A type is another value's `type`, or LLVM's spelling of one."""

    def __init__(self, function: Function, target: Target) -> None:
        self.target = target
        self._function = function
        self._anchors = {value: value for value in function.values()}  # the original that each follows
        self._inserted: dict[Value, list[Value]] = defaultdict(list)
        self._replacements: dict[Value, Value] = {}

    def constant(self, type: Type | str, bits: int) -> Value:
        """The integer or floating-point constant with this bit pattern."""
        type = _type(type)
        if type.kind not in ("int", "float"):
            raise ValueError(f"a constant must be of an integer or floating-point type, not {type}")
        if not isinstance(bits, int) or not -(1 << type.bits - 1) <= bits < 1 << type.bits:
            raise ValueError(f"{bits!r} is not a bit pattern of {type}")
        return const(type, bits)

    def insert(self, op: str, type: Type | str, *args: Value, after: Value, name: str = "") -> Value:
        """A new instruction, placed after `after` and whatever has been inserted there before."""
        if op not in _OPERATIONS:
            raise ValueError(f"{op!r} cannot be inserted; these can: {', '.join(sorted(_OPERATIONS))}")
        if name not in _PREDICATES.get(op, ("",)):
            raise ValueError(f"{name!r} is not a predicate of {op}")
        if after not in self._anchors or after.op in TERMINATORS:
            raise ValueError("`after` must be an instruction of this function, and not a terminator")
        if not all(isinstance(arg, Value) for arg in args):
            raise TypeError("each operand must be a value; Editor.constant makes one of a number")
        value = Value(op, _type(type), list(args), origin=after.origin, name=name)
        anchor = self._anchors[value] = self._anchors[after]
        self._inserted[anchor].append(value)
        return value

    def replace(self, old: Value, new: Value) -> None:
        """Make the uses of an instruction use `new`, except those that were inserted after it."""
        if old not in self._anchors:
            raise ValueError("only an instruction of this function can be replaced")
        if new.type is not old.type:
            raise ValueError(f"a value of type {old.type} cannot be replaced by one of type {new.type}")
        self._replacements[old] = new

    def _apply(self) -> bool:
        if not self._inserted and not self._replacements:
            return False
        inserted, replacements = self._inserted, self._replacements
        for block in self._function.blocks:
            first = [value for phi in block.phis for value in inserted[phi]]
            block.insts = first + [value for inst in block.insts for value in (inst, *inserted[inst])]
        for value, anchor in self._anchors.items():
            kept = None if value is anchor else anchor
            value.args = [arg if arg is kept else replacements.get(arg, arg) for arg in value.args]
        verify_function(self._function)
        return True


def _type(type: Type | str) -> Type:
    found = type if isinstance(type, Type) else TypeTable()[type]
    if found.kind in ("void", "array", "struct") or not 0 < found.size <= MAX_VALUE_BYTES:
        raise ValueError(f"a pass can make scalars and vectors of up to {MAX_VALUE_BYTES} bytes, not {found}")
    return found


@dataclass(frozen=True, eq=False)
class Pass:
    """Calls `run(function, editor)` on each function, as early as `after` and `before` allow."""

    name: str
    run: Callable[[Function, Editor], object]
    _: KW_ONLY
    after: Sequence[str] = ()
    before: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not callable(self.run):
            raise CompileError("a Pass takes a name, then a function")
        for names in (self.after, self.before):
            if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
                raise CompileError(f"pass {self.name!r}: after and before must be lists of names")


def adapt(custom: Pass) -> manager.Pass:
    """The node of the pass graph for a user's pass. What goes wrong in it is not an internal error."""

    def run(module: Module, context: manager.Context) -> bool:
        functions = [function for function in module.functions.values() if function.blocks]
        return sum(_run_on(function, custom, context.target) for function in functions) > 0

    after, before = (dict.fromkeys(names, "its author says so") for names in (custom.after, custom.before))
    return manager.Pass(custom.name, run, "module", after, before)


def _run_on(function: Function, custom: Pass, target: Target) -> bool:
    editor = Editor(function, target)
    try:
        custom.run(function, editor)
    except Exception as error:
        place = format_symbol(function.name)
        raise CompileError(f"pass {custom.name!r} failed on function {place}: {error!r}") from error
    try:
        return editor._apply()
    except InternalError as error:
        raise CompileError(f"pass {custom.name!r} left {error}") from None
