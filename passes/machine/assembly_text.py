"""Fill the operands into the text of inline assembly, and parse it into instructions."""

from __future__ import annotations

import re

from llvm2amd.ir.core import UnsupportedError
from llvm2amd.isa.errors import AssemblyError
from llvm2amd.isa.instruction import Instruction, Operand
from llvm2amd.isa.parser import parse_instruction
from llvm2amd.passes.manager import Context

_PLACEHOLDER = re.compile(r"\$(?:\$|(\d+)|\{(\d+)(?::(\w))?\})")
_COMMENT = re.compile(r"/\*.*?\*/|(?:;|//)[^\n]*", re.DOTALL)


def instantiate(template: str, operands: list[Operand], origin: str, context: Context) -> list[Instruction]:
    def fill(match: re.Match[str]) -> str:
        if match[0] == "$$":
            return "$"
        number = int(match[1] or match[2])
        if number >= len(operands):
            raise UnsupportedError(f"inline assembly has no operand {number}", origin)
        operand = operands[number]
        return str(-operand if match[3] == "n" and isinstance(operand, int) else operand)

    insts = []
    for line in _PLACEHOLDER.sub(fill, _COMMENT.sub("", template)).splitlines():
        if not (line := line.strip()):
            continue
        if line.startswith(".") or line.split()[0].endswith(":"):
            raise UnsupportedError(
                f"labels and directives in inline assembly are not supported: {line}", origin
            )
        try:
            inst = parse_instruction(context.isa, line, context.target.wave_size)
        except AssemblyError as error:
            raise UnsupportedError(f"inline assembly {line!r}: {error}", origin) from None
        if inst.op.unit == "branch":
            raise UnsupportedError(f"branches in inline assembly are not supported: {line}", origin)
        inst.origin = origin
        insts.append(inst)
    return insts
