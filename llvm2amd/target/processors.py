"""The table of processors, and `find_target`, which turns a name and options into a `Target`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from llvm2amd.errors import CompileError
from llvm2amd.target.errata import ERRATA
from llvm2amd.target.feature_string import (
    MODES,
    TARGET_ID_SETTINGS,
    choose_wave_size,
    closest,
    parse_features,
)
from llvm2amd.target.features import (
    CDNA1,
    CDNA2,
    CDNA3,
    CDNA3_GENERIC,
    CDNA4,
    CDNA5,
    FEATURES,
    GCN3,
    GCN5,
    RDNA1,
    RDNA2,
    RDNA3,
    RDNA3_5,
    RDNA4,
    WAVE32_ONLY,
    WAVE64_ONLY,
)
from llvm2amd.target.limits import LIMITS, Limits
from llvm2amd.target.switches import NEEDED_ON, SWITCHES, is_known

TRIPLE = "amdgcn-amd-amdhsa"
MAX_WORKGROUP_SIZE = 1024
MAX_CLUSTER_SIZE = 16  # workgroups
KIB = 1024
_SGPRS_WITH_INIT_BUG = 96


class CacheControl(Enum):
    """How code makes its memory accesses coherent. The memory model pass has the sequences for each."""

    GLC_AND_L1 = auto()  # glc bypasses L1, which is the only cache to invalidate
    GLC_AND_L2 = auto()  # glc bypasses L1, and L2 is written back and invalidated for the system
    SC_BITS = auto()  # sc0 and sc1 give the scope
    GLC_AND_DLC = auto()  # glc bypasses L0, and dlc bypasses L1
    GLC = auto()  # glc bypasses both L0 and L1
    SCOPE_FIELD = auto()  # a field gives the scope, and only system scope needs a write-back
    SCOPE_FIELD_AGENT_WRITE_BACK = auto()  # the same, but agent scope needs a write-back too


class Family(NamedTuple):
    generation: int  # of the instruction set, which picks its row of `LIMITS`
    cache_control: CacheControl
    lds_bytes: int  # that one workgroup can address
    max_waves: int  # per SIMD
    generic: str | None = None  # the generic target whose code it runs
    max_user_sgprs: int = 16


class Processor(NamedTuple):
    family: str
    isa: str  # the key of its instruction table
    elf_mach: int
    features: str = ""  # beyond its family's, and with a minus those of its family that it lacks
    aliases: str = ""
    stand_in: str = ""  # if LLVM 22 does not know it, the nearest processor that it does


FAMILIES = {
    GCN3: Family(8, CacheControl.GLC_AND_L1, 64 * KIB, 10),
    GCN5: Family(9, CacheControl.GLC_AND_L1, 64 * KIB, 10, "gfx9-generic"),
    CDNA1: Family(9, CacheControl.GLC_AND_L1, 64 * KIB, 10),
    CDNA2: Family(9, CacheControl.GLC_AND_L2, 64 * KIB, 8),
    CDNA3: Family(9, CacheControl.SC_BITS, 64 * KIB, 8, "gfx9-4-generic"),
    CDNA4: Family(9, CacheControl.SC_BITS, 160 * KIB, 8, "gfx9-4-generic"),
    CDNA3_GENERIC: Family(9, CacheControl.SC_BITS, 64 * KIB, 8, "gfx9-4-generic"),
    RDNA1: Family(10, CacheControl.GLC_AND_DLC, 64 * KIB, 20, "gfx10-1-generic"),
    RDNA2: Family(10, CacheControl.GLC_AND_DLC, 64 * KIB, 16, "gfx10-3-generic"),
    RDNA3: Family(11, CacheControl.GLC, 64 * KIB, 16, "gfx11-generic"),
    RDNA3_5: Family(11, CacheControl.GLC, 64 * KIB, 16, "gfx11-generic"),
    RDNA4: Family(12, CacheControl.SCOPE_FIELD, 64 * KIB, 16, "gfx12-generic"),
    CDNA5: Family(12, CacheControl.SCOPE_FIELD_AGENT_WRITE_BACK, 320 * KIB, 16, "gfx12-5-generic", 32),
}

_GFX117 = "outside_generic fp8_conversion -ieee_mode -wmma_tied"

PROCESSORS = {
    "gfx801": Processor(GCN3, "gfx803", 0x28, "xnack", "carrizo"),
    "gfx802": Processor(GCN3, "gfx803", 0x29, "slow_fma_f32", "iceland tonga"),
    "gfx803": Processor(GCN3, "gfx803", 0x2A, "slow_fma_f32", "fiji polaris10 polaris11 rx480 rx570 rx580"),
    "gfx805": Processor(GCN3, "gfx803", 0x3C, "slow_fma_f32", "tongapro"),
    "gfx810": Processor(GCN3, "gfx810", 0x2B, "slow_fma_f32 xnack", "stoney"),
    "gfx900": Processor(GCN5, "gfx900", 0x2C, "", "vega10 mi25 rxvega56 rxvega64"),
    "gfx902": Processor(GCN5, "gfx900", 0x2D, "", "raven picasso"),
    "gfx904": Processor(GCN5, "gfx904", 0x2E, "", "vega12"),
    "gfx906": Processor(GCN5, "gfx906", 0x2F, "sramecc", "vega20 mi50 mi60 radeonvii"),
    "gfx909": Processor(GCN5, "gfx900", 0x31, "", "raven2"),
    "gfx90c": Processor(GCN5, "gfx900", 0x32, "", "renoir cezanne"),
    "gfx9-generic": Processor(GCN5, "gfx9-generic", 0x51, "generic unstated_sramecc"),
    "gfx908": Processor(CDNA1, "gfx908", 0x30, "", "arcturus mi100"),
    "gfx90a": Processor(CDNA2, "gfx90a", 0x3F, "", "aldebaran mi200 mi210 mi250 mi250x"),
    "gfx942": Processor(CDNA3, "gfx942", 0x4C, "", "aquavanjaram mi300 mi300a mi300x mi308x mi325x"),
    "gfx950": Processor(CDNA4, "gfx950", 0x4F, "", "mi350 mi350x mi355x"),
    "gfx9-4-generic": Processor(CDNA3_GENERIC, "gfx9-4-generic", 0x5F, "generic"),
    "gfx1010": Processor(RDNA1, "gfx1010", 0x33, "", "navi10 rx5600xt rx5700 rx5700xt"),
    "gfx1011": Processor(RDNA1, "gfx1011", 0x34, "", "navi12 v520"),
    "gfx1012": Processor(RDNA1, "gfx1011", 0x35, "", "navi14 rx5500 rx5500xt"),
    "gfx1013": Processor(RDNA1, "gfx1010", 0x42, "", "cyanskillfish"),
    "gfx10-1-generic": Processor(RDNA1, "gfx1010", 0x52, "generic"),
    "gfx1030": Processor(RDNA2, "gfx1030", 0x36, "", "navi21 siennacichlid rx6800 rx6800xt rx6900xt w6800"),
    "gfx1031": Processor(RDNA2, "gfx1030", 0x37, "", "navi22 navyflounder rx6700xt"),
    "gfx1032": Processor(RDNA2, "gfx1030", 0x38, "", "navi23 dimgreycavefish rx6600 rx6600xt"),
    "gfx1033": Processor(RDNA2, "gfx1030", 0x39, "", "vangogh"),
    "gfx1034": Processor(RDNA2, "gfx1030", 0x3E, "", "navi24 beigegoby rx6500xt"),
    "gfx1035": Processor(RDNA2, "gfx1030", 0x3D, "", "rembrandt yellowcarp 680m"),
    "gfx1036": Processor(RDNA2, "gfx1030", 0x45, "", "raphael"),
    "gfx10-3-generic": Processor(RDNA2, "gfx1030", 0x53, "generic"),
    "gfx1100": Processor(RDNA3, "gfx1100", 0x41, "large_vgpr_file", "navi31 rx7900xt rx7900xtx w7900"),
    "gfx1101": Processor(RDNA3, "gfx1100", 0x46, "large_vgpr_file", "navi32 rx7700xt rx7800xt"),
    "gfx1102": Processor(RDNA3, "gfx1100", 0x47, "", "navi33 rx7600 rx7600xt"),
    "gfx1103": Processor(RDNA3, "gfx1100", 0x44, "", "phoenix hawkpoint 780m"),
    "gfx1150": Processor(RDNA3_5, "gfx1150", 0x43, "", "strixpoint 890m"),
    "gfx1151": Processor(RDNA3_5, "gfx1150", 0x4A, "large_vgpr_file", "strixhalo 8060s"),
    "gfx1152": Processor(RDNA3_5, "gfx1150", 0x55, "", "krackanpoint 860m"),
    "gfx1153": Processor(RDNA3_5, "gfx1150", 0x58),
    "gfx11-generic": Processor(RDNA3, "gfx1100", 0x54, "generic"),
    "gfx1170": Processor(RDNA3_5, "gfx1170", 0x5D, _GFX117, stand_in="gfx1150"),
    "gfx1171": Processor(RDNA3_5, "gfx1170", 0x5E, _GFX117, stand_in="gfx1150"),
    "gfx1172": Processor(RDNA3_5, "gfx1170", 0x5C, _GFX117, stand_in="gfx1150"),
    "gfx1200": Processor(RDNA4, "gfx1200", 0x48, "", "navi44 rx9060 rx9060xt"),
    "gfx1201": Processor(RDNA4, "gfx1200", 0x4E, "", "navi48 rx9070 rx9070xt r9700"),
    "gfx12-generic": Processor(RDNA4, "gfx1200", 0x59, "generic"),
    "gfx1250": Processor(CDNA5, "gfx1250", 0x49, "", "mi450 mi455x"),
    "gfx1251": Processor(CDNA5, "gfx1251", 0x5A),
    "gfx1250-strict": Processor(CDNA5, "gfx1250-strict", 0xEB, "outside_generic fixed_xnack", "", "gfx1250"),
    "gfx12-5-generic": Processor(CDNA5, "gfx12-5-generic", 0x5B, "generic fixed_xnack", "", "gfx1250"),
}

# Known by name, so that they are refused rather than taken for a misspelling.
UNSUPPORTED = ("gfx600", "gfx601", "gfx602", *(f"gfx70{n}" for n in range(6)), "gfx940", "gfx941")

_WHAT_SWITCHES_OFF = f"only {' and '.join(SWITCHES)} can be switched off"
_OPTIONAL_FEATURES = {"cumode": "cumode", "vector-uniform-add": "vector_uniform_add"}  # by option
_XCNT_COUNTER_LIMITS = {"x": 63, "async": 63, "tensor": 63}


@dataclass(frozen=True)
class Target:
    """One processor with its options chosen. Make one with `find_target`."""

    name: str
    family: str
    isa: str = field(repr=False)  # the key of its instruction table
    generation: int = field(repr=False)
    elf_mach: int = field(repr=False)
    wave_size: int
    features: frozenset[str] = field(repr=False)
    settings: tuple[str, ...]  # of the target id, such as "xnack-"
    max_sgprs: int  # allocatable, without VCC
    max_vgprs: int  # addressable, without AGPRs
    max_agprs: int
    vgpr_file: int = field(repr=False)  # per lane, shared by the waves of a SIMD; see `vector_registers`
    vgpr_granule: int = field(repr=False)
    lds_bytes: int
    max_waves: int  # per SIMD
    max_user_sgprs: int = field(repr=False)
    constant_bus: int = field(repr=False)  # scalar sources that a vector instruction may read

    def __hash__(self) -> int:
        """Many tables are cached by target, and these fields decide the others."""
        return hash((self.name, self.wave_size, self.features))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds only the user's choices, so it gets the tables of the release that opens it."""
        return find_target, (self.id, self.chosen_features)

    def __setstate__(self, values: list[Any]) -> None:
        """Release 0.1.0 pickled the values of all fields, in order. Only the choices among them are kept."""
        name, _family, _isa, _generation, _elf_mach, wave_size, features, settings, *_limits = values
        options = [f"+wavefrontsize{wave_size}"]
        options += [f"+{option}" for option, feature in _OPTIONAL_FEATURES.items() if feature in features]
        vars(self).update(vars(find_target(":".join([name, *settings]), ",".join(options))))

    @cached_property
    def has(self) -> Callable[[str], bool]:
        """Whether the target has a row of `FEATURES` or `ERRATA`; any other name is a KeyError."""
        return (dict.fromkeys((*FEATURES, *ERRATA), False) | dict.fromkeys(self.features, True)).__getitem__

    @cached_property
    def limits(self) -> Limits:
        return LIMITS[self.generation]

    @property
    def has_agpr_file(self) -> bool:
        """Whether it has AGPRs that are apart from the VGPRs, so that only moves and MFMAs reach them."""
        return "agprs" in self.features and "unified_agprs" not in self.features

    @property
    def cache_control(self) -> CacheControl:
        return FAMILIES[self.family].cache_control

    def offset_range(self, kind: str) -> tuple[int, int]:
        """The least and greatest immediate offset of a global, flat, scratch, smem, buffer or ds access."""
        return (0, 0) if kind == "flat" and self.has("flat_offset_bug") else self.limits.offsets[kind]

    @property
    def counter_limits(self) -> dict[str, int]:
        """The greatest value of each wait counter."""
        return self.limits.counters | (_XCNT_COUNTER_LIMITS if self.has("xcnt") else {})

    @property
    def id(self) -> str:
        """The target id, such as `gfx942:sramecc+:xnack-`."""
        return ":".join((self.name, *self.settings))

    @cached_property
    def llvm_features(self) -> str:
        """The chosen options, as LLVM's `-mattr` takes them."""
        options = [f"+wavefrontsize{self.wave_size}"]
        if self.has("wgp") and self.has("cumode"):
            options.append("+cumode")
        usual = find_target(self.name, options[0])
        removed = usual.features - self.features
        options += [f"-{name}" for name, rows in SWITCHES.items() if removed.intersection(rows)]
        return ",".join(options + [setting[-1] + setting[:-1] for setting in self.settings])

    @property
    def chosen_features(self) -> str:
        """The feature string with which `find_target` gives this target again."""
        ours = ",+vector-uniform-add" if self.has("vector_uniform_add") else ""
        return self.llvm_features + ours

    def runs(self, other: Target) -> bool:
        """Whether this processor can load code that was made for `other`."""
        opposites = {setting[:-1] + ("-" if setting[-1] == "+" else "+") for setting in self.settings}
        return other.name in (self.name, generic_target(self.name)) and opposites.isdisjoint(other.settings)

    def __str__(self) -> str:
        return self.id


