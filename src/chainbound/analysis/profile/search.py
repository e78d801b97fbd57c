"""The greatest value of each number over its region, by conditional gradients (Frank and Wolfe, 1956)."""

import numpy as np

from chainbound.analysis.profile.region import furthest
from chainbound.analysis.profile.values import Numbers, values_and_slopes
from chainbound.numerics.arrays import Floats, Mask
from chainbound.runtime.workers import checkpoint

_MAX_ROUNDS = 60
_SETTLED, _NEARLY = 1e-4, 0.5  # what the slopes still promise, as a share of the way that a search has come
_INSIDE = 1e-9  # the share of the start in each goal, which keeps every allowed move open
_CONTINUITY = 0.6  # of a count; with 0.5, one probability from ten trials can be covered in under 93% of samples


def greatest(numbers: Numbers, counts: Floats, allowed: Mask, budget: float) -> Floats:
    """NaN where a search fails.

    Counts are whole, so a likelihood ratio alone covers too seldom where they are small. Each search adds part of
    a count where that helps it most. For one probability, the upper end is then near that of Clopper and Pearson.
    """
    start = _interior(counts, allowed, budget)
    matrices, (values, slopes) = start.copy(), values_and_slopes(numbers, start)
    counts = counts + _CONTINUITY * furthest(np.broadcast_to(counts, start.shape), allowed, slopes, budget).most_telling
    origins, shares, promised = values.copy(), np.ones(len(values)), np.zeros(len(values))
    live = np.flatnonzero(np.isfinite(values))
    for number in range(_MAX_ROUNDS):
        checkpoint("Searching for confidence intervals, round %d", number + 1)
        goals = furthest(counts[live], allowed[live], slopes[live], budget).matrices if len(live) else start[live]
        ways = (1 - _INSIDE) * goals + _INSIDE * start[live] - matrices[live]
        promised[live] = (ways * slopes[live]).sum(axis=(1, 2))
        is_open = promised[live] > _SETTLED * _scales(values[live], origins[live])
        if not len(live := live[is_open]) or number + 1 == _MAX_ROUNDS:
            break
        tried = np.maximum(matrices[live] + shares[live, None, None] * ways[is_open], 0.0)
        found, new_slopes = values_and_slopes(numbers.among(live), tried)
        kept = (found - values[live]) / (shares[live] * promised[live])  # of the promise
        better = kept > 0
        matrices[live[better]], values[live[better]], slopes[live[better]] = (
            tried[better],
            found[better],
            new_slopes[better],
        )
        values[live[np.isnan(found)]] = np.nan
        shares[live] = np.minimum(shares[live] * np.clip(0.5 / np.maximum(1 - kept, 1e-3), 0.1, 2.0), 1.0)
        live = live[~np.isnan(found)]
    has_settled = promised <= _NEARLY * _scales(values, origins)
    return np.where(has_settled | ~np.isin(np.arange(len(values)), live), values + np.maximum(promised, 0.0), np.nan)


def _scales(values: Floats, origins: Floats) -> Floats:
    return np.minimum(np.abs(values - origins), np.abs(values)) + 1e-9 * np.abs(values)


def _interior(counts: Floats, allowed: Mask, budget: float) -> Floats:
    """Members near the frequencies in which every allowed move has some mass. Without that, a slope may be 0."""
    totals = counts.sum(axis=1, keepdims=True)
    others = np.minimum(budget / (4 * len(counts)) / np.maximum(totals, 1e-9), np.where(totals > 0, 0.5, 1.0))
    return (1 - others) * counts / np.maximum(totals, 1e-300) + others * allowed / allowed.sum(axis=2, keepdims=True)
