"""Emissions from a mixture of Gaussians."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chainbound.arguments.alignment import Labels, labels_of
from chainbound.arguments.checks import distributions, real_array
from chainbound.errors import InputError
from chainbound.hidden.draws import Sampler
from chainbound.hidden.emissions.base import Emission
from chainbound.hidden.emissions.gaussian import Gaussian
from chainbound.hidden.observations import Observations
from chainbound.numerics.arrays import Floats, Ints


class GaussianMixture(Emission):
    """Each state draws one of its Gaussian components by `weights`, which is states x components.

    `means` and `covariances` are as for a `Gaussian`, with an axis for the components after that of the states.
    """

    n_states: int
    width: int
    parameters = ("weights", "means", "covariances", "features")

    def __init__(
        self, weights: ArrayLike, means: ArrayLike, covariances: ArrayLike, features: Iterable[Hashable] | None = None
    ) -> None:
        self._weights, self.state_names = distributions(weights, "The mixture's weights", 2), labels_of(weights)
        self._means = real_array(means, "The means", 2, 3)
        self._covariances = real_array(covariances, "The covariances", 0, 2, 3, 4)
        for what, array in (("means", self._means), ("covariances", self._covariances)):
            if array.ndim and array.shape[:2] != self._weights.shape:
                raise InputError(
                    f"The {what} have shape {array.shape}, and the weights {self._weights.shape}. Give both as "
                    "states x components."
                )
        flat = (each.reshape(-1, *each.shape[2:]) if each.ndim else each for each in (self._means, self._covariances))
        try:
            self.components = Gaussian(next(flat), next(flat), features)
            """All the components, state by state, as the states of one Gaussian."""
        except InputError as error:
            raise InputError(f"With each component counted as a state: {error}") from None
        self.n_states, self.width = len(self._weights), self.components.width

    @property
    def weights(self) -> Floats:
        return self._weights

    @property
    def means(self) -> Floats:
        return self._means

    @property
    def covariances(self) -> Floats:
        return self._covariances

    @property
    def features(self) -> range | tuple[Hashable, ...]:
        return self.components.features

    def aligned(self, observations: Any, states: Labels, axis: int = 1) -> Any:
        return self.components.aligned(observations, states, axis)

    def columns(self) -> dict[str, Floats]:
        tables = {"weight": self._weights} | {
            name: column.reshape(self._weights.shape) for name, column in self.components.columns().items()
        }
        return {f"{name}_{at}": each[:, at] for at in range(self._weights.shape[1]) for name, each in tables.items()}

    def log_likelihoods(self, observations: Observations) -> Floats:
        shares, peaks = self._relative(observations)
        with np.errstate(divide="ignore"):
            return np.where(self.missing(observations)[:, None], 0.0, peaks + np.log(shares.sum(axis=0)))

    def responsibilities(self, observations: Observations) -> Floats:
        """Steps x states x components: the chance of each component, given the state and the observation."""
        shares = self._relative(observations)[0]
        return np.moveaxis(shares / np.maximum(shares.sum(axis=0), 1.0), 0, -1)

    def draw(self, states: Ints, rng: np.random.Generator) -> Observations:
        return self.components.draw(states * self._weights.shape[1] + Sampler(self._weights).draw(states, rng), rng)

    def _relative(self, observations: Observations) -> tuple[Floats, Floats]:
        """Components x steps x states: the weighted densities over the largest in their state, and the log of that."""
        logs = self.components.log_likelihoods(observations).reshape(-1, *self._weights.shape)
        with np.errstate(divide="ignore"):
            logs = np.add(np.moveaxis(logs, -1, 0), np.log(self._weights.T)[:, None], order="C")
        peaks = logs.max(axis=0, initial=-1e308)
        return np.exp(logs - peaks), peaks

    def _reordered(self, order: list[int]) -> Emission:
        if self.state_names is not None:  # the means have no names, so they could be in either order
            return super()._reordered(order)
        covariances = self._covariances[order] if self._covariances.ndim else self._covariances
        return GaussianMixture(self._weights[order], self._means[order], covariances, self.features)
