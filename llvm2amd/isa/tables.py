"""The opcodes of one instruction set, built on demand from the rows in data/."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from llvm2amd.isa import forms
from llvm2amd.isa.bitfields import Format, Modifier
from llvm2amd.isa.derived import DERIVED, derive
from llvm2amd.isa.encoding import Encoding, Place, encoding_of
from llvm2amd.isa.families import BASES, FAMILIES
from llvm2amd.isa.instruction import Opcode
from llvm2amd.isa.layouts import formats
from llvm2amd.isa.registers import EXEC, EXEC_LO, M0, SCC, VCC
from llvm2amd.isa.rules import rules_for
from llvm2amd.isa.syntax import dpp_controls

DATA = Path(forms.__file__).with_name("data")  # A compiled module's own `__file__` is wrong while it loads.
FORMS = ("e32", "e64", "dpp", "dpp8", "e64_dpp", "e64_dpp8", "sdwa")
SHORT_FORMATS = ("vop1", "vop2", "vopc")
IMPLICIT = {"scc": SCC, "vcc": VCC, "m0": M0, "exec": EXEC, "exec_lo": EXEC_LO}


class Row(NamedTuple):
    """The columns of a table, as text."""

    name: str
    mnemonic: str
    unit: str
    format: str
    number: str
    fixed: str
    defs: str
    srcs: str
    modifiers: str
    forms: str
    traits: str


def _items(column: str) -> list[str]:
    return [] if column == "-" else column.split(",")


def _pairs(column: str) -> dict[str, str]:
    """`a=1,b` as {"a": "1", "b": ""}."""
    return {key: value for key, _, value in (item.partition("=") for item in _items(column))}


def _modifier(layout: Format, key: str, order: str) -> Modifier:
    modifier = layout.modifiers[key]
    return (
        modifier.restricted(tuple(-1 if each == "-" else int(each) for each in order)) if order else modifier
    )


def _read(key: str, halves: bool) -> tuple[dict[str, str], dict[str, str]]:
    """A table's rows by name, and its lists by kind."""
    if changes := DERIVED.get(key):
        rows, lists = _read(changes.base, halves)
        donor = _read(changes.donor, halves=True)[0] if changes.donor else {}
        rows, aliases = derive(changes, rows, donor, _pairs(lists["aliases"]))
        return rows, lists | {"aliases": ",".join(map("=".join, aliases.items()))}
    files = filter(None, (BASES.get(key), key, f"{key}-halves" if halves else None))
    lines = [line for file in files for line in (DATA / f"{file}.txt").read_text("ascii").splitlines()]
    rows = {line[: line.index(" ")]: line for line in lines if line[0] not in "#@"}
    return rows, dict(line[1:].split() for line in lines if line[0] == "@")


