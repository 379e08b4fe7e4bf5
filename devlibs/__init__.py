"""What a kernel may call without defining it: AMD's device libraries, our built-ins, libm and printf.

These modules find files and write IR text. Parsing and linking that text is left to `llvm2amd.llvm`.
"""
