"""Fitting mixtures of Gaussians: each component is fitted as a state of its own would be."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chainbound.hidden.emissions.gaussian import Gaussian
from chainbound.hidden.emissions.mixture import GaussianMixture
from chainbound.hidden.fitting.families.base import NumericFamily, normalised_rows, with_one_more
from chainbound.hidden.fitting.families.gaussian import Covariance, GaussianFamily
from chainbound.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class MixtureFamily(NumericFamily[GaussianMixture]):
    covariance: Covariance = "full"
    fixed: frozenset[str] = frozenset()

    @property
    def is_direct(self) -> bool:
        return False

    def n_parameters(self, n_states: int) -> int:
        count = n_states * self.like.weights.shape[1]
        return self._components.n_parameters(count) + (count - n_states) * ("weights" not in self.fixed)

    def fresh(self, weights: Floats) -> GaussianMixture:
        """Each state's heaviest part is halved until there are enough."""
        parts = np.zeros((*weights.shape, self.like.weights.shape[1]))
        parts[:, :, 0] = weights * self.present[:, None]
        for state in parts.swapaxes(0, 1):
            for new in range(1, state.shape[1]):
                heaviest = state[:, state.sum(axis=0).argmax()]
                state[:, new] = self.half(heaviest)
                heaviest -= state[:, new]
        shares = normalised_rows(parts.sum(axis=0), 1 / parts.shape[2])
        return _mixture(shares, self._components.fresh(parts.reshape(len(parts), -1)))

    def refitted(self, before: GaussianMixture, weights: Floats) -> GaussianMixture:
        parts = (weights * self.present[:, None])[:, :, None] * before.responsibilities(self.observations)
        shares = before.weights if "weights" in self.fixed else normalised_rows(parts.sum(axis=0), before.weights)
        return _mixture(shares, self._components.refitted(before.components, parts.reshape(len(parts), -1)))

    def cautious(self, emission: GaussianMixture, visits: Floats) -> GaussianMixture:
        shares = emission.weights
        components = self._components.cautious(emission.components, (visits[:, None] * shares).ravel())
        return _mixture(
            shares if "weights" in self.fixed else with_one_more(shares, visits, self.like.weights), components
        )

    @cached_property
    def _components(self) -> GaussianFamily:
        return GaussianFamily(self.like.components, self.observations, self.covariance, self.fixed)


def _mixture(weights: Floats, components: Gaussian) -> GaussianMixture:
    means, covariances = (
        each.reshape(*weights.shape, *each.shape[1:]) if each.ndim else each
        for each in (components.means, components.covariances)
    )
    return GaussianMixture(weights, means, covariances, components.features)
