import pytest

from llvm2amd.ir.types import CONSTANT, FLAT, GLOBAL, LDS, PRIVATE
from tests.generic.interpreter import same_behaviour
from tests.generic.support import after, values


def spaces(function):
    return [value.access.space for value in function.values() if value.access]


def walk(first, second):
    """Sums memory from one of two pointers up to an end, and stores the last pointer."""
    return f"""
    define i32 @f(ptr addrspace({first}) %a, ptr addrspace({second}) %b, i1 %which, ptr addrspace(1) %out) {{
    entry:
      %x = addrspacecast ptr addrspace({first}) %a to ptr
      %y = addrspacecast ptr addrspace({second}) %b to ptr
      %start = select i1 %which, ptr %x, ptr %y
      %end = getelementptr inbounds i32, ptr %start, i64 3
      br label %loop
    loop:
      %p = phi ptr [ %start, %entry ], [ %next, %loop ]
      %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
      %v = load i32, ptr %p
      %more = add i32 %sum, %v
      %next = getelementptr inbounds i32, ptr %p, i64 1
      %done = icmp eq ptr %next, %end
      br i1 %done, label %exit, label %loop
    exit:
      store ptr %p, ptr addrspace(1) %out
      ret i32 %more
    }}"""


@pytest.mark.parametrize(
    ("first", "second", "inferred"),
    [
        *((space, space, space) for space in (GLOBAL, LDS, PRIVATE, CONSTANT)),
        (GLOBAL, CONSTANT, GLOBAL),
        (GLOBAL, LDS, FLAT),
        (PRIVATE, LDS, FLAT),
    ],
)
def test_a_space_is_inferred_only_where_all_paths_agree(first, second, inferred):
    function = same_behaviour(walk(first, second), ["address-spaces"], [(64, 128, 0, 512), (64, 128, 1, 512)])
    assert spaces(function) == [inferred, GLOBAL]


def test_a_global_pointer_that_is_also_used_as_flat_is_stepped_once():
    function = after(walk(GLOBAL, GLOBAL), "address-spaces")
    assert sum(phi.type.kind == "ptr" for phi in values(function, "phi")) == 1


HOST_POINTERS = """
define CONVENTION void @f(ptr %p, ptr addrspace(4) %table, ptr addrspace(1) %g) {
  store i32 0, ptr %p
  %flat = addrspacecast ptr addrspace(4) %table to ptr
  %q = load ptr, ptr %flat
  %r = load ptr, ptr %q
  store i32 0, ptr %r
  %bits = ptrtoint ptr addrspace(1) %g to i64
  %s = inttoptr i64 %bits to ptr
  store i32 0, ptr %s
  ret void
}"""


def test_pointers_that_the_host_wrote_are_global():
    rest = [CONSTANT, GLOBAL, FLAT, GLOBAL]
    assert spaces(after(HOST_POINTERS.replace("CONVENTION", "amdgpu_kernel"), "address-spaces")) == [
        GLOBAL,
        *rest,
    ]
    assert spaces(after(HOST_POINTERS.replace("CONVENTION", ""), "address-spaces")) == [FLAT, *rest]


@pytest.mark.parametrize(("other", "inferred"), [("null", LDS), ("poison", LDS), ("%made", FLAT)])
def test_null_agrees_with_any_space_but_arithmetic_on_it_does_not(other, inferred):
    text = f"""
    define void @f(ptr addrspace(3) %a, i1 %c, i64 %address) {{
      %made = getelementptr i8, ptr null, i64 %address
      %x = addrspacecast ptr addrspace(3) %a to ptr
      %p = select i1 %c, ptr %x, ptr {other}
      store i32 0, ptr %p
      ret void
    }}"""
    assert spaces(after(text, "address-spaces")) == [inferred]
