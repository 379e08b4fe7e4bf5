"""Opcode tables, encoder, decoder and assembly text. Internal."""
