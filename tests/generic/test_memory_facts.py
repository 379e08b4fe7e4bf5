import pytest

from llvm2amd.ir.memory import may_overlap
from tests.generic.support import after, values

LOAD = "%x = load i32, ptr addrspace(1) %in"
STORE = "store i32 1, ptr addrspace(1) %out"
BARRIER = "call void @llvm.amdgcn.s.barrier()"


def kernel(*lines, attributes="", convention="amdgpu_kernel"):
    body = "\n".join(lines)
    text = f"""
    @a = addrspace(3) global [4 x i32] poison
    @b = addrspace(3) global [4 x i32] poison
    @rest = external addrspace(3) global [0 x i32]
    @same = external addrspace(3) global [0 x float]
    define void @g() {{ ret void }}
    define void @reads() nosync memory(read) {{ ret void }}
    define void @meets() memory(none) {{ ret void }}
    define {convention} void @f(ptr addrspace(1) {attributes} %in, ptr addrspace(1) %out, i1 %c) {{
    entry:
      {body}
      ret void
    }}"""
    return after(text, "memory-facts")


@pytest.mark.parametrize(
    ("before", "policy", "invariant"), [(BARRIER, 0, True), (STORE, 0, False), (BARRIER, 1, False)]
)
def test_a_plain_buffer_load_is_invariant_until_a_store(before, policy, invariant):
    name = "llvm.amdgcn.raw.ptr.buffer.load"
    module = kernel(before, f"%x = call i32 @{name}.i32(ptr addrspace(8) null, i32 0, i32 0, i32 {policy})")
    assert [load.access.invariant for load in values(module, "llvm") if load.access] == [invariant]


def is_invariant(function):
    (load,) = (value for value in values(function, "load") if value.origin.text.startswith("%x"))
    return load.access.invariant


@pytest.mark.parametrize(
    ("before", "invariant"),
    [
        ("", True),
        (BARRIER, True),
        ('fence syncscope("workgroup") acquire', True),
        ("store i32 1, ptr addrspace(3) @a", True),
        ("%y = call float @llvm.sqrt(float 2.0)", True),
        ("call void @llvm.amdgcn.sched.barrier(i32 0)", True),
        (STORE, False),
        ("atomicrmw add ptr addrspace(1) %out, i32 1 monotonic", False),
        ('fence syncscope("agent") acquire', False),
        ("load atomic i32, ptr addrspace(1) %out acquire, align 4", False),
        ("call void @g()", False),
        ("call void @reads()", True),
        ("call void @meets()", False),
        ('call void asm sideeffect "", ""()', False),
        (
            "call void @llvm.amdgcn.raw.ptr.buffer.store(i32 0, ptr addrspace(8) null, i32 0, i32 0, i32 0)",
            False,
        ),
    ],
)
def test_what_may_come_before_an_invariant_load(before, invariant):
    assert is_invariant(kernel(before, LOAD)) == invariant


def test_noalias_protects_a_load_from_other_pointers_only():
    assert is_invariant(kernel(STORE, LOAD, attributes="noalias"))
    assert not is_invariant(kernel(STORE.replace("%out", "%in"), LOAD, attributes="noalias"))
    assert not is_invariant(kernel("call void @g()", LOAD, attributes="noalias"))
    assert is_invariant(kernel("call void @g()", LOAD, attributes="noalias readonly"))


def test_a_later_store_stays_behind_the_load():
    function = kernel(LOAD, STORE)
    assert is_invariant(function)
    assert may_overlap(*(value.access for value in values(function, "load", "store")))


def test_a_store_reaches_a_load_round_a_loop():
    assert not is_invariant(kernel("br label %l", "l:", LOAD, STORE, "br i1 %c, label %l, label %e", "e:"))


def test_a_store_on_another_path_reaches_a_load_through_a_barrier():
    arms = ("br i1 %c, label %w, label %r", "w:", STORE, BARRIER, "ret void", "r:")
    assert not is_invariant(kernel(*arms, BARRIER, LOAD))
    assert is_invariant(kernel(*arms, LOAD))


def test_volatile_loads_and_those_of_callees_are_not_invariant():
    assert not is_invariant(kernel(LOAD.replace("load", "load volatile"), attributes="noalias readonly"))
    assert not is_invariant(kernel(LOAD, attributes="noalias readonly", convention=""))


@pytest.mark.parametrize(
    ("first", "second", "overlap"),
    [
        ("@a", "@b", False),
        ("@a", "%inner", True),
        ("@rest", "@same", True),
        ("@a", "@rest", False),
        ("@b", "%either", True),
    ],
)
def test_roots_tell_lds_variables_apart(first, second, overlap):
    function = kernel(
        "%inner = getelementptr i32, ptr addrspace(3) @a, i1 %c",
        "%either = select i1 %c, ptr addrspace(3) @a, ptr addrspace(3) @b",
        *(f"store i32 0, ptr addrspace(3) {pointer}" for pointer in (first, second)),
    )
    assert may_overlap(*(store.access for store in values(function, "store"))) == overlap


FENCE = 'fence syncscope("workgroup") acq_rel'


@pytest.mark.parametrize(
    ("lines", "invariant"),
    [
        ((LOAD, FENCE, STORE), True),
        (("store i32 1, ptr addrspace(3) @a", FENCE), True),
        ((STORE, FENCE), False),
        (("br label %loop", "loop:", FENCE, STORE, "br i1 %c, label %loop, label %end", "end:"), False),
        (("call void @g()", FENCE), False),
        (('fence syncscope("agent") acquire',), False),
        ((FENCE, "%x = load volatile i32, ptr addrspace(1) %in"), False),
        ((FENCE, "%x = load atomic i32, ptr addrspace(1) %in monotonic, align 4"), False),
    ],
)
def test_a_fence_is_invariant_if_no_cache_can_be_stale(lines, invariant):
    assert [fence.access.invariant for fence in values(kernel(*lines), "fence")] == [invariant]
