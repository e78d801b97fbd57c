"""Closed forms at the limits of doubles, and chains large enough for every linear solver."""

import warnings
from fractions import Fraction
from itertools import accumulate

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

import chainbound as cb
from oracle import assert_encloses


def walk(size, up_lower, up_upper):
    """A walk on 0..size that steps up or down, stays put instead of going below 0, and stops at the top."""
    lower, upper = np.zeros((2, size + 1, size + 1))
    for state in range(size):
        lower[state, state + 1], upper[state, state + 1] = up_lower, up_upper
        lower[state, max(state - 1, 0)], upper[state, max(state - 1, 0)] = 1 - up_upper, 1 - up_lower
    lower[size, size] = upper[size, size] = 1
    return cb.Chain.from_intervals(lower, upper)


def ruin(size, up):
    odds = (1 - Fraction(up)) / Fraction(up)
    return [(odds**state - 1) / (odds**size - 1) for state in range(size + 1)]


def climb(size, up):
    up = Fraction(up)
    rungs = list(accumulate(range(size - 1), lambda below, _: (1 + (1 - up) * below) / up, initial=1 / up))
    return [sum(rungs[state:]) for state in range(size + 1)]


def test_probabilities_below_1e_minus_200():
    bounds = cb.hitting_probability(walk(430, 0.1875, 0.25), 430, avoid=0)
    assert_encloses(bounds, ruin(430, 0.1875), ruin(430, 0.25), exact=(0, 1))
    assert 0 < bounds[1][1] < 1e-200


@pytest.mark.parametrize("size", [20, 40, 150, 240, 400])
def test_huge_times_on_an_interval_chain(size):
    assert_encloses(cb.hitting_time(walk(size, 0.25, 0.3125), size), climb(size, 0.3125), climb(size, 0.25))


def test_a_time_past_the_largest_double_warns_and_still_encloses():
    with pytest.warns(cb.ToleranceWarning, match="bounds hold"):
        bounds = cb.hitting_time(walk(30, 2.0**-40, 2.0**-40), 30)
    assert bounds[0][0] <= climb(30, 2.0**-40)[0]
    assert bounds[0][1] == np.inf
    assert bounds.error > 1e-9


def test_a_tolerance_below_rounding_warns_and_still_encloses():
    with pytest.warns(cb.ToleranceWarning):
        bounds = cb.hitting_time(walk(9, 0.25, 0.3125), 9, tolerance=1e-18)
    assert_encloses(bounds, climb(9, 0.3125), climb(9, 0.25))


def test_a_huge_step_limit_ends_once_nothing_changes():
    bounds = cb.hitting_probability(walk(9, 0.25, 0.3125), 9, avoid=0, within=10**15)
    assert_encloses(bounds, ruin(9, 0.25), ruin(9, 0.3125), exact=(0, 1))


def random_graph(rng, size):
    targets = rng.integers(size, size=(size, 5))
    targets[:, 0] = (np.arange(size) + 1) % size
    return np.repeat(np.arange(size), 5), targets.ravel()


def grid(rng, size):
    side = round(size**0.5)
    states = np.arange(side * side)
    return np.tile(states, 4), np.concatenate([(states + move) % (side * side) for move in (1, -1, side, -side)])


@pytest.mark.parametrize("shape", [random_graph, grid])
@pytest.mark.parametrize("uncertainty", [cb.Relative(0.2), cb.Absolute(0.05)])
def test_large_chains_solve_the_equation_by_linear_programs(shape, uncertainty):
    """If 1 + T h - h is within e of 0 everywhere, then h is within a relative e of the truth."""
    rng = np.random.default_rng(1)
    sources, targets = shape(rng, 900)
    weights = sparse.csr_array((rng.uniform(0.5, 1, len(sources)), (sources, targets)))
    chain = cb.Chain.from_matrix(weights / weights.sum(axis=1)[:, None], uncertainty=uncertainty)
    target = np.arange(900) % 301 == 0
    bounds, lower, upper = cb.hitting_time(chain, target), chain.lower.tocoo(), chain.upper.tocoo()
    by_row = sparse.csr_array((np.ones(upper.nnz), (upper.row, np.arange(upper.nnz))))
    for sign, times in ((1, bounds.lower), (-1, bounds.upper)):
        best = linprog(sign * times[upper.col], A_eq=by_row, b_eq=np.ones(900), bounds=np.c_[lower.data, upper.data])
        residual = 1 + by_row @ (best.x * times[upper.col]) - times
        assert np.abs(residual[~target]).max() < 1e-7


def test_the_haddad_monmege_chain():
    size, start = 200, 200
    matrix = np.zeros((2 * size + 1, 2 * size + 1))
    matrix[start, [start - 1, start + 1]] = 0.75, 0.25
    for state in set(range(1, 2 * size)) - {start}:
        matrix[state, [state + np.sign(state - start), start]] = 0.5
    matrix[0, 0] = matrix[-1, -1] = 1
    chain = cb.Chain.from_matrix(matrix)
    assert cb.hitting_probability(chain, 0)[start] == pytest.approx((0.75, 0.75), rel=1e-9)
    assert cb.hitting_time(chain, [0, 2 * size])[start] == pytest.approx([3 * 2.0 ** (size - 1) - 2] * 2, rel=1e-9)


@pytest.mark.parametrize(("mass", "share"), [(2.6e-320, 2.64e-4), (5e-324, 0.25), (5e-324, 0.75)])
def test_a_contaminated_mass_that_underflows(mass, share):
    chain = cb.Chain.from_matrix([[1, 0, 0], [0, 1, 0], [mass, 0, 1]], uncertainty=cb.Contamination(share))
    with warnings.catch_warnings(action="ignore", category=cb.ToleranceWarning):
        bounds = cb.hitting_probability(chain, 0)
    kept = Fraction(mass) * (1 - Fraction(share))
    assert Fraction(bounds.lower[2]) <= kept / (kept + Fraction(share))
    assert bounds.upper[2] == 1
