"""The boundary with LLVM: from the user's input to the one dialect of text that the code generator reads.

LLVM aborts on some input, and its options are global to a process. So it runs in a worker process that is
reused:

    in the caller    source, target_choice, prepare, pool
    in the worker    worker, session, loader, dialect, limits, linking, libraries, middle_end
    in both          messages, stated
"""
