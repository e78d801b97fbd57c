"""From dated events to histories: at which of the equally spaced snapshots each event's state was seen."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from chainbound.chain.histories import Histories, among, ends_of, latest
from chainbound.chain.steps import DAY, MONTH, Step
from chainbound.formats.tables.events import Events
from chainbound.numerics.arrays import Ints, Mask

_ON_THE_GRID = 1e-9  # a heuristic: a time this share of a step after a snapshot is taken as at it


class Grid(NamedTuple):
    """The nearest whole number of some spacing in each gap between a unit's events."""

    ticks: Ints
    is_near: Mask
    to_a_step: int
    """How many ticks make a step."""


def leeway(length: float, are_dates: bool) -> float:
    """How far regular times may stray: by 2%, or by months' lengths and weekends, or by daylight saving."""
    calendar = 7 * DAY if length >= 25 * DAY else DAY / 12 if length >= 0.9 * DAY else 0
    return max(0.02 * length, calendar * are_dates)


def grid_of(events: Events, length: float, to_a_step: int = 1) -> Grid:
    """A gap that is not near the grid is rounded up."""
    gaps, spacing = events.gaps(), length / to_a_step
    ticks = gaps / spacing
    nearest = np.rint(ticks)
    is_near = (np.abs(ticks - nearest) <= leeway(spacing, gaps.dtype.kind == "i") / spacing) & (
        (nearest > 0) | (gaps == 0)
    )
    return Grid(np.where(is_near, nearest, np.ceil(ticks)).astype(np.int64), is_near, to_a_step)


def grid_of_visits(events: Events, length: float, final: Mask) -> Grid:
    """That of the step, or else a finer one that most gaps follow, as monthly visits do in yearly steps.

    An entry into a `final` state, such as death, is no visit, and may come at any time.
    """
    exempt, grid = among(events.states, final), grid_of(events, length)
    if not (grid.is_near | exempt).all():
        gaps = events.gaps()[~exempt]
        if (parts := round(length / np.median(gaps[gaps > 0]))) > 1:
            finer = grid_of(events, length, parts)
            grid = finer if (finer.is_near | exempt).all() else grid
    return grid


