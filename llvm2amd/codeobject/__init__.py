"""Code objects: ELF, kernel descriptors, metadata and offload bundles, written and read."""
