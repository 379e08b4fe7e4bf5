"""The boundary with LLVM: from the user's input to the one dialect of text that the code generator reads.

LLVM aborts on some input, and its options are global to a process. So it runs in a worker process that is
reused:

    in the caller    source, target_choice, fp8, prepare, reach, pool
    in the worker    worker, reading, dialect, float_literals, session, loader, kernels, linking, libraries,
                     middle_end, constructors
    in both          messages, limits, lexical, stated, layouts

An input goes to the worker twice. `reading` parses it and prints it again, so that every decision is made on
the module and none on how it was written. Once the target is chosen, a `session` links and optimises it,
unless it is `finished`: optimised already, with nothing to link or lower.
"""
