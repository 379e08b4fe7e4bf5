"""What a kernel may call without defining it: AMD's device libraries, our built-ins, and parts of libc.

These modules find files and write IR text. Parsing and linking that text is left to `llvm2amd.llvm`.
"""
