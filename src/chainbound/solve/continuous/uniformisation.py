"""Exact rates, by uniformisation: a weighted sum of a, P a, P^2 a and so on, for a vector a that is not negative.

For a value at a time, a is that value, and the weight of P^k a is the chance of k steps. For a total, a is what one
step collects, and the weight is the chance of more than k. If one step multiplies each entry of P^k a by a factor
between two numbers, then so does every later step. So once the chain has mixed, the rest is summed at once.
"""

import math
from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.numerics.exact import two_product
from chainbound.numerics.kernels import kernel, signed
from chainbound.numerics.rounding import Enclosure, error_of, exponent_of
from chainbound.rows.table import interval_rows
from chainbound.runtime.workers import checkpoint
from chainbound.solve.continuous.generator import Generator
from chainbound.solve.continuous.poisson import Poisson
from chainbound.solve.equation import Equation
from chainbound.solve.horizon.driver import Stepper, run_by, step_of, stepper_for, steps_between_checkpoints

# An exponent has five roundings, and one beyond 750 leaves nothing. The function and the products add a few.
_POWER_ROUNDINGS = 5 * 750 + 10

# These only trade time for tightness. The bounds hold whatever they are.
_BUSIEST = 16 / 17  # the most that a step leaves a node with; the rest keeps the chain from being periodic
_WORK_BETWEEN_LOOKS = 500_000  # edges
_MOST_WEIGHTS = 1 << 20  # at a time
_NEGLIGIBLE = 1e-290


def by_uniformisation(generator: Generator, means: Floats, tolerance: float) -> Enclosure:
    """Times x live nodes, after so many steps on average. Underflow is left to the caller."""
    series = _Series(generator, means)
    while True:
        series.advance(series.steps_to_next_look())
        if (found := series.enclosure(tolerance)) is not None:
            return found


