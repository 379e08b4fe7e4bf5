"""Small kernels round one call, and a machine with no device libraries."""

import sys

import numpy as np

import llvm2amd
from llvm2amd.devlibs import locate
from llvm2amd.llvm.prepare import prepare
from llvm2amd.options import Options

TARGETS = ("gfx942", "gfx950", "gfx1201")
DTYPES = {"half": np.float16, "float": np.float32, "double": np.float64, "i32": np.int32, "i64": np.int64}
SUFFIXES = {"half": "f16", "float": "f32", "double": "f64"}


def elementwise(callee, result, parameters, flags="", name="k"):
    """`out[i] = callee(in0[i], in1[i], ...)`. A private pointer parameter gets a slot to write to."""
    lines, arguments, buffers = [], [], []
    for index, type_ in enumerate(parameters):
        arguments.append(f"{type_} %x{index}")
        if type_ == "ptr addrspace(5)":
            lines.append(f"%x{index} = alloca <2 x double>, addrspace(5)")
            continue
        buffers.append(f"ptr addrspace(1) %in{index}")
        lines.append(f"%at{index} = getelementptr {type_}, ptr addrspace(1) %in{index}, i32 %i")
        lines.append(f"%x{index} = load {type_}, ptr addrspace(1) %at{index}")
    body = "\n".join(lines)
    return f"""declare {result} @{callee}({", ".join(parameters)})
        define amdgpu_kernel void @{name}({", ".join([*buffers, "ptr addrspace(1) %out"])}) {{
          %i = call i32 @llvm.amdgcn.workitem.id.x()
          {body}
          %y = call {flags} {result} @{callee}({", ".join(arguments)})
          %at = getelementptr {result}, ptr addrspace(1) %out, i32 %i
          store {result} %y, ptr addrspace(1) %at
          ret void
        }}"""


def apply(code, inputs, out):
    """Run an `elementwise` kernel with a work-item for each row of the inputs."""
    llvm2amd.launch(code, "k", 1, len(out), [*inputs, out], device="emulator")
    return out


def prepared(ir, target="gfx950", **options):
    return prepare(ir, llvm2amd.target(target), Options(**options))


def hide_libraries(monkeypatch):
    for variable in (*locate.ENVIRONMENT_VARIABLES, "CONDA_PREFIX"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(locate, "SYSTEM_ROOTS", ())
    monkeypatch.setattr(locate, "PYTHON_PACKAGES", {})
    monkeypatch.setattr(sys, "prefix", "/no/such/prefix")
