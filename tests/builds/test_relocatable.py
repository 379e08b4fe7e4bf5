"""Relocatable objects, linked by ld.lld with each other and with llc's, and run."""

import io
import pickle
import re
import shutil

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import llvm2amd
from llvm2amd.codeobject.reader import read_code_object
from llvm2amd.errors import CompileError, LaunchError
from tests.support.tools import device_libs, run

TRIPLE = "amdgcn-amd-amdhsa"
TARGETS = ["gfx90a", "gfx942", "gfx1030", "gfx1201"]
LANES = np.arange(64, dtype=np.int32)


def ours(ir, target, **options):
    return bytes(llvm2amd.compile(ir, target, relocatable=True, verify_each=True, **options))


def llcs(ir, target):
    return run("llc-22", f"-mtriple={TRIPLE}", f"-mcpu={target}", "-filetype=obj", input=ir)


@pytest.fixture
def link(tmp_path):
    def link(*objects):
        paths = [tmp_path / f"{number}.o" for number in range(len(objects))]
        for path, data in zip(paths, objects, strict=True):
            path.write_bytes(data)
        return run("ld.lld-22", "-shared", "--no-undefined", "--fatal-warnings", *paths, "-o", "-")

    return link


def kernel(body, rest="", name="k"):
    """`body` makes the lane's result %r from its number %id."""
    return f"""
    define amdgpu_kernel void @{name}(ptr addrspace(1) %out) {{
      %id = call i32 @llvm.amdgcn.workitem.id.x()
      {body}
      %to = getelementptr i32, ptr addrspace(1) %out, i32 %id
      store i32 %r, ptr addrspace(1) %to
      ret void
    }}
    {rest}"""


def results(code, name="k"):
    out = np.zeros(64, np.int32)
    llvm2amd.launch(code, name, 1, 64, [out], device="emulator")
    return out.tolist()


def symbols(data):
    table = ELFFile(io.BytesIO(data)).get_section_by_name(".symtab")
    return {
        each.name: (each["st_info"]["bind"], each["st_other"]["visibility"], each["st_shndx"] != "SHN_UNDEF")
        for each in table.iter_symbols()
        if each.name
    }


# Each side calls the other, and reads a variable of the other's. llc counts only its own module's registers
# for a kernel, so the assembly raises that count.
CALLER = kernel(
    """call void asm sideeffect "", "~{v63},~{s95}"()
       %a = call i32 @there(i32 %id)
       %b = load i32, ptr addrspace(1) @theirs
       %c = add i32 %a, %b
       %r = add i32 %c, %id""",
    """
    @mine = addrspace(1) global i32 1000
    @theirs = external addrspace(1) global i32
    declare i32 @there(i32)
    define i32 @back(i32 %x) {
      %y = mul i32 %x, 3
      ret i32 %y
    }""",
)
CALLEE = """
@mine = external addrspace(1) global i32
@theirs = addrspace(1) global i32 20000
declare i32 @back(i32)
define i32 @there(i32 %x) {
  %slot = alloca i32, addrspace(5)
  store volatile i32 %x, ptr addrspace(5) %slot
  %odd = trunc i32 %x to i1
  br i1 %odd, label %call, label %end
call:
  %b = call i32 @back(i32 %x)
  br label %end
end:
  %p = phi i32 [%b, %call], [7, %0]
  %m = load i32, ptr addrspace(1) @mine
  %again = load volatile i32, ptr addrspace(5) %slot
  %q = add i32 %p, %m
  %r = add i32 %q, %again
  ret i32 %r
}"""
MAKERS = pytest.mark.parametrize(
    ("caller", "callee"), [(ours, llcs), (llcs, ours), (ours, ours)], ids=["to llc", "from llc", "ours"]
)


@pytest.mark.parametrize("target", TARGETS)
@MAKERS
def test_objects_call_each_other(link, target, caller, callee):
    code = link(caller(CALLER, target), callee(CALLEE, target))
    assert results(code) == (np.where(LANES % 2, 3 * LANES, 7) + 21000 + 2 * LANES).tolist()
    assert llvm2amd.verify(code) == []


