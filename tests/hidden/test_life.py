"""Remaining life: its quantiles, fits to histories that end, and backtests."""

import json
import lzma
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import chainbound as cb
from paths import every_path

STAGES = [[0.9, 0.1, 0, 0], [0, 0.9, 0.1, 0], [0, 0, 0.9, 0.1], [0, 0, 0, 1]]
UNIT = cb.HMM([1, 0, 0, 0], STAGES, cb.Ending(cb.Gaussian([0, 2, 4], 1)), [0, 1, 2, "failed"])
LEVELS = [0.05, 0.5, 0.95]


def histories(count, seed=0, hmm=UNIT):
    states, seen = cb.simulate(hmm, 300, sequences=count, seed=seed)
    return [each[runs] for each, runs in zip(np.split(seen, count), np.split(states < 3, count), strict=True)]


@pytest.mark.parametrize("chance", [0.5, 0.1, 1e-9])
def test_one_stage_has_a_geometric_life(chance):
    hmm = cb.HMM([1, 0], [[1 - chance, chance], [0, 1]], np.eye(2))
    levels = [0.05, 0.5, 0.75, 0.999]
    found = cb.life_quantiles(hmm, [0, 1], 1, levels=levels)
    assert found[0] == pytest.approx(stats.geom(chance).ppf(levels), rel=1e-6)
    assert found[1].tolist() == [0] * 4


def test_a_life_that_ends_in_silence_counts_the_readings_to_come():
    assert cb.life_quantiles(UNIT, [0.0]).tolist() == [(stats.nbinom(3, 0.1).ppf(LEVELS) + 2).tolist()]


def test_quantiles_follow_from_every_path_and_every_step(examples):
    pump, seen = cb.read_hmm(examples / "pump.json"), np.array([2, 4.5, 3, 5.5, 6])
    paths, joint = every_path(pump, pump.emission.log_likelihoods(seen))
    weights, left = np.bincount(paths[:, -1], np.exp(joint - logsumexp(joint))), []
    for _ in range(300):
        left.append(weights[:2].sum())
        weights = weights[:2] @ pump.transition[:2]
    expected = (1 - np.array(left)).searchsorted(LEVELS)
    assert cb.life_quantiles(pump, np.r_[9, seen], "failing", lengths=[1, 5])[-1].tolist() == expected.tolist()


def test_a_life_that_may_never_end():
    hmm = cb.HMM([1, 0, 0], [[0, 0.6, 0.4], [0, 1, 0], [0, 0, 1]], np.eye(3))
    assert cb.life_quantiles(hmm, [0], 1).tolist() == [[1, 1, np.inf]]


@pytest.mark.parametrize(("kind", "value"), [("poisson", 3), ("categorical", "hum")])
def test_one_stage_ends_as_often_as_its_histories_did(kind, value, tmp_path):
    fit = cb.fit_hmm([[value] * 3, [value, None] * 4, [value]], n_states=1, emission=kind, ends_in="failed", restarts=1)
    assert fit.most_likely.transition == pytest.approx(np.array([[9 / 12, 3 / 12], [0, 1]]))
    readings = 8 * stats.poisson(3).logpmf(3) * (kind == "poisson")
    assert fit.log_likelihood == pytest.approx(9 * np.log(0.75) + 3 * np.log(0.25) + readings)
    assert (fit.hmm.states, fit.n_observations) == ((0, "failed"), 8)
    cb.write_hmm(fit.hmm, tmp_path / "m.json")
    stream = cb.Filter(cb.read_hmm(tmp_path / "m.json"))
    assert [stream.update(each) for each in [value, *[None] * 5, value]] == [0, 0, 0, 1, 1, 1, 0]  # 0.73^3 < 0.5


def test_a_fit_to_failures_finds_the_stages_and_its_ranges_cover():
    options = {"emission": "gaussian", "structure": "left-to-right", "ends_in": "failed", "restarts": 2}
    fit = cb.fit_hmm(histories(150), n_states=[1, 3], **options)
    assert fit.hmm.states == UNIT.states
    assert fit.hmm.transition == pytest.approx(UNIT.transition, abs=0.02)
    assert fit.held_out[3] > fit.held_out[1]
    new = histories(600, seed=1)
    found = cb.backtest_life(fit.hmm, np.concatenate(new), lengths=list(map(len, new)))
    assert 0.88 <= found.coverage <= 0.95  # whole steps make a range a little too wide
    assert cb.fit_hmm(new, start=fit.hmm, max_iterations=1).hmm.states == UNIT.states


