"""Front ends. Each is an optional extra."""
