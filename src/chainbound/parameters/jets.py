"""An expression over boxes of parameters: an interval for its value, and one for its slope in each parameter.

Between any two points of a box, the value changes by their distances times some slopes from those intervals.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chainbound.numerics.intervals import ONE, UNKNOWN, ZERO, Interval


class Jet(NamedTuple):
    value: Interval
    """Boxes x steps, where either may be 1."""
    slopes: Interval | None = None
    """The same for each parameter. None stands for 0."""


def _sum(*terms: Interval | None) -> Interval | None:
    given = [term for term in terms if term is not None]
    return sum(given[1:], given[0]) if given else None


def _add(a: Jet, b: Jet) -> Jet:
    return Jet(a.value + b.value, _sum(a.slopes, b.slopes))


def _negate(a: Jet) -> Jet:
    return Jet(-a.value, None if a.slopes is None else -a.slopes)


def _multiply(a: Jet, b: Jet) -> Jet:
    terms = (None if own.slopes is None else own.slopes * other.value for own, other in ((a, b), (b, a)))
    return Jet(a.value * b.value, _sum(*terms))


def _smooth(
    value_of: Callable[[Interval], Interval], slope_of: Callable[[Interval, Interval], Interval]
) -> Callable[[Jet], Jet]:
    """`slope_of` takes the argument and the value."""

    def apply(a: Jet) -> Jet:
        value = value_of(a.value)
        return Jet(value, None if a.slopes is None else a.slopes * slope_of(a.value, value))

    return apply


def _not_negative(values: Interval) -> Interval:
    return Interval(np.maximum(values.low, 0.0), values.high)


def _least(a: Jet, b: Jet) -> Jet:
    value = Interval(np.minimum(a.value.low, b.value.low), np.minimum(a.value.high, b.value.high))
    if a.slopes is None and b.slopes is None:
        return Jet(value)
    own, other = a.slopes or ZERO, b.slopes or ZERO
    return Jet(value, own.where(a.value.high <= b.value.low, other.where(b.value.high <= a.value.low, own.hull(other))))


def _truth(
    surely: Callable[[Interval, Interval], np.ndarray], never: Callable[[Interval, Interval], np.ndarray]
) -> Callable[[Jet, Jet], Jet]:
    """Where it may be either, the value jumps, and no slope is known."""

    def apply(a: Jet, b: Jet) -> Jet:
        value, slopes = Interval(1.0 * surely(a.value, b.value), 1.0 - never(a.value, b.value)), a.slopes or b.slopes
        if slopes is None:
            return Jet(value)
        return Jet(value, Interval.point(np.zeros(slopes.low.shape)).where(value.low == value.high, UNKNOWN))

    return apply


def _choose(test: Jet, a: Jet, b: Jet) -> Jet:
    """`test` is 0 or 1."""
    surely, never = test.value.low > 0, test.value.high == 0
    value = a.value.where(surely, b.value.where(never, a.value.hull(b.value)))
    if (some := test.slopes or a.slopes or b.slopes) is None:
        return Jet(value)
    nothing = Interval.point(np.zeros((len(some.low), 1, 1)))
    return Jet(value, (a.slopes or nothing).where(surely, (b.slopes or nothing).where(never, UNKNOWN)))


OPERATIONS: dict[str, Callable[..., Jet]] = {
    "add": _add,
    "negate": _negate,
    "multiply": _multiply,
    "invert": _smooth(Interval.reciprocal, lambda _, value: -(value * value)),
    "exp": _smooth(lambda x: _not_negative(x.rising(np.exp)), lambda _, value: value),
    "expm1": _smooth(lambda x: x.rising(np.expm1), lambda _, value: value + ONE),
    "log": _smooth(lambda x: x.rising(np.log, 0.0), lambda x, _: _not_negative(x).reciprocal()),
    "sqrt": _smooth(lambda x: x.rising(np.sqrt, 0.0), lambda _, value: (value + value).reciprocal()),
    "min": _least,
    "less": _truth(lambda a, b: a.high < b.low, lambda a, b: a.low >= b.high),
    "equal": _truth(
        lambda a, b: (a.high <= b.low) & (b.high <= a.low), lambda a, b: (a.high < b.low) | (b.high < a.low)
    ),
    "if": _choose,
}
