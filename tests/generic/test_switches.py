import random

import pytest

from tests.generic.interpreter import same_behaviour
from tests.generic.support import after, values


def switch(cases, default="label %end"):
    arms = "".join(f"{arm}:\n br label %end\n" for arm in "abc")
    table = " ".join(f"i8 {bits}, label %{arm}" for bits, arm in cases)
    direct = "[ 9, %entry ], " * ([arm for _, arm in cases].count("end") + ("end" in default))
    return f"""
    define i32 @f(i8 %x) {{
    entry:
      switch i8 %x, {default} [ {table} ]
    {arms}never:
      unreachable
    end:
      %r = phi i32 {direct}[ 1, %a ], [ 2, %b ], [ 3, %c ]
      ret i32 %r
    }}"""


@pytest.mark.parametrize("count", [0, 1, 2, 5, 9, 40, 256])
def test_every_value_reaches_its_case(count):
    rng = random.Random(count)
    cases = [(bits, rng.choice(["a", "b", "c", "end"])) for bits in rng.sample(range(-128, 128), count)]
    function = same_behaviour(switch(cases), ["switches"], [(x,) for x in range(256)])
    assert not values(function, "switch")


def test_cases_with_one_destination_share_one_branch():
    function = after(switch([(1, "a"), (2, "a"), (3, "a"), (9, "a")]), "switches")
    assert (len(values(function, "branch")), len(values(function, "icmp"))) == (1, 2)


def test_an_unreachable_default_is_not_tested_for():
    text = switch([(0, "a"), (5, "b"), (7, "c")], "label %never")
    function = same_behaviour(text, ["switches"], [(0,), (5,), (7,)])
    assert len(values(function, "branch")) == 2 and not values(function, "unreachable")


def test_a_switch_that_loops_to_itself():
    text = """
    define i8 @f(i8 %x) {
    entry:
      br label %loop
    loop:
      %i = phi i8 [ %x, %entry ], [ %next, %loop ], [ %next, %loop ]
      %next = add i8 %i, 1
      switch i8 %i, label %loop [ i8 3, label %end i8 4, label %loop i8 8, label %other ]
    other:
      ret i8 0
    end:
      ret i8 %next
    }"""
    same_behaviour(text, ["switches"], [(x,) for x in range(10)])
