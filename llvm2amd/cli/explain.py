"""`llvm2amd explain FILE`, for IR or for any compiler's binary."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from llvm2amd import api
from llvm2amd.cli import UsageError
from llvm2amd.cli.arguments import (
    STANDARD_STREAM,
    add_compile_arguments,
    named_targets,
    options_from,
    read_input,
    refuse_overwriting,
    target_from,
)
from llvm2amd.cli.binaries import label, read_binary
from llvm2amd.codeobject.containers import entries, is_binary
from llvm2amd.codeobject.files import write_atomically
from llvm2amd.codeobject.reader import Image
from llvm2amd.errors import CodeObjectError
from llvm2amd.llvm.messages import Source
from llvm2amd.llvm.source import read_source


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="FILE", help="LLVM IR, bitcode or compiled GPU code; - is standard input")
    add("-o", dest="output", metavar="FILE", help="default: standard output, or the input's name with .html")
    add("--html", action="store_true", help="write a page that links the source, the IR and the assembly")
    add("--function", metavar="NAME", help="explain only this kernel or function")
    add("--value", metavar="NAME", help="say only whether this value is divergent, and why")
    add("--full", action="store_true", help="do not shorten long lists, and time every hot loop")
    add(
        "--advise",
        action="store_true",
        help="try other waves per EU and workgroup bounds, and say which help",
    )
    add_compile_arguments(parser)


def run(arguments: Namespace) -> int:
    if arguments.html and arguments.value is not None:
        raise UsageError("a page explains every value; use --html or --value, not both")
    if arguments.advise and arguments.value is not None:
        raise UsageError("advice is about whole kernels; use --advise or --value, not both")
    output = _output_path(arguments)
    refuse_overwriting([output], [arguments.input], arguments)
    given = _read(arguments.input)
    text = _explain_binary(given, arguments) if isinstance(given, bytes) else _explain_ir(given, arguments)
    if output is None:
        sys.stdout.write(text)
    else:
        write_atomically(output, text.encode())
        if arguments.output is None:
            print(f"llvm2amd: note: wrote {output}", file=sys.stderr)
    return 0


def _read(name: str) -> Source | bytes:
    """Compiled code, or else parsed IR. A pipe can be read only once."""
    if name != STANDARD_STREAM and not os.path.exists(name):
        return read_input(name)  # for its error
    data = read_binary(name)
    if is_binary(data):
        return data
    return read_source(data, "<stdin>" if name == STANDARD_STREAM else name, api.import_generator)


def _explain_ir(source: Source, arguments: Namespace) -> str:
    code = api.compile_source(source, target_from(arguments, source), options_from(arguments))
    switches = {name: getattr(arguments, name) for name in ("full", "html", "advise")}
    return code.explain(arguments.function, value=arguments.value, **switches)


def _explain_binary(data: bytes, arguments: Namespace) -> str:
    from llvm2amd.explain.binary import study_binary
    from llvm2amd.explain.page import format_page
    from llvm2amd.explain.text import format_text

    if arguments.advise or arguments.value is not None:
        raise UsageError(f"{arguments.input} is already compiled; --advise and --value need IR")
    request = arguments.function, arguments.full, options_from(arguments).dynamic_lds
    studies = [each for image in _images(data, arguments) for each in study_binary(image, *request)]
    if not studies:
        called = "" if arguments.function is None else f" called {arguments.function!r}"
        raise CodeObjectError(f"{arguments.input} has no function{called} that can be explained")
    if not arguments.html:
        return format_text(studies, arguments.full)
    if len(names := sorted({each.target.name for each in studies})) > 1:
        raise UsageError(f"a page is for one processor; choose {' or '.join(names)} with -mcpu")
    return format_page(studies, studies[0].target)


def _images(data: bytes, arguments: Namespace) -> Iterator[Image]:
    """Those for the processors that -mcpu names, or else all. One that cannot be read stops no other."""
    wanted = {name.partition(":")[0] for name in named_targets(arguments)}
    for entry in entries(data):
        where = label(arguments.input, entry.place)
        if wanted and entry.target_id and entry.target_id.partition(":")[0] not in wanted:
            continue
        try:
            image = entry.read()
        except CodeObjectError as error:
            print(f"llvm2amd: note: {where}: not explained: {error}", file=sys.stderr)
            continue
        if not wanted or image.target.name in wanted:
            yield image
        else:
            print(f"llvm2amd: note: {where}: not explained: it is for {image.target.name}", file=sys.stderr)


def _output_path(arguments: Namespace) -> Path | None:
    """None is standard output."""
    if arguments.output is None and arguments.html and arguments.input != STANDARD_STREAM:
        return Path(os.path.splitext(arguments.input)[0] + ".html")
    return None if arguments.output in (None, STANDARD_STREAM) else Path(arguments.output)
