"""Fitting Gaussian emissions. Each state's covariance comes from its own observations, however far the others lie."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from chainbound.hidden.emissions.gaussian import Gaussian
from chainbound.hidden.fitting.families.base import NO_DATA, NumericFamily, weighted_means
from chainbound.hidden.fitting.families.moments import Points
from chainbound.hidden.fitting.features import resolutions
from chainbound.numerics.arrays import Floats

Covariance = Literal["full", "diag", "tied"]

_LEAST_DEVIATION = 1 / 6  # of the resolution; without it, a state could shrink onto one value
_LEAST_EIGENVALUE = 1e-6  # of a state's correlations, for features that determine each other


@dataclass(frozen=True, eq=False)
class GaussianFamily(NumericFamily[Gaussian]):
    covariance: Covariance = "full"
    fixed: frozenset[str] = frozenset()

    @property
    def is_direct(self) -> bool:
        return not self._sorted.patterns

    def n_parameters(self, n_states: int) -> int:
        width = self.like.width
        pairs = width * (width + 1) // 2
        spread = {"full": n_states * pairs, "diag": n_states * width, "tied": pairs}[self.covariance]
        return n_states * width * ("means" not in self.fixed) + spread * ("covariances" not in self.fixed)

    def fresh(self, weights: Floats) -> Gaussian:
        means = weighted_means(self.points, weights, self._pooled[0])
        return self.refitted(self._gaussian(means, np.tile(np.diag(self._pooled[1]), (len(means), 1, 1))), weights)

    def refitted(self, before: Gaussian, weights: Floats) -> Gaussian:
        is_diagonal = self.covariance == "diag"
        found = self._sorted.moments(weights, before._centres, before._full, is_diagonal or "covariances" in self.fixed)
        totals = np.where(found.totals > NO_DATA, found.totals, np.inf)[:, None]
        shifts = found.shifts / totals * ("means" not in self.fixed)
        means = before._centres + shifts
        if "covariances" in self.fixed:
            return Gaussian(means.reshape(before.means.shape), before.covariances, before.features)
        squares = found.squares - found.shifts[:, :, None] * shifts[:, None]
        if self.covariance == "tied":
            squares, totals = squares.sum(axis=0, keepdims=True), found.totals.sum().reshape(1, 1)
        # Fewer observations lie in a plane, or nearly so: they would make a certainty, and an endless likelihood.
        needed = 1.5 + (1 if is_diagonal else self.like.width)
        is_estimable = ((totals > needed) & (totals < np.inf))[:, :, None]
        estimates = self._floored(squares / np.maximum(totals, 1.0)[:, :, None])
        return self._gaussian(means, np.where(is_estimable, estimates, before._full))

    def cautious(self, emission: Gaussian, visits: Floats) -> Gaussian:
        """A feature that has not varied in a state gets one observation as wide as the narrowest other state's."""
        variances = emission._full.diagonal(axis1=1, axis2=2)
        is_flat = variances <= self._least_variances * 1.001
        if "covariances" in self.fixed or not is_flat.any():
            return emission
        narrowest = variances.min(axis=0, where=~is_flat, initial=np.inf)
        added = is_flat * np.where(narrowest < np.inf, narrowest, 0.0) / (visits[:, None] + 1)
        return self._gaussian(emission._centres, emission._full + added[:, :, None] * np.eye(self.like.width))

    @cached_property
    def _sorted(self) -> Points:
        return Points(self.points)

    @cached_property
    def _pooled(self) -> tuple[Floats, Floats]:
        """Each feature's mean and variance."""
        everything = np.ones((len(self.points), 1))
        [means] = weighted_means(self.points, everything, 0.0)
        [variances] = weighted_means(np.square(self.points - means), everything, 0.0)
        return means, np.maximum(variances, self._least_variances)

    @cached_property
    def _least_variances(self) -> Floats:
        gaps = resolutions(self.points)
        return np.square(_LEAST_DEVIATION * np.clip(gaps, 1e-150, np.where(gaps < np.inf, gaps, 1.0)))

    def _floored(self, covariances: Floats) -> Floats:
        identity = np.eye(self.like.width)
        variances = np.maximum(covariances.diagonal(axis1=1, axis2=2), self._least_variances)
        if self.covariance == "diag" or self.like.width == 1:
            return variances[:, :, None] * identity
        scales = np.sqrt(variances[:, :, None]) * np.sqrt(variances[:, None])
        sizes, axes = np.linalg.eigh(np.where(identity, 1.0, covariances / scales))
        correlations = (axes * np.maximum(sizes, _LEAST_EIGENVALUE)[:, None]) @ axes.mT
        return scales * (correlations + correlations.mT) / 2

    def _gaussian(self, means: Floats, covariances: Floats) -> Gaussian:
        if self.like.means.ndim == 1:
            return Gaussian(means[:, 0], covariances[:, 0, 0], self.like.features)
        shown = covariances.diagonal(axis1=1, axis2=2) if self.covariance == "diag" else covariances
        return Gaussian(means, shown, self.like.features)
