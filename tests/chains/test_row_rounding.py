"""Rounding in row sets, against fractions: of the optimisers' masses, and of widening a nominal row."""

from decimal import Decimal, localcontext
from fractions import Fraction
from math import inf, log, nextafter

import numba
import numpy as np
import pytest

import chainbound as cb
from chainbound.numerics.rounding import error_of
from chainbound.rows.extremes import maximise as optimiser
from chainbound.rows.extremes import still_best
from chainbound.rows.sets import RowSets
from chainbound.rows.short import MOST_SHORT, maximise_short
from chainbound.rows.table import scratch_for

SIZE, T, GIVE_WAY = 5, 2.0**-40, Fraction(1, 2**50)
maximise = numba.njit(lambda rows, node, scratch: optimiser(rows, node, scratch), _nrt=False, error_model="numpy")


def rounded_matrix(rng):
    """Entries of very different sizes, whose sums are 1 only to rounding."""
    matrix = rng.random((SIZE, SIZE)) * 10.0 ** -rng.choice([0, 0, 0, 1, 7, 13], (SIZE, SIZE))
    return matrix / matrix.sum(axis=1, keepdims=True)


def whole(row, state):
    """The distribution that a row of doubles stands for."""
    masses = list(map(Fraction, row))
    masses[state if row[state] > SIZE * 2.0**-52 else np.argmax(row)] += 1 - sum(masses)
    return masses


def by_gain(gains):
    return np.argsort(gains).tolist()


def filled(lower, upper, gains):
    masses = list(lower)
    for y in reversed(by_gain(gains)):
        masses[y] += min(1 - sum(masses), upper[y] - lower[y])
    return masses


def intervals(rng, gains, pooled=0.0):
    matrix = rounded_matrix(rng)
    lower, upper = matrix * rng.uniform(0, 0.9, matrix.shape), np.minimum(matrix * rng.uniform(1.1, 2, matrix.shape), 1)
    sets = RowSets.of_intervals(cb.Chain.from_intervals(lower, upper).rows.base, np.full(SIZE, pooled))
    upper = [[Fraction(p) + Fraction(pooled) * (y == gains.argmax()) for y, p in enumerate(row)] for row in upper]
    return sets, [filled(list(map(Fraction, low)), high, gains) for low, high in zip(lower, upper, strict=True)]


def pooled_intervals(rng, gains):
    return intervals(rng, gains, pooled=0.01)


def contamination(rng, gains):
    matrix, size = rounded_matrix(rng), Fraction(rng.choice([1e-13, 0.1, 0.7, 1 - 1e-13]))
    best = [
        [(1 - size) * p + size * (y == gains.argmax()) for y, p in enumerate(whole(row, x))]
        for x, row in enumerate(matrix)
    ]
    return cb.Chain.from_matrix(matrix, uncertainty=cb.Contamination(float(size))).rows, best


def total_variation(rng, gains):
    """Each radius is near what empties some entries."""
    matrix, (*others, top) = rounded_matrix(rng), by_gain(gains)
    radii = matrix[:, others[: rng.integers(1, SIZE)]].sum(axis=1) * rng.choice([0.5, 1 - 1e-13, 1, 1 + 1e-13], SIZE)
    radii = np.minimum(radii, 1)
    best = [whole(row, x) for x, row in enumerate(matrix)]
    for masses, radius in zip(best, map(Fraction, radii), strict=True):
        left = radius
        for y in others:
            moved = masses[y] if masses[y] - left <= GIVE_WAY * radius else max(left, 0)
            masses[y], masses[top], left = masses[y] - moved, masses[top] + moved, left - moved
            if masses[y]:
                break
    return cb.Chain.from_matrix(matrix, uncertainty=cb.TotalVariation(radii)).rows, best


def hull(rng, gains):
    matrices = [rounded_matrix(rng) for _ in range(2)]
    best = [max((whole(each[x], x) for each in matrices), key=lambda row: mean(row, gains)) for x in range(SIZE)]
    return cb.Chain.from_vertices(matrices).rows, best


def constraints(rng, gains):
    cut = cb.Constraint(rng.integers(0, 3, SIZE), at_most=2)
    chain = cb.Chain.from_matrix(rounded_matrix(rng), uncertainty=cb.Relative(0.5))
    sets = chain.with_rows(dict.fromkeys(range(SIZE), cut)).rows
    best = [sets.oracles[x].best(list(map(Fraction, gains)), [True] * SIZE) for x in range(SIZE)]
    return sets.with_hulls({x: [member] for x, member in enumerate(best)}), best


def mean(masses, gains):
    return sum(mass * Fraction(gain) for mass, gain in zip(masses, gains, strict=True))


