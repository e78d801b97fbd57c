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
    even = np.isclose(gaps, gaps[:1], rtol=1e-9, atol=0)
    if not even.all() and events.times.dtype.kind == "i":
        months = round(float(gaps[0]) / (30.44 * DAY))
        before, after = events.times[later - 1], events.times[later]
        even = (
            (_months_later(before, months, True) == after) | (_months_later(before, months, False) == after)
            if months
            else even
        )
    return None if even.all() else int(later[even.argmin()])


def snapshot_counts(events: Events, size: int, step: Step, end: Any, final: Mask) -> Any:
    """Snapshots go back from `end`. If that is None, they go on from each unit's first event to its last.

    A unit whose last state is `final` is then still in it at the next snapshot.
    """
    is_last = events.is_last()
    lengths = np.diff(np.flatnonzero(is_last), prepend=-1)
    if end is None:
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
    snapshots = _months_later(origins, index * step.months, True)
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


def _months_later(times: np.ndarray, months: Any, keep_month_end: bool) -> Ints:
    month = _month_of(times)
    days, clock = np.divmod(times - _start_of(month), DAY)
    if keep_month_end:
        days = np.where(times + DAY >= _start_of(month + 1), 31, days)
    return np.minimum(_start_of(month + months) + days * DAY, _start_of(month + months + 1) - DAY) + clock
