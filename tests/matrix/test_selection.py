"""What the generated calls do not reach: refusals, shared operands, loops and divergent control flow."""

import re
from dataclasses import replace

import numpy as np
import pytest

import llvm2amd
from tests.matrix.calls import DTYPES, GFX11, GFX12, GFX90A, GFX942, GFX950, GFX1250, Call, instructions
from tests.matrix.test_intrinsics import Trial
from tests.matrix.transposes import LDS
from tests.support.reference import llvm_build


def _compile(ir, machine, **options):
    return llvm2amd.compile(LDS + ir, machine.name, features=machine.features, **options)


def _agrees_with_llvm(call, ir, machine):
    """Our code for a kernel that takes the call's buffers, after checking it against LLVM's."""
    code = _compile(ir, machine)
    theirs = call.run(llvm_build(LDS + ir, machine.name, features=machine.features))
    np.testing.assert_array_equal(call.run(code), theirs)
    return code


@pytest.mark.parametrize(
    ("intrinsic", "machine", "position", "constant", "message"),
    [
        ("cvt.f32.fp8", GFX942, 1, "i32 4", "0 to 3 as its source byte, not 4"),
        ("cvt.f16.bf8", GFX1250, 1, "i32 7", "0 to 3 as its source byte, not 7"),
        ("cvt.sr.fp8.f32", GFX12[0], 3, "i32 4", "0 to 3 as its destination byte"),
        ("cvt.scalef32.pk.f32.fp4", GFX950, 2, "i32 4", "range"),
        ("cvt.scalef32.pk.fp4.f32", GFX950, 4, "i32 -1", "range"),
        ("mfma.f32.4x4x1f32", GFX90A, 3, "i32 8", "0 to 7 as its cbsz"),
        ("mfma.f32.4x4x1f32", GFX942, 4, "i32 16", "0 to 15 as its abid"),
        ("mfma.scale.f32.16x16x128.f8f6f4", GFX950, 5, "i32 4", "0 to 3 as its A_scale_byte"),
        ("wmma.f16.16x16x16.f16", GFX12[0], 3, "i1 true", "cannot set op_sel on gfx1201"),
        ("wmma.f32.16x16x32.f16", GFX1250, 4, "i16 4", "0 to 3 as its C_mod"),
    ],
)
def test_a_constant_out_of_range_is_refused(intrinsic, machine, position, constant, message):
    call = Trial(intrinsic, machine, 1).call()
    call.args[position] = constant
    ir = call.kernel()
    if intrinsic.startswith("mfma.scale"):  # an index matters only beside a scale
        ir = ir.replace("i32 4, i32 0", "i32 4, i32 127")
    with pytest.raises(llvm2amd.CompileError, match=message):
        _compile(ir, machine, opt_level=0)


@pytest.mark.parametrize(
    ("intrinsic", "written_for", "machine"),
    [
        ("wmma.f32.16x16x16.f16", GFX11[0], GFX12[0]),
        ("wmma.f32.16x16x16.f16", GFX12[0], GFX11[0]),
        ("wmma.f32.16x16x16.f16", GFX11[1], GFX11[0]),
        ("swmmac.f32.16x16x32.f16", GFX12[0], GFX12[1]),
        ("global.load.tr.b128", GFX12[0], GFX12[1]),
    ],
)
def test_operands_of_another_size_are_refused(intrinsic, written_for, machine):
    with pytest.raises(llvm2amd.CompileError, match=r"\d+ bits"):
        _compile(Trial(intrinsic, written_for, 0).call().kernel(), machine)


@pytest.mark.parametrize(
    ("intrinsic", "machine"), [("wmma.f16.16x16x16.f16.tied", GFX11[0]), ("wmma.f16.16x16x16.f16", GFX12[0])]
)
@pytest.mark.parametrize("level", [0, 3])
def test_the_result_avoids_a_and_b_when_c_is_one_of_them(intrinsic, machine, level):
    count = 16 if machine in GFX11 else 8
    type, ones = f"<{count} x half>", np.ones((32, count), np.float16)
    expected = ones + 16
    if machine in GFX11:
        expected[:, 1::2] = 1
    args = [(type, ones.view(np.uint8)), f"{type} %x0", f"{type} %x0", "i1 0"]
    call = Call(intrinsic, type, args, expected.view(np.uint8))
    call.check(call.run(_compile(call.kernel(), machine, opt_level=level)))


def test_stochastic_rounding_to_fp4_keeps_its_result_off_the_seed():
    call = Trial("cvt.scalef32.sr.pk.fp4.f32", GFX950, 0).call()
    call.args[2] = "i32 %x0"
    ((inst, _),) = instructions(_compile(call.kernel(), GFX950))
    assert not any(source.mask & inst.defs[0].mask for source in inst.srcs)


@pytest.mark.parametrize("machine", [GFX942, GFX950, GFX12[0], GFX1250], ids=str)
@pytest.mark.parametrize(("intrinsic", "index"), [("cvt.f32.fp8", "i32 3"), ("cvt.pk.f32.fp8", "i1 1")])
@pytest.mark.parametrize("bits", [0x3F800000, 0x40440001])
def test_the_upper_part_of_a_constant_source(machine, intrinsic, index, bits):
    source = np.array([bits], np.uint32).view(DTYPES[machine.format("fp8")])[3 if index == "i32 3" else 2 :]
    expected = np.tile(source.astype(np.float32).view(np.uint8), (machine.lanes, 1))
    call = replace(Trial(intrinsic, machine, 0).call(), args=[f"i32 {bits}", index], expected=expected)
    call.check(call.run(_compile(call.kernel(), machine)))


