"""printf, as each runtime expects it.

Every call becomes a call to a function written for it. For HIP that function sends the format and the
arguments to the host through ockl. For OpenCL it writes the format's number and the arguments into the
printf buffer, and the format goes into `!llvm.printf.fmts` as `number:argument count:size:size:...:format`.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from llvm2amd.devlibs.irtext import (
    Call,
    Definition,
    add_metadata,
    enclosing_function,
    parameter_name,
    rewrite_calls,
)
from llvm2amd.errors import CompileError

_HOSTCALL_ARGUMENTS = 7  # that one message holds
_HOSTCALL_DECLARATIONS = f"""declare i64 @__ockl_printf_begin(i64)
declare i64 @__ockl_printf_append_string_n(i64, ptr, i64, i32)
declare i64 @__ockl_printf_append_args(i64, i32, {"i64, " * _HOSTCALL_ARGUMENTS}i32)
declare i64 @llvm2amd.string_size(ptr)"""

_CONVERSION = re.compile(rb"%%|%([-+ #0-9.*]*)(?:v\d+)?[hlLjzt]*([a-zA-Z])")
_SCALAR_TYPE = re.compile(r"(?:i(?:1|8|16|32|64)|half|bfloat|float|double|ptr(?: addrspace\([0-6]\))?)(?= )")
_NAME = r'(?:"[^"]*"|[-\w$.]+)'
_POINTER_ROOT = re.compile(rf"\bptr(?: [^%@,]*?)? ([%@]{_NAME})(.*)")
_NO_OFFSET = re.compile(r"(?:, i\d+ 0| to ptr(?: addrspace\(\d+\))?|\))*(?:, !.*)?")
_STRING_INITIALIZER = re.compile(r'\bconstant \[\d+ x i8\] (?:c"([^"]*)"|zeroinitializer)')
_MAX_CASTS = 16

# What the OpenCL runtime's reader of the metadata undoes.
_FORMAT_ESCAPES = {
    ord(byte): b"\\" + name.encode() for byte, name in zip("\a\b\f\n\r\v", "abfnrv", strict=True)
}
_FORMAT_ESCAPES |= {ord(":"): rb"\72"}
_LIKE_AN_ESCAPE = re.compile(rb"\\(?:[abfnrv]|72)")  # A backslash has no escape of its own.

STRING_SIZE = Definition(
    "i64",
    ["ptr"],
    """entry:
        %null = icmp eq ptr %a, null
        br i1 %null, label %done, label %loop
    loop:
        %index = phi i64 [0, %entry], [%size, %loop]
        %at = getelementptr i8, ptr %a, i64 %index
        %byte = load i8, ptr %at
        %size = add i64 %index, 1
        %more = icmp ne i8 %byte, 0
        br i1 %more, label %loop, label %done
    done:
        %r = phi i64 [0, %entry], [%size, %loop]
        ret i64 %r""",
)


def printf_alloc(version: int) -> Definition:
    """`__printf_alloc`: room for a record, or null. The buffer starts with its bytes used and its size."""
    body = f"""entry:
        %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
        %argument = getelementptr inbounds i8, ptr addrspace(4) %hidden, i64 {24 if version < 5 else 72}
        %buffer = load ptr addrspace(1), ptr addrspace(4) %argument
        %size_at = getelementptr inbounds i8, ptr addrspace(1) %buffer, i64 4
        %size = load i32, ptr addrspace(1) %size_at
        %with_header = add i32 %a, 8
        %first = load atomic i32, ptr addrspace(1) %buffer syncscope("agent-one-as") monotonic, align 4
        br label %check
    check:
        %used = phi i32 [%first, %entry], [%seen, %claim]
        %end = add i32 %used, %with_header
        %fits = icmp ule i32 %end, %size
        br i1 %fits, label %claim, label %full
    claim:
        %next = add i32 %used, %a
        %swap = cmpxchg ptr addrspace(1) %buffer, i32 %used, i32 %next
                syncscope("agent-one-as") monotonic monotonic
        %seen = extractvalue {{i32, i1}} %swap, 0
        %won = extractvalue {{i32, i1}} %swap, 1
        br i1 %won, label %claimed, label %check
    claimed:
        %records = getelementptr inbounds i8, ptr addrspace(1) %buffer, i64 8
        %offset = zext i32 %used to i64
        %record = getelementptr inbounds i8, ptr addrspace(1) %records, i64 %offset
        ret ptr addrspace(1) %record
    full:
        ret ptr addrspace(1) null"""
    return Definition("ptr addrspace(1)", ["i32"], body)


class _Argument(NamedTuple):
    type: str
    name: str  # as a parameter of the function written for the call
    conversion: str  # `s` for the format itself
    string: bytes | None  # what it points to, if that is a constant string


def lower_printf(printed: str, runtime: str) -> tuple[str, dict[str, Definition]]:
    """The text without its calls to printf, and the functions that it calls instead."""
    functions: dict[str, Definition] = {}
    formats: list[bytes] = []
    first_number = printed.count("!", *_existing_formats(printed)) + 1

    def lower(call: Call) -> str:
        try:
            if runtime == "unknown":
                raise CompileError('it depends on the runtime: set runtime="hip" or "opencl" (--runtime)')
            arguments = _describe_arguments(call, printed)
            if runtime == "hip":
                definition = _through_hostcall(arguments)
            else:
                definition, description = _through_buffer(arguments, first_number + len(formats))
                formats.append(description)
        except CompileError as error:
            place = enclosing_function(printed, call.position)
            raise CompileError(f"cannot compile the printf in {place}: {error}\n{call.line}") from None
        name = f"llvm2amd.printf.{len(functions)}"
        functions[name] = definition
        result = call.result or f"%{name}"  # printf may have been declared void
        return str(call._replace(result=result, prefix="i32 ", callee=name, suffix=call.source_line))

    text = rewrite_calls(printed, ("printf",), lower)
    text += "".join(
        f"declare i32 @{name}({', '.join(each.parameters)})\n" for name, each in functions.items()
    )
    if formats:
        nodes = ['!"' + "".join(f"\\{byte:02X}" for byte in description) + '"' for description in formats]
        text = add_metadata(text, "llvm.printf.fmts", nodes)
    return text, functions


def _existing_formats(printed: str) -> tuple[int, int]:
    match = re.search(r"^!llvm\.printf\.fmts = !\{(.*)", printed, re.MULTILINE)
    return match.span(1) if match else (0, 0)


def _describe_arguments(call: Call, printed: str) -> list[_Argument]:
    format_ = _constant_string(call.arguments[0], call.position, printed) if call.arguments else None
    if format_ is None:
        raise CompileError("its format is not a constant string")
    conversions = "s" + "".join(
        "d" * flags.count(b"*") + letter.decode() for flags, letter in _CONVERSION.findall(format_)
    )
    if len(conversions) > len(call.arguments):
        raise CompileError(
            f"its format takes {len(conversions) - 1} arguments, not {len(call.arguments) - 1}"
        )
    arguments = []
    for index, (text, conversion) in enumerate(
        zip(call.arguments, conversions.ljust(len(call.arguments)), strict=True)
    ):
        type_ = _SCALAR_TYPE.match(text)
        if not type_ or (conversion == "s" and not type_[0].startswith("ptr")):
            raise CompileError(f"argument {index} is not {'a string' if type_ else 'a scalar or a string'}")
        string = _constant_string(text, call.position, printed) if conversion == "s" else None
        arguments.append(_Argument(type_[0], parameter_name(index), conversion, string))
    return arguments


def _constant_string(operand: str, position: int, printed: str) -> bytes | None:
    """The string that a pointer operand, through any casts, points to the start of."""
    function_start = printed.rfind("\ndefine ", 0, position)
    function_end = printed.find("\n}\n", position)
    for _ in range(_MAX_CASTS):
        root = _POINTER_ROOT.search(operand)
        if not root or not _NO_OFFSET.fullmatch(root[2]):
            return None
        if root[1].startswith("@"):
            match = _STRING_INITIALIZER.search(_definition_of(root[1], printed, 0, len(printed)))
            return _unescape(match[1] or "").partition(b"\0")[0] if match else None
        operand = _definition_of(f"  {root[1]}", printed, function_start, function_end)
        if not operand.startswith(("bitcast ", "addrspacecast ", "getelementptr ")):
            return None
    return None


def _definition_of(name: str, printed: str, start: int, end: int) -> str:
    head = f"\n{name} = "
    position = printed.find(head, start, end)
    return printed[position + len(head) : printed.index("\n", position + 1)] if position >= 0 else ""


def _unescape(text: str) -> bytes:
    return re.sub(
        rb"\\(\\|..)",
        lambda match: match[1] if match[1] == b"\\" else bytes([int(match[1], 16)]),
        text.encode(),
    )


def _promote(argument: _Argument) -> tuple[str, str]:
    """C's promotion of a variable argument: the type, and the instruction that makes `%name.value` of it."""
    type_ = argument.type
    if type_.startswith("ptr"):
        promoted, cast = "i64", "ptrtoint"
    elif type_ in ("half", "bfloat", "float"):
        promoted, cast = "double", "fpext"
    elif type_ in ("i1", "i8", "i16"):
        promoted, cast = "i32", "sext" if argument.conversion in "di" and type_ != "i1" else "zext"
    else:
        promoted, cast = type_, "bitcast"
    return promoted, f"{argument.name}.value = {cast} {type_} {argument.name} to {promoted}"


