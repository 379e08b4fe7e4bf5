"""The functions of C's <string.h> that front ends call for arrays and strings.

No device library has them. Each is written for the declaration at hand, whose pointers may be in any address
space and whose sizes may have 32 or 64 bits.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from llvm2amd.devlibs.irtext import Definition, parameter_name

# $a and $b are the first parameters' types, $r is the result's, and %n is the size as an i64.
_WALK = """br label %test
    test:
        %i = phi i64 [0, %entry], [%next, %step]
        %within = icmp ult i64 %i, %n
        br i1 %within, label %step, label %exhausted
    step:
        %x.at = getelementptr i8, $a %a, i64 %i
        {step}
        %next = add i64 %i, 1
        br i1 %stop, label %stopped, label %test
    stopped:
        {stopped}
    exhausted:
        {exhausted}"""
_X = "%x = load i8, $a %x.at\n"
_Y = "%y.at = getelementptr i8, $b %b, i64 %i\n%y = load i8, $b %y.at\n"
_DIFFERENCE = """%x.int = zext i8 %x to i32
    %y.int = zext i8 %y to i32
    %difference = sub i32 %x.int, %y.int
    ret i32 %difference"""

_COMPARE_BYTES = _WALK.format(
    step=f"{_X}{_Y}%stop = icmp ne i8 %x, %y", stopped=_DIFFERENCE, exhausted="ret i32 0"
)
_COMPARE_STRINGS = _WALK.format(
    step=f"{_X}{_Y}%differ = icmp ne i8 %x, %y\n%end = icmp eq i8 %x, 0\n%stop = or i1 %differ, %end",
    stopped=_DIFFERENCE,
    exhausted="ret i32 0",
)
_FIND_BYTE = _WALK.format(
    step=f"{_X}%wanted = trunc i32 %b to i8\n%stop = icmp eq i8 %x, %wanted",
    stopped="ret $a %x.at",
    exhausted="%none = addrspacecast ptr null to $a\nret $a %none",
)
_MEASURE = _WALK.format(
    step=f"{_X}%stop = icmp eq i8 %x, 0",
    stopped="br label %exhausted",
    exhausted="%length = trunc i64 %i to $r\nret $r %length",
)
_COPY_STRING = _WALK.format(
    step=f"{_Y}store i8 %y, $a %x.at\n%stop = icmp eq i8 %y, 0", stopped="ret $a %a", exhausted="ret $a %a"
)
_COPY = "call void @llvm.{}($a %a, $b %b, i64 %n, i1 false)\nret $a %a"
_FILL = "%byte = trunc i32 %b to i8\ncall void @llvm.memset($a %a, i8 %byte, i64 %n, i1 false)\nret $a %a"

# The result and the parameters, then the body. `same` is the type of the first parameter.
STRING_FUNCTIONS = {
    "memcpy": ("same pointer pointer size", _COPY.format("memcpy")),
    "memmove": ("same pointer pointer size", _COPY.format("memmove")),
    "memset": ("same pointer int size", _FILL),
    "memchr": ("same pointer int size", _FIND_BYTE),
    "memcmp": ("int pointer pointer size", _COMPARE_BYTES),
    "bcmp": ("int pointer pointer size", _COMPARE_BYTES),
    "strcmp": ("int pointer pointer", _COMPARE_STRINGS),
    "strncmp": ("int pointer pointer size", _COMPARE_STRINGS),
    "strlen": ("size pointer", _MEASURE),
    "strnlen": ("size pointer size", _MEASURE),
    "strcpy": ("same pointer pointer", _COPY_STRING),
}
_KINDS = {"pointer": r"ptr(?: addrspace\([13-6]\))?", "size": "i32|i64", "int": "i32"}
_NEEDLESS_CAST = re.compile(r"(?:zext|trunc|addrspacecast) (\w+)( \S+ to \1)$", re.MULTILINE)


def string_function(name: str, types: Sequence[str]) -> Definition | None:
    """One of `STRING_FUNCTIONS` with this result and these parameters, or None if C's has no such form."""
    signature, body = STRING_FUNCTIONS[name]
    kinds = signature.split()
    if len(types) != len(kinds) or not all(
        type_ == types[1] if kind == "same" else re.fullmatch(_KINDS[kind], type_)
        for kind, type_ in zip(kinds, types, strict=True)
    ):
        return None
    result, *parameters = types
    size = f"{parameters[-1]} {parameter_name(len(parameters) - 1)}" if kinds[-1] == "size" else "i64 -1"
    body = f"entry:\n%n = zext {size} to i64\n{body}"
    for letter, type_ in zip("rab", types, strict=False):
        body = body.replace(f"${letter}", type_)
    return Definition(result, parameters, _NEEDLESS_CAST.sub(r"bitcast \1\2", body))
