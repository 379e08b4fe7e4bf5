"""Passes that improve low IR."""