def processor_features(name: str) -> set[str]:
    """The features of a processor in the table, before any option."""
    processor = PROCESSORS[name]
    shared = {feature for feature, families in FEATURES.items() if processor.family in families}
    own = processor.features.split()
    return shared.union(each for each in own if each[0] != "-") - {each[1:] for each in own if each[0] == "-"}


def processor_settings(name: str) -> list[str]:
    """Those of xnack and sramecc that its target id can state."""
    features = processor_features(name)
    fixed = {"xnack"} if "fixed_xnack" in features else set()
    return [setting for setting in TARGET_ID_SETTINGS if setting in features - fixed]


def generic_target(name: str) -> str | None:
    """The generic target whose code a processor runs."""
    processor = PROCESSORS[name]
    features = processor.features.split()
    return None if "outside_generic" in features else FAMILIES[processor.family].generic


def _errata(name: str, wave_size: int) -> set[str]:
    """Those of a processor, or for a generic target those of every processor that runs its code."""
    places = {
        place
        for member, processor in PROCESSORS.items()
        if name in (member, generic_target(member))
        for place in (member, processor.family)
    }
    rows = (row for row in ERRATA.values() if row.wave_size in (None, wave_size))
    return {row.name for row in rows if places.intersection(row.where)}


@lru_cache(maxsize=256)
def find_target(name: str, features: str = "") -> Target:
    """The target for a processor name, code name, product name or target id, in any letter case.

    `features` is a list like `+wavefrontsize64,+cumode`, in which later entries win. Front ends list
    all that a processor has there, so a plus that chooses nothing is passed over. A minus is honoured
    or refused.
    """
    spelling, *settings = name.strip().lower().removeprefix(f"{TRIPLE}--").split(":")
    processor = _find_processor(spelling)
    options = parse_features(features) | _parse_settings(processor, settings)
    ruled_out = [option for option, on in options.items() if not on and option not in MODES]
    if unknown := next((option for option in ruled_out if not is_known(option)), None):
        raise CompileError(f"unknown target feature '-{unknown}'; {_WHAT_SWITCHES_OFF}")
    return _switch_off(_configure(processor, options), ruled_out)


