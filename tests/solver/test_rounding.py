"""Each rule of rounding, against fractions, over the whole range of doubles."""

from fractions import Fraction
from math import inf

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chainbound.numerics.exact import two_sum
from chainbound.numerics.rounding import (
    DOWN,
    UNIT,
    UP,
    Enclosure,
    beyond,
    error_of,
    mean_bound,
    outward,
    product,
    scaled,
    sum_roundings,
)
from chainbound.solve.continuous.poisson import Poisson
from chainbound.solve.fixpoint.values import GAIN_ROUNDINGS, fill_gains
from chainbound.solve.horizon import leap
from chainbound.solve.policy import expectation
from chainbound.solve.reductions.cost_equation import _discount

DOUBLES = st.builds(
    lambda digits, power: float(np.ldexp(digits, power)), st.floats(-0.999, 0.999), st.integers(-1080, 1024)
)
DIRECTIONS = st.sampled_from([DOWN, UP])
U = Fraction(UNIT)


def exact(number):
    return float(number) if abs(number) == inf else Fraction(float(number))


@pytest.mark.parametrize("roundings", [0, 1, 7, 1000])
def test_the_error_of_some_roundings(roundings):
    assert exact(error_of(roundings)) * (1 - U) ** 1000 >= (1 + U) ** (roundings + 1) - 1


@given(DOUBLES, st.integers(0, 9), DIRECTIONS)
def test_outward_passes_every_number_that_could_have_been_meant(value, roundings, direction):
    furthest = exact(value) / (1 - direction * np.sign(value).astype(int).item() * U) ** roundings
    underflow = Fraction(2) ** -1075 * (value != 0)
    assert direction * exact(outward(value, roundings, direction)) >= direction * furthest + underflow


@given(DOUBLES, st.integers(-2200, 2200), DIRECTIONS)
def test_scaling_gives_the_next_double(value, power, direction):
    found, meant = float(scaled(value, power, direction)), exact(value) * Fraction(2) ** power
    with np.errstate(over="ignore"):
        assert direction * exact(np.nextafter(found, -direction * inf)) < direction * meant <= direction * exact(found)


@given(DOUBLES, st.floats(-1, 1))
def test_a_product_is_0_only_if_it_is(left, right):
    found, meant = exact(product(left, right)), exact(left) * exact(right)
    assert (found == 0) == (meant == 0)
    assert abs(found - meant) <= U * abs(meant) + Fraction(2) ** -1074


@given(DOUBLES, DOUBLES, DIRECTIONS)
def test_beyond_a_sum_of_two(left, right, direction):
    nearest, lost = two_sum(left / 2, right / 2)
    assert direction * exact(beyond(nearest, lost, direction)) >= direction * (exact(left / 2) + exact(right / 2))


@given(st.lists(st.tuples(DOUBLES, DOUBLES), min_size=1, max_size=6), DIRECTIONS)
def test_the_bound_on_a_mean(terms, direction):
    weights, values = np.array(terms).T
    weights = np.minimum(np.abs(weights), 1 / len(terms))
    meant = sum(exact(weight) * exact(value) for weight, value in zip(weights, values, strict=True))
    assert direction * exact(mean_bound(weights, values, 0, direction)) >= direction * meant


@given(DOUBLES, DOUBLES)
def test_a_relative_error_is_not_understated(one, other):
    low, high = sorted((abs(one), abs(other)))
    error = exact(Enclosure(np.array([low]), np.array([high])).errors()[0])
    assert error == inf or error * exact(low) >= exact(high) - exact(low)


@pytest.mark.parametrize("is_compensated", [False, True])
@pytest.mark.parametrize("width", [1, 2, 5, 3000])
def test_the_roundings_of_an_expectation(width, is_compensated):
    rng = np.random.default_rng(width)
    for _ in range(10):
        masses, gains = rng.random(width), rng.normal(size=width) * 10.0 ** rng.integers(-9, 9, width)
        mean, magnitude = expectation(masses, 0, width, gains, is_compensated)
        meant = sum(exact(mass) * exact(gain) for mass, gain in zip(masses, gains, strict=True))
        assert abs(exact(mean) - meant) <= exact(error_of(sum_roundings(width, is_compensated))) * exact(magnitude)


@pytest.mark.parametrize("closeness", [1, 1e-8, 3e-14, 1e-15, 1e-25])
def test_the_roundings_of_a_gain(closeness):
    rng = np.random.default_rng(0)
    values = np.array([two_sum(1.7, change) for change in closeness * rng.normal(size=200)])
    gains, sums = np.empty(200), [exact(high) + exact(low) for high, low in values]
    fill_gains(values, 0, np.arange(200, dtype=np.uint32), 1.0, gains, np.empty(5000))
    for gain, value in zip(gains, sums, strict=True):
        assert abs(exact(gain) - (value - sums[0])) <= GAIN_ROUNDINGS * U * abs(value - sums[0])


@pytest.mark.parametrize("count", [1, 7, 900])
@pytest.mark.parametrize("rate", [1e-9, 0.3, 0.9993, 1 - 1e-13, 1.0, 1 + 1e-13, 1.001])
def test_the_error_of_a_geometric_series(rate, count):
    meant = count if rate == 1 else exact(rate) * (exact(rate) ** count - 1) / (exact(rate) - 1)
    assert abs(exact(leap._power_sum(rate, count)) - meant) <= exact(leap._SERIES_ERROR) * meant


@pytest.mark.parametrize("least_chance", [1e-3, 1e-22])
@pytest.mark.parametrize("mean", [2.0**-30, 0.75, 8.5, 150.0])
def test_poisson_chances_and_their_tail(mean, least_chance):
    found, terms = Poisson.of(mean, least_chance), [Fraction(1)]
    for count in range(1, found.last + 300):
        terms.append(terms[-1] * exact(mean) / count)
    total = sum(terms)
    for chance, term in zip(found.chances, terms[found.first :], strict=False):
        assert abs(exact(chance) * total - term) <= exact(error_of(found.roundings)) * term
    assert sum(term * at for at, term in enumerate(terms[found.last :])) <= exact(found.tail) * total


@pytest.mark.parametrize("yearly", [1e-300, 1e-17, 0.03, 1e30, 1e300])
def test_a_discount_is_right_to_one_rounding(yearly):
    found, kept = _discount(yearly, 1.0, None), 1 / (1 + exact(yearly))
    assert (found.kept, found.lost) == (float(kept), float(1 - kept))
