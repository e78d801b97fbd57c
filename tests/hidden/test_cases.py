"""Small inputs that other tools get wrong."""

import numpy as np
import pytest

import chainbound as cb
from paths import M


def test_h1_the_filter_is_causal():
    weights = cb.filter_states(M, [0, 1, 1, 1]).weights
    assert weights[:, 0] == pytest.approx([0.8, 0.415730, 0.160083, 0.068782], abs=1e-6)
    assert cb.filter_states(M, [0, 1, 0, 0]).weights[:2].tolist() == weights[:2].tolist()


@pytest.mark.parametrize("missing", [None, np.nan])
def test_h2_a_missing_observation(missing):
    assert np.exp(cb.log_likelihood(M, [0, missing, 1])) == pytest.approx(0.1924)


def test_h3_a_weight_that_underflows_and_later_matters():
    hmm, seen = cb.HMM(M.initial, np.eye(2), M.emission), [0] * 600 + [1] * 1200
    assert cb.log_likelihood(hmm, seen) == pytest.approx(-1234.128156, abs=1e-6)
    assert cb.estimate_states(hmm, seen)[[1198, 1200, -1]].tolist() == [0, 1, 1]
    assert cb.smooth(hmm, seen)[:, 1] == pytest.approx(1)
    assert cb.viterbi(hmm, seen).all()


def test_h4_unequal_lengths():
    assert cb.log_likelihood(M, [0, 0, 1, 1], lengths=[3, 1]) == pytest.approx(-3.034473, abs=1e-6)


@pytest.mark.parametrize("symbol", [2, -1, 0.5])
def test_h5_an_unknown_symbol(symbol):
    with pytest.raises(ValueError, match=f"step 1 is {symbol}"):
        cb.estimate_states(M, [0, symbol])


@pytest.mark.parametrize("estimator", [cb.estimate_states, cb.filter_states, cb.smooth, cb.viterbi])
def test_h6_an_impossible_observation(estimator):
    hmm = cb.HMM([1, 0], np.eye(2), np.eye(2))
    assert cb.log_likelihood(hmm, [0, 1]) == -np.inf
    with pytest.raises(ValueError, match="step 1 has probability 0"):
        estimator(hmm, [0, 1])


def test_h7_an_outlier():
    hmm = M.with_emission(cb.Gaussian([0, 1], [1, 1]))
    assert cb.log_likelihood(hmm, [0, 50, 0]) == pytest.approx(-1204.824253, abs=1e-6)


def test_h8_a_wrong_shape():
    with pytest.raises(ValueError, match=r"shape \(3, 2\)"):
        cb.estimate_states(M, [[0, 1], [1, 1], [0, 0]])
