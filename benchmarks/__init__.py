"""Measures llvm2amd beside LLVM. Run it as `python -m benchmarks`."""
