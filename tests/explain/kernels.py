"""Small kernels whose explanations are known."""

import re

import llvm2amd

PRELUDE = 'target triple = "amdgcn-amd-amdhsa"\n'
ITEM = "%item = call i32 @llvm.amdgcn.workitem.id.x()"
GROUPS_OF_64 = '"amdgpu-flat-work-group-size"="1,64"'


def kernel(body, attributes="", extra=""):
    header = f"define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) {attributes}"
    return f"{PRELUDE}{header} {{\nentry:\n{ITEM}\n{body}\nret void\n}}\n{extra}"


def build(ir, target="gfx950", **options):
    return llvm2amd.compile(ir, target, optimize_ir=False, **options)


def hoarding(values, attributes=GROUPS_OF_64, between="", extra=""):
    """Volatile accesses keep their order, so all of %x0, %x1, ... are live at once."""
    loads = [f"%x{n} = load volatile i32, ptr addrspace(1) %own" for n in range(values)]
    stores = [f"store volatile i32 %x{n}, ptr addrspace(1) %own" for n in range(values)]
    address = "%own = getelementptr i32, ptr addrspace(1) %p, i32 %item"
    return kernel("\n".join([address, *loads, between, *stores]), attributes, extra)


def section(code, title, function="k"):
    (found,) = (part for part in code.explain(function, full=True).split("\n\n") if part.startswith(title))
    return found


def chain(code, value):
    """The name that each step defines, or else its opcode."""
    return re.findall(r"^  line \d+: (\S+)", code.explain(value=value), re.MULTILINE)
