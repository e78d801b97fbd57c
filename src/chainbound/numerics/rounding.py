"""The one home of rounding: how large its errors can be, and how a bound moves outward past them.

One operation on doubles gives x (1 + d) + e, with |d| <= UNIT, and with e = 0 unless a product or a quotient underflows
(Higham, Accuracy and Stability of Numerical Algorithms, chapter 2). Code that makes a bound counts the roundings that
each term has been through, and asks `error_of` for the rest.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.numerics.kernels import device, kernel

UNIT = 2.0**-53
"""The largest relative error of one rounding."""
ULP = 2.0**-52
"""The distance from 1 to the next double."""
TINIEST = 2.0**-1074
"""The least positive double. One underflow loses at most half of it."""
LARGEST = float(np.finfo(float).max)
UNDERFLOW = 2.0**-1020
"""More than one row's sum can lose to underflow: it has under 2^32 terms, and each loses a few times TINIEST."""
_SHORT = 1 - 2.0**-40  # a factor that outweighs a few roundings


class Direction(IntEnum):
    """Which way a number is rounded, and so on which side of the exact value it lies."""

    DOWN = -1
    UP = 1


DOWN, UP = Direction.DOWN, Direction.UP
AWAY = None
"""In place of a direction: away from 0, so that a number keeps its sign."""


@device
def error_of(roundings: Any) -> Any:
    """The error of a sum whose terms have each been through so many roundings, relative to their absolute sum.

    n roundings give at most (1 + UNIT)^n - 1. One more pays for adding the error to the sum. The factor covers the
    second order: that power's, and the rounding of the absolute sum, each under 2^-21 with fewer than 2^32 terms.
    """
    return (roundings + 1) * UNIT * (1 + 2.0**-19)


def outward(values: Any, roundings: Any, direction: int, absolute: Any = 0.0) -> Any:
    """Past the exact numbers, from which these differ by so many roundings, one underflow and an `absolute` error.

    Infinities and zeros are taken as exact. Products that could become one are formed by `product`.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        error = error_of(roundings + 1) * np.abs(values) + 2 * TINIEST * (values != 0) + absolute
        return np.where(np.isinf(values), values, values + direction * error)


def product(left: Any, right: Any) -> Any:
    """A product of finite numbers that is 0 only if it is so exactly. That moves it by less than TINIEST."""
    rounded = np.multiply(left, right)
    return np.where(rounded == 0, np.sign(left) * np.sign(right) * TINIEST, rounded)


def exponent_of(values: Any) -> int:
    """The least power of two that is above the size of every finite value."""
    largest = max(np.max(values, initial=0.0), -np.min(values, initial=0.0))
    if not np.isfinite(largest):
        largest = np.abs(values).max(where=np.isfinite(values), initial=0.0)
    return int(np.frexp(largest)[1])


def scaled(values: Any, power: Any, direction: Any) -> Any:
    """Times 2^power. That is exact, or where it underflows or overflows it is rounded in the direction."""
    if isinstance(power, int) and abs(power) < 1000 and np.ndim(values) == 1:
        nearest = np.empty(len(values))
        if _is_exact_product(np.ascontiguousarray(values, float), 2.0**power, nearest):
            return nearest
    with np.errstate(over="ignore"):
        nearest, direction = np.ldexp(values, power), np.sign(values) if direction is AWAY else direction
        is_short = direction * np.ldexp(nearest, -power) < direction * values
        return np.where(is_short, np.nextafter(nearest, np.copysign(np.inf, direction)), nearest) + 0.0


@kernel
def _is_exact_product(values: Floats, factor: float, products: Floats) -> bool:
    is_exact = True
    for i in range(len(values)):
        products[i] = values[i] * factor + 0.0
        is_exact &= products[i] * (1 / factor) == values[i]
    return is_exact


def mean_bound(weights: Floats, values: Floats, roundings: int, direction: int) -> Any:
    """Past the mean of finite values under each row of weights, which are right to so many roundings."""
    power = exponent_of(values) - 1000  # the largest is then clear of overflow, and the others are far from underflow
    values = scaled(values, -power, direction)
    has_terms = (weights > 0) @ (values != 0)
    # Each term has one rounding in its product, and at most one for every other term in the sum.
    error = error_of(roundings + len(values)) * (weights @ np.abs(values)) + UNDERFLOW * has_terms
    return scaled(weights @ values + direction * error, power, direction)


@device
def beyond(nearest: float, lost: float, direction: float) -> float:
    """The double next to nearest + lost in the direction, where `lost` is what rounding to `nearest` lost."""
    # UNIT |x| is at least half the gap to the next double, so just over that rounds to it.
    return nearest + direction * (direction * lost > 0) * (min(abs(nearest), LARGEST) * error_of(0) + TINIEST)


class Enclosure(NamedTuple):
    """For each state, two numbers that certainly have the exact value between them."""

    low: Floats
    high: Floats

    def end(self, direction: int) -> Floats:
        return self.high if direction > 0 else self.low

    def errors(self, scale: float = 0.0) -> Floats:
        """How far either number may lie from the exact value, relative to that or to `scale` if it is larger."""
        errors = np.empty(len(self.low))
        _fill_errors(self.low, self.high, float(scale), errors)
        return errors

    def largest_error(self, scale: float = 0.0, negligible: float = -np.inf) -> float:
        """The largest of `errors`, leaving out the enclosures that lie within `negligible` of 0."""
        return _largest_error(self.low.ravel(), self.high.ravel(), float(scale), negligible)

    def first(self, count: int) -> Enclosure:
        return Enclosure(self.low[:count], self.high[:count])

    def within(self, low: Any, high: Any) -> Enclosure:
        """Cut down to other bounds on the same values."""
        return Enclosure(np.maximum(self.low, low), np.minimum(self.high, high))

    def widened(self, roundings: Any, absolute: Any = 0.0) -> Enclosure:
        return Enclosure(outward(self.low, roundings, DOWN, absolute), outward(self.high, roundings, UP, absolute))

    def scaled(self, power: int) -> Enclosure:
        return Enclosure(scaled(self.low, power, DOWN), scaled(self.high, power, UP)) if power else self

    def signed(self, sign: int) -> Enclosure:
        """The enclosure of these values times 1 or -1."""
        return self if sign > 0 else Enclosure(0.0 - self.high, 0.0 - self.low)


@kernel
def _fill_errors(low: Floats, high: Floats, scale: float, errors: Floats) -> None:
    for i in range(len(low)):
        errors[i] = _error(low[i], high[i], scale)


@kernel
def _largest_error(low: Floats, high: Floats, scale: float, negligible: float) -> float:
    largest = 0.0
    for i in range(len(low)):
        # Rounding keeps order, so a width below this product has a smaller error. That spares most divisions.
        if low[i] != high[i] and not high[i] - low[i] < largest * _SHORT * max(low[i], -high[i], scale):
            error = _error(low[i], high[i], scale)
            if not error <= largest and not max(high[i], -low[i]) <= negligible:
                largest = error if error == error else np.inf
    return largest


@device
def _error(low: float, high: float, scale: float) -> float:
    error = (high - low) / abs(max(low, -high, scale))
    return 0.0 if low == high else error * (1 + error_of(2)) + TINIEST


@device
def sum_roundings(terms: int, is_compensated: bool) -> float:
    """How many roundings a sum adds to each of its terms (Ogita, Rump and Oishi, 2005)."""
    return 1 + UNIT * terms * terms if is_compensated else float(terms)