def restrict(target: Target, entries: Iterable[str]) -> Target:
    """`target` without what the minus entries of some IR's "target-features" rule out.

    A name that AMDGPU does not have is passed over, as in LLVM: the IR may have been made for a host.
    """
    return _switch_off(target, sorted(entry[1:] for entry in entries if entry.startswith("-")))


def _switch_off(target: Target, names: list[str]) -> Target:
    for name in names:
        if {target.family, target.name}.intersection(NEEDED_ON.get(name, ())):
            raise CompileError(
                f"cannot honour -{name}: code for {target.name} may need that feature; {_WHAT_SWITCHES_OFF}"
            )
    rows = {row for name in names for row in SWITCHES.get(name, ())}
    # A table that is cached by target finds the very same object fastest.
    return replace(target, features=target.features - rows) if rows else target


def _find_processor(spelling: str) -> str:
    if spelling in PROCESSORS:
        return spelling
    aliases = {name: processor.aliases for name, processor in PROCESSORS.items()}
    aliases |= dict.fromkeys(UNSUPPORTED, "")
    known = {_simplify(alias): name for name, rest in aliases.items() for alias in (name, *rest.split())}
    name = known.get(_simplify(spelling))
    if name is None:
        usable = (alias for alias, name in known.items() if name in PROCESSORS)
        guess = closest(_simplify(spelling), usable, 0.6)
        hint = f"did you mean {known[guess]}?" if guess else "`llvm2amd --list-targets` lists them"
        raise CompileError(f"unknown target {spelling!r}; {hint}")
    if name in UNSUPPORTED:
        raise CompileError(
            f"{name} is not supported; llvm2amd compiles for those that `--list-targets` prints"
        )
    return name


