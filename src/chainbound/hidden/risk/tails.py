"""Observations that a state seldom gives, and that may yet decide a cost: emissions that give them often."""

from typing import NamedTuple

import numpy as np

from chainbound.hidden.emissions.base import Emission
from chainbound.hidden.emissions.categorical import Categorical
from chainbound.hidden.emissions.gaussian import Gaussian
from chainbound.hidden.emissions.poisson import Poisson
from chainbound.numerics.arrays import Floats

# Heuristics. The sampler is unbiased whatever they are.
_SHARE = 0.04  # of a state's draws, at most
_RIVALS = 3  # for each state
_FAR = 5.0  # standard deviations between two states, from which their border is seldom drawn


class Tail(NamedTuple):
    emission: Emission
    shares: Floats
    """For each state, how often to draw from this emission in place of its own."""


def tails_of(emission: Emission) -> list[Tail]:
    """Rare symbols, or the borders between states that lie far apart. Other kinds of emission have none."""
    if isinstance(emission, Categorical):
        least = _SHARE / len(emission.symbols)
        lacking = np.where(emission.matrix > 0, np.maximum(least - emission.matrix, 0.0), 0.0)
        shares = lacking.sum(axis=1)
        rows = np.where(shares[:, None] > 0, lacking, emission.matrix)
        found = [Tail(Categorical(rows / rows.sum(axis=1, keepdims=True), emission.symbols), shares)]
    elif isinstance(emission, Gaussian | Poisson):
        found = _borders(emission)
    else:
        found = []
    return [tail for tail in found if tail.shares.any()]


def _borders(emission: Gaussian | Poisson) -> list[Tail]:
    """Each state, moved to where it is as likely as one of the nearest states that are far from it."""
    centres = emission.means if isinstance(emission, Gaussian) else emission.rates.round()
    n = len(centres)
    logs, states = emission.log_likelihoods(emission.checked(centres, n)).T, np.arange(n)
    distances = np.sqrt(2 * np.maximum(logs.diagonal()[:, None] - logs, 0.0))  # in the row's standard deviations
    far = np.where(distances > _FAR, distances, np.inf)
    found = []
    for rivals in far.argsort(axis=1)[:, :_RIVALS].T:
        is_used = far[states, rivals] < np.inf
        with np.errstate(invalid="ignore", divide="ignore"):
            if isinstance(emission, Gaussian):
                way = 1 / (1 + distances[states, rivals] / distances[rivals, states])
                moved = centres + (np.where(is_used, way, 0.0) * (centres[rivals] - centres).T).T
                border: Emission = Gaussian(moved, emission.covariances, emission.features)
            else:
                own, other = emission.rates, np.maximum(emission.rates[rivals], np.finfo(float).tiny)
                border = Poisson(np.where(is_used, (other - own) / (np.log(other) - np.log(own)), own))
        found.append(Tail(border, is_used * _SHARE / _RIVALS))
    return found
