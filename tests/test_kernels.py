"""Exact sums, and the cache of compiled code."""

import math
import shutil
import subprocess
import sys
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

import chainbound
from chainbound.exact import new_spill, plus, rounded, sum_of


@given(st.lists(st.floats(-1e300, 1e300), max_size=12), st.floats(-1e-200, 1e-200))
def test_sums_lose_nothing(terms, small):
    total, spill = sum_of(small, 0.0), new_spill()
    for term in [*terms, *(-term for term in terms)]:
        total = plus(total, term, spill)
    assert math.isclose(rounded(total, spill), small, rel_tol=2**-52)


def test_the_cache_notices_an_edit_to_a_callee_in_another_file(tmp_path):
    package = tmp_path / "chainbound"
    shutil.copytree(Path(chainbound.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "caller.py").write_text(
        "from chainbound.kernels import kernel\nfrom chainbound.callee import value\n"
        "@kernel\ndef call():\n    return value()\n"
    )

    def call_with(value):
        (package / "callee.py").write_text(
            f"from chainbound.kernels import device\n@device\ndef value():\n    return {value}\n"
        )
        command = [sys.executable, "-B", "-c", "from chainbound.caller import call; print(call())"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        return int(done.stdout), "Compiling" in done.stderr

    assert [call_with(1), call_with(1), call_with(2)] == [(1, True), (1, False), (2, True)]
