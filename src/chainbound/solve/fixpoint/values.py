"""Values held as sums of several doubles, so that differences between huge, close values stay accurate.

`values[node]` lists the terms from the largest down; each is the rounded rest of those before it.
"""

import numpy as np

from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.exact import plus, rounded, sum_of, two_sum
from chainbound.numerics.kernels import device, kernel, signed, subroutine
from chainbound.numerics.rounding import beyond

GAIN_ROUNDINGS = 3
"""In a difference of two values: one each in those of their first and second terms, and one in the sum of these."""
_NEAR = 2.0**-46  # 64 ulps; first terms that are closer could cancel against the second ones, and are summed exactly


def differences(values: Floats, origins: Floats) -> Floats:
    """Row by row, with the right sign and to a few roundings. Between equal infinities it is NaN."""
    with np.errstate(invalid="ignore", over="ignore"):
        return (values - origins).cumsum(axis=1)[:, -1]


@kernel
def tighten(bounds: Floats, values: Floats, proven: Mask, unit: float, direction: float, tighter: Floats) -> None:
    """Move bounds in to the proven values, rounded up (1) or down (-1). Their `unit` is a power of two."""
    for node in range(len(bounds)):
        nearest = values[node, 0] * (1 / unit)
        lost = (values[node, 0] - nearest * unit) + (values[node, 1] if values.shape[1] > 1 else 0.0)
        nearest = beyond(nearest, lost, direction) if lost else nearest
        tighter[node] = nearest if proven[node] and direction * nearest < direction * bounds[node] else bounds[node]


@kernel
def any_far_outside(values: Floats, unit: float, free: Mask, low: Floats, high: Floats) -> bool:
    found = False
    for node in range(len(values)):
        value = values[node, 0] * (1 / unit)
        found |= free[node] & ((value < min(low[node], 0.0) - 1) | (value > high[node] + 1))
    return found


@device
def fill_gains(values: Floats, origin: int, successors: Ints, sense: float, gains: Floats, spill: Floats) -> int:
    """sense * (values[successor] - values[origin]), each to GAIN_ROUNDINGS. Returns the self-loop's place, or -1."""
    high, low, terms, flat = values[origin, 0], values[origin, 1], np.uint64(values.shape[1]), values.flat
    near, loop = _NEAR * abs(high), -1
    for i in range(len(successors)):
        leading = flat[terms * successors[i]] - high
        gains[i] = sense * (leading + (flat[terms * successors[i] + np.uint64(1)] - low))
        if not abs(leading) > near:  # rare, and a branch keeps short rows clear of vector code
            if successors[i] == origin:
                loop = i
            elif leading != 0 or terms > 2:
                gains[i] = sense * _close_difference(values, signed(successors[i]), origin, spill)
    if loop >= 0:
        gains[loop] = 0.0
    return loop


@subroutine
def _close_difference(values: Floats, node: int, origin: int, spill: Floats) -> float:
    total = sum_of(0.0, 0.0)
    for term in range(values.shape[1]):
        total = plus(plus(total, values[node, term], spill), -values[origin, term], spill)
    return rounded(total, spill)


@device
def shift(values: Floats, node: int, amount: float, spill: Floats) -> None:
    """Add to one node's value."""
    if values.shape[1] > 2:
        _shift_many_terms(values, node, amount, spill)
    else:
        high, low = two_sum(values[node, 0], amount)
        values[node, 0], values[node, 1] = two_sum(high, low + values[node, 1])


@subroutine
def _shift_many_terms(values: Floats, node: int, amount: float, spill: Floats) -> None:
    total = sum_of(amount, 0.0)
    for term in range(values.shape[1]):
        total = plus(total, values[node, term], spill)
    for term in range(values.shape[1]):
        values[node, term] = rounded(total, spill)
        total = plus(total, -values[node, term], spill)


@kernel
def shift_all(values: Floats, nodes: Ints, terms: Floats, spill: Floats) -> float:
    """Add each row of `terms` to the nodes' values, and return the largest size of those."""
    largest = 0.0
    for node in nodes:
        for term in range(len(terms)):
            shift(values, signed(node), terms[term, node], spill)
        largest = max(largest, abs(values[node, 0]))
    return largest
