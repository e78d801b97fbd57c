"""Balls in Kullback-Leibler divergence: KL(row || centre) is at most the radius.

The best row is the centre times exp(tilt * gain), at the tilt where the divergence meets the radius.
For any tilt, no row in the ball beats that one by more than (radius - divergence) / tilt.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.numerics.kernels import device, reordering_kernel, signed, subroutine
from chainbound.numerics.rounding import UNDERFLOW, UNIT, error_of
from chainbound.rows.intervals import SETTLING_ROUNDINGS
from chainbound.rows.kinds.base import Compiled, Stated, is_within
from chainbound.rows.kinds.neighbourhood import GIVE_WAY, Ball
from chainbound.rows.table import UNCHECKED, Rows, Scratch

_SERIES = tuple(((k - 1) / math.factorial(k), k / math.factorial(k + 1)) for k in range(16, 1, -2))
"""Of (a exp(a) - exp(a) + 1) / a^2: the coefficients of an even power and of the next one."""
_TERM_ROUNDINGS = 48
"""Of a term of the divergence: 3 in each of 8 steps and 7 more, or else 2 that cancellation magnifies 21-fold."""
_LEAST_MASS = 2.0**-1000
"""Stands for any mass below it, so that underflow cuts no edge. The error includes it."""
_LEAST_TOTAL, _LIFT = 1e-280, 110.0
"""Tilted masses with a smaller total are formed exp(_LIFT) times as large, which takes the least double past it."""
_LIFT_ROUNDINGS = 3 * 900
"""One in adding the lift and two in taking it off, each on an exponent below 900. Beyond that a mass underflows."""
# Heuristics of the search for the tilt. The error that is returned holds for any tilt.
_MAX_TILT, _LEAST_EXPONENT, _LEAST_DIVISOR, _MAX_ITERATIONS, _LEAST_ROOM = 1e300, -1e4, 1e-300, 200, 64
_QUICK_ITERATIONS, _MOST_HINTED_TILT, _QUICK_RANGE, _SETTLED = 4, 1e9, 40.0, 1e-5


class _Tilted(NamedTuple):
    divergence: float
    error: float
    """Of the divergence."""
    slope: float
    """Of the divergence, against the log of the tilt."""
    gain_error: float
    """What the masses' errors may do to the expected gain."""


@subroutine
def _maximise(rows: Rows, node: int, scratch: Scratch) -> float:
    """Find a nearly best row, and return how far its expected gain may lie from the best."""
    gains, masses = scratch.gains, scratch.masses
    start = signed(rows.indptr[node])
    centre = rows.upper[start : rows.indptr[node + 1]]
    top, bottom, allowed, barred = -np.inf, np.inf, 0.0, 0.0
    for i in range(len(centre)):
        scratch.marks[i] = UNCHECKED
        allowed += centre[i]
        barred += rows.centres[start + i] - centre[i]
        if centre[i] > 0:
            top, bottom = max(top, gains[i]), min(bottom, gains[i])
    spread, at_top, below, mean, square = max(top - bottom, _LEAST_DIVISOR), 0.0, 0.0, 0.0, 0.0
    for i in range(len(centre)):
        masses[i] = centre[i] if gains[i] == top else 0.0
        at_top += masses[i]
        below += centre[i] - masses[i]
        if centre[i] > masses[i]:
            gain = (gains[i] - top) * (1 / spread)
            mean, square = mean + centre[i] * gain, square + centre[i] * gain * gain
    radius = rows.radii[node]
    # Part of the model: to empty entries, the radius gives way as any does, and by this test's width + 4 roundings.
    reach = radius * (1 + GIVE_WAY + error_of(len(centre) + 4))
    odds = (below + barred) / at_top
    if below == 0 or (np.log1p(odds) if odds < np.inf else np.log(below + barred) - np.log(at_top)) <= reach:
        for i in range(len(centre)):
            masses[i] /= at_top
        return float(error_of(len(centre)) * abs(top))  # the sum and the division

    goal = radius - np.log1p(barred / allowed)
    # The logarithm has width + 4 roundings. Tilted masses miss a sum of 1 by some, which enters the divergence squared.
    goal_error = error_of(len(centre) + 4) * max(radius, radius - goal) * (barred > 0) + error_of(4 * len(centre)) ** 2
    if goal <= _LEAST_ROOM * goal_error:  # no room to tilt; Pinsker's inequality bounds the loss
        found = _tilt(centre, allowed, gains, top, spread, 0.0, masses)
        return found.gain_error + spread * np.sqrt(abs(goal) + goal_error)
    low, high, growth = 2.8 * np.sqrt(goal), np.inf, 2.0  # by Hoeffding's lemma, `low` stays in the ball
    tilt = min(max(np.sqrt(2 * goal / max(square - mean * mean, _LEAST_DIVISOR)), low), _MAX_TILT)
    tilt = max(_refined(centre, allowed, gains, top, spread, mean / allowed, scratch.hints[node] or tilt, goal), low)
    for iteration in range(_MAX_ITERATIONS + 1):
        found = _tilt(centre, allowed, gains, top, spread, tilt, masses)
        error, room = found.error + goal_error, goal - found.divergence
        is_close = room <= 4 * error or room * spread <= found.gain_error * tilt or tilt == _MAX_TILT
        if iteration == _MAX_ITERATIONS or (room >= error and is_close):
            break
        low, high = (tilt, high) if room >= error else (low, tilt)
        root = np.sqrt(found.divergence)  # nearly linear in the tilt, which suits Newton's method
        newton = tilt * (1 + 2 * root * (room - 2.5 * error) / ((root + np.sqrt(goal)) * found.slope))
        if iteration + 1 == _MAX_ITERATIONS:
            tilt = low
        elif low < newton < min(high, _MAX_TILT) and iteration % 8 < 6:
            tilt = newton
        elif high < np.inf:
            tilt = np.sqrt(low) * np.sqrt(high)
        else:
            tilt, growth = min(tilt * growth, _MAX_TILT), growth * growth
    scratch.hints[node] = tilt * (tilt < _MOST_HINTED_TILT)
    return found.gain_error + (abs(room) + error) / tilt * spread


