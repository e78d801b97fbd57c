"""Fitting emissions of symbols."""

import numpy as np

from chainbound.hidden.emissions.categorical import Categorical
from chainbound.hidden.fitting.families.base import Family, normalised_rows, with_one_more
from chainbound.numerics.arrays import Floats, Ints
from chainbound.numerics.kernels import kernel


class CategoricalFamily(Family[Categorical]):
    """The zeros of `like` are structure."""

    @property
    def gap(self) -> int:
        return len(self.like.symbols)

    def n_parameters(self, n_states: int) -> int:
        return int(np.count_nonzero(self._prior(n_states))) - n_states

    def fresh(self, weights: Floats) -> Categorical:
        pooled = normalised_rows(self._counts(np.ones((len(weights), 1))), self.like.matrix)
        return Categorical(normalised_rows(self._counts(weights), pooled), self.like.symbols)

    def refitted(self, before: Categorical, weights: Floats) -> Categorical:
        return Categorical(normalised_rows(self._counts(weights), before.matrix), before.symbols)

    def cautious(self, emission: Categorical, visits: Floats) -> Categorical:
        return Categorical(with_one_more(emission.matrix, visits, self._prior(len(visits))), emission.symbols)

    def random_weights(self, n_states: int, rng: np.random.Generator) -> Floats:
        return rng.dirichlet(np.full(n_states, rng.uniform(0.2, 1.5)), self.gap + 1)[self._rows]

    def half(self, weight: Floats, rng: np.random.Generator) -> Floats:
        return weight * rng.beta(0.5, 0.5, self.gap + 1)[self._rows]

    @property
    def _rows(self) -> Ints:
        return np.require(self.observations, np.int64, ["C", "W"])

    def _prior(self, n_states: int) -> Floats:
        return np.broadcast_to(self.like.matrix, (n_states, self.gap))

    def _counts(self, weights: Floats) -> Floats:
        sums = np.zeros((self.gap + 1, weights.shape[1]))
        _add_rows(self._rows, np.ascontiguousarray(weights), sums)
        return sums[:-1].T


@kernel
def _add_rows(rows: Ints, weights: Floats, sums: Floats) -> None:
    for step in range(len(rows)):
        for i in range(weights.shape[1]):
            sums[rows[step], i] += weights[step, i]
