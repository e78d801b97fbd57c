"""What an installed package needs. `.ci/installed` checks real installations."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import chainbound as cb


def test_the_examples_are_copied_and_never_overwritten(run, tmp_path):
    (tmp_path / "funnel.csv").write_text("mine")
    assert run("examples", tmp_path).exit_code == 0
    assert (tmp_path / "funnel.csv").read_text() == "mine"
    assert (tmp_path / "pump.json").read_bytes() == cb.example_path("pump.json").read_bytes()
    with pytest.raises(cb.InputError, match=r"ratings_2000\.csv"):
        cb.example_path("ratings.csv")


def test_a_missing_extra_says_how_to_install_it(run, examples, write, monkeypatch):
    for module in ("distributed", "pandas", "stormpy"):
        monkeypatch.setitem(sys.modules, module, None)
    assert 'pip install ".[dask]"' in run("orbit", examples / "pump.json", "--risk", 1, "--scheduler", "x").stderr
    assert 'pip install ".[storm]"' in run("hit", write("dtmc", "model.pm"), "--target", "x").stderr
    with pytest.raises(cb.InputError, match=r'pip install "\.\[pandas\]"'):
        cb.read_hmm(examples / "pump.json").to_frame()


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache is elsewhere")
def test_an_install_that_cannot_be_written(tmp_path):
    package = tmp_path / "chainbound"
    shutil.copytree(Path(cb.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "numerics/__pycache__").touch()  # a file in the folder's way stops even root

    def said(cache):
        code = "import numpy; from chainbound.numerics.rounding import scaled; assert scaled(numpy.ones(1), 1, 1) == 2"
        variables = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
        variables["XDG_CACHE_HOME"] = str(cache)
        command = [sys.executable, "-B", "-c", code]
        return subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, check=True).stderr

    assert ["Compiling" in said(tmp_path / "cache") for _ in range(2)] == [True, False]
    assert "Set NUMBA_CACHE_DIR" in said(package / "numerics/__pycache__")
