"""The best member of interval rows of every width, beside a greedy filling in fractions."""

from fractions import Fraction

import numpy as np
import pytest

import chainbound as cb

VALUES = {
    "even": lambda rng, size: rng.random(size),
    "tied": lambda rng, size: rng.integers(3, size=size) * 1.0,
    "equal": lambda rng, size: np.ones(size),
    "skewed": lambda rng, size: 10.0 ** rng.uniform(-200, 200, size),
    "close": lambda rng, size: 1 + 2.0**-52 * rng.integers(9, size=size),
}
CENTRES = {
    "random": lambda rng, size: rng.dirichlet(np.ones(size)),
    "uniform": lambda rng, size: np.full(size, 1 / size),
    "rare": lambda rng, size: (weights := 10.0 ** rng.uniform(-25, 0, size)) / weights.sum(),
}


def greatest_mean(lower, upper, values):
    masses = list(lower)
    rest = 1 - sum(masses)
    for at in np.argsort(-values):
        added = min(upper[at] - lower[at], rest)
        masses[at], rest = masses[at] + added, rest - added
    return sum(mass * Fraction(value) for mass, value in zip(masses, values, strict=True))


@pytest.mark.parametrize("centres", CENTRES)
@pytest.mark.parametrize("values", VALUES)
@pytest.mark.parametrize("size", [2, 3, 6, 10, 40])
def test_each_mass_is_right_to_rounding(size, values, centres):
    rng = np.random.default_rng(size)
    matrix, worth = np.array([CENTRES[centres](rng, size) for _ in range(size)]), VALUES[values](rng, size)
    lower, upper = 0.9 * matrix, np.minimum(1.1 * matrix, 1)
    chain = cb.Chain.from_intervals(lower, upper)
    exact = [
        greatest_mean([*map(Fraction, low)], [*map(Fraction, high)], worth)
        for low, high in zip(lower, upper, strict=True)
    ]
    assert cb.upper_transition(chain, worth) == pytest.approx(np.array(exact, float), rel=2e-15, abs=0)
    bounds = cb.expected_value(chain, worth, steps=1)
    assert all(value <= high for value, high in zip(exact, bounds.upper.tolist(), strict=True))


@pytest.mark.parametrize("seed", range(5))
def test_a_self_loop_at_its_upper_bound_keeps_the_digits_of_its_outflow(seed):
    rng, size = np.random.default_rng(seed), 12
    rates, outflow = 1e-13 * rng.dirichlet(np.ones(size - 1)), np.full((size, 2), np.nan)
    lower, upper = np.eye(size), np.eye(size)
    lower[0, 1:], upper[0, 1:], outflow[0] = rates / 2, 2 * rates, (0.9e-13, 1.1e-13)
    chain, worth = cb.Chain.from_intervals(lower, upper, outflow=outflow), np.r_[2, rng.random(size - 1)]
    assert cb.extreme_row(chain, 0, worth, "upper")[1:].sum() == pytest.approx(0.9e-13, rel=1e-12, abs=0)
