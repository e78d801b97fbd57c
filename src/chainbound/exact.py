"""Sums of doubles without rounding error (Shewchuk, Adaptive Precision Floating-Point Arithmetic, 1997).

An exact sum is held as `partials[:count]`: non-zero doubles that do not overlap, smallest first.
"""

from chainbound.arrays import Floats
from chainbound.kernels import device

UNIT = 2.0**-53  # the largest relative error of one rounding
ULP = 2.0**-52  # the distance from 1 to the next double
MAX_PARTIALS = 2100  # one for each bit position that a double can take


@device
def two_sum(a: float, b: float) -> tuple[float, float]:
    """The rounded sum, and what the rounding lost."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


@device
def add(partials: Floats, count: int, term: float) -> int:
    """Add a term to an exact sum, and return its new count."""
    kept = 0
    for i in range(count):
        term, lost = two_sum(term, partials[i])
        partials[kept] = lost
        kept += lost != 0
    partials[kept] = term
    return kept + (term != 0)


@device
def rounded(partials: Floats, count: int) -> float:
    """An exact sum as a double, with the right sign and the error of about one rounding."""
    total = correction = 0.0
    for i in range(count):
        total, lost = two_sum(total, partials[i])
        correction += lost
    return total + correction
