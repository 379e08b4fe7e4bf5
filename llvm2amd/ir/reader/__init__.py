"""Reads IR as LLVM prints it. Other spellings may be refused or misread."""

from llvm2amd.ir.reader.module import read_module

__all__ = ["read_module"]
