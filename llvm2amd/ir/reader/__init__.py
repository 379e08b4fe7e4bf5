"""Reads IR as LLVM prints it. The text must have come from LLVM: other spellings are not accepted."""

from llvm2amd.ir.reader.module import read_module

__all__ = ["read_module"]
