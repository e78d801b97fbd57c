"""Unbiased estimates of an exponential cost, from groups of weighted paths.

What is rare now may dominate later, and nothing tells beforehand what will. So the paths are not spread by their
weight alone: every possible state keeps a share of them, and so do errors, however little they weigh. The weights
make up for that exactly, as in the weighted ensemble method.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from chainbound.hidden.observations import Observations
from chainbound.hidden.risk.ensemble import Ensemble
from chainbound.hidden.risk.tails import Tail, tails_of
from chainbound.numerics.arrays import Floats, Ints
from chainbound.runtime.workers import checkpoint

# Heuristics: the least attention, beside 1 for the paths' weight.
_STATES_SHARE = 0.5  # for all possible states together, in equal parts
_ERRORS_SHARE = 0.1
_LEAST_MEAN = 1e-300  # whose inverse is finite
_STRIDES = (np.sqrt(5) - 1) / 2, np.sqrt(2) - 1  # their multiples fill the unit square evenly
_LEAST_LOG = -1e300  # in place of -inf, where that would be subtracted from itself


def group_costs(
    of_size: Callable[[int], Ensemble], groups: int, size: int, steps: int, rng: np.random.Generator
) -> Floats:
    """The log of an unbiased estimate from each group of `size` paths.

    The estimate is 1 plus what each step's factors add. That leaves out the noise of the weights, whose mean is 1.
    """
    ensemble, logs, costs = of_size(groups * size), np.zeros((groups, size)), np.zeros(groups)
    emission = ensemble.truth.emission
    tails = tails_of(emission)
    sources = [Tail(emission, 1 - sum((tail.shares for tail in tails), np.zeros(len(ensemble.truth.states)))), *tails]
    for step in range(steps):
        checkpoint("Step %d of %d", step, steps)
        predicted = ensemble.log_predictions().reshape(-1, groups, size)
        boosts = _boosts(log_sum_exp(predicted + logs, axis=2))
        aims = predicted + boosts[..., None]
        worth = log_sum_exp(aims, axis=0)
        aims = (aims - worth).reshape(len(aims), -1)
        worth += _error_boosts(ensemble.errors().reshape(predicted.shape), logs + worth)
        kept = _resampled(logs, worth, aims, rng)
        ensemble.keep(kept)
        aims = aims.take(kept, axis=1)
        observations = _drawn(sources, aims, logs.shape, rng)
        log_probabilities, log_factors = ensemble.observe(observations)
        if tails or boosts.any():
            logs += (log_probabilities - _log_densities(sources, aims, observations)).reshape(logs.shape)
        excess = np.maximum(log_factors - ensemble.least_log_factor, 0.0).reshape(logs.shape)
        logs += excess
        with np.errstate(divide="ignore"):
            costs = np.logaddexp(costs, log_mean_exp(logs + np.log(-np.expm1(-excess))))
    return costs + steps * ensemble.least_log_factor


def log_sum_exp(logs: Floats, axis: int) -> Any:
    peak = np.maximum(logs.max(axis=axis, keepdims=True), _LEAST_LOG)
    with np.errstate(divide="ignore"):
        return peak.squeeze(axis) + np.log(np.exp(logs - peak).sum(axis=axis))


def log_mean_exp(logs: Floats) -> Any:
    """Along the last axis."""
    return log_sum_exp(logs, -1) - np.log(logs.shape[-1])


def _boosts(masses: Floats) -> Floats:
    """For log masses of states x groups: the logs of the factors that lift each possible state to its share."""
    is_possible = masses > -np.inf
    least = log_sum_exp(masses, axis=0) + np.log(_STATES_SHARE / is_possible.sum(axis=0))
    return np.where(is_possible, np.maximum(least - masses, 0.0), 0.0)


def _error_boosts(errors: Floats, logs: Floats) -> Floats:
    """For each path: the log of the factor that lifts the last step's errors in each state to their share."""
    weights = _scaled(logs)
    means = np.einsum("sgp,gp->sg", errors, weights) / weights.sum(axis=1)
    lifts = np.maximum(_ERRORS_SHARE / len(errors) - means, 0.0) / np.maximum(means, _LEAST_MEAN)
    return np.log1p(np.einsum("sgp,sg->gp", errors, lifts))


def _resampled(logs: Floats, worth: Floats, aims: Floats, rng: np.random.Generator) -> Ints:
    """The paths to go on with, whose `logs` are written in place.

    Each group is sorted by likeliest state and then by weight times worth, so that even draws treat like paths alike.
    Where its effective number has halved, it is resampled systematically.
    """
    weights, (groups, size) = _scaled(logs + worth), logs.shape
    kept = (aims.argmax(axis=0).reshape(groups, size) + weights / 2).argsort(axis=1) + size * np.arange(groups)[:, None]
    weights, worth, logs[:] = weights.take(kept), worth.take(kept), logs.take(kept)
    for group in np.flatnonzero(weights.sum(axis=1) ** 2 < size / 2 * np.square(weights).sum(axis=1)):
        points, sums = (rng.random() + np.arange(size)) / size, weights[group].cumsum()
        chosen = np.searchsorted(sums[:-1], points * sums[-1], "right")
        kept[group], logs[group] = kept[group, chosen], log_mean_exp(logs[group] + worth[group]) - worth[group, chosen]
    return np.asarray(kept.ravel())


def _drawn(sources: list[Tail], aims: Floats, shape: tuple[int, ...], rng: np.random.Generator) -> Observations:
    """For each path a state, by its log probabilities in `aims`, and an observation from one of the sources."""
    states = _chosen(np.exp(aims), _spread(shape, _STRIDES[0], rng))
    observations = sources[0].emission.draw(states, rng)
    if len(sources) > 1:
        which = _chosen(np.array([source.shares[states] for source in sources]), _spread(shape, _STRIDES[1], rng))
        for at, source in enumerate(sources[1:], 1):
            observations[which == at] = source.emission.draw(states[which == at], rng)
    return observations


def _log_densities(sources: list[Tail], aims: Floats, observations: Observations) -> Floats:
    """Under `_drawn`."""
    checked = sources[0].emission.checked(observations, len(aims))
    with np.errstate(divide="ignore"):
        parts = [aims + (emission.log_likelihoods(checked) + np.log(shares)).T for emission, shares in sources]
    return np.asarray(log_sum_exp(np.concatenate(parts), axis=0))


def _spread(shape: tuple[int, ...], stride: float, rng: np.random.Generator) -> Floats:
    """For each path a uniform number. Those of a group lie evenly, so that no group misses a share by chance."""
    points = rng.random((shape[0], 1)) + stride * np.arange(shape[1])
    return np.asarray(points - np.floor(points)).ravel()


def _chosen(weights: Floats, uniforms: Floats) -> Ints:
    """A row for each column."""
    sums = weights.cumsum(axis=0)
    return np.asarray((sums <= sums[-1] * uniforms).sum(axis=0))


def _scaled(logs: Floats) -> Floats:
    return np.exp(logs - logs.max(axis=1, keepdims=True))
