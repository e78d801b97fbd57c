"""The matrices whose log-likelihood is within a budget of the best. Each array has one of them for each search."""

from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats, Mask

_MAX_ITERATIONS, _PRECISION, _LONGEST_STEP = 60, 1e-7, 3.0
_HIGHEST_PRICE, _TINY = 1e150, 1e-300


class Furthest(NamedTuple):
    matrices: Floats
    most_telling: Floats
    """For each search, 1 in the cell where one more count would move the end the furthest, and 0 elsewhere."""


def furthest(counts: Floats, allowed: Mask, slopes: Floats, budget: float) -> Furthest:
    """The members with the largest sum of slopes times probabilities.

    Each row maximises its log-likelihood less a price times its gaps to the best slope. Newton's method finds the price
    at which that uses up the budget: the loss in log-likelihood is convex in the price's logarithm.
    """
    slopes, seen, totals = np.where(allowed, slopes, -np.inf), counts > 0, counts.sum(axis=2)
    sizes = np.where(totals > 0, totals, 1.0)
    top = np.arange(counts.shape[2]) == slopes.argmax(axis=2)[..., None]
    gaps = np.where(seen, slopes.max(axis=2, keepdims=True) - slopes, 0.0)
    gaps /= gaps.max(axis=(1, 2), keepdims=True) + _TINY
    shares = counts / sizes[..., None]
    means = (shares * gaps).sum(axis=2)
    spread = (counts * (gaps - means[..., None]) ** 2).sum(axis=2) / sizes**2
    with np.errstate(divide="ignore", over="ignore"):
        # From this price on, a row gives mass to an unseen top, and soon spends the whole budget on it.
        spills = np.where(seen, counts / np.where(seen, gaps, 1.0), 0.0).sum(axis=2) * np.exp(budget / (totals + 1e-2))
        prices = np.minimum(np.sqrt(2 * budget / spread.sum(axis=1)), np.where(totals > 0, spills, np.inf).min(axis=1))
    prices = np.minimum(prices, _HIGHEST_PRICE)
    for _ in range(_MAX_ITERATIONS):
        costs = prices[:, None, None] * gaps
        levels, divisors = _levels(counts, costs, totals - prices[:, None] * means)
        masses = counts / divisors
        loss = (counts * np.log(np.where(seen, divisors / sizes[..., None], 1.0))).sum(axis=(1, 2))
        weights = masses / divisors
        centres = (levels > 0) * (weights * costs).sum(axis=2) / (weights.sum(axis=2) + _TINY)
        slope = (weights * (costs - centres[..., None]) ** 2).sum(axis=(1, 2))
        is_open = (np.abs(loss - budget) > _PRECISION) & ((loss > budget) | (prices < _HIGHEST_PRICE))
        if not is_open.any():
            break
        steps = np.clip((budget - loss) / (slope + _TINY), -_LONGEST_STEP, _LONGEST_STEP)
        prices = np.minimum(prices * np.exp(is_open * steps), _HIGHEST_PRICE)
    left_over = np.where(levels > 0, 0.0, np.maximum(1 - masses.sum(axis=2), 0.0))
    masses += top * left_over[..., None]
    # The top of a row is taken totals / levels times as often as it was seen.
    tilts = np.where(totals > 0, levels / sizes - left_over * totals, np.inf)
    telling = top & (np.arange(counts.shape[1]) == tilts.argmin(axis=1)[:, None])[..., None]
    return Furthest(masses / masses.sum(axis=2, keepdims=True), 1.0 * telling)


def _levels(counts: Floats, costs: Floats, least: Floats) -> tuple[Floats, Floats]:
    """Each row's least level from 0 at which counts / (level + costs) sum to at most 1, and those divisors.

    Newton's method on the reciprocal of that sum, which is concave, rises to it from below.
    """
    levels = np.maximum(np.maximum((counts - costs).max(axis=2), least), 0.0)
    costs = np.where(counts > 0, costs, 1.0)
    for _ in range(_MAX_ITERATIONS):
        divisors = levels[..., None] + costs
        masses = counts / divisors
        sums = masses.sum(axis=2)
        if (sums < 1 + 1e-14).all():
            break
        levels += np.maximum(sums - 1, 0.0) * sums / ((masses / divisors).sum(axis=2) + _TINY)
    return levels, divisors
