"""A program as a tree of statements, any of which can be dropped, and its text as LLVM IR.

Variables are stack slots, so a statement needs nothing from its neighbours. Phis come last, from SROA.
"""

import re
from dataclasses import dataclass, field

import llvmlite.binding as llvm

AREA = 48  # the bytes that a work-item owns in each memory
ROW = 2048  # of output for each work-item: its area, and then the final values of its variables
MAX_ITEMS = 160
PARAMETERS = "ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a, i32 %b"


def _copy_input(name, space):
    return (
        f"call void @llvm.memcpy.p{space}.p1.i32(ptr addrspace({space}) align 4 {name}, "
        f"ptr addrspace(1) align 4 %mine, i32 {AREA}, i1 false)"
    )


# What any function may refer to. Each is defined on entry if it is used, and needs only earlier ones.
_GIVENS = {
    "%id": "call i32 @llvm.amdgcn.workitem.id.x()",
    "%group": "call i32 @llvm.amdgcn.workgroup.id.x()",
    "%first": f"mul i32 %group, {MAX_ITEMS // 2}",
    "%item": "add i32 %first, %id",
    "%mine": f"getelementptr inbounds [{AREA} x i8], ptr addrspace(1) %in, i32 %id",
    "%row": f"getelementptr inbounds [{ROW} x i8], ptr addrspace(1) %out, i32 %item",
    "%shared": f"getelementptr inbounds [{ROW} x i8], ptr addrspace(1) %out, i32 {MAX_ITEMS}",
    "%tile": f"getelementptr inbounds [{AREA} x i8], ptr addrspace(3) @lds, i32 %id",
}
_LDS = f"@lds = internal addrspace(3) global [{MAX_ITEMS // 2 * AREA} x i8] poison, align 16"
_EMPTY_BLOCK = re.compile(r"^(\w+):\nbr label %(\w+)\n", re.M)


@dataclass
class Statement:
    """Its parts are lines of IR, and bodies: lists of statements."""

    parts: list

    @property
    def bodies(self):
        return [part for part in self.parts if isinstance(part, list)]


def _lines(body):
    for statement in body:
        for part in statement.parts:
            yield from _lines(part) if isinstance(part, list) else (part,)


def _bypass_empty_blocks(text):
    """Without this no edge would be critical."""
    start = 0
    while found := _EMPTY_BLOCK.search(text, start):
        start = found.end()
        if found[1] != found[2]:
            text = re.sub(rf"%{found[1]}\b", f"%{found[2]}", text.replace(found[0], ""))
            start = 0
    return text


@dataclass
class Function:
    name: str
    header: str
    array: str  # how %array is allocated
    slots: list = field(default_factory=list)  # lines that allocate and clear the variables
    body: list = field(default_factory=list)
    ending: list = field(default_factory=list)

    def text(self, fills_lds, critical_edges):
        lines = [*_lines(self.body), *self.ending]
        if fills_lds:
            lines.insert(0, _copy_input("%tile", 3))
        if any("%array" in line for line in lines):
            lines[:0] = [self.array, _copy_input("%array", 5)]
        text = "\n".join([*self.slots, *lines, ""])
        for name, definition in reversed(_GIVENS.items()):
            if re.search(rf"{name}\b", text):
                text = f"{name} = {definition}\n{text}"
        return f"{self.header} {{\n{_bypass_empty_blocks(text) if critical_edges else text}}}\n"


@dataclass
class Program:
    functions: list  # the kernel, then callers ahead of their callees
    groups: int
    lanes: int
    critical_edges: bool
    phis: bool

    def text(self):
        kernel, *others = self.functions
        text, callees = kernel.text(False, self.critical_edges), ""
        for function in others:
            if re.search(rf"@{function.name}\b", text + callees):
                callees += function.text(False, self.critical_edges)
        if "@lds" in text + callees:
            text = f"{_LDS}\n{kernel.text(True, self.critical_edges)}"
        module = llvm.parse_assembly(
            f'target triple = "amdgcn-amd-amdhsa"\n{text}{callees}', llvm.create_context()
        )
        module.verify()
        if self.phis:
            _promote_slots(module)
        return str(module)


def _promote_slots(module):
    llvm.initialize_native_target()
    machine = llvm.Target.from_default_triple().create_target_machine()
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
