"""What the processors can do, and the ABI that kernels follow on them."""
