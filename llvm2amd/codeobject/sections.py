"""What a shared object and a relocatable one have in common: their headers, and the sections of a program."""

from __future__ import annotations

import struct
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import msgpack

from llvm2amd.codeobject import dwarf, header, placement
from llvm2amd.codeobject.descriptor import DESCRIPTOR_SIZE, DESCRIPTOR_SUFFIX
from llvm2amd.codeobject.metadata import build_metadata
from llvm2amd.codeobject.program import Program
from llvm2amd.codeobject.symbols import SYMBOL, string_table
from llvm2amd.errors import CompileError
from llvm2amd.target.occupancy import align_up

FILE_HEADER = struct.Struct("<4s5B7xHHIQQQI6H")
RELOCATION = struct.Struct("<QQq")
_SECTION_HEADER = struct.Struct("<IIQQQQIIQQ")

_ELFCLASS64, _LITTLE_ENDIAN, _ELF_VERSION, _EM_AMDGPU = 2, 1, 1, 224
PROGBITS, SYMTAB, STRTAB, RELA, HASH, DYNAMIC, NOTE, NOBITS = range(1, 9)
DYNSYM, GNU_HASH = 11, 0x6FFFFFF6
STT_OBJECT, STT_FUNC, STT_SECTION, STB_GLOBAL, STB_WEAK = 1, 2, 3, 1 << 4, 2 << 4
STV_HIDDEN, STV_PROTECTED = 2, 3

# The loadable segments in order, then what a linker only copies and what it drops; and their sections' flags.
READ_ONLY, CODE, RELOCATED, WRITABLE, NOT_LOADED, NOT_LINKED = range(6)
_SHF_WRITE, _SHF_ALLOC, _SHF_EXECINSTR, _SHF_EXCLUDE = 1, 2, 4, 1 << 31
_SECTION_FLAGS = (
    _SHF_ALLOC,
    _SHF_ALLOC | _SHF_EXECINSTR,
    _SHF_ALLOC | _SHF_WRITE,
    _SHF_ALLOC | _SHF_WRITE,
    0,
    _SHF_EXCLUDE,
)


class Kind(NamedTuple):
    type: int
    segment: int
    align: int = 1
    entry_size: int = 0
    link: str | None = None


# Each table is in the order that ld.lld gives its sections.
NOTES = {".note": Kind(NOTE, READ_ONLY, 4)}
FIXED = {
    ".rodata": Kind(PROGBITS, READ_ONLY),
    ".text": Kind(PROGBITS, CODE, 4),
    ".data.rel.ro": Kind(PROGBITS, RELOCATED),
}
VARIABLES = {".data": Kind(PROGBITS, WRITABLE), ".bss": Kind(NOBITS, WRITABLE)}
TABLES = {
    **dict.fromkeys(dwarf.SECTIONS, Kind(PROGBITS, NOT_LOADED)),
    ".symtab": Kind(SYMTAB, NOT_LOADED, 8, SYMBOL.size, ".strtab"),
    ".shstrtab": Kind(STRTAB, NOT_LOADED),
    ".strtab": Kind(STRTAB, NOT_LOADED),
}


@cache
def _name_table(sections: tuple[str, ...]) -> tuple[bytes, dict[str, int]]:
    return string_table(list(sections))


