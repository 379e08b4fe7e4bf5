"""Tests of the emulator and of launch."""
