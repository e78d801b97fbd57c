"""How often the histories themselves hit a target, without a model: the estimator of Aalen and Johansen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chainbound.chain.binomial import binomial_interval
from chainbound.chain.histories import UNKNOWN, Histories, among
from chainbound.chain.model import Chain
from chainbound.numerics.arrays import Floats, Ints, Mask

_FEW = 20  # histories
_CENSORED, _HIT, _ENDED = range(3)


class Observed(NamedTuple):
    """Starts x limits. All are NaN where no history is followed for that long."""

    rates: Floats
    low: Floats
    high: Floats
    """The ends of a 95% interval."""
    histories: Floats
    """The size of a sample without censoring that would tell as much."""


class _Spells(NamedTuple):
    """For each record that a snapshot sees: what follows its first snapshot."""

    records: Ints
    lengths: Ints
    """The steps until the outcome."""
    outcomes: Ints
    lasts: Ints
    """The place of the spell's last record."""


def observed_rates(
    chain: Chain, goal: Mask, avoid: Mask, starts: Sequence[int], limits: Sequence[float | None]
) -> Observed:
    """From the histories that begin in each start. If few do, from the first visit to it in each spell.

    Where visits are missed, entries into an end may still have been recorded. Unless that is known, the intervals cover
    both readings, as the chain's bounds do.
    """
    assert chain.counted is not None
    histories, positions, rows = chain.counted.histories, chain.counted.positions_among(chain.states), chain.rows.base
    ends = goal | avoid | ((np.diff(rows.indptr) == 1) & (rows.indices[rows.indptr[:-1]] == np.arange(len(goal))))
    own_goal, own_ends = among(positions, goal), among(positions, ends)
    # A state that the chain leaves out censors a history, as a missing one does.
    histories = replace(histories, states=np.where(among(histories.states, positions >= 0), histories.states, UNKNOWN))
    horizons = np.array([np.inf if limit is None else limit for limit in limits])

    def reading(are_ends_recorded: bool) -> Observed:
        spells = _spells(histories, own_goal, own_ends, are_ends_recorded)
        rates, sizes = np.full((2, len(starts), len(limits)), np.nan)
        states, weights = positions[histories.states[spells.records]], histories.weights_at(spells.records)
        begins = np.diff(histories.starts.cumsum()[spells.records], prepend=0) > 0
        for place, start in enumerate(starts):
            own = np.flatnonzero(states == start)
            is_enough = (begins[own] if histories.weighs_a_sample else begins[own] * weights[own]).sum() >= _FEW
            own = own[begins[own] if is_enough else np.diff(spells.lasts[own], prepend=-1) > 0]
            if ends[start]:
                rates[place] = goal[start]
            elif (total := weights[own].sum()) > 0:
                shares = weights[own] * (total / (weights[own] ** 2).sum() if histories.weighs_a_sample else 1.0)
                rates[place], sizes[place] = _estimate(spells.lengths[own], spells.outcomes[own], shares, horizons)
        low, high, known = rates.copy(), rates.copy(), ~np.isnan(sizes)
        low[known], high[known] = binomial_interval((rates * sizes)[known], sizes[known], 0.025)
        return Observed(rates, low, high, sizes)

    if not (chain.counted.histories.misses_visits() and own_ends.any() and histories.never_left()[own_ends].all()):
        return reading(False)
    if chain.counted.exact is not None and chain.counted.exact[own_ends].all():
        return reading(True)
    found, other = reading(False), reading(True)
    low, high = np.fmin(found.low, other.low), np.fmax(found.high, other.high)
    is_known = ~np.isnan(found.rates)
    return found._replace(low=np.where(is_known, low, np.nan), high=np.where(is_known, high, np.nan))


def _spells(histories: Histories, goal: Mask, ends: Mask, are_ends_recorded: bool) -> _Spells:
    """A spell is censored at its first gap or, if entries into the ends are always recorded, where the log ends."""
    states, is_seen, is_end = histories.states, histories.is_seen, among(histories.states, ends)
    origins, arrivals = histories.moves(ends)
    if are_ends_recorded:
        kept = np.flatnonzero(is_seen | is_end)
        is_linked = np.diff(histories.starts.cumsum()[kept]) == 0
        origins, arrivals = kept[:-1][is_linked], kept[1:][is_linked]
    onward, until = np.full(len(states), UNKNOWN), histories.last.astype(np.int64)
    onward[origins] = states[arrivals]
    until[origins] = np.maximum(histories.first[arrivals], histories.last[origins] + 1)
    outcomes = np.where(among(onward, goal), _HIT, among(onward, ends) * _ENDED)
    if are_ends_recorded:
        end = histories.last[is_seen].max()
        outcomes[until > end] = _CENSORED
        until[outcomes == _CENSORED] = end
    records = np.flatnonzero(is_seen & ~is_end)
    is_last = ((onward == UNKNOWN) | among(onward, ends))[records]
    lasts = np.minimum.accumulate(np.where(is_last, np.arange(len(records)), len(records))[::-1])[::-1]
    return _Spells(records, until[records[lasts]] - histories.first[records], outcomes[records[lasts]], lasts)


def _estimate(lengths: Ints, outcomes: Ints, weights: Floats, horizons: Floats) -> tuple[Floats, Floats]:
    """The chance of a hit by each horizon, and Peto's effective size: those at risk, over the share that is left."""
    times, which = np.unique(lengths[weights > 0], return_inverse=True)
    censored, hits, ended = (np.bincount(which, (weights * (outcomes == each))[weights > 0]) for each in range(3))
    at_risk = (censored + hits + ended)[::-1].cumsum()[::-1]
    left = np.append(1.0, np.cumprod(1 - (hits + ended) / at_risk))  # before each time
    rates = np.append(0.0, (left[:-1] * hits / at_risk).cumsum())[times.searchsorted(horizons, "right")]
    sizes = (at_risk / left[:-1])[np.minimum(times.searchsorted(horizons), len(times) - 1)]
    is_known = (horizons <= times[-1]) | (censored.sum() == 0)
    return np.where(is_known, np.minimum(rates, 1.0), np.nan), np.where(is_known, sizes, np.nan)
