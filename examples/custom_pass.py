"""A pass of your own: make every float that a kernel loads zero if it is NaN."""

from pathlib import Path

import numpy as np

import llvm2amd


def scrub_nans(function, editor):
    for value in function.values():
        if value.op == "load" and str(value.type) == "float":
            is_nan = editor.insert("fcmp", "i1", value, value, name="uno", after=value)
            zero = editor.constant(value.type, 0)
            clean = editor.insert("select", value.type, is_nan, zero, value, after=value)
            editor.replace(value, clean)


# Local variables are loaded and stored too, until promote-allocas puts them in registers.
scrub = llvm2amd.Pass("scrub-nans", scrub_nans, after=["promote-allocas"])
code = llvm2amd.compile(Path(__file__).with_name("vadd.ll"), "gfx950", passes=[scrub])

a = np.array([1, np.nan, 3, np.nan], "f4")
b = np.array([10, 20, np.nan, np.nan], "f4")
out = np.empty(4, "f4")
llvm2amd.launch(code, "vadd", 1, 64, [a, b, out, 4], device="emulator")
print(out)
assert out.tolist() == [11, 20, 3, 0]
