"""The exponential cost, sensors and scores."""

import csv
from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import binom, norm

import chainbound as cb
from paths import M, every_path, log, random_model
from rare import CASES, lopsided

NOISY = cb.HMM([0.6, 0.4], [[0.9, 0.1], [0.15, 0.85]], [[0.7, 0.3], [0.3, 0.7]])


def every_outcome(hmm, truth, risk, loss, steps):
    """The log probability and the total loss of each path of states and observations."""
    outcomes = []
    for seen in product(range(len(truth.emission.symbols)), repeat=steps):
        paths, joint = every_path(truth, log(truth.emission.matrix.T)[list(seen)])
        outcomes.append([joint, loss[paths, cb.estimate_states(hmm, seen, risk, loss)].sum(axis=1)])
    return np.concatenate(outcomes, axis=1)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("risk", "estimator_risk"), [(0.7, None), (0.7, 0), (900, None)])
def test_short_horizons_are_exact(seed, risk, estimator_risk):
    rng = np.random.default_rng(seed)
    hmm, loss = random_model(rng, symbols=2), rng.random((3, 2))
    truth = random_model(rng, symbols=2, zeros=0.4) if seed % 2 else None
    joint, losses = every_outcome(hmm, truth or hmm, risk if estimator_risk is None else estimator_risk, loss, 4)
    cost = cb.risk_cost(hmm, risk=risk, steps=4, loss=loss, estimator_risk=estimator_risk, truth=truth)
    assert (cost.log_cost, cost.standard_error) == pytest.approx((logsumexp(joint + risk * losses), 0), rel=1e-12)


def test_the_error_count():
    joint, errors = every_outcome(M, NOISY, 0.5, 1 - np.eye(2), 5)
    exact = cb.error_distribution(M, risk=0.5, steps=5, truth=NOISY)
    assert exact.probabilities == pytest.approx(np.bincount(errors.astype(int), np.exp(joint)))
    sampled = cb.error_distribution(cb.HMM(M.initial, np.full((2, 2), 0.5), M.emission), risk=0.5, steps=40)
    assert (np.abs(sampled.probabilities - binom.pmf(range(41), 40, 0.2)) < 4 * sampled.standard_errors).all()


def test_the_standard_error_is_honest():
    """Without memory the steps are independent, and the cost has a closed form."""
    hmm = cb.HMM(M.initial, np.full((2, 2), 0.5), cb.Gaussian([0, 1], 1))
    costs = [cb.risk_cost(hmm, risk=1, steps=300, paths=640, seed=seed) for seed in range(40)]
    scores = np.array([(c.log_cost - 300 * np.log1p(np.expm1(1) * norm.cdf(-0.5))) / c.standard_error for c in costs])
    assert 0.5 < np.sqrt(np.mean(scores**2)) < 1.4


@pytest.mark.parametrize("case", CASES)
def test_what_is_rare_and_dominates_is_found(case):
    hmm, risk, steps, exact = CASES[case]()
    cost = cb.risk_cost(hmm, risk=risk, steps=steps)
    assert abs(cost.log_cost - exact) < 4 * cost.standard_error < 0.15 * exact


def test_the_standard_error_covers_on_lopsided_models():
    scores = np.abs([lopsided(seed, steps=10, paths=3200) for seed in range(60)])
    assert (scores < 2).mean() > 0.85
    assert (scores < 4).mean() > 0.97


@pytest.mark.parametrize("loss", [None, [[-2, -2], [-2, -2]]])
def test_a_sample_never_has_a_standard_error_of_zero(loss):
    cost = cb.risk_cost(cb.HMM(M.initial, M.transition, np.eye(2)), risk=1, steps=100, loss=loss, paths=640)
    assert cost.log_cost == pytest.approx(0 if loss is None else -200, abs=1e-9)
    assert (cost.exact, cost.standard_error) == (False, 1 / 640)


def test_thousands_of_steps():
    cost = cb.risk_cost(NOISY, risk=np.log(2), steps=5000, paths=3200)
    assert cost.standard_error < 0.2
    assert cost.log_cost == pytest.approx(1311.9, abs=0.1 + 3 * cost.standard_error)


def test_sampling_agrees_with_plain_paths_for_another_estimator_and_truth():
    errors = cb.error_distribution(M, risk=0, steps=30, truth=NOISY, paths=200_000).probabilities
    cost = cb.risk_cost(M, risk=0.1, steps=30, estimator_risk=0, truth=NOISY)
    assert cost.log_cost == pytest.approx(logsumexp(0.1 * np.arange(31), b=errors), abs=0.01)


def test_an_exact_crossover():
    """One sensor is steadily fair. The other is nearly perfect, except on a rare branch where it is blind."""
    hmm = cb.HMM([0.9, 0.05, 0.05], np.eye(3), np.eye(3))
    sensors = {"fair": [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]], "blind": [[1, 0], [0, 1], [0, 1]]}
    found = cb.compare_sensors(hmm, sensors, risks=[5, 0.01], steps=6)
    [crossover] = found.crossovers
    assert found.rankings == [["fair", "blind"], ["blind", "fair"]]
    assert found.log_costs[:, 1] == pytest.approx(np.log(0.9 + 0.1 * np.exp(3 * found.risks)))
    assert (crossover.below, crossover.above, crossover.significant) == ("fair", "blind", True)
    fair, blind = (cb.risk_cost(hmm.with_emission(s), risk=crossover.risk, steps=6).log_cost for s in sensors.values())
    assert fair == pytest.approx(blind, rel=0.01)
    assert found.resolves == {"fair": [(0, 1, 2)], "blind": [(0,), (1, 2)]}


def test_resolved_clusters():
    hmm = cb.HMM(np.full(4, 0.25), np.eye(4), cb.Gaussian([0, 1, 10, 20], 1), "abcd")
    assert cb.resolved_clusters(hmm) == [("a", "b"), ("c",), ("d",)]
    assert cb.resolved_clusters(hmm, ["low", "mid", "high", "high"]) == ["high"]


def test_scores():
    hmm = cb.HMM(M.initial, np.full((2, 2), 0.5), M.emission, "ab")
    [score] = cb.score_risks(hmm, [0, 1, 1, 1, 0, 0], list("aaaaab"), risks=0.5, lengths=[3, 3])
    assert score == pytest.approx((0.5, 4, 2, 4, 1, 2))
    [score] = cb.score_risks(hmm, [0, 1, 1, 1, 0, 0], [0, 0, 0, 0, 0, 1], risks=[0], window=2, cost_risk=1)
    assert score == pytest.approx((0, 4, 3, 4, np.log((2 * np.e + np.e**2) / 3), 2))
    [score] = cb.score_risks(hmm, [0, 1, 1, 0, 0, 0], list("aaaaab"), risks=0, lengths=[3, 3])
    assert score.switches == 1


def test_risk_buys_fewer_errors_with_switches_on_the_occupancy_data(shared, run, tmp_path):
    data, options = shared / "data", ["--column", "CO2", "--truth", "Occupancy"]
    run("fit", data / "occupancy_train.csv", *options, "--emission", "gaussian", "--save", tmp_path / "room.json")
    scored = run("filter", tmp_path / "room.json", data / "occupancy_test.csv", *options, "--risk", "0,0.7")
    rows = csv.DictReader(scored.stdout.splitlines())
    assert [(row["errors"], row["switches"]) for row in rows] == [("384", "4"), ("351", "80")]
