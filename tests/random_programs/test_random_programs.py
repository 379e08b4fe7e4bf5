"""A quick run of scripts/random_programs.py, and proof that such a run can fail."""

import pytest

from tests.random_programs.faults import FAULTS, plant
from tests.random_programs.shrink import shrink
from tests.random_programs.trial import OLDER, TARGETS, kind, trial

QUICK_RUN = range(16 * len(TARGETS))


@pytest.mark.parametrize("first", range(len(TARGETS)), ids=[name + features for name, features, _ in TARGETS])
def test_the_emulator_agrees_with_the_host(first):
    for seed in QUICK_RUN[first :: len(TARGETS)]:
        each = trial(seed)
        assert each.problem() is None, each


@pytest.mark.parametrize("family", OLDER)
def test_the_older_families_agree_too(family):
    for seed in range(10):
        each = trial(seed, OLDER[family])
        assert each.problem() is None, each


def test_a_mask_that_is_reloaded_before_its_first_store_is_undefined():
    assert trial(701370, OLDER["GCN3"]).problem() is None


def test_a_mask_that_is_split_before_any_lane_has_set_it_is_undefined():
    assert trial(801349).problem() is None


def test_a_seed_decides_the_program():
    assert trial(1).program.text() == trial(1).program.text() != trial(2).program.text()


def unchecked(seed):
    """Without the compiler's own checks, so that only running the kernel can find a fault."""
    each = trial(seed)
    each.options["verify_each"] = each.check_hazards = False
    each.max_instructions = 30_000
    return each


def first_failure():
    trials = map(unchecked, QUICK_RUN)
    return next(each for each in trials if (each.problem() or "").startswith(("wrong", "LaunchError")))


@pytest.mark.parametrize("fault", FAULTS)
def test_the_quick_run_finds_a_planted_fault(fault, monkeypatch):
    with monkeypatch.context() as patch:
        plant(fault, patch)
        failing = first_failure()
    print(failing)
    assert failing.problem() is None


def test_shrinking_keeps_the_failure_and_little_else(monkeypatch):
    plant("waits: counts are one too high", monkeypatch)
    failing = first_failure()
    problem, size = failing.problem(), len(failing.program.text())
    shrink(failing)
    assert kind(failing.problem()) == kind(problem)
    assert len(failing.program.text()) < size / 2
