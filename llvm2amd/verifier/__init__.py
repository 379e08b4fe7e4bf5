"""A static check of a finished code object, on every path through its decoded bytes.

It is a second opinion on the compiler, so it shares no rule with the passes and does not use the hazard
features of a target: its rules are chosen by family.

    operations   what one instruction reads, writes and is
    graph        the paths: branches, long jumps, calls and returns
    rules        how a rule follows those paths from one instruction to a later one
    counters, cdna, mfma, accumulators, rdna, scalar_pairs, wmma, cooperation    the rules
    errata       the rules for faults of particular processors
    resources    registers, the kernel descriptor and the metadata
    findings     what is reported
    check        `verify`, and `scan`, which tells the code objects of a file apart
    listing      the text of `llvm2amd disasm`
"""
