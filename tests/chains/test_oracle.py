"""Random small chains against exact fractions."""

from functools import partial

import numpy as np
import pytest

import chainbound as cb
import oracle
from models import random_intervals


@pytest.mark.parametrize("stiff", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_bounds_agree_with_every_extreme_matrix(seed, stiff):
    rng = np.random.default_rng([seed, stiff])
    for _ in range(150):
        lower, upper, row_sets = random_intervals(rng, stiff)
        chain = cb.Chain.from_intervals(lower, upper)
        target = set(rng.choice(len(lower), rng.choice([1, 1, 2])).tolist())
        avoid = set(rng.choice(len(lower), rng.choice([0, 0, 1])).tolist())
        steps = int(rng.integers(0, 6))

        exact = oracle.extremes(row_sets, partial(oracle.probabilities, target=target, avoid=avoid))
        oracle.assert_encloses(cb.hitting_probability(chain, target, avoid), *exact, exact=(0, 1))
        exact = oracle.extremes(row_sets, partial(oracle.times, target=target))
        oracle.assert_encloses(cb.hitting_time(chain, target), *exact)
        exact = oracle.extremes_within(row_sets, target, steps, avoid)
        oracle.assert_encloses(cb.hitting_probability(chain, target, avoid, steps), *exact, exact=(0, 1))
