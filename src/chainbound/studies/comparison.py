"""Comparison: what `compare` finds for a study."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from chainbound.arguments.checks import real_array
from chainbound.display import Records, Table, Tabular
from chainbound.errors import InputError, listing
from chainbound.numerics.arrays import Floats
from chainbound.parameters.ranges import in_words
from chainbound.parameters.syntax import unknown
from chainbound.studies.evaluation import one_way_points, outcomes_at, traces
from chainbound.studies.ratios import Ratio, ratios_of
from chainbound.studies.study import NET_BENEFIT, Study

_PRICES, _ONE_WAY_POINTS = 101, 9


class Outcome(NamedTuple):
    """One outcome under one strategy, and its difference from that under the first."""

    strategy: str
    outcome: str
    estimate: float
    lower: float
    upper: float
    difference: float
    difference_lower: float
    difference_upper: float
    low: float | None = None
    """With draws: their 2.5% point. `high` is their 97.5% point."""
    high: float | None = None
    difference_low: float | None = None
    difference_high: float | None = None


class Verdict(NamedTuple):
    """Whether the strategy that is best for the estimate is so over the parameters' whole ranges."""

    best: str
    holds: bool | None
    """None if the search ran out of work, or some strategy comes within rounding of it."""
    rival: str | None = None
    point: dict[str, float] | None = None
    """Where the rival wins."""

    def __str__(self) -> str:
        if self.holds:
            return f"{self.best} is best over the whole range of the parameters."
        if self.holds is None:
            return f"{self.best} is best for the estimate. The bounds cannot tell whether {self.rival} wins anywhere."
        return f"{self.best} is best for the estimate, but {self.rival} wins where {in_words(self.point or {})}."


class Swing(NamedTuple):
    """How far a result moves when one parameter crosses its range."""

    parameter: str
    least: float
    greatest: float
    least_at: float
    """The parameter's value there."""
    greatest_at: float
    estimate: float


class Acceptability(NamedTuple):
    prices: Floats
    chances: Floats
    """Prices x strategies: the share of the draws in which each has the greatest net benefit."""
    information: Floats
    """For each price, the expected value of perfect information, in the unit of the costs."""


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Tabular):
    study: Study
    price: float | None
    rows: list[Outcome]
    verdict: Verdict | None
    """With a price, or if cost is the only outcome."""
    error: float
    """How far any end may lie outside its true range, as a share of that range's width."""
    draws: Floats | None
    """Draws x strategies x `outcomes`."""
    notes: tuple[str, ...]

    @property
    def outcomes(self) -> list[str]:
        return self.study.outcomes + [NET_BENEFIT] * (self.price is not None)

    def __getitem__(self, key: tuple[str, str]) -> Outcome:
        """By strategy and outcome."""
        strategy, outcome = self._places(*key) if isinstance(key, tuple) and len(key) == 2 else self._places(key, None)
        return self.rows[strategy * len(self.outcomes) + outcome]

    @property
    def ratios(self) -> Records[Ratio]:
        """For the estimates."""
        names = self.study.strategies
        costs, effects = ([self[name, outcome].estimate for name in names] for outcome in cost_and_effect(self.study))
        return Records(f"Cost for each unit of {self.study.effect}", ratios_of(names, costs, effects))

    def acceptability(self, prices: Any = None) -> Acceptability:
        """From the draws. By default the prices run from 0 to twice the largest of the ratios and the price."""
        if self.draws is None:
            raise InputError("Acceptability needs draws. Ask for some, such as 10,000.")
        costs, effects = (self.draws[..., self.outcomes.index(name)] for name in cost_and_effect(self.study))
        if prices is None:
            top = max(self.price or 0.0, *(each.ratio or 0.0 for each in self.ratios))
            prices = np.linspace(
                0, 2 * top or float(np.abs(costs).mean() / (np.abs(effects).mean() or 1)) or 1, _PRICES
            )
        prices, chances, information = np.atleast_1d(real_array(prices, "The prices", 0, 1)), [], []
        for price in prices:
            benefits = price * effects - costs
            is_best = benefits == (best := benefits.max(axis=1, keepdims=True))
            chances.append((is_best / is_best.sum(axis=1, keepdims=True)).mean(axis=0))
            information.append((best - benefits).mean(axis=0).min())
        return Acceptability(prices, np.array(chances), np.array(information))

    def tornado(self, strategy: str | None = None, outcome: str | None = None) -> Records[Swing]:
        """The parameters, by how far each alone moves the strategy's difference from the first. It is not certified.

        By default that is the last outcome of the best other strategy. For the first strategy it is the outcome itself.
        """
        study, outcome = self.study, self.outcomes[-1] if outcome is None else outcome
        if strategy is None:
            sign, others = -1 if outcome == "cost" else 1, study.strategies[1:] or study.strategies
            strategy = max(others, key=lambda name: sign * self[name, outcome].estimate)
        (row, column), own, swings = self._places(strategy, outcome), self[strategy, outcome], []
        for place, points in enumerate(one_way_points(study, _ONE_WAY_POINTS)):
            if points[0, place] < points[-1, place]:
                found = with_net_benefit(study, outcomes_at(study, points), self.price)[..., column]
                values = found[:, row] - found[:, 0] * (row > 0)
                ends = [values.argmin(), values.argmax()]
                numbers = *values[ends].tolist(), *points[ends, place].tolist(), own.difference if row else own.estimate
                swings.append(Swing(study.inputs.ranges.names[place], *numbers))
        swings.sort(key=lambda each: each.least - each.greatest)
        return Records(f"{outcome} of {strategy}" + f", less that of {study.strategies[0]}" * (row > 0), swings)

    def states(self, strategy: str) -> tuple[Floats, Floats]:
        """Times, and the probability of each state at each, for the estimate."""
        self._places(strategy, self.outcomes[0])
        return traces(self.study, strategy)

    def _places(self, strategy: Any, outcome: Any) -> tuple[int, int]:
        for name, what, known in (strategy, "strategy", self.study.strategies), (outcome, "outcome", self.outcomes):
            if name not in known:
                raise InputError(f"In this comparison {unknown(name, what, known)}.")
        return self.study.strategies.index(strategy), self.outcomes.index(outcome)

    def _table(self, brief: bool) -> Table:
        columns = {name: [getattr(row, name) for row in self.rows] for name in Outcome._fields}
        return Table(
            f"Outcomes, and their differences from {self.study.strategies[0]}",
            {name: each for name, each in columns.items() if each[0] is not None},
            2,
        )


def cost_and_effect(study: Study) -> tuple[str, str]:
    if study.effect is None:
        raise InputError(
            f"This needs an outcome named cost, and one that it buys. The study has {listing(study.outcomes)}. "
            'If there are several others, name that one at the top of the study, as in effect = "qaly".'
        )
    return "cost", study.effect


def with_net_benefit(study: Study, outcomes: Floats, price: float | None) -> Floats:
    """As one more along the last axis, if there is a price."""
    if price is None:
        return outcomes
    costs, effects = (outcomes[..., study.outcomes.index(name), None] for name in cost_and_effect(study))
    return np.concatenate([outcomes, price * effects - costs], axis=-1)
