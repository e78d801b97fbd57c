"""What a question asks of the solver, as plain data, and what it gets back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from chainbound.actions.choices import Choices
from chainbound.chain.rewards import Rewards
from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.rounding import Enclosure

type Count = Literal["start", "half", "end"]

LEAVING_SHARES: dict[Count, float] = {"start": 1.0, "half": 0.5, "end": 0.0}
"""How much of a step's cost is counted at its start. The rest is counted at its end."""


class Quantity(StrEnum):
    PROBABILITY = "probability"
    TIME = "time"
    COST = "cost"
    EXPECTATION = "expectation"
    LONG_RUN = "long_run"


@dataclass(frozen=True, kw_only=True, eq=False)
class Objective:
    """The expectation of what the chain collects while it is in `moving`, and of `final` where it stops or ends.

    In the long run it is the mean of what is collected, and `final` only marks a target whose share of time that is.
    """

    quantity: Quantity
    moving: Mask
    final: Floats
    limit: float | None = None
    """A number of steps, or in continuous time a duration."""
    rewards: Rewards | None = None
    period_rewards: tuple[Rewards, ...] = ()
    """Under a schedule: those of each period, in place of `rewards`."""
    discount: float = 0.0
    steps_per_year: float = 1.0
    count: Count = "start"
    risk: float = 0.0
    """Above 0, the time H is measured by log E[exp(risk H)] / risk."""
    rate: float | None = None
    """In continuous time: the rate of steps, a power of two."""
    own_rates: Floats | None = None
    """Each state's, in place of that."""
    must_arrive: bool = False
    """Whether a cost is infinite unless the chain surely stops."""
    choices: Choices | None = None
    aim: int = 0
    """With choices: the sense in which the controller makes them, whichever end is asked for."""

    def repeated(self, count: int) -> Objective:
        """For so many chains side by side."""
        rewards = self.rewards and self.rewards.repeated(count)
        return replace(self, moving=np.tile(self.moving, count), final=np.tile(self.final, count), rewards=rewards)

    @property
    def target(self) -> Mask:
        return self.final > 0 if self.quantity in (Quantity.PROBABILITY, Quantity.LONG_RUN) else ~self.moving

    @cached_property
    def is_precise(self) -> bool:
        """Whether one matrix has one answer."""
        return self.rewards is None or all(each.is_precise() for each in self.period_rewards or [self.rewards])

    @cached_property
    def choice_amounts(self) -> Floats:
        """Choices x 2, and 0 where the model stops. Empty if no choice has an amount."""
        if self.rewards is None or self.choices is None or not self.rewards.choices.any():
            return np.empty((0, 2))
        amounts = self.rewards.choices.copy()
        amounts[np.flatnonzero(~self.moving[self.choices.owners])] = 0.0
        return amounts

    @cached_property
    def scale(self) -> float:
        """Where amounts of both signs can cancel, errors are relative to at least the largest."""
        if self.rewards is None:
            return float(np.abs(self.final).max()) if self.final.min() < 0 else 0.0
        every = self.period_rewards or [self.rewards]
        if min(part.min(initial=0.0) for each in every for part in (each.states, each.amounts, each.choices)) >= 0:
            return 0.0
        parts = (part.ravel() for each in every for part in (each.states[self.moving], each.amounts))
        amounts = np.concatenate([*parts, self.choice_amounts.ravel(), [0.0]])
        return float(np.abs(amounts).max()) if amounts.min() < 0 < amounts.max() else 0.0


@dataclass(frozen=True, kw_only=True, eq=False)
class End:
    """The least or the greatest values from each state, with their evidence. That is worked out on demand."""

    enclosure: Enclosure
    witness: Callable[..., Any] | None = None
    """Gives a matrix that attains them. With a step limit, it takes the number of steps that follow."""
    certificate: Callable[[], dict[str, Any]] | None = None
    positions: Callable[..., Ints] | None = None
    """Gives the position of a controller's best choice in each state. With a step limit it takes the number of steps
    that follow, or None for steps x states."""
    at_helpers: Callable[..., Enclosure] | None = None
    """Gives an enclosure that holds the value of each helper, in its node's place. It takes that number too."""
    start: Floats | None = None
    """The solver's own values, from which a similar problem is solved sooner."""
    bias: Floats | None = None
    """In the long run: roughly how much more a start in each state collects than others with the same value."""
    points: Floats | None = None
    """With shared parameters: for each state, their values that come nearest to this end."""
    is_attained: bool = True

    def with_upper_from(self, other: End) -> End:
        """The upper bounds and their evidence come from another solution for the same values."""
        return replace(
            self,
            enclosure=Enclosure(self.enclosure.low, other.enclosure.high),
            at_helpers=partial(_at_helpers_between, self, other),
            certificate=partial(_certificate_between, self, other),
            start=None,
        )


def _at_helpers_between(below: End, above: End) -> Enclosure:
    low, high = (end.at_helpers() for end in (below, above) if end.at_helpers)
    return Enclosure(low.low, high.high)


def _certificate_between(below: End, above: End) -> dict[str, Any]:
    low, high = (end.certificate() for end in (below, above) if end.certificate)
    return low | {"above": high["above"]}
