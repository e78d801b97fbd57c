"""The proof for long spans of time under intervals of rates. Whatever is proposed to it can cost time, but never truth.

Write F for the right-hand side of the generator's equation, and let w be a polynomial in time. If w' >= F(w)
throughout, then w stays above the exact values. F is convex, so it is enough to check that on the coefficients of w in
Bernstein's basis. Under any fixed rates F is linear, and w' <= F(w) keeps w below in the same way.

A proposal misses by a small residual. Adding a growing constant makes up for that. Where all amounts have one sign, so
does a growing factor, which keeps tiny values tight.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.numerics.exact import two_sum
from chainbound.numerics.kernels import device, kernel, signed
from chainbound.numerics.rounding import UNDERFLOW, UP, error_of, outward
from chainbound.numerics.twofold import matrix_product, plus_product, twofold, twofold_error
from chainbound.runtime.workers import checkpoint
from chainbound.solve.continuous.generator import Generator

DEGREE = 8
_NEGLIGIBLE = 1e-280  # smaller values are not kept tight
_SPREAD = 1e-4  # nor, among values of both signs, those below this share of the largest
_MOST_RESIDUAL = 0.5  # in all; beyond 1, a shrinking factor would change its sign

type Proposer = Callable[[Floats, float], tuple[Generator, Floats]]
"""From twofold values and a span: fixed rates, and the twofold values at DEGREE + 1 even times across that span."""


class Control(NamedTuple):
    """How spans are chosen. No bound depends on it."""

    first: float
    shortest: float
    residual: float
    """The most that is accepted in one span."""
    tries: int
    watches_rates: bool
    """Whether a lower bound's span also ends where its rates stop being the best."""


def follow(
    generator: Generator, propose: Proposer, start: Floats, direction: int, times: Sequence[float], control: Control
) -> Floats | None:
    """From bounds at the first time, those at each later one. None if the control gives up."""
    sign, values, (now, *later), span = generator.sign(), twofold(start), times, control.first
    total, constant, found = 0.0, 0.0, list[Floats]()
    for _ in range(control.tries):
        checkpoint("Following the values: %.0e of %.0e steps", now, later[-1])
        end = min(now + span, later[len(found)])
        fixed, samples = propose(values, end - now)
        coefficients = matrix_product(_to_bernstein(), samples)
        coefficients[:, 0], coefficients[..., generator.live :] = values, values[:, None, generator.live :]
        sizes = np.abs(coefficients[0, -1, : generator.live])
        floor = _NEGLIGIBLE + (0.0 if sign else float(sizes.min() + _SPREAD * sizes.max()))
        own = generator if direction == UP else fixed
        residual = _residual(own, coefficients, end - now, float(direction), float(sign), floor)
        is_close = residual <= control.residual and end > now
        if is_close and control.watches_rates and direction != UP:
            is_close = _residual(generator, coefficients, end - now, 1.0, float(sign), floor) <= control.residual
        if not is_close:
            if (span := min(span, 2.0 ** math.ceil(math.log2(end - now or span))) / 2) < control.shortest:
                break
            continue
        values, now, total, constant = coefficients[:, -1], end, total + residual, constant + residual * floor
        if total > _MOST_RESIDUAL:
            break
        span *= 1 + (64 * residual < control.residual)
        if now == later[len(found)]:
            # Twice the total exceeds e^total - 1, with room for its rounding. Dropping the low part is one more
            # rounding.
            found.append(outward(values[0], 1, direction, 2 * (total * np.abs(sign * values[0]) + constant)))
            if len(found) == len(later):
                return np.array(found)
    return None


@cache
def _to_bernstein() -> Floats:
    """From a polynomial's values at even times to its coefficients, by multiplying out Lagrange's factors."""
    places, columns = range(DEGREE + 1), []
    for own in places:
        products = reduce(np.convolve, (np.array([-other, DEGREE - other]) for other in places if other != own))
        divisor = math.prod(own - other for other in places if other != own)
        columns.append([Fraction(int(products[i]), divisor * math.comb(DEGREE, i)) for i in places])
    return twofold(np.array(columns).T)


@kernel
def _residual(
    generator: Generator, coefficients: Floats, span: float, direction: float, sign: float, floor: float
) -> float:
    """The most by which the span's change falls short of what F asks, relative to sign * value + floor."""
    largest = 0.0
    for i in range(DEGREE + 1):
        high, low, before, after = coefficients[0, i], coefficients[1, i], max(i - 1, 0), min(i + 1, DEGREE)
        for node in range(generator.live):
            slope, slope_error = _slope(generator, high, low, node)
            # The derivative's coefficient, times the span.
            back = i * ((high[node] - coefficients[0, before, node]) + (low[node] - coefficients[1, before, node]))
            forth = (DEGREE - i) * (
                (coefficients[0, after, node] - high[node]) + (coefficients[1, after, node] - low[node])
            )
            # The span, the slope and their product have a rounding each, as many as a difference. Four more follow.
            error = error_of(8) * (abs(span * slope) + abs(back) + abs(forth)) + span * slope_error
            error += DEGREE * twofold_error(2) * abs(high[node])  # what the low parts' differences lose
            size = sign * high[node] * (1 - error_of(1)) + floor
            share = (direction * (span * slope - (back + forth)) + error) / size
            if not (size > floor / 2 and share < np.inf):
                return np.inf
            largest = max(largest, share)
    return largest


@device
def _slope(generator: Generator, high: Floats, low: Floats, node: int) -> tuple[float, float]:
    """F at a node, and its error besides one rounding. A fast edge's term can be huge beside the sum."""
    indptr, targets, lower, upper, tolls, costs, _, _ = generator
    first, last = signed(indptr[node]), signed(indptr[node + 1])
    total, magnitude = (costs[node], 0.0), abs(costs[node])
    for edge in range(first, last):
        target, toll = targets[edge], tolls[edge] if len(tolls) else 0.0
        gain, lost = two_sum(high[target], -high[node])
        gain, toll_lost = two_sum(gain, toll)
        gain, lost = two_sum(gain, (lost + toll_lost) + (low[target] - low[node]))
        size = abs(high[target]) + abs(high[node]) + abs(toll)
        # Where the gain's sign is in doubt, the upper rate makes the error cover the other choice too.
        rate = upper[edge] if gain >= -twofold_error(1) * size else lower[edge]
        total, magnitude = plus_product(total, (rate, 0.0), (gain, lost)), magnitude + rate * size
    return total[0] + total[1], (twofold_error(last - first + 1) + 3 * twofold_error(1)) * magnitude + UNDERFLOW