def even_step(events: Events) -> tuple[Step, int | None]:
    """The first gap, as a step, and the first event that follows at another distance."""
    gaps, are_dates = events.gaps(), events.times.dtype.kind == "i"
    apart = gaps[gaps > 0]
    first = apart[0].item() if len(apart) else 1
    step = Step(first) if are_dates else Step(float(f"{first:.12g}"), has_unit=False)
    are_weeks = first % (7 * DAY) == 0 and (apart == first).all() and len(apart) > 1 and first < 11 * MONTH
    for unit in (MONTH, DAY, DAY // 24, DAY // 1440) if are_dates and not are_weeks else ():
        if (whole := round(first / unit) * unit) and abs(first - whole) <= leeway(whole, True):
            step = Step(whole)
            break
    uneven = (gaps > 0) & (np.abs(gaps - step.length) > leeway(step.length, are_dates))
    return step, int(uneven.argmax()) if uneven.any() else None


def of_rows(events: Events, names: Sequence[Hashable]) -> Histories:
    """Each row is a step."""
    at = np.arange(len(events.states), dtype=np.int32) - latest(events.starts)
    return Histories(names, events.starts, events.states, at, at, ~ends_of(events.starts))


def of_visits(events: Events, names: Sequence[Hashable], grid: Grid, length: float) -> Histories:
    """Snapshots go on from each unit's first visit, and each sees only the last row at its own time."""
    ticks = grid.ticks.cumsum()
    ticks -= ticks[latest(events.starts)]
    entries = np.rint((events.times[events.starts] - events.times.min()) / length).astype(np.int64)
    # Each unit counts on from its entry, so that periods are the calendar's.
    first = entries[events.starts.cumsum(dtype=np.int32) - 1] - (-ticks // grid.to_a_step)
    is_seen = (ticks % grid.to_a_step == 0) & (ends_of(events.starts) | (np.roll(grid.ticks, -1) > 0))
    spacing = leeway(length / grid.to_a_step, events.times.dtype.kind == "i")
    followed = events.times <= events.times.max() - length + spacing
    return Histories(names, events.starts, events.states, _narrow(first), _narrow(first - ~is_seen), followed)


def of_changes(events: Events, names: Sequence[Hashable], step: Step, end: Any) -> Histories:
    """Snapshots go back from `end`, and each sees the latest row before it. No row is later than that."""
    ends = ends_of(events.starts)
    if (ticks := _ticks_of_a_panel(events, step)) is not None:
        units = events.starts.cumsum(dtype=np.int32) - 1
        lasts = _next_snapshot(events.times[ends] - int(leeway(step.length, True)), end, step)
        first = _narrow(ticks + (lasts - ticks[ends])[units])
    else:
        parts = np.array_split(events.times, len(events.times) // 1_000_000 + 1)  # dates take much memory to work on
        first = np.concatenate([_narrow(_next_snapshot(part, end, step)) for part in parts])
    return Histories(names, events.starts, events.states, first, np.where(ends, 0, np.roll(first, -1) - 1))


def stray_event(events: Events, step: Step, is_end_known: bool) -> int | None:
    """An event so far from the others that it is a slip or a placeholder, and would add most of the steps."""
    times = events.times
    least, most = times.min().item(), times.max().item()
    early = times <= least / 2 + most / 2
    if early.all():
        return None
    gap, few = (times[~early].min() - times[early].max()).item(), early if 2 * early.sum() < len(times) else ~early
    is_beyond_a_life = times.dtype.kind == "i" and gap > 600 * MONTH and gap > 2 * (most - least - gap)
    is_far = (
        gap > 10 * max(most - least - gap, step.length) and few.mean() <= 0.05 and (few is early or not is_end_known)
    )
    if is_beyond_a_life or (is_far and len(np.unique(times[~few][:100_000])) >= 10):
        return int(np.flatnonzero(few)[events.lines[few].argmin()])
    return None


def _narrow(numbers: Ints) -> Ints:
    return numbers.astype(np.int32) if max(-numbers.min(), numbers.max()) < 2**30 else numbers


def _ticks_of_a_panel(events: Events, step: Step) -> Ints | None:
    """If dates are a whole number of steps apart but for the calendar, as month ends are: a running count of steps."""
    if events.times.dtype.kind != "i" or step.length < 0.9 * DAY:
        return None
    if not grid_of(events._replace(starts=events.starts[:1000], times=events.times[:1000]), step.length).is_near.all():
        return None
    grid = grid_of(events, step.length)
    return grid.ticks.cumsum() if grid.is_near.all() and np.count_nonzero(grid.ticks) > 1 else None


def _next_snapshot(times: np.ndarray, end: Any, step: Step) -> Ints:
    """The number of the first snapshot at or after each time. That at `end` is 0."""
    if times.dtype.kind == "f":
        return np.ceil((times - end) / step.length - _ON_THE_GRID).astype(np.int64)
    if not step.months:
        return -((end - times) // int(step.length))
    index = -((_month_of(np.asarray(end)) - _month_of(times)) // step.months)
    return index + (_months_later(np.asarray(end), index * step.months) < times)


def _month_of(times: np.ndarray) -> Ints:
    return times.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)


def _start_of(months: Ints) -> Ints:
    first = months.min()
    starts = np.arange(first, months.max() + 1).astype("datetime64[M]").astype("datetime64[us]")
    return starts.astype(np.int64)[months - first]


def _months_later(times: np.ndarray, months: Any) -> Ints:
    month = _month_of(times)
    days, clock = np.divmod(times - _start_of(month), DAY)
    days = np.where(times + DAY >= _start_of(month + 1), 31, days)  # the end of a month stays one
    return np.minimum(_start_of(month + months) + days * DAY, _start_of(month + months + 1) - DAY) + clock
