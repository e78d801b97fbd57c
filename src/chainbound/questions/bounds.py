"""Bounds: the answer to a question, and the steps that all questions share."""

import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real

import numpy as np

from chainbound.arrays import Floats
from chainbound.chain.model import Chain
from chainbound.errors import InputError, ToleranceWarning
from chainbound.rows.intervals import Rows
from chainbound.solve.problem import GREATEST, LEAST, Enclosure
from chainbound.workers import run_each

Question = Callable[[Rows, float], Callable[[int], Enclosure]]
"""Given rows and a tolerance, does the work that both ends share, and returns a solver for either end."""


@dataclass(frozen=True, eq=False)
class Bounds:
    """The least and the greatest value from each state, over every matrix that the chain allows."""

    chain: Chain
    lower: Floats
    """At most the exact least value, in the order of `chain.states`."""
    upper: Floats
    """At least the exact greatest value."""
    error: float
    """How far, relatively, either end may lie outside the exact bound."""
    _find_estimate: Callable[[], Floats | None] = field(repr=False)

    @cached_property
    def estimate(self) -> Floats | None:
        """The value for the nominal matrix, or None if there is none. Computed on first use.

        It is NaN where it depends on a state without counts.
        """
        return self._find_estimate()

    def __getitem__(self, state: Hashable) -> tuple[float, float]:
        """One state's lower and upper bound."""
        position = self.chain.space.index(state)
        return float(self.lower[position]), float(self.upper[position])

    def __repr__(self) -> str:
        shown = [f"{name!r}: {self[name]}" for name in self.chain.states[:8]]
        return f"Bounds({', '.join(shown)}{', ...' if len(self.lower) > 8 else ''})"


def answer(chain: Chain, question: Question, tolerance: float) -> Bounds:
    """Solve both ends of a question, and warn if they are not as tight as asked."""
    if not (isinstance(tolerance, Real) and 0 < tolerance < 1):
        raise InputError(f"The tolerance is {tolerance!r}. Give a relative error between 0 and 1, such as 1e-9.")
    ends = _both_ends(chain.rows, question, float(tolerance))
    errors = np.maximum(ends[0].errors(), ends[1].errors())
    if errors.max() > tolerance:
        worst = int(errors.argmax())
        warnings.warn(
            f"The bounds hold, but at {np.count_nonzero(errors > tolerance):,} of {len(errors):,} states they may "
            f"be wider than the tolerance of {tolerance:g} allows: at {chain.states[worst]!r} by a relative "
            f"{errors[worst]:.1g}. The values there are too extreme, or too sensitive to rounding.",
            ToleranceWarning,
            stacklevel=3,
        )
    estimator = _Estimator(chain, question, float(tolerance), ends)
    return Bounds(chain, ends[0].low.copy(), ends[1].high.copy(), float(errors.max()), estimator)


def _both_ends(rows: Rows, question: Question, tolerance: float) -> list[Enclosure]:
    solve = question(rows, tolerance)
    if rows.is_precise():
        return [solve(LEAST)] * 2
    return run_each(solve, [LEAST, GREATEST], size=len(rows.indices))


@dataclass(frozen=True)
class _Estimator:
    chain: Chain
    question: Question
    tolerance: float
    ends: list[Enclosure]

    def __call__(self) -> Floats | None:
        nominal = self.chain.nominal
        if nominal is None:
            return None
        same = nominal is self.chain.rows
        least, greatest = self.ends if same else _both_ends(nominal, self.question, self.tolerance)
        low, high = np.maximum(least.low, self.ends[0].low), np.minimum(greatest.high, self.ends[1].high)
        agree = (Enclosure(least.low, greatest.high).errors() <= max(4 * self.tolerance, 1e-6)) | (high < 1e-270)
        return np.where(agree, np.where(low == high, low, low / 2 + high / 2), np.nan)
