"""A chain's rows, as its file states them, each able to give its best distribution exactly."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from chainbound.errors import VerificationError
from chainbound.rows.polytope import Polytope, as_meant

Number = Fraction | int
Masses = dict[int, Fraction]
Worth = Callable[[int], Number]

_ULP = Fraction(1, 2**52)
_ANYWHERE = -1


class Row:
    """One state's set. Each kind but contamination has a method of its name."""

    def __init__(self, state: int, stated: dict[str, Any]) -> None:
        self.state, self.kind, self._stated = state, stated["kind"], stated
        if self.kind not in ("intervals", "contamination", "total-variation", "hull", "constraints"):
            raise VerificationError(
                f"Row {state} is of the kind {self.kind!r}, which cannot be checked in exact arithmetic. Intervals, "
                "contamination, total variation, hulls and linear constraints can."
            )
        parts = stated.get("vertices", [stated])
        self.successors = sorted({y for part in parts for y in part["to"]})
        self.constraints = len(stated.get("limits", ()))
        if "probabilities" in parts[0]:
            self._points = [_masses(part, "probabilities") for part in parts]
        else:
            self._lower, self._upper = _masses(stated, "lower"), _masses(stated, "upper")
        if "anywhere" in stated:
            self._lower[_ANYWHERE], self._upper[_ANYWHERE] = Fraction(0), Fraction(stated["anywhere"])
        self.goes_anywhere = self.kind == "contamination" or "anywhere" in stated
        if "outflow" in stated:
            self._upper[state], self._lower[state] = (1 - Fraction(end) for end in stated["outflow"])

    def best(self, worth: Worth, best_state: int) -> Masses:
        """The distribution with the largest expected worth. `best_state` has the largest worth of all."""
        if self.kind == "contamination":
            share = Fraction(self._stated["size"])
            masses = {y: (1 - share) * mass for y, mass in self._whole(self._points[0]).items()}
            masses[best_state] = masses.get(best_state, 0) + share
        elif "anywhere" in self._stated:
            masses = self._intervals_best(lambda y: worth(best_state if y == _ANYWHERE else y))
            masses[best_state] = masses.get(best_state, 0) + masses.pop(_ANYWHERE)
        else:
            masses = getattr(self, "_" + self.kind.replace("-", "_") + "_best")(worth)
        return {y: mass for y, mass in masses.items() if mass}

    def _intervals_best(self, worth: Worth) -> Masses:
        masses = dict(self._lower)
        left = 1 - sum(masses.values())
        for y in sorted(masses, key=worth, reverse=True):
            if left <= 0:
                break
            if masses[y] == self._upper[y]:
                continue
            if (
                masses[y] < left * 2**36
                and self._is_rounding(left, masses)
                and worth(self._receiver(masses)) >= worth(y)
            ):
                break
            step = min(left, self._upper[y] - masses[y])
            masses[y], left = masses[y] + step, left - step
        return self._whole(masses)

    def _total_variation_best(self, worth: Worth) -> Masses:
        masses, left = dict(self._points[0]), Fraction(min(self._stated["size"], 1.0) * (1 + 2.0**-50))
        *others, top = sorted(masses, key=worth)
        for y in others:
            moved = min(left, masses[y])
            masses[y], masses[top], left = masses[y] - moved, masses[top] + moved, left - moved
        return self._whole(masses)

    def _hull_best(self, worth: Worth) -> Masses:
        return max(map(self._whole, self._points), key=lambda masses: mean(masses, worth))

    def _constraints_best(self, worth: Worth) -> Masses:
        """The simplex method proposes a point and multipliers. They count only if each proves the other."""
        stated, to = self._stated, self._stated["to"]
        arrays = [np.array(stated[key], dtype=float) for key in ("lower", "upper", "coefficients", "limits")]
        gains = [Fraction(worth(y)) for y in to]
        point, prices = Polytope(np.array(to), *arrays).solve(gains, [True] * len(to)) or ((), [])
        masses, limits = dict(zip(to, point, strict=True)), [Fraction(1), *map(as_meant, stated["limits"])]
        weights = [dict(zip(to, map(as_meant, row), strict=True)) for row in [[1] * len(to), *stated["coefficients"]]]
        bound = sum(price * limit for price, limit in zip(prices, limits, strict=True))
        for y in to:
            reduced = worth(y) - sum(price * row[y] for price, row in zip(prices, weights, strict=True))
            bound += max(reduced * self._lower[y], reduced * self._upper[y])
        feasible = sum(point) == 1 and all(self._lower[y] <= masses[y] <= self._upper[y] for y in to)
        feasible &= all(mean(masses, row.__getitem__) <= limit for row, limit in zip(weights, limits, strict=True))
        if not (feasible and min(prices[1:], default=0) >= 0 and bound == mean(masses, worth)):
            raise VerificationError(f"The linear program of row {self.state} was not solved. Please report this.")
        return masses

    def _whole(self, masses: Masses) -> Masses:
        """With any rounding difference given to the self-loop, or else to the largest entry."""
        missing = 1 - sum(masses.values())
        if not missing:
            return masses
        receiver = self._receiver(masses)
        return masses | {receiver: masses[receiver] + missing}

    def _receiver(self, masses: Masses) -> int:
        return self.state if masses.get(self.state, 0) > len(masses) * _ULP else max(masses, key=masses.__getitem__)

    def _is_rounding(self, left: Number, masses: Masses) -> bool:
        if left > len(masses) * _ULP:
            return False
        outflow = sum(masses.values()) - masses.get(self.state, 0)
        ulp = _ULP * (outflow if "outflow" in self._stated else 1)
        return left <= sum(mass > 0 for mass in masses.values()) * ulp and 16 * left <= outflow


