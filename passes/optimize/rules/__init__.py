"""Rewrite rules, by subject. Each module exports `RULES`."""
