import numpy as np
import pytest

import chainbound as cb

START, LEAKY = [0.6, 0.4], [[0.9, 0.1], [0.15, 0.85]]


def three_states(epsilon):
    return [[0.9 - epsilon, 0.1, epsilon], [0.4, 0.6, 0], [0, epsilon, 1 - epsilon]]


def test_the_operator_weights_every_other_state():
    assert cb.rs_operator(START, LEAKY, risk=np.log(2)) == pytest.approx(np.array([0.6, 0.8]) / 1.4 @ LEAKY)
    assert cb.rs_operator(START, LEAKY, risk=0) == pytest.approx(np.array(START) @ LEAKY)


def test_a_chain_that_never_moves_makes_the_estimate_oscillate():
    run = cb.rs_trajectory(START, np.eye(2), risk=np.log(1.1), steps=10)
    assert run.estimates.tolist() == [0, 0, 0, 0, 0, 1, 0, 1, 0, 1]
    orbit = cb.find_orbit(START, np.eye(2), risk=np.log(1.1))
    assert (orbit.transient, orbit.period, orbit.decisions.tolist()) == (4, 2, [0, 1])
    assert orbit.cycle == pytest.approx(run.weights[4:6])


def test_a_sweep_over_risk():
    points = cb.sweep_orbits(START, LEAKY, risks=np.log([1.02, 1.12, 1.22]))
    assert [point.orbit.period for point in points] == [1, 1, 4]


@pytest.mark.parametrize("start", [[1 / 3] * 3, [1, 0, 0], [0.1, 0.2, 0.7]])
def test_a_sweep_over_the_papers_epsilon(start):
    points = cb.sweep_orbits(start, three_states, risks=np.log(101), parameters=[0.1, 0.01, 1e-3, 1e-4, 1e-5])
    assert [point.orbit.period for point in points] == [4, 4, 430, 687, 317]


@pytest.mark.parametrize(
    ("start", "transition", "risk"),
    [
        (START, [[1 - 1e-13, 1e-13], [0, 1]], 0),
        (START, np.eye(2), 1e-13),
        ([1, 1e-200], np.eye(2), 1e-6),
        ([1 / 3] * 3, three_states(1e-5), np.log(101)),
    ],
)
def test_a_slow_drift_is_no_orbit(start, transition, risk):
    orbit = cb.find_orbit(start, transition, risk=risk, max_steps=20_000)
    assert orbit.period is None
    assert "Allow more steps" in orbit.reason


def test_closed_classes_are_given_as_the_reason(run, tmp_path):
    apart = [[0.9, 0.1, 0, 0], [0.15, 0.85, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    hmm, risk = cb.HMM([0.4, 0.3, 0.3, 0], apart, np.eye(4)), np.log(1.22)
    assert "has 2 closed classes" in repr(cb.find_orbit(hmm.initial, apart, risk=risk, max_steps=20_000))
    within = cb.find_orbit([0.6, 0.4, 0, 0], apart, risk=risk)
    assert (within.period, within.reason) == (4, None)
    cb.write_hmm(hmm, tmp_path / "apart.json")
    assert "has 2 closed classes" in run("orbit", tmp_path / "apart.json", "--risk", risk, "--max-steps", 20_000).stderr


@pytest.mark.parametrize(
    ("transition", "period"), [([[0.5, 0.5], [0, 1]], 1), ([[0, 1], [1, 0]], 2), ([[0.001, 0.999], [0.998, 0.002]], 1)]
)
def test_ordinary_chains_at_risk_zero(transition, period):
    assert cb.find_orbit(START, transition, risk=0).period == period