@reordering_kernel
def _refined(
    centre: Floats, allowed: float, gains: Floats, top: float, spread: float, mean: float, tilt: float, goal: float
) -> float:
    """A tilt just within the goal, by Halley's method on plain sums. One that is far off comes back unchanged.

    `mean` is that of (gain - top) / spread under the centre.
    """
    rate, found = 1 / spread, tilt
    goal -= 2.5 * UNIT * (5 * np.sqrt(goal) + (_TERM_ROUNDINGS + 6 + len(centre)) * goal)  # about the error in `_tilt`
    for _ in range(_QUICK_ITERATIONS if -mean * tilt < _QUICK_RANGE / 2 else 0):
        excess = first = second = third = 0.0
        for i in range(len(centre)):
            gain = (gains[i] - top) * rate - mean if centre[i] > 0 else 0.0
            more = centre[i] * _quick_expm1(max(found * gain, -_QUICK_RANGE))
            mass = centre[i] + more
            excess, first = excess + more, first + mass * gain
            second, third = second + mass * gain * gain, third + mass * gain * gain * gain
        total = allowed + excess
        first, second, third = first / total, second / total, third / total
        variance, skew = second - first * first, third - first * (3 * second - 2 * first * first)
        slope, bend = found * variance, variance + found * skew
        miss = found * first - np.log1p(excess / allowed) - goal
        change = miss / (slope - miss * bend / (2 * slope))
        if not abs(change) < found / 2:
            return tilt
        found -= change
        if abs(change) < _SETTLED * found:
            break
    return found


@device
def _quick_expm1(x: float) -> float:
    """exp(x) - 1 for |x| up to _QUICK_RANGE, in vectorisable arithmetic: a series at x / 128, and doublings."""
    x, square = x / 128, x * x / 128**2
    odd = 1 + square * (
        1 / 6 + square * (1 / 120 + square * (1 / 5040 + square * (1 / 362880 + square * (1 / 39916800))))
    )
    even = 1 / 2 + square * (1 / 24 + square * (1 / 720 + square * (1 / 40320 + square * (1 / 3628800))))
    value = x * odd + square * even
    for _ in range(7):
        value *= 2 + value
    return value


@device
def _tilt(
    centre: Floats, allowed: float, gains: Floats, top: float, spread: float, tilt: float, masses: Floats
) -> _Tilted:
    total, rate, lift = 0.0, 1 / spread, 0.0
    for lift in (0.0, _LIFT):
        total = 0.0
        for i in range(len(centre)):
            masses[i] = centre[i] * np.exp(tilt * ((gains[i] - top) * rate) + lift) if centre[i] > 0 else 0.0
            total += masses[i]
        if total > _LEAST_TOTAL:
            break
    log_total = np.log(total / allowed) - lift
    divergence = square = error = magnitude = skew = mean_error = floor = 0.0
    for i in range(len(centre)):
        if centre[i] > 0:
            exponent = max(tilt * ((gains[i] - top) * rate), _LEAST_EXPONENT)
            log_ratio, mass = exponent - log_total, masses[i] / total
            # Terms p (t log t - t + 1) of the ratio t are never negative, so nothing cancels.
            if abs(log_ratio) < 0.5:
                even, odd, squared = 0.0, 0.0, log_ratio * log_ratio
                for first, second in _SERIES:  # two chains, which need not wait for each other
                    even, odd = even * squared + first, odd * squared + second
                divergence += centre[i] / allowed * squared * (even + log_ratio * odd)
            else:
                divergence += mass * (log_ratio - 1) + centre[i] / allowed
            roundings = 4 - 3 * exponent  # 2 in exp, a product and a division; exp magnifies the exponent's 3
            roundings += _LIFT_ROUNDINGS * (lift > 0)
            square += mass * log_ratio * log_ratio
            error += mass * abs(log_ratio) * (roundings + abs(log_ratio))
            mean_error += mass * roundings
            magnitude += mass * abs(gains[i])
            skew += mass * abs(gains[i]) * roundings
            floor += (_LEAST_MASS * (mass < _LEAST_MASS) + UNDERFLOW / total * (masses[i] < UNDERFLOW)) * abs(gains[i])
            masses[i] = max(mass, _LEAST_MASS)
    common = mean_error + len(centre)  # the roundings of the total, which all masses share
    error = UNIT * (error + (_TERM_ROUNDINGS + common) * divergence)
    gain_error = UNIT * (skew + common * magnitude) + floor
    return _Tilted(divergence=divergence, error=error, slope=square - divergence**2, gain_error=gain_error)


@device
def _may_vanish(rows: Rows, nodes: Any) -> Any:
    return -np.expm1(-rows.radii[nodes])


class KLDivergence(Ball):
    """KL(row || nominal row) is at most `size`, in nats."""

    name = "kl"
    compiled = Compiled(maximise=_maximise, is_exact=False, may_vanish=_may_vanish)
    mass_roundings = 2 * SETTLING_ROUNDINGS  # of the centre and of its sum; the optimiser's error has the others

    @classmethod
    def contains(cls, stated: Stated, row: Floats) -> bool:
        masses = row[stated.to]
        used = masses > 0
        return is_within(float(masses[used] @ np.log(masses[used] / stated.upper[used])), stated.size)
