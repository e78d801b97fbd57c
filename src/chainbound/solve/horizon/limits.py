"""Objectives with a step limit, as recursions and back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.numerics.rounding import AWAY, UNDERFLOW, Enclosure, error_of, exponent_of, scaled
from chainbound.rows.sets import RowSets
from chainbound.rows.table import CHOICE
from chainbound.solve.equation import Equation
from chainbound.solve.horizon.recursion import Recursion, Stage
from chainbound.solve.objective import End, Objective, Quantity
from chainbound.solve.reductions.cost_equation import equation_of

Ceiling = Callable[[], Floats] | None
"""Gives the greatest values that a probability can have without its limit."""


class Stretch(NamedTuple):
    """Some steps with one set of rows."""

    sets: RowSets
    objective: Objective
    steps: float


def within_steps(sets: RowSets, objective: Objective, sense: int, tolerance: float, ceiling: Ceiling) -> End:
    recursion, back = _recursion([Stretch(sets, objective, objective.limit or 0)], objective.final, sense, tolerance)
    return End(
        enclosure=back.applied(recursion.enclosure(ceiling)),
        witness=recursion.matrix,
        positions=recursion.positions,
        at_helpers=partial(_at_helpers, recursion, back),
    )


def _at_helpers(recursion: Recursion, back: _WayBack, steps_after: int) -> Enclosure:
    return back.applied(recursion.at_helpers(steps_after))


def curve(sets: RowSets, objective: Objective, sense: int, tolerance: float) -> Iterator[Enclosure]:
    """The enclosures for each number of steps up to the limit, some at a time."""
    recursion, back = _recursion([Stretch(sets, objective, objective.limit or 0)], objective.final, sense, tolerance)
    return map(back.applied, recursion.curve())


def through_stretches(stretches: Sequence[Stretch], final: Floats, sense: int, tolerance: float) -> Enclosure:
    """With these values after the last, in place of the objectives' own."""
    recursion, back = _recursion(stretches, final, sense, tolerance)
    return back.applied(recursion.enclosure())


def _equation(sets: RowSets, objective: Objective, sense: int) -> Equation:
    equation = equation_of(sets, objective, sense)
    if objective.aim in (0, sense):
        return equation
    return replace(equation, rows=equation.rows.opposed_at(equation.rows.kinds == CHOICE))


def _recursion(stretches: Sequence[Stretch], final: Floats, sense: int, tolerance: float) -> tuple[Recursion, _WayBack]:
    """In a unit, and from an origin, that put the values between 0 and 1 if their signs allow."""
    equations = {own: _equation(*own, sense) for own in {stretch[:2] for stretch in stretches}}
    objective, back = stretches[0].objective, _WayBack()
    if objective.quantity is Quantity.COST:
        levels = sum(int(each.steps) * (equations[each[:2]].rows.depth + 1) for each in stretches)
        powers = [each.power for each in equations.values()] + [exponent_of(final)] * bool(final.any())
        power = max(powers) + (4 * levels).bit_length()
        for own, equation in equations.items():
            equations[own] = replace(equation, costs=scaled(equation.costs, equation.power - power, AWAY), power=power)
        shrunk = scaled(final, -power, AWAY)
        final, back = (
            shrunk,
            _WayBack(power=power, error=UNDERFLOW * (not np.array_equal(scaled(shrunk, power, AWAY), final))),
        )
    elif objective.quantity is Quantity.EXPECTATION:
        least, most = float(final.min()), float(final.max())
        power = exponent_of(final) + (least < 0)
        shrunk, origin = np.ldexp(final, -power), float(np.ldexp(min(least, 0.0), -power))
        # Moving the origin rounds there and back, on numbers below 1. Shrinking may underflow.
        error = error_of(2) if origin else 0.0 if (np.ldexp(shrunk, power) == final).all() else UNDERFLOW
        final, back = shrunk - origin, _WayBack(power=power, origin=origin, error=error, least=least, most=most)
    stages = [Stage(equations[each[:2]], int(each.steps)) for each in stretches]
    return Recursion(stages=stages, final=final, sense=sense, tolerance=tolerance), back


class _WayBack(NamedTuple):
    power: int = 0
    origin: float = 0.0
    error: float = 0.0
    least: float = -np.inf
    most: float = np.inf

    def applied(self, found: Enclosure) -> Enclosure:
        if self == _WayBack():
            return found
        moved = Enclosure(found.low + self.origin - self.error, found.high + self.origin + self.error)
        return moved.scaled(self.power).within(self.least, self.most)
