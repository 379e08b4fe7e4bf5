"""Rules that pick special instructions, by subject. Each module exports `RULES`."""
