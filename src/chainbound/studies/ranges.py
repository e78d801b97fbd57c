"""Certified ranges of a study's outcomes, and of their differences between two strategies."""

from collections.abc import Callable, Mapping
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.numerics.intervals import Interval
from chainbound.solve.shared.search import Effort, Greatest, greatest
from chainbound.solve.shared.totals import Total
from chainbound.studies.study import Study

# These only trade time for tightness. Work is counted in amounts, and finding one takes as long as some steps with it.
_WORK, _CELLS_AT_ONCE, _STEPS_AN_AMOUNT = 2e8, 1e6, 5
_MOST_AT_ONCE, _LEAST_IN_ALL, _MOST_IN_ALL = 512, 100, 200_000
_JUMPS = 1_000  # a guess at the steps that rates take


class Measure(NamedTuple):
    """A weighted sum of outcomes under a strategy, less the same under a base."""

    weights: Mapping[str, float]
    strategy: str
    base: str | None = None


def range_of(study: Study, measure: Measure, enough: Callable[[Floats], Floats]) -> Greatest:
    """The search has two functions: minus the measure, and the measure."""
    functions = _Functions(study, measure)
    return greatest(functions, study.inputs.ranges, enough, functions.effort())


class _Functions:
    def __init__(self, study: Study, measure: Measure) -> None:
        own, base = (
            study.models[measure.strategy],
            None if measure.base is None else study.models[measure.base],
        )
        self._study, self._terms = (
            study,
            [
                (
                    Interval.point(weight) * Interval.point(study.start),
                    Total(study.program, own.systems[name], study.within, base and base.systems[name]),
                )
                for name, weight in measure.weights.items()
            ],
        )

    def effort(self) -> Effort:
        study = self._study
        distinct = max(len(total.distinct_steps[0]) for _, total in self._terms)
        cells = sum(total.size() for _, total in self._terms) * (3 + len(study.inputs.ranges.names))
        work = cells * (distinct + (_JUMPS if study.has_rates else study.within) / _STEPS_AN_AMOUNT)
        return Effort(
            at_once=int(np.clip(_CELLS_AT_ONCE / cells / distinct, 4, _MOST_AT_ONCE)),
            in_all=int(np.clip(_WORK / work, _LEAST_IN_ALL, _MOST_IN_ALL)),
        )

    def at(self, points: Floats) -> Interval:
        return self._enclosed(Interval.point(points), with_slopes=False)[0]

    def over(self, boxes: Interval) -> tuple[Interval, Interval]:
        return self._enclosed(boxes, with_slopes=True)

    def around(self, points: Floats, boxes: Interval, slopes: Interval) -> tuple[Interval, Interval]:
        return self._enclosed(boxes, with_slopes=True, anchors=points)

    def _enclosed(self, boxes: Interval, with_slopes: bool, anchors: Floats | None = None) -> tuple[Interval, Interval]:
        values, slopes = [], []
        for weights, total in self._terms:
            own, own_slopes = total.over(boxes, with_slopes, anchors)
            values.append((own * weights).sum(axis=1))
            slopes.append((own_slopes * weights[:, None]).sum(axis=1))
        return _both_signs(reduce(add, values)), _both_signs(reduce(add, slopes))


def _both_signs(found: Interval) -> Interval:
    return Interval(np.stack([-found.high, found.low], axis=1), np.stack([-found.low, found.high], axis=1))
