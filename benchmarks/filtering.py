"""Bounds on the filter, on 5 states at the default tolerance."""

import warnings

import numpy as np

import chainbound as cb
from timing import duration, warm

STATES, STEPS = 5, 2_000
RANDOM = np.random.default_rng(0).dirichlet(np.ones(STATES), STATES)
STICKY = 0.8 * np.eye(STATES) + 0.2 * RANDOM
WEAR = np.diag([0.99] * (STATES - 1) + [1.0]) + 0.01 * np.eye(STATES, k=1)
MODELS = {
    "Random rows": (RANDOM, 1),
    "Sticky, clear sensor": (STICKY, 2),
    "Sticky, noisy sensor": (STICKY, 1),
    "Wear-out": (WEAR, 1),
}
"""A matrix, and the standard deviations between the means of neighbouring states."""
UNCERTAINTIES = {
    "intervals": cb.Relative(0.1),
    "contamination": cb.Contamination(0.02),
    "KL": cb.KLDivergence(0.001),
}


def filter_bounds():
    warnings.simplefilter("ignore", cb.ToleranceWarning)  # the table shows the error
    yield "Model", "Rows", "One value", "As a stream", "All probabilities", "Largest error"
    for name, (matrix, distance) in MODELS.items():
        hmm = cb.HMM(np.eye(STATES)[0], matrix, cb.Gaussian(distance * np.arange(STATES), 1))
        for kind, uncertainty in UNCERTAINTIES.items():
            yield name, kind, *_cells(hmm, cb.Chain.from_matrix(matrix, uncertainty=uncertainty))


def _cells(hmm, chain):
    seen, values = cb.simulate(hmm, STEPS, seed=1).observations, np.arange(STATES, 0, -1)
    one, found = warm(lambda: cb.filter_bounds(hmm, seen, chain, values))
    stream, _ = warm(lambda: list(map(cb.BoundsFilter(hmm, chain, values).update, seen.tolist())))
    every, _ = warm(lambda: cb.filter_bounds(hmm, seen, chain))
    return *(duration(seconds / STEPS) for seconds in (one, stream, every)), f"{found.error:.1g}"
