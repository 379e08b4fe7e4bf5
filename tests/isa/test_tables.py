"""What the compiler and the emulator read from the tables."""

import itertools
import re
import subprocess
import sys

import pytest

from llvm2amd.isa import fields
from llvm2amd.isa.constants import fits_literal, is_inline
from llvm2amd.isa.encoder import encode
from llvm2amd.isa.errors import EncodingError
from llvm2amd.isa.families import FAMILIES
from llvm2amd.isa.instruction import Instruction, Opcode, Slot
from llvm2amd.isa.printer import format_instruction
from llvm2amd.isa.registers import EXEC, M0, SCC, VCC, VGPR0, reg, vgpr
from llvm2amd.isa.sizes import operand_sizes
from llvm2amd.isa.tables import load_isa
from tests.isa.llvm import assemble_lines
from tests.support.tools import ROOT, tool

FLOATS = ("f16", "bf16", "f32", "f64")
EVERYWHERE = """
    v_add_nc_u32 v_add_co_u32 v_add_co_ci_u32 v_max_f32 v_clz_i32_u32 v_mad_u64_u32 v_cvt_pk_rtz_f16_f32
    s_add_i32 s_addc_u32 s_and_not1_b64 s_ctz_i32_b64 s_getpc_b64 s_load_b64 ds_load_2addr_b32 ds_store_b128
    global_load_b128 global_load_d16_hi_b16 global_atomic_add_u32 flat_atomic_cmpswap_b64 buffer_store_b8
""".split()  # noqa: SIM905


@pytest.mark.parametrize("key", FAMILIES)
def test_canonical_names_are_the_same_everywhere(key):
    isa = load_isa(key)
    absent = [name for name in EVERYWHERE if isa.generation == 8 and name.startswith(("global", "v_add_nc"))]
    assert [name for name in EVERYWHERE if name not in isa] == absent


def test_a_spelling_that_changed_its_meaning_has_two_names():
    gfx803, gfx900 = load_isa("gfx803"), load_isa("gfx900")
    for spelling, old, new in (
        ("v_add_u32", "v_add_co_u32", "v_add_nc_u32"),
        ("v_fma_f16", "v_fma_legacy_f16", "v_fma_f16"),
        ("v_mad_u16", "v_mad_legacy_u16", "v_mad_u16"),
    ):
        assert gfx803[old].mnemonic == gfx900[new].mnemonic == spelling
        assert gfx803[old].number == gfx900[old].number and new not in gfx803
    assert gfx900["v_mad_mix_f32"].number == load_isa("gfx906")["v_fma_mix_f32"].number


def test_gfx8_bounds_lds_addresses_with_m0():
    gfx803 = load_isa("gfx803")
    assert gfx803["ds_load_b32"].reads == gfx803["ds_add_u32"].reads == (M0,)
    assert gfx803["ds_bpermute_b32"].reads == load_isa("gfx900")["ds_load_b32"].reads == ()


def test_a_name_has_the_same_operands_everywhere():
    """But for the documented ones: they gain an operand, or change size, between generations."""
    differs = re.compile(r"v_cmpx_.*|flat_.*|v_wmma_.*|v_cvt_pk_.*[bf][fp]8.*")
    on_one = {"gfx803": r".*_d16_.*xy.*", "gfx908": r".*_atomic_(pk_)?add_f\d\d"}
    shapes = {}
    for isa in map(load_isa, FAMILIES):
        for op in (isa[name] for name in isa if not differs.fullmatch(name)):
            if re.fullmatch(on_one.get(isa.key, ""), op.name):
                continue
            shape = [[(slot.type, slot.size) for slot in slots] for slots in (op.defs, op.srcs)]
            assert shapes.setdefault(op.name, shape) == shape, (isa, op)


@pytest.mark.parametrize("key", FAMILIES)
def test_an_opcode_with_neg_takes_it_on_every_float_source(key):
    isa = load_isa(key)
    for op in (isa[name] for name in isa if "neg" in isa[name].modifiers):
        negatable = op.encoding.modifiers["neg"].order
        assert all(i in negatable for i, slot in enumerate(op.srcs) if slot.type in FLOATS), op


@pytest.mark.parametrize("key", FAMILIES)
def test_swapping_twice_gives_the_opcode_back(key):
    isa = load_isa(key)
    for op in (isa[name] for name in isa if isa[name].swapped):
        assert isa[op.swapped].swapped == op.name
        assert op.srcs[0][:2] == op.srcs[1][:2], op


