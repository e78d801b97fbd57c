"""Bounds: the answer to a question."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np
from scipy import sparse

from chainbound.actions.model import MDP
from chainbound.actions.policy import Policy
from chainbound.chain.base import Model
from chainbound.chain.family import Family
from chainbound.chain.model import Chain
from chainbound.chain.schedules import Schedule
from chainbound.display import Records, Table, Tabular
from chainbound.errors import InputError, ToleranceWarning, VerificationError
from chainbound.numerics.arrays import Floats
from chainbound.numerics.rounding import DOWN, UP, Enclosure, mean_bound, outward
from chainbound.questions import decisions
from chainbound.questions.question import statement_of, subject_of
from chainbound.questions.start import extreme_starts
from chainbound.runtime.workers import warn
from chainbound.solve.objective import End, Objective
from chainbound.solve.prepared import Prepared

Side = Literal["lower", "upper"]

_QUICK_EDGES = 100_000
_LARGEST_EXPONENT = 709.0  # whose exp is still a double; a lower bound may be cut to it
_NO_EVIDENCE = (
    "Risk-sensitive times, time limits under rates, schedules and shared parameters keep no witness and no certificate."
)
_ROUNDING = "The values there are too extreme, or too sensitive to rounding."
_CAUSES: dict[type, str] = {
    Family: "The search over the parameters ran out of work.",
    Schedule: "The periods' errors add up, or the rounds of a repeating schedule settle too slowly.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Bounds[M: Model = Chain](Tabular):
    """The least and the greatest value from each state, over every matrix that the chain allows.

    With actions they are those of the controller's best value: where the rows turn out lowest, and highest.
    """

    chain: M
    lower: Floats
    """At most the exact least value, in the order of `chain.states`."""
    upper: Floats
    """At least the exact greatest value."""
    error: float
    """How far, relatively, either end may lie outside the exact bound."""
    _objective: Objective = field(repr=False)
    _tolerance: float = field(repr=False)
    _ends: Sequence[End] = field(repr=False)

    @cached_property
    def estimate(self) -> Floats | None:
        """The value for the nominal matrix, or None if there is none. Computed on first use.

        It is NaN where it depends on a state without counts.
        """
        nominal, objective = self.chain.nominal, self._objective
        if nominal is None or not objective.is_precise:
            return None
        ends = self._nominal_ends
        spread = Enclosure(ends[0].enclosure.low, ends[1].enclosure.high)
        low, high = spread.within(self.lower, self.upper)
        is_tiny = (np.abs(low) < 1e-270) & (np.abs(high) < 1e-270)
        agree = (spread.errors(objective.scale) <= max(4 * self._tolerance, 1e-6)) | is_tiny
        with np.errstate(invalid="ignore"):
            return np.where(agree, np.where(low == high, low, low / 2 + high / 2), np.nan)

    @cached_property
    def _nominal_ends(self) -> Sequence[End]:
        nominal = self.chain.nominal
        if nominal is None:
            raise InputError("The model has only bounds, and no nominal rows. Ask for the side 'lower' or 'upper'.")
        return (
            self._ends if nominal is self.chain.rows else Prepared(self._objective, self._tolerance).both_ends(nominal)
        )

    def policy(self, side: Side | Literal["estimate"], *, step: int | None = None) -> Policy:
        """The controller's choices that attain that end, or the estimate, from every state and to the tolerance.

        With a step limit there is one for each `step`, from 0 for the first. Without `step`, it holds them all.
        """
        model, objective = self._with_actions(), self._objective
        end = self._nominal_ends[objective.aim < 0] if side == "estimate" else self._ends[side_index(side)]
        return decisions.policy_of(model, objective, end, step)

    def under(self, policy: Any) -> Bounds:
        """The answer to the same question, for the chain that follows a policy."""
        return answer(*decisions.question_under(self._with_actions(), self._objective, policy), self._tolerance)

    def loss(self, policy: Any = None) -> Floats:
        """From each state: at most how far a policy's worst case falls short of the best worst case.

        By default it is the policy for the nominal model.
        """
        aim, followed = self._objective.aim, self.under(self.policy("estimate") if policy is None else policy)
        best = self._ends[aim < 0].enclosure.end(aim)
        return decisions.shortfall(best, followed.lower if aim > 0 else followed.upper, aim)

    def ruled_out(self, *, step: int | None = None) -> Records[decisions.RuledOut]:
        """The choices that are not the best under any rows in the sets. With a step limit, at the first `step`."""
        return decisions.ruled_out(self._with_actions(), self._objective, self._ends, step)

    def _with_actions(self) -> MDP:
        if not isinstance(self.chain, MDP):
            raise InputError("A chain has no actions, and so no policy. Ask for a witness.")
        return self.chain

    def from_distribution(self, weights: Any) -> tuple[Any, Any]:
        """The bounds when the start is drawn from a distribution: an array or a dict, or one in each row.

        A dict or a Series may give a state a lower and an upper weight. The bounds are then over all that fit.
        """
        starts = extreme_starts(weights, self.chain.space, self.lower, self.upper)
        return self._mean(starts[0], self.lower, DOWN), self._mean(starts[1], self.upper, UP)

    def witness(self, side: Side, *, step: int | None = None) -> Any:
        """A sparse matrix from the set that attains that end from every state, to the tolerance.

        With a step limit there is one for each `step`, from 0 for the first. In continuous time it is a generator.
        """
        witness, chain = self._ends[side_index(side)].witness, self.chain
        if witness is None:
            raise InputError(_NO_EVIDENCE)
        matrix = witness(*decisions.steps_after(self._objective, step))
        if chain.rate is None:
            return matrix
        rates = sparse.diags_array(
            np.broadcast_to(chain.rate if chain.own_rates is None else chain.own_rates, len(chain.states))
        )
        jumps = rates @ (matrix - sparse.diags_array(matrix.diagonal()))
        return sparse.csr_array(jumps - sparse.diags_array(jumps.sum(axis=1)))

    def parameters(self, side: Side, state: Hashable) -> dict[str, float]:
        """With shared parameters: their values that come nearest to that end, from that state."""
        points = self._ends[side_index(side)].points
        if points is None or not isinstance(self.chain.rows, Family):
            raise InputError("The chain has no shared parameters. Ask for a witness.")
        return self.chain.rows.ranges.named(points[self.chain.space.index(state)])

    def attained(self, side: Side) -> bool:
        """Whether some matrix attains that end. If not, it is a limit, and the witness comes within the tolerance."""
        return self._ends[side_index(side)].is_attained

    def evidence(self) -> dict[str, Any]:
        """The question, the bounds and their certificate as plain data, which is all that `verify` reads."""
        if self._ends[0].witness is None:
            raise VerificationError(_NO_EVIDENCE)
        if self._objective.choices is not None and not self._objective.aim:
            raise VerificationError("Under a policy, costs of actions keep a certificate only if count is 'start'.")
        claims = statement_of(self._objective) | {"lower": self.lower, "upper": self.upper, "error": self.error}
        if self._objective.aim:
            claims["policies"] = {"lower": self.policy("lower").positions, "upper": self.policy("upper").positions}
        ends = zip(("least", "greatest"), self._ends, strict=True)
        return claims | {name: end.certificate() for name, end in ends if end.certificate}

    def _mean(self, shares: Floats, end: Floats, direction: int) -> Any:
        """Shares are divided by their sum, which takes a rounding for each. A risk-sensitive time mixes as E[exp]."""
        finite, risk = np.where(np.isinf(end), 0.0, end), self._objective.risk
        if risk:  # the exponent has one rounding, and expm1 and log1p two each
            finite = np.expm1(
                np.minimum(outward(risk * finite, 1, direction), _LARGEST_EXPONENT if direction < 0 else np.inf)
            )
            finite = outward(finite, 2, direction)
        mean = mean_bound(shares, finite, len(end) + 2, direction)
        mean = outward(np.log1p(mean) / risk, 3, direction) if risk else mean
        possible = np.where(shares > 0, end, np.nan)
        mean = np.clip(mean, np.nanmin(possible, axis=-1), np.nanmax(possible, axis=-1))
        for infinity in (-direction * np.inf, direction * np.inf):
            mean = np.where(shares @ (end == infinity) > 0, infinity, mean)
        return mean if mean.ndim else float(mean)

    def __getitem__(self, state: Hashable) -> tuple[float, float]:
        """One state's lower and upper bound."""
        position = self.chain.space.index(state)
        return float(self.lower[position]), float(self.upper[position])

    def _table(self, brief: bool) -> Table:
        slow = brief and "estimate" not in vars(self) and self.chain.rows.n_entries() > _QUICK_EDGES
        columns = {"state": self.chain.states, "lower": self.lower, "upper": self.upper}
        title = f"Bounds on {subject_of(self.chain, self._objective)}"
        return Table(title, columns | {"estimate": None if slow else self.estimate}, 1)


