"""The example that reproduces the paper."""

import runpy

import numpy as np
import pytest


@pytest.fixture
def paper(examples):
    return runpy.run_path(str(examples / "rmap_paper.py"))


def test_the_better_sensor_changes_with_risk(paper):
    found = paper["compare"](3, paths=10_000)
    ratios = dict(zip(paper["EXCESSES"].tolist(), found.log_costs @ [1, -1], strict=True))
    assert (ratios[0.1], ratios[0.3]) == pytest.approx((0.10, -0.33), abs=0.05)
    assert ("e3", "e4") in found.resolves["C_l"]
    assert ("e6", "e7", "e8") in found.resolves["C_u"]


def test_more_branches_lower_the_crossover(paper, tmp_path, capsys):
    paper["main"](tmp_path)
    lines = capsys.readouterr().out.splitlines()
    crossovers = [float(line.split()[-3]) for line in lines if "C_l overtakes C_u" in line]
    assert np.digitize(crossovers[:3], [0, 0.05, 0.1, 0.15, 0.2]).tolist() == [4, 2, 1]
    assert 0.15 < crossovers[3] < 0.25 < crossovers[4]
    assert [line.partition("periods ")[2] for line in lines if "20 starts" in line] == [
        "[4, 3]",
        "[4]",
        "[430]",
        "[687]",
        "[317]",
    ]
    assert len(list(tmp_path.glob("figure_*.png"))) == 5
