"""`llvm2amd run in.ll ARG ...`: compile, launch a kernel, and show or save the arrays that it changed."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

from llvm2amd.api import compile_source
from llvm2amd.cli import UsageError
from llvm2amd.cli.arguments import (
    STANDARD_STREAM,
    add_compile_arguments,
    named_targets,
    options_from,
    refuse_overwriting,
    refuse_sharing,
    target_from,
)
from llvm2amd.cli.binaries import read_binary
from llvm2amd.cli.values import FORMS, ArrayArgument, dimensions, parse_value
from llvm2amd.codeobject.containers import is_binary
from llvm2amd.codeobject.files import write_atomically
from llvm2amd.codeobject.result import CodeObject
from llvm2amd.emulator.scheduler import Progress
from llvm2amd.llvm.source import read_source
from llvm2amd.runtime.devices import DeviceLike, device_for, find_device
from llvm2amd.runtime.launch import LoadedCode, load
from llvm2amd.target.host import AUTO, EMULATOR

_QUIET_SECONDS = 2  # before a launch shows its progress


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="FILE", help="IR, bitcode, or compiled code; - is standard input")
    add("values", nargs="*", metavar="ARG", help=FORMS)
    add("--kernel", metavar="NAME", help="default: the only one")
    add("--grid", type=dimensions, default=(1,), metavar="X[,Y[,Z]]", help="workgroups (default: 1)")
    add("--block", type=dimensions, default=(1,), metavar="X[,Y[,Z]]", help="work-items in each (default: 1)")
    add("--device", default=AUTO, help="auto (the default), emulator, emulator:GPU, hip or hip:NUMBER")
    add("--in-place", action="store_true", help="write each changed array back to its file")
    add("--max-instructions", type=int, metavar="N",
        help="stop the emulator after this many (default: once it seems to loop for ever)")  # fmt: skip
    add("--sanitize", action="store_true", default=None,
        help="stop the emulator at a data race, or at the use of an unwritten value")  # fmt: skip
    add("--explain", action="store_true", help="then explain the launch's hot loops and LDS bank conflicts")
    add("--explain-html", type=Path, metavar="FILE", help="write the same as a page, with timelines")
    add_compile_arguments(parser)


def run(arguments: Namespace) -> int:
    words: list[str] = arguments.values
    # An array named twice is one buffer, but zeros are new each time.
    firsts = [at if word.startswith("zeros:") else words.index(word) for at, word in enumerate(words)]
    parsed = {at: parse_value(words[at]) for at in dict.fromkeys(firsts)}
    values = [parsed[at] for at in firsts]
    arrays = {at: value for at, value in parsed.items() if isinstance(value, ArrayArgument)}
    _check_outputs(arguments, list(arrays.values()))
    explains, device = (
        arguments.explain or arguments.explain_html,
        device_for(arguments.device, arguments.sanitize),
    )
    if explains:
        device = _emulator(device)
    compiled = _code(arguments, device)
    if explains and not isinstance(compiled, CodeObject):
        raise UsageError(f"{arguments.input} is already compiled; a launch can be explained only from IR")
    code = load(compiled, device)
    with _progress_bar() as progress:
        result = code.launch(
            arguments.kernel or _only_kernel(code),
            arguments.grid,
            arguments.block,
            [value.array if isinstance(value, ArrayArgument) else value for value in values],
            arguments.dynamic_lds,
            arguments.max_instructions,
            sanitize=arguments.sanitize,
            progress=progress,
        )
    sys.stdout.write(result.stdout)
    for at, value in arrays.items():
        if path := value.destination or (arguments.in_place and value.changed and value.origin):
            value.save(path)
        elif value.changed:
            print(f"argument {at} ({words[at]}):\n{value.array}")
    if isinstance(compiled, CodeObject):
        if arguments.explain:
            sys.stdout.write(compiled.explain(launch=result))
        if arguments.explain_html:
            write_atomically(arguments.explain_html, compiled.explain(launch=result, html=True).encode())
    return 0


def _check_outputs(arguments: Namespace, arrays: list[ArrayArgument]) -> None:
    inputs = [arguments.input, *(each.origin for each in arrays if each.origin)]
    refuse_overwriting([arguments.explain_html], inputs, arguments)
    outputs = [arguments.explain_html, *(each.destination for each in arrays)]
    refuse_sharing(outputs, "results would be written to")


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    """It is drawn on standard error, if that is a terminal."""
    with tqdm(unit="wave", leave=False, disable=None, delay=_QUIET_SECONDS, miniters=0) as bar:

        def show(ended: int, waves: int, instructions: int) -> None:
            if not bar.disable:
                bar.total = waves
                bar.set_postfix_str(f"{instructions:,} instructions", refresh=False)
                bar.update(ended - bar.n)

        yield show


def _emulator(device: DeviceLike) -> DeviceLike:
    """Only the emulator records what a launch did."""
    found = find_device(device)
    if found and found.device.name != EMULATOR:
        raise UsageError("only a launch on the emulator can be explained; use --device emulator")
    return device if found else EMULATOR


def _code(arguments: Namespace, device_name: DeviceLike) -> CodeObject | bytes:
    data = read_binary(arguments.input)
    if is_binary(data):
        if arguments.targets:
            raise UsageError(f"{arguments.input} is already compiled; choose a GPU with --device, not -mcpu")
        return data
    source = read_source(data, "<stdin>" if arguments.input == STANDARD_STREAM else arguments.input)
    device = find_device(device_name)
    name = device.target.id if device and device.target and not named_targets(arguments) else None
    target = target_from(arguments, source, name)
    return compile_source(source, target, options_from(arguments))


def _only_kernel(code: LoadedCode) -> str:
    if len(code.kernels) != 1:
        raise UsageError(f"choose a kernel with --kernel; the code has: {', '.join(code.kernels) or 'none'}")
    return code.kernels[0]