def best_rows(rows, gains):
    """For each state: the optimiser's masses, composed exactly through the helpers, and the error that it states."""
    scratch, found, errors = scratch_for(rows), {}, {}
    units = np.eye(SIZE, dtype=int).astype(object)
    for node in reversed(range(rows.n_nodes)):
        onward = [units[y] if y < SIZE else found[y] for y in rows.indices[slice(*rows.indptr[node : node + 2])]]
        scratch.gains[: len(onward)] = [float(mean(each, gains)) for each in onward]
        errors[node] = maximise(rows, node, scratch)
        found[node] = sum(Fraction(mass) * each for mass, each in zip(scratch.masses, onward, strict=False))
    return [(found[state], errors[state]) for state in range(SIZE)]


@pytest.mark.parametrize("kind", [intervals, pooled_intervals, contamination, total_variation, hull, constraints])
def test_masses_are_within_the_stated_roundings_of_the_best_member(kind):
    rng = np.random.default_rng(0)
    for _ in range(30 if kind is constraints else 200):
        gains = rng.normal(size=SIZE)
        sets, members = kind(rng, gains)
        allowed = Fraction(error_of(sets.table.mass_roundings - 1))  # without the one that pays for adding it
        for (masses, error), member in zip(best_rows(sets.table, gains), members, strict=True):
            assert error == 0
            assert all(abs(mass - exact) <= allowed * exact for mass, exact in zip(masses, member, strict=True))


def best_in_kl_ball(centre, radius, gains):
    """By bisection on the tilt, in 60 digits."""
    with localcontext(prec=60):
        centre, gains = [Decimal(p.numerator) / p.denominator for p in centre], list(map(Decimal, gains))
        low, high = Decimal("1e-12"), Decimal("1e5")
        for _ in range(90):
            tilt = (low * high).sqrt()
            weights = [p * (tilt * (gain - max(gains))).exp() for p, gain in zip(centre, gains, strict=True)]
            best = sum(weight * gain for weight, gain in zip(weights, gains, strict=True)) / sum(weights)
            low, high = (tilt, high) if tilt * (best - max(gains)) - sum(weights).ln() < radius else (low, tilt)
        return Fraction(best)


@pytest.mark.parametrize("radius", [1e-12, 1e-4, 0.3, 5])
def test_the_kl_optimiser_is_within_its_error_for_the_exact_radius(radius):
    rng = np.random.default_rng(0)
    for _ in range(5):
        matrix, gains = rounded_matrix(rng), rng.permutation(SIZE) + rng.random(SIZE) / 2
        rows = cb.Chain.from_matrix(matrix, uncertainty=cb.KLDivergence(radius)).rows.table
        for x, (masses, error) in enumerate(best_rows(rows, gains)):
            exact = best_in_kl_ball(whole(matrix[x], x), radius, gains)
            assert abs(mean(masses, gains) - exact) <= error + error_of(rows.mass_roundings) * exact < 1e-12


@pytest.mark.parametrize("width", range(3, MOST_SHORT + 2))
def test_short_rows_have_each_mass_to_one_rounding_and_marks_that_tell_the_truth(width):
    """Equal entries leave the rest at a bound, up to rounding. Gains tie, as in most real models."""
    rng, taken = np.random.default_rng(width), 0
    for trial in range(40):
        row = np.full(width, 1.0) if trial % 2 else rng.uniform(0.1, 1, width)
        lower, upper = (np.eye(width + 1) for _ in range(2))
        share = rng.choice([0.05, 0.1, 0.5], width if trial % 4 == 0 else 1) * (rng.random(width) < 1.1 - trial / 200)
        lower[-1], upper[-1] = (np.append(row / row.sum() * (1 + side * share), 0) for side in (-1, 1))
        rows = cb.Chain.from_intervals(lower, np.minimum(upper, 1)).rows.table
        ends, scratch = [list(map(Fraction, each[-width:])) for each in (rows.lower, rows.upper)], scratch_for(rows)
        scratch.gains[:] = gains = rng.integers(4, size=width) + (trial % 3 == 0) * rng.random(width)
        taken += width <= MOST_SHORT and maximise_short(rows, width, width, scratch)
        maximise(rows, width, scratch)
        for other in (gains, gains + rng.random(width) / 1000, gains + rng.normal(size=width) / 2):
            if still_best(scratch.marks, 0, width, other, 0.0):
                best = filled(*ends, other - np.arange(width) * 1e-9 * (other is gains))
                assert scratch.masses.tolist() == list(map(float, best))
            else:
                assert other is not gains
    assert taken > 30 or width > MOST_SHORT


def one_step(row, uncertainty, target):
    matrix = np.eye(len(row))
    matrix[0] = row
    return cb.hitting_probability(cb.Chain.from_matrix(matrix, uncertainty=uncertainty), target, within=1)


