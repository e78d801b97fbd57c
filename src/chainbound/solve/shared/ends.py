"""Both ends of an objective over a family of chains. The search takes minus each least value, and each greatest."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from chainbound.chain.family import Family, relaxed
from chainbound.chain.rewards import Rewards
from chainbound.numerics.arrays import Floats
from chainbound.numerics.intervals import UNKNOWN, Interval
from chainbound.numerics.rounding import Enclosure
from chainbound.rows.sets import RowSets
from chainbound.solve.objective import LEAVING_SHARES, End, Objective, Quantity
from chainbound.solve.reductions.costs import UndefinedTotalError
from chainbound.solve.shared.search import Effort, greatest
from chainbound.solve.shared.totals import Payments, System, Total

# These only trade time for tightness. Work is counted in entries, times steps or what a solve is worth in steps.
_WORK, _WORK_AT_ONCE, _STEPS_A_SOLVE = 5e8, 2e7, 300
_MOST_AT_ONCE, _MOST_IN_ALL = 4_096, 500_000
_MOST_STEPS = 1e5  # beyond which slopes are left out
_MOST_CELLS = 3e7  # boxes x functions in all

type Solver = Callable[[RowSets, Objective], list[End]]
"""Gives both ends."""


def over_family(family: Family, objective: Objective, tolerance: float, solve: Solver) -> list[End]:
    functions, size = _Values(family, objective, solve), len(objective.moving)

    def enough(inner: Floats) -> Floats:
        return inner + 0.9 * tolerance * np.nan_to_num(np.maximum(np.abs(inner), objective.scale), posinf=0.0)

    inner, outer, points = greatest(functions, family.ranges, enough, functions.effort(), functions.whole.high[0])
    least, most = Enclosure(inner[:size], outer[:size]).signed(-1), Enclosure(inner[size:], outer[size:])
    return [End(enclosure=least, points=points[:size]), End(enclosure=most, points=points[size:])]


class _Values:
    def __init__(self, family: Family, objective: Objective, solve: Solver) -> None:
        self._family, self._objective, self._solve = family, objective, solve
        self._steps = (
            None if objective.limit is None else objective.limit * (objective.rate or 1) + 100 * bool(objective.rate)
        )
        self._has_slopes = (
            not objective.risk and objective.quantity is not Quantity.LONG_RUN and (self._steps or 0) <= _MOST_STEPS
        )
        self._totals = [self._total(side) for side in range(2 - objective.is_precise)]
        self._takes_steps = self._has_slopes and self._steps is not None
        self.whole = self.by_solving(family.ranges.box())

    def effort(self) -> Effort:
        parts = 3 + len(self._family.ranges.names) * self._has_slopes
        work = (
            self._totals[0].size()
            * parts
            * (max(self._steps or 0, 10) if self._takes_steps else max(self._steps or 0, _STEPS_A_SOLVE))
        )
        cells = 2 * len(self._objective.moving) * parts
        return Effort(
            at_once=int(np.clip(_WORK_AT_ONCE / work, 1, _MOST_AT_ONCE)),
            in_all=int(np.clip(min(_WORK / work, _MOST_CELLS / cells), 30, _MOST_IN_ALL)),
        )

    def at(self, points: Floats) -> Interval:
        if not self._takes_steps:
            return self.by_solving(Interval.point(points))
        found = _paired([total.over(Interval.point(points), with_slopes=False)[0] for total in self._totals])
        return Interval(np.maximum(found.low, self.whole.low), found.high)

    def over(self, boxes: Interval) -> tuple[Interval, Interval]:
        if self._takes_steps:
            return self._by_steps(boxes)
        values, size = self.by_solving(boxes), len(self._objective.moving)
        shape = *values.low.shape, boxes.low.shape[1]
        if self._has_slopes:
            with suppress(UndefinedTotalError):
                ends = [-values[:, :size], values[:, size:]]
                return values, _paired(
                    [self._slopes(total, boxes, own) for total, own in zip(self._totals, ends, strict=False)]
                )
        return values, Interval(np.full(shape, -np.inf), np.full(shape, np.inf))

    def around(self, points: Floats, boxes: Interval, slopes: Interval) -> tuple[Interval, Interval]:
        return self._by_steps(boxes, points) if self._takes_steps else (self.at(points), slopes)

    def _by_steps(self, boxes: Interval, anchors: Floats | None = None) -> tuple[Interval, Interval]:
        found = [total.over(boxes, anchors=anchors) for total in self._totals]
        return _paired([values for values, _ in found]), _paired([slopes for _, slopes in found])

    def by_solving(self, boxes: Interval) -> Interval:
        """With each cell on its own."""
        sets, rate = relaxed(self._family.program, self._family.cells, boxes)
        objective, shape = (
            replace(self._objective.repeated(len(boxes.low)), rate=rate),
            (len(boxes.low), 2 * len(self._objective.moving)),
        )
        try:
            least, most = (end.enclosure for end in self._solve(sets, objective))
        except UndefinedTotalError as error:
            if boxes.low is boxes.high:
                raise UndefinedTotalError(error.args[0] % len(self._objective.moving)) from None
            return Interval(np.full(shape, -np.inf), np.full(shape, np.inf))  # cells on their own may make false traps
        found = _paired([Interval(least.low.reshape(len(boxes.low), -1), most.high.reshape(len(boxes.low), -1))])
        if boxes.low is boxes.high:  # amounts may be intervals, and then each end has its own value at a point
            size = found.low.shape[1] // 2
            found.low[:, :size], found.low[:, size:] = -least.high.reshape(-1, size), most.low.reshape(-1, size)
        return found

    def _slopes(self, total: Total, boxes: Interval, values: Interval) -> Interval:
        """Without a limit, a slope is a total cost of the same chain: what one step's own slope adds to the values.

        That needs a graph that is the same throughout the box.
        """
        (count, parameters), objective, (indptr, targets, pivots) = (
            boxes.low.shape,
            self._objective,
            total.system.pattern,
        )
        masses, costs = (Interval(*each[..., 0]) for each in total.amounts(boxes, range(parameters)))
        is_finite = np.isfinite(values.low) & np.isfinite(values.high)
        worth = Interval(
            *(np.pad(np.where(is_finite, end, 0.0), ((0, 0), (0, 1))).T for end in (values.low, values.high))
        )
        sources = np.repeat(np.arange(len(pivots)), np.diff(indptr))
        terms = masses[:, 1:] * (worth[targets] - worth[pivots[sources]])[:, None]
        rises = costs[:, 1:]
        for place in range(np.diff(indptr).max()):
            edges = (indptr[:-1] + place).clip(max=max(len(targets) - 1, 0))
            rises += terms[edges].where((np.diff(indptr) > place)[:, None, None], Interval.point(0.0))
        sets, rate = relaxed(self._family.program, self._family.cells, boxes)
        rows = sets.base
        may_vanish = np.bincount(rows.sources() // (len(pivots) - 1), (rows.lower == 0) & (rows.upper > 0), count) > 0
        is_exact = (values.low == values.high) & (np.isinf(values.low) | (objective.quantity is Quantity.PROBABILITY))
        is_known = (
            ~may_vanish
            & (is_finite | is_exact).all(axis=1)
            & (np.abs([rises.low, rises.high]) < 1e100).all(axis=(0, 1, 2))
        )
        slopes = np.zeros((2, count, len(pivots) - 1, parameters))
        for parameter in np.flatnonzero((boxes.low < boxes.high).any(axis=0)).tolist():
            amounts = np.stack(
                [
                    np.where(is_known[:, None] & ~is_exact, end[:-1, parameter].T, 0.0)
                    for end in (rises.low, rises.high)
                ],
                axis=-1,
            )
            moving = (objective.moving & ~is_exact & is_known[:, None]).ravel()
            own = replace(
                objective,
                quantity=Quantity.COST,
                moving=moving,
                final=0.0 * moving,
                rewards=Rewards(amounts.reshape(-1, 2)),
                count="start",
                rate=rate,
            )
            least, most = self._solve(sets, own)
            slopes[..., parameter] = np.reshape([least.enclosure.low, most.enclosure.high], (2, count, -1))
        return Interval(*slopes).where(is_known[:, None, None], UNKNOWN)

    def _total(self, side: int) -> Total:
        program, objective = self._family.program, self._objective
        rewards = objective.rewards or Rewards(
            np.full((len(objective.moving), 2), float(objective.quantity is Quantity.TIME))
        )
        yearly = program.apply("log", program.add(program.one, program.number(objective.discount)))
        payments = Payments(
            states=dict(enumerate(map(program.number, rewards.states[:, side].tolist()))),
            moves=dict(
                zip(
                    map(tuple, rewards.transitions.tolist()),
                    map(program.number, rewards.amounts[:, side].tolist()),
                    strict=True,
                )
            ),
            leaving_share=LEAVING_SHARES[objective.count],
            force=program.divide(yearly, program.number(objective.steps_per_year)),
        )
        system = System.of(
            program, self._family.cells, objective.moving, objective.final, payments, bool(objective.discount)
        )
        return Total(program, system, objective.limit or 0)


def _paired(sides: list[Interval]) -> Interval:
    """Minus those of the low amounts beside those of the high ones, which may be the same."""
    least, most = -sides[0], sides[-1]
    return Interval(np.concatenate([least.low, most.low], axis=1), np.concatenate([least.high, most.high], axis=1))
