"""Objectives under a schedule. The values go backward through the periods, from those where the schedule leaves off."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby

import numpy as np

from chainbound.arguments.matrices import entries_of
from chainbound.chain.intervals import checked_rows
from chainbound.chain.rewards import Rewards
from chainbound.chain.schedules import Schedule
from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats
from chainbound.numerics.rounding import DOWN, LARGEST, UP, Enclosure, error_of
from chainbound.rows.sets import RowSets
from chainbound.rows.table import GREATEST, LEAST
from chainbound.runtime.workers import checkpoint
from chainbound.solve.continuous.limits import at_times
from chainbound.solve.horizon.limits import Stretch, through_stretches
from chainbound.solve.objective import End, Objective, Quantity
from chainbound.solve.reductions.costs import UndefinedTotalError

_AVOIDED = 2.0**200  # times the largest finite value: stands in for an infinite one that rows can keep clear of
_MOST_REPEATED = 2_000  # states, for a repeating schedule without a limit
_MOST_ROUNDS, _ROUNDS_BETWEEN_LOOKS = 2_000, 20  # of such a schedule

type Solver = Callable[[RowSets, Objective, int], End]
"""For one set of rows, and one sense."""
type _Pieces = Sequence[tuple[int, float]]


class Scheduled:
    def __init__(self, schedule: Schedule, objective: Objective, tolerance: float, solve: Solver) -> None:
        if objective.risk or objective.quantity is Quantity.LONG_RUN:
            raise InputError("A schedule takes no risk and no long run. Ask for a mean time, or a cost within a limit.")
        self._schedule, self._asked, self._tolerance, self._solve = schedule, objective, tolerance, solve
        self._objective, size = objective, len(objective.moving)
        if objective.quantity is Quantity.TIME:
            self._objective = replace(objective, quantity=Quantity.COST, rewards=Rewards(np.ones((size, 2))))
        self._in_period = cache(self._objective_in)
        self._relaxed = cache(self._around_all_rounds)

    def end(self, sense: int, _: Floats | None = None) -> End:
        schedule, objective = self._schedule, self._objective
        if objective.limit is not None:
            final = Enclosure(objective.final, objective.final)
            return End(enclosure=self._through(schedule.between(None, objective.limit), final, sense))
        *first, last = schedule.periods
        if schedule.repeats:
            return End(enclosure=self._repeated(sense))
        if last.length is not None:
            raise InputError(
                f"The schedule ends at {float(schedule.duration()):g}, and the question has no limit. Give one, give "
                "the last chain the length None, or let the schedule repeat."
            )
        own = replace(self._asked, rate=last.rate, rewards=self._asked.rewards and self._in_period(len(first)).rewards)
        pieces = [(number, period.length or 0) for number, period in enumerate(first)]
        return End(enclosure=self._through(pieces, self._solve(last.sets, own, sense).enclosure, sense))

    def first_hits(self, start: float, end: float, sense: int) -> Enclosure:
        """For a probability: that of a first hit after one limit and by another."""
        objective, schedule = self._objective, self._schedule
        later = self._through(schedule.between(start, end), Enclosure(objective.final, objective.final), sense)
        return self._through(
            schedule.between(None, start), Enclosure(*(each * objective.moving for each in later)), sense
        )

    def _through(self, pieces: _Pieces, values: Enclosure, sense: int, *, pays: bool = True) -> Enclosure:
        """The values before the pieces, from those after. Steps in a row are taken together."""
        periods = self._schedule.periods
        runs = [
            list(run) for _, run in groupby(enumerate(pieces), lambda each: each[0] if periods[each[1][0]].rate else -1)
        ]
        for done, run in enumerate(reversed(runs)):
            checkpoint("Period %d of %d", done, len(runs))
            own, share = [piece for _, piece in run], max(self._tolerance / 4 / len(runs), 1e-12)
            below = self._before(own, values.low, sense, share, pays)
            above = below if np.array_equal(*values) else self._before(own, values.high, sense, share, pays)
            values = Enclosure(below.low, above.high)
        return values

    def _before(self, pieces: _Pieces, values: Floats, sense: int, tolerance: float, pays: bool) -> Enclosure:
        """A value is infinite where rows can get to one that the sense seeks, or cannot avoid another."""
        is_finite = np.isfinite(values)
        if is_finite.all():
            return self._finite_before(pieces, values, sense, tolerance, pays)
        tables = (self._schedule.periods[number].sets.table for number, _ in pieces)
        largest = float(np.abs(values[is_finite]).max(initial=1.0))
        avoided = min(_AVOIDED * largest, LARGEST) if any(rows.edges_can_vanish() for rows in tables) else 0.0
        stand_ins = np.where(is_finite, values, -sense * avoided * (sense * values < 0))
        found = self._finite_before(pieces, stand_ins, sense, tolerance, pays)
        met = np.zeros(len(values), bool)
        for sign in -sense, sense:
            if (infinite := sign * values == np.inf).any():
                meets = self._finite_before(pieces, infinite.astype(float), sign * sense, 0.1, pays=False).high > 0
                if (meets & met).any():
                    raise UndefinedTotalError(int((meets & met).argmax()))
                found, met = Enclosure(*(np.where(meets, sign * np.inf, end) for end in found)), meets
        return found

    def _finite_before(self, pieces: _Pieces, values: Floats, sense: int, tolerance: float, pays: bool) -> Enclosure:
        periods = self._schedule.periods
        stretches = [Stretch(periods[at].sets, self._in_period(at, pays), length) for at, length in pieces]
        sets, objective, length = stretches[0]
        if objective.rate is None:
            return through_stretches(stretches, values, sense, tolerance)
        low, high = at_times(sets.table, replace(objective, final=values), sense, np.array([length]), tolerance)
        return Enclosure(low[0], high[0])

    def _objective_in(self, number: int, pays: bool = True) -> Objective:
        """If nothing is paid, the values are probabilities."""
        objective, rate = self._objective, self._schedule.periods[number].rate
        rewards = objective.period_rewards[number] if objective.period_rewards else objective.rewards
        if not pays:
            return replace(
                objective, quantity=Quantity.PROBABILITY, rate=rate, rewards=None, period_rewards=(), discount=0.0
            )
        if objective.rate and not rate and rewards is not None:  # a jump takes no time, and staying is no event
            moves = np.not_equal(*rewards.transitions.T)
            rewards = Rewards(0 * rewards.states, rewards.transitions[moves], rewards.amounts[moves])
            objective = replace(objective, discount=0.0)
        return replace(objective, rate=rate, rewards=rewards, period_rewards=())

    def _round(self) -> _Pieces:
        return [(number, period.length or 0) for number, period in enumerate(self._schedule.periods)]

    def _repeated(self, sense: int) -> Enclosure:
        """One more round before an enclosure of the values gives another, which is mostly tighter."""
        found, scale = self._relaxed(), self._objective.scale
        error, before = found.largest_error(scale), np.inf
        for done in range(_MOST_ROUNDS):
            if done % _ROUNDS_BETWEEN_LOOKS == 0:
                if not error < 0.9 * before and done:
                    break
                before = error
            if error <= self._tolerance:
                break
            found = self._through(self._round(), found, sense).within(*found)
            error = found.largest_error(scale)
        return found

    def _around_all_rounds(self) -> Enclosure:
        """From a chain whose step is one round. Its entries and costs vary on their own, which exact periods do not."""
        objective, pieces = self._objective, self._round()
        size, moving = len(objective.moving), objective.moving
        if np.count_nonzero(moving) > _MOST_REPEATED:
            raise InputError(
                f"A schedule that repeats takes up to {_MOST_REPEATED:,} states without a limit. Give one."
            )

        def extremes(final: Floats, pays: bool) -> Floats:
            ends = (self._through(pieces, Enclosure(final, final), sense, pays=pays) for sense in (LEAST, GREATEST))
            return np.array([each.end(side) for each, side in zip(ends, (DOWN, UP), strict=True)])

        # The states that stop with one value stand together, as the first of them.
        leaders = np.where(
            moving,
            np.arange(size),
            np.where(objective.final > 0, (objective.final > 0).argmax(), (~moving & (objective.final == 0)).argmax()),
        )
        kept, places = np.unique(leaders, return_inverse=True)
        columns = np.array([extremes(1.0 * (leaders == each), pays=False)[:, kept] for each in kept])
        rows = checked_rows(entries_of(columns[:, 0].T), entries_of(columns[:, 1].T), range(len(kept)))
        rewards = objective.rewards and Rewards(extremes(np.zeros(size), pays=True).T[kept])
        steps_per_year = objective.steps_per_year / float(self._schedule.duration())
        once = replace(
            objective,
            moving=moving[kept],
            final=objective.final[kept],
            rewards=rewards,
            period_rewards=(),
            rate=None,
            steps_per_year=steps_per_year,
            count="start",
        )
        least, greatest = (
            self._solve(RowSets.of_intervals(rows), once, sense).enclosure for sense in (LEAST, GREATEST)
        )
        found = Enclosure(least.low[places], greatest.high[places])
        if not objective.discount:
            return found
        # The force of the discount has two more roundings. They move a total by at most that share of the largest.
        return found.widened(0, 2 * error_of(2) * float(np.abs(found).max()) * (found.low != found.high))