# A type with its attributes, how the caller makes one from %id, and how the callee makes an i32 of it.
ARGUMENTS = [
    ("i8 signext", "trunc i32 %minus to i8", "sext i8 {} to i32", -LANES),
    ("i16 zeroext", "trunc i32 %minus to i16", "zext i16 {} to i32", -LANES & 0xFFFF),
    ("i1", "icmp ugt i32 %id, 9", "zext i1 {} to i32", LANES > 9),
    ("i32 inreg", "add i32 5, 6", "add i32 {}, 0", 11),
    ("double", "sitofp i32 %id to double", "fptosi double {} to i32", LANES),
    ("<3 x i16>", "insertelement <3 x i16> splat (i16 1), i16 9, i32 2", "@llvm.vector.reduce.add", 11),
    ("<4 x i8>", "bitcast i32 %minus to <4 x i8>", "bitcast <4 x i8> {} to i32", -LANES),
    ("[30 x i32]", "insertvalue [30 x i32] undef, i32 %id, 29", "extractvalue [30 x i32] {}, 29", LANES),
    ("i64", "sext i32 %minus to i64", "trunc i64 {} to i32", -LANES),
]  # fmt: skip


def _weighted_sum(values):
    lines = [
        f"%w{n} = mul i32 {each}, {n + 1}\n%s{n + 1} = add i32 %s{n}, %w{n}" for n, each in enumerate(values)
    ]
    return "\n".join(["%s0 = add i32 0, 0", *lines, f"%r = add i32 %s{len(values)}, 0"])


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])  # On gfx90a, llc disagrees with itself on inreg.
@MAKERS
def test_arguments_of_every_kind(link, target, caller, callee):
    """The call leaves some attributes to the declaration. Two structures go by value, first and last."""
    small, wide = "ptr addrspace(5) byval([3 x i16])", "ptr addrspace(5) byval({i32, i32}) align 16"
    types = [small, *(row[0] for row in ARGUMENTS), wide]
    bare = [re.sub(" (signext|zeroext|inreg)", "", type) for type in types]
    last = len(types) - 1
    made = "\n".join(f"%a{n} = {row[1]}" for n, row in enumerate(ARGUMENTS, 1))
    calling = kernel(
        f"""call void asm sideeffect "", "~{{v63}},~{{s95}}"()
        %minus = sub i32 0, %id
        %a0 = alloca [3 x i16], addrspace(5)
        %a{last} = alloca {{i32, i32}}, align 16, addrspace(5)
        store [3 x i16] [i16 1, i16 2, i16 3], ptr addrspace(5) %a0
        store i32 %id, ptr addrspace(5) %a{last}
        {made}
        %sum = call i32 @f({", ".join(f"{type} %a{n}" for n, type in enumerate(bare))})
        %kept = load i32, ptr addrspace(5) %a{last}
        %r = add i32 %sum, %kept""",
        f"declare i32 @f({', '.join(types)})",
    )
    reads = [f"%v{n} = {row[2].format(f'%a{n}')}" for n, row in enumerate(ARGUMENTS, 1) if row[2][0] != "@"]
    called = f"""define i32 @f({", ".join(f"{type} %a{n}" for n, type in enumerate(types))}) {{
        %third = getelementptr i16, ptr addrspace(5) %a0, i32 2
        %short = load i16, ptr addrspace(5) %third
        %v0 = zext i16 %short to i32
        %lanes = call i16 @llvm.vector.reduce.add(<3 x i16> %a6)
        %v6 = zext i16 %lanes to i32
        %v{last} = load volatile i32, ptr addrspace(5) %a{last}
        store volatile i32 -1, ptr addrspace(5) %a{last}
        {chr(10).join(reads)}
        {_weighted_sum([f"%v{n}" for n in range(last + 1)])}
        ret i32 %r
    }}"""
    values = [3, *(row[3] for row in ARGUMENTS), LANES]
    expected = sum(n * value for n, value in enumerate(values, 1)) + LANES
    assert results(link(caller(calling, target), callee(called, target))) == expected.tolist()


