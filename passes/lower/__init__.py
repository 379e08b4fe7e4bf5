"""From LLVM-like IR to low IR: register-sized types and operations the hardware has."""
