"""Steps of precise chains with ragged rows, against fractions."""

from fractions import Fraction

import numpy as np
import pytest

import chainbound as cb


def ragged_matrix(rng, size):
    """From one successor to all. Masses are whole numbers of 2^-40, so that each row sums to exactly 1."""
    matrix = np.zeros((size, size))
    for row in matrix:
        width = min(int(2 ** rng.uniform(0, 4.5)), size)
        row[rng.choice(size, width, replace=False)] = np.ldexp(rng.multinomial(2**40, rng.dirichlet([1] * width)), -40)
    return matrix


def stepped(matrix, values, steps):
    matrix, values = (np.frompyfunc(Fraction, 1, 1)(each) for each in (matrix, values))
    for _ in range(steps):
        values = matrix @ values
    return values


def assert_encloses(lower, upper, exact):
    for low, value, high in zip(lower, exact, upper, strict=True):
        assert low <= value <= high
        assert (high == 0) == (value == 0)
        assert (low == 1) == (value == 1)


@pytest.mark.parametrize("size", range(1, 22))
def test_any_number_of_ragged_rows(size):
    rng = np.random.default_rng(size)
    matrix, steps = ragged_matrix(rng, size), int(rng.integers(1, 7))
    goal = np.arange(size) % 3 == 0
    bounds = cb.hitting_probability(cb.Chain.from_matrix(matrix), goal, within=steps)
    exact = stepped(np.where(goal[:, None], np.eye(size), matrix), goal.astype(float), steps)
    assert_encloses(bounds.lower, bounds.upper, exact)
    assert bounds.error < 1e-12


@pytest.mark.filterwarnings("ignore::chainbound.ToleranceWarning")
@pytest.mark.parametrize("power", [-45, -53, -60, -400])
def test_a_chance_that_underflows_stays_possible(power):
    size, rare = 40, 2.0**power
    matrix = np.diag(np.full(size - 1, rare), 1)
    matrix[:-1, 0], matrix[0], matrix[-1] = 1 - rare, np.eye(size)[0], np.eye(size)[-1]
    bounds = cb.hitting_probability(cb.Chain.from_matrix(matrix), size - 1, within=30)
    assert_encloses(bounds.lower, bounds.upper, [Fraction(rare) ** left * (left <= 30) for left in range(size)][::-1])


@pytest.mark.filterwarnings("ignore::chainbound.ToleranceWarning")
def test_a_value_that_underflows_stays_positive():
    matrix, values = np.eye(3), np.array([0, 2.0**-1070, 0.5])
    matrix[0, :2] = 1 - 2.0**-20, 2.0**-20
    bounds = cb.expected_value(cb.Chain.from_matrix(matrix), values, steps=1)
    assert_encloses(bounds.lower, bounds.upper, stepped(matrix, values, 1))


def test_a_curve_holds_every_step():
    matrix, goal = ragged_matrix(np.random.default_rng(0), 15), np.arange(15) == 0
    matrix[0] = goal
    curve = cb.hitting_curve(cb.Chain.from_matrix(matrix), 0, steps=8)
    for steps, ends in enumerate(zip(curve.lower, curve.upper, strict=True)):
        assert_encloses(*ends, stepped(matrix, goal.astype(float), steps))
    assert curve.upper == pytest.approx(curve.lower, rel=1e-12)
