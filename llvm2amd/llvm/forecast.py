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
_GROUP = re.compile(r"\nattributes #\d+ = (.*)")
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
    """The parser gives each intrinsic its own attributes again, without the one that the optimiser inferred.

    Groups that then are equal become one, and the rest close up.
    """
    text = text.replace(" mustprogress nocallback ", " nocallback ")
    groups = _GROUP.findall(text)
    numbers = {group: f" #{number}" for number, group in enumerate(dict.fromkeys(groups))}
    if len(numbers) == len(groups):
        return text
    renamed = {f" #{number}": numbers[group] for number, group in enumerate(groups)}
    text = _REFERENCE.sub(lambda match: renamed.get(match[0], match[0]), text)
    return _GROUPS.sub(
        lambda _: "".join(f"\nattributes{numbers[each]} = {each}" for each in numbers), text, 1
    )
