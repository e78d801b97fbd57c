"""The starts that a table has rows for: states, or one portfolio."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

lazy import numpy as np

import chainbound as cb
from chainbound.cli.common.options import split_outside
from chainbound.errors import InputError
lazy from chainbound.analysis.confidence import weights_of


class Starts(NamedTuple):
    names: Sequence[Hashable]
    states: list[int]
    portfolio: Any = None
    """The share of each state, in place of the `states`."""

    @classmethod
    def of(cls, chain: cb.Chain, states: list[int], portfolio: str | None) -> Starts:
        if portfolio is None:
            return cls([chain.states[at] for at in states], states)
        try:
            items = [item.rpartition("=") for item in split_outside(portfolio.strip().removesuffix(","), ",")]
            exposures = {name.strip(): float(amount) for name, _, amount in items}
            if len(exposures) < len(items) or "" in exposures:
                raise ValueError(portfolio)
        except ValueError:
            raise InputError(f"--portfolio is {portfolio!r}. Give each state once, as in A=600,BBB=400.") from None
        # In a chain of order 2, a plain name stands for the pair whose past is not known.
        names = [
            f"? > {name}" if name in chain.labels and f"? > {name}" in chain.states else name for name in exposures
        ]
        for name in names:
            chain.space.index(name)  # a label's states would each get the whole amount
        shares = weights_of(chain, dict(zip(names, exposures.values(), strict=True)))
        return cls(["portfolio"], shares.nonzero()[0].tolist(), shares)

    def weights(self, size: int) -> Any:
        """A row for each start."""
        return 1.0 * (np.arange(size) == np.c_[self.states]) if self.portfolio is None else self.portfolio[None]

    def means(self, values: Any) -> list[float]:
        """For each start, from one value a state."""
        own = values[self.states]
        return own.tolist() if self.portfolio is None else [float(own @ self.portfolio[self.states])]


def refuse_beside_portfolio(portfolio: str | None, others: Mapping[str, object]) -> None:
    for option in (option for option, value in others.items() if value and portfolio is not None):
        raise InputError(f"{option} is for single states, and does not go with --portfolio. Leave one of them out.")