def test_every_byte_of_a_uniform_scale_counts():
    call = Trial("wmma.scale.f32.16x16x128.f8f6f4", GFX1250, 0).call()
    call.args[5] = call.result, np.zeros_like(call.expected)
    call.args[8] = "i32", np.tile(np.array([125, 126, 127, 128], np.uint8), (32, 1))
    uniform = call.kernel().replace("%result =", "%same = load i32, ptr addrspace(1) %in3\n%result =")
    ours = call.run(_compile(uniform.replace("i32 %x3,", "i32 %same,"), GFX1250))
    assert "i32 %x3," in uniform
    np.testing.assert_array_equal(ours, call.run(llvm_build(call.kernel(), GFX1250.name)))


@pytest.mark.parametrize("scale", [0, 126, 0x7E7E7E7E])
@pytest.mark.parametrize(("family", "machine"), [("mfma", GFX950), ("wmma", GFX1250)])
def test_constant_scales_mean_what_they_do_to_llvm(family, machine, scale):
    call = Trial(f"{family}.scale.f32.16x16x128.f8f6f4", machine, 0).call()
    for position in (6, 8) if machine == GFX950 else (8, 11):
        call.args[position] = f"i32 {scale}"
    _agrees_with_llvm(call, call.kernel(), machine)


@pytest.mark.parametrize(("machine", "key"), [(GFX12[0], 1), (GFX12[1], 3)], ids=str)
def test_a_shifted_index_becomes_an_index_key(machine, key):
    call = Trial("swmmac.f32.16x16x32.f16", machine, 0).call()
    type, data = call.args[3]
    call.args[3] = "i32", np.hstack([np.full((len(data), 4 - data.shape[1]), 0x44, np.uint8), data])
    narrowing = f"%high = lshr i32 %x3, {32 - int(type[1:])}\n%index = trunc i32 %high to {type}\n%result ="
    code = _compile(
        call.kernel().replace("i32 %x3)", f"{type} %index)").replace("%result =", narrowing), machine
    )
    call.check(call.run(code))
    assert f"index_key:{key}" in instructions(code)[0][1]


@pytest.mark.parametrize("intrinsic", ["ds.read.tr16.b64", "ds.load.tr8.b64", "global.load.tr.b128"])
def test_a_transposing_load_takes_its_offset(intrinsic):
    machine = GFX950 if "read" in intrinsic else GFX1250
    ((_, text),) = instructions(_compile(Trial(intrinsic, machine, 0).call().kernel(), machine))
    assert text.endswith("offset:16")
    assert ", off" not in text


def _with_c_in_memory(intrinsic, machine):
    calls = (Trial(intrinsic, machine, variant).call() for variant in range(9))
    return next(
        call for call in calls if len(call.inputs) > 2 and call.inputs[2].shape == call.expected.shape
    )


_BRANCH = """%low = icmp ult i32 %lane, 8
  br i1 %low, label %then, label %join
then:
  {call}
  br label %join
join:
  %result = phi {type} [%x2, %0], [%product, %then]
"""


@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.parametrize(
    ("intrinsic", "machine"),
    [
        ("mfma.f32.16x16x16f16", GFX942),
        ("smfmac.f32.16x16x32.f16", GFX950),
        ("wmma.f32.16x16x16.f16", GFX11[0]),
        ("swmmac.f32.16x16x32.f16", GFX12[0]),
    ],
)
def test_lanes_that_skip_a_product_keep_their_values(intrinsic, machine, level):
    """The instruction writes every lane, so it cannot accumulate in place here."""
    call = _with_c_in_memory(intrinsic, machine)
    line = re.search(r"%result = .*", call.kernel())[0]
    branch = _BRANCH.format(type=call.result, call=line.replace("%result", "%product"))
    out = call.run(_compile(call.kernel().replace(line, branch), machine, opt_level=level))
    np.testing.assert_array_equal(out[8:], call.inputs[2][8:])


_LOOP = """br label %loop
loop:
  %i = phi i32 [0, %0], [%next, %loop]
  %sum = phi {type} [%x2, %0], [%result, %loop]
  {call}
  %next = add i32 %i, 1
  %size = call i32 @llvm.amdgcn.workgroup.id.x()
  %end = add i32 %size, 3
  %again = icmp ult i32 %next, %end
  br i1 %again, label %loop, label %done, !llvm.loop !0
done:
"""
_NOT_UNROLLED = '!0 = distinct !{!0, !1}\n!1 = !{!"llvm.loop.unroll.disable"}\n'


@pytest.mark.parametrize(
    ("intrinsic", "machine"),
    [
        ("mfma.f32.32x32x8f16", GFX942),
        ("mfma.f64.16x16x4f64", GFX90A),
        ("smfmac.f32.32x32x32.f16", GFX950),
        ("wmma.f32.16x16x16.f16", GFX11[0]),
        ("swmmac.f32.16x16x32.f16", GFX12[0]),
        ("wmma.f16.16x16x64.fp8.fp8", GFX1250),
    ],
)
def test_an_accumulator_stays_in_place_through_a_loop(intrinsic, machine):
    call = _with_c_in_memory(intrinsic, machine)
    line = re.search(r"%result = .*", call.kernel())[0]
    loop = _LOOP.format(type=call.result, call=line.replace("%x2", "%sum"))
    code = _agrees_with_llvm(call, call.kernel().replace(line, loop) + _NOT_UNROLLED, machine)
    body = re.search(r"^(\S+):\n(.*)s_cbranch_\w+ \1$", code.asm, re.S | re.M)[2]
    assert re.search("mfma|wmma|swmmac", body)
    assert not re.search("v_mov|v_accvgpr|v_dual_mov", body)
