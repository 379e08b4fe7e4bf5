"""Leaves only the atomics that the target has, on 32 or 64 bits.

Any other becomes a compare-and-swap loop, on the containing dword if it is narrower: `atomicrmw nand`
loads, computes and retries until the cmpxchg finds what was loaded. Private memory belongs to one lane,
so its atomics become plain accesses. The hardware drops a 64-bit flat atomic that lands in scratch, so
one that may do so first tests its address.
"""

from __future__ import annotations

from collections.abc import Callable

from llvm2amd.ir.core import Function, Module, UnsupportedError, Value, const, undef
from llvm2amd.ir.generic_ops import ACCESSES
from llvm2amd.ir.memory import Access
from llvm2amd.ir.types import F32, FLAT, I1, I32, PRIVATE, Type, integer, pointer, struct
from llvm2amd.passes.generic.attributor import exposes_private_memory
from llvm2amd.passes.generic.builder import Builder, access_of, access_to, rewrite
from llvm2amd.passes.generic.hardware_atomics import hardware_atomic
from llvm2amd.passes.generic.index import find
from llvm2amd.passes.manager import Context

_DWORD = 4
_SIZES = (1, 2, 4, 8)
_BINARY = {"add", "sub", "and", "or", "xor", "fadd", "fsub"}
_INTRINSICS = {
    "max": "smax",
    "min": "smin",
    "umax": "umax",
    "umin": "umin",
    "fmax": "maxnum",
    "fmin": "minnum",
    "fmaximum": "maximum",
    "fminimum": "minimum",
    "usub_sat": "usub.sat",
}


def run(function: Function, context: Context) -> bool:
    atomics = [value for value in find(function, context, *ACCESSES) if access_of(value).ordering]
    return rewrite(function, atomics, lambda builder, value: _Expansion(builder, function, context).of(value))


def _updated(builder: Builder, operation: str, old: Value, operand: Value) -> Value:
    """What an atomicrmw leaves in memory."""
    if operation in _BINARY:
        return builder.binary(operation, old, operand)
    if operation in _INTRINSICS:
        return builder.intrinsic(_INTRINSICS[operation], old.type, old, operand)
    match operation:
        case "xchg":
            return operand
        case "nand":
            return builder.binary("xor", builder.binary("and", old, operand), -1)
        case "uinc_wrap":
            wraps = builder.compare("uge", old, operand)
            return builder.select(wraps, const(old.type, 0), builder.binary("add", old, 1))
        case "udec_wrap":  # zero minus one is above every operand, or equal to the greatest
            return builder.intrinsic("umin", old.type, builder.binary("sub", old, 1), operand)
        case "usub_cond":
            return builder.select(
                builder.compare("uge", old, operand), builder.binary("sub", old, operand), old
            )
    raise UnsupportedError(f"atomicrmw {operation} is not supported", builder.origin)


def _flat_may_be_private(module: Module, context: Context) -> bool:
    """Only a cast makes such a pointer, here or in a caller outside the module."""
    functions = module.functions.values()
    return any(
        (each.exported and not each.kernel) or exposes_private_memory(each, context) for each in functions
    )


def _plain(access: Access) -> Access:
    return access._replace(ordering="", scope="")


class _Word:
    """The 32 or 64 bits that hold an atomic's operand."""

    def __init__(self, builder: Builder, atomic: Value) -> None:
        self.builder = builder
        self.address, self.access = atomic.args[0], access_of(atomic)
        self.field = integer(self.access.size * 8)
        self.type = integer(max(self.field.bits, I32.bits))
        self.shift = const(self.type, 0)
        if self.access.align < _DWORD:
            misalignment = builder.binary("and", builder.emit("ptrtoint", I32, self.address), _DWORD - 1)
            self.address = builder.offset(self.address, builder.binary("sub", const(I32, 0), misalignment))
            self.shift = builder.binary("shl", misalignment, 3)
            self.access = self.access._replace(align=_DWORD)
        self.access = access_to(self.address, self.type, self.access)

    def get(self, word: Value, type: Type) -> Value:
        if self.field is not self.type:
            word = self.builder.resize(self.builder.binary("lshr", word, self.shift), self.field)
        return self.builder.reinterpret(word, type)

    def alone(self, value: Value) -> Value:
        """The value in its place, among zeros."""
        bits = self.builder.resize(self.builder.reinterpret(value, self.field), self.type)
        return bits if self.field is self.type else self.builder.binary("shl", bits, self.shift)

    def neighbours(self) -> Value:
        """A mask of the rest of the word."""
        return self.builder.binary("xor", self.alone(const(self.field, -1)), -1)

    def put(self, word: Value, value: Value) -> Value:
        if self.field is self.type:
            return self.alone(value)
        return self.builder.binary(
            "or", self.builder.binary("and", word, self.neighbours()), self.alone(value)
        )

    def retry(self, attempt: Callable[[Value], tuple[Value, Value]]) -> None:
        """`attempt` maps a guess at the word to the word that was found, and whether it is done."""
        self.builder.repeat(self.builder.load(self.type, self.address, _plain(self.access)), attempt)

    def exchange(self, expected: Value, new: Value) -> Value:
        """The word that was found."""
        args = [self.address, expected, new]
        pair = self.builder.add(Value("cmpxchg", struct((self.type, I1)), args, access=self.access))
        return self.builder.member(pair, (0,), self.type)


