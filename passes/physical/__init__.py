"""Passes on final instructions: encodings, waits, hazards and layout."""
