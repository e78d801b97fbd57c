"""Models that wear out, whose weights lie far below the range of doubles."""

import numpy as np
import pytest
from scipy.special import logsumexp

import chainbound as cb
from chainbound.hidden.recursion import registers
from paths import every_path, filter_in_logs, log


def wearing(rng, n, reach, emission):
    moves = np.triu(np.tril(rng.uniform(0.05, 1, (n, n)), reach)) * 10.0 ** -rng.choice([0, 0, 300], (n, n))
    return cb.HMM(np.r_[0.7, 0.3, np.zeros(n - 2)], moves / moves.sum(axis=1, keepdims=True), emission)


@pytest.mark.parametrize("spread", [1, 2000])
@pytest.mark.parametrize(("n", "reach"), [(2, 1), (3, 2), (5, 1), (6, 3)])
def test_smoothing_and_moves_follow_from_every_path(n, reach, spread):
    rng = np.random.default_rng([n, spread])
    hmm = wearing(rng, n, reach, cb.Gaussian(spread**0.5 * rng.normal(size=n), 1))
    seen = rng.choice(hmm.emission.means, 5)
    paths, joint = every_path(hmm, hmm.emission.log_likelihoods(seen))
    chances, moves = np.exp(joint - logsumexp(joint)), np.zeros((n, n))
    np.add.at(moves, (paths[:, :-1], paths[:, 1:]), chances[:, None])
    smoothed = np.einsum("p,pti->ti", chances, np.eye(n)[paths])
    twice, used = np.tile(seen, 2), moves.sum(axis=1) > 1e-90
    assert cb.log_likelihood(hmm, twice, [5, 5]) == pytest.approx(2 * logsumexp(joint), rel=1e-13)
    assert cb.smooth(hmm, twice, [5, 5]) == pytest.approx(np.tile(smoothed, (2, 1)), rel=1e-9, abs=1e-290)
    fitted = cb.fit_hmm(seen, start=hmm, fixed="emission", max_iterations=1).most_likely.transition
    assert fitted[used] == pytest.approx(moves[used] / moves[used].sum(axis=1, keepdims=True), abs=1e-9)


@pytest.mark.parametrize("risk", [0, 0.5, 900])
@pytest.mark.parametrize(("n", "reach"), [(4, 1), (9, 3), (40, 2)])
def test_the_filter_agrees_with_logs_and_with_its_stream(n, reach, risk):
    rng = np.random.default_rng(n)
    hmm, logs = wearing(rng, n, reach, cb.LogLikelihoods()), rng.normal(0, 300, (200, n))
    decided, weights, _ = filter_in_logs(hmm, logs, risk)
    run = cb.filter_states(hmm, logs, risk)
    assert run.estimates.tolist() == decided == list(map(cb.Filter(hmm, risk).update, logs))
    assert run.weights == pytest.approx(weights, rel=1e-7, abs=1e-290)


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 0, 3, 1]])
def test_loops_that_are_compiled_for_the_number_of_states_give_the_same(monkeypatch, order):
    rng = np.random.default_rng(0)
    hmm, logs = wearing(rng, 4, 2, cb.LogLikelihoods()), rng.normal(0, 300, (200, 4))
    hmm = cb.HMM(hmm.initial[order], hmm.transition[np.ix_(order, order)], hmm.emission)
    smoothed = cb.smooth(hmm, logs, [150, 50])
    monkeypatch.setattr(registers, "_WORTH_COMPILING", 0)
    decided, weights, _ = filter_in_logs(hmm, logs, 0.5)
    run = cb.filter_states(hmm, logs, 0.5)
    assert run.estimates.tolist() == decided
    assert run.weights == pytest.approx(weights, rel=1e-7, abs=1e-290)
    assert cb.smooth(hmm, logs, [150, 50]) == pytest.approx(smoothed, rel=1e-12, abs=1e-290)


def test_a_state_comes_back_from_any_depth():
    """Across the passes' chunks, too. Only the path that never leaves the first state counts."""
    hmm = cb.HMM([0.5, 0.5], [[0.9, 0.1], [0, 1]], cb.Gaussian([0, 40], 1))
    seen = np.repeat([40.0, 0], [50_000, 50_020])
    stays = log(0.5) + 100_019 * log(0.9) - 100_020 * log(2 * np.pi) / 2 - 50_000 * 800
    assert cb.log_likelihood(hmm, seen) == pytest.approx(stays, rel=1e-12)
    assert cb.smooth(hmm, seen)[:, 0] == pytest.approx(1)


def test_an_outlier_does_not_swallow_the_weights():
    hmm = cb.HMM([0.25, 0.75, 0], np.eye(3), cb.LogLikelihoods())
    assert cb.smooth(hmm, [[-1e200, -1e200, 0], [0, log(2), 0]])[0] == pytest.approx([1 / 7, 6 / 7, 0])
    with pytest.raises(cb.InputError, match="step 2 has probability 0"):
        cb.estimate_states(hmm, [[0, 0, 0], [0, 0, 0], [-np.inf, -np.inf, 0]], lengths=[1, 2])


def test_a_long_cycle_agrees_with_logs():
    rng = np.random.default_rng(0)
    hmm = cb.HMM(np.eye(30)[0], (np.eye(30) + np.roll(np.eye(30), 1, axis=1)) / 2, cb.LogLikelihoods())
    decided, _, total = filter_in_logs(hmm, logs := rng.normal(0, 300, (200, 30)), 0)
    assert cb.estimate_states(hmm, logs).tolist() == decided
    assert cb.log_likelihood(hmm, logs) == pytest.approx(total, rel=1e-12)
