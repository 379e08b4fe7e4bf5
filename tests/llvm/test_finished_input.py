"""Optimised IR that needs nothing linked or lowered is parsed only once, and gives the same code."""

from dataclasses import replace

import pytest

import llvm2amd
from llvm2amd.llvm.source import read_source
from tests.support.corpus import CASES, case

OPTIMISED = case("hip/smoke_vadd").ir


def test_the_second_parse_would_change_no_byte():
    finished = [each for each in CASES if read_source(each.ir).finished]
    assert len(finished) >= 10
    once = [bytes(llvm2amd.compile(each.ir, each.targets[0])) for each in finished]
    sources = [(replace(read_source(each.ir), finished=False), each.targets[0]) for each in finished]
    assert [bytes(llvm2amd.compile(*each)) for each in sources] == once


@pytest.mark.parametrize(
    "addition",
    [
        "declare float @__ocml_sin_f32(float)",
        "declare i32 @printf(ptr, ...)",
        "declare void @llvm.amdgcn.no.such.thing()",
        "@__oclc_wavefrontsize64 = external addrspace(4) constant i8",
        "define void @f() unnamed_addr { %a = add i32 %b, 1 \n %b = add i32 %a, 1 \n ret void }",
    ],
)
def test_ir_with_work_left_is_not_finished(addition):
    assert read_source(OPTIMISED).finished
    assert not read_source(f"{OPTIMISED}\n{addition}\n").finished