def side_index(side: Side) -> int:
    if side not in ("lower", "upper"):
        raise InputError(f"The side is {side!r}. Give 'lower' or 'upper'.")
    return int(side == "upper")


def checked_tolerance(tolerance: Any) -> float:
    if not (isinstance(tolerance, Real) and 0 < float(tolerance) < 1):
        raise InputError(f"The tolerance is {tolerance!r}. Give a relative error between 0 and 1, such as 1e-9.")
    return float(tolerance)


def answer[M: Model](chain: M, objective: Objective, tolerance: float) -> Bounds[M]:
    """Solve both ends of an objective, and warn if they are not as tight as asked."""
    ends = Prepared(objective, checked_tolerance(tolerance)).both_ends(chain.rows)
    least, greatest = (end.enclosure for end in ends)
    assert not (least.low > greatest.high).any(), "The bounds contradict each other, which is a fault in chainbound."
    error = max(each.largest_error(objective.scale) for each in ([least] if least is greatest else [least, greatest]))
    if error > tolerance:
        _warn_of_width(chain, np.maximum(least.errors(objective.scale), greatest.errors(objective.scale)), tolerance)
    return Bounds(
        chain=chain,
        lower=least.low.copy(),
        upper=greatest.high.copy(),
        error=error,
        _objective=objective,
        _tolerance=float(tolerance),
        _ends=ends,
    )


def _warn_of_width(chain: Model, errors: Floats, tolerance: float) -> None:
    worst = int(errors.argmax())
    warn(
        ToleranceWarning(
            f"The bounds hold, but at {np.count_nonzero(errors > tolerance):,} of {len(errors):,} states they may "
            f"be wider than the tolerance of {tolerance:g} allows: at {chain.states[worst]!r} by a relative "
            f"{errors[worst]:.1g}. {_CAUSES.get(type(chain.rows), _ROUNDING)}"
        )
    )