class _Series:
    def __init__(self, generator: Generator, means: Floats) -> None:
        self._generator, self._width = generator, generator.width() + 1
        self._pace = pace = min(_BUSIEST / max(generator.outflow(), _NEGLIGIBLE), max(float(means.max()), 1.0))
        """How many of the generator's steps each of these stands for."""
        self._weights = [Poisson.of(mean / pace) for mean in means.tolist()]
        self._mean, self._is_total = float(means.max()) / pace, not generator.final[: generator.live].any()
        vector = _collected(generator) if self._is_total else generator.final
        self._power = exponent_of(vector) + 1
        self._values, self._spare = np.ldexp(vector, -self._power), np.zeros(len(vector))
        self._equation = _as_steps(generator, pace)
        self._stepper = stepper_for(self._equation, 1, self._values, is_compensated=False)
        self._sums, self._done = np.zeros((len(means), len(vector))), 0

    def steps_to_next_look(self) -> int:
        deviation, least = self._mean**0.5, 1 + _WORK_BETWEEN_LOOKS // len(self._equation.rows.indices)
        steps = min(max(self._done / 12, 16), max(self._mean + 6 * deviation - self._done, deviation, 4))
        return min(max(int(steps), least), self._weights[-1].last + 1 - self._done)

    def advance(self, count: int) -> None:
        most = min(steps_between_checkpoints(self._equation.rows), 1 + _MOST_WEIGHTS // len(self._weights))
        for first in range(self._done, end := self._done + count, most):
            checkpoint("Step %d of about %d", first, self._mean)
            steps = range(first, min(first + most, end))
            weights = np.array([(each.more_than if self._is_total else each.exactly)(steps) for each in self._weights])
            run_by(self._stepper, _add_steps)(self._stepper, self._values, self._spare, weights, self._sums)
            if len(steps) % 2:
                self._values, self._spare = self._spare, self._values
        self._done = end

    def enclosure(self, tolerance: float) -> Enclosure | None:
        """If more steps are of no use. They would add their own rounding."""
        left = self._weights[-1].last - self._done
        growth = _Growth(*_growth(self._generator, self._values, self._pace, self._width))
        enough = max(tolerance / 4, min(error_of(self._roundings(left)), tolerance * 1e4))
        parts = []
        for sums, weights in zip(self._sums[::-1], self._weights[::-1], strict=True):
            rest = self._rest(weights, growth)
            parts.append(Enclosure(*(sums[: len(end)] + end for end in rest)))
            if left >= 0 and parts[-1].largest_error(0.0, _NEGLIGIBLE) > enough:
                return None
        found = Enclosure(*(np.array(ends[::-1]) for ends in zip(*parts, strict=True)))
        # The vector has a sum's roundings. Adding the rest, and the products with the pace, take four.
        once = self._width + 2 + self._weights[-1].roundings + _POWER_ROUNDINGS + 4
        factor = self._pace if self._is_total else 1.0
        return (
            Enclosure(factor * found.low, factor * found.high)
            .widened(self._roundings(self._done) + once)
            .scaled(self._power)
        )

    def _roundings(self, steps: int) -> int:
        """Each step has two in a mass, one for each entry in a row's mean, and one in the weighted sum."""
        return steps * (self._width + 3)

    def _rest(self, weights: Poisson, growth: _Growth) -> Enclosure:
        """The terms still to come. No step raises the largest value."""
        values, left = self._values[: self._generator.live], weights.last - self._done
        largest, (low, high) = values.max(), growth
        may_leap = left > 0 and high * left < 50 and (high - low) * min(left, -1 / high if high < 0 else left) < 1e-3
        if not may_leap:
            return Enclosure(0 * values, np.full(len(values), largest * (self._weight(weights, 0.0) + weights.tail)))
        least, most = (values * self._weight(weights, each) for each in growth)
        return Enclosure(least, most + largest * weights.tail)

    def _weight(self, weights: Poisson, growth: float) -> float:
        """The sum of the weights still to come, each grown by 1 + `growth` a step."""
        skipped = max(self._done - weights.first, 0)
        chances = weights.chances[skipped:]
        steps = np.arange(len(chances)) + float(weights.first + skipped - self._done)
        if not growth:
            return float((chances * steps if self._is_total else chances).sum())
        exponents = steps * math.log1p(growth)
        return float((chances * (np.expm1(exponents) / growth if self._is_total else np.exp(exponents))).sum())


class _Growth(NamedTuple):
    """The least and the greatest share of itself that one exact step adds to an entry."""

    low: float
    high: float


def _collected(generator: Generator) -> Floats:
    """In one of the generator's steps, where arriving in a node that stops pays its value."""
    amounts = generator.final[generator.targets] + (generator.tolls if len(generator.tolls) else 0.0)
    return generator.costs + generator.by_node(generator.upper * amounts)


def _as_steps(generator: Generator, pace: float) -> Equation:
    """A self-loop's tail has what the other masses lost in rounding, so that it is right to two roundings too."""
    size, (masses, lost) = len(generator.final), two_product(generator.upper, pace)  # type: ignore[arg-type]
    places, nodes = generator.indptr[1:].astype(np.int64), np.arange(size)
    sources, targets = np.insert(generator.sources(), places, nodes), np.insert(generator.targets, places, nodes)
    tails = generator.by_node(lost).repeat(2).reshape(size, 2)  # type: ignore[arg-type]
    entries = np.insert(masses, places, 1 - generator.by_node(masses))  # type: ignore[arg-type]
    return Equation(rows=interval_rows(size, sources, targets, entries, entries, tails), moving=nodes < generator.live)


@kernel
def _add_steps(stepper: Stepper, values: Floats, spare: Floats, weights: Floats, sums: Floats) -> None:
    """Add the values times their weights, and step to and fro between the two arrays."""
    for step in range(weights.shape[1]):
        _add(values, weights, step, sums)
        step_of(stepper, values, spare)
        values, spare = spare, values


@kernel
def _add(values: Floats, weights: Floats, step: int, sums: Floats) -> None:
    for time in range(len(sums)):
        weight, own = weights[time, step], sums[time]
        for node in range(len(values) if weight > 0 else 0):
            own[node] += weight * values[node]


@kernel
def _growth(generator: Generator, values: Floats, pace: float, width: int) -> tuple[float, float]:
    """From differences of values, which leave little to round: one in each, in its product, and three after the sum."""
    low, high = np.inf, -np.inf
    for node in range(generator.live):
        if not values[node] > _NEGLIGIBLE:  # underflow would count
            return -np.inf, np.inf
        drift = magnitude = 0.0
        for edge in range(signed(generator.indptr[node]), signed(generator.indptr[node + 1])):
            term = generator.upper[edge] * (values[generator.targets[edge]] - values[node])
            drift, magnitude = drift + term, magnitude + abs(term)
        error, factor = error_of(width + 5) * magnitude, pace / values[node]
        low, high = min(low, (drift - error) * factor), max(high, (drift + error) * factor)
    return low, high
