"""Passes on LLVM-like IR, with all of its types."""
