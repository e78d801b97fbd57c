"""Sums of doubles without rounding error (Shewchuk, Adaptive Precision Floating-Point Arithmetic, 1997).

Two doubles hold nearly every sum that occurs. What they cannot hold spills into an array.
"""

from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.numerics.kernels import device, signed, subroutine

_MAX_SPILLED = 2102  # one for each bit position that a double can take


class Sum(NamedTuple):
    """Exactly high + low + sum(spill[:spilled]), where the spilled doubles do not overlap."""

    high: float
    low: float
    spilled: int


def new_spill() -> Floats:
    """Room for one Sum at a time."""
    return np.empty(2 * _MAX_SPILLED)


@device
def two_sum(a: float, b: float) -> tuple[float, float]:
    """The rounded sum, and what the rounding lost."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


@device
def two_product(a: float, b: float) -> tuple[float, float]:
    """The rounded product, and what the rounding lost (Dekker). Underflow may cost that 4 times the least double."""
    a_high, b_high = 134217729 * a - (134217729 * a - a), 134217729 * b - (134217729 * b - b)
    a_low, b_low = a - a_high, b - b_high
    return a * b, ((a_high * b_high - a * b) + a_high * b_low + a_low * b_high) + a_low * b_low


@device
def sum_of(a: float, b: float) -> Sum:
    high, low = two_sum(a, b)
    return Sum(high, low, signed(0))


@device
def plus(total: Sum, term: float, spill: Floats) -> Sum:
    high, lost = two_sum(total.high, term)
    low, lost = two_sum(total.low, lost)
    return Sum(high, low, _grow(spill, total.spilled, lost) if abs(lost) > 0 else total.spilled)


@device
def rounded(total: Sum, spill: Floats) -> float:
    """The sum as a double, with the right sign and the error of one rounding."""
    return _rounded_with_spill(total, spill) if total.spilled else total.high + total.low


@subroutine
def _grow(parts: Floats, count: int, term: float) -> int:
    """Add a term to doubles that do not overlap, smallest first, and return their new count."""
    kept = 0
    for i in range(count):
        term, lost = two_sum(term, parts[i])
        parts[kept] = lost
        kept += abs(lost) > 0
    parts[kept] = term
    return kept + (term != 0)


@subroutine
def _rounded_with_spill(total: Sum, spill: Floats) -> float:
    parts = spill[_MAX_SPILLED:]
    for i in range(total.spilled):
        parts[i] = spill[i]
    result = correction = 0.0
    for i in range(_grow(parts, _grow(parts, total.spilled, total.low), total.high)):
        result, lost = two_sum(result, parts[i])
        correction += lost
    return result + correction
