"""The flags that print a table instead of compiling. Each function's docstring is its help."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from llvm2amd.target.processors import KIB, PROCESSORS, find_target


def list_targets(_: Namespace) -> None:
    """list the GPUs"""
    rows: list[Sequence[str]] = [("GPU", "family", "wave", "VGPRs", "AGPRs", "LDS", "also called")]
    for name, processor in PROCESSORS.items():
        target = find_target(name)
        sizes = (target.wave_size, target.max_vgprs, target.max_agprs, f"{target.lds_bytes // KIB} KiB")
        rows.append((name, target.family, *map(str, sizes), processor.aliases))
    _print_table(rows)


def list_passes(_: Namespace) -> None:
    """list the passes in the order they run"""
    from llvm2amd.passes import pipeline

    _print_table(pipeline.list_passes())


def print_device_libs(arguments: Namespace) -> None:
    """show the device libraries that would be used"""
    from llvm2amd.devlibs.catalog import LIBRARIES
    from llvm2amd.devlibs.locate import find_device_libraries

    found = find_device_libraries(arguments.rocm_path)
    print(f"found through {found.found_by}:")
    paths = [Path(found.folder, f"{library}.bc") for library in LIBRARIES]
    _print_table([(str(path), "" if path.is_file() else "(missing)") for path in paths])


LISTINGS = {
    "--list-targets": list_targets,
    "--list-passes": list_passes,
    "--print-device-libs": print_device_libs,
}


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