INPUTS = """
define void @record(ptr addrspace(1) %out) {
  %y = call i32 @llvm.amdgcn.workitem.id.y()
  %z = call i32 @llvm.amdgcn.workitem.id.z()
  %group = call i32 @llvm.amdgcn.workgroup.id.z()
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %height.at = getelementptr i8, ptr addrspace(4) %packet, i32 16
  %height = load i32, ptr addrspace(4) %height.at
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %count.at = getelementptr i8, ptr addrspace(4) %hidden, i32 8
  %count = load i32, ptr addrspace(4) %count.at
  %to = getelementptr [2 x [3 x [2 x i32]]], ptr addrspace(1) %out, i32 %group, i32 %z, i32 %y
  %first = insertvalue [2 x i32] poison, i32 %height, 0
  %both = insertvalue [2 x i32] %first, i32 %count, 1
  store [2 x i32] %both, ptr addrspace(1) %to
  call void asm sideeffect "v_mov_b32 v120, 0\\0as_mov_b32 s95, 0", "~{v120},~{s95}"()
  ret void
}"""


@pytest.mark.parametrize("target", TARGETS)
def test_an_unknown_callee_gets_every_input_and_register(link, target):
    calling = """declare void @record(ptr addrspace(1))
    define amdgpu_kernel void @k(ptr addrspace(1) %out) {
      call void @record(ptr addrspace(1) %out)
      ret void
    }"""
    code, out = link(ours(calling, target), llcs(INPUTS, target)), np.zeros((4, 2, 3, 2), np.int32)
    llvm2amd.launch(code, "k", (1, 1, 4), (1, 3, 2), [out], device="emulator")
    assert (out == [3, 4]).all()
    assert llvm2amd.verify(code) == []
    image = read_code_object(code).kernels["k"]
    assert image.descriptor.uses_dynamic_stack
    assert image.max_workgroup_size == (512 if image.target.has("agprs") else 1024)
    assert {"hidden_hostcall_buffer", "hidden_heap_v1"} <= {arg.value_kind for arg in image.args}


@pytest.mark.parametrize(("size", "registers"), [(256, (256, 256)), (512, (128, 128)), (1024, (128, 0))])
def test_callers_and_callees_divide_the_register_file_alike(link, size, registers):
    attribute = f'"amdgpu-flat-work-group-size"="1,{size}"'
    hungry = f"""define i32 @f(ptr addrspace(1) %p) {attribute} {{
      %v = load volatile <160 x i32>, ptr addrspace(1) %p
      store volatile <160 x i32> %v, ptr addrspace(1) %p
      ret i32 0
    }}"""
    calling = kernel("%r = call i32 @f(ptr addrspace(1) %out)", "declare i32 @f(ptr addrspace(1))")
    code = llvm2amd.compile(calling.replace(") {", f") {attribute} {{"), "gfx942", relocatable=True)
    assert (code.kernels["k"].vgprs, code.kernels["k"].agprs) == registers
    assert llvm2amd.verify(link(bytes(code), ours(hungry, "gfx942"))) == []


def test_a_weak_function_gives_way_to_one_that_destroys_more(link):
    weak = kernel(
        "%a = call i32 @f(i32 %id)\n %r = add i32 %a, %id",
        "define weak_odr i32 @f(i32 %x) noinline {\n ret i32 %x\n}",
    )
    clobbers = ",".join(f"~{{v{n}}}" for n in range(1, 40))
    moves = "\\0a".join(f"v_mov_b32 v{n}, 0" for n in range(1, 40))
    strong = f"""define i32 @f(i32 %x) {{
      call void asm sideeffect "{moves}", "{clobbers}"()
      ret i32 100
    }}"""
    code = ours(weak, "gfx942", optimize_ir=False)
    assert results(link(code)) == (2 * LANES).tolist()
    assert results(link(code, llcs(strong, "gfx942"))) == (LANES + 100).tolist()


def test_two_objects_share_what_cpp_defines_in_both(link):
    shared = """
    @counter = linkonce_odr addrspace(1) global i32 0
    define linkonce_odr hidden i32 @inline() noinline {
      %old = atomicrmw add ptr addrspace(1) @counter, i32 1 monotonic
      ret i32 %old
    }
    define weak_odr amdgpu_kernel void @template(ptr addrspace(1) %out) {
      %count = load i32, ptr addrspace(1) @counter
      store i32 %count, ptr addrspace(1) %out
      ret void
    }"""
    body = "call i32 @inline()\n %r = ptrtoint ptr @inline to i32"
    objects = [ours(kernel(body, shared, name), "gfx942") for name in "ab"]
    loaded, outs = llvm2amd.load(link(*objects), device="emulator"), np.zeros((3, 64), np.int32)
    for name, out in zip(("a", "b", "template"), outs, strict=True):
        loaded.launch(name, 1, 64, [out])
    assert outs[0, 0] == outs[1, 0] != 0 and outs[2, 0] == 128


