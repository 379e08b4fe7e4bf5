"""Calls of every transposing load."""

import re
from dataclasses import dataclass

import numpy as np

from tests.matrix.calls import GFX12, GFX950, GFX1250, Call, packed, vector

_SIZES = ("tr4.b64", "tr6.b96", "tr8.b64")
TRANSPOSES = {
    (GFX950,): [f"ds.read.{each}" for each in (*_SIZES, "tr16.b64")],
    (*GFX12, GFX1250): ["global.load.tr.b64", "global.load.tr.b128"],
    (GFX1250,): [
        *(f"ds.load.{each}" for each in (*_SIZES, "tr16.b128")),
        *(f"global.load.{each}" for each in _SIZES[:2]),
    ],
}
LDS = "@lds = internal addrspace(3) global [128 x [16 x i8]] poison, align 16\n"
_SKIPPED = 16  # bytes ahead of the data, to see that the offset is folded

# From the figure in the CDNA5 manual: the lane that reads each column of K, for each band of rows.
_FOURS = np.array([0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19, 24, 25, 26, 27])
_EIGHTS = np.array([*range(8), *range(16, 24)])
_READERS = {
    16: [_EIGHTS, _EIGHTS + 8],
    8: [_FOURS, _FOURS + 4],
    6: [np.concatenate([_FOURS[:8], _FOURS[:8] + 4, _FOURS[8:], _FOURS[8:] + 4])],
    4: [np.concatenate([_EIGHTS, _EIGHTS + 8])],
}


@dataclass
class Transpose(Call):
    def load(self, number, type):
        if type == "ptr addrspace(1)":
            return f"%x0 = getelementptr inbounds i8, ptr addrspace(1) %p0, i64 {_SKIPPED}"
        return f"""%from = getelementptr i8, ptr addrspace(1) %p0, i64 {_SKIPPED}
  %data = load <4 x i32>, ptr addrspace(1) %from
  %row = getelementptr inbounds [16 x i8], ptr addrspace(3) @lds, i32 %lane
  %x0 = getelementptr inbounds i8, ptr addrspace(3) %row, i32 {_SKIPPED}
  store <4 x i32> %data, ptr addrspace(3) %x0
  call void @llvm.amdgcn.wave.barrier()"""


def transposing_call(intrinsic, machine, rng):
    element, size = re.search(r"tr(\d*)\.b(\d+)", intrinsic).groups()
    bits = int(element or int(size) // 8)
    count = int(size) // bits
    read = rng.integers(2**bits, size=(machine.lanes, count))
    if machine == GFX950:  # each 16 lanes read a tile, column after column
        received = read.reshape(4, count, 16).transpose(0, 2, 1).reshape(64, count)
    else:
        tile = np.vstack([read[lanes].T for lanes in _READERS[bits]])
        received = np.vstack(np.hsplit(tile, 2))
        received = np.vstack(np.hsplit(received, machine.lanes // 32))
    memory, data, expected = (
        np.zeros((machine.lanes, 32), np.uint8),
        packed(read, bits),
        packed(received, bits),
    )
    memory[:, _SKIPPED:][:, : data.shape[1]] = data
    result = vector("i16", received.shape[1]) if bits == 16 else vector("i32", expected.shape[1] // 4)
    return Transpose(
        intrinsic, result, [(f"ptr addrspace({3 if 'ds.' in intrinsic else 1})", memory)], expected
    )
