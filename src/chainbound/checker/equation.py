"""The one equation behind every question, and one step of it in whole numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sumprod
from operator import add, neg
from typing import Any

from chainbound.checker.discount import Kept
from chainbound.checker.model import Model
from chainbound.checker.rows import Gains, Masses, Precise

LEAST, GREATEST = -1, 1

Vector = list[Any]
"""For each state a whole number, in the unit that the whole claim is scaled to, or an infinity."""


@dataclass(frozen=True, kw_only=True)
class Equation:
    """v = final where the chain stops. On `through` it is the greatest over the state's choices c of:

        leaving(c) + sum over z of p(z) [moving(c, z) + kept(c) (arriving(z) + v(z))]

    There p is the member of the choice's row that makes this least or greatest, as `sense` says.

    Costs are exact without a discount, and rounded up with one.
    """

    model: Model
    sense: int
    through: set[int]
    final: list[int]
    leaving: list[int]
    """For each row, a hub's included."""
    arriving: list[int]
    moving: dict[int, list[int]]
    """For the rows that have such costs, one for each entry."""
    kept: list[Kept] | None
    penalty: float
    """The total if the chain may never stop: inf or -inf. With 0 there is no such rule, and it keeps collecting."""


class Step:
    """The right-hand side of an equation at one vector, rounded up. So it is exact to compare it with a whole number.

    Any mass on inf gives inf. Failing that, any mass on -inf gives -inf.
    """

    def __init__(self, equation: Equation, values: Vector) -> None:
        self._equation, self._rows = equation, equation.model.rows
        self._infinite = {y: value for y, value in enumerate(values) if isinstance(value, float)}
        self.worth: Vector = [
            value if y in self._infinite or not cost else value + cost
            for y, (value, cost) in enumerate(zip(values, equation.arriving, strict=True))
        ]
        """What it is worth to arrive in each state. A hub is worth as much as the best of them."""
        for hub in equation.model.hubs:
            self.worth.append(max(self.worth) if equation.sense == GREATEST else min(self.worth))
            if isinstance(self.worth[hub], float):
                self._infinite[hub] = self.worth[hub]
        self._finite_worth = [0 if y in self._infinite else worth for y, worth in enumerate(self.worth)]

    def best(self, choice: int, tie_break: Gains | None = None) -> tuple[Any, Masses]:
        """The value of a choice, and the member of its row that gives it."""
        equation, row, gains = self._equation, self._rows[choice], self._gains(choice)
        infinities = self._infinite and self._infinities(row.to)
        aims = [gains]
        if infinities:
            aims = [[each > 0 for each in infinities], [-(each < 0) for each in infinities], gains]
        if equation.sense == LEAST and not isinstance(row, Precise):
            aims = [list(map(neg, aim)) for aim in aims]
        masses = row.best_in_order([*aims, tie_break] if tie_break else aims)
        if infinities and (met := [each for each, mass in zip(infinities, masses, strict=True) if each and mass]):
            return max(met), masses
        return equation.leaving[choice] - (-sumprod(masses, gains) // row.one), masses

    def _gains(self, choice: int) -> Gains:
        equation = self._equation
        gains = list(map(self._finite_worth.__getitem__, self._rows[choice].to))
        if equation.kept:
            gains = list(map(equation.kept[choice].of, gains))
        return list(map(add, gains, equation.moving[choice], strict=True)) if choice in equation.moving else gains

    def _infinities(self, successors: Sequence[int]) -> list[float]:
        """For each successor inf, -inf or 0, or nothing if all are finite."""
        if self._infinite.keys().isdisjoint(successors):
            return []
        return [self._infinite.get(y, 0) for y in successors]
