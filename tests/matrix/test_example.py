import runpy

from tests.support.tools import ROOT


def test_the_gemm_example_runs(capsys):
    runpy.run_path(str(ROOT / "examples" / "mfma_gemm.py"), run_name="__main__")
    assert "matches numpy's" in capsys.readouterr().out
