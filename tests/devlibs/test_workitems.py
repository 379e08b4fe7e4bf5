"""The thread-model functions give the right answers with no library, under each code object version."""

import numpy as np
import pytest

import llvm2amd

QUERIES = ("local_id", "group_id", "global_id", "local_size", "global_size", "num_groups")
GRID, BLOCK = (3, 2, 2), (4, 5, 2)


def kernel(spell):
    """Each work-item writes every query for dimensions 0 to 3, at its place in the grid."""
    sizes = np.multiply(GRID, BLOCK)
    lines = [f"%g{axis} = call i64 @{spell('global_id')}(i32 {axis})" for axis in range(3)]
    for row, query in enumerate(QUERIES):
        for axis in range(4):
            lines += [
                f"%v{row}.{axis} = call i64 @{spell(query)}(i32 {axis})",
                f"%p{row}.{axis} = getelementptr [{sizes[1]} x [{sizes[2]} x [6 x [4 x i64]]]], "
                f"ptr addrspace(1) %out, i64 %g0, i64 %g1, i64 %g2, i32 {row}, i32 {axis}",
                f"store i64 %v{row}.{axis}, ptr addrspace(1) %p{row}.{axis}",
            ]
    declarations = [f"declare i64 @{spell(query)}(i32)" for query in QUERIES]
    return "\n".join(
        [*declarations, "define amdgpu_kernel void @k(ptr addrspace(1) %out) {", *lines, "ret void }"]
    )


def expected():
    grid, block = np.array([*GRID, 1]), np.array([*BLOCK, 1])
    ids = np.moveaxis(np.indices(grid * block), 0, -1)[:, :, :, 0]
    return np.stack(np.broadcast_arrays(ids % block, ids // block, ids, block, grid * block, grid), axis=-2)


@pytest.mark.parametrize(
    ("target", "version", "opt_level"),
    [("gfx942", 4, 3), ("gfx950", 5, 0), ("gfx1201", 6, 3), ("gfx1201", 4, 0)],
)
@pytest.mark.parametrize(
    "spell", ["__ockl_get_{}".format, lambda query: f"_Z{len(query) + 4}get_{query}j"], ids=["ockl", "opencl"]
)
def test_thread_model(no_libraries, spell, target, version, opt_level):
    code = llvm2amd.compile(kernel(spell), target, code_object_version=version, opt_level=opt_level)
    out = np.full(expected().shape, -1, np.int64)
    llvm2amd.launch(code, "k", GRID, BLOCK, [out], device="emulator")
    np.testing.assert_array_equal(out, expected())
