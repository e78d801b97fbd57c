"""Backward recursion over a number of steps, which may each have their own rows and costs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats, Ints
from chainbound.numerics.rounding import UNDERFLOW, Enclosure, error_of
from chainbound.solve.equation import Equation
from chainbound.solve.horizon.driver import Asker, Progress, stepper_for, take_steps
from chainbound.solve.horizon.leap import leap, pauses_for
from chainbound.solve.matrices import best_matrix, best_positions
from chainbound.solve.step import Chooser, in_order, relative_error

_SHARE = 0.01  # of the tolerance, that plain sums may use up


class Stage(NamedTuple):
    equation: Equation
    steps: int


@dataclass(frozen=True, kw_only=True, eq=False)
class Recursion:
    """The least or greatest expectation of the stages' costs, and of `final` after them."""

    stages: Sequence[Stage]
    """In the order of time, and all in one unit."""
    final: Floats
    sense: int
    tolerance: float

    def enclosure(self, ceiling: Callable[[], Floats] | None = None) -> Enclosure:
        """`ceiling` is for probabilities, which rise with the steps. It gives their limit, for very long runs."""
        rows, steps = self.stages[0].equation.rows, self.stages[0].steps
        may_leap = ceiling is not None and len(self.stages) == 1 and rows.is_precise()
        pauses = pauses_for(steps, len(rows.indices)) if may_leap else []
        ceiling = cache(ceiling) if ceiling and self._error(is_compensated=True) > self.tolerance else None
        last, paused, low = None, dict[int, Floats](), self.final
        for last in self._run(record=False, pauses=pauses):
            if last.done in pauses:
                paused = dict([*paused.items(), (last.done, last.values[0])][-3:])
                if len(paused) == 3 and (found := leap(paused, steps, last.error / last.done, self.tolerance / 4)):
                    return Enclosure(self._enclosed(found.low, last).low, self._enclosed(found.high, last).high)
            if ceiling:
                low = np.maximum(low, self._enclosed(last.values[0], last).low)
                if Enclosure(low, ceiling()).errors().max() <= self.tolerance:
                    return Enclosure(low, ceiling())
        found = Enclosure(self.final, self.final) if last is None else self._enclosed(last.values[0], last)
        return found.within(low, ceiling()) if ceiling else found

    def curve(self) -> Iterator[Enclosure]:
        """The enclosures after 0, 1, ... steps of the recursion, some steps at a time."""
        yield Enclosure(self.final[None], self.final[None])
        for progress in self._run(record=True):
            yield self._enclosed(progress.values, progress)

    def matrix(self, steps_after: int) -> Any:
        """The extreme matrix for a step that so many follow."""
        later = self._last(steps_after)
        equation = later.stages[0].equation
        return best_matrix(equation, self.final if equation.rows.is_precise() else self._values_of(later), self.sense)

    def positions(self, steps_after: int | None) -> Ints:
        """A controller's best choices for such a step, or with None for each step of the one stage."""
        (equation, steps), sign = self.stages[0], self._sign
        equation = replace(equation, costs=-equation.costs) if sign < 0 else equation
        chooser = Chooser.of(equation, self.sense * (sign or 1), in_order(equation)[0])

        def best(later: Floats) -> Ints:
            """The helpers take the same step as in a run, so that only an exact 0 or 1 counts as one."""
            later = equation.rows.padded(later, 0)
            values = sign * later if sign else np.c_[later, later]
            for stepper in Asker(equation, self.sense), chooser:
                stepper.step(values, values.copy())
            return best_positions(equation.rows, self._plain(values), self.sense)

        if steps_after is not None:
            return best(self._values_of(self._last(steps_after)))
        every = (values for progress in self._run(record=True) for values in self._plain(progress.values))
        found = list(map(best, islice(chain([self.final], every), steps)))
        return np.array(found[::-1], np.int32).reshape(steps, len(self.final))

    def at_helpers(self, steps_after: int) -> Enclosure:
        """The values that the helpers have in such a step."""
        equation = self.stages[0].equation
        ends = Enclosure(*(equation.rows.padded(end, 0) for end in self._last(steps_after).enclosure()))
        if equation.oracles:
            for end in ends:
                Asker(equation, self.sense).step(end, end.copy())
            ends = ends.widened(1, UNDERFLOW)
        values = np.column_stack(ends)
        Chooser.of(equation, self.sense, in_order(equation)[0]).step(values, values.copy())
        return Enclosure(*values.T.copy())

    def _last(self, steps: int) -> Recursion:
        """That of so many steps at the end. Its first stage is that of the step before, even if none of it is left."""
        later, left = list[Stage](), steps
        for equation, own in reversed(self.stages):
            later.insert(0, Stage(equation, min(own, left)))
            if (left := left - own) < 0:
                break
        return replace(self, stages=later)

    def _values_of(self, later: Recursion) -> Floats:
        values = self.final
        for progress in later._run(record=False, like=self):
            values = self._plain(progress.values[0])
        return values

    def _plain(self, values: Floats) -> Floats:
        """One number for each value, as a run holds them."""
        return self._sign * values if self._sign else values[..., int(self.sense > 0)]

    @cached_property
    def _sign(self) -> int:
        """The sign that puts all values between 0 and 1, so that one vector does. It is 0 if two columns are needed."""
        amounts = np.concatenate([self.final, *(each.costs for each in {stage.equation for stage in self.stages})])
        total = sum(np.abs(each.costs).max() * (each.rows.depth + 1) * steps for each, steps in self.stages)
        if amounts.min() < 0 < amounts.max() or total + np.abs(self.final).max() > (0.5 if total else 1):
            return 0
        if total and self._error(is_compensated=True) > _SHARE * self.tolerance:
            return 0  # rounding outward does better, where a discount or a stop lets errors fade
        return -1 if amounts.min() < 0 else 1

    def _error(self, *, is_compensated: bool) -> float:
        return sum(relative_error(equation, is_compensated) * steps for equation, steps in self.stages)

    def _run(self, *, record: bool, pauses: Sequence[int] = (), like: Recursion | None = None) -> Iterator[Progress]:
        sign, before = (like or self)._sign, Progress(values=self.final, done=0, error=0.0)
        is_compensated = self._error(is_compensated=False) > _SHARE * self.tolerance
        values = sign * self.final if sign else np.c_[self.final, self.final]
        for equation, steps in reversed(self.stages):
            equation = replace(equation, costs=-equation.costs) if sign < 0 else equation
            stepper, now = stepper_for(equation, self.sense * (sign or 1), values, is_compensated), before
            error = relative_error(equation, is_compensated)
            for own in take_steps(stepper, equation.rows, values, steps, error=error, record=record, pauses=pauses):
                values, now = own.values[-1], Progress(own.values, before.done + own.done, before.error + own.error)
                yield now
            before = now

    def _enclosed(self, values: Floats, after: Progress) -> Enclosure:
        """Each step multiplies a vector by at most 1 + its error, and each of its levels adds at most UNDERFLOW."""
        if not self._sign:
            return Enclosure(values[..., 0].copy(), values[..., 1].copy())
        levels = 1 + max(equation.rows.depth for equation, _ in self.stages)
        # Adding up the errors loses under a thousandth in 2^42 steps, which no run takes. Three operations here round.
        error = after.error * (1 + 1e-3) + error_of(3)
        underflow = 2 * UNDERFLOW * levels * after.done  # twice, for its own relative error
        with np.errstate(over="ignore"):  # the steps' factors compound to at most exp(error), which rounds twice
            growth = np.exp(error * (1 + error) + error_of(1))
        low, high = values * (1 - error) - underflow, (values + underflow) * growth
        found = Enclosure(
            np.where(values == 1, 1.0, np.maximum(low, 0.0)), np.where(values == 0, 0.0, np.minimum(high, 1.0))
        )
        return found.signed(self._sign)