LINKAGES = """
@open = addrspace(1) global [2 x ptr] [ptr @elsewhere, ptr @optional]
@shy = hidden addrspace(1) constant [2 x i32] [i32 1, i32 2]
@own = internal addrspace(1) global i32 5
@promised = external hidden addrspace(1) global i32
@second = alias i32, getelementptr (i8, ptr addrspace(1) @shy, i64 4)
@constructor = weak_odr hidden alias i32 (), ptr @body
@llvm.used = appending global [1 x ptr] [ptr addrspacecast (ptr addrspace(1) @own to ptr)]
declare void @elsewhere()
declare extern_weak void @optional()
declare void @unused()
define internal i32 @body() {
  %x = load i32, ptr addrspace(1) @promised
  ret i32 %x
}
define hidden amdgpu_kernel void @entry() {
  ret void
}"""


@pytest.mark.parametrize("assembled", [False, True], ids=["object", "assembly"])
def test_symbols_keep_their_linkage(link, assembled):
    code = llvm2amd.compile(LINKAGES, "gfx942", relocatable=True, opt_level=0)
    flags = (f"-triple={TRIPLE}", "-mcpu=gfx942", "-filetype=obj")
    data = run("llvm-mc-22", *flags, input=code.asm) if assembled else bytes(code)
    expected = {
        **dict.fromkeys(("open", "second", "entry", "entry.kd"), ("STB_GLOBAL", "STV_PROTECTED", True)),
        **dict.fromkeys(("own", "body"), ("STB_LOCAL", "STV_DEFAULT", True)),
        "shy": ("STB_GLOBAL", "STV_HIDDEN", True),
        "constructor": ("STB_WEAK", "STV_HIDDEN", True),
        "promised": ("STB_GLOBAL", "STV_HIDDEN", False),
        "elsewhere": ("STB_GLOBAL", "STV_DEFAULT", False),
        "optional": ("STB_WEAK", "STV_DEFAULT", False),
        "unused": None,
    }
    assert {name: symbols(data).get(name) for name in expected} == expected
    user = kernel(
        "%a = call i32 @constructor()\n %b = load i32, ptr addrspace(1) @second\n %r = add i32 %a, %b",
        """@promised = addrspace(1) global i32 40
        @second = external addrspace(1) global i32
        declare i32 @constructor()
        define void @elsewhere() {\n ret void\n}""",
    )
    assert results(link(ours(user, "gfx942"), data)) == [42] * 64


def test_line_tables_survive_the_link(link, tmp_path):
    def build(name, line):
        source = "\n" * (line - 1) + f"kernel void {name}(global int *p) {{ *p = {line}; }}"
        (tmp_path / f"{name}.cl").write_text(source)
        flags = (f"--target={TRIPLE}", "-mcpu=gfx942", "-nogpulib", "-g", "-O1", "-S", "-emit-llvm", "-o-")
        return ours(run("clang-22", *flags, tmp_path / f"{name}.cl"), "gfx942")

    code = link(build("a", 3), build("b", 8))
    (tmp_path / "both.hsaco").write_bytes(code)
    assert b"No errors" in run("llvm-dwarfdump-22", "--verify", tmp_path / "both.hsaco")
    entries = [hex(each.entry) for each in read_code_object(code).kernels.values()]
    places = run("llvm-addr2line-22", "-e", tmp_path / "both.hsaco", *entries).decode().split()
    assert [place.rpartition("/")[2] for place in places] == ["a.cl:3", "b.cl:8"]


