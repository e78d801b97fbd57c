"""The counts of histories, split by the context of each step: the state before, the period, or the unit's group."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from chainbound.chain.histories import UNKNOWN, Histories
from chainbound.numerics.arrays import Floats, Ints, Mask

PREVIOUS, PERIOD = "the previous state", "the period"
_MOST_PERIODS = 24  # longer records are cut into so many spans

type _Part = tuple[Ints, Any, Ints, Floats]
"""The sources, contexts, targets and amounts of some steps."""


class Tally(NamedTuple):
    """Counts, sorted by source, context and target."""

    sources: Ints
    contexts: Ints
    """From 0, or UNKNOWN."""
    targets: Ints
    counts: Floats

    def where(self, kept: Mask) -> Tally:
        return Tally(self.sources[kept], self.contexts[kept], self.targets[kept], self.counts[kept])


def tallies(histories: Histories, stops: Mask | None) -> dict[str, Tally]:
    """For each kind of context, in words. The steps are those of `Histories.counts`, at their plain weights."""
    states, size, (origins, arrivals) = histories.states, len(histories.names), histories.moves(stops)
    staying, previous = histories.staying, histories.previous_states()
    sources, targets, stayed = states[origins], states[arrivals], states[staying]
    moved, each = histories.weights_at(origins), histories.weights_at(staying)
    first, last = histories.first[staying], histories.last[staying]

    def by_previous() -> Iterator[_Part]:
        has_stayed = histories.last[origins] > histories.first[origins]
        yield sources, np.where(has_stayed, sources, previous[origins]), targets, moved
        yield stayed, previous[staying], stayed, each
        yield stayed, stayed, stayed, each * (last - first - 1)

    def by_period() -> Iterator[_Part]:
        times = histories.last[origins]
        start = min(int(part.min()) for part in (times, first) if len(part))
        end = max(int(part.max()) + more for part, more in ((times, 1), (last, 0)) if len(part))
        length = -((start - end) // _MOST_PERIODS)
        yield sources, (times - start) // length, targets, moved
        stays = _stays_by_span(stayed, first - start, each, length, size)
        stays -= _stays_by_span(stayed, last - start, each, length, size)
        own, spans = np.nonzero(stays > 1e-9 * stays.sum(axis=1, keepdims=True))
        yield own, spans, own, stays[own, spans]

    found = {PREVIOUS: _tally(by_previous(), size, size), PERIOD: _tally(by_period(), size, _MOST_PERIODS)}
    if (groups := histories.groups) is not None:
        parts = (sources, groups[origins], targets, moved), (stayed, groups[staying], stayed, each * (last - first))
        found[f"the column {histories.grouped_by!r}"] = _tally(parts, size, int(groups.max()) + 1)
    return found


def _stays_by_span(states: Ints, starts: Ints, weights: Floats, length: int, size: int) -> Floats:
    """States x spans: the steps in each span, of stays that begin at `starts` and never end."""
    spans, within = np.divmod(starts, length)
    cells, shape = states.astype(np.int64) * (_MOST_PERIODS + 1) + spans, (size, _MOST_PERIODS + 1)
    begun, missed = (
        np.bincount(cells, each, shape[0] * shape[1]).reshape(shape) for each in (weights, weights * within)
    )
    return (float(length) * begun.cumsum(axis=1) - missed)[:, :-1]


def _tally(parts: Iterable[_Part], size: int, n_contexts: int) -> Tally:
    shape = size, n_contexts + 1, size
    summed = (_summed(np.ravel_multi_index((x, own - UNKNOWN, y), shape), amounts) for x, own, y, amounts in parts)
    keys, counts = _summed(*map(np.concatenate, zip(*summed, strict=True)))
    sources, contexts, targets = np.unravel_index(keys, shape)
    return Tally(sources, contexts + UNKNOWN, targets, counts)


def _summed(keys: Ints, amounts: Floats) -> tuple[Ints, Floats]:
    """The keys with a positive total, in rising order, and those totals."""
    if keys.max(initial=0) <= len(keys):  # many times faster than sorting
        sums = np.bincount(keys, amounts)
        return np.flatnonzero(sums > 0), sums[sums > 0]
    distinct, which = np.unique(keys, return_inverse=True)
    sums = np.bincount(which, amounts)
    return distinct[sums > 0], sums[sums > 0]
