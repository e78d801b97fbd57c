"""Steps of a family of chains over a box of parameters: intervals for the values, and for their slopes.

With the pivot p of a row, and the other entries' masses m, one step gives v = cost + v(p) + sum of m (v(y) - v(p)).
A slope follows the same rule, with the slopes of the cost and of the masses as its cost. Each mean is taken at its
extreme over the masses' intervals, so no width feeds on itself.

Beside a base, the difference d of the two values is stepped as one function, so that what they share cancels:
d = the costs' difference + sum of (the masses' difference) (v(y) - v(p)) + the base's mean of d.

From an *anchor*, which is one point of the box, narrower slopes do. A product changes by m(x) (v(x) - v(anchor)) +
(m(x) - m(anchor)) v(anchor). So the values are those at the anchor, and only the slopes' means take the box's masses.
"""

from typing import NamedTuple

from chainbound.numerics.arrays import Floats, Ints
from chainbound.numerics.kernels import device, kernel, signed
from chainbound.numerics.rounding import UNDERFLOW, error_of


class Pattern(NamedTuple):
    indptr: Ints
    targets: Ints
    pivots: Ints


class Amounts(NamedTuple):
    """Each is ends x items x (1 + parameters) x boxes x times: a value and its slopes. Ends and times may be 1.

    With anchors the value is that at the anchor, and one more part follows the slopes: the value over the box.
    """

    masses: Floats
    costs: Floats
    base_masses: Floats
    mass_gaps: Floats
    cost_gaps: Floats


type _Sum = tuple[float, float, float]
"""A low end, a high end, and the size of their terms."""


@kernel
def take_steps(pattern: Pattern, amounts: Amounts, times: Ints, weights: Floats, values: Floats, work: Floats) -> None:
    """Step at each of the `times`, and replace the values by their weighted sum before the first step and after each.

    They are boxes x (1, or 2 with differences) x (1 + parameters) x states x (low, high, size). The sum's own rounding
    is left to the caller, with the weighted sum of the sizes.
    """
    for box in range(len(values)):
        now, ahead, sums = work[0], work[1], values[box]
        for i in range(sums.size):
            now.flat[i], sums.flat[i] = sums.flat[i], 0.0
        for step in range(len(weights)):
            for i in range(0, sums.size if weights[step] > 0 else 0, 3):
                sums.flat[i] += weights[step] * now.flat[i]
                sums.flat[i + 1] += weights[step] * now.flat[i + 1]
                sums.flat[i + 2] += weights[step] * max(abs(now.flat[i]), abs(now.flat[i + 1]))
            if step < len(times):
                if len(amounts.costs) == 1:
                    _step_at_point(pattern, amounts, box, signed(times[step]), now, ahead)
                else:
                    _step(pattern, amounts, box, signed(times[step]), now, ahead)
                now, ahead = ahead, now


@device
def _step_at_point(pattern: Pattern, amounts: Amounts, box: int, time: int, now: Floats, ahead: Floats) -> None:
    """Rounded to nearest, for amounts that have one end."""
    indptr, targets, pivots = pattern
    mass_time, cost_time = min(time, amounts.masses.shape[4] - 1), min(time, amounts.costs.shape[4] - 1)
    for state in range(len(pivots)):
        at_pivot = now[0, 0, pivots[state], 0]
        total = at_pivot + amounts.costs[0, state, 0, box, cost_time]
        for edge in range(indptr[state], indptr[state + 1]):
            total += amounts.masses[0, edge, 0, box, mass_time] * (now[0, 0, targets[edge], 0] - at_pivot)
        ahead[0, 0, state, 0] = ahead[0, 0, state, 1] = total


@device
def _step(pattern: Pattern, amounts: Amounts, box: int, time: int, now: Floats, ahead: Floats) -> None:
    indptr, targets, pivots = pattern
    for kind in range(len(now)):
        costs = amounts.cost_gaps if kind else amounts.costs
        masses, cost_time = amounts.base_masses if kind else amounts.masses, min(time, costs.shape[4] - 1)
        for part in range(now.shape[1]):
            own = now.shape[1] if part and costs.shape[2] > now.shape[1] else 0
            for state in range(len(pivots)):
                pivot, first, last = pivots[state], signed(indptr[state]), signed(indptr[state + 1])
                low, high = now[kind, part, pivot, 0], now[kind, part, pivot, 1]
                least, most = costs[0, state, part, box, cost_time], costs[len(costs) - 1, state, part, box, cost_time]
                total = low + least, high + most, max(abs(low), abs(high)) + max(abs(least), abs(most))
                for edge in range(first, last):
                    target, mass = targets[edge], _ends(masses, edge, own, box, time)
                    total = _plus_mean(total, mass, now[kind, part, target, 0] - low, now[kind, part, target, 1] - high)
                    if part:
                        total = _plus(total, _ends(masses, edge, part, box, time), _rise(now, kind, 0, target, pivot))
                    if kind:
                        total = _plus(
                            total, _ends(amounts.mass_gaps, edge, own, box, time), _rise(now, 0, part, target, pivot)
                        )
                    if kind and part:
                        total = _plus(
                            total, _ends(amounts.mass_gaps, edge, part, box, time), _rise(now, 0, 0, target, pivot)
                        )
                # A term has a difference and a product, and each edge adds up to four terms.
                error = error_of(4 * (last - first) + 3) * total[2] + UNDERFLOW * (total[2] > 0)
                ahead[kind, part, state, 0], ahead[kind, part, state, 1] = total[0] - error, total[1] + error


@device
def _ends(array: Floats, item: int, part: int, box: int, time: int) -> tuple[float, float]:
    time = min(time, array.shape[4] - 1)
    return array[0, item, part, box, time], array[len(array) - 1, item, part, box, time]


@device
def _rise(now: Floats, kind: int, part: int, target: int, pivot: int) -> tuple[float, float]:
    low = now[kind, part, target, 0] - now[kind, part, pivot, 1]
    return low, now[kind, part, target, 1] - now[kind, part, pivot, 0]


@device
def _plus_mean(total: _Sum, mass: tuple[float, float], low_rise: float, high_rise: float) -> _Sum:
    """A row is a distribution, so its mean of the low ends is below that of the values, and likewise above."""
    low, high = min(mass[0] * low_rise, mass[1] * low_rise), max(mass[0] * high_rise, mass[1] * high_rise)
    size = max(abs(low), abs(high), UNDERFLOW * ((mass[1] > 0) & ((low_rise != 0) | (high_rise != 0))))
    return total[0] + low, total[1] + high, total[2] + size


@device
def _plus(total: _Sum, a: tuple[float, float], b: tuple[float, float]) -> _Sum:
    first, second, third, fourth = a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1]
    low, high = min(min(first, second), min(third, fourth)), max(max(first, second), max(third, fourth))
    return total[0] + low, total[1] + high, total[2] + max(-low, high)
