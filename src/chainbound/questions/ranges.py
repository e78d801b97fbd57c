"""Range: an answer that is no single objective's, such as a curve or a quantile."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from chainbound.chain.model import Chain
from chainbound.display import Named, Table, Tabular
from chainbound.numerics.arrays import Floats
from chainbound.solve.objective import Objective


@dataclass(frozen=True, eq=False, repr=False)
class Range(Tabular):
    """Arrays that certainly enclose some quantity. Their last axis is the state."""

    chain: Chain
    lower: Floats
    upper: Floats
    estimate: Floats | None
    tight: bool
    """Whether some process attains each end. If not, they only enclose."""
    subject: str = "a quantity"
    """What is bounded, in words."""
    is_marginal: bool = False
    """For a curve: whether it is that of a first hit at each step."""
    _objective: Objective | None = None
    times: Floats | None = None
    """For a curve in continuous time: that of each row."""

    def __getitem__(self, state: Hashable) -> tuple[Floats, Floats]:
        position = self.chain.space.index(state)
        return self.lower[..., position][()], self.upper[..., position][()]

    def _table(self, brief: bool) -> Table:
        limits, states = np.divmod(np.arange(self.lower.size), len(self.chain.states))
        limits = limits if self.times is None else self.times[limits]
        keys = {
            "step" if self.is_marginal and self.times is None else "within": limits if self.lower.ndim > 1 else None,
            "state": Named(self.chain.states, states),
        }
        estimate = None if self.estimate is None else self.estimate.ravel()
        ends = {"lower": self.lower.ravel(), "upper": self.upper.ravel(), "estimate": estimate}
        return Table(
            f"Bounds {'on' if self.tight else 'that only enclose'} {self.subject}", keys | ends, self.lower.ndim
        )


def nominal_of(chain: Chain) -> Chain | None:
    """The chain behind the estimate, unless that is this one."""
    if chain.nominal is None or chain.rows.is_precise():
        return None
    return replace(chain, rows=chain.nominal, nominal=None)


def agreed(found: Range) -> Floats:
    return np.where(np.isclose(found.lower, found.upper, rtol=1e-6, atol=0), found.lower / 2 + found.upper / 2, np.nan)


def range_of(chain: Chain, lower: Floats, upper: Floats, estimate: Floats | None, tight: bool, subject: str) -> Range:
    estimate = lower / 2 + upper / 2 if chain.rows.is_precise() else estimate
    return Range(chain=chain, lower=lower, upper=upper, estimate=estimate, tight=tight, subject=subject)
