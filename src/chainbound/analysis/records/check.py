"""Does the model hold on the records that it was read from?"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from chainbound.analysis.records.observed import observed_rates
from chainbound.analysis.records.tests import ContextTest, split_counts, tests_of
from chainbound.chain.model import Chain
from chainbound.display import Records, Table, Tabular, whole_table
from chainbound.errors import InputError
from chainbound.questions.probability import hitting_probability
from chainbound.questions.question import in_words
from chainbound.states.space import Selection


class BacktestRow(NamedTuple):
    """The chance of a hit from one state within one limit: as observed, with a 95% interval, and by the model."""

    state: Hashable
    within: int
    histories: float
    """The size of a sample without censoring that would tell as much."""
    observed: float
    observed_low: float
    observed_high: float
    estimate: float
    lower: float
    upper: float
    agrees: bool
    """Whether the observed interval meets the model's bounds."""


@dataclass(frozen=True, eq=False, repr=False)
class Check(Tabular):
    """Tests of whether the next step depends on more than the present state."""

    chain: Chain
    order: ContextTest
    """For memory: on the previous state."""
    periods: ContextTest
    """For drift: on the period."""
    groups: ContextTest | None = None
    """On the column that the chain was read `by`."""

    @property
    def tests(self) -> list[ContextTest]:
        return [test for test in (self.order, self.periods, self.groups) if test is not None]

    def backtest(
        self, target: Selection, within: int | Iterable[int], *, avoid: Selection = ()
    ) -> Records[BacktestRow]:
        """Observed rates beside the model's, for each state and limit that some history is followed for."""
        limits: list[Any] = [within] if isinstance(within, Real | str) or within is None else list(within)  # type: ignore[arg-type]
        if not limits or None in limits:
            raise InputError(f"within is {within!r}. Give the numbers of steps to compare at, such as [1, 3, 5].")
        chain, goal, barred = self.chain, self.chain.mask(target), self.chain.mask(avoid)
        answers = [hitting_probability(chain, goal, barred, limit) for limit in limits]
        starts = np.flatnonzero(~goal & ~barred).tolist()
        observed = observed_rates(chain, goal, barred, starts, limits)
        rows = []
        for place, which in np.argwhere(~np.isnan(observed.histories)).tolist():
            rate, low, high, size = (float(each[place, which]) for each in observed)
            bounds, state = answers[which], starts[place]
            estimates = bounds.lower * np.nan if bounds.estimate is None else bounds.estimate
            estimate, lower, upper = (float(each[state]) for each in (estimates, bounds.lower, bounds.upper))
            agrees = low <= upper and lower <= high
            rows.append(
                BacktestRow(chain.states[state], limits[which], size, rate, low, high, estimate, lower, upper, agrees)
            )
        return Records(f"The chance of hitting {in_words(chain, goal)}, as observed and by the model", rows)

    def _table(self, brief: bool) -> Table:
        titles, rows = whole_table(Records("", [row for test in self.tests for row in test.rows]))
        columns = dict(zip(titles, map(list, zip(*rows, strict=True)), strict=True))
        return Table("Tests of whether the next step depends on more than the state", columns, 2 * bool(rows))


def check_chain(chain: Chain) -> Check:
    """Test a chain on the histories that `read_chain` counted: for memory, for drift, and by the column `by`."""
    if not isinstance(chain, Chain) or chain.counted is None or chain.counts is None:
        raise InputError(
            "This needs the histories behind a chain in steps. Read a log, a panel, sequences or paths, and not a "
            "table of counts, a saved chain, weights or rates. Keep their own step."
        )
    return Check(chain, *tests_of(chain, split_counts(chain)))