def _through_hostcall(arguments: list[_Argument]) -> Definition:
    # A string is a message of its own; neighbouring numbers share one.
    messages: list[list[_Argument]] = []
    for argument in arguments:
        shares = messages and "s" not in (argument.conversion, messages[-1][0].conversion)
        if shares and len(messages[-1]) < _HOSTCALL_ARGUMENTS:
            messages[-1].append(argument)
        else:
            messages.append([argument])

    lines = ["%state.0 = call i64 @__ockl_printf_begin(i64 0)"]
    for index, message in enumerate(messages):
        if message[0].conversion == "s":
            callee, operands = "string_n", _string_operands(message[0], lines)
        else:
            callee, operands = "args", _number_operands(message, lines)
        operands = f"i64 %state.{index}, {operands}, i32 {int(message is messages[-1])}"
        lines.append(f"%state.{index + 1} = call i64 @__ockl_printf_append_{callee}({operands})")
    lines += [f"%printed = trunc i64 %state.{len(messages)} to i32", "ret i32 %printed"]
    return Definition("i32", [each.type for each in arguments], "\n".join(lines), _HOSTCALL_DECLARATIONS)


def _string_operands(argument: _Argument, lines: list[str]) -> str:
    name = argument.name
    cast = "bitcast" if argument.type == "ptr" else "addrspacecast"
    lines.append(f"{name}.flat = {cast} {argument.type} {name} to ptr")
    if argument.string is not None:
        return f"ptr {name}.flat, i64 {len(argument.string) + 1}"
    lines.append(f"{name}.size = call i64 @llvm2amd.string_size(ptr {name}.flat)")
    return f"ptr {name}.flat, i64 {name}.size"


