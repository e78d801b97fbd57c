"""Arithmetic on arrays of intervals, rounded outward. An end is never NaN: what is unknown is [-inf, inf].

Callers silence NumPy's warnings, since infinite ends are ordinary here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from chainbound.numerics.exact import two_sum
from chainbound.numerics.rounding import LARGEST, TINIEST, error_of

_FUNCTION_ROUNDINGS = 8  # NumPy's exp and log are within 4 ulps


@dataclass(frozen=True, slots=True)
class Interval:
    low: Any
    high: Any

    @classmethod
    def point(cls, values: Any) -> Interval:
        return cls(values, values)

    def __getitem__(self, index: Any) -> Interval:
        return Interval(self.low[index], self.high[index])

    def __neg__(self) -> Interval:
        return Interval(-self.high, -self.low)

    def __add__(self, other: Interval) -> Interval:
        """An exact sum stays exact, so that 1 - p can be 0."""
        (low, low_lost), (high, high_lost) = two_sum(self.low, other.low), two_sum(self.high, other.high)
        return _past(low, high, error_of(1) * (low_lost < 0), error_of(1) * (high_lost > 0), 0.0)

    def __sub__(self, other: Interval) -> Interval:
        return self + -other

    def __mul__(self, other: Interval) -> Interval:
        def products() -> list[Any]:
            return [np.multiply(a, b) for a in self._ends() for b in other._ends()]

        corners, underflow = _watching(products)
        corners = (
            [np.where(np.isnan(each), 0.0, each) for each in corners]
            if any(np.isnan(each).any() for each in corners)
            else corners
        )
        return _past(reduce(np.minimum, corners), reduce(np.maximum, corners), error_of(1), error_of(1), underflow)

    def reciprocal(self) -> Interval:
        (low, high), underflow = _watching(lambda: [np.divide(1.0, self.high), np.divide(1.0, np.add(self.low, 0.0))])
        found = _past(low, high, error_of(1), error_of(1), underflow)
        return found.where(((self.low >= 0) & (self.high > 0)) | (self.high < 0), UNKNOWN)

    def rising(self, function: Callable[[Any], Any], least: float = -np.inf) -> Interval:
        """The range of a function that never falls, and that is defined from `least` on."""
        (low, high), underflow = _watching(lambda: [function(np.maximum(end, least)) for end in (self.low, self.high)])
        return _past(low, high, error_of(_FUNCTION_ROUNDINGS), error_of(_FUNCTION_ROUNDINGS), underflow)

    def hull(self, other: Interval) -> Interval:
        return Interval(np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def where(self, is_kept: Any, other: Interval) -> Interval:
        return Interval(np.where(is_kept, self.low, other.low), np.where(is_kept, self.high, other.high))

    def sum(self, axis: int) -> Interval:
        error = error_of(self.low.shape[axis])
        low, high = (
            end.sum(axis) + sign * error * np.abs(end).sum(axis) for sign, end in ((-1, self.low), (1, self.high))
        )
        return _past(low, high, 0.0, 0.0, 0.0)

    def _ends(self) -> tuple[Any, ...]:
        return (self.low,) if self.low is self.high else (self.low, self.high)


ZERO, ONE, UNKNOWN = Interval.point(0.0), Interval.point(1.0), Interval(-np.inf, np.inf)


def _watching(compute: Callable[[], list[Any]]) -> tuple[list[Any], float]:
    """The results, and what underflow may have cost them. A zero stays exact unless there was any."""
    try:
        with np.errstate(under="raise"):
            return compute(), 0.0
    except FloatingPointError:
        with np.errstate(under="ignore"):
            return compute(), _FUNCTION_ROUNDINGS * TINIEST


def _past(low: Any, high: Any, low_share: Any, high_share: Any, underflow: float) -> Interval:
    low, high = np.minimum(low, LARGEST), np.maximum(high, -LARGEST)
    return Interval(
        np.fmax(low - (low_share * np.abs(low) + underflow), -np.inf),
        np.fmin(high + (high_share * np.abs(high) + underflow), np.inf),
    )