def test_slots():
    gfx942, gfx1100 = load_isa("gfx942"), load_isa("gfx1100")
    assert gfx942["v_ldexp_f64"].srcs == (Slot("f64", 2, "vsi"), Slot("b32", 1, "vsi"))
    assert gfx1100["v_add_f16"].srcs[0] == Slot("f16", 1, "vsilh")
    assert gfx942.form("v_add_f32", "e32").srcs == (Slot("f32", 1, "vsil"), Slot("f32", 1, "v"))
    assert gfx942["global_load_b128"].defs == (Slot("tuple", 4, "va"),)
    assert gfx942.form("v_fma_f32", "e32") is None
    assert gfx1100.dual("v_add_f32", "v_and_b32").halves[1].name == "v_and_b32"
    assert gfx1100.dual("v_and_b32", "v_add_f32") is None


def test_hidden_operands():
    isa = load_isa("gfx950")
    assert (isa["s_addc_u32"].reads, isa["s_addc_u32"].writes) == ((SCC,), (SCC,))
    assert isa["s_mul_i32"].writes == ()
    assert isa["s_and_saveexec_b64"].writes == (SCC, EXEC)
    assert isa["v_div_fmas_f32"].reads == (VCC,)
    assert isa["v_fmac_f32"].tied and not isa["v_fma_f32"].tied
    assert isa["v_cmp_lt_f32"].swapped == "v_cmp_gt_f32"


def test_matrix_columns():
    gfx942, gfx1250 = load_isa("gfx942"), load_isa("gfx1250")
    assert [gfx942[f"v_mfma_f32_{shape}_f16"].passes for shape in ("4x4x4_16b", "16x16x16", "32x32x8")] == [
        2,
        4,
        8,
    ]
    assert gfx1250["v_wmma_f32_16x16x64_fp8_fp8"].xdl and not gfx1250["v_wmma_f32_16x16x4_f32"].xdl


def test_sizes_that_vary():
    wmma = load_isa("gfx1200")["v_wmma_f32_16x16x16_f16"]
    assert operand_sizes(wmma, 32) == ([8], [4, 4, 8])
    assert operand_sizes(wmma, 64) == ([4], [2, 2, 4])
    mixed = load_isa("gfx950")["v_mfma_f32_16x16x128_f8f6f4"]
    assert operand_sizes(mixed, 64, {"cbsz": 2, "blgp": 4}) == ([4], [6, 4, 4])


def test_constants():
    assert is_inline("f16", 0x3C00) and not is_inline("b16", 0x3C00)
    assert is_inline("b64", 2**64 - 16) and not is_inline("b64", 2**32 - 16)
    assert is_inline("pk_f16", 0x3C00) and not is_inline("pk_f16", 0x3C003C00)
    assert fits_literal("f64", 0x4004 << 48) and not fits_literal("f64", 0x4004 << 48 | 1)
    assert fits_literal("b64", 2**31 - 1) and not fits_literal("b64", 2**31)


def test_op_sel_and_high_halves_agree():
    isa = load_isa("gfx1100")
    inst = Instruction(isa["v_fma_f16"], [vgpr(0)], [vgpr(1), vgpr(2), vgpr(3)], {"op_sel": 0b1010})
    assert format_instruction(isa, inst).startswith("v_fma_f16 v0.h, v1.l, v2.h, v3.l")
    assert assemble_lines("gfx1100", [format_instruction(isa, inst)], 32) == [encode(isa, inst)]


def test_wait_fields():
    gfx942, gfx1200 = load_isa("gfx942"), load_isa("gfx1200")
    assert fields.waitcnt(gfx942).pack(vmcnt=0) == 0x0F70
    assert fields.waited_counters(gfx942, "s_waitcnt", 0x4071) == {"vmcnt": 17, "lgkmcnt": 0}
    assert fields.waited_counters(gfx1200, "s_wait_loadcnt_dscnt", 0x0201) == {"loadcnt": 2, "dscnt": 1}
    assert fields.waited_counters(gfx1200, "s_wait_kmcnt", 3) == {"kmcnt": 3}
    assert fields.waited_counters(gfx1200, "s_waitcnt_depctr", 0) == {}


def test_foreign_opcodes_are_not_encoded():
    with pytest.raises(EncodingError, match="another instruction set"):
        encode(load_isa("gfx942"), Instruction(load_isa("gfx1100")["s_endpgm"], [], []))
    with pytest.raises(EncodingError, match="pseudo"):
        encode(load_isa("gfx942"), Instruction(Opcode("copy", "pseudo"), [], []))


@pytest.mark.exhaustive
def test_the_tables_are_what_the_script_derives():
    tool("llvm-mc-22")
    tool("llvm-mca-22")
    assert (
        subprocess.run(
            [sys.executable, "-m", "scripts.probe_isa", "--check"], cwd=ROOT, check=False
        ).returncode
        == 0
    )


def test_registers_that_differ_are_never_one_object():
    indices = [*range(0, 1600, 32), *(VGPR0 + (1 << bit) for bit in range(8, 24))]
    wanted = list(itertools.product(indices, (1, 2, 32), (False, True)))
    assert [((made := reg(*each)).index, made.size, made.high) for each in wanted] == wanted
