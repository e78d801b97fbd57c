"""What fitting needs to know about a kind of emission."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from chainbound.hidden.emissions.base import Emission
from chainbound.hidden.observations import Observations
from chainbound.numerics.arrays import Floats, Mask

NO_DATA = 1e-100
"""A total weight that is as good as none."""
_SAMPLE, _CANDIDATES = 1_000, 4


@dataclass(frozen=True, eq=False)
class Family[Kind: Emission](ABC):
    """Emissions that are `like` one, and the checked observations to fit. Weights are steps x states."""

    like: Kind
    observations: Observations

    @cached_property
    def present(self) -> Mask:
        return ~self.like.missing(self.observations)

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.present))

    @property
    def is_direct(self) -> bool:
        """Whether `fresh` is the best fit already, which `refitted` cannot improve."""
        return True

    @property
    def gap(self) -> float:
        """A missing observation."""
        return np.nan

    def without(self, left_out: Mask) -> Self:
        """With these steps missing, or these values of steps x features."""
        values = self.observations.reshape(len(left_out), -1)
        kept = np.where(left_out.reshape(len(values), -1), self.gap, values)
        return replace(self, observations=kept.reshape(self.observations.shape))

    @abstractmethod
    def n_parameters(self, n_states: int) -> int: ...

    @abstractmethod
    def fresh(self, weights: Floats) -> Kind:
        """A fit that needs no earlier one. A state without any weight gets the fit to all observations."""

    @abstractmethod
    def refitted(self, before: Kind, weights: Floats) -> Kind:
        """EM's step from `before`. A state without any weight stays as it was."""

    @abstractmethod
    def cautious(self, emission: Kind, visits: Floats) -> Kind:
        """A fit to that many observations in each state, changed so that it does not rule out what they only lack."""

    @abstractmethod
    def random_weights(self, n_states: int, rng: np.random.Generator) -> Floats:
        """A first guess at each step's state."""

    @abstractmethod
    def half(self, weight: Floats, rng: np.random.Generator) -> Floats:
        """The part of one state's weight at each step that goes to a new state, if it is split."""


@dataclass(frozen=True, eq=False)
class NumericFamily[Kind: Emission](Family[Kind]):
    """Observations that are points, so that states are clusters."""

    @cached_property
    def points(self) -> Floats:
        """Steps x features."""
        return np.require(self.observations, float, ["C", "W"]).reshape(len(self.observations), -1)

    @property
    def _coordinates(self) -> Floats:
        """The points on a scale on which clusters are about equally wide."""
        return self.points

    def random_weights(self, n_states: int, rng: np.random.Generator) -> Floats:
        """Around centres that lie apart, as in k-means++: sharply, or half the time with much overlap."""
        points = _standardised(self._coordinates, self.present.astype(float))
        sample = points[rng.choice(np.flatnonzero(self.present), _SAMPLE)]
        centres, distance = np.empty((n_states, points.shape[1])), np.full(_SAMPLE, 1e300)
        for state in range(n_states):
            tried = sample[rng.choice(_SAMPLE, _CANDIDATES if state else 1, p=distance / distance.sum())]
            distances = np.minimum(distance, np.square(sample - tried[:, None]).sum(axis=2) + 1e-300)
            centres[state], distance = tried[best := distances.sum(axis=1).argmin()], distances[best]
        closeness = points @ centres.T - np.square(centres).sum(axis=1) / 2
        if rng.random() < 0.5:
            return np.eye(n_states)[closeness.argmax(axis=1)]
        closeness = closeness / rng.uniform(0.1, 1) + rng.normal(0, 0.1, closeness.shape)  # equal centres must part
        return normalised_rows(np.exp(closeness - closeness.max(axis=1, keepdims=True)), 0.0)

    def half(self, weight: Floats, rng: np.random.Generator | None = None) -> Floats:
        """One side of the state's mean, along its longest axis."""
        points = _standardised(self._coordinates, weight)
        return weight * (points @ np.linalg.eigh(points.T @ (points * weight[:, None]))[1][:, -1] > 0)


def weighted_means(points: Floats, weights: Floats, otherwise: Floats | float) -> Floats:
    """States x features, each over the steps that have that feature."""
    there = ~np.isnan(points)
    totals = weights.T @ there.astype(float)
    return np.where(totals > NO_DATA, weights.T @ np.where(there, points, 0.0) / np.maximum(totals, NO_DATA), otherwise)


def normalised_rows(counts: Floats, otherwise: Floats | float) -> Floats:
    totals = counts.sum(axis=-1, keepdims=True)
    return np.where(totals > NO_DATA, counts / np.maximum(totals, NO_DATA), otherwise)


def with_one_more(rows: Floats, totals: Floats, prior: Floats) -> Floats:
    """Probabilities that were estimated from `totals` counts a row, after one more count that is spread as `prior`."""
    return (rows * totals[..., None] + normalised_rows(prior, 0.0)) / (totals[..., None] + 1)


def _standardised(points: Floats, weight: Floats) -> Floats:
    """With mean 0 and variance 1 under the weight, and with gaps at the mean."""
    centred = points - weighted_means(points, weight[:, None], 0.0)
    deviations = np.sqrt(weighted_means(np.square(centred), weight[:, None], 1.0))
    return np.where(np.isnan(centred), 0.0, centred) / np.where(deviations > 1e-140, deviations, np.inf)
