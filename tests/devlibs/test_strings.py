"""C's functions on arrays and strings, with other bytes and another size in each lane."""

import numpy as np
import pytest

import llvm2amd
from llvm2amd.devlibs.strings import STRING_FUNCTIONS
from tests.machine.one_wave import builds

LANES, ROW = 32, 16
BYTE = 0x1F0  # of which a function must look at only the low eight bits
KERNEL = """
declare {result} @{name}({types})
define amdgpu_kernel void @k(ptr addrspace(1) %first, ptr addrspace(1) %second, ptr addrspace(1) %out) {{
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %a.row = getelementptr [16 x i8], ptr addrspace(1) %first, i32 %id
  %b.row = getelementptr [16 x i8], ptr addrspace(1) %second, i32 %id
  %a = {cast} ptr addrspace(1) %a.row to {pointer}
  %b = {cast} ptr addrspace(1) %b.row to {pointer}
  %narrow = trunc i32 %id to i4
  %n = zext i4 %narrow to {size}
  %result = call {result} @{name}({arguments})
  {number}
  %at = getelementptr i64, ptr addrspace(1) %out, i32 %id
  store i64 %number, ptr addrspace(1) %at
  ret void
}}"""
OFFSET = """%start = ptrtoint {0} %a to i64
  %address = ptrtoint {0} %result to i64
  %offset = sub i64 %address, %start
  %null = icmp eq {0} %result, null
  %number = select i1 %null, i64 -1, i64 %offset"""
SIGN = "%number = call i64 @llvm.scmp.i64.i32(i32 %result, i32 0)"
LENGTH = "%short = trunc {} %result to i16\n%number = zext i16 %short to i64"


def string(row):
    return row[: row.index(0)]


def order(a, b):
    return (a > b) - (a < b)


def written(a, data):
    a[: len(data)] = data
    return 0


MODELS = {
    "memcpy": lambda a, b, n: written(a, b[:n]),
    "memmove": lambda a, b, n: written(a, b[:n]),
    "memset": lambda a, b, n: written(a, bytes([BYTE & 255] * n)),
    "memchr": lambda a, b, n: a[:n].find(BYTE & 255),
    "memcmp": lambda a, b, n: order(a[:n], b[:n]),
    "bcmp": lambda a, b, n: order(a[:n], b[:n]),
    "strcmp": lambda a, b, n: order(string(a), string(b)),
    "strncmp": lambda a, b, n: order(string(a)[:n], string(b)[:n]),
    "strlen": lambda a, b, n: len(string(a)),
    "strnlen": lambda a, b, n: len(string(a)[:n]),
    "strcpy": lambda a, b, n: written(a, string(b) + b"\0"),
}


def kernel(name, pointer, size):
    result, *kinds = STRING_FUNCTIONS[name][0].split()
    types = {"same": pointer, "pointer": pointer, "size": size, "int": "i32"}
    operands = {"pointer": "%b", "size": "%n", "int": BYTE}
    return KERNEL.format(
        name=name,
        result=types[result],
        types=", ".join(types[kind] for kind in kinds),
        arguments=", ".join([f"{pointer} %a", *(f"{types[kind]} {operands[kind]}" for kind in kinds[1:])]),
        number={"same": OFFSET.format(pointer), "int": SIGN, "size": LENGTH.format(size)}[result],
        cast="addrspacecast" if pointer == "ptr" else "bitcast",
        pointer=pointer,
        size=size,
    )


def rows():
    """Pairs that mostly agree, with a zero somewhere and bytes on both sides of 128."""
    random = np.random.default_rng(0)
    first, other = random.choice(np.uint8([0, 1, 1, 7, 7, 130, 130, BYTE & 255]), (2, LANES, ROW))
    second = np.where(random.random((LANES, ROW)) < 0.2, other, first)
    first[:, -1] = second[:, -1] = 0
    return first.copy(), second


@pytest.mark.parametrize("name", STRING_FUNCTIONS)
@pytest.mark.parametrize(
    ("target", "pointer", "size"), [("gfx942", "ptr", "i64"), ("gfx1201", "ptr addrspace(1)", "i32")]
)
def test_each_function_does_what_c_says(no_libraries, name, target, pointer, size):
    after, second = ([bytearray(row) for row in each] for each in rows())
    expected = [MODELS[name](after[lane], second[lane], lane % ROW) for lane in range(LANES)]
    for code in builds(kernel(name, pointer, size), target):
        (first, second), out = rows(), np.zeros(LANES, np.int64)
        llvm2amd.launch(code, "k", 1, LANES, [first, second, out], device="emulator")
        assert list(out) == expected
        assert first.tobytes() == b"".join(after)


def test_another_function_of_the_same_name_stays_undefined():
    text = """declare float @strlen(float)
        define float @f(float %x) { %y = call float @strlen(float %x) ret float %y }"""
    with pytest.raises(llvm2amd.CompileError, match="call to the undefined function @strlen"):
        llvm2amd.compile(text, "gfx942")


def test_the_modules_own_definition_is_used():
    text = kernel("strlen", "ptr", "i64").replace(
        "declare i64 @strlen(ptr)", "define i64 @strlen(ptr %p) { ret i64 77 }"
    )
    out = np.zeros(LANES, np.int64)
    llvm2amd.launch(llvm2amd.compile(text, "gfx942"), "k", 1, LANES, [*rows(), out], device="emulator")
    assert (out == 77).all()
