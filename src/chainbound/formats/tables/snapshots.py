"""From dated events to counts of transitions between equally spaced snapshots."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from chainbound.arrays import Ints, Mask
from chainbound.formats.tables.dates import DAY, Step


class Events(NamedTuple):
    """Sorted by unit and then by time. Times are numbers, or whole microseconds since 1970."""

    units: Ints
    times: np.ndarray
    states: Ints
    rows: Ints
    """Where each stands in the table."""

    def where(self, kept: Any) -> "Events":
        return Events(*(values[kept] for values in self))

    def is_last(self) -> Mask:
        return np.append(self.units[1:] != self.units[:-1], True)[: len(self.units)]

    def last_at_each(self, times: np.ndarray) -> Mask:
        return self.is_last() | np.append(times[1:] != times[:-1], True)


def first_uneven_gap(events: Events) -> int | None:
    """The first event that follows its unit's last at another distance than the first such event does."""
    later = np.flatnonzero(~events.is_last()) + 1
    gaps = events.times[later] - events.times[later - 1]
    even = np.isclose(gaps, gaps[:1], rtol=1e-9, atol=_leeway(gaps[0]) if len(gaps) and gaps.dtype.kind == "i" else 0)
    return None if even.all() else int(later[even.argmin()])


def _leeway(length: float) -> int:
    """How far regular dates may stray: by months' lengths and by weekends, or by daylight saving."""
    return 7 * DAY if length >= 25 * DAY else 2 * DAY // 24 if length >= 0.9 * DAY else 0


def _regular_steps(events: Events, step: Step) -> Ints | None:
    """If the log is a panel, with rows a whole number of steps apart: a running count of those steps."""
    length = step.months * 30.44 * DAY or step.length
    if events.times.dtype.kind != "i" or not _leeway(length):
        return None
    gaps, within = np.diff(events.times), ~events.is_last()[:-1]
    steps = np.round(gaps / length)
    if not ((np.abs(gaps - steps * length) <= _leeway(length)) & (steps >= 1))[within].all() or within.sum() < 2:
        return None
    return np.append(0, steps * within).cumsum().astype(np.int64)


def snapshot_counts(events: Events, size: int, step: Step, end: Any, final: Mask) -> Any:
    """Snapshots go back from `end`. If that is None, they go on from each unit's first event to its last.

    A unit whose last state is `final` is then still in it at the next snapshot.
    """
    is_last = events.is_last()
    lengths = np.diff(np.flatnonzero(is_last), prepend=-1)
    if (regular := _regular_steps(events, step)) is not None:
        index, last = regular - np.repeat(regular[is_last], lengths), np.zeros(len(regular), np.int8)
        if end is not None:
            latest = events.times[is_last] - _leeway(step.months * 30 * DAY or step.length)
            index += np.repeat(_next_snapshot(latest, np.asarray(end), step)[0], lengths)
    elif end is None:
        origins = np.repeat(events.times[is_last.nonzero()[0] - lengths + 1], lengths)
        index, on_time = _next_snapshot(events.times, origins, step)
        last = np.repeat(index[is_last] - ~(on_time[is_last] | final[events.states[is_last]]), lengths)
    else:
        index = _next_snapshot(events.times, np.asarray(end), step)[0]
        last = np.zeros(len(index), np.int8)
    seen = events.last_at_each(index) & (index <= last)
    return consecutive_counts(events.where(seen), size, index[seen], last[seen])


def consecutive_counts(events: Events, size: int, index: Ints | None = None, last: Ints | None = None) -> Any:
    """A move from each event to its unit's next. Given each one's snapshot, and its unit's last, also the stays."""
    is_last, states = events.is_last(), events.states
    keys, counts = np.unique(
        states[:-1][~is_last[:-1]].astype(np.int64) * size + states[1:][~is_last[:-1]], return_counts=True
    )
    moves = sparse.csr_array((counts.astype(float), np.divmod(keys, size)), (size, size))
    if index is None or last is None:
        return moves
    stays = np.where(is_last, last, np.roll(index, -1) - 1) - index
    return moves + sparse.diags_array(np.bincount(states, stays, size).astype(float))


def _next_snapshot(times: np.ndarray, origins: np.ndarray, step: Step) -> tuple[Ints, Mask]:
    """The number of the first snapshot at or after each time, and whether it is at that very time."""
    if times.dtype.kind == "f":
        steps = (times - origins) / step.length
        index = np.ceil(steps - 1e-9)
        return index.astype(np.int64), index < steps + 1e-9
    if not step.months:
        index, early = np.divmod(origins - times, int(step.length))
        return -index, early == 0
    index = -((_month_of(origins) - _month_of(times)) // step.months)
    snapshots = _months_later(origins, index * step.months)
    return index + (snapshots < times), snapshots == times


def _month_of(times: np.ndarray) -> Ints:
    return times.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)


def _start_of(months: Ints) -> Ints:
    first = months.min()
    return (
        np.arange(first, months.max() + 1)
        .astype("datetime64[M]")
        .astype("datetime64[us]")
        .astype(np.int64)[months - first]
    )


def _months_later(times: np.ndarray, months: Any) -> Ints:
    month = _month_of(times)
    days, clock = np.divmod(times - _start_of(month), DAY)
    days = np.where(times + DAY >= _start_of(month + 1), 31, days)  # the end of a month stays one
    return np.minimum(_start_of(month + months) + days * DAY, _start_of(month + months + 1) - DAY) + clock
