"""A guess at the `Source` that the worker will make of a text, so that the caller need not wait for it.

clang's optimised output is already as LLVM prints it. A guess counts only if it equals the worker's answer.
"""

from __future__ import annotations

import re

from llvm2amd.llvm.debug_lines import without_debug_info
from llvm2amd.llvm.lexical import without_comments
from llvm2amd.llvm.messages import Source

_MAX_CHARACTERS = 4 << 20  # A wrong guess delays the answer, or the error, by the time it takes to read.
_HEADER = re.compile(
    r'\s*(?:source_filename = .*\n)?target datalayout = "([^"\n]*)"\ntarget triple = "(amdg[^"\n]*)"\n'
)
_DECLARED_FUNCTION = re.compile(r"\ndeclare [^@\n]*+@(?!llvm\.)")
_GROUPS = re.compile(r"\nattributes #.*(?:\nattributes #.*)*")
_REFERENCE = re.compile(r" #\d+")


def is_worth_a_guess(text: str) -> bool:
    """A quick look, which the worker waits for. Only LLVM's optimiser writes `local_unnamed_addr`."""
    return len(text) <= _MAX_CHARACTERS and ") local_unnamed_addr " in text


def guess_source(text: str, name: str) -> Source | None:
    """None if the worker is sure to change the text, or if the reader needs more than a parse to trust it."""
    text = without_comments(text)
    header = _HEADER.match(text)
    if not header or "!DILocation" in text or _DECLARED_FUNCTION.search(text):
        return None
    # The reader goes by lines, and only LLVM's verifier finds a cycle of aliases.
    if " alias " in text or "\n" in "".join(text.split('"')[1::2]):
        return None
    body = _with_parsed_attributes(without_debug_info(text[header.end() :]))
    return Source(name, body, header[2], header[1], finished=True)


def _with_parsed_attributes(text: str) -> str:
    """The groups of attributes as they are once parsed. Equal ones become one, and the rest close up."""
    stated = _GROUPS.search(text)
    if not stated:
        return text
    groups = [_as_parsed(line.partition(" = ")[2]) for line in stated[0].split("\n")[1:]]
    names = {group: f" #{number}" for number, group in enumerate(dict.fromkeys(groups))}
    head = text[: stated.start()]
    if len(names) < len(groups):
        renamed = {f" #{number}": names[group] for number, group in enumerate(groups)}
        head = _REFERENCE.sub(lambda old: renamed.get(old[0], old[0]), head)
    return "".join([head, *(f"\nattributes{names[each]} = {each}" for each in names), text[stated.end() :]])


def _as_parsed(group: str) -> str:
    """The parser gives an intrinsic its own attributes again, without those that `opt` has added."""
    if " nocallback " not in group:
        return group
    words, has_strings, _ = group.replace(" mustprogress ", " ").partition(' "')
    return f"{words} }}" if has_strings else words