def _simplify(name: str) -> str:
    """`amd radeon rx 7900 xtx` becomes `rx7900xtx`."""
    return re.sub("^(amd|radeon|instinct|ai|pro)*|graphics$", "", "".join(filter(str.isalnum, name)))


def _parse_settings(processor: str, settings: list[str]) -> dict[str, bool]:
    options: dict[str, bool] = {}
    for setting in settings:
        option, sign = setting[:-1], setting[-1:]
        if option not in TARGET_ID_SETTINGS or sign not in ("+", "-") or option in options:
            raise CompileError(
                f"bad target id setting {setting!r}; each of sramecc and xnack may come once, with + or -"
            )
        if option not in processor_settings(processor):
            raise CompileError(f"{processor} has no {option} setting")
        options[option] = sign == "+"
    return options


def _vgpr_file(features: set[str], wave_size: int) -> tuple[int, int]:
    """Its size in registers per lane, and the step in which a wave is given them."""
    if "unified_agprs" in features:
        return 512, 8
    if "wave32" not in features:
        return 256, 4
    size, granule = (
        (1536, 24) if "large_vgpr_file" in features else (1024, 8 if "fine_vgpr_granule" in features else 16)
    )
    return size * 32 // wave_size, granule * 32 // wave_size


def _configure(name: str, options: dict[str, bool]) -> Target:
    processor = PROCESSORS[name]
    family = FAMILIES[processor.family]
    limits = LIMITS[family.generation]
    features = processor_features(name)
    wave_size = choose_wave_size(name, features, options)
    chosen = [setting for setting in processor_settings(name) if setting in options]
    features -= {setting for setting in chosen if not options[setting]}
    features -= WAVE64_ONLY if wave_size == 32 else WAVE32_ONLY
    features |= _errata(name, wave_size)
    features |= {feature for option, feature in _OPTIONAL_FEATURES.items() if options.get(option)}
    vgpr_file, vgpr_granule = _vgpr_file(features, wave_size)
    max_sgprs = (
        _SGPRS_WITH_INIT_BUG - limits.special_sgprs if "sgpr_init_bug" in features else limits.max_sgprs
    )
    return Target(
        name=name,
        family=processor.family,
        isa=processor.isa,
        generation=family.generation,
        elf_mach=processor.elf_mach,
        wave_size=wave_size,
        features=frozenset(features),
        settings=tuple(setting + ("+" if options[setting] else "-") for setting in chosen),
        max_sgprs=max_sgprs,
        max_vgprs=1024 if "vgpr_msb" in features else 256,
        max_agprs=256 if "agprs" in features else 0,
        vgpr_file=vgpr_file,
        vgpr_granule=vgpr_granule,
        lds_bytes=family.lds_bytes,
        max_waves=family.max_waves,
        max_user_sgprs=family.max_user_sgprs,
        constant_bus=limits.constant_bus,
    )
