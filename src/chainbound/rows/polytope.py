"""Rows given by linear constraints, optimised by the dual simplex method in fractions.

A solver in doubles drops masses below its tolerance, and those can decide whether a time is infinite.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import inf

from chainbound.arrays import Floats, Ints
from chainbound.rows.oracles import Distribution


def as_meant(value: float) -> Fraction:
    """The simple number that a double stands for, so that 0.1, 0.2 and 0.7, or three thirds, sum to exactly 1."""
    exact = Fraction(value)
    simple = exact.limit_denominator(10**6)
    if float(simple) == value:
        return simple
    return Fraction(f"{value:.13g}") if float(f"{value:.13g}") == value and exact.numerator.bit_length() > 45 else exact


@dataclass(frozen=True, eq=False)
class Polytope:
    """The distributions p over `successors` with lower <= p <= upper and coefficients @ p <= limits.

    Each number counts `as_meant`.
    """

    successors: Ints
    lower: Floats
    upper: Floats
    coefficients: Floats
    limits: Floats

    def best(self, gains: Sequence[Fraction], allowed: Sequence[bool]) -> Distribution | None:
        solved = self.solve(gains, allowed)
        return None if solved is None else solved[0]

    def solve(self, gains: Sequence[Fraction], allowed: Sequence[bool]) -> tuple[Distribution, list[Fraction]] | None:
        """The best distribution, and the multipliers that prove it: of the sum, and then of each constraint."""
        lower, upper, matrix, limits = self._exact
        upper = [end if free else Fraction(0) for end, free in zip(upper, allowed, strict=True)]
        if any(low > high for low, high in zip(lower, upper, strict=True)):
            return None
        width, slacks = len(lower), range(len(limits))
        # Start where the box alone would end. Shifting all gains changes nothing, since the masses sum to 1.
        rest, level = 1 - sum(lower), Fraction(0)
        for at in sorted(range(width), key=gains.__getitem__, reverse=True):
            if rest >= 0:
                rest, level = rest - (upper[at] - lower[at]), gains[at]
        costs = [Fraction(gain - level) for gain in gains] + [Fraction(0) for _ in slacks]
        point = [high if cost > 0 else low for low, high, cost in zip(lower, upper, costs, strict=False)]
        point += [limit - sum(map(Fraction.__mul__, row, point)) for row, limit in zip(matrix, limits, strict=True)]
        lows = [*lower, *(Fraction(0) for _ in slacks)]
        highs: list[Fraction | float] = [*upper, 0, *(inf for _ in slacks[1:])]
        tableau = [[*row, *(Fraction(i == j) for j in slacks)] for i, row in enumerate(matrix)]
        basis = [width + i for i in slacks]

        while broken := [(at, i) for i, at in enumerate(basis) if not lows[at] <= point[at] <= highs[at]]:
            leaving, i = min(broken)  # Bland's rule, here and below, cannot cycle
            row = tableau[i]
            excess = point[leaving] - Fraction(min(max(point[leaving], lows[leaving]), highs[leaving]))
            movable = [
                (abs(costs[at] / entry), at)
                for at, entry in enumerate(row)
                if entry and at != leaving and (point[at] < highs[at] if entry * excess > 0 else point[at] > lows[at])
            ]
            if not movable:
                return None
            entering = basis[i] = min(movable)[1]
            step, pivot = excess / row[entering], row[entering]
            point[entering] += step
            point[leaving] -= excess
            row[:] = [entry / pivot for entry in row]
            for j, other in enumerate([*tableau, costs]):
                if j != i and (factor := other[entering]):
                    if other is not costs:
                        point[basis[j]] -= factor * step
                    other[:] = [
                        entry - factor * below if below else entry for entry, below in zip(other, row, strict=True)
                    ]
        return tuple(point[:width]), [level - costs[width], *(-cost for cost in costs[width + 1 :])]

    @cached_property
    def _exact(self) -> tuple[list[Fraction], list[Fraction], list[list[Fraction]], list[Fraction]]:
        lower, upper, limits, *matrix = (
            [as_meant(value) for value in values.tolist()]
            for values in (self.lower, self.upper, self.limits, *self.coefficients)
        )
        return lower, upper, [[Fraction(1)] * len(lower), *matrix], [Fraction(1), *limits]