TILE = """
@tile = internal addrspace(3) global [64 x i32] poison
define internal i32 @swap(i32 %x) noinline {
  %to = getelementptr i32, ptr addrspace(3) @tile, i32 %x
  store i32 %x, ptr addrspace(3) %to
  %other = xor i32 %x, 1
  %from = getelementptr i32, ptr addrspace(3) @tile, i32 %other
  %y = load volatile i32, ptr addrspace(3) %from
  ret i32 %y
}"""


def test_a_private_function_may_use_lds(link):
    code = ours(kernel("%r = call i32 @swap(i32 %id)", TILE), "gfx942")
    assert results(link(code)) == (LANES ^ 1).tolist()


@pytest.mark.parametrize(
    ("ir", "message"),
    [
        (
            TILE + "define i32 @f(i32 %x) {\n %y = call i32 @swap(i32 %x)\n ret i32 %y\n}",
            "@f: .* variable @tile",
        ),
        (TILE + "@pointer = global ptr @swap", "@swap: .* variable @tile"),
        ('define void @f() {\n call void asm sideeffect "", "~{a3}"()\n ret void\n}', "@f: .* needs AGPRs"),
        (
            'declare void @g()\ndefine void @f() "amdgpu-num-vgpr"="36" {\n call void @g()\n ret void\n}',
            "needs 42 VGPRs",
        ),
        ("@a = weak alias i32, ptr @b\n@b = global i32 0", "alias that another may replace"),
    ],
    ids=["lds", "lds through a pointer", "agprs", "register limit", "weak alias"],
)
def test_what_could_go_wrong_after_linking_is_refused(ir, message):
    with pytest.raises(CompileError, match=message):
        ours(ir, "gfx942")


def test_library_functions_can_be_left_to_the_linker():
    body = "%x = sitofp i32 %id to float\n %y = call float @{}(float %x)\n %r = bitcast float %y to i32"
    for name in ("__ocml_tan_f32", "tanf"):
        ir = kernel(body.format(name), f"declare float @{name}(float)")
        assert not symbols(ours(ir, "gfx942", device_libraries=False))["__ocml_tan_f32"][2]
        assert "__ocml_tan_f32" not in symbols(ours(ir, "gfx942", rocm_path=device_libs()))
    with pytest.raises(CompileError, match="undefined function @__ocml_tan_f32"):
        llvm2amd.compile(ir, "gfx942", device_libraries=False)


@pytest.mark.parametrize("installed", [[], ["ocml.bc", "ockl.bc"]])
def test_a_cpp_function_is_left_to_the_linker_without_opencls_library(installed, tmp_path):
    for name in installed:
        shutil.copy(f"{device_libs()}/{name}", tmp_path)
    ir = kernel("%r = call i32 @_Z1fi(i32 %id)", "declare i32 @_Z1fi(i32)")
    assert not symbols(ours(ir, "gfx942", rocm_path=tmp_path))["_Z1fi"][2]


def test_an_object_is_not_taken_for_linked_code():
    code = pickle.loads(pickle.dumps(llvm2amd.compile(CALLER, "gfx942", relocatable=True)))
    assert code.relocatable and not llvm2amd.compile(kernel("%r = add i32 1, 1"), "gfx942").relocatable
    assert "there" in code.explain()
    with pytest.raises(LaunchError, match=r"link it with ld\.lld"):
        results(code)
    with pytest.raises(CompileError, match="not relocatable objects"):
        llvm2amd.bundle([code])


def test_an_object_keeps_what_its_linked_modules_offer(link):
    library = "define i32 @twice(i32 %x) {\n %y = shl i32 %x, 1\n ret i32 %y\n}"
    offering = ours("@unused = addrspace(1) global i32 0", "gfx942", link=[library])
    caller = ours(kernel("%r = call i32 @twice(i32 %id)", "declare i32 @twice(i32)"), "gfx942")
    assert results(link(caller, offering)) == (2 * LANES).tolist()


def test_constructors_are_refused_since_a_link_would_lose_some():
    ir = """@flag = addrspace(1) global i32 0
    @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }]
      [{ i32, ptr, ptr } { i32 1, ptr @f, ptr null }]
    define void @f() {
      store volatile i32 1, ptr addrspace(1) @flag
      ret void
    }"""
    with pytest.raises(CompileError, match="constructors and destructors run from one list"):
        ours(ir, "gfx942")
