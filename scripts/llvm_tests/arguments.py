"""Invents a kernel's arguments. The same name and filling always give the same bytes."""

import re
import zlib

import numpy as np

BUFFER_BYTES = 1 << 14
LDS_BYTES_PER_POINTER = 1 << 11
DYNAMIC_LDS_BYTES = 1 << 14

_FLOAT_TYPE = re.compile(r"\b(?:half|bfloat|float|double)\b")
_VARIABLE_INDEX = re.compile(r"(?:extract|insert)element .*, i\d+ %[\w.]+\s*$", re.M)


def _any_bits(random, size):
    return random.integers(0, 256, size, np.uint8)


def _floats(random, size):
    """Bits that are finite and moderate when read as half, bfloat, float or double."""
    count = (size + 1) // 2
    halves = random.integers(0x3C00, 0x4400, count, np.uint16) | random.integers(0, 2, count, np.uint16) << 15
    return halves.view(np.uint8)[:size]


def _small_integers(random, size):
    """Usable as indices and trip counts. Every other dword of a buffer is zero, for 64-bit ones."""
    return random.integers(0, 6, (size + 7) // 8, np.uint64).view(np.uint8)[:size]


def _indices(random, size):
    """In range for any vector of two or more elements, if the argument is of a size to be an index."""
    return np.array([1], np.uint32).view(np.uint8) if size == 4 else _floats(random, size)


def fillings(definition):
    """The ways to fill the buffers and the values of the kernel with this IR, the most revealing first."""
    varied = _floats if _FLOAT_TYPE.search(definition) else _any_bits
    return (varied, _indices if _VARIABLE_INDEX.search(definition) else varied), (_small_integers,) * 2


def invent(kernel, filling):
    """The arguments of a launch, and the dynamic LDS that they need."""
    random = np.random.default_rng(zlib.crc32(kernel.name.encode()))
    (fill_buffer, fill_value), arguments, lds_bytes = filling, [], 0
    for argument in kernel.args:
        if argument.hidden:
            break
        if argument.value_kind == "global_buffer":
            arguments.append(fill_buffer(random, BUFFER_BYTES) if argument.size == 8 else 0)
        elif argument.value_kind == "dynamic_shared_pointer":
            arguments.append(lds_bytes)
            lds_bytes += LDS_BYTES_PER_POINTER
        else:
            arguments.append(fill_value(random, argument.size).tobytes())
    spare = kernel.target.lds_bytes - kernel.descriptor.group_segment_fixed_size
    return arguments, max(lds_bytes, min(DYNAMIC_LDS_BYTES, spare // 2))


def one_wave(kernel):
    """The size of the workgroup."""
    return kernel.required_workgroup_size or (min(kernel.target.wave_size, kernel.max_workgroup_size), 1, 1)
