"""Bytes and halves that their readers select for themselves, against numpy."""

import numpy as np
import pytest

from tests.machine.one_wave import X, Y, assembly, check, check_against_llvm

TARGETS = ("gfx90a", "gfx950", "gfx1030")


def field(name, source, offset, bits, extension):
    return f"""%{name}.s = lshr i32 {source}, {offset}
      %{name}.t = trunc i32 %{name}.s to i{bits}
      %{name} = {extension} i{bits} %{name}.t to i32
      """


def in_numpy(source, offset, bits, extension):
    return (source >> offset).astype(f"{'i' if extension == 'sext' else 'u'}{bits // 8}").astype("i8")


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("extension", ["zext", "sext"])
@pytest.mark.parametrize(("offset", "bits"), [(0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16)])
def test_each_field_is_read_in_place(target, extension, offset, bits):
    body = field("a", "%x", offset, bits, extension) + field("b", "%y", 8, 8, "zext") + "%r = sub i32 %b, %a"
    check(body, target, in_numpy(Y, 8, 8, "zext") - in_numpy(X, offset, bits, extension), partial=True)
    (line,) = (line for line in assembly(body, target) if "sdwa" in line)
    assert "src1_sel:DWORD" not in line and "src0_sel:DWORD" not in line


@pytest.mark.parametrize("target", TARGETS)
def test_a_compare_selects_too(target):
    body = field("a", "%x", 24, 8, "sext") + "%b = sub i32 %id, 20\n%c = icmp slt i32 %a, %b\n"
    body += "%r = select i1 %c, i32 %x, i32 %y"
    check(body, target, np.where(in_numpy(X, 24, 8, "sext") < np.arange(64) - 20, X, Y))
    assert any(line.startswith("v_cmp") and "sdwa" in line for line in assembly(body, target))


@pytest.mark.parametrize(
    "user",
    ["%r = xor i32 %a, 4660", "%b = sub i32 %y, %a\n%r = call i32 @llvm.fshr.i32(i32 %b, i32 %y, i32 %a)"],
    ids=["literal", "three operands"],
)
def test_a_field_stays_if_one_reader_cannot_select_it(user):
    assert not any("sdwa" in line for line in assembly(field("a", "%x", 16, 16, "zext") + user, "gfx1030"))


@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
@pytest.mark.parametrize("format", ["fp8", "bf8"])
@pytest.mark.parametrize(("offset", "bits"), [(0, 8), (24, 8), (0, 16), (16, 16)])
def test_a_small_float_is_converted_from_the_field_itself(target, format, offset, bits):
    """To these conversions a selection is the number of a byte, or of a pair of bytes."""
    body = field("a", "%x", offset, bits, "zext") + field("b", "%y", offset, bits, "zext")
    body += f"""%one = call float @llvm.amdgcn.cvt.f32.{format}(i32 %a, i32 0)
      %two = call <2 x float> @llvm.amdgcn.cvt.pk.f32.{format}(i32 %b, i1 false)
      %second = extractelement <2 x float> %two, i32 1
      %p = bitcast float %one to i32
      %q = bitcast float %second to i32
      %r = xor i32 %p, %q"""
    check_against_llvm(body, target)
