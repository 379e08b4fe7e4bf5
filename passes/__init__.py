"""The pass manager, the pipeline and every pass. Internal."""
