"""Small hand-made programs."""

import struct

from llvm2amd.codeobject.program import FunctionCode, KernelSpec, Program, Variable
from llvm2amd.isa.instruction import SymbolRef
from llvm2amd.isa.printer import quote_symbol
from llvm2amd.target import abi
from llvm2amd.target.processors import find_target

ARGS = [
    abi.KernelArg("out", 0, 8, "global_buffer", "global", actual_access="write_only", is_restrict=True),
    abi.KernelArg("n", 8, 4, "by_value"),
]
S_ADD_U32_S0_LITERAL = 0x8000FF00  # the same word on every family


def function(target, name, references=(), **fields):
    """A function that adds each SymbolRef to s0 and ends."""
    end = 0xBF810000 if target.generation < 11 else 0xBFB00000
    code = struct.pack("<2I", S_ADD_U32_S0_LITERAL, 0) * len(references) + struct.pack("<I", end)
    lines = [f"\ts_add_u32 s0, s0, {quote_symbol(r.name)}@{r.kind}{r.addend:+}" for r in references]
    fixups = [(8 * index + 4, reference) for index, reference in enumerate(references)]
    return FunctionCode(name, code, fixups, assembly=lambda: [*lines, "\ts_endpgm"], **fields)


def kernel_spec(target, version=5, inputs=("kernarg_ptr", "implicitarg_ptr"), **fields):
    hidden = abi.hidden_arguments(target, version, 12, inputs)
    size = abi.kernarg_size(version, 12, inputs)
    return KernelSpec(args=ARGS + hidden, kernarg_size=size, kernarg_align=8, inputs=inputs, **fields)


def one_kernel(target_id="gfx942", name="add", features="", version=5, **fields):
    target = find_target(target_id, features)
    return Program(target, version, [function(target, name, kernel=kernel_spec(target, version, **fields))])


def everything(target_id="gfx942", features=""):
    """Two kernels, two functions, and a variable in each section, referring to one another."""
    target = find_target(target_id, features)
    version = 6 if target.has("generic") else 5
    references = [
        SymbolRef(name, kind, addend)
        for name in ("helper", "table", "counter", "pointers", "zeros")
        for kind, addend in (("rel32@lo", 4), ("rel32@hi", 12))
    ]
    large = kernel_spec(
        target,
        version,
        abi.INPUTS,
        vgprs=target.max_vgprs - 3,
        agprs=min(target.max_agprs, 33),
        sgprs=target.max_sgprs,
        lds_bytes=4096,
        scratch_bytes=48,
        dynamic_stack=True,
        required_workgroup_size=(8, 8, 1),
        max_workgroup_size=64,
        uniform_workgroup_size=True,
        denorm_mode_32=0,
        ieee=False,
        preload_dwords=2 * target.has("kernarg_preload"),
        named_barriers=5,
        language="OpenCL C",
        language_version=(2, 0),
        extra_metadata={".workgroup_size_hint": [8, 8, 1]},
    )
    functions = [
        function(target, "helper"),
        function(target, "large", references * 2, kernel=large),
        function(target, "visible", exported=True),
        function(target, "small", kernel=KernelSpec()),
    ]
    variables = [
        Variable("table", 40, 16, bytes(range(1, 36)) + bytes(5), constant=True),
        Variable("pointers", 24, 8, None, True, pointers=[(16, "table", 3), (0, "helper", 0)]),
        Variable("counter", 4, 4, b"\7\0\0\0", exported=True),
        Variable("link", 16, 8, b"\1" * 16, pointers=[(8, "counter", -4)]),
        Variable("zeros", 1 << 16, 256, exported=True),
    ]
    return Program(target, version, functions, variables, ["1:1:4:%d \"#;'\\n\n"])
