"""Intervals of rates, step by step. The time is cut into segments, and each has a Poisson number of steps.

A policy that knows that number in advance gives the upper bound, and one that only counts the steps so far gives the
lower (Butkova, Hatefi, Hermanns and Krcal, 2015). They differ only around the moments at which a best rate changes.
There the segments are made short, and their steps small.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.numerics.kernels import device, kernel, unsigned
from chainbound.numerics.pairs import both, by_sign, high_of, pair, pair_at, put_pair
from chainbound.numerics.rounding import DOWN, UP, Enclosure, error_of
from chainbound.runtime.workers import checkpoint
from chainbound.solve.continuous.generator import Generator
from chainbound.solve.continuous.poisson import NEVER, Poisson
from chainbound.solve.continuous.proposals import OneMode
from chainbound.solve.continuous.trajectories import Control, follow

# These only trade time for tightness. The bounds hold whatever they are.
_BUSIEST = 16 / 17  # the most that a step leaves a node with
_FIRST_STEPS, _LEAST_STEPS = 32, 8  # in a segment, on average
_GROWTH = 0.5  # a segment's most length, as a share of the time before it
_LONG = 4_000  # steps, after which that share is halved, so that the chance to leap is seen sooner
_PASSES = 7
_SHORTEST = 1e-12  # as a share of the time so far
_TRIES, _TRIES_TO_GIVE_WAY = 5_000, 250  # in one pass; after the first, the aim is loosened ever more
_TAIL = 1e-5  # of the tolerance, for the steps that a segment leaves out
_LEAP_STEPS, _LEAP_TRIES = 200, 40
_EDGES_BETWEEN_CHECKPOINTS = 10_000_000
_NEGLIGIBLE = 1e-280

_poisson = lru_cache(256)(Poisson.of)


def by_segments(generator: Generator, means: Floats, tolerance: float, scale: float) -> Enclosure:
    """Times x nodes. A coarse pass mostly does, and shows how much finer the next must be if not."""
    aim, best, error = _Aim(tolerance=tolerance, fineness=1.0, gaps=None, floor=scale), None, np.inf
    for number in range(_PASSES):
        run = _Pass(generator, aim)
        found = Enclosure(*np.moveaxis(np.array(list(run.values_at(means.tolist()))), 2, 0))
        best = found if best is None else found.within(*best)
        before, error = error, best.largest_error(scale, _NEGLIGIBLE)
        if error <= max(tolerance, 4 * run.rounding) or run.tries > _TRIES or (number > 3 and error > before / 2):
            break
        sizes = np.maximum(np.maximum(best.high, -best.low).min(axis=0), max(scale, _NEGLIGIBLE))
        aim, needed = aim._replace(floor=float(sizes[: generator.live].min())), tolerance / error
        fineness = aim.fineness * needed / 3
        count = min(
            means[-1] * generator.outflow() / _FIRST_STEPS / fineness**0.5, 10 / fineness
        )  # of segments, roughly
        # With as many nodes as segments, some best rate is always changing. So all segments are shortened alike.
        if number < 2 and aim.gaps is None and count < min(generator.live, _TRIES / 2):
            aim = aim._replace(fineness=fineness)
        else:
            share = min(float((run.gaps / sizes).max()), 1.0) * max(needed / 4, tolerance / 100)
            aim = aim._replace(fineness=1.0, gaps=share * sizes + NEVER)
    assert best is not None
    return best


class _Aim(NamedTuple):
    tolerance: float
    fineness: float
    """The gap is about in proportion to this. Later segments' lengths are too, and the first ones' squares."""
    gaps: Floats | None
    """For each node, how far one segment may part the two bounds. With None, any gap is taken."""
    floor: float
    """The size of the smallest answer, or 0 if that is not known."""


class _Segment(NamedTuple):
    values: Floats
    """Nodes x 2: a low and a high one."""
    shape: Floats
    """How the values moved in the later steps."""
    pace: float
    rounding: float


class _Pass:
    def __init__(self, generator: Generator, aim: _Aim) -> None:
        self._generator, self._aim = generator, aim
        self._sign, self._width = generator.sign(), generator.width()
        self._longest_pace = _BUSIEST / max(generator.outflow(), _NEGLIGIBLE)
        self._most_paid = float(np.abs(generator.costs).max() + np.abs(generator.tolls).max(initial=0.0))
        self.tries, self.rounding, self.gaps = 0, 0.0, np.zeros(len(generator.final))

    def values_at(self, times: list[float]) -> Iterator[Floats]:
        values, now, tried_at = self._generator.final.repeat(2).reshape(-1, 2), 0.0, 0.0
        growth = _GROWTH * self._aim.fineness
        span = first = self._aim.fineness**0.5 * min(_FIRST_STEPS * self._longest_pace, times[-1])
        while times:
            end = now + span if now + 1.25 * span < times[0] else times[0]
            if (excess := self._excess(values, end - now)) > 1 and span > _SHORTEST * (now + first):
                span = min(span, end - now) * min(max(excess**-0.5, 1 / 16), 1 / 2)
                continue
            segment = self._segment(values, end - now)
            may_leap = end - now > _LEAP_STEPS * segment.pace and times[-1] > 2 * end > 2.2 * tried_at
            values, now, self.rounding = segment.values, end, self.rounding + segment.rounding
            span = min(
                span * (2 if excess < 1 / 8 else 1),
                max(growth * now / (2 if now > _LONG * self._longest_pace else 1), first),
            )
            if self._aim.gaps is None:
                self.gaps = np.maximum(self.gaps, values[:, 1] - values[:, 0])
            if now == times[0]:
                times = times[1:]
                yield values
            tried_at = now if may_leap else tried_at
            if may_leap and (rest := self._leap(segment, [now, *times])) is not None:
                yield from rest
                return

    def _excess(self, values: Floats, span: float) -> float:
        """How many times the aim a segment would part two bounds that start as one, beyond their rounding."""
        if self._aim.gaps is None:
            return 0.0
        self.tries += 1
        trial = self._segment(values[:, 1].repeat(2).reshape(-1, 2), span)
        low, high = trial.values.T
        gaps = high - low - 2 * trial.rounding * np.maximum(np.abs(high), 0.0 if self._sign else np.abs(high).max())
        excess = float((gaps / self._aim.gaps).max()) / 4 ** max((self.tries - _TRIES) / _TRIES_TO_GIVE_WAY, 0)
        self.gaps = np.maximum(self.gaps, gaps) if excess <= 1 else self.gaps
        return excess

    def _leap(self, segment: _Segment, times: list[float]) -> Floats | None:
        """The values at all later times, if the chain has mixed. That may be as wide as their rounding would be."""
        mode, left = OneMode(self._generator, segment.values[:, 1], segment.shape), times[-1] - times[0]
        span = min(left, 0.25 / abs(mode.growth)) if abs(mode.growth) > 0 else left
        residual = max(self._aim.tolerance / 16, error_of(2 * span / segment.pace))
        tries = _LEAP_TRIES + 2 * len(times)
        control, ends = Control(first=span, shortest=span, residual=residual, tries=tries, watches_rates=False), []
        for start, direction in zip(segment.values.T, (DOWN, UP), strict=True):
            if (found := follow(self._generator, mode, start, direction, times, control)) is None:
                return None
            ends.append(found)
        self.rounding += error_of(4 * left / segment.pace)
        return np.stack(ends, axis=2)

    def _segment(self, start: Floats, span: float) -> _Segment:
        generator, live = self._generator, self._generator.live
        pace = min(self._longest_pace, span / _LEAST_STEPS)
        largest, paid = float(np.abs(start).max()), pace * self._most_paid
        least = self._aim.floor or float(np.abs(start[:live]).min())
        chance = _TAIL * self._aim.tolerance * min(least / max(largest + paid, NEVER), 1.0)
        weights = _poisson(span / pace, 10.0 ** np.floor(np.log10(max(chance, NEVER))))
        last = weights.last
        values = start * [weights.chances[-1], 1.0]
        spare, sums = values.copy(), np.column_stack([start[:, 1], np.abs(start[:, 1])]) * weights.exactly(range(1))
        most = min(1 + _EDGES_BETWEEN_CHECKPOINTS // (len(generator.targets) + live), (last + 1) // 2)
        halfway = values[:, 1].copy()
        for done in range(0, last, most):
            checkpoint("Step %d of %d in a segment", done, last)
            halfway = values[:, 1].copy() if 2 * done <= last + 1 else halfway
            onward = range(done + 1, min(done + most, last) + 1)
            backward = range(last - onward.start, last - onward.stop, -1)
            chances = np.array([weights.exactly(backward), weights.more_than(backward), weights.exactly(onward)])
            _take_steps(generator, pace, self._width, chances, start, values, spare, sums)
            values, spare = (spare, values) if len(onward) % 2 else (values, spare)
        # A step takes no value further from 0 than the largest, but for what it pays. Twice that covers its rounding.
        reach = 2 * (largest + paid * (last + 1))
        sizes = np.abs(values[:, 0]) if self._sign else np.full(len(start), reach)
        errors = error_of(weights.roundings) * np.column_stack([sizes, sums[:, 1]]) + weights.tail * reach
        found = np.column_stack([values[:, 0], sums[:, 0]]) + [-1, 1] * errors
        found[live:] = start[live:]
        if self._sign:
            found = self._sign * np.maximum(self._sign * found, 0.0)
        return _Segment(found, values[:, 1] - halfway, pace, error_of(2 * weights.roundings + 6 * last))


@kernel
def _take_steps(
    generator: Generator,
    pace: float,
    width: int,
    chances: Floats,
    start: Floats,
    values: Floats,
    spare: Floats,
    sums: Floats,
) -> None:
    """Step to and fro between two arrays. For each step, `chances` has two for the low column and one for the high.

    The high column takes plain steps, and is added up in `sums` with its size. The low one goes back from the last
    step: with the first chance the segment ends there, and with the second it goes on and pays its amounts.
    """
    # A term has up to four roundings before the sum, and the pace and the two last sums add three.
    relative, last = error_of(width + 8), error_of(1)
    paces, relatives, lasts = both(pace), pair(-relative, relative), pair(-last, last)
    for step in range(chances.shape[1]):
        ends, shares, weight = pair(chances[0, step], 0.0), pair(chances[1, step], 1.0), chances[2, step]
        for node in range(len(values)):
            own, stop = pair_at(values, node), ends * pair_at(start, node)
            slope, size = _slope(generator, values, node, shares)
            error = relatives * (paces * size + abs(stop)) + (
                lasts if node < generator.live else pair(-last, 0.0)
            ) * abs(own)
            after = own + (paces * slope + stop) + error
            put_pair(spare, node, after)
            put_pair(sums, node, pair_at(sums, node) + both(weight) * pair(high_of(after), abs(high_of(after))))
        values, spare = spare, values


@device
def _slope(generator: Generator, values: Floats, node: int, shares: Floats) -> tuple[Floats, Floats]:
    """The equation's right-hand side, with these `shares` of the amounts, and the size of its terms.

    Rounding keeps order, so a gain has the right sign or is 0. Then the upper rate makes the size cover both choices.
    """
    indptr, targets, lower, upper, tolls, costs, _, _ = generator
    own, slope = pair_at(values, node), shares * pair(costs[node], costs[node])
    size, edge, end = abs(slope), unsigned(indptr[unsigned(node)]), unsigned(indptr[unsigned(node + 1)])
    while edge < end:
        gain, slow, fast = (
            pair_at(values, targets[edge]) - own,
            pair(lower[edge], lower[edge]),
            pair(upper[edge], upper[edge]),
        )
        if len(tolls):
            toll = shares * pair(tolls[edge], tolls[edge])
            gain = gain + toll
            size = size + by_sign(gain, slow, fast) * abs(toll + toll)
        term = by_sign(gain, slow, fast) * gain
        slope, size, edge = slope + term, size + abs(term), edge + unsigned(1)
    return slope, size
