"""Models whose exponential cost is decided by something rare. Each case has a risk, steps and a cost in closed form."""

from unittest.mock import patch

import numpy as np
from scipy.stats import norm, poisson

import chainbound as cb

GUESS = np.log((1 + np.e) / 2)
"""The log cost at risk 1 of a step between two states that look alike and mix at once."""


def branch(chance=1e-6, steps=100, emission=((1, 0), (1, 0), (0, 1), (0, 1))):
    """The first move may lead to two states that look alike."""
    moves = [[0, 1 - chance, chance / 2, chance / 2], [0, 1, 0, 0], [0, 0, 0.5, 0.5], [0, 0, 0.5, 0.5]]
    hmm = cb.HMM([1, 0, 0, 0], moves, emission)
    return hmm, 1, steps, np.logaddexp(np.log1p(-chance), np.log(chance) + (steps - 1) * GUESS)


def start():
    """The chain may start in two states that look alike and never move, so that the decisions alternate."""
    hmm = cb.HMM([1, 5e-10, 5e-10], np.eye(3), [[1, 0], [0, 1], [0, 1]])
    return hmm, 1, 100, np.log1p(1e-9 * np.exp(50))


def two_moves():
    """Two rare moves in turn are open at every step."""
    moves = np.array([[1, 1e-9, 0, 0], [0, 1, 5e-10, 5e-10], [0, 0, 0.5, 0.5], [0, 0, 0.5, 0.5]])
    moves[[0, 1], [0, 1]] -= 1e-9
    factors = np.exp([0, 0, GUESS, GUESS])
    cost = np.linalg.matrix_power(moves * factors, 119)[0].sum()
    return cb.HMM([1, 0, 0, 0], moves, np.eye(3)[[0, 1, 2, 2]]), 1, 120, np.log(cost)


def symbol():
    """The first symbol all but always shows which of two lasting states follows, and no later one does."""
    emission = [[1 - 1e-9, 0, 1e-9], [0, 1 - 1e-9, 1e-9], [0, 0, 1], [0, 0, 1]]
    return cb.HMM([0.5, 0.5, 0, 0], np.eye(4)[[2, 3, 2, 3]], emission), 1, 100, np.log1p(1e-9 * np.exp(50))


def _independent(emission, error, risk):
    hmm = cb.HMM([0.5, 0.5], np.full((2, 2), 0.5), emission)
    return hmm, risk, 50, 50 * np.log1p(error * np.expm1(risk))


def far_means():
    return _independent(cb.Gaussian([0, 12], 1), norm.cdf(-6), 20)


def far_rates():
    border = np.floor(95 / np.log(20))
    return _independent(cb.Poisson([5, 100]), (poisson.sf(border, 5) + poisson.cdf(border, 100)) / 2, 33)


def lopsided(seed, steps, paths):
    """On a random model with chances down to 1e-12: how many standard errors the sampled cost is from the exact sum."""
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 6)

    def rows(*shape):
        masses = rng.random(shape) * rng.choice([0, 1e-12, 1e-5, 1, 1], shape)
        masses[np.arange(shape[0]), rng.integers(shape[1], size=shape[0])] += 0.5
        return masses / masses.sum(axis=1, keepdims=True)

    hmm, risk = cb.HMM(rows(1, n)[0], rows(n, n), rows(n, 2)), rng.choice([0.3, 1, 3, 8])
    options = {"risk": risk, "steps": steps, "paths": paths, "estimator_risk": risk if seed % 3 else 0}
    exact = cb.risk_cost(hmm, **options)
    with patch("chainbound.hidden.risk.ensemble.Ensemble.can_enumerate", return_value=False):
        sampled = cb.risk_cost(hmm, **options)
    return (sampled.log_cost - exact.log_cost) / sampled.standard_error


CASES = {
    "A branch of chance 1e-6": branch,
    "A branch of chance 1e-40": lambda: branch(1e-40, 200),
    "A branch with Gaussian readings": lambda: branch(emission=cb.Gaussian([0, 0, 30, 30], 1)),
    "A start of chance 1e-9": start,
    "Two moves of chance 1e-9": two_moves,
    "A symbol of chance 1e-9": symbol,
    "Means 12 deviations apart": far_means,
    "Rates of 5 and 100": far_rates,
}