class _Expansion:
    def __init__(self, builder: Builder, function: Function, context: Context) -> None:
        self.builder = builder
        self.function = function
        self.context = context

    def of(self, atomic: Value) -> Value | None:
        builder, access = self.builder, access_of(atomic)
        if access.space == PRIVATE:
            return self._unshared(atomic, atomic.args[0])
        if access.size not in _SIZES or access.align < access.size:
            raise UnsupportedError(
                f"an atomic access of {access.size} bytes aligned to {access.align} is not supported: "
                "it must have 1, 2, 4 or 8 bytes and be aligned to its size",
                atomic.origin,
            )
        if atomic.op in ("load", "store"):
            return builder.add(atomic)
        if not self._may_be_dropped(atomic):
            return self._shared(atomic)
        address = atomic.args[0]
        copy = Value(atomic.op, atomic.type, atomic.args, name=atomic.name, attrs=atomic.attrs, access=access)
        return builder.choose(
            builder.intrinsic("amdgcn.is.private", I1, address),
            lambda: self._unshared(atomic, builder.emit("addrspacecast", pointer(PRIVATE), address)),
            lambda: self._shared(copy),
        )

    def _may_be_dropped(self, atomic: Value) -> bool:
        access, context = access_of(atomic), self.context
        if access.space != FLAT or access.size <= _DWORD or "not_private" in atomic.attrs:
            return False
        return context.analysis(_flat_may_be_private, context.module)

    def _unshared(self, atomic: Value, address: Value) -> Value:
        builder, access = self.builder, _plain(access_of(atomic))
        if atomic.op in ("load", "store"):
            atomic.access = access
            return builder.add(atomic)
        old = builder.load(atomic.args[1].type, address, access)
        if atomic.op == "atomicrmw":
            builder.store(address, _updated(builder, atomic.name, old, atomic.args[1]), access)
            return old
        equal = builder.compare("eq", old, atomic.args[1])
        builder.store(address, builder.select(equal, atomic.args[2], old), access)
        return self._outcome(atomic, old, equal)

    def _outcome(self, cmpxchg: Value, old: Value, succeeded: Value) -> Value:
        return self.builder.with_member(
            self.builder.with_member(undef(cmpxchg.type), (0,), old), (1,), succeeded
        )

    def _shared(self, atomic: Value) -> Value:
        if self._is_native(atomic):
            return self.builder.add(atomic)
        word = _Word(self.builder, atomic)
        if atomic.op == "cmpxchg":
            return self._narrow_exchange(atomic, word)
        if atomic.name in ("and", "or", "xor") and word.field is not word.type:
            return self._widened(atomic, word)
        return self._loop(atomic, word)

    def _is_native(self, atomic: Value) -> bool:
        # The one hardware addition that flushes denormals is also right where the function flushes them.
        if self.function.denormal_modes(F32) == ("flush", "flush"):
            atomic.attrs = {**atomic.attrs, "amdgpu.ignore.denormal.mode": True}
        return hardware_atomic(atomic, self.context) is not None

    def _widened(self, atomic: Value, word: _Word) -> Value:
        """A bitwise operation can leave the rest of its dword as it is."""
        operand = word.alone(atomic.args[1])
        if atomic.name == "and":
            operand = self.builder.binary("or", operand, word.neighbours())
        args = [word.address, operand]
        wide = Value(atomic.op, word.type, args, name=atomic.name, attrs=atomic.attrs, access=word.access)
        return word.get(self._shared(wide), atomic.type)

    def _loop(self, atomic: Value, word: _Word) -> Value:
        builder, found = self.builder, []

        def attempt(guess: Value) -> tuple[Value, Value]:
            new = _updated(builder, atomic.name, word.get(guess, atomic.type), atomic.args[1])
            found.append(word.exchange(guess, word.put(guess, new)))
            return found[0], builder.compare("eq", found[0], guess)

        word.retry(attempt)
        return word.get(found[0], atomic.type)

    def _narrow_exchange(self, atomic: Value, word: _Word) -> Value:
        """Try again for as long as it is only the guess at the neighbouring bytes that was wrong."""
        builder, found = self.builder, []
        _, expected, new = atomic.args

        def attempt(guess: Value) -> tuple[Value, Value]:
            found.append(word.exchange(word.put(guess, expected), word.put(guess, new)))
            changed = builder.binary("and", builder.binary("xor", found[0], guess), word.neighbours())
            return found[0], builder.compare("eq", changed, 0)

        word.retry(attempt)
        old = word.get(found[0], expected.type)
        return self._outcome(atomic, old, builder.compare("eq", old, expected))