class Section:
    __slots__ = ("address", "align", "data", "index", "info", "kind", "name", "offset", "size", "used")

    def __init__(self, name: str, kind: Kind) -> None:
        self.name, self.kind, self.align = name, kind, kind.align
        self.data = bytearray()
        self.used = False
        self.size = self.address = self.offset = self.index = self.info = 0

    def reserve(self, size: int, align: int = 1, filler: bytes = b"\0") -> int:
        """Make room at the end, and return its offset."""
        start = align_up(self.size, align)
        if start + size > self.size and self.kind.type != NOBITS:
            self.data += filler * ((start + size - self.size) // len(filler))
        self.size, self.align, self.used = start + size, max(self.align, align), True
        return start

    def write(self, offset: int, data: bytes) -> None:
        self.data[offset : offset + len(data)] = data

    def append(self, data: bytes, align: int = 1, filler: bytes = b"\0") -> int:
        start = self.reserve(0, align, filler)
        self.data += data
        self.size += len(data)
        return start


class Definition(NamedTuple):
    section: Section
    offset: int
    size: int
    type: int
    exported: bool

    @property
    def address(self) -> int:
        return self.section.address + self.offset

    def write(self, offset: int, data: bytes) -> None:
        self.section.write(self.offset + offset, data)


class Writer(ABC):
    """Puts a program's code, data, metadata and line tables in their sections. A subclass does the rest."""

    def __init__(self, program: Program, kinds: Mapping[str, Kind]) -> None:
        placement.check_program(program)
        self.program = program
        tables = dwarf.build_tables(program)
        self.debug_sections = tables.sections if tables else {}
        names = [name for name in kinds if tables or name.removeprefix(".rela") not in dwarf.SECTIONS]
        self.sections = {name: Section(name, kinds[name]) for name in names}
        self.section_names, self.name_offsets = _name_table(tuple(names))
        self.symbols: dict[str, Definition] = {}

    def write(self) -> bytes:
        try:
            self._add_functions()
            self._add_variables()
            self._add_note()
            self.sections[".shstrtab"].append(self.section_names)
            for name, section in self.debug_sections.items():
                self.sections[name].append(bytes(section.data))
            return self._finish()
        except UnicodeEncodeError as error:
            raise CompileError(f"{error.object!r} cannot go in a code object: it is not UTF-8") from None

    @abstractmethod
    def _finish(self) -> bytes:
        """The file, with its symbols and relocations."""

    def _add_functions(self) -> None:
        text, rodata = self.sections[".text"], self.sections[".rodata"]
        nop = placement.S_NOP.to_bytes(4, "little")
        for function in self.program.functions:
            start = text.append(function.code, placement.alignment_of(function), nop)
            exported = placement.is_exported(function)
            self.symbols[function.name] = Definition(text, start, len(function.code), STT_FUNC, exported)
            if function.kernel:
                start = rodata.reserve(DESCRIPTOR_SIZE, DESCRIPTOR_SIZE)
                descriptor = Definition(rodata, start, DESCRIPTOR_SIZE, STT_OBJECT, True)
                self.symbols[function.name + DESCRIPTOR_SUFFIX] = descriptor
        word, alignment, size = placement.code_end(self.program.target)
        text.reserve(size, alignment, word.to_bytes(4, "little"))

    def _add_variables(self) -> None:
        for variable in self.program.variables:
            section = self.sections[placement.section_of(variable)]
            start = section.reserve(variable.size, variable.align)
            section.write(start, variable.data or b"")
            self.symbols[variable.name] = Definition(
                section, start, variable.size, STT_OBJECT, variable.exported
            )

    def _add_note(self) -> None:
        owner = header.NOTE_OWNER.encode() + b"\0"
        contents = msgpack.packb(build_metadata(self.program))
        note = self.sections[".note"]
        for part in (
            struct.pack("<3I", len(owner), len(contents), header.NT_AMDGPU_METADATA),
            owner,
            contents,
        ):
            note.append(part + bytes(-len(part) % 4))

    def _section_header(self, section: Section) -> bytes:
        kind = section.kind
        link = self.sections[kind.link].index if kind.link else 0
        place = (section.address, section.offset, section.size)
        identity = (self.name_offsets[section.name], kind.type, _SECTION_FLAGS[kind.segment])
        return _SECTION_HEADER.pack(*identity, *place, link, section.info, section.align, kind.entry_size)

    def _file(self, file_type: int, segments: list[bytes], used: list[Section], end: int) -> bytes:
        """`segments` are the program headers, and `end` is where the last section ends."""
        section_headers = align_up(end, 8)
        abi = (header.OSABI_AMDGPU_HSA, self.program.version - header.ABI_VERSION_BIAS)
        segments_start, segment_size = (FILE_HEADER.size, len(segments[0])) if segments else (0, 0)
        head = FILE_HEADER.pack(
            *(header.ELF_MAGIC, _ELFCLASS64, _LITTLE_ENDIAN, _ELF_VERSION, *abi),
            *(file_type, _EM_AMDGPU, _ELF_VERSION, 0, segments_start, section_headers),
            *(header.elf_flags(self.program.target), FILE_HEADER.size),
            *(segment_size, len(segments), _SECTION_HEADER.size, 1 + len(used)),
            self.sections[".shstrtab"].index,
        )
        file = bytearray(b"".join((head, *segments)).ljust(section_headers + _SECTION_HEADER.size, b"\0"))
        for section in used:
            file[section.offset : section.offset + len(section.data)] = section.data
        return b"".join((file, *map(self._section_header, used)))
