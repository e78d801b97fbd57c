"""A fitted model, and how well it fits."""

from dataclasses import dataclass

import numpy as np

from chainbound.display import Table, Tabular
from chainbound.hidden.emissions.ending import running_part
from chainbound.hidden.model import HMM


@dataclass(frozen=True, repr=False)
class Fit(Tabular):
    hmm: HMM
    """The model to use: `most_likely`, with one more count a row, so that it rules out nothing that data only lack."""
    most_likely: HMM
    log_likelihood: float
    """Of the observations under `most_likely`, without the `outliers`, and with the ends if sequences have them."""
    converged: bool
    """Whether the last iteration gained less than the tolerance. Running out of iterations is not that."""
    iterations: int
    n_parameters: int
    n_observations: int
    outliers: list[int]
    """The steps at which a value was left out, counted through all sequences."""
    held_out: dict[int, float]
    """For each number of states that was compared, the log-likelihood of observations that its fits had not seen."""

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return float(np.log(self.n_observations)) * self.n_parameters - 2 * self.log_likelihood

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n\n{self.hmm!r}"

    def _repr_html_(self) -> str:
        return super()._repr_html_() + self.hmm._repr_html_()

    def _table(self, brief: bool) -> Table:
        scores = {name: [getattr(self, name)] for name in ("log_likelihood", "aic", "bic", "iterations", "converged")}
        title = f"A fit to {self.n_observations:,} observations"
        title += f", with outliers left out at {len(self.outliers):,} of the steps" * bool(self.outliers)
        return Table(title, {"states": [running_part(self.hmm.emission).n_states], **scores})
