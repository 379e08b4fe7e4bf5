"""The corpus's matrix and narrow-float kernels, as LLVM builds them, prove the emulator's lane layouts."""

import re

import pytest

from tests.support.corpus import CASES
from tests.support.reference import llvm_build

USES_ONE = re.compile(r"amdgcn\.(mfma|wmma|cvt\.(scale|\S*[bf][fp]8)|ds\.(read|load)\.tr)")
LARGE = re.compile("matmul_big|flash_attention")


@pytest.mark.parametrize(
    ("case", "target"),
    [
        pytest.param(case, target, marks=pytest.mark.exhaustive if LARGE.search(case.name) else ())
        for case in CASES
        if USES_ONE.search(case.ir)
        for target in case.targets
    ],
    ids=str,
)
def test_llvm_build_gives_the_answer(case, target):
    case.run(llvm_build(case.ir, target))