class Isa:
    """Opcodes by canonical name. `isa[name]` is the most general encoding of each."""

    def __init__(self, key: str, halves: bool = False) -> None:
        self.key = key
        self._halves = halves
        self.family = FAMILIES[DERIVED[key].base if key in DERIVED else key]
        self.generation = self.family.generation
        self.dpp_controls = dpp_controls(self.family)
        self.formats = formats(self.family)
        self._lines, self._lists = _read(key, halves)
        self._opcodes: dict[str, Opcode] = {}
        self._forms: dict[tuple[str, str], Opcode | None] = {}
        self._duals: dict[tuple[str, str, bool], Opcode | None] = {}
        # Filled on first use. Compiled by mypyc, a `cached_property` would not cache.
        self._by_number: dict[tuple[str, int], list[str]] = {}
        self._by_mnemonic: dict[str, list[str]] = {}

    def __repr__(self) -> str:
        return f"Isa({self.key!r})"

    def __reduce__(self) -> tuple[object, tuple[str]]:
        return load_halves if self._halves else load_isa, (self.key,)

    def __contains__(self, name: str) -> bool:
        return name in self._lines

    def __iter__(self) -> Iterator[str]:
        return iter(self._lines)

    def __getitem__(self, name: str) -> Opcode:
        op = self._opcodes.get(name)
        if op is None:
            op = self._opcodes[name] = self._general(self.row(name))
        return op

    def row(self, name: str) -> Row:
        return Row(*self._lines[name].split())

    def symbols(self, kind: str) -> dict[str, int]:
        """The names that assembly may use in `hwreg(...)`, `sendmsg(...)` or `format:[...]`."""
        return {name: int(value) for name, value in _pairs(self._lists[kind]).items()}

    def form(self, name: str, form: str) -> Opcode | None:
        """The operation in one of FORMS, if it has that form."""
        key = name, form
        if key not in self._forms:
            self._forms[key] = self._derive(name, form) if name in self else None
        return self._forms[key]

    def dual(self, x_name: str, y_name: str, wide: bool = False) -> Opcode | None:
        """Two operations issued together, as VOPD or, if `wide`, as gfx1250's VOPD3."""
        key = x_name, y_name, wide
        if key not in self._duals:
            self._duals[key] = self._pair(x_name, y_name, wide) if x_name in self and y_name in self else None
        return self._duals[key]

    @property
    def by_number(self) -> dict[tuple[str, int], list[str]]:
        """Names by format and opcode number. The sides of a pair count as formats x, y, x3 and y3."""
        if not self._by_number:
            index: dict[tuple[str, int], list[str]] = {}
            for row in map(self.row, self):
                for kind, number in [(row.format, row.number), *_pairs(row.forms).items()]:
                    if number:
                        index.setdefault((kind, int(number)), []).append(row.name)
            self._by_number = index
        return self._by_number

    @property
    def by_mnemonic(self) -> dict[str, list[str]]:
        if not self._by_mnemonic:
            index: dict[str, list[str]] = {}
            for row in map(self.row, self):
                index.setdefault(row.name if row.mnemonic == "=" else row.mnemonic, []).append(row.name)
            aliases = _pairs(self._lists["aliases"])
            self._by_mnemonic = index | {alias: index[mnemonic] for alias, mnemonic in aliases.items()}
        return self._by_mnemonic

    def _place(self, layout: Format, text: str) -> Place:
        name, type_, size, accepts = text.split(":")
        counts = size.split("/")
        sizes = tuple(int(count) for count in counts if count != "fmt")
        if type_ == "mask":
            sizes = (2,) if self.generation <= 9 else (1, 2)
        varies = "fmt" in counts or (name == "vaddr" and size == "0")
        field = layout.fields[name] if accepts.startswith("va") else layout.fields[name]._replace(agpr=0)
        return Place(name, field, type_, sizes, accepts, varies)

    def _general(self, row: Row) -> Opcode:
        layout, traits = self.formats[row.format], _pairs(row.traits)
        op = Opcode(row.name, row.unit)
        op.mnemonic = row.name if row.mnemonic == "=" else row.mnemonic
        op.tied, op.loads, op.stores = "tied" in traits, "loads" in traits, "stores" in traits
        op.trans, op.matrix, op.xdl = "trans" in traits, "matrix" in traits, "xdl" in traits
        op.passes, op.latency = int(traits.get("passes", 0)), int(traits["latency"])
        op.swapped = row.name if "commutes" in traits else traits.get("swapped")
        op.reads, op.writes = (
            tuple(reg for name, reg in IMPLICIT.items() if f"{access}={name}" in _items(row.traits))
            for access in ("reads", "writes")
        )
        if row.unit == "valu":
            op.form = "e32" if row.format in SHORT_FORMATS else "e64"
            op.constant_bus = 1 if self.generation <= 9 or "one_scalar" in traits else 2
        defs, srcs = (
            tuple(self._place(layout, text) for text in _items(column)) for column in (row.defs, row.srcs)
        )
        modifiers = [_modifier(layout, key, order) for key, order in _pairs(row.modifiers).items()]
        template = layout.word(int(row.number)) ^ int(row.fixed, 16)
        encoding = Encoding(
            self.family, layout, template, layout.size, defs, srcs, {m.name: m for m in modifiers}
        )
        encoding.suffix = "_e64" if row.forms.startswith(SHORT_FORMATS) else ""
        encoding.ending = traits.get("ends", "")
        encoding.optional_def = "_atomic_" in row.name and bool(defs) and row.format != "ds"
        return _encoded_as(op, encoding)

    def _derive(self, name: str, form: str) -> Opcode | None:
        op = self[name]
        if form == op.form:
            return op
        general, offered = encoding_of(op), _pairs(self.row(name).forms)
        if form == "e32":
            kind = next((kind for kind in SHORT_FORMATS if kind in offered), None)
            return (
                _variant(op, form, forms.short(general, self.formats[kind], int(offered[kind])))
                if kind
                else None
            )
        if form not in FORMS or form not in offered:
            return None
        base = encoding_of(op if form.startswith("e64") else self.form(name, "e32") or op)
        if form == "sdwa":
            return _variant(op, form, forms.sdwa(general, base, "sdwa_source_only" in offered))
        encoding = forms.dpp(general, base, eight_lanes=form.endswith("8"))
        encoding.row_dpp_only = "row_dpp_only" in offered
        return _variant(op, form, encoding)

    def _pair(self, x_name: str, y_name: str, wide: bool) -> Opcode | None:
        digit = "3" if wide else ""
        sides = {"x": x_name, "y": y_name}
        x_number, y_number = (_pairs(self.row(name).forms).get(side + digit) for side, name in sides.items())
        if x_number is None or y_number is None:
            return None
        layout = self.formats["vopd" + digit]
        x, y = (self._half(name, layout, side) for side, name in sides.items())
        op = Opcode(f"{x_name}::{y_name}", "valu")
        op.form, op.halves, op.constant_bus, op.latency = "dual", (x, y), 2, max(x.latency, y.latency)
        return _encoded_as(op, forms.dual(encoding_of(x), encoding_of(y), (int(x_number), int(y_number))))

    def _half(self, name: str, layout: Format, side: str) -> Opcode:
        op = self[name] if layout.name == "vopd3" else self.form(name, "e32") or self[name]
        half = _variant(op, op.form, forms.dual_half(encoding_of(op), layout, side))
        half.mnemonic = "v_dual" + op.mnemonic[1:].replace("bitop3", "bitop2")
        half.format, half.number = op.format, op.number
        return half


def _encoded_as(op: Opcode, encoding: Encoding) -> Opcode:
    layout = encoding.format
    op.encoding, op.format = encoding, layout.name
    op.number = (encoding.template & layout.opcode.mask) >> layout.opcode.shift
    op.defs = tuple(place.slot for place in encoding.defs)
    op.srcs = tuple(place.slot for place in encoding.srcs)
    op.modifiers = frozenset(encoding.modifiers)
    encoding.rules = rules_for(op, encoding)
    return op


def _variant(general: Opcode, form: str, encoding: Encoding) -> Opcode:
    op = general.twin()
    op.form = form
    return _encoded_as(op, encoding)


@cache
def load_isa(key: str) -> Isa:
    return Isa(key)


@cache
def load_halves(key: str) -> Isa:
    """A gfx12 table with 16-bit register halves (`v1.h`). Other compilers use them, and llvm2amd does not."""
    return Isa(key, halves=True)
