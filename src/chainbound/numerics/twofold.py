"""Numbers that are the sum of two doubles, a high one and a low one. In an array, the first axis holds the two."""

from fractions import Fraction
from typing import Any

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.numerics.exact import two_product, two_sum
from chainbound.numerics.kernels import device, kernel
from chainbound.numerics.rounding import UNIT


def twofold(values: Any) -> Floats:
    """Doubles, or an array of fractions to a relative UNIT^2."""
    high = np.array(values, float)
    is_exact = np.asarray(values).dtype != object
    return np.array([high, 0 * high if is_exact else values - np.frompyfunc(Fraction, 1, 1)(high)], float)


@device
def twofold_error(terms: int) -> float:
    """Of a sum of so many products, relative to their absolute sum.

    The low part gathers, for each term, what the sum and the product lost and two products with a low part. So it stays
    below (terms + 3) UNIT, and it is rounded fewer than 4 (terms + 3) times.
    """
    return 4 * ((terms + 3) * UNIT) ** 2


@device
def plus_product(total: tuple[float, float], a: tuple[float, float], b: tuple[float, float]) -> tuple[float, float]:
    """One more term of such a sum. At the end, `two_sum` makes the low part small again."""
    product, product_lost = two_product(a[0], b[0])
    high, sum_lost = two_sum(total[0], product)
    return high, total[1] + (sum_lost + (product_lost + (a[0] * b[1] + a[1] * b[0])))


def matrix_product(left: Floats, right: Floats, added: Floats | None = None) -> Floats:
    result = np.zeros((2, left.shape[1], right.shape[2])) if added is None else added
    _add_product(np.ascontiguousarray(left), np.ascontiguousarray(right), result)
    return result


@kernel
def _add_product(left: Floats, right: Floats, result: Floats) -> None:
    for i in range(left.shape[1]):
        high, low = result[0, i], result[1, i]
        for k in range(left.shape[2]):
            factor, right_high, right_low = (left[0, i, k], left[1, i, k]), right[0, k], right[1, k]
            for j in range(len(high) if factor[0] != 0 else 0):
                high[j], low[j] = plus_product((high[j], low[j]), factor, (right_high[j], right_low[j]))
        for j in range(len(high)):
            high[j], low[j] = two_sum(high[j], low[j])
