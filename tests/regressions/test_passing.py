"""Arguments whose attributes only the callee states, and results too large for registers."""

import pytest

from tests.machine.one_wave import TARGETS, N, X, Y, check, check_against_llvm


@pytest.mark.parametrize("target", TARGETS)
def test_a_call_need_not_repeat_inreg(target):
    head = "define i32 @f(i32 inreg %a, i32 %b) noinline { %r = sub i32 %a, %b ret i32 %r }"
    check_against_llvm("%r = call i32 @f(i32 %n, i32 %x)", target, head)


@pytest.mark.parametrize("target", TARGETS)
def test_a_call_need_not_repeat_byval(target):
    head = """define void @f(ptr addrspace(5) byval(i32) %copy) noinline {
        store volatile i32 9, ptr addrspace(5) %copy
        ret void }"""
    body = """%slot = alloca i32, addrspace(5)
        store i32 %x, ptr addrspace(5) %slot
        call void @f(ptr addrspace(5) %slot)
        %r = load volatile i32, ptr addrspace(5) %slot"""
    check(body, target, X, head)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("count", [31, 32, 300])
@pytest.mark.parametrize("callee", ["@f", "%pointer"])
def test_a_result_of_any_size(target, count, callee):
    result = f"{{i8, [{count} x i32]}}"
    head = f"""@table = addrspace(1) global ptr @f
        define {result} @f(i32 inreg %a, i32 %b) noinline {{
          %odd = trunc i32 %b to i1
          br i1 %odd, label %some, label %none
        some:
          %first = insertvalue {result} zeroinitializer, i32 %a, 1, 0
          %last = insertvalue {result} %first, i32 %b, 1, {count - 1}
          ret {result} %last
        none:
          ret {result} zeroinitializer
        }}"""
    body = f"""%pointer = load ptr, ptr addrspace(1) @table
        %one = call {result} {callee}(i32 inreg %n, i32 %x)
        %two = call {result} {callee}(i32 inreg 0, i32 %y)
        %a = extractvalue {result} %one, 1, 0
        %b = extractvalue {result} %two, 1, {count - 1}
        %r = xor i32 %a, %b"""
    check(body, target, X % 2 * N ^ Y % 2 * Y, head, partial=True)
