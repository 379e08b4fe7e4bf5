"""Small tools for editing IR text. Except for `add_metadata`, they need it as LLVM prints it."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from string import ascii_lowercase
from typing import NamedTuple

# Above any number that a front end uses, and within the 32 bits that LLVM's parser allows.
_FIRST_METADATA_NUMBER = 2_000_000_000

# Ours are always inlined, into callers of any denormal mode.
_ATTRIBUTES = 'alwaysinline convergent nounwind "denormal-fp-math"="dynamic,dynamic"'

_PUNCTUATION = re.compile(r'"[^"]*"|[(\[{<)\]}>,]')
_CALL = re.compile(
    r'^  (?:(?P<result>%"[^"]*"|%\S+) = )?(?:\w+ )?call (?P<prefix>(?:[^@"\n]++|"[^"\n]*+")*+)'
    r"@(?P<callee>[\w.]+)\((?P<rest>.*)",
    re.MULTILINE,
)
_DEFINITION = re.compile(r'^(define (?:[^@"\n]++|"[^"\n]*+")*+@(?:"[^"]*"|[-\w$.]+)\()(.*)', re.MULTILINE)
_SOURCE_LINE = re.compile(r', !dbg !\d+(?=[^"]*$)')
_BEFORE_ATTRIBUTES = re.compile(r"(?: \w*unnamed_addr)?(?: addrspace\(\d+\))?(?: #\d+)?")


class Definition(NamedTuple):
    """A function of our own. Its parameters are `%a`, `%b` and so on, and from the 27th `%p26`."""

    result: str
    parameters: Sequence[str]
    body: str
    declarations: str = ""  # of what the body calls, apart from intrinsics

    def text(self, name: str) -> str:
        parameters = ", ".join(
            f"{type_} {parameter_name(index)}" for index, type_ in enumerate(self.parameters)
        )
        head = f"define {self.result} @{name}({parameters}) {_ATTRIBUTES}"
        return f"{self.declarations}\n{head} {{\n{self.body}\n}}\n"


class Call(NamedTuple):
    """A direct call: `result = call prefix @callee(arguments) suffix`."""

    result: str | None
    prefix: str  # fast-math flags, return attributes and the type
    callee: str
    arguments: list[str]  # each with its type and attributes
    suffix: str
    line: str  # as it was
    position: int  # of the line in the text

    @property
    def source_line(self) -> str:
        """Its `!dbg` attachment, to end an instruction that takes its place."""
        match = _SOURCE_LINE.search(self.suffix)
        return match[0] if match else ""

    def __str__(self) -> str:
        assignment = f"{self.result} = " if self.result else ""
        return f"  {assignment}call {self.prefix}@{self.callee}({', '.join(self.arguments)}){self.suffix}"


def parameter_name(index: int) -> str:
    return f"%{ascii_lowercase[index]}" if index < len(ascii_lowercase) else f"%p{index}"


def split_list(text: str) -> tuple[list[str], str]:
    """Split `a, f(b, c)) rest`, the text after an opening bracket, into its items and the rest."""
    items: list[str] = []
    depth = start = 0
    for token in _PUNCTUATION.finditer(text):
        depth += (token[0] in "([{<") - (token[0] in ")]}>")
        if depth < 0 or (depth == 0 and token[0] == ","):
            items.append(text[start : token.start()].strip())
            start = token.end()
        if depth < 0:
            break
    return [item for item in items if item], text[start:]


def rewrite_calls(text: str, callees: Collection[str], rewrite: Callable[[Call], str]) -> str:
    """Replace each call to one of `callees` by the lines that `rewrite` gives for it."""

    mentions = re.finditer(f"@(?:{'|'.join(map(re.escape, callees))})\\(", text)
    pieces: list[str] = []
    position = 0
    for start in dict.fromkeys(text.rfind("\n", 0, mention.start()) + 1 for mention in mentions):
        if (match := _CALL.match(text, start)) and match["callee"] in callees:
            arguments, suffix = split_list(match["rest"])
            result, prefix, callee = match.group("result", "prefix", "callee")
            pieces += (
                text[position:start],
                rewrite(Call(result, prefix, callee, arguments, suffix, match[0], start)),
            )
            position = match.end()
    return "".join(pieces) + text[position:]


def add_function_attribute(text: str, attribute: str) -> str:
    """Give every function that is defined `attribute`."""

    def extend(match: re.Match[str]) -> str:
        _, rest = split_list(match[2])
        before = _BEFORE_ATTRIBUTES.match(rest)
        assert before
        return f"{match[0].removesuffix(rest)}{before[0]} {attribute}{rest[before.end() :]}"

    return _DEFINITION.sub(extend, text)


def add_metadata(text: str, name: str, nodes: Sequence[str]) -> str:
    """Append `nodes` to the named metadata. Print the module, which renumbers them, before adding more."""
    numbers = [f"!{_FIRST_METADATA_NUMBER + index}" for index in range(len(nodes))]
    definitions = "".join(f"{number} = !{{{node}}}\n" for number, node in zip(numbers, nodes, strict=True))
    return f"{text}\n!{name} = !{{{', '.join(numbers)}}}\n{definitions}"


def enclosing_function(text: str, position: int) -> str:
    """The name, with its `@`, of the function whose body holds `position`."""
    match = _DEFINITION.match(text, text.rfind("\ndefine ", 0, position) + 1)
    assert match
    return match[1][match[1].index("@") : -1]
