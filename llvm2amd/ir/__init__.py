"""The compiler's own IR in its three stages. Internal."""
