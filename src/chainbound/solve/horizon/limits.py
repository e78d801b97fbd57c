"""Objectives with a step limit, as recursions and back."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.numerics.rounding import AWAY, UNDERFLOW, Enclosure, error_of, exponent_of, scaled
from chainbound.rows.sets import RowSets
from chainbound.solve.equation import Equation
from chainbound.solve.horizon.recursion import Recursion, Stage
from chainbound.solve.objective import End, Objective, Quantity
from chainbound.solve.reductions.cost_equation import equation_of_costs

Ceiling = Callable[[], Floats] | None
"""Gives the greatest values that a probability can have without its limit."""


def within_steps(sets: RowSets, objective: Objective, sense: int, tolerance: float, ceiling: Ceiling) -> End:
    recursion, back = _recursion(sets, objective, sense, tolerance)
    return End(enclosure=back.applied(recursion.enclosure(ceiling)), witness=recursion.matrix)


def curve(sets: RowSets, objective: Objective, sense: int, tolerance: float) -> Iterator[Enclosure]:
    """The enclosures for each number of steps up to the limit, some at a time."""
    recursion, back = _recursion(sets, objective, sense, tolerance)
    return map(back.applied, recursion.curve())


def _equation(sets: RowSets, objective: Objective, sense: int) -> Equation:
    if objective.quantity is Quantity.COST:
        return equation_of_costs(sets.table, objective, sense)
    return Equation(rows=sets.table, moving=sets.table.padded(objective.moving, True), sets=sets)


def _recursion(sets: RowSets, objective: Objective, sense: int, tolerance: float) -> tuple[Recursion, _WayBack]:
    """In a unit, and from an origin, that put the values between 0 and 1 if their signs allow."""
    equation, steps = _equation(sets, objective, sense), int(objective.limit or 0)
    final, back = objective.final, _WayBack()
    if objective.quantity is Quantity.COST:
        room = (4 * steps * (equation.rows.depth + 1)).bit_length()
        costs = scaled(equation.costs, -room, AWAY)
        equation = replace(equation, costs=costs, power=equation.power + room)
        back = _WayBack(power=equation.power)
    elif objective.quantity is Quantity.EXPECTATION:
        least, most = float(final.min()), float(final.max())
        power = exponent_of(final) + (least < 0)
        shrunk, origin = np.ldexp(final, -power), float(np.ldexp(min(least, 0.0), -power))
        # Moving the origin rounds there and back, on numbers below 1. Shrinking may underflow.
        error = error_of(2) if origin else 0.0 if (np.ldexp(shrunk, power) == final).all() else UNDERFLOW
        final, back = shrunk - origin, _WayBack(power=power, origin=origin, error=error, least=least, most=most)
    return Recursion(stages=[Stage(equation, steps)], final=final, sense=sense, tolerance=tolerance), back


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