def test_a_backtest_by_hand(run, write, tmp_path):
    """After one reading the life is 3 + NB(3, 0.1) - 1, with the quantiles 8, 26 and 60."""
    cb.write_hmm(UNIT, tmp_path / "m.json")
    data, lives = write("7 0.1\n8 0.2\n9 -0.3\n5 0.4\n"), write("8 \n7 \n61 \n26 \n", "lives.txt")
    options = "--sequence", "1", "--lives", lives, "--cap", "30", "--format", "csv"
    row = run("backtest", tmp_path / "m.json", data, *options).stdout.split()[1]
    errors = np.array([18, 19, -4, 0])
    assert list(map(float, row.split(","))) == pytest.approx([4, 0.9, 0.5, 1, 1, 52, np.sqrt(701 / 4), errors.mean()])
    write("8\nNA\n1\n2\n", "lives.txt")
    assert "line 2: the life is missing" in run("backtest", tmp_path / "m.json", data, *options).stderr


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cb.life_quantiles(UNIT, [0], levels=[0.5, 1]), "between 0 and 1"),
        (lambda: cb.life_quantiles(UNIT.with_emission(np.eye(4)), [0]), "no end of its own"),
        (lambda: cb.life_quantiles(UNIT, [0], "broken"), "'broken'"),
        (lambda: cb.life_quantiles(cb.HMM(np.eye(1001)[0], np.eye(1001), np.ones((1001, 1))), [0], 5), "up to 1,000"),
        (lambda: cb.backtest_life(UNIT, [0, 1], lives=[3, 4]), "2 lives for 1 sequences"),
        (lambda: cb.backtest_life(UNIT, [0], lives=[-1]), "at least 0"),
        (lambda: cb.backtest_life(UNIT, [0], level=90), "such as 0.9"),
        (lambda: cb.backtest_life(UNIT, []), "no observation"),
        (lambda: cb.fit_hmm([[1, 2], [None]], n_states=1, emission="poisson", ends_in="x"), "Sequence 1 has no obs"),
        (lambda: cb.fit_hmm(histories(4), n_states=[1, 2], emission="gaussian", ends_in="x"), "There are 4 lives"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(cb.InputError, match=message):
        call()


def test_the_command_forecasts_by_default_from_files_and_streams(run, write, tmp_path):
    units = histories(20)
    lines = [
        f"{unit} {step + 1} 518.67 {value:.2f}  \n"
        for unit, each in enumerate(units)
        for step, value in enumerate(each)
    ]
    data, model = write("".join(lines), "units.txt"), tmp_path / "m.json"
    options = "--emission", "gaussian", "--states", "3", "--structure", "left-to-right", "--restarts", "2"
    run("fit", data, "--sequence", "1", "--column", "3:4", *options, "--ends-in", "failed", "--save", model)
    seen, hmm = np.loadtxt(data, usecols=3), cb.read_hmm(model)
    header, *rows = run("filter", model, data, "--sequence", "1", "--risk", "1").stdout.split()
    assert header == "sequence,step,estimate,life_0.05,life_0.5,life_0.95"
    expected = cb.life_quantiles(hmm, seen, lengths=list(map(len, units)))
    assert [list(map(int, row.split(",")[3:])) for row in rows] == expected.tolist()
    live = run("filter", model, "--life-quantiles", "50%", input=f"{seen[0]}\n{seen[1]}\n").stdout.split()
    assert [row.split(",")[-1] for row in live] == ["life_0.5", *(f"{life:.0f}" for life in expected[:2, 1])]
    assert run("filter", model, "--life-quantiles", "none", input="0\n").stdout.split() == ["step,estimate", "0,0"]


@pytest.mark.parametrize(
    ("options", "message"),
    [("", "Name it with --target"), ("--target failing --life-quantiles 5,95", "between 0 and 1")],
)
def test_quantiles_that_cannot_be_given_are_refused(run, examples, options, message):
    result = run("filter", examples / "pump.json", "--life-quantiles", "0.5", *options.split(), input="2\n")
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_the_worked_example_on_nasas_engines(shared, run, tmp_path, monkeypatch):
    """The manual's commands, as they are typed there."""
    monkeypatch.chdir(tmp_path)
    for theirs, ours in (("train", "train"), ("test", "test"), ("RUL", "life")):
        Path(f"{theirs}_FD001.txt").write_bytes(lzma.decompress((shared / f"data/engines_{ours}.txt.xz").read_bytes()))
    page = (Path(__file__).parents[2] / "docs/examples/remaining-life.md").read_text().replace("\\\n", " ")
    fit, backtest = (
        line.split()[1:] for line in page.splitlines() if line.startswith(("chainbound fit", "chainbound back"))
    )
    assert run(*fit).exit_code == 0
    [found] = json.loads(run(*backtest, "--format", "json").stdout)["results"]
    assert 0.85 <= found["coverage"] <= 0.95
    assert found["rmse"] <= 22.7
    assert f"held {100 * found['coverage']:.0f} of the 100 lives. The median was off by {found['rmse']:.1f} " in page


def test_a_row_of_totals_is_no_life(run, write):
    options = "--sequence", "unit", "--emission", "poisson", "--states", "1", "--ends-in", "failed"
    result = run("fit", write("unit,faults\na,1\na,2\nTotal,3\n"), *options)
    assert (result.exit_code, "Line 4 is a sequence of one row" in result.stderr) == (2, True)
