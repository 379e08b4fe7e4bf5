"""A strict emulator that runs a code object from its bytes. It knows nothing of the compiler.

program, step    a loaded code object, and each instruction made ready to run
dispatch         how waves start
scheduler, crews, regroup, runner         which waves run, and the loop that runs them
wave, scalars, registers, counters        the state of waves that run together
batch, barriers, memory, copies, cells    what they share
lasting          memory that outlives a launch
site             how the modules in `semantics/` register opcodes
alu, operands, dpp, transfers, atomics    what those modules build instructions from
tiles            what a tensor descriptor says
numbers, formats, directed, matrix_layouts    arithmetic on arrays of lanes
quirks           where a processor always departs from its manual
restrictions, fault    what a processor forbids, and the error that stops a launch
trace            what waves executed, for the model in `llvm2amd.timing`
sanitizer/       data races, and values that were never written
"""
