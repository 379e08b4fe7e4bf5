"""The hook that replaces Triton's last two stages, "amdgcn" and "hsaco"."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from triton import knobs

import llvm2amd
from llvm2amd.frontends.caching import cache_key

KEY_FIELD = "llvm2amd_key"  # in a kernel's metadata, which Triton also keeps on disk

_FUSIBLE = re.compile(r"^\s*%\S+ = f(?:add|sub|mul) ", re.MULTILINE)
_WORKGROUP_SIZES = re.compile(r'^(attributes .*"amdgpu-flat-work-group-size"=")1,(\d+)"', re.MULTILINE)
_MAX_WORKGROUP_SIZE = 1024
_MAX_GRID = (1 << 32) - 1  # work-items along an axis
_MAX_INT = (1 << 31) - 1

_options_by_key: dict[str, Mapping[str, Any]] = {}  # of every `install`, since its kernels outlive it


class Hook:
    """Triton calls this with no arguments for its caches' keys, at each launch, and with five to compile."""

    def __init__(self, previous: Callable[..., Any] | None, options: Mapping[str, Any]) -> None:
        self.previous = previous
        self.key = f"llvm2amd-{cache_key(options)}"
        _options_by_key[self.key] = options

    def __call__(self, *arguments: Any) -> tuple[str, str] | None:
        if not arguments:
            on_disk, in_memory = self.previous() if self.previous else ("", "")
            return f"{on_disk}{self.key}", f"{in_memory}{self.key}"
        if self.previous:
            self.previous(*arguments)
        backend, stages, kernel_options, *_ = arguments
        if backend.target.backend == "hip":
            last = _LastStages(kernel_options, self.key)
            stages.update(amdgcn=last.assembly, hsaco=last.binary)
        return None


def other_hook() -> Callable[..., Any] | None:
    hook: Callable[..., Any] | None = knobs.runtime.add_stages_inspection_hook
    return hook.previous if isinstance(hook, Hook) else hook


def _exact_launch(sizes: re.Match[str]) -> str:
    """Triton launches no smaller workgroup, and lays it along x. It counts workgroups in a C int."""
    counts = f"{min(_MAX_GRID // int(sizes[2]), _MAX_INT)},{_MAX_INT},{_MAX_INT}"
    return f'{sizes[1]}{sizes[2]},{sizes[2]}" "amdgpu-max-num-workgroups"="{counts}"'


def compile_kernel(ir: str, metadata: Mapping[str, Any]) -> llvm2amd.CodeObject:
    """Compile Triton's "llir" for the launch that its metadata describes."""
    if metadata["enable_fp_fusion"]:  # Triton tells LLVM's code generator so by an option, not in the IR.
        ir = _FUSIBLE.sub(r"\g<0>contract ", ir)
    ir = _WORKGROUP_SIZES.sub(_exact_launch, ir)
    # Too large a launch is left for Triton to refuse, with the error that its autotuner passes over.
    launch = {
        "dynamic_lds": min(metadata.get("shared") or 0, llvm2amd.target(metadata["arch"]).lds_bytes),
        "workgroup_size": min(metadata["num_warps"] * metadata["warp_size"], _MAX_WORKGROUP_SIZE),
    }
    options: dict[str, Any] = {**launch, **_options_by_key[metadata[KEY_FIELD]]}
    return llvm2amd.compile(ir, metadata["arch"], **options)


class _LastStages:
    """One compile gives both of Triton's last two results."""

    code: llvm2amd.CodeObject | None = None

    def __init__(self, kernel_options: Any, key: str) -> None:
        self.kernel_options, self.key = kernel_options, key

    def assembly(self, ir: str, metadata: dict[str, object]) -> str:
        if knobs.compilation.enable_asan:
            raise llvm2amd.CompileError("llvm2amd has no address sanitizer; unset TRITON_ENABLE_ASAN")
        metadata[KEY_FIELD] = self.key
        self.code = compile_kernel(ir, vars(self.kernel_options) | metadata)
        if self.code.target.wave_size != (wave_size := self.kernel_options.warp_size):
            raise llvm2amd.CompileError(
                f"Triton made this kernel for waves of {wave_size}, which features= cannot change"
            )
        if len(self.code.kernels) != 1:
            raise llvm2amd.CompileError(
                f"Triton loads one kernel a module; this has {len(self.code.kernels)}"
            )
        (metadata["name"],) = self.code.kernels
        if knobs.amd.dump_amdgcn:
            print(self.code.asm)
        return self.code.asm

    def binary(self, assembly: str, metadata: dict[str, object]) -> bytes:
        if self.code is None or assembly != self.code.asm:
            raise llvm2amd.CompileError(
                "llvm2amd cannot assemble an .amdgcn file: override the .llir instead, or call uninstall()"
            )
        return bytes(self.code)
