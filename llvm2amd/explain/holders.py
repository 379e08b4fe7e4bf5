"""Which value of the IR each virtual register holds."""

from __future__ import annotations

from typing import NamedTuple

from llvm2amd.explain.listing import Listing
from llvm2amd.explain.notes import NO_LINE, Note
from llvm2amd.ir.machine import COPY, PINNED, START, UNDEF, MachineFunction, MachineInst, VReg
from llvm2amd.ir.printer import format_symbol
from llvm2amd.isa.registers import reg
from llvm2amd.passes.analysis.resources import kernel_inputs
from llvm2amd.passes.manager import Context
from llvm2amd.target import abi


class Content(NamedTuple):
    """A line's result or a step towards it, or else something with a description."""

    line: int = NO_LINE
    description: str = ""

    def mention(self, listing: Listing) -> str:
        if self.line and not listing.result(self.line):
            return f"a temporary for {listing.name(self.line)}"
        return self.description or listing.mention(self.line)

    def note(self, prefix: str, listing: Listing) -> Note:
        if not self.line:
            return Note(prefix + self.description)
        return listing.note(self.line, prefix if listing.result(self.line) else f"{prefix}a temporary for ")


_KERNARG_POINTER = Content(description="kernarg_ptr")
_UNNAMED = Content(description="a temporary")
_CONSTANT = Content(description="a constant")
_UNDEFINED = Content(description="an undefined value")


class Holders(dict[VReg, Content]):
    """Is shown the instructions in order. A register with several definitions holds the latest."""

    def __init__(self, function: MachineFunction, context: Context) -> None:
        self.inputs: dict[int, str] = {}  # by register
        self.arguments: list[abi.KernelArg] = []
        self.preload = range(0)
        if function.kernel:
            layout = context.kernel_layouts[function.name]
            inputs = kernel_inputs(context.module.functions[function.name], context.target)
            registers = abi.initial_registers(context.target, inputs, False, layout.preload_dwords)
            self.inputs = {unit: name for name in reversed([*registers]) for unit in registers[name].units}
            self.arguments = layout.args
            first = registers["preload"].index if layout.preload_dwords else 0
            self.preload = range(first, first + layout.preload_dwords)

    def __missing__(self, v: VReg) -> Content:
        return _UNNAMED

    def step(self, inst: MachineInst) -> None:
        line, offset = inst.origin.line, inst.mods.get("offset", 0)
        reads_arguments = inst.op.unit == "smem" and [self[v] for v in inst.reads] == [_KERNARG_POINTER] * 2
        for place, v in enumerate(inst.writes):
            if inst.op is START:
                self[v] = self._at_start(v.fixed)
            elif reads_arguments:
                self[v] = self._argument(offset + 4 * place)
            elif inst.op is UNDEF:
                self[v] = _UNDEFINED
            elif inst.op is COPY and not (line and inst.flags & PINNED):  # a pinned one is a phi's
                self[v] = self[inst.reads[0]] if inst.reads else self._copied(inst)
            else:
                self[v] = Content(line) if line else self[inst.reads[0]] if inst.reads else _UNNAMED

    def _copied(self, inst: MachineInst) -> Content:
        return (
            _CONSTANT if isinstance(inst.srcs[0], int) else Content(description=f"a copy of {inst.srcs[0]}")
        )

    def _at_start(self, unit: int) -> Content:
        if unit in self.preload:
            return self._argument(4 * self.preload.index(unit))
        return Content(description=self.inputs.get(unit) or f"what the caller passed in {reg(unit)}")

    def _argument(self, offset: int) -> Content:
        names = [
            arg.value_kind
            if arg.hidden
            else f"argument {format_symbol(arg.name, '%') if arg.name else index}"
            for index, arg in enumerate(self.arguments)
            if arg.offset < offset + 4 and offset < arg.offset + arg.size
        ]
        return Content(description=" and ".join(names) or "padding between arguments")
