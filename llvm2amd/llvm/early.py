"""Loading the module that the next job will most likely start from, while the caller is planning that job."""

from __future__ import annotations

from contextlib import ExitStack
from typing import NamedTuple

from llvmlite import binding

from llvm2amd.errors import CompileError
from llvm2amd.ir.layout import GPU_LAYOUT, Layout
from llvm2amd.llvm import loader
from llvm2amd.llvm.messages import Job, Source
from llvm2amd.llvm.stated import DEFAULT_VERSION, stated_version

_MAX_CHARACTERS = 32 << 10  # A longer module gains no more, and a job that cannot use it would wait longer.


class Early(NamedTuple):
    """What `loader.load` gave for these, in a context that holds nothing else."""

    source: Source
    layout: Layout
    version: int
    module: binding.ModuleRef
    context: binding.ContextRef

    def suits(self, job: Job) -> bool:
        ours = self.source, self.layout, self.version
        return ours == (job.sources[0], job.layout, job.controls.code_object_version)


def is_worth_loading(source: Source) -> bool:
    """The job's target would replace the one that a module names."""
    return not source.finished and len(source.text) <= _MAX_CHARACTERS and '"target-' not in source.text


def load_early(source: Source, afterwards: ExitStack) -> Early | None:
    """None if the module is invalid, which the job will report."""
    context = afterwards.enter_context(binding.create_context())
    layout, version = source.layout or GPU_LAYOUT, stated_version(source) or DEFAULT_VERSION
    try:
        module = afterwards.enter_context(loader.load(source, None, layout, version, context))
    except CompileError:
        return None
    return Early(source, layout, version, module, context)
