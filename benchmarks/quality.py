"""What a code object costs: read from its bytes and counted on the emulator, whoever compiled it."""

from typing import NamedTuple

import llvm2amd
from llvm2amd.codeobject.reader import read_code_object
from llvm2amd.target.occupancy import occupancy
from tests.support.reference import llvm_build


class Quality(NamedTuple):
    instructions: int  # executed, without waits and hints
    cycles: int  # by the emulator's model
    vgprs: int  # AGPRs included
    occupancy: int
    scratch: int
    code_bytes: int


def measure(case, code):
    """Runs the case, so a wrong answer raises rather than gets a figure."""
    result = case.run(code)
    image = read_code_object(bytes(code))
    kernel = image.kernels[case.kernel]
    target, facts = kernel.target, kernel.metadata
    vgprs = facts[".vgpr_count"]
    numbered_sgprs = facts[".sgpr_count"] - (6 if target.generation == 9 else 2)
    lds_bytes = facts[".group_segment_fixed_size"]
    waves = occupancy(target, vgprs, 0, numbered_sgprs, lds_bytes, kernel.max_workgroup_size)
    code_bytes = sum(symbol.size for symbol in image.symbols.values() if symbol.function)
    return Quality(
        result.instructions, result.cycles, vgprs, waves, facts[".private_segment_fixed_size"], code_bytes
    )


def ours(case, target):
    return measure(case, llvm2amd.compile(case.ir, target, runtime=case.runtime))


def theirs(case, target):
    return measure(case, llvm_build(case.ir, target))