class Model:
    def __init__(self, chain: dict[str, Any]) -> None:
        self.rows = [Row(state, stated) for state, stated in enumerate(chain["rows"])]
        self.names = chain.get("states") or range(len(self.rows))
        self.go_anywhere = {row.state for row in self.rows if row.goes_anywhere}
        self.predecessors: list[list[int]] = [[] for _ in self.rows]
        for row in self.rows:
            for successor in row.successors:
                self.predecessors[successor].append(row.state)
        self.huge = 1 << 4400 * (1 + max(row.constraints for row in self.rows))
        """Outweighs any double, even when it has the least mass that a vertex of these rows can have."""

    def optimiser(self, worth: Worth) -> Callable[[int], Masses]:
        """For each state, the distribution with the largest expected worth."""
        best_state = max(range(len(self.rows)), key=worth) if self.go_anywhere else 0
        return lambda state: self.rows[state].best(worth, best_state)

    def attractor(
        self, seeds: set[int], through: set[int], worth: Callable[[int, bool], Number], fits: Any = None
    ) -> set[int]:
        """Grow `seeds` by each state whose best distribution `fits`, and has mass on a state found so far.

        `worth` is that of a state, given whether it has been found.
        """
        found, fresh = set(seeds), set(seeds)

        def present_worth(state: int) -> Number:
            return worth(state, state in found)

        while fresh:
            best = self.optimiser(present_worth)
            candidates = ({x for y in fresh for x in self.predecessors[y]} | self.go_anywhere) & through
            rows = {x: best(x) for x in candidates - found}
            fresh = {x for x, masses in rows.items() if not found.isdisjoint(masses) and (not fits or fits(x, masses))}
            found |= fresh
        return found


def mean(masses: Masses, worth: Worth) -> Number:
    return sum(mass * worth(y) for y, mass in masses.items())


def _masses(stated: dict[str, Any], key: str) -> Masses:
    return dict(zip(stated["to"], map(as_meant if "limits" in stated else Fraction, stated[key]), strict=True))