def _number_operands(numbers: list[_Argument], lines: list[str]) -> str:
    for argument in numbers:
        promoted, instruction = _promote(argument)
        cast = "zext" if promoted == "i32" else "bitcast"
        lines += [instruction, f"{argument.name}.bits = {cast} {promoted} {argument.name}.value to i64"]
    slots = [f"i64 {argument.name}.bits" for argument in numbers]
    return ", ".join([f"i32 {len(numbers)}", *slots, *["i64 0"] * (_HOSTCALL_ARGUMENTS - len(numbers))])


def _through_buffer(arguments: list[_Argument], number: int) -> tuple[Definition, bytes]:
    lines: list[str] = []
    sizes = []
    fields = [(f"i32 {number}", 4)]
    for index, argument in enumerate(arguments[1:], 1):
        new_fields = _record_fields(argument, index, lines)
        fields += new_fields
        sizes.append(sum(size for _, size in new_fields))
    lines += [
        f"%record = call ptr addrspace(1) @__printf_alloc(i32 {4 + sum(sizes)})",
        "%no_room = icmp eq ptr addrspace(1) %record, null",
        "br i1 %no_room, label %full, label %write\nfull:\nret i32 -1\nwrite:",
    ]
    offset = 0
    for value, size in fields:
        lines.append(f"%at.{offset} = getelementptr inbounds i8, ptr addrspace(1) %record, i64 {offset}")
        lines.append(f"store {value}, ptr addrspace(1) %at.{offset}, align 4")
        offset += size
    lines.append("ret i32 0")
    declaration = "declare ptr addrspace(1) @__printf_alloc(i32)"
    definition = Definition("i32", [each.type for each in arguments], "\n".join(lines), declaration)
    if misread := _LIKE_AN_ESCAPE.search(arguments[0].string or b""):
        raise CompileError(
            f"OpenCL would take the backslash in {misread[0].decode()} for an escape; print it with %c"
        )
    escaped = b"".join(_FORMAT_ESCAPES.get(byte, bytes([byte])) for byte in arguments[0].string or b"")
    return definition, "".join(f"{item}:" for item in (number, len(sizes), *sizes)).encode() + escaped


def _record_fields(argument: _Argument, index: int, lines: list[str]) -> list[tuple[str, int]]:
    """The typed values that stand for an argument in a record, with their sizes."""
    if argument.conversion != "s":
        promoted, instruction = _promote(argument)
        lines.append(instruction)
        return [(f"{promoted} {argument.name}.value", 4 if promoted == "i32" else 8)]
    if argument.string is None:
        raise CompileError(f"OpenCL prints only constant strings, and argument {index} is not one")
    starts = range(0, len(argument.string) + 1, 4)
    return [(f"i32 {int.from_bytes(argument.string[start : start + 4], 'little')}", 4) for start in starts]
