"""llvm-mc and llvm-objdump as the tests' references."""

import re

from scripts.probe_isa import llvm as probe
from tests.support.tools import run, tool

LISTED = re.compile(r"^\t(\S.*?)\s*// [0-9A-F]+: ((?:[0-9A-F]{8} ?)+)", re.M)


def assemble_lines(key, texts, wave_size):
    """The bytes of each line, or None where llvm-mc refuses it."""
    tool("llvm-mc-22")
    answers = probe.assemble(key, texts, f"-mattr=+wavefrontsize{wave_size}")
    return [answer and answer.code for answer in answers]


def listing(code_object, wave_size):
    """Each distinct instruction of a code object: its bytes, and llvm-objdump's text."""
    text = run("llvm-objdump-22", "-d", f"--mattr=+wavefrontsize{wave_size}", "-", input=code_object).decode()
    return {
        b"".join(bytes.fromhex(word)[::-1] for word in words.split()): line
        for line, words in LISTED.findall(text)
    }
