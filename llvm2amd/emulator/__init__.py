"""A strict emulator that runs a code object from its bytes. It knows nothing of the compiler."""