@pytest.mark.parametrize(
    ("row", "uncertainty", "least"),
    [
        ([0, 0.5 + T, 0.5 - T], cb.TotalVariation(0.5), T),
        ([0, 0.5 + T, 0.5 - T], cb.Absolute(0.5), T),
        ([0, 0.5 + T, 0.5 - T], cb.Relative(1), 2 * T),
        ([0, 0.3, 0.7], cb.Relative(1 - T), Fraction(0.3) * Fraction(T)),
        ([0, 0.3, 0.7], cb.Contamination(1 - T), Fraction(0.3) * Fraction(T)),
        ([0, 0.7, 0.3], cb.Absolute(0.7 - T), 1 - Fraction(0.3) - Fraction(0.7 - T)),
        ([0, 0.7, 0.3], cb.TotalVariation(0.7 - T), 1 - Fraction(0.3) - Fraction(0.7 - T)),
    ],
)
def test_a_mass_that_nearly_cancels_keeps_its_digits(row, uncertainty, least):
    assert least * (1 - 1e-13) <= one_step(row, uncertainty, 1)[0][0] <= least


@pytest.mark.parametrize("kind", [cb.Absolute, cb.TotalVariation])
def test_an_outflow_that_nearly_cancels_keeps_its_digits(kind):
    least = Fraction(0.1) + Fraction(0.2) - Fraction(0.3 - T)
    assert least * (1 - 1e-13) <= one_step([0.7, 0.1, 0.2], kind(0.3 - T), [1, 2])[0][0] <= least


@pytest.mark.parametrize(
    ("row", "uncertainty"),
    [
        ([0.7, 0.1, 0.2], cb.TotalVariation(0.3)),
        ([0.7, 0.1, 0.2], cb.Absolute(0.3)),
        ([0.7, 0.1, 0.2], cb.KLDivergence(-log(0.7))),
    ],
)
def test_a_radius_gives_way_to_empty_entries(row, uncertainty):
    bounds = one_step(row, uncertainty, [1, 2])
    assert bounds[0][0] == 0
    assert cb.hitting_time(bounds.chain, [1, 2])[0][1] == inf


def test_a_radius_gives_way_no_further():
    for mass, vanishes in ((0.25 + 2.0**-52, True), (nextafter(0.25 + 2.0**-52, 1), False)):
        assert (one_step([1 - mass, mass], cb.TotalVariation(0.25), 1)[0][0] == 0) == vanishes


@pytest.mark.parametrize("kind", [cb.Relative, cb.Absolute])
@pytest.mark.parametrize("size", [1e-300, 1e-17, 0.1, 1 - T, 3, 1e308])
def test_widened_ends_are_the_nearest_doubles_outside(kind, size):
    rng = np.random.default_rng(0)
    for _ in range(20):
        matrix = rounded_matrix(rng)
        sets = cb.Chain.from_matrix(matrix, uncertainty=kind(size)).rows
        for x, row in enumerate(matrix):
            stated = sets.stated(x)
            for y, p in enumerate(whole(row, x)):
                radius = Fraction(size) * (p if kind is cb.Relative else 1)
                least, most, lower, upper = max(p - radius, 0), min(p + radius, 1), stated.lower[y], stated.upper[y]
                if y == x and stated.outflow:
                    least, most, (lower, upper) = 1 - most, 1 - least, stated.outflow
                assert lower <= least
                assert most <= upper
                if y != x or stated.outflow:
                    assert least < nextafter(lower, 2)
                    assert nextafter(upper, -1) < most


@pytest.mark.parametrize("uncertainty", [cb.Absolute(0.3), cb.TotalVariation(0.3), cb.KLDivergence(0.1)])
@pytest.mark.parametrize("values", [[1e300, 0, 1e-200], [1e300, 1e-200, 2e-200], [-1.7e308, 1e-200, 0]])
def test_a_huge_value_elsewhere_does_not_hide_the_order_of_tiny_ones(uncertainty, values):
    chain = cb.Chain.from_matrix([[1, 0, 0], [0, 0.5, 0.5], [0, 0.5, 0.5]], uncertainty=uncertainty)
    for operator in (cb.lower_transition, cb.upper_transition):
        alone = operator(chain, [0, *np.multiply(values[1:], 1e200)])[1] / 1e200
        assert operator(chain, values)[1] == pytest.approx(alone, rel=1e-12, abs=0)
    assert cb.extreme_row(chain, 1, values, "upper")[1 + np.argmax(values[1:])] > 0.7


@pytest.mark.parametrize("uncertainty", [cb.Absolute(0.3), cb.TotalVariation(0.3), cb.KLDivergence(0.1)])
def test_values_at_both_ends_of_the_doubles(uncertainty):
    chain = cb.Chain.from_matrix(np.full((3, 3), 1 / 3), uncertainty=uncertainty)
    plain = cb.upper_transition(chain, [-1, 0.25, 1])
    assert cb.upper_transition(chain, np.multiply([-1, 0.25, 1], 1.7e308)) == pytest.approx(plain * 1.7e308, rel=1e-12)
