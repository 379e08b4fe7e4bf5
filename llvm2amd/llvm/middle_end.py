"""LLVM's optimiser, tuned for our target. No code is generated here."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import NamedTuple

from llvmlite import binding

from llvm2amd.llvm.messages import Machine

TRIPLE = "amdgcn-amd-amdhsa"

# We have an attributor of our own, and LLVM's is among the slowest of its passes.
_LLVM_OPTIONS = ("-amdgpu-attributor-enable=false",)


class Recipe(NamedTuple):
    """Which of LLVM's standard pipelines to run."""

    machine: Machine
    level: int
    vectorize: bool = True
    crosses_lanes: bool = True  # if not, the pass that folds such operations is left out, with its analysis


# A pipeline runs only once. The next job's is built while the caller is busy with this job's answer.
_Pipeline = tuple[binding.PassBuilder, binding.ModulePassManager]
_spare_pipeline: dict[Recipe, _Pipeline] = {}


def initialize() -> None:
    binding.initialize_all_targets()
    for option in _LLVM_OPTIONS:
        binding.set_option("llvm2amd", option)


def optimize(module: binding.ModuleRef, recipe: Recipe, afterwards: ExitStack) -> None:
    builder, passes = _spare_pipeline.pop(recipe) if recipe in _spare_pipeline else _build_pipeline(recipe)
    afterwards.callback(_build_spare_pipeline, recipe)
    afterwards.enter_context(builder)
    afterwards.callback(_free, passes)
    passes.run(module, builder)


def prune(module: binding.ModuleRef, machine: Machine) -> None:
    """Drop the declarations and internal definitions that nothing uses."""
    with _few_passes(module, machine) as passes:
        passes.add_global_dead_code_eliminate_pass()


def inline_and_prune(module: binding.ModuleRef, machine: Machine, names: list[str]) -> None:
    """Inline the functions called `names`, and those marked `alwaysinline`, and optimise nothing else."""
    for function in map(module.get_function, names):
        if not any(b"noinline" in attributes for attributes in function.attributes):
            function.add_function_attribute("alwaysinline")
    with _few_passes(module, machine) as passes:
        passes.add_always_inliner_pass()
        passes.add_global_dead_code_eliminate_pass()


@contextmanager
def _few_passes(module: binding.ModuleRef, machine: Machine) -> Iterator[binding.ModulePassManager]:
    """Runs the passes that the body adds."""
    passes = binding.create_new_module_pass_manager()
    try:
        yield passes
        with _pass_builder(machine, 0) as builder:
            passes.run(module, builder)
    finally:
        _free(passes)


def _free(passes: binding.ModulePassManager) -> None:
    """llvmlite's `close` frees no pass manager: an empty `_dispose` in another base class hides this one."""
    binding.newpassmanagers.NewPassManager._dispose(passes)
    passes.detach()


@cache
def _target_machine(machine: Machine) -> binding.TargetMachine:
    return binding.Target.from_triple(TRIPLE).create_target_machine(
        machine.cpu, machine.features, opt=3, reloc="pic", codemodel="default"
    )


def _pass_builder(machine: Machine, level: int, vectorize: bool = False) -> binding.PassBuilder:
    tuning = binding.create_pipeline_tuning_options(level)
    tuning.slp_vectorization = vectorize  # this is what forms packed arithmetic
    return binding.create_pass_builder(_target_machine(machine), tuning)


def _build_pipeline(recipe: Recipe) -> _Pipeline:
    binding.set_option("llvm2amd", f"-amdgpu-enable-uniform-intrinsic-combine={int(recipe.crosses_lanes)}")
    vectorize = recipe.vectorize and recipe.level >= 2  # as clang has it
    builder = _pass_builder(recipe.machine, recipe.level, vectorize)
    return builder, builder.getModulePassManager()


def _build_spare_pipeline(recipe: Recipe) -> None:
    for other in list(_spare_pipeline):
        if (other.machine, other.level) != (recipe.machine, recipe.level):
            _free(_spare_pipeline.pop(other)[1])
    if recipe not in _spare_pipeline:
        _spare_pipeline[recipe] = _build_pipeline(recipe)
