"""Values held as sums of several doubles, so that differences between huge, close values stay accurate.

`values[state]` lists the terms from the largest down; each is the rounded rest of those before it.
"""

import numpy as np

from chainbound.arrays import Floats, Ints
from chainbound.exact import plus, rounded, sum_of, two_sum
from chainbound.kernels import device, kernel, signed


def unit_for(cost: float) -> float:
    """Probabilities are held in a unit that keeps tiny ones, and their differences, clear of underflow."""
    return 1.0 if cost else 2.0**800


def differences(values: Floats, origins: Floats) -> Floats:
    """Row by row, with the right sign and to a few roundings. Between equal infinities it is NaN."""
    with np.errstate(invalid="ignore", over="ignore"):
        return (values - origins).cumsum(axis=1)[:, -1]


def rounded_toward(values: Floats, unit: float, direction: int) -> Floats:
    """The values in a `unit` that is a power of two, as the nearest doubles above (1) or below (-1)."""
    with np.errstate(under="ignore", invalid="ignore", over="ignore"):
        nearest = values[:, 0] / unit
        lost = (values[:, 0] - nearest * unit) + values[:, 1]
        return np.nextafter(nearest, direction * np.inf, out=nearest, where=direction * lost > 0)


@device
def difference(values: Floats, state: int, origin: int, spill: Floats) -> float:
    """values[state] - values[origin], with the error of at most three roundings."""
    leading = values[state, 0] - values[origin, 0]
    if abs(leading) > 2.0**-46 * abs(values[origin, 0]):
        return float(leading + (values[state, 1] - values[origin, 1]))
    return 0.0 if state == origin else _close_difference(values, state, origin, spill)


@kernel
def _close_difference(values: Floats, state: int, origin: int, spill: Floats) -> float:
    total = sum_of(0.0, 0.0)
    for term in range(values.shape[1]):
        total = plus(plus(total, values[state, term], spill), -values[origin, term], spill)
    return rounded(total, spill)


@device
def shift(values: Floats, state: int, amount: float, spill: Floats) -> None:
    """Add to one state's value."""
    if values.shape[1] > 2:
        _shift_many_terms(values, state, amount, spill)
    else:
        high, low = two_sum(values[state, 0], amount)
        values[state, 0], values[state, 1] = two_sum(high, low + values[state, 1])


@kernel
def _shift_many_terms(values: Floats, state: int, amount: float, spill: Floats) -> None:
    total = sum_of(amount, 0.0)
    for term in range(values.shape[1]):
        total = plus(total, values[state, term], spill)
    for term in range(values.shape[1]):
        values[state, term] = rounded(total, spill)
        total = plus(total, -values[state, term], spill)


@kernel
def shift_all(values: Floats, states: Ints, amounts: Floats, spill: Floats) -> None:
    for state in states:
        shift(values, signed(state), amounts[state], spill)
