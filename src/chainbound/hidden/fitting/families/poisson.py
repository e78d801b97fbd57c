"""Fitting emissions of counts."""

import numpy as np

from chainbound.hidden.emissions.poisson import Poisson
from chainbound.hidden.fitting.families.base import NumericFamily, weighted_means
from chainbound.numerics.arrays import Floats


class PoissonFamily(NumericFamily[Poisson]):
    def n_parameters(self, n_states: int) -> int:
        return n_states

    def fresh(self, weights: Floats) -> Poisson:
        pooled = weighted_means(self.points, np.ones((len(weights), 1)), 1.0)
        return Poisson(weighted_means(self.points, weights, pooled)[:, 0])

    def refitted(self, before: Poisson, weights: Floats) -> Poisson:
        return Poisson(weighted_means(self.points, weights, before.rates[:, None])[:, 0])

    def cautious(self, emission: Poisson, visits: Floats) -> Poisson:
        """A state that has shown no event is credited with half of one."""
        return Poisson(np.maximum(emission.rates, 0.5 / np.maximum(visits, 1.0)))

    @property
    def _coordinates(self) -> Floats:
        return np.sqrt(self.points)
