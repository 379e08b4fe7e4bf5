"""Types, interned so that `is` compares them, with their layout under the amdgcn data layout."""

from __future__ import annotations

from llvm2amd.target.occupancy import align_up

FLAT, GLOBAL, REGION, LDS, CONSTANT, PRIVATE, CONSTANT32, FAT_BUFFER, RESOURCE, STRIDED_BUFFER = range(10)

MAX_VALUE_BYTES = 32 << 10  # of an SSA value, not of what is in memory

# Address space: (bits, alignment in bytes). Any other space is laid out like a flat pointer.
_POINTERS = {
    REGION: (32, 4),
    LDS: (32, 4),
    PRIVATE: (32, 4),
    CONSTANT32: (32, 4),
    FAT_BUFFER: (160, 32),
    RESOURCE: (128, 16),
    STRIDED_BUFFER: (192, 32),
}


class Type:
    """`kind` is void, int, float, ptr, vector, array or struct. `text` is LLVM's spelling."""

    __slots__ = ("align", "bits", "count", "fields", "kind", "offsets", "size", "space", "text")

    def __init__(self, kind: str, text: str, bits: int, align: int) -> None:
        self.kind = kind
        self.text = text
        self.bits = bits
        self.align = align
        self.size = align_up((bits + 7) // 8, align)  # bytes from one array element to the next
        self.space = 0  # of a pointer
        self.count = 0  # elements or fields
        self.fields: tuple[Type, ...] = ()  # a struct's fields, or the one element type
        self.offsets: tuple[int, ...] = ()  # of a struct's fields

    @property
    def element(self) -> Type:
        """The element of a vector or array; a scalar is its own element."""
        return self.fields[0] if self.fields else self

    def __repr__(self) -> str:
        return self.text


_TYPES: dict[str, Type] = {}


def _natural_alignment(bits: int) -> int:
    return 1 << max((bits + 7) // 8 - 1, 0).bit_length()


def _intern(made: Type) -> Type:
    return _TYPES.setdefault(made.text, made)


def integer(bits: int) -> Type:
    text = f"i{bits}"
    return _TYPES.get(text) or _intern(Type("int", text, bits, min(_natural_alignment(bits), 8)))


def pointer(space: int = FLAT) -> Type:
    text = f"ptr addrspace({space})" if space else "ptr"
    if known := _TYPES.get(text):
        return known
    made = Type("ptr", text, *_POINTERS.get(space, (64, 8)))
    made.space = space
    return _intern(made)


def _sequence(kind: str, text: str, element: Type, count: int, bits: int, align: int) -> Type:
    made = Type(kind, text, bits, align)
    made.count, made.fields = count, (element,)
    return _intern(made)


def vector(element: Type, count: int) -> Type:
    text, bits = f"<{count} x {element.text}>", element.bits * count
    return _TYPES.get(text) or _sequence("vector", text, element, count, bits, _natural_alignment(bits))


def array(element: Type, count: int) -> Type:
    text, bits = f"[{count} x {element.text}]", element.size * count * 8
    return _TYPES.get(text) or _sequence("array", text, element, count, bits, element.align)


def struct(fields: tuple[Type, ...], packed: bool = False) -> Type:
    text = "{ " + ", ".join(field.text for field in fields) + " }" if fields else "{}"
    text = f"<{text}>" if packed else text
    if known := _TYPES.get(text):
        return known
    offsets, end = [], 0
    for field in fields:
        offsets.append(end if packed else align_up(end, field.align))
        end = offsets[-1] + field.size
    align = 1 if packed else max((field.align for field in fields), default=1)
    made = Type("struct", text, align_up(end, align) * 8, align)
    made.count, made.fields, made.offsets = len(fields), fields, tuple(offsets)
    return _intern(made)


VOID = _intern(Type("void", "void", 0, 1))
I1, I8, I16, I32, I64 = (integer(bits) for bits in (1, 8, 16, 32, 64))
F16 = _intern(Type("float", "half", 16, 2))
BF16 = _intern(Type("float", "bfloat", 16, 2))
F32 = _intern(Type("float", "float", 32, 4))
F64 = _intern(Type("float", "double", 64, 8))


def dwords(count: int) -> Type:
    """The type that low IR uses for `count` consecutive registers."""
    return I32 if count == 1 else I64 if count == 2 else vector(I32, count)


def abi_dwords(type: Type) -> int:
    """The registers that pass it to or from a function. Only a vector's 16-bit elements share one."""
    if type.kind == "struct":
        return sum(map(abi_dwords, type.fields))
    if type.fields and (type.kind == "array" or type.element.bits != 16):
        return abi_dwords(type.element) * type.count
    return (type.bits + 31) // 32
