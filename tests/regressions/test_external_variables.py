"""A variable that the module only declares is left to the loader, as ld.lld leaves it."""

import numpy as np
import pytest

import llvm2amd
from llvm2amd.codeobject.reader import read_code_object
from tests.codeobject.test_writer import linked_sections
from tests.support.reference import assemble

ADDRESS = """
@v = {} addrspace(1) global [4 x i32]
@here = addrspace(1) global i32 7
@table = addrspace(1) global [2 x ptr addrspace(1)] [
  ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @v, i64 4), ptr addrspace(1) @here]
define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
  store ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @v, i64 8), ptr addrspace(1) %out
  ret void
}}
"""


@pytest.mark.parametrize("linkage", ["external", "extern_weak"])
def test_the_relocations_are_those_of_lld(linkage):
    code = llvm2amd.compile(ADDRESS.format(linkage), "gfx942")
    theirs = assemble(code.asm, "gfx942")
    relocations = read_code_object(bytes(code)).relocations
    assert relocations == read_code_object(theirs).relocations
    assert sorted(each.value for each in relocations if each.undefined == "v") == [0, 4]
    assert linked_sections(bytes(code))[".dynamic"] == linked_sections(theirs)[".dynamic"]
    assert llvm2amd.verify(code) == []


def test_a_launch_names_the_variable_that_nothing_defines():
    code = llvm2amd.compile(ADDRESS.format("external"), "gfx1201")
    with pytest.raises(llvm2amd.LaunchError, match="uses 'v'"):
        llvm2amd.launch(code, "k", 1, 1, [np.ones(1, np.uint64)])


def test_a_weak_variable_that_nothing_defines_is_null():
    out = np.ones(1, np.uint64)
    llvm2amd.launch(llvm2amd.compile(ADDRESS.format("extern_weak"), "gfx1201"), "k", 1, 1, [out])
    assert out[0] == 8


@pytest.mark.parametrize("visibility", ["hidden", "protected", "dso_local"])
def test_a_variable_that_must_be_in_this_code_object_is_refused(visibility):
    with pytest.raises(llvm2amd.CompileError, match="undefined variable @v"):
        llvm2amd.compile(ADDRESS.format(f"external {visibility}"), "gfx942")
