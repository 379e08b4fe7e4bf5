"""An LLVM-IR to AMDGPU back end."""
